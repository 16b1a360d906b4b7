use tilewright_runtime::{Element, Graph, Integer, Program, Result, Tensor};

use super::place::deal;
use super::sequence_slice::copy_runs;
use super::{fill, gather};
use crate::codelets::packed::{Direction, FirstBatch, NextBatch, PlanBatch};
use crate::codelets::sequence_slice::Run;
use crate::{OutOfRange, ensure};

const OP: &str = "packed_data_block";

/// Where some sequences lie among the outer rows of a packed tensor. Both lists are read at run
/// time, and one `Sequences` may describe several tensors.
#[derive(Clone, Debug)]
pub struct Sequences<I> {
    offsets: Tensor<I>,
    lengths: Tensor<I>,
}

impl<I: Integer> Sequences<I> {
    /// Sequence `k` is the `lengths[k]` rows from `offsets[k]`.
    pub fn new(offsets: &Tensor<I>, lengths: &Tensor<I>) -> Result<Self> {
        ensure!(
            offsets.rank() == 1 && offsets.shape() == lengths.shape(),
            "offsets and lengths must be lists of one length, but have shapes {:?} and {:?}",
            offsets.shape(),
            lengths.shape()
        );
        Ok(Self { offsets: offsets.clone(), lengths: lengths.clone() })
    }
}

/// The sequences of one iteration of a [`packed_data_block`], through which its body gets inputs.
#[derive(Debug)]
pub struct Batch {
    /// Which sequence each entry of the batch is. In the last batch, some may be past the end.
    numbers: Tensor<u64>,
    sequences: usize,
    before_loop: Program,
}

impl Batch {
    /// This batch's sequences of `data`, as `[batch size, max_length, inner..]` padded with zeros.
    /// A longer sequence fails the run.
    #[track_caller]
    pub fn unpack<T: Element, I: Integer>(
        &mut self,
        graph: &mut Graph,
        body: &mut Program,
        data: &Tensor<T>,
        sequences: &Sequences<I>,
        max_length: usize,
    ) -> Result<Tensor<T>> {
        self.check_count("an input's lengths", sequences.lengths.shape())?;
        ensure!(data.rank() > 0, "{OP}: an input must have rows, but this one is a scalar");
        let shape = [&[self.numbers.len(), max_length], &data.shape()[1..]].concat();
        let padded = graph.temporary("unpack", shape)?;
        let mut data = data.clone();
        if !data.is_contiguous() {
            // The runtime would stage all of it again for every batch.
            let dense = graph.temporary("packed input", data.shape())?;
            self.before_loop.push(Program::copy(&data, &dense)?);
            data = dense;
        }
        let runs =
            self.plan(graph, body, Direction::Unpack, sequences, data.dim(0)?, max_length)?;
        copy_runs(graph, body, "unpack", &data, runs, &as_rows(&padded)?, true)?;
        Ok(padded)
    }

    /// This batch's entries of a tensor that has one for each sequence, such as the lengths:
    /// `[batch size, inner..]`, with zeros for the empty sequences that pad the last batch.
    #[track_caller]
    pub fn entries<T: Element>(
        &self,
        graph: &mut Graph,
        body: &mut Program,
        per_sequence: &Tensor<T>,
    ) -> Result<Tensor<T>> {
        self.check_count("the entries", per_sequence.shape())?;
        gather(graph, body, per_sequence, &self.numbers, 0, OutOfRange::Skip)
    }

    #[inline]
    fn check_count(&self, what: &str, shape: &[usize]) -> Result<()> {
        ensure!(
            shape.first() == Some(&self.sequences),
            "{OP}: the result has {} sequences, but {what} have shape {shape:?}",
            self.sequences
        );
        Ok(())
    }

