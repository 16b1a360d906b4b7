//! Fuse: a step joins the phase before it if that costs no parallelism worth having.
//!
//! Nodes that conflict end up in one *chain*, which runs them in program order. If every conflict
//! in a chain is between split fields with the same elements in the same order, then equal
//! fractions of its nodes touch the same elements, and the chain can be cut into *grains*.
//! Otherwise it is one indivisible grain. Either way the result is right, so what remains is to
//! refuse a fusion that leaves too few grains.

use std::collections::HashMap;
use std::sync::Arc;

use super::node::Node;
use crate::arithmetic::gcd;
use crate::graph::Variable;
use crate::machine::Machine;
use crate::region::{Access, Lattice, conflicts};
use crate::view::{Layout, RowShape};

/// Bounds the work of adding one more step to a phase.
pub(super) const MOST_STEPS: usize = 64;

/// Why a phase is not part of the one before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Barrier {
    /// It begins a program, or a loop or a branch lies between them.
    Control,
    Sync,
    Unoptimised,
    TooLong,
    /// They divide this variable differently.
    Conflict(Arc<str>),
    /// They can be cut alike only into too few parts.
    TooCoarse,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Chain {
    pub nodes: Vec<Arc<Node>>,
    pub grains: usize,
    pub cost: usize,
}

/// A phase in the making.
#[derive(Clone, Debug)]
pub(super) struct Stage {
    pub chains: Vec<Chain>,
    pub repeat: usize,
    pub barrier: Barrier,
    steps: usize,
    uses: Vec<Use>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    chain: usize,
    footprint: usize,
    split: bool,
    writes: bool,
}

/// Numbers the distinct ways in which fields lay out elements.
#[derive(Default)]
pub(super) struct Footprints {
    /// Even rows are cut at the same fractions as a slice is; ragged ones are not.
    numbers: HashMap<(Layout, Option<RowShape>), usize>,
    lattices: Vec<Vec<Lattice>>,
}

impl Footprints {
    fn number(&mut self, port: &super::Port, variables: &[Variable]) -> usize {
        let layout = &port.operand.layout;
        let ragged = port.operand.rows.clone().filter(|rows| matches!(rows, RowShape::Ragged(_)));
        *self.numbers.entry((layout.clone(), ragged)).or_insert_with(|| {
            self.lattices.push(super::check::lattices(variables, layout).collect());
            self.lattices.len() - 1
        })
    }
}

impl Stage {
    /// One step of independent nodes. Without `footprints` it cannot be fused.
    pub fn new(
        nodes: Vec<Node>,
        variables: &[Variable],
        footprints: Option<&mut Footprints>,
    ) -> Self {
        let mut uses = Vec::new();
        if let Some(footprints) = footprints {
            for (chain, node) in nodes.iter().enumerate() {
                uses.extend(node.ports().map(|port| {
                    let footprint = footprints.number(port, variables);
                    Use { chain, footprint, split: port.split, writes: port.direction.writes() }
                }));
            }
        }
        let chain = |node: Node| Chain {
            grains: node.units.max(1),
            cost: node.cost(),
            nodes: vec![Arc::new(node)],
        };
        Self {
            chains: nodes.into_iter().map(chain).collect(),
            repeat: 1,
            barrier: Barrier::Control,
            steps: 1,
            uses,
        }
    }

    /// Drops what only fusing needs.
    pub fn close(&mut self) {
        self.uses = Vec::new();
    }

    pub fn cost(&self) -> usize {
        self.chains.iter().map(|chain| chain.cost).fold(0, usize::saturating_add)
    }

    /// Roughly the distinct bytes that it touches. A chain's nodes mostly touch the same ones.
    pub fn touched(&self) -> usize {
        let most = |chain: &Chain| chain.nodes.iter().map(|node| node.cost()).max();
        self.chains.iter().filter_map(most).fold(0, usize::saturating_add)
    }

    pub fn variables(&self) -> impl Iterator<Item = usize> {
        let ports = self.chains.iter().flat_map(|chain| &chain.nodes).flat_map(|node| node.ports());
        ports.flat_map(|port| port.operand.layout.variables())
    }

