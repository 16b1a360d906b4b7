//! Runs one program under many settings and reports the first difference.

use std::fmt::Debug;

use super::{Engine, Options};
use crate::base::text::count;
use crate::base::{Element, Error, ErrorKind, Result, ensure};
use crate::cpu::SimdLevel;
use crate::graph::{Graph, Program, Target};
use crate::view::Tensor;

/// Tests a vertex or a program across SIMD levels, thread counts, tile counts and cuts, and in
/// [checked mode](Options::check).
///
/// ```
/// # use tilewright_runtime::*;
/// let reversed = Sweep::default().run(|graph, program| {
///     let x = graph.constant("x", [3], &[1, 2, 3])?;
///     let y = graph.temporary::<i32>("y", [3])?;
///     program.push(Program::copy(&x.reverse(0)?, &y)?);
///     Ok(y)
/// })?;
/// assert_eq!(reversed, [3, 2, 1]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep {
    levels: Vec<SimdLevel>,
    threads: Vec<usize>,
    tiles: Vec<usize>,
    ranks: Vec<usize>,
}

impl Default for Sweep {
    /// Every level that this CPU has; 1, 2, 3 and 8 threads; 64, 1 and 7 tiles.
    fn default() -> Self {
        Self {
            levels: SimdLevel::available(),
            threads: vec![1, 2, 3, 8],
            tiles: vec![64, 1, 7],
            ranks: Vec::new(),
        }
    }
}

/// Cache sizes that cut even tiny tensors into many blocks, odd and even.
const CACHES: [usize; 3] = [4, 100, 1024];

/// Each rank has a channel to each other.
const MOST_RANKS: usize = 256;

#[derive(Clone, Copy)]
struct Setting {
    level: SimdLevel,
    tiles: usize,
    threads: usize,
    ranks: usize,
    mode: Mode,
}

#[derive(Clone, Copy)]
enum Mode {
    Plain,
    Checked,
    Optimised(Option<usize>),
}

impl Sweep {
    /// The SIMD levels to try. Give one for a vertex that may round differently at each.
    pub fn levels(self, levels: impl IntoIterator<Item = SimdLevel>) -> Self {
        Self { levels: levels.into_iter().collect(), ..self }
    }

    /// The thread counts to try.
    pub fn threads(self, threads: impl IntoIterator<Item = usize>) -> Self {
        Self { threads: threads.into_iter().collect(), ..self }
    }

    /// The tile counts to try.
    pub fn tiles(self, tiles: impl IntoIterator<Item = usize>) -> Self {
        Self { tiles: tiles.into_iter().collect(), ..self }
    }

    /// Also tries clusters of so many ranks, which are threads of this process and need no MPI. The default is none.
    pub fn ranks(self, ranks: impl IntoIterator<Item = usize>) -> Self {
        Self { ranks: ranks.into_iter().collect(), ..self }
    }

    /// Calls `build` on a fresh graph for each setting, runs the program once, and compares the
    /// tensor that `build` returns with that of an unoptimised run on one thread. Give it its
    /// inputs as constants. Returns the values that all the runs agree on.
    ///
    /// # Errors
    ///
    /// The first run's error as it is, or the first difference with the setting that shows it.
    pub fn run<T: Element + Debug>(
        &self,
        mut build: impl FnMut(&mut Graph, &mut Program) -> Result<Tensor<T>>,
    ) -> Result<Vec<T>> {
        let (Some(&level), Some(&tiles), false) =
            (self.levels.first(), self.tiles.first(), self.threads.is_empty())
        else {
            return Err(Error::invalid(
                "a sweep needs at least one SIMD level, thread count and tile count",
            ));
        };
        ensure!(
            self.ranks.iter().all(|ranks| (1..=MOST_RANKS).contains(ranks)),
            "a sweep tries clusters of 1 to {MOST_RANKS} ranks, not {:?}",
            self.ranks
        );
        let first = Setting { level, tiles, threads: 1, ranks: 1, mode: Mode::Plain };
        let expected = first.run(&mut build)?;
        for setting in self.variations(first) {
            let help = match setting.level == first.level {
                true => "",
                false => {
                    "\nhelp: results must be equal to the bit; if they may round differently at \
                          each level, as a vector's `mul_add` does, give one to `Sweep::levels`"
                }
            };
            let differs = |what: String| {
                let message = format!("{what}\n  with {setting}\n  against {first}{help}");
                Error::new(ErrorKind::Check, message)
            };
            let values = setting.run(&mut build).map_err(|error| {
                Error::new(error.kind(), format!("{error}\nnote: with {setting}"))
            })?;
            if values.len() != expected.len() {
                return Err(differs(format!(
                    "the result has {} elements instead of {}",
                    values.len(),
                    expected.len()
                )));
            }
            if let Some(at) = values.iter().zip(&expected).position(|(a, b)| !a.agrees_with(*b)) {
                return Err(differs(format!(
                    "element {at} is {:?} instead of {:?}",
                    values[at], expected[at]
                )));
            }
        }
        Ok(expected)
    }

