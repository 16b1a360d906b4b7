//! Tilewright's vertices and graphs as Python functions, on NumPy, PyTorch and JAX arrays. See [`module!`].

#[allow(unsafe_code)]
mod array;
mod dtype;
mod errors;
mod function;
mod graph;
#[allow(unsafe_code)]
mod held;
mod torch;
mod values;
#[allow(unsafe_code)]
mod vertex;

/// Makes this crate a Python module, with a function for each vertex or graph that is listed.
///
/// ```
/// use tilewright::prelude::*;
///
/// /// Scales what is below zero.
/// #[vertex(each, par)]
/// fn leaky(slope: f32, x: Input<f32>, out: Output<f32>) {
///     *out = if *x > 0.0 { *x } else { slope * x };
/// }
///
/// fn twice(graph: &mut Graph, program: &mut Program, slope: f32, x: Tensor<f32>, out: Tensor<f32>) -> Result<()> {
///     let once = Leaky::op(graph, program, slope, &x)?;
///     ops::spread(graph, program, "again", Leaky { slope, x: once, out: out.grid() })
/// }
///
/// tilewright_python::module!(kernels: Leaky, fn twice(slope, x, out));
/// # fn main() {}
/// ```
///
/// | entry | exports |
/// | --- | --- |
/// | `Leaky` | a vertex with `par`. If it is generic, all its `instances(..)` |
/// | `Scale<f32>` | one instance |
/// | `fn twice(slope, x, out)` | a function of a graph, a program, and values or `Tensor`s with these names. Doc comments may come first |
///
/// Entries of one name become one function, which picks the first that suits the arrays' types.
#[macro_export]
macro_rules! module {
    ($name:ident: $($entries:tt)*) => {
        // In a block, so that a vertex may have the package's name.
        const _: () = {
            #[$crate::__private::pyo3::pymodule]
            #[pyo3(crate = "::tilewright_python::__private::pyo3")]
            fn $name(
                module: &$crate::__private::pyo3::Bound<'_, $crate::__private::pyo3::types::PyModule>,
            ) -> $crate::__private::pyo3::PyResult<()> {
                __tilewright_exports()?.add_to(module)
            }
        };

        fn __tilewright_exports() -> $crate::__private::pyo3::PyResult<$crate::__private::Exports> {
            let mut exports = $crate::__private::Exports::default();
            $crate::__entries!(exports; $($entries)*);
            Ok(exports)
        }
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __entries {
    ($exports:ident;) => {};
    ($exports:ident; $(#[doc = $doc:expr])* fn $name:ident $(::<$($generic:tt),+>)? ($($parameter:ident),* $(,)?) $(, $($rest:tt)*)?) => {
        $exports.graph(
            ::core::stringify!($name),
            ::core::concat!($($doc, "\n"),*),
            [$(::core::stringify!($parameter)),*],
            $name $(::<$($generic),+>)?,
        );
        $crate::__entries!($exports; $($($rest)*)?);
    };
    ($exports:ident; $($path:ident)::+ $(, $($rest:tt)*)?) => {
        {
            // A wrong name is then a compile error.
            #[allow(unused_imports)]
            use $($path)::+ as _;
        }
        $exports.named(&[$(::core::stringify!($path)),+], ::core::module_path!())?;
        $crate::__entries!($exports; $($($rest)*)?);
    };
    ($exports:ident; $vertex:ty $(, $($rest:tt)*)?) => {
        $exports.vertex::<$vertex>()?;
        $crate::__entries!($exports; $($($rest)*)?);
    };
}

#[doc(hidden)]
pub mod __private {
    pub use pyo3;

    pub use crate::function::Exports;
}

/// Makes every Rust block on the manual's page a doctest.
#[cfg(doctest)]
#[doc = include_str!("../../docs/python.md")]
struct Manual;
