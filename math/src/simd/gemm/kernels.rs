//! The loops of a product. Each takes an `a` whose rows are contiguous, and checks its operands once.

#![expect(clippy::needless_range_loop, reason = "the indices are those of the operands too")]

use fearless_simd::{Simd, SimdBase, SimdFloat};

use super::{Lane, Matrix};
use tilewright_runtime::__private::chunks;
use tilewright_runtime::__private::{LINE, prefetch_line};

/// The rows of a tile. With two vectors of each, its sums take 12 of 16 registers; with four, 24 of 32.
pub const ROWS: usize = 6;
/// The rows of `b` that are followed at once where they lie: as many as a cache set holds.
const STREAMS: usize = 8;
/// A `b` of up to so many bytes can be read again for each tile's rows, from the second cache.
const MOST_REREAD_BYTES: usize = 1 << 20;

/// The most vectors in a row of a tile.
#[inline(always)]
pub fn most_vectors<S: Simd>() -> usize {
    if S::f32s::LEN == 16 || cfg!(target_arch = "aarch64") { 4 } else { 2 }
}

/// Some rows of `a` times some columns of `b`. Strides are in elements.
#[derive(Clone, Copy)]
struct Tile<T> {
    a: *const T,
    a_down: isize,
    b: *const T,
    b_down: isize,
    /// From one panel's worth of columns to the next.
    b_across: usize,
    out: *mut T,
    out_down: usize,
    /// Rows, depth and columns.
    shape: [usize; 3],
    /// Whether the sums go on from what `out` holds.
    resumes: bool,
    /// What to prefetch meanwhile, and by how many bytes that moves with each step of depth.
    ahead: *const u8,
    ahead_step: usize,
}

impl<T: Lane> Tile<T> {
    /// # Safety
    ///
    /// The shape is within all three, and `b` is readable up to a whole panel. The columns begin at a
    /// multiple of [`most_vectors`], and are no more than that. If it resumes, they are whole vectors.
    #[inline(always)]
    unsafe fn run<S: Simd>(mut self, simd: S) {
        let lanes = T::Vector::<S>::LEN;
        while self.shape[2] > 0 {
            let left = self.shape[2].div_ceil(lanes);
            // SAFETY: no more vectors than are left.
            let done = unsafe {
                match left {
                    4.. if most_vectors::<S>() == 4 => self.columns::<S, 4>(simd),
                    2.. => self.columns::<S, 2>(simd),
                    _ => self.columns::<S, 1>(simd),
                }
            };
            self.shape[2] = self.shape[2].saturating_sub(done);
            (self.b, self.out) =
                (self.b.wrapping_add(self.column(done)), self.out.wrapping_add(done));
        }
    }

    #[inline(always)]
    fn column(&self, column: usize) -> usize {
        column / Matrix::<T>::PANEL * self.b_across + column % Matrix::<T>::PANEL
    }

    /// Returns the columns that `V` vectors are.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], and each of the vectors holds some of the columns.
    #[inline(always)]
    unsafe fn columns<S: Simd, const V: usize>(mut self, simd: S) -> usize {
        while self.shape[0] > 0 {
            // SAFETY: no more rows than are left.
            let done = unsafe {
                match self.shape[0] {
                    ROWS.. => self.in_registers::<S, ROWS, V>(simd),
                    4.. => self.in_registers::<S, 4, V>(simd),
                    2.. => self.in_registers::<S, 2, V>(simd),
                    _ => self.in_registers::<S, 1, V>(simd),
                }
            };
            self.shape[0] -= done;
            self.a = self.a.wrapping_offset(done as isize * self.a_down);
            self.out = self.out.wrapping_add(done * self.out_down);
            self.ahead = self.ahead.wrapping_add(self.ahead_step * self.shape[1]);
        }
        V * T::Vector::<S>::LEN
    }

