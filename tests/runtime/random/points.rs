//! Random programs of vertices at a point among the older kind, each with a plain model of what it computes.

use std::ops::Range;
use std::rc::Rc;

use tilewright::prelude::*;
use tilewright::{Border, Grid, Near, Point, Side};

use super::{Case, mix};
use crate::dice::Dice;
use crate::fixtures::*;

/// The stored cells beyond each edge of a variable.
const GHOSTS: isize = 2;
const REACHES: [[isize; 2]; 3] = [[-1, 1], [-2, 0], [1, 2]];

/// The neighbours that a stencil reads: the middle of its reach, and each end of that in each dimension.
fn offsets<const N: usize>([least, most]: [isize; 2]) -> impl Iterator<Item = [isize; N]> {
    let moved = move |at: usize| {
        std::array::from_fn(|dim| if dim == at / 2 { [least, most][at % 2] } else { least + 1 })
    };
    (0..=2 * N).map(moved).chain([[least; N], [most; N]])
}

const fn reach<const N: usize>(which: usize) -> [std::ops::RangeInclusive<isize>; N] {
    let mut reach = [const { 0..=0 }; N];
    let mut dim = 0;
    while dim < N {
        reach[dim] = REACHES[which][0]..=REACHES[which][1];
        dim += 1;
    }
    reach
}

#[vertex(each)]
fn stir<const N: usize, const WHICH: usize>(
    #[field(reach = reach(WHICH))] x: Input<Near<u32, N>>,
    other: Input<u32>,
    out: Output<u32>,
) {
    *out = offsets(REACHES[WHICH]).fold(*other, |all, offset| mix(all, x[offset]));
}

#[vertex(each)]
fn blend(x: [Input<u32>; 2], out: InOut<u32>) {
    *out = mix(mix(*out, *x[0]), *x[1]);
}

#[vertex(each)]
fn number(at: Point<1>, out: InOut<u32>) {
    *out = mix(*out, at[0] as u32);
}

/// Associative but not commutative, so it shows the order.
fn first_and_last(earlier: u32, later: u32) -> u32 {
    earlier & 0xffff_0000 | later & 0xffff
}

#[vertex(each, reduce(total = sum, ends = first_and_last))]
fn summarise(x: Input<u32>, total: InOut<u32>, ends: Output<u32>) {
    *total = total.wrapping_add(*x);
    *ends = *x;
}

#[vertex(each, reduce(ends = first_and_last))]
fn take_ends(x: Input<u32>, ends: Output<u32>) {
    *ends = *x;
}

pub(super) type Indices = Vec<Range<isize>>;
type Address = Rc<dyn Fn(&[isize]) -> usize>;
type Read = Rc<dyn Fn(&[u32], &[isize]) -> u32>;

/// A grid, and where the model has each of its elements.
#[derive(Clone)]
pub(super) struct Field {
    pub grid: Grid<u32>,
    pub address: Address,
    pub read: Read,
    /// Whether it may be a part of a larger grid.
    pub has_ghosts: bool,
}

pub(super) fn points(indices: &[Range<isize>]) -> Vec<Vec<isize>> {
    let extend = |points: Vec<Vec<isize>>, range: &Range<isize>| {
        points
            .iter()
            .flat_map(|point| range.clone().map(move |at| [point, &[at][..]].concat()))
            .collect()
    };
    indices.iter().fold(vec![Vec::new()], extend)
}

/// One bounce at a time, until it is inside.
fn folded(mut at: isize, Range { start, end }: &Range<isize>, border: Border) -> isize {
    while !(start..end).contains(&&at) {
        let (edge, inwards) = if at < *start { (*start, 1) } else { (end - 1, -1) };
        at = match border {
            Border::Wrap => at + inwards * (end - start),
            Border::Mirror if end - start > 1 => 2 * edge - at,
            Border::Symmetric => 2 * edge - at - inwards,
            _ => edge,
        };
    }
    at
}

impl Field {
    fn new(grid: Grid<u32>, address: impl Fn(&[isize]) -> usize + 'static) -> Self {
        let address = Rc::new(address);
        Self {
            grid,
            address: address.clone(),
            read: Rc::new(move |values, point| values[address(point)]),
            has_ghosts: false,
        }
    }

    fn within(&self, part: &[Range<isize>]) -> Self {
        Self { grid: self.grid.within(part).unwrap(), has_ghosts: true, ..self.clone() }
    }

