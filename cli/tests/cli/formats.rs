//! The forms that operands and results take.

use bytemuck::cast_slice;
use safetensors::{Dtype, SafeTensors};
use tilewright::bf16;

use crate::folder::{Folder, array, npy_bytes, sample};

#[test]
fn fortran_order_and_big_endian() {
    let folder = Folder::new();
    // The element at [i, j, k] is 100 * i + 10 * j + k.
    let data = [0_i16, 100, 10, 110, 1, 101, 11, 111, 2, 102, 12, 112].map(i16::to_be_bytes);
    folder.write("data.npy", &npy_bytes("'>i2'", "True", &[2, 2, 3], data.as_flattened()));
    let index = [0_u32, 1, 2, 0, 1, 2, 0, 1].map(u32::to_be_bytes);
    folder.write("index.npy", &npy_bytes("'>u4'", "True", &[2, 2, 2], index.as_flattened()));
    assert_eq!(
        folder.run("gather-last-dim data.npy index.npy"),
        array("<i2", &[2, 2, 2], &[0_i16, 1, 12, 10, 101, 102, 110, 111])
    );
}

#[test]
fn scalars_and_empty_tensors() {
    let folder = sample();
    folder.npy("list.npy", "<f8", &[2], &[1.5, 2.5]);
    folder.npy("scalar.npy", "<i8", &[], &[1_i64]);
    folder.npy::<i32>("none.npy", "<i4", &[2, 0], &[]);
    assert_eq!(folder.run("gather list.npy scalar.npy --axis 0"), array("<f8", &[], &[2.5]));
    assert_eq!(folder.run("gather-last-dim data.npy none.npy"), array::<f32>("<f4", &[2, 0], &[]));

    folder.succeed("run gather-last-dim data.npy none.npy -o none.safetensors");
    let again = folder.run("gather-last-dim none.safetensors:result none.npy");
    assert_eq!(again, array::<f32>("<f4", &[2, 0], &[]));
}

#[test]
fn safetensors_in_and_out_with_bf16() {
    let folder = Folder::new();
    let bits = |values: [f32; 3]| values.map(|value| bf16::from_f32(value).to_bits());
    folder.safetensors(
        "a:b.safetensors",
        &[
            ("layer:0.grad", Dtype::BF16, &[3], cast_slice(&bits([1.5, 3., 0.25]))),
            ("index", Dtype::I64, &[3], cast_slice(&[2_i64, 0, 2])),
            ("unused", Dtype::BOOL, &[1], &[1]),
        ],
    );
    let run =
        "run gather-last-dim-grad a:b.safetensors:layer:0.grad a:b.safetensors:index --width 3";
    folder.succeed(&format!("{run} -o out.safetensors:\"sums\""));
    let bytes = folder.read("out.safetensors");
    let sums = SafeTensors::deserialize(&bytes).unwrap().tensor("\"sums\"").unwrap();
    assert_eq!((sums.dtype(), sums.shape()), (Dtype::BF16, &[3][..]));
    assert_eq!(sums.data(), cast_slice::<_, u8>(&bits([3., 0., 1.75])));

    folder.refuse(&format!("{run} -o out.npy"), &["bf16", ".safetensors"]);
}

#[test]
fn an_operand_can_be_replaced_by_the_result() {
    let folder = sample();
    folder.succeed("run gather-last-dim data.npy index.npy -o data.npy");
    folder.npy("index.npy", "<i4", &[2, 1], &[0, 0]);
    assert_eq!(
        folder.run("gather-last-dim data.npy index.npy"),
        array("<f4", &[2, 1], &[3_f32, 4.])
    );
}

#[cfg(unix)]
#[test]
fn permissions_and_links_are_as_after_a_plain_write() {
    use std::fs;
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = sample();
    let mode = |name| fs::metadata(folder.path(name)).unwrap().permissions().mode() & 0o777;
    folder.run("gather-last-dim data.npy index.npy");
    assert_eq!(mode("out.npy"), mode("data.npy"));

    folder.write("private.npy", b"old");
    fs::set_permissions(folder.path("private.npy"), PermissionsExt::from_mode(0o600)).unwrap();
    symlink("private.npy", folder.path("link.npy")).unwrap();
    folder.succeed("run gather-last-dim data.npy index.npy -o link.npy");
    assert_eq!((folder.read("private.npy"), mode("private.npy")), (folder.read("out.npy"), 0o600));
}

