//! Each test starts itself again under `mpiexec`, as the ranks of a job.

#[path = "../../tests/runtime/dice.rs"]
#[allow(dead_code, reason = "the runtime's tests use the rest")]
mod dice;
#[path = "../../tests/runtime/fixtures.rs"]
#[allow(dead_code, reason = "the runtime's tests use the rest")]
mod fixtures;
#[path = "../../tests/runtime/random/mod.rs"]
#[allow(dead_code, reason = "the runtime's tests use the rest")]
mod random;

use std::env;
use std::process::Command;
use std::thread;
use std::time::Duration;

use fixtures::*;
use tilewright::prelude::*;
use tilewright_mpi::Cluster;
use tilewright_mpi::mpi::topology::{Color, SimpleCommunicator};
use tilewright_mpi::mpi::{self, Threading, traits::*};

const INSIDE: &str = "TILEWRIGHT_TEST_IS_A_RANK";
/// A job that fails takes about two, and far more on a busy machine.
const SECONDS_TO_FAIL: u32 = 30;

/// Runs `rank` as a job of each size. Returns whether each succeeded, and what it printed.
fn jobs(sizes: &[usize], seconds: u32, rank: impl FnOnce() -> Result<()>) -> Vec<(bool, String)> {
    if env::var_os(INSIDE).is_some() {
        rank().unwrap();
        println!("a rank has finished");
        return Vec::new();
    }
    let job = |size: &usize| {
        let output = Command::new("timeout")
            .args([&seconds.to_string(), "mpiexec", "-n", &size.to_string()])
            .arg(env::current_exe().unwrap())
            .args(["--exact", std::thread::current().name().unwrap(), "--nocapture"])
            .env(INSIDE, "1")
            .output()
            .expect("`timeout` should be installed");
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert_ne!(output.status.code(), Some(124), "{size} ranks hung:\n{text}");
        (output.status.success(), text)
    };
    sizes.iter().map(job).collect()
}

fn on_ranks(sizes: &[usize], rank: impl FnOnce() -> Result<()>) {
    for ((succeeded, text), &size) in jobs(sizes, 300, rank).into_iter().zip(sizes) {
        let finished = text.matches("a rank has finished").count();
        assert!(succeeded && finished == size, "on {size} ranks:\n{text}");
    }
}

/// Each turn moves `x` on by a third, so that every rank waits for another.
fn rolling(turns: usize) -> Result<(Graph, Program, Tensor<u32>)> {
    let mut graph = host();
    let x = graph.variable::<u32>("x", [3 << 16])?;
    let refuse = spread(&mut graph, Refuse { value: u32::MAX, x: x.clone() });
    let turn = Program::sequence([refuse, Program::copy(&x.roll(0, 1 << 16)?, &x)?]);
    Ok((graph, Program::repeat(turns, turn), x))
}

#[test]
fn random_programs_give_the_bits_of_one_process() {
    on_ranks(&[1, 2, 3, 5], || {
        let cluster = Cluster::init()?;
        dice::for_seeds(30, |dice| {
            let case = random::Case::for_a_cluster(dice);
            let (expected, _) = case.run(Options::default().optimize(false).threads(1));
            let (results, plan) = case.run(random::any_options(dice)(cluster.options()));
            assert!(results == expected, "{:?}\n{plan}", results.err());
        });
        Ok(())
    });
}

#[test]
fn a_failure_on_one_rank_is_the_error_of_all_and_the_engine_goes_on() {
    on_ranks(&[3], || {
        let (cluster, (graph, program, x)) = (Cluster::init()?, rolling(3)?);
        let mut engine = Engine::compile_with(&graph, &program, cluster.options())?;
        engine.write(&x.index(x.len() - 1)?, &[u32::MAX])?;
        assert_mentions(engine.run().unwrap_err(), &["found 4294967295"]);
        engine.write(&x, &counting(x.len()))?;
        engine.run()?;
        assert!(engine.read(&x)? == counting(x.len()));
        Ok(())
    });
}

#[test]
fn ranks_that_differ_get_an_error_when_compiling() {
    on_ranks(&[3], || {
        let cluster = Cluster::init()?;
        let (graph, program, _) = rolling(2 + cluster.rank() / 2)?;
        let error = Engine::compile_with(&graph, &program, cluster.options()).unwrap_err();
        assert_mentions(error, &["did not all compile the same"]);
        Ok(())
    });
}

#[test]
fn a_rank_that_returns_early_gives_the_others_an_error() {
    on_ranks(&[3], || {
        let (cluster, (graph, program, _)) = (Cluster::init()?, rolling(3)?);
        let mut engine = Engine::compile_with(&graph, &program, cluster.options())?;
        if cluster.rank() != 1 {
            assert_mentions(engine.run().unwrap_err(), &["rank 1 has left"]);
        }
        Ok(())
    });
}

