//! The indices at which a vertex runs, and whether its grids can supply them.

use std::ops::Range;

use super::Along;
use super::course::Footprint;
use crate::base::arithmetic::intersection;
use crate::vertex::{Field, Signature, Slot};
use crate::view::{Extent, MAX_INDEX, Outline};

/// A field with the grid that it was given.
pub(crate) struct Given<'a> {
    /// Its place among all the vertex's slots.
    pub index: usize,
    pub slot: Slot,
    pub outline: &'a Outline,
    /// In elements, if they are constant.
    pub strides: Option<Vec<isize>>,
    /// Whether it is a tensor that `op` was given as it was.
    pub is_bare: bool,
}

/// What is wrong with a vertex, and its remedy.
pub(crate) struct Problem {
    pub what: String,
    pub help: &'static str,
}

fn refuse<T>(what: String, help: &'static str) -> Result<T, Problem> {
    Err(Problem { what, help })
}

impl Given<'_> {
    pub fn rank(&self) -> usize {
        self.outline.extents.len()
    }

    /// Dimensions are matched from the last, which is `back` zero.
    pub fn extent(&self, back: usize) -> Option<&Extent> {
        self.outline.extents.iter().rev().nth(back)
    }

    pub fn footprint(&self, back: usize) -> Footprint {
        let reach = self.slot.reach.iter().rev().nth(back).copied().unwrap_or([0, 0]);
        Footprint { step: self.slot.step_in(back), reach }
    }

    /// Its extent, unless it is broadcast there.
    pub fn binding_extent(&self, back: usize) -> Option<&Extent> {
        let may_be_broadcast = !self.slot.writes() && self.footprint(back).reach == [0, 0];
        self.extent(back).filter(|extent| !(may_be_broadcast && extent.may_broadcast))
    }

    /// The points whose blocks hold its indices.
    fn blocks(&self) -> Vec<Range<isize>> {
        let mut blocks = self.outline.indices();
        for (back, indices) in blocks.iter_mut().rev().enumerate() {
            let step = self.slot.step_in(back);
            let start = indices.start.div_euclid(step);
            *indices = start..if indices.start == indices.end {
                start
            } else {
                ceiling(indices.end, step)
            };
        }
        blocks
    }

    /// What it can supply, and where the blocks of a `frame` of the same step hang over, if it reaches that far.
    fn supplied(&self, back: usize, extent: &Extent, frame: Option<&Given<'_>>) -> Range<isize> {
        let (supplied, step) = (extent.supplied(), self.slot.step_in(back));
        match frame
            .filter(|frame| frame.slot.step_in(back) == step)
            .and_then(|frame| frame.extent(back))
        {
            Some(Extent { own, .. }) if !supplied.is_empty() => {
                let blocks = own.start.div_euclid(step) * step..ceiling(own.end, step) * step;
                let start = if supplied.start <= own.start {
                    supplied.start.min(blocks.start)
                } else {
                    supplied.start
                };
                start..if supplied.end >= own.end {
                    supplied.end.max(blocks.end)
                } else {
                    supplied.end
                }
            }
            _ => supplied,
        }
    }
}

fn ceiling(index: isize, step: isize) -> isize {
    -(-index).div_euclid(step)
}

fn have_one_step(a: &Field, b: &Field) -> bool {
    (0..a.step.len().max(b.step.len())).all(|back| a.step_in(back) == b.step_in(back))
}

/// The input whose indices `op` gives to an output with a step.
fn model_for<'a>(output: &Field, inputs: &[&'a Given<'a>]) -> Option<&'a Given<'a>> {
    let is_model = |input: &&Given<'_>| {
        !output.step.is_empty() && !input.slot.step.is_empty() && have_one_step(output, &input.slot)
    };
    inputs.iter().copied().find(is_model)
}

/// A range of indices for each dimension.
pub(crate) struct Domain(pub Vec<Range<isize>>);

