//! Loops in time. The peer runs the same row kernels under rayon, step by step, and gets the same bits.

#[expect(dead_code, reason = "the traces are not read")]
#[path = "../../examples/wave/acoustic.rs"]
mod acoustic;

use rayon::prelude::*;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};
use tilewright::{Border, Near};

use self::acoustic::{Survey, Wave};
use crate::data::values;
use crate::harness::{Case, Runner, Setup};
use crate::peer::by_rows;

const STEPS: usize = 32;

pub fn cases() -> Vec<Case> {
    vec![
        fixed_case(256, 100),
        fixed_case(4096, STEPS / 2),
        fixed_case(4099, STEPS / 2),
        periodic_case(4096),
        clamped_case(256),
        clamped_case(1021),
        clamped_case(4096),
        wide_case(256, 1 << 18),
        cube_case(256),
        cube_case(640),
        lattice_case(1024),
        survey_case::<1>([512; 3]),
        survey_case::<4>([512; 3]),
        survey_case::<1>([301, 403, 419]),
        survey_case::<4>([301, 403, 419]),
    ]
}

/// What a source and a line of receivers cost the wave equation.
fn survey_case<const R: usize>(shape: [usize; 3]) -> Case {
    const STEPS: usize = 21;
    let [depth, height, width] = shape;
    let engine = move |survey: Option<Survey>| -> Result<Engine> {
        let mut graph = Graph::new(Target::host());
        let wave = Wave::new::<R>(&mut graph, shape, STEPS, survey.as_ref())?;
        let mut engine = Engine::compile(&graph, &wave.program)?;
        engine.slice_mut(&wave.courant)?.fill(0.1);
        // From rest, the front of the wave would be subnormal, and slow.
        let pressure = vec![1.0; wave.now.len()];
        engine.write(&wave.now, &pressure)?;
        engine.write(&wave.before, &pressure)?;
        Ok(engine)
    };
    let survey = Survey {
        source: [depth / 4, height / 2, width / 2],
        wavelet: vec![0.5; STEPS],
        line: [depth / 5, height / 2],
    };
    let name = format!("wave of order {} with a survey, {depth} x {height} x {width}", 2 * R);
    Case::new(name, STEPS * 16 * depth * height * width)
        .with("ours", move || Runner::engine(engine(Some(survey)).unwrap()))
        .with("without", move || Runner::engine(engine(None).unwrap()))
}

#[inline(always)]
fn stencil_row(above: &[f32], row: &[f32], below: &[f32], out: &mut [f32]) {
    let neighbours = above.iter().zip(below).zip(row.iter().zip(&row[1..]).zip(&row[2..]));
    for (out, ((above, below), ((left, centre), right))) in out.iter_mut().zip(neighbours) {
        *out = 0.2 * (above + below + left + centre + right);
    }
}

#[vertex(split(above, rows, below, out))]
fn stencil(
    above: Input<Rows<f32>>,
    rows: Input<Rows<f32>>,
    below: Input<Rows<f32>>,
    out: Output<Rows<f32>>,
) {
    for (at, out) in out.iter_mut().enumerate() {
        stencil_row(&above[at], &rows[at], &below[at], out);
    }
}

/// With shifted views, and two steps in the body.
fn fixed_case(side: usize, round_trips: usize) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            let (a, b) = (
                setup.input([side, side], values(side * side))?,
                setup.input([side, side], values(side * side))?,
            );
            for (from, to) in [(&a, &b), (&b, &a)] {
                let inner = |grid: &Tensor<f32>, top: usize| {
                    grid.slice(0, top..top + side - 2)?.slice(1, 1..side - 1)
                };
                let (above, below) = (inner(from, 0)?.rows(), inner(from, 2)?.rows());
                setup.spread(Stencil {
                    above,
                    rows: from.slice(0, 1..side - 1)?.rows(),
                    below,
                    out: inner(to, 1)?.rows(),
                })?;
            }
            setup.program = Program::repeat(round_trips, std::mem::take(&mut setup.program));
            Ok(a)
        })
    };
    let pass = move |from: &[f32], to: &mut [f32]| {
        let rows = to[side..side * (side - 1)]
            .par_chunks_mut(side)
            .zip(from.par_windows(3 * side).step_by(side));
        rows.with_min_len(16).for_each(|(out, three)| {
            dispatch!(Level::new(), _ => stencil_row(&three[1..], &three[side..], &three[2 * side + 1..], &mut out[1..side - 1]));
        });
    };
    let peer = move || {
        let mut b = values(side * side);
        Runner::peer(b.clone(), move |a| {
            for _ in 0..round_trips {
                pass(a, &mut b);
                pass(&b, a);
            }
        })
    };
    Case::new(format!("5-point stencil, fixed, {side} x {side}"), 16 * side * side * round_trips)
        .with("ours", ours)
        .with("rayon", peer)
}

