//! Whether the caller's slices can stand in for variables.
//!
//! Being borrows, they overlap neither the arena nor, if written, one another. Every field lies
//! within its variable. So what was shown of the homes holds for the slices too, if each is as long
//! as its variable, aligned for every use of it, and mutable if the program writes it.

use index_vec::{IndexVec, index_vec};

use super::{Plan, VerifiedPlan, require};
use crate::base::{Error, PhaseId, Result, VariableId, VariableSet, ensure};
use crate::graph::Flow;
use crate::plan::Kernel;
use crate::vertex::Base;

/// A slice that stands in for a variable.
#[derive(Clone, Debug)]
pub(crate) struct Loan {
    pub variable: VariableId,
    pub base: Base,
    pub bytes: usize,
    pub is_mutable: bool,
}

/// What a plan asks of its variables' memory.
#[derive(Debug)]
pub(super) struct Demands {
    alignments: IndexVec<VariableId, usize>,
    /// For each program, in order of variable: what it writes, and the first phase that does.
    written: Vec<Vec<(VariableId, PhaseId)>>,
}

impl Demands {
    /// The plan's phases must have been verified.
    pub fn of(plan: &Plan) -> Result<Self> {
        let mut alignments = index_vec![1; plan.homes.len()];
        let calls =
            plan.phases.iter().flat_map(|phase| &phase.groups).flat_map(|group| &group.calls);
        // A copy moves bytes.
        for call in calls.filter(|call| !matches!(call.kernel, Kernel::Copy(_))) {
            for (field, binding) in call.tensors() {
                for variable in binding.variables() {
                    alignments[variable] = field.element.align.max(alignments[variable]);
                }
            }
        }
        let mut written = Vec::new();
        for flows in &plan.programs {
            written.push(written_by(plan, flows)?);
        }
        Ok(Self { alignments, written })
    }
}

fn written_by(plan: &Plan, flows: &[Flow<PhaseId>]) -> Result<Vec<(VariableId, PhaseId)>> {
    let mut first_writers: IndexVec<VariableId, Option<PhaseId>> =
        index_vec![None; plan.homes.len()];
    for flow in Flow::all(flows) {
        let &Flow::Step(id) = flow else { continue };
        require(id < plan.phases.len(), format_args!("phase {id}"), "does not exist")?;
        let mut note = |variable: VariableId| {
            let first = first_writers[variable].get_or_insert(id);
            *first = id.min(*first);
        };
        for group in &plan.phases[id].groups {
            for call in &group.calls {
                for (field, binding) in call.tensors() {
                    if field.direction.writes() {
                        for variable in binding.variables() {
                            note(variable);
                        }
                    }
                }
            }
        }
    }
    let mut written = Vec::new();
    for (variable, first) in first_writers.iter_enumerated() {
        if let Some(first) = first {
            written.push((variable, *first));
        }
    }
    Ok(written)
}

impl VerifiedPlan {
    pub fn written_by(&self, program: usize) -> impl Iterator<Item = VariableId> {
        self.demands.written[program].iter().map(|entry| entry.0)
    }

    pub fn read_by(&self, program: usize) -> VariableSet {
        let mut read = VariableSet::new();
        for flow in Flow::all(&self.programs[program]) {
            if let Some(selector) = flow.selector() {
                read.extend(selector.operand.layout.variables());
            }
            let &Flow::Step(phase) = flow else { continue };
            for call in self.phases[phase].calls() {
                for (_, binding) in call.tensors().filter(|(field, _)| field.direction.reads()) {
                    read.extend(binding.variables());
                }
            }
        }
        read
    }

    /// Refuses loans that `program` cannot run on. It sorts them, and allocates only for an error.
    pub fn verify_loans(&self, program: usize, loans: &mut [Loan]) -> Result<()> {
        ensure!(
            self.ranks.is_none(),
            "slices cannot be bound on a cluster, where a rank has only part of each variable\nhelp: use `write_owned` and `read_owned`, or `slice_mut` on a part that the rank owns"
        );
        // `base::sort_by_key` would allocate.
        loans.sort_unstable_by_key(|loan| loan.variable);
        if let Some([twice, _]) = loans.array_windows().find(|[a, b]| a.variable == b.variable) {
            let help = "bind it once; `output` serves for a variable that is both read and written";
            return Err(Error::invalid(format!(
                "`{}` is bound twice\nhelp: {help}",
                self.homes[twice.variable].name
            )));
        }
        let written = &self.demands.written[program];
        loans.iter().try_for_each(|loan| {
            let (home, alignment) = (&self.homes[loan.variable], self.demands.alignments[loan.variable]);
            let name = &home.name;
            require(loan.bytes == home.bytes, format_args!("the slice for `{name}`"), "is not its size")?;
            ensure!(
                loan.base.0.addr().is_multiple_of(alignment),
                "the program reinterprets `{name}` as elements that are aligned to {alignment} bytes, and its slice is not\n\
                 help: keep the data as the more aligned type, and bind the view that has that type"
            );
            match written.binary_search_by_key(&loan.variable, |entry| entry.0) {
                Ok(at) if !loan.is_mutable => Err(Error::invalid(format!(
                    "`{name}` is bound as an input, but the program writes it, in phase {}\nhelp: bind it with `output`",
                    written[at].1
                ))),
                _ => Ok(()),
            }
        })
    }
}