impl Domain {
    /// That of the written grids or, if there are none, all that the inputs can supply. Carried fields have no say.
    pub fn of(fields: &[Given<'_>], signature: &Signature) -> Result<Self, Problem> {
        for field in fields {
            check_alone(field)?;
        }
        let fields: Vec<&Given<'_>> =
            fields.iter().filter(|field| !field.slot.is_carried).collect();
        check_bare_shapes(&fields)?;
        let written: Vec<&Given<'_>> =
            fields.iter().copied().filter(|field| field.slot.writes()).collect();
        let domain = match written.first() {
            Some(first) => Self::of_written(first, &fields)?,
            None => {
                let mut outputs = signature.fields.iter().filter(|field| field.writes());
                Self::of_inputs(&fields, outputs.find_map(|output| model_for(output, &fields)))?
            }
        };
        domain.check_rank_and_size(signature)?;
        for field in fields.iter().filter(|field| !written.is_empty() && !field.slot.writes()) {
            domain.check_supplied_by(field, &written)?;
        }
        Ok(domain)
    }

    fn check_rank_and_size(&self, signature: &Signature) -> Result<(), Problem> {
        let (rank, point_rank) = (self.0.len(), signature.each.map_or(0, |each| each.point_rank));
        if point_rank > rank {
            let what = format!("it takes a `Point<{point_rank}>`, but its grids have rank {rank}");
            return refuse(what, "make the two agree");
        }
        for Field { name, step, .. } in signature.fields {
            if step.len() > rank {
                return refuse(
                    format!("`{name}` has the step {step:?}, but the grids have rank {rank}"),
                    "make the two agree",
                );
            }
            for (points, &step) in self.0.iter().rev().zip(step.iter().rev()) {
                if points.start.abs().max(points.end.abs()) > 2 * MAX_INDEX / step as isize {
                    return refuse(
                        format!(
                            "the points {points:?} are too far from zero for the step of `{name}`"
                        ),
                        "move the grids' origins",
                    );
                }
            }
        }
        Ok(())
    }

    fn of_written(first: &Given<'_>, fields: &[&Given<'_>]) -> Result<Self, Problem> {
        let indices = first.blocks();
        for field in fields {
            let [name, other] = [field.slot, first.slot];
            if field.slot.writes() && field.blocks() != indices {
                let what = format!(
                    "its written grids differ: `{other}` has the points {indices:?}, but `{name}` has {:?}",
                    field.blocks()
                );
                return refuse(
                    what,
                    "take a part of one with `within`, or write them in separate vertices",
                );
            }
            if field.rank() > indices.len() {
                let what = format!(
                    "field `{name}` has rank {}, but `{other}`, which is written, has rank {}",
                    field.rank(),
                    indices.len()
                );
                return refuse(
                    what,
                    "an input may lack dimensions but not add any; `index` it, or `expand` the other. For a total, list the field that makes it in `reduce(..)`",
                );
            }
        }
        Ok(Self(indices))
    }

    /// If an output is to have the indices of a `model`, that leads.
    fn of_inputs(fields: &[&Given<'_>], model: Option<&Given<'_>>) -> Result<Self, Problem> {
        let rank = fields.iter().map(|field| field.rank()).max().unwrap_or(0);
        let mut ranges = Vec::new();
        for dim in 0..rank {
            let back = rank - 1 - dim;
            let model = model.filter(|model| model.binding_extent(back).is_some());
            let all = if let Some(model) = model {
                model.blocks()[model.rank() - 1 - back].clone()
            } else {
                let leader = fields.iter().find(|field| field.binding_extent(back).is_some());
                let leader = leader.or_else(|| fields.iter().find(|field| field.rank() > back));
                let leader = leader.expect("some field has the greatest rank");
                let (own, step) = (
                    &leader.outline.extents[leader.rank() - 1 - back].own,
                    leader.slot.step_in(back),
                );
                ceiling(own.start, step)..ceiling(own.end, step)
            };
            let mut range = all.clone();
            for field in fields.iter().filter(|_| !all.is_empty()) {
                let Some(extent) = field.binding_extent(back) else { continue };
                let footprint @ Footprint { reach: [least, most], .. } = field.footprint(back);
                let fewer =
                    intersection(&range, &footprint.within(&field.supplied(back, extent, model)));
                if fewer.is_empty() {
                    let what = format!(
                        "no point is left in dimension {dim}: field `{}` has the indices {:?} and a reach of {:?}, which serve none of {range:?}",
                        field.slot,
                        extent.readable,
                        least..=most
                    );
                    return refuse(what, TOO_SMALL);
                }
                range = fewer;
            }
            // A block hangs over only at an end that is kept.
            for field in fields.iter().filter(|_| model.is_some()) {
                let Some(extent) = field.binding_extent(back) else { continue };
                let strict = field.footprint(back).within(&extent.supplied());
                if range.start > all.start {
                    range.start = range.start.max(strict.start);
                }
                if range.end < all.end {
                    range.end = range.end.min(strict.end).max(range.start);
                }
            }
            ranges.push(range);
        }
        Ok(Self(ranges))
    }

    fn check_supplied_by(&self, field: &Given<'_>, written: &[&Given<'_>]) -> Result<(), Problem> {
        for (dim, points) in self.0.iter().enumerate().filter(|_| !self.is_empty()) {
            let back = self.0.len() - 1 - dim;
            let Some(extent) = field.binding_extent(back) else { continue };
            let needed = field.footprint(back).of(points);
            let frame = written
                .iter()
                .find(|written| written.slot.step_in(back) == field.slot.step_in(back));
            let supplied = field.supplied(back, extent, frame.copied());
            let before = needed.start..supplied.start.min(needed.end);
            let after = supplied.end.max(needed.start)..needed.end;
            let missing = match (before.is_empty(), after.is_empty()) {
                (true, true) => continue,
                (false, true) => format!("{before:?}"),
                (true, false) => format!("{after:?}"),
                (false, false) => format!("{before:?} and {after:?}"),
            };
            let mut what = format!(
                "field `{}` lacks the indices {missing} in dimension {dim}: it has {:?}, and the points {points:?} of `{}` read {needed:?}",
                field.slot, extent.readable, written[0].slot
            );
            if let Some(source) = &field.outline.source {
                what += &format!("\n  it came from {source}");
            }
            return refuse(what, TOO_SMALL);
        }
        Ok(())
    }

