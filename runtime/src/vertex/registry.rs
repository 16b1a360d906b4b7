//! Look-up of vertex types by name.

use super::{Field, Signature, Vertex};
use crate::base::{Error, Result};

/// A registered instance. Its fields are private so that its signature is a real [`Vertex`]'s.
#[derive(Debug)]
pub struct Instance {
    name: &'static str,
    module: &'static str,
    signature: &'static Signature,
}

impl Instance {
    pub const fn new<V: Vertex>(name: &'static str, module: &'static str) -> Self {
        Self { name, module, signature: V::SIGNATURE }
    }
}

inventory::collect!(Instance);

/// Each with the module that defines it.
pub fn registered_signatures() -> Vec<(&'static str, &'static Signature)> {
    inventory::iter::<Instance>().map(|instance| (instance.module, instance.signature)).collect()
}

/// A vertex type that [`Graph::add_vertex_by_name`](crate::Graph::add_vertex_by_name) can find.
#[derive(Clone, Copy, Debug)]
pub struct Codelet(&'static Instance);

impl Codelet {
    /// Every vertex type registered in this program, the library's and yours, sorted by name.
    pub fn all() -> Vec<Self> {
        let key = |codelet: &Self| (codelet.name(), codelet.module());
        let mut all = Vec::new();
        // They are few, so inserting each in its place spares every build a sort.
        for instance in inventory::iter::<Instance>() {
            let codelet = Self(instance);
            all.insert(all.partition_point(|other| key(other) <= key(&codelet)), codelet);
        }
        all
    }

    /// The look-up name, such as `FastGatherVertex<float,int>`.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// The Rust module that defines it.
    pub fn module(&self) -> &'static str {
        self.0.module
    }

    /// Its fields, in the order of the function's parameters.
    pub fn fields(&self) -> impl ExactSizeIterator<Item = CodeletField> + use<> {
        self.0.signature.fields.iter().map(CodeletField)
    }
}

/// One field of a [`Codelet`].
#[derive(Clone, Copy, Debug)]
pub struct CodeletField(&'static Field);

impl CodeletField {
    /// The name to connect it by.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// Its type, such as `Input<Rows<f32>>`, or `Vec<i32>` for state.
    pub fn type_name(&self) -> String {
        let one = self.0.kind.spelling();
        self.0.array.map_or(one.clone(), |len| format!("[{one}; {len}]"))
    }

    /// Whether the vertex lists it in `split(..)`.
    pub fn is_split(&self) -> bool {
        self.0.split
    }
}

#[track_caller]
pub(crate) fn find_codelet(name: &str) -> Result<&'static Signature> {
    let location = std::panic::Location::caller();
    let letters = |name| str::chars(name).filter(|c| !c.is_whitespace());
    let all = || inventory::iter::<Instance>();
    let found: Vec<_> = all().filter(|instance| letters(instance.name).eq(letters(name))).collect();
    match found[..] {
        [only] => Ok(only.signature),
        [] => {
            let help =
                suggestion(name, Codelet::all().iter().map(Codelet::name)).unwrap_or_else(|| {
                    "a generic vertex is registered only for the types in its `instances(..)`"
                        .into()
                });
            let help = format!(
                "{help}\nnote: {} linked into this program. The linker drops those of a crate that is never named \
     (add `use that_crate as _;`), and of a static library (link it with `--whole-archive`)",
                match all().count() {
                    1 => "1 vertex is".into(),
                    many => format!("{many} vertices are"),
                }
            );
            Err(Error::invalid(format!(
                "no vertex is named `{name}`\n  asked for at {location}\nhelp: {help}"
            )))
        }
        _ => {
            let mut places = Vec::new();
            for one in &found {
                let place = format!("\n  in `{}`", one.module);
                places.insert(places.partition_point(|other| *other <= place), place);
            }
            Err(Error::invalid(format!(
                "{} vertices are named `{name}`{}\n  asked for at {location}\n\
                 help: rename one with `#[vertex(name = \"..\")]`, or add it as a struct",
                found.len(),
                places.concat()
            )))
        }
    }
}

/// "did you mean ..?", if one of `names` is near enough.
pub(crate) fn suggestion<'a>(wanted: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&wanted.to_lowercase(), &name.to_lowercase())
    };
    let (name, _) = names
        .map(|name| (name, likeness(name)))
        .filter(|&(name, likeness)| likeness >= 0.5 || (wanted.len() > 2 && name.contains(wanted)))
        .min_by(|a, b| b.1.total_cmp(&a.1))?;
    Some(format!("did you mean `{name}`?"))
}

impl Signature {
    /// The name for messages: the registered one if there is one, since it shows the types.
    pub(crate) fn display_name(&self) -> &'static str {
        let is_this = |instance: &&Instance| (instance.signature.id)() == (self.id)();
        inventory::iter::<Instance>().find(is_this).map_or(self.name, |instance| instance.name)
    }
}
