//! Small programs and their whole plans, on a made-up machine. Any change to a plan shows here.
//!
//! After a change that is meant: `INSTA_UPDATE=always cargo test --test runtime listings`, and
//! then read the difference in `snapshots/`.

use tilewright::__private::Hardware;
use tilewright::prelude::*;
use tilewright::{Border, Near};

use crate::fixtures::*;

/// Its caches are small, so that small programs meet every rule.
const SMALL_CACHES: Hardware = Hardware {
    cpus: 4,
    cpus_per_core: 1,
    cpus_per_last_level: 4,
    caches: [4 << 10, 32 << 10, 256 << 10],
};
const LEN: usize = 1 << 14;

fn record(name: &str, options: Options, build: impl FnOnce(&mut Graph) -> Result<Vec<Program>>) {
    let mut graph = Graph::new(Target::new(8, 2).unwrap());
    let program = Program::sequence(build(&mut graph).unwrap());
    let engine = Engine::compile_for(SMALL_CACHES, &graph, &[program], options).unwrap();
    compare(name, engine.listing());
}

fn compare(name: &str, listing: String) {
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!(name, listing);
    });
}

macro_rules! listings {
    ($($name:ident $(with $options:expr)? => $build:expr;)*) => {$(
        #[test]
        fn $name() {
            record(stringify!($name), [Options::default() $(, $options)?].last().unwrap().clone(), $build);
        }
    )*};
}

/// The middle rank of three, which fetches one wide halo for a whole loop.
#[test]
fn exchanges() {
    let listings = Options::default().on_ranks(3, |_, options| {
        let mut graph = Graph::new(Target::new(3, 2)?);
        let (a, b) = (graph.variable::<u32>("a", [96, 64])?, graph.variable("b", [96, 64])?);
        let body = [times(&mut graph, &a.roll(0, 1)?, &b), Program::swap(&a, &b)?];
        let mut program = Program::repeat(4, Program::sequence(body));
        let sum = ops::sum(&mut graph, &mut program, &a.flatten(), 0)?;
        graph.keep(&sum)?;
        Engine::compile_for(SMALL_CACHES, &graph, &[program], options)
            .map(|engine| engine.listing())
    });
    compare("exchanges", listings[1].clone().unwrap());
}

fn times(graph: &mut Graph, x: &Tensor<u32>, out: &Tensor<u32>) -> Program {
    spread(graph, Times { factor: 3, x: x.clone(), out: out.clone() })
}

#[vertex(each)]
fn neighbours(x: Input<Near<u32, 2>>, out: Output<u32>) {
    *out = x[[-1, 0]] ^ x[[0, -1]] ^ x[[0, 1]];
}

fn add_one(graph: &mut Graph, x: &Tensor<u32>) -> Program {
    spread(graph, AddOne { x: x.clone() })
}

/// `x` to `y` through two temporaries, with `between` after each of the first two steps.
fn chain(graph: &mut Graph, len: usize, between: Program) -> Result<Vec<Program>> {
    let (x, y) = (graph.variable("x", [len])?, graph.variable("y", [len])?);
    let (a, b) = (graph.temporary("a", [len])?, graph.temporary("b", [len])?);
    let [first, second, third] =
        [(&x, &a), (&a, &b), (&b, &y)].map(|(x, out)| times(graph, x, out));
    Ok(vec![first, between.clone(), second, between, third])
}

/// One step of four hand-placed vertices, whose factors are `factor(tile)`.
fn by_hand(graph: &mut Graph, factor: fn(u32) -> u32) -> Result<Vec<Program>> {
    let (x, t) = (graph.variable("x", [4, LEN / 4])?, graph.temporary("t", [4, LEN / 4])?);
    let set = graph.compute_set("by hand");
    for tile in 0..4 {
        let (x, out) = (x.index(tile)?, t.index(tile)?);
        graph.add_vertex(set, tile, Times { factor: factor(tile as u32), x, out })?;
    }
    Ok(vec![Program::execute(set), times(graph, &t, &x)])
}

fn row_totals(graph: &mut Graph, x: RowList<u32>) -> Result<Program> {
    let out = graph.variable("totals", [x.len()])?;
    Ok(spread(graph, RowTotals { x, out }))
}

