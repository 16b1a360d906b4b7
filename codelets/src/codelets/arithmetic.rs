//! Element-wise arithmetic. The operator is state, so one instance serves all five.

use tilewright_macros::vertex;
use tilewright_math::simd::Simd;
use tilewright_runtime::{Element, InOut, Input, Output, Piece, Scratch, State};

use super::CHUNK;
use crate::loop_nest::LoopNest;
use crate::number::{Arithmetic as _, ComputeType, Number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
}

/// How a broadcast operand is read from its storage.
#[derive(Clone, Debug)]
pub(crate) struct Broadcast {
    pub nest: LoopNest,
    pub origin: usize,
    /// Whether it is the operator's first operand.
    pub is_first: bool,
}

impl Broadcast {
    /// `buffer`, filled with the operand's values from `position` on.
    #[inline(always)]
    fn chunk<'a, T: Element>(
        &self,
        storage: &'a [T],
        position: usize,
        buffer: &'a mut [T],
    ) -> &'a [T] {
        let mut filled = self.nest.period().min(buffer.len());
        self.nest.read(storage, self.origin, &[], position, &mut buffer[..filled]);
        while filled < buffer.len() {
            let more = filled.min(buffer.len() - filled);
            buffer.copy_within(..more, filled);
            filled += more;
        }
        buffer
    }
}

#[vertex(split(a, b, out))]
pub(crate) fn arithmetic<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    a: Input<[T]>,
    b: Input<[T]>,
    out: Output<[T]>,
    operator: Operator,
) {
    let wide = scratch.get(3 * CHUNK);
    for ((a, b), out) in a.chunks(CHUNK).zip(b.chunks(CHUNK)).zip(out.chunks_mut(CHUNK)) {
        apply(simd, operator, Some(a), b, out, wide);
    }
}

#[vertex(split(a, b))]
pub(crate) fn arithmetic_in_place<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    a: InOut<[T]>,
    b: Input<[T]>,
    operator: Operator,
) {
    let wide = scratch.get(3 * CHUNK);
    for (a, b) in a.chunks_mut(CHUNK).zip(b.chunks(CHUNK)) {
        apply(simd, operator, None, b, a, wide);
    }
}

#[vertex(split(full, out))]
#[expect(clippy::too_many_arguments, reason = "they are the vertex's fields")]
pub(crate) fn broadcast_arithmetic<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    full: Input<[T]>,
    small: Input<[T]>,
    out: Output<[T]>,
    broadcast: State<Broadcast>,
    operator: Operator,
) {
    let (wide, buffer) = scratch.pair(3 * CHUNK, CHUNK);
    for (at, (full, out)) in full.chunks(CHUNK).zip(out.chunks_mut(CHUNK)).enumerate() {
        let small = broadcast.chunk(small, piece.start() + at * CHUNK, &mut buffer[..out.len()]);
        let (a, b) = if broadcast.is_first { (small, full) } else { (full, small) };
        apply(simd, operator, Some(a), b, out, wide);
    }
}

#[vertex(split(a))]
pub(crate) fn broadcast_arithmetic_in_place<T: Number>(
    simd: impl Simd,
    scratch: Scratch,
    piece: Piece,
    a: InOut<[T]>,
    small: Input<[T]>,
    broadcast: State<Broadcast>,
    operator: Operator,
) {
    let (wide, buffer) = scratch.pair(3 * CHUNK, CHUNK);
    for (at, a) in a.chunks_mut(CHUNK).enumerate() {
        let b = broadcast.chunk(small, piece.start() + at * CHUNK, &mut buffer[..a.len()]);
        apply(simd, operator, None, b, a, wide);
    }
}

#[vertex(split(divisors))]
pub(crate) fn check_divisors<T: Number>(
    simd: impl Simd,
    piece: Piece,
    divisors: Input<[T]>,
) -> Result<(), String> {
    let (divisors, zero) = (T::widened(simd, divisors, &mut []), Element::zeroed());
    match divisors.iter().position(|&divisor| divisor == zero) {
        Some(at) => Err(format!("division by zero: element {} of the divisor", piece.start() + at)),
        None => Ok(()),
    }
}

/// One chunk of `out = a op b`, where no `a` means `out` itself. `wide` has room for three chunks.
#[inline(always)]
fn apply<T: Number>(
    simd: impl Simd,
    operator: Operator,
    a: Option<&[T]>,
    b: &[T],
    out: &mut [T],
    wide: &mut [T::Wide],
) {
    let (wide_a, rest) = wide.split_at_mut(CHUNK);
    let (wide_b, rest) = rest.split_at_mut(CHUNK);
    let (b, wide_out) = (T::widened(simd, b, wide_b), &mut rest[..out.len()]);
    let a = match a {
        Some(a) => Some(T::widened(simd, a, wide_a)),
        None if T::IS_HALF => {
            T::widen_slice(simd, out, wide_out);
            None
        }
        None => None,
    };
    let results = T::as_wide_mut(out).unwrap_or(wide_out);
    match operator {
        Operator::Add => zip(a, b, results, T::Wide::plus),
        Operator::Sub => zip(a, b, results, T::Wide::sub),
        Operator::Mul => zip(a, b, results, T::Wide::times),
        Operator::Div => zip(a, b, results, T::Wide::div),
        Operator::Rem => zip(a, b, results, T::Wide::rem),
    }
    if T::IS_HALF {
        T::narrow_slice(simd, wide_out, out);
    }
}

#[inline(always)]
fn zip<W: ComputeType>(a: Option<&[W]>, b: &[W], out: &mut [W], operator: impl Fn(W, W) -> W) {
    let pairs = out.iter_mut().zip(b);
    if let Some(a) = a {
        for ((out, &b), &a) in pairs.zip(a) {
            *out = operator(a, b);
        }
    } else {
        for (out, &b) in pairs {
            *out = operator(*out, b);
        }
    }
}
