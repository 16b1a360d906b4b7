//! The types of arrays' elements.

use std::fmt;

use dlpark::ffi::{DLDataType, DLDataTypeCode};

#[derive(Clone, Copy, PartialEq)]
pub struct Dtype(pub DLDataType);

const KINDS: [(DLDataTypeCode, &str, &str); 5] = [
    (DLDataTypeCode::BFLOAT, "bf", "bfloat"),
    (DLDataTypeCode::FLOAT, "f", "float"),
    (DLDataTypeCode::INT, "i", "int"),
    (DLDataTypeCode::UINT, "u", "uint"),
    (DLDataTypeCode::COMPLEX, "complex", "complex"),
];

impl Dtype {
    pub const BFLOAT16: Self = Self(DLDataType::scalar(DLDataTypeCode::BFLOAT, 16));

    pub fn size(self) -> usize {
        self.0.element_size()
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match KINDS.iter().find(|kind| kind.0 == self.0.code && self.0.lanes == 1) {
            Some((.., name)) => write!(f, "{name}{}", self.0.bits),
            None if self.0.code == DLDataTypeCode::BOOL => f.write_str("bool"),
            None => write!(f, "DLPack's type {} of {} bits", self.0.code.0, self.0.bits),
        }
    }
}

/// A tensor's element as arrays hold it: `[u8; 3]` is `uint8` with a last dimension of 3.
#[derive(Clone)]
pub struct ElementKind {
    pub dtype: Dtype,
    pub inner: Vec<usize>,
    /// In bytes.
    pub size: usize,
    pub align: usize,
}

impl ElementKind {
    /// From its name in Rust. A struct has none.
    pub fn named(name: &str, size: usize, align: usize) -> Option<Self> {
        let mut parts = name.trim_start_matches('[').split("; ");
        let scalar = parts.next()?.rsplit("::").next()?;
        let inner: Vec<usize> =
            parts.map(|len| len.trim_end_matches(']').parse().ok()).collect::<Option<_>>()?;
        let (code, bits) = KINDS
            .iter()
            .find_map(|kind| Some((kind.0, scalar.strip_prefix(kind.1)?.parse().ok()?)))?;
        let dtype = Dtype(DLDataType::scalar(code, bits));
        let inner: Vec<usize> = inner.into_iter().rev().collect();
        (size > 0 && dtype.size() * inner.iter().product::<usize>() == size).then_some(Self {
            dtype,
            inner,
            size,
            align,
        })
    }
}
