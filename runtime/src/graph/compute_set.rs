//! Compute sets, and the vertices placed in them.

use std::cmp::Reverse;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;

use super::Graph;
use crate::base::arithmetic::chunks;
use crate::base::{Error, GraphId, Result, Tile, ensure, sort_by_key};
use crate::vertex::{
    AccessMap, Argument, FieldKind, Form, Lattice, Reduction, Signature, Slot, SplitVertex, Steps,
    Vertex, common_length, piece_count, piece_units,
};
use crate::view::{Layout, Operand, RowShape};

/// A handle to vertices that may all run at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ComputeSet {
    pub(crate) graph: GraphId,
    pub(crate) index: usize,
}

#[derive(Debug)]
pub(crate) struct SetRecord {
    pub name: Arc<str>,
    pub vertices: Vec<VertexRecord>,
}

#[derive(Clone, Debug)]
pub(crate) struct VertexRecord {
    pub signature: &'static Signature,
    /// One for each slot. Only a vertex added by name can lack some.
    pub arguments: Vec<Option<Argument>>,
    pub placement: Placement,
    pub cuts: Cuts,
    /// For a vertex at a point, once its grids are connected.
    pub lattice: Option<Arc<Lattice>>,
    pub location: &'static Location<'static>,
}

/// Where a split vertex may be cut.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cuts {
    Anywhere,
    /// After every so many units, and nowhere else.
    Every(usize),
    /// Anywhere, but into no more calls than can run at once.
    Few,
}

#[derive(Clone, Debug)]
pub(crate) enum Placement {
    Tile(Tile),
    /// Over these tiles, following a field's mapping.
    Spread(Range<usize>),
}

/// Units that are on one tile: those from the end of the run before, up to `end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TileRun {
    pub end: usize,
    pub tile: Tile,
}

/// One entry of [`Graph::vertices`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct VertexInfo {
    /// The vertex type's name.
    pub name: &'static str,
    /// Its tile, counted on the whole target.
    pub tile: usize,
}

impl VertexRecord {
    /// The connected tensor fields.
    pub fn operands(&self) -> impl Iterator<Item = (Slot, &Operand)> + Clone {
        let fields = self.signature.slots().zip(&self.arguments);
        fields.filter_map(|(field, argument)| Some((field, argument.as_ref()?.operand()?)))
    }

    /// The same, each with how the vertex goes through it.
    pub fn ports(&self) -> Vec<(Slot, &Operand, AccessMap)> {
        let units = self.units();
        let mut ports = Vec::new();
        for (index, (slot, argument)) in self.signature.slots().zip(&self.arguments).enumerate() {
            let Some(operand) = argument.as_ref().and_then(Argument::operand) else { continue };
            let grid = self.lattice.as_ref().and_then(|lattice| lattice.field(index));
            ports.push((
                slot,
                operand,
                grid.map_or_else(|| slot.access(units, operand.units()), |grid| grid.access),
            ));
        }
        ports
    }

    /// The common length of the split fields. An unsplit vertex is one unit of work.
    pub fn units(&self) -> usize {
        if let Some(lattice) = &self.lattice {
            return lattice.units();
        }
        self.operands().find(|(field, _)| field.split).map_or(1, |(_, operand)| operand.units())
    }

    /// The units of each call but the last, if the program fixes them.
    pub fn piece(&self) -> Option<usize> {
        let bytes = |wanted: fn(&Slot) -> bool| {
            let size = |slot: Slot| {
                if let FieldKind::Data(.., element) = slot.kind { element.size } else { 0 }
            };
            let fields = self.operands().filter(|(slot, _)| wanted(slot));
            fields
                .map(|(slot, operand)| operand.layout.len() * size(slot))
                .fold(0, usize::saturating_add)
        };
        match self.cuts {
            Cuts::Every(units) => Some(units.min(self.units()).max(1)),
            _ => self.signature.reduces().then(|| {
                piece_units(
                    self.units(),
                    self.lattice.as_ref().map_or_else(
                        || bytes(|slot| slot.split || slot.halo),
                        |lattice| lattice.bytes(),
                    ),
                    bytes(|slot| slot.reduction.is_some()),
                )
            }),
        }
    }

