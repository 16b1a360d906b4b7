//! Tilewright's side of the comparison with other frameworks: `benches/peers/run`.
//!
//! Like worker.py, it takes a job on standard input and prints each task's median time.

#[expect(dead_code, reason = "the peer has no source or receivers")]
#[path = "../../examples/wave/acoustic.rs"]
mod acoustic;
#[path = "../../examples/images/bilateral.rs"]
mod bilateral;
#[path = "../../examples/images/camera.rs"]
mod camera;
#[path = "../../examples/images/filters.rs"]
mod filters;
#[path = "../../examples/encoder/layers.rs"]
mod layers;
#[path = "../../examples/encoder/model.rs"]
mod model;
#[path = "../../examples/images/pyramid.rs"]
mod pyramid;
#[path = "../../examples/images/recursive.rs"]
mod recursive;
#[path = "../../examples/encoder/weights.rs"]
mod weights;

mod attention;
mod rowwise;

use std::error::Error;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use tilewright::Border;
use tilewright::prelude::*;

use self::acoustic::Wave;
use self::attention::{Attention, Linear, Sizes};
use self::filters::Filter;
use self::model::Encoder;

type Fallible<T> = Result<T, Box<dyn Error>>;

const POLICY: OutOfRange = OutOfRange::Error;

/// An element as safetensors stores it.
trait Stored: Element {
    const DTYPE: Dtype;
    fn decode(bytes: &[u8]) -> Vec<Self>;
    fn encode(values: &[Self]) -> Vec<u8>;
}

macro_rules! stored {
    ($($element:ty: $dtype:ident),*) => {$(
        impl Stored for $element {
            const DTYPE: Dtype = Dtype::$dtype;

            fn decode(bytes: &[u8]) -> Vec<Self> {
                bytes.as_chunks().0.iter().copied().map(Self::from_le_bytes).collect()
            }

            fn encode(values: &[Self]) -> Vec<u8> {
                values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>().into_flattened()
            }
        }
    )*};
}
stored!(f16: F16, f32: F32, i8: I8, i32: I32, u8: U8, u16: U16, u32: U32);

/// A pixel, whose channels become a last dimension.
impl Stored for [u8; 3] {
    const DTYPE: Dtype = Dtype::U8;

    fn decode(bytes: &[u8]) -> Vec<Self> {
        bytes.as_chunks().0.to_vec()
    }

    fn encode(values: &[Self]) -> Vec<u8> {
        values.as_flattened().to_vec()
    }
}

type Fill = Box<dyn FnOnce(&mut Engine) -> Result<()>>;

/// One row of the comparison.
struct Task<'a> {
    inputs: SafeTensors<'a>,
    /// Where to write the result, in the round in which peers are checked against it.
    answer: Option<&'a str>,
    options: Options,
    duration: Duration,
    graph: Graph,
    fills: Vec<Fill>,
}

impl Task<'_> {
    fn values<T: Stored>(&self, name: &str) -> Fallible<Vec<T>> {
        let stored = self.inputs.tensor(name)?;
        if stored.dtype() != T::DTYPE {
            return Err(format!("`{name}` is {}, not {}", stored.dtype(), T::DTYPE).into());
        }
        Ok(T::decode(stored.data()))
    }

    fn input<T: Stored>(&mut self, name: &str) -> Fallible<Tensor<T>> {
        let tensor = self.graph.variable(name, self.inputs.tensor(name)?.shape())?;
        let (view, values) = (tensor.clone(), self.values(name)?);
        self.fills.push(Box::new(move |engine| engine.write(&view, &values)));
        Ok(tensor)
    }

    fn has_halves(&self) -> bool {
        self.inputs.iter().any(|(_, stored)| stored.dtype() == Dtype::F16)
    }

    fn time<T: Stored>(mut self, program: &Program, result: &Tensor<T>) -> Fallible<f64> {
        self.graph.keep(result)?;
        let mut engine = Engine::compile_with(&self.graph, program, self.options.clone())?;
        self.fills.drain(..).try_for_each(|fill| fill(&mut engine))?;
        self.time_engine(engine, result)
    }

    /// The median seconds of a run.
    fn time_engine<T: Stored>(&self, mut engine: Engine, result: &Tensor<T>) -> Fallible<f64> {
        engine.run()?;
        self.time_calls(&engine.read(result)?, result.shape(), || engine.run())
    }

    fn time_calls<T: Stored>(
        &self,
        first: &[T],
        shape: &[usize],
        mut run: impl FnMut() -> Result<()>,
    ) -> Fallible<f64> {
        if let Some(path) = self.answer {
            let bytes = T::encode(first);
            let channels =
                Some(8 * size_of::<T>() / T::DTYPE.bitsize()).filter(|&channels| channels > 1);
            let answer =
                TensorView::new(T::DTYPE, shape.iter().copied().chain(channels).collect(), &bytes)?;
            safetensors::serialize_to_file([("answer", answer)], None, path.as_ref())?;
        }
        times(&mut run, self.duration / 4, 1)?;
        let mut times = times(&mut run, self.duration, 3)?;
        times.sort();
        Ok(times[times.len() / 2].as_secs_f64())
    }
}

