//! Views against `ndarray`.

use ndarray::{ArrayD, Axis, IxDyn, Slice, concatenate};
use tilewright::prelude::*;

use crate::dice::{Dice, for_seeds};
use crate::fixtures::*;

/// A view, and the number of the element at each of its positions.
#[derive(Clone)]
pub struct Twin {
    pub tensor: Tensor<u32>,
    pub array: ArrayD<u32>,
}

impl Twin {
    /// `tensor`, whose elements are numbered from `first`.
    pub fn new(tensor: Tensor<u32>, first: u32) -> Self {
        let numbers = (first..).take(tensor.len()).collect();
        Self { array: ArrayD::from_shape_vec(IxDyn(tensor.shape()), numbers).unwrap(), tensor }
    }

    pub fn numbers(&self) -> Vec<u32> {
        self.array.iter().copied().collect()
    }

    fn reshaped(&self, shape: &[usize]) -> Self {
        let array = ArrayD::from_shape_vec(IxDyn(shape), self.numbers()).unwrap();
        Self { tensor: self.tensor.reshape(shape).unwrap(), array }
    }

    fn sliced(&self, tensor: Result<Tensor<u32>>, dim: usize, slice: Slice) -> Self {
        Self { tensor: tensor.unwrap(), array: self.array.slice_axis(Axis(dim), slice).to_owned() }
    }

    fn joined(parts: &[Self], dim: usize) -> Self {
        let tensors: Vec<_> = parts.iter().map(|part| part.tensor.clone()).collect();
        let arrays: Vec<_> = parts.iter().map(|part| part.array.view()).collect();
        Self {
            tensor: Tensor::concat(&tensors, dim).unwrap(),
            array: concatenate(Axis(dim), &arrays).unwrap(),
        }
    }

    fn part(&self, dice: &mut Dice, dim: usize) -> Self {
        let range = if dice.one_in(40) { 0..0 } else { dice.range(self.tensor.shape()[dim]) };
        self.sliced(self.tensor.slice(dim, range.clone()), dim, range.into())
    }

    /// One more random view of this one.
    pub fn next(&self, dice: &mut Dice) -> Self {
        let (tensor, rank) = (&self.tensor, self.tensor.rank());
        if rank == 0 {
            return Self {
                tensor: tensor.expand(0).unwrap(),
                array: self.array.clone().insert_axis(Axis(0)),
            };
        }
        let (dim, small) = (dice.below(rank), tensor.len() < 600);
        match dice.below(10) {
            0 | 1 => self.part(dice, dim),
            2 => {
                let step = 1 + dice.below(4);
                self.sliced(tensor.step_by(dim, step), dim, Slice::new(0, None, step as isize))
            }
            3 => self.sliced(tensor.reverse(dim), dim, Slice::new(0, None, -1)),
            4 | 5 => {
                let mut dims: Vec<usize> = (0..rank).collect();
                dice.shuffle(&mut dims);
                Self {
                    tensor: tensor.permute(&dims).unwrap(),
                    array: self.array.clone().permuted_axes(dims),
                }
            }
            6 if small && dice.one_in(2) => {
                let times = 1 + dice.below(3);
                Self {
                    tensor: tensor.broadcast(dim, times).unwrap(),
                    ..Self::joined(&vec![self.clone(); times], dim)
                }
            }
            7 if small => {
                Self::joined(&[(); 3].map(|()| self.part(dice, dim))[dice.below(2)..], dim)
            }
            8 if tensor.shape()[0] > 0 && dice.one_in(3) => {
                let at = dice.below(tensor.shape()[0]);
                Self {
                    tensor: tensor.index(at).unwrap(),
                    array: self.array.index_axis(Axis(0), at).to_owned(),
                }
            }
            _ => {
                let first = dice.divisor(tensor.len());
                let second = dice.divisor(tensor.len() / first);
                let shapes = [
                    vec![first, second, tensor.len() / first / second],
                    vec![first, tensor.len() / first],
                ];
                self.reshaped(&dice.pick(&shapes))
            }
        }
    }

    pub fn after(&self, dice: &mut Dice, most_steps: usize) -> Self {
        (0..dice.below(most_steps + 1)).fold(self.clone(), |twin, _| twin.next(dice))
    }
}

pub fn random_shape(dice: &mut Dice) -> Vec<usize> {
    let sizes = [1, 2, 3, 4, 5, 6, 8, 12, 17, 36];
    let shape: Vec<usize> = (0..1 + dice.below(4)).map(|_| dice.pick(&sizes)).collect();
    if shape.iter().product::<usize>() > 1500 { random_shape(dice) } else { shape }
}

#[vertex(split(x, out))]
fn copy_rows(x: Input<Rows<u32>>, out: Output<Rows<u32>>) {
    x.iter().zip(out).for_each(|(x, out)| out.copy_from_slice(x));
}

