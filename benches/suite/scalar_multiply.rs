//! The four scalar multiply vertices.

use half::slice::HalfFloatSliceExt;
use rayon::prelude::*;
use tilewright::codelets::{ScalarMultiply2D, ScalarMultiply2DInplace};
use tilewright::prelude::*;
use tilewright::simd::fearless_simd::{Level, dispatch};

use crate::data::values;
use crate::harness::{Case, Runner};
use crate::peer::CHUNK;

/// Repeated in place, it neither overflows nor sinks into subnormals.
const SCALE: f32 = -1.0001;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (size, len) in [("64 Ki", 1 << 16), ("1 Mi", 1 << 20), ("64 Mi", 1 << 26)] {
        for (place, in_place) in [("", false), (" in place", true)] {
            let case = |form| Case::new(format!("scalar multiply {form}{place}, {size}"), 4 * len);
            cases.push(with_peers(
                case("1D").with("ours", move || flat(len, in_place)),
                len,
                in_place,
            ));
            let in_rows = |pitch| move || rows(len / 100, 100, pitch, in_place);
            let case =
                case("2D").with("ours", in_rows(100)).with("with gaps between rows", in_rows(104));
            cases.push(with_peers(case, len / 100 * 100, in_place));
        }
    }
    cases.push(with_peers(
        Case::new("odd scalar multiply, 4099", 4 * 4099).with("ours", || flat(4099, false)),
        4099,
        false,
    ));
    let short_rows =
        Case::new("odd scalar multiply 2D, a million rows of 7, with gaps", 28_000_000);
    cases.push(with_peers(
        short_rows.with("ours", || rows(1_000_000, 7, 8, false)),
        7_000_000,
        false,
    ));
    cases
}

fn flat(len: usize, in_place: bool) -> Runner {
    Runner::ours(|setup| {
        setup.match_intrinsics();
        let (x, scale) = (setup.input([len], values(len))?, setup.input([], vec![SCALE])?);
        let (graph, program) = (&mut setup.graph, &mut setup.program);
        match in_place {
            true => {
                ops::scalar_multiply_in_place(graph, program, &x, &scale, ops::DEFAULT_TOLERANCE)
                    .map(|()| x)
            }
            false => ops::scalar_multiply(graph, program, &x, &scale, ops::DEFAULT_TOLERANCE),
        }
    })
}

/// Rows of `width` that begin `pitch` apart.
fn rows(count: usize, width: usize, pitch: usize, in_place: bool) -> Runner {
    Runner::ours(|setup| {
        setup.match_intrinsics();
        let pad = |row: &[f16]| [row, &vec![f16::ZERO; pitch - width]].concat();
        let padded = values(count * width).chunks(width).flat_map(pad).collect();
        let (x, in2) = (
            setup.input([count, pitch], padded)?.slice(1, ..width)?,
            setup.input([], vec![SCALE])?,
        );
        let tolerance = ops::DEFAULT_TOLERANCE;
        if in_place {
            return setup
                .spread(ScalarMultiply2DInplace { in1_out: x.rows(), in2, tolerance })
                .map(|()| x);
        }
        let out = setup.graph.variable("out", [count, width])?;
        setup
            .spread(ScalarMultiply2D { in1: x.rows(), in2, out: out.rows(), tolerance })
            .map(|()| out)
    })
}

/// `kernel(x, out)` scales `x` into `out`, or `out` in place if there is no `x`.
fn peer(len: usize, in_place: bool, kernel: fn(Option<&[f16]>, f32, &mut [f16])) -> Runner {
    let x = values::<f16>(len);
    Runner::peer(x.clone(), move |out| {
        let chunks = out.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK));
        chunks.for_each(|(out, x)| kernel((!in_place).then_some(x), SCALE, out));
    })
}

/// The best that safe code can do with `half`: its slice conversions, through a small buffer.
fn through_buffer(x: Option<&[f16]>, scale: f32, out: &mut [f16]) {
    const BUFFER: usize = 512;
    let mut singles = [0.0; BUFFER];
    for (at, out) in out.chunks_mut(BUFFER).enumerate() {
        let singles = &mut singles[..out.len()];
        x.map_or(&*out, |x| &x[at * BUFFER..][..out.len()]).convert_to_f32_slice(singles);
        dispatch!(Level::new(), _ => for single in singles.iter_mut() { *single *= scale });
        out.convert_from_f32_slice(singles);
    }
}

fn with_peers(case: Case, len: usize, in_place: bool) -> Case {
    let case = case.with("rayon", move || peer(len, in_place, through_buffer));
    #[cfg(target_arch = "x86_64")]
    if crate::intrinsics::available() {
        return case
            .with("intrinsics", move || peer(len, in_place, crate::intrinsics::scale))
            .with_copy();
    }
    case.with_copy()
}
