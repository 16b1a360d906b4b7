//! Element-wise ops and reductions on everyday views, each against its contiguous form.

use tilewright::prelude::*;

use crate::data::values;
use crate::harness::{Case, Runner, Setup};

const SIDE: usize = 2048;
const LEN: usize = SIDE * SIDE;

type View = fn(&mut Setup) -> Result<Tensor<f32>>;
type Op = fn(&mut Setup, View) -> Result<Tensor<f32>>;

fn matrix(setup: &mut Setup, rows: usize, width: usize) -> Result<Tensor<f32>> {
    setup.input([rows, width], values(rows * width))
}

const CONTIGUOUS: View = |setup| matrix(setup, SIDE, SIDE);

/// Each has `LEN` elements.
const VIEWS: [(&str, View); 12] = [
    ("transposed", |setup| CONTIGUOUS(setup)?.permute([1, 0])),
    ("reversed", |setup| CONTIGUOUS(setup)?.reverse(1)),
    ("rolled", |setup| CONTIGUOUS(setup)?.roll(1, 5)?.roll(0, 5)),
    ("sliced", |setup| matrix(setup, SIDE, SIDE + 3)?.slice(1, 1..=SIDE)),
    ("every other row", |setup| matrix(setup, 2 * SIDE, SIDE)?.step_by(0, 2)),
    ("every other column", |setup| matrix(setup, SIDE, 2 * SIDE)?.step_by(1, 2)),
    ("joined", |setup| {
        Tensor::concat(&[matrix(setup, SIDE, SIDE / 2)?, matrix(setup, SIDE, SIDE / 2)?], 1)
    }),
    ("transposed and reshaped", |setup| {
        matrix(setup, 2 * SIDE - 1, SIDE / 2)?.permute([1, 0])?.reshape([2 * SIDE - 1, SIDE / 2])
    }),
    ("rows of 3", |setup| matrix(setup, LEN / 3, 3)),
    ("rows of 4", |setup| matrix(setup, LEN / 4, 4)),
    ("rows of 3, transposed", |setup| matrix(setup, LEN / 3, 3)?.permute([1, 0])),
    ("3 columns of 4", |setup| matrix(setup, LEN / 3, 4)?.slice(1, ..3)),
];

const OPS: [(&str, Op); 9] = [
    ("add", |setup, view| {
        let (a, b) = (view(setup)?, view(setup)?);
        ops::add(&mut setup.graph, &mut setup.program, &a, &b)
    }),
    ("add_in_place", |setup, view| {
        let (a, b) = (view(setup)?, view(setup)?);
        ops::add_in_place(&mut setup.graph, &mut setup.program, &a, &b).map(|()| a)
    }),
    ("add a row", |setup, view| {
        let a = view(setup)?;
        let b = matrix(setup, 1, a.dim(1)?)?;
        ops::add(&mut setup.graph, &mut setup.program, &a, &b)
    }),
    ("add a column", |setup, view| {
        let a = view(setup)?;
        let b = matrix(setup, a.dim(0)?, 1)?;
        ops::add(&mut setup.graph, &mut setup.program, &a, &b)
    }),
    ("map", |setup, view| {
        let a = view(setup)?;
        ops::map(&mut setup.graph, &mut setup.program, &a, f32::abs)
    }),
    ("fill", |setup, view| {
        let a = view(setup)?;
        ops::fill(&mut setup.graph, &mut setup.program, &a, 1.0).map(|()| a)
    }),
    ("sum of rows", |setup, view| {
        let a = view(setup)?;
        ops::sum(&mut setup.graph, &mut setup.program, &a, 1)
    }),
    ("sum of columns", |setup, view| {
        let a = view(setup)?;
        ops::sum(&mut setup.graph, &mut setup.program, &a, 0)
    }),
    ("max of rows", |setup, view| {
        let a = view(setup)?;
        ops::max(&mut setup.graph, &mut setup.program, &a, 1)
    }),
];

/// The ratios are how many times slower each view is.
pub fn cases() -> Vec<Case> {
    let sweep = |(name, op): (&str, Op)| {
        let runner = move |view| move || Runner::ours(|setup| op(setup, view)).uncompared();
        let case = Case::new(format!("views: {name}"), 0).with("contiguous", runner(CONTIGUOUS));
        VIEWS.into_iter().fold(case, |case, (name, view)| case.with(name, runner(view)))
    };
    OPS.into_iter().map(sweep).chain([red_black()]).collect()
}

#[vertex(split(out), halo(x))]
fn jacobi(x: Input<Rows<f32>>, out: Output<Rows<f32>>) {
    for (y, out) in out.iter_mut().enumerate() {
        let around = x[y + 1].windows(3).zip(&x[y][1..]).zip(&x[y + 2][1..]);
        out.iter_mut().zip(around).for_each(|(out, ((across, up), down))| {
            *out = 0.25 * (across[0] + across[2] + up + down)
        });
    }
}

/// Each colour is a tensor of its own, of half the width.
#[vertex(split(own), halo(other))]
fn one_colour(piece: Piece, colour: usize, other: Input<Rows<f32>>, own: InOut<Rows<f32>>) {
    for (y, own) in own.iter_mut().enumerate() {
        let shift = (piece.start() + y + colour) % 2;
        let around = other[y + 1][shift..].windows(2).zip(&other[y][1..]).zip(&other[y + 2][1..]);
        own.iter_mut().zip(around).for_each(|(own, ((across, up), down))| {
            *own = 0.25 * (across[0] + across[1] + up + down)
        });
    }
}

fn red_black() -> Case {
    let sweeps = |is_jacobi: bool| {
        let runner = Runner::ours(|setup| {
            let width = if is_jacobi { SIDE } else { SIDE / 2 };
            let grids = [matrix(setup, SIDE, width)?, matrix(setup, SIDE, width)?];
            for colour in 0..2 {
                let (x, out) = (
                    grids[1 - colour].rows(),
                    grids[colour].slice(0, 1..SIDE - 1)?.slice(1, 1..width - 1)?.rows(),
                );
                if is_jacobi {
                    setup.spread(Jacobi { x, out })
                } else {
                    setup.spread(OneColour { colour, other: x, own: out })
                }?;
            }
            Ok(grids[0].clone())
        });
        runner.uncompared()
    };
    Case::new("views: two Jacobi sweeps", 0)
        .with("Jacobi", move || sweeps(true))
        .with("one red-black sweep, a tensor for each colour", move || sweeps(false))
}
