//! Small nodes that need not be in a wavefront, since they can run before all its turns or after them.
//!
//! A loop's counter is known ahead of time. A total of each turn that only other small nodes use can wait,
//! if each turn keeps its pieces' results apart.

use std::collections::BTreeSet;

use super::super::node::Node;
use crate::base::VariableId;
use crate::graph::Variables;
use crate::machine::tuning::{SCALAR_BYTES, can_run_alone};
use crate::vertex::Direction;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    Before,
    During,
    After,
}

/// For each node of a body. Only a temporary that is `confined` to the body can be kept for later.
pub(super) fn timings(
    body: &[&Node],
    turns: usize,
    confined: impl Fn(VariableId) -> bool,
    variables: &Variables,
) -> Vec<When> {
    let is_small = |variable: VariableId| variables[variable].bytes() <= SCALAR_BYTES;
    let mut whens = vec![When::During; body.len()];
    let is_scalar =
        |node: &Node| node.split_bytes() <= SCALAR_BYTES && node.written().all(is_small);
    move_out(
        body,
        &mut whens,
        When::Before,
        is_scalar,
        |whens| those(body, whens, |when| when == When::During).flat_map(Node::written).collect(),
        |node, theirs: &BTreeSet<_>| node.used().any(|variable| theirs.contains(&variable)),
    );

    let heaviest = body.iter().map(|node| node.cost()).max().unwrap_or(0);
    let is_light = |node: &Node| turns > 1 && can_run_alone(node.cost(), heaviest);
    move_out(
        body,
        &mut whens,
        When::After,
        is_light,
        |whens| {
            let of = |wanted| those(body, whens, wanted);
            let late: BTreeSet<_> = of(|when| when == When::After).flat_map(Node::used).collect();
            let mut lost: BTreeSet<_> =
                of(|when| when == When::During).flat_map(Node::written).collect();
            lost.retain(|&it| {
                late.contains(&it) && !(confined(it) && is_made_anew(it, body, whens))
            });
            [of(|when| when != When::After).flat_map(Node::used).collect::<BTreeSet<_>>(), lost]
        },
        |node, [needed, lost]| {
            node.written().any(|it| needed.contains(&it))
                || node.used().any(|it| lost.contains(&it))
        },
    );
    whens
}

pub(super) fn those<'a>(
    body: &'a [&Node],
    whens: &'a [When],
    wanted: fn(When) -> bool,
) -> impl Iterator<Item = &'a Node> {
    body.iter().zip(whens).filter(move |(_, when)| wanted(**when)).map(|(node, _)| *node)
}

/// Moves all the candidates out, and then takes back those that are tied to the rest, until none is.
fn move_out<Facts>(
    body: &[&Node],
    whens: &mut [When],
    to: When,
    is_candidate: impl Fn(&Node) -> bool,
    facts: impl Fn(&[When]) -> Facts,
    is_tied: impl Fn(&Node, &Facts) -> bool,
) {
    let change = |whens: &mut [When], [from, to]: [When; 2], applies: &dyn Fn(&Node) -> bool| {
        let changed = body.iter().zip(whens).filter(|(node, when)| **when == from && applies(node));
        changed.map(|(_, when)| *when = to).count() > 0
    };
    let mut has_changed = change(whens, [When::During, to], &is_candidate);
    while has_changed {
        let facts = facts(whens);
        has_changed = change(whens, [to, When::During], &|node| is_tied(node, &facts));
    }
}

/// Whether the wavefront only writes a variable, and through the same views after each use by a later node.
fn is_made_anew(variable: VariableId, body: &[&Node], whens: &[When]) -> bool {
    let (mut lives, mut is_spent) = (Vec::new(), true);
    for (node, &when) in body.iter().zip(whens) {
        for port in
            node.ports().filter(|port| port.operand.layout.variables().any(|it| it == variable))
        {
            if when == When::After {
                is_spent = true;
            } else if port.field.direction != Direction::Output {
                return false;
            } else if std::mem::take(&mut is_spent) {
                lives.push(vec![&port.operand.layout]);
            } else {
                lives.last_mut().into_iter().for_each(|views| views.push(&port.operand.layout));
            }
        }
    }
    lives.iter().all(|views| *views == lives[0])
}
