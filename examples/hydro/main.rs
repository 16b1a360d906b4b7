//! CloverLeaf 2D, the UK Mini-App Consortium's explosion in a box: compressible flow on a staggered mesh.
//!
//! `cargo run --release --example hydro [CELLS] [STEPS]`. The default, 960 and 87, is its test problem 2.

mod advect;
mod lagrange;

use std::time::Instant;

use lagrange::*;
use tilewright::prelude::*;
use tilewright::{Border, Grid, Near, Point, Side};

/// Each grid has two cells beyond the walls.
struct Mesh {
    area: [Grid<f64>; 2],
    volume: Grid<f64>,
    dx: Grid<f64>,
    dy: Grid<f64>,
}

/// The velocities are at the nodes, along x and then along y.
struct Gas {
    density: Tensor<f64>,
    energy: Tensor<f64>,
    velocity: [Tensor<f64>; 2],
}

fn cells(values: &Tensor<f64>) -> Grid<f64> {
    values.grid().border(Border::Symmetric)
}

/// Something that points along `dim`, and so turns round at those walls.
fn wall(values: &Tensor<f64>, dim: usize) -> Grid<f64> {
    let turned = |grid: Grid<f64>, side| grid.edge(dim, side, Border::Mirror, |value| -value);
    turned(turned(values.grid().border(Border::Mirror), Side::Low), Side::High)
}

fn transposed(values: &Tensor<f64>) -> Result<Tensor<f64>> {
    values.permute([1, 0])
}

impl Mesh {
    fn new(graph: &mut Graph, n: usize) -> Result<Self> {
        let (width, size) = (10.0 / n as f64, n + 5);
        let mut uniform = |name, shape, value: f64| {
            graph.constant_from_fn(name, shape, move |_| value).map(|it| it.grid().origin([-2, -2]))
        };
        Ok(Self {
            area: [uniform("x area", [size; 2], width)?, uniform("y area", [size; 2], width)?],
            volume: uniform("volume", [size; 2], width * width)?,
            dx: uniform("dx", [1, size], width)?,
            dy: uniform("dy", [size, 1], width)?,
        })
    }

    fn transposed(&self) -> Result<Self> {
        let turn =
            |grid: &Grid<f64>| transposed(grid.tensor()).map(|it| it.grid().origin([-2, -2]));
        let area = [turn(&self.area[1])?, turn(&self.area[0])?];
        Ok(Self { area, volume: turn(&self.volume)?, dx: turn(&self.dy)?, dy: turn(&self.dx)? })
    }
}

impl Gas {
    fn new(
        n: usize,
        mut make: impl FnMut(&str, [usize; 2]) -> Result<Tensor<f64>>,
    ) -> Result<Self> {
        let velocity = [make("u", [n + 1; 2])?, make("v", [n + 1; 2])?];
        Ok(Self { density: make("density", [n; 2])?, energy: make("energy", [n; 2])?, velocity })
    }

    fn transposed(&self) -> Result<Self> {
        let velocity = [transposed(&self.velocity[1])?, transposed(&self.velocity[0])?];
        Ok(Self {
            density: transposed(&self.density)?,
            energy: transposed(&self.energy)?,
            velocity,
        })
    }
}

#[vertex(each)]
fn ignite(n: f64, at: Point<2>, density: Output<f64>, energy: Output<f64>) {
    let is_hot = (at[0] as f64) < 0.2 * n - 0.01 && (at[1] as f64) < 0.5 * n - 0.01;
    (*density, *energy) = if is_hot { (1.0, 2.5) } else { (0.2, 1.0) };
}

#[vertex(each, reduce(total = sum))]
fn kinetic_energy(
    density: Input<f64>,
    volume: Input<f64>,
    #[field(reach = [0..=1, 0..=1])] velocity: [Input<Near<f64, 2>>; 2],
    total: Output<f64>,
) {
    let squared = |[y, x]: [isize; 2]| {
        velocity[0][[y + 1, x + 1]].powi(2) + velocity[1][[y + 1, x + 1]].powi(2)
    };
    *total = 0.125 * density * volume * around_node(squared);
}

