//! Timed runs of other plans, which leave every variable and every bound slice as it was.
//!
//! Whatever the program writes is replaced by a *stand-in* of the same size, lent as a caller's slice would be.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::{Duration, Instant};

use super::executor::Standby;
use super::{Executor, Loans};
use crate::base::{Error, ErrorKind, Result, VariableId};
use crate::graph::Constant;
use crate::plan::Loan;
use crate::vertex::Base;

pub(crate) struct Rehearsal<'a> {
    executor: &'a mut Executor,
    program: usize,
    /// The caller's own, which outlive this.
    loans: Vec<Loan>,
    stand_ins: Vec<StandIn>,
}

struct StandIn {
    variable: VariableId,
    memory: Constant,
    /// The caller's slice that it replaces, if it does not replace the variable's home.
    lent: Option<Base>,
    is_read: bool,
}

impl<'a> Loans<'a> {
    /// Variables that are not `is_lasting` hold nothing between runs, and get no stand-in.
    pub fn rehearse(
        self,
        program: usize,
        is_lasting: &dyn Fn(VariableId) -> bool,
    ) -> Result<Rehearsal<'a>> {
        let executor = self.into_executor();
        let mut loans = std::mem::take(&mut executor.loans);
        let plan = &executor.context.plan;
        plan.verify_loans(program, &mut loans)?;
        let read = plan.read_by(program);
        let mut stand_ins = Vec::new();
        for variable in plan.written_by(program).filter(|&variable| is_lasting(variable)) {
            let lent = loans.iter().position(|loan| loan.variable == variable);
            let lent = lent.map(|at| loans.swap_remove(at).base);
            let home = &plan.homes[variable];
            let memory = Constant::zeros(&home.name, home.bytes, false)?;
            stand_ins.push(StandIn { variable, memory, lent, is_read: read.contains(&variable) });
        }
        Ok(Rehearsal { executor, program, loans, stand_ins })
    }
}

impl Rehearsal<'_> {
    pub fn executor(&mut self) -> &mut Executor {
        self.executor
    }

    /// Calls `trials`, and ends any run that is still going at the `deadline`.
    pub fn until<R>(
        &mut self,
        deadline: Instant,
        trials: impl FnOnce(&mut Self) -> R,
    ) -> Result<R> {
        let stop = self.executor.cancel_handle();
        let outcome = thread::scope(|scope| {
            let (_until_done, done) = channel::<()>();
            let stop = &stop;
            let watch = move || {
                let left = deadline.saturating_duration_since(Instant::now());
                if done.recv_timeout(left) == Err(RecvTimeoutError::Timeout) {
                    stop.expire();
                }
            };
            thread::Builder::new().spawn_scoped(scope, watch).map(|_| trials(self))
        });
        stop.renew();
        outcome.map_err(|error| {
            Error::resource(format!("cannot start a thread to time `tune`: {error}"))
        })
    }

    /// The time of one run of a plan, on the data as they were. Nothing, if the deadline came first.
    pub fn time(&mut self, plan: &mut Standby) -> Result<Option<Duration>> {
        let mut loans = self.loans.clone();
        for StandIn { variable, memory, lent, is_read } in &mut self.stand_ins {
            if *is_read {
                // SAFETY: the caller's loan was verified to have this size, and no task is running.
                let lent =
                    lent.map(|base| unsafe { std::slice::from_raw_parts(base.0, memory.len()) });
                memory.copy_from_slice(lent.unwrap_or_else(|| self.executor.bytes(*variable)));
            }
            let (base, bytes) = (Base(memory.as_mut_ptr()), memory.len());
            loans.push(Loan { variable: *variable, base, bytes, is_mutable: true });
        }
        self.executor.change_places(plan)?;
        self.executor.loans = loans;
        let mut started = Instant::now();
        let outcome = Loans::noted(self.executor).run(self.program, || started = Instant::now());
        let time = started.elapsed();
        self.executor.loans.clear();
        self.executor.change_places(plan)?;
        match outcome {
            Ok(()) => Ok(Some(time)),
            Err(error)
                if error.kind() == ErrorKind::Cancelled
                    && self.executor.context.stop.has_expired() =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}
