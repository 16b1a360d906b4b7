//! Links: which bands of one node must run before which of a later one.
//!
//! A node that writes row `b` of `x` in band `b`, and one that reads rows `b..b + 3`, are linked at the
//! distances 0, 1 and 2. Where accesses move at different speeds or not at all, as at a border, all the
//! bands on one side that may meet the other are linked to all those on the other side.

use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use super::bands::{Access, Bands};
use crate::base::VariableId;
use crate::base::arithmetic::intersection;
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
    /// The least and the most by which an earlier band's number exceeds that of one linked to it.
    pub distances: Option<(isize, isize)>,
}

fn shifted(bands: Range<usize>, (least, most): (isize, isize)) -> Range<usize> {
    bands.start.saturating_add_signed(least)..bands.end.saturating_add_signed(most)
}

impl Link {
    fn between((earlier, a): (usize, &Access), (later, b): (usize, &Access)) -> Option<Self> {
        let shared = a.bounds.start.max(b.bounds.start)..a.bounds.end.min(b.bounds.end);
        let distances = (a.pitch == b.pitch && a.pitch > 0).then(|| {
            (
                (b.first.start - a.first.end).div_euclid(a.pitch) + 1,
                (b.first.end - 1 - a.first.start).div_euclid(a.pitch),
            )
        });
        let (earlier_bands, later_bands) = (a.touching(&shared), b.touching(&shared));
        let is_apart = shared.is_empty()
            || earlier_bands.is_empty()
            || later_bands.is_empty()
            || distances.is_some_and(|(least, most)| least > most);
        let feeds = a.writes && b.reads;
        (!is_apart).then_some(Self {
            earlier,
            later,
            variable: a.variable,
            feeds,
            earlier_bands,
            later_bands,
            distances,
        })
    }

    /// The later node's bands that must wait for some of the earlier's.
    pub fn after(&self, earlier: &Range<usize>) -> Range<usize> {
        match (intersection(earlier, &self.earlier_bands), self.distances) {
            (bands, _) if bands.is_empty() => 0..0,
            (bands, Some((least, most))) => {
                intersection(&shifted(bands, (-most, -least)), &self.later_bands)
            }
            (_, None) => self.later_bands.clone(),
        }
    }

    /// The earlier node's bands that some of the later's must wait for.
    pub fn before(&self, later: &Range<usize>) -> Range<usize> {
        match (intersection(later, &self.later_bands), self.distances) {
            (bands, _) if bands.is_empty() => 0..0,
            (bands, Some(distances)) => {
                intersection(&shifted(bands, distances), &self.earlier_bands)
            }
            (_, None) => self.earlier_bands.clone(),
        }
    }

    /// The least and the most by which one of some earlier bands exceeds a later one that is linked to it.
    pub fn leads(&self, earlier: &Range<usize>, later: &Range<usize>) -> Option<(isize, isize)> {
        let (earlier, later) =
            (intersection(earlier, &self.before(later)), intersection(later, &self.after(earlier)));
        let (least, most) = self.distances.unwrap_or((isize::MIN, isize::MAX));
        let leads = (
            least.max(earlier.start as isize + 1 - later.end as isize),
            most.min(earlier.end as isize - 1 - later.start as isize),
        );
        (!earlier.is_empty() && !later.is_empty()).then_some(leads)
    }

    /// The bands on its wider side, or on its narrower.
    pub fn widths(&self) -> [usize; 2] {
        let (a, b) = (self.earlier_bands.len(), self.later_bands.len());
        [a.max(b), a.min(b)]
    }
}

pub(super) struct Links {
    /// In order of their later nodes.
    pub all: Vec<Link>,
    /// For each node, which of them lead to it, and which from it.
    incoming: Vec<Range<usize>>,
    outgoing: Vec<Vec<usize>>,
}

