//! The caller's slices, standing in for variables during one run.

use super::Executor;
use crate::base::{Result, VariableId};
use crate::plan::Loan;
use crate::vertex::Base;

/// Slices that are borrowed for `'a`. They are only noted until [`Self::run`], so forgetting this
/// leaves the executor as it was.
pub(crate) struct Loans<'a>(&'a mut Executor);

impl<'a> Loans<'a> {
    pub fn new(executor: &'a mut Executor) -> Self {
        executor.loans.clear();
        Self(executor)
    }

    /// With the loans that the executor has, which must be alive for `'a`.
    pub(super) fn noted(executor: &'a mut Executor) -> Self {
        Self(executor)
    }

    pub(super) fn into_executor(self) -> &'a mut Executor {
        self.0
    }

    pub fn lend(&mut self, variable: VariableId, bytes: &'a [u8]) {
        self.note(variable, std::ptr::from_ref(bytes).cast_mut(), false);
    }

    pub fn lend_mut(&mut self, variable: VariableId, bytes: &'a mut [u8]) {
        self.note(variable, bytes, true);
    }

    fn note(&mut self, variable: VariableId, bytes: *mut [u8], is_mutable: bool) {
        self.0.loans.push(Loan {
            variable,
            base: Base(bytes.cast()),
            bytes: bytes.len(),
            is_mutable,
        });
    }

    pub fn run(self, program: usize, on_start: impl FnOnce()) -> Result<()> {
        let Executor { context, loans, .. } = &mut *self.0;
        context.plan.verify_loans(program, loans)?;
        on_start();
        let lent = Lent::begin(self.0);
        lent.0.run(program)
    }
}

/// While it lasts, each loan's base has changed places with its variable's.
struct Lent<'a>(&'a mut Executor);

impl<'a> Lent<'a> {
    fn begin(executor: &'a mut Executor) -> Self {
        let mut lent = Self(executor);
        lent.swap_bases();
        lent
    }

    fn swap_bases(&mut self) {
        for loan in &mut self.0.loans {
            std::mem::swap(&mut loan.base, &mut self.0.context.variables[loan.variable]);
        }
    }
}

impl Drop for Lent<'_> {
    fn drop(&mut self) {
        self.swap_bases();
    }
}
