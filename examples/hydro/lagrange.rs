//! The first half of a time step, in which the mesh moves with the gas.
//!
//! Indices are `[y, x]`. A cell has the index of its lowest node, and so has each of its two low faces.

use tilewright::Near;
use tilewright::prelude::*;

const GAMMA: f64 = 1.4;
const SMALL: f64 = 1e-16;
const BIG: f64 = 1e21;

pub type Around = Near<f64, 2>;

#[vertex(each)]
pub fn ideal_gas(
    density: Input<f64>,
    energy: Input<f64>,
    pressure: Output<f64>,
    sound: Output<f64>,
) {
    let (volume, by_energy) = (1.0 / density, (GAMMA - 1.0) * density);
    *pressure = by_energy * energy;
    *sound = (volume * volume * (*pressure * by_energy + density * *pressure)).sqrt();
}

#[vertex(each)]
pub fn viscosity(
    density: Input<f64>,
    p: Input<Near<f64, 2>>,
    u: Input<Near<f64, 2>>,
    v: Input<Near<f64, 2>>,
    dx: Input<Near<f64, 2>>,
    dy: Input<Near<f64, 2>>,
    out: Output<f64>,
) {
    let (width, height) = (dx[[0, 0]], dy[[0, 0]]);
    let u_rise = (u[[0, 1]] + u[[1, 1]]) - (u[[0, 0]] + u[[1, 0]]);
    let v_rise = (v[[1, 0]] + v[[1, 1]]) - (v[[0, 0]] + v[[0, 1]]);
    let strain = 0.5 * (u[[1, 0]] + u[[1, 1]] - u[[0, 0]] - u[[0, 1]]) / height
        + 0.5 * (v[[0, 1]] + v[[1, 1]] - v[[0, 0]] - v[[1, 0]]) / width;
    let px = (p[[0, 1]] - p[[0, -1]]) / (width + dx[[0, 1]]);
    let py = (p[[1, 0]] - p[[-1, 0]]) / (height + dy[[1, 0]]);
    let along = 0.5 * u_rise / width * (px * px) + 0.5 * v_rise / height * (py * py);
    let limiter = (along + strain * px * py) / (px * px + py * py).max(SMALL);
    let (px, py) = (px.abs().max(SMALL), py.abs().max(SMALL));
    let slope = (px * px + py * py).sqrt();
    let length = (width * slope / px).min(height * slope / py);
    let expands = limiter > 0.0 || width * u_rise + height * v_rise >= 0.0;
    *out = if expands { 0.0 } else { 2.0 * density * (length * length) * limiter * limiter };
}

/// Twice the flow through a cell's faces: left, right, bottom and top.
#[inline(always)]
fn flows([x_area, y_area]: [&Around; 2], [u, v]: [&Around; 2]) -> [f64; 4] {
    [
        x_area[[0, 0]] * (u[[0, 0]] + u[[1, 0]]),
        x_area[[0, 1]] * (u[[0, 1]] + u[[1, 1]]),
        y_area[[0, 0]] * (v[[0, 0]] + v[[0, 1]]),
        y_area[[1, 0]] * (v[[1, 0]] + v[[1, 1]]),
    ]
}

#[vertex(each, reduce(limit = min))]
pub fn stable_step(
    cell: [Input<f64>; 6],
    #[field(reach = [0..=1, 0..=1])] area: [Input<Near<f64, 2>>; 2],
    #[field(reach = [0..=1, 0..=1])] velocity: [Input<Near<f64, 2>>; 2],
    limit: Output<f64>,
) {
    let [density, viscosity, sound, volume, dx, dy] = cell;
    let speed = (sound * sound + 2.0 * viscosity / density).sqrt().max(SMALL);
    let [left, right, bottom, top] = flows(area, velocity);
    let across = volume / left.abs().max(right.abs()).max(SMALL * volume);
    let up = volume / bottom.abs().max(top.abs()).max(SMALL * volume);
    let divergence = (right - left + top - bottom) / (2.0 * volume);
    let collapse = if divergence < -SMALL { -0.7 / divergence } else { BIG };
    *limit = (0.7 * dx.min(*dy) / speed).min(across).min(up).min(collapse);
}

#[vertex]
pub fn advance(limit: Input<f64>, dt: InOut<f64>, time: InOut<f64>) -> Result<(), &'static str> {
    *dt = limit.min(*dt * 1.5).min(0.04);
    *time += *dt;
    if *dt < 1e-7 { Err("the time step has become too small") } else { Ok(()) }
}

/// Compresses each cell for a `share` of the time step, at the mean of two velocities.
#[vertex(each)]
pub fn pdv(
    share: f64,
    cell: [Input<f64>; 6],
    #[field(reach = [0..=1, 0..=1])] area: [Input<Near<f64, 2>>; 2],
    #[field(reach = [0..=1, 0..=1])] old: [Input<Near<f64, 2>>; 2],
    #[field(reach = [0..=1, 0..=1])] new: [Input<Near<f64, 2>>; 2],
    new_density: Output<f64>,
    new_energy: Output<f64>,
) {
    let [density, energy, pressure, viscosity, volume, dt] = cell;
    let outflow = |[left, right, bottom, top]: [f64; 4]| right - left + top - bottom;
    let growth = 0.25 * dt * share * (outflow(flows(area, old)) + outflow(flows(area, new)));
    *new_density = density * (volume / (volume + growth));
    *new_energy = energy - (pressure / density + viscosity / density) * growth * (1.0 / volume);
}

/// The sum over the four cells around a node.
#[inline(always)]
pub fn around_node(term: impl Fn([isize; 2]) -> f64) -> f64 {
    term([-1, -1]) + term([-1, 0]) + term([0, 0]) + term([0, -1])
}

#[vertex(each)]
pub fn accelerate(
    old: [Input<f64>; 2],
    dt: Input<f64>,
    #[field(reach = [-1..=0, -1..=0])] cell: [Input<Near<f64, 2>>; 4],
    #[field(reach = [-1..=0, -1..=0])] area: [Input<Near<f64, 2>>; 2],
    u: Output<f64>,
    v: Output<f64>,
) {
    let ([density, volume, pressure, viscosity], [x_area, y_area]) = (cell, area);
    let scale = 0.5 * dt / (0.25 * around_node(|at| density[at] * volume[at]));
    let push = |at| pressure[at] + viscosity[at];
    let across = |y| x_area[[y, 0]] * (push([y, 0]) - push([y, -1]));
    let up = |x| y_area[[0, x]] * (push([0, x]) - push([-1, x]));
    *u = old[0] - scale * (across(0) + across(-1));
    *v = old[1] - scale * (up(0) + up(-1));
}

/// The volume that crosses each face across x.
#[vertex(each)]
pub fn volume_flux(
    old: Input<Near<f64, 2>>,
    new: Input<Near<f64, 2>>,
    area: Input<f64>,
    dt: Input<f64>,
    out: Output<f64>,
) {
    *out = 0.25 * dt * area * (old[[0, 0]] + old[[1, 0]] + new[[0, 0]] + new[[1, 0]]);
}
