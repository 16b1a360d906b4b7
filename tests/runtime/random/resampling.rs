//! Random chains of steps and recurrences, at odd sizes and origins, with a plain model of each.

use std::ops::Range;

use tilewright::prelude::*;
use tilewright::{Along, Border, Near, Point};

use super::mix;
use super::points::{Field, Generator, Indices, points};

const STEPS: [[usize; 2]; 4] = [[2, 2], [3, 1], [1, 4], [8, 5]];
const SAMPLED: [[isize; 2]; 4] = [[-1, -1], [0, 0], [0, 1], [2, 2]];

#[vertex(each)]
fn shrink<const WHICH: usize>(
    #[field(step = STEPS[WHICH], reach = [-1..=2, -1..=2])] x: Input<Near<u32, 2>>,
    #[field(step = STEPS[WHICH])] sample: Input<u32>,
    out: Output<u32>,
) {
    *out = SAMPLED.iter().fold(*sample, |all, &offset| mix(all, x[offset]));
}

/// Each element also takes in the last of its block, which may hang over.
#[vertex(each)]
fn enlarge<const WHICH: usize>(
    coarse: Input<Near<u32, 2>>,
    #[field(step = STEPS[WHICH], reach = [0..=STEPS[WHICH][0] as isize - 1, 0..=STEPS[WHICH][1] as isize - 1])]
    fine: Input<Near<u32, 2>>,
    #[field(step = STEPS[WHICH])] out: Output<Near<u32, 2>>,
) {
    let [height, width] = STEPS[WHICH].map(|step| step as isize);
    let shared = mix(mix(coarse[[0, 0]], coarse[[1, -1]]), fine[[height - 1, width - 1]]);
    for y in 0..height {
        for x in 0..width {
            out[[y, x]] = mix(shared, fine[[y, x]]);
        }
    }
}

#[vertex(each)]
fn stamp(at: Point<1>, #[field(step = [3])] out: InOut<Near<u32, 1>>) {
    for x in 0..3 {
        out[[x]] = mix(out[[x]], (3 * at[0] + x) as u32);
    }
}

#[vertex(each, carry(state))]
fn follow(at: Point<1>, x: Input<Near<u32, 1>>, state: [InOut<u32>; 1], out: Output<u32>) {
    *state[0] = mix(mix(*state[0], at[0] as u32), mix(x[[-1]], x[[1]]));
    *out = *state[0];
}

#[vertex(each, carry(state))]
fn follow_in_place(state: InOut<u32>, x: InOut<u32>) {
    *state = mix(*state, *x);
    *x = *state;
}

/// The point with each of its last two indices changed.
fn moved(point: &[isize], change: impl Fn(usize, isize) -> isize) -> Vec<isize> {
    let mut point = point.to_vec();
    let first = point.len() - 2;
    for dim in 0..2 {
        point[first + dim] = change(dim, point[first + dim]);
    }
    point
}