/// `STEPS` of `step(from, to)` and a swap, on grids of this shape.
fn ours(
    shape: Vec<usize>,
    step: impl FnOnce(&mut Setup, &Tensor<f32>, &Tensor<f32>) -> Result<()>,
) -> Runner {
    Runner::ours(|setup| {
        let len = shape.iter().product();
        let (a, b) = (setup.input(&shape, values(len))?, setup.input(&shape, values(len))?);
        step(setup, &a, &b)?;
        setup.program.push(Program::swap(&a, &b)?);
        setup.program = Program::repeat(STEPS, std::mem::take(&mut setup.program));
        Ok(a)
    })
}

fn step_by_step(len: usize, pass: impl Fn(&[f32], &mut [f32]) + Send + 'static) -> Runner {
    let mut b = values(len);
    Runner::peer(b.clone(), move |a| {
        for _ in 0..STEPS / 2 {
            pass(a, &mut b);
            pass(&b, a);
        }
    })
}

#[inline(always)]
fn periodic_row([above, row, below]: [&[f32]; 3], out: &mut [f32]) {
    let last = out.len() - 1;
    stencil_row(&above[1..], row, &below[1..], &mut out[1..last]);
    stencil_row(above, &[row[last], row[0], row[1]], below, &mut out[..1]);
    stencil_row(
        &above[last..],
        &[row[last - 1], row[last], row[0]],
        &below[last..],
        &mut out[last..],
    );
}

#[vertex(split(out), halo(x))]
fn periodic(x: Input<Rows<f32>>, out: Output<Rows<f32>>) {
    for (y, out) in out.iter_mut().enumerate() {
        periodic_row([&x[y], &x[y + 1], &x[y + 2]], out);
    }
}

#[vertex(each)]
fn at_a_point(x: Input<Near<f32, 2>>, out: Output<f32>) {
    *out = 0.2 * (x[[-1, 0]] + x[[1, 0]] + x[[0, -1]] + x[[0, 0]] + x[[0, 1]]);
}

fn periodic_case(side: usize) -> Case {
    let ours = move |is_at_a_point: bool| {
        ours(vec![side; 2], |setup, from, to| match is_at_a_point {
            true => setup.spread(AtAPoint { x: from.grid().border(Border::Wrap), out: to.grid() }),
            false => setup
                .spread(Periodic { x: from.pad(0, 1, 1, Border::Wrap)?.rows(), out: to.rows() }),
        })
    };
    let pass = move |from: &[f32], to: &mut [f32]| {
        by_rows(
            to,
            side,
            #[inline(always)]
            |y, out| {
                periodic_row(
                    [y + side - 1, y, y + 1].map(|y| &from[y % side * side..][..side]),
                    out,
                )
            },
        )
    };
    Case::new(format!("5-point stencil, periodic, {side} x {side}"), 8 * side * side * STEPS)
        .with("ours", move || ours(true))
        .with("rayon", move || step_by_step(side * side, pass))
        .with("on rows", move || ours(false))
}

/// What a border costs, beside edges that stay as they are.
fn clamped_case(side: usize) -> Case {
    let ours = move |is_clamped: bool| {
        ours(vec![side; 2], |setup, from, to| {
            let inside = [1..side as isize - 1, 1..side as isize - 1];
            setup.spread(match is_clamped {
                true => AtAPoint { x: from.grid().border(Border::Clamp), out: to.grid() },
                false => AtAPoint { x: from.grid(), out: to.grid().within(inside)? },
            })
        })
    };
    Case::new(format!("5-point stencil, clamped, {side} x {side}"), 8 * side * side * STEPS)
        .with("ours", move || ours(true))
        .with("fixed edges", move || ours(false).uncompared())
}

