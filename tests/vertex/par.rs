//! `par_` functions give what the plain function does, on any threads and at any level.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use tilewright::prelude::*;
use tilewright::{RowsMut, RowsRef};

use crate::fixtures::*;

/// The tiny cache makes even small calls worth sharing.
pub fn under_all_settings(mut check: impl FnMut() -> Result<()>) -> Result<()> {
    SimdLevel::available().into_iter().try_for_each(|level| {
        [(1, 4), (2, 4), (3, 1 << 15), (8, 4)].into_iter().try_for_each(|(threads, cache)| {
            Options::default()
                .simd(level)
                .threads(threads)
                .cache_bytes(cache)
                .for_par(&mut check)?
        })
    })
}

#[vertex(split(x, y), par)]
fn saxpy<T: Float>(simd: impl Simd, a: f32, x: Input<[T]>, y: InOut<[T]>) {
    simd::zip_map_in_place(simd, y, x, |y, x| y + x * a);
}

#[test]
fn a_generic_vertex_runs_on_slices_of_any_length() -> Result<()> {
    under_all_settings(|| {
        for len in [0, 1, 17, 1009] {
            let x: Vec<f16> = (0..len).map(|at| f16::from_f32(at as f32)).collect();
            let (mut y, mut expected) = (x.clone(), x.clone());
            saxpy(simd::baseline(), 0.3, &x, &mut expected);
            par_saxpy(0.3, &x, &mut y)?;
            assert_eq!(y, expected);
        }
        Ok(())
    })
}

#[vertex(split(rows, out), par)]
fn weigh(
    piece: Piece,
    scratch: Scratch,
    scale: Input<u32>,
    weights: State<[u32]>,
    name: State<String>,
    rows: Input<Rows<u32>>,
    out: Output<Rows<u32>>,
) -> Result<(), String> {
    for (at, (row, out)) in (piece.start()..).zip(rows.iter().zip(out)) {
        let weight = weights.get(at).ok_or_else(|| format!("{name} has no weight {at}"))?;
        let copy = scratch.get(row.len());
        copy.copy_from_slice(row);
        out.fill(copy.iter().sum::<u32>() * weight * scale);
    }
    Ok(())
}

#[test]
fn every_kind_of_parameter_and_of_rows_arrives() -> Result<()> {
    let (values, weights, name) = (counting(505), counting(101), "the table".to_owned());
    let ragged: RowsBuf<u32> = (0..101).map(|row| &values[row..row + row % 5]).collect();
    let even = RowsRef::new(&values, [101, 5])?;
    let overlapping = RowsRef::strided(&values, [101, 7], 2)?;
    under_all_settings(|| {
        for rows in [&*ragged, &*even, &*overlapping] {
            let (mut out, mut expected) = ([9; 302], [9; 302]);
            let (piece, scratch) = (Piece::new(0), &mut ScratchBuffer::default());
            let direct = &mut RowsMut::strided(&mut expected, [101, 2], 3)?;
            weigh(piece, scratch, &3, &weights, &name, rows, direct).unwrap();
            par_weigh(&3, &weights, &name, rows, &mut RowsMut::strided(&mut out, [101, 2], 3)?)?;
            let failure = par_weigh(&3, &weights[..100], &name, rows, direct).unwrap_err();
            assert_eq!(failure.kind(), ErrorKind::Run);
            assert_mentions(failure, &["`Weigh` on rows", "the table has no weight 100"]);
            assert_eq!(out, expected);
        }
        Ok(())
    })
}

#[test]
fn mistakes_are_errors_that_say_what_is_wrong() {
    let unequal = par_saxpy(1.0, &[0.0; 3], &mut [0.0; 4]).unwrap_err();
    assert_mentions(unequal, &["`x` has 3 elements, `y` has 4 elements"]);
    assert_mentions(RowsRef::new(&[0; 5], [2, 3]).unwrap_err(), &["5 elements are not 2 rows"]);
    assert_mentions(RowsRef::strided(&[0; 5], [2, 3], 3).unwrap_err(), &["do not fit"]);
    assert!(RowsRef::strided(&[0; 5], [3, 1], usize::MAX / 2 + 1).is_err());
    assert_mentions(RowsMut::strided(&mut [0; 5], [2, 3], 2).unwrap_err(), &["overlap"]);
}

#[vertex(split(x), par)]
fn nested(x: InOut<Rows<f32>>) {
    x.iter_mut().for_each(|row| par_saxpy(2.0, &[1.0; 40], row).unwrap());
}

#[test]
fn a_vertex_may_call_another_and_may_panic() -> Result<()> {
    under_all_settings(|| {
        let mut x = [0.0; 400];
        par_nested(&mut RowsMut::new(&mut x, [10, 40])?)?;
        assert_eq!(x, [2.0; 400]);
        assert_mentions(
            par_nested(&mut RowsMut::new(&mut x, [40, 10])?).unwrap_err(),
            &["panicked"],
        );
        Ok(())
    })
}

type Threads = Mutex<HashSet<std::thread::ThreadId>>;

#[vertex(split(x), par)]
fn doze(each: Duration, threads: State<Threads>, x: Input<[u8]>) {
    threads.lock().unwrap().insert(std::thread::current().id());
    std::thread::sleep(each * x.len() as u32);
}

#[test]
fn a_small_call_is_shared_once_it_proves_slow() -> Result<()> {
    // More threads than CPUs, so that other tests' callers cannot use up the workers.
    let threads = 2 * std::thread::available_parallelism().map_or(1, usize::from);
    Options::default().threads(threads).for_par(|| {
        let seen = Threads::default();
        par_doze(Duration::ZERO, &Threads::default(), &[0; 200])?;
        for _ in 0..100 {
            par_doze(Duration::from_micros(200), &seen, &[0; 200])?;
            if seen.lock().unwrap().len() > 1 {
                return Ok(());
            }
        }
        panic!("no worker ever helped")
    })?
}

#[derive(Clone, Copy, Element)]
#[repr(C, align(256))]
struct Wide([u8; 256]);

fn earlier(earlier: Wide, _: Wide) -> Wide {
    earlier
}

#[vertex(split(x), reduce(out = earlier), par)]
fn first_widely(x: Input<[u8]>, out: Output<Wide>) {
    *out = Wide([x[0]; 256]);
}

#[test]
fn a_reduced_element_has_the_limits_of_a_tensors() {
    let error = par_first_widely(&[1; 100_000], &mut Wide([0; 256])).unwrap_err();
    assert_mentions(error, &["`Wide` cannot be an element", "alignment of at most 64"]);
}

#[vertex(split(none), halo(x), par)]
fn splits_nothing(x: Input<[u32]>, none: [Output<[u32]>; 0]) {
    assert!(x.len() > none.len());
}

#[test]
fn a_halo_is_checked_even_beside_an_empty_array() {
    assert_mentions(par_splits_nothing(&[], []).unwrap_err(), &["halo field is shorter"]);
    par_splits_nothing(&[1], []).unwrap();
}
