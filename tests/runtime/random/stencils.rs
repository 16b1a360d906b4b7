//! Random chains of stencils, and loops in time.

use std::ops::Range;

use tilewright::Border;
use tilewright::prelude::*;

use super::{Case, mix};
use crate::dice::Dice;
use crate::fixtures::*;

/// Each element of `out` is made from all of `x` that it may see.
#[vertex(split(out), halo(x))]
fn spread_rows(piece: Piece, numbered: bool, x: Input<Rows<u32>>, out: Output<Rows<u32>>) {
    let halo = x.len() - out.len();
    for (y, out) in out.iter_mut().enumerate() {
        let (start, side) =
            (if numbered { (piece.start() + y) as u32 } else { 0 }, x[y].len() - out.len());
        for (at, out) in out.iter_mut().enumerate() {
            *out = (y..=y + halo)
                .flat_map(|y| &x[y][at..=at + side])
                .fold(start, |all, x| mix(all, *x));
        }
    }
}

#[vertex(split(out), halo(x))]
fn stir_rows(salt: Input<u32>, x: Input<Rows<u32>>, out: InOut<Rows<u32>>) {
    let halo = x.len() - out.len();
    for (y, out) in out.iter_mut().enumerate() {
        out.iter_mut()
            .enumerate()
            .for_each(|(at, out)| *out = mix(mix(*out, x[y][at]), x[y + halo][at] ^ salt));
    }
}

#[vertex(split(out), halo(x))]
fn spread_flat(x: Input<[u32]>, out: Output<[u32]>) {
    let halo = x.len() - out.len();
    (0..out.len()).for_each(|at| out[at] = mix(mix(x[at], x[at + halo / 2]), x[at + halo]));
}

#[vertex(split(x, out))]
fn shifted(x: [Input<Rows<u32>>; 3], out: Output<Rows<u32>>) {
    for (y, out) in out.iter_mut().enumerate() {
        out.iter_mut()
            .enumerate()
            .for_each(|(at, out)| *out = x.iter().fold(0, |all, x| mix(all, x[y][at])));
    }
}

#[vertex]
fn source(time: Input<u32>, point: InOut<u32>) {
    *point = mix(*point, *time);
}

#[vertex(split(x))]
fn seldom_fail(x: Input<[u32]>) -> Result<(), &'static str> {
    if x.iter().any(|x| x % 4001 == 7) { Err("unlucky") } else { Ok(()) }
}

#[vertex(split(x), reduce(total = mix))]
fn digest_rows(x: Input<Rows<u32>>, total: Output<u32>) {
    *total = x.iter().flatten().fold(0, |all, x| mix(all, *x));
}

struct Generator<'a> {
    dice: &'a mut Dice,
    graph: Graph,
    shape: [usize; 2],
    grids: Vec<Tensor<u32>>,
    time: Tensor<u32>,
    history: Tensor<u32>,
}