    /// Refuses a field that cannot hold its pieces' results end to end.
    fn check_concatenated(&self, set: &str) -> Result<()> {
        for (field, operand) in self
            .operands()
            .filter(|(field, _)| matches!(field.reduction, Some(Reduction::Concatenated)))
        {
            let Cuts::Every(piece) = self.cuts else {
                let problem = format!(
                    "field `{field}` has a result for each piece, but the pieces are not given"
                );
                return Err(self.error(set, &problem, "add it with `spread_in_pieces`"));
            };
            let (pieces, len) = (piece_count(self.units(), piece), operand.units());
            if !len.is_multiple_of(pieces) {
                let problem = format!(
                    "the {len} elements of field `{field}` cannot be shared between {pieces} pieces"
                );
                return Err(self.error(set, &problem, "give it the same number for each"));
            }
        }
        Ok(())
    }

    /// An error about this vertex that says where it is and which line added it.
    pub fn error(&self, set: &str, problem: &str, help: &str) -> Error {
        let place = match &self.placement {
            Placement::Tile(tile) => format!(" on tile {tile}"),
            Placement::Spread(_) => String::new(),
        };
        let (name, location) = (self.signature.display_name(), self.location);
        Error::invalid(format!(
            "compute set `{set}`: vertex `{name}`{place}: {problem}\n  added at {location}\nhelp: {help}"
        ))
    }

    pub fn check_operand(
        &self,
        graph: GraphId,
        set: &str,
        name: Slot,
        operand: &Operand,
    ) -> Result<()> {
        if let Err(error) = graph.owns(operand.graph, "its tensor") {
            return Err(self.error(
                set,
                &format!("field `{name}`: {error}"),
                "make it in this graph",
            ));
        }
        if matches!(name.kind, FieldKind::Data(_, Form::Scalar, _)) && operand.units() != 1 {
            let (spelling, len) = (name.kind.spelling(), operand.units());
            let problem =
                format!("field `{name}` is `{spelling}`, one element, but was given {len}");
            return Err(self.error(set, &problem, "index the tensor, or make the field a slice"));
        }
        Ok(())
    }

    /// Refuses a vertex that lacks an argument, or whose split fields cannot be cut alike.
    pub fn check_complete(&self, set: &str) -> Result<()> {
        let mut fields = self.signature.slots().zip(&self.arguments);
        if let Some((field, _)) = fields.find(|(_, argument)| argument.is_none()) {
            let (problem, help) = match field.kind {
                FieldKind::Data(..) => ("is not connected", "call `graph.connect` for it"),
                FieldKind::State { .. } => {
                    ("has no value", "call `graph.set_initial_value` for it")
                }
            };
            return Err(self.error(set, &format!("field `{field}` {problem}"), help));
        }
        self.check_concatenated(set)?;
        let lengths = self.operands().map(|(field, operand)| (field, operand.units()));
        common_length(lengths).map(drop).map_err(|(problem, help)| {
            let usual = "split fields are cut alike; `reshape` a longer one and pass its `rows()`, so that each row holds all that goes with one element or row of the others. An input that is longer for its neighbours goes in `halo`";
            self.error(set, &problem, help.unwrap_or(usual))
        })
    }
}

impl Graph {
    /// A new, empty compute set.
    pub fn compute_set(&mut self, name: impl AsRef<str>) -> ComputeSet {
        self.sets.push(SetRecord { name: self.scoped(name.as_ref()).into(), vertices: Vec::new() });
        ComputeSet { graph: self.id, index: self.sets.len() - 1 }
    }

    /// Every compute set with its name, oldest first. Ops name theirs after themselves.
    pub fn compute_sets(&self) -> impl DoubleEndedIterator<Item = (ComputeSet, &str)> {
        let sets = self.sets.iter().enumerate();
        sets.map(|(index, set)| (ComputeSet { graph: self.id, index }, &*set.name))
    }

