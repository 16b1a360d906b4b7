//! Particles fall until all have landed: a struct as an element, under `repeat_while`.
//!
//! `cargo run --release --example particles`

use tilewright::prelude::*;

const GRAVITY: f32 = -9.81;
const TIME_STEP: f32 = 0.01;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    position: [f32; 2],
    velocity: [f32; 2],
}

impl Particle {
    fn is_airborne(&self) -> bool {
        self.position[1] > 0.0
    }
}

#[vertex(split(particles))]
fn fall(particles: InOut<[Particle]>) {
    for Particle { position, velocity } in particles.iter_mut().filter(|one| one.is_airborne()) {
        velocity[1] += GRAVITY * TIME_STEP;
        *position = [0, 1].map(|axis| position[axis] + velocity[axis] * TIME_STEP);
    }
}

#[vertex(split(groups, counts))]
fn count_airborne(groups: Input<Rows<Particle>>, counts: Output<[u32]>) {
    for (group, count) in groups.iter().zip(counts) {
        *count = group.iter().filter(|particle| particle.is_airborne()).count() as u32;
    }
}

/// Checks the fall of `groups` times `size` particles, and returns the number of steps it took.
fn run(groups: usize, size: usize) -> Result<u32> {
    let graph = &mut Graph::new(Target::host());
    let particles = graph.variable::<Particle>("particles", [groups, size])?;
    let counts = graph.temporary::<u32>("counts", [groups])?;
    let (steps, one) = (graph.variable::<u32>("steps", [])?, graph.constant("one", [], &[1])?);

    let count = graph.compute_set("count");
    graph.spread(count, CountAirborne { groups: particles.rows(), counts: counts.clone() })?;
    let mut condition = Program::execute(count);
    let airborne = ops::sum(graph, &mut condition, &counts, 0)?;

    let step = graph.compute_set("fall");
    graph.spread(step, Fall { particles: particles.clone() })?;
    let mut body = Program::execute(step);
    ops::add_in_place(graph, &mut body, &steps, &one)?;

    let launch = |at: usize| Particle {
        position: [0.0, 1.0 + (at % 17) as f32],
        velocity: [(at % 5) as f32, (at % 13) as f32 - 4.0],
    };
    let launched: Vec<_> = (0..groups * size).map(launch).collect();
    let mut engine = Engine::compile(graph, &Program::repeat_while(condition, &airborne, body)?)?;
    engine.write(&particles, &launched)?;
    engine.run()?;

    let (landed, steps) = (engine.read(&particles)?, engine.read(&steps)?[0]);
    assert!((landed, steps) == plain_loops(launched), "the result is wrong");
    Ok(steps)
}

fn plain_loops(mut particles: Vec<Particle>) -> (Vec<Particle>, u32) {
    let mut longest = 0;
    for Particle { position: [x, y], velocity: [along, up] } in &mut particles {
        let mut steps = 0;
        while *y > 0.0 {
            *up += GRAVITY * TIME_STEP;
            (*x, *y, steps) = (*x + *along * TIME_STEP, *y + *up * TIME_STEP, steps + 1);
        }
        longest = longest.max(steps);
    }
    (particles, longest)
}

fn main() -> Result<()> {
    println!("all landed after {} steps; matches plain loops", run(256, 1024)?);
    Ok(())
}

#[test]
fn all_land_where_and_when_plain_loops_say() {
    assert!(run(7, 33).unwrap() > 100);
}
