//! The second half of a time step, which carries the gas back to the fixed mesh.
//!
//! A sweep is written along x. The one along y is the same on transposed views, which costs nothing.

use tilewright::Near;
use tilewright::prelude::*;

use super::lagrange::{Around, around_node};
use super::{Gas, Mesh, cells, wall};

#[inline(always)]
fn van_leer(up: f64, down: f64, blend: f64) -> f64 {
    if up * down > 0.0 { up.abs().min(down.abs()).min(blend).copysign(down) } else { 0.0 }
}

/// A cell's volume once the sweep is done. Only a first sweep leaves the `other` flux still to come.
#[inline(always)]
fn volume_after(rest: f64, volume: &Around, other: &Around, [y, x]: [isize; 2]) -> f64 {
    volume[[y, x]] + rest * (other[[y + 1, x]] - other[[y, x]])
}

#[vertex(each)]
fn cell_flux(
    rest: f64,
    #[field(reach = [-1..=1])] flux: Input<Near<f64, 1>>,
    #[field(reach = [0..=1, -1..=0])] other: Input<Near<f64, 2>>,
    #[field(reach = [0..=0, -1..=0])] volume: Input<Near<f64, 2>>,
    #[field(reach = [-2..=1])] gas: [Input<Near<f64, 1>>; 2],
    dx: Input<Near<f64, 1>>,
    mass: Output<f64>,
    energy: Output<f64>,
) {
    let pick = |forward: f64, back: f64| if flux[[0]] > 0.0 { forward } else { back };
    let before = |x| volume_after(rest, volume, other, [0, x]) + (flux[[x + 1]] - flux[[x]]);
    let donor_volume = pick(before(-1), before(0));
    let sigma = flux[[0]].abs() / donor_volume;
    let stretch = (1.0 + sigma) * (dx[[0]] / pick(dx[[-1]], dx[[1]]));
    let donor_and_slope = |q: &Near<f64, 1>| {
        let donor = pick(q[[-1]], q[[0]]);
        let (up, down) = (donor - pick(q[[-2]], q[[1]]), pick(q[[0]], q[[-1]]) - donor);
        let blend = (1.0 / 6.0) * (stretch * up.abs() + (2.0 - sigma) * down.abs());
        [donor, van_leer(up, down, blend)]
    };
    let ([density, slope], [heat, heat_slope]) = (donor_and_slope(gas[0]), donor_and_slope(gas[1]));
    *mass = flux[[0]] * (density + (1.0 - sigma) * slope);
    *energy = *mass * (heat + (1.0 - mass.abs() / (density * donor_volume)) * heat_slope);
}

#[vertex(each)]
fn cell_update(
    rest: f64,
    old: [Input<f64>; 2],
    #[field(reach = [0..=1])] fluxes: [Input<Near<f64, 1>>; 3],
    #[field(reach = [0..=1, 0..=0])] other: Input<Near<f64, 2>>,
    #[field(reach = [0..=0, 0..=0])] volume: Input<Near<f64, 2>>,
    density: Output<f64>,
    energy: Output<f64>,
) {
    let outflow = |which: usize| fluxes[which][[1]] - fluxes[which][[0]];
    let volume = volume_after(rest, volume, other, [0, 0]);
    let mass = old[0] * (volume + outflow(0));
    *density = (mass - outflow(1)) / volume;
    *energy = (old[1] * mass - outflow(2)) / (mass - outflow(1));
}

/// The mass that leaves each node for the next, and the node's own before the sweep.
#[vertex(each)]
fn node_mass(
    rest: f64,
    #[field(reach = [-1..=0, -1..=0])] volume: Input<Near<f64, 2>>,
    #[field(reach = [-1..=1, -1..=0])] other: Input<Near<f64, 2>>,
    #[field(reach = [-1..=0, -1..=0])] density: Input<Near<f64, 2>>,
    #[field(reach = [-1..=0, -1..=1])] mass: Input<Near<f64, 2>>,
    flux: Output<f64>,
    before: Output<f64>,
) {
    let leaving = |from: isize| 0.25 * around_node(|[y, x]| mass[[y, x + from + 1]]);
    let after = 0.25 * around_node(|at| density[at] * volume_after(rest, volume, other, at));
    *flux = leaving(0);
    *before = after - leaving(-1) + *flux;
}

#[vertex(each)]
fn momentum_flux(
    flux: Input<f64>,
    mass: Input<Near<f64, 1>>,
    #[field(reach = [-1..=2])] velocity: [Input<Near<f64, 1>>; 2],
    dx: Input<Near<f64, 1>>,
    out: [Output<f64>; 2],
) {
    let pick = |forward: f64, back: f64| if *flux < 0.0 { back } else { forward };
    let sigma = flux.abs() / pick(mass[[0]], mass[[1]]);
    let stretch = (1.0 + sigma) * (dx[[0]] / pick(dx[[-1]], dx[[1]]));
    for k in 0..2 {
        let w = velocity[k];
        let donor = pick(w[[0]], w[[1]]);
        let (up, down) = (donor - pick(w[[-1]], w[[2]]), pick(w[[1]], w[[0]]) - donor);
        let blend = (1.0 / 6.0) * (stretch * up.abs() + (2.0 - sigma) * down.abs());
        *out[k] = (donor + (1.0 - sigma) * van_leer(up, down, blend)) * flux;
    }
}

#[vertex(each)]
fn momentum_update(
    old: [Input<f64>; 2],
    mass: Input<f64>,
    flux: Input<Near<f64, 1>>,
    #[field(reach = [-1..=0])] momentum: [Input<Near<f64, 1>>; 2],
    new: [Output<f64>; 2],
) {
    let after = mass + flux[[-1]] - flux[[0]];
    for k in 0..2 {
        *new[k] = (old[k] * mass + momentum[k][[-1]] - momentum[k][[0]]) / after;
    }
}

/// Moves the gas by the first of the volume `fluxes`. With `is_first`, the other is still to come.
pub fn sweep(
    graph: &mut Graph,
    program: &mut Program,
    Mesh { volume, dx, .. }: &Mesh,
    is_first: bool,
    fluxes: &[Tensor<f64>; 2],
    [old, new]: [&Gas; 2],
) -> Result<()> {
    let (rest, flux, other) = (f64::from(is_first), wall(&fluxes[0], 1), wall(&fluxes[1], 0));
    let gas = [cells(&old.density), cells(&old.energy)];
    let (mass, energy) = CellFlux::op(graph, program, rest, &flux, &other, volume, &gas, dx)?;
    let update = CellUpdate {
        rest,
        old: gas,
        fluxes: [flux, mass.clone(), energy],
        other: other.clone(),
        volume: volume.clone(),
        density: new.density.grid(),
        energy: new.energy.grid(),
    };
    ops::spread(graph, program, "cell_update", update)?;

    // The nodes just beyond each wall have a mass too.
    let n = old.density.dim(0)? as isize;
    let nodes = volume.within([0..n + 1, -1..n + 2])?;
    let (density, mass) = (cells(&new.density), wall(mass.tensor(), 1));
    let (flux, mass) = NodeMass::op(graph, program, rest, nodes, other, density, mass)?;
    let old = [wall(&old.velocity[0], 1), wall(&old.velocity[1], 0)];
    let momentum = MomentumFlux::op(graph, program, &flux, &mass, &old, dx)?;
    let new = new.velocity.each_ref().map(Tensor::grid);
    ops::spread(
        graph,
        program,
        "momentum_update",
        MomentumUpdate { old, mass, flux, momentum, new },
    )
}
