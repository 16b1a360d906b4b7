//! Variables, constants and temporaries.

use std::sync::Arc;

use super::Graph;
use super::mapping::Mapping;
use crate::error::ensure;
use crate::exec::element::as_bytes;
use crate::view::{Layout, element_count};
use crate::{Element, Error, Result, Tensor};

#[derive(Clone, Debug)]
pub(crate) enum Lifetime {
    Persistent,
    Constant(Arc<[u8]>),
    Temporary,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: Arc<str>,
    pub len: usize,
    pub element_size: usize,
    pub lifetime: Lifetime,
    pub mapping: Mapping,
    /// Where it would begin if the graph's variables lay end to end, counting elements.
    pub first_address: usize,
}

impl Variable {
    pub fn bytes(&self) -> usize {
        self.len * self.element_size
    }

    pub fn end_address(&self) -> usize {
        self.first_address + self.len
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.lifetime, Lifetime::Temporary)
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.lifetime, Lifetime::Constant(_))
    }

    /// The address for a new variable of `len` elements after `variables`.
    pub fn next_address(variables: &[Variable], len: usize) -> Result<usize> {
        let address = variables.last().map_or(0, Variable::end_address);
        if address + len > isize::MAX as usize / 2 {
            return Err(Error::resource("the total size of the graph's tensors overflows"));
        }
        Ok(address)
    }
}

impl Graph {
    /// A tensor that starts as zeros and lives across runs. The host can read and write it.
    pub fn variable<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        self.add_variable(name.as_ref(), shape.as_ref(), Lifetime::Persistent)
    }

    /// A tensor that holds `values`, in row-major order, and is never written.
    pub fn constant<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
        values: &[T],
    ) -> Result<Tensor<T>> {
        let (name, shape) = (name.as_ref(), shape.as_ref());
        let len = element_count::<T>(shape)?;
        ensure!(
            values.len() == len,
            "constant `{name}` of shape {shape:?} needs {len} values, not {}",
            values.len()
        );
        self.add_variable(name, shape, Lifetime::Constant(as_bytes(values).into()))
    }

    /// A tensor that lives within one run. The compiler may shrink it or share its memory, so
    /// the host cannot see it unless it is [kept](Self::keep).
    pub fn temporary<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        self.add_variable(name.as_ref(), shape.as_ref(), Lifetime::Temporary)
    }

    /// A temporary with the shape and tile mapping of `like`.
    pub fn temporary_like<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        like: &Tensor<impl Element>,
    ) -> Result<Tensor<T>> {
        self.id.owns(like.graph, "the tensor")?;
        let runs = self.tile_runs(&like.layout, &self.tiles)?;
        let tensor = self.temporary(name, like.shape())?;
        let newest = self.variables.len() - 1;
        for (positions, tile) in runs {
            self.variables[newest].mapping.assign(positions, tile);
        }
        Ok(tensor)
    }

    /// A variable with the shape and tile mapping of `like`.
    pub fn variable_like<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        like: &Tensor<impl Element>,
    ) -> Result<Tensor<T>> {
        let tensor = self.temporary_like(name, like)?;
        self.keep(&tensor)?;
        Ok(tensor)
    }

    /// Turns every temporary that `tensor` views into a variable, so that the host can read it.
    pub fn keep<T: Element>(&mut self, tensor: &Tensor<T>) -> Result<()> {
        self.id.owns(tensor.graph, "the tensor")?;
        for patch in tensor.layout.patches() {
            let variable = &mut self.variables[patch.variable];
            if variable.is_temporary() {
                variable.lifetime = Lifetime::Persistent;
            }
        }
        Ok(())
    }

    fn add_variable<T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
        lifetime: Lifetime,
    ) -> Result<Tensor<T>> {
        let len = element_count::<T>(shape)
            .map_err(|error| Error::invalid(format!("tensor `{name}`: {error}")))?;
        self.variables.push(Variable {
            name: name.into(),
            len,
            element_size: size_of::<T>(),
            lifetime,
            mapping: Mapping::linear(len, &self.tiles, self.whole_target.vector_width::<T>()),
            first_address: Variable::next_address(&self.variables, len)?,
        });
        Ok(Tensor::new(self.id, shape, Layout::dense(self.variables.len() - 1, 0..len)))
    }
}
