//! The engine: a compiled program with its memory.
#![forbid(unsafe_code)]

mod bind;
mod options;
mod ranks;
mod sweep;
mod tune;
mod tuning;

use std::ffi::OsString;
use std::fmt;
use std::ops::Range;
use std::panic::Location;
use std::sync::LazyLock;
use std::time::Duration;

pub use bind::BoundRun;
pub use options::Options;
pub use sweep::Sweep;
pub use tuning::Tuning;

use self::ranks::Member;
use self::tune::Planner;
use crate::analysis::{accounting, check, check_destination};
use crate::base::element::{as_bytes, as_elements_mut, elements_of};
use crate::base::{Element, Error, GraphId, Result, VariableId, ensure};
use crate::cluster::{Ranks, digest};
use crate::compiler::{Mode, compile};
use crate::cpu::SimdLevel;
use crate::exec::{CancelHandle, Executor, Settings, hardware};
use crate::graph::{Graph, Lifetime, Program, Variables};
use crate::machine::Hardware;
use crate::plan::{explain, listing, verify};
use crate::profile::{Profile, Profiler};
use crate::view::Tensor;

/// Compiled programs, with the memory of their variables.
///
/// An engine outlives its graph, can move to another thread, and owns no threads: a run borrows
/// the process's workers. After its
/// first run the runtime allocates nothing, though a vertex may.
///
/// ```
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let x = graph.variable::<i32>("x", [3])?;
/// let mut engine = Engine::compile(&graph, &Program::copy(&x.reverse(0)?, &x)?)?;
/// engine.write(&x, &[1, 2, 3])?;
/// engine.run()?;
/// assert_eq!(engine.read(&x)?, [3, 2, 1]);
/// # Ok::<(), Error>(())
/// ```
pub struct Engine {
    executor: Executor,
    host: Host,
    level: SimdLevel,
    profiler: Option<Profiler>,
    /// Unless there is nothing to tune.
    planner: Option<Box<Planner>>,
}

impl Engine {
    /// Checks and compiles a program with the default [`Options`].
    pub fn compile(graph: &Graph, program: &Program) -> Result<Self> {
        Self::compile_with(graph, program, Options::default())
    }

    /// Checks and compiles a program.
    pub fn compile_with(graph: &Graph, program: &Program, options: Options) -> Result<Self> {
        Self::compile_many(graph, std::slice::from_ref(program), options)
    }

    /// Compiles several programs that share the graph's variables. See [`Self::run_program`].
    pub fn compile_many(graph: &Graph, programs: &[Program], options: Options) -> Result<Self> {
        Self::compile_for(hardware(), graph, programs, options)
    }

    /// As [`Self::compile_many`], planning for a CPU that a test has made up.
    #[doc(hidden)]
    pub fn compile_for(
        hardware: Hardware,
        graph: &Graph,
        programs: &[Program],
        options: Options,
    ) -> Result<Self> {
        let engine = Self::compile_alone(hardware, graph, programs, &options);
        if let Some(link) = options.link() {
            let _reserved = link.reserve()?;
            let digest = engine
                .as_ref()
                .map(|engine| engine.host.member.as_ref().map_or(0, |member| member.digest));
            link.agree(
                digest.map_err(Error::clone),
                "the ranks did not all compile the same graph and programs\n\
                 help: all must build them alike, with equal constants and state, and have the same `optimize`, `check` and SIMD level",
            )?;
        }
        engine
    }

