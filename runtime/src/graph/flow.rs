//! Control flow, the same for a program's steps, the compiler's and a plan's phases.

use std::panic::Location;
use std::sync::Arc;

use super::Exchange;
use crate::base::element::from_bytes;
use crate::base::{ElementType, Integer, Result, ensure};
use crate::view::{Operand, Tensor};

/// A step of type `S`, or a loop or a branch around some.
#[derive(Clone, Debug)]
pub(crate) enum Flow<S> {
    Step(S),
    /// With the op that added it, if one did.
    Sync(Option<Arc<str>>),
    /// On a cluster: the run ends here if it has failed on any rank.
    Agree,
    Exchange(Arc<Exchange>),
    Repeat(usize, Vec<Self>),
    While {
        condition: Vec<Self>,
        predicate: Selector,
        body: Vec<Self>,
    },
    /// The cases are sorted by value. An `if` is a switch with one case, zero.
    Switch {
        selector: Selector,
        cases: Vec<(i128, Vec<Self>)>,
        default: Option<Vec<Self>>,
    },
}

type MapBody<'a, S, T> = dyn FnMut(&[Flow<S>]) -> Result<Vec<Flow<T>>> + 'a;

impl<S> Flow<S> {
    pub fn selector(&self) -> Option<&Selector> {
        match self {
            Self::While { predicate: selector, .. } | Self::Switch { selector, .. } => {
                Some(selector)
            }
            _ => None,
        }
    }

    /// The sequences directly inside it, in program order.
    pub fn bodies(&self) -> impl Iterator<Item = &[Self]> {
        (0..).map_while(|number| self.body(number))
    }

    fn body(&self, number: usize) -> Option<&[Self]> {
        match (self, number) {
            (Self::Repeat(_, body), 0) | (Self::While { body, .. }, 1) => Some(body),
            (Self::While { condition, .. }, 0) => Some(condition),
            (Self::Switch { cases, .. }, _) if number < cases.len() => Some(&cases[number].1),
            (Self::Switch { cases, default, .. }, _) if number == cases.len() => default.as_deref(),
            _ => None,
        }
    }

    /// The same flow around what `map` makes of each of its bodies. A step gives nothing.
    pub fn with_bodies<T>(&self, mut map: impl FnMut(&[Self]) -> Vec<Flow<T>>) -> Option<Flow<T>> {
        self.rebuilt(&mut |body| Ok(map(body))).ok().flatten()
    }

    pub fn try_with_bodies<T>(
        &self,
        mut map: impl FnMut(&[Self]) -> Result<Vec<Flow<T>>>,
    ) -> Result<Option<Flow<T>>> {
        self.rebuilt(&mut map)
    }

    /// Compiled once for each pair of step types, rather than for each caller.
    fn rebuilt<T>(&self, map: &mut MapBody<'_, S, T>) -> Result<Option<Flow<T>>> {
        Ok(Some(match self {
            Self::Step(_) => return Ok(None),
            Self::Sync(op) => Flow::Sync(op.clone()),
            Self::Agree => Flow::Agree,
            Self::Exchange(exchange) => Flow::Exchange(exchange.clone()),
            Self::Repeat(times, body) => Flow::Repeat(*times, map(body)?),
            Self::While { condition, predicate, body } => Flow::While {
                condition: map(condition)?,
                predicate: predicate.clone(),
                body: map(body)?,
            },
            Self::Switch { selector, cases, default } => {
                let mut mapped = Vec::new();
                for (value, arm) in cases {
                    mapped.push((*value, map(arm)?));
                }
                let default = default.as_deref().map(map).transpose()?;
                Flow::Switch { selector: selector.clone(), cases: mapped, default }
            }
        }))
    }

    /// A loop, unless it would run once or never.
    pub fn repeated(times: usize, body: Vec<Self>) -> Vec<Self> {
        match times {
            0 => Vec::new(),
            1 => body,
            _ => vec![Self::Repeat(times, body)],
        }
    }

    /// Each of `flows` and every flow inside them, in program order.
    pub fn all(flows: &[Self]) -> impl Iterator<Item = &Self> {
        fn gather<'a, S>(flows: &'a [Flow<S>], all: &mut Vec<&'a Flow<S>>) {
            for flow in flows {
                all.push(flow);
                for body in flow.bodies() {
                    gather(body, all);
                }
            }
        }
        let mut all = Vec::new();
        gather(flows, &mut all);
        all.into_iter()
    }
}

/// The integer scalar that steers a loop or a branch.
#[derive(Clone, Debug)]
pub(crate) struct Selector {
    pub operand: Operand,
    pub element: ElementType,
    pub decode: fn(&[u8]) -> i128,
    pub location: &'static Location<'static>,
}

impl Selector {
    #[track_caller]
    pub fn new<I: Integer>(tensor: &Tensor<I>) -> Result<Self> {
        ensure!(
            tensor.len() == 1,
            "a predicate or selector has one element, but this one has shape {:?}",
            tensor.shape()
        );
        Ok(Self {
            operand: tensor.operand(),
            element: ElementType::of::<I>(),
            decode: |bytes| from_bytes::<I>(bytes).into(),
            location: Location::caller(),
        })
    }
}
