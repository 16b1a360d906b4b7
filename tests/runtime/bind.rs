//! Runs on the caller's own slices.

use tilewright::prelude::*;

use crate::fixtures::*;

const LEN: usize = 1024;

/// `y = 3 * x`, through a temporary, unless `x` holds a 7. With tiny caches it is cut and streamed.
fn tripler() -> Result<(Engine, Tensor<u32>, Tensor<u32>)> {
    let mut graph = host();
    let (x, y) = (graph.variable("x", [LEN])?, graph.variable("y", [LEN])?);
    let t = graph.temporary("t", [LEN])?;
    let program = Program::sequence([
        spread(&mut graph, Refuse { value: 7, x: x.clone() }),
        spread(&mut graph, Times { factor: 3, x: x.clone(), out: t.clone() }),
        Program::copy(&t, &y)?,
    ]);
    let engine =
        Engine::compile_with(&graph, &program, Options::default().threads(3).cache_bytes(8))?;
    assert_mentions(engine.explain(), &["streamed past the cache: `y`"]);
    Ok((engine, x, y))
}

#[test]
fn slices_at_any_offset_stand_in_for_one_run() -> Result<()> {
    let (mut engine, x, y) = tripler()?;
    engine.write(&x, &[5; LEN])?;
    for offset in 0..17 {
        let (xs, mut ys) = (vec![2; LEN + 16], vec![9; LEN + 17]);
        let bound = engine.bind().input(&x.reshape([32, 32])?, &xs[16 - offset..][..LEN]);
        bound.output(&y, &mut ys[offset..][..LEN]).run()?;
        assert_eq!(ys, [vec![9; offset], vec![6; LEN], vec![9; 17 - offset]].concat());
    }
    assert_eq!((engine.read(&x)?, engine.read(&y)?), (vec![5; LEN], vec![0; LEN]));
    engine.run()?;
    let mut last = [0; 2];
    engine.read_into(&y.slice(0, LEN - 2..)?.reverse(0)?, &mut last)?;
    assert_eq!(last, [15, 15]);
    assert_mentions(engine.read_into(&y, &mut last).unwrap_err(), &["1024", "not 2"]);
    Ok(())
}

#[test]
fn mistakes_are_refused_before_anything_runs() -> Result<()> {
    let (mut engine, x, y) = tripler()?;
    let (xs, mut ys) = ([1; LEN], [9; LEN]);
    let foreign = host().variable("x", [LEN])?;
    for (view, len, words) in [
        (x.clone(), LEN - 1, "not 1023"),
        (x.slice(0, 1..)?, LEN - 1, "only a whole variable"),
        (x.reverse(0)?, LEN, "only a whole variable"),
        (y.clone(), LEN, "`y` is bound twice"),
        (foreign, LEN, "another graph"),
    ] {
        let refusal = engine.bind().output(&y, &mut ys).input(&view, &xs[..len]).run().unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::Invalid);
        assert_mentions(refusal, &[words]);
    }
    assert_mentions(engine.bind().input(&y, &xs).run().unwrap_err(), &["the program writes it"]);
    assert_mentions(engine.bind().run_program(1).unwrap_err(), &["no program 1"]);
    assert_eq!(ys, [9; LEN]);
    Ok(())
}

#[test]
fn only_the_program_that_runs_decides_what_may_be_an_input() -> Result<()> {
    let mut graph = host();
    let (x, y) = (graph.variable::<u32>("x", [2])?, graph.variable("y", [2])?);
    let (constant, temporary) = (graph.constant("c", [2], &[1, 2])?, graph.temporary("t", [2])?);
    let programs = [Program::copy(&x, &y)?, Program::copy(&y, &x)?];
    let mut engine = Engine::compile_many(&graph, &programs, Options::default())?;
    engine.bind().input(&y, &[3, 4]).run_program(1)?;
    assert_eq!(engine.read(&x)?, [3, 4]);
    assert!(engine.bind().input(&y, &[3, 4]).run_program(0).is_err());
    assert_mentions(engine.bind().input(&constant, &[0, 0]).run().unwrap_err(), &["a constant"]);
    assert_mentions(engine.bind().input(&temporary, &[0, 0]).run().unwrap_err(), &["graph.keep"]);
    Ok(())
}

