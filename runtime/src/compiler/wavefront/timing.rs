//! When a task runs each of its bands, and so what its windows hold and what it should prefetch.
//!
//! Band `b` of a leg runs at time `b + delay`, and a tick is a block of times. Each delay is the least
//! that lets a leg follow those that it is linked to. Then private legs are put off for as long as they
//! can be, which keeps windows small.

use std::collections::BTreeMap;
use std::ops::Range;

use super::bands::Access;
use super::strips::{Cutter, Share};
use crate::base::VariableId;
use crate::base::arithmetic::intersection;
use crate::base::limits::MAX_ALIGN;
use crate::graph::Variables;
use crate::machine::Machine;
use crate::machine::tuning::WINDOW_ROOM;
use crate::plan::{Leg, Prefetch, Strip};
use crate::vertex::Window;

pub(super) struct Timer<'a> {
    pub cutter: &'a Cutter<'a>,
    pub variables: &'a Variables,
    pub machine: &'a Machine,
    /// The bands of a tick, and those that delays are multiples of.
    pub block: usize,
    pub quantum: usize,
}

/// `value`, moved by whole periods to be as near to `target` as it can.
fn nearest(value: isize, target: isize, period: isize) -> isize {
    value - (value - target + period / 2).div_euclid(period) * period
}

