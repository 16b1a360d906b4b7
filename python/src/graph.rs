//! A function that builds a graph, called from Python. Its engines are kept by shape.

use std::any::{Any, TypeId, type_name};
use std::cmp::Reverse;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use tilewright::__private::Form;
use tilewright::{
    BoundRun, Element, Engine, Graph, Options, Program, Result, Target, Tensor, elements_of,
    elements_of_mut,
};

use crate::dtype::ElementKind;
use crate::errors::to_python;
use crate::function::{Call, Instance, Kind, Parameter, python_name};
use crate::held::{Bytes, run_on};
use crate::values::{Value, ValueKind};

/// For each function. The one that was used longest ago makes way.
const KEPT_ENGINES: usize = 16;

/// A tensor that an array will be bound to.
pub trait Variable: Send {
    fn is_written_by(&self, engine: &Engine) -> bool;

    fn bind<'a>(&self, run: BoundRun<'a>, bytes: Bytes<'a>) -> Result<BoundRun<'a>>;
}

impl<T: Element> Variable for Tensor<T> {
    fn is_written_by(&self, engine: &Engine) -> bool {
        engine.writes(self)
    }

    fn bind<'a>(&self, run: BoundRun<'a>, bytes: Bytes<'a>) -> Result<BoundRun<'a>> {
        Ok(match bytes {
            Bytes::Read(bytes) => run.input(self, elements_of(bytes)?),
            Bytes::Written(bytes) => run.output(self, elements_of_mut(bytes)?),
        })
    }
}

/// An array as it lies in memory, and which of those dimensions each of its own is.
#[derive(Clone, PartialEq)]
struct Stored {
    shape: Vec<usize>,
    dims: Vec<usize>,
}

/// What a function's arguments are made from, in order.
pub struct Supply<'a> {
    values: std::vec::IntoIter<Value>,
    arrays: std::slice::Iter<'a, Stored>,
    variables: Vec<Box<dyn Variable>>,
}

/// A type that a function can take after its graph and its program.
#[diagnostic::on_unimplemented(
    message = "an exported function cannot take `{Self}`",
    note = "it takes `Tensor<T>`s and numbers, `bool`, `String`, or vectors or arrays of those, all by value"
)]
pub trait Argument: Sized + 'static {
    fn kind() -> Option<Kind> {
        ValueKind::find(TypeId::of::<Self>()).map(Kind::Value)
    }

    fn take(_: &mut Graph, _name: &str, supply: &mut Supply<'_>) -> Result<Self> {
        let value: Box<dyn Any> = supply.values.next().expect("each value is supplied");
        Ok(*value.downcast().expect("it was extracted as this type"))
    }
}

macro_rules! value_arguments {
    ($($type:ty),*) => {$(
        impl Argument for $type {}
        impl Argument for Vec<$type> {}
        impl<const N: usize> Argument for [$type; N] {}
    )*};
}
value_arguments!(
    tilewright::f16,
    tilewright::bf16,
    f32,
    f64,
    i8,
    i16,
    i32,
    i64,
    isize,
    u8,
    u16,
    u32,
    u64,
    usize,
    bool,
    String
);

impl<T: Element> Argument for Tensor<T> {
    fn kind() -> Option<Kind> {
        ElementKind::named(type_name::<T>(), size_of::<T>(), align_of::<T>())
            .map(|kind| Kind::Array(kind, None))
    }

    fn take(graph: &mut Graph, name: &str, supply: &mut Supply<'_>) -> Result<Self> {
        let Stored { shape, dims } = supply.arrays.next().expect("each array is supplied");
        let variable = graph.input::<T>(name, shape)?;
        supply.variables.push(Box::new(variable.clone()));
        variable.permute(dims)
    }
}

