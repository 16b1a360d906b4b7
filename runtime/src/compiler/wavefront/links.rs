//! Links: which bands of one node must run before which of a later one.
//!
//! A node that writes row `b` of `x` in band `b`, and one that reads rows `b..b + 3`, are linked at the
//! distances 0, 1 and 2. Where tracks move at different speeds or not at all, as at a border, all the
//! bands on one side that may meet the other are linked to all those on the other side.

use std::ops::Range;

use super::bands::{Bands, Track};
use crate::base::arithmetic::intersection;
use crate::base::{IdMap, VariableId};
use crate::machine::tuning::most_links;

#[derive(Debug)]
pub(super) struct Link {
    pub earlier: usize,
    pub later: usize,
    pub variable: VariableId,
    /// Whether the later node reads what the earlier wrote.
    pub feeds: bool,
    earlier_bands: Range<usize>,
    later_bands: Range<usize>,
    /// If they are constant.
    pub distances: Option<Distances>,
}

/// By how much an earlier band's number exceeds that of a later one that is linked to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Distances {
    pub least: isize,
    pub most: isize,
}

/// One of the tracks of the node with this number.
#[derive(Clone, Copy)]
struct TrackOf<'a> {
    node: usize,
    track: &'a Track,
}

impl Link {
    fn between(earlier: TrackOf<'_>, later: TrackOf<'_>) -> Option<Self> {
        let (a, b) = (earlier.track, later.track);
        let shared = a.bounds.start.max(b.bounds.start)..a.bounds.end.min(b.bounds.end);
        let earlier_bands = a.touching(&shared);
        let later_bands = b.touching(&shared);
        if shared.is_empty() || earlier_bands.is_empty() || later_bands.is_empty() {
            return None;
        }
        let mut distances = None;
        if a.pitch == b.pitch && a.pitch > 0 {
            let least = (b.first.start - a.first.end).div_euclid(a.pitch) + 1;
            let most = (b.first.end - 1 - a.first.start).div_euclid(a.pitch);
            // Otherwise they interleave, and never meet.
            if least > most {
                return None;
            }
            distances = Some(Distances { least, most });
        }
        Some(Self {
            earlier: earlier.node,
            later: later.node,
            variable: a.variable,
            feeds: a.writes && b.reads,
            earlier_bands,
            later_bands,
            distances,
        })
    }

    /// The later node's bands that must wait for some of the earlier's.
    pub fn after(&self, earlier: &Range<usize>) -> Range<usize> {
        let backward = self
            .distances
            .map(|Distances { least, most }| Distances { least: -most, most: -least });
        across(intersection(earlier, &self.earlier_bands), backward, &self.later_bands)
    }

    /// The earlier node's bands that some of the later's must wait for.
    pub fn before(&self, later: &Range<usize>) -> Range<usize> {
        across(intersection(later, &self.later_bands), self.distances, &self.earlier_bands)
    }

    /// The distances between some earlier bands and those of some later ones that are linked to them, if any are.
    pub fn distances_between(
        &self,
        earlier: &Range<usize>,
        later: &Range<usize>,
    ) -> Option<Distances> {
        let from = intersection(earlier, &self.before(later));
        let to = intersection(later, &self.after(earlier));
        if from.is_empty() || to.is_empty() {
            return None;
        }
        let possible = self.distances.unwrap_or(Distances { least: isize::MIN, most: isize::MAX });
        Some(Distances {
            least: possible.least.max(from.start as isize + 1 - to.end as isize),
            most: possible.most.min(from.end as isize - 1 - to.start as isize),
        })
    }

    /// Twice the usual distance, which is then a whole number.
    pub fn doubled_distance(&self) -> isize {
        let doubled_middle = |bands: &Range<usize>| (bands.start + bands.end) as isize;
        match self.distances {
            Some(Distances { least, most }) => least + most,
            None => doubled_middle(&self.earlier_bands) - doubled_middle(&self.later_bands),
        }
    }

    /// In bands.
    pub fn wider_side(&self) -> usize {
        self.earlier_bands.len().max(self.later_bands.len())
    }

    pub fn narrower_side(&self) -> usize {
        self.earlier_bands.len().min(self.later_bands.len())
    }
}

/// The bands of the `other` side that lie at some distances from `bands`, or all of them if those are not constant.
fn across(bands: Range<usize>, distances: Option<Distances>, other: &Range<usize>) -> Range<usize> {
    if bands.is_empty() {
        return 0..0;
    }
    let Some(Distances { least, most }) = distances else { return other.clone() };
    intersection(
        &(bands.start.saturating_add_signed(least)..bands.end.saturating_add_signed(most)),
        other,
    )
}

pub(super) struct Links {
    /// In order of their later nodes.
    pub all: Vec<Link>,
    /// For each node, which of them lead to it, and which from it.
    incoming: Vec<Range<usize>>,
    outgoing: Vec<Vec<usize>>,
}

/// The tracks through one variable so far, in order.
#[derive(Default)]
struct Users<'a> {
    readers: Vec<TrackOf<'a>>,
    writers: Vec<TrackOf<'a>>,
}

impl Links {
    /// A node needs no links further back than one turn: whatever it would wait for there, the
    /// same node of a later turn has waited for.
    ///
    /// It gives up where most nodes depend on most others, whose links would cost by their square.
    pub fn of(bands: &Bands, nodes_per_turn: usize) -> Option<Self> {
        let nodes = bands.counts.len();
        let mut links =
            Self { all: Vec::new(), incoming: Vec::new(), outgoing: vec![Vec::new(); nodes] };
        let mut users = IdMap::<VariableId, Users<'_>>::default();
        for (node, tracks) in bands.tracks.iter().enumerate() {
            let first = links.all.len();
            for track in tracks {
                let Users { readers, writers } = users.get_or_default(track.variable);
                if track.writes {
                    links.add(readers, TrackOf { node, track }, nodes_per_turn);
                }
                links.add(writers, TrackOf { node, track }, nodes_per_turn);
            }
            links.incoming.push(first..links.all.len());
            for track in tracks {
                let Users { readers, writers } = users.get_or_default(track.variable);
                let kind = if track.writes { writers } else { readers };
                kind.push(TrackOf { node, track });
            }
            if links.all.len() > most_links(nodes) {
                return None;
            }
        }
        Some(links)
    }

    fn add(&mut self, earlier: &[TrackOf<'_>], later: TrackOf<'_>, nodes_per_turn: usize) {
        for &earlier in
            earlier.iter().rev().take_while(|earlier| earlier.node + nodes_per_turn >= later.node)
        {
            if let Some(link) = Link::between(earlier, later) {
                self.outgoing[earlier.node].push(self.all.len());
                self.all.push(link);
            }
        }
    }

    pub fn to(&self, node: usize) -> &[Link] {
        &self.all[self.incoming[node].clone()]
    }

    pub fn from(&self, node: usize) -> impl Iterator<Item = &Link> {
        self.outgoing[node].iter().map(|&link| &self.all[link])
    }
}
