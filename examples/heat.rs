//! Heat spreading over a plate: a five-point stencil, with a band of rows on each tile.
//!
//! A tile's halo is the row above its band and the row below. They are just more of its input, since
//! a vertex may read any tile's elements, and the tile accounting reports them as exchange.
//!
//! `cargo run --release --example heat`

use tilewright::prelude::*;

const RATE: f32 = 0.2;

/// Each row of `out` needs three rows of the plate, so it takes three views, each shifted by a row.
/// That keeps the `split` promise true. The plate's first and last columns stay as they are.
#[vertex(split(above, here, below, out))]
fn diffuse(
    above: Input<Rows<f32>>,
    here: Input<Rows<f32>>,
    below: Input<Rows<f32>>,
    out: Output<Rows<f32>>,
) {
    for (((above, here), below), out) in above.iter().zip(here).zip(below).zip(out) {
        let last = out.len() - 1;
        (out[0], out[last]) = (here[0], here[last]);
        let around = here.windows(3).zip(&above[1..]).zip(&below[1..]);
        for (out, ((across, above), below)) in out[1..].iter_mut().zip(around) {
            *out = across[1] + RATE * (above + below + across[0] + across[2] - 4.0 * across[1]);
        }
    }
}

/// Checks `2 * round_trips` steps on a square plate, and returns the profile.
fn run(side: usize, tiles: usize, round_trips: usize) -> Result<Profile> {
    let mut graph = Graph::new(Target::new(tiles, 1)?);
    let plates = [graph.variable("even", [side, side])?, graph.variable("odd", [side, side])?];
    let first_row = |tile: usize| 1 + tile * (side - 2) / tiles;
    let mut round_trip = Program::default();
    for (from, to) in [(&plates[0], &plates[1]), (&plates[1], &plates[0])] {
        let set = graph.compute_set("diffuse");
        for tile in 0..tiles {
            let (top, bottom) = (first_row(tile), first_row(tile + 1));
            let band = to.slice(0, top..bottom)?;
            graph.set_tile_mapping(&band, tile)?;
            let vertex = Diffuse {
                above: from.slice(0, top - 1..bottom - 1)?.rows(),
                here: from.slice(0, top..bottom)?.rows(),
                below: from.slice(0, top + 1..bottom + 1)?.rows(),
                out: band.rows(),
            };
            graph.add_vertex(set, tile, vertex)?;
        }
        round_trip.push(Program::execute(set));
    }

    let hot_top_edge: Vec<f32> =
        (0..side * side).map(|at| if at < side { 100.0 } else { 0.0 }).collect();
    let program = Program::repeat(round_trips, round_trip);
    let mut engine = Engine::compile_with(&graph, &program, Options::default().profile(true))?;
    plates.iter().try_for_each(|plate| engine.write(plate, &hot_top_edge))?;
    engine.run()?;
    let expected = plain_loops(hot_top_edge, side, 2 * round_trips);
    assert!(engine.slice(&plates[0])? == expected, "the result is wrong");
    engine.profile()
}

fn plain_loops(mut plate: Vec<f32>, side: usize, steps: usize) -> Vec<f32> {
    for _ in 0..steps {
        let old = plate.clone();
        for at in (1..side - 1).flat_map(|row| row * side + 1..(row + 1) * side - 1) {
            let around = old[at - side] + old[at + side] + old[at - 1] + old[at + 1];
            plate[at] = old[at] + RATE * (around - 4.0 * old[at]);
        }
    }
    plate
}

fn main() -> Result<()> {
    println!("{}\nmatches plain loops", run(1024, 16, 25)?);
    Ok(())
}

#[test]
fn it_is_right_and_only_halos_are_exchanged() {
    let halos = 2 * (5 - 1) * 37 * size_of::<f32>();
    let profile = run(37, 5, 6).unwrap();
    assert_eq!(profile.exchanges().iter().map(|step| step.total()).collect::<Vec<_>>(), [halos; 2]);
}
