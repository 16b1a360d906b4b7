//! The indices at which a vertex runs, and whether its grids can supply them.

use std::ops::Range;

use super::Reach;
use crate::base::arithmetic::intersection;
use crate::vertex::{Each, Slot};
use crate::view::{Extent, Outline};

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

    pub fn reach(&self, back: usize) -> Reach {
        self.slot.reach.iter().rev().nth(back).copied().unwrap_or([0, 0])
    }

    /// Its extent, unless it is broadcast there.
    pub fn binding_extent(&self, back: usize) -> Option<&Extent> {
        let may_be_broadcast = !self.slot.writes() && self.reach(back) == [0, 0];
        self.extent(back).filter(|extent| !(may_be_broadcast && extent.may_broadcast))
    }

    /// The indices that it is read at, for some points.
    pub fn needed(&self, back: usize, points: &Range<isize>) -> Range<isize> {
        let [least, most] = self.reach(back);
        points.start + least..points.end + most
    }
}

/// A range of indices for each dimension.
pub(crate) struct Domain(pub Vec<Range<isize>>);

impl Domain {
    /// That of the written grids or, if there are none, all that the inputs can supply.
    pub fn of(fields: &[Given<'_>], each: Each) -> Result<Self, Problem> {
        for field in fields {
            check_alone(field)?;
        }
        check_bare_shapes(fields)?;
        let written = fields.iter().find(|field| field.slot.writes());
        let domain = match written {
            Some(written) => Self::of_written(written, fields)?,
            None => Self::of_inputs(fields)?,
        };
        let rank = domain.0.len();
        if each.point_rank > rank {
            let what =
                format!("it takes a `Point<{}>`, but its grids have rank {rank}", each.point_rank);
            return refuse(what, "make the two agree");
        }
        for field in fields {
            domain.check_supplied_by(field, written)?;
        }
        Ok(domain)
    }

    fn of_written(first: &Given<'_>, fields: &[Given<'_>]) -> Result<Self, Problem> {
        let indices = first.outline.indices();
        for field in fields {
            let [name, other] = [field.slot, first.slot];
            if field.slot.writes() && field.outline.indices() != indices {
                let what = format!(
                    "its written grids differ: `{other}` has the indices {indices:?}, but `{name}` has {:?}",
                    field.outline.indices()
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

    fn of_inputs(fields: &[Given<'_>]) -> Result<Self, Problem> {
        let rank = fields.iter().map(Given::rank).max().unwrap_or(0);
        let mut ranges = Vec::new();
        for dim in 0..rank {
            let back = rank - 1 - dim;
            let leader = fields.iter().find_map(|field| field.binding_extent(back));
            let leader = leader.or_else(|| fields.iter().find_map(|field| field.extent(back)));
            let all = leader.expect("some field has the greatest rank").own.clone();
            let mut range = all.clone();
            for field in fields.iter().filter(|_| !all.is_empty()) {
                let Some(extent) = field.binding_extent(back) else { continue };
                let [least, most] = field.reach(back);
                let supplied = extent.supplied();
                let fewer = intersection(&range, &(supplied.start - least..supplied.end - most));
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
            ranges.push(range);
        }
        Ok(Self(ranges))
    }

    fn check_supplied_by(
        &self,
        field: &Given<'_>,
        written: Option<&Given<'_>>,
    ) -> Result<(), Problem> {
        for (dim, points) in self.0.iter().enumerate().filter(|_| !self.is_empty()) {
            let back = self.0.len() - 1 - dim;
            let Some(extent) = field.binding_extent(back) else { continue };
            let needed = field.needed(back, points);
            let supplied = extent.supplied();
            let before = needed.start..supplied.start.min(needed.end);
            let after = supplied.end.max(needed.start)..needed.end;
            let missing = match (before.is_empty(), after.is_empty()) {
                (true, true) => continue,
                (false, true) => format!("{before:?}"),
                (true, false) => format!("{after:?}"),
                (false, false) => format!("{before:?} and {after:?}"),
            };
            let whose = written.map_or(String::new(), |written| format!(" of `{}`", written.slot));
            let mut what = format!(
                "field `{}` lacks the indices {missing} in dimension {dim}: it has {:?}, and the points {points:?}{whose} read {needed:?}",
                field.slot, extent.readable
            );
            if let Some(source) = &field.outline.source {
                what += &format!("\n  it came from {source}");
            }
            return refuse(what, TOO_SMALL);
        }
        Ok(())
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
    Ok(())
}

/// Tensors have no indices of their own to go by, so a difference between them is a mistake.
fn check_bare_shapes(fields: &[Given<'_>]) -> Result<(), Problem> {
    let is_bare = |field: &&Given<'_>| field.is_bare && field.slot.reach.is_empty();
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
