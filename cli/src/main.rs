//! The `tilewright` command.
#![forbid(unsafe_code)]

mod bench;
mod codelets;
mod dtype;
mod files;
mod run;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Args, Parser};
use tilewright::{Options, SimdLevel};

/// Run and benchmark Tilewright's ops on .npy and .safetensors files
#[derive(Parser)]
#[command(name = "tilewright", version)]
enum Command {
    /// Run one op on tensors in files
    Run(Box<run::Run>),
    /// Measure the ops' throughput on this machine
    Bench(bench::Bench),
    /// List the vertices that can be looked up by name, with their fields
    Codelets,
}

/// The flags that become an engine's [`Options`].
#[derive(Args)]
struct EngineFlags {
    /// The number of threads [default: the cores that this process may use]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// baseline, avx2 or avx512 [default: the best that this CPU has]
    #[arg(long, global = true, value_name = "LEVEL")]
    simd: Option<SimdLevel>,
}

impl EngineFlags {
    fn options(&self) -> Options {
        let options = Options::default().simd(self.simd.unwrap_or_else(SimdLevel::best));
        self.threads.into_iter().fold(options, Options::threads)
    }
}

fn main() -> ExitCode {
    let report = match Command::parse() {
        Command::Run(run) => run.execute(),
        Command::Bench(bench) => bench.execute(),
        Command::Codelets => Ok(codelets::listing()),
    };
    match report.and_then(|report| print(&report)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // If this fails too, the status is all that is left to tell.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A reader that has seen enough, such as `head`, is no failure.
fn print(report: &str) -> Result<()> {
    match io::stdout().write_all(report.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}
