//! Whether the caller's slices can stand in for variables.
//!
//! Being borrows, they overlap neither the arena nor, if written, one another. Every field lies
//! within its variable. So what was shown of the homes holds for the slices too, if each is as long
//! as its variable, aligned for every use of it, and mutable if the program writes it.

use index_vec::{IndexVec, index_vec};

use super::{Plan, VerifiedPlan, require};
use crate::base::{Error, PhaseId, Result, VariableId, VariableSet, ensure};
use crate::graph::Flow;
use crate::plan::{Kernel, Memory};
use crate::vertex::{Base, Direction};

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
    /// For each program, the variables that it uses and that have no memory.
    to_bind: Vec<Vec<VariableId>>,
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
        for (home, &alignment) in plan.homes.iter().zip(&alignments) {
            if let Memory::Constant(values) = &home.memory {
                check_alignment(values.as_ptr().addr(), alignment, &home.name)?;
            }
        }
        let (mut written, mut to_bind) = (Vec::new(), Vec::new());
        let is_lent =
            |variable: &VariableId| matches!(plan.homes[*variable].memory, Memory::Lent(_));
        let has_lent = plan.homes.indices().any(|variable| is_lent(&variable));
        for flows in &plan.programs {
            written.push(written_by(plan, flows)?);
            let mut used =
                if has_lent { used_by(plan, flows, |_| true) } else { VariableSet::new() };
            used.retain(is_lent);
            to_bind.push(used.iter().collect());
        }
        Ok(Self { alignments, written, to_bind })
    }
}

fn check_alignment(address: usize, alignment: usize, name: &str) -> Result<()> {
    ensure!(
        address.is_multiple_of(alignment),
        "the program reinterprets `{name}` as elements that are aligned to {alignment} bytes, and its slice is not\n\
         help: keep the data as the more aligned type, and take the other as a view of it"
    );
    Ok(())
}

/// Through selectors, and through the fields whose direction `is_wanted`.
fn used_by(plan: &Plan, flows: &[Flow<PhaseId>], is_wanted: fn(Direction) -> bool) -> VariableSet {
    let mut used = VariableSet::new();
    for flow in Flow::all(flows) {
        if let Some(selector) = flow.selector() {
            used.extend(selector.operand.layout.variables());
        }
        let &Flow::Step(phase) = flow else { continue };
        for call in plan.phases[phase].calls() {
            for (_, binding) in call.tensors().filter(|(field, _)| is_wanted(field.direction)) {
                used.extend(binding.variables());
            }
        }
    }
    used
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

    /// Those of the arena, less the variables that no program writes.
    pub fn written_bytes(&self) -> usize {
        let mut written = VariableSet::new();
        written.extend(self.demands.written.iter().flatten().map(|entry| entry.0));
        let mut bytes = self.shared_bytes;
        for (variable, home) in self.homes.iter_enumerated() {
            if matches!(home.memory, Memory::Arena(_)) && !written.contains(&variable) {
                bytes = bytes.saturating_sub(home.bytes);
            }
        }
        bytes
    }

    pub fn read_by(&self, program: usize) -> VariableSet {
        used_by(self, &self.programs[program], Direction::reads)
    }

    /// Refuses to run a program on a variable that has no memory.
    pub fn check_bound(&self, program: usize, is_bound: impl Fn(VariableId) -> bool) -> Result<()> {
        for &variable in &self.demands.to_bind[program] {
            ensure!(
                is_bound(variable) || self.homes[variable].bytes == 0,
                "`{}` has no memory of its own, and this run does not bind it\nhelp: run it with `engine.bind().input(..).run()`",
                self.homes[variable].name
            );
        }
        Ok(())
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
        self.check_bound(program, |variable| {
            loans.binary_search_by_key(&variable, |loan| loan.variable).is_ok()
        })?;
        let written = &self.demands.written[program];
        loans.iter().try_for_each(|loan| {
            let (home, alignment) = (&self.homes[loan.variable], self.demands.alignments[loan.variable]);
            let name = &home.name;
            require(loan.bytes == home.bytes, format_args!("the slice for `{name}`"), "is not its size")?;
            check_alignment(loan.base.0.addr(), alignment, name)?;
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
