//! The five-point stencil in a loop.

use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};
use tilewright_mpi::Cluster;
use tilewright_mpi::mpi::{topology::SimpleCommunicator, traits::*};

use crate::{exchange_halos, race, share};

const STEPS: usize = 32;

#[inline(always)]
fn diffuse_row(above: &[f32], here: &[f32], below: &[f32], out: &mut [f32]) {
    let last = out.len() - 1;
    (out[0], out[last]) = (here[0], here[last]);
    let around = here.windows(3).zip(&above[1..]).zip(&below[1..]);
    for (out, ((across, above), below)) in out[1..].iter_mut().zip(around) {
        *out = across[1] + 0.2 * (above + below + across[0] + across[2] - 4.0 * across[1]);
    }
}

#[vertex(split(out), halo(plate))]
fn diffuse(plate: Input<Rows<f32>>, out: Output<Rows<f32>>) {
    for (y, out) in out.iter_mut().enumerate() {
        diffuse_row(&plate[y], &plate[y + 1], &plate[y + 2], out);
    }
}

fn at_first(at: usize) -> f32 {
    (1 + at * 7919 % 1013) as f32
}

/// An engine whose two plates are filled, and the one that holds the result.
fn compiled(side: usize, options: Options) -> Result<(Engine, Tensor<f32>)> {
    let (mut graph, mut step) = (Graph::new(Target::host()), Program::default());
    let (now, next) = (graph.variable("now", [side, side])?, graph.variable("next", [side, side])?);
    let out = next.slice(0, 1..side - 1)?.rows();
    ops::spread(&mut graph, &mut step, "diffuse", Diffuse { plate: now.rows(), out })?;
    step.push(Program::swap(&now, &next)?);
    let mut engine = Engine::compile_with(&graph, &Program::repeat(STEPS, step), options)?;
    for plate in [now.flatten(), next.flatten()] {
        for part in engine.owned(&plate)? {
            let values = engine.slice_mut(&plate.slice(0, part.clone())?)?;
            values.iter_mut().zip(part).for_each(|(value, at)| *value = at_first(at));
        }
    }
    Ok((engine, now))
}

pub fn speed(world: &SimpleCommunicator, options: Options) -> Result<()> {
    const SIDE: usize = 4096;
    let (mut engine, plate) = compiled(SIDE, options)?;
    let rows = share(SIDE - 2, world.rank(), world.size());
    let with_halos = rows.start * SIDE..(rows.end + 2) * SIDE;
    let [mut now, mut next] = [(); 2].map(|()| Vec::from_iter(with_halos.clone().map(at_first)));
    let mut by_hand = || {
        for _ in 0..STEPS {
            exchange_halos(world, &mut now, SIDE);
            dispatch!(Level::new(), _ => {
                for (y, out) in next[SIDE..].chunks_mut(SIDE).take(rows.len()).enumerate() {
                    let row = |y: usize| &now[y * SIDE..][..SIDE];
                    diffuse_row(row(y), row(y + 1), row(y + 2), out);
                }
            });
            std::mem::swap(&mut now, &mut next);
        }
    };
    race(
        world,
        "heat, 4096 x 4096, 32 steps",
        &mut [("ours", &mut || engine.run().unwrap()), ("halo exchange", &mut by_hand)],
    );
    let inside = SIDE..now.len() - SIDE;
    assert!(engine.read(&plate)?[with_halos][inside.clone()] == now[inside], "the bits differ");
    Ok(())
}

/// Two plates of half a GiB each.
pub fn memory(cluster: &Cluster, options: Options) -> Result<()> {
    const SIDE: usize = 11_585;
    compiled(SIDE, options)?.0.run()?;
    let status = std::fs::read_to_string("/proc/self/status").expect("this is Linux");
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    let peak =
        peak.and_then(|kibibytes| kibibytes.parse::<f64>().ok()).expect("it has a peak") / 1024.0;
    let share = (2 * SIDE * SIDE * size_of::<f32>() / cluster.ranks()) as f64 / f64::from(1 << 20);
    println!("rank {} held {peak:.0} MiB, {:.2}x its share", cluster.rank(), peak / share);
    Ok(())
}
