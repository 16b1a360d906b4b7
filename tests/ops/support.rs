//! Operands in every kind of view, and the index policies written out plainly.

use std::fmt::Debug;

use ndarray::{ArrayD, IxDyn};
use tilewright::prelude::*;

pub const POLICIES: [OutOfRange; 6] = {
    use OutOfRange::*;
    [Error, FromEnd, Clamp, Wrap, First, Skip]
};

/// How an operand lies in memory.
#[derive(Clone, Copy, Debug)]
pub enum View {
    Dense,
    Transposed,
    Reversed,
    /// Every other element of a larger variable.
    Stepped,
    /// The same, of a temporary, whose gaps are never written.
    SteppedTemporary,
    Concatenated,
}

pub const VIEWS: [View; 6] = {
    use View::*;
    [Dense, Transposed, Reversed, Stepped, SteppedTemporary, Concatenated]
};

impl View {
    /// A writable tensor that `program` fills with `values`.
    pub fn of<T: Element>(
        self,
        graph: &mut Graph,
        program: &mut Program,
        values: &ArrayD<T>,
    ) -> Result<Tensor<T>> {
        let (shape, rank) = (values.shape(), values.ndim());
        let with_last = |size: usize| [&shape[..rank - 1], &[size]].concat();
        let view = match if rank == 0 { Self::Dense } else { self } {
            Self::Dense => graph.variable("dense", shape)?,
            Self::Transposed => graph
                .variable("transposed", Vec::from_iter(shape.iter().rev().copied()))?
                .permute(Vec::from_iter((0..rank).rev()))?,
            Self::Reversed => graph.variable("reversed", shape)?.reverse(0)?,
            Self::Stepped => {
                graph.variable("stepped", with_last(2 * shape[rank - 1]))?.step_by(rank - 1, 2)?
            }
            Self::SteppedTemporary => {
                graph.temporary("stepped", with_last(2 * shape[rank - 1]))?.step_by(rank - 1, 2)?
            }
            Self::Concatenated => {
                let (size, half) = (shape[rank - 1], shape[rank - 1] / 2);
                let left = graph.variable("left", with_last(half))?;
                Tensor::concat(&[left, graph.variable("right", with_last(size - half))?], rank - 1)?
            }
        };
        program.push(Program::copy(&constant(graph, values)?, &view)?);
        Ok(view)
    }
}

pub fn constant<T: Element>(graph: &mut Graph, values: &ArrayD<T>) -> Result<Tensor<T>> {
    graph.constant("constant", values.shape(), &flat(values))
}

pub fn list<T: Element>(graph: &mut Graph, values: &[T]) -> Result<Tensor<T>> {
    graph.constant("list", [values.len()], values)
}

pub fn flat<T: Copy>(values: &ArrayD<T>) -> Vec<T> {
    values.iter().copied().collect()
}

pub fn array<T>(shape: &[usize], value: impl FnMut(usize) -> T) -> ArrayD<T> {
    let values = (0..shape.iter().product()).map(value).collect();
    ArrayD::from_shape_vec(IxDyn(shape), values).unwrap()
}

/// 1, 2, 3 and so on.
pub fn counting(shape: &[usize]) -> ArrayD<i32> {
    array(shape, |at| at as i32 + 1)
}

/// A seeded generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// In `-1.0..1.0`, with enough bits for the order of a sum to show.
    pub fn float(&mut self) -> f32 {
        self.below(2_000_000) as f32 / 1e6 - 1.0
    }

    /// A start that `policy` accepts, often out of range if it allows that.
    pub fn start(&mut self, policy: OutOfRange, size: usize, window: usize) -> i32 {
        let fitting = self.below(size - window + 1) as i32;
        match policy {
            OutOfRange::Error => fitting,
            OutOfRange::FromEnd if window > 0 => fitting - self.pick(&[0, size as i32]),
            OutOfRange::FromEnd => fitting,
            _ => self.below(2 * size + 3) as i32 - size as i32 / 2 - 2,
        }
    }
}

/// Where entry `k` of an accepted window lies, or `None` if the window is skipped.
pub fn position(
    policy: OutOfRange,
    start: i32,
    size: usize,
    window: usize,
    k: usize,
) -> Option<usize> {
    let (n, s, k) = (size as i32, window as i32, k as i32);
    let at = match policy {
        OutOfRange::FromEnd if start < 0 => start + n + k,
        OutOfRange::Clamp => start.clamp(0, n - s) + k,
        OutOfRange::Wrap => (start + k).rem_euclid(n),
        OutOfRange::First => (if (0..n).contains(&start) { start } else { 0 } + k) % n,
        OutOfRange::Skip if start < 0 || start > n - s => return None,
        _ => start + k,
    };
    Some(at as usize)
}

/// The element of a tensor of `shape` that is at `within` in a window, unless that is skipped.
pub fn element(
    policy: OutOfRange,
    shape: &[usize],
    window: &[usize],
    dims: &[usize],
    starts: &[i32],
    within: &[usize],
) -> Option<Vec<usize>> {
    let mut at = within.to_vec();
    for (&dim, &start) in dims.iter().zip(starts) {
        at[dim] = position(policy, start, shape[dim], window[dim], within[dim])?;
    }
    Some(at)
}

/// Sweeps `build`, and compares its result's shape and values with `expected`.
#[track_caller]
pub fn check<T: Element + Debug>(
    case: impl Debug,
    expected: &ArrayD<T>,
    mut build: impl FnMut(&mut Graph, &mut Program) -> Result<Tensor<T>>,
) {
    let result = Sweep::default().threads([2, 3]).ranks([3]).run(|graph, program| {
        let result = build(graph, program)?;
        assert_eq!(result.shape(), expected.shape(), "{case:?}");
        Ok(result)
    });
    let values = result.unwrap_or_else(|error| panic!("{case:?}: {error}"));
    for (at, (value, expected)) in values.iter().zip(expected).enumerate() {
        assert!(value.agrees_with(*expected), "{case:?}: {value:?} at {at}, not {expected:?}");
    }
}

pub fn start() -> (Graph, Program) {
    (Graph::new(Target::host()), Program::default())
}

#[track_caller]
pub fn assert_error<T: Debug>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error}");
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T>, words: &str) {
    assert_error(result, ErrorKind::Invalid, words);
}

/// Runs a program that must fail with `words`, and leave `target` as it was.
#[track_caller]
pub fn assert_fails_cleanly(graph: &Graph, program: &Program, target: &Tensor<i32>, words: &str) {
    let options = Options::default().threads(3).cache_bytes(64);
    let mut engine = Engine::compile_with(graph, program, options).unwrap();
    let before = flat(&counting(target.shape()));
    engine.write(target, &before).unwrap();
    assert_error(engine.run(), ErrorKind::Run, words);
    assert_eq!(engine.read(target).unwrap(), before);
}
