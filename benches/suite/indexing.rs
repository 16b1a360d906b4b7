//! The ops that move whole rows by run-time values.

use rayon::prelude::*;
use tilewright::ops::{GatherDims, Sequences, StashForm};
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::data::{uniform, values, zipf};
use crate::harness::{Case, Runner, Setup};
use crate::peer::by_rows;

const WORDS: usize = 50_257;
const WIDTH: usize = 768;
const ROW_BYTES: usize = WIDTH * size_of::<f32>();
const POLICY: OutOfRange = OutOfRange::Error;

type Indices = fn(usize, usize) -> Vec<i32>;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for rows in [64, 8192] {
        for (name, indices) in [("uniform", uniform as Indices), ("Zipf", zipf)] {
            cases.push(look_up(
                &format!("embedding look-up, {rows} rows, {name}"),
                rows,
                WIDTH,
                indices,
            ));
            cases.push(update(&format!("update_add, {rows} rows, {name}"), rows, WIDTH, indices));
        }
        cases.extend([other_gathers(rows), sequences(rows), restore(rows), stash(rows)]);
    }
    let small_update = |words| move || update_add(words, 64, WIDTH, uniform).uncompared();
    cases.push(
        Case::new("update_add of 64 rows, by table size", 3 * 64 * ROW_BYTES)
            .with("ours", small_update(WORDS))
            .with("10x the table", small_update(10 * WORDS)),
    );
    for (rows, width) in [(1_000_000, 7), (50_000, 100), (1000, 4099)] {
        cases.push(look_up(
            &format!("odd embedding look-up, {rows} rows of {width}"),
            rows,
            width,
            uniform,
        ));
        cases.push(update(
            &format!("odd update_add, {rows} rows of {width}"),
            rows,
            width,
            uniform,
        ));
    }
    cases
}

fn table(setup: &mut Setup, rows: usize, width: usize) -> Result<Tensor<f32>> {
    setup.input([rows, width], values(rows * width))
}

type Gather = fn(&mut Graph, &mut Program, &Tensor<f32>, &Tensor<i32>) -> Result<Tensor<f32>>;

fn gather(rows: usize, width: usize, indices: Indices, op: Gather) -> impl FnOnce() -> Runner {
    move || {
        Runner::ours(|setup| {
            let (table, index) =
                (table(setup, WORDS, width)?, setup.input([rows, 1], indices(rows, WORDS))?);
            op(&mut setup.graph, &mut setup.program, &table, &index)
        })
    }
}

const TAKE: Gather =
    |graph, program, table, index| ops::gather(graph, program, table, index, 0, POLICY);

fn copy_rows(rows: usize, width: usize, indices: Indices) -> impl FnOnce() -> Runner {
    move || {
        let (table, index) = (values::<f32>(WORDS * width), indices(rows, WORDS));
        Runner::peer(vec![0.0; rows * width], move |out| {
            by_rows(
                out,
                width,
                #[inline(always)]
                |row, out| out.copy_from_slice(&table[index[row] as usize * width..][..width]),
            );
        })
    }
}

fn look_up(name: &str, rows: usize, width: usize, indices: Indices) -> Case {
    Case::new(name, 8 * rows * width)
        .with("ours", gather(rows, width, indices, TAKE))
        .with("rayon", copy_rows(rows, width, indices))
        .with_copy()
}

fn other_gathers(rows: usize) -> Case {
    let slices: Gather = |graph, program, table, index| {
        ops::gather_slices(graph, program, table, index, &[1], POLICY)
    };
    let multi: Gather = |graph, program, table, index| {
        ops::multi_slice(graph, program, table, index, &[0], &[1], POLICY)
    };
    let xla: Gather = |graph, program, table, index| {
        let dims = GatherDims::new(1)
            .offset_dims([1])
            .sizes([1, WIDTH])
            .collapsed_dims([0])
            .start_index_map([0]);
        ops::gather_xla(graph, program, table, index, &dims, POLICY)
    };
    Case::new(format!("gather_slices, {rows} rows"), 2 * rows * ROW_BYTES)
        .with("ours", gather(rows, WIDTH, uniform, slices))
        .with("multi_slice", gather(rows, WIDTH, uniform, multi))
        .with("gather_xla", gather(rows, WIDTH, uniform, xla))
        .with("rayon", copy_rows(rows, WIDTH, uniform))
        .with_copy()
}

fn update_add(words: usize, rows: usize, width: usize, indices: Indices) -> Runner {
    Runner::ours(|setup| {
        let (base, updates) = (table(setup, words, width)?, table(setup, rows, width)?);
        let index = setup.input([rows], indices(rows, words))?;
        ops::update_add(&mut setup.graph, &mut setup.program, &base, &index, &updates, POLICY)
            .map(|()| base)
    })
}