    /// Places one vertex on a tile.
    #[track_caller]
    pub fn add_vertex(&mut self, set: ComputeSet, tile: usize, vertex: impl Vertex) -> Result<()> {
        let placement = self.on_tile(set, tile)?;
        self.add_typed(set, placement, Cuts::Anywhere, vertex)
    }

    /// Places a split vertex across the tiles, each part with the matching part of its first
    /// written field, or else of its widest input.
    #[track_caller]
    pub fn spread(&mut self, set: ComputeSet, vertex: impl SplitVertex) -> Result<()> {
        self.add_typed(set, Placement::Spread(self.tiles.clone()), Cuts::Anywhere, vertex)
    }

    /// As [`Self::spread`], but every call gets just `units` elements or rows, from a multiple of that,
    /// and the last gets what is left. So the vertex's result may depend on its pieces, and is still the
    /// same for any threads, tiles or options. It fuses with neighbours that can be cut there too.
    #[track_caller]
    pub fn spread_in_pieces(
        &mut self,
        set: ComputeSet,
        units: usize,
        vertex: impl SplitVertex,
    ) -> Result<()> {
        ensure!(
            units > 0,
            "compute set `{}`: a piece has at least one element or row",
            self.set(set)?.name
        );
        self.add_typed(set, Placement::Spread(self.tiles.clone()), Cuts::Every(units), vertex)
    }

    /// As [`Self::spread`], for a vertex whose every call goes through all of a field that is not split.
    /// It is cut into no more calls than can run at once.
    #[track_caller]
    pub fn spread_coarsely(&mut self, set: ComputeSet, vertex: impl SplitVertex) -> Result<()> {
        self.add_typed(set, Placement::Spread(self.tiles.clone()), Cuts::Few, vertex)
    }

    /// The vertices of a compute set, in the order they were added. One that was spread is listed
    /// once for each tile that has part of it.
    pub fn vertices(&self, set: ComputeSet) -> Result<Vec<VertexInfo>> {
        let mut listing = Vec::new();
        for vertex in &self.set(set)?.vertices {
            let mut tiles: Vec<usize> =
                self.unit_tiles(vertex).iter().map(|run| run.tile.index()).collect();
            sort_by_key(&mut tiles, |&tile| tile);
            tiles.dedup();
            let name = vertex.signature.display_name();
            listing.extend(tiles.into_iter().map(|tile| VertexInfo { name, tile }));
        }
        Ok(listing)
    }

    pub(crate) fn set(&self, set: ComputeSet) -> Result<&SetRecord> {
        self.id.owns(set.graph, "the compute set")?;
        Ok(&self.sets[set.index])
    }

    #[track_caller]
    pub(super) fn on_tile(&self, set: ComputeSet, tile: usize) -> Result<Placement> {
        let (set, location) = (&self.set(set)?.name, Location::caller());
        self.absolute_tile(tile).map(Placement::Tile).map_err(|error| {
            Error::invalid(format!(
                "compute set `{set}`: {error}\n  for the vertex added at {location}"
            ))
        })
    }

    #[track_caller]
    fn add_typed<V: Vertex>(
        &mut self,
        set: ComputeSet,
        placement: Placement,
        cuts: Cuts,
        vertex: V,
    ) -> Result<()> {
        let name = &self.set(set)?.name;
        let arguments = vertex.into_arguments()?.into_iter().map(Some).collect();
        let mut vertex = VertexRecord {
            signature: V::SIGNATURE,
            arguments,
            placement,
            cuts,
            lattice: None,
            location: Location::caller(),
        };
        vertex.lay_out(name)?;
        vertex
            .operands()
            .try_for_each(|(field, operand)| vertex.check_operand(self.id, name, field, operand))?;
        vertex.check_complete(name)?;
        self.sets[set.index].vertices.push(vertex);
        Ok(())
    }