    /// One change at a time, so that the first difference points at its cause; then mixtures.
    fn variations(&self, first: Setting) -> impl Iterator<Item = Setting> {
        let levels = self.levels[1..].iter().map(move |&level| Setting { level, ..first });
        let tiles = self.tiles[1..].iter().map(move |&tiles| Setting { tiles, ..first });
        let caches = || CACHES.into_iter().map(Some).chain([None]).map(Mode::Optimised);
        let mixtures = self.threads.iter().enumerate().flat_map(move |(row, &threads)| {
            (row..).zip(caches()).map(move |(turn, mode)| {
                let (level, tiles) =
                    (self.levels[turn % self.levels.len()], self.tiles[turn % self.tiles.len()]);
                Setting { level, tiles, threads, mode, ..first }
            })
        });
        let clusters = self.ranks.iter().flat_map(move |&ranks| {
            let modes = [Mode::Plain, Mode::Optimised(None), Mode::Optimised(Some(CACHES[1]))];
            self.tiles
                .iter()
                .flat_map(move |&tiles| modes.map(|mode| Setting { ranks, tiles, mode, ..first }))
        });
        std::iter::once(Setting { mode: Mode::Checked, ..first })
            .chain(levels)
            .chain(tiles)
            .chain(mixtures)
            .chain(clusters)
    }
}

impl Setting {
    fn run<T: Element>(
        self,
        build: &mut impl FnMut(&mut Graph, &mut Program) -> Result<Tensor<T>>,
    ) -> Result<Vec<T>> {
        let mut graph = Graph::new(Target::new(self.tiles, Target::host().workers())?);
        let mut program = Program::default();
        let mut result = build(&mut graph, &mut program)?;
        if matches!(self.mode, Mode::Plain) {
            // Reading it in the program refuses a temporary that nothing wrote.
            let copy = graph.variable("the sweep's result", result.shape())?;
            program.push(Program::copy(&result, &copy)?);
            result = copy;
        }
        graph.keep(&result)?;
        let options = Options::default().simd(self.level).threads(self.threads);
        let options = match self.mode {
            Mode::Plain => options.optimize(false),
            Mode::Checked => options.check(true),
            Mode::Optimised(None) => options,
            Mode::Optimised(Some(bytes)) => options.cache_bytes(bytes),
        };
        let run = |options| {
            let mut engine = Engine::compile_with(&graph, &program, options)?;
            engine.run()?;
            engine.read(&result)
        };
        match self.ranks {
            1 => run(options),
            ranks => options.on_ranks(ranks, |_, options| run(options)).swap_remove(0),
        }
    }
}

impl std::fmt::Display for Setting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { level, tiles, threads, ranks, mode } = self;
        if *ranks > 1 {
            write!(f, "{ranks} ranks, ")?;
        }
        write!(f, "{}, simd({level:?}), threads({threads})", count(*tiles, "tile"))?;
        match mode {
            Mode::Plain => f.write_str(", optimize(false)"),
            Mode::Checked => f.write_str(", check(true)"),
            Mode::Optimised(None) => Ok(()),
            Mode::Optimised(Some(bytes)) => write!(f, ", cache_bytes({bytes})"),
        }
    }
}
