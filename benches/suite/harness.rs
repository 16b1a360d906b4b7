//! Cases, their contenders, and the two ways to time them.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode, Throughput};
use rayon::prelude::*;
use tilewright::prelude::*;

use crate::summary::Summary;

/// Cases of one kind. Each family counts once in the headline, however many cases it has.
pub struct Family {
    name: &'static str,
    pub cases: Vec<Case>,
}

impl Family {
    pub fn new(name: &'static str, areas: impl IntoIterator<Item = Vec<Case>>) -> Self {
        Self { name, cases: areas.into_iter().flatten().collect() }
    }
}

/// One piece of work, done in several ways. The first is ours.
pub struct Case {
    pub name: String,
    /// Read plus written, by one run.
    bytes: usize,
    contenders: Vec<Contender>,
}

/// A name, and set-up that waits until the case is chosen.
type Contender = (&'static str, Box<dyn FnOnce() -> Runner>);

pub struct Runner {
    time: Box<dyn FnMut(u64) -> Duration>,
    /// Of the result after one run, for contenders that must agree.
    digest: Option<u64>,
}

impl Case {
    pub fn new(name: impl Into<String>, bytes: usize) -> Self {
        Self { name: name.into(), bytes, contenders: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, set_up: impl FnOnce() -> Runner + 'static) -> Self {
        self.contenders.push((name, Box::new(set_up)));
        self
    }

    /// Adds the machine's limit: a threaded `memcpy` that reads and writes as many bytes in all.
    pub fn with_copy(self) -> Self {
        let len = self.bytes / 2;
        self.with("copy", move || {
            let (from, mut to) = (vec![1_u8; len], vec![2_u8; len]);
            let part = len.div_ceil(rayon::current_num_threads()).next_multiple_of(4096);
            Runner::in_rayon(move || {
                let parts = to.par_chunks_mut(part).zip(from.par_chunks(part));
                parts.for_each(|(to, from)| to.copy_from_slice(from));
            })
        })
    }
}

fn time(runs: u64, mut run: impl FnMut()) -> Duration {
    let started = Instant::now();
    (0..runs).for_each(|_| run());
    started.elapsed()
}

/// The types that results are compared in.
pub trait Digest: Element {
    fn bits(self) -> u64;
}

impl Digest for f32 {
    fn bits(self) -> u64 {
        self.to_bits().into()
    }
}

impl Digest for f64 {
    fn bits(self) -> u64 {
        self.to_bits()
    }
}

impl Digest for u32 {
    fn bits(self) -> u64 {
        self.into()
    }
}

impl Digest for f16 {
    fn bits(self) -> u64 {
        self.to_bits().into()
    }
}

fn digest(values: &[impl Digest]) -> Option<u64> {
    Some(
        values
            .iter()
            .fold(0, |hash: u64, value| hash.wrapping_mul(1_000_003).wrapping_add(value.bits())),
    )
}

impl Runner {
    pub fn plain(mut run: impl FnMut() + 'static) -> Self {
        Self { time: Box::new(move |runs| time(runs, &mut run)), digest: None }
    }

    /// `time(runs)` does that many, and says how long they took.
    pub fn timed(time: impl FnMut(u64) -> Duration + 'static) -> Self {
        Self { time: Box::new(time), digest: None }
    }

    /// Times `run` from inside rayon's pool, which spares it the cost of entering.
    pub fn in_rayon(mut run: impl FnMut() + Send + 'static) -> Self {
        Self { time: Box::new(move |runs| rayon::scope(|_| time(runs, &mut run))), digest: None }
    }

    /// A rayon peer that writes `out`.
    pub fn peer<T: Digest>(
        mut out: Vec<T>,
        mut run: impl FnMut(&mut [T]) + Send + 'static,
    ) -> Self {
        run(&mut out);
        Self { digest: digest(&out), ..Self::in_rayon(move || run(&mut out)) }
    }

    /// A call from the application's own thread that writes `out`.
    pub fn direct<T: Digest>(mut out: Vec<T>, mut run: impl FnMut(&mut [T]) + 'static) -> Self {
        run(&mut out);
        Self { digest: digest(&out), ..Self::plain(move || run(&mut out)) }
    }

    /// Our engine, for the program that `build` makes. `build` returns the result.
    pub fn ours<T: Digest>(build: impl FnOnce(&mut Setup) -> Result<Tensor<T>>) -> Self {
        let mut setup = Setup {
            graph: Graph::new(Target::host()),
            program: Program::default(),
            options: Options::default(),
            inputs: Vec::new(),
        };
        let result = build(&mut setup).unwrap();
        setup.graph.keep(&result).unwrap();
        let mut engine = Engine::compile_with(&setup.graph, &setup.program, setup.options).unwrap();
        setup.inputs.into_iter().try_for_each(|write| write(&mut engine)).unwrap();
        engine.run().unwrap();
        Self { digest: digest(&engine.read(&result).unwrap()), ..Self::engine(engine) }
    }

    pub fn engine(mut engine: Engine) -> Self {
        if std::env::var_os("TILEWRIGHT_EXPLAIN").is_some() {
            println!("{}", engine.explain());
        }
        Self::plain(move || engine.run().unwrap())
    }

    /// For a contender whose result is meant to differ.
    pub fn uncompared(self) -> Self {
        Self { digest: None, ..self }
    }
}

type Write = Box<dyn FnOnce(&mut Engine) -> Result<()>>;

pub struct Setup {
    pub graph: Graph,
    pub program: Program,
    pub options: Options,
    inputs: Vec<Write>,
}

impl Setup {
    /// A variable that holds `values` before the first run.
    pub fn input<T: Element>(
        &mut self,
        shape: impl AsRef<[usize]>,
        values: Vec<T>,
    ) -> Result<Tensor<T>> {
        let tensor = self.graph.variable("input", shape)?;
        let view = tensor.clone();
        self.inputs.push(Box::new(move |engine| engine.write(&view, &values)));
        Ok(tensor)
    }

    /// The peers that use intrinsics are written for AVX2, so we go no higher against them.
    pub fn match_intrinsics(&mut self) {
        if SimdLevel::available().contains(&SimdLevel::Avx2) {
            self.options = self.options.clone().simd(SimdLevel::Avx2);
        }
    }

    pub fn spread(&mut self, vertex: impl tilewright::SplitVertex) -> Result<()> {
        ops::spread(&mut self.graph, &mut self.program, "step", vertex)
    }
}

pub fn run_criterion(cases: impl Iterator<Item = Case>) {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for case in cases {
        let mut group = criterion.benchmark_group(case.name);
        group.throughput(Throughput::Bytes(case.bytes as u64)).sampling_mode(SamplingMode::Flat);
        for (name, set_up) in case.contenders {
            let mut runner = LazyCell::new(set_up);
            group.bench_function(name, |bencher| bencher.iter_custom(&mut runner.time));
        }
    }
    criterion.final_summary();
}

/// The peers that the summary counts.
const RIVALS: [&str; 3] = ["rayon", "inside rayon", "intrinsics"];

pub fn print_ratios(families: impl IntoIterator<Item = Family>) {
    println!("| case | time | GB/s | our speed against each peer |\n| --- | ---: | ---: | --- |");
    let mut summary = Summary::default();
    for family in families {
        let ratios = family.cases.into_iter().filter_map(print_case).collect();
        summary.add(family.name, ratios);
    }
    summary.print();
}

/// Times a case and prints its row. Returns our speed against its fastest rival, if it has one.
fn print_case(case: Case) -> Option<f64> {
    let (names, mut runners): (Vec<_>, Vec<_>) =
        case.contenders.into_iter().map(|(name, set_up)| (name, set_up())).unzip();
    let digests: Vec<u64> = runners.iter().filter_map(|runner| runner.digest).collect();
    assert!(
        digests.iter().all(|&digest| digest == digests[0]),
        "{}: the results differ",
        case.name
    );
    let seconds = medians(&mut runners);
    let ratios: Vec<_> = (1..names.len())
        .map(|at| format!("{} {:.2}x", names[at], seconds[at] / seconds[0]))
        .collect();
    let time = match seconds[0] {
        short if short < 1e-3 => format!("{:.1} us", short * 1e6),
        long => format!("{:.2} ms", long * 1e3),
    };
    let speed = if case.bytes > 0 {
        format!("{:.1}", case.bytes as f64 / seconds[0] / 1e9)
    } else {
        String::new()
    };
    println!("| {} | {time} | {speed} | {} |", case.name, ratios.join(", "));
    let rivals = (1..names.len()).filter(|&at| RIVALS.contains(&names[at]));
    rivals.map(|at| seconds[at] / seconds[0]).min_by(f64::total_cmp)
}

/// Each runner's median seconds a run, over rounds in which all take turns.
fn medians(runners: &mut [Runner]) -> Vec<f64> {
    const SAMPLE_SECONDS: f64 = 0.01;
    let once: Vec<f64> =
        runners.iter_mut().map(|runner| (runner.time)(2).as_secs_f64() / 2.0).collect();
    let rounds = ((2.0 / once.iter().sum::<f64>()) as usize).clamp(5, 21);
    let mut samples = vec![Vec::new(); runners.len()];
    for _ in 0..rounds {
        for ((runner, once), samples) in runners.iter_mut().zip(&once).zip(&mut samples) {
            // Lets the other pool stop spinning, then warms this one and the caches.
            std::thread::sleep(Duration::from_millis(2));
            let runs = (SAMPLE_SECONDS / once) as u64;
            (runner.time)(runs.div_ceil(4));
            samples.push((runner.time)(runs.max(1)).as_secs_f64() / runs.max(1) as f64);
        }
    }
    let median =
        |mut samples: Vec<f64>| *samples.select_nth_unstable_by(rounds / 2, f64::total_cmp).1;
    samples.into_iter().map(median).collect()
}
