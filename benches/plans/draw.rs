//! Seeded programs: chains, diamonds and loops over 1 to 30 fields, from 128 KiB to 1 GiB.

use tilewright::{Border, math::Random, prelude::*};

use crate::Job;
use crate::kernels::*;

struct Dice {
    random: Random,
    thrown: usize,
}

impl Dice {
    fn unit(&mut self) -> f64 {
        self.thrown += 1;
        self.random.uniform(self.thrown)
    }

    fn chance(&mut self, odds: f64) -> bool {
        self.unit() < odds
    }

    fn below(&mut self, bound: usize) -> usize {
        (self.unit() * bound as f64) as usize
    }

    /// Each doubling is as likely as any other.
    fn between(&mut self, least: usize, most: usize) -> usize {
        (least as f64 * ((most + 1) as f64 / least as f64).powf(self.unit())) as usize
    }
}

/// How a program's author writes vertices.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Points,
    OwnLoops,
    Mixed,
}

struct Author {
    dice: Dice,
    graph: Graph,
    body: Program,
    shape: Vec<usize>,
    style: Style,
    border: Border,
    /// The fields, and the results so far.
    tensors: Vec<Tensor<f32>>,
    inputs: Vec<Tensor<f32>>,
    /// A word for each stage.
    stages: String,
}

pub(crate) fn draw(seed: u64) -> Result<Job> {
    let mut dice = Dice { random: Random::new(seed), thrown: 0 };
    let (fields, stages) = (dice.between(1, 30), dice.between(1, 16));
    let len = dice.between(128 << 10, 1 << 30) / size_of::<f32>() / (fields + 1);
    let shape = shape(&mut dice, len);
    let mut author = Author {
        style: [Style::Points, Style::OwnLoops, Style::Mixed][dice.below(3)],
        border: [Border::Clamp, Border::Wrap, Border::Mirror][dice.below(3)],
        dice,
        graph: Graph::new(Target::host()),
        body: Program::default(),
        shape: shape.clone(),
        tensors: Vec::new(),
        inputs: Vec::new(),
        stages: String::new(),
    };
    let first = author.variable(&shape)?;
    author.tensors.push(first.clone());
    for _ in 1..fields {
        let field = author.field()?;
        author.tensors.push(field);
    }
    let (mut latest, last) = (first.clone(), author.variable(&shape)?);
    for stage in 1..=stages {
        let out =
            if stage == stages { last.clone() } else { author.graph.temporary("t", &shape)? };
        author.stage(&latest, &out, if stage == 1 { fields } else { fields.div_ceil(2) })?;
        author.tensors.push(out.clone());
        latest = out;
    }

    // No more turns than keep a run to about a second.
    let most_turns = ((1 << 30) / (len * stages * fields.div_ceil(2))).clamp(2, 40);
    let turns = if author.dice.chance(0.5) { author.dice.between(2, most_turns) } else { 1 };
    let Author { mut graph, mut body, inputs, stages, border, mut dice, .. } = author;
    if dice.chance(0.2) {
        let peak = Highest::op(&mut graph, &mut body, &last)?;
        graph.keep(&peak)?;
    }
    if turns > 1 && dice.chance(0.7) {
        body.push(Program::swap(&first, &last)?);
    } else if turns > 1 {
        ops::spread(&mut graph, &mut body, "relax", Relax { x: last.grid(), state: first.grid() })?;
    }
    let name = format!("seed {seed}: {turns} x [{}] on {shape:?}, {border:?}", stages.trim());
    Ok(Job { name, graph, program: Program::repeat(turns, body), inputs })
}

/// Of about so many elements.
fn shape(dice: &mut Dice, len: usize) -> Vec<usize> {
    let rank = [1, 2, 2, 2, 2, 3, 3][dice.below(7)];
    let mut shape = Vec::new();
    let mut left = len as f64;
    for dims_left in (2..=rank).rev() {
        let side = (left.powf(1.0 / f64::from(dims_left)) * 4_f64.powf(dice.unit() - 0.5)).max(4.0);
        shape.push(side as usize);
        left /= side;
    }
    shape.push(left.max(4.0) as usize);
    if dice.chance(0.3) {
        shape = shape.iter().map(|side| 1 << side.ilog2()).collect();
    }
    shape
}

