//! The plan, as text for its author.

use std::collections::HashSet;

use index_vec::IndexSlice;

use super::{Barrier, Blocking, Label, Memory, Phase, Plan, Refusal, Unblocked};
use crate::base::text::{count, size};
use crate::base::{IdMap, LabelId, PhaseId, VariableSet};
use crate::graph::{Exchange, Flow, Message, Selector};
use crate::machine::tuning::MOST_STEPS;
use crate::vertex::Lattice;

struct Explainer<'a> {
    plan: &'a Plan,
    numbers: &'a IndexSlice<PhaseId, [usize]>,
    text: String,
}

pub(crate) fn explain(plan: &Plan) -> String {
    let numbers = &plan.phase_numbers();
    let mut explainer = Explainer { plan, numbers, text: String::new() };
    let (phases, threads) = (count(plan.phase_count(), "phase"), count(plan.threads, "thread"));
    let constants = plan
        .homes
        .iter()
        .filter(|home| matches!(home.memory, Memory::Constant(_)))
        .map(|home| home.bytes);
    let (shared, local) =
        (size(constants.fold(plan.shared_bytes, usize::saturating_add)), size(plan.local_bytes));
    explainer.line(
        0,
        &format!("{phases} on {threads}; {shared} of tensors, and {local} of blocks a thread"),
    );
    if let Some(ranks) = plan.ranks {
        let tiles = match ranks.own_tiles() {
            none if none.is_empty() => "no tiles, since the target has too few".into(),
            tiles => format!("tiles {tiles:?}"),
        };
        explainer.line(
            0,
            &format!(
                "rank {} of {} has {tiles}; the tensors that it does not touch take no memory",
                ranks.own, ranks.count
            ),
        );
    }
    for (number, flows) in plan.programs.iter().enumerate() {
        explainer.block(0, &format!("program {number}"), flows);
    }
    explainer.text
}

