//! `tilewright run`: one op, from files to a file.

mod inputs;
mod op;
mod operand;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use tilewright::{Engine, Graph, OutOfRange, Program, Target};

use self::inputs::Inputs;
use self::op::Op;
use crate::EngineFlags;
use crate::files::Location;

#[derive(Args)]
#[command(
    subcommand_value_name = "OP",
    subcommand_help_heading = "Ops",
    after_help = "An operand is FILE.npy, FILE.npz[:NAME] or FILE.safetensors[:NAME]."
)]
pub struct Run {
    #[command(subcommand)]
    op: Op,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every op")]
struct Flags {
    /// Where the result goes: FILE.npy or FILE.safetensors:NAME (required)
    #[arg(short, long, global = true, value_name = "OUT")]
    output: Option<Location>,
    /// What an index out of range means: error, from-end, clamp, wrap, first or skip
    #[arg(long, global = true, value_name = "POLICY", default_value_t)]
    out_of_range: OutOfRange,
    /// The number of tiles that the work is placed on
    #[arg(long, global = true, value_name = "N", default_value_t = Target::host().tiles())]
    tiles: usize,
    #[command(flatten)]
    engine: EngineFlags,
    /// Print where the run's time went, and save that table, a trace and a page in this folder
    #[arg(long, global = true, value_name = "DIR")]
    profile: Option<PathBuf>,
}

impl Run {
    /// Returns what to print.
    pub fn execute(&self) -> Result<String> {
        let Self { op, flags } = self;
        let output = flags.output.as_ref().context("say where the result goes, with `-o OUT`")?;
        let mut graph = Graph::new(Target::new(flags.tiles, Target::host().workers())?);
        let (mut program, mut inputs) = (Program::default(), Inputs::default());
        let result = op.build(&mut graph, &mut program, &mut inputs, flags.out_of_range)?;
        result.keep(&mut graph)?;

        let options = flags.engine.options().profile(flags.profile.is_some());
        let mut engine = Engine::compile_with(&graph, &program, options)?;
        inputs.load(&mut engine)?;
        engine.run().map_err(without_source_lines)?;

        let mut report = String::new();
        if let Some(folder) = &flags.profile {
            let profile = engine.profile()?;
            profile.save(folder)?;
            report = profile.to_string();
        }
        // Last, so that a command that fails leaves no result.
        result.save(&engine, output)?;
        Ok(report)
    }
}

/// A failed run says which line of Rust added the vertex. Here that is never the user's.
fn without_source_lines(error: tilewright::Error) -> anyhow::Error {
    let message = error.to_string();
    let lines = message.lines().filter(|line| !line.trim_start().starts_with("added at "));
    anyhow!(lines.collect::<Vec<_>>().join("\n"))
}
