//! Kernels on NumPy arrays, which share their memory with PyTorch's tensors. Python allocates each
//! result and passes it in, so nothing is copied.
#![forbid(unsafe_code)]

use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use tilewright::prelude::*;

/// The pattern to copy: a vertex with `par`, and a function that lends it the arrays.
#[vertex(split(x, out), par)]
fn leaky(slope: f32, x: Input<[f32]>, out: Output<[f32]>) {
    for (out, &x) in out.iter_mut().zip(x) {
        *out = if x > 0.0 { x } else { slope * x };
    }
}

#[pyfunction]
fn leaky_relu(
    py: Python<'_>,
    slope: f32,
    x: PyReadonlyArray1<'_, f32>,
    mut out: PyReadwriteArray1<'_, f32>,
) -> PyResult<()> {
    let (x, out) = (x.as_slice()?, out.as_slice_mut()?);
    py.detach(|| par_leaky(slope, x, out)).map_err(to_python)
}

/// A library op needs a graph. Making one for each call costs microseconds, so none is kept.
fn along_rows<T: ops::Number + numpy::Element>(
    py: Python<'_>,
    is_gradient: bool,
    (values, index, mut out): Arrays<'_, T>,
) -> PyResult<()> {
    if !(values.is_c_contiguous() && index.is_c_contiguous() && out.is_c_contiguous()) {
        return Err(PyValueError::new_err("the arrays must be in row-major order"));
    }
    let shapes = [values.shape(), index.shape(), out.shape()].map(|shape| [shape[0], shape[1]]);
    let (values, index, out) = (values.as_slice()?, index.as_slice()?, out.as_slice_mut()?);
    let run = || {
        // Tiles do not decide the threads, and one is the quickest to plan for.
        let (mut graph, mut program) = (Graph::new(Target::new(1, 1)?), Program::default());
        let (x, at) = (graph.variable("values", shapes[0])?, graph.variable("index", shapes[1])?);
        let (width, policy) = (shapes[2][1], OutOfRange::Error);
        let y = match is_gradient {
            false => ops::gather_last_dim(&mut graph, &mut program, &x, &at, policy)?,
            true => ops::gather_last_dim_grad(&mut graph, &mut program, &x, &at, width, policy)?,
        };
        graph.keep(&y)?;
        let mut engine = Engine::compile(&graph, &program)?;
        engine.bind().input(&x, values).input(&at, index).output(&y, out).run()
    };
    py.detach(run).map_err(to_python)
}

/// The values, the indices and the result.
type Arrays<'py, T> =
    (PyReadonlyArray2<'py, T>, PyReadonlyArray2<'py, i64>, PyReadwriteArray2<'py, T>);

#[derive(FromPyObject)]
enum AnyArrays<'py> {
    Single(Arrays<'py, f32>),
    Half(Arrays<'py, f16>),
}

#[pyfunction]
fn gather_rows(py: Python<'_>, is_gradient: bool, arrays: AnyArrays<'_>) -> PyResult<()> {
    match arrays {
        AnyArrays::Single(arrays) => along_rows(py, is_gradient, arrays),
        AnyArrays::Half(arrays) => along_rows(py, is_gradient, arrays),
    }
}

/// Here a vertex can fail only on an index.
fn to_python(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::Run => PyIndexError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

#[pymodule]
mod kernels {
    #[pymodule_export]
    use super::{gather_rows, leaky_relu};
}