impl Explainer<'_> {
    fn line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    fn selector(&self, selector: &Selector) -> String {
        selector
            .operand
            .layout
            .patches()
            .map(|patch| format!("`{}`", self.plan.homes[patch.variable].name))
            .collect()
    }

    fn block(&mut self, depth: usize, heading: &str, flows: &[Flow<PhaseId>]) {
        self.line(depth, &format!("{heading}:"));
        let depth = depth + 1;
        let mut rest = flows;
        while let Some(flow) = rest.first() {
            if let Some((period, times)) = self.repetition(rest) {
                self.block(
                    depth,
                    &format!("{times} times over, from phase {}", self.numbers[first_phase(flow)]),
                    &rest[..period],
                );
                rest = &rest[period * times..];
                continue;
            }
            rest = &rest[1..];
            match flow {
                Flow::Sync(_) => {}
                Flow::Agree => self.line(depth, "the ranks agree that none has failed"),
                Flow::Exchange(exchange) => self.exchange(depth, exchange),
                Flow::Step(number) => {
                    self.phase(depth, self.numbers[*number], &self.plan.phases[*number])
                }
                Flow::Repeat(times, body) => {
                    self.block(depth, &format!("repeat {}", count(*times, "time")), body)
                }
                Flow::While { condition, predicate, body } => {
                    self.block(depth, "loop", condition);
                    self.block(
                        depth,
                        &format!("and while {} is not zero", self.selector(predicate)),
                        body,
                    );
                }
                Flow::Switch { selector, cases, default } => {
                    for (value, arm) in cases {
                        self.block(
                            depth,
                            &format!("if {} is {value}", self.selector(selector)),
                            arm,
                        );
                    }
                    default.iter().for_each(|arm| self.block(depth, "otherwise", arm));
                }
            }
        }
    }

    fn exchange(&mut self, depth: usize, exchange: &Exchange) {
        self.line(depth, &format!("exchange {}: {}", exchange.number, exchange.purpose));
        for (verb, preposition, messages) in
            [("sends", "to", &exchange.sends), ("receives", "from", &exchange.receives)]
        {
            let ranks = match &messages[..] {
                [] => continue,
                [only] => format!("rank {}", only.rank),
                [first, second] => format!("ranks {} and {}", first.rank, second.rank),
                many => count(many.len(), "rank"),
            };
            self.line(
                depth + 1,
                &format!(
                    "{verb} {} {preposition} {ranks}",
                    size(messages.iter().map(Message::bytes).sum())
                ),
            );
        }
        exchange.notes.iter().for_each(|note| self.line(depth + 1, note));
    }

    /// The fewest phases at the start of `flows` that read the same several times over, and how often.
    fn repetition(&self, flows: &[Flow<PhaseId>]) -> Option<(usize, usize)> {
        const LONGEST: usize = 16;
        const FEWEST_TIMES: usize = 3;
        let text = |at: usize| {
            let &Flow::Step(phase) = flows.get(at)? else { return None };
            let mut alone = Explainer { text: String::new(), ..*self };
            alone.phase(0, 0, &self.plan.phases[phase]);
            Some(alone.text)
        };
        let mut pattern = vec![text(0)?];
        for period in 1..=LONGEST.min(flows.len() / FEWEST_TIMES) {
            let next = text(period)?;
            let repeats = |at: &usize| text(*at).as_ref() == Some(&pattern[at % period]);
            let times = if next == pattern[0] {
                1 + (period..).take_while(repeats).count() / period
            } else {
                1
            };
            if times >= FEWEST_TIMES {
                return Some((period, times));
            }
            pattern.push(next);
        }
        None
    }

    fn phase(&mut self, depth: usize, number: usize, phase: &Phase) {
        if let Some(reason) = reason(&phase.barrier)
            .filter(|_| !phase.is_interlude || matches!(phase.barrier, Barrier::Sync(_)))
        {
            self.line(depth, &format!("barrier: {reason}"));
        }
        if let Some(Unblocked { why, is_blocked_within }) = &phase.unblocked {
            let verdict = if *is_blocked_within { "no deeper" } else { "not blocked" };
            self.line(depth, &format!("{verdict} in time: {}", refusal(why)));
        }
        if let Some(Blocking::Apart(why)) = phase.blocking.as_ref().filter(|_| !phase.is_interlude)
        {
            self.line(depth, &format!("no wavefront across it: {}", refusal(why)));
        }
        let threads = match (phase.tasks.len(), phase.ends.len()) {
            (1, _) => "one thread".into(),
            (_, 1) => "small, so one thread unless it proves slow".into(),
            (tasks, width) if width == self.plan.threads => count(tasks, "task"),
            (tasks, width) => format!("{tasks} tasks, on {width} threads unless it proves slow"),
        };
        let mut fused = 0;
        for group in &phase.groups {
            fused = fused.max(group.calls.iter().filter(|call| !call.is_stream()).count());
        }
        let fused = if fused > 1 { format!(", {fused} calls fused") } else { String::new() };
        let repeat = if phase.repeat > 1 {
            format!(", repeated {} times inside its tasks", phase.repeat)
        } else {
            String::new()
        };
        let work = match phase.blocking {
            Some(Blocking::Seams) => {
                return self.line(
                    depth,
                    &format!("phase {number}: {threads}, the seams between those strips"),
                );
            }
            Some(Blocking::Totals) => ", the totals of that wavefront's turns".into(),
            Some(Blocking::Scalars) => ", scalar steps ahead of their wavefront".into(),
            Some(Blocking::Wavefront { phases, turns: 1, .. }) => {
                format!(", one wavefront in place of {phases} phases")
            }
            Some(Blocking::Wavefront { turns, .. }) => {
                format!(", one wavefront blocked in time over {turns} turns")
            }
            _ => fused,
        };
        match phase.is_interlude {
            true if phase.blocking == Some(Blocking::Scalars) => {
                self.line(depth, "scalar steps ahead of their wavefront, at the barrier:")
            }
            true if phase.blocking == Some(Blocking::Totals) => {
                self.line(depth, "the totals of that wavefront's turns, at the barrier:")
            }
            true => self.line(depth, &format!("scalar steps, at the barrier{repeat}:")),
            false => self.line(depth, &format!("phase {number}: {threads}{work}{repeat}")),
        }
        if let Some(Blocking::Wavefront { tile, surplus, .. }) = &phase.blocking {
            self.shape(depth + 1, tile, *surplus);
        }
        self.calls(depth + 1, phase);
        self.variables_kept_in_cache(depth + 1, phase);
    }

    fn shape(&mut self, depth: usize, tile: &[usize], surplus: f64) {
        if !tile.is_empty() {
            let sides: Vec<_> = tile.iter().map(usize::to_string).collect();
            self.line(depth, &format!("in tiles of up to {} points", sides.join(" x ")));
        }
        let percent = (100.0 * surplus).round();
        if percent > 0.0 {
            self.line(depth, &format!("{percent}% of its work is repeated or in seams"));
        }
    }

    /// A line for each label, in the order in which they first come.
    fn calls(&mut self, depth: usize, phase: &Phase) {
        struct Entry<'a> {
            label: &'a Label,
            lattice: Option<&'a Lattice>,
            calls: usize,
            bytes: usize,
        }
        let has_panels =
            matches!(&phase.blocking, Some(Blocking::Wavefront { tile, .. }) if !tile.is_empty());
        let mut entries: Vec<Entry<'_>> = Vec::new();
        let mut places = IdMap::<LabelId, usize>::default();
        for call in phase.calls().filter(|call| !call.is_stream()) {
            let label = &*call.origin.label;
            let place = *places.get_or_insert_with(label.id, || entries.len());
            if place == entries.len() {
                let lattice = call.lattice.as_deref().map(Lattice::whole);
                entries.push(Entry { label, lattice, calls: 0, bytes: 0 });
            }
            entries[place].calls += 1;
            entries[place].bytes = entries[place].bytes.saturating_add(call.split_bytes() / 2);
        }
        for Entry { label: Label { step, kernel, stages, .. }, lattice, calls, bytes } in entries {
            let points =
                lattice.map_or(String::new(), |lattice| format!(" at the points {lattice}"));
            let line = match stages {
                Some((field, vertex)) => format!(
                    "`{step}`: field `{field}` of {vertex} is not contiguous, so {} is staged",
                    size(bytes)
                ),
                None if calls > 1 && !has_panels => format!("`{step}`: {calls} x {kernel}"),
                None => format!("`{step}`: {kernel}{points}"),
            };
            self.line(depth, &line);
        }
    }

    /// What a stream copies from is in a buffer or a window too, but is nothing of the user's.
    fn variables_kept_in_cache(&mut self, depth: usize, phase: &Phase) {
        let [mut buffered, mut windowed, mut streamed]: [VariableSet; 3] = Default::default();
        for group in &phase.groups {
            for buffer in group.buffers() {
                if !group.calls[buffer.calls.end - 1].is_stream() {
                    buffered.insert(buffer.variable);
                }
            }
            for strip in group.strips() {
                for window in &strip.windows {
                    windowed.insert(window.variable);
                }
            }
            for stream in group.calls.iter().filter(|call| call.is_stream()) {
                windowed.retain(|variable| !stream.bindings[0].variables().contains(variable));
                streamed.extend(stream.bindings[1].variables());
            }
        }
        self.list(depth, "shrunk to a block", &buffered);
        self.list(depth, "shrunk to a window", &windowed);
        self.list(depth, "streamed past the cache", &streamed);
    }

    fn list(&mut self, depth: usize, heading: &str, variables: &VariableSet) {
        let mut seen = HashSet::new();
        let mut names = Vec::new();
        for variable in variables.iter() {
            let name = &self.plan.homes[variable].name;
            if seen.insert(name) {
                names.push(format!("`{name}`"));
            }
        }
        if !names.is_empty() {
            self.line(depth, &format!("{heading}: {}", names.join(", ")));
        }
    }
}

