//! Programs that lead a cost model astray: many fields, transposed views, and small steps in a time loop.

use tilewright::{Border, prelude::*};

use crate::Job;
use crate::kernels::*;

type Build = fn(&mut Job) -> Result<()>;

pub(crate) const ALL: [(&str, Build); 13] = [
    ("mean of 27 rolled fields", |job| rolled(job, 1)),
    ("32 turns of that", |job| rolled(job, 32)),
    ("11 x 11 filter as 121 shifted fields", shifted),
    ("blur between transposed views", transposed),
    ("28 stencils of 7 to 14 fields on 256 x 256", many_fields),
    ("32 blurs in a loop", |job| blurs(job, 32, |_, _, _| Ok(()))),
    ("33 blurs in a loop", |job| blurs(job, 33, |_, _, _| Ok(()))),
    ("32 blurs in a sequence", sequence),
    ("32 blurs, each logged by dynamic_update", logged),
    ("32 blurs, each with a histogram of 16", |job| counted(job, 16)),
    ("32 blurs, each with a histogram of 256", |job| counted(job, 256)),
    ("32 pointwise turns on 6007 floats", small_loop),
    ("32 stencils on 38 x 29 x 9", narrow_grid),
];

fn rolled(job: &mut Job, turns: usize) -> Result<()> {
    let (now, next) = (job.variable(&[128; 3])?, job.variable(&[128; 3])?);
    let mut x = Vec::new();
    for at in 0..27 {
        x.push(now.roll(0, at / 9 - 1)?.roll(1, at / 3 % 3 - 1)?.roll(2, at % 3 - 1)?);
    }
    let (x, mut body) = (std::array::from_fn(|at| x[at].clone()), Program::default());
    ops::spread(&mut job.graph, &mut body, "mean", MeanOfSlices::<27> { x, out: next.clone() })?;
    if turns > 1 {
        body.push(Program::swap(&now, &next)?);
    }
    job.program = Program::repeat(turns, body);
    Ok(())
}

fn shifted(job: &mut Job) -> Result<()> {
    let (image, out) = (job.variable(&[1034; 2])?, job.variable(&[1024; 2])?);
    let mut x = Vec::new();
    for at in 0..121 {
        x.push(image.slice(0, at / 11..at / 11 + 1024)?.slice(1, at % 11..at % 11 + 1024)?);
    }
    let x = std::array::from_fn(|at| x[at].clone());
    ops::spread(&mut job.graph, &mut job.program, "filter", MeanOfSlices::<121> { x, out })
}

fn blur<const K: usize>(x: [&Tensor<f32>; K], out: &Tensor<f32>) -> Result<Blur<K>> {
    let u = x[0].pad(0, 1, 1, Border::Clamp)?.rows();
    Ok(Blur { u, x: x.map(Tensor::rows), out: out.rows() })
}

fn transposed(job: &mut Job) -> Result<()> {
    let (x, out) = (job.variable(&[2048; 2])?, job.variable(&[2048; 2])?);
    let blur = blur([&x.permute([1, 0])?], &out.permute([1, 0])?)?;
    ops::spread(&mut job.graph, &mut job.program, "blur", blur)
}

fn many_fields(job: &mut Job) -> Result<()> {
    let shape = [256, 512];
    let mut fields = Vec::new();
    for _ in 0..12 {
        fields.push(job.variable(&shape)?);
    }
    for stage in 0..28 {
        let out = if stage < 27 { job.graph.temporary("t", shape)? } else { job.variable(&shape)? };
        let recent = |at: usize| &fields[fields.len() - 1 - at];
        let Job { graph, program, .. } = job;
        if stage % 2 == 0 {
            ops::spread(graph, program, "stage", blur::<5>(std::array::from_fn(recent), &out)?)?;
        } else {
            ops::spread(graph, program, "stage", blur::<12>(std::array::from_fn(recent), &out)?)?;
        }
        fields.push(out);
    }
    Ok(())
}

/// A blur, what `aside` does with its result, and a swap.
fn turn(
    job: &mut Job,
    aside: impl FnOnce(&mut Graph, &mut Program, &Tensor<f32>) -> Result<()>,
) -> Result<Program> {
    let (now, next) = (job.variable(&[2048; 2])?, job.variable(&[2048; 2])?);
    let mut turn = Program::default();
    ops::spread(&mut job.graph, &mut turn, "blur", blur([&now], &next)?)?;
    aside(&mut job.graph, &mut turn, &next)?;
    turn.push(Program::swap(&now, &next)?);
    Ok(turn)
}

fn blurs(
    job: &mut Job,
    turns: usize,
    aside: impl FnOnce(&mut Graph, &mut Program, &Tensor<f32>) -> Result<()>,
) -> Result<()> {
    job.program = Program::repeat(turns, turn(job, aside)?);
    Ok(())
}

fn small_loop(job: &mut Job) -> Result<()> {
    let (x, state) = (job.variable(&[6007])?, job.variable(&[6007])?);
    let (mean, mut body) = (job.graph.temporary("mean", [6007])?, Program::default());
    let vertex = MeanOfSlices::<2> { x: [x, state.clone()], out: mean.clone() };
    ops::spread(&mut job.graph, &mut body, "mean", vertex)?;
    Relax::op(&mut job.graph, &mut body, &mean, &state)?;
    job.program = Program::repeat(32, body);
    Ok(())
}

fn narrow_grid(job: &mut Job) -> Result<()> {
    let (now, next) = (job.variable(&[38, 29, 9])?, job.variable(&[38, 29, 9])?);
    let (u, mut body) = (now.grid().border(Border::Clamp), Program::default());
    let vertex = StarInSpace { u, x: [now.grid()], out: next.grid() };
    ops::spread(&mut job.graph, &mut body, "stencil", vertex)?;
    body.push(Program::swap(&now, &next)?);
    job.program = Program::repeat(32, body);
    Ok(())
}

fn sequence(job: &mut Job) -> Result<()> {
    job.program = Program::sequence(vec![turn(job, |_, _, _| Ok(()))?; 32]);
    Ok(())
}

fn logged(job: &mut Job) -> Result<()> {
    let (log, step) = (job.variable(&[32])?, job.graph.variable::<u32>("step", [])?);
    let turn = turn(job, |graph, turn, grid| {
        let point = grid.index(700)?.slice(0, 9..10)?;
        ops::dynamic_update(graph, turn, &log, &point, &step, &[0], OutOfRange::Clamp)
    })?;
    job.program = Program::repeat_counted(32, &step, turn)?;
    Ok(())
}

fn counted(job: &mut Job, bins: usize) -> Result<()> {
    blurs(job, 32, |graph, turn, grid| {
        let bins = graph.variable("bins", [bins])?;
        ops::spread(graph, turn, "histogram", Histogram { x: grid.rows(), bins })
    })
}
