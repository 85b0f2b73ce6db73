//! The one error type.

use std::fmt::{self, Display};
use std::sync::Arc;

/// The result of a redkit call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error, as loaders and job handlers return them.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, and so what the caller can do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A bad argument, name or URL. Nothing was sent.
    Invalid,
    /// Redis could not be reached in time. The call certainly had no effect.
    Unavailable,
    /// The call was sent and not confirmed. It may have had its effect.
    OutcomeUnknown,
    /// The server said no (password, ACL, memory, wrong type), or its settings are unsafe.
    Refused,
    /// A value could not be turned into JSON.
    Encode,
    /// What is stored is not what this call expects.
    Decode,
    /// Someone else still held this id when the wait ran out.
    Busy,
    /// The same id came with a different request.
    Mismatch,
    /// The lock, claim or job is no longer ours.
    LeaseLost,
    /// A cache loader failed. Its error is the [source](std::error::Error::source).
    Load,
}

/// A failed call. It names the key and the cause, and never quotes a value or a password.
///
/// ```
/// use redkit::{ErrorKind, Redkit};
///
/// # #[tokio::main] async fn main() {
/// let error = Redkit::connect("redis://127.0.0.1", "no spaces").await.unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Invalid);
/// # }
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    /// Shared, because one outage fails many calls with the same words.
    cause: Arc<str>,
    key: Option<Box<str>>,
    source: Option<Arc<BoxError>>,
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The Redis key that the call was about, if it got as far as having one.
    pub fn key(&self) -> Option<&str> {
        self.0.key.as_deref()
    }

    pub(crate) fn new(kind: ErrorKind, cause: impl Display) -> Self {
        Self(Arc::new(Details { kind, cause: cause.to_string().into(), key: None, source: None }))
    }

    pub(crate) fn invalid(cause: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, cause)
    }

    pub(crate) fn unavailable(cause: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, cause)
    }

    pub(crate) fn refused(cause: impl Display) -> Self {
        Self::new(ErrorKind::Refused, cause)
    }

    pub(crate) fn about(mut self, key: impl Display) -> Self {
        Arc::make_mut(&mut self.0).key = Some(key.to_string().into());
        self
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        Arc::make_mut(&mut self.0).kind = kind;
        self
    }

    /// This error as that of a call whose other parts may have written, so that it did not go without effect.
    pub(crate) fn after_other_writes(self) -> Self {
        match self.kind() {
            ErrorKind::Unavailable => self.with_kind(ErrorKind::OutcomeUnknown),
            _ => self,
        }
    }

    pub(crate) fn with_source(mut self, source: BoxError) -> Self {
        Arc::make_mut(&mut self.0).source = Some(Arc::new(source));
        self
    }

    pub(crate) fn cause(&self) -> &str {
        &self.0.cause
    }

    /// Whether Redis was out of reach, as opposed to having said no.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown)
    }

    /// Whether the call that ended in this error may have left something in Redis. A refusal counts,
    /// because a script keeps what it wrote before it was stopped.
    pub(crate) fn may_have_written(&self) -> bool {
        !matches!(self.kind(), ErrorKind::Invalid | ErrorKind::Unavailable)
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(key) = self.key() {
            write!(f, "{key}: ")?;
        }
        f.write_str(self.cause())?;
        match self.kind() {
            ErrorKind::Unavailable if self.key().is_some() => f.write_str("; the call had no effect"),
            ErrorKind::OutcomeUnknown => f.write_str("; the call may have had its effect"),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut error = f.debug_tuple("Error");
        error.field(&self.kind()).field(&self.to_string());
        if let Some(source) = &self.0.source {
            error.field(source);
        }
        error.finish()
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| &**source as _)
    }
}
