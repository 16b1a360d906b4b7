//! What a call needs and provides: which units of a field go with which of its own.
//!
//! Fusion, wavefronts, ranks and the frames of a run all go by this one map. The verifier reads its
//! figures, and does its own arithmetic.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AccessMap {
    /// Every unit of the call touches all of the field.
    Whole,
    /// Unit `u` of the call touches unit `u / rate` of the field, and the `reach` units after that.
    Split { rate: usize, reach: usize },
    /// Each unit of the call touches several of the field.
    Stepped(Steps),
}

/// Unit `u` of a call touches the `step + reach` units of a field from `u * step - skip`, or those that it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Steps {
    pub step: usize,
    pub skip: usize,
    pub reach: usize,
    /// Whether the field has just `step` units for each of the call's.
    pub is_exact: bool,
}

impl AccessMap {
    pub const ONE_TO_ONE: Self = Self::with_reach(0);

    pub const fn with_reach(reach: usize) -> Self {
        Self::Split { rate: 1, reach }
    }

    #[inline(always)]
    pub fn is_split(self) -> bool {
        self != Self::Whole
    }

    /// Whether equal fractions of the call's units, in whole multiples of the rate, touch equal fractions of the field.
    pub fn is_disjoint(self) -> bool {
        matches!(self, Self::Split { reach: 0, .. } | Self::Stepped(Steps { is_exact: true, .. }))
    }

    /// How a call of rate one goes through the field, if it is split.
    pub fn steps(self) -> Option<Steps> {
        match self {
            Self::Whole => None,
            Self::Split { reach, .. } => {
                Some(Steps { step: 1, skip: 0, reach, is_exact: reach == 0 })
            }
            Self::Stepped(steps) => Some(steps),
        }
    }

    /// That of the call's units from `first` on, through what those touch.
    pub fn starting_at(self, first: usize) -> Self {
        match self {
            Self::Stepped(steps) if first > 0 => Self::Stepped(Steps { skip: 0, ..steps }),
            _ => self,
        }
    }

    /// The units of a field of `len` that some of a call's touch.
    #[inline(always)]
    pub fn image(self, units: &Range<usize>, len: usize) -> Range<usize> {
        match self {
            Self::Whole => 0..len,
            // Every call of a run comes here, and is spared the divisions.
            Self::Split { rate: 1, reach } => units.start..units.end + reach,
            Self::Split { rate, reach } => units.start / rate..units.end.div_ceil(rate) + reach,
            Self::Stepped(Steps { step, skip, reach, .. }) => {
                let end = (units.end * step + reach).saturating_sub(skip).min(len);
                (units.start * step).saturating_sub(skip).min(end)..end
            }
        }
    }

    /// The units of a call of `len` that touch some of the field's, of which there is at least one.
    pub fn preimage(self, units: &Range<usize>, len: usize) -> Range<usize> {
        debug_assert!(!units.is_empty());
        match self {
            Self::Whole => 0..len,
            Self::Split { rate, reach } => {
                let start = units.start.saturating_sub(reach) * rate;
                start.min(len)..(units.end * rate).min(len)
            }
            Self::Stepped(Steps { step, skip, reach, .. }) => {
                let start = (units.start + skip).saturating_sub(reach) / step;
                start.min(len)..(units.end + skip).div_ceil(step).min(len)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_preimage_is_the_units_whose_images_meet_it() {
        let maps =
            [(1, 0), (1, 2), (3, 0), (4, 1)].map(|(rate, reach)| AccessMap::Split { rate, reach });
        let stepped = [(2, 0, 0), (2, 1, 0), (3, 0, 2), (4, 3, 0)].map(|(step, skip, reach)| {
            AccessMap::Stepped(Steps { step, skip, reach, is_exact: false })
        });
        for map in maps.into_iter().chain(stepped).chain([AccessMap::Whole]) {
            let len = map.image(&(0..10), 19).end;
            for start in 0..len {
                for end in start + 1..=len {
                    let meets = |&unit: &usize| {
                        let image = map.image(&(unit..unit + 1), len);
                        image.start < end && start < image.end
                    };
                    assert!(map.preimage(&(start..end), 10).eq((0..10).filter(meets)), "{map:?}");
                }
            }
        }
    }
}
