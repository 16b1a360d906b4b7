//! Bands: each node's units in runs, sized so that all nodes move through a variable at one speed.
//!
//! If one node writes rows of 100 elements and the next reads them as a slice, their bands are one row
//! and 100 elements. If a third makes one row from two, all bands double. The bytes by which a band
//! moves through a variable are that variable's *pitch*.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap};
use std::ops::Range;

use super::super::node::{Node, Port};
use crate::base::VariableId;
use crate::base::arithmetic::{gcd, lcm};
use crate::machine::tuning::FEW_PARTS;
use crate::view::{Axis, Patch, Slab};

pub(super) struct Bands {
    /// For each node: the units of a band, the number of bands, and what they touch.
    pub units: Vec<usize>,
    pub counts: Vec<usize>,
    pub accesses: Vec<Vec<Access>>,
    pub pitches: BTreeMap<VariableId, usize>,
}

/// What some bands of a node touch of one variable, in bytes.
#[derive(Clone, Debug)]
pub(super) struct Access {
    pub variable: VariableId,
    pub reads: bool,
    pub writes: bool,
    pub bands: Range<usize>,
    /// Band `b` stays within `first`, moved on by `b` pitches. With no pitch, it may touch any of that.
    pub first: Range<isize>,
    pub pitch: isize,
    pub bounds: Range<isize>,
}

impl Access {
    /// Its bands that may touch some of `bytes`.
    pub fn touching(&self, bytes: &Range<isize>) -> Range<usize> {
        if self.pitch == 0 {
            return self.bands.clone();
        }
        let start = (bytes.start - self.first.end).div_euclid(self.pitch) + 1;
        let end = (bytes.end - 1 - self.first.start).div_euclid(self.pitch) + 1;
        self.bands.start.max(start.max(0) as usize)..self.bands.end.min(end.max(0) as usize)
    }
}

/// A port's patches, if they are few. One of a few long planes, such as colours, is taken apart.
fn parts(port: &Port) -> Option<Vec<Slab<'_>>> {
    const FEW_PLANES: usize = 8;
    let (layout, width) = (&port.operand.layout, port.operand.unit_width()?.max(1));
    let planes = |patch: &Patch| match patch.axes[..] {
        [Axis { len: ..=FEW_PLANES, step, .. }, ref inner @ ..] => {
            step / width > FEW_PLANES && inner.len() >= if width > 1 { 1 } else { 2 }
        }
        _ => false,
    };
    (layout.patches().len() <= FEW_PARTS).then(|| {
        let each = layout.patches().flat_map(|patch| {
            let (slab, planes) = (patch.slab(), planes(patch));
            (0..if planes { slab.outer.len } else { 1 })
                .map(move |at| if planes { slab.at(at) } else { slab })
        });
        each.collect()
    })
}

/// Whether each turn of a slab's outer loop lies after the one before.
fn rises(slab: &Slab<'_>) -> bool {
    slab.outer.len > 1 && slab.outer.stride >= slab.at(0).bounds().len() as isize
}

/// How the largest part of a port moves: by `bytes` for every `units`.
struct Slope {
    variable: VariableId,
    units: usize,
    bytes: usize,
}

fn slope(port: &Port) -> Option<Slope> {
    let width = port
        .operand
        .unit_width()
        .filter(|&width| width > 0 && port.split && port.results_of.is_none())?;
    let largest = parts(port)?
        .into_iter()
        .max_by_key(|slab| slab.axes().map(|axis| axis.len).product::<usize>())?;
    let Axis { step, stride, .. } = Some(largest).filter(rises)?.outer;
    let common = gcd(step, width);
    let bytes = (width / common).checked_mul(stride as usize * port.field.element.size)?;
    Some(Slope { variable: largest.variable, units: step / common, bytes })
}

impl Bands {
    pub fn of(nodes: &[Node]) -> Self {
        let (units, pitches) = sizes(nodes);
        let counts: Vec<_> =
            nodes.iter().zip(&units).map(|(node, units)| node.units.div_ceil(*units)).collect();
        let accesses = |((node, &units), &count): ((&Node, _), _)| {
            node.ports().flat_map(|port| accesses(port, units, count)).collect()
        };
        Self {
            accesses: nodes.iter().zip(&units).zip(&counts).map(accesses).collect(),
            units,
            counts,
            pitches,
        }
    }
}

