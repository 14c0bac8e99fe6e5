//! Refusals: what was wrong, and which operator found it.

use std::borrow::Cow;

use crate::DType;

/// A refused call. Its message names the operator, the argument and the offending values.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{operator}: {kind}")]
pub struct Error {
    operator: Cow<'static, str>,
    kind: Box<ErrorKind>,
}

impl Error {
    /// A refusal by `operator`.
    pub fn new(operator: impl Into<Cow<'static, str>>, kind: ErrorKind) -> Self {
        Self { operator: operator.into(), kind: Box::new(kind) }
    }

    /// The operator that refused.
    pub fn operator(&self) -> &str {
        &self.operator
    }

    /// Why it refused.
    pub fn kind(&self) -> &ErrorKind {
        &self.kind
    }
}

/// A result whose refusal does not yet name its operator.
#[doc(hidden)]
pub type Checked<T> = Result<T, ErrorKind>;

/// Runs the body of `operator`, and puts that name on its refusal.
#[doc(hidden)]
#[inline]
pub fn named<T>(operator: &'static str, body: impl FnOnce() -> Checked<T>) -> Result<T, Error> {
    body().map_err(|kind| Error::new(operator, kind))
}

/// Why a call was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields hold")]
pub enum ErrorKind {
    /// A dim that the tensor does not have.
    #[error("{argument} {dim} is out of range for a tensor of rank {rank}")]
    DimOutOfRange { argument: &'static str, dim: i64, rank: usize },
    /// A dim named twice.
    #[error("dim {dim} appears more than once in {argument}")]
    RepeatedDim { argument: &'static str, dim: usize },
    /// A position outside a dim.
    #[error("{argument} {index} is out of range for a dim of size {size}")]
    IndexOutOfRange { argument: &'static str, index: i64, size: usize },
    /// An argument that breaks one of the operator's rules.
    #[error("{argument} must be {expected}, but is {found}")]
    InvalidArgument { argument: Cow<'static, str>, expected: String, found: String },
    /// A tensor of a dtype that the operator does not take.
    #[error("{argument} must be {expected}, but is {found}")]
    WrongDType { argument: &'static str, expected: &'static str, found: DType },
    /// A tensor whose shape does not fit the other arguments.
    #[error("{argument} must have shape {expected:?}, but has {found:?}")]
    ShapeMismatch { argument: &'static str, expected: Vec<usize>, found: Vec<usize> },
    /// A reduction that has no answer over no elements.
    #[error("there is nothing to reduce: dim {dim} of shape {shape:?} is empty")]
    EmptyReduction { dim: usize, shape: Vec<usize> },
    /// A `view` that would have to copy.
    #[error("shape {shape:?} with strides {strides:?} cannot be viewed as {size:?}; use reshape")]
    NotViewable { shape: Vec<usize>, strides: Vec<isize>, size: Vec<usize> },
    /// A count beyond a documented limit.
    #[error("{what} is {found}, beyond the limit of {limit}")]
    TooLarge { what: &'static str, found: String, limit: u64 },
    /// The result does not fit in memory.
    #[error("cannot allocate {bytes} bytes for the result")]
    OutOfMemory { bytes: u128 },
    /// The device has no such dtype.
    #[error("the device does not support {dtype}")]
    UnsupportedDType { dtype: DType },
    /// The device cannot run the call.
    #[error("{reason}")]
    Device { reason: String },
    /// The registry has no such name.
    #[error("no such operator{}", nearest.as_ref().map(|name| format!("; did you mean {name}?")).unwrap_or_default())]
    UnknownOperator { nearest: Option<String> },
}

impl ErrorKind {
    /// An [`InvalidArgument`](Self::InvalidArgument): "`argument` must be `expected`, but is `found`".
    pub fn invalid(
        argument: impl Into<Cow<'static, str>>,
        expected: impl ToString,
        found: impl ToString,
    ) -> Self {
        Self::InvalidArgument {
            argument: argument.into(),
            expected: expected.to_string(),
            found: found.to_string(),
        }
    }
}