impl Links {
    /// A node needs no links further back than one `period`: whatever it would wait for there, the
    /// same node of a later turn has waited for.
    ///
    /// It gives up where most nodes depend on most others, whose links would cost by their square.
    pub fn of(bands: &Bands, period: usize) -> Option<Self> {
        let (mut all, mut incoming, mut outgoing) =
            (Vec::new(), Vec::new(), vec![Vec::new(); bands.counts.len()]);
        // For each variable, those that only read it and those that write it.
        let mut seen = BTreeMap::<VariableId, [Vec<(usize, &Access)>; 2]>::new();
        for (node, accesses) in bands.accesses.iter().enumerate() {
            let first = all.len();
            for access in accesses {
                let kinds = seen
                    .get(&access.variable)
                    .into_iter()
                    .flat_map(|kinds| &kinds[usize::from(!access.writes)..]);
                let recent = kinds.flat_map(|kind| {
                    kind.iter().rev().take_while(|(earlier, _)| earlier + period >= node)
                });
                all.extend(recent.filter_map(|&earlier| Link::between(earlier, (node, access))));
            }
            accesses.iter().for_each(|access| {
                seen.entry(access.variable).or_default()[usize::from(access.writes)]
                    .push((node, access))
            });
            (first..all.len()).for_each(|link| outgoing[all[link].earlier].push(link));
            incoming.push(first..all.len());
            (all.len() <= most_links(bands.counts.len())).then_some(())?;
        }
        Some(Self { all, incoming, outgoing })
    }

    pub fn to(&self, node: usize) -> &[Link] {
        &self.all[self.incoming[node].clone()]
    }

    pub fn from(&self, node: usize) -> impl Iterator<Item = &Link> {
        self.outgoing[node].iter().map(|&link| &self.all[link])
    }

    /// Where each node's first band lies on an axis that they all share, which begins at zero. Linked
    /// bands lie close together, and the widest links have their way first.
    pub fn positions(&self, counts: &[usize]) -> Vec<usize> {
        let mut positions: Vec<Option<isize>> = vec![None; counts.len()];
        let mut seeds: BinaryHeap<_> = counts.iter().zip(0..).collect();
        while let Some((_, seed)) = seeds.pop() {
            let (mut waiting, mut placed) = (BinaryHeap::from([(0, seed, 0_isize)]), Vec::new());
            while let Some((_, node, position)) = waiting.pop() {
                if positions[node].is_some() {
                    continue;
                }
                positions[node] = Some(position);
                placed.push(node);
                // For each neighbour, its links' total weight, their weighted offset, and the widest.
                let mut pulls = BTreeMap::<usize, (i128, i128, usize)>::new();
                for link in self.to(node).iter().chain(self.from(node)) {
                    let middle = |bands: &Range<usize>| (bands.start + bands.end) as isize;
                    let twice = link.distances.map_or(
                        middle(&link.earlier_bands) - middle(&link.later_bands),
                        |(least, most)| least + most,
                    );
                    let (other, twice) = if link.later == node {
                        (link.earlier, -twice)
                    } else {
                        (link.later, twice)
                    };
                    let (pull, width) = (pulls.entry(other).or_default(), link.widths()[1]);
                    if width > 2 * pull.2 {
                        *pull = (0, 0, width);
                    }
                    if 2 * width >= pull.2 {
                        *pull = (pull.0 + 2, pull.1 + twice as i128, pull.2);
                    }
                }
                waiting.extend(pulls.into_iter().map(|(other, (count, sum, width))| {
                    (width, other, position + (sum / count) as isize)
                }));
            }
            let least = placed.iter().filter_map(|&node| positions[node]).min().unwrap_or(0);
            placed.into_iter().for_each(|node| {
                positions[node] = positions[node].map(|position| position - least)
            });
        }
        positions.into_iter().map(|position| position.unwrap_or(0) as usize).collect()
    }

    /// By how many bands each node lags behind the front, where nothing is near a border.
    pub fn lags(&self, positions: &[usize], axis: usize) -> Vec<usize> {
        let mut lags = vec![0_usize; positions.len()];
        for link in &self.all {
            let Some((_, most)) = link.distances else { continue };
            let behind = most + positions[link.earlier] as isize - positions[link.later] as isize;
            if behind.unsigned_abs() <= axis / 2 {
                lags[link.later] =
                    lags[link.later].max(lags[link.earlier].saturating_add_signed(behind));
            }
        }
        lags
    }
}
