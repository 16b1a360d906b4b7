//! The front: a chain's nodes laid along one axis of bands, so that linked bands lie close together.
//!
//! If `b` is made from rows `y..y + 3` of `a`, its first band lies beside the second of `a`. It also lags
//! behind `a` by one, since it must wait for the band after that.

use std::collections::BinaryHeap;
use std::ops::Range;

use super::bands::{Bands, Track};
use super::chain::Chain;
use super::links::{Link, Links};
use crate::base::{IdMap, VariableId};

pub(super) struct Front<'a> {
    pub chain: &'a Chain,
    pub bands: Bands,
    pub links: Links,
    /// For each node: whether any strip may run it again for itself, and where on the axis its first band lies.
    pub is_private: Vec<bool>,
    pub positions: Vec<usize>,
    /// The length of the axis.
    pub axis: usize,
    /// By how many bands the last node follows the first, where nothing is near a border.
    pub lag: usize,
}

impl<'a> Front<'a> {
    /// Nothing, if there would be too many links.
    pub fn of(chain: &'a Chain) -> Option<Self> {
        let bands = Bands::of(&chain.nodes);
        let links = Links::of(&bands, chain.nodes_per_turn)?;
        let is_private = chain.nodes.iter().map(|node| chain.is_private(node)).collect();
        let positions = positions(&links, &bands.counts);
        let axis = positions
            .iter()
            .zip(&bands.counts)
            .map(|(position, count)| position + count)
            .max()
            .unwrap_or(0);
        let lag = greatest_lag(&links, &positions, axis);
        Some(Self { chain, bands, links, is_private, positions, axis, lag })
    }

    /// Those of some bands of the node with this number.
    pub fn units(&self, node: usize, bands: &Range<usize>) -> Range<usize> {
        let band = self.bands.units[node];
        bands.start * band..self.chain.nodes[node].units.min(bands.end * band)
    }

    /// The most bands that any one reads beyond its own.
    pub fn reach(&self) -> usize {
        let tracks = self.bands.tracks.iter().flatten();
        let moving = tracks.filter(|track| self.keeps_pace(track));
        moving.map(|track| (track.first.len() - 1) / track.pitch as usize).max().unwrap_or(0)
    }

    /// The most bytes of whole variables that a band reads beyond its own.
    pub fn reach_bytes(&self) -> usize {
        let beyond = |track: &Track| match self.keeps_pace(track)
            && !self.chain.is_windowed(track.variable)
        {
            true => track.first.len().saturating_sub(track.pitch as usize),
            false => 0,
        };
        self.bands.tracks.iter().map(|tracks| tracks.iter().map(beyond).sum()).max().unwrap_or(0)
    }

    /// Whether it moves along with the front, and is no mere border.
    fn keeps_pace(&self, track: &Track) -> bool {
        track.pitch > 0 && 2 * track.bands.len() > self.axis
    }

    /// Whether something at one end of the axis waits for something at the other.
    pub fn is_periodic(&self) -> bool {
        self.links.all.iter().any(|link| {
            let apart = self.positions[link.earlier] as isize - self.positions[link.later] as isize;
            (link.doubled_distance() + 2 * apart).unsigned_abs() > self.axis
        })
    }

    pub fn is_in_window(&self, link: &Link) -> bool {
        self.chain.is_windowed(link.variable)
    }

    /// The windowed variables that a strip could not make again: their writer also writes something else,
    /// or its inputs are overwritten before its results have all been used.
    pub fn windows_that_cannot_be_remade(&self) -> Vec<VariableId> {
        let mut windows = Vec::new();
        // For each node, the last that uses its results through windows, directly or not.
        let mut last_users: Vec<usize> = (0..self.positions.len()).collect();
        for (at, node) in self.chain.nodes.iter().enumerate().rev() {
            for link in self.links.from(at).filter(|link| link.feeds && self.is_in_window(link)) {
                last_users[at] = last_users[at].max(last_users[link.later]);
            }
            // A private node writes only windows, so its other links lead to nodes that overwrite its inputs.
            let is_overtaken = self
                .links
                .from(at)
                .any(|link| !self.is_in_window(link) && link.later <= last_users[at]);
            if !self.is_private[at] || is_overtaken {
                windows.extend(node.written().into_iter().filter(|&it| self.chain.is_windowed(it)));
            }
        }
        windows
    }
}

/// Each set of linked nodes is laid out from its longest, and then moved to begin at zero.
fn positions(links: &Links, counts: &[usize]) -> Vec<usize> {
    let mut positions = vec![None; counts.len()];
    let mut longest_first = BinaryHeap::new();
    for (node, &count) in counts.iter().enumerate() {
        longest_first.push((count, node));
    }
    while let Some((_, first)) = longest_first.pop() {
        if positions[first].is_some() {
            continue;
        }
        let placed = place_around(first, links);
        let least = placed.iter().map(|(_, &position)| position).min().unwrap_or(0);
        for (node, position) in placed.iter() {
            positions[node] = Some((position - least) as usize);
        }
    }
    positions.into_iter().map(|position| position.expect("each is placed, if only first")).collect()
}

/// Where a placed node would have a neighbour lie. The widest links have their way first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Proposal {
    width: usize,
    node: usize,
    position: isize,
}

/// The positions of all the nodes that are linked to `first`, directly or not, if that lies at zero.
fn place_around(first: usize, links: &Links) -> IdMap<usize, isize> {
    let mut placed = IdMap::default();
    let mut proposals = BinaryHeap::new();
    proposals.push(Proposal { width: 0, node: first, position: 0 });
    while let Some(Proposal { node, position, .. }) = proposals.pop() {
        if placed.contains(node) {
            continue;
        }
        placed.insert(node, position);
        let mut pulls = IdMap::<usize, Pull>::default();
        for link in links.to(node) {
            pulls.get_or_default(link.earlier).add(link.narrower_side(), -link.doubled_distance());
        }
        for link in links.from(node) {
            pulls.get_or_default(link.later).add(link.narrower_side(), link.doubled_distance());
        }
        for (neighbour, pull) in pulls.iter() {
            proposals.push(Proposal {
                width: pull.width,
                node: neighbour,
                position: position + pull.offset(),
            });
        }
    }
    placed
}

/// The mean offset that the links between two nodes ask for. One of under half the width of the rest is
/// a border, and has no say.
#[derive(Default)]
struct Pull {
    width: usize,
    links: i128,
    doubled_offsets: i128,
}

impl Pull {
    fn add(&mut self, width: usize, doubled_offset: isize) {
        if width > 2 * self.width {
            *self = Self { width, ..Self::default() };
        }
        if 2 * width >= self.width {
            self.links += 1;
            self.doubled_offsets += doubled_offset as i128;
        }
    }

    fn offset(&self) -> isize {
        (self.doubled_offsets / (2 * self.links)) as isize
    }
}

fn greatest_lag(links: &Links, positions: &[usize], axis: usize) -> usize {
    let mut lags = vec![0_usize; positions.len()];
    for link in &links.all {
        let distances = link.distances.and(link.distances_between(&(0..axis), &(0..axis)));
        let Some(distances) = distances else { continue };
        let behind =
            distances.most + positions[link.earlier] as isize - positions[link.later] as isize;
        // Anything further joins the two ends of a periodic axis.
        if behind.unsigned_abs() <= axis / 2 {
            lags[link.later] =
                lags[link.later].max(lags[link.earlier].saturating_add_signed(behind));
        }
    }
    lags.into_iter().max().unwrap_or(0)
}
