//! Why Verisim could not do its job.

use std::fmt;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// Verisim could not do its job, and changed nothing. The message gives the cause and the remedy.
///
/// A change that the gate stops is no error; see [`Outcome`](crate::Outcome).
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    source: Option<Source>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A policy file cannot be used.
    Policy,
    /// There is no goal, or it cannot be used.
    Goal,
    /// The directory cannot serve as a workspace, or an argument is unusable.
    Input,
    /// The kernel refused to build the sandbox, or the sandbox was killed.
    Sandbox,
    /// Somebody else has changed a path that the change touches.
    Conflict,
    /// There is no such change, or it is not in a state that allows this.
    Unavailable,
    /// A file or database could not be read or written.
    Storage,
    /// A planner could not be reached, or had no usable plan.
    Planner,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl fmt::Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            source: None,
        }
    }

    /// An error that says what `source` says.
    pub(crate) fn wrap(kind: ErrorKind, source: impl Into<Source>) -> Self {
        let source = source.into();
        Self::new(kind, &source).because(source)
    }

    pub(crate) fn because(self, source: impl Into<Source>) -> Self {
        Self {
            source: Some(source.into()),
            ..self
        }
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

// The types below are no part of the interface.

#[doc(hidden)]
impl From<verisim_sandbox::Error> for Error {
    fn from(error: verisim_sandbox::Error) -> Self {
        match error {
            verisim_sandbox::Error::NulByte => Self::wrap(ErrorKind::Input, error),
            _ => Self::wrap(ErrorKind::Sandbox, error),
        }
    }
}

#[doc(hidden)]
impl From<verisim_stage::Error> for Error {
    fn from(error: verisim_stage::Error) -> Self {
        match error {
            verisim_stage::Error::Conflict(_) => Self::wrap(ErrorKind::Conflict, error),
            _ => Self::wrap(ErrorKind::Storage, error),
        }
    }
}

#[doc(hidden)]
impl From<verisim_store::Error> for Error {
    fn from(error: verisim_store::Error) -> Self {
        match error {
            verisim_store::Error::Misplaced(_) => Self::wrap(ErrorKind::Input, error),
            _ => Self::wrap(ErrorKind::Storage, error),
        }
    }
}

#[doc(hidden)]
impl From<verisim_exec::Error> for Error {
    fn from(error: verisim_exec::Error) -> Self {
        match error {
            verisim_exec::Error::Sandbox(error) => error.into(),
            verisim_exec::Error::Stage(error) => error.into(),
            verisim_exec::Error::Store(error) => error.into(),
            verisim_exec::Error::Input(problem) => Self::new(ErrorKind::Input, problem),
            verisim_exec::Error::Policy(problem) => Self::new(ErrorKind::Policy, problem),
            verisim_exec::Error::Background(problem) => Self::new(ErrorKind::Unavailable, problem),
            verisim_exec::Error::Caller(error) => match error.downcast::<Self>() {
                Ok(own) => *own,
                Err(other) => Self::wrap(ErrorKind::Storage, other),
            },
        }
    }
}

#[doc(hidden)]
impl From<verisim_evidence::Error> for Error {
    fn from(error: verisim_evidence::Error) -> Self {
        Self::wrap(ErrorKind::Storage, error)
    }
}

#[doc(hidden)]
impl From<verisim_world::Error> for Error {
    fn from(error: verisim_world::Error) -> Self {
        Self::wrap(ErrorKind::Input, error)
    }
}
