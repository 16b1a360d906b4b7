//! The verifier must refuse each way of breaking a good plan, and say where.

use std::any::TypeId;
use std::panic::Location;
use std::sync::Arc;

use index_vec::index_vec;

use super::{Loan, verify};
use crate::base::{ElementType, LabelId, PhaseId, VariableId};
use crate::cluster::Ranks;
use crate::graph::{Constant, Exchange, Flow, Graph, Message, Selector, Target};
use crate::plan::{
    Barrier, Blocks, Call, Group, Home, Kernel, Label, Leg, Memory, Order, Origin, Phase, Plan,
    Strip, Task,
};
use crate::region::Loop;
use crate::vertex::{
    AccessMap, Base, Binding, Direction, Domain, Each, Field, FieldKind, Form, Hole, Lattice,
    Partials, Row, Signature, Space, Spacing, Span, Steps, Window,
};
use crate::view::Layout;

const fn field(name: &'static str, direction: Direction, form: Form) -> Field {
    Field::new(name, FieldKind::data::<u32>(direction, form))
}

/// Has one field of each form, and does nothing with them.
const IDLE: &Signature = &Signature {
    name: "Idle",
    id: TypeId::of::<()>,
    fields: &[
        field("slice", Direction::Input, Form::Slice),
        field("rows", Direction::Output, Form::Rows),
        field("scalar", Direction::Input, Form::Scalar),
        Field::new("state", FieldKind::state::<f32>(|_, _| false)),
    ],
    entry: |_, _| Ok(()),
    fallible: false,
    uses_piece: false,
    par: None,
    each: None,
};
const SLICE: usize = 0;
const ROWS: usize = 1;
const SCALAR: usize = 2;
const STATE: usize = 3;
const X: VariableId = VariableId::from_raw_unchecked(0);
const Y: VariableId = VariableId::from_raw_unchecked(1);
const Z: VariableId = VariableId::from_raw_unchecked(2);

fn dense(space: Space, split: bool, count: usize, width: usize) -> Binding {
    let stride = 4 * width as isize;
    Binding::Span(Span {
        hole: None,
        space,
        offset: 0,
        access: if split { AccessMap::ONE_TO_ONE } else { AccessMap::Whole },
        count,
        size: 4,
        width,
        stride,
        spacing: None,
        plane: Box::default(),
    })
}

fn call(kernel: Kernel, name: &'static str, grain_units: usize, bindings: Vec<Binding>) -> Call {
    let label = Label { id: LabelId::new(0), step: "step".into(), kernel: name, stages: None };
    let origin = Origin { label: label.into(), tiles: Vec::new(), location: Location::caller() };
    Call {
        kernel,
        origin: origin.into(),
        bindings,
        lattice: None,
        first_unit: 0,
        all_units: 64 * grain_units,
        grain_units,
        piece: None,
        may_be_cut: true,
        by_tile: false,
        streams: false,
    }
}

fn blocks_of(grains: usize) -> Order {
    Order::Blocks(Blocks { grains, buffers: Vec::new(), prefetches: Vec::new() })
}

/// 64 grains in four tasks and blocks of four.
fn phase(calls: Vec<Call>) -> Phase {
    let tasks = (0..4).map(|at| Task::Part { group: 0, grains: 16 * at..16 * (at + 1) }).collect();
    let groups = vec![Group { order: blocks_of(4), ..Group::new(calls, 64, 1) }];
    Phase { tasks, ends: vec![2, 4], ..Phase::new(groups, Barrier::Control) }
}

