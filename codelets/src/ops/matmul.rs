use tilewright_math::simd::{Gemm, GemmMixed, Matrix, gemm, gemm_mixed};
use tilewright_runtime::__private::derived_constant;
use tilewright_runtime::{Element, Error, Graph, Program, Result, Tensor};

use super::broadcast::{common_shape, stretch_strides};
use super::spread::spread_in_pieces;
use super::{fill, spread};
use crate::codelets::matmul::{Bands, Matmul, MatmulRows, Matrices, Pack, Product};
use crate::loop_nest::{LoopNest, Table};
use crate::tuning::{Arrangement, ProductCuts, packs_once};

/// `[.., M, K]` times `[.., K, N]` gives `[.., M, N]`, in `f32`, `f64`, `f16` or `bf16`. The leading dimensions
/// broadcast. Halves are added in `f32`, and rounded once.
///
/// Transposed, sliced and broadcast operands are read where they lie, and a large `b` from [`Graph::constant`] is packed once for the graph. The result does not depend
/// on threads or tiles, but its rounding may differ from one CPU to another.
#[track_caller]
pub fn matmul<T: Gemm>(
    graph: &mut Graph,
    program: &mut Program,
    a: &Tensor<T>,
    b: &Tensor<T>,
) -> Result<Tensor<T>> {
    product(graph, program, (a, b), gemm, (!Matrix::<T>::IS_NARROW).then_some(gemm))
}

/// As [`matmul`], for a `b` of halves or bytes, with the sums left in `f32` or `i32`. [`GemmMixed`] lists the types.
#[track_caller]
pub fn matmul_mixed<A: GemmMixed<B>, B: Element>(
    graph: &mut Graph,
    program: &mut Program,
    a: &Tensor<A>,
    b: &Tensor<B>,
) -> Result<Tensor<A::Sum>> {
    product(graph, program, (a, b), gemm_mixed, None)
}

/// With a `swapped` kernel, `a` may be packed instead of `b`.
#[track_caller]
fn product<A: Element, B: Element, Out: Element>(
    graph: &mut Graph,
    program: &mut Program,
    (a, b): (&Tensor<A>, &Tensor<B>),
    gemm: Product<A, B, Out>,
    swapped: Option<Product<B, A, Out>>,
) -> Result<Tensor<Out>> {
    let (mut batch, [mut m, k, n]) = sizes(a.shape(), b.shape()).ok_or_else(|| {
        Error::invalid(format!(
            "matmul: shapes {:?} and {:?} are not [.., M, K] and [.., K, N] with leading dimensions that broadcast",
            a.shape(),
            b.shape()
        ))
    })?;
    let result = graph.temporary("matmul", [&batch[..], &[m, n]].concat())?;
    if k == 0 || result.is_empty() {
        fill(graph, program, &result, Out::zeroed())?;
        return Ok(result);
    }

    // Against a single `b`, a batch is one tall matrix, whose blocks can be larger.
    let (mut a, mut b, rows) = (a.clone(), b.clone(), result.len() / n);
    if b.len() == k * n && a.reshape([rows, k])?.strides().is_some() {
        (a, b, batch, m) = (a.reshape([rows, k])?, b.reshape([k, n])?, Vec::new(), rows);
    }
    let (mut stored_a, mut stored_b) = (Stored::of(graph, &a)?, Stored::of(graph, &b)?);
    let has_contiguous_columns = stored_b.table.strides[b.rank() - 2] == 1;
    if packs_once([m, k, n], Matrix::<B>::PANEL, has_contiguous_columns) {
        stored_b = stored_b.packed_once(graph)?;
    }
    let arrangement = match () {
        () if stored_b.is_packed => Arrangement::Panels,
        () if has_contiguous_columns => Arrangement::Columns,
        () => Arrangement::Rows,
    };
    let cuts = ProductCuts::new::<B>(rows / m, [m, k, n], arrangement);
    let swapped = swapped.filter(|_| cuts.packs_a);
    if swapped.is_some() {
        stored_a = stored_a.transposed().packed(graph, program)?;
        stored_b = stored_b.transposed();
    } else if cuts.packs_b {
        stored_b = stored_b.packed(graph, program)?;
    }
    let (in_a, in_b, b) =
        (stored_a.matrices(&batch), stored_b.matrices(&batch), stored_b.table.storage);
    if cuts.width == n && swapped.is_none() && a.is_contiguous() && a.len() == rows * k {
        let vertex = MatmulRows { a: a.rows(), b, out: result.rows(), gemm, height: m, in_b };
        spread_in_pieces(graph, program, "matmul", cuts.rows, vertex)?;
        return Ok(result);
    }

    let (set, whole) = (graph.compute_set("matmul"), n - n % cuts.width);
    for (columns, width) in
        [(0..whole, cuts.width), (whole..n, n - whole)].into_iter().filter(|band| band.1 > 0)
    {
        let out = result.reshape([rows / m, m, n])?.slice(2, columns.clone())?;
        let out =
            out.reshape([rows / m, m, columns.len() / width, width])?.permute([0, 2, 1, 3])?.rows();
        let bands = Bands { a: in_a.clone(), b: in_b.clone(), height: m, columns, width };
        graph.spread_in_pieces(
            set,
            cuts.rows,
            Matmul { a: stored_a.table.storage.clone(), b: b.clone(), out, gemm, swapped, bands },
        )?;
    }
    program.push(Program::execute(set));
    Ok(result)
}

