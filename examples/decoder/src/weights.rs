//! Weights that stay in their file, or are quantised once for all the graphs.

use std::collections::HashMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use memmap2::Mmap;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use tilewright::{Element, Graph, Tensor, bf16, elements_of};

use crate::blocks::{BLOCK, Block, par_quantise};

pub type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

#[allow(unsafe_code, reason = "there is no safe way to map a file")]
pub fn map(path: &Path) -> std::io::Result<Bytes> {
    // SAFETY: whoever runs this must not change the file meanwhile.
    Ok(Arc::new(unsafe { Mmap::map(&File::open(path)?) }?))
}

/// One tensor of a file.
struct Stored(Bytes, Range<usize>);

impl AsRef<[bf16]> for Stored {
    fn as_ref(&self) -> &[bf16] {
        elements_of(&(*self.0).as_ref()[self.1.clone()]).expect("it was checked when it was found")
    }
}

pub struct Weights {
    file: Bytes,
    header: Metadata,
    /// Where the tensors begin.
    start: usize,
    quantised: HashMap<String, Arc<[Block<BLOCK>]>>,
}

impl Weights {
    pub fn new(file: Bytes) -> Result<Self> {
        let (len, header) = SafeTensors::read_metadata((*file).as_ref())?;
        Ok(Self { file, header, start: size_of::<u64>() + len, quantised: HashMap::new() })
    }

    fn find(&self, name: &str, shape: &[usize]) -> Result<Stored> {
        let info = self.header.info(name).with_context(|| format!("the model has no `{name}`"))?;
        ensure!(
            (info.dtype, &info.shape[..]) == (Dtype::BF16, shape),
            "`{name}` is {} {:?}, not BF16 {shape:?}",
            info.dtype,
            info.shape
        );
        let bytes = self.start + info.data_offsets.0..self.start + info.data_offsets.1;
        elements_of::<bf16>(&(*self.file).as_ref()[bytes.clone()]).context(name.to_owned())?;
        Ok(Stored(self.file.clone(), bytes))
    }

    pub fn halves(&self, graph: &mut Graph, name: &str, shape: &[usize]) -> Result<Tensor<bf16>> {
        Ok(graph.constant_shared(name, shape, self.find(name, shape)?)?)
    }

    pub fn blocks(
        &mut self,
        graph: &mut Graph,
        name: &str,
        [rows, width]: [usize; 2],
    ) -> Result<Tensor<Block<BLOCK>>> {
        ensure!(
            width.is_multiple_of(BLOCK),
            "`{name}` has rows of {width}, not of whole blocks of {BLOCK}"
        );
        if !self.quantised.contains_key(name) {
            let (stored, mut blocks) =
                (self.find(name, &[rows, width])?, vec![Block::zeroed(); rows * width / BLOCK]);
            par_quantise(stored.as_ref().as_chunks().0, &mut blocks)?;
            self.quantised.insert(name.into(), blocks.into());
        }
        Ok(graph.constant_shared(name, [rows, width / BLOCK], self.quantised[name].clone())?)
    }
}
