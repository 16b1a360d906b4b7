//! Partition: the program becomes one rank's part of it, with the messages that it sends and receives.
//!
//! Each element has an *owner*, the rank of its tile, whose copy is the true one. Any other rank that reads
//! it must be sent it first, unless it still *holds* it from before. Every rank works this out for itself
//! from the same program, so the two ends of a message agree without a word.
//!
//! | file | decides |
//! | --- | --- |
//! | this one | where ranks check for one another's failures |
//! | `shares` | which units of each node a rank runs, and who owns the temporaries |
//! | `widen` | which units it also runs, to spare an exchange |
//! | `route` | what it then lacks, and when that is sent |
//! | `messages` | how that looks from this rank |

mod messages;
mod parts;
mod route;
mod shares;
mod widen;

use super::draft::{Lowered, StepId};
use crate::base::Result;
use crate::cluster::Ranks;
use crate::graph::{Flow, Graph};
use crate::machine::tuning::STEPS_BETWEEN_AGREEMENTS;

pub(super) fn partition(
    lowered: &mut Lowered,
    graph: &Graph,
    ranks: Ranks,
    optimise: bool,
) -> Result<()> {
    let steps = std::mem::take(&mut lowered.steps);
    let (shared, owners) = shares::share_out(&steps, lowered, graph, ranks);
    let widener = widen::Widener { shared: &shared, owners: &owners, optimise };
    let programs: Vec<_> =
        lowered.programs.iter().map(|flows| widener.flows(&with_agreements(flows).0)).collect();
    (lowered.programs, lowered.steps) =
        route::route(&programs, &lowered.variables, &owners, ranks)?;
    Ok(())
}

/// Has the ranks agree at each `sync`, and now and then in a long loop, so that a failure or a cancellation
/// soon ends the run everywhere. Also returns how many steps the flows may run.
fn with_agreements(flows: &[Flow<StepId>]) -> (Vec<Flow<StepId>>, usize) {
    let (mut all, mut total) = (Vec::new(), 0_usize);
    for flow in flows {
        let mut steps = usize::from(matches!(flow, Flow::Step(_)) || flow.selector().is_some());
        let inner = flow.with_bodies(|body| {
            let (body, more) = with_agreements(body);
            steps = steps.saturating_add(more);
            body
        });
        match inner.unwrap_or_else(|| flow.clone()) {
            Flow::Sync => all.extend([Flow::Agree, Flow::Sync]),
            Flow::Repeat(times, body) => {
                let turns = (STEPS_BETWEEN_AGREEMENTS / steps.max(1)).next_power_of_two();
                if steps == 0 || times <= turns {
                    all.push(Flow::Repeat(times, body));
                } else {
                    let round = [Flow::repeated(turns, body.clone()), vec![Flow::Agree]].concat();
                    all.extend(Flow::repeated(times / turns, round));
                    all.extend(Flow::repeated(times % turns, body));
                }
                steps = steps.saturating_mul(times);
            }
            other => all.push(other),
        }
        total = total.saturating_add(steps);
    }
    (all, total)
}