/// Phase 0 copies `x` to a local buffer, and `Idle` reads that and writes `y`. Phase 1, in a
/// branch on an element of `z`, copies the rows of `y` to `z` in reverse.
fn good_plan() -> Plan {
    let mut graph = Graph::new(Target::host());
    let [_, y, z] = [1, 4, 4].map(|width| graph.variable::<u32>("", [64, width]).unwrap());
    let [in_x, in_y, in_z] = [X, Y, Z].map(Space::Variable);
    let (copy, local) = (Kernel::Copy(ElementType::of::<u32>()), dense(Space::Local, true, 64, 1));
    let state = Binding::State(Arc::new(1.0_f32));
    let idle = vec![local.clone(), dense(in_y, true, 64, 4), dense(in_x, false, 1, 1), state];
    let reversed = Binding::Scattered(y.reverse(0).unwrap().layout);
    let phases = index_vec![
        phase(vec![
            call(copy, "copy", 1, vec![dense(in_x, true, 64, 1), local]),
            call(Kernel::Vertex(IDLE), "Idle", 1, idle),
        ]),
        phase(vec![call(copy, "copy", 4, vec![reversed, dense(in_z, true, 256, 1)])]),
    ];
    let [first, second] = [0, 1].map(|id| Flow::Step(PhaseId::new(id)));
    let selector = Selector::new(&z.flatten().index(255).unwrap()).unwrap();
    let branch = Flow::Switch { selector, cases: Vec::new(), default: Some(vec![second]) };
    let home =
        |name: &str, start, bytes| Home { name: name.into(), memory: Memory::Arena(start), bytes };
    Plan {
        programs: vec![vec![first, branch]],
        phases,
        labels: index_vec![],
        homes: index_vec![home("x", 0, 256), home("y", 256, 1024), home("z", 1280, 1024)],
        shared_bytes: 2304,
        local_bytes: 64,
        threads: 2,
        ranks: None,
    }
}

fn first(plan: &mut Plan) -> &mut Phase {
    &mut plan.phases[PhaseId::new(0)]
}

fn idle(plan: &mut Plan) -> &mut Call {
    &mut first(plan).groups[0].calls[1]
}

fn span(plan: &mut Plan, field: usize) -> &mut Span {
    let Binding::Span(span) = &mut idle(plan).bindings[field] else { panic!("not a span") };
    span
}

fn table(plan: &mut Plan, variable: VariableId, pitch: usize, len: usize) {
    let rows = (0..64).map(|row| Row { variable, offset: row * pitch, len });
    span(plan, ROWS).spacing = Some(Box::new(Spacing::Table(rows.collect())));
}

fn nest(plan: &mut Plan, loops: [(usize, isize); 2]) {
    let loops = loops.map(|(count, stride)| Loop { count, stride });
    span(plan, ROWS).spacing = Some(Box::new(Spacing::Nested(loops.into())));
}

fn parts(plan: &mut Plan, starts: std::ops::Range<usize>) {
    span(plan, ROWS).spacing = Some(Box::new(Spacing::Parts(Layout::dense(Y, starts))));
}

fn offsets(plan: &mut Plan, offset: fn(u32) -> u32) {
    span(plan, ROWS).spacing = Some(Box::new(Spacing::Offsets((0..65).map(offset).collect())));
}

/// Has the rows be a grid of 64 x 4, each plane of which is this loop.
fn grid(plan: &mut Plan, count: usize, stride: isize) {
    const AT_A_POINT: &Signature = &Signature {
        fields: &[
            field("slice", Direction::Input, Form::Slice),
            field("rows", Direction::Output, Form::Point),
            field("scalar", Direction::Input, Form::Scalar),
        ],
        each: Some(Each { point_rank: 2 }),
        ..*IDLE
    };
    let lattice = Lattice::new(AT_A_POINT, &[], Domain(vec![0..64, 0..4]), None, true);
    idle(plan).lattice = lattice.ok().map(Arc::new);
    idle(plan).kernel = Kernel::Vertex(AT_A_POINT);
    idle(plan).bindings.truncate(STATE);
    span(plan, ROWS).plane = Box::new([Loop { count, stride }]);
}

fn steps(step: usize, reach: usize) -> AccessMap {
    AccessMap::Stepped(Steps { step, skip: 0, reach, is_exact: false })
}

