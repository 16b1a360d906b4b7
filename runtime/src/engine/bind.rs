//! Running on the caller's own slices.

use std::fmt;
use std::time::{Duration, Instant};

use super::tune::Planner;
use super::{Engine, Host, Tuning, check_program};
use crate::base::element::{as_bytes, as_bytes_mut};
use crate::base::{Element, Error, Result, VariableId, ensure};
use crate::exec::Loans;
use crate::profile::Profiler;
use crate::view::Tensor;

/// Slices that will stand in for whole variables during one run. See [`Engine::bind`].
#[must_use = "nothing happens until `run`"]
pub struct BoundRun<'a> {
    loans: Loans<'a>,
    host: &'a Host,
    programs: usize,
    profiler: Option<&'a mut Profiler>,
    planner: Option<&'a mut Planner>,
    /// The first mistake, which `run` reports.
    error: Option<Error>,
}

impl Engine {
    /// Begins a run on the caller's own slices, with no copies.
    ///
    /// For that run each bound variable *is* its slice, and the engine's own copy is neither read
    /// nor written. After the first time, binding allocates nothing.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// let mut graph = Graph::new(Target::host());
    /// let (x, y) = (graph.variable::<i32>("x", [3])?, graph.variable::<i32>("y", [3])?);
    /// let mut engine = Engine::compile(&graph, &Program::copy(&x.reverse(0)?, &y)?)?;
    /// let mut reversed = [0; 3];
    /// engine.bind().input(&x, &[1, 2, 3]).output(&y, &mut reversed).run()?;
    /// assert_eq!(reversed, [3, 2, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn bind(&mut self) -> BoundRun<'_> {
        let Self { executor, host, profiler, planner, .. } = self;
        let programs = executor.plan().programs.len();
        BoundRun {
            loans: Loans::new(executor),
            host,
            programs,
            profiler: profiler.as_mut(),
            planner: planner.as_deref_mut(),
            error: None,
        }
    }
}

impl<'a> BoundRun<'a> {
    /// Lends `values` to a variable that the program only reads. `tensor` is all of it, in any shape.
    pub fn input<T: Element>(mut self, tensor: &Tensor<T>, values: &'a [T]) -> Self {
        if let Some(variable) = self.variable(tensor, values.len()) {
            self.loans.lend(variable, as_bytes(values));
        }
        self
    }

    /// Lends `values` to a variable that the program may write, or update in place.
    pub fn output<T: Element>(mut self, tensor: &Tensor<T>, values: &'a mut [T]) -> Self {
        if let Some(variable) = self.variable(tensor, values.len()) {
            self.loans.lend_mut(variable, as_bytes_mut(values));
        }
        self
    }

    /// Runs the first program, as [`Engine::run`] does.
    ///
    /// # Errors
    ///
    /// Before anything runs, it refuses a slice of the wrong length, a variable that is bound twice,
    /// a view that is not a whole variable, and an `input` that the program writes.
    pub fn run(self) -> Result<()> {
        self.run_program(0)
    }

    /// As [`Self::run`], for any of the programs given to [`Engine::compile_many`].
    pub fn run_program(self, program: usize) -> Result<()> {
        self.error.map_or(Ok(()), Err)?;
        check_program(program, self.programs)?;
        self.loans
            .run(program, || self.profiler.into_iter().for_each(|profiler| profiler.runs += 1))
    }

    /// As [`Engine::tune`], on these slices, which it leaves as they were.
    pub fn tune(self, time: Duration) -> Result<Tuning> {
        self.tune_program(0, time)
    }

    /// As [`Self::tune`], for any of the programs given to [`Engine::compile_many`].
    pub fn tune_program(self, program: usize, time: Duration) -> Result<Tuning> {
        const A_YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
        let deadline = Instant::now() + time.min(A_YEAR);
        self.error.map_or(Ok(()), Err)?;
        check_program(program, self.programs)?;
        let Some(planner) = self.planner else { return Ok(Tuning::default()) };
        let is_lasting = |variable: VariableId| {
            self.host.variables.get(variable).is_some_and(|it| !it.is_temporary())
        };
        let rehearsal = &mut self.loans.rehearse(program, &is_lasting)?;
        if planner.tune(rehearsal, program, deadline)?
            && let Some(profiler) = self.profiler
        {
            profiler.attach(rehearsal.executor());
        }
        Ok(planner.tuning.clone())
    }

    /// There is none after a mistake, or for a tensor with no elements.
    fn variable<T>(&mut self, tensor: &Tensor<T>, len: usize) -> Option<VariableId> {
        whole_variable(self.host, tensor, len).unwrap_or_else(|error| {
            self.error.get_or_insert(error);
            None
        })
    }
}

fn whole_variable<T>(host: &Host, tensor: &Tensor<T>, len: usize) -> Result<Option<VariableId>> {
    host.check_lasting(tensor)?;
    let (name, shape) = (host.variables.name_of(&tensor.layout), tensor.shape());
    ensure!(
        len == tensor.len(),
        "`{name}` has shape {shape:?}, so it is bound to {} elements, not {len}",
        tensor.len()
    );
    if tensor.is_empty() {
        return Ok(None);
    }
    let whole =
        tensor.layout.as_dense().filter(|&(variable, _)| host.variables[variable].len == len);
    let Some((variable, _)) = whole else {
        return Err(Error::invalid(format!(
            "only a whole variable can be bound, and this view of shape {shape:?} is not all of `{name}` in order\n\
             help: bind the variable itself, in any shape, and let the program take views of it"
        )));
    };
    ensure!(
        !host.variables[variable].is_constant(),
        "`{name}` is a constant, which cannot be bound\nhelp: make it with `graph.variable`"
    );
    Ok(Some(variable))
}

impl fmt::Debug for BoundRun<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoundRun").field("error", &self.error).finish_non_exhaustive()
    }
}
