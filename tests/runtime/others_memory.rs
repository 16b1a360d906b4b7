//! `constant_shared`, `input`, and elements that are viewed from bytes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tilewright::prelude::*;
use tilewright::{bytes_of, elements_of, elements_of_mut};

use crate::fixtures::*;

/// It gives a shorter slice each time that it is asked.
struct Fickle(Arc<[u32]>, AtomicUsize);

impl AsRef<[u32]> for Fickle {
    fn as_ref(&self) -> &[u32] {
        &self.0[self.1.fetch_add(1, Relaxed)..]
    }
}

#[test]
fn a_shared_constant_is_asked_once_never_copied_and_outlives_its_graph() -> Result<()> {
    let values: Arc<[u32]> = counting(1001).into();
    let mut graph = host();
    let x = graph.constant_shared("x", [1000], Fickle(values.clone(), 1.into()))?;
    let out = graph.variable("out", [1000])?;
    let program = spread(&mut graph, Times { factor: 1, x: x.clone(), out: out.clone() });
    let mut engine = Engine::compile(&graph, &program)?;
    assert_mentions(
        graph.constant_shared("short", [2], [1]).unwrap_err(),
        &["needs 2 values, not 1"],
    );
    assert_mentions(Engine::compile(&graph, &Program::copy(&out, &x)?).unwrap_err(), &["constant"]);
    drop(graph);
    engine.run()?;
    assert_eq!(
        (engine.slice(&out)?, engine.slice(&x)?.as_ptr()),
        (&values[1..], values[1..].as_ptr())
    );
    drop(engine);
    assert_eq!(Arc::strong_count(&values), 1);
    Ok(())
}

struct OddWords(Vec<u32>);

impl AsRef<[[u8; 4]]> for OddWords {
    fn as_ref(&self) -> &[[u8; 4]] {
        bytes_of(&self.0)[1..9].as_chunks().0
    }
}

#[test]
fn a_shared_constant_is_not_reinterpreted_beyond_its_alignment() -> Result<()> {
    let mut graph = host();
    let x = graph.constant_shared("words", [2], OddWords(vec![0; 3]))?.reinterpret::<u32>()?;
    let out = graph.variable("out", [2])?;
    let program = spread(&mut graph, Times { factor: 1, x: x.clone(), out });
    assert_mentions(
        Engine::compile(&graph, &program).unwrap_err(),
        &["`words`", "aligned to 4 bytes"],
    );
    assert_mentions(
        Engine::compile(&graph, &Program::default())?.slice(&x).unwrap_err(),
        &["aligned"],
    );
    Ok(())
}

