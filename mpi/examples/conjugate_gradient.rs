//! The conjugate gradient example, with only its options changed.
//!
//! `cargo build --release --example conjugate_gradient && mpiexec -n 2 target/release/examples/conjugate_gradient`

#[path = "../../examples/conjugate_gradient/main.rs"]
#[expect(dead_code, reason = "its own `main`")]
mod conjugate_gradient;

use tilewright::prelude::*;

fn main() -> Result<()> {
    let cluster = tilewright_mpi::Cluster::init()?;
    let (engine, x) = conjugate_gradient::run(500, 30, cluster.options().profile(true))?;
    if cluster.rank() == 0 {
        assert!(x == conjugate_gradient::run(500, 30, Options::default())?.1, "the bits differ");
        println!("{}\n{}", engine.explain(), engine.profile()?);
        println!("matches one process on {} ranks", cluster.ranks());
    }
    Ok(())
}
