//! Formulas: constants that were given as functions get their values, as far as this rank needs them.

use std::ops::Range;

use super::draft::Lowered;
use crate::base::{IdMap, Result, VariableId};
use crate::cluster::Ranks;
use crate::graph::{Constant, Flow, Lifetime};
use crate::region::RangeSet;
use crate::view::Layout;

pub(super) fn evaluate(lowered: &mut Lowered, ranks: Option<Ranks>) -> Result<()> {
    let used = if ranks.is_some() { offsets_in_use(lowered) } else { IdMap::default() };
    for (id, variable) in lowered.variables.iter_mut_enumerated() {
        let Lifetime::Formula(formula) = &variable.lifetime else { continue };
        let mut needed = used.get(id).cloned().unwrap_or_default();
        // The host may read what the rank owns.
        for (offsets, tile) in variable.tile_runs() {
            if ranks.is_none_or(|ranks| ranks.of(tile) == ranks.own) {
                needed.push(offsets);
            }
        }
        let mut constant = Constant::zeros(&variable.name, variable.bytes(), ranks.is_some())?;
        for offsets in RangeSet::from_iter(needed).runs() {
            formula.fill(&mut constant, offsets);
        }
        variable.lifetime = Lifetime::Constant(constant.into());
    }
    Ok(())
}

/// For each variable, runs that hold all that some node or selector uses of it.
fn offsets_in_use(lowered: &Lowered) -> IdMap<VariableId, Vec<Range<usize>>> {
    let mut used = IdMap::<VariableId, Vec<Range<usize>>>::default();
    let mut note = |layout: &Layout| {
        for patch in layout.patches() {
            used.get_or_default(patch.variable).push(patch.slab().bounds());
        }
    };
    for step in &lowered.steps {
        for node in &step.nodes {
            for port in &node.ports {
                note(port.layout());
            }
        }
    }
    for program in &lowered.programs {
        for selector in Flow::all(program).filter_map(Flow::selector) {
            note(&selector.operand.layout);
        }
    }
    used
}