/// Rows that are each as long as the second cache, beside a square of as many cells.
fn wide_case(height: usize, width: usize) -> Case {
    let ours = |shape: [usize; 2]| {
        ours(shape.into(), move |setup, from, to| {
            let out = to.grid().within(shape.map(|len| 1..len as isize - 1))?;
            setup.spread(AtAPoint { x: from.grid(), out })
        })
    };
    Case::new(format!("5-point stencil, fixed, {height} x {width}"), 8 * height * width * STEPS)
        .with("ours", move || ours([height, width]))
        .with("a square", move || ours([(height * width).isqrt(); 2]).uncompared())
}

/// The inside of one plane.
#[inline(always)]
fn cube_plane(side: usize, [before, plane, after]: [&[f32]; 3], out: &mut [f32]) {
    for (y, out) in out.chunks_exact_mut(side).enumerate().take(side - 1).skip(1) {
        // Whole rows are whole vectors, so the two ends are computed too, and put back.
        let (at, ends) = (y * side, (out[0], out[side - 1]));
        let starts = [
            (before, at),
            (after, at),
            (plane, at - side),
            (plane, at + side),
            (plane, at - 1),
            (plane, at),
            (plane, at + 1),
        ];
        let [a, b, c, d, e, f, g] = starts.map(|(plane, at)| &plane[at..][..out.len()]);
        for x in 0..out.len() {
            out[x] = (a[x] + b[x] + c[x] + d[x] + e[x] + f[x] + g[x]) * (1.0 / 7.0);
        }
        (out[0], out[side - 1]) = ends;
    }
}

#[vertex(split(out), halo(x))]
fn cube(side: usize, x: Input<Rows<f32>>, out: InOut<Rows<f32>>) {
    for (z, out) in out.iter_mut().enumerate() {
        cube_plane(side, [&x[z], &x[z + 1], &x[z + 2]], out);
    }
}

#[vertex(each)]
fn cube_at_a_point(x: Input<Near<f32, 3>>, out: Output<f32>) {
    let around = x[[-1, 0, 0]] + x[[1, 0, 0]] + x[[0, -1, 0]] + x[[0, 1, 0]];
    *out = (around + x[[0, 0, -1]] + x[[0, 0, 0]] + x[[0, 0, 1]]) * (1.0 / 7.0);
}

fn cube_case(side: usize) -> Case {
    let plane = side * side;
    let pass = move |from: &[f32], to: &mut [f32]| {
        by_rows(
            &mut to[plane..plane * (side - 1)],
            plane,
            #[inline(always)]
            |z, out| cube_plane(side, [z, z + 1, z + 2].map(|z| &from[z * plane..][..plane]), out),
        )
    };
    Case::new(format!("7-point stencil, {side} cubed"), 8 * side * plane * STEPS)
        .with("ours", move || {
            ours(vec![side; 3], |setup, from, to| {
                let out = to.grid().within([(); 3].map(|()| 1..side as isize - 1))?;
                setup.spread(CubeAtAPoint { x: from.grid(), out })
            })
        })
        .with("on rows", move || {
            ours(vec![side, plane], |setup, from, to| {
                setup.spread(Cube { side, x: from.rows(), out: to.slice(0, 1..side - 1)?.rows() })
            })
        })
        .with("rayon", move || step_by_step(side * plane, pass))
}

/// D2Q9's velocities, down and across, and their weights.
const VELOCITIES: [[isize; 2]; 9] =
    [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0], [1, 1], [1, -1], [-1, -1], [-1, 1]];
const WEIGHTS: [f32; 3] = [4.0 / 9.0, 1.0 / 9.0, 1.0 / 36.0];

#[inline(always)]
fn collided(f: [f32; 9]) -> [f32; 9] {
    const RATE: f32 = 0.6;
    let density = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7] + f[8];
    let inverse = 1.0 / density;
    let (u, v) = (
        (f[1] + f[5] + f[8] - f[3] - f[6] - f[7]) * inverse,
        (f[2] + f[5] + f[6] - f[4] - f[7] - f[8]) * inverse,
    );
    let (along, still) =
        ([0.0, u, v, -u, -v, u + v, v - u, -u - v, u - v], 1.0 - 1.5 * (u * u + v * v));
    let mut out = f;
    for q in 0..9 {
        out[q] += RATE
            * (WEIGHTS[q.div_ceil(4)] * density * (still + along[q] * (3.0 + 4.5 * along[q]))
                - f[q]);
    }
    out
}