impl Generator<'_> {
    /// Down by a step and up again, to the indices of `fine`.
    fn resample<const WHICH: usize>(&mut self, fine: Field, levels: usize) -> Field {
        let step = STEPS[WHICH].map(|step| step as isize);
        let own = fine.grid.indices();
        let (x, sample) = (fine.clone().bordered(self.dice), fine.clone().bordered(self.dice));
        let grid =
            Shrink::<WHICH>::op(&mut self.graph, &mut self.program, &x.grid, &sample.grid).unwrap();
        let ends = |end: fn(&Range<isize>) -> isize| {
            moved(&Vec::from_iter(own.iter().map(end)), |dim, at| {
                (at + step[dim] - 1).div_euclid(step[dim])
            })
        };
        let expected: Indices = ends(|it| it.start)
            .into_iter()
            .zip(ends(|it| it.end))
            .map(|(start, end)| start..end)
            .collect();
        assert_eq!(grid.indices(), expected);
        if grid.tensor().is_empty() {
            return fine;
        }
        let mut coarse = self.temporary(grid);
        self.update(&coarse, move |values, point| {
            let at = |offset: [isize; 2]| moved(point, |dim, at| step[dim] * at + offset[dim]);
            SAMPLED.iter().fold((sample.read)(values, &at([0, 0])), |all, &offset| {
                mix(all, (x.read)(values, &at(offset)))
            })
        });
        if levels > 1 {
            coarse = self.resample::<0>(coarse, levels - 1);
        }

        let coarse = coarse.bordered(self.dice);
        // With a border of its own, it is clamped where a block hangs over, and never reads a ghost.
        let clamped = fine.clone().with_border(Border::Clamp);
        let given = if fine.has_ghosts { &clamped.grid } else { &fine.grid };
        let grid =
            Enlarge::<WHICH>::op(&mut self.graph, &mut self.program, &coarse.grid, given).unwrap();
        assert_eq!(grid.indices(), own);
        let out = self.temporary(grid);
        self.update(&out, move |values, point| {
            let near = |offset: [isize; 2]| {
                (coarse.read)(
                    values,
                    &moved(point, |dim, at| at.div_euclid(step[dim]) + offset[dim]),
                )
            };
            let last = moved(point, |dim, at| at - at.rem_euclid(step[dim]) + step[dim] - 1);
            mix(
                mix(mix(near([0, 0]), near([1, -1])), (clamped.read)(values, &last)),
                (clamped.read)(values, point),
            )
        });
        out
    }

    /// There, and perhaps back, along any dimension.
    fn recur(&mut self, x: Field, states: &[Field]) -> Field {
        let dim = self.dice.below(states.len());
        let (state, is_backward) = (states[dim].clone(), self.dice.one_in(2));
        let along =
            |is_backward| if is_backward { Along::backward(dim) } else { Along::forward(dim) };
        let x = x.bordered(self.dice);
        let grid = Follow::op(
            &mut self.graph,
            &mut self.program,
            along(is_backward),
            &x.grid,
            [&state.grid],
        )
        .unwrap();
        let out = self.temporary(grid);
        self.carry(dim, is_backward, &state, &out, move |values, state, point| {
            let (last, before) = point.split_last().unwrap();
            let beside = |by: isize| (x.read)(values, &[before, &[last + by]].concat());
            mix(mix(state, *last as u32), mix(beside(-1), beside(1)))
        });
        if self.dice.one_in(2) {
            FollowInPlace::op(
                &mut self.graph,
                &mut self.program,
                along(!is_backward),
                &state.grid,
                &out.grid,
            )
            .unwrap();
            let read = out.read.clone();
            self.carry(dim, !is_backward, &state, &out, move |values, state, point| {
                mix(state, read(values, point))
            });
        }
        out
    }

    /// The model of a recurrence whose output is its `next` state. The state's indices begin at zero.
    fn carry(
        &mut self,
        dim: usize,
        is_backward: bool,
        state: &Field,
        out: &Field,
        next: impl Fn(&[u32], u32, &[isize]) -> u32 + 'static,
    ) {
        let (indices, state, out) =
            (out.grid.indices(), state.address.clone(), out.address.clone());
        let mut all = points(&indices);
        if is_backward {
            all.reverse();
        }
        self.steps.push(Box::new(move |values| {
            for point in &all {
                let mut line =
                    Vec::from_iter(point.iter().zip(&indices).map(|(at, range)| at - range.start));
                line.remove(dim);
                let value = next(values, values[state(&line)], point);
                (values[state(&line)], values[out(point)]) = (value, value);
            }
        }));
    }

    /// A temporary with the indices of `x`, made by a step or a recurrence. `states` has one for each dimension.
    pub(super) fn resampled_or_carried(&mut self, x: Field, states: &[Field]) -> Field {
        let levels = self.dice.pick(&[1, 1, 2]);
        let out = match self.dice.below(8) {
            _ if self.domain.len() == 1 => self.recur(x, states),
            0 | 1 => self.resample::<0>(x, levels),
            2 => self.resample::<1>(x, levels),
            3 => self.resample::<2>(x, levels),
            4 => self.resample::<3>(x, levels),
            _ => self.recur(x, states),
        };
        if self.dice.one_in(4) {
            Stamp::op(&mut self.graph, &mut self.program, &out.grid).unwrap();
            let read = out.read.clone();
            self.update(&out, move |values, at| mix(read(values, at), at[at.len() - 1] as u32));
        }
        out
    }
}
