//! Which bands each task runs.
//!
//! A strip begins as the same stretch of every node. Each node then gives up the bands that would wait
//! for one outside the strip, so after `n` three-point stencils a strip of rows 100..200 is left with
//! 100 + n..200 - n. What two strips leave between them is a seam. A private node is no obstacle, since a
//! task also runs whichever of its bands it needs.

use std::ops::Range;

use super::bands::Bands;
use super::chain::Chain;
use super::links::{Link, Links};
use crate::base::arithmetic::{intersection, share};
use crate::region::RangeMap;

type BandSet = RangeMap<()>;

fn runs(set: &BandSet) -> impl Iterator<Item = Range<usize>> {
    set.within(0..usize::MAX).map(|run| run.0)
}

/// One task's work.
pub(super) struct Share {
    /// A place on the axis in the middle of it.
    pub centre: usize,
    /// Nodes with some of their bands, in program order.
    pub legs: Vec<(usize, Range<usize>)>,
}

impl Share {
    pub fn legs_of(&self, node: usize) -> Range<usize> {
        self.legs.partition_point(|leg| leg.0 < node)
            ..self.legs.partition_point(|leg| leg.0 <= node)
    }
}

pub(super) struct Cutter<'a> {
    pub chain: &'a Chain,
    pub bands: &'a Bands,
    pub links: &'a Links,
    pub private: &'a [bool],
    pub positions: &'a [usize],
    pub axis: usize,
}

impl Cutter<'_> {
    /// The strips, and the seams.
    pub fn cut(&self, count: usize, quantum: usize) -> [Vec<Share>; 2] {
        let edge = |strip| {
            if strip == count {
                self.axis
            } else {
                share(self.axis / quantum, strip, count) * quantum
            }
        };
        let nodes = self.positions.len();
        let (mut strips, mut seams) =
            (Vec::new(), vec![vec![BandSet::default(); nodes]; count + 1]);
        for strip in 0..count {
            let stretch = edge(strip)..edge(strip + 1);
            let mut sets = vec![BandSet::default(); nodes];
            for (node, own) in self.own_bands(&stretch).into_iter().enumerate() {
                let all = self.within(node, &stretch);
                seams[strip][node].insert(all.start..own.start, ());
                seams[strip + 1][node].insert(own.end..all.end, ());
                sets[node].insert(own, ());
            }
            self.add_needs(&mut sets);
            strips.push(as_share(stretch.start.midpoint(stretch.end), &sets));
        }
        seams.iter_mut().for_each(|sets| self.add_needs(sets));
        let seams = self.merged(seams).into_iter().map(|(seam, sets)| as_share(edge(seam), &sets));
        [strips, seams.collect()].map(|shares: Vec<_>| {
            shares.into_iter().filter(|share| !share.legs.is_empty()).collect()
        })
    }

    fn within(&self, node: usize, stretch: &Range<usize>) -> Range<usize> {
        let band =
            |place: usize| place.saturating_sub(self.positions[node]).min(self.bands.counts[node]);
        band(stretch.start)..band(stretch.end)
    }

    fn is_in_window(&self, link: &Link) -> bool {
        self.chain.windowed.contains_key(&link.variable)
    }

    /// For each node, the longest run of its bands in `stretch` that waits for no other task.
    fn own_bands(&self, stretch: &Range<usize>) -> Vec<Range<usize>> {
        let (mut own, mut blocked) = (Vec::<Range<usize>>::new(), Vec::<BandSet>::new());
        let mut elsewhere = vec![None; self.positions.len()];
        for node in 0..self.positions.len() {
            let mut waiting = BandSet::default();
            for link in self.links.to(node) {
                let missing = match self.is_in_window(link) {
                    true if link.feeds => &blocked[link.earlier],
                    true => continue,
                    false => self.elsewhere(link.earlier, &own, &mut elsewhere),
                };
                runs(missing).for_each(|bands| waiting.insert(link.after(&bands), ()));
            }
            let all = self.within(node, stretch);
            let middle = all.start.midpoint(all.end);
            own.push(waiting.gaps(all).max_by_key(Range::len).unwrap_or(middle..middle));
            blocked.push(waiting);
        }
        own
    }

    /// A node's bands that some other task runs. All that it feeds through windows have their `own` by now.
    fn elsewhere<'m>(
        &self,
        node: usize,
        own: &[Range<usize>],
        known: &'m mut [Option<BandSet>],
    ) -> &'m BandSet {
        if known[node].is_none() {
            let mut set = BandSet::default();
            set.insert(0..own[node].start, ());
            set.insert(own[node].end..self.bands.counts[node], ());
            for link in self.links.from(node).filter(|link| link.feeds && self.is_in_window(link)) {
                runs(self.elsewhere(link.later, own, known))
                    .for_each(|bands| set.insert(link.before(&bands), ()));
            }
            known[node] = Some(set);
        }
        known[node].get_or_insert_default()
    }

    /// Adds the bands of private nodes that the others need.
    fn add_needs(&self, sets: &mut [BandSet]) {
        for link in
            self.links.all.iter().rev().filter(|link| link.feeds && self.private[link.earlier])
        {
            let (earlier, later) = sets.split_at_mut(link.later);
            runs(&later[0]).for_each(|bands| earlier[link.earlier].insert(link.before(&bands), ()));
        }
    }

    /// Seams that depend on one another, as the two ends of a periodic axis do, become one.
    fn merged(&self, seams: Vec<Vec<BandSet>>) -> Vec<(usize, Vec<BandSet>)> {
        let mut holders = vec![Vec::new(); self.positions.len()];
        for (seam, sets) in seams.iter().enumerate() {
            holders
                .iter_mut()
                .zip(sets)
                .for_each(|(holders, set)| holders.extend(runs(set).map(|bands| (seam, bands))));
        }
        let mut firsts: Vec<usize> = (0..seams.len()).collect();
        for link in self.links.all.iter().filter(|link| !self.is_in_window(link)) {
            for (seam, bands) in &holders[link.earlier] {
                let waiting = link.after(bands);
                for (other, _) in holders[link.later]
                    .iter()
                    .filter(|(_, bands)| !intersection(bands, &waiting).is_empty())
                {
                    let (kept, gone) =
                        (firsts[*seam].min(firsts[*other]), firsts[*seam].max(firsts[*other]));
                    if kept != gone {
                        firsts
                            .iter_mut()
                            .filter(|first| **first == gone)
                            .for_each(|first| *first = kept);
                    }
                }
            }
        }
        let mut merged: Vec<(usize, Vec<BandSet>)> = Vec::new();
        for (first, sets) in firsts.into_iter().zip(seams) {
            let Some((_, all)) = merged.iter_mut().find(|(seam, _)| *seam == first) else {
                merged.push((first, sets));
                continue;
            };
            all.iter_mut()
                .zip(&sets)
                .for_each(|(all, set)| runs(set).for_each(|bands| all.insert(bands, ())));
        }
        merged
    }
}

fn as_share(centre: usize, sets: &[BandSet]) -> Share {
    let legs =
        sets.iter().enumerate().flat_map(|(node, set)| runs(set).map(move |bands| (node, bands)));
    Share { centre, legs: legs.collect() }
}
