//! The NAS Parallel Benchmarks at class S, against their published results. The benchmark suite runs
//! the same programs at class A.

mod cg;
mod ep;
#[path = "../../examples/conjugate_gradient/matrix.rs"]
#[expect(dead_code, reason = "the example has a matrix of its own")]
mod matrix;
mod mg;
mod random;
#[path = "../../examples/conjugate_gradient/solver.rs"]
mod solver;

use tilewright::prelude::*;

fn settings() -> impl Iterator<Item = Options> {
    let levels = SimdLevel::available().into_iter().cycle();
    [(1, 32 << 10), (2, 2048), (3, 1024)].into_iter().zip(levels).map(
        |((threads, cache), level)| {
            Options::default().threads(threads).cache_bytes(cache).simd(level)
        },
    )
}

#[test]
fn mg_gives_the_published_norm() {
    for options in settings() {
        let mut solver = mg::Solver::new(32, options).unwrap();
        solver.engine.run().unwrap();
        let norm = mg::norm(solver.engine.slice(&solver.residual).unwrap());
        assert!((norm / 0.530_770_700_573_4e-4 - 1.0).abs() < 1e-8, "{norm}");
    }
}

#[test]
fn cg_gives_the_published_estimate() {
    let a = cg::matrix(1400, 7, 10.0);
    let estimate = |options| {
        let (mut engine, zeta) = cg::estimate(&a, 10.0, options).unwrap();
        engine.run().and_then(|()| engine.read(&zeta)).unwrap()[0]
    };
    let estimates = Vec::from_iter(settings().map(estimate));
    assert!(
        (estimates[0] / 8.597_177_507_864_8 - 1.0).abs() < 1e-10 && estimates == [estimates[0]; 3],
        "{estimates:?}"
    );
}

#[test]
fn ep_gives_the_published_sums() {
    let (mut sums, mut counts) = ([0.0; 2], [0; 10]);
    ep::par_deviates(&ep::seeds(1 << 24), &mut sums, &mut counts).unwrap();
    for (sum, published) in
        sums.into_iter().zip([-3.247_834_652_034_74e3, -6.958_407_078_382_297e3])
    {
        assert!((sum / published - 1.0).abs() < 1e-8, "{sums:?}");
    }
    assert_eq!(counts.iter().sum::<u64>(), 13_176_389);
}
