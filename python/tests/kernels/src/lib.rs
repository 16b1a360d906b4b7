//! One of each kind of export, for the tests and for `benches/peers`.

use tilewright::{Border, Near, Point, prelude::*};

/// Scales what is below zero.
///
/// It says "so".
#[vertex(each, par)]
fn leaky(slope: f32, x: Input<f32>, out: Output<f32>) {
    *out = if *x > 0.0 { *x } else { slope * x };
}

#[vertex(each, par)]
fn leaky_grad(slope: f32, x: Input<f32>, grad: Input<f32>, grad_x: Output<f32>) {
    *grad_x = if *x > 0.0 { *grad } else { slope * grad };
}

#[vertex(each, par)]
fn diffuse(rate: f32, x: Input<Near<f32, 2>>, out: Output<f32>) {
    *out = x[[0, 0]] + rate * (x[[-1, 0]] + x[[1, 0]] + x[[0, -1]] + x[[0, 1]] - 4.0 * x[[0, 0]]);
}

#[vertex(each, par, instances(<f16>, <bf16>, <f64>, <[u8; 3]>))]
fn duplicate<T: Element>(from: Input<T>, to: Output<T>) {
    *to = *from;
}

#[vertex(each, par)]
fn add_all<const K: usize>(x: [Input<i32>; K], at: Point<1>, out: Output<i32>) {
    *out = x.into_iter().sum::<i32>() + at[0] as i32;
}

#[vertex(each, par, carry(total))]
fn running(x: Input<i64>, total: InOut<i64>, out: Output<i64>) {
    *total += x;
    *out = *total;
}

mod rows {
    use tilewright::prelude::*;

    #[vertex(split(x, out), reduce(total = sum), par)]
    pub fn weigh(
        weights: State<[i32]>,
        x: Input<Rows<i32>>,
        out: Output<[i32]>,
        total: Output<i32>,
    ) -> Result<(), String> {
        for (x, out) in x.iter().zip(&mut *out) {
            if x.len() != weights.len() {
                return Err(format!("{} weights do not suit a row of {}", weights.len(), x.len()));
            }
            *out = x.iter().zip(weights).map(|(x, weight)| x * weight).sum();
        }
        *total = out.iter().sum();
        Ok(())
    }
}

/// Makes a file, and waits for another thread to remove it.
#[vertex(split(x), par)]
fn handshake(path: State<String>, x: InOut<[u8]>) -> std::io::Result<()> {
    std::fs::write(path, "")?;
    for _ in 0..10_000 {
        x[0] = u8::from(!std::fs::exists(path)?);
        std::thread::sleep(std::time::Duration::from_millis(u64::from(1 - x[0])));
    }
    Ok(())
}

/// The edges of `now` stay as they are.
fn heat(
    graph: &mut Graph,
    program: &mut Program,
    steps: usize,
    now: Tensor<f32>,
    spare: Tensor<f32>,
) -> Result<()> {
    let inside = Vec::from_iter(now.shape().iter().map(|&len| 1..len as isize - 1));
    let mut step = Program::default();
    ops::spread(
        graph,
        &mut step,
        "diffuse",
        Diffuse { rate: 0.2, x: now.grid(), out: spare.grid().within(inside)? },
    )?;
    step.push(Program::swap(&now, &spare)?);
    program.push(Program::repeat(steps, step));
    Ok(())
}

/// `builds` is how many graphs this function had built when it built this one.
fn counted<T: ops::Number>(
    graph: &mut Graph,
    program: &mut Program,
    x: Tensor<T>,
    out: Tensor<T>,
    builds: Tensor<u32>,
) -> Result<()> {
    static BUILDS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(0);
    ops::fill(graph, program, &builds, BUILDS.fetch_add(1, std::sync::atomic::Ordering::Relaxed))?;
    let sum = ops::add(graph, program, &x, &x.pad(0, 1, 0, Border::Clamp)?.slice(0, ..x.dim(0)?)?)?;
    program.push(Program::copy(&sum, &out)?);
    Ok(())
}

/// A vertex may have its package's name.
#[vertex(each, par)]
fn kernels(out: Output<f32>) {
    *out = 0.0;
}

tilewright_python::module!(kernels:
    Leaky, LeakyGrad, Diffuse, Duplicate, AddAll<2>, AddAll<3>, Running, rows::Weigh, Handshake,
    /// Some steps of the heat equation.
    fn heat(steps, now, spare),
    fn counted::<f32>(x, out, builds),
    fn counted::<i32>(x, out, builds),
);
