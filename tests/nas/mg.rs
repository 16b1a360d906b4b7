//! MG: four V-cycles of multigrid for Poisson's equation on a periodic cube.
//!
//! A unit is a plane, which gets its two neighbours as a halo. Every operator is a 27-point stencil
//! with one weight for the centre, and one each for its faces, edges and corners.

use tilewright::Border;
use tilewright::prelude::*;

use super::random::fractions;

pub const CYCLES: usize = 4;
/// The negated operator, the smoother and the restriction.
pub const RESIDUAL: [f64; 4] = [8.0 / 3.0, 0.0, -1.0 / 6.0, -1.0 / 12.0];
pub const SMOOTHER: [f64; 4] = [-3.0 / 8.0, 1.0 / 32.0, -1.0 / 64.0, 0.0];
const RESTRICTION: [f64; 4] = [0.5, 0.25, 0.125, 0.0625];

/// The stencil's sums across one row: what each point gives itself, and what it gives its neighbours
/// in the row. The second has a point more at each end.
#[inline(always)]
fn across<'a>(
    w: [f64; 4],
    planes: [&[f64]; 3],
    n: usize,
    y: usize,
    room: &'a mut [f64],
) -> (&'a [f64], &'a [f64]) {
    let rows =
        |plane: usize| [y + n - 1, y, y + 1].map(|y| &planes[plane][(y & (n - 1)) * n..][..n]);
    let ([a, b, c], [d, e, f], [g, h, i]) = (rows(0), rows(1), rows(2));
    let (own, sides) = room[..2 * n + 2].split_at_mut(n);
    let inner = &mut sides[1..=n];
    for x in 0..n {
        let (faces, edges) = (b[x] + d[x] + f[x] + h[x], a[x] + c[x] + g[x] + i[x]);
        (own[x], inner[x]) =
            (w[0] * e[x] + w[1] * faces + w[2] * edges, w[1] * e[x] + w[2] * faces + w[3] * edges);
    }
    (sides[0], sides[n + 1]) = (sides[n], sides[1]);
    (own, sides)
}

/// `out = base + stencil(planes)`, where no `base` means `out` itself.
#[inline(always)]
pub fn add_stencil(
    w: [f64; 4],
    planes: [&[f64]; 3],
    base: Option<&[f64]>,
    out: &mut [f64],
    room: &mut [f64],
) {
    let n = out.len().isqrt();
    for (y, out) in out.chunks_exact_mut(n).enumerate() {
        let (own, sides) = across(w, planes, n, y, room);
        let sums =
            own.iter().zip(sides).zip(&sides[2..]).map(|((own, left), right)| own + left + right);
        match base {
            Some(base) => out
                .iter_mut()
                .zip(sums)
                .zip(&base[y * n..])
                .for_each(|((out, sum), base)| *out = base + sum),
            None => out.iter_mut().zip(sums).for_each(|(out, sum)| *out += sum),
        }
    }
}

/// Coarse point `c` lies on fine point `2c + 1`.
#[inline(always)]
pub fn restrict_plane(planes: [&[f64]; 3], out: &mut [f64], room: &mut [f64]) {
    let n = out.len().isqrt();
    for (y, out) in out.chunks_exact_mut(n).enumerate() {
        let (own, sides) = across(RESTRICTION, planes, 2 * n, 2 * y + 1, room);
        let pairs = own
            .as_chunks::<2>()
            .0
            .iter()
            .zip(sides.as_chunks::<2>().0)
            .zip(sides[2..].as_chunks::<2>().0);
        out.iter_mut()
            .zip(pairs)
            .for_each(|(out, ((own, left), right))| *out = own[1] + left[1] + right[1]);
    }
}

/// Adds to two fine planes, which lie half way to a coarse plane and on it.
#[inline(always)]
pub fn prolong_planes([before, on]: [&[f64]; 2], fine: &mut [f64], room: &mut [f64]) {
    let n = on.len().isqrt();
    for (row, fine) in fine.chunks_exact_mut(2 * n).enumerate() {
        let (y, other) = (row % (2 * n), if row < 2 * n { before } else { on });
        let starts = [y / 2, (y / 2 + n - 1 + y % 2) & (n - 1)].map(|y| y * n);
        let ([a, b], [c, d], line) =
            (starts.map(|at| &on[at..][..n]), starts.map(|at| &other[at..][..n]), &mut room[..=n]);
        line[1..]
            .iter_mut()
            .enumerate()
            .for_each(|(x, mean)| *mean = 0.25 * (a[x] + b[x] + c[x] + d[x]));
        line[0] = line[n];
        for ((pair, left), on) in fine.as_chunks_mut::<2>().0.iter_mut().zip(&*line).zip(&line[1..])
        {
            *pair = [pair[0] + 0.5 * (left + on), pair[1] + on];
        }
    }
}

pub fn room(plane: usize) -> usize {
    4 * plane.isqrt() + 2
}

