//! The accounts of random programs, against a count of single elements.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ndarray::{ArrayD, Axis, IxDyn, Slice, concatenate};
use tilewright::prelude::*;

use crate::dice::{Dice, for_seeds};
use crate::{Blend, Bump, Look, before_any_run};

/// A tensor's number, and an offset in it.
type Id = (usize, usize);

#[derive(Clone)]
struct View {
    tensor: Tensor<u32>,
    ids: ArrayD<Id>,
}

impl View {
    fn sliced(&self, tensor: Result<Tensor<u32>>, dim: usize, slice: Slice) -> Result<Self> {
        Ok(Self { tensor: tensor?, ids: self.ids.slice_axis(Axis(dim), slice).to_owned() })
    }

    /// Only with `repeats` may the result hold an element twice.
    fn next(&self, dice: &mut Dice, repeats: bool) -> Result<Self> {
        let (tensor, dim) = (&self.tensor, dice.below(3));
        let (range, step) = (dice.range(tensor.shape()[dim]), 2 + dice.below(3));
        let twice = || concatenate(Axis(dim), &[self.ids.view(), self.ids.view()]).unwrap();
        match dice.below(if repeats { 8 } else { 6 }) {
            0 | 1 => self.sliced(tensor.slice(dim, range.clone()), dim, range.into()),
            2 => self.sliced(tensor.step_by(dim, step), dim, Slice::new(0, None, step as isize)),
            3 => self.sliced(tensor.reverse(dim), dim, Slice::new(0, None, -1)),
            4 => {
                let mut dims = vec![0, 1, 2];
                dice.shuffle(&mut dims);
                Ok(Self {
                    tensor: tensor.permute(&dims)?,
                    ids: self.ids.clone().permuted_axes(dims),
                })
            }
            5 => {
                let first = dice.divisor(tensor.len());
                let second = dice.divisor(tensor.len() / first);
                let shape = [first, second, tensor.len() / first / second];
                let ids = ArrayD::from_shape_vec(IxDyn(&shape), self.list()).unwrap();
                Ok(Self { tensor: tensor.reshape(shape)?, ids })
            }
            _ if tensor.len() > 400 => Ok(self.clone()),
            6 => Ok(Self { tensor: tensor.broadcast(dim, 2)?, ids: twice() }),
            _ => Ok(Self {
                tensor: Tensor::concat(&[tensor.clone(), tensor.clone()], dim)?,
                ids: twice(),
            }),
        }
    }

    fn random(&self, dice: &mut Dice, repeats: bool) -> Result<Self> {
        (0..dice.below(5)).try_fold(self.clone(), |view, _| view.next(dice, repeats))
    }

    fn list(&self) -> Vec<Id> {
        self.ids.iter().copied().collect()
    }
}

/// What one step does, element by element: each entry is a working tile and an element.
#[derive(Default)]
struct Step {
    is_copy: bool,
    reads: BTreeSet<(usize, Id)>,
    writes: BTreeSet<(usize, Id)>,
}

struct Model {
    graph: Graph,
    tiles: usize,
    tensors: Vec<View>,
    temporary: Vec<bool>,
    homes: BTreeMap<Id, usize>,
    steps: Vec<Step>,
    loops: Vec<Range<usize>>,
}

impl Model {
    fn tensor(&mut self, dice: &mut Dice, shape: &[usize], temporary: bool) -> Result<View> {
        let (graph, number) = (&mut self.graph, self.tensors.len());
        let tensor =
            if temporary { graph.temporary("t", shape)? } else { graph.variable("v", shape)? };
        let ids = (0..tensor.len()).map(|offset| (number, offset)).collect();
        let view = View { tensor, ids: ArrayD::from_shape_vec(IxDyn(shape), ids).unwrap() };
        for _ in 0..dice.below(4) {
            graph.set_tile_mapping(&view.random(dice, false)?.tensor, dice.below(self.tiles))?;
        }
        for (tile, ranges) in graph.tile_mapping(&view.tensor)?.into_iter().enumerate() {
            self.homes.extend(ranges.into_iter().flatten().map(|offset| ((number, offset), tile)));
        }
        self.tensors.push(view.clone());
        self.temporary.push(temporary);
        Ok(view)
    }