    /// Returns `R`.
    ///
    /// # Safety
    ///
    /// As for [`Self::columns`], and there are `R` rows.
    #[inline(always)]
    unsafe fn in_registers<S: Simd, const R: usize, const V: usize>(self, simd: S) -> usize {
        let ([_, depth, columns], lanes) = (self.shape, T::Vector::<S>::LEN);
        let out =
            |row: usize, vector: usize| self.out.wrapping_add(row * self.out_down + vector * lanes);
        let mut sums = [[T::Vector::<S>::splat(simd, T::zeroed()); V]; R];
        // SAFETY: every row, step and vector is within the shape, but for the lanes past the last column.
        // Those are read from `b` alone, and never stored.
        unsafe {
            for row in 0..if self.resumes { R } else { 0 } {
                for vector in 0..V {
                    sums[row][vector] = load(simd, out(row, vector));
                }
            }
            // The compiler mixes two steps, for which the largest tile leaves too few registers.
            let steps = if R * V > 16 { 1 } else { 2 };
            for turn in 0..depth / steps {
                prefetch_line(self.ahead.wrapping_add(turn * steps * self.ahead_step));
                for at in 0..steps {
                    self.step(simd, turn * steps + at, &mut sums);
                }
            }
            if !depth.is_multiple_of(steps) {
                self.step(simd, depth - 1, &mut sums);
            }
            if columns >= V * lanes {
                for row in 0..R {
                    for vector in 0..V {
                        sums[row][vector]
                            .store_slice(std::slice::from_raw_parts_mut(out(row, vector), lanes));
                    }
                }
            } else {
                // Through a copy, so that the sums themselves never need an address.
                let mut spilled = [[T::Vector::<S>::splat(simd, T::zeroed()); V]; R];
                for row in 0..R {
                    for vector in 0..V {
                        std::ptr::write_volatile(&mut spilled[row][vector], sums[row][vector]);
                    }
                }
                for (row, sums) in spilled.iter().enumerate() {
                    for (vector, sum) in sums.iter().enumerate() {
                        out(row, vector).copy_from_nonoverlapping(
                            sum.as_slice().as_ptr(),
                            lanes.min(columns - vector * lanes),
                        );
                    }
                }
            }
        }
        R
    }

    /// # Safety
    ///
    /// As for [`Self::in_registers`], and `at` is below the depth.
    #[inline(always)]
    unsafe fn step<S: Simd, const R: usize, const V: usize>(
        &self,
        simd: S,
        at: usize,
        sums: &mut [[T::Vector<S>; V]; R],
    ) {
        let mut b = sums[0];
        // SAFETY: as the caller promises.
        unsafe {
            for vector in 0..V {
                b[vector] = load(
                    simd,
                    self.b
                        .offset(at as isize * self.b_down)
                        .add(self.column(vector * T::Vector::<S>::LEN)),
                );
            }
            for row in 0..R {
                let a =
                    T::Vector::<S>::splat(simd, *self.a.offset(row as isize * self.a_down).add(at));
                for vector in 0..V {
                    sums[row][vector] = a.mul_add(b[vector], sums[row][vector]);
                }
            }
        }
    }
}

/// # Safety
///
/// A whole vector is readable.
#[inline(always)]
unsafe fn load<S: Simd, T: Lane>(simd: S, start: *const T) -> T::Vector<S> {
    // SAFETY: as the caller promises.
    T::Vector::<S>::from_slice(simd, unsafe {
        std::slice::from_raw_parts(start, T::Vector::<S>::LEN)
    })
}

/// All of a product as one tile, as if `b` were not packed. Rows of `out` are `pitch` apart.
#[inline(always)]
fn whole<T: Lane>(a: Matrix<'_, T>, b: Matrix<'_, T>, out: &mut [T], pitch: usize) -> Tile<T> {
    let ([m, k], n) = (a.shape, b.shape[1]);
    assert!(!a.is_packed && a.strides[1] == 1 && b.shape[0] == k && m > 0 && k > 0);
    assert!(
        n <= pitch
            && (m - 1).checked_mul(pitch).and_then(|last| out.len().checked_sub(last)) >= Some(n)
    );
    let first = a.values.as_ptr().wrapping_add(a.origin);
    Tile {
        a: first,
        a_down: a.strides[0],
        b: b.values.as_ptr().wrapping_add(b.origin),
        b_down: b.strides[0],
        b_across: Matrix::<T>::PANEL,
        out: out.as_mut_ptr(),
        out_down: pitch,
        shape: [m, k, n],
        resumes: false,
        ahead: first.cast(),
        ahead_step: 0,
    }
}

