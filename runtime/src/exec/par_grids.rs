//! The grids of a `par_` function: what a graph does with views, done with addresses.

use crate::base::{Error, Result, check_element};
use crate::region::Loop;
use crate::vertex::{
    Along, Borrowed, Domain, FieldKind, Given, Lattice, Lent, PointField, Problem, Signature, Slot,
};

/// Lays a vertex's grids out as planes, and calls `run` with those in their place.
///
/// # Safety
///
/// The fields suit the signature.
pub(super) unsafe fn with_planes(
    signature: &'static Signature,
    fields: &[Lent<'_>],
    run: &dyn Fn(&mut [Lent<'_>], &Lattice) -> Result<()>,
) -> Result<()> {
    let mut grids = Vec::new();
    for (index, slot) in signature.slots().enumerate().filter(|(_, slot)| slot.is_grid()) {
        if let FieldKind::Data(.., element) = slot.kind {
            check_element(element.size, element.align, || element.to_string())?;
        }
        // SAFETY: it suits a grid.
        grids.push(Grid { index, slot, raw: unsafe { fields[index].as_grid() } });
    }
    let along = fields.first().filter(|_| signature.carries()).and_then(Lent::as_state).copied();
    let lattice = lay_out(signature, along, &mut grids).map_err(|Problem { what, help }| {
        Error::invalid(format!("vertex `{}`: {what}\nhelp: {help}", signature.display_name()))
    })?;
    let mut planes = Vec::new();
    for grid in &grids {
        planes.push(grid.held(lattice.field(grid.index).expect("each grid is a field"), &lattice));
    }
    let mut lent: Vec<Lent<'_>> = fields.iter().map(Lent::copy).collect();
    for (grid, (first, loops)) in grids.iter().zip(&planes) {
        let access = lattice.field(grid.index).expect("each grid is a field").access;
        assert!(!grid.slot.writes() || access.steps().is_some_and(|steps| steps.reach == 0));
        // SAFETY: the planes are part of the grid. Those of a written one are its own indices, each once.
        unsafe { lent[grid.index].set_planes(*first, loops, access) };
    }
    run(&mut lent, &lattice)
}

struct Grid {
    index: usize,
    slot: Slot,
    raw: Borrowed,
}

impl Grid {
    fn given(&self) -> Given<'_> {
        let Self { index, slot, ref raw } = *self;
        Given {
            index,
            slot,
            outline: &raw.outline,
            strides: Some(raw.strides.clone()),
            is_bare: raw.is_slice,
        }
    }

    /// Whether it is a plain slice with an element for each point.
    fn lacks_shape(&self) -> bool {
        self.raw.is_slice
            && self.slot.reach.is_empty()
            && self.slot.step.is_empty()
            && (self.slot.writes() || self.raw.outline.extents[0].own.len() != 1)
    }

    /// The first element that the vertex reaches, and the loops from there in the lattice's order.
    fn held(&self, field: &PointField, lattice: &Lattice) -> (*mut u8, Vec<Loop>) {
        let mut first = self.raw.first;
        let mut loops = Vec::new();
        for &dim in &lattice.order {
            let course = &field.courses[dim];
            let held = &course.held;
            let mut next =
                Loop { count: if lattice.points() > 0 { held.len() } else { 0 }, stride: 0 };
            if let Some(own_dim) = course.own_dim.filter(|_| next.count > 0) {
                let stored = &self.raw.outline.extents[own_dim].stored;
                let skipped = held.start - course.extent.stored.start;
                assert!(0 <= skipped && skipped as usize + held.len() <= stored.len());
                if stored.len() > 1 {
                    next.stride = self.raw.strides[own_dim] * field.element.size as isize;
                }
                first = first.wrapping_offset(skipped * next.stride);
            }
            loops.push(next);
        }
        (first, loops)
    }
}

fn lay_out(
    signature: &'static Signature,
    along: Option<Along>,
    grids: &mut [Grid],
) -> Result<Lattice, Problem> {
    let shaped: Vec<Given<'_>> =
        grids.iter().filter(|grid| !grid.lacks_shape()).map(Grid::given).collect();
    let has_shape = |field: &Given<'_>| {
        !field.is_bare || !field.slot.reach.is_empty() || !field.slot.step.is_empty()
    };
    if shaped.iter().any(|field| has_shape(field) && !field.slot.is_carried) {
        let domain = Domain::of(&shaped, signature)?;
        for grid in grids.iter_mut().filter(|grid| grid.lacks_shape()) {
            take_shape(grid, &domain, along)?;
        }
    } else {
        let points =
            grids.iter().find(|grid| !grid.slot.is_carried).map(|grid| grid.raw.outline.indices());
        for grid in grids.iter_mut().filter(|grid| grid.slot.is_carried && grid.lacks_shape()) {
            take_shape(grid, &Domain(points.clone().unwrap_or_default()), along)?;
        }
    }
    let given: Vec<Given<'_>> = grids.iter().map(Grid::given).collect();
    if let Some(problem) = unequal_slices(grids) {
        return Err(problem);
    }
    Lattice::new(signature, &given, Domain::of(&given, signature)?, along, false)
}

fn take_shape(grid: &mut Grid, domain: &Domain, along: Option<Along>) -> Result<(), Problem> {
    let mut domain = Domain(domain.0.clone());
    let mut noun = "points";
    if let Some(Along { dim, .. }) = along.filter(|_| grid.slot.is_carried) {
        if dim >= domain.0.len() {
            // The lattice refuses that.
            return Ok(());
        }
        domain.0.remove(dim);
        noun = "lines";
    }
    let len = grid.raw.outline.extents[0].own.len();
    grid.raw = Borrowed::dense(grid.raw.first, len, &domain.shape()).map_err(|_| Problem {
        what: format!("`{}` has {len} elements, but the {noun} are {:?}", grid.slot, domain.0),
        help: "a slice has one element for each point, or each line if it is carried; to give it indices of its own, pass a `GridRef` or `GridMut`",
    })?;
    grid.raw.outline.set_origin(&domain.0.iter().map(|indices| indices.start).collect::<Vec<_>>());
    Ok(())
}

fn unequal_slices(grids: &[Grid]) -> Option<Problem> {
    let mut slices = grids
        .iter()
        .filter(|grid| grid.lacks_shape() && !grid.slot.is_carried)
        .map(|grid| (grid.slot, grid.raw.outline.extents[0].own.len()));
    let (first, len) = slices.next()?;
    let (other, other_len) = slices.find(|slice| slice.1 != len)?;
    Some(Problem {
        what: format!(
            "its slices differ in length: `{first}` has {len} elements, `{other}` has {other_len}"
        ),
        help: "each has one element for each point, unless it is an input with one for them all",
    })
}
