//! An exported function: its parameters, its instances, and how a call's arguments are matched to those.

use std::cell::Cell;
use std::ffi::{CStr, CString};

use pyo3::exceptions::{PyImportError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyCFunction, PyDict, PyFloat, PyInt, PyList, PyTuple};
use tilewright::{Options, SplitVertex};

use crate::array::{Array, Producer};
use crate::dtype::ElementKind;
use crate::errors::about;
use crate::graph::{self, Build};
use crate::held::Held;
use crate::torch::Torch;
use crate::values::{Value, ValueKind, element_bytes};
use crate::vertex;

pub struct Parameter {
    pub name: String,
    pub kind: Kind,
}

pub enum Kind {
    /// With a length, it is a list of so many.
    Array(ElementKind, Option<usize>),
    Value(ValueKind),
}

/// One vertex type, or one function that builds a graph.
pub trait Instance: Send + Sync {
    fn parameters(&self) -> &[Parameter];

    /// Those that it takes after its parameters, each with its annotation. `threads` comes with every function.
    fn keywords(&self) -> &'static [(&'static str, &'static str)];

    fn run(&self, call: Call<'_, '_>) -> PyResult<()>;
}

/// The arguments of an instance, which have its types.
pub struct Call<'a, 'py> {
    pub py: Python<'py>,
    /// One for each array, and one for each value, in order.
    pub arrays: &'a [Operand<'a, 'py>],
    pub values: Vec<Value>,
    pub edges: vertex::Edges,
    pub threads: Option<usize>,
}

pub struct Operand<'a, 'py> {
    pub name: &'a str,
    object: Bound<'py, PyAny>,
    /// None, for a number.
    array: Option<Array>,
    producer: Producer,
    is_written: Cell<bool>,
}

impl<'a, 'py> Operand<'a, 'py> {
    fn of(name: &'a str, mut object: Bound<'py, PyAny>) -> PyResult<Self> {
        let (py, producer) = (object.py(), Producer::of(&object)?);
        // NumPy's scalars, such as what `mean` returns, are numbers.
        if producer == Producer::Stranger
            && !is_number(&object)
            && !object.hasattr(intern!(py, "__dlpack__"))?
            && object.hasattr(intern!(py, "item"))?
        {
            object =
                object.call_method0(intern!(py, "item")).map_err(|error| about(py, name, error))?;
        }
        Ok(Self { name, object, array: None, producer, is_written: Cell::new(false) })
    }

    pub fn held(&self, kind: &ElementKind, is_written: bool) -> PyResult<Held<'_>> {
        self.is_written.set(is_written);
        match &self.array {
            Some(array) => Held::of(self.name, array, kind, is_written),
            None if is_written => Err(PyTypeError::new_err(format!(
                "`{}` is written, so it takes an array, not a number",
                self.name
            ))),
            None => {
                let bytes = element_bytes(&self.object, kind)
                    .map_err(|error| about(self.object.py(), self.name, error))?;
                Ok(Held::number(self.name, &bytes))
            }
        }
    }
}

fn is_number(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>()
}

/// No Python code may run between this and the use of the arrays.
fn import_all(py: Python<'_>, operands: &mut [Operand<'_, '_>]) -> PyResult<()> {
    let has_tensors = operands.iter().any(|operand| operand.producer == Producer::PyTorch);
    let torch = has_tensors.then(|| Torch::get(py)).transpose()?;
    for turn in [Producer::Stranger, Producer::PyTorch, Producer::NumPy] {
        for Operand { name, object, array, producer, .. } in &mut *operands {
            if *producer == turn && !is_number(object) {
                *array = Some(Array::import(object, turn).map_err(|error| about(py, name, error))?);
            }
        }
    }
    let Some(torch) = torch else { return Ok(()) };
    torch.without_hooks(py, || {
        for Operand { name, object, array, producer, .. } in &*operands {
            if let (Producer::PyTorch, Some(array)) = (producer, array) {
                torch.check_storage(object, array).map_err(|error| about(py, name, error))?;
            }
        }
        Ok(())
    })
}