fn stepped_grid(plan: &mut Plan, step: usize, reach: usize) {
    grid(plan, 4, 4);
    span(plan, ROWS).access = steps(step, reach);
}

/// Has the scalar be written, with a result for each piece in `z`.
fn reduced(plan: &mut Plan, piece: usize, len: usize) {
    const REDUCING: &Signature = &Signature {
        fields: &[
            field("slice", Direction::Input, Form::Slice),
            field("rows", Direction::Output, Form::Rows),
            field("scalar", Direction::Output, Form::Scalar),
        ],
        ..*IDLE
    };
    idle(plan).kernel = Kernel::Vertex(REDUCING);
    idle(plan).bindings.splice(
        SCALAR..,
        [Binding::Partials(Partials { variable: Z, first: 0, piece, len, size: 4 })],
    );
}

fn stream(plan: &mut Plan, start: usize, local: usize) {
    let mut sides = [Space::Local, Space::Variable(X)].map(|space| dense(space, true, 64, 1));
    for (side, offset) in sides.iter_mut().zip([local, start]) {
        let Binding::Span(span) = side else { panic!("not a span") };
        span.offset = offset;
    }
    let copy = call(Kernel::Copy(ElementType::of::<u32>()), "stream", 1, sides.into());
    first(plan).groups[0].calls.push(Call { streams: true, ..copy });
}

fn constant(plan: &mut Plan, variable: VariableId, bytes: usize) {
    plan.homes[variable].memory =
        Memory::Constant(Constant::new("", &vec![0; bytes]).unwrap().into());
}

/// Runs the second phase's tasks beside the first's, as a wrong fusion would.
fn drop_barrier(plan: &mut Plan) {
    let second = plan.phases.pop().unwrap();
    first(plan).groups.extend(second.groups);
    first(plan).tasks.push(Task::Whole { groups: 1..2 });
    first(plan).ends[1] += 1;
}

