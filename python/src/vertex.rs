//! A vertex with `par`, called from Python.

use pyo3::exceptions::{PyImportError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};
use tilewright::__private::{
    Beyond, Direction, FieldKind, Foreign, Form, ParNames, Signature, par_foreign,
    registered_signatures,
};
use tilewright::{Border, SplitVertex};

use crate::dtype::ElementKind;
use crate::errors::{about, to_python};
use crate::function::{Call, Instance, Kind, Parameter, python_name, unknown_parameter};
use crate::held::{Held, run_on};
use crate::values::{ValueKind, element_bytes};

pub struct Exported {
    /// That of a split vertex, as any with `par` is.
    signature: &'static Signature,
    names: &'static ParNames,
    parameters: Vec<Parameter>,
}

/// The instances of the vertex that a `path` in the module `caller` leads to.
pub fn registered(path: &[&str], caller: &str) -> PyResult<Vec<Exported>> {
    let (structure, parents) = path.split_last().expect("a path has a name");
    let parents = Vec::from_iter(
        parents.iter().copied().filter(|part| !["crate", "self", "super"].contains(part)),
    )
    .join("::");
    let mut found = registered_signatures();
    found.retain(|(_, signature)| signature.par.is_some_and(|names| names.structure == *structure));
    let is_meant = |module: &str| {
        if parents.is_empty() { module == caller } else { module.ends_with(&parents) }
    };
    if found.iter().any(|it| is_meant(it.0)) {
        found.retain(|it| is_meant(it.0));
    }
    if found.is_empty() || found.iter().any(|it| it.0 != found[0].0) {
        return Err(PyImportError::new_err(format!(
            "`{structure}` is not one vertex with `par`\nhelp: name its struct, as `MyBlur` for `fn my_blur`; add `par`; give a generic vertex `instances(..)`, or export it as `{structure}<f32>`; and if several have this name, give its path"
        )));
    }
    // The registry has no order of its own.
    let mut all = found.into_iter().map(|it| Exported::new(it.1)).collect::<PyResult<Vec<_>>>()?;
    all.sort_by_cached_key(|exported| {
        Vec::from_iter(exported.elements().map(|kind| kind.dtype.to_string()))
    });
    Ok(all)
}

impl Exported {
    pub fn of<V: SplitVertex>() -> PyResult<Self> {
        Self::new(V::SIGNATURE)
    }

    fn new(signature: &'static Signature) -> PyResult<Self> {
        let refused = |problem: String| {
            PyImportError::new_err(format!(
                "vertex `{}` cannot be exported: {problem}",
                signature.name
            ))
        };
        let names = signature.par.as_ref().ok_or_else(|| refused("it needs `par`".into()))?;
        let mut parameters = Vec::new();
        for (field, name) in signature.fields.iter().zip(names.parameters) {
            let (kind, spelling) = match &field.kind {
                FieldKind::Data(_, _, element) => {
                    let [size, align] = element.size_and_alignment();
                    let kind = ElementKind::named(&element.to_string(), size, align);
                    (kind.map(|kind| Kind::Array(kind, field.array)), element.to_string())
                }
                FieldKind::State { id, name, .. } => {
                    (ValueKind::find(id()).map(Kind::Value), name().into())
                }
            };
            let kind =
                kind.ok_or_else(|| refused(format!("Python has no `{spelling}` for `{name}`")))?;
            parameters.push(Parameter { name: python_name(name), kind });
        }
        Ok(Self { signature, names, parameters })
    }