impl Call<'_, '_> {
    pub fn options(&self) -> Options {
        self.threads.map_or(Options::default(), |threads| Options::default().threads(threads))
    }
}

struct Function {
    name: &'static str,
    doc: String,
    /// Their parameters have the same names and kinds.
    instances: Vec<Box<dyn Instance>>,
}

/// What `module!` collects.
#[derive(Default)]
pub struct Exports(Vec<PyResult<Function>>);

impl Exports {
    /// A vertex by the `path` of its struct, which is written in the module `caller`.
    pub fn named(&mut self, path: &[&str], caller: &str) -> PyResult<()> {
        for exported in vertex::registered(path, caller)? {
            self.add(exported.name(), exported.doc(), Ok(Box::new(exported)));
        }
        Ok(())
    }

    /// One instance of a vertex.
    pub fn vertex<V: SplitVertex>(&mut self) -> PyResult<()> {
        let exported = vertex::Exported::of::<V>()?;
        self.add(exported.name(), exported.doc(), Ok(Box::new(exported)));
        Ok(())
    }

    /// A function that builds a graph.
    pub fn graph<Types, const N: usize>(
        &mut self,
        name: &'static str,
        doc: &str,
        names: [&'static str; N],
        build: impl Build<Types, N>,
    ) {
        self.add(name, doc, graph::instance(names, build));
    }

    fn add(&mut self, name: &'static str, doc: &str, instance: PyResult<Box<dyn Instance>>) {
        let shape = |instance: &dyn Instance| {
            Vec::from_iter(instance.parameters().iter().map(|it| {
                (
                    it.name.clone(),
                    matches!(it.kind, Kind::Array(_, Some(_))),
                    matches!(it.kind, Kind::Value(_)),
                )
            }))
        };
        match (self.0.iter_mut().flatten().find(|function| function.name == name), instance) {
            (_, Err(error)) => self.0.push(Err(error)),
            (Some(function), Ok(instance))
                if shape(&*function.instances[0]) == shape(&*instance) =>
            {
                function.instances.push(instance)
            }
            (Some(_), Ok(_)) => self.0.push(Err(PyImportError::new_err(format!(
                "two exports are named `{name}`, with different parameters"
            )))),
            (None, Ok(instance)) => {
                let lines =
                    Vec::from_iter(doc.lines().map(|line| line.strip_prefix(' ').unwrap_or(line)));
                self.0.push(Ok(Function {
                    name,
                    doc: lines.join("\n"),
                    instances: vec![instance],
                }));
            }
        }
    }

    /// Adds the functions, `torch_op` and `__stub__`.
    pub fn add_to(self, module: &Bound<'_, PyModule>) -> PyResult<()> {
        let py = module.py();
        let mut stub = String::from(include_str!("stub.pyi"));
        for function in self.0 {
            let function = function?;
            stub += &function.stub(py)?;
            let doc =
                format!("{}({})\n--\n\n{}", function.name, function.signature(false), function.doc);
            let (name, texts) = (function.name, [leaked(function.name)?, leaked(&doc)?]);
            let call = move |given: &Bound<'_, PyTuple>, named: Option<&Bound<'_, PyDict>>| {
                function.call(given, named)
            };
            module
                .add(name, PyCFunction::new_closure(py, Some(texts[0]), Some(texts[1]), call)?)?;
        }
        let helper = PyModule::from_code(
            py,
            &CString::new(include_str!("torch_op.py"))?,
            c"torch_op.py",
            c"_tilewright_torch_op",
        )?;
        module.add("torch_op", helper.getattr("torch_op")?)?;
        module.add("__stub__", stub)
    }
}

fn leaked(text: &str) -> PyResult<&'static CStr> {
    Ok(Box::leak(CString::new(text)?.into_boxed_c_str()))
}

