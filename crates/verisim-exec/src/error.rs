//! Why a command could not be run.

/// An error of the caller's own, from one of its callbacks.
pub type CallerError = Box<dyn std::error::Error + Send + Sync>;

/// Why a command could not be run. The message gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kernel refused to build the sandbox, or the sandbox was killed.
    #[error(transparent)]
    Sandbox(#[from] verisim_sandbox::Error),
    /// The stage could not be read.
    #[error(transparent)]
    Stage(#[from] verisim_stage::Error),
    /// The state could not be used.
    #[error(transparent)]
    Store(#[from] verisim_store::Error),
    /// The job cannot be run as it is given.
    #[error("{0}")]
    Input(String),
    /// The policy asks for something that cannot be enforced.
    #[error("{0}")]
    Policy(String),
    /// Background processes cannot be used, or cannot go on.
    #[error("{0}")]
    Background(String),
    /// A callback failed.
    #[error(transparent)]
    Caller(CallerError),
}
