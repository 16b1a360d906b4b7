use tilewright_runtime::{Element, Error, Graph, Program, Result, Tensor};

use super::dynamic::Update;
use super::place::deal;
use super::windows::Gather;
use crate::codelets::stash::NextSlot;
use crate::{OutOfRange, ensure};

/// How [`stash`] and [`restore`] reach a slot. The results are equal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StashForm {
    /// By a dynamic slice or update. The plan's size does not grow with the slots.
    #[default]
    Dynamic,
    /// By a `switch` with one copy for each slot.
    Switch,
}

/// Writes `x` to the slot of `ring` that `counter` names, then advances `counter`.
///
/// `ring` is `[slots, the shape of x..]`. A counter is a variable of one element, so it starts at
/// zero and lives across runs; it counts modulo `slots`, and [`fill`](super::fill()) resets it. If it
/// names no slot, the run fails and nothing is written.
///
/// ```
/// # use tilewright_codelets::ops::{self, StashForm};
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let x = graph.variable::<f32>("x", [2])?;
/// let ring = graph.variable::<f32>("ring", [4, 2])?;
/// let (written, read) = (graph.variable("written", [])?, graph.variable("read", [])?);
///
/// let (mut forward, mut backward) = (Program::default(), Program::default());
/// ops::stash(&mut graph, &mut forward, &ring, &written, &x, StashForm::Dynamic)?;
/// ops::restore_in_place(&mut graph, &mut backward, &ring, &read, &x, StashForm::Dynamic)?;
///
/// let mut engine = Engine::compile_many(&graph, &[forward, backward], Options::default())?;
/// for values in [[1.0, 2.0], [3.0, 4.0]] {
///     engine.write(&x, &values)?;
///     engine.run_program(0)?;
/// }
/// engine.run_program(1)?;
/// assert_eq!(engine.read(&x)?, [1.0, 2.0]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn stash<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    ring: &Tensor<T>,
    counter: &Tensor<u32>,
    x: &Tensor<T>,
    form: StashForm,
) -> Result<()> {
    let op = "stash";
    let last = last_slot(op, ring, counter, x.shape())?;
    match form {
        StashForm::Dynamic => {
            let (slice, index) = (&x.expand(0)?, &counter.reshape([1, 1])?);
            Update { op, data: ring, slice, index, dims: &[0], policy: OutOfRange::Error }.write(
                graph,
                program,
                Program::sync_for(op),
            )?;
        }
        StashForm::Switch => program.push(switch(counter, ring, last, |slot| [x.clone(), slot])?),
    }
    deal(graph, program, "stash counter", [NextSlot { counter: counter.clone(), last }])
}

/// Reads the slot of `ring` that `counter` names, then advances `counter`. See [`stash`].
///
/// Give it a counter of its own, and it returns the stashed tensors in the order they came.
#[track_caller]
pub fn restore<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    ring: &Tensor<T>,
    counter: &Tensor<u32>,
    form: StashForm,
) -> Result<Tensor<T>> {
    let out = graph.temporary("restore", ring.shape().get(1..).unwrap_or_default())?;
    restore_in_place(graph, program, ring, counter, &out, form)?;
    Ok(out)
}

/// [`restore`], into a given tensor.
#[track_caller]
pub fn restore_in_place<T: Element>(
    graph: &mut Graph,
    program: &mut Program,
    ring: &Tensor<T>,
    counter: &Tensor<u32>,
    out: &Tensor<T>,
    form: StashForm,
) -> Result<()> {
    let op = "restore";
    let last = last_slot(op, ring, counter, out.shape())?;
    match form {
        StashForm::Dynamic => {
            let (window, index) = (&[&[1], out.shape()].concat(), &counter.reshape([1, 1])?);
            let policy = OutOfRange::Error;
            Gather { op, data: ring, index, dims: &[0], window, outer: 0, policy }.read_into(
                graph,
                program,
                Program::sync_for(op),
                out,
            )?;
        }
        StashForm::Switch => program.push(switch(counter, ring, last, |slot| [slot, out.clone()])?),
    }
    deal(graph, program, "restore counter", [NextSlot { counter: counter.clone(), last }])
}

/// The number of the ring's last slot, if the operands fit together.
fn last_slot<T>(op: &str, ring: &Tensor<T>, counter: &Tensor<u32>, slot: &[usize]) -> Result<u32> {
    let shape = ring.shape();
    ensure!(
        shape.get(1..) == Some(slot),
        "{op}: a ring of shape {shape:?} does not have slots of shape {slot:?}"
    );
    ensure!(
        counter.len() == 1,
        "{op}: a counter has one element, but this one has shape {:?}",
        counter.shape()
    );
    let last = shape[0].checked_sub(1).and_then(|last| u32::try_from(last).ok());
    last.ok_or_else(|| {
        Error::invalid(format!(
            "{op}: a ring has 1 to 2^32 slots, but this one has shape {shape:?}"
        ))
    })
}

/// One copy for each slot, between the two `sides` that the slot gives.
#[track_caller]
fn switch<T: Element>(
    counter: &Tensor<u32>,
    ring: &Tensor<T>,
    last: u32,
    sides: impl Fn(Tensor<T>) -> [Tensor<T>; 2],
) -> Result<Program> {
    let mut cases = Vec::new();
    for slot in 0..=last {
        let [from, to] = sides(ring.index(slot as usize)?);
        cases.push((slot, Program::copy(&from, &to)?));
    }
    Program::switch(counter, cases, None)
}