#[test]
fn broken_plans_are_refused() {
    const RACE: &str = "writes what task";
    const ALIAS: &str = "in phase 0, field `rows` of `Idle` in `step` overlaps field";
    const BOUNDS: &str = "in phase 0, field `rows` of `Idle` in `step` is out of bounds";
    const UNSUITED: &str = "of `Idle` in `step` has a binding that does not suit it";
    type Break = fn(&mut Plan);
    let breaks: &[(Break, &str)] = &[
        (
            drop_barrier,
            "task 0, through field `rows` of `Idle` in `step`, writes what task 4 touches through field `from`",
        ),
        (|plan| first(plan).tasks[1] = first(plan).tasks[0].clone(), "task 1 does not begin where"),
        (|plan| first(plan).tasks.swap(1, 2), "task 1 does not begin where"),
        (|plan| first(plan).ends.push(4), "misdealt"),
        (|plan| span(plan, ROWS).access = AccessMap::Whole, RACE),
        (|plan| stream(plan, 0, 0), "through field `to` of `stream` in `step`, writes what task"),
        (
            |plan| {
                span(plan, SCALAR).space = Space::Variable(Z);
                stream(plan, 0, 0)
            },
            "field `to` of `stream` in `step` overlaps field `from`",
        ),
        (|plan| plan.homes[Z].memory = Memory::Arena(256), "in phase 1, field `to` of `copy`"),
        (|plan| span(plan, SCALAR).space = Space::Variable(Y), ALIAS),
        (|plan| span(plan, ROWS).stride = 0, ALIAS),
        (|plan| table(plan, Y, 8, 3), ALIAS),
        (|plan| nest(plan, [(8, 0), (8, 16)]), ALIAS),
        (|plan| *span(plan, ROWS) = span(plan, SLICE).clone(), ALIAS),
        (|plan| span(plan, ROWS).width = 5, BOUNDS),
        (|plan| offsets(plan, |row| 5 * row), BOUNDS),
        (|plan| offsets(plan, |row| row ^ 1), UNSUITED),
        (|plan| reduced(plan, 0, 1), UNSUITED),
        (|plan| reduced(plan, 16, 2), UNSUITED),
        (|plan| reduced(plan, 24, 1), RACE),
        (
            |plan| {
                reduced(plan, 1, 1);
                plan.homes[Z].bytes = 252;
                plan.programs.clear()
            },
            "field `scalar` of `Idle` in `step` is out of bounds",
        ),
        (|plan| span(plan, ROWS).stride = -16, BOUNDS),
        (|plan| span(plan, ROWS).offset = 4, BOUNDS),
        (|plan| span(plan, ROWS).space = Space::Nowhere, BOUNDS),
        (|plan| table(plan, Z + 1, 16, 4), BOUNDS),
        (|plan| nest(plan, [(8, 256), (8, 16)]), BOUNDS),
        (|plan| plan.local_bytes = 0, "field `to` of `copy` in `step` is out of bounds"),
        (|plan| plan.homes[Y].memory = Memory::Arena(2304), "variable `y` is out of bounds"),
        (|plan| plan.homes[Z].bytes -= 4, "the selector added at"),
        (|plan| stream(plan, 4, 0), "field `to` of `stream` in `step` is out of bounds"),
        (|plan| stream(plan, 0, 52), "field `from` of `stream` in `step` is out of bounds"),
        (|plan| span(plan, ROWS).offset += 2, UNSUITED),
        (|plan| span(plan, ROWS).space = Space::Variable(Z + 1), UNSUITED),
        (|plan| nest(plan, [(8, 128), (7, 16)]), UNSUITED),
        (|plan| span(plan, SLICE).count -= 1, UNSUITED),
        (|plan| span(plan, SLICE).access = AccessMap::with_reach(1), UNSUITED),
        (|plan| span(plan, ROWS).access = AccessMap::Split { rate: 2, reach: 0 }, UNSUITED),
        (
            |plan| {
                (span(plan, ROWS).access, span(plan, ROWS).count) = (AccessMap::with_reach(1), 65)
            },
            UNSUITED,
        ),
        (
            |plan| {
                (span(plan, SLICE).access, span(plan, SLICE).count) =
                    (AccessMap::with_reach(13), 77)
            },
            "field `slice` of `Idle` in `step` is out of bounds",
        ),
        (|plan| span(plan, ROWS).size = 2, UNSUITED),
        (|plan| span(plan, ROWS).plane = Box::new([Loop { count: 4, stride: 4 }]), UNSUITED),
        (|plan| grid(plan, 5, 4), UNSUITED),
        (|plan| grid(plan, 4, 2), UNSUITED),
        (|plan| grid(plan, 4, 0), ALIAS),
        (|plan| grid(plan, 4, -4), BOUNDS),
        (|plan| grid(plan, 4, 1024), BOUNDS),
        (|plan| span(plan, SLICE).access = steps(2, 0), UNSUITED),
        (|plan| stepped_grid(plan, 0, 0), UNSUITED),
        (|plan| stepped_grid(plan, 2, 1), UNSUITED),
        (|plan| stepped_grid(plan, usize::MAX / 2, 0), UNSUITED),
        (
            |plan| {
                stepped_grid(plan, 2, 0);
                span(plan, ROWS).count = 128
            },
            BOUNDS,
        ),
        (
            |plan| {
                grid(plan, 4, 4);
                idle(plan).lattice = None
            },
            "has a lattice that is not its own",
        ),
        (|plan| parts(plan, 0..63), UNSUITED),
        (|plan| parts(plan, 0..64), BOUNDS),
        (
            |plan| (plan.homes[Y].memory, plan.homes[Y].bytes) = (Memory::Windows(0..1024), 0),
            BOUNDS,
        ),
        (|plan| span(plan, SCALAR).count = 0, UNSUITED),
        (|plan| idle(plan).bindings[STATE] = Binding::State(Arc::new(1.0_f64)), UNSUITED),
        (|plan| idle(plan).bindings.truncate(3), "not bound"),
        (|plan| idle(plan).grain_units = usize::MAX, "too many units"),
        (|plan| first(plan).tasks[3] = Task::Part { group: 0, grains: 48..65 }, "past its group"),
        (|plan| first(plan).tasks[0] = Task::Whole { groups: 0..2 }, "past its group"),
        (|plan| first(plan).ends[1] += 1, "misdealt"),
        (|plan| first(plan).groups[0].order = blocks_of(0), "a block is empty"),
        (|plan| plan.shared_bytes += 4, "misaligned"),
        (|plan| plan.homes[X].memory = Memory::Arena(4), "misaligned"),
        (|plan| constant(plan, Y, 1024), "field `rows` of `Idle` in `step` writes a constant"),
        (|plan| constant(plan, X, 252), "variable `x` is out of bounds"),
        (
            |plan| {
                constant(plan, X, 256);
                stream(plan, 0, 0)
            },
            "field `to` of `stream` in `step` writes a constant",
        ),
        (|plan| plan.programs[0].push(Flow::Step(PhaseId::new(2))), "phase 2 does not exist"),
    ];
    verify(good_plan()).unwrap();
    for (number, (break_it, fault)) in breaks.iter().enumerate() {
        let mut plan = good_plan();
        break_it(&mut plan);
        let refusal = verify(plan).map_or_else(|error| error.to_string(), |_| "accepted".into());
        assert!(refusal.contains(fault), "break {number}: {refusal}");
    }
}

