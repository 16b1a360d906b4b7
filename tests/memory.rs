//! How much memory programs take, each measured in a process of its own.
#![cfg(target_os = "linux")]

#[path = "runtime/fixtures.rs"]
#[expect(dead_code, reason = "the runtime's tests use the rest")]
mod fixtures;
#[macro_use]
#[path = "runtime/isolated.rs"]
mod isolated;

use tilewright::prelude::*;

use crate::fixtures::*;

/// A line of the process's status, in MiB.
fn status(key: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    line.split_whitespace().next().unwrap().parse::<usize>().unwrap() >> 10
}

fn resident() -> usize {
    status("VmRSS:")
}

isolated! {
    fn bound_variables_take_no_memory_of_the_engines() -> Result<()> {
        const LEN: usize = 16 << 20;
        let (xs, mut ys) = (vec![1; LEN], vec![2; LEN]);
        let (before, mut graph) = (resident(), host());
        let (x, y) = (graph.variable("x", [LEN])?, graph.variable("y", [LEN])?);
        let (a, b) = (graph.temporary("a", [LEN])?, graph.temporary("b", [LEN])?);
        let steps = [(&x, &a), (&a, &b), (&b, &y)]
            .map(|(x, out)| spread(&mut graph, Times { factor: 2, x: x.clone(), out: out.clone() }));
        let mut engine = Engine::compile(&graph, &Program::sequence(steps))?;
        engine.bind().input(&x, &xs).output(&y, &mut ys).run()?;
        assert!(ys[LEN - 1] == 8 && resident() < before + 8, "{before} to {} MiB", resident());
        Ok(())
    }

    fn a_sparsely_used_table_is_small_without_huge_pages() -> Result<()> {
        let (before, mut graph, mut program) = (resident(), host(), Program::default());
        let table = graph.variable::<f32>("table", [1 << 19, 1 << 10])?;
        let index = graph.constant("index", [2000], &Vec::from_iter((0..2000).map(|at| at * 262)))?;
        let updates = graph.constant("one", [1, 1], &[1.0])?.broadcast(0, 2000)?.broadcast(1, 1 << 10)?;
        ops::update_add(&mut graph, &mut program, &table, &index, &updates, OutOfRange::Error)?;
        let mut engine = Engine::compile_with(&graph, &program, Options::default().huge_pages(false))?;
        engine.run()?;
        assert!(engine.slice(&table.index(262)?)?[5] == 1.0 && resident() < before + 200, "{before} to {} MiB", resident());
        Ok(())
    }

    fn a_constant_past_the_limit_is_refused() -> Result<()> {
        let values = vec![0_u8; 600 << 20];
        let limit = libc::rlimit { rlim_cur: (status("VmSize:") as u64 + 300) << 20, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it only reads `limit`.
        #[allow(unsafe_code)]
        let outcome = unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) };
        assert_eq!((outcome, host().constant("weights", [values.len()], &values).unwrap_err().kind()), (0, ErrorKind::Resource));
        Ok(())
    }

    fn engines_of_one_graph_hold_its_weights_once() -> Result<()> {
        const LEN: usize = 64 << 20;
        let (before, mut graph) = (resident(), host());
        let weights = graph.constant("weights", [LEN >> 10, 1 << 10], &vec![1; LEN])?;
        let (x, sum) = (weights.slice(1, ..1)?, graph.variable("sum", [])?);
        let program = alone(&mut graph, Total { x, sum: sum.clone() });
        let engines = [(); 4].map(|()| ran(&graph, &program));
        drop(graph);
        assert!(engines.iter().all(|engine| engine.read(&sum).unwrap() == [1 << 16]));
        assert!((250..290).contains(&(resident() - before)), "{before} to {} MiB", resident());
        Ok(())
    }
}
