//! Types that `derive(Element)` must refuse.
use tilewright::prelude::*;

#[derive(Clone, Copy, Element)]
struct Padded { // mistake
    mass: f32,
    kind: u8,
}

#[derive(Clone, Copy, Element)]
#[repr(align(16))]
struct PaddedByAlignment(f32); // mistake

#[derive(Clone, Copy, Element)]
struct Flagged {
    alive: bool, // mistake
    kind: u8,
}

#[derive(Clone, Copy, Element)]
struct Pointing(&'static f32); // mistake

#[derive(Clone, Copy, Element)]
enum Kind { // mistake
    Dust,
}

#[derive(Clone, Copy, Element)]
union Either { // mistake
    small: u8,
    large: u32,
}

#[derive(Clone, Copy, Element)]
struct Pair<T>(T, u8); // mistake

#[derive(Clone, Copy, Element)]
struct Nothing; // mistake

#[derive(Clone, Copy, Element)]
#[element(krate = tilewright)] // mistake
struct Misdirected(f32);

/// The checks rely on no name that a user can redefine.
mod disguised {
    #![allow(non_camel_case_types, unused)]

    type u8 = bool;

    #[derive(Clone, Copy, tilewright::Element)]
    struct Renamed(u8); // mistake

    macro_rules! assert {
        ($($anything:tt)*) => {};
    }
    const fn size_of<T>() -> usize {
        0
    }
    const fn __size<T>(_: &T) -> usize {
        4
    }

    #[derive(Clone, Copy, tilewright::Element)]
    struct Unchecked(u32, u16); // mistake
}

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    graph.variable::<Padded>("padded", [4])?;
    graph.variable::<Flagged>("flagged", [4])?;
    graph.variable::<Kind>("kinds", [4])?;
    graph.variable::<Pair<f32>>("pairs", [4])?;
    Ok(())
}

#[derive(Element)] // mistake
struct Uncopied(f32);