#[vertex(split(v, r), halo(u))]
fn residual(scratch: Scratch, u: Input<Rows<f64>>, v: Input<Rows<f64>>, r: Output<Rows<f64>>) {
    for (z, r) in r.iter_mut().enumerate() {
        add_stencil(
            RESIDUAL,
            [&u[z], &u[z + 1], &u[z + 2]],
            Some(&v[z]),
            r,
            scratch.get(room(v[z].len())),
        );
    }
}

#[vertex(split(out), halo(x))]
fn relax(scratch: Scratch, weights: [f64; 4], x: Input<Rows<f64>>, out: InOut<Rows<f64>>) {
    for (z, out) in out.iter_mut().enumerate() {
        add_stencil(
            weights,
            [&x[z], &x[z + 1], &x[z + 2]],
            None,
            out,
            scratch.get(room(x[z].len())),
        );
    }
}

/// Each row of `fine` is two planes.
#[vertex(split(coarse), halo(fine))]
fn restrict(scratch: Scratch, fine: Input<Rows<f64>>, coarse: Output<Rows<f64>>) {
    for (z, coarse) in coarse.iter_mut().enumerate() {
        let ((before, on), room) =
            (fine[z].split_at(4 * coarse.len()), scratch.get(room(coarse.len())));
        restrict_plane([before, on, &fine[z + 1][..on.len()]], coarse, room);
    }
}

#[vertex(split(fine), halo(coarse))]
fn prolong(scratch: Scratch, coarse: Input<Rows<f64>>, fine: InOut<Rows<f64>>) {
    for (z, fine) in fine.iter_mut().enumerate() {
        prolong_planes([&coarse[z], &coarse[z + 1]], fine, scratch.get(room(coarse[z].len())));
    }
}

/// Zeros, but for 1 where the ten largest of some random numbers fall and -1 at the ten smallest.
pub fn charges(n: usize) -> Vec<f64> {
    let mut ranked: Vec<(f64, usize)> = fractions(314_159_265).zip(0..n.pow(3)).collect();
    let mut charges = vec![0.0; n.pow(3)];
    for sign in [1.0, -1.0] {
        let (first, ..) =
            ranked.select_nth_unstable_by(10, |a, b| (sign * b.0).total_cmp(&(sign * a.0)));
        first.iter().for_each(|&(_, at)| charges[at] = sign);
    }
    charges
}

pub fn norm(residual: &[f64]) -> f64 {
    (residual.iter().map(|r| r * r).sum::<f64>() / residual.len() as f64).sqrt()
}

pub struct Solver {
    pub engine: Engine,
    pub residual: Tensor<f64>,
}

impl Solver {
    /// `n` is a power of two.
    pub fn new(n: usize, options: Options) -> Result<Self> {
        let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
        let (graph, steps) = (&mut graph, &mut program);
        let v = graph.constant("v", [n, n * n], &charges(n))?;
        let sides = || (0..n.ilog2()).map(|level| n >> level);
        let mut grids = |name| {
            sides()
                .map(|n| graph.variable(format!("{name}{n}"), [n, n * n]))
                .collect::<Result<Vec<_>>>()
        };
        let (u, r) = (grids("u")?, grids("r")?);
        let around = |x: &Tensor<f64>, before, after| {
            x.pad(0, before, after, Border::Wrap).map(|x| x.rows())
        };
        let paired = |x: &Tensor<f64>| x.reshape([x.dim(0)? / 2, 2 * x.dim(1)?]);
        let top_residual =
            || Ok::<_, Error>(Residual { u: around(&u[0], 1, 1)?, v: v.rows(), r: r[0].rows() });

        ops::fill(graph, steps, &u[0], 0.0)?;
        ops::spread(graph, steps, "residual", top_residual()?)?;
        for _ in 0..CYCLES {
            for level in 1..u.len() {
                let fine = around(&paired(&r[level - 1])?, 0, 1)?;
                ops::spread(graph, steps, "restrict", Restrict { fine, coarse: r[level].rows() })?;
            }
            for level in (0..u.len()).rev() {
                if level > 0 {
                    ops::fill(graph, steps, &u[level], 0.0)?;
                }
                if let Some(coarse) = u.get(level + 1) {
                    ops::spread(
                        graph,
                        steps,
                        "prolong",
                        Prolong { coarse: around(coarse, 1, 0)?, fine: paired(&u[level])?.rows() },
                    )?;
                    match level {
                        0 => ops::spread(graph, steps, "residual", top_residual()?)?,
                        _ => ops::spread(
                            graph,
                            steps,
                            "residual",
                            Relax {
                                weights: RESIDUAL,
                                x: around(&u[level], 1, 1)?,
                                out: r[level].rows(),
                            },
                        )?,
                    }
                }
                ops::spread(
                    graph,
                    steps,
                    "smooth",
                    Relax { weights: SMOOTHER, x: around(&r[level], 1, 1)?, out: u[level].rows() },
                )?;
            }
            ops::spread(graph, steps, "residual", top_residual()?)?;
        }
        Ok(Self { engine: Engine::compile_with(graph, steps, options)?, residual: r[0].clone() })
    }
}
