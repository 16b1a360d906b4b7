//! Random programs of every kind of step, view and control flow.

use tilewright::prelude::*;

use super::{Case, mix};
use crate::dice::Dice;
use crate::fixtures::*;

pub const LEN: usize = 144;

#[vertex(split(x, y, out))]
fn blend(salt: u32, x: Input<[u32]>, y: Input<[u32]>, out: Output<[u32]>) {
    (0..out.len()).for_each(|at| out[at] = mix(mix(x[at], salt), y[at]));
}

#[vertex(split(x, out))]
fn stir(salt: u32, x: Input<[u32]>, out: InOut<[u32]>) {
    out.iter_mut().zip(x).for_each(|(out, x)| *out = mix(mix(*out, salt), *x));
}

#[vertex(split(out))]
fn look_up(piece: Piece, table: Input<[u32]>, out: Output<[u32]>) {
    (piece.start()..).zip(out).for_each(|(at, out)| *out = table[at * 7 % table.len()]);
}

#[vertex]
fn scan(x: Input<[u32]>, out: Output<[u32]>) {
    let mut state = 0;
    for (out, x) in out.iter_mut().zip(x) {
        state = mix(state, *x);
        *out = state;
    }
}

#[vertex(split(x, out))]
fn scan_rows(scratch: Scratch, x: Input<Rows<u32>>, out: Output<Rows<u32>>) {
    for (x, out) in x.iter().zip(out) {
        let buffer = scratch.get(x.len());
        scan(x, buffer);
        out.copy_from_slice(buffer);
    }
}

#[vertex(split(x))]
fn sometimes_fail(x: Input<[u32]>) -> Result<(), &'static str> {
    if x.iter().any(|x| x % 401 == 7) { Err("unlucky") } else { Ok(()) }
}

/// Its sums round, so they show any change in the pieces or in their order.
#[vertex(split(x, out), reduce(sums = sum, last = mix))]
fn weigh(x: Input<[u32]>, out: Output<[u32]>, sums: InOut<[f32]>, last: Output<u32>) {
    out.copy_from_slice(x);
    x.iter().for_each(|&x| sums[x as usize % sums.len()] += (x as f32).sqrt());
    *last = x.iter().fold(1, |a, &b| mix(a, b));
}

#[vertex]
fn choose(x: Input<u32>, ways: u32, choice: Output<u32>) {
    *choice = (*x >> 8) % ways;
}

#[vertex]
fn count_down(counter: InOut<u32>) {
    *counter -= 1;
}

struct Generator<'a> {
    dice: &'a mut Dice,
    graph: Graph,
    /// The variables, then the temporaries that are sure to be written here.
    live: Vec<Tensor<u32>>,
    /// How rare views other than the plain one are. Where they are rare, much fuses.
    plainness: usize,
}

