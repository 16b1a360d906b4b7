//! The verifier must refuse each way of breaking a good plan.

use std::any::TypeId;
use std::sync::Arc;

use super::*;
use crate::exec::plan::{Stream, Task};
use crate::machine::Machine;
use crate::vertex::{Argument, Field, Signature};
use crate::{Graph, Options, Program, RowList, SplitVertex, Target, Tensor, Vertex};

/// Has one field of each form, and does nothing with them.
struct Idle {
    slice: Tensor<u32>,
    rows: RowList<u32>,
    scalar: Tensor<u32>,
}

const SLICE: usize = 0;
const ROWS: usize = 1;
const SCALAR: usize = 2;
const STATE: usize = 3;

// SAFETY: the entry takes no field.
unsafe impl Vertex for Idle {
    const SIGNATURE: &'static Signature = &Signature {
        name: "Idle",
        id: TypeId::of::<Self>,
        fields: &[
            Field {
                name: "slice",
                kind: FieldKind::data::<u32>(Direction::Input, Form::Slice),
                split: true,
            },
            Field {
                name: "rows",
                kind: FieldKind::data::<u32>(Direction::Output, Form::Rows),
                split: true,
            },
            Field {
                name: "scalar",
                kind: FieldKind::data::<u32>(Direction::Input, Form::Scalar),
                split: false,
            },
            Field { name: "state", kind: FieldKind::state::<f32>(|_, _| false), split: false },
        ],
        entry: |_, _| Ok(()),
        fallible: false,
        uses_piece: false,
    };

    fn into_arguments(self) -> Result<Vec<Argument>> {
        [
            Argument::tensor(self.slice),
            Argument::rows(self.rows),
            Argument::tensor(self.scalar),
            Argument::state(1.0_f32),
        ]
        .into_iter()
        .collect()
    }
}

impl SplitVertex for Idle {}

/// Phase 0 copies to a shrunk temporary, which `Idle` reads. Phase 1 copies its rows in reverse.
fn good_plan() -> Result<Plan> {
    let mut graph = Graph::new(Target::host());
    let (x, t) = (graph.variable::<u32>("x", [64])?, graph.temporary::<u32>("t", [64])?);
    let (y, z) = (graph.variable::<u32>("y", [64, 4])?, graph.variable::<u32>("z", [64, 4])?);
    let set = graph.compute_set("idle");
    graph.spread(set, Idle { slice: t.clone(), rows: y.rows(), scalar: x.index(0)? })?;
    let program = Program::sequence([
        Program::copy(&x, &t)?,
        Program::execute(set),
        Program::copy(&y.reverse(0)?, &z)?,
    ]);
    let options = Options::default().threads(2).cache_bytes(64);
    Ok(crate::compiler::compile(
        &graph,
        &[program],
        &options,
        &Machine::new(crate::machine::Hardware::host(), &options)?,
    )?
    .plan)
}

fn idle(plan: &mut Plan) -> &mut Call {
    &mut plan.phases[0].groups[0].calls[1]
}

fn span(plan: &mut Plan, field: usize) -> &mut Span {
    let Binding::Span(span) = &mut idle(plan).bindings[field] else { panic!("not a span") };
    span
}

fn table(plan: &mut Plan, row: fn(usize) -> (usize, usize)) {
    span(plan, ROWS).spacing = Some(Box::new(Spacing::Table((0..64).map(row).collect())));
}

fn stream(plan: &mut Plan, home: usize) {
    plan.phases[0].groups[0].streams.push(Stream { variable: 0, local: 0, home, grain_bytes: 4 });
}

/// Runs the second phase's tasks beside the first's, as a wrong fusion would.
fn drop_barrier(plan: &mut Plan) {
    let second = plan.phases.remove(1);
    let first = &mut plan.phases[0];
    first.groups.extend(second.groups);
    first.tasks.push(Task::Whole { groups: 1..2 });
    first.ends[1] += 1;
}

#[test]
fn broken_plans_are_refused() {
    const RACE: &str = "one task writes what another touches";
    const ALIAS: &str = "fields overlap";
    const BOUNDS: &str = "out of bounds";
    const UNSUITED: &str = "does not suit";
    type Break = fn(&mut Plan);
    let breaks: [(Break, &str); 22] = [
        (drop_barrier, RACE),
        (|plan| plan.phases[0].tasks[1] = plan.phases[0].tasks[0].clone(), RACE),
        (|plan| span(plan, ROWS).split = false, RACE),
        (|plan| stream(plan, 0), RACE),
        (|plan| span(plan, SCALAR).start = span(plan, ROWS).start + 1020, ALIAS),
        (|plan| span(plan, ROWS).stride = 0, ALIAS),
        (|plan| table(plan, |row| (row * 8, 3)), ALIAS),
        (|plan| *span(plan, ROWS) = span(plan, SLICE).clone(), ALIAS),
        (|plan| span(plan, ROWS).width = 5, BOUNDS),
        (|plan| span(plan, ROWS).stride = -16, BOUNDS),
        (|plan| span(plan, ROWS).start = plan.shared_bytes - 1020, BOUNDS),
        (|plan| plan.local_bytes = 0, BOUNDS),
        (|plan| plan.homes[2] = plan.shared_bytes, BOUNDS),
        (|plan| stream(plan, plan.shared_bytes), BOUNDS),
        (|plan| span(plan, ROWS).start += 2, UNSUITED),
        (|plan| span(plan, SLICE).count -= 1, UNSUITED),
        (|plan| span(plan, SCALAR).count = 0, UNSUITED),
        (|plan| idle(plan).bindings[STATE] = Binding::State(Arc::new(1.0_f64)), UNSUITED),
        (|plan| idle(plan).bindings.truncate(3), "not bound"),
        (
            |plan| plan.phases[0].tasks[0] = Task::Part { group: 0, grains: 60..65 },
            "past its group",
        ),
        (|plan| plan.phases[0].ends[1] += 1, "misdealt"),
        (|plan| plan.shared_bytes += 4, "misaligned"),
    ];
    let good = good_plan().unwrap();
    verify(&good).unwrap();
    for (number, (break_it, fault)) in breaks.into_iter().enumerate() {
        let mut plan = good.clone();
        break_it(&mut plan);
        let refusal = verify(&plan).map_or_else(|error| error.to_string(), |()| "accepted".into());
        assert!(refusal.contains(fault), "break {number}: {refusal}");
    }
}
