//! Generated code must pass under a renamed dependency and the strictest lints.
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, missing_debug_implementations, unreachable_pub)]
#![deny(rust_2018_idioms, unused_qualifications, unused_results, trivial_casts)]
#![deny(clippy::pedantic, clippy::nursery)]

use tw::prelude::*;

/// An element.
#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Point {
    /// Across.
    pub x: f32,
    /// Down.
    pub y: f32,
}

/// Moves each point across.
#[vertex(split(points), par)]
pub fn shift(by: Input<f32>, points: InOut<[Point]>) {
    for point in points {
        point.x += by;
    }
}

/// Scales each row by its own factor.
///
/// # Errors
///
/// If there are too few factors.
#[vertex(split(rows), par, instances(<f32, 1>, <f16, 2>), name = "strict::Scale")]
pub fn scale_rows<S: Simd, T: Float, const TIMES: usize>(
    simd: S,
    piece: Piece,
    scratch: Scratch,
    #[field(name = "theRows")] rows: InOut<Rows<T>>,
    factors: State<[f32]>,
    extra: f32,
) -> Result<(), &'static str> {
    for (at, row) in (piece.start()..).zip(rows) {
        let factor = factors.get(at).ok_or("too few factors")? * extra;
        for _ in 0..TIMES {
            let wide = scratch.get::<f32>(row.len());
            simd::map(simd, row, wide, |lanes| lanes * factor);
            simd::map(simd, wide, row, |lanes| lanes);
        }
    }
    Ok(())
}

#[test]
fn a_vertex_runs() -> Result<()> {
    let mut graph = Graph::new(Target::host());
    let (by, points) = (graph.constant("by", [], &[2.0])?, graph.variable("points", [1])?);
    let set = graph.compute_set("shift");
    graph.spread(set, Shift { by, points: points.clone() })?;
    let mut engine = Engine::compile(&graph, &Program::execute(set))?;
    engine.run()?;
    assert_eq!(engine.read(&points)?, [Point { x: 2.0, y: 0.0 }]);
    Ok(())
}
