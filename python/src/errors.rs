//! Tilewright's errors as Python's.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tilewright::{Error, ErrorKind};

pub fn to_python(error: Error) -> PyErr {
    let message = error.to_string();
    match error.kind() {
        ErrorKind::Invalid | ErrorKind::Race | ErrorKind::Unwritten => {
            PyValueError::new_err(message)
        }
        ErrorKind::Resource => PyMemoryError::new_err(message),
        _ => PyRuntimeError::new_err(message),
    }
}

/// The same kind of error, with the parameter that it is about.
pub fn about(py: Python<'_>, parameter: &str, error: PyErr) -> PyErr {
    let named = PyErr::from_type(error.get_type(py), format!("`{parameter}`: {}", error.value(py)));
    // Some kinds cannot be made from a message alone.
    if !named.is_instance(py, &error.get_type(py)) {
        return about(py, parameter, PyValueError::new_err(error.value(py).to_string()));
    }
    named.set_cause(py, error.cause(py));
    named
}