#[test]
fn views_agree_with_ndarray_for_the_host_for_copies_and_for_fields() {
    for_seeds(1500, |dice| {
        let mut graph = host();
        let x = graph.variable::<u32>("x", random_shape(dice)).unwrap();
        let view = Twin::new(x.clone(), 0).after(dice, 7);
        assert_eq!(view.tensor.shape(), view.array.shape());
        let [copied, by_slice, by_rows] =
            [(); 3].map(|()| graph.variable("out", view.tensor.shape()).unwrap());
        let program = Program::sequence([
            Program::copy(&view.tensor, &copied).unwrap(),
            spread(&mut graph, Times { factor: 1, x: view.tensor.clone(), out: by_slice.clone() }),
            spread(&mut graph, CopyRows { x: view.tensor.rows(), out: by_rows.rows() }),
        ]);
        let options =
            Options::default().threads(1 + dice.below(2)).cache_bytes(dice.pick(&[16, 200, 32768]));
        let mut engine = Engine::compile_with(&graph, &program, options).unwrap();
        engine.write(&x, &counting(x.len())).unwrap();
        engine.run().unwrap();
        let numbers = view.numbers();
        for result in [&view.tensor, &copied, &by_slice, &by_rows] {
            assert_eq!(engine.read(result).unwrap(), numbers);
        }
        assert_eq!(
            view.tensor.is_contiguous(),
            numbers.windows(2).all(|pair| pair[1] == pair[0] + 1)
        );
        if let Some(strided) = graph.strided(&view.tensor).unwrap() {
            let storage = engine.slice(&strided.storage).unwrap();
            for (index, &number) in view.array.indexed_iter() {
                let offset: isize = (0..view.tensor.rank())
                    .map(|dim| index[dim] as isize * strided.strides[dim])
                    .sum();
                assert_eq!(storage[strided.origin.strict_add_signed(offset)], number);
            }
        }
    });
}

#[test]
fn a_copy_between_overlapping_views_reads_all_first() {
    for_seeds(1000, |dice| {
        let mut graph = host();
        let x = Twin::new(graph.variable("x", random_shape(dice)).unwrap(), 0);
        let [from, to] = [(); 2].map(|()| x.after(dice, 4));
        let len = from.tensor.len().min(to.tensor.len());
        let [source, destination] =
            [&from, &to].map(|side| side.tensor.flatten().slice(0, ..len).unwrap());
        let options =
            Options::default().threads(1 + dice.below(3)).cache_bytes(dice.pick(&[8, 32768]));
        let compiled =
            Engine::compile_with(&graph, &Program::copy(&source, &destination).unwrap(), options);

        let (mut expected, mut writes) = (x.numbers(), vec![0; x.tensor.len()]);
        for (from, to) in from.numbers().into_iter().zip(to.numbers()) {
            expected[to as usize] = from;
            writes[to as usize] += 1;
        }
        if writes.iter().any(|&count| count > 1) {
            return assert_eq!(compiled.unwrap_err().kind(), ErrorKind::Race);
        }
        let mut engine = compiled.unwrap();
        engine.write(&x.tensor, &x.numbers()).unwrap();
        engine.run().unwrap();
        assert_eq!(engine.read(&x.tensor).unwrap(), expected);
    });
}

fn transposes<T: Element + PartialEq + std::fmt::Debug>(make: fn(usize) -> T) {
    let (rows, columns) = (70, 37);
    let values: Vec<T> = (0..2 * rows * columns).map(make).collect();
    let array = ArrayD::from_shape_vec(IxDyn(&[2, rows, columns]), values.clone()).unwrap();
    let expected: Vec<T> = array.permuted_axes(vec![0, 2, 1]).iter().copied().collect();
    for scatter in [false, true] {
        let result = Sweep::default().tiles([4]).run(|graph, program| {
            let x = graph.constant("x", [2, rows, columns], &values)?;
            let y = graph.temporary::<T>("y", [2, columns, rows])?;
            program.push(if scatter {
                Program::copy(&x, &y.permute([0, 2, 1])?)
            } else {
                Program::copy(&x.permute([0, 2, 1])?, &y)
            }?);
            Ok(y)
        });
        assert_eq!(result.unwrap(), expected);
    }
}

#[test]
fn tiled_transposes_are_right_for_every_element_size() {
    transposes(|at| at as u8);
    transposes(|at| at as u16);
    transposes(|at| at as u32);
    transposes(|at| at as u64);
    transposes(|at| [at as u32; 3]);
    transposes(|at| [at as u64, 1]);
}

#[test]
fn regular_views_cost_by_structure() {
    let mut graph = host();
    let huge = graph.temporary::<u8>("huge", [1 << 20, 1 << 20, 1 << 10]).unwrap();
    let view = huge
        .permute([2, 0, 1])
        .unwrap()
        .step_by(1, 3)
        .unwrap()
        .reverse(2)
        .unwrap()
        .slice(2, 5..)
        .unwrap();
    let view = Tensor::concat(&[view.clone(), view.broadcast(2, 2).unwrap()], 2).unwrap();
    assert_eq!(view.rows().len(), (1 << 10) * (1_usize << 20).div_ceil(3));
}

#[test]
fn reinterpreting_keeps_the_bits() {
    let mut graph = host();
    let x = graph.constant("x", [2], &[1.0_f32, -2.0]).unwrap();
    let engine = ran(&graph, &Program::default());
    assert_eq!(engine.read(&x.reinterpret::<u32>().unwrap()).unwrap(), [0x3f80_0000, 0xc000_0000]);
    assert_mentions(x.reinterpret::<f16>().unwrap_err(), &["`f32` (4 bytes)", "`f16` (2 bytes)"]);
}

#[test]
fn rows_that_overlap_evenly_can_be_read() -> Result<()> {
    for starts in [&[3, 0][..], &[0, 3], &[0, 1, 2, 3]] {
        let mut graph = host();
        let (x, out) =
            (graph.constant("x", [9], &counting(9))?, graph.variable("out", [starts.len()])?);
        let rows = Vec::from_iter(starts.iter().map(|&at| x.slice(0, at..at + 6).unwrap()));
        let x = Tensor::concat(&rows, 0)?.reshape([starts.len(), 6])?.rows();
        let program = spread(&mut graph, RowTotals { x, out: out.clone() });
        let expected = Vec::from_iter(starts.iter().map(|&at| 6 * at as u32 + 15));
        assert_eq!(ran(&graph, &program).read(&out)?, expected);
    }
    Ok(())
}