    /// All of compiling that needs no other rank.
    fn compile_alone(
        hardware: Hardware,
        graph: &Graph,
        programs: &[Program],
        options: &Options,
    ) -> Result<Self> {
        let (machine, level, link) =
            (options.machine(hardware)?, options.level(), options.link().cloned());
        let token = level.checked()?;
        check(graph, programs)?;
        if let Some(lent) = link
            .as_ref()
            .and_then(|_| graph.variables.iter().find(|it| matches!(it.lifetime, Lifetime::Lent)))
        {
            let help = "help: make it with `graph.variable`, and fill it with `write_owned`";
            return Err(Error::invalid(format!(
                "`{}` must be bound, which a cluster cannot do\n{help}",
                lent.name
            )));
        }
        let accounts = accounting::check(graph, programs, options.profile)?;
        let ranks = link.as_ref().map(|link| Ranks {
            own: link.rank(),
            count: link.ranks(),
            tiles: graph.whole_target.tiles(),
        });
        let (recipe, program_digest) = compile(
            graph,
            programs,
            options.mode(),
            &machine,
            ranks.zip(options.partitioner),
            &mut print_if_asked,
        )?;
        let is_tunable = options.mode() == Mode::Optimised && ranks.is_none();
        let is_fresh = |tuning: &Tuning| is_tunable && tuning.fingerprint == recipe.fingerprint();
        let tuning = options.tuning.clone().filter(is_fresh).unwrap_or_default();
        let plan = recipe.plan(&|program| tuning.hints(program), &mut print_if_asked)?;
        let planner = is_tunable.then(|| Box::new(Planner { recipe, tuning }));
        let settings =
            Settings { check: options.check, huge_pages: options.huge_pages, link: link.clone() };
        let executor = Executor::new(verify(plan)?, &machine, token, settings)?;
        let member = link.zip(ranks).map(|(link, ranks)| Member {
            link,
            ranks,
            digest: digest((program_digest, level as u8)),
        });
        let host = Host { graph: graph.id, variables: graph.variables.clone(), member };
        let profiler = accounts.map(|accounts| Profiler::new(&executor, accounts, &graph.scopes));
        Ok(Self { executor, host, level, profiler, planner })
    }

    /// Runs the first program.
    ///
    /// If a vertex fails or panics, or the run is cancelled, the engine still works. The variables that the program writes
    /// then hold unspecified values, and all others are untouched.
    pub fn run(&mut self) -> Result<()> {
        self.run_program(0)
    }

    /// Runs one of the programs given to [`Self::compile_many`], counting from zero.
    pub fn run_program(&mut self, program: usize) -> Result<()> {
        let exists = check_program(program, self.executor.plan().programs.len());
        let _reserved = self.host.begin_together(exists, ("run", program))?;
        if let Some(profiler) = &mut self.profiler {
            profiler.runs += 1;
        }
        self.executor.run(program)
    }

    /// Tries other plans of the first program for up to about this `time`, and keeps the fastest.
    ///
    /// They run on the engine's present data, and leave every variable as it was. No plan changes a result.
    /// This takes a copy of each variable that the program writes, and a vertex's side effects, such as
    /// printing, happen on every trial. It does nothing on a cluster, in checked mode, or under `optimize(false)`.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// # use std::time::Duration;
    /// let mut graph = Graph::new(Target::host());
    /// let (x, y) = (graph.variable::<i32>("x", [999])?, graph.variable::<i32>("y", [999])?);
    /// let program = Program::copy(&x.reverse(0)?, &y)?;
    /// let line = Engine::compile(&graph, &program)?.tune(Duration::from_millis(50))?.to_string();
    ///
    /// // Another day, with no trials.
    /// Engine::compile_with(&graph, &program, Options::default().tuning(line.parse()?))?.run()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a trial fails or is cancelled, that is the error, and the engine keeps its old plan.
    pub fn tune(&mut self, time: Duration) -> Result<Tuning> {
        self.tune_program(0, time)
    }

    /// As [`Self::tune`], for any of the programs given to [`Self::compile_many`]. The others keep their plans.
    pub fn tune_program(&mut self, program: usize, time: Duration) -> Result<Tuning> {
        self.bind().tune_program(program, time)
    }