listings! {
    one_vertex => |graph| {
        let x = graph.variable("x", [LEN])?;
        Ok(vec![add_one(graph, &x)])
    };
    small_and_empty_steps => |graph| {
        let (x, y) = (graph.variable("x", [40])?, graph.variable("y", [40])?);
        Ok(vec![Program::copy(&x, &y)?, Program::sync(), add_one(graph, &x.slice(0, ..0)?)])
    };
    fused_chain => |graph| chain(graph, LEN, Program::default());
    prime_length => |graph| chain(graph, 10_007, Program::default());
    streamed_output => |graph| chain(graph, 16 * LEN, Program::default());
    temporaries_share_memory => |graph| {
        Ok([chain(graph, LEN, Program::sync())?, chain(graph, LEN, Program::sync())?].concat())
    };
    one_thread with Options::default().threads(1) => |graph| chain(graph, LEN, Program::default());
    unoptimised with Options::default().optimize(false) => |graph| chain(graph, LEN, Program::default());
    checked with Options::default().check(true) => |graph| chain(graph, LEN, Program::default());
    joined_pieces => |graph| by_hand(graph, |_| 2);
    unjoined_pieces => |graph| by_hand(graph, |tile| tile);
    rows_fuse_with_elements => |graph| {
        let (x, t) = (graph.variable("x", [LEN])?, graph.temporary("t", [256, LEN / 256])?);
        Ok(vec![times(graph, &x, &t), row_totals(graph, t.rows())?])
    };
    shifted_view => |graph| {
        let (x, y) = (graph.variable("x", [LEN])?, graph.variable("y", [LEN - 1])?);
        Ok(vec![add_one(graph, &x), times(graph, &x.slice(0, 1..)?, &y)])
    };
    staged_fields => |graph| {
        let (x, sum) = (graph.variable("x", [LEN])?, graph.variable("sum", [])?);
        let whole = alone(graph, Total { x: x.step_by(0, 2)?, sum });
        Ok(vec![add_one(graph, &x.reverse(0)?), whole])
    };
    overlapping_copy => |graph| {
        let x = graph.variable::<u32>("x", [LEN])?;
        Ok(vec![Program::copy(&x.slice(0, 1..)?, &x.slice(0, ..LEN - 1)?)?])
    };
    transposing_copy => |graph| {
        let (x, y) = (graph.variable::<u32>("x", [512, 512])?, graph.variable("y", [512, 512])?);
        Ok(vec![Program::copy(&x.permute([1, 0])?, &y)?])
    };
    spaced_rows => |graph| {
        let x = graph.variable::<u32>("x", [16, 16, 64])?;
        let ragged = (0..5).map(|row| x.flatten().slice(0, 64 * row..65 * row)).collect::<Result<_>>()?;
        let lists = [x.slice(2, ..60)?.rows(), x.slice(1, 1..)?.rows(), ragged];
        lists.into_iter().map(|rows| row_totals(graph, rows)).collect()
    };
    loops => |graph| {
        let x = graph.variable("x", [LEN])?;
        let step = add_one(graph, &x);
        let synced = Program::sequence([step.clone(), Program::sync()]);
        let nested = Program::repeat(5, Program::repeat(3, step.clone()));
        let trivial = [Program::repeat(0, step.clone()), Program::repeat(1, step)];
        let empty = Program::repeat(9, Program::sync());
        Ok([vec![nested, Program::repeat(7, synced), empty], trivial.into()].concat())
    };
    blocked_in_time => |graph| {
        let (a, b) = (graph.variable::<u32>("a", [512, 64])?, graph.variable("b", [512, 64])?);
        let t = graph.temporary("t", [512, 64])?;
        let body = [times(graph, &a, &t), Program::copy(&t.roll(0, 1)?, &b)?, Program::swap(&a, &b)?];
        Ok(vec![Program::repeat(4, Program::sequence(body))])
    };
    stencils_at_a_point => |graph| {
        let (x, program) = (graph.variable::<u32>("x", [2048, 64])?, &mut Program::default());
        let t = Neighbours::op(graph, program, x.permute([1, 0])?.grid().border(Border::Clamp))?;
        let out = Neighbours::op(graph, program, t)?;
        graph.keep(out.tensor()).map(|()| vec![program.clone()])
    };
    branches => |graph| {
        let (x, t) = (graph.variable("x", [LEN])?, graph.temporary("t", [LEN])?);
        let sum = graph.temporary("sum", [])?;
        let condition = alone(graph, Total { x: t.clone(), sum: sum.clone() });
        let (before, body) = (times(graph, &x, &t), add_one(graph, &t));
        let branch = Program::if_else(&sum, add_one(graph, &x), Program::default())?;
        Ok(vec![before, Program::repeat_while(condition, &sum, body)?, branch])
    };
    look_up_and_gradient => |graph| {
        let (table, program) = (graph.variable::<f32>("table", [100, 64])?, &mut Program::default());
        let index = graph.constant("index", [256], &[1_i32; 256])?;
        let rows = ops::gather(graph, program, &table, &index, 0, OutOfRange::Error)?;
        ops::update_add(graph, program, &table, &index, &rows, OutOfRange::Error)?;
        Ok(vec![program.clone()])
    };
    product_and_sum => |graph| {
        let (a, program) = (graph.variable::<f32>("a", [256, 32])?, &mut Program::default());
        let product = ops::matmul(graph, program, &a, &a.permute([1, 0])?)?;
        let squares = ops::mul(graph, program, &product, &product)?;
        let sums = ops::sum(graph, program, &squares, 1)?;
        graph.keep(&sums).map(|()| vec![program.clone()])
    };
}
