//! From a graph and its programs to a plan. Each pass has a file; [`compile`] gives their order.
#![forbid(unsafe_code)]

mod bind;
mod check;
mod cut;
mod explain;
mod fuse;
mod join;
mod listing;
mod liveness;
mod lower;
mod node;
mod place;
mod schedule;

pub(crate) use check::check_destination;
pub(crate) use explain::explain;
pub(crate) use fuse::Barrier;
pub(crate) use listing::listing;
pub(crate) use node::{Kernel, Label, Node, Port};

use crate::accounting::{self, Accounts};
use crate::exec::plan::Plan;
use crate::graph::Variable;
use crate::machine::Machine;
use crate::{Graph, Options, Program, Result};

pub(crate) struct Compiled {
    pub plan: Plan,
    /// The graph's variables, then the compiler's own temporaries.
    pub variables: Vec<Variable>,
    /// Each node's label is one of these, at its `index`.
    pub labels: Vec<std::sync::Arc<Label>>,
    /// Only if profiling is on.
    pub accounts: Option<Accounts>,
}

pub(crate) fn compile(
    graph: &Graph,
    programs: &[Program],
    options: &Options,
    machine: &Machine,
) -> Result<Compiled> {
    check::check(graph, programs)?;
    let accounts = accounting::check(graph, programs, options.profile)?;
    let optimize = options.optimize && !options.check;
    let schedule::Schedule { flows, mut stages, variables, labels } =
        schedule::schedule(graph, programs, optimize, machine)?;
    if options.check {
        // Checked mode compares a whole vertex with its pieces, so one task must hold all of it.
        stages.iter_mut().flat_map(|stage| &mut stage.chains).for_each(|chain| chain.grains = 1);
    }
    let storage = place::place(&flows, &stages, &variables, optimize, machine)?;
    let plan = bind::bind(flows, stages, storage, optimize, machine);
    Ok(Compiled { plan, variables, labels, accounts })
}
