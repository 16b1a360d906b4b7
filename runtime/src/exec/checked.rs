//! Checked mode: runs each vertex several times to test the promises that it makes.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::call::panic_message;
use super::invocation::Invocation;
use crate::base::{Error, ErrorKind, Result};
use crate::plan::{Call, Kernel, TensorField};
use crate::vertex::{Binding, Direction};

/// Two fillings for outputs. As any number type they are finite, and of opposite signs.
const POISONS: [u8; 2] = [0x55, 0xaa];

/// A writable field's contents: before the vertex ran, and after it ran on the first poison.
struct Written<'a> {
    field: TensorField,
    binding: &'a Binding,
    before: Vec<u8>,
    expected: Vec<u8>,
}

impl Written<'_> {
    fn elements<'b>(&self, bytes: &'b [u8]) -> impl Iterator<Item = &'b [u8]> + use<'b> {
        bytes.chunks_exact(self.field.element.size)
    }

    /// The first position at which the field, as it is now, is `faulty` given what was expected.
    fn find(
        &self,
        call: &mut Invocation<'_>,
        faulty: impl Fn(&[u8], &[u8]) -> bool,
    ) -> Option<usize> {
        let now = contents(call, self.field.index);
        self.elements(&self.expected)
            .zip(self.elements(&now))
            .position(|(expected, now)| faulty(expected, now))
    }

    fn first_change(&self, call: &mut Invocation<'_>) -> Option<usize> {
        self.find(call, |expected, now| !(self.field.element.agree)(expected, now))
    }

    fn fault(&self, call: &Invocation<'_>, position: usize, problem: &str, help: &str) -> Error {
        let mut end = 0;
        let holds_it = |&unit: &usize| {
            end += self.binding.elements(Some(unit..unit + 1));
            end > position
        };
        let unit = call.units().filter(|_| self.binding.is_split()).find(holds_it);
        let units = unit.map_or(call.units(), |unit| unit..unit + 1);
        let position = if let Binding::Partials(partials) = self.binding {
            position % partials.len
        } else {
            position
        };
        let grid = call
            .call()
            .lattice
            .as_ref()
            .and_then(|lattice| Some((lattice, lattice.field(self.field.index)?)));
        let element = match grid {
            Some((lattice, field)) => format!(
                "{:?}",
                lattice.element(field, call.call().first_unit + call.units().start, position)
            ),
            None => position.to_string(),
        };
        let problem = format!("element {element} of field `{}` {problem}", self.field.name);
        fault(call.call(), &units, &problem, help)
    }
}

fn fault(Call { origin, .. }: &Call, units: &Range<usize>, problem: &str, help: &str) -> Error {
    let message = format!(
        "{}: {problem}\n  added at {}\nhelp: {help}",
        origin.describe(units),
        origin.location
    );
    Error::new(ErrorKind::Check, message)
}

fn contents(call: &mut Invocation<'_>, field: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    call.visit_written(field, &mut |part| bytes.extend_from_slice(part));
    bytes
}

fn restore(call: &mut Invocation<'_>, field: usize, mut bytes: &[u8]) {
    call.visit_written(field, &mut |part| {
        let here;
        (here, bytes) = bytes.split_at(part.len());
        part.copy_from_slice(here);
    });
}

fn reset(call: &mut Invocation<'_>, fields: &[Written<'_>], poisoned: impl Fn(usize) -> u8) {
    for written in fields {
        match written.field.direction {
            Direction::Output => call.visit_written(written.field.index, &mut |part| {
                part.fill(poisoned(written.field.index))
            }),
            _ => restore(call, written.field.index, &written.before),
        }
    }
}

/// Runs a whole vertex, and leaves its fields as one ordinary run would.
#[cold]
pub(super) fn run(call: &mut Invocation<'_>) -> Result<()> {
    // Comparing elements is the user's code too, and may panic.
    catch_unwind(AssertUnwindSafe(|| run_and_compare(call))).unwrap_or_else(|payload| {
        let failure = format!("could not be checked: {}", panic_message(payload));
        Err(call.call().origin.failure(&call.units(), &failure))
    })
}

