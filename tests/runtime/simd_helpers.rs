//! The SIMD helpers against `half`'s scalar conversions, at every level.

use tilewright::prelude::*;

#[vertex(split(x, out))]
fn convert<A: Float, R: Float>(simd: impl Simd, x: Input<[A]>, out: Output<[R]>) {
    simd::map(simd, x, out, |lanes| lanes);
}

fn converts<A: Float + std::fmt::Debug, R: Float>(values: &[A], reference: fn(A) -> R) {
    for level in SimdLevel::available() {
        let mut graph = Graph::new(Target::host());
        let (x, out) = (
            graph.constant("x", [values.len()], values).unwrap(),
            graph.variable::<R>("out", [values.len()]).unwrap(),
        );
        let step = crate::fixtures::spread(&mut graph, Convert { x, out: out.clone() });
        let mut engine =
            Engine::compile_with(&graph, &step, Options::default().simd(level)).unwrap();
        engine.run().unwrap();
        for (&value, &result) in values.iter().zip(engine.slice(&out).unwrap()) {
            assert!(result.agrees_with(reference(value)), "{value:?} at {level}");
        }
    }
}

/// Each value, the point halfway to the next, and the floats on either side of that.
fn rounding_cases(widen: fn(u16) -> f32) -> Vec<f32> {
    let around = |bits: u16| {
        let middle = widen(bits).midpoint(widen(bits.wrapping_add(1)));
        [widen(bits), middle.next_down(), middle, middle.next_up()]
    };
    let edges = [
        65519.996,
        65520.0,
        -65520.0,
        1e-30,
        f32::MAX,
        f32::MIN,
        f32::from_bits(0x7f80_0001),
        f32::from_bits(u32::MAX),
    ];
    (0..=u16::MAX).flat_map(around).chain(edges).collect()
}

#[test]
fn every_half_widens_and_every_tie_rounds_to_even() {
    converts(&(0..=u16::MAX).map(f16::from_bits).collect::<Vec<_>>(), f16::to_f32);
    converts(&(0..=u16::MAX).map(bf16::from_bits).collect::<Vec<_>>(), bf16::to_f32);
    converts(&rounding_cases(|bits| f16::from_bits(bits).to_f32()), f16::from_f32);
    converts(&rounding_cases(|bits| bf16::from_bits(bits).to_f32()), bf16::from_f32);
}

#[vertex(split(x, y, out))]
fn all_maps(simd: impl Simd, x: Input<Rows<f16>>, y: Input<Rows<f32>>, out: Output<Rows<f32>>) {
    for ((x, y), out) in x.iter().zip(y).zip(out) {
        simd::prefetch(y);
        simd::zip_map(simd, x, y, out, |x, y| x * 3.0 + y);
        simd::map_in_place(simd, out, |out| out + 1.0);
        simd::zip_map_in_place(simd, out, x, |out, x| out * 2.0 - x);
    }
}

#[test]
fn maps_handle_every_length_of_tail() {
    const LEN: usize = 70 * 69 / 2;
    fn rows<T>(tensor: &Tensor<T>) -> RowList<T> {
        (0..70)
            .map(|len: usize| {
                tensor.slice(0, len * len.saturating_sub(1) / 2..len * (len + 1) / 2).unwrap()
            })
            .collect()
    }
    let x: Vec<f16> = (0..LEN).map(|at| f16::from_f32((at % 97) as f32)).collect();
    let y: Vec<f32> = (0..LEN).map(|at| at as f32).collect();
    let result = Sweep::default().run(|graph, program| {
        let (x, y, out) = (
            graph.constant("x", [LEN], &x)?,
            graph.constant("y", [LEN], &y)?,
            graph.temporary("out", [LEN])?,
        );
        program.push(crate::fixtures::spread(
            graph,
            AllMaps { x: rows(&x), y: rows(&y), out: rows(&out) },
        ));
        Ok(out)
    });
    let expected: Vec<f32> =
        x.iter().zip(y).map(|(x, y)| (x.to_f32() * 3.0 + y + 1.0) * 2.0 - x.to_f32()).collect();
    assert_eq!(result.unwrap(), expected);
}

#[test]
fn gather_and_scatter_refuse_any_bad_index_before_writing() {
    let (simd, table) = (simd::baseline(), [10_u16, 11, 12, 20, 21, 22]);
    let index: Vec<i8> = (0..38).map(|at| at % 3).collect();
    let (mut picks, mut sums) = ([0; 38], [0; 6]);
    for (at, bad) in (0..38).flat_map(|at| [(at, -1), (at, 3), (at, i8::MIN)]) {
        let mut index = index.clone();
        index[at] = bad;
        assert!(!simd::gather(simd, 2, &table, &index, &mut picks));
        assert!(!simd::scatter(simd, 2, &mut sums, &index, &[1; 38], |a, b| a + b));
    }
    assert_eq!((picks, sums), ([0; 38], [0; 6]));
    assert!(simd::gather(simd, 2, &table, &index, &mut picks));
    assert_eq!(picks, std::array::from_fn(|at| table[at / 19 * 3 + at % 3]));
    assert!(simd::scatter(simd, 2, &mut sums, &index, &[1; 38], |a, b| a + b));
    assert_eq!(sums, [7, 6, 6, 6, 7, 6]);
    assert!(simd::gather::<u8, u8>(simd, usize::MAX, &[], &[], &mut []));
}