impl Generator<'_> {
    /// `len` elements of `tensor`, each at most once if `distinct`.
    fn view(&mut self, tensor: &Tensor<u32>, len: usize, distinct: bool) -> Result<Tensor<u32>> {
        let dice = &mut *self.dice;
        let (shift, rows) = (dice.below(LEN - len + 1), dice.divisor(len));
        let shifted = tensor.slice(0, shift..shift + len)?;
        let view = match if dice.one_in(self.plainness) { dice.below(7) } else { 7 } {
            0 => shifted,
            1 => shifted.reverse(0)?,
            2 => tensor.step_by(0, LEN / len)?.slice(0, ..len)?,
            3 => {
                Tensor::concat(&[shifted.slice(0, rows / 2..)?, shifted.slice(0, ..rows / 2)?], 0)?
            }
            4 => shifted.reshape([rows, len / rows])?.permute([1, 0])?,
            5 if LEN.is_multiple_of(rows) => {
                tensor.reshape([rows, LEN / rows])?.slice(1, ..len / rows)?
            }
            6 if !distinct => shifted.slice(0, ..rows)?.broadcast(0, len / rows)?,
            _ => tensor.slice(0, ..len)?,
        };
        Ok(view.flatten())
    }

    fn compute_set(&mut self) -> Result<Program> {
        let fresh = self.dice.one_in(3);
        let len = if fresh || !self.dice.one_in(self.plainness) {
            LEN
        } else {
            self.dice.pick(&[LEN / 2, LEN - 1, 36, 1])
        };
        let mut live = self.live.clone();
        // The newest tensor is the likeliest input, which makes chains.
        if self.dice.one_in(2) {
            self.dice.shuffle(&mut live);
        }
        let (x, y) =
            (self.view(&live[live.len() - 1], len, false)?, self.view(&live[1], len, false)?);
        let target = if fresh { self.graph.temporary("t", [LEN])? } else { live[0].clone() };
        let out = self.view(&target, len, true)?;
        self.live.extend(fresh.then_some(target));

        let (dice, graph) = (&mut *self.dice, &mut self.graph);
        let set = graph.compute_set("random");
        let (kind, by_hand, salts) = (dice.below(7), dice.one_in(2), 1 + dice.below(2));
        let even = || (0..12).map(|part| part * len / 12..(part + 1) * len / 12).collect();
        let parts = if !by_hand {
            vec![0..len; 1]
        } else if dice.one_in(self.plainness) {
            dice.cuts(len, 20)
        } else {
            even()
        };
        for (tile, part) in parts.into_iter().enumerate() {
            let [x, y, out] = [&x, &y, &out].map(|field| field.slice(0, part.clone()).unwrap());
            let (salt, tile) = (dice.below(salts) as u32, by_hand.then_some(tile));
            match kind {
                0 if !fresh => place(graph, set, tile, Stir { salt, x, out }),
                1 => place(graph, set, tile, LookUp { table: live[1].clone(), out }),
                2 => graph.add_vertex(set, tile.unwrap_or(0), Scan { x, out }),
                3 => {
                    let rows = dice.divisor(part.len());
                    let shape = [rows, part.len() / rows];
                    place(
                        graph,
                        set,
                        tile,
                        ScanRows { x: x.reshape(shape)?.rows(), out: out.reshape(shape)?.rows() },
                    )
                }
                4 if dice.one_in(2) => {
                    let rows = dice.cuts(part.len(), 6);
                    let ragged = |field: &Tensor<u32>| {
                        rows.iter().map(|row| field.slice(0, row.clone()).unwrap()).collect()
                    };
                    place(graph, set, tile, ScanRows { x: ragged(&x), out: ragged(&out) })
                }
                _ => place(graph, set, tile, Blend { salt, x, y, out }),
            }?;
        }
        Ok(Program::execute(set))
    }

    /// A reduction, whose results a later step reads through a broadcast.
    fn reduction(&mut self) -> Result<Program> {
        let (mut program, len, bins) = (
            Program::default(),
            self.dice.pick(&[LEN, LEN, LEN - 5, 0]),
            self.dice.pick(&[1, 3, 8]),
        );
        let (newest, fresh) =
            (self.live[self.live.len() - 1].clone(), self.graph.temporary("t", [len])?);
        let (x, results) = (
            self.view(&newest, len.max(1), false)?.slice(0, ..len)?,
            self.graph.temporary::<u32>("results", [bins + 1])?,
        );
        ops::fill(&mut self.graph, &mut program, &results, 1_f32.to_bits())?;
        let (sums, set) =
            (results.slice(0, 1..)?.reverse(0)?.reinterpret()?, self.graph.compute_set("weigh"));
        let vertex = Weigh { x, out: fresh.clone(), sums, last: results.index(0)? };
        match self.dice.below(3) {
            0 => self.graph.spread_in_pieces(set, 1 + self.dice.below(50), vertex)?,
            way => place(&mut self.graph, set, (way == 1).then_some(5), vertex)?,
        }
        program.push(Program::execute(set));
        let (x, out) =
            (results.expand(1)?.broadcast(1, LEN / (bins + 1))?, self.dice.pick(&self.live));
        program.push(spread(&mut self.graph, Stir { salt: 0, x, out }));
        self.live.extend((len == LEN).then_some(fresh));
        Ok(program)
    }

    /// Steps whose temporaries are forgotten afterwards, since they may not run.
    fn scoped(&mut self, depth: usize) -> Result<Program> {
        let known = self.live.len();
        let program = self.steps(depth);
        self.live.truncate(known);
        program
    }

    fn choice(&mut self, program: &mut Program, ways: u32) -> Result<Tensor<u32>> {
        let choice = self.graph.temporary("choice", [])?;
        let x = self.dice.pick(&self.live).index(self.dice.below(LEN))?;
        program.push(alone(&mut self.graph, Choose { x, ways, choice: choice.clone() }));
        Ok(choice)
    }

    fn steps(&mut self, depth: usize) -> Result<Program> {
        let mut program = Program::default();
        for _ in 0..1 + self.dice.below(2 + 3 * depth) {
            let step = match self.dice.below(20) {
                0 => Program::sync(),
                1 | 2 => {
                    let (len, from, to) = (
                        self.dice.pick(&[LEN, LEN / 2]),
                        self.dice.pick(&self.live),
                        self.dice.pick(&self.live),
                    );
                    Program::copy(&self.view(&from, len, false)?, &self.view(&to, len, true)?)?
                }
                3 if depth > 0 => Program::repeat(1 + self.dice.below(3), self.steps(depth - 1)?),
                4 if depth > 0 => Program::if_else(
                    &self.choice(&mut program, 2)?,
                    self.scoped(depth - 1)?,
                    self.scoped(depth - 1)?,
                )?,
                5 if depth > 0 => {
                    let selector = self.choice(&mut program, 3)?;
                    Program::switch(
                        &selector,
                        [(0, self.scoped(0)?), (2, self.scoped(0)?)],
                        Some(self.scoped(0)?),
                    )?
                }
                6 if depth > 0 => {
                    let counter = self.choice(&mut program, 4)?;
                    let (condition, mut body) = (self.steps(0)?, self.scoped(depth - 1)?);
                    body.push(alone(&mut self.graph, CountDown { counter: counter.clone() }));
                    Program::repeat_while(condition, &counter, body)?
                }
                7 if self.dice.one_in(3) => {
                    spread(&mut self.graph, SometimesFail { x: self.dice.pick(&self.live) })
                }
                8 | 9 => self.reduction()?,
                _ => self.compute_set()?,
            };
            program.push(step);
        }
        Ok(program)
    }
}

fn place(
    graph: &mut Graph,
    set: ComputeSet,
    tile: Option<usize>,
    vertex: impl tilewright::SplitVertex,
) -> Result<()> {
    match tile {
        Some(tile) => graph.add_vertex(set, tile, vertex),
        None => graph.spread(set, vertex),
    }
}

pub fn generate(dice: &mut Dice, mut graph: Graph) -> Case {
    let variables: Vec<_> = (0..4).map(|_| graph.variable::<u32>("v", [LEN]).unwrap()).collect();
    let values = (0..4 * LEN).map(|_| dice.bits() as u32).collect();
    let plainness = dice.pick(&[1, 3, 12]);
    let mut generator = Generator { dice, graph, live: variables.clone(), plainness };
    let program = generator.steps(2).unwrap();
    Case::new(generator.graph, program, variables, values)
}
