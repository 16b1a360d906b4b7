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
    let cases: [(Vec<u8>, &[&str]); 12] = [
        (header(&"[".repeat(50), &[2]), &["too intricate"]),
        (header("'<f4'", &[1; 9000]), &["too intricate"]),
        (Vec::new(), &["bad.npy", "NPY"]),
        (b"1,2,3\n4,5,6\n".into(), &["NPY"]),
        (good[..20].into(), &["truncated", "header"]),
        (good[..good.len() - 1].into(), &["truncated", "24 bytes", "23"]),
        (header("'<f4'", &[1 << 20, 1 << 20]), &["4398046511104 bytes", "16"]),
        (header("'<f4'", &[1 << 40, 1 << 40]), &["overflows"]),
        (npy_bytes("'<f4'", "False", &[1; 33], &[0; 4]), &["at most 32", "33"]),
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
    let tensors =
        [("mask", Dtype::F8_E4M3, &[2][..], &[0; 2][..]), ("w", Dtype::U8, &[4], &[0; 4])];
    folder.safetensors("m.safetensors", &tensors);
    refuse_data(&folder, "m.safetensors:v", &["no tensor `v`", "\n  mask\n  w"]);
    refuse_data(&folder, "m.safetensors", &[":NAME", "\n  mask\n  w"]);
    refuse_data(&folder, "m.safetensors:mask", &["unsupported dtype F8_E4M3"]);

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

#[test]
fn a_download_that_was_appended_to_is_refused() {
    let folder = sample();
    folder.safetensors("m.safetensors", &[("w", Dtype::U8, &[2, 300], &[1; 600])]);
    for name in ["m.safetensors", "data.npy"] {
        let whole = folder.read(name);
        folder.write(name, &[&whole[..whole.len() - 5], &whole].concat());
        refuse_data(&folder, name, &["length disagrees with its header"]);
    }
}

#[test]
fn a_file_with_unknown_contents_is_not_replaced() {
    let (folder, run) = (sample(), "run gather-last-dim data.npy index.npy -o");
    folder.safetensors(
        "m.safetensors",
        &[("w", Dtype::U8, &[1], &[7]), ("b", Dtype::U8, &[1], &[7])],
    );
    let whole = folder.read("m.safetensors");
    let at = whole.windows(2).position(|pair| pair == b"U8").unwrap();
    for damaged in
        [&whole[..whole.len() - 1], &[&whole[..at], b"Q4", &whole[at + 2..]].concat(), b"text"]
    {
        folder.write("m.safetensors", damaged);
        folder.refuse(&format!("{run} m.safetensors:w"), &["cannot be read", "lost"]);
    }
    folder.write("two.npy", &folder.read("data.npy").repeat(2));
    folder.refuse(&format!("{run} two.npy"), &["several arrays"]);
    folder.refuse(&format!("{run} out.npz"), &["only read"]);
}

#[test]
fn likely_causes_are_named() {
    let folder = sample();
    for name in ["m.safetensors", "m.npy", "m.npz"] {
        folder.write(
            name,
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 90868376\n",
        );
        refuse_data(&folder, name, &["Git LFS", "torch.save"]);
    }
    folder.write("halves.npy", &npy_bytes("'<V2'", "False", &[1], &[0; 2]));
    refuse_data(&folder, "halves.npy", &["bf16", ".safetensors"]);
    if std::process::Command::new("mkfifo").arg(folder.path("pipe.npy")).status().is_ok() {
        let output =
            folder.command("run gather-last-dim pipe.npy index.npy -o o.npy").output().unwrap();
        assert!(String::from_utf8(output.stderr).unwrap().contains("what a pipe gives"));
    }
}

#[test]
fn a_misspelt_name_gets_the_nearest_few() {
    let (folder, names) =
        (sample(), Vec::from_iter((0..3000).map(|layer| format!("layer.{layer}.weight"))));
    let tensors = names.iter().map(|name| (name.as_str(), Dtype::U8, &[][..], &[0][..]));
    folder.safetensors("m.safetensors", &Vec::from_iter(tensors));
    let output = folder
        .command("run gather-last-dim m.safetensors:layer.1234.wieght index.npy -o o.npy")
        .output()
        .unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(
        message.lines().count() == 6 && message.lines().nth(1) == Some("  layer.1234.weight"),
        "{message}"
    );
}
