//! Where a run's time goes, and what each tile holds and exchanges. See [`Profile`].
#![forbid(unsafe_code)]

mod page;
mod profiler;
mod tables;
mod trace;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs};

pub(crate) use profiler::Profiler;

use crate::analysis::accounting::Accounts;
pub use crate::analysis::accounting::{Exchange, TileExchange, TileMemory};
use crate::base::{Error, Result};
use crate::cpu::SimdLevel;

/// What an engine's runs have measured. It prints as a set of tables.
///
/// ```
/// # use tilewright_runtime::*;
/// let mut graph = Graph::new(Target::host());
/// let x = graph.variable::<f32>("x", [1000])?;
/// let y = graph.variable::<f32>("y", [1000])?;
/// let options = Options::default().profile(true);
/// let mut engine = Engine::compile_with(&graph, &Program::copy(&x, &y)?, options)?;
/// engine.run()?;
///
/// let profile = engine.profile()?;
/// assert_eq!(profile.vertices()[0].bytes, 8000);
/// println!("{profile}");
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct Profile {
    runs: u64,
    time: Duration,
    level: SimdLevel,
    vertices: Vec<VertexProfile>,
    vertex_types: Vec<GroupProfile>,
    scopes: Vec<GroupProfile>,
    phases: Vec<PhaseProfile>,
    threads: Vec<ThreadProfile>,
    messages: Vec<MessageProfile>,
    timeline: Timeline,
    accounts: Arc<Accounts>,
}

/// The work of one vertex type in one compute set, of one copy, or of staging one field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VertexProfile {
    /// The compute set's name, or what the copy copies.
    pub step: Arc<str>,
    /// The vertex type's name, or "copy".
    pub vertex: &'static str,
    /// If this is not the vertex's own work but the staging of one of its fields, that field.
    pub staged_field: Option<&'static str>,
    /// The phases that it runs in, as positions in [`Profile::phases`].
    pub phases: Vec<usize>,
    /// How many pieces of it ran. The compiler joins and cuts vertices.
    pub calls: u64,
    /// The time in those calls, summed over the threads.
    pub time: Duration,
    /// The bytes read plus the bytes written. Fields that are not split count once for each
    /// vertex, and for no more than its split fields hold, as suits a look-up in a table.
    pub bytes: u64,
}

impl VertexProfile {
    /// Its bytes over its time, in 10^9 bytes a second. This is the rate of one thread.
    pub fn gigabytes_per_second(&self) -> f64 {
        self.bytes as f64 / self.time.as_nanos().max(1) as f64
    }
}

/// The sum of some [`VertexProfile`]s.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GroupProfile {
    /// That of the vertex type, or of the scope.
    pub name: String,
    /// How many pieces ran.
    pub calls: u64,
    /// The time in those calls, summed over the threads.
    pub time: Duration,
    /// The bytes read plus the bytes written.
    pub bytes: u64,
}

/// The work between two barriers.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct PhaseProfile {
    /// The names of the steps that it holds. If there are several, they were fused.
    pub steps: Vec<Arc<str>>,
    /// How many times it ran. A loop that moved inside its tasks counts once.
    pub runs: u64,
    /// Its time by the wall clock.
    pub time: Duration,
    /// The part of that which the calling thread spent handing out tasks and waiting for others.
    pub barrier_wait: Duration,
    /// The threads' mean time in its tasks over the longest: 1 if they shared it evenly.
    pub balance: f64,
}

impl PhaseProfile {
    fn name(&self) -> String {
        let (named, rest) = self.steps.split_at(self.steps.len().min(6));
        match rest.len() {
            0 => named.join(" + "),
            more => format!("{} + {more} more", named.join(" + ")),
        }
    }
}

/// The work of one thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ThreadProfile {
    /// How many tasks it ran.
    pub tasks: u64,
    /// Its time in them.
    pub busy: Duration,
    /// The rest of [`Profile::time`]: at a barrier, or left out of a small phase.
    pub idle: Duration,
}

/// One of this rank's exchanges with the others of a cluster.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MessageProfile {
    /// What it moves, and for which step.
    pub purpose: String,
    /// Why it is as large as it is, such as a field that is sent whole.
    pub notes: Vec<String>,
    /// The ranks that it sends to or receives from, in order.
    pub ranks: Vec<usize>,
    /// The bytes that it sends, each time that it runs.
    pub sent: u64,
    /// The bytes that it receives, each time that it runs.
    pub received: u64,
    /// How many times it ran.
    pub runs: u64,
    /// Its time by the wall clock, which includes waiting for slower ranks.
    pub time: Duration,
}