/// Each of the peer's threads owns a range of the table, and reads all the indices.
fn update(name: &str, rows: usize, width: usize, indices: Indices) -> Case {
    let peer = move || {
        let (updates, index) = (values::<f32>(rows * width), indices(rows, WORDS));
        let owned = WORDS.div_ceil(rayon::current_num_threads());
        Runner::peer(values(WORDS * width), move |base: &mut [f32]| {
            base.par_chunks_mut(owned * width).enumerate().for_each(|(part, base)| {
                dispatch!(Level::new(), _ => for (update, &row) in updates.chunks(width).zip(&index) {
                    let row = (row as usize).wrapping_sub(part * owned);
                    if row < owned {
                        for (sum, update) in base[row * width..].iter_mut().zip(update) {
                            *sum += update;
                        }
                    }
                });
            });
        })
    };
    Case::new(name, 12 * rows * width)
        .with("ours", move || update_add(WORDS, rows, width, indices))
        .with("rayon", peer)
        .with_copy()
}

/// Runs of 1 to 31 rows, put in the opposite order.
fn sequences(rows: usize) -> Case {
    let lengths = move || -> Vec<i32> {
        uniform(rows / 32, 31).into_iter().flat_map(|len| [len + 1, 31 - len]).collect()
    };
    let peer = move || {
        let (src, lengths) = (values::<f32>(rows * WIDTH), lengths());
        Runner::peer(src.clone(), move |mut dst| {
            let mut src = &src[..];
            let run = |&len: &i32| {
                let len = len as usize * WIDTH;
                src.split_off(..len).zip(dst.split_off_mut(dst.len() - len..))
            };
            let runs: Vec<_> = lengths.iter().filter_map(run).collect();
            runs.into_par_iter().for_each(|(from, to)| to.copy_from_slice(from));
        })
    };
    let lists = move |setup: &mut Setup| -> Result<[Tensor<i32>; 3]> {
        let lengths = lengths();
        let ends =
            lengths.iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len) + len));
        let (from, to) =
            ends.zip(&lengths).map(|(end, len)| (end - len, rows as i32 - end)).unzip();
        let shape = [lengths.len()];
        Ok([setup.input(shape, lengths)?, setup.input(shape, from)?, setup.input(shape, to)?])
    };
    let slice = move || {
        Runner::ours(|setup| {
            let (src, dst, [lengths, from, to]) =
                (table(setup, rows, WIDTH)?, table(setup, rows, WIDTH)?, lists(setup)?);
            ops::sequence_slice(
                &mut setup.graph,
                &mut setup.program,
                &src,
                &dst,
                &lengths,
                &from,
                &to,
                false,
            )
            .map(|()| dst)
        })
    };
    let unpack_and_pack = move || {
        Runner::ours(|setup| {
            let (src, [lengths, from, to]) = (table(setup, rows, WIDTH)?, lists(setup)?);
            let (from, to) = (Sequences::new(&from, &lengths)?, Sequences::new(&to, &lengths)?);
            let Setup { graph, program, .. } = setup;
            ops::packed_data_block(graph, program, &to, rows, 4, |graph, body, batch| {
                batch.unpack(graph, body, &src, &from, 31)
            })
        })
    };
    Case::new(format!("sequence_slice, {rows} rows"), 2 * rows * ROW_BYTES)
        .with("ours", slice)
        .with("packed_data_block", unpack_and_pack)
        .with("rayon", peer)
        .with_copy()
}

/// Runs `op` on a ring of one slot, so that it moves the same bytes as the copy does.
fn ring(
    rows: usize,
    op: impl FnOnce(&mut Setup, &Tensor<f32>, &Tensor<u32>) -> Result<Tensor<f32>>,
) -> impl FnOnce() -> Runner {
    move || {
        Runner::ours(|setup| {
            let (ring, counter) =
                (table(setup, rows, WIDTH)?.expand(0)?, setup.graph.variable("counter", [1])?);
            op(setup, &ring, &counter)
        })
    }
}

fn restore(rows: usize) -> Case {
    let form = |form| {
        ring(rows, move |Setup { graph, program, .. }, ring, counter| {
            ops::restore(graph, program, ring, counter, form)
        })
    };
    let slice = ring(rows, |Setup { graph, program, .. }, ring, at| {
        ops::dynamic_slice(graph, program, ring, at, &[0], &[1], POLICY)
    });
    Case::new(format!("restore, {rows} rows"), 2 * rows * ROW_BYTES)
        .with("ours", form(StashForm::Dynamic))
        .with("by switch", form(StashForm::Switch))
        .with("dynamic_slice", slice)
        .with_copy()
}

fn stash(rows: usize) -> Case {
    let form = |form: Option<StashForm>| {
        ring(rows, move |setup, ring, counter| {
            let x = table(setup, rows, WIDTH)?;
            let Setup { graph, program, .. } = setup;
            match form {
                Some(form) => ops::stash(graph, program, ring, counter, &x, form)?,
                None => {
                    ops::dynamic_update(graph, program, ring, &x.expand(0)?, counter, &[0], POLICY)?
                }
            }
            Ok(ring.clone())
        })
    };
    Case::new(format!("stash, {rows} rows"), 2 * rows * ROW_BYTES)
        .with("ours", form(Some(StashForm::Dynamic)))
        .with("by switch", form(Some(StashForm::Switch)))
        .with("dynamic_update", form(None))
        .with_copy()
}
