//! What `#[vertex]` records about a function.

use std::any::{Any, TypeId, type_name};
use std::fmt;
use std::ops::Deref;

use super::{AccessMap, Entry, Fold, Reach, Reduction};
use crate::base::text::{count, without_paths};
use crate::base::{Element, ElementType};

/// A vertex type. It is the same for every vertex made from one instantiation of a function.
#[derive(Debug)]
pub struct Signature {
    pub name: &'static str,
    pub id: fn() -> TypeId,
    pub fields: &'static [Field],
    pub entry: Entry,
    /// Whether the function returns a `Result`.
    pub fallible: bool,
    /// Whether the function takes a `Piece`, and so can tell where its vertex begins.
    pub uses_piece: bool,
    pub each: Option<Each>,
    pub par: Option<ParNames>,
}

/// How a vertex with `par` is written in Rust, for another language to call it alike.
#[derive(Clone, Copy, Debug)]
pub struct ParNames {
    pub function: &'static str,
    pub structure: &'static str,
    /// One for each field.
    pub parameters: &'static [&'static str],
    pub doc: &'static str,
}

/// What is known of a vertex at a point.
#[derive(Clone, Copy, Debug, Default)]
pub struct Each {
    /// The `N` of its `Point<N>`, or zero.
    pub point_rank: usize,
}

impl Signature {
    pub(crate) fn is_split(&self) -> bool {
        self.each.is_some() || self.fields.iter().any(|field| field.split)
    }

    /// A bit for each slot that is a grid, if the vertex could take them all as slices. Otherwise none.
    pub(crate) const fn flat_grids(&self) -> u64 {
        let Some(Each { point_rank: 0 }) = self.each else { return 0 };
        let mut grids = 0;
        let mut slot = 0;
        let mut fields = self.fields;
        while let [field, rest @ ..] = fields {
            let end = slot + if let Some(len) = field.array { len } else { 1 };
            let is_plain = field.reach.is_empty() && field.step.is_empty() && !field.is_carried;
            if field.reduction.is_some() || !is_plain || end >= u64::BITS as usize {
                return 0;
            }
            if field.is_grid() {
                grids |= (1 << end) - (1 << slot);
            }
            slot = end;
            fields = rest;
        }
        grids
    }

    pub(crate) fn carries(&self) -> bool {
        self.fields.iter().any(|field| field.is_carried)
    }

    pub(crate) fn has_steps(&self) -> bool {
        self.fields.iter().any(|field| !field.step.is_empty())
    }

    #[inline]
    pub(crate) fn reduces(&self) -> bool {
        self.fields.iter().any(|field| field.reduction.is_some())
    }

    /// What arguments and bindings are counted by.
    #[inline]
    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> + Clone + use<> {
        self.fields
            .iter()
            .flat_map(|field| (0..field.array.unwrap_or(1)).map(move |entry| Slot { field, entry }))
    }
}

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: FieldKind,
    pub split: bool,
    pub halo: bool,
    /// The halo's width, if that was declared.
    pub halo_width: Option<usize>,
    /// That of a `Near`, for each of its dimensions.
    pub reach: &'static [Reach],
    /// For a grid: the indices from one point to the next in its last dimensions, if it has a `step`.
    pub step: &'static [usize],
    /// Whether it has one element for each line of a recurrence. The vertex's first field is then an `Along`.
    pub is_carried: bool,
    pub reduction: Option<Reduction>,
    /// For a reduced `Output` of a vertex at a point.
    pub fold: Option<Fold>,
    /// The length, if it is an array of tensor fields.
    pub array: Option<usize>,
}

impl Field {
    pub(crate) const fn new(name: &'static str, kind: FieldKind) -> Self {
        Self {
            name,
            kind,
            split: false,
            halo: false,
            halo_width: None,
            reach: &[],
            step: &[],
            is_carried: false,
            reduction: None,
            fold: None,
            array: None,
        }
    }

    #[inline]
    pub(crate) const fn is_grid(&self) -> bool {
        matches!(self.kind, FieldKind::Data(_, form, _) if form.is_grid())
    }

    /// Dimensions are counted from the last.
    pub(crate) fn step_in(&self, back: usize) -> isize {
        self.step.iter().rev().nth(back).map_or(1, |&step| step as isize)
    }

    pub(crate) fn reads(&self) -> bool {
        matches!(self.kind, FieldKind::Data(direction, ..) if direction.reads())
    }

    pub(crate) fn writes(&self) -> bool {
        matches!(self.kind, FieldKind::Data(direction, ..) if direction.writes())
    }

