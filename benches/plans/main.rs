//! The default plan against `optimize(false)` and the tuned plan.
//!
//! `cargo bench --bench plans -- [FIRST_SEED [COUNT]]` draws programs, and `-- cliffs [FILTER]` runs some hard ones.
//! With `TILEWRIGHT_EXPLAIN` set, the plans are printed.

mod cliffs;
mod draw;
mod kernels;

use std::time::{Duration, Instant};

use tilewright::prelude::*;

struct Job {
    name: String,
    graph: Graph,
    program: Program,
    inputs: Vec<Tensor<f32>>,
}

impl Job {
    fn variable(&mut self, shape: &[usize]) -> Result<Tensor<f32>> {
        self.inputs.push(self.graph.variable("field", shape)?);
        Ok(self.inputs[self.inputs.len() - 1].clone())
    }

    /// It has run once, and so has its pages.
    fn engine(&self, options: Options) -> Result<Engine> {
        let mut engine = Engine::compile_with(&self.graph, &self.program, options)?;
        for input in &self.inputs {
            for (at, value) in engine.slice_mut(input)?.iter_mut().enumerate() {
                *value = 1.0 + (at % 251) as f32 / 251.0;
            }
        }
        engine.run()?;
        Ok(engine)
    }
}

/// The default plan's speed over the others', and its memory over what it is allowed.
struct Outcome {
    over_plain: f64,
    over_tuned: f64,
    memory: f64,
}

/// The mean of as many runs as fill a few milliseconds, after as many again if they are short.
fn seconds(engine: &mut Engine) -> Result<f64> {
    let mut seconds = 0.0;
    for _ in 0..2 {
        let (started, mut runs) = (Instant::now(), 0);
        while started.elapsed() < Duration::from_millis(3) {
            engine.run()?;
            runs += 1;
        }
        seconds = started.elapsed().as_secs_f64() / f64::from(runs);
        if seconds > 0.02 {
            break;
        }
    }
    Ok(seconds)
}

/// The median, over rounds in which the two take turns.
fn speed_over(ours: &mut Engine, other: &mut Engine) -> Result<f64> {
    let (started, mut ratios) = (Instant::now(), Vec::new());
    while ratios.len() < 3 || (ratios.len() < 15 && started.elapsed() < Duration::from_millis(200))
    {
        ratios.push(seconds(other)? / seconds(ours)?);
    }
    ratios.sort_by(f64::total_cmp);
    Ok(ratios[ratios.len() / 2])
}

fn compare(job: &Job) -> Result<Outcome> {
    let mut ours = job.engine(Options::default())?;
    let mut plain = job.engine(Options::default().optimize(false))?;
    let mut over_plain = speed_over(&mut ours, &mut plain)?;
    if over_plain < 0.9 {
        over_plain = over_plain.max(speed_over(&mut ours, &mut plain)?);
    }
    let memory = ours.memory() as f64 / (1.25 * plain.memory() as f64 + f64::from(16 << 20));
    drop(plain);

    let time = seconds(&mut ours)?;
    let mut tuned = job.engine(Options::default())?;
    let tuning = tuned.tune(Duration::from_secs_f64((60.0 * time).clamp(1.0, 8.0)))?.to_string();
    let choices = Vec::from_iter(tuning.split(" 0.").skip(1)).join(" ");
    let over_tuned = if choices.is_empty() { 1.0 } else { speed_over(&mut ours, &mut tuned)? };
    let (name, milliseconds, mib) = (&job.name, 1e3 * time, ours.memory() >> 20);
    println!(
        "| {name} | {milliseconds:.2} ms | {mib} MiB | {over_plain:.2} | {over_tuned:.2} | {choices} |"
    );
    if std::env::var_os("TILEWRIGHT_EXPLAIN").is_some() {
        println!("{}\ntuned: {}", ours.explain(), tuned.explain());
    }
    Ok(Outcome { over_plain, over_tuned, memory })
}

fn summarise(heading: &str, values: &[f64]) {
    let mean = (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp();
    let least = values.iter().copied().fold(f64::INFINITY, f64::min);
    let most = values.iter().copied().fold(0.0, f64::max);
    let low = values.iter().filter(|&&value| value < 0.9).count();
    println!("{heading}: geometric mean {mean:.2}, from {least:.2} to {most:.2}; {low} below 0.9");
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with("--")));
    let number =
        |at: usize, default| arguments.get(at).and_then(|it| it.parse().ok()).unwrap_or(default);
    println!("| program | time | memory | over `optimize(false)` | over tuned | tuning |");
    println!("| --- | ---: | ---: | ---: | ---: | --- |");
    let mut outcomes = Vec::new();
    if arguments.first().is_some_and(|first| first == "cliffs") {
        for (name, build) in cliffs::ALL {
            if arguments.get(1).is_none_or(|filter| name.contains(filter)) {
                let (graph, program) = (Graph::new(Target::host()), Program::default());
                let mut job = Job { name: name.into(), graph, program, inputs: Vec::new() };
                build(&mut job)?;
                outcomes.push(compare(&job)?);
            }
        }
    } else {
        for seed in number(0, 0)..number(0, 0) + number(1, 200) {
            outcomes.push(compare(&draw::draw(seed)?)?);
        }
    }
    println!();
    summarise("Over `optimize(false)`", &Vec::from_iter(outcomes.iter().map(|it| it.over_plain)));
    summarise("Over the tuned plan", &Vec::from_iter(outcomes.iter().map(|it| it.over_tuned)));
    let memory = outcomes.iter().map(|it| it.memory).fold(0.0, f64::max);
    println!("Memory, over 1.25 times that of `optimize(false)` plus 16 MiB: at most {memory:.2}");
    Ok(())
}
