//! The moment at which each tile holds the most, and what it holds then.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

use super::moments::Moments;
use super::traffic::{Meter, homes};
use super::{Tenant, TileExchange, TileMemory};
use crate::graph::{Lifetime, Variable};
use crate::{Graph, Result};

/// Bytes, in a type that no sum of tensors overflows.
#[derive(Clone, Default)]
pub(super) struct Peak {
    variables: u128,
    temporaries: u128,
    inputs: u128,
    pub moment: Option<usize>,
}

impl Peak {
    pub fn total(&self) -> u128 {
        self.variables + self.temporaries + self.inputs
    }

    pub fn named(&self, step: Option<Arc<str>>) -> TileMemory {
        let [variables, temporaries, inputs] = [self.variables, self.temporaries, self.inputs]
            .map(|bytes| bytes.try_into().unwrap_or(usize::MAX));
        TileMemory { variables, temporaries, inputs, step }
    }

    fn raise(&mut self, moment: usize, temporaries: u128, inputs: u128) {
        if temporaries + inputs > self.temporaries + self.inputs {
            *self = Self { temporaries, inputs, moment: Some(moment), ..*self };
        }
    }
}

/// A tile and some bytes for each of a variable's runs.
fn shares(variable: &Variable) -> impl Iterator<Item = (usize, usize)> {
    homes(variable).map(|(run, tile)| (tile, run.len() * variable.element_size))
}

/// `traffic` has an entry for each of the moments' works.
pub(super) fn peaks(graph: &Graph, moments: &Moments, traffic: &[Vec<TileExchange>]) -> Vec<Peak> {
    let mut peaks = vec![Peak::default(); graph.whole_target.tiles()];
    let lasting = graph.variables.iter().filter(|variable| !variable.is_temporary());
    lasting.flat_map(shares).for_each(|(tile, bytes)| peaks[tile].variables += bytes as u128);

    let mut changes = vec![(Vec::new(), Vec::new()); moments.order.len()];
    for (variable, life) in &moments.lives {
        changes[life.start].0.push(&graph.variables[*variable]);
        changes[life.end - 1].1.push(&graph.variables[*variable]);
    }
    let mut live = vec![0_u128; peaks.len()];
    // A work that comes again can set no record unless some temporary was born in between.
    let (mut births, mut births_when_seen) = (0, vec![None; traffic.len()]);
    for (moment, (&work, (born, dying))) in moments.order.iter().zip(changes).enumerate() {
        births += born.len();
        for (tile, bytes) in born.into_iter().flat_map(shares) {
            live[tile] += bytes as u128;
            peaks[tile].raise(moment, live[tile], 0);
        }
        let is_news = births_when_seen[work].replace(births) != Some(births);
        if is_news && moments.works[work].is_compute_set() {
            for &TileExchange { tile, fetched, .. } in &traffic[work] {
                peaks[tile].raise(moment, live[tile], fetched as u128);
            }
        }
        dying.into_iter().flat_map(shares).for_each(|(tile, bytes)| live[tile] -= bytes as u128);
    }
    peaks
}

/// All that a tile holds at its peak, largest first.
pub(super) fn tenants<'a>(
    graph: &Graph,
    moments: &Moments<'a>,
    meter: &mut Meter<'a>,
    tile: usize,
    peak: &Peak,
) -> Result<Vec<Tenant>> {
    let lives = moments.lives.iter();
    let lives = lives.filter(|(_, life)| peak.moment.is_some_and(|moment| life.contains(&moment)));
    let live: HashSet<usize> = lives.map(|life| life.0).collect();
    let mut tenants = Vec::new();
    for (number, variable) in graph.variables.iter().enumerate() {
        let kind = match variable.lifetime {
            Lifetime::Persistent => "variable",
            Lifetime::Constant(_) => "constant",
            Lifetime::Temporary if live.contains(&number) => "temporary",
            Lifetime::Temporary => continue,
        };
        let bytes = shares(variable).filter(|share| share.0 == tile).map(|share| share.1).sum();
        tenants.push(Tenant { name: variable.name.clone(), kind, bytes });
    }
    if let Some(moment) = peak.moment.filter(|_| peak.inputs > 0) {
        for (variable, bytes) in meter.fetched(&moments.works[moments.order[moment]], tile)? {
            let name = graph.variables[variable].name.clone();
            tenants.push(Tenant { name, kind: "input from other tiles", bytes });
        }
    }
    tenants.retain(|tenant| tenant.bytes > 0);
    tenants.sort_by_key(|tenant| Reverse(tenant.bytes));
    Ok(tenants)
}
