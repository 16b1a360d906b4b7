//! What `tilewright bench` measures.
//!
//! Ops that only move data run on `u32` and `i64`, the instances that `tilewright run` also uses.

use tilewright::prelude::*;

/// The length of every row.
const WIDTH: usize = 1024;
const POLICY: OutOfRange = OutOfRange::Error;

pub struct Case {
    pub op: &'static str,
    pub form: &'static str,
    build: fn(&mut Workload) -> Result<()>,
}

const fn case(
    op: &'static str,
    form: &'static str,
    build: fn(&mut Workload) -> Result<()>,
) -> Case {
    Case { op, form, build }
}

pub static CASES: [Case; 15] = [
    case("scalar-multiply", "ScalarMultiply1D", |work| work.scale(WIDTH, false)),
    case("scalar-multiply", "ScalarMultiply1DInplace", |work| work.scale(WIDTH, true)),
    case("scalar-multiply", "ScalarMultiply2D", |work| work.scale(WIDTH - 32, false)),
    case("scalar-multiply", "ScalarMultiply2DInplace", |work| work.scale(WIDTH - 32, true)),
    case("gather-last-dim", "FastGatherVertex<float,int>", |work| work.pick(1_f32)),
    case("gather-last-dim", "FastGatherVertex<half,int>", |work| work.pick(f16::ONE)),
    case("gather-last-dim-grad", "f32 rows", |work| work.scatter(1_f32)),
    case("gather-last-dim-grad", "f16 rows", |work| work.scatter(f16::ONE)),
    case("gather", "random rows", Workload::gather),
    case("gather-slices", "random pairs of rows", Workload::gather_slices),
    case("gather-xla", "random rows", Workload::gather_xla),
    case("update-add", "random rows of f32", Workload::update_add),
    case("dynamic-slice", "half of the rows", Workload::dynamic_slice),
    case("dynamic-update", "half of the rows", Workload::dynamic_update),
    case("sequence-slice", "runs of 4 rows", Workload::sequence_slice),
];

pub fn op_names() -> Vec<&'static str> {
    let mut names: Vec<_> = CASES.iter().map(|case| case.op).collect();
    names.dedup();
    names
}

impl Case {
    /// An engine that moves about `bytes` in a run, and exactly how many it reads and writes.
    pub fn prepare(&self, bytes: usize, options: Options) -> Result<(Engine, usize)> {
        let mut work = Workload {
            graph: Graph::new(Target::host()),
            program: Program::default(),
            fills: Vec::new(),
            bytes,
        };
        (self.build)(&mut work)?;
        let mut engine = Engine::compile_with(&work.graph, &work.program, options)?;
        work.fills.iter().try_for_each(|fill| fill(&mut engine))?;
        Ok((engine, work.bytes))
    }
}

type Fill = Box<dyn Fn(&mut Engine) -> Result<()>>;

struct Workload {
    graph: Graph,
    program: Program,
    fills: Vec<Fill>,
    /// What a run reads and writes: a goal, until [`Self::rows`] settles it.
    bytes: usize,
}

impl Workload {
    /// The number of rows to work on, if each costs this many bytes.
    fn rows(&mut self, row_bytes: usize) -> usize {
        let rows = self.bytes.div_ceil(row_bytes);
        self.bytes = rows * row_bytes;
        rows
    }

    /// A variable whose elements are `value(position)`.
    fn input<T: Element>(
        &mut self,
        shape: &[usize],
        value: impl Fn(usize) -> T + 'static,
    ) -> Result<Tensor<T>> {
        let tensor = self.graph.variable("input", shape)?;
        let filled = tensor.clone();
        self.fills.push(Box::new(move |engine| {
            let elements = engine.slice_mut(&filled)?.iter_mut();
            elements.enumerate().for_each(|(at, element)| *element = value(at));
            Ok(())
        }));
        Ok(tensor)
    }

    fn table(&mut self, rows: usize) -> Result<Tensor<u32>> {
        self.input(&[rows, WIDTH], |at| at as u32)
    }

    fn random_rows(&mut self, shape: &[usize], bound: usize) -> Result<Tensor<i64>> {
        self.input(shape, move |at| random(at, bound) as i64)
    }

    /// Rows that are `used` only in part lie apart, which calls for the 2D vertices.
    fn scale(&mut self, used: usize, in_place: bool) -> Result<()> {
        let rows = self.rows(2 * used * size_of::<f16>());
        let halves = self.input(&[rows, WIDTH], |_| f16::PI)?.slice(1, ..used)?;
        let scale = self.input(&[], |_| -1.0)?;
        let (graph, program, tolerance) =
            (&mut self.graph, &mut self.program, ops::DEFAULT_TOLERANCE);
        if in_place {
            return ops::scalar_multiply_in_place(graph, program, &halves, &scale, tolerance);
        }
        let out = ops::scalar_multiply(graph, program, &halves, &scale, tolerance)?;
        graph.keep(&out)
    }

