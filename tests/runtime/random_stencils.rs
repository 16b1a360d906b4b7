//! Random chains of stencils and loops in time must give the bits of `optimize(false)`.

use tilewright::prelude::*;

use crate::dice::for_seeds;
use crate::fixtures::host;
use crate::random::Case;
use crate::random::stencils::generate;

#[test]
fn wavefronts_give_the_bits_of_the_plain_run() {
    let features = [
        "blocked in time over",
        "wavefront in place of",
        "shrunk to a window",
        "the seams",
        "scalar steps ahead",
        "the totals of",
    ];
    let (mut seen, mut failures) = (features.map(|_| 0), 0);
    for_seeds(180, |dice| {
        let Case { graph, program, variables: grids, all, values } = generate(dice, host());

        let mut outcome = |options: Options, is_bound: bool| {
            let mut engine = Engine::compile_with(&graph, &program, options).unwrap();
            engine.write(&all, &values).unwrap();
            let plan = engine.explain();
            (0..features.len()).for_each(|at| seen[at] += usize::from(plan.contains(features[at])));
            let mut own = values[..grids[0].len()].to_vec();
            let run = if is_bound {
                engine.bind().output(&grids[0], &mut own).run()
            } else {
                engine.run()
            };
            run.map_err(|error| {
                error
                    .to_string()
                    .contains("unlucky")
                    .then_some(())
                    .ok_or(format!("{error}\n{plan}"))
                    .unwrap()
            })?;
            if is_bound {
                engine.write(&grids[0], &own).unwrap();
            }
            Ok::<_, ()>(engine.read(&all).unwrap())
        };
        let expected = outcome(Options::default().optimize(false).threads(1), false);
        failures += usize::from(expected.is_err());
        for threads in [1, 2, 3, 8] {
            let options = Options::default()
                .threads(threads)
                .cache_bytes(dice.pick(&[16, 40, 64, 128]))
                .profile(dice.one_in(8));
            let listing =
                || Engine::compile_with(&graph, &program, options.clone()).unwrap().listing();
            assert!(
                outcome(options.clone(), dice.one_in(3)) == expected,
                "{options:?}\n{}",
                listing()
            );
        }
    });
    assert!(
        seen.iter().all(|&count| count >= 20) && failures >= 2,
        "{features:?} {seen:?}, {failures} failures"
    );
}