    pub fn name(&self) -> &'static str {
        self.names.function
    }

    pub fn doc(&self) -> &'static str {
        self.names.doc
    }

    fn elements(&self) -> impl Iterator<Item = &ElementKind> {
        self.slots().map(|slot| slot.0)
    }

    /// One for each array that it takes.
    fn slots(&self) -> impl Iterator<Item = (&ElementKind, Direction, Form)> {
        let fields =
            self.parameters.iter().zip(self.signature.fields).filter_map(|(parameter, field)| {
                let (Kind::Array(kind, len), &FieldKind::Data(direction, form, _)) =
                    (&parameter.kind, &field.kind)
                else {
                    return None;
                };
                Some(std::iter::repeat_n((kind, direction, form), len.unwrap_or(1)))
            });
        fields.flatten()
    }

    /// Grids may differ in size, but with NumPy's arrays that is far more often a mistake than meant.
    fn check_shapes(&self, held: &[Held<'_>], outlines: &[Outline<'_>]) -> PyResult<()> {
        let fields = self.signature.fields;
        if fields.iter().any(|field| !field.step.is_empty() || field.is_carried) {
            return Ok(());
        }
        let grids = || {
            let all = held.iter().zip(outlines).zip(self.slots());
            all.filter(|((_, outline), (.., form))| {
                *form == Form::Point || outline.beyond.is_some()
            })
        };
        let written = grids().find(|(_, (_, direction, _))| *direction != Direction::Input);
        let Some(((out, _), _)) = written else { return Ok(()) };
        let wanted = &out.elements().shape;
        for ((grid, _), _) in grids() {
            let shape = &grid.elements().shape;
            if shape
                .iter()
                .rev()
                .zip(wanted.iter().rev())
                .any(|(len, wanted)| len != wanted && *len != 1)
            {
                return Err(PyValueError::new_err(format!(
                    "`{}` has the shape {shape:?}, but `{}` has {wanted:?}\n\
                     help: if that is meant, say where one begins, as in `origin={{\"{}\": {:?}}}`",
                    grid.name,
                    out.name,
                    out.name,
                    vec![0; wanted.len()]
                )));
            }
        }
        Ok(())
    }
}

impl Instance for Exported {
    fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    fn keywords(&self) -> &'static [(&'static str, &'static str)] {
        match self.signature.each {
            Some(_) => &[
                ("border", "_Border | Mapping[str, _Border]"),
                ("origin", "Mapping[str, Sequence[int]]"),
            ],
            None => &[],
        }
    }

    fn run(&self, call: Call<'_, '_>) -> PyResult<()> {
        let (mut held, mut outlines) =
            (Vec::with_capacity(call.arrays.len()), Vec::with_capacity(call.arrays.len()));
        for (operand, (kind, direction, form)) in call.arrays.iter().zip(self.slots()) {
            let mut one = operand.held(kind, direction != Direction::Input)?;
            let (name, shape) = (operand.name, &one.elements().shape);
            if (form == Form::Scalar && one.elements().count() != 1)
                || (form == Form::Rows && shape.is_empty())
            {
                let wanted = if form == Form::Scalar { "one element" } else { "rows" };
                return Err(PyValueError::new_err(format!(
                    "`{name}` takes {wanted}, but has the shape {shape:?}"
                )));
            }
            if !one.elements().suits(form, kind.align) {
                one.stage()?;
            }
            outlines.push(call.edges.of_grid(call.py, name, kind, direction, form)?);
            held.push(one);
        }
        call.edges.check_names(call.arrays.iter().map(|operand| operand.name).zip(&outlines))?;
        if call.edges.origins.is_empty() {
            self.check_shapes(&held, &outlines)?;
        }
        let (options, values) = (call.threads.map(|_| call.options()), &call.values);
        let outcome = run_on(call.py, &mut held, |arrays| {
            let (mut arrays, mut values) = (arrays.elements().zip(&outlines), values.iter());
            let mut arguments = Vec::with_capacity(self.parameters.len());
            for parameter in &self.parameters {
                match parameter.kind {
                    Kind::Value(_) => {
                        arguments.extend(values.next().map(|value| Foreign::Value(&**value)))
                    }
                    Kind::Array(_, len) => {
                        for (array, Outline { origin, beyond }) in
                            arrays.by_ref().take(len.unwrap_or(1))
                        {
                            arguments.push(Foreign::Array {
                                array,
                                origin: *origin,
                                beyond: beyond.as_ref(),
                            });
                        }
                    }
                }
            }
            // SAFETY: it is a split vertex. The arrays are valid and apart, and each that it writes was held as written.
            let run = || unsafe { par_foreign(self.signature, &arguments) };
            options.map_or_else(run, |options| options.for_par(run).flatten())
        });
        outcome?.map_err(to_python)
    }
}