    /// A step that fills a new tensor from older ones.
    fn step(&mut self, dice: &mut Dice) -> Result<Program> {
        let older = self.tensors.clone();
        let source = |dice: &mut Dice| dice.pick(&older).random(dice, true);
        let (x, temporary) = (source(dice)?, !dice.one_in(3));
        let mut out = self.tensor(dice, x.tensor.shape(), temporary)?;
        if dice.one_in(3) {
            out = View { tensor: out.tensor.permute([2, 1, 0])?, ids: out.ids.reversed_axes() };
        }
        let mut step = Step { is_copy: dice.one_in(4), ..Step::default() };
        let sends = step.is_copy && x.tensor.is_contiguous() && !out.tensor.is_contiguous();
        for (from, to) in x.list().into_iter().zip(out.list()) {
            let tile = self.homes[if sends { &from } else { &to }];
            step.reads.insert((tile, from));
            step.writes.insert((tile, to));
        }
        if step.is_copy {
            self.steps.push(step);
            return Program::copy(&x.tensor, &out.tensor);
        }

        let (set, table) = (self.graph.compute_set("set"), source(dice)?);
        for tile in step.writes.iter().map(|write| write.0).collect::<BTreeSet<_>>() {
            step.reads.extend(table.ids.iter().map(|&id| (tile, id)));
        }
        self.graph.spread(set, Blend { x: x.tensor, table: table.tensor, out: out.tensor })?;
        for _ in 0..dice.below(8) {
            let (tile, view) = (dice.below(self.tiles), source(dice)?);
            step.reads.extend(view.ids.iter().map(|&id| (tile, id)));
            self.graph.add_vertex(set, tile, Look { x: view.tensor })?;
        }
        if dice.one_in(2) {
            let view = self.tensor(dice, &[2, 3, 9], false)?.random(dice, false)?;
            let tile = dice.below(self.tiles);
            step.reads.extend(view.ids.iter().map(|&id| (tile, id)));
            step.writes.extend(view.ids.iter().map(|&id| (tile, id)));
            self.graph.add_vertex(set, tile, Bump { x: view.tensor })?;
        }
        self.steps.push(step);
        Ok(Program::execute(set))
    }

    fn program(&mut self, dice: &mut Dice, depth: usize) -> Result<Program> {
        let part = |_| {
            if depth == 0 || !dice.one_in(3) {
                return self.step(dice);
            }
            let (start, body) = (self.steps.len(), self.program(dice, depth - 1)?);
            self.loops.push(start..self.steps.len());
            Ok(Program::repeat(3, body))
        };
        (0..1 + depth).map(part).collect()
    }

    fn is_live(&self, tensor: usize, now: usize) -> bool {
        let uses =
            |step: &Step| step.reads.iter().chain(&step.writes).any(|(_, id)| id.0 == tensor);
        let first = self.steps.iter().position(uses).unwrap();
        let needed_again = |body: &Range<usize>| {
            first < body.start && body.contains(&now) && self.steps[body.clone()].iter().any(uses)
        };
        first <= now && (self.steps[now..].iter().any(uses) || self.loops.iter().any(needed_again))
    }

    fn held(&self, tile: usize, counts: &[bool]) -> usize {
        4 * self.homes.iter().filter(|(id, home)| **home == tile && counts[id.0]).count()
    }

    fn remote(&self, tile: usize, touches: &BTreeSet<(usize, Id)>) -> usize {
        4 * touches.iter().filter(|(by, id)| *by == tile && self.homes[id] != tile).count()
    }

    /// Variables, temporaries and inputs, for each tile at its first fullest step.
    fn memory(&self) -> Vec<[usize; 3]> {
        let lasting: Vec<bool> = self.temporary.iter().map(|temporary| !temporary).collect();
        let mut peaks: Vec<_> =
            (0..self.tiles).map(|tile| [self.held(tile, &lasting), 0, 0]).collect();
        for (now, step) in self.steps.iter().enumerate() {
            let live =
                (0..lasting.len()).map(|tensor| !lasting[tensor] && self.is_live(tensor, now));
            let live: Vec<bool> = live.collect();
            for (tile, peak) in peaks.iter_mut().enumerate() {
                let inputs = if step.is_copy { 0 } else { self.remote(tile, &step.reads) };
                let temporaries = self.held(tile, &live);
                if temporaries + inputs > peak[1] + peak[2] {
                    *peak = [peak[0], temporaries, inputs];
                }
            }
        }
        peaks
    }

    fn exchanges(&self) -> Vec<Vec<[usize; 3]>> {
        let tiles = |step: &Step| -> Vec<_> {
            let entry =
                |tile| [tile, self.remote(tile, &step.reads), self.remote(tile, &step.writes)];
            (0..self.tiles).map(entry).filter(|entry| entry[1] + entry[2] > 0).collect()
        };
        self.steps.iter().map(tiles).filter(|tiles| !tiles.is_empty()).collect()
    }
}

fn compare(dice: &mut Dice) -> Result<()> {
    let tiles = 1 + dice.below(5);
    let graph = Graph::new(Target::new(tiles, 2)?);
    let (tensors, temporary, homes, steps, loops) = Default::default();
    let mut model = Model { graph, tiles, tensors, temporary, homes, steps, loops };
    let shape = [(); 3].map(|()| dice.pick(&[2, 3, 5, 6, 8]));
    model.tensor(dice, &shape, false)?;
    let program = model.program(dice, 2)?;

    let profile = before_any_run(&model.graph, &program)?;
    let memory = profile.tiles().iter().map(|tile| [tile.variables, tile.temporaries, tile.inputs]);
    assert_eq!(memory.collect::<Vec<_>>(), model.memory());
    let exchanges = profile.exchanges().iter().map(|exchange| {
        exchange.tiles.iter().map(|tile| [tile.tile, tile.fetched, tile.sent]).collect::<Vec<_>>()
    });
    assert_eq!(exchanges.collect::<Vec<_>>(), model.exchanges());
    Ok(())
}

#[test]
fn memory_and_exchange_agree_with_a_count_of_elements() {
    for_seeds(300, |dice| compare(dice).unwrap());
}
