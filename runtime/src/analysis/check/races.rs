//! The race rule: within one step no element is written twice, or written through one field and
//! read through another, and no constant is written.

use std::panic::Location;

use super::{Touch, Toucher, elements};
use crate::base::{Error, ErrorKind, Result};
use crate::graph::{SetRecord, Transfer, Variables};
use crate::region::{Access, conflicts};
use crate::vertex::Direction;
use crate::view::Layout;

pub(super) fn check_set(variables: &Variables, set: &SetRecord) -> Result<()> {
    let touches = Touch::of_set(variables, set);
    check(variables, &touches, &|| format!("compute set `{}`", set.name))
}

pub(super) fn check_copy(variables: &Variables, copy: &Transfer) -> Result<()> {
    check_destination(variables, &copy.to.layout, "copy", copy.location)
}

pub(super) fn check_swap(variables: &Variables, swap: &Transfer) -> Result<()> {
    let by = Toucher::Step("its two sides together", swap.location);
    let mut touches = Vec::new();
    for side in [&swap.from, &swap.to] {
        Touch::add_layout(&mut touches, variables, &side.layout, Direction::InOut, by);
    }
    check(variables, &touches, &|| "swap".into())
}

/// The rule for a view that is written all at once, by a `step` that is no compute set.
pub(crate) fn check_destination(
    variables: &Variables,
    layout: &Layout,
    step: &str,
    location: &'static Location<'static>,
) -> Result<()> {
    let by = Toucher::Step("its destination", location);
    let mut touches = Vec::new();
    Touch::add_layout(&mut touches, variables, layout, Direction::Output, by);
    check(variables, &touches, &|| step.into())
}

/// What is wrong, if a vertex writes what its own `Near` reads.
fn stencil_in_place(
    variables: &Variables,
    writer: &Touch<'_>,
    reader: &Touch<'_>,
    address: usize,
) -> Option<String> {
    let (Toucher::Field(vertex, written), Toucher::Field(other, read)) = (writer.by, reader.by)
    else {
        return None;
    };
    let lattice = vertex
        .lattice
        .as_ref()
        .filter(|_| std::ptr::eq(vertex, other) && !read.reach.is_empty() && written.is_grid())?;
    let (_, operand) = vertex
        .operands()
        .find(|(slot, _)| (slot.name, slot.entry) == (written.name, written.entry))?;
    let variable = variables.holding(address);
    let offset = address - variable.first_element;
    let mut patches =
        operand.layout.patches().filter(|patch| std::ptr::eq(&variables[patch.variable], variable));
    let position = patches.find_map(|patch| patch.positions_at(&(offset..offset + 1)))?.start;
    let field = lattice
        .fields
        .iter()
        .find(|field| (field.slot.name, field.slot.entry) == (written.name, written.entry))?;
    Some(format!(
        "a stencil cannot run in place: `{written}` at the point {:?} is an element of `{}` that `{read}` reads",
        lattice.element(field, 0, position),
        variable.name
    ))
}

fn check(variables: &Variables, touches: &[Touch<'_>], step: &dyn Fn() -> String) -> Result<()> {
    let refuse = |problem: String, lines: &[String], help: &str| {
        Err(Error::new(
            ErrorKind::Race,
            format!("{}: {problem}\n  {}\nhelp: {help}", step(), lines.join("\n  ")),
        ))
    };
    for touch in touches.iter().filter(|touch| touch.direction.writes()) {
        let variable = variables.holding(touch.set.start);
        if variable.is_constant() {
            let problem = format!("constant `{}` is written", variable.name);
            return refuse(problem, &[touch.describe(variables)], "make it with `graph.variable`");
        }
    }
    let accesses = touches.iter().map(|touch| Access {
        set: &touch.set,
        writes: touch.direction.writes(),
        tag: touch,
    });
    conflicts(accesses, |writer, other, addresses| {
        let elements = elements(variables, &addresses);
        let [first, second] = [writer, other].map(|touch| touch.describe(variables));
        let one_field = match (writer.by, other.by) {
            (Toucher::Field(a, x), Toucher::Field(b, y)) => {
                std::ptr::eq(a, b) && (x.name, x.entry) == (y.name, y.entry)
            }
            _ => true,
        };
        if let Some(problem) = stencil_in_place(variables, writer, other, addresses.start) {
            let help = "each point would see some of its neighbours' new values; write to another grid, and `swap` the two";
            refuse(problem, &[format!("written {first}"), format!("read {second}")], help)
        } else if !other.direction.writes() {
            let problem = format!("elements {elements} are both written and read");
            let help = "to update elements in place, use one `InOut` field; otherwise write to another \
                        tensor, or put the vertices in separate compute sets";
            refuse(problem, &[format!("written {first}"), format!("read {second}")], help)
        } else if one_field {
            let help = "the view holds them more than once, as a broadcast or an overlapping concat does; \
                        write to a view that holds each element once";
            refuse(format!("elements {elements} are written twice"), &[first], help)
        } else {
            let help = "give each element one writer, or put the vertices in separate compute sets";
            refuse(format!("elements {elements} are written twice"), &[first, second], help)
        }
    })
}
