//! Programs: the order in which compute sets and copies run.

use std::panic::Location;

use super::{ComputeSet, Flow, Selector, Variables};
use crate::base::limits::MAX_NESTING;
use crate::base::{Element, ElementType, Error, Integer, Result, ensure};
use crate::view::{Operand, Tensor};

/// Steps to run in order. The default program is empty; ops append to one.
///
/// ```
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let now = graph.variable::<f32>("now", [8])?;
/// let before = graph.variable::<f32>("before", [8])?;
/// let step = graph.compute_set("step");
///
/// let body = Program::sequence([Program::copy(&now, &before)?, Program::execute(step)]);
/// Engine::compile(&graph, &Program::repeat(10, body))?.run()?;
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "a program does nothing until it is compiled"]
pub struct Program {
    pub(crate) flows: Vec<Flow<Step>>,
    /// Loops and branches inside one another. Past the limit the steps are gone.
    pub(crate) nesting: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Execute(ComputeSet),
    Copy(Transfer),
    /// The copies each way, made at once.
    Swap(Box<[Transfer; 2]>),
    /// It begins the body of a counted loop, and writes the number of the turn.
    Count(Selector),
}

#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub from: Operand,
    pub to: Operand,
    pub element: ElementType,
    pub location: &'static Location<'static>,
}

impl Transfer {
    #[track_caller]
    fn new<T: Element>(
        from: &Tensor<T>,
        to: &Tensor<T>,
        [verb, preposition]: [&str; 2],
    ) -> Result<Self> {
        ensure!(
            from.len() == to.len(),
            "cannot {verb} {} elements (shape {:?}) {preposition} {} (shape {:?})",
            from.len(),
            from.shape(),
            to.len(),
            to.shape()
        );
        let (from, to) = (from.operand(), to.operand());
        ensure!(from.graph == to.graph, "cannot {verb} between tensors of different graphs");
        Ok(Self { from, to, element: ElementType::of::<T>(), location: Location::caller() })
    }

    /// "swap of x and y".
    pub fn swap_name(&self, variables: &Variables) -> String {
        format!(
            "swap of {} and {}",
            variables.name_of(&self.from.layout),
            variables.name_of(&self.to.layout)
        )
    }

    /// "x to y".
    pub fn name(&self, variables: &Variables) -> String {
        format!(
            "{} to {}",
            variables.name_of(&self.from.layout),
            variables.name_of(&self.to.layout)
        )
    }
}

impl Program {
    fn single(step: Flow<Step>) -> Self {
        Self { flows: vec![step], nesting: 0 }
    }

    /// Dropping and compiling recurse, so a step past the limit is not kept; compiling refuses it.
    fn nested(step: Flow<Step>, inner_nesting: usize) -> Self {
        let nesting = inner_nesting + 1;
        Self { flows: if nesting > MAX_NESTING { Vec::new() } else { vec![step] }, nesting }
    }

    /// Runs every vertex of a compute set, in any order or all at once.
    pub fn execute(set: ComputeSet) -> Self {
        Self::single(Flow::Step(Step::Execute(set)))
    }

    /// Copies elements in row-major order between views of equal length. If the views overlap,
    /// the result is as if all of `from` were read first.
    #[track_caller]
    pub fn copy<T: Element>(from: &Tensor<T>, to: &Tensor<T>) -> Result<Self> {
        Ok(Self::single(Flow::Step(Step::Copy(Transfer::new(from, to, ["copy", "to"])?))))
    }

    /// Exchanges the contents of two views of equal length, which share no element.
    ///
    /// In a loop, contiguous views only change names from turn to turn, and are exchanged at most once.
    #[track_caller]
    pub fn swap<T: Element>(a: &Tensor<T>, b: &Tensor<T>) -> Result<Self> {
        let words = ["swap", "with"];
        let both = [Transfer::new(a, b, words)?, Transfer::new(b, a, words)?];
        Ok(Self::single(Flow::Step(Step::Swap(Box::new(both)))))
    }

