//! The reduced fields of a `par_` function.

use std::cell::Cell;

use super::call::guarded;
use crate::base::limits::MAX_ALIGN;
use crate::base::{Error, ErrorKind, Result, check_element};
use crate::vertex::{
    Base, Cut, Direction, FieldKind, Lattice, Lent, Reduction, Results, ScratchBuffer, Signature,
    Slot, piece_count, piece_units,
};

thread_local! {
    /// For the pieces' results, and for combining them.
    static ROOM: Cell<[ScratchBuffer; 2]> = Cell::default();
}

/// Gives each reduced field room for its pieces' results, calls `run` with the units of a piece, and
/// combines the results into the fields.
///
/// # Safety
///
/// The fields suit the signature, and `run` uses them for no longer than it lasts.
pub(super) unsafe fn with_results(
    signature: &Signature,
    fields: &mut [Lent<'_>],
    units: usize,
    lattice: Option<&Lattice>,
    run: impl FnOnce(&[Lent<'_>], usize) -> Result<()>,
) -> Result<()> {
    for slot in signature.slots().filter(|slot| slot.reduction.is_some()) {
        if let FieldKind::Data(.., element) = slot.kind {
            check_element(element.size, element.align, || element.to_string())?;
        }
    }
    let bytes = |slot: &Slot, lent: &Lent<'_>| match slot.kind {
        FieldKind::Data(.., element) => {
            // SAFETY: it is borrowed.
            let elements = unsafe { lent.rows.elements() };
            elements.saturating_mul(element.size)
        }
        FieldKind::State { .. } => 0,
    };
    let of = |wanted: fn(&Slot) -> bool| {
        signature
            .slots()
            .zip(&*fields)
            .filter(move |(slot, _)| wanted(slot))
            .map(|(slot, lent)| bytes(&slot, lent))
    };
    let reduced = || of(|slot| slot.reduction.is_some());
    let piece = piece_units(
        units,
        lattice.map_or_else(
            || of(|slot| slot.split || slot.halo).fold(0, usize::saturating_add),
            Lattice::bytes,
        ),
        reduced().sum(),
    );
    let pieces = piece_count(units, piece);
    let (room, name) =
        (|bytes: usize| (pieces * bytes).next_multiple_of(MAX_ALIGN), || signature.display_name());

    let [mut results, mut scratch] = ROOM.try_with(Cell::take).unwrap_or_default();
    let all = reduced().map(room).sum();
    let all = results.try_get(all).ok_or_else(|| {
        Error::resource(format!(
            "vertex `{}`: cannot get {all} bytes for its pieces' results",
            name()
        ))
    });
    let mut next = all?.as_mut_ptr();
    for (slot, lent) in
        signature.slots().zip(&mut *fields).filter(|(slot, _)| slot.reduction.is_some())
    {
        let FieldKind::Data(.., element) = slot.kind else { continue };
        lent.cut = Cut::Reduced { results: Base(next), piece, size: element.size };
        next = next.wrapping_add(room(bytes(&slot, lent)));
    }
    let outcome = run(fields, piece).and_then(|()| {
        signature.slots().zip(&*fields).try_for_each(|(slot, lent)| {
            let (
                FieldKind::Data(direction, _, element),
                Some(Reduction::Combined(combine)),
                Cut::Reduced { results, .. },
            ) = (&slot.kind, slot.reduction, lent.cut)
            else {
                return Ok(());
            };
            let bytes = bytes(&slot, lent);
            // SAFETY: no call is running any more. The results are in their room, and the field is a
            // mutable borrow of so many bytes, of which any make valid elements.
            let (all, out) = unsafe {
                (
                    std::slice::from_raw_parts(results.0, pieces * bytes),
                    std::slice::from_raw_parts_mut(lent.rows.start(), bytes),
                )
            };
            let results = Results { all, bytes, element: *element, combine };
            guarded(|| results.total(0, out, *direction == Direction::InOut, &mut scratch)).map_err(
                |failure| {
                    Error::new(
                        ErrorKind::Run,
                        format!("vertex `{}`: reducing `{slot}` {failure}", name()),
                    )
                },
            )
        })
    });
    let _ = ROOM.try_with(|kept| kept.set([results, scratch]));
    outcome
}
