//! The ops of `tilewright run`: their arguments, and the library calls that they become.

use std::num::ParseIntError;
use std::str::FromStr;

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use tilewright::{Graph, OutOfRange, Program, bf16, f16, ops};

use super::inputs::Inputs;
use super::operand::{Operand, with_bits};
use crate::dtype::Dtype;
use crate::files::Location;

#[derive(Subcommand)]
pub enum Op {
    /// Pick from each row: PyTorch's `gather` on the last dimension
    GatherLastDim { data: Location, index: Location },
    /// The gradient of gather-last-dim: add each value of GRAD to the place that INDEX names
    GatherLastDimGrad {
        grad: Location,
        index: Location,
        /// The length of the result's rows
        #[arg(long, value_name = "N")]
        width: usize,
    },
    /// Multiply an f16 tensor by a one-element f32 tensor, given in either order
    ScalarMultiply {
        a: Location,
        b: Location,
        /// Round the scale to f16 if its relative change is less than this
        #[arg(long, value_name = "X", default_value_t = ops::DEFAULT_TOLERANCE)]
        tolerance: f32,
        /// Use the in-place vertices; A must be the f16 tensor, and its file is not changed
        #[arg(long)]
        in_place: bool,
    },
    /// Look up along one axis: NumPy's `take`
    Gather {
        data: Location,
        index: Location,
        /// The dimension of DATA to index; a negative one counts from the end
        #[arg(long, value_name = "K", allow_negative_numbers = true)]
        axis: isize,
    },
    /// Read the windows that start at each row of INDEX, in DATA's leading dimensions
    GatherSlices {
        data: Location,
        index: Location,
        /// The window's size in each indexed dimension
        #[arg(long, value_name = "LIST")]
        sizes: List,
    },
    /// XLA's general gather
    GatherXla {
        data: Location,
        index: Location,
        /// The dimension of INDEX that holds a start's coordinates; its rank, for scalar starts
        #[arg(long, value_name = "K")]
        index_vector_dim: usize,
        /// The dimensions of the result that run within a window
        #[arg(long, value_name = "LIST")]
        offset_dims: List,
        /// The window's size in each dimension of DATA
        #[arg(long, value_name = "LIST")]
        sizes: List,
        /// The dimensions of the window that the result leaves out
        #[arg(long, value_name = "LIST")]
        collapsed_dims: List,
        /// The dimension of DATA that each coordinate indexes
        #[arg(long, value_name = "LIST")]
        start_index_map: List,
    },
    /// Add each row of UPDATES to the row of BASE that INDEX names: the embedding gradient
    UpdateAdd { base: Location, index: Location, updates: Location },
    /// Read the window that starts at OFFSETS
    DynamicSlice {
        data: Location,
        offsets: Location,
        /// The dimension of each offset
        #[arg(long, value_name = "LIST")]
        dims: List,
        /// The window's size in each of those dimensions
        #[arg(long, value_name = "LIST")]
        sizes: List,
    },
    /// Write SLICE over the window of DATA that starts at OFFSETS
    DynamicUpdate {
        data: Location,
        slice: Location,
        offsets: Location,
        /// The dimension of each offset
        #[arg(long, value_name = "LIST")]
        dims: List,
    },
    /// Copy runs of rows from SRC to DST
    SequenceSlice {
        src: Location,
        dst: Location,
        lengths: Location,
        src_offsets: Location,
        dst_offsets: Location,
        /// Zero the rows of DST that no run writes
        #[arg(long)]
        zero_unused: bool,
    },
}

/// Comma-separated numbers, or none.
#[derive(Clone)]
pub struct List(Vec<usize>);

