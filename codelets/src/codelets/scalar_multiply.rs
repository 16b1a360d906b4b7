//! Halves times a float that is known only at run time.

use tilewright_macros::vertex;
use tilewright_math::simd::{self, Float, Simd};
use tilewright_runtime::{InOut, Input, Output, Rows, f16};

/// The scale rounded to a half if that is within tolerance, and otherwise the scale itself.
#[inline(always)]
fn factor(simd: impl Simd, scale: f32, tolerance: f32) -> f32 {
    let rounded = f16::narrow(simd, scale).widen(simd);
    if scale.abs() * tolerance > (rounded - scale).abs() { rounded } else { scale }
}

#[inline(always)]
fn multiply(simd: impl Simd, x: &[f16], out: &mut [f16], factor: f32) {
    simd::map(
        simd,
        x,
        out,
        #[inline(always)]
        |lanes| lanes * factor,
    );
}

#[inline(always)]
fn multiply_in_place(simd: impl Simd, x: &mut [f16], factor: f32) {
    simd::map_in_place(
        simd,
        x,
        #[inline(always)]
        |lanes| lanes * factor,
    );
}

/// `out = in1 * in2`, computed in `f32`. The scale is first rounded to a half if that changes it by
/// less than `tolerance` times its size.
#[vertex(split(in1, out), name = "popops::ScalarMultiply1D<half,float>")]
pub fn scalar_multiply_1d(
    simd: impl Simd,
    in1: Input<[f16]>,
    in2: Input<f32>,
    out: Output<[f16]>,
    tolerance: f32,
) {
    let factor = factor(simd, *in2, tolerance);
    multiply(simd, in1, out, factor);
}

/// [`scalar_multiply_1d()`], in place.
#[vertex(split(in1_out), name = "popops::ScalarMultiply1DInplace<half,float>")]
pub fn scalar_multiply_1d_inplace(
    simd: impl Simd,
    #[field(name = "in1Out")] in1_out: InOut<[f16]>,
    in2: Input<f32>,
    tolerance: f32,
) {
    let factor = factor(simd, *in2, tolerance);
    multiply_in_place(simd, in1_out, factor);
}

/// [`scalar_multiply_1d()`] on ragged rows.
///
/// # Errors
///
/// If a row of `out` is not as long as its row of `in1`.
#[vertex(split(in1, out), name = "popops::ScalarMultiply2D<half,float>")]
pub fn scalar_multiply_2d(
    simd: impl Simd,
    in1: Input<Rows<f16>>,
    in2: Input<f32>,
    out: Output<Rows<f16>>,
    tolerance: f32,
) -> Result<(), String> {
    let factor = factor(simd, *in2, tolerance);
    if let (Some(in1), Some(out)) = (in1.as_flat(), out.as_flat_mut())
        && in1.len() == out.len()
    {
        multiply(simd, in1, out, factor);
        return Ok(());
    }
    for (in1, out) in in1.iter().zip(out) {
        if in1.len() != out.len() {
            return Err(format!(
                "a row of `in1` has {} elements, but its row of `out` has {}",
                in1.len(),
                out.len()
            ));
        }
        multiply(simd, in1, out, factor);
    }
    Ok(())
}

/// [`scalar_multiply_2d()`], in place.
#[vertex(split(in1_out), name = "popops::ScalarMultiply2DInplace<half,float>")]
pub fn scalar_multiply_2d_inplace(
    simd: impl Simd,
    #[field(name = "in1Out")] in1_out: InOut<Rows<f16>>,
    in2: Input<f32>,
    tolerance: f32,
) {
    let factor = factor(simd, *in2, tolerance);
    match in1_out.as_flat_mut() {
        Some(all) => multiply_in_place(simd, all, factor),
        None => {
            for row in in1_out {
                multiply_in_place(simd, row, factor);
            }
        }
    }
}
