//! When a task runs each of its bands, and so what it should prefetch.
//!
//! Band `b` of a leg runs at time `b + delay`, and a tick is a block of times. Each delay is the least
//! that lets a leg follow those that it is linked to. Then private legs are put off for as long as they
//! can be, which keeps windows small.

use std::ops::Range;

use super::super::cuts::{paying_parts, whole_lines};
use super::super::node::Node;
use super::bands::Track;
use super::front::Front;
use super::strips::{Assignment, BandsOf};
use super::windows::windows;
use crate::base::arithmetic::intersection;
use crate::base::{VariableId, sort_by_key};
use crate::graph::Variables;
use crate::machine::Machine;
use crate::plan::{Leg, Prefetch, Strip};

/// In bands: a tick, and what cuts and delays are multiples of.
#[derive(Clone, Copy)]
pub(super) struct Tempo {
    pub tick: usize,
    pub quantum: usize,
}

impl Tempo {
    /// For calls that each run one of so many `panels`.
    pub fn of(front: &Front<'_>, panels: usize, machine: &Machine) -> Self {
        let mut band_bytes = 1;
        let mut whole_bytes = 0;
        let mut least_bands = 1;
        for (node, &count) in front.chain.nodes.iter().zip(&front.bands.counts) {
            band_bytes = band_bytes.max(node.split_bytes().div_ceil(count * panels));
            whole_bytes = whole_bytes.max(node.whole_bytes());
            let least_units = node.least_units(&|bytes| machine.tick_points(bytes) * panels);
            let least_units = least_units.max(if node.is_copy() {
                whole_lines(node, Some(1), machine)
            } else {
                1
            });
            least_bands = least_bands.max(least_units / node.units.div_ceil(count));
        }
        let nodes: Vec<&Node> =
            front.chain.nodes.iter().filter(|node| !node.walks_tiles()).collect();
        let paying = paying_parts(&nodes, front.axis * panels, machine.tick_field_bytes());
        least_bands = least_bands.max(paying.min(machine.most_call_bytes() / 2 / band_bytes));
        let tick = machine.tick_bands(band_bytes, whole_bytes, least_bands, front.axis);
        let quantum = machine.band_quantum(tick);
        Self { tick: tick / quantum * quantum, quantum }
    }

    fn rounded_down(self, time: isize) -> isize {
        time - time.rem_euclid(self.quantum as isize)
    }

    fn rounded_up(self, time: isize) -> isize {
        -self.rounded_down(-time)
    }
}

/// `value`, moved by whole periods to be as near to `target` as it can.
pub(super) fn nearest(value: isize, target: isize, period: isize) -> isize {
    value - (value - target + period / 2).div_euclid(period) * period
}

pub(super) struct Timetable<'a> {
    pub front: &'a Front<'a>,
    pub assignment: &'a Assignment,
    pub tempo: Tempo,
    /// For each leg. No band runs before time zero.
    pub delays: Vec<isize>,
}

/// A track of the leg with this number, and the leg's bands that are on it.
pub(super) struct LegTrack<'a> {
    pub leg: usize,
    pub track: &'a Track,
    pub bands: Range<usize>,
}

impl<'a> Timetable<'a> {
    pub fn new(front: &'a Front<'a>, assignment: &'a Assignment, tempo: Tempo) -> Self {
        let mut timetable = Self { front, assignment, tempo, delays: Vec::new() };
        for leg in &assignment.legs {
            timetable.delays.push(timetable.earliest(leg));
        }
        for (at, leg) in assignment.legs.iter().enumerate().rev() {
            if front.is_private[leg.node]
                && let Some(latest) = timetable.latest(leg)
            {
                debug_assert!(latest >= timetable.delays[at]);
                timetable.delays[at] = latest;
            }
        }
        let start = tempo.rounded_down(timetable.times().start);
        for delay in &mut timetable.delays {
            *delay -= start;
        }
        timetable
    }

    /// The least delay that keeps a leg at its place on the axis, and behind all that it waits for.
    fn earliest(&self, BandsOf { node, bands }: &BandsOf) -> isize {
        // What lies at the far end of the axis is here because the axis is periodic.
        let middle = bands.start.midpoint(bands.end) as isize;
        let place = middle + self.front.positions[*node] as isize;
        let mut delay =
            nearest(place, self.assignment.centre() as isize, self.front.axis as isize) - middle;
        for link in self.front.links.to(*node) {
            for earlier in self.assignment.legs_of(link.earlier) {
                if let Some(distances) =
                    link.distances_between(&self.assignment.legs[earlier].bands, bands)
                {
                    delay = delay.max(self.delays[earlier] + distances.most);
                }
            }
        }
        self.tempo.rounded_up(delay)
    }

