//! The hydro example, with only its options changed.
//!
//! `cargo build --release --example hydro && mpiexec -n 2 target/release/examples/hydro`

#[path = "../../examples/hydro/main.rs"]
#[expect(dead_code, reason = "its own `main`")]
mod hydro;

use tilewright::Options;

fn main() -> tilewright::Result<()> {
    let cluster = tilewright_mpi::Cluster::init()?;
    let energy = hydro::kinetic_energy_after(96, 5, cluster.options())?;
    assert_eq!(energy, hydro::kinetic_energy_after(96, 5, Options::default())?);
    if cluster.rank() == 0 {
        println!("kinetic energy {energy} on {} ranks, as on one", cluster.ranks());
    }
    Ok(())
}
