//! Formulas: constants that were given as functions get their values, as far as this rank needs them.

use std::collections::BTreeMap;

use super::draft::Lowered;
use crate::base::Result;
use crate::cluster::Ranks;
use crate::graph::{Constant, Flow, Lifetime};
use crate::region::RangeSet;
use crate::view::Layout;

pub(super) fn evaluate(
    Lowered { variables, steps, programs, .. }: &mut Lowered,
    ranks: Option<Ranks>,
) -> Result<()> {
    let mut formulas = BTreeMap::new();
    for (id, variable) in variables.iter_enumerated() {
        if let Lifetime::Formula(formula) = &variable.lifetime {
            // The host may read what the rank owns.
            let owned = variable
                .tile_runs()
                .filter(|(_, tile)| ranks.is_none_or(|ranks| ranks.of(*tile) == ranks.own));
            formulas.insert(id, (formula.clone(), Vec::from_iter(owned.map(|run| run.0))));
        }
    }
    if ranks.is_some() {
        let mut note = |layout: &Layout| {
            for patch in layout.patches() {
                formulas
                    .entry(patch.variable)
                    .and_modify(|(_, needed)| needed.push(patch.slab().bounds()));
            }
        };
        let ports = steps.iter().flat_map(|step| &step.nodes).flat_map(|node| node.ports());
        ports.for_each(|port| note(&port.operand.layout));
        for flows in programs {
            Flow::walk(flows, &mut |flow| {
                flow.selector().into_iter().for_each(|selector| note(&selector.operand.layout));
                Ok(())
            })?;
        }
    }
    for (id, (formula, needed)) in formulas {
        let variable = &mut variables[id];
        let mut constant = Constant::zeros(&variable.name, variable.bytes(), ranks.is_some())?;
        RangeSet::from_iter(needed).runs().for_each(|offsets| formula.fill(&mut constant, offsets));
        variable.lifetime = Lifetime::Constant(constant.into());
    }
    Ok(())
}
