//! Each op's arguments reach the library in the right places and types.

use tilewright::{SimdLevel, f16};

use crate::folder::{Folder, array, sample};

fn halves<const N: usize>(values: [f32; N]) -> [u16; N] {
    values.map(|value| f16::from_f32(value).to_bits())
}

#[test]
fn gathers() {
    let folder = sample();
    let expect = |arguments, shape: &[u64], values: &[f32]| {
        assert_eq!(folder.run(arguments), array("<f4", shape, values), "{arguments}");
    };
    folder.npy("start.npy", "|u1", &[1, 2], &[1_u8, 1]);
    folder.npy("offset.npy", "<u4", &[1], &[1]);
    expect("gather-last-dim data.npy index.npy", &[2, 1], &[3., 4.]);
    expect("gather data.npy index.npy --axis -1", &[2, 2, 1], &[3., 1., 6., 4.]);
    expect("gather data.npy offset.npy --axis 0", &[1, 3], &[4., 5., 6.]);
    expect("gather-slices data.npy start.npy --sizes 1,2", &[1, 1, 2], &[5., 6.]);
    expect("dynamic-slice data.npy offset.npy --dims 1 --sizes 2", &[2, 2], &[2., 3., 5., 6.]);
    expect(
        "gather-xla data.npy start.npy --index-vector-dim 1 --offset-dims= --sizes 1,1 \
         --collapsed-dims 0,1 --start-index-map 0,1",
        &[1],
        &[5.],
    );
    expect(
        "gather-xla data.npy index.npy --index-vector-dim 1 --offset-dims 0 --sizes 2,1 \
         --collapsed-dims 1 --start-index-map 1",
        &[2, 2],
        &[3., 1., 6., 4.],
    );
}

#[test]
fn updates_go_to_the_output_and_leave_their_operand() {
    let folder = sample();
    let before = folder.read("data.npy");
    let expect = |arguments, values: [f32; 6]| {
        assert_eq!(folder.run(arguments), array("<f4", &[2, 3], &values), "{arguments}");
    };
    folder.npy("row.npy", "<f4", &[1, 3], &[10_f32, 20., 30.]);
    folder.npy("one.npy", "<i2", &[1], &[1_i16]);
    folder.npy("zero.npy", "<u8", &[1], &[0_u64]);
    expect("update-add data.npy one.npy row.npy", [1., 2., 3., 14., 25., 36.]);
    expect("dynamic-update data.npy row.npy one.npy --dims 0", [1., 2., 3., 10., 20., 30.]);
    expect("sequence-slice row.npy data.npy one.npy zero.npy one.npy", [1., 2., 3., 10., 20., 30.]);
    expect(
        "sequence-slice row.npy data.npy one.npy zero.npy one.npy --zero-unused",
        [0., 0., 0., 10., 20., 30.],
    );
    assert_eq!(folder.read("data.npy"), before);
}

#[test]
fn sums_use_the_operands_arithmetic() {
    fn check<T: bytemuck::Pod>(descr: &str, [a, b, sum]: [T; 3]) {
        let folder = Folder::new();
        folder.npy("grad.npy", descr, &[2], &[a, b]);
        folder.npy("index.npy", "<i4", &[2], &[1, 1]);
        let sums = folder.run("gather-last-dim-grad grad.npy index.npy --width 2");
        assert_eq!(sums, array(descr, &[2], &[T::zeroed(), sum]));
    }
    check("<f2", halves([1.5, -4., -2.5]));
    check("<f4", [1.5_f32, -4., -2.5]);
    check("<f8", [1.5_f64, -4., -2.5]);
    check("|i1", [127_i8, 2, -127]);
    check("<i2", [-3_i16, 1, -2]);
    check("<u4", [u32::MAX, 2, 1]);
    check("<i8", [-3_i64 << 40, 1 << 40, -2 << 40]);
}

#[test]
fn scalar_multiply_takes_either_order_but_not_in_place() {
    let folder = sample();
    folder.npy("x.npy", "<f2", &[3], &halves([1., -2., 8.]));
    folder.npy("s.npy", "<f4", &[], &[0.5_f32]);
    for operands in ["x.npy s.npy", "s.npy x.npy", "x.npy s.npy --in-place"] {
        let product = folder.run(&format!("scalar-multiply {operands}"));
        assert_eq!(product, array("<f2", &[3], &halves([0.5, -1., 4.])));
    }
    folder.refuse("run scalar-multiply s.npy x.npy --in-place -o o.npy", &["f32 []", "f16 [3]"]);
    folder.refuse("run scalar-multiply x.npy data.npy -o o.npy", &["f16 [3]", "f32 [2, 3]"]);
    folder.refuse("run scalar-multiply x.npy index.npy -o o.npy", &["f16 [3]", "i32 [2, 1]"]);
}

#[test]
fn a_wide_tolerance_rounds_the_scale() {
    let folder = Folder::new();
    folder.npy("x.npy", "<f2", &[], &halves([2000.]));
    folder.npy("s.npy", "<f4", &[], &[1.0004_f32]);
    assert_eq!(folder.run("scalar-multiply x.npy s.npy"), array("<f2", &[], &halves([2001.])));
    let rounded = folder.run("scalar-multiply x.npy s.npy --tolerance 0.01");
    assert_eq!(rounded, array("<f2", &[], &halves([2000.])));
}

#[test]
fn indices_of_every_type_keep_their_value() {
    let folder = Folder::new();
    folder.npy("data.npy", "|u1", &[7], &[0_u8, 1, 2, 3, 4, 5, 6]);
    for size in [1, 2, 4, 8] {
        // All ones: -1, or the type's largest value.
        for (kind, value) in [('i', -1), ('u', (1_i128 << (8 * size)) - 1)] {
            folder.npy("index.npy", &format!("<{kind}{size}"), &[1], &vec![0xff_u8; size]);
            let wrapped = folder.run("gather-last-dim data.npy index.npy --out-of-range wrap");
            assert_eq!(wrapped, array("|u1", &[1], &[value.rem_euclid(7) as u8]));
            let message = format!("index {value} ");
            folder.refuse("run gather-last-dim data.npy index.npy -o out.npy", &[&message]);
        }
    }
}

#[test]
fn settings_do_not_change_the_result() {
    let folder = sample();
    for (level, tiles) in SimdLevel::available().into_iter().zip([1, 7, 1472]) {
        let flags = format!("--simd {level} --tiles {tiles} --threads 3");
        let picked = folder.run(&format!("gather-last-dim data.npy index.npy {flags}"));
        assert_eq!(picked, array("<f4", &[2, 1], &[3_f32, 4.]));
    }
}
