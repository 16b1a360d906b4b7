//! The bookkeeping of a loop over batches of packed sequences.

use std::ops::AddAssign;

use tilewright_macros::vertex;
use tilewright_runtime::{InOut, Input, Integer, Output};

use super::sequence_slice::{Run, first_row, plan};
use crate::out_of_range::offset;

#[vertex]
pub(crate) fn first_batch<N: Integer + From<u64>>(numbers: Output<[N]>) {
    for (at, number) in (0..).zip(numbers) {
        *number = N::from(at);
    }
}

#[vertex]
pub(crate) fn next_batch<N: Integer + From<u64> + AddAssign>(numbers: InOut<[N]>) {
    let size = N::from(numbers.len() as u64);
    for number in numbers {
        *number += size;
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Direction {
    Unpack,
    Pack,
}

/// The runs between `rows` packed rows and a batch that has `longest` rows for each sequence.
#[vertex]
pub(crate) fn plan_batch<I: Integer>(
    numbers: Input<[u64]>,
    offsets: Input<[I]>,
    lengths: Input<[I]>,
    runs: Output<[Run]>,
    rows: usize,
    longest: usize,
    direction: Direction,
) -> Result<(), String> {
    plan(runs, |slot| {
        let number = offset(numbers[slot]);
        let (Some(&start), Some(&length)) = (offsets.get(number), lengths.get(number)) else {
            return Ok(Run::new(0, 0, 0));
        };
        if offset(length) > longest {
            return Err(format!(
                "sequence {number} has length {length}, but lengths go from 0 to a maximum of {longest}"
            ));
        }
        let packed = first_row(number, start, length, rows, "the packed tensor")?;
        Ok(match direction {
            Direction::Unpack => Run::new(packed, slot * longest, offset(length)),
            Direction::Pack => Run::new(slot * longest, packed, offset(length)),
        })
    })
}
