//! The rules that a vertex function must keep, beyond what its parameters' types say.

use syn::GenericParam;

use crate::errors::Errors;
use crate::model::{Direction, Form, Halo, Kind, Parameter, Vertex};
use crate::{names, validate_each};

pub fn vertex(vertex: &Vertex, errors: &mut Errors) {
    signature(vertex, errors);
    parameters(vertex, errors);
    if vertex.each.is_none() {
        split(vertex, errors);
        halo(vertex, errors);
    }
    validate_each::vertex(vertex, errors);
    reduce(vertex, errors);
    instances(vertex, errors);
}

fn signature(vertex: &Vertex, errors: &mut Errors) {
    let signature = &vertex.function.sig;
    if let Some(keyword) = &signature.asyncness {
        errors.add(keyword, "a vertex runs to its end and cannot be `async`; remove this");
    }
    if let Some(keyword) = &signature.unsafety {
        errors.add(
            keyword,
            "a vertex cannot be `unsafe`, since the engine calls it; use an `unsafe` block inside",
        );
    }
    if let Some(abi) = &signature.abi {
        errors.add(abi, "a vertex is a Rust function; remove this");
    }
    for lifetime in signature.generics.lifetimes() {
        errors.add(
            lifetime,
            "a vertex has no named lifetimes, since its fields last for one call; remove this",
        );
    }
    for attribute in
        vertex.function.attrs.iter().filter(|one| one.path().is_ident("target_feature"))
    {
        errors.add(attribute, "a vertex is compiled for every SIMD level already; remove this");
    }
    if let Some(generic) = vertex.generics().type_params().next()
        && !vertex.parameters.iter().any(Parameter::is_field)
    {
        errors.add(
            &generic.ident,
            "a vertex with a type parameter needs a field; add one, or remove this",
        );
    }
    if let Some(simd) = &vertex.simd_generic
        && !vertex.parameters.iter().any(|parameter| names::mentions(&parameter.ty, simd))
    {
        errors.add(
            simd,
            format!("nothing says which level `{simd}` is; add the parameter `simd: {simd}`"),
        );
    }
}

fn parameters(vertex: &Vertex, errors: &mut Errors) {
    let unconditional = || vertex.parameters.iter().filter(|parameter| parameter.cfgs.is_empty());
    for extra in unconditional().filter(|parameter| matches!(parameter.kind, Kind::Scratch)).skip(1)
    {
        errors.add(
            &extra.ty,
            "a vertex has one `Scratch`; get two buffers from it with `scratch.pair(..)`",
        );
    }
    // The checks of each list see only the first parameter of a name, and `cfg` allows several.
    for (ident, field) in vertex.fields().filter(|_| vertex.each.is_some()) {
        let is_listed = vertex.reduction(ident).is_some() || vertex.is_carried(ident);
        let role = |parameter: &Parameter| match parameter.kind {
            Kind::Tensor { direction, form, .. } => {
                Some((direction, form == Form::Scalar, form.is_grid()))
            }
            _ => None,
        };
        if is_listed && vertex.parameter(ident).is_some_and(|first| role(first) != role(field)) {
            errors.add(ident, format!("`{ident}` is listed in the attribute, so it must be the same kind of field under every `cfg`"));
        }
    }
    for parameter in &vertex.parameters {
        let Some(name) = &parameter.name else { continue };
        let clashes = |other: &&Parameter| {
            let is_earlier =
                other.name.is_none() || std::ptr::from_ref(*other) < std::ptr::from_ref(parameter);
            other.is_field() && is_earlier && other.field_name() == name.value()
        };
        if !parameter.is_field() {
            errors.add(name, "this parameter is not a field, so it has no name; remove `#[field]`");
        } else if unconditional().any(|other| clashes(&other)) {
            errors.add(
                name,
                format!(
                    "another field is already named `{}`; choose a different name",
                    name.value()
                ),
            );
        }
    }
}

fn split(vertex: &Vertex, errors: &mut Errors) {
    let Some(split) = &vertex.split else {
        if let Some(par) = vertex.par.as_ref().filter(|_| errors.is_empty()) {
            errors.add(par, "`par` cuts a vertex between threads; list the fields that may be cut, as in `split(x, y)`");
        }
        return;
    };
    if split.entries.is_empty() {
        return errors.add(&split.key, "list the fields that may be cut, as in `split(x, y)`");
    }
    let mut reduced = vertex.reduce.iter().flat_map(|list| &list.entries);
    let mut all_known = reduced.all(|entry| vertex.parameter(&entry.field).is_some());
    for (at, entry) in split.entries.iter().enumerate() {
        match vertex.parameter(entry).map(|parameter| &parameter.kind) {
            _ if split.entries[..at].contains(entry) => {
                errors.add(entry, format!("`{entry}` is listed twice; keep one"))
            }
            Some(Kind::Tensor { form: Form::Slice | Form::Rows, .. } | Kind::Invalid) => {}
            Some(_) => errors.add(
                entry,
                format!("`{entry}` cannot be cut, since it is not a slice or `Rows` of a tensor; remove it from `split`"),
            ),
            None => {
                all_known = false;
                errors.add(entry, format!("there is no parameter `{entry}`; {}", choices(vertex)));
            }
        }
    }
    // After a misspelt entry, the field that was meant would only be a second message.
    for (ident, field) in vertex.fields().filter(|(ident, _)| {
        all_known
            && !vertex.is_split(ident)
            && vertex.halo(ident).is_none()
            && vertex.reduction(ident).is_none()
    }) {
        match field.kind {
            Kind::Tensor { direction: Direction::Output | Direction::InOut, form: Form::Scalar, .. } => errors.add(
                ident,
                format!("every piece of a split vertex would write `{ident}`; say how their results combine, as in `reduce({ident} = sum)`"),
            ),
            Kind::Tensor { direction: Direction::Output | Direction::InOut, .. } => {
                errors.add(ident, format!("`{ident}` is written, so it must be listed in `split(..)` or `reduce(..)`"));
            }
            _ => {}
        }
    }
}