    /// A handle with which another thread can end this engine's runs.
    ///
    /// ```
    /// # use tilewright_runtime::*;
    /// let mut graph = Graph::new(Target::host());
    /// let always = graph.constant("always", [], &[1])?;
    /// let endless = Program::repeat_while(Program::default(), &always, Program::default())?;
    /// let mut engine = Engine::compile(&graph, &endless)?;
    /// let handle = engine.cancel_handle();
    /// std::thread::spawn(move || handle.cancel());
    /// assert_eq!(engine.run().unwrap_err().kind(), ErrorKind::Cancelled);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn cancel_handle(&self) -> CancelHandle {
        self.executor.cancel_handle()
    }

    /// Copies `values` into a view, in row-major order. On a cluster, the rank keeps the part that it owns.
    #[track_caller]
    pub fn write<T: Element>(&mut self, view: &Tensor<T>, values: &[T]) -> Result<()> {
        self.host.check_writable(view)?;
        check_length(view, values)?;
        self.executor.check_room(size_of_val(values))?;
        if self.host.member.is_none() {
            self.executor.write(&view.layout, size_of::<T>(), as_bytes(values));
            return Ok(());
        }
        for positions in self.owned(view)? {
            self.executor.write(
                &view.layout.part(positions.clone()),
                size_of::<T>(),
                as_bytes(&values[positions]),
            );
        }
        Ok(())
    }

    /// A copy of a view's elements, in row-major order. On a cluster, every rank calls this and gets all of them.
    pub fn read<T: Element>(&self, view: &Tensor<T>) -> Result<Vec<T>> {
        let room = self.host.check_visible(view).and_then(|()| room_for(view.len()));
        let Some(member) = &self.host.member else {
            let mut values = room?;
            self.executor.read(&view.layout, &mut values);
            return Ok(values);
        };
        let (mut values, ready) =
            room.map_or_else(|error| (Vec::new(), Err(error)), |room| (room, Ok(())));
        values.resize(values.capacity().min(view.len()), T::zeroed());
        self.gather(member, view, &mut values, ready).map(|()| values)
    }

    /// As [`Self::read`], into `values`.
    pub fn read_into<T: Element>(&self, view: &Tensor<T>, values: &mut [T]) -> Result<()> {
        let ready = self.host.check_visible(view).and_then(|()| check_length(view, values));
        match &self.host.member {
            Some(member) => self.gather(member, view, values, ready),
            None => ready.map(|()| self.executor.read_into(&view.layout, values)),
        }
    }

    /// A contiguous view's elements, where they lie. On a cluster, the rank must own them.
    pub fn slice<T: Element>(&self, view: &Tensor<T>) -> Result<&[T]> {
        self.host.check_visible(view)?;
        let Some((variable, bytes)) = bytes(view)? else { return Ok(&[]) };
        self.check_owned(view)?;
        elements_of(&self.executor.bytes(variable)[bytes])
    }

    /// A contiguous view's elements, where they lie. On a cluster, the rank must own them.
    #[track_caller]
    pub fn slice_mut<T: Element>(&mut self, view: &Tensor<T>) -> Result<&mut [T]> {
        self.host.check_writable(view)?;
        let Some((variable, bytes)) = bytes(view)? else { return Ok(&mut []) };
        self.check_owned(view)?;
        self.executor.check_room(bytes.len())?;
        Ok(as_elements_mut(&mut self.executor.bytes_mut(variable)[bytes]))
    }

    /// The plan as text: its phases, what was fused, staged and shrunk, and why each barrier
    /// remains. The wording is for people, and may change.
    pub fn explain(&self) -> String {
        explain(self.executor.plan())
    }

    /// Everything in the plan, in a form that tests record.
    #[doc(hidden)]
    #[inline]
    pub fn listing(&self) -> String {
        listing(self.executor.plan())
    }

    /// The plan's total cost over its critical path.
    #[doc(hidden)]
    pub fn parallelism(&self) -> f64 {
        self.executor.plan().parallelism()
    }

    /// Whether the first program writes any variable of a view.
    #[doc(hidden)]
    pub fn writes<T: Element>(&self, view: &Tensor<T>) -> bool {
        view.layout.variables().any(|variable| self.executor.writes(variable))
    }

    /// The bytes of its variables and temporaries, and of all its threads' blocks and windows.
    #[doc(hidden)]
    pub fn memory(&self) -> usize {
        let plan = self.executor.plan();
        plan.shared_bytes + plan.threads * plan.local_bytes
    }

    /// What every run has measured since compiling or [`Self::reset_profile`], and the tiles'
    /// accounts. The engine must have been compiled with [`Options::profile`].
    pub fn profile(&self) -> Result<Profile> {
        let help = "help: compile it with `Options::default().profile(true)`";
        let off = || Error::invalid(format!("this engine does not record a profile\n{help}"));
        Ok(self.profiler.as_ref().ok_or_else(off)?.report(&self.executor, self.level))
    }

    /// Forgets the runs so far, such as a warm-up. It does nothing if profiling is off.
    pub fn reset_profile(&mut self) {
        if let Some(profiler) = &mut self.profiler {
            profiler.reset(&mut self.executor);
        }
    }

    /// The number of phases in the plan. A phase in a loop counts once, and scalar steps
    /// between phases not at all.
    pub fn phases(&self) -> usize {
        self.executor.plan().phase_count()
    }

    /// The most threads that a run uses, the caller's included.
    pub fn threads(&self) -> usize {
        self.executor.plan().threads
    }

    /// The SIMD level that vertices run at. It is never below one that the whole build assumes, as
    /// with `-C target-cpu=native`.
    pub fn simd_level(&self) -> SimdLevel {
        self.level
    }
}

