//! The programs as one row of steps, and when each temporary is live.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use crate::graph::SetRecord;
use crate::lives::Lives;
use crate::program::{Step, Transfer};
use crate::view::Layout;
use crate::{Graph, Program};

/// A step that touches tensors.
#[derive(Clone, Copy)]
pub(super) enum Work<'a> {
    Set(&'a SetRecord),
    Copy(&'a Transfer),
    /// The host reads a view, as it does to steer a loop or a branch.
    Read(&'a Layout),
}

/// What tells one work from another.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Set(*const SetRecord),
    Copy(&'a Layout, &'a Layout),
    Read(&'a Layout),
}

impl<'a> Work<'a> {
    pub fn is_compute_set(&self) -> bool {
        matches!(self, Self::Set(_))
    }

    pub fn name(&self, graph: &Graph) -> Arc<str> {
        let name = |layout: &Layout| {
            layout.patches().next().map_or("", |patch| &graph.variables[patch.variable].name)
        };
        match self {
            Self::Set(set) => set.name.clone(),
            Self::Copy(Transfer { from, to, .. }) => {
                format!("{} to {}", name(&from.layout), name(&to.layout)).into()
            }
            Self::Read(layout) => format!("reading {}", name(layout)).into(),
        }
    }

    pub fn describe(&self, graph: &Graph) -> String {
        match self {
            Self::Set(set) => format!("compute set `{}`", set.name),
            Self::Copy(copy) => format!("the copy added at {}", copy.location),
            Self::Read(_) => self.name(graph).to_string(),
        }
    }

    fn key(&self) -> Key<'a> {
        match *self {
            Self::Set(set) => Key::Set(set),
            Self::Copy(copy) => Key::Copy(&copy.from.layout, &copy.to.layout),
            Self::Read(layout) => Key::Read(layout),
        }
    }

    fn temporaries(&self, graph: &Graph) -> BTreeSet<usize> {
        let mut found = BTreeSet::new();
        let mut add = |layout: &Layout| {
            found.extend(
                layout.variables().filter(|&variable| graph.variables[variable].is_temporary()),
            );
        };
        match self {
            Self::Set(set) => {
                let operands = set.vertices.iter().flat_map(|vertex| vertex.operands());
                operands.for_each(|(_, operand)| add(&operand.layout));
            }
            Self::Copy(copy) => [&copy.from.layout, &copy.to.layout].into_iter().for_each(add),
            Self::Read(layout) => add(layout),
        }
        found
    }
}

/// A *moment* is one place in a program: a loop's body counts once, and a branch's arms in turn.
#[derive(Default)]
pub(super) struct Moments<'a> {
    /// Each distinct work, once.
    pub works: Vec<Work<'a>>,
    /// Which of them each moment does.
    pub order: Vec<usize>,
    /// A temporary and the moments at which it is live, for each program that uses it.
    pub lives: Vec<(usize, Range<usize>)>,
}

struct Walker<'a> {
    graph: &'a Graph,
    moments: Moments<'a>,
    known: HashMap<Key<'a>, (usize, BTreeSet<usize>)>,
    lives: Lives,
}

impl<'a> Moments<'a> {
    pub fn of(graph: &'a Graph, programs: &'a [Program]) -> Self {
        let (moments, known, lives) = Default::default();
        let mut walker = Walker { graph, moments, known, lives };
        for program in programs {
            walker.walk(&program.steps);
            walker.moments.lives.extend(walker.lives.drain());
        }
        walker.moments
    }
}

impl<'a> Walker<'a> {
    fn walk(&mut self, steps: &'a [Step]) {
        for step in steps {
            match step {
                Step::Execute(set) => self.moment(Work::Set(&self.graph.sets[set.index])),
                Step::Copy(copy) => self.moment(Work::Copy(copy)),
                Step::Sync | Step::Repeat(0, _) => {}
                Step::Repeat(1, body) => self.walk(body),
                Step::Repeat(_, body) => self.in_loop(|this| this.walk(body)),
                Step::While { condition, predicate, body } => self.in_loop(|this| {
                    this.walk(condition);
                    this.moment(Work::Read(&predicate.operand.layout));
                    this.walk(body);
                }),
                Step::Switch { selector, cases, default } => {
                    self.moment(Work::Read(&selector.operand.layout));
                    cases.iter().map(|case| &case.1).chain(default).for_each(|arm| self.walk(arm));
                }
            }
        }
    }

    fn moment(&mut self, work: Work<'a>) {
        let Moments { works, order, .. } = &mut self.moments;
        let (index, temporaries) = self.known.entry(work.key()).or_insert_with(|| {
            works.push(work);
            (works.len() - 1, work.temporaries(self.graph))
        });
        order.push(*index);
        self.lives.step(temporaries.iter().copied());
    }

    fn in_loop(&mut self, body: impl FnOnce(&mut Self)) {
        self.lives.enter_loop();
        body(self);
        self.lives.leave_loop();
    }
}
