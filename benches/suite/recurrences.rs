//! Work along the lines of a grid, where each point waits for the one before.

use ndarray::{ArrayViewMut2, Axis};
use rayon::prelude::*;
use tilewright::Along;
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::data::values;
use crate::harness::{Case, Runner};
use crate::peer::by_rows_with;

const STEPS: usize = 4;

pub fn cases() -> Vec<Case> {
    vec![alternating_case(2048), alternating_case(1009), scan_case()]
}

/// The first half of Thomas's algorithm, for an implicit step of diffusion at this `rate`.
#[vertex(each, carry(factor, value))]
#[inline(always)]
fn eliminate(
    heat: Input<f32>,
    rate: Input<f32>,
    factor: InOut<f32>,
    value: InOut<f32>,
    factors: Output<f32>,
    values: Output<f32>,
) {
    let pivot = 1.0 / (1.0 + rate * (2.0 - *factor));
    (*factor, *value) = (rate * pivot, (heat + rate * *value) * pivot);
    (*factors, *values) = (*factor, *value);
}

#[vertex(each, carry(next))]
#[inline(always)]
fn substitute(factor: Input<f32>, value: Input<f32>, next: InOut<f32>, heat: Output<f32>) {
    *next = value + factor * *next;
    *heat = *next;
}

/// The columns that the peer takes together.
const PANEL: usize = 64;

#[inline(always)]
fn solve_panel(mut heat: ArrayViewMut2<'_, f32>, rates: &[f32], room: &mut [[[f32; PANEL]; 2]]) {
    let (side, width) = heat.dim();
    let [mut factor, mut value, mut next] = [[0.0; PANEL]; 3];
    for (y, [factors, values]) in room.iter_mut().enumerate() {
        let (heat, rates) =
            (&heat.row(y).to_slice().unwrap()[..width], &rates[y * side..][..width]);
        for x in 0..width.min(PANEL) {
            eliminate(
                &heat[x],
                &rates[x],
                &mut factor[x],
                &mut value[x],
                &mut factors[x],
                &mut values[x],
            );
        }
    }
    for (y, [factors, values]) in room.iter().enumerate().rev() {
        for (x, heat) in heat.row_mut(y).into_slice().unwrap().iter_mut().enumerate().take(PANEL) {
            substitute(&factors[x], &values[x], &mut next[x], heat);
        }
    }
}

#[inline(always)]
fn solve_row(heat: &mut [f32], rates: &[f32], room: &mut [[f32; 2]]) {
    let [mut factor, mut value, mut next] = [0.0; 3];
    for ((heat, rate), [factors, values]) in heat.iter().zip(rates).zip(&mut *room) {
        eliminate(heat, rate, &mut factor, &mut value, factors, values);
    }
    for (heat, [factor, value]) in heat.iter_mut().zip(room).rev() {
        substitute(factor, value, &mut next, heat);
    }
}

/// Heat on a plate whose conductivity varies, by implicit steps along each dimension in turn.
fn alternating_case(side: usize) -> Case {
    let rates = move || Vec::from_iter((0..side * side).map(|at| 0.5 + (at % 7) as f32 / 8.0));
    let ours = move || {
        Runner::ours(|setup| {
            let (heat, rate) = (
                setup.input([side, side], values(side * side))?,
                setup.input([side, side], rates())?,
            );
            let (graph, step) = (&mut setup.graph, &mut Program::default());
            for dim in 0..2 {
                let mut zeros = || {
                    let state = graph.temporary("state", [side])?;
                    ops::fill(graph, step, &state, 0.0).map(|()| state.grid())
                };
                let (factor, value, next) = (zeros()?, zeros()?, zeros()?);
                let (factor, value) =
                    Eliminate::op(graph, step, Along::forward(dim), &heat, &rate, factor, value)?;
                let back = Substitute {
                    along: Along::backward(dim),
                    factor,
                    value,
                    next,
                    heat: heat.grid(),
                };
                ops::spread(graph, step, "substitute", back)?;
            }
            setup.program = Program::repeat(STEPS, std::mem::take(step));
            Ok(heat)
        })
    };
    let peer = move || {
        let rates = rates();
        Runner::peer(values(side * side), move |heat| {
            for _ in 0..STEPS {
                let mut plate = ArrayViewMut2::from_shape([side, side], &mut *heat).unwrap();
                let panels = Vec::from_iter(plate.axis_chunks_iter_mut(Axis(1), PANEL));
                panels.into_par_iter().enumerate().with_min_len(4).for_each_init(
                    || vec![[[0.0; PANEL]; 2]; side],
                    |room, (at, panel)| dispatch!(Level::new(), _ => solve_panel(panel, &rates[at * PANEL..], room)),
                );
                by_rows_with(
                    heat,
                    side,
                    side,
                    #[inline(always)]
                    |y, room, row| solve_row(row, &rates[y * side..], room),
                );
            }
        })
    };
    Case::new(format!("alternating directions, {side} x {side}"), 24 * side * side * STEPS)
        .with("ours", ours)
        .with("rayon", peer)
}

fn scan_case() -> Case {
    const LEN: usize = 1 << 22;
    let down = |columns: usize| {
        Runner::ours(|setup| {
            let x = setup.input([LEN / columns, columns], values::<f32>(LEN))?;
            ops::scan(&mut setup.graph, &mut setup.program, &x, 0)
        })
    };
    Case::new("scan down 16 columns, 4 Mi floats", 8 * LEN)
        .with("ours", move || down(16))
        .with("64 columns", move || down(64).uncompared())
}