#[test]
fn a_slice_must_be_aligned_for_what_it_is_reinterpreted_as() -> Result<()> {
    let mut graph = host();
    let bytes = graph.variable::<[u8; 4]>("bytes", [2])?;
    let program = spread(&mut graph, AddOne { x: bytes.reinterpret()? });
    let (mut engine, mut room) = (Engine::compile(&graph, &program)?, [0_u8; 12]);
    let run = |at: usize| engine.bind().output(&bytes, room[at..at + 8].as_chunks_mut().0).run();
    assert_eq!((0..4).map(run).filter(Result::is_ok).count(), 1);
    Ok(())
}

#[test]
fn no_slice_outlives_a_failed_cancelled_or_forgotten_run() -> Result<()> {
    let (mut engine, x, y) = tripler()?;
    engine.write(&x, &[1; LEN])?;
    for way in 0..3 {
        let (xs, mut ys) = (vec![7; LEN], vec![0; LEN]);
        (way == 1).then(|| engine.cancel_handle().cancel());
        let bound = engine.bind().input(&x, &xs).output(&y, &mut ys);
        match way {
            0 => assert_eq!(bound.run().unwrap_err().kind(), ErrorKind::Run),
            1 => assert_eq!(bound.run().unwrap_err().kind(), ErrorKind::Cancelled),
            _ => std::mem::forget(bound),
        }
        drop((xs, ys));
        engine.write(&y, &[0; LEN])?;
        if way == 2 {
            engine.bind().run()?
        } else {
            engine.run()?
        }
        assert_eq!(engine.read(&y)?, [3; LEN]);
    }
    Ok(())
}

/// Any access outside a slice, or any write to the input, is a fault here.
#[test]
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "mappings, as applications have them")]
fn slices_may_be_read_only_and_end_at_unmapped_pages() -> Result<()> {
    const PAGE: usize = 64 << 10;
    fn between_guards(len: usize, at_end: bool, protection: i32) -> *mut [f32] {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the slice lies in the middle page of a new mapping, which is never unmapped.
        unsafe {
            let page = libc::mmap(std::ptr::null_mut(), 3 * PAGE, 0, flags, -1, 0).byte_add(PAGE);
            assert_eq!(libc::mprotect(page, PAGE, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = page.cast::<f32>().add(if at_end { PAGE / 4 - len } else { 0 });
            let values = std::ptr::slice_from_raw_parts_mut(start, len);
            (*values).fill(1.5);
            assert_eq!(libc::mprotect(page, PAGE, protection), 0);
            values
        }
    }
    for (side, level) in [1, 3, 33]
        .into_iter()
        .flat_map(|side| SimdLevel::available().into_iter().map(move |level| (side, level)))
    {
        let (mut graph, mut program) = (host(), Program::default());
        let x = graph.variable::<f32>("x", [side, side])?;
        let index = graph.constant("index", [side, side], &vec![side as i32 - 1; side * side])?;
        let picked = ops::gather_last_dim(&mut graph, &mut program, &x, &index, OutOfRange::Error)?;
        let sum = ops::add(&mut graph, &mut program, &picked, &x.permute([1, 0])?)?;
        let y = ops::mul(&mut graph, &mut program, &sum, &x)?;
        graph.keep(&y)?;
        let options = Options::default().simd(level).cache_bytes(4);
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        for at_end in [false, true] {
            let xs = between_guards(x.len(), at_end, libc::PROT_READ);
            let ys = between_guards(x.len(), at_end, libc::PROT_READ | libc::PROT_WRITE);
            // SAFETY: each is the only way to its mapping.
            let (xs, ys) = unsafe { (&*xs, &mut *ys) };
            engine.bind().input(&x, xs).output(&y, ys).run()?;
            assert!(ys.iter().all(|&y| y == 4.5));
        }
    }
    Ok(())
}