impl Author {
    fn variable(&mut self, shape: &[usize]) -> Result<Tensor<f32>> {
        self.inputs.push(self.graph.variable("field", shape)?);
        Ok(self.inputs[self.inputs.len() - 1].clone())
    }

    /// Some are views.
    fn field(&mut self) -> Result<Tensor<f32>> {
        let (mut shape, last) = (self.shape.clone(), self.shape.len() - 1);
        let (mark, field) = match self.dice.below(40) {
            0 if last > 0 => {
                shape.swap(last - 1, last);
                let mut order = Vec::from_iter(0..=last);
                order.swap(last - 1, last);
                ("transposed ", self.variable(&shape)?.permute(&order)?)
            }
            1 => ("reversed ", self.variable(&shape)?.reverse(0)?),
            2 => ("rolled ", self.variable(&shape)?.roll(self.dice.below(last + 1), 1)?),
            3 | 4 => {
                shape[last] += 4;
                ("inset ", self.variable(&shape)?.slice(last, 2..shape[last] - 2)?)
            }
            5 if last > 0 => {
                shape[0] = 1;
                ("broadcast ", self.variable(&shape)?.broadcast(0, self.shape[0])?)
            }
            _ => ("", self.variable(&shape)?),
        };
        self.stages += mark;
        Ok(field)
    }

    fn stage(&mut self, latest: &Tensor<f32>, out: &Tensor<f32>, most: usize) -> Result<()> {
        if self.dice.chance(0.1) {
            self.stages += "tanh ";
            return self.spread(Saturate { x: latest.grid(), out: out.grid() });
        }
        match self.dice.between(most.div_ceil(4), most + 1) {
            ..=1 => self.stage_of::<1>(latest, out),
            2 | 3 => self.stage_of::<2>(latest, out),
            4..=7 => self.stage_of::<5>(latest, out),
            8..=19 => self.stage_of::<12>(latest, out),
            _ => self.stage_of::<30>(latest, out),
        }
    }

    /// It reads the `latest` result, and any of the fields and earlier results.
    fn stage_of<const K: usize>(&mut self, latest: &Tensor<f32>, out: &Tensor<f32>) -> Result<()> {
        let from = self.dice.below(self.tensors.len());
        let x: [Tensor<f32>; K] = std::array::from_fn(|at| match at {
            0 => latest.clone(),
            _ => self.tensors[(from + at) % self.tensors.len()].clone(),
        });
        let is_at_a_point =
            self.style == Style::Points || (self.style == Style::Mixed && self.dice.chance(0.5));
        let is_stencil = self.shape.len() > 1 && self.dice.chance(0.6);
        let word = [["slices", "rows"], ["mean", "star"]][usize::from(is_at_a_point)];
        self.stages += &format!("{}{K} ", word[usize::from(is_stencil)]);
        if !is_at_a_point && !is_stencil {
            return self.spread(MeanOfSlices { x, out: out.clone() });
        }
        if !is_at_a_point {
            let rows =
                |x: &Tensor<f32>| x.reshape([x.shape()[0], x.len() / x.shape()[0]]).unwrap().rows();
            let u = rows(&latest.pad(0, 1, 1, self.border)?);
            return self.spread(Blur { u, x: x.each_ref().map(rows), out: rows(out) });
        }
        let (u, x, out) = (latest.grid().border(self.border), x.map(|x| x.grid()), out.grid());
        match self.shape.len() {
            2 if is_stencil => self.spread(Star { u, x, out }),
            3 if is_stencil => self.spread(StarInSpace { u, x, out }),
            _ => self.spread(Mean { x, out }),
        }
    }

    fn spread(&mut self, vertex: impl tilewright::SplitVertex) -> Result<()> {
        ops::spread(&mut self.graph, &mut self.body, "stage", vertex)
    }
}
