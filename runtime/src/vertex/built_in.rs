//! The vertices that the compiler adds by itself. The macro builds on this crate, so they are by hand.

use std::any::TypeId;

use super::{Direction, Field, FieldKind, Form, Signature};

struct Count;

/// Gives a counted loop's counter its value for one turn.
pub(crate) const COUNT: &Signature = &Signature {
    name: "count",
    id: TypeId::of::<Count>,
    fields: &[
        Field::new("next", FieldKind::data::<u32>(Direction::InOut, Form::Scalar)),
        Field::new("counter", FieldKind::data::<u32>(Direction::Output, Form::Scalar)),
    ],
    entry: |frame, _| {
        // SAFETY: each field is taken once, as it is declared above.
        let (next, counter) = unsafe { (frame.slice_mut::<u32>(0), frame.slice_mut::<u32>(1)) };
        (counter[0], next[0]) = (next[0], next[0].wrapping_add(1));
        Ok(())
    },
    fallible: false,
    uses_piece: false,
    par: None,
    each: None,
};
