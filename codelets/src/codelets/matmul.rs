//! Batched matrix products, a block of rows at a time.

use tilewright_macros::vertex;
use tilewright_runtime::simd::{Gemm, Matrix, gemm};
use tilewright_runtime::{Input, Output, Piece, Rows, State};

use crate::loop_nest::LoopNest;

/// Where the matrices of one operand lie in its storage.
#[derive(Clone, Debug)]
pub(crate) struct Matrices {
    pub origin: usize,
    pub batch: LoopNest,
    pub strides: [isize; 2],
}

impl Matrices {
    /// Some rows of one matrix.
    fn rows<'a, T>(
        &self,
        storage: &'a [T],
        matrix: usize,
        first_row: usize,
        shape: [usize; 2],
    ) -> Result<Matrix<'a, T>, &'static str> {
        let offset = self.batch.locate(matrix, &[]).0 + first_row as isize * self.strides[0];
        Matrix::new(storage, self.origin.wrapping_add_signed(offset), shape, self.strides)
            .ok_or("an operand lies outside its storage")
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Product {
    pub a: Matrices,
    pub b: Matrices,
    /// The shape of each matrix of `b`.
    pub shape: [usize; 2],
    /// The blocks of each product, and the rows of each but the last.
    pub blocks: usize,
    pub block_rows: usize,
}

/// Each row of `out` is one block. Blocks are fixed by the shapes, so cuts cannot change a result.
#[vertex(split(out))]
pub(crate) fn matmul<T: Gemm>(
    piece: Piece,
    a: Input<[T]>,
    b: Input<[T]>,
    out: Output<Rows<T>>,
    product: State<Product>,
) -> Result<(), &'static str> {
    let [k, n] = product.shape;
    for (block, out) in (piece.start()..).zip(out) {
        let (matrix, first_row) =
            (block / product.blocks, block % product.blocks * product.block_rows);
        let a = product.a.rows(a, matrix, first_row, [out.len() / n, k])?;
        gemm(a, product.b.rows(b, matrix, 0, [k, n])?, out);
    }
    Ok(())
}