    /// The greatest delay that keeps a leg ahead of all that wait for it, if any do.
    fn latest(&self, BandsOf { node, bands }: &BandsOf) -> Option<isize> {
        let mut delay = isize::MAX;
        for link in self.front.links.from(*node) {
            for later in self.assignment.legs_of(link.later) {
                if let Some(distances) =
                    link.distances_between(bands, &self.assignment.legs[later].bands)
                {
                    delay = delay.min(self.delays[later] - distances.most);
                }
            }
        }
        (delay < isize::MAX).then(|| self.tempo.rounded_down(delay))
    }

    /// From when its first band runs to just after its last.
    fn times(&self) -> Range<isize> {
        let mut start = isize::MAX;
        let mut end = isize::MIN;
        for (leg, delay) in self.assignment.legs.iter().zip(&self.delays) {
            start = start.min(leg.bands.start as isize + delay);
            end = end.max(leg.bands.end as isize + delay);
        }
        start..end
    }

    pub fn tracks(&self) -> Vec<LegTrack<'a>> {
        let mut tracks = Vec::new();
        for (leg, BandsOf { node, bands }) in self.assignment.legs.iter().enumerate() {
            for track in &self.front.bands.tracks[*node] {
                tracks.push(LegTrack { leg, track, bands: intersection(bands, &track.bands) });
            }
        }
        tracks
    }

    /// The error is the variables of which no window could hold enough.
    pub fn strip(&self, variables: &Variables) -> Result<Strip, Vec<VariableId>> {
        let mut legs = Vec::new();
        for (&BandsOf { node, ref bands }, delay) in self.assignment.legs.iter().zip(&self.delays) {
            let band = self.front.bands.units[node];
            let units = self.front.units(node, bands);
            legs.push(Leg { call: node, units, front: -delay * band as isize });
        }
        let ticks = (self.times().end as usize).div_ceil(self.tempo.tick);
        Ok(Strip {
            legs,
            ticks,
            windows: windows(self, variables)?,
            prefetches: self.leading_edges(ticks),
        })
    }

    /// One for each run through memory that lasts for most of the strip. The `prefetch` pass gives them their shares.
    fn leading_edges(&self, ticks: usize) -> Vec<Prefetch> {
        let chain = self.front.chain;
        let mut edges = Vec::new();
        for LegTrack { leg, track, bands } in self.tracks() {
            let is_dense = track.pitch > 0 && 2 * track.first.len() as isize >= track.pitch;
            let is_cached = chain.is_windowed(track.variable)
                || chain.nodes[self.assignment.legs[leg].node].streams;
            if is_dense && !is_cached && 2 * bands.len() >= ticks * self.tempo.tick {
                let start = track.first.end - (self.delays[leg] + 1) * track.pitch;
                let stride = track.pitch as usize * self.tempo.tick;
                edges.push(Prefetch {
                    variable: track.variable,
                    start,
                    stride,
                    len: stride,
                    share: 0,
                    is_paced: false,
                });
            }
        }
        self.foremost_of_each_run(edges)
    }

    /// Each brings in what the rest of its run will find. Runs half an axis apart are not the same.
    fn foremost_of_each_run(&self, mut edges: Vec<Prefetch>) -> Vec<Prefetch> {
        let foremost = edges.iter().map(|edge| edge.start).max().unwrap_or(0);
        // The sorts are stable, so the last counts most: by variable, then by stride, then foremost first.
        sort_by_key(&mut edges, |edge| edge.start.abs_diff(foremost));
        sort_by_key(&mut edges, |edge| edge.stride);
        sort_by_key(&mut edges, |edge| edge.variable.index());
        edges.dedup_by(|next, edge| {
            let half_an_axis = edge.stride / self.tempo.tick * self.front.axis / 2;
            next.variable == edge.variable
                && next.stride == edge.stride
                && edge.start.abs_diff(next.start) < half_an_axis
        });
        edges
    }
}
