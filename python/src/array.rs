//! An array of Python's, by DLPack.
//!
//! Its producer promises that the memory stays valid until it is given back. PyTorch does not keep that promise
//! for a tensor whose storage has been resized, so [`crate::torch`] checks its tensors against their storage.

use std::sync::OnceLock;

use dlpark::DlpackFlags;
use dlpark::ffi::DLDeviceType;
use dlpark::python::{ImportRequest, ImportedDlpack};
use pyo3::exceptions::{PyBufferError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{ffi, intern};
use tilewright::__private::ForeignArray;

use crate::dtype::Dtype;
use crate::torch;

/// Who made an array. Importing any but NumPy's may run Python code that resizes another, so NumPy's go last.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Producer {
    Stranger,
    NumPy,
    PyTorch,
}

impl Producer {
    pub fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let kind = object.get_type();
        static NDARRAY: OnceLock<usize> = OnceLock::new();
        let address = kind.as_type_ptr() as usize;
        // SAFETY: it is a live type object.
        let is_static =
            unsafe { ffi::PyType_HasFeature(kind.as_type_ptr(), ffi::Py_TPFLAGS_HEAPTYPE) } == 0;
        if NDARRAY.get() == Some(&address) {
            return Ok(Self::NumPy);
        } else if is_static && kind.fully_qualified_name()? == "numpy.ndarray" {
            NDARRAY.get_or_init(|| address);
            return Ok(Self::NumPy);
        }
        let is_torch = kind.hasattr(intern!(object.py(), "untyped_storage"))?;
        Ok(if is_torch { Self::PyTorch } else { Self::Stranger })
    }
}

pub struct Array {
    _owner: ImportedDlpack,
    pub dtype: Dtype,
    /// They are valid while this lives.
    pub elements: ForeignArray,
    pub is_writable: bool,
}

impl Array {
    pub fn import(object: &Bound<'_, PyAny>, producer: Producer) -> PyResult<Self> {
        let py = object.py();
        if !object.get_type().hasattr(intern!(py, "__dlpack__"))? {
            let kind = object.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "it takes an array with `__dlpack__`, not a {kind}"
            )));
        }
        if producer == Producer::PyTorch {
            torch::check_plain(object)?;
        }
        let request = ImportRequest::new(object.as_borrowed())?;
        if let Ok(device) = request.device() {
            check_device(device.device_type)?;
        }
        Ok(match request.import(None, None) {
            Ok(owner) => Self::of(owner, object, producer)?,
            // DLPack has `bfloat16`, but NumPy does not know that it is what `ml_dtypes` means.
            Err(_)
                if object.getattr("dtype").is_ok_and(|dtype| dtype.to_string() == "bfloat16") =>
            {
                let bits = object.call_method1("view", ("uint16",))?;
                let array = Self::of(
                    ImportRequest::new(bits.as_borrowed())?.import(None, None)?,
                    &bits,
                    producer,
                )?;
                if array.elements.size != size_of::<u16>() {
                    return Err(PyTypeError::new_err("its `bfloat16` elements are not two bytes"));
                }
                Self { dtype: Dtype::BFLOAT16, ..array }
            }
            Err(error) if error.is_instance_of::<PyBufferError>(py) => {
                return Err(PyTypeError::new_err(error.value(py).to_string()));
            }
            Err(error) => return Err(error),
        })
    }

    fn of(owner: ImportedDlpack, object: &Bound<'_, PyAny>, producer: Producer) -> PyResult<Self> {
        let invalid = |error: dlpark::tensor::Error| PyValueError::new_err(error.to_string());
        let tensor = owner.validate().map_err(invalid)?;
        check_device(tensor.device().device_type)?;
        let (dtype, size) = (Dtype(tensor.dtype()), tensor.dtype().element_size());
        let first =
            tensor.data_ptr().cast::<u8>().cast_mut().wrapping_add(tensor.byte_offset() as usize);
        let shape: Vec<usize> = tensor.shape().iter().map(|&len| len as usize).collect();
        let mut strides = Vec::with_capacity(shape.len());
        for (&len, &stride) in shape.iter().zip(&*tensor.strides_or_compact().map_err(invalid)?) {
            strides.push(if len > 1 { (stride as isize).saturating_mul(size as isize) } else { 0 });
        }
        let elements = ForeignArray { first, size, shape, strides };
        if elements.bounds().is_none() || (first.is_null() && elements.count() > 0) {
            return Err(PyValueError::new_err("its elements are not in memory"));
        }
        // The older protocol cannot say that an array is read-only, and JAX does not say so in either.
        let may_be_written = producer != Producer::Stranger
            || (matches!(owner, ImportedDlpack::Versioned(_))
                && !object.get_type().module()?.to_cow()?.starts_with("jax"));
        let is_writable = may_be_written
            && !owner.flags().intersects(DlpackFlags::READ_ONLY | DlpackFlags::IS_COPIED);
        Ok(Self { _owner: owner, dtype, elements, is_writable })
    }
}

fn check_device(device: DLDeviceType) -> PyResult<()> {
    match device {
        DLDeviceType::CPU => Ok(()),
        other => Err(PyValueError::new_err(format!(
            "it must be on the CPU, not on DLPack's device {}",
            other.0
        ))),
    }
}
