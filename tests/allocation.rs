//! After its first run the runtime allocates nothing. This is the binary's only test, since the
//! allocator counts every thread.
#![allow(unsafe_code, reason = "a global allocator")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tilewright::prelude::*;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, SeqCst);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn later_runs_allocate_nothing() -> Result<()> {
    let (mut graph, mut body) = (Graph::new(Target::host()), Program::default());
    let (data, index) =
        (graph.variable::<f16>("data", [256, 256])?, graph.variable::<i32>("index", [256, 256])?);
    let (scale, flag) =
        (graph.constant("scale", [], &[0.5])?, graph.constant("flag", [], &[1_u8])?);
    let picked = ops::gather_last_dim(
        &mut graph,
        &mut body,
        &data.permute([1, 0])?,
        &index,
        OutOfRange::Error,
    )?;
    let scaled = ops::scalar_multiply(&mut graph, &mut body, &picked.slice(1, 1..)?, &scale, 0.0)?;
    let sums = ops::gather_last_dim_grad(
        &mut graph,
        &mut body,
        &scaled,
        &index.slice(1, 1..)?,
        256,
        OutOfRange::Wrap,
    )?;
    body.push(Program::copy(&sums.reverse(0)?, &data)?);
    let program = Program::repeat(2, Program::if_else(&flag, body, Program::sync())?);

    for (threads, profile) in [(1, false), (2, false), (8, false), (2, true)] {
        let mut engine = Engine::compile_with(
            &graph,
            &program,
            Options::default().threads(threads).profile(profile),
        )?;
        let mut own = vec![f16::ONE; data.len()];
        engine.bind().output(&data, &mut own).run()?;
        let before = ALLOCATIONS.load(SeqCst);
        for _ in 0..3 {
            engine.slice_mut(&index)?[0] = 1;
            engine.run()?;
            engine.bind().output(&data, &mut own).run()?;
            engine.read_into(&data, &mut own)?;
        }
        assert_eq!(ALLOCATIONS.load(SeqCst), before, "on {threads} threads");
    }
    Ok(())
}
