//! What PyTorch's tensors need beyond DLPack.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::array::Array;

/// PyTorch's own functions, which no subclass can replace.
pub struct Torch {
    without_hooks: Py<PyAny>,
    storage: Py<PyAny>,
    data_ptr: Py<PyAny>,
    nbytes: Py<PyAny>,
    increment_version: Py<PyAny>,
}

impl Torch {
    pub fn get(py: Python<'_>) -> PyResult<&'static Self> {
        static TORCH: PyOnceLock<Torch> = PyOnceLock::new();
        TORCH.get_or_try_init(py, || {
            let core = py.import("torch._C")?;
            let method = |class, name| core.getattr(class)?.getattr(name).map(Bound::unbind);
            Ok(Self {
                without_hooks: core.getattr("DisableTorchFunction")?.unbind(),
                storage: method("TensorBase", "untyped_storage")?,
                data_ptr: method("StorageBase", "data_ptr")?,
                nbytes: method("StorageBase", "nbytes")?,
                increment_version: py
                    .import("torch.autograd.graph")?
                    .getattr("increment_version")?
                    .unbind(),
            })
        })
    }

    /// Calls `act` with `__torch_function__` off, so that what PyTorch is asked runs no Python code.
    pub fn without_hooks(
        &self,
        py: Python<'_>,
        act: impl FnOnce() -> PyResult<()>,
    ) -> PyResult<()> {
        let guard = self.without_hooks.bind(py).call0()?;
        guard.call_method0(intern!(py, "__enter__"))?;
        let outcome = act();
        guard.call_method1(intern!(py, "__exit__"), (py.None(), py.None(), py.None()))?;
        outcome
    }

    pub fn check_storage(&self, tensor: &Bound<'_, PyAny>, array: &Array) -> PyResult<()> {
        let py = tensor.py();
        let storage = self.storage.bind(py).call1((tensor,))?;
        let start: usize = self.data_ptr.bind(py).call1((&storage,))?.extract()?;
        let len: usize = self.nbytes.bind(py).call1((&storage,))?.extract()?;
        let problem = match array.elements.bounds() {
            Some(bytes) if bytes.is_empty() => return Ok(()),
            // The tensors that tracing makes have a size, but no memory.
            _ if start == 0 && len > 0 => "its elements are not in memory",
            Some(bytes) if start <= bytes.start && bytes.end - start <= len => return Ok(()),
            _ => "it lies outside its storage, which may have been resized",
        };
        Err(PyValueError::new_err(problem))
    }

    /// A gradient that needs the tensor's old values is then an error.
    pub fn note_written(&self, tensor: &Bound<'_, PyAny>) -> PyResult<()> {
        self.increment_version.bind(tensor.py()).call1((tensor,)).map(drop)
    }
}

/// PyTorch's quickest export makes none of these checks.
pub fn check_plain(tensor: &Bound<'_, PyAny>) -> PyResult<()> {
    let py = tensor.py();
    let problem = if !tensor.getattr(intern!(py, "is_cpu"))?.is_truthy()? {
        format!("it must be on the CPU, not on {}", tensor.getattr("device")?)
    } else if tensor.getattr(intern!(py, "requires_grad"))?.is_truthy()? {
        "it requires a gradient, which would be lost; detach it, or use `torch_op`".into()
    } else if tensor.call_method0(intern!(py, "is_neg"))?.is_truthy()? {
        "it is a negated view; call `resolve_neg` on it".into()
    } else {
        return Ok(());
    };
    Err(PyValueError::new_err(problem))
}