impl FromStr for List {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        text.split_terminator(',')
            .map(|item| item.trim().parse())
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// Evaluates `$body` with `$tensor` as numbers that add up as the operand's do. Integers wrap, so
/// their sign does not matter.
macro_rules! with_numbers {
    ($operand:expr, |$tensor:ident| $body:expr) => {
        with_numbers!($operand, $tensor, $body, F16: f16, Bf16: bf16, F32: f32, F64: f64)
    };
    ($operand:expr, $tensor:ident, $body:expr, $($dtype:ident: $float:ty),*) => {
        match $operand.dtype {
            $(Dtype::$dtype => {
                let $tensor = &$operand.view::<$float>()?;
                $body
            })*
            Dtype::Bool => bail!("this op adds, so it cannot take {}", $operand),
            _ => with_bits!($operand, |$tensor| $body),
        }
    };
}

/// Evaluates `$body` with the indices as they are, or as `u64` if their values need it.
macro_rules! with_indices {
    ($inputs:expr, |$($index:ident),+| $body:expr) => {
        if $inputs.indices_are_unsigned()? {
            $(let $index = $index.reinterpret::<u64>()?;)+
            $body
        } else {
            $body
        }
    };
}

impl Op {
    /// Opens the operands and appends the op. Returns its result, or the operand that it updates.
    pub fn build(
        &self,
        graph: &mut Graph,
        program: &mut Program,
        inputs: &mut Inputs,
        policy: OutOfRange,
    ) -> Result<Operand> {
        match self {
            Self::GatherLastDim { data, index } => {
                let data = inputs.data(graph, "DATA", data)?;
                let index = inputs.index(graph, "INDEX", index)?;
                with_indices!(inputs, |index| with_bits!(data, |bits| {
                    data.like(&ops::gather_last_dim(graph, program, bits, &index, policy)?)
                }))
            }
            Self::GatherLastDimGrad { grad, index, width } => {
                let grad = inputs.data(graph, "GRAD", grad)?;
                let index = inputs.index(graph, "INDEX", index)?;
                with_indices!(inputs, |index| with_numbers!(grad, |numbers| {
                    let sums =
                        ops::gather_last_dim_grad(graph, program, numbers, &index, *width, policy)?;
                    grad.like(&sums)
                }))
            }
            Self::ScalarMultiply { a, b, tolerance, in_place } => {
                let (a, b) = (inputs.data(graph, "A", a)?, inputs.data(graph, "B", b)?);
                scalar_multiply(graph, program, &a, &b, *tolerance, *in_place)
            }
            Self::Gather { data, index, axis } => {
                let data = inputs.data(graph, "DATA", data)?;
                let index = inputs.index(graph, "INDEX", index)?;
                let axis = dimension(&data, *axis)?;
                with_indices!(inputs, |index| with_bits!(data, |bits| {
                    data.like(&ops::gather(graph, program, bits, &index, axis, policy)?)
                }))
            }
            Self::GatherSlices { data, index, sizes } => {
                let data = inputs.data(graph, "DATA", data)?;
                let index = inputs.index(graph, "INDEX", index)?;
                with_indices!(inputs, |index| with_bits!(data, |bits| {
                    data.like(&ops::gather_slices(graph, program, bits, &index, &sizes.0, policy)?)
                }))
            }
            Self::GatherXla {
                data,
                index,
                index_vector_dim,
                offset_dims,
                sizes,
                collapsed_dims,
                start_index_map,
            } => {
                let data = inputs.data(graph, "DATA", data)?;
                let index = inputs.index(graph, "INDEX", index)?;
                let dims = ops::GatherDims::new(*index_vector_dim)
                    .offset_dims(&offset_dims.0)
                    .sizes(&sizes.0)
                    .collapsed_dims(&collapsed_dims.0)
                    .start_index_map(&start_index_map.0);
                with_indices!(inputs, |index| with_bits!(data, |bits| {
                    data.like(&ops::gather_xla(graph, program, bits, &index, &dims, policy)?)
                }))
            }
            Self::UpdateAdd { base, index, updates } => {
                let base = inputs.data(graph, "BASE", base)?;
                let index = inputs.index(graph, "INDEX", index)?;
                let updates = inputs.data_like(graph, "UPDATES", updates, &base)?;
                with_indices!(inputs, |index| with_numbers!(base, |numbers| {
                    ops::update_add(graph, program, numbers, &index, &updates.view()?, policy)
                }))?;
                Ok(base)
            }
            Self::DynamicSlice { data, offsets, dims: List(dims), sizes: List(sizes) } => {
                let data = inputs.data(graph, "DATA", data)?;
                let at = inputs.index(graph, "OFFSETS", offsets)?;
                with_indices!(inputs, |at| with_bits!(data, |bits| {
                    data.like(&ops::dynamic_slice(graph, program, bits, &at, dims, sizes, policy)?)
                }))
            }
            Self::DynamicUpdate { data, slice, offsets, dims: List(dims) } => {
                let data = inputs.data(graph, "DATA", data)?;
                let slice = inputs.data_like(graph, "SLICE", slice, &data)?;
                let at = inputs.index(graph, "OFFSETS", offsets)?;
                with_indices!(inputs, |at| with_bits!(data, |bits| {
                    ops::dynamic_update(graph, program, bits, &slice.view()?, &at, dims, policy)
                }))?;
                Ok(data)
            }
            Self::SequenceSlice { src, dst, lengths, src_offsets, dst_offsets, zero_unused } => {
                let src = inputs.data(graph, "SRC", src)?;
                let dst = inputs.data_like(graph, "DST", dst, &src)?;
                let lengths = inputs.index(graph, "LENGTHS", lengths)?;
                let from = inputs.index(graph, "SRC_OFFSETS", src_offsets)?;
                let to = inputs.index(graph, "DST_OFFSETS", dst_offsets)?;
                with_indices!(inputs, |lengths, from, to| with_bits!(src, |src| {
                    let (dst, zero) = (dst.view()?, *zero_unused);
                    ops::sequence_slice(graph, program, src, &dst, &lengths, &from, &to, zero)
                }))?;
                Ok(dst)
            }
        }
    }
}

fn scalar_multiply(
    graph: &mut Graph,
    program: &mut Program,
    a: &Operand,
    b: &Operand,
    tolerance: f32,
    in_place: bool,
) -> Result<Operand> {
    let (halves, scale) = match (a.dtype, b.dtype) {
        (Dtype::F16, Dtype::F32 | Dtype::F64) => (a, b),
        (Dtype::F32 | Dtype::F64, Dtype::F16) if !in_place => (b, a),
        _ => bail!(
            "scalar-multiply takes an f16 tensor and a one-element f32 or f64 tensor{}, not {a} and {b}",
            if in_place { ", in that order with --in-place" } else { "" }
        ),
    };
    // NumPy saves a plain number as `f64`.
    let scale = if scale.dtype == Dtype::F64 {
        ops::cast(graph, program, &scale.view::<f64>()?)?
    } else {
        scale.view()?
    };
    let tensor = halves.view()?;
    if in_place {
        ops::scalar_multiply_in_place(graph, program, &tensor, &scale, tolerance)?;
        return Ok(halves.clone());
    }
    halves.like(&ops::scalar_multiply(graph, program, &tensor, &scale, tolerance)?)
}

/// The dimension that `axis` names, counting a negative one from the end.
fn dimension(data: &Operand, axis: isize) -> Result<usize> {
    let rank = data.shape().len();
    let dim = usize::try_from(axis).ok().or_else(|| rank.checked_add_signed(axis));
    dim.filter(|&dim| dim < rank)
        .with_context(|| format!("there is no axis {axis}: DATA is {data}, of rank {rank}"))
}