#[derive(Clone)]
struct Timeline {
    phases: Vec<Span>,
    /// Each thread's tasks.
    threads: Vec<Vec<Span>>,
    is_cut: bool,
}

#[derive(Clone, Copy)]
struct Span {
    phase: usize,
    /// Since the first phase began.
    start: Duration,
    length: Duration,
}

impl Profile {
    /// How many runs it covers, failed ones included.
    pub fn runs(&self) -> u64 {
        self.runs
    }

    /// The time of all the phases, by the wall clock.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// Whatever ran, longest first.
    pub fn vertices(&self) -> &[VertexProfile] {
        &self.vertices
    }

    /// For each vertex type, its work in all compute sets, with its staging. Longest first.
    pub fn vertex_types(&self) -> &[GroupProfile] {
        &self.vertex_types
    }

    /// For each [scope](crate::Graph::with_scope), the work of its compute sets and of the scopes inside it. Longest first.
    pub fn scopes(&self) -> &[GroupProfile] {
        &self.scopes
    }

    /// Every phase, numbered as in [`Engine::explain`](crate::Engine::explain).
    pub fn phases(&self) -> &[PhaseProfile] {
        &self.phases
    }

    /// Every thread. The first is the one that calls `run`.
    pub fn threads(&self) -> &[ThreadProfile] {
        &self.threads
    }

    /// This rank's exchanges with the others, numbered as in [`Engine::explain`](crate::Engine::explain).
    /// Their time is not part of [`Self::time`]. One process has none.
    pub fn messages(&self) -> &[MessageProfile] {
        &self.messages
    }

    /// The bytes copied to and from buffers because a field was not contiguous.
    pub fn staged_bytes(&self) -> u64 {
        let staging = self.vertices.iter().filter(|vertex| vertex.staged_field.is_some());
        staging.map(|copy| copy.bytes / 2).fold(0, u64::saturating_add)
    }

    /// Every tile's memory. It depends on the graph and its programs, not on the runs.
    pub fn tiles(&self) -> &[TileMemory] {
        &self.accounts.tiles
    }

    /// The steps that move bytes between tiles, each once, in program order.
    pub fn exchanges(&self) -> &[Exchange] {
        &self.accounts.exchanges
    }

    /// Whether the trace and the page show only the start of the runs. Totals always cover all.
    pub fn timeline_is_cut(&self) -> bool {
        self.timeline.is_cut
    }

    /// The timeline as JSON in Chrome's trace event format, which Perfetto opens.
    #[inline]
    pub fn to_chrome_trace(&self) -> String {
        trace::render(self)
    }

    /// One self-contained page with the tables, the timeline and maps of the tiles.
    #[inline]
    pub fn to_html(&self) -> String {
        page::render(self)
    }

    /// Writes `profile.txt`, `trace.json` and `profile.html` into a folder, creating it if need be.
    #[inline]
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        let refused = |path: &Path, error| {
            Error::resource(format!("cannot save the profile to {}: {error}", path.display()))
        };
        fs::create_dir_all(folder).map_err(|error| refused(folder, error))?;
        for (name, text) in [
            ("profile.txt", self.to_string()),
            ("trace.json", self.to_chrome_trace()),
            ("profile.html", self.to_html()),
        ] {
            let path = folder.join(name);
            fs::write(&path, text).map_err(|error| refused(&path, error))?;
        }
        Ok(())
    }
}

impl fmt::Display for Profile {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        tables::summary(self).iter().try_for_each(|line| writeln!(f, "{line}"))?;
        let tables =
            [tables::vertices, tables::phases, tables::threads, tables::memory, tables::exchange];
        tables::totals(self)
            .into_iter()
            .chain(tables.iter().map(|table| table(self)))
            .chain(tables::messages(self))
            .try_for_each(|table| write!(f, "\n{table}"))
    }
}

impl fmt::Debug for Profile {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut profile = f.debug_struct("Profile");
        profile.field("runs", &self.runs).field("time", &self.time).finish_non_exhaustive()
    }
}
