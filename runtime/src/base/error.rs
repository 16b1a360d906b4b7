//! The one error type.

use std::fmt;

/// `Result` with Tilewright's [`Error`] as the default error.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Anything that Tilewright refuses, or that goes wrong in a run.
///
/// `Debug` prints the same text as `Display`, so `?` from `main` is readable.
#[derive(Clone)]
#[non_exhaustive]
pub struct Error {
    kind: ErrorKind,
    message: Box<str>,
}

/// The class of an [`Error`], for callers that react to some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument that cannot work: a shape, a range, a name, a handle from another graph.
    Invalid,
    /// A compute set or a copy breaks the race rule.
    Race,
    /// A temporary is read before the run is sure to have written it.
    Unwritten,
    /// A tile holds more than the target allows.
    TileMemory,
    /// The system refused memory or a file, or a program nests too deeply, or its views
    /// fall into too many pieces. The other limits give [`Self::Invalid`].
    Resource,
    /// A vertex returned an error or panicked, or a switch found no case.
    Run,
    /// Checked mode or a comparison of runs found a broken promise.
    Check,
    /// The compiler made a plan that the verifier refused. This is a bug in Tilewright.
    Internal,
    /// The run was cancelled through a [`CancelHandle`](crate::CancelHandle).
    Cancelled,
    /// The ranks of a cluster did not do the same thing, or one of them has left.
    Cluster,
}

impl ErrorKind {
    /// In order, so that a kind can be sent to another rank as a number.
    pub(crate) const ALL: [Self; 10] = [
        Self::Invalid,
        Self::Race,
        Self::Unwritten,
        Self::TileMemory,
        Self::Resource,
        Self::Run,
        Self::Check,
        Self::Internal,
        Self::Cancelled,
        Self::Cluster,
    ];
}

impl Error {
    /// An error of kind [`ErrorKind::Invalid`], for ops that refuse their operands.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into().into() }
    }

    pub(crate) fn resource(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Resource, message)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an [`ErrorKind::Invalid`] error with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::base::Error::invalid(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;
