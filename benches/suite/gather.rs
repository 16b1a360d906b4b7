//! The gather along rows and its gradient.

use tilewright::prelude::*;

use crate::data::{Real, uniform, values};
use crate::harness::{Case, Runner};
use crate::peer::{CHUNK, by_rows_with};

#[derive(Clone, Copy)]
struct Size {
    rows: usize,
    width: usize,
    picks: usize,
}

pub fn cases() -> Vec<Case> {
    let usual = [(64, 512, 256), (4608, 512, 384), (32768, 1024, 1024)].map(|size| ("", size));
    let odd = [
        (20_000, 7, 7),
        (20_000, 100, 100),
        (500, 4099, 4099),
        (1, 1 << 22, 1 << 22),
        (1_000_000, 3, 2),
    ]
    .map(|size| ("odd ", size));
    let both = |(prefix, (rows, width, picks))| {
        let size = Size { rows, width, picks };
        [
            forward::<f32>(prefix, size),
            forward::<f16>(prefix, size),
            gradient::<f32>(prefix, size),
            gradient::<f16>(prefix, size),
        ]
    };
    usual.into_iter().chain(odd).flat_map(both).collect()
}

impl Size {
    fn case<T: Real>(self, prefix: &str, op: &str) -> Case {
        let Self { rows, width, picks } = self;
        let bytes = rows * ((width + picks) * size_of::<T>() + picks * size_of::<i32>());
        Case::new(format!("{prefix}{op} {}, {rows} x {width} x {picks}", T::NAME), bytes)
    }

    fn index(self) -> Vec<i32> {
        uniform(self.rows * self.picks, self.width)
    }

    /// Runs `kernel(input, index, room, out)` on each row, where `room` is that many floats. Rows
    /// of the input begin `pitch` apart.
    fn peer<T: Real>(
        self,
        [in_width, pitch]: [usize; 2],
        out_width: usize,
        room: usize,
        kernel: impl Fn(&[T], &[i32], &mut [f32], &mut [T]) + Send + Sync + 'static,
    ) -> Runner {
        let (input, index) = (values::<T>((self.rows - 1) * pitch + in_width), self.index());
        Runner::peer(vec![T::zeroed(); self.rows * out_width], move |out| {
            by_rows_with(
                out,
                out_width,
                room,
                #[inline(always)]
                |row, room, out| {
                    let index = &index[row * self.picks..][..self.picks];
                    kernel(&input[row * pitch..][..in_width], index, room, out);
                },
            );
        })
    }
}

fn forward<T: Real>(prefix: &str, size @ Size { rows, width, picks }: Size) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            setup.match_intrinsics();
            let (data, index) = (
                setup.input([rows, width], values::<T>(rows * width))?,
                setup.input([rows, picks], size.index())?,
            );
            ops::gather_last_dim(
                &mut setup.graph,
                &mut setup.program,
                &data,
                &index,
                OutOfRange::Error,
            )
        })
    };
    let safe = |data: &[T], index: &[i32], _: &mut [f32], out: &mut [T]| {
        out.iter_mut().zip(index).for_each(|(out, &index)| *out = data[index as usize]);
    };
    // The picks of a single row can be shared between threads too.
    let cut = if rows == 1 { Size { rows: picks / CHUNK, picks: CHUNK, width } } else { size };
    let pitch = if rows == 1 { 0 } else { width };
    let case = size
        .case::<T>(prefix, "gather")
        .with("ours", ours)
        .with("rayon", move || cut.peer([width, pitch], cut.picks, 0, safe));
    #[cfg(target_arch = "x86_64")]
    if crate::intrinsics::available() {
        #[expect(unsafe_code)]
        // SAFETY: the CPU has the features, and `Size::index` stays below the width.
        let unchecked = |data: &[T], index: &[i32], _: &mut [f32], out: &mut [T]| unsafe {
            crate::intrinsics::gather(data, index, out)
        };
        return case
            .with("intrinsics", move || cut.peer([width, pitch], cut.picks, 0, unchecked))
            .with_copy();
    }
    case.with_copy()
}

fn gradient<T: Real>(prefix: &str, size @ Size { rows, width, picks }: Size) -> Case {
    let ours = move || {
        Runner::ours(|setup| {
            setup.match_intrinsics();
            let (grad, index) = (
                setup.input([rows, picks], values::<T>(rows * picks))?,
                setup.input([rows, picks], size.index())?,
            );
            ops::gather_last_dim_grad(
                &mut setup.graph,
                &mut setup.program,
                &grad,
                &index,
                width,
                OutOfRange::Error,
            )
        })
    };
    let safe = |grad: &[T], index: &[i32], room: &mut [f32], out: &mut [T]| {
        T::sum_into(grad, room, out, |grad, sums| {
            grad.iter().zip(index).for_each(|(grad, &at)| sums[at as usize] += grad);
        });
    };
    let halves = usize::from(size_of::<T>() == size_of::<f16>());
    let named_vertex = move || {
        Runner::ours(|setup| {
            setup.match_intrinsics();
            let (grad, index) = (
                setup.input([rows, picks], values::<T>(rows * picks))?,
                setup.input([rows, picks], size.index())?,
            );
            let out = setup.graph.variable("out", [rows, width])?;
            let [grad_out_shape_, grad_in_shape_] =
                [picks, width].map(|len| vec![rows as i32, len as i32]);
            ops::fill(&mut setup.graph, &mut setup.program, &out, T::zeroed())?;
            setup.spread(codelets::FastGatherGradVertex {
                grad_out_: grad.rows(),
                idx_: index.rows(),
                grad_in_: out.rows(),
                grad_out_shape_,
                grad_in_shape_,
            })?;
            Ok(out)
        })
    };
    let case = size
        .case::<T>(prefix, "gradient")
        .with("ours", ours)
        .with("fill and FastGatherGradVertex", named_vertex)
        .with("rayon", move || size.peer([picks; 2], width, halves * (picks + width), safe));
    #[cfg(target_arch = "x86_64")]
    if crate::intrinsics::available() {
        #[expect(unsafe_code)]
        // SAFETY: the CPU has the features, and `Size::index` stays below the width.
        let unchecked = |grad: &[T], index: &[i32], wide: &mut [f32], out: &mut [T]| unsafe {
            crate::intrinsics::scatter(grad, index, wide, out)
        };
        return case
            .with("intrinsics", move || size.peer([picks; 2], width, halves * width, unchecked))
            .with_copy();
    }
    case.with_copy()
}
