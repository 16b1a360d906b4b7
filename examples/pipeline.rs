//! Simulates pipeline-parallel training of four linear layers, each on its own tiles.
//!
//! At each tick a stage runs one micro-batch forward and an older one backward. The backward pass
//! needs the input that the forward pass saw, so each stage stashes its inputs in a ring, and the
//! earlier the stage, the more slots it needs.
//!
//! `cargo run --release --example pipeline`

use ndarray::{Array2, Array3};
use tilewright::ops::StashForm;
use tilewright::prelude::*;

const STAGES: usize = 4;
const MICRO_BATCHES: usize = 12;
const ROWS: usize = 8;
const WIDTH: usize = 16;

/// The ticks from a micro-batch's forward pass through `stage` to its backward pass.
fn delay(stage: usize) -> usize {
    2 * (STAGES - 1 - stage)
}

/// What one stage reads and writes. A stage's `output` is the next one's `input`.
struct Ports {
    weights: Tensor<f32>,
    weights_grad: Tensor<f32>,
    input: Tensor<f32>,
    input_grad: Tensor<f32>,
    output: Tensor<f32>,
    output_grad: Tensor<f32>,
}

/// The forward and the backward pass of `output = input weights`.
fn stage(graph: &mut Graph, ports: &Ports, slots: usize, form: StashForm) -> Result<[Program; 2]> {
    let ring = graph.variable("ring", [slots, ROWS, WIDTH])?;
    let (stashed, restored) = (graph.variable("stashed", [])?, graph.variable("restored", [])?);
    let (mut forward, mut backward) = (Program::default(), Program::default());

    ops::stash(graph, &mut forward, &ring, &stashed, &ports.input, form)?;
    let output = ops::matmul(graph, &mut forward, &ports.input, &ports.weights)?;
    forward.push(Program::copy(&output, &ports.output)?);

    let input = ops::restore(graph, &mut backward, &ring, &restored, form)?;
    let grad = ops::matmul(graph, &mut backward, &input.permute([1, 0])?, &ports.output_grad)?;
    ops::add_in_place(graph, &mut backward, &ports.weights_grad, &grad)?;
    let transposed = ports.weights.permute([1, 0])?;
    let grad = ops::matmul(graph, &mut backward, &ports.output_grad, &transposed)?;
    backward.push(Program::copy(&grad, &ports.input_grad)?);
    Ok([forward, backward])
}

/// The gradient of half the sum of the squared outputs, with respect to each stage's weights.
fn pipelined(data: &[f32], weights: &[f32], form: StashForm) -> Result<Vec<f32>> {
    let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
    let data = graph.constant("data", [MICRO_BATCHES, ROWS, WIDTH], data)?;
    let weights = graph.constant("weights", [STAGES, WIDTH, WIDTH], weights)?;
    let weights_grads = graph.variable("weights grads", weights.shape())?;
    let activations = graph.variable("activations", [STAGES + 1, ROWS, WIDTH])?;
    let grads = graph.variable("grads", [STAGES, ROWS, WIDTH])?;
    // With this loss, the gradient of the last output is that output.
    let grads = Tensor::concat(&[grads, activations.slice(0, STAGES..)?], 0)?;

    // The data is a ring too, which is only ever restored from.
    let (mut load, loaded) = (Program::default(), graph.variable("loaded", [])?);
    ops::restore_in_place(&mut graph, &mut load, &data, &loaded, &activations.index(0)?, form)?;

    let (tiles, mut passes) = (graph.target().tiles() / STAGES, Vec::new());
    for at in 0..STAGES {
        let ports = Ports {
            weights: weights.index(at)?,
            weights_grad: weights_grads.index(at)?,
            input: activations.index(at)?,
            input_grad: grads.index(at)?,
            output: activations.index(at + 1)?,
            output_grad: grads.index(at + 1)?,
        };
        let build = |graph: &mut Graph| stage(graph, &ports, delay(at) + 1, form);
        passes.push(graph.with_tiles(at * tiles..(at + 1) * tiles, build)?);
    }

    // Each stage goes before the neighbour that feeds it, and so sees what the last tick left.
    let tick = |tick: usize| {
        let has_work = |since: usize| (since..since + MICRO_BATCHES).contains(&tick);
        let forward = (0..STAGES).rev().filter(|&at| has_work(at)).map(|at| &passes[at][0]);
        let backward = (0..STAGES).filter(|&at| has_work(at + delay(at))).map(|at| &passes[at][1]);
        Program::sequence(
            has_work(0).then_some(&load).into_iter().chain(forward).chain(backward).cloned(),
        )
    };
    let full = delay(0);
    ops::fill(&mut graph, &mut program, &weights_grads, 0.0)?;
    program.extend((0..full).map(tick));
    program.push(Program::repeat(MICRO_BATCHES - full, tick(full)));
    program.extend((MICRO_BATCHES..MICRO_BATCHES + full).map(tick));

    let mut engine = Engine::compile(&graph, &program)?;
    engine.run()?;
    engine.read(&weights_grads)
}

/// The same gradients, from the whole batch at once.
fn unpipelined(data: &[f32], weights: &[f32]) -> Vec<f32> {
    let weights = Array3::from_shape_vec((STAGES, WIDTH, WIDTH), weights.to_vec()).unwrap();
    let mut x = Array2::from_shape_vec((MICRO_BATCHES * ROWS, WIDTH), data.to_vec()).unwrap();
    let (mut inputs, mut grads) = (Vec::new(), Vec::new());
    for weights in weights.outer_iter() {
        inputs.push(x.clone());
        x = x.dot(&weights);
    }
    for (weights, input) in weights.outer_iter().zip(inputs).rev() {
        grads.push(input.t().dot(&x));
        x = x.dot(&weights.t());
    }
    grads.iter().rev().flatten().copied().collect()
}

/// The relative difference from the unpipelined gradients.
fn error(form: StashForm) -> Result<f32> {
    let wave = |len: usize, scale: f32| -> Vec<f32> {
        (0..len).map(|at| scale * ((at * at % 1009) as f32).sin()).collect()
    };
    let (data, weights) =
        (wave(MICRO_BATCHES * ROWS * WIDTH, 1.0), wave(STAGES * WIDTH * WIDTH, 0.35));
    let (found, expected) = (pipelined(&data, &weights, form)?, unpipelined(&data, &weights));
    let differences = found.iter().zip(&expected).map(|(found, expected)| found - expected);
    Ok(norm(differences) / norm(expected.into_iter()))
}

fn norm(values: impl Iterator<Item = f32>) -> f32 {
    values.map(|value| value * value).sum::<f32>().sqrt()
}

fn main() -> Result<()> {
    let slots: Vec<usize> = (0..STAGES).map(|stage| delay(stage) + 1).collect();
    println!(
        "{MICRO_BATCHES} micro-batches through {STAGES} stages, with rings of {slots:?} slots"
    );
    for form in [StashForm::Dynamic, StashForm::Switch] {
        println!("{form:?}: the gradients differ from unpipelined ones by {:.1e}", error(form)?);
    }
    Ok(())
}

#[test]
fn both_forms_give_the_unpipelined_gradients() {
    for form in [StashForm::Dynamic, StashForm::Switch] {
        assert!(error(form).unwrap() < 1e-5);
    }
}
