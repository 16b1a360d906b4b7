//! What a generated `op` function does: it finds the domain, and makes the outputs.

use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use super::grids::given;
use super::{Graph, Program};
use crate::base::{Element, Error, Result};
use crate::vertex::{Domain, Given, Problem, Signature, SplitVertex, memory_order};
use crate::view::{Grid, RawGrid, Tensor};

pub struct Op<'a> {
    graph: &'a mut Graph,
    name: &'static str,
    /// Those of each output in turn that is a grid, from the last.
    indices: Vec<Vec<Range<isize>>>,
    /// The outputs' dimensions from the outermost in memory to the innermost, as in the inputs.
    order: Vec<usize>,
    /// For a message about a result that proves too small.
    source: Arc<str>,
}

impl<'a> Op<'a> {
    /// `grids` are those of the fields that are read, in order.
    #[track_caller]
    pub fn new(
        graph: &'a mut Graph,
        signature: &'static Signature,
        name: &'static str,
        grids: &[RawGrid],
    ) -> Result<Self> {
        let slots =
            signature.slots().enumerate().filter(|(_, slot)| slot.is_grid() && slot.reads());
        let mut fields = Vec::new();
        for ((index, slot), grid) in slots.zip(grids) {
            fields.push(Given { is_bare: grid.is_bare, ..given(index, slot, grid) });
        }
        let location = Location::caller();
        let domain = Domain::of(&fields, signature).map_err(|Problem { what, help }| {
            Error::invalid(format!(
                "vertex `{}`: {what}\n  added at {location}\nhelp: {help}",
                signature.display_name()
            ))
        })?;
        let rank = domain.0.len();
        let order = if signature.has_steps() {
            (0..rank).collect()
        } else {
            memory_order(&fields, &domain, rank)
        };
        let mut indices = Vec::new();
        for output in signature.slots().filter(|slot| slot.is_grid() && !slot.reads()) {
            indices.insert(0, domain.indices_of(&output, &fields));
        }
        let first = fields.first().map_or(String::new(), |field| field.slot.to_string());
        let source = format!(
            "the `op` of `{}` at {location}, which ran where its first grid, `{first}`, lies, less what any input could not supply",
            signature.display_name()
        );
        Ok(Self { graph, name, indices, order, source: source.into() })
    }

    pub fn scalar<T: Element>(&mut self, field: &str) -> Result<Tensor<T>> {
        self.graph.temporary(format!("{}.{field}", self.name), [])
    }

    pub fn grid<T: Element>(&mut self, field: &str) -> Result<Grid<T>> {
        let indices = self.indices.pop().expect("the signature has this output");
        let shape: Vec<usize> = self.order.iter().map(|&dim| indices[dim].len()).collect();
        let tensor = self.graph.temporary::<T>(format!("{}.{field}", self.name), shape)?;
        Ok(Grid::of_raw(self.placed(tensor.retyped(), &indices)?))
    }

    /// A new temporary with its dimensions back in the domain's order, and with these indices.
    fn placed(&self, mut tensor: Tensor<u8>, indices: &[Range<isize>]) -> Result<RawGrid> {
        if !self.order.is_sorted() {
            let mut places = self.order.clone();
            for (place, &dim) in self.order.iter().enumerate() {
                places[dim] = place;
            }
            tensor = tensor.permute(places)?;
        }
        let origin: Vec<isize> = indices.iter().map(|indices| indices.start).collect();
        let mut grid = tensor.grid().origin(origin).raw;
        for extent in &mut grid.outline.extents {
            extent.may_broadcast = false;
        }
        grid.outline.source = Some(self.source.clone());
        Ok(grid)
    }

    #[track_caller]
    pub fn append(self, program: &mut Program, vertex: impl SplitVertex) -> Result<()> {
        let set = self.graph.compute_set(self.name);
        self.graph.spread(set, vertex)?;
        program.push(Program::execute(set));
        Ok(())
    }
}

/// An array of grids or tensors, or of references to them, or a reference to such an array.
pub trait IntoGrids<T, const N: usize> {
    /// Each as a grid.
    fn into_grids(self) -> [Grid<T>; N];
}

impl<T, G: Into<Grid<T>>, const N: usize> IntoGrids<T, N> for [G; N] {
    fn into_grids(self) -> [Grid<T>; N] {
        self.map(Into::into)
    }
}

impl<T, G: Clone + Into<Grid<T>>, const N: usize> IntoGrids<T, N> for &[G; N] {
    fn into_grids(self) -> [Grid<T>; N] {
        self.clone().into_grids()
    }
}

pub fn note_grids<T>(all: &mut Vec<RawGrid>, grids: &[Grid<T>]) {
    for grid in grids {
        all.push(grid.raw.clone());
    }
}

/// An array of what `make` gives for the entries of a field.
pub fn make_each<T, const N: usize>(
    field: &str,
    mut make: impl FnMut(&str) -> Result<T>,
) -> Result<[T; N]> {
    let mut all = Vec::new();
    for entry in 0..N {
        all.push(make(&format!("{field}[{entry}]"))?);
    }
    Ok(all.try_into().ok().expect("there is one for each entry"))
}
