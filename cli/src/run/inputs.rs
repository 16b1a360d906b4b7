//! An op's operands: variables of the graph, and what to fill them with.

use anyhow::{Context, Result, bail, ensure};
use bytemuck::Pod;
use tilewright::{Element, Engine, Graph, Tensor};

use super::operand::{Operand, with_bits};
use crate::dtype::Dtype;
use crate::files::{Header, Location, Source};

/// The operands that have been opened so far.
#[derive(Default)]
pub struct Inputs {
    data: Vec<(Operand, Source)>,
    /// Each is a view in its file's order, with its values.
    indices: Vec<(Tensor<i64>, Vec<i64>)>,
    negative_index: Option<i64>,
    huge_index: Option<u64>,
}

impl Inputs {
    /// An operand that keeps its type.
    pub fn data(&mut self, graph: &mut Graph, name: &str, from: &Location) -> Result<Operand> {
        let source = from.open()?;
        let operand = Operand::variable(graph, name, source.header.dtype, &source.header.shape)?;
        self.data.push((operand.clone(), source));
        Ok(operand)
    }

    /// An operand that must have the type of `other`.
    pub fn data_like(
        &mut self,
        graph: &mut Graph,
        name: &str,
        from: &Location,
        other: &Operand,
    ) -> Result<Operand> {
        let operand = self.data(graph, name, from)?;
        ensure!(
            operand.dtype == other.dtype,
            "{name} must have the first operand's type, {}, but {from} is {operand}",
            other.dtype
        );
        Ok(operand)
    }

    /// An operand of integers, widened to 64 bits. See [`Self::indices_are_unsigned`].
    pub fn index(&mut self, graph: &mut Graph, name: &str, from: &Location) -> Result<Tensor<i64>> {
        let mut source = from.open()?;
        let Header { dtype, shape, .. } = source.header.clone();
        let index = graph.variable(name, &shape)?;
        let widen = match dtype {
            Dtype::I8 => widened::<i8>,
            Dtype::I16 => widened::<i16>,
            Dtype::I32 => widened::<i32>,
            Dtype::U8 => widened::<u8>,
            Dtype::U16 => widened::<u16>,
            Dtype::U32 => widened::<u32>,
            Dtype::I64 | Dtype::U64 => read::<i64>,
            _ => bail!("{name} must hold integers, but {from} is {dtype} {shape:?}"),
        };
        let values = widen(&mut source, index.len())?;
        match values.iter().find(|value| value.is_negative()) {
            Some(value) if dtype == Dtype::U64 => self.huge_index = Some(value.cast_unsigned()),
            Some(&value) => self.negative_index = Some(value),
            None => {}
        }
        self.indices.push((in_file_order(&index, &source.header)?, values));
        Ok(index)
    }

    /// Whether the indices' bits are to be read as `u64`, because one is above `i64::MAX`.
    pub fn indices_are_unsigned(&self) -> Result<bool> {
        if let (Some(negative), Some(huge)) = (self.negative_index, self.huge_index) {
            bail!("the indices include both {negative} and {huge}, and no integer type holds both");
        }
        Ok(self.huge_index.is_some())
    }

    pub fn load(self, engine: &mut Engine) -> Result<()> {
        for (view, values) in self.indices {
            engine.write(&view, &values)?;
        }
        for (operand, mut source) in self.data {
            with_bits!(operand, |bits| load(engine, bits, &mut source))?;
        }
        Ok(())
    }
}

fn load<T: Element + Pod>(engine: &mut Engine, to: &Tensor<T>, from: &mut Source) -> Result<()> {
    let view = in_file_order(to, &from.header)?;
    if view.is_contiguous() {
        from.read_into(bytemuck::cast_slice_mut(engine.slice_mut(&view)?))
    } else {
        Ok(engine.write(&view, &read(from, view.len())?)?)
    }
}

/// The view whose row-major order is the order of the file.
fn in_file_order<T>(tensor: &Tensor<T>, header: &Header) -> Result<Tensor<T>> {
    let mut dims: Vec<usize> = (0..tensor.rank()).collect();
    if header.fortran_order {
        dims.reverse();
    }
    Ok(tensor.permute(dims)?)
}

fn read<T: Pod>(source: &mut Source, len: usize) -> Result<Vec<T>> {
    let mut values = with_capacity(len)?;
    values.resize(len, T::zeroed());
    source.read_into(bytemuck::cast_slice_mut(&mut values))?;
    Ok(values)
}

fn widened<T: Pod + Into<i64>>(source: &mut Source, len: usize) -> Result<Vec<i64>> {
    let mut values = with_capacity(len)?;
    values.extend(read::<T>(source, len)?.into_iter().map(T::into));
    Ok(values)
}

fn with_capacity<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values.try_reserve_exact(len).with_context(|| format!("cannot hold {len} elements"))?;
    Ok(values)
}