#[test]
fn a_loan_must_suit_every_use_of_its_variable() {
    let outcome = |plan: Plan, variable, address, bytes, is_mutable| {
        let loan = Loan {
            variable,
            base: Base(std::ptr::without_provenance_mut(address)),
            bytes,
            is_mutable,
        };
        let outcome = verify(plan).unwrap().verify_loans(0, &mut [loan]);
        outcome.map_or_else(|error| error.to_string(), |()| "accepted".into())
    };
    assert_eq!(outcome(good_plan(), X, 4, 256, false), "accepted");
    assert_eq!(outcome(good_plan(), Z, 1, 1024, true), "accepted");
    assert!(outcome(good_plan(), X, 2, 256, true).contains("aligned to 4"));
    assert!(outcome(good_plan(), X, 4, 252, true).contains("is not its size"));
    assert!(outcome(good_plan(), Z, 4, 1024, false).contains("writes it, in phase 1"));

    // A wrong compiler has the plan write `x`, which the program only reads.
    let mistakes: [fn(&mut Plan); 3] = [
        |plan| {
            first(plan).groups[0].calls.remove(0);
            stream(plan, 0, 0)
        },
        |plan| table(plan, X, 4, 1),
        |plan| first(plan).groups[0].calls[0].bindings.reverse(),
    ];
    for mistake in mistakes {
        let mut plan = good_plan();
        span(&mut plan, SCALAR).space = Space::Variable(Z);
        mistake(&mut plan);
        assert!(
            outcome(plan, X, 4, 256, false)
                .contains("`x` is bound as an input, but the program writes it")
        );
    }
}

