//! Refuses a read of any part of a temporary that the run may not have written yet.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::{Touch, Toucher, elements};
use crate::base::{Error, ErrorKind, Result};
use crate::graph::{ComputeSet, Flow, Graph, Step};
use crate::region::{RangeMap, sample};
use crate::vertex::Direction;

/// A compute set is the same wherever it runs; any other step is known by where it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Set(ComputeSet),
    Other(*const Flow<Step>),
}

impl Key {
    fn of(step: &Flow<Step>) -> Self {
        if let Flow::Step(Step::Execute(set)) = step { Self::Set(*set) } else { Self::Other(step) }
    }
}

/// Addresses, what is done with them, and who does it.
type Runs<'a> = Vec<(Range<usize>, Direction, &'a Touch<'a>)>;

pub(super) fn check(graph: &Graph, steps: &[Flow<Step>]) -> Result<()> {
    if !graph.variables.iter().any(|variable| variable.is_temporary()) {
        return Ok(());
    }
    let mut touches = Touches::new();
    let mut order = Vec::new();
    for step in Flow::all(steps) {
        touches.entry(Key::of(step)).or_insert_with(|| {
            order.push(Key::of(step));
            temporaries_touched(graph, step)
        });
    }
    let mut all = Vec::new();
    for key in order {
        for touch in &touches[&key] {
            all.push((key, touch));
        }
    }
    let is_strided = all.iter().any(|(_, touch)| !touch.set.loops.is_empty());
    let doubtful = is_strided.then(|| doubtful_reads(steps, &all)).transpose()?;
    let variable = |touch: &Touch<'_>| graph.variables.holding(touch.set.start).first_element;
    let is_doubtful = |touch| {
        doubtful.as_ref().is_none_or(|doubtful| doubtful.contains(&std::ptr::from_ref(touch)))
    };
    let mut in_doubt = HashSet::new();
    for &(_, touch) in &all {
        if is_doubtful(touch) {
            in_doubt.insert(variable(touch));
        }
    }
    let mut needed = Vec::new();
    for (at, &(_, touch)) in all.iter().enumerate() {
        if is_doubtful(touch) || (touch.direction.writes() && in_doubt.contains(&variable(touch))) {
            needed.push((&touch.set, at));
        }
    }
    let sample = sample(&needed)?;
    let mut runs: HashMap<Key, Runs<'_>> = HashMap::new();
    for (addresses, at) in sample.runs {
        let (key, touch) = all[at];
        runs.entry(key).or_default().push((addresses, touch.direction, touch));
    }
    // What the sample skips fares just as what it keeps, so it raises no alarm of its own.
    let mut written = RangeMap::default();
    for gap in sample.skipped {
        written.insert(gap.addresses, ());
    }
    let on_gap = &mut |step: &Flow<Step>, touch: &Touch<'_>, gap| {
        Err(refusal(graph, &touches, step, touch, &gap))
    };
    Walker { runs: &runs, scopes: vec![written], on_gap }.walk(steps)
}

/// The reads that need an exact answer. Most need none: all within their bounds has been written, or just
/// the same set has. For that, each strided set also stands for one address of its own, past the real ones.
fn doubtful_reads<'a>(
    steps: &[Flow<Step>],
    touches: &[(Key, &'a Touch<'a>)],
) -> Result<HashSet<*const Touch<'a>>> {
    const REAL: usize = isize::MAX as usize;
    let (mut runs, mut stand_ins) = (HashMap::<Key, Runs<'_>>::new(), HashMap::new());
    for &(key, touch) in touches {
        let (runs, next) = (runs.entry(key).or_default(), REAL + stand_ins.len());
        if touch.set.loops.is_empty() {
            runs.push((touch.set.bounds(), touch.direction, touch));
            continue;
        }
        let stand_in =
            *stand_ins.entry((touch.set.start, touch.set.run, &touch.set.loops)).or_insert(next);
        runs.push((stand_in..stand_in + 1, touch.direction, touch));
        if touch.direction.reads() {
            runs.push((touch.set.bounds(), Direction::Input, touch));
        }
    }
    let (mut gaps, mut doubtful) = (HashSet::new(), HashSet::new());
    let on_gap = &mut |_: &Flow<Step>, touch: &'a Touch<'a>, gap: Range<usize>| {
        let (id, is_real) = (std::ptr::from_ref(touch), gap.start < REAL);
        gaps.insert((id, is_real));
        if touch.set.loops.is_empty() || gaps.contains(&(id, !is_real)) {
            doubtful.insert(id);
        }
        Ok(())
    };
    Walker { runs: &runs, scopes: vec![RangeMap::default()], on_gap }.walk(steps)?;
    Ok(doubtful)
}

fn temporaries_touched<'a>(graph: &'a Graph, step: &Flow<Step>) -> Vec<Touch<'a>> {
    let variables = &graph.variables;
    let mut touches = Vec::new();
    let mut add = |layout, direction, what, location| {
        Touch::add_layout(
            &mut touches,
            variables,
            layout,
            direction,
            Toucher::Step(what, location),
        );
    };
    match step {
        Flow::Step(Step::Execute(set)) => {
            touches = Touch::of_set(variables, &graph.sets[set.index])
        }
        Flow::Step(Step::Copy(copy)) => {
            add(&copy.from.layout, Direction::Input, "its source", copy.location);
            add(&copy.to.layout, Direction::Output, "its destination", copy.location);
        }
        Flow::Step(Step::Swap(both)) => {
            for copy in both.iter() {
                add(&copy.to.layout, Direction::InOut, "one of its sides", copy.location);
            }
        }
        Flow::Step(Step::Count(counter)) => {
            add(&counter.operand.layout, Direction::Output, "its counter", counter.location);
        }
        Flow::While { predicate: selector, .. } | Flow::Switch { selector, .. } => {
            let what = "its predicate or selector";
            add(&selector.operand.layout, Direction::Input, what, selector.location);
        }
        Flow::Sync(_) | Flow::Agree | Flow::Exchange(_) | Flow::Repeat(..) => {}
    }
    touches.retain(|touch| variables.holding(touch.set.start).is_temporary());
    touches
}

