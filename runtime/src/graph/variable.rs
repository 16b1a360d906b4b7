//! Variables, constants and temporaries.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use index_vec::{IndexSlice, IndexVec};

use super::mapping::Mapping;
use super::{Constant, Formula, Graph};
use crate::base::element::{as_bytes, as_elements, as_elements_mut};
use crate::base::shared::SharedBytes;
use crate::base::{Element, Error, Result, VariableId, ensure};
use crate::region::StridedSet;
use crate::view::{Layout, Tensor, element_count};

#[derive(Clone, Debug)]
pub(crate) enum Lifetime {
    Persistent,
    /// It is always the caller's slice.
    Lent,
    Constant(Arc<Constant>),
    /// A constant whose values are not made until it is compiled.
    Formula(Arc<Formula>),
    Temporary,
}

#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub name: Arc<str>,
    pub len: usize,
    /// For messages. It is `None` where there are no coordinates to give.
    pub shape: Option<Arc<[usize]>>,
    pub element_size: usize,
    pub lifetime: Lifetime,
    pub mapping: Mapping,
    /// The number of its first element among those of all the [`Variables`].
    pub first_element: usize,
}

impl Variable {
    pub fn bytes(&self) -> usize {
        self.len * self.element_size
    }

    pub fn end_element(&self) -> usize {
        self.first_element + self.len
    }

    pub fn is_temporary(&self) -> bool {
        matches!(self.lifetime, Lifetime::Temporary)
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.lifetime, Lifetime::Constant(_) | Lifetime::Formula(_))
    }
}

/// Variables, whose elements are numbered as if they lay end to end. So questions about overlap
/// need not tell variables apart.
#[derive(Clone, Debug, Default)]
pub(crate) struct Variables(IndexVec<VariableId, Variable>);