/// A name that Python allows for a parameter.
pub fn python_name(rust: &str) -> String {
    const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
    let name = rust.trim_start_matches("r#");
    if KEYWORDS.split(' ').any(|keyword| keyword == name) {
        format!("{name}_")
    } else {
        name.into()
    }
}

impl Function {
    fn parameters(&self) -> &[Parameter] {
        self.instances[0].parameters()
    }

    /// A parameter of the same name hides one.
    fn keywords(&self) -> impl Iterator<Item = &(&str, &str)> {
        let all = self.instances[0].keywords().iter().chain(&[("threads", "int")]);
        all.filter(|(name, _)| self.parameters().iter().all(|parameter| parameter.name != *name))
    }

    fn signature(&self, has_types: bool) -> String {
        let mut parts = Vec::new();
        for Parameter { name, kind } in self.parameters() {
            parts.push(match kind {
                _ if !has_types => name.clone(),
                Kind::Array(_, None) => format!("{name}: _Array | float"),
                Kind::Array(_, Some(_)) => format!("{name}: Sequence[_Array | float]"),
                Kind::Value(kind) => format!("{name}: {}", kind.annotation),
            });
        }
        parts.extend(self.keywords().next().map(|_| "*".into()));
        for (name, annotation) in self.keywords() {
            parts.push(if has_types {
                format!("{name}: {annotation} | None = None")
            } else {
                format!("{name}=None")
            });
        }
        parts.join(", ")
    }

    fn stub(&self, py: Python<'_>) -> PyResult<String> {
        let doc = self.doc.as_str().into_pyobject(py)?.repr()?;
        Ok(format!("\ndef {}({}) -> None:\n    {doc}\n", self.name, self.signature(true)))
    }

    /// An argument for each parameter.
    fn matched<'py>(
        &self,
        given: &Bound<'py, PyTuple>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (parameters, refused) = (self.parameters(), |problem: String| {
            PyTypeError::new_err(format!("{}() {problem}", self.name))
        });
        if given.len() > parameters.len() {
            return Err(refused(format!(
                "takes {} arguments by position, not {}",
                parameters.len(),
                given.len()
            )));
        }
        for key in named.iter().flat_map(|named| named.keys()) {
            let key = key.str()?;
            let key = key.to_cow()?;
            match parameters.iter().position(|parameter| parameter.name == key) {
                Some(at) if at < given.len() => {
                    return Err(refused(format!("is given `{key}` twice")));
                }
                None if self.keywords().all(|keyword| keyword.0 != key) => {
                    return Err(refused(format!("has no parameter `{key}`")));
                }
                _ => {}
            }
        }
        let mut objects: Vec<_> = given.iter().collect();
        for Parameter { name, .. } in &parameters[given.len()..] {
            let found = named.map(|named| named.get_item(name)).transpose()?.flatten();
            objects.push(found.ok_or_else(|| refused(format!("is missing `{name}`")))?);
        }
        Ok(objects)
    }

    /// Whatever may run Python code comes before the arrays are imported.
    fn call(&self, given: &Bound<'_, PyTuple>, named: Option<&Bound<'_, PyDict>>) -> PyResult<()> {
        let (py, objects) = (given.py(), self.matched(given, named)?);
        let keyword =
            |name: &str| match named.filter(|_| self.keywords().any(|keyword| keyword.0 == name)) {
                Some(named) => named.get_item(name).map(|found| found.filter(|it| !it.is_none())),
                None => Ok(None),
            };
        let threads = keyword("threads")?
            .map(|it| it.extract().map_err(|error| about(py, "threads", error)))
            .transpose()?;
        let edges = vertex::Edges::of(keyword("border")?, keyword("origin")?)?;
        let values: Vec<PyResult<Vec<Value>>> =
            self.instances.iter().map(|instance| values(&**instance, &objects)).collect();
        let (mut arrays, counts) = self.arrays(&objects)?;
        import_all(py, &mut arrays)?;

        let mut furthest = None;
        for (instance, values) in self.instances.iter().zip(values) {
            match misfit(&**instance, &arrays, &counts) {
                None => {
                    let outcome =
                        instance.run(Call { py, arrays: &arrays, values: values?, edges, threads });
                    for operand in arrays.iter().filter(|operand| operand.is_written.get()) {
                        if operand.producer == Producer::PyTorch {
                            Torch::get(py)?.note_written(&operand.object)?;
                        }
                    }
                    return outcome;
                }
                Some(misfit) => Misfit::note(misfit, &mut furthest),
            }
        }
        let Misfit { name, wanted, given, .. } = furthest.expect("a function has an instance");
        Err(PyTypeError::new_err(format!("`{name}` takes {}, not {given}", wanted.join(" or "))))
    }

    /// They come with how many each parameter was given.
    fn arrays<'a, 'py>(
        &'a self,
        objects: &[Bound<'py, PyAny>],
    ) -> PyResult<(Vec<Operand<'a, 'py>>, Vec<usize>)> {
        let (mut operands, mut counts) = (Vec::new(), Vec::with_capacity(objects.len()));
        for (Parameter { name, kind }, object) in self.parameters().iter().zip(objects) {
            let before = operands.len();
            let operand = |object| Operand::of(name, object);
            match kind {
                Kind::Value(_) => {}
                Kind::Array(_, None) => operands.push(operand(object.clone())?),
                Kind::Array(..)
                    if object.is_instance_of::<PyList>() || object.is_instance_of::<PyTuple>() =>
                {
                    for item in object.try_iter()? {
                        operands.push(operand(item?)?);
                    }
                }
                Kind::Array(..) => {
                    return Err(PyTypeError::new_err(format!("`{name}` takes a list of arrays")));
                }
            }
            counts.push(operands.len() - before);
        }
        Ok((operands, counts))
    }
}