    fn with_edge(self, dim: usize, side: Side, border: Border, map: fn(u32) -> u32) -> Self {
        let (own, inner) = (self.grid.indices()[dim].clone(), self.read.clone());
        let read = move |values: &[u32], point: &[isize]| {
            let is_beyond =
                if side == Side::Low { point[dim] < own.start } else { point[dim] >= own.end };
            if !is_beyond {
                return inner(values, point);
            }
            let mut point = point.to_vec();
            point[dim] = folded(point[dim], &own, border);
            map(inner(values, &point))
        };
        Self { grid: self.grid.edge(dim, side, border, map), read: Rc::new(read), ..self }
    }

    pub fn with_border(mut self, border: Border) -> Self {
        let grid = self.grid.clone().border(border);
        for dim in 0..grid.indices().len() {
            self = self.with_edge(dim, Side::Low, border, |x| x).with_edge(
                dim,
                Side::High,
                border,
                |x| x,
            );
        }
        Self { grid, ..self }
    }

    pub fn bordered(mut self, dice: &mut Dice) -> Self {
        const BORDERS: [Border; 4] =
            [Border::Clamp, Border::Wrap, Border::Mirror, Border::Symmetric];
        let (kind, all_round, plain) = (dice.below(4), dice.pick(&BORDERS), self.grid.clone());
        if kind > 1 {
            return self.with_border(all_round);
        }
        for dim in 0..plain.indices().len() {
            for side in [Side::Low, Side::High] {
                self = match kind {
                    0 => self.with_edge(
                        dim,
                        side,
                        dice.pick(&BORDERS),
                        dice.pick(&[|x| x, |x: u32| !x, |x| mix(x, 1)]),
                    ),
                    _ => self.with_edge(dim, side, Border::Clamp, |_| 7),
                };
            }
        }
        if kind == 0 { self } else { Self { grid: plain.border_value(7), ..self } }
    }
}

type Step = Box<dyn Fn(&mut [u32])>;

pub(super) struct Generator<'a> {
    pub dice: &'a mut Dice,
    pub graph: Graph,
    pub program: Program,
    pub domain: Indices,
    /// For a recurrence along each dimension.
    states: Vec<Field>,
    variables: Vec<Tensor<u32>>,
    /// The model's steps, and the elements that it needs.
    pub steps: Vec<Step>,
    len: usize,
}