#[test]
fn an_input_has_no_memory_and_must_be_bound() -> Result<()> {
    let mut graph = host();
    let (x, out) = (graph.input("x", [3])?, graph.input("out", [3])?);
    let (flag, _vast) = (graph.input::<u32>("flag", [])?, graph.input::<u8>("vast", [1 << 50])?);
    let step = spread(&mut graph, Times { factor: 2, x: x.reverse(0)?, out: out.clone() });
    let programs = [
        step,
        Program::if_else(&flag, Program::default(), Program::default())?,
        Program::default(),
    ];
    let mut engine = Engine::compile_many(&graph, &programs, Options::default())?;
    let mut values = [0; 3];
    engine.bind().input(&x, &[1, 2, 3]).output(&out, &mut values).tune(Duration::from_millis(9))?;
    engine.bind().input(&x, &[1, 2, 3]).output(&out, &mut values).run()?;
    assert_eq!(values, [6, 4, 2]);
    engine.run_program(2)?;

    let refusals = [
        ("x", engine.run().unwrap_err()),
        ("flag", engine.run_program(1).unwrap_err()),
        ("out", engine.bind().input(&x, &[1, 2, 3]).run().unwrap_err()),
        ("out", engine.bind().input(&x, &[1, 2, 3]).tune(Duration::MAX).unwrap_err()),
        ("x", engine.read(&x).unwrap_err()),
        ("x", engine.write(&x, &values).unwrap_err()),
        ("x", engine.slice(&x).unwrap_err()),
    ];
    for (name, error) in refusals {
        assert_mentions(error, &[&format!("`{name}` has no memory of its own")]);
    }
    Options::default().on_ranks(2, |_, options| {
        assert_mentions(
            Engine::compile_many(&graph, &programs, options).unwrap_err(),
            &["a cluster cannot"],
        );
    });
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn a_bound_table_may_be_larger_than_the_memory() -> Result<()> {
    const SHAPE: [usize; 2] = [1 << 31, 256];
    let mapping = memmap2::MmapOptions::new()
        .len(SHAPE[0] * SHAPE[1] * 4)
        .no_reserve_swap()
        .map_anon()
        .unwrap();
    let values = elements_of::<u32>(&mapping)?;
    for is_input in [false, true] {
        let (mut graph, mut program) = (host(), Program::default());
        let table =
            if is_input { graph.input("table", SHAPE)? } else { graph.variable("table", SHAPE)? };
        let index = graph.constant("index", [2], &[7_i64, (1 << 31) - 1])?;
        let rows = ops::gather(&mut graph, &mut program, &table, &index, 0, OutOfRange::Error)?;
        graph.keep(&rows)?;
        let mut engine = Engine::compile(&graph, &program)?;
        engine.slice_mut(&rows)?.fill(9);
        engine.bind().input(&table, values).run()?;
        assert_eq!(engine.read(&rows)?, [0; 512]);
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, tilewright::Element)]
#[repr(C)]
struct Block<const N: usize> {
    scale: f16,
    values: [i8; N],
}

#[test]
fn blocks_of_any_size_are_viewed_from_aligned_bytes() -> Result<()> {
    let blocks = [1, 2].map(|at| Block { scale: f16::ONE, values: [at; 6] });
    let bytes = bytes_of(&blocks);
    assert_eq!(elements_of::<Block<6>>(&bytes[8..])?, &blocks[1..]);
    assert_eq!(elements_of::<Block<2>>(bytes)?[2], Block { scale: f16::ONE, values: [2; 2] });
    assert_eq!(elements_of::<Block<6>>(&bytes[1..1])?, []);
    assert_mentions(elements_of::<Block<6>>(&bytes[1..9]).unwrap_err(), &["aligned to 2 bytes"]);
    assert_mentions(
        elements_of::<Block<6>>(&bytes[2..]).unwrap_err(),
        &["14 bytes are not a whole number of `Block<6>`"],
    );
    let mut plain = [0; 4];
    elements_of_mut::<[u8; 2]>(&mut plain)?[1] = [5, 6];
    assert_eq!(plain, [0, 0, 5, 6]);

    let mut graph = host();
    let x = graph.constant("x", [2], &blocks)?;
    assert_eq!(
        Engine::compile(&graph, &Program::default())?.read(&x.reverse(0)?)?,
        [blocks[1], blocks[0]]
    );
    Ok(())
}

#[test]
fn the_profile_totals_each_vertex_type_and_each_scope() -> Result<()> {
    let (mut graph, mut program) = (host(), Program::default());
    let x = graph.variable("x", [100])?;
    for layer in ["first", "second"] {
        graph.with_scope(layer, |graph| {
            ops::spread(graph, &mut program, "v1.5", SetTo { value: 1, out: x.clone() })?;
            graph.with_scope("inner", |graph| {
                ops::spread(graph, &mut program, "add", AddOne { x: x.clone() })
            })
        })?;
    }
    let mut engine = Engine::compile_with(&graph, &program, Options::default().profile(true))?;
    engine.run()?;
    let profile = engine.profile()?;
    let bytes = |totals: &[tilewright::profile::GroupProfile]| {
        assert!(totals.is_sorted_by(|a, b| a.time >= b.time));
        let mut bytes =
            Vec::from_iter(totals.iter().map(|total| format!("{} {}", total.name, total.bytes)));
        bytes.sort();
        bytes
    };
    assert_eq!(bytes(profile.vertex_types()), ["AddOne 1600", "SetTo 800"]);
    assert_eq!(
        bytes(profile.scopes()),
        ["first 1200", "first.inner 800", "second 1200", "second.inner 800"]
    );
    assert_mentions(&profile, &["Vertex types", "Scopes"]);
    assert_mentions(profile.to_html(), &["Vertex types", "second.inner"]);
    Ok(())
}
