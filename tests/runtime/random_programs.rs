//! Random programs must give the bits of `optimize(false)` on one thread, however they are run.

use tilewright::prelude::*;

use crate::dice::for_seeds;
use crate::fixtures::host;
use crate::random::programs::{LEN, generate};
use crate::random::{Case, any_options, points};

#[test]
fn optimised_runs_give_the_bits_of_the_plain_one() {
    let features = [
        "calls fused",
        "shrunk",
        "streamed",
        "inside its tasks",
        "staged",
        "differently",
        " total",
        "at the barrier",
    ];
    let (mut seen, mut failures) = (features.map(|_| 0), 0);
    for_seeds(300, |dice| {
        let Case { graph, program, variables, all, values } = generate(dice, host());

        let mut outcome = |options: Options, bound: &[usize]| {
            let mut engine = Engine::compile_with(&graph, &program, options).unwrap();
            engine.write(&all, &values).unwrap();
            let plan = engine.explain();
            (0..features.len()).for_each(|at| seen[at] += usize::from(plan.contains(features[at])));
            // Each is its own allocation, for AddressSanitizer to guard.
            let mut own: Vec<Vec<u32>> =
                bound.iter().map(|at| values[at * LEN..][..LEN].into()).collect();
            for _ in 0..2 {
                let loans = bound.iter().zip(&mut own);
                let run =
                    loans.fold(engine.bind(), |run, (&at, own)| run.output(&variables[at], own));
                run.run().map_err(|error| error.kind())?;
            }
            let mut results = engine.read(&all).unwrap();
            for (&at, own) in bound.iter().zip(&own) {
                assert_eq!(results[at * LEN..][..LEN], values[at * LEN..][..LEN]);
                results[at * LEN..][..LEN].copy_from_slice(own);
            }
            Ok::<_, ErrorKind>(results)
        };
        let expected = outcome(Options::default().optimize(false).threads(1), &[]);
        failures += usize::from(expected.is_err());
        for threads in [1, 2, 3, 8] {
            let cache = dice.pick(&[1, 1, 16, 50, 200, 32768]);
            let options =
                Options::default().threads(threads).cache_bytes(cache).optimize(!dice.one_in(10));
            let bound: Vec<_> = (0..4).filter(|_| dice.one_in(3)).collect();
            assert_eq!(outcome(options.clone(), &bound), expected, "{options:?}");
        }
    });
    assert!(
        seen.iter().all(|&count| count >= 10) && failures >= 5,
        "{features:?} {seen:?}, {failures} failures"
    );
}

#[test]
fn vertices_at_a_point_agree_with_a_plain_model() {
    let features = [
        "calls fused",
        "blocked in time",
        "shrunk to a window",
        "shrunk to a block",
        "Enlarge",
        "backward along",
    ];
    let mut seen = features.map(|_| 0);
    for_seeds(150, |dice| {
        let (case, model) = points::generate(dice, host());
        let expected = Ok(model());
        for threads in [1, 3] {
            let options = any_options(dice)(Options::default()).threads(threads);
            let options = options.simd(dice.pick(&SimdLevel::available()));
            let (found, plan) = case.run(options.clone());
            assert!(found == expected, "{options:?}\n{plan}");
            assert!(
                plan.lines().all(|line| !line.contains("staged")
                    || line.contains("AddOne")
                    || line.contains("shrunk")
                    || line.contains("shrink")),
                "{plan}"
            );
            (0..features.len()).for_each(|at| seen[at] += usize::from(plan.contains(features[at])));
        }
    });
    assert!(seen.iter().all(|&count| count >= 3), "{features:?} {seen:?}");
}
