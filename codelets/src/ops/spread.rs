use tilewright_runtime::{Graph, Program, Result, SplitVertex};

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
