use tilewright_runtime::{Element, Error, Graph, Program, Result, Tensor};

use super::broadcast::{common_shape, stretch, stretchable};
use super::spread;
use crate::codelets::map::{Map1, Map2, Map3};

/// `function` of each element of a tensor, or of a tuple of two or three that broadcast together.
///
/// The closure is compiled for each SIMD level and fused like any vertex. Mark a long one
/// `#[inline(always)]`, or it may stay a scalar call.
///
/// ```
/// # use {tilewright_codelets::ops, tilewright_runtime::*};
/// let (mut graph, mut program) = (Graph::new(Target::host()), Program::default());
/// let x = graph.constant("x", [2, 2], &[1.0_f32, 4.0, 9.0, 16.0])?;
/// let limit = graph.constant("limit", [], &[2.5_f32])?;
/// let roots = ops::map(&mut graph, &mut program, &x, |x| x.sqrt())?;
/// let mask = ops::map(&mut graph, &mut program, (&roots, &limit), |(x, limit)| u8::from(x > limit))?;
/// graph.keep(&mask)?;
/// let mut engine = Engine::compile(&graph, &program)?;
/// engine.run()?;
/// assert_eq!(engine.read(&mask)?, [0, 0, 1, 1]);
/// # Ok::<(), Error>(())
/// ```
#[track_caller]
pub fn map<I: MapInputs, R: Element>(
    graph: &mut Graph,
    program: &mut Program,
    inputs: I,
    function: impl Fn(I::Values) -> R + Send + Sync + 'static,
) -> Result<Tensor<R>> {
    let shapes = inputs.shapes();
    let shape = shapes.iter().try_fold(Vec::new(), |common, shape| common_shape(&common, shape));
    let shape =
        shape.ok_or_else(|| Error::invalid(format!("map: shapes {shapes:?} do not broadcast")))?;
    let out = graph.temporary("map", shape)?;
    inputs.place(graph, program, out.clone(), function)?;
    Ok(out)
}

/// What [`map`] takes: `&a`, `(&a, &b)` or `(&a, &b, &c)`, of any element types.
pub trait MapInputs: sealed::Place {}

mod sealed {
    use super::{Element, Graph, Program, Result, Tensor};

    pub trait Place {
        /// One element of each.
        type Values;

        fn shapes(&self) -> Vec<&[usize]>;

        #[track_caller]
        fn place<R: Element>(
            self,
            graph: &mut Graph,
            program: &mut Program,
            out: Tensor<R>,
            function: impl Fn(Self::Values) -> R + Send + Sync + 'static,
        ) -> Result<()>;
    }
}

macro_rules! inputs {
    ($($vertex:ident($($name:ident: $element:ident),*);)*) => {$(
        #[allow(unused_parens)]
        impl<$($element: Element),*> MapInputs for ($(&Tensor<$element>),*) {}

        #[allow(unused_parens)]
        impl<$($element: Element),*> sealed::Place for ($(&Tensor<$element>),*) {
            type Values = ($($element),*);

            fn shapes(&self) -> Vec<&[usize]> {
                let ($($name),*) = self;
                vec![$($name.shape()),*]
            }

            fn place<R: Element>(
                self,
                graph: &mut Graph,
                program: &mut Program,
                out: Tensor<R>,
                function: impl Fn(Self::Values) -> R + Send + Sync + 'static,
            ) -> Result<()> {
                let ($($name),*) = self;
                $(let $name = stretch(&stretchable(graph, program, $name, out.shape())?, out.shape())?;)*
                spread(graph, program, "map", $vertex { $($name,)* out, function })
            }
        }
    )*};
}

inputs! {
    Map1(a: A);
    Map2(a: A, b: B);
    Map3(a: A, b: B, c: C);
}
