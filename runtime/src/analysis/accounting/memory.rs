//! The point at which each tile holds the most, and what it holds then.

use std::sync::Arc;

use super::points::Points;
use super::traffic::Meter;
use super::{Tenant, TileExchange, TileMemory};
use crate::base::{Result, Tile, sort_by_key};
use crate::graph::{Graph, Lifetime, Variable};

/// Bytes, in a type that no sum of tensors overflows.
#[derive(Clone, Default)]
pub(super) struct Peak {
    variables: u128,
    temporaries: u128,
    inputs: u128,
    pub point: Option<usize>,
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

    fn raise(&mut self, point: usize, temporaries: u128, inputs: u128) {
        if temporaries + inputs > self.temporaries + self.inputs {
            *self = Self { temporaries, inputs, point: Some(point), ..*self };
        }
    }
}

/// A tile and some bytes for each of a variable's runs.
fn shares(variable: &Variable) -> impl Iterator<Item = (usize, usize)> {
    variable.tile_runs().map(|(run, tile)| (tile.index(), run.len() * variable.element_size))
}

/// `traffic` has an entry for each of the points' works.
pub(super) fn peaks(graph: &Graph, points: &Points, traffic: &[Vec<TileExchange>]) -> Vec<Peak> {
    let mut peaks = vec![Peak::default(); graph.whole_target.tiles()];
    let lasting = graph.variables.iter().filter(|variable| !variable.is_temporary());
    for variable in lasting {
        for (tile, bytes) in shares(variable) {
            peaks[tile].variables += bytes as u128;
        }
    }

    let mut changes = vec![(Vec::new(), Vec::new()); points.order.len()];
    for (variable, live_range) in &points.live_ranges {
        changes[live_range.start].0.push(&graph.variables[*variable]);
        changes[live_range.end - 1].1.push(&graph.variables[*variable]);
    }
    let mut live = vec![0_u128; peaks.len()];
    // A work that comes again can set no record unless some temporary was born in between.
    let (mut births, mut births_when_seen) = (0, vec![None; traffic.len()]);
    for (point, (&work, (born, dying))) in points.order.iter().zip(changes).enumerate() {
        births += born.len();
        for (tile, bytes) in born.into_iter().flat_map(shares) {
            live[tile] += bytes as u128;
            peaks[tile].raise(point, live[tile], 0);
        }
        let is_news = births_when_seen[work].replace(births) != Some(births);
        if is_news && points.works[work].is_compute_set() {
            for &TileExchange { tile, fetched, .. } in &traffic[work] {
                peaks[tile].raise(point, live[tile], fetched as u128);
            }
        }
        for (tile, bytes) in dying.into_iter().flat_map(shares) {
            live[tile] -= bytes as u128;
        }
    }
    peaks
}

/// All that a tile holds at its peak, largest first.
pub(super) fn tenants<'a>(
    graph: &Graph,
    points: &Points<'a>,
    meter: &mut Meter<'a>,
    tile: usize,
    peak: &Peak,
) -> Result<Vec<Tenant>> {
    let mut is_live = vec![false; graph.variables.len()];
    for (variable, live_range) in &points.live_ranges {
        is_live[variable.index()] |= peak.point.is_some_and(|point| live_range.contains(&point));
    }
    let mut tenants = Vec::new();
    for (number, variable) in graph.variables.iter_enumerated() {
        let kind = match variable.lifetime {
            Lifetime::Persistent | Lifetime::Lent => "variable",
            Lifetime::Constant(_) | Lifetime::Formula(_) => "constant",
            Lifetime::Temporary if is_live[number.index()] => "temporary",
            Lifetime::Temporary => continue,
        };
        let bytes = shares(variable).filter(|share| share.0 == tile).map(|share| share.1).sum();
        tenants.push(Tenant { name: variable.name.clone(), kind, bytes });
    }
    if let Some(point) = peak.point.filter(|_| peak.inputs > 0) {
        for (variable, bytes) in
            meter.fetched(&points.works[points.order[point]], Tile::new(tile))?
        {
            let name = graph.variables[variable].name.clone();
            tenants.push(Tenant { name, kind: "input from other tiles", bytes });
        }
    }
    tenants.retain(|tenant| tenant.bytes > 0);
    sort_by_key(&mut tenants, |tenant| !tenant.bytes);
    Ok(tenants)
}