/// Out of line, since a call inlines much.
#[inline(never)]
fn run_plainly(call: &mut Invocation<'_>) -> Result<()> {
    call.run()
}

fn run_and_compare(call: &mut Invocation<'_>) -> Result<()> {
    let Kernel::Vertex(signature) = call.call().kernel else { return run_plainly(call) };
    call.is_checked = true;
    let tensors = call.call().tensors();
    let writable =
        tensors.filter(|(field, binding)| field.direction.writes() && binding.elements(None) > 0);
    let snapshot = |(field, binding): (TensorField, _)| Written {
        field,
        binding,
        before: contents(call, field.index),
        expected: Vec::new(),
    };
    let mut fields: Vec<Written<'_>> = writable.map(snapshot).collect();

    reset(call, &fields, |_| POISONS[0]);
    run_plainly(call)?;
    fields.iter_mut().for_each(|written| written.expected = contents(call, written.field.index));

    for output in fields.iter().filter(|written| written.field.direction == Direction::Output) {
        check_output(call, &fields, output)?;
    }
    if signature.is_split() && call.call().may_be_cut {
        check_split(call, &fields, &mut std::iter::once(call.units()))?;
        check_split(call, &fields, &mut growing_pieces(call.units()))?;
    }
    fields.iter().for_each(|written| restore(call, written.field.index, &written.expected));
    Ok(())
}

/// Changes one output's poison. Nothing that the vertex writes should change with it.
fn check_output(
    call: &mut Invocation<'_>,
    fields: &[Written<'_>],
    output: &Written<'_>,
) -> Result<()> {
    reset(call, fields, |field| POISONS[usize::from(field == output.field.index)]);
    run_plainly(call)?;
    let all = |bytes: &[u8], poison| bytes.iter().all(|&byte| byte == poison);
    if let Some(position) =
        output.find(call, |first, second| all(first, POISONS[0]) && all(second, POISONS[1]))
    {
        let help = "a vertex must write all of an `Output`; to keep old values, make it `InOut`";
        return Err(output.fault(call, position, "is never written", help));
    }
    let name = output.field.name;
    fields.iter().try_for_each(|written| {
        let Some(position) = written.first_change(call) else { return Ok(()) };
        let problem = format!(
            "depends on what `{name}` held before: that `Output` is read before it is written"
        );
        let help = format!("write all of `{name}` first, or make it `InOut`");
        Err(written.fault(call, position, &problem, &help))
    })
}

fn check_split(
    call: &mut Invocation<'_>,
    fields: &[Written<'_>],
    pieces: &mut dyn Iterator<Item = Range<usize>>,
) -> Result<()> {
    const HELP: &str = "`split` promises that cuts do not matter; take a `Piece` to learn where a call \
                        begins, give an input a `halo` to see its neighbours, or drop `split`";
    reset(call, fields, |_| POISONS[0]);
    for piece in pieces {
        call.call_once(piece.clone()).map_err(|error| {
            let cause = error.to_string();
            let problem = format!(
                "its `split` promise is false: it fails only when cut to {piece:?}\n  {}",
                cause.lines().next().unwrap_or("")
            );
            fault(call.call(), &piece, &problem, HELP)
        })?;
    }
    fields.iter().filter(|written| !matches!(written.binding, Binding::Partials(_))).try_for_each(
        |written| {
            let Some(position) = written.first_change(call) else { return Ok(()) };
            let problem = "changes with where the fields are cut: the `split` promise is false";
            Err(written.fault(call, position, problem, HELP))
        },
    )
}

/// Pieces of 1, 2, 3.. units, which later grow faster: cuts at every alignment, in few calls.
fn growing_pieces(mut rest: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::successors(Some(1), |len| Some(len + 1 + len / 1024)).map_while(move |len: usize| {
        let piece = rest.start..rest.end.min(rest.start + len);
        rest.start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}
