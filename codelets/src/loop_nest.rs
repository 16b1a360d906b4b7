//! Loop nests that follow a view by its strides, where it lies.

use tilewright_runtime::{Element, Graph, Result, Tensor};

/// A view as plain memory and strides.
pub(crate) struct Table<T> {
    pub storage: Tensor<T>,
    pub origin: usize,
    pub strides: Vec<isize>,
}

impl<T: Element> Table<T> {
    /// A view without constant strides becomes its own storage, which the runtime then stages.
    pub fn new(graph: &Graph, view: &Tensor<T>) -> Result<Self> {
        if let Some(view) = graph.strided(view)? {
            return Ok(Self { storage: view.storage, origin: view.origin, strides: view.strides });
        }
        let stride = |dim: usize| view.shape()[dim + 1..].iter().product::<usize>() as isize;
        let strides = (0..view.rank()).map(stride).collect();
        Ok(Self { storage: view.flatten(), origin: 0, strides })
    }
}

/// One loop of a nest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Loop {
    pub len: usize,
    pub stride: isize,
    /// Where the nest's `rooms` say after how many steps it wraps, and the size it wraps around.
    pub wrap: Option<(usize, usize)>,
}

impl Loop {
    pub fn new(len: usize, stride: isize) -> Self {
        Self { len, stride, wrap: None }
    }

    /// The offset of step `at`, and the steps from there that are evenly spaced.
    #[inline(always)]
    fn locate(self, at: usize, rooms: &[u64]) -> (isize, usize) {
        match self.wrap.map(|(slot, size)| (rooms[slot] as usize, size)) {
            Some((room, size)) if at >= room => {
                ((at as isize - size as isize) * self.stride, self.len - at)
            }
            Some((room, _)) => (at as isize * self.stride, self.len.min(room) - at),
            None => (at as isize * self.stride, self.len - at),
        }
    }
}

/// Nested loops over memory, in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LoopNest {
    /// The loops around `line`, innermost first.
    outer: Vec<Loop>,
    line: Loop,
    len: usize,
}

impl LoopNest {
    /// Takes the outermost axis first, and merges axes wherever it can.
    pub fn new(axes: impl IntoIterator<Item = Loop>) -> Self {
        let mut outer: Vec<Loop> = axes.into_iter().filter(|axis| axis.len != 1).collect();
        outer.dedup_by(|inner, outer| {
            let continues = inner.stride.checked_mul(inner.len as isize) == Some(outer.stride);
            let merge = continues && inner.wrap.or(outer.wrap).is_none();
            if merge {
                *outer = Loop::new(outer.len * inner.len, inner.stride);
            }
            merge
        });
        let len = outer.iter().map(|axis| axis.len).product();
        let line = outer.pop().unwrap_or(Loop::new(1, 1));
        outer.reverse();
        Self { outer, line, len }
    }

    #[inline]
    pub fn strided(shape: &[usize], strides: &[isize]) -> Self {
        Self::new(shape.iter().zip(strides).map(|(&len, &stride)| Loop::new(len, stride)))
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The positions after which it starts over, because its outermost loop does not move.
    pub fn period(&self) -> usize {
        match self.outer.last() {
            Some(axis) if axis.stride == 0 => self.len / axis.len,
            _ => self.len,
        }
    }

    /// Whether it is one contiguous run.
    pub fn is_run(&self) -> bool {
        self.outer.is_empty() && self.line == Loop::new(self.len, 1)
    }

    /// The offset of a position, and the positions from there that are evenly spaced.
    #[inline(always)]
    pub fn locate(&self, position: usize, rooms: &[u64]) -> (isize, usize) {
        let (mut rest, at) = divide(position, self.line.len);
        let (mut offset, even) = self.line.locate(at, rooms);
        for axis in &self.outer {
            let at;
            (rest, at) = divide(rest, axis.len);
            offset += axis.locate(at, rooms).0;
        }
        (offset, even)
    }

    /// Fills `out` with what a nest that starts at `table[origin]` meets from `position` on.
    pub fn read<T: Element>(
        &self,
        table: &[T],
        origin: usize,
        rooms: &[u64],
        mut position: usize,
        mut out: &mut [T],
    ) {
        while !out.is_empty() {
            let (offset, even) = self.locate(position, rooms);
            let (first, line);
            (line, out) = out.split_at_mut(even.min(out.len()));
            (first, position) = (origin.wrapping_add_signed(offset), position + line.len());
            match self.line.stride {
                0 => line.fill(table[first]),
                1 => line.copy_from_slice(&table[first..][..line.len()]),
                stride => (0..).zip(line).for_each(|(step, out)| {
                    *out = table[first.wrapping_add_signed(step * stride)];
                }),
            }
        }
    }
}

/// The quotient and the remainder. The outermost loop of a nest never needs the division.
#[inline(always)]
fn divide(value: usize, by: usize) -> (usize, usize) {
    if value < by { (0, value) } else { (value / by, value % by) }
}
