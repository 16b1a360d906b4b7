//! Weights that stay in their file.

use std::error::Error;
use std::fs::File;
use std::path::Path;

use memmap2::Mmap;
use safetensors::{Dtype, SafeTensors};
use tilewright::Tensor;

#[allow(unsafe_code, reason = "there is no safe way to map a file")]
pub fn map(path: &Path) -> std::io::Result<Mmap> {
    // SAFETY: whoever runs this must not change the file meanwhile.
    unsafe { Mmap::map(&File::open(path)?) }
}

/// The values of each weight, in the bytes of a safetensors file.
pub fn find<'a>(
    file: &'a [u8],
    weights: &[(String, Tensor<f32>)],
) -> Result<Vec<&'a [f32]>, Box<dyn Error>> {
    let file = SafeTensors::deserialize(file)?;
    let values = |(name, weight): &(String, Tensor<f32>)| {
        let stored = file.tensor(name)?;
        let (dtype, shape) = (stored.dtype(), stored.shape());
        if (dtype, shape) != (Dtype::F32, weight.shape()) {
            return Err(
                format!("`{name}` is {dtype} {shape:?}, not F32 {:?}", weight.shape()).into()
            );
        }
        Ok(bytemuck::try_cast_slice(stored.data())
            .map_err(|_| format!("`{name}` is not aligned in its file"))?)
    };
    weights.iter().map(values).collect()
}