enum Edge {
    Border(Border),
    /// A plain `int` or `float`.
    Value(Py<PyAny>),
}

/// The keywords `border` and `origin`.
#[derive(Default)]
pub struct Edges {
    /// For every input with neighbours, and then by name.
    everywhere: Option<Edge>,
    borders: Vec<(String, Edge)>,
    origins: Vec<(String, Vec<isize>)>,
}

struct Outline<'a> {
    origin: Option<&'a [isize]>,
    beyond: Option<Beyond>,
}

impl Edge {
    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        let Ok(name) = object.cast::<PyString>() else {
            let number = match object.extract::<i128>() {
                Ok(whole) => whole.into_pyobject(object.py())?.into_any(),
                Err(_) => object.extract::<f64>()?.into_pyobject(object.py())?.into_any(),
            };
            return Ok(Self::Value(number.unbind()));
        };
        Ok(Self::Border(match &*name.to_cow()? {
            "clamp" => Border::Clamp,
            "wrap" => Border::Wrap,
            "mirror" => Border::Mirror,
            "symmetric" => Border::Symmetric,
            other => {
                return Err(PyValueError::new_err(format!(
                    "it is 'clamp', 'wrap', 'mirror', 'symmetric' or a number, not {other:?}"
                )));
            }
        }))
    }
}

impl Edges {
    pub fn of(
        border: Option<Bound<'_, PyAny>>,
        origin: Option<Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let mut edges = Self::default();
        if let Some(border) = border {
            edges.read_border(&border).map_err(|error| about(border.py(), "border", error))?;
        }
        if let Some(origin) = origin {
            let read = || origin.cast::<PyMapping>()?.items()?.extract();
            edges.origins = read().map_err(|error| about(origin.py(), "origin", error))?;
        }
        Ok(edges)
    }

    fn read_border(&mut self, border: &Bound<'_, PyAny>) -> PyResult<()> {
        let Ok(by_name) = border.cast::<PyMapping>() else {
            self.everywhere = Some(Edge::of(border)?);
            return Ok(());
        };
        for (name, edge) in by_name.items()?.extract::<Vec<(String, Bound<'_, PyAny>)>>()? {
            self.borders.push((name, Edge::of(&edge)?));
        }
        Ok(())
    }

    fn of_grid(
        &self,
        py: Python<'_>,
        name: &str,
        kind: &ElementKind,
        direction: Direction,
        form: Form,
    ) -> PyResult<Outline<'_>> {
        let is_grid = matches!(form, Form::Point | Form::Near(_));
        let own = self.borders.iter().find(|it| it.0 == name && is_grid).map(|it| &it.1);
        let edge = own.or(self.everywhere.as_ref().filter(|_| matches!(form, Form::Near(_))));
        let beyond = match edge.filter(|_| direction == Direction::Input) {
            Some(&Edge::Border(border)) => Some(Beyond::Border(border)),
            Some(Edge::Value(number)) => Some(Beyond::Value(
                element_bytes(number.bind(py), kind).map_err(|error| about(py, "border", error))?,
            )),
            None => None,
        };
        Ok(Outline {
            origin: self.origins.iter().find(|it| it.0 == name && is_grid).map(|it| &it.1[..]),
            beyond,
        })
    }

    /// Refuses a name that nothing has taken up.
    fn check_names<'a>(
        &self,
        grids: impl Iterator<Item = (&'a str, &'a Outline<'a>)> + Clone,
    ) -> PyResult<()> {
        let has = |name: &str, part: fn(&Outline<'_>) -> bool| {
            grids.clone().any(|grid| grid.0 == name && part(grid.1))
        };
        if let Some((name, _)) =
            self.borders.iter().find(|it| !has(&it.0, |outline| outline.beyond.is_some()))
        {
            return Err(unknown_parameter("border", name));
        }
        match self.origins.iter().find(|it| !has(&it.0, |outline| outline.origin.is_some())) {
            Some((name, _)) => Err(unknown_parameter("origin", name)),
            None => Ok(()),
        }
    }
}