#[test]
fn files_as_numpy_and_people_save_them() {
    use std::io::Write;
    use zip::CompressionMethod::{Deflated, Stored};

    let (folder, picked) = (sample(), array("<f4", &[2, 1], &[3_f32, 4.]));
    folder.write("X.NPY", &folder.read("data.npy"));
    folder.write("two.npy", &[folder.read("data.npy"), folder.read("index.npy")].concat());
    folder.safetensors(
        "one.safetensors",
        &[("w", Dtype::F32, &[2, 3], cast_slice(&[1_f32, 2., 3., 4., 5., 6.]))],
    );
    for (name, method, entries) in
        [("one.npz", Stored, &["data.npy"][..]), ("two.npz", Deflated, &["index.npy", "data.npy"])]
    {
        let mut archive = zip::ZipWriter::new(std::fs::File::create(folder.path(name)).unwrap());
        for entry in entries {
            archive
                .start_file(
                    entry,
                    zip::write::SimpleFileOptions::default().compression_method(method),
                )
                .unwrap();
            archive.write_all(&folder.read(entry)).unwrap();
        }
        archive.finish().unwrap();
    }
    for data in
        ["X.NPY", "two.npy", "one.safetensors", "one.npz", "two.npz:data", "two.npz:data.npy"]
    {
        assert_eq!(folder.run(&format!("gather-last-dim {data} two.npz:index")), picked, "{data}");
    }
    let mut damaged = folder.read("one.npz");
    let at = damaged.windows(4).position(|bytes| bytes == 6_f32.to_le_bytes()).unwrap();
    damaged[at] = 1;
    folder.write("one.npz", &damaged);
    folder.refuse("run gather-last-dim one.npz index.npy -o out.npy", &["checksum"]);

    folder.succeed("run gather-last-dim data.npy index.npy -o unnamed.safetensors:");
    assert_eq!(
        SafeTensors::deserialize(&folder.read("unnamed.safetensors")).unwrap().names(),
        ["result"]
    );
}

#[test]
fn a_mask_stays_bool_and_a_scale_may_be_f64() {
    let folder = sample();
    folder.npy("mask.npy", "|b1", &[2, 3], &[0_u8, 0, 1, 0, 1, 1]);
    assert_eq!(folder.run("gather-last-dim mask.npy index.npy"), array("|b1", &[2, 1], &[1_u8, 0]));
    folder.refuse("run gather-last-dim-grad mask.npy index.npy --width 3 -o o.npy", &["bool"]);

    let half = |value| tilewright::f16::from_f32(value).to_bits();
    folder.npy("halves.npy", "<f2", &[1], &[half(3.0)]);
    folder.npy("scale.npy", "<f8", &[], &[0.5]);
    assert_eq!(
        folder.run("scalar-multiply halves.npy scale.npy"),
        array("<f2", &[1], &[half(1.5)])
    );
}

#[cfg(unix)]
#[test]
fn a_dangling_link_is_written_through() {
    let folder = sample();
    std::os::unix::fs::symlink("target.npy", folder.path("out.npy")).unwrap();
    folder.run("gather-last-dim data.npy index.npy");
    assert!(folder.path("out.npy").is_symlink() && folder.path("target.npy").is_file());
}

#[test]
fn a_member_may_be_named_like_a_file() {
    let folder = sample();
    let mut archive = zip::ZipWriter::new(std::fs::File::create(folder.path("x.npz")).unwrap());
    archive.start_file("w.safetensors.npy", zip::write::SimpleFileOptions::default()).unwrap();
    std::io::Write::write_all(&mut archive, &folder.read("data.npy")).unwrap();
    archive.finish().unwrap();
    let picked = folder.run("gather-last-dim x.npz:w.safetensors index.npy");
    assert_eq!(picked, array("<f4", &[2, 1], &[3_f32, 4.]));
}

#[test]
fn a_sharded_model_is_read_through_its_index() {
    let folder = sample();
    folder.safetensors("b.safetensors", &[("w", Dtype::U8, &[2, 3], &[1, 2, 3, 4, 5, 6])]);
    let index = r#"{"metadata": {}, "weight_map": {"v": "a.safetensors", "w": "b.safetensors"}}"#;
    folder.write("m.safetensors.index.json", index.as_bytes());
    let picked = folder.run("gather-last-dim m.safetensors.index.json:w index.npy");
    assert_eq!(picked, array("|u1", &[2, 1], &[3_u8, 4]));
    let run =
        |name| format!("run gather-last-dim m.safetensors.index.json:{name} index.npy -o x.npy");
    folder.refuse(&run("v"), &["a.safetensors"]);
    folder.refuse(&run("x"), &["no tensor `x`"]);
    folder.refuse(
        "run gather-last-dim data.npy index.npy -o m.safetensors.index.json:w",
        &["only read"],
    );
}

#[test]
fn a_replaced_file_keeps_its_metadata() {
    let folder = sample();
    let notes = Some([("format".to_owned(), "pt".to_owned())].into());
    let tensor = safetensors::tensor::TensorView::new(Dtype::U8, vec![2, 3], &[0; 6]).unwrap();
    folder.write("m.safetensors", &safetensors::serialize([("w", tensor)], notes.clone()).unwrap());
    folder.succeed("run gather-last-dim m.safetensors:w index.npy -o m.safetensors:w");
    let (_, contents) = SafeTensors::read_metadata(&folder.read("m.safetensors")).unwrap();
    assert_eq!((contents.metadata(), &contents.info("w").unwrap().shape), (&notes, &vec![2, 1]));
}

#[test]
fn a_header_that_only_numpy_reads_is_refused_as_such() {
    let folder = sample();
    let mut python_2 = npy_bytes("'<f4'", "False", &[44], &[0; 16]);
    let at = python_2.windows(2).position(|bytes| bytes == b"44").unwrap();
    python_2[at + 1] = b'L';
    for bytes in [npy_bytes("'=f4'", "False", &[4], &[0; 16]), python_2] {
        folder.write("old.npy", &bytes);
        folder.refuse("run gather-last-dim old.npy index.npy -o x.npy", &["save it again"]);
    }
}
