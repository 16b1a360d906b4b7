//! Vertices of every form, with any number of fields. All take means, so no value grows or vanishes.

use tilewright::{Near, math, prelude::*};

#[vertex(each)]
pub fn mean<const K: usize>(x: [Input<f32>; K], out: Output<f32>) {
    let mut sum = 0.0;
    for x in x {
        sum += x;
    }
    *out = sum * (1.0 / K as f32);
}

#[vertex(split(x, out))]
pub fn mean_of_slices<const K: usize>(x: [Input<[f32]>; K], out: Output<[f32]>) {
    let x = x.map(|x| &x[..out.len()]);
    for (at, out) in out.iter_mut().enumerate() {
        let mut sum = 0.0;
        for x in x {
            sum += x[at];
        }
        *out = sum * (1.0 / K as f32);
    }
}

#[vertex(each)]
pub fn star<const K: usize>(u: Input<Near<f32, 2>>, x: [Input<f32>; K], out: Output<f32>) {
    let mut sum = u[[-1, 0]] + u[[0, -1]] + u[[0, 1]] + u[[1, 0]];
    for x in x {
        sum += x;
    }
    *out = sum * (1.0 / (K + 4) as f32);
}

#[vertex(each)]
pub fn star_in_space<const K: usize>(u: Input<Near<f32, 3>>, x: [Input<f32>; K], out: Output<f32>) {
    let mut sum = u[[-1, 0, 0]] + u[[0, -1, 0]] + u[[0, 0, -1]];
    sum += u[[0, 0, 1]] + u[[0, 1, 0]] + u[[1, 0, 0]];
    for x in x {
        sum += x;
    }
    *out = sum * (1.0 / (K + 6) as f32);
}

#[vertex(split(x, out), halo(u = 2))]
pub fn blur<const K: usize>(u: Input<Rows<f32>>, x: [Input<Rows<f32>>; K], out: Output<Rows<f32>>) {
    for (y, out) in out.iter_mut().enumerate() {
        let len = out.len();
        let (above, below, x) = (&u[y][..len], &u[y + 2][..len], x.map(|x| &x[y][..len]));
        for (at, out) in out.iter_mut().enumerate() {
            let mut sum = above[at] + below[at];
            for x in x {
                sum += x[at];
            }
            *out = sum * (1.0 / (K + 2) as f32);
        }
    }
}

/// It is bound by arithmetic.
#[vertex(each)]
pub fn saturate(x: Input<f32>, out: Output<f32>) {
    *out = 1.0 + math::tanh(*x);
}

#[vertex(each)]
pub fn relax(x: Input<f32>, state: InOut<f32>) {
    *state = 0.5 * (*state + x);
}

#[vertex(each, reduce(peak = max))]
pub fn highest(x: Input<f32>, peak: Output<f32>) {
    *peak = *x;
}

#[vertex(split(x), reduce(bins = sum))]
pub fn histogram(x: Input<Rows<f32>>, bins: InOut<[u32]>) {
    for row in x.iter() {
        for x in row.iter().step_by(16) {
            bins[x.to_bits() as usize & (bins.len() - 1)] += 1;
        }
    }
}
