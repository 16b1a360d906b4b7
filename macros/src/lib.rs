//! Tilewright's macros. Depend on the `tilewright` crate, which re-exports them.

mod closures;
mod each;
mod element;
mod entry;
mod errors;
mod expand;
mod features;
mod fragments;
mod kind;
mod model;
mod names;
mod op;
mod par;
mod parse;
mod reach;
mod settings;
mod structure;
mod surroundings;
mod types;
mod validate;
mod validate_each;

use proc_macro::TokenStream;

/// Turns a function into a vertex.
///
/// The function stays as it is, so a unit test can call it. The macro adds a struct with the
/// function's name in CamelCase and one public field for each tensor or state parameter, and
/// compiles the body once for each SIMD level.
///
/// | parameter | the body sees | the struct's field |
/// | --- | --- | --- |
/// | `Input<T>`, `Output<T>`, `InOut<T>` | one `T` | `Tensor<T>` of one element |
/// | `Input<[T]>`, and so on | a slice | `Tensor<T>`, in row-major order |
/// | `Input<Rows<T>>`, and so on | a list of slices | `RowList<T>` |
/// | `[Input<[T]>; N]`, and so on | an array of those | `[Tensor<T>; N]`, or `[RowList<T>; N]` |
/// | a `Copy` value | the value | the same type |
/// | `State<[T]>`, `State<S>` | a shared borrow | `Vec<T>`, `S` |
/// | `Scratch` | the thread's work buffer | none |
/// | `impl Simd`, or `S` where `S: Simd` | the SIMD token | none |
/// | `Piece` | where this call begins | none |
///
/// With `each`, the body is the formula at one point, and these differ:
///
/// | parameter | the body sees | the struct's field |
/// | --- | --- | --- |
/// | `Input<T>`, `Output<T>`, `InOut<T>` | the element at this point | `Grid<T>` |
/// | `Input<Near<T, N>>` | its neighbourhood in the last `N` dimensions | `Grid<T>` |
/// | `Point<N>` | this point's indices | none |
///
/// Parameters are known by their spelling, so a type alias cannot stand for one of these.
/// The function returns `()`, or `Result<(), E>` with `E: Display`.
///
/// | argument | meaning |
/// | --- | --- |
/// | `each` | the function computes one point; adds `op` to the struct, which appends it to a program |
/// | `split(a, b)` | the result does not depend on where these fields are cut, if all are cut alike |
/// | `halo(x)`, `halo(x = 2)` | this input is longer than the split fields by some `h`, or by just that, and a call on `a..b` sees `a..b + h` of it |
/// | `reduce(total = sum)` | each piece has its own `total`, and those combine by `sum`, `min`, `max` or your own `fn(T, T) -> T` |
/// | `par` | adds `par_<name>`, which runs a split vertex, or one with `each`, on your own slices, on all cores |
/// | `name = ".."` | the name in messages and for look-up; the default is the struct's |
/// | `struct = Name` | the struct's name |
/// | `instances(<f32, i32>, ..)` | the instantiations to register for look-up by name |
/// | `crate = path` | where `tilewright` is, if this crate does not depend on it directly |
///
/// `#[field(name = "..")]` on a parameter gives its name in messages and for look-up.
/// `#[field(reach = [-1..=1, 0..=2])]` gives a `Near` its reach, which it needs unless the body only indexes it with literals.
/// A `#[derive(..)]` below this attribute goes to the struct.
#[proc_macro_attribute]
pub fn vertex(arguments: TokenStream, item: TokenStream) -> TokenStream {
    if surroundings::is_in_impl(proc_macro::Span::call_site()) == Some(true) {
        let message = "a vertex must be a free function, since it makes a struct beside itself; move it out of this `impl` or `trait`";
        let error = syn::Error::new(proc_macro2::Span::call_site(), message).into_compile_error();
        return TokenStream::from_iter([error.into(), item]);
    }
    expand::attribute(arguments.into(), item.into()).into()
}

/// Lets tensors hold a struct. It must be `Copy`, have only elements as fields, and have no
/// padding, and no generics but constants.
///
/// `#[element(crate = path)]` says where `tilewright` is, if this crate does not depend on it
/// directly.
#[proc_macro_derive(Element, attributes(element))]
pub fn derive_element(item: TokenStream) -> TokenStream {
    element::derive(&syn::parse_macro_input!(item)).into()
}
