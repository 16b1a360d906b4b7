//! Windows as narrow as a panel.
//!
//! Nothing outside a wavefront sees a windowed temporary, so it may lie in memory however suits. Each of its planes
//! keeps only the box that the present panel touches. Strips are timed once, on a *stand-in* with whole planes, and
//! their windows are then scaled down.

use std::ops::Range;

use super::super::node::Node;
use super::super::port::Port;
use super::chain::Chain;
use super::planes::{Planes, taken_apart};
use crate::base::limits::MAX_ALIGN;
use crate::base::{IdMap, Result, VariableId, sort_by_key};
use crate::graph::{Lifetime, Variables};
use crate::region::Loop;
use crate::vertex::Window;
use crate::view::{Layout, Patch};

/// Where a port lies in a temporary.
struct Place {
    /// With planes for offsets.
    starts: Layout,
    /// The indices that it has of each dimension: first of the planes, and then within one.
    sides: Vec<Range<usize>>,
}

impl Place {
    /// Nothing, unless the port is a box of a grid with these `strides`.
    fn of(planes: &Planes, strides: &[usize]) -> Option<Self> {
        let mut outermost_first: Vec<usize> = (0..strides.len()).collect();
        outermost_first.retain(|&dim| strides[dim] > 0);
        sort_by_key(&mut outermost_first, |&dim| !strides[dim]);
        if strides[0] == 0 || planes.loops.len() + 1 != strides.len() {
            return None;
        }
        let mut sides: Option<Vec<Range<usize>>> = None;
        let mut patches = Vec::new();
        for patch in planes.starts.patches() {
            let mut own = vec![0..1; strides.len()];
            let mut rest = patch.offset;
            for &dim in &outermost_first {
                own[dim] = rest / strides[dim]..rest / strides[dim] + 1;
                rest %= strides[dim];
            }
            let mut start = Patch { offset: own[0].start, ..patch.clone() };
            for axis in &mut start.axes {
                rest += axis.stride.unsigned_abs() % strides[0];
                axis.stride /= strides[0] as isize;
            }
            own[0] = start.slab().bounds();
            for (dim, next) in (1..).zip(&planes.loops) {
                if next.count > 1 && (next.stride <= 0 || next.stride as usize != strides[dim]) {
                    return None;
                }
                own[dim].end += next.count - 1;
            }
            let all = sides.get_or_insert(own.clone());
            if rest > 0 || own[0].is_empty() || all[1..] != own[1..] {
                return None;
            }
            widen(all, &own);
            patches.push(start);
        }
        let sides = sides?;
        let carries = |pair: &[usize]| sides[pair[1]].end * strides[pair[1]] > strides[pair[0]];
        let starts = Layout::new(planes.starts.len(), patches);
        (!outermost_first.windows(2).any(carries)).then_some(Self { starts, sides })
    }

    /// In a variable whose dimensions have these `strides`, and whose planes begin at the corner of a `frame`.
    fn moved(&self, variable: VariableId, strides: &[usize], frame: &[Range<usize>]) -> Planes {
        let mut loops = Vec::new();
        let mut corner = 0;
        for dim in 1..strides.len() {
            corner += (self.sides[dim].start - frame[dim].start) * strides[dim];
            loops.push(Loop { count: self.sides[dim].len(), stride: strides[dim] as isize });
        }
        let mut patches = Vec::new();
        for start in self.starts.patches() {
            let offset = start.offset * strides[0] + corner;
            let mut patch = Patch { variable, offset, ..start.clone() };
            for axis in &mut patch.axes {
                axis.stride *= strides[0] as isize;
            }
            patches.push(patch);
        }
        Planes { starts: Layout::new(self.starts.len(), patches), loops }
    }
}

fn widen(sides: &mut [Range<usize>], others: &[Range<usize>]) {
    for (side, other) in sides.iter_mut().zip(others) {
        *side = side.start.min(other.start)..side.end.max(other.end);
    }
}

/// For each windowed temporary, the box that some nodes touch.
type Frames = IdMap<VariableId, Vec<Range<usize>>>;

/// A new variable for a temporary.
#[derive(Clone)]
struct Room {
    variable: VariableId,
    /// In elements. A plane is whole cache lines, so that a window scales exactly.
    strides: Vec<usize>,
}

pub(super) struct Compactor {
    /// For each windowed temporary, as its first writer has them.
    strides: IdMap<VariableId, Vec<usize>>,
    whole: Frames,
    stand_ins: IdMap<VariableId, Room>,
    compact: IdMap<VariableId, Room>,
}

impl Compactor {
    /// The error is the temporaries that are not used as plain grids.
    pub fn of(chain: &Chain) -> Result<Self, Vec<VariableId>> {
        let mut compactor = Self {
            strides: IdMap::default(),
            whole: IdMap::default(),
            stand_ins: IdMap::default(),
            compact: IdMap::default(),
        };
        let mut odd = Vec::new();
        for port in chain.nodes.iter().flat_map(|node| &node.ports) {
            let mut windowed = port.layout().variables().filter(|&it| chain.is_windowed(it));
            let Some(variable) = windowed.next() else { continue };
            if let Some(planes) = Planes::of(port).filter(|it| it.variable().is_some()) {
                let strides = [planes.stride()].into_iter();
                let strides = strides.chain(planes.loops.iter().map(|next| next.stride));
                let first = || strides.map(isize::unsigned_abs).collect();
                if Place::of(&planes, compactor.strides.get_or_insert_with(variable, first))
                    .is_some()
                {
                    continue;
                }
            }
            odd.push(variable);
            odd.extend(windowed);
        }
        if !odd.is_empty() {
            return Err(odd);
        }
        compactor.whole = compactor.frames(&chain.nodes);
        Ok(compactor)
    }