impl Deref for Variables {
    type Target = IndexSlice<VariableId, [Variable]>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Variables {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl Variables {
    /// Adds one with its elements all on tile zero, and returns all of it.
    pub fn add(
        &mut self,
        name: &str,
        len: usize,
        element_size: usize,
        lifetime: Lifetime,
    ) -> Result<Layout> {
        let first_element = self.last().map_or(0, Variable::end_element);
        if first_element + len > isize::MAX as usize / 2 {
            return Err(Error::resource("the total size of the graph's tensors overflows"));
        }
        let (name, mapping) = (name.into(), Mapping::default());
        let variable =
            Variable { name, len, shape: None, element_size, lifetime, mapping, first_element };
        Ok(Layout::dense(self.0.push(variable), 0..len))
    }

    /// Adds a temporary with the name, size and mapping of another variable.
    pub fn add_temporary_like(&mut self, other: VariableId) -> Result<VariableId> {
        let Variable { name, len, element_size, mapping, .. } = self[other].clone();
        self.add(&name, len, element_size, Lifetime::Temporary)?;
        let added = self.last_idx();
        self.0[added].mapping = mapping;
        Ok(added)
    }

    /// Forgets all but the first `len`.
    pub fn truncate(&mut self, len: usize) {
        self.0.truncate(len);
    }

    /// A layout's elements, by their numbers.
    pub fn elements(&self, layout: &Layout) -> impl Iterator<Item = StridedSet> {
        layout.patches().map(|patch| patch.slab().addresses(self[patch.variable].first_element, 1))
    }

    /// The variable that holds the element with this number.
    pub fn holding(&self, element: usize) -> &Variable {
        &self.raw[self.raw.partition_point(|variable| variable.end_element() <= element)]
    }

    /// The name of a layout's first variable.
    pub fn name_of(&self, layout: &Layout) -> &str {
        layout.variables().next().map_or("", |variable| &self[variable].name)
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

    /// A tensor that holds `values`, in row-major order, and is never written. The graph keeps
    /// one copy of them, which all its engines share.
    pub fn constant<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
        values: &[T],
    ) -> Result<Tensor<T>> {
        let (name, shape) = (name.as_ref(), shape.as_ref());
        check_values::<T>(name, shape, values.len())?;
        self.add_variable(
            name,
            shape,
            Lifetime::Constant(Constant::new(name, as_bytes(values))?.into()),
        )
    }

    /// A constant that stays in your own memory, such as an `Arc<[T]>` or a mapped file. It is never copied.
    ///
    /// `values` is asked for its slice once, and is kept until this graph and all its engines are gone.
    pub fn constant_shared<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
        values: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Tensor<T>> {
        let (name, shape, bytes) = (name.as_ref(), shape.as_ref(), SharedBytes::new(values));
        check_values::<T>(name, shape, bytes.len() / size_of::<T>().max(1))?;
        self.add_variable(name, shape, Lifetime::Constant(Constant::shared(bytes).into()))
    }

    /// A variable with no memory of its own. Every run that uses it must [bind](crate::Engine::bind) it.
    pub fn input<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor<T>> {
        self.add_variable(name.as_ref(), shape.as_ref(), Lifetime::Lent)
    }

    /// A constant whose element at each row-major position is `value(position)`. Compiling makes the values:
    /// all of them in one process, and on a cluster only those that the rank owns or reads.
    pub fn constant_from_fn<T: Element>(
        &mut self,
        name: impl AsRef<str>,
        shape: impl AsRef<[usize]>,
        value: impl Fn(usize) -> T + Send + Sync + 'static,
    ) -> Result<Tensor<T>> {
        self.add_variable(
            name.as_ref(),
            shape.as_ref(),
            Lifetime::Formula(Formula::new(value).into()),
        )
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
        let runs = self.variables.tile_runs(&like.layout, &self.tiles)?;
        let tensor = self.temporary(name, like.shape())?;
        let newest = self.variables.last_idx();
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

    /// The elements of a view that holds nothing but constants, so that an op can do its work on them once.
    /// Those of [`Self::constant_from_fn`] are not known yet.
    pub fn constant_values<T: Element>(&self, view: &Tensor<T>) -> Result<Option<Vec<T>>> {
        self.id.owns(view.graph, "the tensor")?;
        let is_stored = |variable: VariableId| {
            matches!(self.variables[variable].lifetime, Lifetime::Constant(_))
        };
        if !view.layout.variables().all(is_stored) {
            return Ok(None);
        }
        let mut values = Vec::new();
        values.try_reserve_exact(view.len()).map_err(|_| {
            Error::resource(format!("cannot get the memory for the values of a {view:?}"))
        })?;
        values.resize(view.len(), T::zeroed());
        for patch in view.layout.patches() {
            let Lifetime::Constant(bytes) = &self.variables[patch.variable].lifetime else {
                continue;
            };
            let stored = as_elements::<T>(bytes);
            patch.slab().lines(&mut |line| {
                (0..line.outer.len).for_each(|at| {
                    values[line.position + at * line.outer.step] =
                        stored[line.outer.advance(line.offset, at)]
                });
                Ok(())
            })?;
        }
        Ok(Some(values))
    }

    fn add_variable<T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
        lifetime: Lifetime,
    ) -> Result<Tensor<T>> {
        let len = element_count::<T>(shape)
            .map_err(|error| Error::invalid(format!("tensor `{name}`: {error}")))?;
        let layout = self.variables.add(&self.scoped(name), len, size_of::<T>(), lifetime)?;
        let (newest, vector) = (self.variables.last_idx(), self.whole_target.vector_width::<T>());
        self.variables[newest].mapping = Mapping::linear(len, &self.tiles, vector);
        self.variables[newest].shape = (shape.len() > 1).then(|| shape.into());
        Ok(Tensor::new(self.id, shape, layout))
    }
}

fn check_values<T>(name: &str, shape: &[usize], given: usize) -> Result<()> {
    let len = element_count::<T>(shape)?;
    ensure!(given == len, "constant `{name}` of shape {shape:?} needs {len} values, not {given}");
    Ok(())
}

/// A constant that `fill` makes from a contiguous part of one that the graph owns, or nothing if `of` is not that.
///
/// It is made only once for each `purpose`.
pub fn derived_constant<T: Element>(
    graph: &mut Graph,
    of: &Tensor<T>,
    (purpose, shape): (String, &[usize]),
    fill: &dyn Fn(&[T], &mut [T]),
) -> Result<Option<Tensor<T>>> {
    graph.id.owns(of.graph, "the tensor")?;
    let Some((variable, first)) = of.layout.as_dense() else { return Ok(None) };
    let source = &graph.variables[variable];
    let Lifetime::Constant(values) = &source.lifetime else { return Ok(None) };
    if values.is_shared() {
        return Ok(None);
    }
    let key = format!("{purpose} of {} from {first} of {variable} as {shape:?}", of.len());
    if let Some(layout) = graph.derived.get(&key) {
        return Ok(Some(Tensor::new(graph.id, shape, layout.clone())));
    }
    let name = format!("{}, packed", source.name);
    let mut derived = Constant::zeros(&name, element_count::<T>(shape)? * size_of::<T>(), false)?;
    fill(&as_elements(values)[first..][..of.len()], as_elements_mut(&mut derived));
    let tensor = graph.add_variable(&name, shape, Lifetime::Constant(derived.into()))?;
    graph.derived.insert(key, tensor.layout.clone());
    Ok(Some(tensor))
}