    fn values_and_picks<T: Element>(&mut self, value: T) -> Result<(Tensor<T>, Tensor<i32>)> {
        let shape = [self.rows(WIDTH * (2 * size_of::<T>() + size_of::<i32>())), WIDTH];
        Ok((
            self.input(&shape, move |_| value)?,
            self.input(&shape, |at| random(at, WIDTH) as i32)?,
        ))
    }

    fn pick<T: Element>(&mut self, value: T) -> Result<()> {
        let (data, index) = self.values_and_picks(value)?;
        let out = ops::gather_last_dim(&mut self.graph, &mut self.program, &data, &index, POLICY)?;
        self.graph.keep(&out)
    }

    fn scatter<T: ops::Number>(&mut self, value: T) -> Result<()> {
        let (grad, index) = self.values_and_picks(value)?;
        let Self { graph, program, .. } = self;
        let out = ops::gather_last_dim_grad(graph, program, &grad, &index, WIDTH, POLICY)?;
        graph.keep(&out)
    }

    /// The number of table rows to move, if each is read or written this many times.
    fn table_rows(&mut self, touches: usize) -> usize {
        self.rows(touches * WIDTH * size_of::<u32>())
    }

    fn gather(&mut self) -> Result<()> {
        let rows = self.table_rows(2);
        let (table, index) = (self.table(2 * rows)?, self.random_rows(&[rows], 2 * rows)?);
        let out = ops::gather(&mut self.graph, &mut self.program, &table, &index, 0, POLICY)?;
        self.graph.keep(&out)
    }

    fn gather_slices(&mut self) -> Result<()> {
        let pairs = self.table_rows(2 * 2);
        let (table, index) =
            (self.table(4 * pairs)?, self.random_rows(&[pairs, 1], 4 * pairs - 1)?);
        let Self { graph, program, .. } = self;
        let out = ops::gather_slices(graph, program, &table, &index, &[2], POLICY)?;
        graph.keep(&out)
    }

    fn gather_xla(&mut self) -> Result<()> {
        let rows = self.table_rows(2);
        let (table, index) = (self.table(2 * rows)?, self.random_rows(&[rows], 2 * rows)?);
        let dims = ops::GatherDims::new(1)
            .offset_dims([1])
            .sizes([1, WIDTH])
            .collapsed_dims([0])
            .start_index_map([0]);
        let Self { graph, program, .. } = self;
        let out = ops::gather_xla(graph, program, &table, &index, &dims, POLICY)?;
        graph.keep(&out)
    }

    fn update_add(&mut self) -> Result<()> {
        let rows = self.table_rows(3);
        let base = self.input(&[2 * rows, WIDTH], |_| 1_f32)?;
        let updates = self.input(&[rows, WIDTH], |_| 1_f32)?;
        let index = self.random_rows(&[rows], 2 * rows)?;
        ops::update_add(&mut self.graph, &mut self.program, &base, &index, &updates, POLICY)
    }

    fn dynamic_slice(&mut self) -> Result<()> {
        let rows = self.table_rows(2);
        let (table, offset) = (self.table(2 * rows)?, self.random_rows(&[1], rows)?);
        let Self { graph, program, .. } = self;
        let out = ops::dynamic_slice(graph, program, &table, &offset, &[0], &[rows], POLICY)?;
        graph.keep(&out)
    }

    fn dynamic_update(&mut self) -> Result<()> {
        let rows = self.table_rows(2);
        let (table, slice) = (self.table(2 * rows)?, self.table(rows)?);
        let offset = self.random_rows(&[1], rows)?;
        let Self { graph, program, .. } = self;
        ops::dynamic_update(graph, program, &table, &slice, &offset, &[0], POLICY)
    }

    fn sequence_slice(&mut self) -> Result<()> {
        const RUN: usize = 4;
        let runs = self.table_rows(2 * RUN);
        let (src, dst) = (self.table(2 * RUN * runs)?, self.table(RUN * runs)?);
        let lengths = self.input(&[runs], |_| RUN as i64)?;
        let from = self.input(&[runs], |run| (2 * RUN * run) as i64)?;
        let to = self.input(&[runs], |run| (RUN * run) as i64)?;
        let Self { graph, program, .. } = self;
        ops::sequence_slice(graph, program, &src, &dst, &lengths, &from, &to, false)
    }
}

/// A number below `bound` that looks random, and is the same in every run.
fn random(position: usize, bound: usize) -> usize {
    let mix = |bits: u64| (bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mix(mix(position as u64 + 1)) >> 32) as usize % bound
}
