//! Generators of random programs. The tests under `mpiexec` use them too.

pub mod points;
pub mod programs;
mod resampling;
pub mod stencils;

use tilewright::prelude::*;

use crate::dice::Dice;

fn mix(a: u32, b: u32) -> u32 {
    (a ^ b.rotate_left(7)).wrapping_mul(0x9e37_79b1).wrapping_add(1)
}

pub struct Case {
    pub graph: Graph,
    pub program: Program,
    pub variables: Vec<Tensor<u32>>,
    /// The variables end to end, and what they start with.
    pub all: Tensor<u32>,
    pub values: Vec<u32>,
}

impl Case {
    fn new(graph: Graph, program: Program, variables: Vec<Tensor<u32>>, values: Vec<u32>) -> Self {
        let all =
            Tensor::concat(&Vec::from_iter(variables.iter().map(Tensor::flatten)), 0).unwrap();
        Self { graph, program, variables, all, values }
    }

    /// Any kind, on so few tiles that vertices placed by hand are on many ranks, and some of it mapped at random.
    pub fn for_a_cluster(dice: &mut Dice) -> Self {
        let on = |tiles| Graph::new(Target::new(tiles, 1).unwrap());
        let (tiles, generate): (_, fn(&mut Dice, Graph) -> Self) = match dice.below(5) {
            0 | 1 => (dice.pick(&[20, 23, 64]), programs::generate),
            2 | 3 => (dice.pick(&[5, 7, 64]), stencils::generate),
            _ if dice.one_in(2) => {
                (dice.pick(&[5, 7, 64]), |dice, graph| points::generate(dice, graph).0)
            }
            _ => (dice.pick(&[5, 7, 64]), |dice, graph| points::generate_wide(dice, graph).0),
        };
        let mut case = generate(dice, on(tiles));
        for _ in 0..dice.pick(&[0, 0, 0, 1, 6]) {
            let part = case.all.slice(0, dice.range(case.all.len())).unwrap();
            case.graph.set_tile_mapping(&part, dice.below(tiles)).unwrap();
        }
        case
    }

    /// The variables after two runs, and the plan.
    pub fn run(&self, options: Options) -> (Result<Vec<u32>, ErrorKind>, String) {
        let mut engine = Engine::compile_with(&self.graph, &self.program, options).unwrap();
        engine.write(&self.all, &self.values).unwrap();
        let results =
            engine.run().and_then(|()| engine.run()).and_then(|()| engine.read(&self.all));
        (results.map_err(|error| error.kind()), engine.explain())
    }
}

/// Options that every rank draws alike.
pub fn any_options(dice: &mut Dice) -> impl Fn(Options) -> Options + Sync + use<> {
    let (threads, cache, optimize) =
        (dice.pick(&[1, 1, 2, 3]), dice.pick(&[1, 16, 64, 32768]), !dice.one_in(8));
    let (profile, check) = (dice.one_in(8), dice.one_in(20));
    move |options| {
        options.threads(threads).cache_bytes(cache).optimize(optimize).profile(profile).check(check)
    }
}
