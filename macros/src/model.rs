//! A vertex function, sorted into what the runtime needs. It keeps the user's tokens and spans.

use proc_macro2::TokenStream;
use syn::{Attribute, Expr, GenericArgument, Ident, ItemFn, LitStr, Path, Type};

pub struct Vertex {
    /// Without the attributes that only this macro understands.
    pub function: ItemFn,
    pub parameters: Vec<Parameter>,
    pub structure: Ident,
    /// The function's `#[derive(..)]`s, which go to the struct.
    pub derives: Vec<Attribute>,
    pub name: Option<LitStr>,
    /// The key that makes it a vertex at a point.
    pub each: Option<Ident>,
    pub split: Option<List<Ident>>,
    pub halo: Option<List<Halo>>,
    pub reduce: Option<List<Reduced>>,
    pub carry: Option<List<Ident>>,
    /// The key that asks for a `par_` function.
    pub par: Option<Ident>,
    pub instances: Option<List<Instance>>,
    /// The generic parameter that is bounded by `Simd`.
    pub simd_generic: Option<Ident>,
    pub runtime: Path,
}

/// A key of the attribute with the entries in its brackets.
pub struct List<T> {
    pub key: Ident,
    pub entries: Vec<T>,
}

impl List<Ident> {
    pub fn has(&self, field: &Ident) -> bool {
        self.entries.iter().any(|entry| crate::names::same(entry, field))
    }
}

/// `field`, or `field = width`.
pub struct Halo {
    pub field: Ident,
    pub width: Option<Expr>,
}

/// `field = operator`.
pub struct Reduced {
    pub field: Ident,
    pub operator: syn::ExprPath,
}

impl Reduced {
    /// Whether the operator is one of the runtime's, which have an identity.
    pub fn is_built_in(&self) -> bool {
        ["sum", "min", "max"].iter().any(|name| self.is(name))
    }

    pub fn is(&self, name: &str) -> bool {
        self.operator.qself.is_none() && self.operator.path.is_ident(name)
    }
}

pub struct Instance {
    pub tokens: syn::AngleBracketedGenericArguments,
}

impl Instance {
    pub fn arguments(&self) -> impl ExactSizeIterator<Item = &GenericArgument> {
        self.tokens.args.iter()
    }
}

pub struct Parameter {
    /// Absent if the pattern is not a plain name.
    pub ident: Option<Ident>,
    pub name: Option<LitStr>,
    pub reach: Option<Expr>,
    pub step: Option<Expr>,
    /// Whether it is the `along` of a recurrence: a field that the function itself does not take.
    pub is_along: bool,
    pub kind: Kind,
    pub ty: Type,
    pub docs: Vec<Attribute>,
    pub cfgs: Vec<Attribute>,
}

pub enum Kind {
    Tensor {
        direction: Direction,
        form: Form,
        element: Type,
        /// The length, if the parameter is an array of such fields.
        array: Option<Box<Expr>>,
        /// The `N` of a `Near`.
        rank: Option<TokenStream>,
    },
    Value,
    State(Type),
    /// `State<[T]>`, with its `T`.
    StateSlice(Type),
    Scratch,
    Simd,
    Piece,
    /// With its `N`.
    Point(TokenStream),
    /// A mistake that has been reported.
    Invalid,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Input,
    Output,
    InOut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Scalar,
    Slice,
    Rows,
    Point,
    Near,
}

impl Form {
    pub fn is_grid(self) -> bool {
        matches!(self, Self::Point | Self::Near)
    }
}

impl Parameter {
    /// Whether the struct has a field for it.
    pub fn is_field(&self) -> bool {
        !matches!(self.kind, Kind::Scratch | Kind::Simd | Kind::Piece | Kind::Point(_))
    }

    pub fn array(&self) -> Option<&Expr> {
        if let Kind::Tensor { array, .. } = &self.kind { array.as_deref() } else { None }
    }

    pub fn rank(&self) -> Option<&TokenStream> {
        if let Kind::Tensor { rank, .. } = &self.kind { rank.as_ref() } else { None }
    }

    pub fn is_written(&self) -> bool {
        matches!(self.kind, Kind::Tensor { direction: Direction::Output | Direction::InOut, .. })
    }

    /// The name in messages and for look-up.
    pub fn field_name(&self) -> String {
        let default = || self.ident.as_ref().map(crate::names::plain).unwrap_or_default();
        self.name.as_ref().map_or_else(default, LitStr::value)
    }
}

impl Vertex {
    pub fn fields(&self) -> impl Iterator<Item = (&Ident, &Parameter)> {
        let fields = self.parameters.iter().filter(|parameter| parameter.is_field());
        fields.filter_map(|parameter| Some((parameter.ident.as_ref()?, parameter)))
    }

    pub fn is_split(&self, field: &Ident) -> bool {
        self.split.as_ref().is_some_and(|split| split.has(field))
    }

    pub fn is_carried(&self, field: &Ident) -> bool {
        self.carry.as_ref().is_some_and(|carry| carry.has(field))
    }

    pub fn halo(&self, field: &Ident) -> Option<&Halo> {
        self.halo
            .iter()
            .flat_map(|list| &list.entries)
            .find(|entry| crate::names::same(&entry.field, field))
    }

    pub fn is_reduced(&self, parameter: &Parameter) -> bool {
        parameter.ident.as_ref().is_some_and(|ident| self.reduction(ident).is_some())
    }

    pub fn reduction(&self, field: &Ident) -> Option<&Reduced> {
        self.reduce
            .iter()
            .flat_map(|list| &list.entries)
            .find(|entry| crate::names::same(&entry.field, field))
    }

    pub fn parameter(&self, name: &Ident) -> Option<&Parameter> {
        let is_named = |ident: &Ident| crate::names::same(ident, name);
        self.parameters.iter().find(|parameter| parameter.ident.as_ref().is_some_and(is_named))
    }

    /// The struct's generics: the function's, less the SIMD token's and any lifetimes.
    pub fn generics(&self) -> syn::Generics {
        let mut generics = self.function.sig.generics.clone();
        let lifetimes = self.function.sig.generics.lifetimes().map(|one| &one.lifetime.ident);
        let dropped: Vec<&Ident> = lifetimes.chain(&self.simd_generic).collect();
        let survives = |tokens: &dyn quote::ToTokens| {
            !dropped.iter().any(|name| crate::names::mentions(tokens, name))
        };
        let is_kept = |parameter: &syn::GenericParam| match parameter {
            syn::GenericParam::Type(parameter) => {
                Some(&parameter.ident) != self.simd_generic.as_ref()
            }
            syn::GenericParam::Lifetime(_) => false,
            syn::GenericParam::Const(_) => true,
        };
        generics.params = generics.params.into_iter().filter(is_kept).collect();
        for generic in generics.type_params_mut() {
            generic.bounds =
                generic.bounds.iter().filter(|bound| survives(bound)).cloned().collect();
        }
        if let Some(clause) = &mut generics.where_clause {
            clause.predicates =
                clause.predicates.iter().filter(|bound| survives(bound)).cloned().collect();
        }
        generics
    }
}