/// The batch's shape, and `[M, K, N]`.
#[inline]
fn sizes(a: &[usize], b: &[usize]) -> Option<(Vec<usize>, [usize; 3])> {
    let ((a, &[m, k]), (b, &[inner, n])) = (a.split_last_chunk()?, b.split_last_chunk()?);
    (k == inner).then_some((common_shape(a, b)?, [m, k, n]))
}

/// An operand where it lies, or packed. The last two strides of a packed one mean nothing.
struct Stored<T> {
    table: Table<T>,
    shape: Vec<usize>,
    is_packed: bool,
}

impl<T: Element> Stored<T> {
    fn of(graph: &Graph, operand: &Tensor<T>) -> Result<Self> {
        Ok(Self {
            table: Table::new(graph, operand)?,
            shape: operand.shape().into(),
            is_packed: false,
        })
    }

    fn transposed(mut self) -> Self {
        let last = self.shape.len() - 1;
        self.shape.swap(last - 1, last);
        self.table.strides.swap(last - 1, last);
        self
    }

    fn matrices(&self, batch: &[usize]) -> Matrices {
        let (rank, shape) = (batch.len(), [2, 1].map(|back| self.shape[self.shape.len() - back]));
        let strides = stretch_strides(&self.shape, &self.table.strides, rank + 2);
        let (batch, strides) =
            (LoopNest::strided(batch, &strides), [strides[rank], strides[rank + 1]]);
        Matrices {
            origin: self.table.origin,
            batch,
            shape,
            strides: (!self.is_packed).then_some(strides),
        }
    }

    /// Its own matrices, and the shape of their panels.
    fn panels(&self) -> (Matrices, Vec<usize>) {
        let batch = &self.shape[..self.shape.len() - 2];
        let matrices = self.matrices(batch);
        let [rows, columns] = matrices.shape;
        (
            matrices,
            [batch, &[columns.div_ceil(Matrix::<T>::PANEL), Matrix::<T>::panel_len(rows)]].concat(),
        )
    }

    /// Packed now, if it is one of the graph's own constants. Products that use it alike share the panels.
    fn packed_once(self, graph: &mut Graph) -> Result<Self> {
        let (matrices, shape) = self.panels();
        let fill = |storage: &[T], panels: &mut [T]| {
            for (panel, out) in panels.chunks_mut(shape[shape.len() - 1]).enumerate() {
                matrices.pack(storage, panel, out).expect("a view lies within its storage");
            }
        };
        let purpose = format!("panels of {matrices:?}");
        match derived_constant(graph, &self.table.storage, (purpose, &shape), &fill)? {
            Some(panels) => {
                Ok(Self { table: Table::new(graph, &panels)?, is_packed: true, ..self })
            }
            None => Ok(self),
        }
    }

    /// Appends a step that packs each matrix on every run, for all the pieces that will read it.
    #[track_caller]
    fn packed(self, graph: &mut Graph, program: &mut Program) -> Result<Self> {
        let (matrices, shape) = self.panels();
        let panels = graph.temporary("matmul panels", shape)?;
        spread(
            graph,
            program,
            "matmul packing",
            Pack { x: self.table.storage, panels: panels.rows(), matrices },
        )?;
        Ok(Self { table: Table::new(graph, &panels)?, shape: self.shape, is_packed: true })
    }
}