/// Two strips copy `x` to a window on `y`, that to a window on `z`, and that back to `x`.
fn wavefront() -> Plan {
    let copy = |sides: [VariableId; 2]| {
        let bindings = sides.map(|side| dense(Space::Variable(side), true, 64, 1));
        call(Kernel::Copy(ElementType::of::<u32>()), "copy", 1, bindings.into())
    };
    let window = |variable, local| Window {
        variable,
        local,
        bytes: 64,
        period: 256,
        start: 0,
        ticks: 16,
        advance: 64,
        carry: 0,
        legs: 0..3,
    };
    let strip = |start: usize| Strip {
        legs: (0..3)
            .map(|call| Leg { call, units: start..start + 32, front: start as isize })
            .collect(),
        ticks: 32,
        windows: vec![window(Y, 0), window(Z, 64)],
        prefetches: Vec::new(),
    };
    let group = Group {
        order: Order::Strips(vec![strip(0), strip(32)]),
        ..Group::new([[X, Y], [Y, Z], [Z, X]].map(copy).into(), 2, 1)
    };
    let tasks = (0..2).map(|at| Task::Part { group: 0, grains: at..at + 1 }).collect();
    let mut plan =
        Plan { local_bytes: 128, programs: vec![vec![Flow::Step(PhaseId::new(0))]], ..good_plan() };
    plan.phases =
        index_vec![Phase { tasks, ends: vec![1, 2], ..Phase::new(vec![group], Barrier::Control) }];
    for (variable, bytes) in [(Y, 0..256), (Z, 256..512)] {
        (plan.homes[variable].memory, plan.homes[variable].bytes) = (Memory::Windows(bytes), 0);
    }
    plan
}

#[test]
fn broken_strips_are_refused() {
    const UNFIT: &str = "strip 1 has a window that does not fit";
    type Break = fn(&mut Strip);
    let breaks: &[(Break, &str)] = &[
        (|strip| strip.legs[0].units.start -= 1, "writes what task 1 touches"),
        (|strip| strip.legs[1].units.end += 1, "runs past its call"),
        (|strip| strip.legs[1].call = 3, "runs past its call"),
        (|strip| strip.windows.truncate(1), "lacks a window"),
        (|strip| strip.windows[1].local = 0, "overlap"),
        (|strip| strip.windows[1].bytes += 1, UNFIT),
        (|strip| strip.windows[0].local = 4, UNFIT),
        (|strip| strip.windows[0].period = 192, UNFIT),
        (|strip| strip.windows[0].ticks = 0, UNFIT),
        (|strip| strip.windows[0].variable = X, UNFIT),
        (|strip| strip.windows.reverse(), UNFIT),
    ];
    verify(wavefront()).unwrap();
    for (number, (break_it, fault)) in breaks.iter().enumerate() {
        let mut plan = wavefront();
        let Order::Strips(strips) = &mut first(&mut plan).groups[0].order else { panic!() };
        break_it(&mut strips[1]);
        let refusal = verify(plan).map_or_else(|error| error.to_string(), |_| "accepted".into());
        assert!(refusal.contains(fault), "break {number}: {refusal}");
    }
}

/// The first task reads the two ends of each row of `y`, around a hole. The second writes what lies between.
fn panels() -> Plan {
    const PANEL: &Signature = &Signature {
        fields: &[
            field("x", Direction::Input, Form::Point),
            field("out", Direction::Output, Form::Point),
        ],
        each: Some(Each { point_rank: 2 }),
        ..*IDLE
    };
    let columns = |variable, columns: std::ops::Range<usize>, hole: Option<Hole>| {
        let Binding::Span(all) = dense(Space::Variable(variable), true, 64, 4) else { panic!() };
        let plane = Box::new([Loop { count: columns.len(), stride: 4 }]);
        let (offset, width) = (4 * columns.start, columns.len());
        Binding::Span(Span { offset, width, plane, hole: hole.map(Box::new), ..all })
    };
    let group = |bindings| {
        let mut call = call(Kernel::Vertex(PANEL), "Panel", 1, bindings);
        let lattice = Lattice::new(PANEL, &[], Domain(vec![0..64, 0..4]), None, true);
        call.lattice = lattice.ok().map(Arc::new);
        let leg = |units| Leg { call: 0, units, front: 0 };
        let strip = |units| Strip {
            legs: vec![leg(units)],
            ticks: 64,
            windows: vec![],
            prefetches: vec![],
        };
        let order = Order::Strips(vec![strip(0..32), strip(32..64)]);
        Group { order, multiple: 2, ..Group::new(vec![call], 2, 1) }
    };
    let mut plan = good_plan();
    first(&mut plan).groups = vec![
        group(vec![columns(Y, 0..4, Some(Hole { at: 0, turns: 1..3 })), columns(Z, 0..1, None)]),
        group(vec![columns(Z, 1..3, None), columns(Y, 1..3, None)]),
    ];
    first(&mut plan).tasks = vec![Task::Whole { groups: 0..1 }, Task::Whole { groups: 1..2 }];
    first(&mut plan).ends = vec![1, 2];
    plan
}

