//! A graph built as a Poplar program builds one: vertices and fields by name, tiles by number.
//!
//! It picks from each row of a matrix, scales the picks, and sums them. Comments give the Poplar
//! call that a line stands for.
//!
//! `cargo run --example poplar_port`

use tilewright::prelude::*;

/// `template <typename T> class SumRow : public Vertex`, with `Input<Vector<T>> in`,
/// `Output<float> out` and a `float bias`.
#[vertex(instances(<f16>, <f32>))]
fn sum_row<T: Float>(simd: impl Simd, r#in: Input<[T]>, out: Output<f32>, bias: f32) {
    *out = r#in.iter().fold(bias, |sum, value| sum + value.widen(simd));
}

const ROWS: usize = 8;
const WIDTH: usize = 16;
const PICKS: usize = 5;
const SCALE: f32 = 0.5;
const BIAS: f32 = 100.0;

fn main() -> Result<()> {
    let mut graph = Graph::new(Target::ipu_mk2()); // No `addCodelets`: they are linked in.
    let data = graph.variable::<f16>("data", [ROWS, WIDTH])?; // addVariable(HALF, ..)
    let index = graph.variable::<i32>("index", [ROWS, PICKS])?;
    let picks = graph.variable::<f16>("picks", [ROWS, PICKS])?;
    let sums = graph.variable::<f32>("sums", [ROWS])?;
    let scale = graph.constant("scale", [], &[SCALE])?; // addConstant(FLOAT, ..)

    let sets = ["gather", "scale", "sum"].map(|name| graph.compute_set(name)); // addComputeSet
    for tile in 0..ROWS {
        let (data, index, picks) = (data.index(tile)?, index.index(tile)?, picks.index(tile)?);
        graph.set_tile_mapping(&data, tile)?; // setTileMapping(data[tile], tile)
        graph.set_tile_mapping(&index, tile)?;
        graph.set_tile_mapping(&picks, tile)?;

        // addVertex(cs, templateVertex("FastGatherVertex", HALF, INT)), then setTileMapping(v, tile)
        let v = graph.add_vertex_by_name(sets[0], tile, "FastGatherVertex<half,int>")?;
        graph.connect(v, "data_", data.rows())?; // connect(v["data_"], ..)
        graph.connect(v, "idx_", index.rows())?;
        graph.connect(v, "result_", picks.rows())?;
        graph.set_initial_value(v, "dst_shape_", vec![ROWS as i32, PICKS as i32])?;

        let name = "popops::ScalarMultiply1DInplace<half,float>";
        let v = graph.add_vertex_by_name(sets[1], tile, name)?;
        graph.connect(v, "in1Out", &picks)?;
        graph.connect(v, "in2", &scale)?;
        graph.set_initial_value(v, "tolerance", 1e-6_f32)?; // setInitialValue(v["tolerance"], ..)

        let v = graph.add_vertex_by_name(sets[2], tile, "SumRow<half>")?;
        graph.connect(v, "in", &picks)?;
        graph.connect(v, "out", sums.index(tile)?)?;
        graph.set_initial_value(v, "bias", BIAS)?;
    }

    let program = Program::sequence(sets.map(Program::execute)); // Sequence{Execute(cs), ..}
    let mut engine = Engine::compile(&graph, &program)?; // Engine(graph, program), then load
    let values: Vec<f32> = (0..ROWS * WIDTH).map(|at| at as f32).collect();
    let indices: Vec<i32> = (0..ROWS * PICKS).map(|at| (at * 7 % WIDTH) as i32).collect();
    let halves: Vec<f16> = values.iter().copied().map(f16::from_f32).collect();
    engine.write(&data, &halves)?; // writeTensor, with no `createHostWrite`
    engine.write(&index, &indices)?;
    engine.run()?;

    let row_sum = |(row, indices): (&[f32], &[i32])| {
        indices.iter().fold(BIAS, |sum, &at| sum + row[at as usize] * SCALE)
    };
    let expected: Vec<f32> = values.chunks(WIDTH).zip(indices.chunks(PICKS)).map(row_sum).collect();
    assert_eq!(engine.read(&sums)?, expected); // readTensor
    println!("{expected:?}\nmatches plain loops");
    Ok(())
}

#[test]
fn it_matches_plain_loops() -> Result<()> {
    main()
}
