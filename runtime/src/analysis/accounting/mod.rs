//! Tile accounting: what each tile holds, and what it exchanges with the others.
//!
//! This is a model of the target, not a measurement of the host. It reads only the graph and its
//! programs, so no option changes it.

mod memory;
mod points;
mod traffic;

use std::sync::Arc;

use self::memory::Peak;
use self::points::Points;
use self::traffic::Meter;
use crate::base::text::{count, size};
use crate::base::{Error, ErrorKind, Result};
use crate::graph::{Graph, Program};

/// How many of a tile's tenants are named.
const LARGEST: usize = 5;

/// One tile's bytes at the step where it holds the most.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileMemory {
    /// Variables and constants, which are always live.
    pub variables: usize,
    /// The temporaries that are live at that step.
    pub temporaries: usize,
    /// What its vertices read in that step from other tiles.
    pub inputs: usize,
    /// That step's name. There is none if the tile never holds more than its variables.
    pub step: Option<Arc<str>>,
}

impl TileMemory {
    /// All of its bytes.
    pub fn total(&self) -> usize {
        self.variables.saturating_add(self.temporaries).saturating_add(self.inputs)
    }
}

/// What crosses between tiles each time that a compute set or a copy runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exchange {
    /// The compute set's name, or what the copy copies.
    pub step: Arc<str>,
    /// The tiles whose work touches another tile's elements, in order.
    pub tiles: Vec<TileExchange>,
}

impl Exchange {
    /// The bytes of all the tiles.
    pub fn total(&self) -> usize {
        self.tiles.iter().map(TileExchange::total).fold(0, usize::saturating_add)
    }
}

/// One tile's part in an [`Exchange`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TileExchange {
    /// The tile that does the work.
    pub tile: usize,
    /// The bytes that it reads from other tiles.
    pub fetched: usize,
    /// The bytes that it writes to other tiles.
    pub sent: usize,
}

impl TileExchange {
    /// The bytes in both directions.
    pub fn total(&self) -> usize {
        self.fetched.saturating_add(self.sent)
    }
}

/// Part of a tensor on one tile.
#[derive(Debug)]
pub(crate) struct Tenant {
    pub name: Arc<str>,
    pub kind: &'static str,
    pub bytes: usize,
}

#[derive(Debug)]
pub(crate) struct Accounts {
    pub limit: Option<usize>,
    pub tiles: Vec<TileMemory>,
    /// In program order, leaving out steps that exchange nothing.
    pub exchanges: Vec<Exchange>,
    pub fullest: usize,
    /// The fullest tile's largest tenants, and how many others it has.
    pub tenants: Vec<Tenant>,
    pub other_tenants: usize,
}

/// Refuses programs that overfill a tile, and returns the accounts if they are `wanted`.
/// The programs must have passed the compiler's other checks.
pub(crate) fn check(graph: &Graph, programs: &[Program], wanted: bool) -> Result<Option<Accounts>> {
    let limit = graph.whole_target.tile_bytes();
    if limit.is_none() && !wanted {
        return Ok(None);
    }
    let (points, mut meter) = (Points::of(graph, programs), Meter::new(graph));
    // Only what compute sets fetch takes memory.
    let mut traffic = Vec::new();
    for work in &points.works {
        let is_needed = wanted || work.is_compute_set();
        traffic.push(if is_needed { meter.traffic(work)? } else { Vec::new() });
    }
    let peaks = memory::peaks(graph, &points, &traffic);
    let fullest = (0..peaks.len()).rev().max_by_key(|&tile| peaks[tile].total()).unwrap_or(0);
    let mut tenants = memory::tenants(graph, &points, &mut meter, fullest, &peaks[fullest])?;
    let other_tenants = tenants.drain(LARGEST.min(tenants.len())..).count();

    let names: Vec<_> = points.works.iter().map(|work| work.name(graph)).collect();
    let work_at = |peak: &Peak| peak.point.map(|point| points.order[point]);
    let tiles = peaks.iter().map(|peak| peak.named(work_at(peak).map(|work| names[work].clone())));
    let tiles = tiles.collect();
    let mut exchanges = Vec::new();
    for (step, tiles) in names.into_iter().zip(traffic) {
        if !tiles.is_empty() {
            exchanges.push(Exchange { step, tiles });
        }
    }
    let accounts = Accounts { limit, tiles, exchanges, fullest, tenants, other_tenants };

    if let Some(limit) = limit.filter(|&limit| accounts.tiles[fullest].total() > limit) {
        let step = work_at(&peaks[fullest]).map(|work| points.works[work].describe(graph));
        return Err(accounts.overflow(limit, step));
    }
    Ok(wanted.then_some(accounts))
}

impl Accounts {
    fn overflow(&self, limit: usize, step: Option<String>) -> Error {
        let (tile, memory) = (self.fullest, &self.tiles[self.fullest]);
        let mut lines = vec![format!(
            "{}tile {tile} needs {}, which is {} more than its {}",
            step.map_or(String::new(), |step| step + ": "),
            size(memory.total()),
            size(memory.total() - limit),
            size(limit)
        )];
        for Tenant { name, kind, bytes } in &self.tenants {
            lines.push(format!("  {} of `{name}` ({kind})", size(*bytes)));
        }
        if self.other_tenants > 0 {
            let rest = self.tenants.iter().map(|tenant| tenant.bytes);
            let rest = size(rest.fold(memory.total(), usize::saturating_sub));
            lines.push(format!("  {rest} of {}", count(self.other_tenants, "other tensor")));
        }
        let overfull = self.tiles.iter().filter(|tile| tile.total() > limit).count();
        if overfull > 1 {
            lines.push(format!("  {overfull} of the {} tiles are too full", self.tiles.len()));
        }
        lines.push(
            match memory.inputs > memory.total() / 2 {
                true => {
                    "help: place the vertices with their inputs, or have each read a smaller part"
                }
                false => "help: spread these over more tiles, or use a target with more memory",
            }
            .into(),
        );
        Error::new(ErrorKind::TileMemory, lines.join("\n"))
    }
}
