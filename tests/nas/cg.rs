//! CG: the smallest eigenvalue of a random sparse matrix, by inverse iteration.

use std::collections::BTreeMap;

use tilewright::math;
use tilewright::prelude::*;

use super::matrix::Csr;
use super::{random, solver};

pub const ITERATIONS: usize = 15;
pub const STEPS: usize = 25;

/// A sum of outer products of sparse vectors, with weights that fall from 1 to 0.1, and a shifted diagonal.
pub fn matrix(size: usize, nonzeros: usize, shift: f64) -> Csr {
    const CONDITION: f64 = 0.1;
    let (mut fractions, mut rows) =
        (random::fractions(314_159_265).skip(1), vec![BTreeMap::new(); size]);
    let mut weight = 1.0;
    for own in 0..size {
        let mut vector: Vec<(usize, f64)> = Vec::new();
        while vector.len() < nonzeros {
            let [value, place] = [(); 2].map(|()| fractions.next().unwrap());
            let place = (place * size.next_power_of_two() as f64) as usize;
            if place < size && vector.iter().all(|entry| entry.0 != place) {
                vector.push((place, value));
            }
        }
        vector.retain(|entry| entry.0 != own);
        vector.push((own, 0.5));
        for &(row, first) in &vector {
            vector.iter().for_each(|&(column, second)| {
                *rows[row].entry(column).or_default() += weight * first * second
            });
        }
        *rows[own].entry(own).or_default() += CONDITION - shift;
        weight *= CONDITION.powf(1.0 / size as f64);
    }
    Csr::from_rows(rows)
}

#[vertex(split(x, z), reduce(xz = sum, zz = sum))]
fn measure(x: Input<[f64]>, z: Input<[f64]>, xz: Output<f64>, zz: Output<f64>) {
    (*xz, *zz) = (math::dot(x, z), math::dot(z, z));
}

/// An engine, and the estimate that a run of it leaves.
pub fn estimate(a: &Csr, shift: f64, options: Options) -> Result<(Engine, Tensor<f64>)> {
    let (graph, [mut program, mut body]) =
        (&mut Graph::new(Target::host()), [(); 2].map(|()| Program::default()));
    let (x, xz, zz) = (
        graph.temporary("x", [a.offsets.len() - 1])?,
        graph.temporary("xz", [])?,
        graph.temporary("zz", [])?,
    );
    ops::fill(graph, &mut program, &x, 1.0)?;
    let z = solver::solve(graph, &mut body, a, &x, STEPS)?;
    ops::spread(
        graph,
        &mut body,
        "measure",
        Measure { x: x.clone(), z: z.clone(), xz: xz.clone(), zz: zz.clone() },
    )?;
    let unit = ops::map(graph, &mut body, (&z, &zz), |(z, zz)| z / zz.sqrt())?;
    body.push(Program::copy(&unit, &x)?);
    program.push(Program::repeat(ITERATIONS, body));
    let zeta = ops::map(graph, &mut program, &xz, move |xz| shift + 1.0 / xz)?;
    graph.keep(&zeta)?;
    Ok((Engine::compile_with(graph, &program, options)?, zeta))
}
