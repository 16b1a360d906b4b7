//! The heat example, with only its options changed.
//!
//! `cargo build --release --example heat && mpiexec -n 2 target/release/examples/heat`

#[path = "../../examples/heat.rs"]
#[expect(dead_code, reason = "its own `main`")]
mod heat;

fn main() -> tilewright::Result<()> {
    let cluster = tilewright_mpi::Cluster::init()?;
    let engine = heat::run(2048, 48, cluster.options().profile(true))?;
    if cluster.rank() == 0 {
        println!("{}\n{}", engine.explain(), engine.profile()?);
        println!("matches plain loops on {} ranks", cluster.ranks());
    }
    Ok(())
}
