//! Swaps: in a loop, or in a sequence with several, they become changes of name. A lone one is three copies through a temporary.
//!
//! `repeat 5 [b = f(a); swap a b]` becomes `repeat 2 [b = f(a); a = f(b)]; b = f(a)` and one real
//! exchange. A loop with a predicate is unrolled likewise, with a test before each turn. Each copy of the
//! body gets temporaries of its own, so that later passes can still shrink them.

mod places;
mod renamer;

use self::places::Places;
use self::renamer::{Mentions, Renamer, mentions};
use super::draft::{Lowered, StepId};
use super::node::Node;
use crate::base::Result;
use crate::graph::{Flow, Lifetime};
use crate::view::Operand;

type Flows = Vec<Flow<StepId>>;

pub(super) fn resolve_swaps(lowered: &mut Lowered, optimise: bool) -> Result<()> {
    if !lowered.steps.iter().any(|step| step.is_swap) {
        return Ok(());
    }
    let programs = std::mem::take(&mut lowered.programs);
    let everywhere = mentions(&programs.concat(), lowered);
    for program in &programs {
        let resolved = resolve(program, lowered, &everywhere, optimise)?;
        lowered.programs.push(resolved);
    }
    for step in lowered.steps.iter_mut().filter(|step| step.is_swap) {
        step.nodes.clear();
    }
    Ok(())
}

fn resolve(
    flows: &[Flow<StepId>],
    lowered: &mut Lowered,
    everywhere: &Mentions,
    optimise: bool,
) -> Result<Flows> {
    let is_swap =
        |flow: &&Flow<StepId>| matches!(flow, Flow::Step(step) if lowered.steps[*step].is_swap);
    if optimise && flows.iter().filter(is_swap).count() > 1 {
        let once = &Flow::Repeat(1, flows.to_vec());
        if let Some(places) = Places::of_loop(once, lowered) {
            return Renamer::new(lowered, places, everywhere).whole_loop(once);
        }
    }
    let mut resolved = Vec::new();
    for flow in flows {
        if let Flow::Step(step) = *flow {
            if lowered.steps[step].is_swap {
                let swap = lowered.steps[step].nodes[0].clone();
                resolved.append(&mut as_three_copies(&swap, lowered)?);
            } else {
                resolved.push(Flow::Step(step));
            }
        } else if optimise && let Some(places) = Places::of_loop(flow, lowered) {
            resolved.append(&mut Renamer::new(lowered, places, everywhere).whole_loop(flow)?);
        } else {
            resolved
                .extend(flow.try_with_bodies(|body| resolve(body, lowered, everywhere, optimise))?);
        }
    }
    Ok(resolved)
}

/// Later passes fuse the copies, and shrink their temporary.
fn as_three_copies(swap: &Node, lowered: &mut Lowered) -> Result<Flows> {
    let a = swap.ports[0].operand();
    let b = swap.ports[1].operand();
    let element = swap.ports[0].field.element;
    let layout =
        lowered.variables.add("swapped", a.layout.len(), element.size, Lifetime::Temporary)?;
    let spare = &Operand { layout, ..a.clone() };
    let mut flows = Vec::new();
    for sides in [[a, spare], [b, a], [spare, b]] {
        let copy = Node::copy(sides, element, &swap.origin.label, swap.origin.location);
        flows.push(lowered.add_step(vec![copy]));
    }
    Ok(flows)
}
