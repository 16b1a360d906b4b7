//! Tensors whose element type is known only at run time.

use std::borrow::Cow;
use std::fmt;

use anyhow::Result;
use tilewright::{Element, Engine, Graph, Tensor};

use crate::dtype::Dtype;
use crate::files::Location;

/// A tensor of the graph, held as unsigned integers of its element's size.
#[derive(Clone)]
pub struct Operand {
    pub dtype: Dtype,
    pub bits: Bits,
}

#[derive(Clone)]
pub enum Bits {
    U8(Tensor<u8>),
    U16(Tensor<u16>),
    U32(Tensor<u32>),
    U64(Tensor<u64>),
}

/// Evaluates `$body` with `$tensor` as the operand's bits, whichever size they have.
macro_rules! with_bits {
    ($operand:expr, |$tensor:ident| $body:expr) => {
        match &$operand.bits {
            $crate::run::operand::Bits::U8($tensor) => $body,
            $crate::run::operand::Bits::U16($tensor) => $body,
            $crate::run::operand::Bits::U32($tensor) => $body,
            $crate::run::operand::Bits::U64($tensor) => $body,
        }
    };
}
pub(super) use with_bits;

impl Operand {
    pub fn variable(graph: &mut Graph, name: &str, dtype: Dtype, shape: &[usize]) -> Result<Self> {
        let bits = match dtype.size() {
            1 => Bits::U8(graph.variable(name, shape)?),
            2 => Bits::U16(graph.variable(name, shape)?),
            4 => Bits::U32(graph.variable(name, shape)?),
            _ => Bits::U64(graph.variable(name, shape)?),
        };
        Ok(Self { dtype, bits })
    }

    /// An operand of this one's type, with the bits of `tensor`.
    pub fn like<T: Element>(&self, tensor: &Tensor<T>) -> Result<Self> {
        let bits = match self.bits {
            Bits::U8(_) => Bits::U8(tensor.reinterpret()?),
            Bits::U16(_) => Bits::U16(tensor.reinterpret()?),
            Bits::U32(_) => Bits::U32(tensor.reinterpret()?),
            Bits::U64(_) => Bits::U64(tensor.reinterpret()?),
        };
        Ok(Self { dtype: self.dtype, bits })
    }

    /// The same bits as any element of the same size.
    pub fn view<T: Element>(&self) -> Result<Tensor<T>> {
        Ok(with_bits!(self, |bits| bits.reinterpret())?)
    }

    pub fn shape(&self) -> &[usize] {
        with_bits!(self, |bits| bits.shape())
    }

    pub fn keep(&self, graph: &mut Graph) -> Result<()> {
        Ok(with_bits!(self, |bits| graph.keep(bits))?)
    }

    pub fn save(&self, engine: &Engine, to: &Location) -> Result<()> {
        with_bits!(self, |bits| {
            let values = if bits.is_contiguous() {
                Cow::Borrowed(engine.slice(bits)?)
            } else {
                Cow::Owned(engine.read(bits)?)
            };
            to.save(self.dtype, bits.shape(), bytemuck::cast_slice(&values))
        })
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype, self.shape())
    }
}
