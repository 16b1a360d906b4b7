//! Products whose `b` has halves or bytes. They add in 32 bits, a word of `b` at a time.
//!
//! `a` is read where it lies if it can be. A `b` that is not packed is packed a block at a time, unless its
//! columns are contiguous and `a` has so few rows that dot products are better.

mod kernels;
mod pack;
pub(super) mod steps;

use fearless_simd::{Level, Simd};
use tilewright_runtime::__private::{as_bytes, as_elements, chunks};
use tilewright_runtime::Element;

use self::kernels::Ahead;
pub(super) use self::pack::pack_panel;
use self::steps::Step;
use super::buffer::Buffer;
use super::{DOT_ROWS, Matrix};
use crate::simd::baseline;

/// Those of a panel.
pub(super) const COLUMNS: usize = 64;
type Line = [u8; 4 * COLUMNS];

/// The rows of `a` that are taken at a time, which bounds the buffers.
const BAND: usize = 192;
/// The lines of a block. It stays in the second cache beside the next, and beside the rows of `a`.
const BLOCK_LINES: usize = 512;

pub(super) const fn per_word<T>() -> usize {
    if size_of::<T>() < 4 { 4 / size_of::<T>() } else { 1 }
}

/// Converts a row, such as one of sums into results.
pub(super) type Convert<From, To> = fn(&[From], &mut [To]);

/// As [`product`], for an `a` that must first be made `f32`.
pub(super) fn widened_product<P: Step<A = f32>, A: Element, Out>(
    level: Level,
    (a, widen): (Matrix<'_, A>, Convert<A, f32>),
    b: Matrix<'_, P::B>,
    (out, finish): (&mut [Out], Convert<P::Sum, Out>),
) {
    let (mut narrow, mut wide) = (Buffer::new(), Buffer::new());
    for (rows, out) in chunks(0..a.shape[0], BAND).zip(out.chunks_mut(BAND * b.shape[1])) {
        let a = in_rows(a.rows(rows), per_word::<P::B>(), &mut narrow);
        let values = wide.get(a.shape[0] * a.shape[1]);
        for (row, values) in values.chunks_exact_mut(a.shape[1]).enumerate() {
            widen(a.row(row), values);
        }
        band::<P, Out>(level, Matrix::dense(values, a.shape), b, out, finish);
    }
}

pub(super) fn product<P: Step, Out>(
    level: Level,
    a: Matrix<'_, P::A>,
    b: Matrix<'_, P::B>,
    (out, finish): (&mut [Out], Convert<P::Sum, Out>),
) {
    let mut buffer = Buffer::new();
    for (rows, out) in chunks(0..a.shape[0], BAND).zip(out.chunks_mut(BAND * b.shape[1])) {
        band::<P, Out>(
            level,
            in_rows(a.rows(rows), per_word::<P::B>(), &mut buffer),
            b,
            out,
            finish,
        );
    }
}

/// With contiguous rows, padded with zeros to a multiple of `group`.
fn in_rows<'a, T: Element>(
    a: Matrix<'a, T>,
    group: usize,
    buffer: &'a mut Buffer,
) -> Matrix<'a, T> {
    let ([m, k], padded) = (a.shape, a.shape[1].next_multiple_of(group));
    if a.strides[1] == 1 && k == padded {
        return a;
    }
    let values = buffer.get(m * padded);
    for (row, values) in values.chunks_exact_mut(padded).enumerate() {
        values[k..].fill(T::zeroed());
        if a.strides[1] == 1 {
            values[..k].copy_from_slice(a.row(row));
        } else {
            (0..k).for_each(|at| values[at] = a.values[a.offset(row, at)]);
        }
    }
    Matrix::dense(values, [m, padded])
}