fn times(
    mut run: impl FnMut() -> Result<()>,
    duration: Duration,
    at_least: usize,
) -> Result<Vec<Duration>> {
    let (mut times, deadline) = (Vec::new(), Instant::now() + duration);
    while times.len() < at_least || Instant::now() < deadline {
        let started = Instant::now();
        run()?;
        times.push(started.elapsed());
    }
    Ok(times)
}

fn scalar_multiply(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (data, scale) = (task.input("data")?, task.input("scale")?);
    let out =
        ops::scalar_multiply(&mut task.graph, program, &data, &scale, ops::DEFAULT_TOLERANCE)?;
    task.time(program, &out)
}

fn gather_last_dim<T: Stored>(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (data, index) = (task.input::<T>("data")?, task.input::<i32>("index")?);
    let out = ops::gather_last_dim(&mut task.graph, program, &data, &index, POLICY)?;
    task.time(program, &out)
}

fn gradient<T: Stored + ops::Number>(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (grad, index) = (task.input::<T>("grad")?, task.input::<i32>("index")?);
    let width = task.values::<u32>("width")?[0].try_into()?;
    let out = ops::gather_last_dim_grad(&mut task.graph, program, &grad, &index, width, POLICY)?;
    task.time(program, &out)
}

fn gather(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (table, index) = (task.input::<f32>("table")?, task.input::<i32>("index")?);
    let out = ops::gather(&mut task.graph, program, &table, &index, 0, POLICY)?;
    task.time(program, &out)
}

fn update_add(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (table, index) = (task.input::<f32>("table")?, task.input::<i32>("index")?);
    let updates = task.input("updates")?;
    ops::update_add(&mut task.graph, program, &table, &index, &updates, POLICY)?;
    task.time(program, &table)
}

fn attention(task: Task, _: &mut Program) -> Fallible<f64> {
    let (tokens, lengths) = (task.values("tokens")?, task.values("lengths")?);
    let (weights, biases) = (task.values("weights")?, task.values("biases")?);
    let (width, heads) = (biases.len() / 4, task.values::<u32>("heads")?[0].try_into()?);
    let weights = std::array::from_fn(|at| Linear {
        weight: weights[at * width * width..][..width * width].to_vec(),
        bias: biases[at * width..][..width].to_vec(),
    });
    let (sizes, rows) = (Sizes { width, heads, ..Sizes::MINI_LM }, tokens.len() / width);
    let mut layer = Attention::new(sizes, &weights, lengths.len(), rows, task.options.clone())?;
    layer.write(&tokens, &lengths)?;
    task.time_engine(layer.engine, &layer.output)
}

fn filter(filter: Filter, mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (image, is_clamped) = (task.input("image")?, task.values::<u32>("clamped")?[0] != 0);
    let out =
        filter.apply(&mut task.graph, program, &image, is_clamped.then_some(Border::Clamp))?;
    task.time(program, &out)
}

fn pipeline<T: Stored, R: Stored>(
    apply: fn(&mut Graph, &mut Program, &Tensor<T>) -> Result<Tensor<R>>,
    mut task: Task,
    program: &mut Program,
) -> Fallible<f64> {
    let image = task.input("image")?;
    let out = apply(&mut task.graph, program, &image)?;
    task.time(program, &out)
}

fn wave(mut task: Task, _: &mut Program) -> Fallible<f64> {
    let shape = task.inputs.tensor("now")?.shape().try_into()?;
    let steps = task.values::<u32>("steps")?[0].try_into()?;
    let wave = match task.values::<u32>("order")?[0] {
        2 => Wave::new::<1>(&mut task.graph, shape, steps, None)?,
        8 => Wave::new::<4>(&mut task.graph, shape, steps, None)?,
        order => return Err(format!("there is no wave of order {order}").into()),
    };
    let mut engine = Engine::compile_with(&task.graph, &wave.program, task.options.clone())?;
    for (name, grid) in [("now", &wave.now), ("before", &wave.before), ("courant", &wave.courant)] {
        engine.write(grid, &task.values(name)?)?;
    }
    task.time_engine(engine, &wave.now)
}

fn matmul(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (a, b) = (task.input::<f32>("a")?, task.input("b")?);
    let b = if task.values::<u32>("transposed")?[0] != 0 { b.permute([1, 0])? } else { b };
    let out = ops::matmul(&mut task.graph, program, &a, &b)?;
    task.time(program, &out)
}

