//! Bands: each node's units in equal runs, and the bytes that each run touches.
//!
//! A port's access map says which of its positions a band touches, and its patches where those lie.

use std::ops::Range;

use super::super::node::Node;
use super::super::port::Port;
use super::pace::Pace;
use crate::base::{IdMap, VariableId};
use crate::machine::tuning::FEW_PARTS;
use crate::vertex::{AccessMap, Steps};
use crate::view::{Axis, Patch, Slab};

pub(super) struct Bands {
    /// For each node: the units of a band, the number of bands, and what they touch.
    pub units: Vec<usize>,
    pub counts: Vec<usize>,
    pub tracks: Vec<Vec<Track>>,
    pub pitches: IdMap<VariableId, usize>,
}

/// What some bands of a node touch of one variable, in bytes.
#[derive(Clone, Debug)]
pub(super) struct Track {
    pub variable: VariableId,
    pub reads: bool,
    pub writes: bool,
    pub bands: Range<usize>,
    /// Band `b` stays within `first`, moved on by `b` pitches. With no pitch, it may touch any of that.
    pub first: Range<isize>,
    pub pitch: isize,
    pub bounds: Range<isize>,
}

impl Bands {
    pub fn of(nodes: &[Node]) -> Self {
        let Pace { units, pitches } = Pace::of(nodes);
        let mut bands = Self { units, counts: Vec::new(), tracks: Vec::new(), pitches };
        for (node, &units) in nodes.iter().zip(&bands.units) {
            let count = node.units.div_ceil(units);
            let mut tracks = Vec::new();
            for port in &node.ports {
                add_tracks(port, units, count, &mut tracks);
            }
            bands.counts.push(count);
            bands.tracks.push(tracks);
        }
        bands
    }
}

/// A port's patches, if they are few. One of a few long planes, such as colours, is taken apart.
pub(super) fn parts(port: &Port) -> Option<Vec<Slab<'_>>> {
    let width = port.operand().unit_width()?.max(1);
    if port.layout().patches().len() > FEW_PARTS {
        return None;
    }
    let mut parts = Vec::new();
    for patch in port.layout().patches() {
        let slab = patch.slab();
        if has_few_planes(patch, width) {
            parts.extend((0..slab.outer.len).map(|plane| slab.at(plane)));
        } else {
            parts.push(slab);
        }
    }
    Some(parts)
}

/// Whether a patch's outer loop takes only a few turns, each of many units of this `width`.
fn has_few_planes(patch: &Patch, width: usize) -> bool {
    const FEW_PLANES: usize = 8;
    let Some((outer, inner)) = patch.axes.split_first() else { return false };
    let has_rows = inner.len() >= if width > 1 { 1 } else { 2 };
    outer.len <= FEW_PLANES && outer.step / width > FEW_PLANES && has_rows
}

/// Whether each turn of a slab's outer loop lies after the one before.
pub(super) fn rises(slab: &Slab<'_>) -> bool {
    slab.outer.len > 1 && slab.outer.stride >= slab.at(0).bounds().len() as isize
}

/// The node has `count` bands of so many `units`.
fn add_tracks(port: &Port, units: usize, count: usize, tracks: &mut Vec<Track>) {
    if port.is_split()
        && let Some(width) = port.operand().unit_width()
        && let Some(parts) = parts(port)
    {
        let band = if let AccessMap::Stepped(Steps { step, reach, .. }) = port.access {
            BandPositions { len: units * step * width, reach: reach * width }
        } else {
            let first = port.image(&(0..units)).end;
            let advance = (port.image(&(0..2 * units)).end - first).max(1);
            BandPositions {
                len: advance * width.max(1),
                reach: first.saturating_sub(advance) * width,
            }
        };
        for mut slab in parts {
            slab.position += port.access.steps().map_or(0, |steps| steps.skip * width);
            tracks.push(Track::following(slab, port, band, count));
        }
        return;
    }
    // Any band may then touch anything, so one track will do for each variable.
    let mut hulls = IdMap::<VariableId, Track>::default();
    for patch in port.layout().patches() {
        let track = Track::standing(patch.slab(), port, 0..count);
        let hull = hulls.get_or_insert_with(track.variable, || track.clone());
        hull.bounds =
            hull.bounds.start.min(track.bounds.start)..hull.bounds.end.max(track.bounds.end);
        hull.first = hull.bounds.clone();
    }
    for (_, hull) in hulls.iter() {
        tracks.push(hull.clone());
    }
}

/// Of a port's positions, band `b` touches `b * len..(b + 1) * len + reach`.
#[derive(Clone, Copy)]
struct BandPositions {
    len: usize,
    reach: usize,
}

/// From the first position of a turn of a slab's outer loop to the last.
fn within_a_turn(slab: Slab<'_>) -> usize {
    slab.inner.iter().map(|axis| (axis.len - 1) * axis.step).sum()
}

/// The first and last turn of a slab's outer loop that band zero would meet, did the slab go back that far.
/// They are negative if it begins after that band.
fn met_by_band_zero(slab: Slab<'_>, band: BandPositions) -> [isize; 2] {
    let step = slab.outer.step as isize;
    let start_of_turn_zero = slab.position as isize;
    let end_of_turn_zero = start_of_turn_zero + within_a_turn(slab) as isize;
    let end_of_band = (band.len + band.reach - 1) as isize;
    [-end_of_turn_zero.div_euclid(step), (end_of_band - start_of_turn_zero).div_euclid(step)]
}

fn in_bytes(offsets: Range<usize>, port: &Port) -> Range<isize> {
    let size = port.field.element.size;
    (offsets.start * size) as isize..(offsets.end * size) as isize
}

impl Track {
    /// Each of some bands may touch any of a slab.
    fn standing(slab: Slab<'_>, port: &Port, bands: Range<usize>) -> Self {
        let bounds = in_bytes(slab.bounds(), port);
        let (reads, writes) = (port.reads(), port.writes());
        Self {
            variable: slab.variable,
            reads,
            writes,
            bands,
            first: bounds.clone(),
            pitch: 0,
            bounds,
        }
    }

    /// The bands that meet a slab, which move along it if each is whole turns of its outer loop.
    fn following(slab: Slab<'_>, port: &Port, band: BandPositions, count: usize) -> Self {
        let Axis { len, step, stride } = slab.outer;
        let last_position = slab.position + (len - 1) * step + within_a_turn(slab);
        let bands = slab.position.saturating_sub(band.reach) / band.len
            ..(last_position / band.len + 1).min(count);
        let standing = Self::standing(slab, port, bands);
        if !rises(&slab) || !band.len.is_multiple_of(step) {
            return standing;
        }
        let [first_turn, last_turn] = met_by_band_zero(slab, band);
        let turn_zero = in_bytes(slab.at(0).bounds(), port);
        let turn_bytes = stride * port.field.element.size as isize;
        let first =
            turn_zero.start + first_turn * turn_bytes..turn_zero.end + last_turn * turn_bytes;
        Self { first, pitch: (band.len / step) as isize * turn_bytes, ..standing }
    }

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