    fn place(&self, port: &Port) -> Option<(VariableId, Place)> {
        let variable = port.layout().variables().next()?;
        let strides = self.strides.get(variable)?;
        Some((variable, Place::of(&Planes::of(port)?, strides)?))
    }

    fn frames(&self, nodes: &[Node]) -> Frames {
        let mut frames = Frames::default();
        for port in nodes.iter().flat_map(|node| &node.ports) {
            if let Some((variable, Place { sides, .. })) = self.place(port) {
                widen(frames.get_or_insert_with(variable, || sides.clone()), &sides);
            }
        }
        frames
    }

    /// With planes of these `lens`, after the first.
    fn room(
        &self,
        variable: VariableId,
        lens: &[usize],
        variables: &mut Variables,
    ) -> Result<Room> {
        /// Rows of so many elements are padded to whole vectors.
        const LONG_ROW: usize = 64;
        let mut innermost_first: Vec<usize> = (1..lens.len()).collect();
        sort_by_key(&mut innermost_first, |&dim| self.strides[variable][dim]);
        let mut strides = vec![0; lens.len()];
        let mut len = 1_usize;
        for dim in innermost_first {
            strides[dim] = len;
            len *= lens[dim];
            if len >= LONG_ROW {
                len = len.next_multiple_of(LONG_ROW / 4);
            }
        }
        strides[0] = len.next_multiple_of(MAX_ALIGN);
        let (name, size) = (variables[variable].name.clone(), variables[variable].element_size);
        let len = self.whole[variable][0].end.saturating_mul(strides[0]);
        variables.add(&name, len, size, Lifetime::Temporary)?;
        Ok(Room { variable: variables.last_idx(), strides })
    }

    /// The chain for which strips are planned: it touches whole planes of the stand-ins, and every port rises through memory.
    pub fn stand_in(&mut self, chain: &Chain, variables: &mut Variables) -> Result<Chain> {
        let mut stand_in = chain.with_nodes(chain.nodes.clone());
        for (variable, frame) in self.whole.iter() {
            let room =
                self.room(variable, &Vec::from_iter(frame.iter().map(Range::len)), variables)?;
            stand_in.add_window(room.variable, chain.stands_for(variable));
            self.stand_ins.insert(variable, room);
        }
        for node in &mut stand_in.nodes {
            for mut port in std::mem::take(&mut node.ports) {
                let Some((variable, Place { starts, sides })) = self.place(&port) else {
                    node.ports.append(&mut taken_apart(&port).unwrap_or(vec![port]));
                    continue;
                };
                let Room { variable, ref strides } = self.stand_ins[variable];
                let sides = vec![sides[0].clone(), 0..strides[0]];
                let frame = sides.clone();
                Place { starts, sides }
                    .moved(variable, &[strides[0], 1], &frame)
                    .connect(&mut port);
                node.ports.push(port);
            }
        }
        Ok(stand_in)
    }

    /// Moves the temporaries of some panels' nodes into new variables. It returns those of which a panel touches over `most`
    /// of a plane, as at a border that wraps round.
    pub fn compact(
        &mut self,
        panels: &mut [&mut Vec<Node>],
        most: f64,
        variables: &mut Variables,
    ) -> Result<Vec<VariableId>> {
        let frames: Vec<Frames> = panels.iter().map(|nodes| self.frames(nodes)).collect();
        let mut too_wide = Vec::new();
        for (variable, whole) in self.whole.iter() {
            let mut lens = vec![1; whole.len()];
            for frame in frames.iter().filter_map(|frames| frames.get(variable)) {
                for (len, side) in lens.iter_mut().zip(frame) {
                    *len = side.len().max(*len);
                }
            }
            let parts = lens.iter().zip(whole).skip(1);
            if parts.map(|(&len, side)| len as f64 / side.len() as f64).product::<f64>() > most {
                too_wide.push(variable);
            }
            self.compact.insert(variable, self.room(variable, &lens, variables)?);
        }
        for (nodes, frames) in panels.iter_mut().zip(&frames) {
            for port in nodes.iter_mut().flat_map(|node| &mut node.ports) {
                if let Some((variable, place)) = self.place(port) {
                    let room = &self.compact[variable];
                    place.moved(room.variable, &room.strides, &frames[variable]).connect(port);
                }
            }
        }
        Ok(too_wide)
    }

    /// A window on a stand-in, as one on the compact variable.
    pub fn scaled(&self, window: &Window) -> Window {
        let (variable, stand_in) = self
            .stand_ins
            .iter()
            .find(|(_, room)| room.variable == window.variable)
            .expect("every window is on a stand-in");
        let compact = &self.compact[variable];
        let scale = |bytes: usize| {
            debug_assert!(bytes.is_multiple_of(stand_in.strides[0]));
            bytes / stand_in.strides[0] * compact.strides[0]
        };
        Window {
            variable: compact.variable,
            bytes: scale(window.bytes),
            period: scale(window.period),
            start: scale(window.start),
            advance: scale(window.advance),
            carry: scale(window.carry),
            ..window.clone()
        }
    }
}
