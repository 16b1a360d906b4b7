//! The NAS Parallel Benchmarks at class S, against their published results. The benchmark suite runs
//! the same programs at class A.

mod mg;
mod random;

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
