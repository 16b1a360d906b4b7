//! `tilewright bench`: each op's throughput, beside a copy's.

mod cases;

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::PossibleValuesParser;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use tilewright::{Engine, Graph, Options, Program, SimdLevel, Target};

use self::cases::{CASES, Case};
use crate::EngineFlags;

#[derive(Args)]
pub struct Bench {
    /// Measure only this op
    #[arg(value_parser = PossibleValuesParser::new(cases::op_names()))]
    op: Option<String>,
    /// About how many KiB each run reads and writes; a small size measures the cache
    #[arg(long, value_name = "N", default_value_t = 256 << 10, value_parser = clap::value_parser!(u32).range(64..))]
    kib: u32,
    /// How long to repeat each case, in milliseconds; it runs at least three times
    #[arg(long, value_name = "N", default_value_t = 300)]
    millis: u32,
    /// Print JSON instead of a table
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

/// The median run.
#[derive(Clone, Copy)]
struct Speed {
    bytes: usize,
    seconds: f64,
}

struct Report {
    threads: usize,
    level: SimdLevel,
    copy: Speed,
    cases: Vec<(&'static Case, Speed)>,
}

impl Bench {
    /// Returns what to print.
    pub fn execute(&self) -> Result<String> {
        let (bytes, options) = (self.kib as usize * 1024, self.engine.options());
        let chosen: Vec<_> =
            CASES.iter().filter(|case| self.op.as_ref().is_none_or(|op| op == case.op)).collect();
        // This draws only on a terminal.
        let progress = ProgressBar::new(chosen.len() as u64 + 1)
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?)
            .with_finish(ProgressFinish::AndClear);

        progress.set_message("copy");
        let mut report = self.measure_copy(bytes, options.clone())?;
        for case in chosen {
            progress.inc(1);
            progress.set_message(format!("{} {}", case.op, case.form));
            let (mut engine, bytes) = case.prepare(bytes, options.clone())?;
            let seconds = self.median_seconds(|| Ok(engine.run()?))?;
            report.cases.push((case, Speed { bytes, seconds }));
        }
        Ok(if self.json { report.json() } else { report.table() })
    }

    /// The faster of the engine's copy, whose threads are ready, and one `memcpy` a thread, which
    /// is large enough to bypass the cache.
    fn measure_copy(&self, bytes: usize, options: Options) -> Result<Report> {
        let mut graph = Graph::new(Target::host());
        let both = graph.variable::<u8>("copy", [2, bytes / 2])?;
        let copy = Program::copy(&both.index(0)?, &both.index(1)?)?;
        let mut engine = Engine::compile_with(&graph, &copy, options)?;
        engine.slice_mut(&both)?.fill(1);
        let by_engine = self.median_seconds(|| Ok(engine.run()?))?;

        let (threads, level) = (engine.threads(), engine.simd_level());
        let (from, to) = engine.slice_mut(&both)?.split_at_mut(bytes / 2);
        let by_memcpy = self.median_seconds(|| threaded_memcpy(from, to, threads))?;
        let copy = Speed { bytes, seconds: by_engine.min(by_memcpy) };
        ensure!(copy.seconds > 0.0, "the clock is too coarse to time {bytes} bytes; raise --kib");
        Ok(Report { threads, level, copy, cases: Vec::new() })
    }

    /// The first run is not timed: it touches the memory.
    fn median_seconds(&self, mut run: impl FnMut() -> Result<()>) -> Result<f64> {
        run()?;
        let deadline = Instant::now() + Duration::from_millis(self.millis.into());
        let mut times = Vec::new();
        while times.len() < 3 || Instant::now() < deadline {
            let started = Instant::now();
            run()?;
            times.push(started.elapsed());
        }
        times.sort();
        Ok(times[times.len() / 2].as_secs_f64())
    }
}

fn threaded_memcpy(from: &[u8], to: &mut [u8], threads: usize) -> Result<()> {
    let share = from.len().div_ceil(threads);
    let copy = |(from, to): (&[u8], &mut [u8])| black_box(to).copy_from_slice(from);
    thread::scope(|scope| {
        let mut shares = from.chunks(share).zip(to.chunks_mut(share));
        let own = shares.next();
        for share in shares {
            thread::Builder::new().spawn_scoped(scope, move || copy(share))?;
        }
        own.into_iter().for_each(copy);
        Ok(())
    })
}

impl Speed {
    fn gb_per_second(self) -> f64 {
        self.bytes as f64 / self.seconds / 1e9
    }
}

impl Report {
    fn share_of_copy(&self, speed: Speed) -> f64 {
        speed.gb_per_second() / self.copy.gb_per_second()
    }

    fn table(&self) -> String {
        let row = |op: &str, form: &str, speed: Speed| {
            let (rate, percent) = (speed.gb_per_second(), 100.0 * self.share_of_copy(speed));
            format!("{op:<22}{form:<34}{rate:>7.1}{percent:>8.0}%\n")
        };
        let Self { threads, level, copy, cases } = self;
        let mut text =
            format!("threads: {threads}, SIMD: {level}, KiB a run: {}\n\n", copy.bytes / 1024);
        text += &format!("{:<22}{:<34}{:>7}{:>9}\n", "op", "form", "GB/s", "of copy");
        text += &row("copy", "", *copy);
        text.extend(cases.iter().map(|(case, speed)| row(case.op, case.form, *speed)));
        text
    }

    fn json(&self) -> String {
        let cases = self.cases.iter().map(|&(case, speed)| {
            json!({
                "op": case.op,
                "form": case.form,
                "bytes": speed.bytes,
                "seconds": speed.seconds,
                "gb_per_second": speed.gb_per_second(),
                "share_of_copy": self.share_of_copy(speed),
            })
        });
        let report = json!({
            "threads": self.threads,
            "simd": self.level.to_string(),
            "copy_gb_per_second": self.copy.gb_per_second(),
            "cases": cases.collect::<Vec<_>>(),
        });
        format!("{report:#}\n")
    }
}
