//! NumPy's format.

use std::fs::File;
use std::io::{ErrorKind, Seek, Write};

use anyhow::{Context, Result, anyhow};
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};

use super::{Header, check_remaining};
use crate::dtype::Dtype;

const CODES: [(Dtype, &str); 11] = [
    (Dtype::F16, "f2"),
    (Dtype::F32, "f4"),
    (Dtype::F64, "f8"),
    (Dtype::I8, "i1"),
    (Dtype::I16, "i2"),
    (Dtype::I32, "i4"),
    (Dtype::I64, "i8"),
    (Dtype::U8, "u1"),
    (Dtype::U16, "u2"),
    (Dtype::U32, "u4"),
    (Dtype::U64, "u8"),
];

pub fn read_header(file: &mut File) -> Result<Header> {
    let header = NpyHeader::from_reader(&mut *file).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("the file is truncated: it ends within its header"),
        _ => error.into(),
    })?;
    let (dtype, big_endian) = element(&header.dtype()).with_context(|| {
        let supported = CODES.map(|(dtype, _)| dtype.to_string()).join(", ");
        format!("unsupported dtype {}; the types are {supported}", header.dtype().descr())
    })?;
    let shape: Vec<usize> =
        header.shape().iter().map(|&dim| dim.try_into()).collect::<Result<_, _>>()?;
    let bytes = (shape.iter().try_fold(dtype.size(), |bytes, &dim| bytes.checked_mul(dim)))
        .with_context(|| format!("the size of shape {shape:?} overflows"))?;
    check_remaining(file, bytes, "data")?;
    let (fortran_order, data_start) = (header.order() == Order::Fortran, file.stream_position()?);
    Ok(Header { dtype, shape, fortran_order, big_endian, data_start })
}

/// The type, and whether it is big-endian.
fn element(dtype: &DType) -> Option<(Dtype, bool)> {
    let DType::Plain(plain) = dtype else { return None };
    let code = format!("{}{}", plain.type_char(), plain.size_field());
    let &(dtype, _) = CODES.iter().find(|entry| entry.1 == code)?;
    Some((dtype, plain.endianness() == Endianness::Big))
}

pub fn write(file: &mut File, dtype: Dtype, shape: &[usize], data: &[u8]) -> Result<()> {
    let (_, code) = CODES.iter().find(|entry| entry.0 == dtype).with_context(|| {
        format!(".npy has no {dtype}\nhelp: write the result to FILE.safetensors:NAME")
    })?;
    let byte_order = if dtype.size() == 1 { '|' } else { '<' };
    let shape: Vec<u64> = shape.iter().map(|&dim| dim as u64).collect();
    WriteOptions::new_header_only()
        .dtype(DType::Plain(format!("{byte_order}{code}").parse()?))
        .shape(&shape)
        .writer(file)
        .write_header_only()?
        .write_all(data)?;
    Ok(())
}
