use tilewright::prelude::*;

use crate::support::*;

fn compare(x: &ndarray::ArrayD<f16>, view: View, scale: f32, tolerance: f32) {
    let rounded = f16::from_f32(scale).to_f32();
    let factor = if scale.abs() * tolerance > (rounded - scale).abs() { rounded } else { scale };
    let expected = x.mapv(|x| f16::from_f32(x.to_f32() * factor));
    check((view, scale), &expected, |graph, program| {
        let (x, scale) = (view.of(graph, program, x)?, list(graph, &[scale])?);
        ops::scalar_multiply(graph, program, &x, &scale, tolerance)
    });
    check((view, scale), &expected, |graph, program| {
        let (x, scale) = (view.of(graph, program, x)?, list(graph, &[scale])?);
        ops::scalar_multiply_in_place(graph, program, &x, &scale, tolerance).map(|()| x)
    });
}

#[test]
fn every_half_is_right_at_every_level() {
    let all = array(&[1 << 16], |bits| f16::from_bits(bits as u16));
    for (scale, tolerance) in [(0.1, 1e-6), (0.1, 1e-2), (-70000.0, 1e-6)] {
        compare(&all, View::Dense, scale, tolerance);
    }
}

#[test]
fn any_view_is_multiplied() {
    for view in VIEWS {
        for shape in [&[5, 37][..], &[0, 3], &[]] {
            compare(&array(shape, |at| f16::from_f32(at as f32 - 9.5)), view, 1.7, 1e-6);
        }
    }
}

#[test]
fn a_tile_with_one_region_gets_a_1d_vertex_and_one_with_several_gets_2d() -> Result<()> {
    let (graph, program) = (&mut Graph::new(Target::new(4, 2)?), &mut Program::default());
    let (x, scale) = (graph.variable::<f16>("x", [6, 256])?, graph.variable("scale", [])?);
    for (row, tile) in [1, 0, 0, 1, 3, 1].into_iter().enumerate() {
        graph.set_tile_mapping(&x.index(row)?, tile)?;
    }
    let out = ops::scalar_multiply(graph, program, &x, &scale, ops::DEFAULT_TOLERANCE)?;
    assert_eq!(graph.tile_mapping(&out)?, graph.tile_mapping(&x)?);
    ops::scalar_multiply_in_place(graph, program, &x, &scale, ops::DEFAULT_TOLERANCE)?;

    for ((set, _), suffix) in graph.compute_sets().zip(["", "Inplace"]) {
        let listing =
            graph.vertices(set)?.into_iter().map(|vertex| (vertex.tile, vertex.name.to_string()));
        let expected = [(0, 1), (1, 2), (1, 2), (3, 1)].map(|(tile, rank)| {
            (tile, format!("popops::ScalarMultiply{rank}D{suffix}<half,float>"))
        });
        assert_eq!(Vec::from_iter(listing), expected);
    }
    let pair = scale.flatten().broadcast(0, 2)?;
    assert_refused(
        ops::scalar_multiply(graph, program, &x, &pair, 0.0),
        "f16 [6, 256] and f32 [2]",
    );
    Ok(())
}
