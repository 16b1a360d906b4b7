//! Sound in three dimensions, through two layers of rock. The compiler blocks it in time, in tiles.
//!
//! `cargo run --release --example wave -- [SIDE [STEPS]]`

#[expect(dead_code, reason = "it starts from rest, so `before` is not filled")]
mod acoustic;

use std::time::Instant;

use tilewright::prelude::*;

use self::acoustic::{Survey, Wave};

/// A Ricker wavelet from the middle of the upper layer, and receivers above it.
fn survey(shape: [usize; 3], steps: usize) -> Survey {
    let ricker = |step: usize| {
        let phase = (0.15 * (step as f32 - 20.0)).powi(2);
        (1.0 - 2.0 * phase) * (-phase).exp()
    };
    Survey {
        source: [shape[0] / 4, shape[1] / 2, shape[2] / 2],
        wavelet: (0..steps).map(ricker).collect(),
        line: [shape[0] / 5, shape[1] / 2],
    }
}

/// The lower layer is the faster.
fn layers(shape: [usize; 3]) -> Vec<f32> {
    let len = shape.iter().product();
    (0..len).map(|at| if at < len / 2 { 0.09 } else { 0.16 }).collect()
}

fn prepare<const R: usize>(
    shape: [usize; 3],
    steps: usize,
    options: Options,
) -> Result<(Engine, Wave)> {
    let mut graph = Graph::new(Target::host());
    let wave = Wave::new::<R>(&mut graph, shape, steps, Some(&survey(shape, steps)))?;
    let mut engine = Engine::compile_with(&graph, &wave.program, options)?;
    engine.write(&wave.courant, &layers(shape))?;
    Ok((engine, wave))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let argument = |at, default| std::env::args().nth(at).map_or(Ok(default), |it| it.parse());
    let (side, steps): (usize, usize) = (argument(1, 256)?, argument(2, 120)?);
    let (mut engine, wave) = prepare::<4>([side; 3], steps, Options::default())?;
    println!("{}", engine.explain());
    let started = Instant::now();
    engine.run()?;
    let rate = (side.pow(3) * steps) as f64 / started.elapsed().as_secs_f64();
    let loudest = engine.slice(&wave.traces)?.iter().fold(0.0, |most, it| it.abs().max(most));
    println!("{:.2} billion points a second; the receivers heard up to {loudest:.5}", rate / 1e9);
    Ok(())
}

#[cfg(test)]
mod tests {
    use ndarray::Array3;

    use super::acoustic::WEIGHTS;
    use super::*;

    /// The last pressure, and the traces.
    fn plain_loops(reach: usize, shape: [usize; 3], steps: usize) -> [Vec<f32>; 2] {
        let Survey { source, wavelet, line: [plane, row] } = survey(shape, steps);
        let courant = Array3::from_shape_vec(shape, layers(shape)).unwrap();
        let (mut now, mut other) = (Array3::zeros(shape), Array3::<f32>::zeros(shape));
        let mut traces = Vec::new();
        for pulse in wavelet {
            for ((z, y, x), other) in other.indexed_iter_mut() {
                let at = |point: [usize; 3]| now.get(point).copied().unwrap_or(0.0_f32);
                let mut laplacian = 3.0 * WEIGHTS[reach][0] * at([z, y, x]);
                for (far, weight) in WEIGHTS[reach].iter().enumerate().skip(1) {
                    let deep = at([z.wrapping_sub(far), y, x]) + at([z + far, y, x]);
                    let across = at([z, y.wrapping_sub(far), x]) + at([z, y + far, x]);
                    let along = at([z, y, x.wrapping_sub(far)]) + at([z, y, x + far]);
                    laplacian += weight * (deep + across + along);
                }
                *other = 2.0 * at([z, y, x]) - *other + courant[[z, y, x]] * laplacian;
            }
            other[source] += pulse;
            traces.extend((0..shape[2]).map(|x| now[[plane, row, x]]));
            std::mem::swap(&mut now, &mut other);
        }
        [now.into_iter().collect(), traces]
    }

    fn check<const R: usize>(shape: [usize; 3], cache_bytes: usize) {
        let expected = plain_loops(R, shape, 21);
        assert!(expected[1].iter().any(|&heard| heard != 0.0));
        for threads in [1, 2] {
            let options = Options::default().threads(threads).cache_bytes(cache_bytes);
            let (mut engine, wave) = prepare::<R>(shape, 21, options).unwrap();
            assert!(engine.explain().contains("in tiles of"), "{}", engine.explain());
            engine.run().unwrap();
            assert!([&wave.now, &wave.traces].map(|it| engine.read(it).unwrap()) == expected);
        }
    }

    #[test]
    fn it_matches_plain_loops_and_runs_in_tiles() {
        check::<1>([31, 67, 19], 2048);
        check::<4>([61, 127, 19], 4096);
    }
}
