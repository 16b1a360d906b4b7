use tilewright_runtime::{Graph, Program, Result, SplitVertex, Vertex};

/// Appends a step that runs one split vertex on all tiles: [`Graph::compute_set`],
/// [`Graph::spread`] and [`Program::execute`] in one call. Most ops end with it.
#[track_caller]
pub fn spread(
    graph: &mut Graph,
    program: &mut Program,
    name: impl AsRef<str>,
    vertex: impl SplitVertex,
) -> Result<()> {
    let set = graph.compute_set(name);
    graph.spread(set, vertex)?;
    program.push(Program::execute(set));
    Ok(())
}

/// Appends a step that runs one vertex whole, on the first tile. It need not be split.
#[track_caller]
pub fn single(
    graph: &mut Graph,
    program: &mut Program,
    name: impl AsRef<str>,
    vertex: impl Vertex,
) -> Result<()> {
    let set = graph.compute_set(name);
    graph.add_vertex(set, 0, vertex)?;
    program.push(Program::execute(set));
    Ok(())
}

/// As [`spread`], with [`Graph::spread_in_pieces`].
#[track_caller]
pub(super) fn spread_in_pieces(
    graph: &mut Graph,
    program: &mut Program,
    name: &str,
    units: usize,
    vertex: impl SplitVertex,
) -> Result<()> {
    let set = graph.compute_set(name);
    graph.spread_in_pieces(set, units, vertex)?;
    program.push(Program::execute(set));
    Ok(())
}
