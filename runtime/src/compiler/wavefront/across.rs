//! A chain seen across its sweep, so that panels can be planned just as strips are.
//!
//! All the planes of a variable are laid on top of one another: an address counts only from the start of its plane. A
//! node's *shadow* has those addresses, and the points of a second dimension for its units. What overlaps in memory
//! overlaps there too, so the shadows have every link that the nodes have.

use std::ops::Range;

use super::super::node::Node;
use super::super::port::Port;
use super::chain::Chain;
use super::planes::Planes;
use crate::base::{IdMap, VariableId, VariableSet, sort_by_key};
use crate::machine::tuning::FEW_PARTS;
use crate::region::Loop;
use crate::vertex::{AccessMap, Crossing};
use crate::view::{Axis, Layout, Operand, Patch, RowShape};

/// How panels divide a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Division {
    /// Along the loop over its planes that has this number.
    Loop(usize),
    /// It lies within one plane, so its own units run across.
    Units,
    None,
}

pub(super) struct Across {
    pub shadows: Chain,
    /// For each node.
    pub divisions: Vec<Division>,
}

/// How a variable is laid on itself, in elements.
#[derive(Clone, Copy)]
pub(super) struct Fold {
    pub period: usize,
    /// From one index of the second dimension to the next.
    pub line: usize,
}

impl Fold {
    /// That of a variable that no panel cuts.
    const NONE: Self = Self { period: isize::MAX as usize, line: 0 };

    fn of(planes: &Planes, at: usize) -> Self {
        let line = planes.loops[at].stride.unsigned_abs();
        let strides = planes.loops.iter().map(|next| next.stride).chain([planes.stride()]);
        let longer = strides.map(isize::unsigned_abs).filter(|&stride| stride > line);
        Self { period: longer.min().unwrap_or(Self::NONE.period), line }
    }

    /// Where a patch, with some loops at each of its elements, falls. Nothing, if that is over the end of the period.
    pub fn hull(self, patch: &Patch, loops: &[Loop]) -> Option<Range<usize>> {
        let mut start = patch.offset as isize;
        let mut len = 1;
        let own = patch.axes.iter().map(|axis| Loop { count: axis.len, stride: axis.stride });
        for Loop { count, stride } in own.chain(loops.iter().copied()) {
            if !stride.unsigned_abs().is_multiple_of(self.period) {
                let distance = stride * (count as isize - 1);
                start += distance.min(0);
                len += distance.unsigned_abs();
            }
        }
        let start = start.rem_euclid(self.period as isize) as usize;
        (start + len <= self.period).then_some(start..start + len)
    }
}

struct Caster {
    /// Only these tie nodes together.
    written: VariableSet,
    folds: IdMap<VariableId, Fold>,
}

impl Across {
    pub fn of(chain: &Chain) -> Self {
        let mut caster = Caster { written: VariableSet::new(), folds: IdMap::default() };
        for node in &chain.nodes {
            caster.written.extend(node.written());
        }
        // Costlier nodes have their way.
        let mut order: Vec<usize> = (0..chain.nodes.len()).collect();
        sort_by_key(&mut order, |&at| !chain.nodes[at].cost());
        let mut divisions = vec![Division::None; order.len()];
        for at in order {
            divisions[at] = caster.divide(&chain.nodes[at]);
        }
        let mut shadows = Vec::new();
        for (node, division) in chain.nodes.iter().zip(&mut divisions) {
            if *division == Division::None && caster.lies_in_one_plane(node) {
                *division = Division::Units;
            }
            shadows.push(caster.shadow(node, *division));
        }
        Self { shadows: chain.with_nodes(shadows), divisions }
    }
}

/// What the panels of a node begin at a multiple of, along one of the loops over its planes, if they can cut that.
fn panel_multiple(node: &Node, at: usize) -> Option<usize> {
    let results = node.ports.iter().filter(|port| port.holds_results);
    let widest = results.filter_map(|port| port.operand().unit_width()).max();
    // Panels would cut a piece of several planes out of order.
    let lattice = node.lattice.as_ref().filter(|_| node.piece.is_none_or(|piece| piece == 1))?;
    lattice.panel_multiple(lattice.order[1 + at], widest.unwrap_or(1))
}

impl Caster {
    fn fold(&self, variable: VariableId) -> Fold {
        self.folds.get(variable).copied().unwrap_or(Fold::NONE)
    }

