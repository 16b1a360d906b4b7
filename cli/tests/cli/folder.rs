//! A scratch folder to run the binary in, and files written without its help.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use bytemuck::{Pod, cast_slice};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::TempDir;

pub struct Folder(TempDir);

/// A C-order array as .npy describes it.
#[derive(Debug, PartialEq)]
pub struct Array {
    descr: String,
    shape: Vec<u64>,
    data: Vec<u8>,
}

pub fn array<T: Pod>(descr: &str, shape: &[u64], values: &[T]) -> Array {
    Array { descr: format!("'{descr}'"), shape: shape.into(), data: cast_slice(values).into() }
}

pub fn npy_bytes(descr: &str, fortran_order: &str, shape: &[u64], data: &[u8]) -> Vec<u8> {
    let shape: String = shape.iter().map(|dim| format!("{dim},")).collect();
    let header =
        format!("{{'descr': {descr}, 'fortran_order': {fortran_order}, 'shape': ({shape})}}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn npy<T: Pod>(&self, name: &str, descr: &str, shape: &[u64], values: &[T]) {
        self.write(name, &npy_bytes(&format!("'{descr}'"), "False", shape, cast_slice(values)));
    }

    pub fn safetensors(&self, name: &str, tensors: &[(&str, Dtype, &[usize], &[u8])]) {
        let views = tensors.iter().map(|&(name, dtype, shape, data)| {
            (name, TensorView::new(dtype, shape.into(), data).unwrap())
        });
        self.write(name, &safetensors::serialize(views, None).unwrap());
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilewright"));
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    /// The standard output of a command that must succeed, and print nothing else.
    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// The result of `tilewright run`.
    #[track_caller]
    pub fn run(&self, arguments: &str) -> Array {
        self.succeed(&format!("run {arguments} -o out.npy"));
        let bytes = self.read("out.npy");
        let mut data = &bytes[..];
        let header = npyz::NpyHeader::from_reader(&mut data).unwrap();
        assert_eq!(header.order(), npyz::Order::C);
        Array { descr: header.dtype().descr(), shape: header.shape().into(), data: data.into() }
    }

    /// Checks that a command fails with all of `words` in its message, and changes no file.
    #[track_caller]
    pub fn refuse(&self, arguments: &str, words: &[&str]) {
        let before = self.contents();
        let output = self.command(arguments).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(matches!(output.status.code(), Some(1 | 2)), "{arguments}: {message}");
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} in: {message}");
        assert!(!message.contains(".rs:"), "{message}");
        assert_eq!(self.contents(), before, "{arguments}");
    }

    fn contents(&self) -> Vec<(PathBuf, Option<Vec<u8>>)> {
        let paths = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().path());
        let mut contents: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).ok())).collect();
        contents.sort();
        contents
    }
}

/// A folder with `data.npy`, `[[1, 2, 3], [4, 5, 6]]` in `f32`, and `index.npy`, `[[2], [0]]`.
pub fn sample() -> Folder {
    let folder = Folder::new();
    folder.npy("data.npy", "<f4", &[2, 3], &[1_f32, 2., 3., 4., 5., 6.]);
    folder.npy("index.npy", "<i4", &[2, 1], &[2, 0]);
    folder
}