impl Timer<'_> {
    pub fn strip(&self, share: &Share) -> Strip {
        let delays = self.delays(share);
        let timed = || share.legs.iter().zip(&delays);
        let end = timed().map(|((_, bands), delay)| bands.end as isize + delay).max().unwrap_or(0);
        let leg = |((node, bands), delay): (&(usize, Range<usize>), &isize)| {
            let (band, all) =
                (self.cutter.bands.units[*node], self.cutter.chain.nodes[*node].units);
            Leg {
                call: *node,
                units: bands.start * band..all.min(bands.end * band),
                front: -delay * band as isize,
            }
        };
        let ticks = (end as usize).div_ceil(self.block);
        Strip {
            legs: timed().map(leg).collect(),
            ticks,
            windows: self.windows(share, &delays),
            prefetches: self.prefetches(share, &delays, ticks),
        }
    }

    /// No band runs before time zero.
    fn delays(&self, share @ Share { centre, legs }: &Share) -> Vec<isize> {
        let Cutter { links, positions, axis, private, .. } = *self.cutter;
        let legs_of = |node| share.legs_of(node);
        let quantum = self.quantum as isize;
        let mut delays = Vec::<isize>::new();
        for (node, bands) in legs {
            // What lies at the far end of the axis is here because the axis is periodic.
            let middle = bands.start.midpoint(bands.end) as isize;
            let mut delay =
                nearest(middle + positions[*node] as isize, *centre as isize, axis as isize)
                    - middle;
            for link in links.to(*node) {
                let needed = legs_of(link.earlier)
                    .filter_map(|leg| Some(delays[leg] + link.leads(&legs[leg].1, bands)?.1));
                delay = needed.fold(delay, isize::max);
            }
            delays.push(delay + (-delay).rem_euclid(quantum));
        }
        for (at, (node, bands)) in legs.iter().enumerate().rev().filter(|(_, leg)| private[leg.0]) {
            let latest = links.from(*node).flat_map(|link| {
                let delays = &delays;
                legs_of(link.later)
                    .filter_map(move |leg| Some(delays[leg] - link.leads(bands, &legs[leg].1)?.1))
            });
            delays[at] =
                latest.min().map_or(delays[at], |latest| latest - latest.rem_euclid(quantum));
        }
        let start = legs
            .iter()
            .zip(&delays)
            .map(|((_, bands), delay)| bands.start as isize + delay)
            .min()
            .unwrap_or(0);
        delays.into_iter().map(|delay| delay - (start - start.rem_euclid(quantum))).collect()
    }

    /// Each access of each leg, with the leg's number and the bands that they share.
    fn accesses<'s>(
        &'s self,
        share: &'s Share,
    ) -> impl Iterator<Item = (usize, &'s Access, Range<usize>)> {
        share.legs.iter().enumerate().flat_map(|(leg, (node, bands))| {
            self.cutter.bands.accesses[*node]
                .iter()
                .map(move |access| (leg, access, intersection(bands, &access.bands)))
        })
    }

    /// For each variable, the longest time from writing some of it to reading that.
    fn longest_waits(&self, share: &Share, delays: &[isize]) -> BTreeMap<VariableId, isize> {
        let mut waits = BTreeMap::new();
        for ((node, bands), delay) in share.legs.iter().zip(delays) {
            for link in self.cutter.links.to(*node).iter().filter(|link| link.feeds) {
                let wait = |leg: usize| {
                    Some(delay - delays[leg] - link.leads(&share.legs[leg].1, bands)?.0)
                };
                let longest = waits.entry(link.variable).or_default();
                *longest = share.legs_of(link.earlier).filter_map(wait).fold(*longest, isize::max);
            }
        }
        waits
    }

    /// One that cannot hold what it must has more bytes than its period.
    fn windows(&self, share: &Share, delays: &[isize]) -> Vec<Window> {
        // For each variable: the bytes in use at time zero, were all legs running then, and those legs.
        let mut uses = BTreeMap::<VariableId, (Option<Range<isize>>, Range<usize>)>::new();
        let period =
            |variable: VariableId| self.variables[variable].bytes().next_multiple_of(MAX_ALIGN);
        let pitch = |variable: VariableId| {
            self.cutter
                .bands
                .pitches
                .get(&variable)
                .map_or(0, |&pitch| pitch.min(period(variable)) as isize)
        };
        for (leg, access, bands) in self
            .accesses(share)
            .filter(|(_, access, _)| self.cutter.chain.windowed.contains_key(&access.variable))
        {
            let (hull, legs) = uses.entry(access.variable).or_insert((None, leg..leg));
            legs.end = leg + 1;
            if bands.is_empty() {
                continue;
            }
            let (pitch, delay) = (pitch(access.variable), delays[leg]);
            let bytes = match access.pitch == pitch && pitch > 0 {
                true => access.first.start - delay * pitch..access.first.end - delay * pitch,
                false => {
                    access.bounds.start - (bands.end as isize - 1 + delay) * pitch
                        ..access.bounds.end - (bands.start as isize + delay) * pitch
                }
            };
            let hull = hull.get_or_insert(bytes.clone());
            let start = nearest(bytes.start, hull.start, period(access.variable) as isize);
            *hull = hull.start.min(start)..hull.end.max(start + bytes.len() as isize);
        }
        let waits = self.longest_waits(share, delays);
        let window = |(variable, (hull, legs)): (VariableId, (Option<Range<isize>>, _))| {
            let (hull, pitch, period) =
                (hull.unwrap_or(0..0), pitch(variable) as usize, period(variable));
            let (carry, tick_bytes) = (hull.len().saturating_sub(pitch), pitch * self.block);
            let ticks = (WINDOW_ROOM * carry)
                .div_ceil(tick_bytes.max(1))
                .min(period / 2 / tick_bytes.max(1))
                .max(1);
            let (start, advance) =
                (hull.start.rem_euclid(period as isize) as usize, ticks * tick_bytes);
            let slack = if (start | advance).is_multiple_of(MAX_ALIGN) { 0 } else { MAX_ALIGN };
            // Were a value to wait for a whole lap, it would seem to be used at once.
            let lap = hull.len() + waits.get(&variable).map_or(0, |&wait| wait as usize * pitch);
            let bytes = if lap < period { advance + carry + slack } else { usize::MAX };
            Window { variable, local: 0, bytes, period, start, ticks, advance, carry, legs }
        };
        uses.into_iter().map(window).collect()
    }

    /// One for the leading edge of each stream through memory that lasts for most of the strip.
    fn prefetches(&self, share: &Share, delays: &[isize], ticks: usize) -> Vec<Prefetch> {
        let Cutter { chain, axis, .. } = *self.cutter;
        let mut edges = Vec::new();
        for (leg, access, bands) in self.accesses(share) {
            let is_dense = access.pitch > 0 && 2 * access.first.len() as isize >= access.pitch;
            let is_cached = chain.windowed.contains_key(&access.variable)
                || chain.nodes[share.legs[leg].0].streams;
            if is_dense && !is_cached && 2 * bands.len() >= ticks * self.block {
                edges.push((
                    access.variable,
                    access.pitch,
                    access.first.end - (delays[leg] + 1) * access.pitch,
                ));
            }
        }
        edges.sort_unstable_by(|a, b| b.cmp(a));
        edges.dedup_by(|next, edge| {
            (next.0, next.1) == (edge.0, edge.1) && edge.2 - next.2 < edge.1 * axis as isize / 2
        });
        let busy: usize =
            share.legs.iter().map(|(_, bands)| bands.len().div_ceil(self.block)).sum();
        let calls = (busy / ticks.max(1)).max(1);
        let prefetch = |(variable, pitch, start): (VariableId, isize, isize)| {
            let stride = pitch as usize * self.block;
            Prefetch {
                variable,
                start,
                stride,
                share: stride.div_ceil(calls).next_multiple_of(self.machine.line_bytes()),
            }
        };
        let prefetches: Vec<_> = edges.into_iter().map(prefetch).collect();
        if self.machine.can_prefetch(prefetches.iter().map(|prefetch| prefetch.share).sum()) {
            prefetches
        } else {
            Vec::new()
        }
    }
}