/// One time step. Its two sweeps take turns to go first.
fn step(
    graph: &mut Graph,
    mesh: &Mesh,
    gas: &Gas,
    clock: &[Tensor<f64>; 2],
    x_first: bool,
) -> Result<Program> {
    let (program, [dt, time]) = (&mut Program::default(), clock.clone());
    let Mesh { area, volume, dx, dy } = mesh;
    let (d, e, old) = (&cells(&gas.density), &gas.energy.grid(), &gas.velocity);
    let (p, sound) = IdealGas::op(graph, program, d, e)?;
    let q = Viscosity::op(graph, program, d, cells(p.tensor()), &old[0], &old[1], dx, dy)?;
    let limit = StableStep::op(graph, program, [d, &q, &sound, volume, dx, dy], area, old)?;
    ops::single(graph, program, "advance", Advance { limit, dt: dt.clone(), time })?;

    let dt = &dt.grid();
    let (half_d, half_e) =
        Pdv::op(graph, program, 0.5, [d, e, &p, &q, volume, dt], area, old, old)?;
    let (p, _) = IdealGas::op(graph, program, half_d, half_e)?;
    let around = [d, volume, &cells(p.tensor()), &cells(q.tensor())];
    let (u, v) = Accelerate::op(graph, program, old, dt, around, area)?;
    let new = [u.tensor().clone(), v.tensor().clone()];
    let (density, energy) =
        Pdv::op(graph, program, 1.0, [d, e, &p, &q, volume, dt], area, old, &new)?;
    let moved =
        Gas { density: density.tensor().clone(), energy: energy.tensor().clone(), velocity: new };

    // All of it as a sweep along x sees it, and as one along y does.
    let between = Gas::new(gas.density.dim(0)?, |name, shape| graph.temporary(name, shape))?;
    let meshes = [mesh, &mesh.transposed()?];
    let turned = [moved.transposed()?, between.transposed()?, gas.transposed()?];
    let states = [[&moved, &between, gas], turned.each_ref()];
    let mut flux = |side: usize| {
        let [new, _, old] = states[side].map(|gas| &gas.velocity[0]);
        VolumeFlux::op(graph, program, old, new, &meshes[side].area[0], dt)
            .map(|it| it.tensor().clone())
    };
    let (x, y) = (flux(0)?, flux(1)?);
    let fluxes = [[x.clone(), transposed(&y)?], [y, transposed(&x)?]];
    for turn in 0..2 {
        let side = turn ^ usize::from(!x_first);
        let gases = [states[side][turn], states[side][turn + 1]];
        advect::sweep(graph, program, meshes[side], turn == 0, &fluxes[side], gases)?;
    }
    Ok(std::mem::take(program))
}

/// Programs that set it up, take the steps, and then total the kinetic energy.
pub fn programs(graph: &mut Graph, n: usize, steps: usize) -> Result<([Program; 3], Tensor<f64>)> {
    let (mesh, gas) =
        (Mesh::new(graph, n)?, Gas::new(n, |name, shape| graph.variable(name, shape))?);
    let clock = [graph.variable("dt", [])?, graph.variable("time", [])?];
    let [mut start, mut end] = [Program::default(), Program::default()];
    let (density, energy) = (gas.density.grid(), gas.energy.grid());
    ops::spread(graph, &mut start, "ignite", Ignite { n: n as f64, density, energy })?;
    for (tensor, value) in gas.velocity.iter().chain(&clock).zip([0.0, 0.0, 0.04, 0.0]) {
        ops::fill(graph, &mut start, tensor, value)?;
    }
    let mut step = |x_first| step(graph, &mesh, &gas, &clock, x_first);
    let mut run = Program::repeat(steps / 2, Program::sequence([step(true)?, step(false)?]));
    run.push(Program::repeat(steps % 2, step(true)?));
    let total = KineticEnergy::op(graph, &mut end, &gas.density, &mesh.volume, &gas.velocity)?;
    graph.keep(&total).map(|()| ([start, run, end], total))
}

/// Runs it from the start, and prints how long the steps took.
pub fn kinetic_energy_after(n: usize, steps: usize, options: Options) -> Result<f64> {
    let graph = &mut Graph::new(Target::host());
    let (programs, total) = programs(graph, n, steps)?;
    let mut engine = Engine::compile_many(graph, &programs, options)?;
    // The first run also pays for touching the memory.
    for run in ["first", "second"] {
        engine.run_program(0)?;
        let started = Instant::now();
        engine.run_program(1)?;
        println!("{run} run of {steps} steps on {n} x {n}: {:.4?}", started.elapsed());
    }
    engine.run_program(2)?;
    Ok(engine.read(&total)?[0])
}

fn main() -> Result<()> {
    let argument = |at| std::env::args().nth(at).and_then(|it| it.parse().ok());
    let (n, steps) = (argument(1).unwrap_or(960), argument(2).unwrap_or(87));
    println!("kinetic energy {:.14}", kinetic_energy_after(n, steps, Options::default())?);
    Ok(())
}

/// Against a port of the original's loops, one for one.
#[test]
fn a_small_case_is_right_however_it_is_run() -> Result<()> {
    let plain = kinetic_energy_after(48, 7, Options::default().optimize(false))?;
    assert!((plain - 0.57021463121943).abs() < 1e-12, "{plain}");
    assert_eq!(plain, kinetic_energy_after(48, 7, Options::default().threads(3).cache_bytes(256))?);
    Ok(())
}
