//! `tune`, and the hints that it chooses between.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tilewright::Tuning;
use tilewright::prelude::*;

use crate::dice::for_seeds;
use crate::fixtures::*;
use crate::random::Case;

const BRIEFLY: Duration = Duration::from_millis(40);

/// A tuning for an engine's graph, with these words.
fn hinted(engine: &mut Engine, words: &str) -> Tuning {
    format!("{} {words}", engine.tune(Duration::ZERO).unwrap()).parse().unwrap()
}

#[test]
fn any_hints_give_the_same_bits() {
    let knobs =
        ["wavefronts", "threads", "tick", "depth", "panels", "block", "streaming", "prefetching"];
    let mut changed = 0;
    for_seeds(150, |dice| {
        let case = Case::for_a_cluster(dice);
        let options = Options::default().threads(dice.pick(&[1, 2, 5]));
        let options = options.cache_bytes(dice.pick(&[16, 64, 200]));
        let (expected, usual_plan) = case.run(options.clone());
        let words =
            knobs.map(|knob| format!("0.{knob}={}", dice.pick(&[-2, -1, 0, 0, 0, 1, 1, 3])));
        let engine =
            &mut Engine::compile_with(&case.graph, &case.program, options.clone()).unwrap();
        let (found, plan) = case.run(options.tuning(hinted(engine, &words.join(" "))));
        assert!(found == expected, "{words:?}\n{plan}");
        changed += usize::from(plan != usual_plan);
    });
    assert!(changed >= 50, "{changed}");
}

#[test]
fn tuning_changes_no_variable_no_slice_and_no_later_result() {
    for_seeds(40, |dice| {
        let Case { graph, program, variables, all, values } = Case::for_a_cluster(dice);
        let options =
            Options::default().threads(dice.pick(&[1, 3])).cache_bytes(dice.pick(&[16, 64]));
        let options = options.profile(dice.one_in(4));
        let is_bound = dice.one_in(2);
        let outcome = |time: Option<Duration>| {
            let mut engine = Engine::compile_with(&graph, &program, options.clone()).unwrap();
            engine.write(&all, &values).unwrap();
            let mut own =
                Vec::from_iter(values[..variables[0].len()].iter().map(|value| value ^ 1));
            let mut seen = Vec::new();
            for round in 0..3 {
                let run = engine.bind();
                let run = if is_bound { run.output(&variables[0], &mut own) } else { run };
                match time {
                    // Whether a trial fails or not, the data are kept.
                    Some(time) if round == 0 => drop(run.tune(time)),
                    _ if round == 0 => drop(run),
                    _ if run.run().is_err() => break,
                    _ => {}
                }
                seen.push((engine.read(&all).unwrap(), own.clone()));
            }
            seen
        };
        assert!(outcome(Some(BRIEFLY)) == outcome(None));
    });
}

#[vertex(split(x, out))]
fn slow_to_begin(x: Input<[u32]>, out: Output<[u32]>) {
    std::thread::sleep(Duration::from_micros(200));
    out.copy_from_slice(x);
}

/// Nothing that the compiler can see tells it that these calls should be few.
#[test]
fn a_better_plan_is_found_kept_and_given_back() -> Result<()> {
    let mut graph = host();
    let (x, y) = (graph.variable("x", [1 << 13])?, graph.variable("y", [1 << 13])?);
    let t = graph.temporary("t", [1 << 13])?;
    let program = Program::sequence([
        spread(&mut graph, SlowToBegin { x: x.clone(), out: t.clone() }),
        spread(&mut graph, Times { factor: 3, x: t, out: y.clone() }),
    ]);
    let options = Options::default().threads(1).cache_bytes(4096).profile(true);
    let mut engine = Engine::compile_with(&graph, &program, options.clone())?;
    let untuned = engine.listing();
    engine.write(&x, &counting(1 << 13))?;
    let text = engine.tune(Duration::from_secs(60))?.to_string();
    assert_mentions(&text, &["0.block=+"]);
    assert_eq!(engine.read(&y)?, [0; 1 << 13]);
    engine.run()?;
    assert_eq!((engine.read(&y)?[5], engine.profile()?.runs()), (3 * counting(6)[5], 1));

    let given_back = |options: Options, text: &str| -> Result<String> {
        Ok(Engine::compile_with(&graph, &program, options.tuning(text.parse()?))?.listing())
    };
    assert_ne!(engine.listing(), untuned);
    assert_eq!(given_back(options.clone(), &text)?, engine.listing());
    let from_a_later_release = format!("\u{feff}{text} 0.novelty=+1 7.tick=-1 0.depth=+99\r\n");
    assert_eq!(given_back(options.clone(), &from_a_later_release)?, engine.listing());
    let elsewhere = options.threads(2);
    let stale = given_back(elsewhere.clone(), &text)?;
    assert_eq!(stale, Engine::compile_with(&graph, &program, elsewhere)?.listing());
    assert_mentions("block=1".parse::<Tuning>().unwrap_err(), &["not the text of a `Tuning`"]);
    Ok(())
}