type OnGap<'w, 'a> = dyn FnMut(&Flow<Step>, &'a Touch<'a>, Range<usize>) -> Result<()> + 'w;

struct Walker<'w, 'a> {
    runs: &'w HashMap<Key, Runs<'a>>,
    /// It is told of each read of addresses that may not have been written.
    on_gap: &'w mut OnGap<'w, 'a>,
    /// What is sure to be written: by the program, then by each arm or body that we are inside.
    scopes: Vec<RangeMap<()>>,
}

impl Walker<'_, '_> {
    fn walk(&mut self, steps: &[Flow<Step>]) -> Result<()> {
        steps.iter().try_for_each(|step| match step {
            Flow::Step(_) => self.touch(step),
            Flow::Sync(_) | Flow::Agree | Flow::Exchange(_) | Flow::Repeat(0, _) => Ok(()),
            Flow::Repeat(_, body) => self.walk(body),
            Flow::While { condition, body, .. } => {
                self.walk(condition)?;
                self.touch(step)?;
                self.written_by(body).map(drop)
            }
            Flow::Switch { .. } => {
                self.touch(step)?;
                let mut common = vec![0..usize::MAX; 1];
                for arm in step.bodies() {
                    let arm = self.written_by(arm)?;
                    for range in std::mem::take(&mut common) {
                        for (run, ()) in arm.within(range) {
                            common.push(run);
                        }
                    }
                }
                // A switch with no arms writes nothing.
                if step.bodies().next().is_some() {
                    for addresses in common {
                        self.write(addresses);
                    }
                }
                Ok(())
            }
        })
    }

    fn written_by(&mut self, steps: &[Flow<Step>]) -> Result<RangeMap<()>> {
        self.scopes.push(RangeMap::default());
        self.walk(steps)?;
        Ok(self.scopes.pop().unwrap_or_default())
    }

    fn write(&mut self, addresses: Range<usize>) {
        if let Some(innermost) = self.scopes.last_mut() {
            innermost.insert(addresses, ());
        }
    }

    fn touch(&mut self, step: &Flow<Step>) -> Result<()> {
        let runs = self.runs.get(&Key::of(step)).map_or(&[][..], Vec::as_slice);
        for (addresses, _, touch) in runs.iter().filter(|run| run.1.reads()) {
            if let Some(gap) = first_gap(&self.scopes, addresses.clone()) {
                (self.on_gap)(step, touch, gap)?;
            }
        }
        for (addresses, direction, _) in runs {
            if direction.writes() {
                self.write(addresses.clone());
            }
        }
        Ok(())
    }
}

type Touches<'a> = HashMap<Key, Vec<Touch<'a>>>;

fn refusal(
    graph: &Graph,
    present: &Touches<'_>,
    step: &Flow<Step>,
    touch: &Touch<'_>,
    gap: &Range<usize>,
) -> Error {
    let step = match step {
        Flow::Step(Step::Execute(set)) => {
            format!("compute set `{}`", graph.sets[set.index].name)
        }
        Flow::Step(Step::Copy(_)) => "copy".into(),
        Flow::Step(Step::Swap(_)) => "swap".into(),
        Flow::While { .. } => "loop".into(),
        _ => "branch".into(),
    };
    let variables = &graph.variables;
    let help = match forgotten_writer(graph, present, gap) {
        Some(set) => format!("compute set `{set}` writes them, but is not in this program"),
        None => "write them first on every path (a `repeat_while` body may not run, and an `InOut` reads), or call \
                     `graph.keep` on the tensor so that it starts as zeros and lasts between runs"
            .into(),
    };
    let message = format!(
        "{step}: elements {}, a temporary, may be read before they are written\n  {}\nhelp: {help}",
        elements(variables, gap),
        touch.describe(variables)
    );
    Error::new(ErrorKind::Unwritten, message)
}

fn forgotten_writer<'g>(
    graph: &'g Graph,
    present: &Touches<'_>,
    gap: &Range<usize>,
) -> Option<&'g str> {
    let writes = |touch: &Touch<'_>| {
        touch.direction == Direction::Output && touch.set.bounds().contains(&gap.start)
    };
    let mut absent = graph.compute_sets().filter(|(set, _)| !present.contains_key(&Key::Set(*set)));
    let writer = absent.find(|(set, _)| {
        temporaries_touched(graph, &Flow::Step(Step::Execute(*set))).iter().any(writes)
    });
    writer.map(|(_, name)| name)
}

fn first_gap(scopes: &[RangeMap<()>], addresses: Range<usize>) -> Option<Range<usize>> {
    match scopes.split_first() {
        None => Some(addresses),
        Some((scope, inner)) => scope.gaps(addresses).find_map(|gap| first_gap(inner, gap)),
    }
}