/// For a packed `b`. The larger operand, or a cold `a`, is gone through once, with its next part fetched meanwhile.
#[inline(always)]
pub fn with_panels<S: Simd, T: Lane>(
    simd: S,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    out: &mut [T],
    pitch: usize,
) {
    assert!(b.is_packed);
    let (panel, width) = (Matrix::<T>::PANEL, most_vectors::<S>() * T::Vector::<S>::LEN);
    let all =
        Tile { b_down: panel as isize, b_across: panel * b.shape[0], ..whole(a, b, out, pitch) };
    let [m, k, n] = all.shape;
    let by_rows = m > n || (a.is_cold && k * n * size_of::<T>() <= MOST_REREAD_BYTES);
    let (height, coming, tiles) =
        if by_rows { (ROWS, ROWS, n.div_ceil(width)) } else { (m, width, m.div_ceil(ROWS)) };
    let is_dense = !by_rows || all.a_down == k as isize;
    let ahead_step =
        if is_dense { (coming * size_of::<T>()).div_ceil(tiles).min(LINE / 2) } else { 0 };
    for rows in chunks(0..m, height) {
        for (number, columns) in chunks(0..n, width).enumerate() {
            let (a, b) = (
                all.a.wrapping_offset(rows.start as isize * all.a_down),
                all.b.wrapping_add(all.column(columns.start)),
            );
            let ahead = match by_rows {
                true => a
                    .wrapping_offset(ROWS as isize * all.a_down)
                    .wrapping_byte_add(number * k * ahead_step),
                false => b.wrapping_add(width * k),
            };
            let out = all.out.wrapping_add(rows.start * pitch + columns.start);
            let tile = Tile {
                a,
                b,
                out,
                shape: [rows.len(), k, columns.len()],
                ahead: ahead.cast(),
                ahead_step,
                ..all
            };
            // SAFETY: it is part of the whole, which was checked, and a packed matrix has whole panels.
            unsafe { tile.run(simd) }
        }
    }
}

/// For a `b` with contiguous rows, of whole panels. It is read once, a few rows at a time.
#[inline(always)]
pub fn with_rows<S: Simd, T: Lane>(
    simd: S,
    a: Matrix<'_, T>,
    b: Matrix<'_, T>,
    out: &mut [T],
    pitch: usize,
) {
    let (all, width) = (whole(a, b, out, pitch), most_vectors::<S>() * T::Vector::<S>::LEN);
    let [m, k, n] = all.shape;
    assert!(!b.is_packed && (n == 0 || b.strides[1] == 1) && n.is_multiple_of(Matrix::<T>::PANEL));
    for steps in chunks(0..k, if m > ROWS { 2 * STREAMS } else { STREAMS }) {
        for columns in chunks(0..n, width) {
            let (a, b) = (
                all.a.wrapping_add(steps.start),
                all.b
                    .wrapping_offset(steps.start as isize * all.b_down)
                    .wrapping_add(columns.start),
            );
            let (out, shape) =
                (all.out.wrapping_add(columns.start), [m, steps.len(), columns.len()]);
            // SAFETY: it is part of the whole, which was checked.
            unsafe { Tile { a, b, out, shape, resumes: steps.start > 0, ..all }.run(simd) }
            for coming in steps.len()..2 * steps.len() {
                for line in 0..(width * size_of::<T>()).div_ceil(LINE) {
                    prefetch_line(
                        b.wrapping_offset(coming as isize * all.b_down)
                            .wrapping_byte_add(line * LINE),
                    );
                }
            }
        }
    }
}

/// For a `b` with contiguous columns, which is read once.
#[inline(always)]
pub fn dots<S: Simd, T: Lane>(simd: S, a: Matrix<'_, T>, b: Matrix<'_, T>, out: &mut [T]) {
    let ([m, k], n, lanes) = (a.shape, b.shape[1], T::Vector::<S>::LEN);
    for columns in chunks(0..n, STREAMS) {
        let b: [_; STREAMS] = std::array::from_fn(|at| {
            &b.values[b.offset(0, (columns.start + at).min(n - 1))..][..k]
        });
        for row in 0..m {
            let (a, mut sums) = (
                &a.values[a.offset(row, 0)..][..k],
                [T::Vector::<S>::splat(simd, T::zeroed()); STREAMS],
            );
            for at in (0..k / lanes).map(|vector| vector * lanes) {
                // SAFETY: each slice has `k` elements, of which this is a whole vector.
                unsafe {
                    let a = load(simd, a.as_ptr().add(at));
                    for column in 0..STREAMS {
                        sums[column] =
                            a.mul_add(load(simd, b[column].as_ptr().add(at)), sums[column]);
                    }
                }
            }
            for ((out, sum), b) in out[row * n..][columns.clone()].iter_mut().zip(sums).zip(b) {
                *out = (k - k % lanes..k).fold(sum.reduce_sum(), |sum, at| sum + a[at] * b[at]);
            }
        }
    }
}