    /// Along the dimension that its variables already have, if they do. The rest of them then take the same.
    fn divide(&mut self, node: &Node) -> Division {
        let Some(lattice) = node.lattice.as_ref().filter(|_| node.walks_tiles()) else {
            return Division::None;
        };
        let mut grids = Vec::new();
        for planes in node.ports.iter().filter_map(Planes::of) {
            if let Some(variable) = planes.variable().filter(|it| self.written.contains(it)) {
                grids.push((variable, planes));
            }
        }
        let agrees = |&at: &usize| {
            grids.iter().any(|(variable, planes)| {
                let line = planes.loops[at].stride.unsigned_abs();
                line > 0 && line == self.fold(*variable).line
            })
        };
        let at = if grids.iter().any(|(variable, _)| self.folds.contains(*variable)) {
            (0..lattice.order.len() - 1).find(agrees)
        } else {
            lattice.first_to_cut(1, false).map(|place| place - 1)
        };
        let Some(at) = at.filter(|&at| panel_multiple(node, at).is_some()) else {
            return Division::None;
        };
        for (variable, planes) in grids.iter().filter(|(_, planes)| planes.loops[at].stride != 0) {
            self.folds.get_or_insert_with(*variable, || Fold::of(planes, at));
        }
        Division::Loop(at)
    }

    fn lies_in_one_plane(&self, node: &Node) -> bool {
        let mut is_folded = false;
        for port in node.ports.iter().filter(|port| port.is_split()) {
            for patch in port.layout().patches() {
                let Some(fold) = self.folds.get(patch.variable) else { continue };
                let bounds = patch.slab().bounds();
                if bounds.start / fold.period != (bounds.end - 1) / fold.period {
                    return false;
                }
                is_folded = true;
            }
        }
        is_folded
    }

    fn shadow(&self, node: &Node, division: Division) -> Node {
        let mut shadow = Node { ports: Vec::new(), lattice: None, ..node.clone() };
        match (division, &node.lattice) {
            (Division::Units, _) => {}
            (Division::Loop(at), Some(lattice)) => {
                shadow.units = lattice.len(lattice.order[1 + at]);
                shadow.piece = panel_multiple(node, at);
            }
            _ => (shadow.units, shadow.piece) = (1, None),
        }
        for port in &node.ports {
            if !port.layout().variables().any(|variable| self.written.contains(&variable)) {
                continue;
            }
            let moving = match division {
                Division::Loop(at) => self.crossing(node, port, at),
                Division::Units if port.is_split() => Some(self.laid_on_first_plane(port)),
                _ => None,
            };
            match moving {
                Some(moving) => shadow.ports.push(moving),
                None => self.add_standing(port, &mut shadow.ports),
            }
        }
        shadow
    }

    fn laid_on_first_plane(&self, port: &Port) -> Port {
        let mut shadow = port.clone();
        let place =
            |patch: &Patch| (patch.variable, patch.offset % self.fold(patch.variable).period);
        shadow.move_to(port.layout().moved(place));
        shadow
    }

    /// A row for each index that the points go through, if all the port's planes fall in one place.
    fn crossing(&self, node: &Node, port: &Port, at: usize) -> Option<Port> {
        let lattice = node.lattice.as_ref()?;
        let Crossing { access, runs } =
            lattice.crossing(lattice.field(port.field.index)?, lattice.order[1 + at])?;
        let planes = Planes::of(port)?;
        let variable = planes.variable()?;
        let fold = self.fold(variable);
        let stride = planes.loops[at].stride;
        if stride.unsigned_abs().is_multiple_of(fold.period) || runs.len() > FEW_PARTS {
            return None;
        }
        let mut first_line = planes.loops.clone();
        first_line[at].count = 1;
        let line = fold.hull(planes.starts.patches().next()?, &first_line)?;
        for patch in planes.starts.patches() {
            fold.hull(patch, &planes.loops)?;
            fold.hull(patch, &first_line).filter(|other| *other == line)?;
        }
        let width = Some(line.len()).filter(|&width| width <= stride.unsigned_abs())?;
        let mut patches = Vec::new();
        let mut count = 0;
        for run in runs {
            let rows = Axis { len: run.len, step: width, stride: run.step * stride };
            patches.push(Patch {
                variable,
                offset: line.start.wrapping_add_signed(run.first * stride),
                position: count * width,
                axes: vec![rows, Axis::dense(width)],
            });
            count += run.len;
        }
        let operand = Operand {
            layout: Layout::new(count * width, patches),
            rows: Some(RowShape::Uniform { count, width }),
            graph: port.operand().graph,
        };
        Some(Port::new(port.field, access, operand))
    }

    /// Ports through which any unit may touch all that this one does.
    fn add_standing(&self, port: &Port, ports: &mut Vec<Port>) {
        let mut hulls = IdMap::<VariableId, Range<usize>>::default();
        for patch in port.layout().patches() {
            let fold = self.fold(patch.variable);
            let own = fold.hull(patch, &[]).unwrap_or(0..fold.period);
            let hull = hulls.get_or_insert_with(patch.variable, || own.clone());
            *hull = hull.start.min(own.start)..hull.end.max(own.end);
        }
        for (variable, hull) in hulls.iter() {
            let layout = Layout::dense(variable, hull.clone());
            let operand = Operand { layout, rows: None, graph: port.operand().graph };
            ports.push(Port::new(port.field, AccessMap::Whole, operand));
        }
    }
}
