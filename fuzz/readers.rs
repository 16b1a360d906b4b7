//! Any bytes, as a file of each format: it is read whole, or refused.
#![no_main]
#![allow(dead_code, unused_macros, unused_imports, reason = "the command uses the rest")]

#[path = "../cli/src/dtype.rs"]
mod dtype;
#[path = "../cli/src/files/mod.rs"]
mod files;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let folder = tempfile::tempdir().unwrap();
    for (file, name) in [
        ("a.npy", ""),
        ("a.npz", ""),
        ("a.npz", ":x"),
        ("a.safetensors", ""),
        ("a.safetensors", ":x"),
    ] {
        let path = folder.path().join(file);
        std::fs::write(&path, bytes).unwrap();
        let location: files::Location = format!("{}{name}", path.display()).parse().unwrap();
        if let Ok(mut source) = location.open() {
            let files::Header { dtype, shape, .. } = &source.header;
            let len = shape.iter().fold(dtype.size(), |len, &dim| len.saturating_mul(dim));
            let _may_be_damaged = source.read_into(&mut vec![0; len]);
        }
    }
});