#[inline(never)]
fn band<P: Step, Out>(
    level: Level,
    a: Matrix<'_, P::A>,
    b: Matrix<'_, P::B>,
    out: &mut [Out],
    finish: Convert<P::Sum, Out>,
) {
    let (m, [k, n], group) = (a.shape[0], b.shape, per_word::<P::B>());
    let (mut sums, mut packed) = (Buffer::new(), Buffer::new());
    if !b.is_packed && m <= DOT_ROWS && b.strides[0] == 1 {
        let sums = sums.get(m * n);
        dispatch!(level, simd => kernels::dots::<_, P>(simd, a, b, sums));
        return finish(as_elements(as_bytes(sums)), out);
    }
    let mut starts = [0; BAND];
    dispatch!(level, _simd => for (row, start) in starts[..m].iter_mut().enumerate() { *start = P::start(a.row(row)) });
    // Rows of `b` are read in long runs, and so only a few at a time.
    let panels = if !b.is_packed && b.strides[1] == 1 { n.div_ceil(COLUMNS).min(16) } else { 1 };
    let depth = k.div_ceil(group);
    let lines = depth.div_ceil(depth.div_ceil(BLOCK_LINES / panels));
    let sums = sums.get::<[u32; COLUMNS]>(panels * m);
    for columns in chunks(0..n, panels * COLUMNS) {
        for (sums, start) in sums.iter_mut().zip(starts[..m].iter().cycle()) {
            sums.fill(*start);
        }
        for words in chunks(0..depth, lines) {
            for (columns, sums) in chunks(columns.clone(), COLUMNS).zip(sums.chunks_mut(m)) {
                let len = words.len() * group * COLUMNS;
                let (panel, next): (&[P::B], _) = if b.is_packed {
                    let panel =
                        &b.values[(columns.start * depth + words.start * COLUMNS) * group..][..len];
                    (panel, Some(panel.as_ptr_range().end))
                } else {
                    let rows = words.start * group..k.min(words.end * group);
                    let (part, panel) = (b.columns(columns).rows(rows), packed.get(len));
                    pack_panel(part, panel);
                    let is_dense = part.strides == [1, part.shape[0] as isize];
                    (
                        panel,
                        is_dense.then(|| b.values.as_ptr().wrapping_add(part.offset(0, COLUMNS))),
                    )
                };
                let panel = as_elements(as_bytes(panel));
                let ahead = Ahead::of(panel, next.map(|next| next.cast()), m);
                dispatch!(level, simd => kernels::with_panel::<_, P>(simd, a, words.clone(), panel, sums, ahead));
            }
        }
        for (columns, sums) in chunks(columns, COLUMNS).zip(sums.chunks(m)) {
            for (out, sums) in out.chunks_mut(n).zip(sums) {
                finish(as_elements(as_bytes(&sums[..columns.len()])), &mut out[columns.clone()]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};
    use tilewright_runtime::SimdLevel;

    use super::steps::{Signed, Unsigned, Widening};
    use super::*;
    use crate::simd::token::token;

    /// Whole numbers, so that every order of addition gives the same.
    fn check<P: Step<Sum: Into<f64>>>(a: fn(i32) -> P::A, b: fn(i32) -> P::B, a_least: i32) {
        let shapes = [[1, 131, 70], [3, 64, 9], [13, 37, 130], [7, 2101, 64]];
        for (level, [m, k, n]) in
            SimdLevel::available().into_iter().flat_map(|it| shapes.map(|shape| (it, shape)))
        {
            let number = |at: usize| (at * at / 3 % 256) as i32;
            let a_values = Vec::from_iter((0..m * k).map(|at| a(number(at) + a_least)));
            let b_values = Vec::from_iter((0..k * n).map(|at| b(number(at + 5) - 128)));
            for strides in [[n, 1], [1, k]] {
                let term = |at: usize, step: usize| {
                    let b = number(step * strides[0] + at % n * strides[1] + 5) - 128;
                    f64::from((number(at / n * k + step) + a_least) * b)
                };
                let expected = Vec::from_iter(
                    (0..m * n).map(|at| (0..k).map(|step| term(at, step)).sum::<f64>()),
                );
                let lying =
                    Matrix::new(&b_values, 0, [k, n], strides.map(|it| it as isize)).unwrap();
                let mut panels = vec![b(1); Matrix::<P::B>::panel_len(k) * n.div_ceil(COLUMNS)];
                lying.pack(&mut panels);
                for b in [lying, Matrix::packed(&panels, [k, n]).unwrap()] {
                    let mut out = vec![0.0; m * n];
                    let finish = |sums: &[P::Sum], out: &mut [f64]| {
                        out.iter_mut().zip(sums).for_each(|(out, &sum)| *out = sum.into())
                    };
                    product::<P, f64>(
                        token(level),
                        Matrix::dense(&a_values, [m, k]),
                        b,
                        (&mut out, finish),
                    );
                    assert!(
                        out == expected,
                        "{m} x {k} x {n} with strides {strides:?} at {level:?}"
                    );
                }
            }
        }
    }

    #[test]
    fn every_level_multiplies_every_pair_of_types() {
        check::<Unsigned>(|it| it as u8, |it| it as i8, 0);
        check::<Signed>(|it| it as i8, |it| it as i8, -128);
        check::<Widening<bf16>>(|it| it as f32, |it| bf16::from_f32(it as f32), -128);
        check::<Widening<f16>>(|it| it as f32, |it| f16::from_f32(it as f32), -128);
    }
}