#[test]
fn hints_are_for_one_program() -> Result<()> {
    let (graph, program) = plate(Target::host(), [512, 16], 8)?;
    let (programs, options) =
        ([program.clone(), program], Options::default().threads(2).cache_bytes(512));
    let tuning =
        hinted(&mut Engine::compile_many(&graph, &programs, options.clone())?, "1.wavefronts=-1");
    let plan = Engine::compile_many(&graph, &programs, options.tuning(tuning))?.explain();
    let (first, second) = plan.split_once("program 1").unwrap();
    assert_mentions(first, &["one wavefront blocked in time"]);
    assert_mentions(second, &["not blocked in time: `tune` found it slower"]);
    Ok(())
}

#[vertex(split(x))]
fn wears_out(x: InOut<[u32]>) -> Result<(), String> {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    x.fill(9);
    if CALLS.fetch_add(1, Relaxed) == 1 { Err("worn out".into()) } else { Ok(()) }
}

#[test]
fn a_failure_or_a_cancellation_keeps_the_data_and_the_plan() -> Result<()> {
    let mut graph = host();
    let x = graph.variable("x", [4096])?;
    let program = spread(&mut graph, WearsOut { x: x.clone() });
    let mut engine = Engine::compile_with(&graph, &program, Options::default().cache_bytes(64))?;
    let plan = engine.listing();
    assert_mentions(engine.tune(Duration::MAX).unwrap_err(), &["worn out"]);
    engine.cancel_handle().cancel();
    assert_eq!(engine.tune(Duration::MAX).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!((engine.read(&x)?, engine.listing()), (vec![0; 4096], plan));
    assert_mentions(engine.tune_program(1, BRIEFLY).unwrap_err(), &["no program 1"]);
    assert_mentions(engine.bind().input(&x, &[0; 4096]).tune(BRIEFLY).unwrap_err(), &["writes it"]);
    engine.run()?;
    assert_eq!(engine.read(&x)?, [9; 4096]);
    Ok(())
}

#[test]
fn a_trial_that_would_never_end_is_cut_short() -> Result<()> {
    let mut graph = host();
    let (goes_on, x) = (graph.variable::<u32>("goes on", [])?, graph.variable("x", [64])?);
    let body = spread(&mut graph, AddOne { x: x.clone() });
    let mut engine =
        Engine::compile(&graph, &Program::repeat_while(Program::default(), &goes_on, body)?)?;
    engine.write(&goes_on, &[1])?;
    engine.tune(BRIEFLY)?;
    engine.write(&goes_on, &[0])?;
    engine.run()?;
    assert_eq!(engine.read(&x)?, [0; 64]);
    Ok(())
}

#[test]
fn ranks_keep_their_plans() -> Result<()> {
    let (graph, program) = plate(Target::host(), [512, 16], 8)?;
    let tunings = Options::default().threads(1).on_ranks(2, |_, options| {
        let mut engine = Engine::compile_with(&graph, &program, options).unwrap();
        (engine.tune(Duration::MAX).unwrap(), engine.run().is_ok())
    });
    assert_eq!(tunings, vec![(Tuning::default(), true); 2]);
    Ok(())
}