fn check_length<T>(view: &Tensor<T>, values: &[T]) -> Result<()> {
    let (shape, wanted, given) = (view.shape(), view.len(), values.len());
    ensure!(given == wanted, "a view of shape {shape:?} takes {wanted} values, not {given}");
    Ok(())
}

fn room_for<T>(len: usize) -> Result<Vec<T>> {
    let mut values = Vec::new();
    values
        .try_reserve_exact(len)
        .map_err(|_| Error::resource(format!("cannot get the memory to read {len} elements")))?;
    Ok(values)
}

fn check_program(program: usize, programs: usize) -> Result<()> {
    ensure!(program < programs, "there is no program {program}: the engine has {programs}");
    Ok(())
}

/// The part of a graph that tells what the host may read and write.
struct Host {
    graph: GraphId,
    variables: Variables,
    /// On a cluster.
    member: Option<Member>,
}

impl Host {
    fn check_visible<T>(&self, view: &Tensor<T>) -> Result<()> {
        self.check_lasting(view)?;
        for variable in view.layout.variables().map(|variable| &self.variables[variable]) {
            ensure!(
                !matches!(variable.lifetime, Lifetime::Lent),
                "`{}` has no memory of its own, so the host cannot read or write it\n\
                 help: bind a slice to it, or make it with `graph.variable`",
                variable.name
            );
        }
        Ok(())
    }

    fn check_lasting<T>(&self, view: &Tensor<T>) -> Result<()> {
        self.graph.owns(view.graph, "the tensor")?;
        for patch in view.layout.patches() {
            ensure!(
                patch.variable < self.variables.len(),
                "the tensor was made after this engine was compiled"
            );
            let variable = &self.variables[patch.variable];
            ensure!(
                !variable.is_temporary(),
                "`{}` is a temporary, which the host cannot read or write\n\
                 help: call `graph.keep` on it before compiling",
                variable.name
            );
        }
        Ok(())
    }

    #[track_caller]
    fn check_writable<T>(&self, view: &Tensor<T>) -> Result<()> {
        self.check_visible(view)?;
        // The usual case needs no search, and so allocates nothing.
        match view.layout.as_dense() {
            Some((variable, _)) if !self.variables[variable].is_constant() => Ok(()),
            _ => check_destination(&self.variables, &view.layout, "host write", Location::caller()),
        }
    }
}

/// Where a contiguous view lies, unless it is empty.
fn bytes<T>(view: &Tensor<T>) -> Result<Option<(VariableId, Range<usize>)>> {
    ensure!(
        view.is_contiguous(),
        "a view of shape {:?} is not contiguous, so it cannot be borrowed as a slice\n\
             help: use `read` or `write`, which copy",
        view.shape()
    );
    let bytes = |first: usize| first * size_of::<T>()..(first + view.len()) * size_of::<T>();
    Ok(view.layout.as_dense().map(|(variable, first)| (variable, bytes(first))))
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut engine = f.debug_struct("Engine");
        engine.field("threads", &self.threads()).field("simd_level", &self.level);
        engine.field("phases", &self.phases()).finish_non_exhaustive()
    }
}

/// For those who work on the compiler: `TILEWRIGHT_PRINT_AFTER` names a pass, or is `all`.
fn print_if_asked(pass: &str, draft: &dyn fmt::Display) {
    static ASKED: LazyLock<Option<OsString>> =
        LazyLock::new(|| std::env::var_os("TILEWRIGHT_PRINT_AFTER"));
    if ASKED.as_ref().is_some_and(|asked| asked == pass || asked == "all") {
        eprintln!("after {pass}:\n{draft}");
    }
}
