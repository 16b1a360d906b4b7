//! NumPy's format.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};

use super::{Header, LIKELY_CAUSES, check_length, remaining};
use crate::dtype::Dtype;

const CODES: [(Dtype, &str); 12] = [
    (Dtype::Bool, "b1"),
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

/// Reads up to the data. As in NumPy, a file to which several arrays were saved gives the first.
pub fn open(file: &mut File) -> Result<Header> {
    let (header, bytes) = read_header(&mut *file)?;
    let held = remaining(file)?;
    check_length(bytes, held, "data")
        .or_else(|error| if has_another_array(file, bytes) { Ok(()) } else { Err(error) })?;
    Ok(header)
}

fn has_another_array(file: &mut File, after: usize) -> bool {
    i64::try_from(after)
        .is_ok_and(|after| file.seek(SeekFrom::Current(after)).is_ok() && read_header(file).is_ok())
}

/// Refuses to write one array over several.
pub fn check_replaceable(path: &Path) -> Result<()> {
    let has_several = File::open(path).is_ok_and(|mut file| {
        read_header(&mut file).is_ok_and(|(_, bytes)| has_another_array(&mut file, bytes))
    });
    ensure!(
        !has_several,
        "the file holds several arrays, which would be lost\nhelp: write to a new file, or remove this one first"
    );
    Ok(())
}

/// Also returns the bytes of data that it claims.
pub fn read_header(file: impl Read) -> Result<(Header, usize)> {
    let mut counted = Limited { file, bytes: 0, brackets: 0 }.take(u64::MAX);
    let header = NpyHeader::from_reader(&mut counted).map_err(|error| match error.kind() {
        ErrorKind::UnexpectedEof => anyhow!("the file is truncated: it ends within its header"),
        ErrorKind::FileTooLarge => anyhow!(
            "unsupported dtype or damaged header: it is too intricate for an array of numbers"
        ),
        // The library reads the magic number and the version, and refuses others, before it reads more.
        _ if counted.get_ref().bytes > 12 => anyhow!(
            "the header is damaged, or in a form that is not supported: {error}\n\
             help: if NumPy reads the file, save it again from there"
        ),
        _ => anyhow!("{error}\n{LIKELY_CAUSES}"),
    })?;
    let (dtype, big_endian) = element(&header.dtype()).with_context(|| {
        let (supported, descr) =
            (CODES.map(|(dtype, _)| dtype.to_string()).join(", "), header.dtype().descr());
        let help = if descr.ends_with("V2'") {
            "\nhelp: NumPy saves bf16 as two nameless bytes; use .safetensors for it"
        } else {
            ""
        };
        format!("unsupported dtype {descr}; the types are {supported}{help}")
    })?;
    let shape: Vec<usize> =
        header.shape().iter().map(|&dim| dim.try_into()).collect::<Result<_, _>>()?;
    let bytes = (shape.iter().try_fold(dtype.size(), |bytes, &dim| bytes.checked_mul(dim)))
        .with_context(|| format!("the size of shape {shape:?} overflows"))?;
    let (fortran_order, data_start) =
        (header.order() == Order::Fortran, u64::MAX - counted.limit());
    Ok((Header { dtype, shape, fortran_order, big_endian, data_start }, bytes))
}

/// Limits a header, which the library parses in a time that is exponential in its depth.
struct Limited<R> {
    file: R,
    bytes: usize,
    brackets: usize,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        /// NumPy's own limit.
        const MOST_BYTES: usize = 10_000;
        /// An array of numbers needs two.
        const MOST_BRACKETS: usize = 8;
        let len = self.file.read(bytes)?;
        self.bytes += len;
        self.brackets += bytes[..len].iter().filter(|byte| b"([{".contains(byte)).count();
        let is_modest = self.bytes <= MOST_BYTES && self.brackets <= MOST_BRACKETS;
        is_modest.then_some(len).ok_or(ErrorKind::FileTooLarge.into())
    }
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