    /// A vertex's units as runs on one tile each. Never empty.
    pub(crate) fn unit_tiles(&self, vertex: &VertexRecord) -> Vec<TileRun> {
        match &vertex.placement {
            Placement::Tile(tile) => vec![TileRun { end: vertex.units(), tile: *tile }],
            Placement::Spread(tiles) => {
                let ports = vertex.ports();
                let split = ports.iter().filter(|(_, _, access)| access.is_split());
                let leader = split.min_by_key(|(slot, operand, access)| {
                    // Among inputs, it follows those that would cost most to move.
                    let width = if slot.writes() {
                        0
                    } else {
                        operand.layout.len() / operand.units().max(1)
                    };
                    (
                        !slot.writes(),
                        Reverse(width.checked_ilog2()),
                        slot.halo || !access.is_disjoint(),
                    )
                });
                // A stencil that writes no grid follows the planes that its points begin at.
                let steps =
                    leader.and_then(|(.., access)| access.steps()).filter(|steps| steps.step > 1);
                let leader = leader.map(|&(_, operand, access)| {
                    match access.is_disjoint() || steps.is_some() {
                        true => operand.clone(),
                        false => operand.narrowed(0..vertex.units()),
                    }
                });
                let mut runs = self.follow(leader.as_ref(), tiles);
                if let Some(Steps { step, skip, .. }) = steps {
                    for run in &mut runs {
                        run.end = (run.end + skip).div_ceil(step).min(vertex.units());
                    }
                }
                in_whole_pieces(runs, vertex.piece().unwrap_or(1))
            }
        }
    }

    /// As [`Self::unit_tiles`]: each unit goes where its first element is. An operand that is too
    /// scattered to follow cheaply is spread evenly instead.
    pub(crate) fn follow(&self, operand: Option<&Operand>, tiles: &Range<usize>) -> Vec<TileRun> {
        let units = operand.map_or(0, Operand::units);
        let runs = operand
            .and_then(first_elements)
            .filter(|firsts| firsts.line_count() <= MOST_LINES.max(firsts.patches().len()))
            .filter(|firsts| {
                firsts.patches().all(|patch| {
                    patch.axes.last().is_none_or(|axis| axis.step == 1 || axis.len <= MOST_LINES)
                })
            })
            .and_then(|firsts| self.variables.tile_runs(&firsts, tiles).ok());
        match runs {
            _ if units == 0 => vec![TileRun { end: 0, tile: Tile::new(tiles.start) }],
            Some(runs) => {
                let end = |end: usize| match operand
                    .map(|operand| (&operand.rows, operand.layout.len()))
                {
                    Some((Some(RowShape::Ragged(ends)), len)) if end < len => {
                        1 + ends.partition_point(|&row_end| row_end < end)
                    }
                    Some((Some(RowShape::Ragged(_)), _)) => units,
                    _ => end,
                };
                in_whole_pieces(
                    runs.into_iter()
                        .map(|(run, tile)| TileRun { end: end(run.end), tile })
                        .collect(),
                    1,
                )
            }
            None => chunks(0..units, units.div_ceil(tiles.len()))
                .zip(tiles.clone())
                .map(|(units, tile)| TileRun { end: units.end, tile: Tile::new(tile) })
                .collect(),
        }
    }
}

/// An operand with more lines than this is too scattered to follow.
const MOST_LINES: usize = 1 << 10;

/// With each piece on the tile of its first unit.
pub(crate) fn in_whole_pieces(mut runs: Vec<TileRun>, piece: usize) -> Vec<TileRun> {
    let units = runs.last().map_or(0, |last| last.end);
    runs.iter_mut().for_each(|run| run.end = run.end.next_multiple_of(piece).min(units));
    runs.dedup_by_key(|run| run.end);
    runs
}

/// The first element of each unit or, of ragged rows, every element.
fn first_elements(operand: &Operand) -> Option<Layout> {
    let layout = Some(&operand.layout).filter(|layout| layout.len() > 0)?;
    operand.unit_width().map_or(Some(layout.clone()), |width| {
        layout.aligned_within([width], MOST_LINES + 4 * layout.patches().len())?;
        layout.select(width, 0..1, operand.units()).ok()
    })
}