fn values(instance: &dyn Instance, objects: &[Bound<'_, PyAny>]) -> PyResult<Vec<Value>> {
    let mut values = Vec::new();
    for (Parameter { name, kind }, object) in instance.parameters().iter().zip(objects) {
        if let Kind::Value(kind) = kind {
            values.push((kind.extract)(object).map_err(|error| about(object.py(), name, error))?);
        }
    }
    Ok(values)
}

/// The first parameter whose arrays an instance does not take.
struct Misfit<'a> {
    at: usize,
    name: &'a str,
    wanted: Vec<String>,
    given: String,
}

impl Misfit<'_> {
    /// The instances that got furthest are what the caller most likely meant.
    fn note(mut self, furthest: &mut Option<Self>) {
        match furthest {
            Some(other)
                if other.at > self.at
                    || (other.at == self.at && other.wanted.contains(&self.wanted[0])) => {}
            Some(other) if other.at == self.at => other.wanted.append(&mut self.wanted),
            _ => *furthest = Some(self),
        }
    }
}

fn misfit<'a>(
    instance: &'a dyn Instance,
    mut arrays: &[Operand<'_, '_>],
    counts: &[usize],
) -> Option<Misfit<'a>> {
    for (at, (Parameter { name, kind }, &count)) in
        instance.parameters().iter().zip(counts).enumerate()
    {
        let Kind::Array(element, len) = kind else { continue };
        let own = arrays.split_off(..count)?;
        if let Some(len) = len.filter(|&len| len != count) {
            return Some(Misfit {
                at,
                name,
                wanted: vec![format!("{len} arrays")],
                given: count.to_string(),
            });
        }
        if let Some(array) =
            own.iter().flat_map(|operand| &operand.array).find(|array| array.dtype != element.dtype)
        {
            return Some(Misfit {
                at,
                name,
                wanted: vec![element.dtype.to_string()],
                given: array.dtype.to_string(),
            });
        }
    }
    None
}

pub fn unknown_parameter(keyword: &str, name: &str) -> PyErr {
    PyValueError::new_err(format!(
        "`{keyword}` names `{name}`, which is not a grid that can have one"
    ))
}