impl Generator<'_> {
    fn distance(&mut self) -> usize {
        if self.dice.one_in(40) {
            self.dice.below(self.shape[0] / 3)
        } else {
            self.dice.pick(&[0, 1, 1, 1, 2, 3])
        }
    }

    /// `x` with more rows, and with more columns if `sideways`.
    fn padded(&mut self, x: &Tensor<u32>, sideways: bool) -> Result<Tensor<u32>> {
        let border = self.dice.pick(&[Border::Clamp, Border::Wrap, Border::Mirror]);
        let side = usize::from(sideways);
        x.pad(0, self.distance(), self.distance(), border)?.pad(1, side, side, border)
    }

    /// A step that makes `out` from `x`: all of it if it is `fresh`.
    fn stencil(&mut self, x: &Tensor<u32>, out: &Tensor<u32>, fresh: bool) -> Result<Program> {
        let ([height, width], set) = (self.shape, self.graph.compute_set("stencil"));
        let (kind, sideways, numbered) =
            (self.dice.below(6), self.dice.one_in(3), self.dice.one_in(2));
        let (x, out) = match !fresh && self.dice.one_in(2) {
            true => {
                let (rows, side) =
                    (self.distance()..height - self.distance(), usize::from(sideways));
                (x.clone(), out.slice(0, rows)?.slice(1, side..width - side)?)
            }
            false => (self.padded(x, sideways && kind != 1)?, out.clone()),
        };
        let (rows, halo) = (out.dim(0)?, x.dim(0)? - out.dim(0)?);
        let parts: Vec<Range<usize>> =
            if self.dice.one_in(4) { self.dice.cuts(rows, 5) } else { vec![0..rows; 1] };
        for (tile, part) in parts.into_iter().enumerate() {
            let (x, out) = (x.slice(0, part.start..part.end + halo)?, out.slice(0, part.clone())?);
            let graph = &mut self.graph;
            match kind {
                0 if !fresh => graph.add_vertex(
                    set,
                    tile,
                    StirRows { salt: self.time.clone(), x: x.rows(), out: out.rows() },
                ),
                1 => graph.add_vertex(set, tile, SpreadFlat { x, out }),
                2 => {
                    let x = [0, halo / 2, halo]
                        .map(|top| x.slice(0, top..top + part.len()).unwrap().rows());
                    graph.add_vertex(set, tile, Shifted { x, out: out.rows() })
                }
                _ => graph.add_vertex(
                    set,
                    tile,
                    SpreadRows { numbered, x: x.rows(), out: out.rows() },
                ),
            }?;
        }
        Ok(Program::execute(set))
    }

    /// Makes `out` from `x` by way of a grid with a half or a third of the rows, as in an image pyramid.
    fn down_and_up(&mut self, x: &Tensor<u32>, out: &Tensor<u32>) -> Result<Program> {
        let ([height, width], rate) = (self.shape, self.dice.pick(&[2, 2, 3]));
        let rows = height.div_ceil(rate);
        let small = self.graph.temporary("small", [rows, width])?;
        let x = if self.dice.one_in(2) {
            x.step_by(0, rate)?
        } else {
            x.pad(0, 0, rows * rate - height, Border::Clamp)?.reshape([rows, rate * width])?
        };
        let down = SpreadRows { numbered: true, x: x.rows(), out: small.rows() };
        let repeated = small.reshape([rows, 1, width])?.broadcast(1, rate)?;
        let x = repeated.reshape([rows * rate, width])?.slice(0, ..height)?;
        Ok(Program::sequence([spread(&mut self.graph, down), self.stencil(&x, out, true)?]))
    }

    /// Stencils from one grid to another, through some temporaries.
    fn chain(&mut self) -> Result<Program> {
        let mut grids = self.grids.clone();
        self.dice.shuffle(&mut grids);
        let (mut program, mut x) = (Program::default(), grids[0].clone());
        for _ in 0..self.dice.pick(&[0, 0, 1, 2]) {
            let t = self.graph.temporary("t", self.shape)?;
            program.push(match self.dice.below(6) {
                0 => Program::copy(&x.roll(0, self.distance() as isize - 1)?.roll(1, 1)?, &t)?,
                1 => spread(&mut self.graph, Times { factor: 3, x, out: t.clone() }),
                2 => self.down_and_up(&x, &t)?,
                _ => self.stencil(&x, &t, true)?,
            });
            if self.dice.one_in(5) {
                program.push(spread(&mut self.graph, AddOne { x: t.clone() }));
            }
            x = t;
        }
        program.push(self.stencil(&x, &grids[1], false)?);
        let point = grids[1].flatten().index(self.dice.below(grids[1].len()))?;
        program.push(match self.dice.below(12) {
            0..3 => Program::swap(&grids[0], &grids[1])?,
            3 => Program::sequence([
                Program::swap(&grids[0], &grids[1])?,
                Program::swap(&grids[1], &grids[2])?,
            ]),
            4 | 5 => alone(&mut self.graph, Source { time: self.time.clone(), point }),
            6 => spread(&mut self.graph, SeldomFail { x }),
            7 => Program::copy(
                &grids[1].index(1)?,
                &grids[1].index(self.dice.pick(&[0, self.shape[0] - 1]))?,
            )?,
            _ => Program::default(),
        });
        if self.dice.one_in(3) {
            self.total(&mut program, &grids[1])?;
        }
        Ok(program)
    }

    /// Mixes a total of `x` into the history, and now and then back into what the stencils read.
    fn total(&mut self, program: &mut Program, x: &Tensor<u32>) -> Result<()> {
        let graph = &mut self.graph;
        let total = match self.dice.below(4) {
            0 => ops::sum(graph, program, x, 1)
                .and_then(|rows| ops::sum(graph, program, &rows, 0))?,
            1 => ops::sum(graph, program, &x.flatten(), 0)?,
            _ => {
                let total = graph.temporary("total", [])?;
                program.push(spread(graph, DigestRows { x: x.rows(), total: total.clone() }));
                total
            }
        };
        for time in [total, self.time.clone()] {
            program.push(alone(graph, Source { time, point: self.history.clone() }));
        }
        if self.dice.one_in(6) {
            program.push(Program::copy(&self.history, &x.flatten().index(0)?)?);
        }
        Ok(())
    }

    fn program(&mut self) -> Result<Program> {
        let body =
            (0..1 + self.dice.below(2)).map(|_| self.chain()).collect::<Result<Program>>()?;
        let turns = 2 + self.dice.below(10);
        Ok(match self.dice.below(8) {
            0 | 1 => body,
            2 | 3 => Program::repeat_counted(turns, &self.time, body)?,
            4 => Program::repeat(
                2,
                Program::sequence([Program::repeat(turns / 2, body), self.chain()?]),
            ),
            _ => Program::repeat(turns, body),
        })
    }
}

/// Its variables are three grids, the time and a history of totals.
pub fn generate(dice: &mut Dice, mut graph: Graph) -> Case {
    let shape = [dice.pick(&[61, 128, 199]), dice.pick(&[3, 5, 16])];
    let grids: Vec<_> = (0..3).map(|_| graph.variable::<u32>("grid", shape).unwrap()).collect();
    let [time, history] = ["time", "history"].map(|name| graph.variable(name, []).unwrap());
    let values = (0..3 * grids[0].len()).map(|_| dice.bits() as u32).chain([0, 0]).collect();
    let mut generator = Generator {
        dice,
        graph,
        shape,
        grids: grids.clone(),
        time: time.clone(),
        history: history.clone(),
    };
    let program = generator.program().unwrap();
    Case::new(generator.graph, program, [grids, vec![time, history]].concat(), values)
}
