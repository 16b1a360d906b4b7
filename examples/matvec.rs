//! A matrix times a vector in two stages, on a grid of tiles that is mapped by hand.
//!
//! Each tile holds one block of the matrix, and multiplies it by its part of the vector. Then the
//! first tile of each row of the grid adds up that row's partial results.
//!
//! `cargo run --release --example matvec`

use tilewright::prelude::*;

#[vertex(split(block, partial))]
fn dot_rows(block: Input<Rows<f32>>, vector: Input<[f32]>, partial: Output<[f32]>) {
    for (row, partial) in block.iter().zip(partial) {
        *partial = row.iter().zip(vector).map(|(a, x)| a * x).sum();
    }
}

#[vertex(split(partials, out))]
fn add_partials(partials: Input<Rows<f32>>, out: Output<[f32]>) {
    partials.iter().zip(out).for_each(|(partials, out)| *out = partials.iter().sum());
}

/// Checks the product of a `rows` by `columns` matrix on `grid` by `grid` tiles. Returns the plan.
fn run(rows: usize, columns: usize, grid: usize) -> Result<String> {
    // Small integers, whose sums are exact in any order.
    let numbers = |len: usize| (0..len).map(|at| (at * 7 % 11) as f32 - 5.0).collect::<Vec<_>>();
    let (a, x) = (numbers(rows * columns), numbers(columns));

    let mut graph = Graph::new(Target::ipu_mk2());
    let matrix = graph.constant("matrix", [rows, columns], &a)?;
    let vector = graph.constant("vector", [columns], &x)?;
    let partials = graph.temporary::<f32>("partials", [grid, rows])?;
    let product = graph.variable::<f32>("product", [rows])?;

    let (multiply, reduce) = (graph.compute_set("multiply"), graph.compute_set("reduce"));
    let part = |len: usize, at: usize| at * len / grid..(at + 1) * len / grid;
    for down in 0..grid {
        for across in 0..grid {
            let tile = down * grid + across;
            let block = matrix.slice(0, part(rows, down))?.slice(1, part(columns, across))?;
            let partial = partials.index(across)?.slice(0, part(rows, down))?;
            graph.set_tile_mapping(&block, tile)?;
            graph.set_tile_mapping(&partial, tile)?;
            let vector = vector.slice(0, part(columns, across))?;
            graph.add_vertex(multiply, tile, DotRows { block: block.rows(), vector, partial })?;
        }
        let (tile, out) = (down * grid, product.slice(0, part(rows, down))?);
        graph.set_tile_mapping(&out, tile)?;
        let partials = partials.slice(1, part(rows, down))?.permute([1, 0])?.rows();
        graph.add_vertex(reduce, tile, AddPartials { partials, out })?;
    }

    let program = Program::sequence([multiply, reduce].map(Program::execute));
    let mut engine = Engine::compile(&graph, &program)?;
    engine.run()?;
    let dot = |row: &[f32]| row.iter().zip(&x).map(|(a, x)| a * x).sum();
    let expected: Vec<f32> = a.chunks(columns).map(dot).collect();
    assert!(engine.slice(&product)? == expected, "the result is wrong");
    Ok(engine.explain())
}

fn main() -> Result<()> {
    println!("{}\nmatches plain loops", run(4096, 4096, 32)?);
    Ok(())
}

#[test]
fn it_is_right_unless_a_block_overflows_its_tile() {
    run(101, 67, 6).unwrap();
    assert_eq!(run(400, 400, 1).unwrap_err().kind(), ErrorKind::TileMemory);
}