    /// Refuses a recurrence whose carried fields do not have an element for each line.
    pub fn check_lines(&self, fields: &[Given<'_>], along: Along) -> Result<(), Problem> {
        let mut lines = self.shape();
        if along.dim >= lines.len() {
            let what = format!("it cannot run {along}, since its grids have rank {}", lines.len());
            return refuse(what, "dimensions are counted from zero");
        }
        if along.dim + 1 == lines.len() && fields.iter().any(|field| !field.slot.step.is_empty()) {
            let what = format!("a vertex with a `step` cannot run {along}, which is the last");
            return refuse(what, "resample in a vertex of its own, or `permute` the grids");
        }
        lines.remove(along.dim);
        for field in fields.iter().filter(|field| field.slot.is_carried) {
            let shape = Self(field.outline.indices()).shape();
            if shape != lines {
                let what = format!(
                    "`{}` has the shape {shape:?}, but the points {:?} make {lines:?} lines {along}",
                    field.slot, self.0
                );
                return refuse(
                    what,
                    "a carried field has one element for each line: the points' shape without that dimension",
                );
            }
        }
        Ok(())
    }

    /// The indices that `op` gives an output: whole blocks, or as many of its model's as those hold.
    pub fn indices_of(&self, output: &Field, inputs: &[Given<'_>]) -> Vec<Range<isize>> {
        let model = model_for(output, &Vec::from_iter(inputs));
        let mut all = self.0.clone();
        for (back, indices) in all.iter_mut().rev().enumerate() {
            let step = output.step_in(back);
            *indices = indices.start * step..indices.end * step;
            if let Some(Extent { own, .. }) = model.and_then(|model| model.binding_extent(back)) {
                let start = own.start.clamp(indices.start, indices.end);
                *indices = start..own.end.clamp(start, indices.end);
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().any(Range::is_empty)
    }

    pub fn shape(&self) -> Vec<usize> {
        self.0.iter().map(Range::len).collect()
    }
}

const TOO_SMALL: &str = "give that grid a `border`, store more of it and set its `origin`, or write a smaller part with `within`";

fn check_alone(field: &Given<'_>) -> Result<(), Problem> {
    let name = field.slot;
    if let Err(error) = &field.outline.soundness {
        return refuse(format!("field `{name}`: {error}"), "correct that where the grid is built");
    }
    if field.rank() < name.reach.len() {
        let what = format!(
            "field `{name}` is `{}`, but its grid has rank {}",
            name.kind.spelling(),
            field.rank()
        );
        return refuse(
            what,
            "a `Near<T, N>` needs at least `N` dimensions; `reshape` or `expand` the tensor",
        );
    }
    if field.rank() < name.step.len() {
        let what = format!(
            "field `{name}` has the step {:?}, but its grid has rank {}",
            name.step,
            field.rank()
        );
        return refuse(
            what,
            "a step has an entry for each of a grid's last few dimensions; `reshape` or `expand` the tensor",
        );
    }
    Ok(())
}

/// Tensors have no indices of their own to go by, so a difference between them is a mistake.
fn check_bare_shapes(fields: &[&Given<'_>]) -> Result<(), Problem> {
    let is_bare = |field: &&&Given<'_>| {
        field.is_bare && field.slot.reach.is_empty() && field.slot.step.is_empty()
    };
    for (at, first) in fields.iter().filter(is_bare).enumerate() {
        for second in fields.iter().filter(is_bare).skip(at + 1) {
            let differs = |back| {
                let both = first.binding_extent(back).zip(second.binding_extent(back));
                both.is_some_and(|(first, second)| first.own != second.own)
            };
            if (0..first.rank()).any(differs) {
                let what = format!(
                    "the shapes {:?} of `{}` and {:?} of `{}` do not broadcast to one",
                    Domain(first.outline.indices()).shape(),
                    first.slot,
                    Domain(second.outline.indices()).shape(),
                    second.slot
                );
                return refuse(
                    what,
                    "if they are meant to differ, as staggered ones do, pass each one's `grid()`",
                );
            }
        }
    }
    Ok(())
}