/// The units of each node's bands, and the pitches. From the costliest node, sizes spread through the
/// variables that are written.
fn sizes(nodes: &[Node]) -> (Vec<usize>, BTreeMap<VariableId, usize>) {
    /// A node with fewer bands than this is a border, and must not make the others' coarser.
    const FEW_BANDS: usize = 4;
    /// Nor may an unrelated node leave another with fewer than this.
    const ENOUGH_BANDS: usize = 256;
    let written: BTreeSet<_> = nodes.iter().flat_map(Node::written).collect();
    let slopes = |node: &Node| {
        node.ports().filter_map(slope).filter(|slope| written.contains(&slope.variable)).collect()
    };
    let slopes: Vec<Vec<Slope>> = nodes.iter().map(slopes).collect();
    let mut users = BTreeMap::<VariableId, Vec<usize>>::new();
    for (node, slopes) in slopes.iter().enumerate() {
        slopes.iter().for_each(|slope| users.entry(slope.variable).or_default().push(node));
    }
    let (mut is_sized, mut families) = (vec![false; nodes.len()], Vec::new());
    let mut seeds: BinaryHeap<_> = nodes.iter().map(Node::cost).zip(0..).collect();
    while let Some(seed) = seeds.pop() {
        let (mut units, mut pitches) =
            (BTreeMap::<usize, usize>::new(), BTreeMap::<VariableId, usize>::new());
        let mut waiting = BinaryHeap::from([seed]);
        while let Some((_, node)) = waiting.pop() {
            if std::mem::replace(&mut is_sized[node], true) {
                continue;
            }
            let mut band = slopes[node]
                .iter()
                .map(|slope| slope.units)
                .fold(nodes[node].piece.unwrap_or(1), lcm);
            if let Some((slope, &pitch)) =
                slopes[node].iter().find_map(|slope| Some((slope, pitches.get(&slope.variable)?)))
            {
                let advance = (band / slope.units).saturating_mul(slope.bytes);
                let (exact, growth) = (
                    band.saturating_mul(pitch / gcd(advance, pitch)),
                    advance / gcd(advance, pitch),
                );
                if growth > 1 && nodes[node].units / exact >= FEW_BANDS {
                    scale(&mut units, &mut pitches, growth);
                    band = exact;
                } else {
                    band = band.saturating_mul(pitch.div_ceil(advance));
                }
            }
            units.insert(node, band);
            for slope in &slopes[node] {
                pitches.entry(slope.variable).or_insert_with(|| {
                    waiting.extend(
                        users[&slope.variable].iter().map(|&user| (nodes[user].cost(), user)),
                    );
                    (band / slope.units).saturating_mul(slope.bytes)
                });
            }
        }
        if !units.is_empty() {
            families.push((units, pitches));
        }
    }
    // Families that have nothing to do with one another still share their strips. So each is made as
    // coarse as the first, or as the one with the largest bands if that has fewer.
    let most = |units: &BTreeMap<usize, usize>, measure: fn(&Node, usize) -> usize| {
        units.iter().map(|(&node, &units)| measure(&nodes[node], units)).max().unwrap_or(0).max(1)
    };
    let count = |units: &_| most(units, |node, units| node.units / units);
    let bytes =
        |units: &_| most(units, |node, units| node.split_bytes() / (node.units / units).max(1));
    let first = families.first().map_or(1, |family| count(&family.0));
    let (largest, fewest) =
        families.iter().map(|(units, _)| (bytes(units), count(units))).max().unwrap_or((1, 1));
    let (mut all_units, mut all_pitches) = (vec![0; nodes.len()], BTreeMap::new());
    for (mut units, mut pitches) in families {
        let by = (largest / bytes(&units))
            .min(count(&units) / fewest.max(ENOUGH_BANDS))
            .max(count(&units) / first);
        scale(&mut units, &mut pitches, by.max(1));
        units
            .into_iter()
            .for_each(|(node, units)| all_units[node] = units.min(nodes[node].units.max(1)));
        all_pitches.extend(pitches);
    }
    (all_units, all_pitches)
}

fn scale(units: &mut BTreeMap<usize, usize>, pitches: &mut BTreeMap<VariableId, usize>, by: usize) {
    units.values_mut().chain(pitches.values_mut()).for_each(|size| *size = size.saturating_mul(by));
}

fn accesses(port: &Port, band_units: usize, count: usize) -> Vec<Access> {
    let (direction, size) = (port.field.direction, port.field.element.size as isize);
    let in_bytes =
        |offsets: Range<usize>| offsets.start as isize * size..offsets.end as isize * size;
    let anywhere = |slab: Slab<'_>| {
        let (bounds, reads, writes) =
            (in_bytes(slab.bounds()), direction.reads(), direction.writes());
        Access {
            variable: slab.variable,
            reads,
            writes,
            bands: 0..count,
            first: bounds.clone(),
            pitch: 0,
            bounds,
        }
    };
    let (Some(parts), Some(width), true) = (parts(port), port.operand.unit_width(), port.split)
    else {
        let mut hulls = BTreeMap::<VariableId, Access>::new();
        for access in port.operand.layout.patches().map(|patch| anywhere(patch.slab())) {
            let hull = hulls.entry(access.variable).or_insert(access.clone());
            hull.bounds =
                hull.bounds.start.min(access.bounds.start)..hull.bounds.end.max(access.bounds.end);
            hull.first = hull.bounds.clone();
        }
        return hulls.into_values().collect();
    };
    // In positions, band `b` is from `b * band` to `halo` past the start of the next.
    let (band, halo) =
        (band_units.div_ceil(port.results_of.unwrap_or(1)) * width.max(1), port.halo * width);
    let access = |slab: Slab<'_>| {
        let (Axis { len, step, stride }, turn) = (slab.outer, slab.at(0));
        let within_turn: usize = slab.inner.iter().map(|axis| (axis.len - 1) * axis.step).sum();
        let last = slab.position + (len - 1) * step + within_turn;
        let bands = slab.position.saturating_sub(halo) / band..(last / band + 1).min(count);
        if !rises(&slab) || !band.is_multiple_of(step) {
            return Access { bands, ..anywhere(slab) };
        }
        let first_turn = -(((slab.position + within_turn) / step) as isize);
        let last_turn =
            ((band + halo - 1) as isize - slab.position as isize).div_euclid(step as isize);
        let (bytes, stride) = (in_bytes(turn.bounds()), stride * size);
        let first = bytes.start + first_turn * stride..bytes.end + last_turn * stride;
        Access { bands, first, pitch: (band / step) as isize * stride, ..anywhere(slab) }
    };
    parts.into_iter().map(access).collect()
}