impl Generator<'_> {
    fn storage(&mut self, shape: &[usize]) -> (Tensor<u32>, usize) {
        let tensor = self.graph.variable("v", shape).unwrap();
        self.variables.push(tensor.clone());
        self.len += tensor.len();
        (tensor.clone(), self.len - tensor.len())
    }

    /// A variable with these indices, seen through a view with its dimensions in any order, and perhaps one reversed.
    fn variable(&mut self, indices: Indices, is_plain: bool) -> Field {
        let mut order: Vec<usize> = (0..indices.len()).collect();
        if !is_plain {
            self.dice.shuffle(&mut order);
        }
        let reversed = (!is_plain && !order.is_empty() && self.dice.one_in(3))
            .then(|| self.dice.below(order.len()));
        let (tensor, first) =
            self.storage(&Vec::from_iter(order.iter().map(|&dim| indices[dim].len())));
        let places = Vec::from_iter(
            (0..order.len()).map(|dim| order.iter().position(|&it| it == dim).unwrap()),
        );
        let view = tensor.permute(places).unwrap();
        let view = reversed.map_or(view.clone(), |dim| view.reverse(dim).unwrap());
        let grid = view.grid().origin(Vec::from_iter(indices.iter().map(|range| range.start)));
        Field::new(grid, move |point| {
            let point = &point[point.len() - indices.len()..];
            let offset = order.iter().fold(0, |offset, &dim| {
                let len = indices[dim].len();
                let at = if len == 1 { 0 } else { (point[dim] - indices[dim].start) as usize };
                offset * len + if reversed == Some(dim) { len - 1 - at } else { at }
            });
            first + offset
        })
    }

    /// The result of an `op`.
    pub fn temporary(&mut self, grid: Grid<u32>) -> Field {
        let (first, indices) = (self.len, grid.indices());
        self.len += grid.tensor().len();
        let offset = |offset, (range, at): (&Range<isize>, &isize)| {
            offset * range.len() + (at - range.start) as usize
        };
        Field::new(grid, move |point| first + indices.iter().zip(point).fold(0, offset))
    }

    pub fn update(&mut self, out: &Field, value: impl Fn(&[u32], &[isize]) -> u32 + 'static) {
        let (address, points) = (out.address.clone(), points(&out.grid.indices()));
        self.steps.push(Box::new(move |values| {
            for point in &points {
                values[address(point)] = value(values, point);
            }
        }));
    }

    /// Into `out`, or a new temporary.
    fn stir<const N: usize, const WHICH: usize>(
        &mut self,
        x: Field,
        other: Field,
        out: Option<Field>,
    ) -> Field {
        let (graph, program) = (&mut self.graph, &mut self.program);
        let out = if let Some(out) = out {
            let vertex = Stir::<N, WHICH> {
                x: x.grid.clone(),
                other: other.grid.clone(),
                out: out.grid.clone(),
            };
            ops::spread(graph, program, "stir", vertex).unwrap();
            out
        } else {
            let grid = Stir::<N, WHICH>::op(graph, program, &x.grid, &other.grid).unwrap();
            assert_eq!(grid.indices(), self.domain);
            self.temporary(grid)
        };
        self.update(&out, move |values, point| {
            offsets::<N>(REACHES[WHICH]).fold((other.read)(values, point), |all, offset| {
                let mut point = point.to_vec();
                point.iter_mut().rev().zip(offset.iter().rev()).for_each(|(at, by)| *at += by);
                mix(all, (x.read)(values, &point))
            })
        });
        out
    }

    fn any_stir(&mut self, x: Field, other: Field, out: Option<Field>) -> Field {
        let rank = if self.dice.one_in(4) { 1 } else { self.domain.len() };
        let stir = match (rank, self.dice.one_in(2)) {
            (1, true) => Self::stir::<1, 0>,
            (1, false) => Self::stir::<1, 2>,
            (2, true) => Self::stir::<2, 0>,
            (2, false) => Self::stir::<2, 1>,
            _ => Self::stir::<3, 0>,
        };
        stir(self, x, other, out)
    }

    /// From one grid to another, through some temporaries.
    fn chain(&mut self, [from, to]: [&Field; 2], others: &[Field], has_ghosts: bool) {
        let mut x = if self.dice.one_in(3) {
            self.resampled_or_carried(from.clone(), &self.states.clone()).bordered(self.dice)
        } else if has_ghosts && self.dice.one_in(2) {
            from.clone()
        } else {
            from.clone().bordered(self.dice)
        };
        for _ in 0..self.dice.pick(&[0, 0, 1, 2]) {
            let other = others[self.dice.below(others.len())].clone();
            let t = self.any_stir(x, other, None);
            if self.dice.one_in(3) {
                self.program.push(spread(&mut self.graph, AddOne { x: t.grid.tensor().clone() }));
                let read = t.read.clone();
                self.update(&t, move |values, point| read(values, point).wrapping_add(1));
            }
            let t = if self.dice.one_in(3) {
                self.resampled_or_carried(t, &self.states.clone())
            } else {
                t
            };
            x = t.bordered(self.dice);
        }
        let mut part = self.domain.clone();
        for range in part.iter_mut().filter(|range| range.len() > 2) {
            *range = range.start + isize::from(self.dice.one_in(6))
                ..range.end - isize::from(self.dice.one_in(6));
        }
        let [a, b] = [(); 2].map(|()| others[self.dice.below(others.len())].clone());
        self.any_stir(x, a.clone(), Some(to.within(&part)));
        let (graph, program, old) = (&mut self.graph, &mut self.program, to.read.clone());
        match self.dice.below(5) {
            0 | 1 => {
                let a = if self.dice.one_in(2) { from.clone() } else { a };
                Blend::op(graph, program, [&a.grid, &b.grid], &to.grid).unwrap();
                self.update(to, move |values, at| {
                    mix(mix(old(values, at), (a.read)(values, at)), (b.read)(values, at))
                });
            }
            2 => {
                Number::op(graph, program, &to.grid).unwrap();
                self.update(to, move |values, at| mix(old(values, at), at[at.len() - 1] as u32));
            }
            _ => {}
        }
    }

    /// Changes a point, a line or a face of a grid, as a source or a wall does.
    fn touch_up(&mut self, grid: &Field) {
        let mut part = self.domain.clone();
        for range in &mut part {
            if !self.dice.one_in(3) {
                let at = range.start + self.dice.below(range.len()) as isize;
                let at = self.dice.pick(&[at, range.start, range.end - 1]);
                *range = at..at + 1;
            }
        }
        let (part, old) = (grid.within(&part), grid.read.clone());
        if self.dice.one_in(2) {
            Number::op(&mut self.graph, &mut self.program, &part.grid).unwrap();
            self.update(&part, move |values, at| mix(old(values, at), at[at.len() - 1] as u32));
        } else {
            self.program.push(spread(&mut self.graph, AddOne { x: part.grid.tensor().clone() }));
            self.update(&part, move |values, at| old(values, at).wrapping_add(1));
        }
    }

    fn summarise(&mut self, x: Field, [total, ends]: &[(Tensor<u32>, usize); 2]) {
        let (graph, program, has_total) = (&mut self.graph, &mut self.program, self.dice.one_in(2));
        let (grid, out) = (x.grid.clone(), ends.0.clone());
        match has_total {
            true => ops::spread(
                graph,
                program,
                "all",
                Summarise { x: grid, total: total.0.clone(), ends: out },
            ),
            false => ops::spread(graph, program, "ends", TakeEnds { x: grid, ends: out }),
        }
        .unwrap();
        let (total, ends) = (total.1, ends.1);
        self.steps.push(Box::new(move |values| {
            let all = Vec::from_iter(
                points(&x.grid.indices()).iter().map(|point| (x.read)(values, point)),
            );
            if has_total {
                values[total] = all.iter().fold(values[total], |sum, x| sum.wrapping_add(*x));
            }
            values[ends] = first_and_last(all[0], all[all.len() - 1]);
        }));
    }
}