    /// Runs programs one after another.
    pub fn sequence(steps: impl IntoIterator<Item = Program>) -> Self {
        let mut program = Self::default();
        program.extend(steps);
        program
    }

    /// Runs `body` a fixed number of times.
    pub fn repeat(times: usize, body: Program) -> Self {
        Self::nested(Flow::Repeat(times, body.flows), body.nesting)
    }

    /// As [`Self::repeat`], and each turn begins by writing its number, from zero, to `counter`.
    /// That has one element, and may be a temporary.
    #[track_caller]
    pub fn repeat_counted(times: usize, counter: &Tensor<u32>, body: Program) -> Result<Self> {
        let shape = counter.shape();
        ensure!(
            counter.len() == 1,
            "a loop's counter has one element, but this one has shape {shape:?}"
        );
        ensure!(times as u64 <= 1 << 32, "a `u32` cannot count {times} turns");
        let count = Self::single(Flow::Step(Step::Count(Selector::new(counter)?)));
        Ok(Self::repeat(times, Self::sequence([count, body])))
    }

    /// Runs `condition`, stops if `predicate` is then zero, runs `body`, and starts again.
    #[track_caller]
    pub fn repeat_while<I: Integer>(
        condition: Program,
        predicate: &Tensor<I>,
        body: Program,
    ) -> Result<Self> {
        let nesting = condition.nesting.max(body.nesting);
        let predicate = Selector::new(predicate)?;
        let step = Flow::While { condition: condition.flows, predicate, body: body.flows };
        Ok(Self::nested(step, nesting))
    }

    /// Runs `then` if `predicate` is not zero, and `otherwise` if it is.
    #[track_caller]
    pub fn if_else<I: Integer>(
        predicate: &Tensor<I>,
        then: Program,
        otherwise: Program,
    ) -> Result<Self> {
        Self::switch(predicate, [(I::zeroed(), otherwise)], Some(then))
    }

    /// Runs the case whose value `selector` holds, or else `default`. With neither, the run fails.
    #[track_caller]
    pub fn switch<I: Integer>(
        selector: &Tensor<I>,
        cases: impl IntoIterator<Item = (I, Program)>,
        default: Option<Program>,
    ) -> Result<Self> {
        let selector = Selector::new(selector)?;
        let mut cases: Vec<_> = cases.into_iter().collect();
        cases.sort_by_key(|case| case.0);
        if let Some(pair) = cases.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(Error::invalid(format!("a switch has two cases for {}", pair[0].0)));
        }
        let arms = cases.iter().map(|case| &case.1).chain(&default);
        let nesting = arms.map(|arm| arm.nesting).max().unwrap_or(0);
        let cases = cases.into_iter().map(|(value, arm)| (value.into(), arm.flows)).collect();
        let default = default.map(|arm| arm.flows);
        Ok(Self::nested(Flow::Switch { selector, cases, default }, nesting))
    }

    /// Nothing after this step starts until everything before it has succeeded.
    pub fn sync() -> Self {
        Self::single(Flow::Sync(None))
    }

    /// A [`sync`](Self::sync) for an op to add. `explain` names the op as its cause.
    pub fn sync_for(op: impl AsRef<str>) -> Self {
        Self::single(Flow::Sync(Some(op.as_ref().into())))
    }

    /// Appends a step, or a whole program.
    pub fn push(&mut self, step: Program) {
        self.nesting = self.nesting.max(step.nesting);
        if self.flows.is_empty() {
            self.flows = step.flows;
        } else {
            self.flows.extend(step.flows);
        }
    }
}

impl Extend<Program> for Program {
    fn extend<I: IntoIterator<Item = Program>>(&mut self, steps: I) {
        steps.into_iter().for_each(|step| self.push(step));
    }
}

impl FromIterator<Program> for Program {
    fn from_iter<I: IntoIterator<Item = Program>>(steps: I) -> Self {
        Self::sequence(steps)
    }
}