#[vertex(each)]
fn stream_and_collide(
    #[field(reach = [-1..=1, -1..=1])] f: [Input<Near<f32, 2>>; 9],
    out: [Output<f32>; 9],
) {
    let cell = collided(std::array::from_fn(|q| f[q][VELOCITIES[q].map(|along| -along)]));
    for q in 0..9 {
        *out[q] = cell[q];
    }
}

/// The peer's loop. The compiler cannot tell that the slices of an array are apart, but it can of local arrays.
#[inline(always)]
fn collide(f: [&[f32]; 9], out: [&mut [f32]; 9]) {
    const LANES: usize = 16;
    let len = f[0].len();
    for at in (0..len / LANES).map(|chunk| chunk * LANES) {
        let mut cells = [[0.0; LANES]; 9];
        (0..9).for_each(|q| cells[q].copy_from_slice(&f[q][at..at + LANES]));
        #[expect(clippy::needless_range_loop, reason = "it indexes each plane")]
        for lane in 0..LANES {
            let cell = collided(std::array::from_fn(|q| cells[q][lane]));
            (0..9).for_each(|q| cells[q][lane] = cell[q]);
        }
        (0..9).for_each(|q| out[q][at..at + LANES].copy_from_slice(&cells[q]));
    }
    for at in len / LANES * LANES..len {
        let cell = collided(std::array::from_fn(|q| f[q][at]));
        (0..9).for_each(|q| out[q][at] = cell[q]);
    }
}

/// The nine planes are a little more than a plane apart, or they would all share their cache sets.
fn lattice_case(side: usize) -> Case {
    let pitch = side * side + 17 * 16;
    let step = move |setup: &mut Setup, from: &Tensor<f32>, to: &Tensor<f32>| {
        let plane =
            |all: &Tensor<f32>, q| all.index(q)?.slice(0, ..side * side)?.reshape([side, side]);
        setup.spread(StreamAndCollide {
            f: std::array::from_fn(|q| plane(from, q).unwrap().grid().border(Border::Wrap)),
            out: std::array::from_fn(|q| plane(to, q).unwrap().grid()),
        })
    };
    let pass = move |from: &[f32], to: &mut [f32]| {
        const EDGE: usize = 16;
        let mut planes: Vec<_> =
            to.chunks_mut(pitch).map(|plane| plane.chunks_exact_mut(side)).collect();
        let rows: Vec<[&mut [f32]; 9]> =
            (0..side).map(|_| std::array::from_fn(|q| planes[q].next().unwrap())).collect();
        let back = |at: usize, by: isize| (at + side).wrapping_add_signed(-by) % side;
        rows.into_par_iter().enumerate().with_min_len(8).for_each(|(y, mut out)| {
            let row = |q: usize| &from[q * pitch + back(y, VELOCITIES[q][0]) * side..][..side];
            dispatch!(Level::new(), _ => {
                let inside = std::array::from_fn(|q| &row(q)[back(EDGE, VELOCITIES[q][1])..][..side - 2 * EDGE]);
                collide(inside, out.each_mut().map(|out| &mut out[EDGE..side - EDGE]));
                for start in [0, side - EDGE] {
                    let wrapped = |at: usize| if at >= side { at - side } else { at };
                    let edges: [[f32; EDGE]; 9] = std::array::from_fn(|q| {
                        let (row, first) = (row(q), back(start, VELOCITIES[q][1]));
                        std::array::from_fn(|x| row[wrapped(first + x)])
                    });
                    collide(edges.each_ref().map(|edge| &edge[..]), out.each_mut().map(|out| &mut out[start..start + EDGE]));
                }
            })
        });
    };
    Case::new(format!("D2Q9 lattice Boltzmann, {side} x {side}"), 72 * side * side * STEPS)
        .with("ours", move || ours(vec![9, pitch], step))
        .with("rayon", move || step_by_step(9 * pitch, pass))
}
