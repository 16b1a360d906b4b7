//! What kind of parameter a type is. Parameters are known by their spelling.

use quote::ToTokens;
use syn::{GenericArgument, Generics, Ident, Type};

use crate::model::{Direction, Form, Kind};
use crate::names;
use crate::types::{self, bare, is_named, is_simd, named, spelling};

pub struct Mistake {
    /// Absent if the cause is reported elsewhere.
    pub error: Option<syn::Error>,
    /// Whether an ordinary function could have this parameter.
    pub is_type: bool,
}

fn refuse<T>(tokens: impl ToTokens, message: impl std::fmt::Display) -> Result<T, Mistake> {
    Err(Mistake { error: Some(syn::Error::new_spanned(tokens, message)), is_type: true })
}

fn refuse_malformed<T>(ty: &Type, message: String) -> Result<T, Mistake> {
    refuse(ty, message).map_err(|mistake| Mistake { is_type: false, ..mistake })
}

/// What decides how a type is read.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub generics: &'a Generics,
    pub simd: Option<&'a Ident>,
    pub is_each: bool,
    pub is_reduced: bool,
}

pub fn of(ty: &Type, context: Context<'_>) -> Result<Kind, Mistake> {
    let Context { generics, simd, .. } = context;
    match bare(ty) {
        Type::ImplTrait(bounds) if is_simd(&bounds.bounds) => return Ok(Kind::Simd),
        _ if simd.is_some_and(|simd| is_named(ty, simd)) => return Ok(Kind::Simd),
        Type::Reference(reference) => return refuse(ty, instead_of_reference(reference)),
        Type::Array(whole) if is_tensor_field(&whole.elem) => {
            let mut kind = of(&whole.elem, context)?;
            if let Kind::Tensor { array, .. } = &mut kind {
                *array = Some(Box::new(whole.len.clone()));
            }
            return Ok(kind);
        }
        _ => {}
    }
    let mut kind = by_spelling(ty)?;
    if context.is_each {
        kind = at_a_point(kind, ty, context.is_reduced)?;
    }
    if !matches!(kind, Kind::Value) {
        let is_mistake = |lifetime: &&syn::Lifetime| lifetime.ident == "static";
        if let Some(lifetime) = types::lifetimes(ty).find(is_mistake) {
            return refuse(lifetime, "a field is borrowed for one call only; remove this lifetime");
        }
    }
    match &kind {
        Kind::Value => owned(ty, generics, simd)?,
        Kind::Tensor { element: held, .. } | Kind::State(held) | Kind::StateSlice(held) => {
            owned(held, generics, simd)?;
        }
        _ => {}
    }
    Ok(kind)
}

/// What a parameter is under `each`, where `Near` and `Point` are known.
fn at_a_point(kind: Kind, ty: &Type, is_reduced: bool) -> Result<Kind, Mistake> {
    let is_spelled = |ty: &Type, wanted: &str| named(ty).is_some_and(|(name, _)| name == wanted);
    match kind {
        Kind::Tensor { direction, form: Form::Scalar, element: near, array, .. } if is_spelled(&near, "Near") => {
            let [GenericArgument::Type(element), rank] = types::arguments_of(&near)[..] else {
                return refuse_malformed(&near, "`Near` needs an element type and a rank, as in `Near<f32, 2>`".into());
            };
            Ok(Kind::Tensor { direction, form: Form::Near, element: element.clone(), array, rank: Some(rank.to_token_stream()) })
        }
        Kind::Tensor { direction, form: Form::Scalar, element, array, rank } if !is_reduced => {
            Ok(Kind::Tensor { direction, form: Form::Point, element, array, rank })
        }
        Kind::Value if is_spelled(ty, "Near") => {
            refuse_malformed(ty, format!("`Near` needs a direction; write `Input<{}>`", spelling(ty)))
        }
        Kind::Value if is_spelled(ty, "Point") => match types::arguments_of(ty)[..] {
            [rank] => Ok(Kind::Point(rank.to_token_stream())),
            _ => refuse_malformed(ty, "`Point` needs a rank, as in `Point<2>`; to pass a type of your own, import it under another name".into()),
        },
        other => Ok(other),
    }
}

fn is_tensor_field(ty: &Type) -> bool {
    named(ty).is_some_and(|(name, held)| {
        held.is_some() && matches!(&*name, "Input" | "Output" | "InOut")
    })
}

fn by_spelling(ty: &Type) -> Result<Kind, Mistake> {
    let (name, argument) = named(ty).unwrap_or_default();
    let needs_direction = |what: &str| {
        let held = contents(ty);
        format!(
            "{what} needs a direction; write `Input<{held}>`, `Output<{held}>` or `InOut<{held}>`"
        )
    };
    match (name.as_str(), argument) {
        ("Input", Some(inner)) => tensor(Direction::Input, inner),
        ("Output", Some(inner)) => tensor(Direction::Output, inner),
        ("InOut", Some(inner)) => tensor(Direction::InOut, inner),
        ("Input" | "Output" | "InOut", None) => {
            refuse_malformed(ty, format!("`{name}` needs one type, as in `{name}<[f32]>`"))
        }
        ("State", Some(inner)) => state(inner),
        ("Scratch", None) => Ok(Kind::Scratch),
        ("Scratch", Some(element)) => {
            let element = spelling(element);
            refuse_malformed(
                ty,
                format!("`Scratch` takes no type; call `get::<{element}>(len)` on it in the body"),
            )
        }
        ("Piece", None) => Ok(Kind::Piece),
        ("Vec", Some(_)) => {
            let held = contents(ty);
            refuse(
                ty,
                format!(
                    "a vertex cannot take a `Vec`; write `Input<{held}>` or `Output<{held}>` for a tensor, or `State<{held}>` for fixed values"
                ),
            )
        }
        ("Tensor" | "RowList", Some(_)) => refuse(ty, needs_direction("a tensor")),
        ("Rows", Some(_)) => refuse_malformed(ty, needs_direction("`Rows`")),
        _ if matches!(bare(ty), Type::Slice(_)) => refuse_malformed(ty, needs_direction("a slice")),
        _ => Ok(Kind::Value),
    }
}

