use tilewright_runtime::{Graph, Integer, Program, Result, Tensor};

use super::place::regular;
use super::spread;
use crate::codelets::argsort::{BUCKETS, CHUNK, KeyRange, SortBuckets, SortChunks, SortRows};
use crate::ensure;
use crate::tuning::MANY_ROWS;

/// The indices that put `keys` in rising order along their last dimension, with equal keys in their
/// own order. [`gather`](super::gather()) by them sorts.
///
/// It takes linear time on keys from a range that is not much larger than their number, such as cells.
#[track_caller]
pub fn argsort<I: Integer>(
    graph: &mut Graph,
    program: &mut Program,
    keys: &Tensor<I>,
) -> Result<Tensor<u32>> {
    let len = keys.shape().last().copied().unwrap_or(1);
    ensure!(keys.rank() > 0, "argsort: the keys must have rank 1 or more, but are a scalar");
    ensure!(
        u32::try_from(len).is_ok(),
        "argsort: a `u32` cannot index the rows of shape {:?}",
        keys.shape()
    );
    let result = graph.temporary("argsort", keys.shape())?;
    if keys.is_empty() {
        return Ok(result);
    } else if len < BUCKETS / 4 || keys.len() / len >= MANY_ROWS {
        spread(graph, program, "argsort", SortRows { keys: keys.rows(), order: result.rows() })?;
        return Ok(result);
    }
    let shape = [keys.len() / len, len];
    let (all_keys, orders) =
        (regular(graph, program, keys)?.reshape(shape)?, result.reshape(shape)?);
    let sets = ["argsort range", "argsort chunks", "argsort"].map(|name| graph.compute_set(name));
    for row in 0..shape[0] {
        let (keys, range) = (all_keys.index(row)?, graph.temporary("argsort range", [])?);
        let (entries, ends) = (
            graph.temporary("argsort entries", [len])?,
            graph.temporary("argsort ends", [len.div_ceil(CHUNK), BUCKETS])?,
        );
        graph.spread(sets[0], KeyRange { keys: keys.clone(), range: range.clone() })?;
        graph.spread_in_pieces(
            sets[1],
            CHUNK,
            SortChunks {
                keys: keys.clone(),
                range: range.clone(),
                entries: entries.clone(),
                ends: ends.clone(),
            },
        )?;
        graph.spread_coarsely(
            sets[2],
            SortBuckets { keys, range, entries, ends, order: orders.index(row)? },
        )?;
    }
    program.extend(sets.map(Program::execute));
    Ok(result)
}