/// A function of a graph, a program and `N` more arguments, which are these `Types`.
#[diagnostic::on_unimplemented(
    message = "this is not a function that builds a graph from {N} arguments",
    note = "write `fn(&mut Graph, &mut Program, ..) -> tilewright::Result<()>`, and name each of up to 12 further parameters in `module!`"
)]
pub trait Build<Types, const N: usize>: Send + Sync + 'static {
    fn kinds() -> [(Option<Kind>, &'static str); N];

    fn build(
        &self,
        graph: &mut Graph,
        program: &mut Program,
        names: &[&str; N],
        supply: &mut Supply<'_>,
    ) -> Result<()>;
}

macro_rules! builders {
    ($($count:literal: $($type:ident)*;)*) => {$(
        impl<F, $($type: Argument),*> Build<($($type,)*), $count> for F
        where
            F: Fn(&mut Graph, &mut Program, $($type),*) -> Result<()> + Send + Sync + 'static,
        {
            fn kinds() -> [(Option<Kind>, &'static str); $count] {
                [$(($type::kind(), type_name::<$type>())),*]
            }

            #[expect(non_snake_case, reason = "each argument is named after its type")]
            fn build(&self, graph: &mut Graph, program: &mut Program, names: &[&str; $count], supply: &mut Supply<'_>) -> Result<()> {
                let [$($type),*] = names;
                $(let $type = $type::take(graph, $type, supply)?;)*
                self(graph, program, $($type),*)
            }
        }
    )*};
}

builders! {
    1: A; 2: A B; 3: A B C; 4: A B C D; 5: A B C D E; 6: A B C D E G; 7: A B C D E G H; 8: A B C D E G H I;
    9: A B C D E G H I J; 10: A B C D E G H I J K; 11: A B C D E G H I J K L; 12: A B C D E G H I J K L M;
}

type Erased = dyn Fn(&mut Graph, &mut Program, &mut Supply<'_>) -> Result<()> + Send + Sync;

struct Exported {
    parameters: Vec<Parameter>,
    build: Box<Erased>,
    /// The most recently used comes last. One that is running is not here, so calls at once each have their own.
    engines: Mutex<Vec<Kept>>,
}

#[derive(PartialEq)]
struct Key {
    arrays: Vec<Stored>,
    values: Vec<String>,
    threads: Option<usize>,
}

struct Kept {
    key: Key,
    engine: Engine,
    variables: Vec<Box<dyn Variable>>,
}

pub fn instance<Types, B: Build<Types, N>, const N: usize>(
    names: [&'static str; N],
    function: B,
) -> PyResult<Box<dyn Instance>> {
    let mut parameters = Vec::new();
    for (name, (kind, spelling)) in names.into_iter().zip(B::kinds()) {
        let kind = kind.ok_or_else(|| {
            PyImportError::new_err(format!("Python has no `{spelling}` for `{name}`"))
        })?;
        parameters.push(Parameter { name: python_name(name), kind });
    }
    let build: Box<Erased> =
        Box::new(move |graph, program, supply| function.build(graph, program, &names, supply));
    Ok(Box::new(Exported { parameters, build, engines: Mutex::default() }))
}

impl Exported {
    fn engine_for(&self, key: Key, values: Vec<Value>, options: Options) -> Result<Kept> {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(at) = engines.iter().position(|kept| kept.key == key) {
            return Ok(engines.remove(at));
        }
        drop(engines);
        // Tiles do not decide the threads, and one is the quickest to plan for.
        let (mut graph, mut program) = (Graph::new(Target::new(1, 1)?), Program::default());
        let mut supply =
            Supply { values: values.into_iter(), arrays: key.arrays.iter(), variables: Vec::new() };
        (self.build)(&mut graph, &mut program, &mut supply)?;
        let (engine, variables) =
            (Engine::compile_with(&graph, &program, options)?, supply.variables);
        Ok(Kept { key, engine, variables })
    }

    fn keep(&self, kept: Kept) {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        if engines.len() == KEPT_ENGINES {
            engines.remove(0);
        }
        engines.push(kept);
    }
}

impl Instance for Exported {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn keywords(&self) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    fn run(&self, call: Call<'_, '_>) -> PyResult<()> {
        let (mut elements, mut value_kinds) = (Vec::new(), Vec::new());
        for parameter in &self.parameters {
            match &parameter.kind {
                Kind::Array(kind, _) => elements.push(kind),
                Kind::Value(kind) => value_kinds.push(kind),
            }
        }
        // Each array is bound in the order of its strides, so a transposed one is no copy.
        let (mut orders, mut arrays) = (Vec::new(), Vec::new());
        for (operand, kind) in call.arrays.iter().zip(&elements) {
            let mut held = operand.held(kind, false)?;
            let mut order = Vec::from_iter(0..held.elements().shape.len());
            if !held.elements().is_dense() {
                order.sort_by_key(|&dim| Reverse(held.elements().strides[dim].unsigned_abs()));
            }
            held.permute(&order);
            let dims =
                (0..order.len()).filter_map(|dim| order.iter().position(|&it| it == dim)).collect();
            arrays.push(Stored { shape: held.elements().shape.clone(), dims });
            orders.push(order);
        }
        let values =
            value_kinds.iter().zip(&call.values).map(|(kind, value)| (kind.key)(value)).collect();
        let (key, options) = (Key { arrays, values, threads: call.threads }, call.options());
        let mut kept =
            call.py.detach(|| self.engine_for(key, call.values, options)).map_err(to_python)?;

        let mut all = Vec::new();
        for (((operand, kind), variable), order) in
            call.arrays.iter().zip(elements).zip(&kept.variables).zip(orders)
        {
            let mut held = operand.held(kind, variable.is_written_by(&kept.engine))?;
            held.permute(&order);
            if !held.elements().suits(Form::Slice, kind.align) {
                held.stage()?;
            }
            all.push(held);
        }
        let outcome = run_on(call.py, &mut all, |arrays| {
            let Kept { engine, variables, .. } = &mut kept;
            let mut run = engine.bind();
            for (variable, bytes) in variables.iter().zip(arrays.into_bytes()) {
                run = variable.bind(run, bytes)?;
            }
            run.run()
        });
        self.keep(kept);
        outcome?.map_err(to_python)
    }
}
