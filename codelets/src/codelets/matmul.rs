//! Batched matrix products. The shapes fix each vertex's pieces, so threads and tiles cannot change a result.

use std::ops::Range;

use tilewright_macros::vertex;
use tilewright_math::simd::Matrix;
use tilewright_runtime::{Element, Input, Output, Piece, Rows, Scratch, State};

use crate::loop_nest::LoopNest;

type Outcome<T = ()> = Result<T, &'static str>;
pub(crate) type Product<A, B, Out> = fn(Matrix<'_, A>, Matrix<'_, B>, &mut [Out]);

/// Where the matrices of one operand lie in its storage.
#[derive(Clone, Debug)]
pub(crate) struct Matrices {
    pub origin: usize,
    pub batch: LoopNest,
    pub shape: [usize; 2],
    /// None if they are packed.
    pub strides: Option<[isize; 2]>,
}

impl Matrices {
    /// Part of one matrix. Of a packed one, that is all its rows, from the start of a panel.
    fn part<'a, T: Element>(
        &self,
        storage: &'a [T],
        matrix: usize,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Outcome<Matrix<'a, T>> {
        let (origin, shape) = (
            self.origin.wrapping_add_signed(self.batch.locate(matrix, &[]).0),
            [rows.len(), columns.len()],
        );
        let part = match self.strides {
            Some(strides @ [down, across]) => {
                let corner = rows.start as isize * down + columns.start as isize * across;
                Matrix::new(storage, origin.wrapping_add_signed(corner), shape, strides)
            }
            None => {
                let skipped =
                    columns.start / Matrix::<T>::PANEL * Matrix::<T>::panel_len(self.shape[0]);
                Matrix::packed(&storage[origin + skipped..], shape)
            }
        };
        part.ok_or("an operand lies outside its storage")
    }

    /// Writes one panel, counting through all the matrices.
    pub fn pack<T: Element>(&self, storage: &[T], panel: usize, out: &mut [T]) -> Outcome {
        let ([rows, columns], width) = (self.shape, Matrix::<T>::PANEL);
        let (matrix, first) =
            (panel / columns.div_ceil(width), panel % columns.div_ceil(width) * width);
        self.part(storage, matrix, 0..rows, first..columns.min(first + width))
            .map(|part| part.pack(out))
    }
}

/// Some units, which are rows of matrices of `height`: for each matrix, its number, its rows, and their
/// place among the units.
fn by_matrix(
    start: usize,
    len: usize,
    height: usize,
) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    (start / height..(start + len).div_ceil(height)).map(move |matrix| {
        let (first, end) = (start.max(matrix * height), (start + len).min((matrix + 1) * height));
        (matrix, first - matrix * height..end - matrix * height, first - start..end - start)
    })
}

/// Each row of `panels` is one.
#[vertex(split(panels))]
pub(crate) fn pack<T: Element>(
    piece: Piece,
    x: Input<[T]>,
    panels: Output<Rows<T>>,
    matrices: State<Matrices>,
) -> Outcome {
    for (panel, out) in (piece.start()..).zip(panels) {
        matrices.pack(x, panel, out)?;
    }
    Ok(())
}

/// For a contiguous `a`, whose rows go with those of `out`, and so can come from a fused step.
#[vertex(split(a, out), name = "Matmul")]
pub(crate) fn matmul_rows<A: Element, B: Element, Out: Element>(
    piece: Piece,
    a: Input<Rows<A>>,
    b: Input<[B]>,
    out: Output<Rows<Out>>,
    gemm: Product<A, B, Out>,
    height: usize,
    in_b: State<Matrices>,
) -> Outcome {
    let ([k, n], len) = (in_b.shape, out.len());
    let (a, out) = a.as_flat().zip(out.as_flat_mut()).ok_or("its rows are not contiguous")?;
    for (matrix, _, units) in by_matrix(piece.start(), len, height) {
        let a = Matrix::new(a, units.start * k, [units.len(), k], [k as isize, 1])
            .ok_or("`a` is too short")?;
        gemm(a, in_b.part(b, matrix, 0..k, 0..n)?, &mut out[units.start * n..units.end * n]);
    }
    Ok(())
}

/// Some bands of columns, of one width, of every product.
#[derive(Clone, Debug)]
pub(crate) struct Bands {
    pub a: Matrices,
    pub b: Matrices,
    pub height: usize,
    pub columns: Range<usize>,
    pub width: usize,
}

/// `out` is `[matrix, band, row]` rows of one band each. If there is a `swapped` kernel, `a` is packed and both are
/// transposed, so that `b` times `a` is the transposed product.
#[vertex(split(out))]
#[allow(clippy::too_many_arguments, reason = "they are its fields")]
pub(crate) fn matmul<A: Element, B: Element, Out: Element>(
    scratch: Scratch,
    piece: Piece,
    a: Input<[A]>,
    b: Input<[B]>,
    out: Output<Rows<Out>>,
    gemm: Product<A, B, Out>,
    swapped: Option<Product<B, A, Out>>,
    bands: State<Bands>,
) -> Outcome {
    let (width, count, panel) =
        (bands.width, bands.columns.len() / bands.width, Matrix::<Out>::PANEL);
    for (band, rows, units) in by_matrix(piece.start(), out.len(), bands.height) {
        let (matrix, first, height) =
            (band / count, bands.columns.start + band % count * width, rows.len());
        let (product, panels) = scratch.pair(
            height * width,
            if swapped.is_some() { height * width.next_multiple_of(panel) } else { 0 },
        );
        if let Some(gemm) = swapped {
            let depth = 0..bands.a.shape[0];
            gemm(
                bands.b.part(b, matrix, first..first + width, depth.clone())?.cold(),
                bands.a.part(a, matrix, depth, rows)?,
                product,
            );
            Matrix::new(product, 0, [height, width], [1, height as isize])
                .ok_or("the product is too short")?
                .pack(panels);
            for (row, unit) in units.enumerate() {
                let mut lines = panels[row * panel..].chunks(height * panel);
                let mut parts = out[unit].chunks_exact_mut(panel);
                // Copies of a constant length are single moves.
                for (out, line) in parts.by_ref().zip(&mut lines) {
                    out.copy_from_slice(&line[..panel]);
                }
                if let (rest, Some(line)) = (parts.into_remainder(), lines.next()) {
                    rest.copy_from_slice(&line[..rest.len()]);
                }
            }
            continue;
        }
        let depth = 0..bands.b.shape[0];
        let (a, b) = (
            bands.a.part(a, matrix, rows, depth.clone())?,
            bands.b.part(b, matrix, depth, first..first + width)?,
        );
        if let Some(out) = out.as_flat_mut() {
            gemm(a, b, &mut out[units.start * width..units.end * width]);
        } else {
            gemm(a, b, product);
            units.zip(product.chunks(width)).for_each(|(unit, row)| out[unit].copy_from_slice(row));
        }
    }
    Ok(())
}