#[test]
fn broken_panels_are_refused() {
    const RACE: &str = "touches through";
    const UNSUITED: &str = "does not suit it";
    fn set_hole(group: &mut Group, field: usize, at: usize, turns: std::ops::Range<usize>) {
        let Binding::Span(span) = &mut group.calls[0].bindings[field] else { panic!() };
        span.hole = Some(Box::new(Hole { at, turns }));
    }
    type Break = fn(&mut [Group]);
    let breaks: &[(Break, &str)] = &[
        (|groups| set_hole(&mut groups[0], 0, 0, 1..2), RACE),
        (|groups| set_hole(&mut groups[0], 0, 0, 2..3), RACE),
        (|groups| set_hole(&mut groups[0], 0, 0, 0..3), UNSUITED),
        (|groups| set_hole(&mut groups[0], 0, 0, 1..4), UNSUITED),
        (|groups| set_hole(&mut groups[0], 0, 1, 1..3), UNSUITED),
        (
            |groups| {
                groups[0].calls[0].bindings.reverse();
                set_hole(&mut groups[0], 1, 0, 1..3)
            },
            UNSUITED,
        ),
        (|groups| groups[1].calls[0].bindings[1] = groups[0].calls[0].bindings[1].clone(), RACE),
        (|groups| groups[1].multiple = 0, "has no panels"),
    ];
    verify(panels()).unwrap();
    for (number, (break_it, fault)) in breaks.iter().enumerate() {
        let mut plan = panels();
        break_it(&mut first(&mut plan).groups);
        let refusal = verify(plan).map_or_else(|error| error.to_string(), |_| "accepted".into());
        assert!(refusal.contains(fault), "break {number}: {refusal}");
    }
}

#[test]
fn broken_exchanges_are_refused() {
    let outcome = |mistake: fn(&mut Plan, &mut Exchange)| {
        let mut plan = Plan { ranks: Some(Ranks { own: 0, count: 2, tiles: 2 }), ..good_plan() };
        let message = |runs| vec![Message { rank: 1, runs }];
        let (sends, receives) =
            (message(vec![(X, 0..8), (Y, 0..8)]), message(vec![(Y, 8..16), (Y, 1000..1024)]));
        let mut exchange = Exchange { sends, receives, ..Exchange::default() };
        mistake(&mut plan, &mut exchange);
        plan.programs[0].push(Flow::Repeat(2, vec![Flow::Exchange(exchange.into())]));
        verify(plan).map_or_else(|error| error.to_string(), |_| "accepted".into())
    };
    assert_eq!(outcome(|_, _| {}), "accepted");
    assert!(
        outcome(|_, exchange| exchange.receives[0].runs[1].1.end += 1)
            .contains("exchange 0 is out of bounds")
    );
    assert!(outcome(|_, exchange| exchange.sends[0].runs[0].1.end = 257).contains("out of bounds"));
    assert!(outcome(|_, exchange| exchange.sends[0].runs[1].1.end = 9).contains("also uses"));
    assert!(outcome(|_, exchange| exchange.receives[0].runs[1].1.start = 15).contains("also uses"));
    assert!(outcome(|plan, _| constant(plan, X, 256)).contains("not in the arena"));
    assert!(outcome(|_, exchange| exchange.sends[0].rank = 2).contains("no other rank"));
    assert!(outcome(|plan, _| plan.ranks = None).contains("no other rank"));
}
