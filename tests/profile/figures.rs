//! The counts that runs record.

use std::time::Duration;

use tilewright::prelude::*;

use crate::{Blend, Bump, after_one_run, profiling, spread};

fn bytes_of(profile: &Profile, step: &str) -> u64 {
    let own = profile.vertices().iter().filter(|work| work.staged_field.is_none());
    own.filter(|work| &*work.step == step).map(|work| work.bytes).sum()
}

#[test]
fn asking_for_a_profile_that_is_off_gives_the_remedy() -> Result<()> {
    let mut engine = Engine::compile(&Graph::new(Target::ipu_mk2()), &Program::default())?;
    engine.reset_profile();
    assert_eq!(
        engine.profile().unwrap_err().to_string(),
        "this engine does not record a profile
help: compile it with `Options::default().profile(true)`"
    );
    Ok(())
}

#[test]
fn bytes_do_not_depend_on_cutting_or_fusing() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (x, table) = (graph.variable("x", [4096])?, graph.variable("table", [100])?);
    let (vast, out) = (graph.variable("vast", [1 << 20])?, graph.variable("out", [4096])?);
    let program = Program::sequence([
        spread(&mut graph, "blend", Blend { x: x.clone(), table, out: out.clone() })?,
        spread(&mut graph, "bump", Bump { x: out.clone() })?,
        spread(&mut graph, "look up", Blend { x: out, table: vast, out: x })?,
    ]);
    let fused = profiling(3).cache_bytes(256);
    for (options, phases) in
        [(fused, 1), (profiling(1).optimize(false), 3), (profiling(2).check(true), 3)]
    {
        let profile = after_one_run(&graph, &program, options)?;
        let bytes = ["blend", "bump", "look up"].map(|step| bytes_of(&profile, step));
        assert_eq!(bytes, [2 * 16384 + 400, 2 * 16384, 4 * 16384]);
        assert_eq!((profile.phases().len(), profile.phases()[0].steps.len()), (phases, 3 / phases));
        assert!(phases > 1 || profile.vertices().iter().all(|work| work.calls > 3));

        let in_calls: Duration = profile.vertices().iter().map(|work| work.time).sum();
        assert!(in_calls <= profile.threads().iter().map(|thread| thread.busy).sum());
        assert!(profile.threads().iter().all(|thread| thread.busy + thread.idle == profile.time()));
        for phase in profile.phases() {
            assert!(phase.barrier_wait <= phase.time && (0.33..=1.0).contains(&phase.balance));
        }
    }
    Ok(())
}

#[test]
fn a_field_that_is_not_contiguous_shows_as_staged() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let x = graph.variable("x", [200])?.step_by(0, 2)?;
    let program = spread(&mut graph, "bump", Bump { x })?;
    let profile = after_one_run(&graph, &program, profiling(1))?;
    assert_eq!((profile.staged_bytes(), bytes_of(&profile, "bump")), (800, 800));
    assert!(profile.to_string().contains("staging `x` of Bump"), "{profile}");
    Ok(())
}

#[test]
fn runs_add_up_until_a_reset() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let x = graph.variable("x", [10])?;
    let first = spread(&mut graph, "first", Bump { x: x.clone() })?;
    let second = spread(&mut graph, "second", Bump { x })?;
    let mut engine = Engine::compile_many(&graph, &[first, second], profiling(2))?;
    let figures = |engine: &Engine| {
        let profile = engine.profile().unwrap();
        (profile.runs(), bytes_of(&profile, "first"), bytes_of(&profile, "second"))
    };
    [0, 1, 0].into_iter().try_for_each(|program| engine.run_program(program))?;
    assert_eq!(figures(&engine), (3, 160, 80));
    engine.reset_profile();
    assert_eq!((figures(&engine), engine.profile()?.time()), ((0, 0, 0), Duration::ZERO));
    engine.run_program(1)?;
    assert_eq!(figures(&engine), (1, 0, 80));
    Ok(())
}

#[test]
fn a_million_steps_give_exact_totals_and_a_short_timeline() -> Result<()> {
    let mut graph = Graph::new(Target::new(1, 1)?);
    let x = graph.variable("x", [1])?;
    let body = Program::sequence([spread(&mut graph, "bump", Bump { x })?, Program::sync()]);
    let mut engine = Engine::compile_with(&graph, &Program::repeat(1_000_000, body), profiling(2))?;
    engine.run()?;

    let profile = engine.profile()?;
    assert_eq!((profile.phases()[0].runs, bytes_of(&profile, "bump")), (1_000_000, 8_000_000));
    assert!(profile.timeline_is_cut());
    serde_json::from_str::<serde_json::Value>(&profile.to_chrome_trace()).unwrap();
    for report in [profile.to_string(), profile.to_chrome_trace(), profile.to_html()] {
        assert!(report.len() < 5 << 20 && report.contains("The timeline was cut short"));
    }
    engine.reset_profile();
    assert!(!engine.profile()?.timeline_is_cut());
    Ok(())
}