/// NumPy has no `bf16`, so the files hold their bits.
fn matmul_bf16(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (a, b) = (task.input::<u16>("a")?.reinterpret::<bf16>()?, task.values::<u16>("b")?);
    let b = task.graph.constant("b", [4096; 2], &b)?.reinterpret()?;
    let out = ops::matmul(&mut task.graph, program, &a, &b)?;
    task.time(program, &out.reinterpret::<u16>()?)
}

fn matmul_bytes(mut task: Task, program: &mut Program) -> Fallible<f64> {
    let (a, b) = (task.input::<u8>("a")?, task.values::<i8>("b")?);
    let b = task.graph.constant("b", [4096; 2], &b)?;
    let out = ops::matmul_mixed(&mut task.graph, program, &a, &b)?;
    task.time(program, &out)
}

fn encoder(task: Task, _: &mut Program) -> Fallible<f64> {
    let (ids, lengths) = (task.values::<u32>("ids")?, task.values::<u32>("lengths")?);
    let mut encoder = Encoder::new(
        model::Sizes::MINI_LM,
        [lengths.len(), ids.len() / lengths.len()],
        task.options.clone(),
    )?;
    let file = weights::map(str::from_utf8(task.inputs.tensor("weights_path")?.data())?.as_ref())?;
    let (values, shape) =
        (weights::find(&file, &encoder.weights)?, encoder.output.shape().to_vec());
    let first = encoder.run(&values, &ids, &lengths)?.to_vec();
    task.time_calls(&first, &shape, || encoder.run(&values, &ids, &lengths).map(drop))
}

fn measure(job: &Value, task: &Value) -> Fallible<Value> {
    let op = task["op"].as_str().ok_or("a task needs an op")?;
    let file = fs::read(task["inputs"].as_str().ok_or("a task needs inputs")?)?;
    let threads = job["threads"].as_u64().ok_or("a job needs threads")?;
    let seconds = job["seconds"].as_f64().ok_or("a job needs seconds")?;
    let task = Task {
        inputs: SafeTensors::deserialize(&file)?,
        answer: task["answer"].as_str().filter(|_| task["formulation"].is_null()),
        options: Options::default().threads(threads.try_into()?),
        duration: Duration::try_from_secs_f64(seconds)?,
        graph: Graph::new(Target::host()),
        fills: Vec::new(),
    };
    let time = match op {
        "scalar_multiply" => scalar_multiply,
        "gather_last_dim" if task.has_halves() => gather_last_dim::<f16>,
        "gather_last_dim" => gather_last_dim::<f32>,
        "gather_last_dim_grad" if task.has_halves() => gradient::<f16>,
        "gather_last_dim_grad" => gradient::<f32>,
        "gather" => gather,
        "update_add" => update_add,
        "attention" => attention,
        "wave" => wave,
        "matmul" => matmul,
        "matmul_bf16" => matmul_bf16,
        "matmul_bytes" => matmul_bytes,
        "encoder" => encoder,
        "gelu" => rowwise::time_gelu,
        "softmax" => rowwise::time_softmax,
        "layer_norm" => rowwise::time_layer_norm,
        "cross_entropy" => rowwise::time_cross_entropy,
        "blur" => |task: Task<'_>, program: &mut _| filter(Filter::Blur, task, program),
        "unsharp" => |task: Task<'_>, program: &mut _| filter(Filter::Unsharp, task, program),
        "harris" => |task: Task<'_>, program: &mut _| filter(Filter::Harris, task, program),
        "pyramid" => |task: Task<'_>, program: &mut _| pipeline(pyramid::enhance, task, program),
        "camera" => |task: Task<'_>, program: &mut _| pipeline(camera::picture, task, program),
        "recursive" => |task: Task<'_>, program: &mut _| pipeline(recursive::blur, task, program),
        "bilateral" => |task: Task<'_>, program: &mut _| pipeline(bilateral::smooth, task, program),
        _ if op.starts_with("python_") => return Ok(json!({})),
        _ => return Err(format!("there is no op `{op}`").into()),
    };
    Ok(json!({ op: time(task, &mut Program::default())? }))
}

fn main() -> Fallible<()> {
    // `cargo bench` and `cargo test --benches` start every benchmark, and have no job for this one.
    if env::args().any(|argument| argument == "--job-on-stdin") {
        let job: Value = serde_json::from_reader(io::stdin())?;
        let tasks = job["tasks"].as_array().ok_or("a job needs tasks")?;
        let replies = tasks.iter().map(|task| measure(&job, task)).collect::<Fallible<Value>>()?;
        println!("{replies}");
    }
    Ok(())
}