fn halo(vertex: &Vertex, errors: &mut Errors) {
    let Some(halo) = &vertex.halo else { return };
    if halo.entries.is_empty() || vertex.split.is_none() {
        let message = "`halo` lists inputs that are longer than the split fields, as in `split(out), halo(x)`";
        return errors.add(&halo.key, message);
    }
    for (at, Halo { field: entry, .. }) in halo.entries.iter().enumerate() {
        let problem = match vertex.parameter(entry).map(|parameter| &parameter.kind) {
            None => format!("there is no parameter `{entry}`; {}", choices(vertex)),
            _ if halo.entries[..at].iter().any(|earlier| earlier.field == *entry) => {
                format!("`{entry}` is listed twice; keep one")
            }
            _ if vertex.is_split(entry) => {
                format!("`{entry}` is in both `split` and `halo`; keep one")
            }
            Some(
                Kind::Tensor {
                    direction: Direction::Input, form: Form::Slice | Form::Rows, ..
                }
                | Kind::Invalid,
            ) => continue,
            Some(Kind::Tensor { form: Form::Slice | Form::Rows, .. }) => {
                format!(
                    "neighbouring pieces share a halo, so `{entry}` cannot be written; make it an `Input`"
                )
            }
            Some(_) => format!(
                "`{entry}` cannot have a halo, since it is not a slice or `Rows` of a tensor; remove it from `halo`"
            ),
        };
        errors.add(entry, problem);
    }
}

fn reduce(vertex: &Vertex, errors: &mut Errors) {
    let Some(reduce) = &vertex.reduce else { return };
    if reduce.entries.is_empty() || (vertex.split.is_none() && vertex.each.is_none()) {
        let message = "`reduce` says how the results of a split vertex's pieces combine, as in `split(x), reduce(total = sum)`";
        return errors.add(&reduce.key, message);
    }
    for (at, entry) in reduce.entries.iter().enumerate() {
        let field = &entry.field;
        let problem = match vertex.parameter(field).map(|parameter| &parameter.kind) {
            None => format!("there is no parameter `{field}`; name an `Output` or `InOut` field"),
            _ if reduce.entries[..at].iter().any(|earlier| earlier.field == *field) => {
                format!("`{field}` is listed twice; keep one")
            }
            _ if vertex.is_split(field) => {
                format!("`{field}` is in both `split` and `reduce`; keep one")
            }
            Some(Kind::Invalid) => continue,
            Some(Kind::Tensor {
                direction: direction @ (Direction::Output | Direction::InOut),
                form: form @ (Form::Scalar | Form::Slice),
                ..
            }) => {
                if entry.is("concat") && vertex.each.is_some() {
                    format!(
                        "the shares of all points combine into `{field}`; name `sum`, `min`, `max` or a function, or make it a grid"
                    )
                } else if entry.is("concat")
                    && ((*direction, *form) != (Direction::Output, Form::Slice)
                        || vertex.par.is_some())
                {
                    format!(
                        "`concat` lays the results of `spread_in_pieces` end to end; make `{field}` an `Output` slice, in a vertex without `par`"
                    )
                } else if *direction == Direction::InOut && !entry.is_built_in() {
                    format!(
                        "the pieces of an `InOut` start from the identity, which only `sum`, `min` and `max` have; make `{field}` an `Output`"
                    )
                } else {
                    continue;
                }
            }
            Some(_) => format!(
                "`{field}` cannot be reduced; only an `Output` or `InOut` scalar or slice can"
            ),
        };
        errors.add(field, problem);
    }
}

/// What `split` could have listed.
fn choices(vertex: &Vertex) -> String {
    let can_be_cut = |field: &Parameter| {
        matches!(field.kind, Kind::Tensor { form: Form::Slice | Form::Rows, .. })
    };
    let fields = vertex.fields().filter(|(_, field)| can_be_cut(field));
    let names: Vec<String> = fields.map(|(ident, _)| format!("`{ident}`")).collect();
    match names.is_empty() {
        true => "this vertex has no field to cut, so remove `split`".into(),
        false => format!("the fields that can be cut are {}", names.join(", ")),
    }
}

fn instances(vertex: &Vertex, errors: &mut Errors) {
    let Some(instances) = &vertex.instances else { return };
    let generics = vertex.generics();
    if generics.params.is_empty() {
        return errors.add(
            &instances.key,
            "a function without generics is registered as it is; remove `instances`",
        );
    }
    if instances.entries.is_empty() {
        return errors
            .add(&instances.key, "list the types to register, as in `instances(<f32>, <f16>)`");
    }
    let name = |generic: &GenericParam| match generic {
        GenericParam::Type(generic) => generic.ident.to_string(),
        GenericParam::Const(generic) => generic.ident.to_string(),
        GenericParam::Lifetime(generic) => generic.lifetime.to_string(),
    };
    let wanted: Vec<String> = generics.params.iter().map(name).collect();
    let mut seen: Vec<Vec<String>> = Vec::new();
    for instance in &instances.entries {
        let spelled: Vec<String> = instance.arguments().map(names::poplar).collect();
        if spelled.len() != wanted.len() {
            errors.add(
                &instance.tokens,
                format!("an instance gives one argument for each of `<{}>`", wanted.join(", ")),
            );
        } else if seen.contains(&spelled) {
            errors.add(&instance.tokens, "this instance is listed twice; keep one");
        }
        seen.push(spelled);
    }
}
