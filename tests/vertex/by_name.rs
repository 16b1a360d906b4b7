//! The six named vertices, added as a Poplar program adds them.

use tilewright::prelude::*;

fn halves<const N: usize>(values: [f32; N]) -> [f16; N] {
    values.map(f16::from_f32)
}

/// Adds a vertex as a step of its own.
fn add(graph: &mut Graph, program: &mut Program, name: &str) -> Result<tilewright::VertexId> {
    let set = graph.compute_set("by name");
    program.push(Program::execute(set));
    graph.add_vertex_by_name(set, 0, name)
}

/// Gathers from `[[1, 2, 3], [4, 5, 6]]`, then adds the picks back where they came from.
fn gather_and_gradient<T: Element + std::fmt::Debug, I: Integer + From<i8>>(
    types: &str,
    of: fn(f32) -> T,
    row_length: i32,
) -> Result<Vec<T>> {
    Sweep::default().run(|graph, program| {
        let data = graph.constant("data", [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(of))?;
        let index = graph.constant("index", [2, 2], &[2, 2, 1, 0].map(I::from))?;
        let (picks, sums) =
            (graph.temporary::<T>("picks", [2, 2])?, graph.temporary("sums", [2, 3])?);
        program.push(Program::copy(&data, &sums)?);

        let gather = add(graph, program, &format!("FastGatherVertex<{types}>"))?;
        graph.connect(gather, "data_", data.rows())?;
        graph.connect(gather, "idx_", index.rows())?;
        graph.connect(gather, "result_", picks.rows())?;
        graph.set_initial_value(gather, "dst_shape_", vec![2, 2])?;

        let gradient = add(graph, program, &format!("FastGatherGradVertex<{types}>"))?;
        graph.connect(gradient, "grad_out_", picks.rows())?;
        graph.connect(gradient, "idx_", index.rows())?;
        graph.connect(gradient, "grad_in_", sums.rows())?;
        graph.set_initial_value(gradient, "grad_out_shape_", vec![2, 2])?;
        graph.set_initial_value(gradient, "grad_in_shape_", vec![2, row_length])?;
        Ok(sums)
    })
}

#[test]
fn each_instance_gathers_and_adds_to_what_its_field_holds() -> Result<()> {
    let sums = [1.0, 2.0, 9.0, 8.0, 10.0, 6.0];
    assert_eq!(gather_and_gradient::<f32, i32>("float,int", f32::from, 3)?, sums);
    assert_eq!(gather_and_gradient::<f32, i16>("float, short", f32::from, 3)?, sums);
    assert_eq!(gather_and_gradient::<f16, i32>("half,int", f16::from_f32, 3)?, halves(sums));
    assert_eq!(gather_and_gradient::<f16, i16>("half,short", f16::from_f32, 3)?, halves(sums));
    Ok(())
}

#[test]
fn rows_that_disagree_with_the_shape_are_an_error() {
    let error = gather_and_gradient::<f32, i32>("float,int", f32::from, 4).unwrap_err();
    let problem = "a row of `grad_in_` has 3 elements, but `grad_in_shape_` is [2, 4]";
    crate::fixtures::assert_mentions(error, &["FastGatherGradVertex<float,int>", problem]);
}

#[test]
fn the_four_scalar_multiplies_chain() -> Result<()> {
    let product = Sweep::default().run(|graph, program| {
        let x = graph.constant("x", [3], &halves([1.0, -2.0, 0.25]))?;
        let (y, z) = (graph.temporary::<f16>("y", [3])?, graph.temporary::<f16>("z", [3])?);
        let ragged = |x: &Tensor<f16>| [x.slice(0, ..2), x.slice(0, 2..)].into_iter().collect();
        let rows: [Result<RowList<f16>>; 2] = [&y, &z].map(ragged);
        let [y_rows, z_rows] = rows;
        let (y_rows, z_rows) = (y_rows?, z_rows?);
        let scale = graph.constant("scale", [], &[2.0_f32])?;
        let forms: [(_, Vec<(_, tilewright::Connection)>); 4] = [
            ("1D", vec![("in1", (&x).into()), ("out", (&y).into())]),
            ("1DInplace", vec![("in1Out", (&y).into())]),
            ("2D", vec![("in1", y_rows.into()), ("out", (&z_rows).into())]),
            ("2DInplace", vec![("in1Out", z_rows.into())]),
        ];
        for (form, fields) in forms {
            let vertex = add(graph, program, &format!("popops::ScalarMultiply{form}<half,float>"))?;
            fields.into_iter().try_for_each(|(field, to)| graph.connect(vertex, field, to))?;
            graph.connect(vertex, "in2", &scale)?;
            graph.set_initial_value(vertex, "tolerance", 1e-6_f32)?;
        }
        Ok(z)
    })?;
    assert_eq!(product, halves([16.0, -32.0, 4.0]));
    Ok(())
}
