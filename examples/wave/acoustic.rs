//! The acoustic wave equation on a grid of unit spacing, with a point source and a line of receivers.

use tilewright::{Grid, Near, prelude::*};

/// Of a second derivative, from the centre outward, for each reach. The order in space is twice the reach.
pub const WEIGHTS: [&[f32]; 5] = [
    &[],
    &[-2.0, 1.0],
    &[-5.0 / 2.0, 4.0 / 3.0, -1.0 / 12.0],
    &[-49.0 / 18.0, 3.0 / 2.0, -3.0 / 20.0, 1.0 / 90.0],
    &[-205.0 / 72.0, 8.0 / 5.0, -1.0 / 5.0, 8.0 / 315.0, -1.0 / 560.0],
];

/// The floats in a cache line.
const LINE: usize = 16;

/// `courant` is the square of the velocity times the time step. `other` goes from the last pressure to the next.
#[vertex(each)]
fn advance<const R: usize>(
    #[field(reach = [-(R as isize)..=R as isize, -(R as isize)..=R as isize, -(R as isize)..=R as isize])]
    u: Input<Near<f32, 3>>,
    courant: Input<f32>,
    other: InOut<f32>,
) {
    let mut laplacian = 3.0 * WEIGHTS[R][0] * u[[0, 0, 0]];
    for d in 1..R as isize + 1 {
        let around = (u[[-d, 0, 0]] + u[[d, 0, 0]]) + (u[[0, -d, 0]] + u[[0, d, 0]]);
        laplacian += WEIGHTS[R][d as usize] * (around + (u[[0, 0, -d]] + u[[0, 0, d]]));
    }
    *other = 2.0 * u[[0, 0, 0]] - *other + courant * laplacian;
}

#[vertex(each)]
fn inject(step: Input<u32>, wavelet: Input<[f32]>, u: InOut<f32>) {
    *u += wavelet[*step as usize];
}

#[vertex]
fn record(step: Input<u32>, line: Input<[f32]>, traces: InOut<Rows<f32>>) {
    traces[*step as usize].copy_from_slice(line);
}

/// A source, and receivers along the last dimension.
pub struct Survey {
    pub source: [usize; 3],
    /// What the source adds on each step.
    pub wavelet: Vec<f32>,
    pub line: [usize; 2],
}

pub struct Wave {
    /// The pressure, and that of a step before. Both are zero beyond the edges.
    pub now: Tensor<f32>,
    pub before: Tensor<f32>,
    pub courant: Tensor<f32>,
    /// A row for each step.
    pub traces: Tensor<f32>,
    pub program: Program,
}

impl Wave {
    pub fn new<const R: usize>(
        graph: &mut Graph,
        shape: [usize; 3],
        steps: usize,
        survey: Option<&Survey>,
    ) -> Result<Self> {
        // Each row of the inside begins on a cache line, which makes the widest stencil a third faster.
        let with_ghosts =
            [shape[0] + 2 * R, shape[1] + 2 * R, (LINE + shape[2] + R).next_multiple_of(LINE)];
        let (now, before) =
            (graph.variable("now", with_ghosts)?, graph.variable("before", with_ghosts)?);
        let inside = |all: &Tensor<f32>| -> Result<Grid<f32>> {
            all.grid()
                .origin([R, R, LINE].map(|ghosts| -(ghosts as isize)))
                .within(shape.map(|len| 0..len as isize))
        };
        let (u, other) = (inside(&now)?, inside(&before)?);
        let (courant, step) = (graph.variable("courant", shape)?, graph.variable("step", [])?);
        let traces = graph.variable("traces", [steps, shape[2]])?;

        let mut turn = Program::default();
        Advance::<R>::op(graph, &mut turn, &u, &courant, &other)?;
        if let Some(Survey { source, wavelet, line: [plane, row] }) = survey {
            let wavelet = graph.constant("wavelet", [steps], wavelet)?;
            let source = other.within(source.map(|at| at as isize..at as isize + 1))?;
            Inject::op(graph, &mut turn, &step, &wavelet, &source)?;
            let line = u.tensor().index(*plane)?.index(*row)?;
            ops::single(
                graph,
                &mut turn,
                "record",
                Record { step: step.clone(), line, traces: traces.rows() },
            )?;
        }
        turn.push(Program::swap(&now, &before)?);
        let program = Program::repeat_counted(steps, &step, turn)?;
        Ok(Self {
            now: u.tensor().clone(),
            before: other.tensor().clone(),
            courant,
            traces,
            program,
        })
    }
}