    #[track_caller]
    fn plan<I: Integer>(
        &self,
        graph: &mut Graph,
        body: &mut Program,
        direction: Direction,
        sequences: &Sequences<I>,
        rows: usize,
        longest: usize,
    ) -> Result<Tensor<Run>> {
        let name = if direction == Direction::Pack { "pack offsets" } else { "unpack offsets" };
        let runs = graph.temporary(name, self.numbers.shape())?;
        let (numbers, Sequences { offsets, lengths }) = (self.numbers.clone(), sequences.clone());
        let vertex =
            PlanBatch { numbers, offsets, lengths, runs: runs.clone(), rows, longest, direction };
        deal(graph, body, name, [vertex])?;
        Ok(runs)
    }
}

/// A padded batch with its first two dimensions as one.
fn as_rows<T>(padded: &Tensor<T>) -> Result<Tensor<T>> {
    padded.reshape([&[padded.dim(0)? * padded.dim(1)?], &padded.shape()[2..]].concat())
}

/// Applies a body written for padded batches to sequences that are packed end to end.
///
/// `build` is called once. It gets its inputs from the [`Batch`], appends to the program that it is
/// given, and returns `[batch_size, L, inner..]`. That program runs in a loop, `batch_size`
/// sequences at a time, the last batch padded with empty ones. The first rows of each sequence
/// are packed where `result` says, into `[rows, inner..]`, which starts each run as zeros.
///
/// ```
/// # use tilewright_codelets::ops::{self, Sequences};
/// # use tilewright_runtime::*;
/// let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
/// let tokens = graph.constant("tokens", [6], &[1, 2, 10, 20, 30, 7])?;
/// let offsets = graph.constant("offsets", [3], &[0, 2, 5])?;
/// let lengths = graph.constant("lengths", [3], &[2, 3, 1])?;
/// let sentences = Sequences::new(&offsets, &lengths)?;
///
/// // Adds each sentence's total to its tokens, two sentences at a time.
/// let out = ops::packed_data_block(&mut graph, &mut program, &sentences, 6, 2, |graph, body, batch| {
///     let padded = batch.unpack(graph, body, &tokens, &sentences, 3)?;
///     let totals = ops::sum(graph, body, &padded, 1)?;
///     ops::add(graph, body, &padded, &totals.expand(1)?)
/// })?;
/// graph.keep(&out)?;
///
/// let mut engine = Engine::compile(&graph, &program)?;
/// engine.run()?;
/// assert_eq!(engine.read(&out)?, [4, 5, 70, 80, 90, 14]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn packed_data_block<T: Element, I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    result: &Sequences<I>,
    rows: usize,
    batch_size: usize,
    build: impl FnOnce(&mut Graph, &mut Program, &mut Batch) -> Result<Tensor<T>>,
) -> Result<Tensor<T>> {
    ensure!(batch_size > 0, "{OP}: the batch size must be at least 1, not 0");
    let (numbers, sequences) = (graph.temporary("batch", [batch_size])?, result.lengths.len());
    let mut batch = Batch { numbers: numbers.clone(), sequences, before_loop: Program::default() };
    let mut body = Program::default();
    let padded = build(graph, &mut body, &mut batch)?;
    ensure!(
        padded.rank() >= 2 && padded.shape()[0] == batch_size,
        "{OP}: the body must return [{batch_size}, length, ..], not shape {:?}",
        padded.shape()
    );

    let out = graph.temporary(OP, [&[rows], &padded.shape()[2..]].concat())?;
    let runs = batch.plan(graph, &mut body, Direction::Pack, result, rows, padded.dim(1)?)?;
    copy_runs(graph, &mut body, "pack", &as_rows(&padded)?, runs, &out, false)?;
    deal(graph, &mut body, "next batch", [NextBatch { numbers: numbers.clone() }])?;

    program.push(batch.before_loop);
    fill(graph, program, &out, T::zeroed())?;
    deal(graph, program, "first batch", [FirstBatch { numbers }])?;
    program.push(Program::repeat(sequences.div_ceil(batch_size), body));
    Ok(out)
}