    /// Appends `next` to this stage, or says why not and changes nothing.
    pub fn fuse(
        &mut self,
        next: &Stage,
        footprints: &Footprints,
        variables: &[Variable],
        machine: &Machine,
    ) -> Result<(), Barrier> {
        if self.steps + next.steps > MOST_STEPS {
            return Err(Barrier::TooLong);
        }
        let shifted =
            next.uses.iter().map(|used| Use { chain: used.chain + self.chains.len(), ..*used });
        let mut uses: Vec<Use> = self.uses.iter().copied().chain(shifted).collect();
        let mut merger = Merger::new(self.chains.iter().chain(&next.chains));
        let accesses = uses.iter().flat_map(|used| {
            let access = move |lattice| Access { lattice, writes: used.writes, tag: used };
            footprints.lattices[used.footprint].iter().map(access)
        });
        let mut unlike_at = None;
        let link = |a: &Use, b: &Use, addresses: std::ops::Range<usize>| {
            let alike = a.split && b.split && a.footprint == b.footprint;
            if !alike && a.chain != b.chain {
                unlike_at.get_or_insert(addresses.start);
            }
            merger.link(a.chain, b.chain, alike);
            Ok(())
        };
        conflicts(accesses, link).map_err(|_| Barrier::TooCoarse)?;

        let apart = span(&self.chains).saturating_add(span(&next.chains));
        let (fused, total) = (span(&merger.merged), self.cost().saturating_add(next.cost()));
        let enough_grains = fused <= total / (4 * machine.threads)
            && fused <= machine.l2.max(apart.saturating_mul(4));
        if fused > apart && !enough_grains {
            let name = |address| {
                Barrier::Conflict(super::check::variable_at(variables, address).name.clone())
            };
            return Err(unlike_at.map_or(Barrier::TooCoarse, name));
        }

        let (mut chains, numbers) = merger.finish();
        let old_nodes = self.chains.drain(..).map(|chain| chain.nodes);
        for (nodes, &number) in
            old_nodes.chain(next.chains.iter().map(|chain| chain.nodes.clone())).zip(&numbers)
        {
            match &mut chains[number].nodes {
                all if all.is_empty() => *all = nodes,
                all => all.extend(nodes),
            }
        }
        uses.iter_mut().for_each(|used| used.chain = numbers[used.chain]);
        uses.sort();
        uses.dedup();
        (self.chains, self.uses, self.steps) = (chains, uses, self.steps + next.steps);
        Ok(())
    }
}

/// The cost of the largest grain: what the work would take with any number of threads.
fn span(chains: &[Chain]) -> usize {
    chains.iter().map(|chain| chain.cost.div_ceil(chain.grains)).max().unwrap_or(0)
}

/// Union-find over chains. A root's entry in `merged` has its set's cost and grains.
struct Merger {
    parents: Vec<usize>,
    merged: Vec<Chain>,
}

impl Merger {
    fn new<'a>(chains: impl Iterator<Item = &'a Chain>) -> Self {
        let merged: Vec<Chain> =
            chains.map(|chain| Chain { nodes: Vec::new(), ..*chain }).collect();
        Self { parents: (0..merged.len()).collect(), merged }
    }

    fn root(&mut self, mut chain: usize) -> usize {
        while self.parents[chain] != chain {
            self.parents[chain] = self.parents[self.parents[chain]];
            chain = self.parents[chain];
        }
        chain
    }

    fn link(&mut self, a: usize, b: usize, alike: bool) {
        let (a, b) = (self.root(a), self.root(b));
        let (root, other) = (a.min(b), a.max(b));
        self.merged[root].grains =
            if alike { gcd(self.merged[a].grains, self.merged[b].grains) } else { 1 };
        if root != other {
            self.parents[other] = root;
            let cost = std::mem::take(&mut self.merged[other].cost);
            self.merged[root].cost = self.merged[root].cost.saturating_add(cost);
        }
    }

    /// The merged chains, still without nodes, and which of them each old chain belongs to.
    fn finish(mut self) -> (Vec<Chain>, Vec<usize>) {
        let (mut chains, mut numbers) = (Vec::new(), Vec::new());
        for chain in 0..self.parents.len() {
            let root = self.root(chain);
            numbers.push(if root == chain { chains.len() } else { numbers[root] });
            if root == chain {
                chains.push(std::mem::take(&mut self.merged[chain]));
            }
        }
        (chains, numbers)
    }
}
