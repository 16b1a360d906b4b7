//! The four scalar multiply vertices.

use rayon::prelude::*;
use tilewright::codelets::{ScalarMultiply2D, ScalarMultiply2DInplace};
use tilewright::prelude::*;

use crate::data::values;
use crate::harness::{Case, Runner};

/// Repeated in place, it neither overflows nor sinks into subnormals.
const SCALE: f32 = -1.0001;
const CHUNK: usize = 1 << 14;

pub fn cases() -> Vec<Case> {
    let mut cases = Vec::new();
    for (size, len) in [("64 Ki", 1 << 16), ("1 Mi", 1 << 20), ("64 Mi", 1 << 26)] {
        cases.push(with_peers(
            Case::new(format!("scalar multiply 1D, {size}"), 4 * len)
                .with("ours", move || flat(len, false)),
            len,
        ));
        let against_1d = |form: &str| Case::new(format!("scalar multiply {form}, {size}"), 4 * len);
        cases.push(
            against_1d("1D in place")
                .with("ours", move || flat(len, true))
                .with("1D", move || flat(len, false)),
        );
        for (form, in_place) in [("2D", false), ("2D in place", true)] {
            let case = against_1d(form).with("ours", move || rows(len / 100, 100, 100, in_place));
            let case =
                case.with("with gaps between rows", move || rows(len / 100, 100, 104, in_place));
            cases.push(case.with("1D", move || flat(len, false).uncompared()));
        }
    }
    cases.push(with_peers(
        Case::new("odd scalar multiply, 4099", 4 * 4099).with("ours", || flat(4099, false)),
        4099,
    ));
    let short_rows =
        Case::new("odd scalar multiply 2D, a million rows of 7, with gaps", 28_000_000);
    cases.push(with_peers(short_rows.with("ours", || rows(1_000_000, 7, 8, false)), 7_000_000));
    cases
}

fn flat(len: usize, in_place: bool) -> Runner {
    Runner::ours(|setup| {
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

fn peer(len: usize, kernel: fn(&[f16], f32, &mut [f16])) -> Runner {
    let x = values::<f16>(len);
    Runner::peer(x.clone(), move |out| {
        out.par_chunks_mut(CHUNK)
            .zip(x.par_chunks(CHUNK))
            .for_each(|(out, x)| kernel(x, SCALE, out))
    })
}

fn with_peers(case: Case, len: usize) -> Case {
    let scalar = |x: &[f16], scale, out: &mut [f16]| {
        out.iter_mut().zip(x).for_each(|(out, x)| *out = f16::from_f32(x.to_f32() * scale))
    };
    let case = case.with("rayon", move || peer(len, scalar));
    #[cfg(target_arch = "x86_64")]
    if crate::intrinsics::available() {
        return case.with("intrinsics", move || peer(len, crate::intrinsics::scale)).with_copy();
    }
    case.with_copy()
}
