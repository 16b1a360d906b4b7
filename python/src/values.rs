//! Python's numbers and lists as the values that vertices take.

use std::any::{Any, TypeId};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tilewright::{Along, Element, bf16, bytes_of, f16};

use crate::dtype::{Dtype, ElementKind};

pub type Value = Box<dyn Any + Send + Sync>;

/// A type that a parameter may have, other than an array.
#[derive(Clone, Copy)]
pub struct ValueKind {
    id: TypeId,
    pub annotation: &'static str,
    pub extract: fn(&Bound<'_, PyAny>) -> PyResult<Value>,
    /// Text that tells its values apart.
    pub key: fn(&Value) -> String,
}

trait FromPython: Sized + std::fmt::Debug + Send + Sync + 'static {
    const ANNOTATION: &str;
    const LIST: &str = "Sequence[Any]";

    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self>;
}

macro_rules! from_python {
    ($($annotation:literal: $($type:ty),* => $convert:expr;)*) => {$($(
        impl FromPython for $type {
            const ANNOTATION: &str = $annotation;
            const LIST: &str = concat!("Sequence[", $annotation, "]");

            fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
                Ok($convert(object.extract()?))
            }
        }
    )*)*};
}

from_python! {
    "float": f32, f64 => std::convert::identity;
    "float": f16, bf16 => Self::from_f64;
    "int": i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => std::convert::identity;
    "bool": bool => std::convert::identity;
    "str": String => std::convert::identity;
}

impl<T: FromPython> FromPython for Vec<T> {
    const ANNOTATION: &str = T::LIST;

    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        object.try_iter()?.map(|item| T::of(&item?)).collect()
    }
}

impl<T: FromPython, const N: usize> FromPython for [T; N] {
    const ANNOTATION: &str = T::LIST;

    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let wrong =
            |all: Vec<T>| PyValueError::new_err(format!("it takes {N} values, not {}", all.len()));
        Vec::of(object)?.try_into().map_err(wrong)
    }
}

impl FromPython for Along {
    const ANNOTATION: &str = r#"int | tuple[int, Literal["forward", "backward"]]"#;

    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let Ok((dim, way)) = object.extract::<(usize, String)>() else {
            return object.extract().map(Along::forward);
        };
        match way.as_str() {
            "forward" => Ok(Along::forward(dim)),
            "backward" => Ok(Along::backward(dim)),
            _ => Err(PyValueError::new_err(format!(
                "the way is 'forward' or 'backward', not {way:?}"
            ))),
        }
    }
}

impl ValueKind {
    fn of<T: FromPython>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            annotation: T::ANNOTATION,
            extract: |object| Ok(Box::new(T::of(object)?)),
            key: |value| format!("{:?}", value.downcast_ref::<T>()),
        }
    }

    fn with_lists<T: FromPython>() -> [Self; 5] {
        [
            Self::of::<T>(),
            Self::of::<Vec<T>>(),
            Self::of::<[T; 2]>(),
            Self::of::<[T; 3]>(),
            Self::of::<[T; 4]>(),
        ]
    }

    pub fn find(id: TypeId) -> Option<Self> {
        macro_rules! all {
            ($($type:ty),*) => { [$(Self::with_lists::<$type>()),*] };
        }
        let plain = all!(
            f16, bf16, f32, f64, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize, bool, String
        );
        plain.into_iter().flatten().chain([Self::of::<Along>()]).find(|kind| kind.id == id)
    }
}

/// The bytes of a number as an element, each of whose parts it fills.
pub fn element_bytes(number: &Bound<'_, PyAny>, kind: &ElementKind) -> PyResult<Vec<u8>> {
    fn bytes<T: FromPython + Element>(number: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
        Ok(bytes_of(&[T::of(number)?]).to_vec())
    }
    let name = Dtype::to_string(&kind.dtype);
    let one = match name.as_str() {
        "float16" => bytes::<f16>,
        "bfloat16" => bytes::<bf16>,
        "float32" => bytes::<f32>,
        "float64" => bytes::<f64>,
        "int8" => bytes::<i8>,
        "int16" => bytes::<i16>,
        "int32" => bytes::<i32>,
        "int64" => bytes::<i64>,
        "uint8" => bytes::<u8>,
        "uint16" => bytes::<u16>,
        "uint32" => bytes::<u32>,
        _ => bytes::<u64>,
    };
    Ok(one(number)?.repeat(kind.inner.iter().product()))
}
