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
