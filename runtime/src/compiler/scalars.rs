//! Scalars: which nodes are too small to share out, and where their steps go.
//!
//! A scalar step between two large ones would part them, so the second overtakes it if it can.
//! `t = f(x); s = total; y = g(t); z = h(s)` becomes `t = f(x); y = g(t); s = total; z = h(s)`, and
//! `f` and `g` then fuse or share a wavefront.

use crate::base::VariableSet;
use index_vec::IndexVec;

use super::draft::{Lowered, LoweredStep, StepId};
use super::node::Node;
use super::port::Port;
use crate::graph::Flow;
use crate::machine::tuning::{MOST_STEPS, SCALAR_BYTES, SCALAR_COST};
use crate::plan::Kernel;

impl Node {
    /// Whether it writes a few bytes, quickly, on one thread. The machine has no say, so all ranks agree.
    pub fn is_scalar(&self) -> bool {
        let is_indivisible = self.units <= 1 || self.split_bytes() <= 2 * SCALAR_BYTES;
        let is_quick = self.is_total() || self.cost() <= SCALAR_COST;
        self.bytes_of(Port::writes) <= SCALAR_BYTES && is_indivisible && is_quick
    }

    pub fn is_total(&self) -> bool {
        matches!(self.kernel, Kernel::Total { .. })
    }
}

pub(super) fn delay_scalars(lowered: &mut Lowered) {
    for program in &mut lowered.programs {
        *program = delayed(program, &lowered.steps);
    }
}

fn delayed(flows: &[Flow<StepId>], steps: &IndexVec<StepId, LoweredStep>) -> Vec<Flow<StepId>> {
    let step_at = |at: usize| match flows.get(at) {
        Some(Flow::Step(step)) => Some(&steps[*step]),
        _ => None,
    };
    let mut ordered = Vec::new();
    let mut waiting = Waiting::default();
    let mut last_large = None;
    for (at, flow) in flows.iter().enumerate() {
        let Some(step) = step_at(at) else {
            waiting.release(&mut ordered);
            ordered.extend(flow.with_bodies(|body| delayed(body, steps)));
            last_large = None;
            continue;
        };
        if is_scalar_step(step) && waiting.flows.len() < MOST_STEPS {
            waiting.add(flow, step);
            continue;
        }
        if !waiting.lets_past(step, last_large, step_at(at + 1)) {
            waiting.release(&mut ordered);
        }
        ordered.push(flow.clone());
        last_large = Some(step);
    }
    waiting.release(&mut ordered);
    ordered
}

/// Many small vertices in one set may each be slow, and are shared out like any large step.
pub(super) fn is_scalar_step(step: &LoweredStep) -> bool {
    step.nodes.iter().all(Node::is_scalar)
        && step.nodes.iter().filter(|node| node.is_vertex()).count() <= 1
}

/// Scalar steps that have not yet been given their place, in order.
#[derive(Default)]
struct Waiting {
    flows: Vec<Flow<StepId>>,
    used: VariableSet,
    written: VariableSet,
    has_more_than_totals: bool,
}

impl Waiting {
    fn add(&mut self, flow: &Flow<StepId>, step: &LoweredStep) {
        self.flows.push(flow.clone());
        for node in &step.nodes {
            self.used.extend(node.used());
            self.written.extend(node.written());
            self.has_more_than_totals |= !node.is_total();
        }
    }

    fn release(&mut self, ordered: &mut Vec<Flow<StepId>>) {
        ordered.append(&mut std::mem::take(self).flows);
    }

    fn conflict_with(&self, step: &LoweredStep) -> bool {
        let overwrites = |node: &Node| node.written().iter().any(|it| self.used.contains(it));
        step.nodes.iter().any(|node| node.uses_any(&self.written) || overwrites(node))
    }

    /// Whether a large step is to overtake the waiting ones. If no conflict forbids it, it always passes mere
    /// totals. It passes others only to join `previous_large`, and not if that would part it from `next`.
    fn lets_past(
        &self,
        step: &LoweredStep,
        previous_large: Option<&LoweredStep>,
        next: Option<&LoweredStep>,
    ) -> bool {
        if self.flows.is_empty() || self.conflict_with(step) {
            return false;
        }
        // The program never asked for totals at any particular place.
        if !self.has_more_than_totals {
            return true;
        }
        let joins_previous = previous_large.is_some_and(|previous| are_linked(previous, step));
        let leaves_next =
            next.is_some_and(|next| are_linked(step, next) && self.conflict_with(next));
        joins_previous && !leaves_next
    }
}

/// Whether one of two steps writes a variable that the other uses.
fn are_linked(first: &LoweredStep, second: &LoweredStep) -> bool {
    let feeds = |writer: &LoweredStep, user: &LoweredStep| {
        let mut written = VariableSet::new();
        for node in &writer.nodes {
            written.extend(node.written());
        }
        user.nodes.iter().any(|node| node.uses_any(&written))
    };
    feeds(first, second) || feeds(second, first)
}
