//! Bad files and arguments get a message with the cause, and change nothing.

use safetensors::Dtype;

use crate::folder::{Folder, npy_bytes, sample};

#[track_caller]
fn refuse_data(folder: &Folder, data: &str, words: &[&str]) {
    folder.refuse(&format!("run gather-last-dim {data} index.npy -o out.npy"), words);
}

#[test]
fn bad_npy_files() {
    let folder = sample();
    let good = folder.read("data.npy");
    let header = |descr, shape| npy_bytes(descr, "False", shape, &[0; 16]);
    let cases: [(Vec<u8>, &[&str]); 10] = [
        (Vec::new(), &["bad.npy", "NPY"]),
        (b"1,2,3\n4,5,6\n".into(), &["NPY"]),
        (good[..20].into(), &["truncated", "header"]),
        (good[..good.len() - 1].into(), &["truncated", "24 bytes", "23"]),
        (header("'<f4'", &[1 << 20, 1 << 20]), &["4398046511104 bytes", "16"]),
        (header("'<f4'", &[1 << 40, 1 << 40]), &["overflows"]),
        (header("'<f4'", &[1; 33]), &["at most 32", "33"]),
        (header("'<c8'", &[2]), &["unsupported dtype", "<c8", "f32"]),
        (header("'|O'", &[2]), &["unsupported dtype"]),
        (header("[('x', '<f4')]", &[2]), &["unsupported dtype"]),
    ];
    for (bytes, words) in cases {
        folder.write("bad.npy", &bytes);
        refuse_data(&folder, "bad.npy", words);
    }
    refuse_data(&folder, "absent.npy", &["cannot read `absent.npy`"]);
    refuse_data(&folder, "data.csv", &["data.csv", "FILE.npy"]);
}

#[test]
fn bad_safetensors_files() {
    let folder = sample();
    let tensors = [("mask", Dtype::BOOL, &[2][..], &[0; 2][..]), ("w", Dtype::U8, &[4], &[0; 4])];
    folder.safetensors("m.safetensors", &tensors);
    refuse_data(&folder, "m.safetensors:v", &["no tensor `v`", "\n  mask\n  w"]);
    refuse_data(&folder, "m.safetensors", &[":NAME", "\n  mask\n  w"]);
    refuse_data(&folder, "m.safetensors:mask", &["unsupported dtype BOOL"]);

    let good = folder.read("m.safetensors");
    let file = |json: &str| [&(json.len() as u64).to_le_bytes(), json.as_bytes()].concat();
    let cases: [(Vec<u8>, &[&str]); 7] = [
        (Vec::new(), &["truncated"]),
        (good[..20].into(), &["truncated", "header"]),
        (good[..good.len() - 1].into(), &["truncated", "6 bytes", "5"]),
        (vec![0xff; 16], &["18446744073709551615 bytes of header"]),
        (file("{]"), &["header is invalid"]),
        (file(r#"{"w":{"dtype":"U8","shape":[9],"data_offsets":[0,0]}}"#), &["invalid shape"]),
        (
            file(r#"{"w":{"dtype":"U8","shape":[999999999999],"data_offsets":[0,999999999999]}}"#),
            &["999999999999 bytes of data"],
        ),
    ];
    for (bytes, words) in cases {
        folder.write("bad.safetensors", &bytes);
        refuse_data(&folder, "bad.safetensors:w", words);
    }
}

#[test]
fn bad_flags() {
    let folder = sample();
    for (flags, words) in [
        ("--tiles 0", ["1 to 65536", "not 0"]),
        ("--tiles 99999999999", ["1 to 65536", "99999999999"]),
        ("--threads 0", ["1 to 1024", "not 0"]),
        ("--threads 1000000", ["1 to 1024", "1000000"]),
        ("--simd mmx", ["mmx", "baseline"]),
        ("--out-of-range mirror", ["mirror", "from-end"]),
    ] {
        folder.refuse(&format!("run gather-last-dim data.npy index.npy -o o.npy {flags}"), &words);
    }
    folder.refuse("run gather-last-dim data.npy index.npy", &["-o OUT"]);
    folder.refuse("run gather data.npy index.npy --axis -3 -o o.npy", &["axis -3", "rank 2"]);
    folder.refuse("run gather-slices data.npy index.npy --sizes 1,x -o o.npy", &["--sizes", "1,x"]);
    let grad = "run gather-last-dim-grad index.npy index.npy -o o.npy --width";
    folder.refuse(&format!("{grad} {}", u64::MAX), &["overflows"]);
    folder.refuse(&format!("{grad} {}", 1_u64 << 55), &["memory"]);
}

#[test]
fn operands_of_the_wrong_type() {
    let folder = sample();
    folder.refuse("run gather-last-dim data.npy data.npy -o o.npy", &["INDEX", "integers", "f32"]);
    folder
        .refuse("run update-add data.npy index.npy index.npy -o o.npy", &["UPDATES", "f32", "i32"]);

    folder.npy("low.npy", "|i1", &[1], &[-1_i8]);
    folder.npy("high.npy", "<u8", &[1], &[u64::MAX]);
    let run = "run sequence-slice data.npy data.npy low.npy high.npy high.npy -o o.npy";
    folder.refuse(run, &["-1", "18446744073709551615"]);
}

#[test]
fn no_file_is_lost() {
    let folder = sample();
    let run = "run gather-last-dim data.npy index.npy -o";
    folder.safetensors("model.safetensors", &[("bias", Dtype::U8, &[1], &[7])]);
    folder.refuse(&format!("{run} model.safetensors:weight"), &["`bias`", "lost"]);
    folder.succeed(&format!("{run} model.safetensors:bias"));
    folder.refuse(&format!("{run} absent/out.npy"), &["cannot write `absent/out.npy`"]);
    std::fs::create_dir(folder.path("folder.npy")).unwrap();
    folder.refuse(&format!("{run} folder.npy"), &["not a regular file"]);

    folder.write("out.npy", b"an earlier result");
    folder.npy("index.npy", "<i4", &[2, 1], &[0, 41]);
    folder.refuse(&format!("{run} out.npy"), &["index 41", "size 3"]);
}
