//! Programs: the order in which compute sets and copies run.

use std::panic::Location;

use crate::error::ensure;
use crate::limits::MAX_NESTING;
use crate::vertex::{ElementType, Operand};
use crate::{ComputeSet, Element, Integer, Result, Tensor};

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
    pub(crate) steps: Vec<Step>,
    /// Loops and branches inside one another. Past the limit the steps are gone.
    pub(crate) nesting: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Execute(ComputeSet),
    Copy(Transfer),
    Sync,
    Repeat(usize, Vec<Step>),
    While {
        condition: Vec<Step>,
        predicate: Selector,
        body: Vec<Step>,
    },
    /// The cases are sorted by value. An `if` is a switch with one case, zero.
    Switch {
        selector: Selector,
        cases: Vec<(i128, Vec<Step>)>,
        default: Option<Vec<Step>>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    pub from: Operand,
    pub to: Operand,
    pub element: ElementType,
    pub location: &'static Location<'static>,
}

/// The integer scalar that steers a loop or a branch.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub operand: Operand,
    pub size: usize,
    pub decode: fn(&[u8]) -> i128,
    pub location: &'static Location<'static>,
}

impl Selector {
    #[track_caller]
    fn new<I: Integer>(tensor: &Tensor<I>) -> Result<Self> {
        ensure!(
            tensor.len() == 1,
            "a predicate or selector has one element, but this one has shape {:?}",
            tensor.shape()
        );
        Ok(Self {
            operand: tensor.operand(),
            size: size_of::<I>(),
            decode: |bytes| crate::exec::element::from_bytes::<I>(bytes).into(),
            location: Location::caller(),
        })
    }
}

impl Program {
    fn single(step: Step) -> Self {
        Self { steps: vec![step], nesting: 0 }
    }

    /// Dropping and compiling recurse, so a step past the limit is not kept; compiling refuses it.
    fn nested(step: Step, inner_nesting: usize) -> Self {
        let nesting = inner_nesting + 1;
        Self { steps: if nesting > MAX_NESTING { Vec::new() } else { vec![step] }, nesting }
    }

    /// Runs every vertex of a compute set, in any order or all at once.
    pub fn execute(set: ComputeSet) -> Self {
        Self::single(Step::Execute(set))
    }

    /// Copies elements in row-major order between views of equal length. If the views overlap,
    /// the result is as if all of `from` were read first.
    #[track_caller]
    pub fn copy<T: Element>(from: &Tensor<T>, to: &Tensor<T>) -> Result<Self> {
        ensure!(
            from.len() == to.len(),
            "cannot copy {} elements (shape {:?}) to {} (shape {:?})",
            from.len(),
            from.shape(),
            to.len(),
            to.shape()
        );
        let (from, to) = (from.operand(), to.operand());
        ensure!(from.graph == to.graph, "cannot copy between tensors of different graphs");
        let (element, location) = (ElementType::of::<T>(), Location::caller());
        Ok(Self::single(Step::Copy(Transfer { from, to, element, location })))
    }

    /// Runs programs one after another.
    pub fn sequence(steps: impl IntoIterator<Item = Program>) -> Self {
        let mut program = Self::default();
        program.extend(steps);
        program
    }

    /// Runs `body` a fixed number of times.
    pub fn repeat(times: usize, body: Program) -> Self {
        Self::nested(Step::Repeat(times, body.steps), body.nesting)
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
        let step = Step::While { condition: condition.steps, predicate, body: body.steps };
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
            return Err(crate::Error::invalid(format!("a switch has two cases for {}", pair[0].0)));
        }
        let arms = cases.iter().map(|case| &case.1).chain(&default);
        let nesting = arms.map(|arm| arm.nesting).max().unwrap_or(0);
        let cases = cases.into_iter().map(|(value, arm)| (value.into(), arm.steps)).collect();
        let default = default.map(|arm| arm.steps);
        Ok(Self::nested(Step::Switch { selector, cases, default }, nesting))
    }

    /// Nothing after this step starts until everything before it has succeeded.
    pub fn sync() -> Self {
        Self::single(Step::Sync)
    }

    /// Appends a step, or a whole program.
    pub fn push(&mut self, step: Program) {
        self.nesting = self.nesting.max(step.nesting);
        if self.steps.is_empty() {
            self.steps = step.steps;
        } else {
            self.steps.extend(step.steps);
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

impl Step {
    /// Calls `visit` on each of `steps` and on every step inside them, in program order.
    pub fn walk<'a>(
        steps: &'a [Step],
        visit: &mut impl FnMut(&'a Step) -> Result<()>,
    ) -> Result<()> {
        for step in steps {
            visit(step)?;
            match step {
                Step::Execute(_) | Step::Copy(_) | Step::Sync => {}
                Step::Repeat(_, body) => Self::walk(body, visit)?,
                Step::While { condition, body, .. } => {
                    Self::walk(condition, visit)?;
                    Self::walk(body, visit)?;
                }
                Step::Switch { cases, default, .. } => {
                    for arm in cases.iter().map(|case| &case.1).chain(default) {
                        Self::walk(arm, visit)?;
                    }
                }
            }
        }
        Ok(())
    }
}