fn assert_the_job_ends(die: fn()) {
    let outcomes = jobs(&[3], SECONDS_TO_FAIL, || {
        let (cluster, (graph, program, _)) = (Cluster::init()?, rolling(usize::MAX)?);
        let mut engine = Engine::compile_with(&graph, &program, cluster.options())?;
        if cluster.rank() == 1 {
            println!("a rank is about to die");
            die();
        }
        engine.run()
    });
    for (succeeded, text) in outcomes {
        assert!(!succeeded && text.contains("about to die"), "{text}");
    }
}

#[test]
fn the_job_ends_if_a_rank_panics() {
    assert_the_job_ends(|| panic!("on the host"));
}

#[test]
fn the_job_ends_if_a_rank_exits() {
    assert_the_job_ends(|| std::process::exit(3));
}

#[test]
fn the_job_ends_if_a_rank_panics_while_the_others_are_outside_mpi() {
    let outcomes = jobs(&[3], SECONDS_TO_FAIL, || {
        let cluster = Cluster::init()?;
        assert!(cluster.rank() != 1, "a rank is about to die");
        loop {
            thread::sleep(Duration::from_secs(1));
        }
    });
    for (succeeded, text) in outcomes {
        assert!(!succeeded && text.contains("about to die"), "{text}");
    }
}

#[test]
fn an_error_is_printed_while_the_others_wait_in_their_own_barrier() {
    let outcomes = jobs(&[3], SECONDS_TO_FAIL, || {
        let cluster = Cluster::init()?;
        if cluster.rank() == 1 {
            host().constant("too short", [2], &[1u32])?;
        }
        SimpleCommunicator::world().barrier();
        Ok(())
    });
    for (succeeded, text) in outcomes {
        assert!(!succeeded && text.contains("too short"), "{text}");
    }
}

#[test]
fn a_rank_may_finish_long_before_the_others() {
    on_ranks(&[3], || {
        let cluster = Cluster::init()?;
        if cluster.rank() == 0 {
            thread::sleep(Duration::from_secs(2));
        }
        Ok(())
    });
}

#[test]
fn clusters_may_be_dropped_in_any_order() {
    on_ranks(&[2], || {
        let first = Cluster::init()?;
        let second = Cluster::from_communicator(&SimpleCommunicator::world())?;
        drop(if first.rank() == 0 { [first, second] } else { [second, first] });
        Ok(())
    });
}

#[test]
fn an_application_may_finalise_before_the_others_have_left() {
    on_ranks(&[2], || {
        let universe = mpi::initialize().unwrap();
        let cluster = Cluster::from_communicator(&universe.world())?;
        thread::sleep(Duration::from_secs(2 * cluster.rank() as u64));
        Ok(())
    });
}

#[test]
fn a_funneled_mpi_is_not_called_from_another_thread() {
    on_ranks(&[2], || {
        let (_universe, level) = mpi::initialize_with_threading(Threading::Funneled).unwrap();
        assert_eq!(level, Threading::Funneled);
        let join = || Cluster::from_communicator(&SimpleCommunicator::world());
        let error = thread::spawn(join).join().unwrap().unwrap_err();
        assert_mentions(error, &["only from the thread that started it"]);
        join().map(drop)
    });
}

#[test]
fn an_mpi_of_a_single_thread_gets_no_workers() {
    on_ranks(&[1], || {
        let universe = mpi::initialize().unwrap();
        let (cluster, (graph, program, _)) =
            (Cluster::from_communicator(&universe.world())?, rolling(1)?);
        assert_eq!(Engine::compile_with(&graph, &program, cluster.options())?.threads(), 1);
        Ok(())
    });
}

#[test]
fn an_application_can_lend_its_own_communicators() {
    on_ranks(&[4], || {
        let universe = mpi::initialize().unwrap();
        assert_mentions(Cluster::init().unwrap_err(), &["only once"]);
        let (world, rank) = (universe.world(), universe.world().rank());
        let half = world.split_by_color(Color::with_value(rank % 2)).unwrap();
        let cluster = Cluster::from_communicator(&half)?;
        assert_eq!((cluster.rank(), cluster.ranks()), (rank as usize / 2, 2));

        let turns = 1 + rank as usize % 2;
        let (graph, program, x) = rolling(turns)?;
        let mut engine = Engine::compile_with(&graph, &program, cluster.options())?;
        engine.write(&x, &counting(x.len()))?;
        engine.run()?;
        assert_eq!(engine.read(&x)?[turns << 16], 0);

        let elsewhere = std::thread::scope(|scope| scope.spawn(|| engine.run()).join().unwrap());
        assert_mentions(elsewhere.unwrap_err(), &["only from the thread"]);
        drop((half, universe));
        assert_mentions(engine.run().unwrap_err(), &["has been finalised"]);
        Ok(())
    });
}