fn first_phase(flow: &Flow<PhaseId>) -> PhaseId {
    if let Flow::Step(phase) = flow { *phase } else { PhaseId::default() }
}

fn refusal(why: &Refusal) -> String {
    match why {
        Refusal::Small => "the data fit in the cache as it is".into(),
        Refusal::Irregular(name) => format!("the steps do not use `{name}` at a constant distance"),
        Refusal::Narrow => "each thread's strip would be mostly seams".into(),
        Refusal::Deep => "its window would outgrow the cache".into(),
        Refusal::NoSaving => "it would save too little traffic".into(),
        Refusal::Dear => "its seams and shorter calls would cost more than it saves".into(),
        Refusal::TooManyCalls => "it would have too many calls".into(),
        Refusal::Sync(None) => "the body has a `sync`".into(),
        Refusal::Sync(Some(op)) => format!("the body has a `sync`, which `{op}` added"),
        Refusal::Branch => "the body has a branch, or a loop with a predicate".into(),
        Refusal::LongLoop => "the body has a long loop".into(),
        Refusal::Unshrunk(name) => format!("`{name}` could then no longer shrink"),
        Refusal::ManyResults => {
            "the pieces of each turn's totals would take too much memory".into()
        }
        Refusal::Tuned => "`tune` found it slower".into(),
    }
}

fn reason(barrier: &Barrier) -> Option<String> {
    Some(match barrier {
        Barrier::Control => return None,
        Barrier::Sync(None) => "the program has a `sync` here".into(),
        Barrier::Sync(Some(op)) => format!("`{op}` has a `sync` here"),
        Barrier::Unoptimised => "optimisation is off".into(),
        Barrier::TooLong => format!("a phase holds at most {MOST_STEPS} steps"),
        Barrier::Conflict(name) => {
            format!("the two sides divide the tensor `{name}` differently, and one writes it")
        }
        Barrier::TooIrregular => "the views are too irregular to compare".into(),
        Barrier::Total => "a total needs all of its pieces".into(),
        Barrier::TooCoarse => "the two sides can be cut alike only into too few parts".into(),
    })
}