    pub(crate) fn is_tensor(&self) -> bool {
        matches!(self.kind, FieldKind::Data(..))
    }

    /// How a vertex of `units` goes through this field, if that has `len`.
    #[inline]
    pub(crate) fn access(&self, units: usize, len: usize) -> AccessMap {
        if self.split || self.halo { AccessMap::with_reach(len - units) } else { AccessMap::Whole }
    }
}

/// A field, or one entry of an array of them. It prints as `x`, or as `x[2]`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    field: &'static Field,
    pub entry: usize,
}

impl Deref for Slot {
    type Target = Field;

    #[inline]
    fn deref(&self) -> &Field {
        self.field
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.array {
            Some(_) => write!(f, "{}[{}]", self.name, self.entry),
            None => f.write_str(self.name),
        }
    }
}

#[derive(Debug)]
pub enum FieldKind {
    Data(Direction, Form, ElementType),
    State {
        id: fn() -> TypeId,
        name: fn() -> &'static str,
        /// Whether two values are sure to behave alike.
        same: fn(&dyn Any, &dyn Any) -> bool,
    },
}

impl FieldKind {
    pub const fn data<T: Element>(direction: Direction, form: Form) -> Self {
        Self::Data(direction, form, ElementType::of::<T>())
    }

    pub const fn state<T: 'static>(same: fn(&dyn Any, &dyn Any) -> bool) -> Self {
        Self::State { id: TypeId::of::<T>, name: type_name::<T>, same }
    }

    /// The parameter's type, as a vertex function spells it.
    pub(crate) fn spelling(&self) -> String {
        match self {
            Self::Data(direction, Form::Near(rank), element) => {
                format!("{direction:?}<Near<{element}, {rank}>>")
            }
            Self::Data(direction, Form::Scalar | Form::Point, element) => {
                format!("{direction:?}<{element}>")
            }
            Self::Data(direction, Form::Slice, element) => format!("{direction:?}<[{element}]>"),
            Self::Data(direction, Form::Rows, element) => format!("{direction:?}<Rows<{element}>>"),
            Self::State { name, .. } => without_paths(name()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Input,
    Output,
    InOut,
}

impl Direction {
    pub(crate) fn reads(self) -> bool {
        self != Self::Output
    }

    pub(crate) fn writes(self) -> bool {
        self != Self::Input
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Scalar,
    Slice,
    Rows,
    /// Under `each`: a grid's element at the point, or its neighbourhood in so many dimensions.
    Point,
    Near(usize),
}

impl Form {
    #[inline]
    pub(crate) const fn is_grid(self) -> bool {
        matches!(self, Self::Point | Self::Near(_))
    }
}

/// The length that the split fields share, given each field's. The error is what is wrong, and any
/// help that is particular to it.
#[inline]
pub(crate) fn common_length(
    lengths: impl Iterator<Item = (Slot, usize)> + Clone,
) -> Result<usize, (String, Option<&'static str>)> {
    let split = lengths.clone().filter(|(slot, _)| slot.split);
    let first = split.clone().next();
    let units = first.map_or(1, |(_, units)| units);
    let length = |(slot, len): (Slot, usize)| {
        let unit =
            if matches!(slot.kind, FieldKind::Data(_, Form::Rows, _)) { "row" } else { "element" };
        format!("`{slot}` has {}", count(len, unit))
    };
    if split.clone().any(|(_, len)| len != units) {
        let lengths = split.map(length).collect::<Vec<_>>().join(", ");
        return Err((format!("its split fields differ in length: {lengths}"), None));
    }
    let is_misfit = |&(slot, len): &(Slot, usize)| {
        slot.halo_width.is_some_and(|width| len.checked_sub(units) != Some(width))
    };
    if let Some(misfit @ (slot, _)) = lengths.clone().find(is_misfit) {
        let problem = format!(
            "the halo of `{slot}` is declared as {}, but {}, {}",
            slot.halo_width.unwrap_or(0),
            length(misfit),
            first.map_or("and a call has one unit".into(), length)
        );
        return Err((
            problem,
            Some(
                "a halo field is longer than the split fields by just its width; `pad` or slice it",
            ),
        ));
    }
    let Some(short) = lengths.clone().find(|&(slot, len)| slot.halo && len < units) else {
        return Ok(units);
    };
    let problem = format!(
        "a halo field is shorter than the split fields: {}, {}",
        length(short),
        first.map_or("and a call has one unit".into(), length)
    );
    Err((
        problem,
        Some(
            "a halo field holds what goes with the split fields and then its neighbours; `pad` it, or slice the others",
        ),
    ))
}