/// A case, and a model of what its variables hold after two runs.
pub fn generate(dice: &mut Dice, graph: Graph) -> (Case, impl FnOnce() -> Vec<u32> + use<>) {
    let shapes: [&[isize]; 12] = [
        &[2],
        &[1009],
        &[199, 3],
        &[128, 5],
        &[67, 17],
        &[1, 70],
        &[9, 131],
        &[2, 300],
        &[3, 3],
        &[41, 4, 3],
        &[2, 150, 2],
        &[3, 4, 67],
    ];
    generate_on(&shapes, dice, graph)
}

/// As [`generate`], with two long dimensions, which tiny caches have cut into panels.
pub fn generate_wide(dice: &mut Dice, graph: Graph) -> (Case, impl FnOnce() -> Vec<u32> + use<>) {
    generate_on(&[&[29, 41, 3], &[31, 151], &[67, 64], &[2, 131, 23], &[17, 300]], dice, graph)
}

fn generate_on(
    shapes: &[&[isize]],
    dice: &mut Dice,
    graph: Graph,
) -> (Case, impl FnOnce() -> Vec<u32> + use<>) {
    let start = |dice: &mut Dice| dice.pick(&[0, 0, -5, 1001]);
    let domain: Indices = dice
        .pick(shapes)
        .iter()
        .map(|len| (start(dice), len))
        .map(|(at, len)| at..at + len)
        .collect();
    let (has_ghosts, is_plain) = (dice.one_in(3), !dice.one_in(3));
    let ghosts = if has_ghosts { GHOSTS } else { 0 };
    let stored: Indices =
        domain.iter().map(|range| range.start - ghosts..range.end + ghosts).collect();
    let mut it = Generator {
        dice,
        graph,
        program: Program::default(),
        domain: domain.clone(),
        states: Vec::new(),
        variables: Vec::new(),
        steps: Vec::new(),
        len: 0,
    };
    let [a, b] = [(); 2].map(|()| it.variable(stored.clone(), is_plain).within(&domain));
    let totals = [(); 2].map(|()| it.storage(&[]));
    let mut others = vec![it.variable(domain.clone(), is_plain)];
    for _ in 0..2 {
        let rank = it.dice.below(domain.len() + 1);
        let indices = domain[domain.len() - rank..]
            .iter()
            .map(|range| if it.dice.one_in(2) { 0..1 } else { range.clone() })
            .collect();
        others.push(it.variable(indices, is_plain));
    }
    for dim in 0..domain.len() {
        let mut lines: Indices = domain.iter().map(|range| 0..range.len() as isize).collect();
        lines.remove(dim);
        let state = it.variable(lines, is_plain);
        it.states.push(state);
    }
    let (stored_len, swaps) = (it.len, is_plain && it.dice.one_in(2));
    it.chain([&a, &b], &others, has_ghosts);
    if it.dice.one_in(3) {
        it.touch_up(&b);
    }
    if it.dice.one_in(3) {
        it.summarise(b.clone(), &totals);
    }
    if swaps {
        it.program.push(Program::swap(&it.variables[0], &it.variables[1]).unwrap());
        let len = it.variables[0].len();
        it.steps.push(Box::new(move |values| values[..2 * len].rotate_left(len)));
    } else if it.dice.one_in(2) {
        it.chain([&b, &a], &others, has_ghosts);
    }
    let turns = it.dice.pick(&[1, 1, 2, 5]);
    let values: Vec<u32> = (0..stored_len).map(|_| it.dice.bits() as u32).collect();
    let (mut modelled, Generator { graph, program, variables, steps, len, .. }) =
        (values.clone(), it);
    let model = move || {
        modelled.resize(len, 0);
        for step in steps.iter().cycle().take(2 * turns * steps.len()) {
            step(&mut modelled);
        }
        modelled[..stored_len].to_vec()
    };
    (Case::new(graph, Program::repeat(turns, program), variables, values), model)
}