/// What belongs in a field's angle brackets, for someone who wrote `ty`.
fn contents(ty: &Type) -> String {
    match named(ty) {
        Some((name, Some(element))) if matches!(&*name, "Vec" | "Vector" | "Tensor") => {
            format!("[{}]", spelling(element))
        }
        Some((name, Some(element))) if name == "RowList" => format!("Rows<{}>", spelling(element)),
        _ => spelling(ty),
    }
}

fn instead_of_reference(reference: &syn::TypeReference) -> String {
    let held = contents(&reference.elem);
    let remedy = match (held.as_str(), reference.mutability) {
        ("str" | "String", _) => "`State<String>`".into(),
        ("ScratchBuffer", _) => "`Scratch`".into(),
        (_, Some(_)) => format!("`Output<{held}>` or `InOut<{held}>`"),
        (_, None) => format!("`Input<{held}>` for a tensor, or `State<{held}>` for a fixed value"),
    };
    format!("a plain reference is not a field; write {remedy}")
}

fn state(inner: &Type) -> Result<Kind, Mistake> {
    let instead = match (bare(inner), named(inner)) {
        (Type::Slice(slice), _) => return Ok(Kind::StateSlice((*slice.elem).clone())),
        (Type::TraitObject(_), _) => format!("Box<{}>", spelling(inner)),
        (_, Some((name, None))) if name == "str" => "String".into(),
        (_, Some((name, Some(element)))) if name == "Rows" => {
            format!("[Vec<{}>]", spelling(element))
        }
        _ => return Ok(Kind::State(inner.clone())),
    };
    refuse(
        inner,
        format!(
            "the vertex's struct owns its state, which must have a size; write `State<{instead}>`"
        ),
    )
}

fn tensor(direction: Direction, inner: &Type) -> Result<Kind, Mistake> {
    let message = |what: &str, instead: String| {
        format!("a field cannot hold {what}; write `{direction:?}<{instead}>`")
    };
    let (form, element) = match (bare(inner), named(inner)) {
        (Type::Slice(slice), _) => (Form::Slice, &*slice.elem),
        (Type::Reference(reference), _) => {
            return refuse(inner, message("a reference", contents(&reference.elem)));
        }
        (_, Some((name, None))) if name == "str" => {
            return refuse(inner, message("text", "[u8]".into()));
        }
        (_, Some((name, Some(element)))) => match name.as_str() {
            "Rows" => (Form::Rows, element),
            "Vec" | "Tensor" | "RowList" => {
                return refuse(inner, message(&format!("a `{name}`"), contents(inner)));
            }
            "Vector" => {
                return refuse_malformed(inner, message("Poplar's `Vector`", contents(inner)));
            }
            _ => (Form::Scalar, inner),
        },
        _ => (Form::Scalar, inner),
    };
    match bare(element) {
        Type::Slice(row) => refuse_malformed(
            inner,
            message("slices as elements", format!("Rows<{}>", spelling(&row.elem))),
        ),
        _ => {
            Ok(Kind::Tensor { direction, form, element: element.clone(), array: None, rank: None })
        }
    }
}

/// Refuses what the vertex's struct could not hold.
fn owned(ty: &Type, generics: &Generics, simd: Option<&Ident>) -> Result<(), Mistake> {
    const ON_ITS_OWN: &str =
        "make each `Input<..>`, `Output<..>`, `InOut<..>` or `State<..>` a parameter of its own";
    let is_declared = |one: &syn::LifetimeParam| names::mentions(ty, &one.lifetime.ident);
    if generics.lifetimes().any(is_declared) {
        return Err(Mistake { error: None, is_type: true });
    }
    if let Some(simd) = simd.filter(|simd| names::mentions(ty, simd)) {
        let message = format!(
            "a field is the same at every SIMD level, so it cannot depend on `{simd}`; pass scalars, and make vectors in the body"
        );
        return refuse(ty, message);
    }
    let is_brief = |lifetime: &syn::Lifetime| lifetime.ident != "static";
    for part in types::parts(ty) {
        let is_field = named(part).is_some_and(|(name, argument)| {
            argument.is_some() && matches!(&*name, "Input" | "Output" | "InOut" | "State")
        });
        let message = match part {
            Type::ImplTrait(_) => "only the SIMD token can be an `impl` type; use a named generic parameter".into(),
            Type::Ptr(_) => format!("a raw pointer would hide memory from the race check; {ON_ITS_OWN}"),
            Type::Reference(reference) if reference.lifetime.as_ref().is_none_or(is_brief) => {
                format!("a field cannot hold a reference; {ON_ITS_OWN}")
            }
            _ if is_field => format!("a field cannot be inside another type; {ON_ITS_OWN}"),
            _ if types::lifetimes(part).any(is_brief) => {
                "a value cannot borrow, and a type alias cannot stand for a field; write `Input<..>`, `Output<..>`, `InOut<..>` or `State<..>` here".into()
            }
            _ => continue,
        };
        return refuse(part, message);
    }
    Ok(())
}
