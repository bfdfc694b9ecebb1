//! Why an audit could not be made.

use std::io;

/// Why there is no report. A guard that fails is no such reason: it is reported.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(#[from] Cause);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the hook is empty; give the command as it stands in the client's settings")]
    EmptyHook,
    #[error("the audit was interrupted, so there is no report")]
    Interrupted,
    #[error("cannot make {0} cases; ask for 1 to {max}", max = crate::cases::COUNT_MAX)]
    Count(usize),
    #[error("cannot start the guard in {0:?}: {1}; check that the directory and bash exist")]
    Start(std::path::PathBuf, io::Error),
    #[error("cannot build the fixture: {0}; the audit needs bash, coreutils and git 2.28 or later")]
    Fixture(String),
    #[error(
        "cannot keep a fixture in the temporary directory: {0}; free some space, or set TMPDIR"
    )]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] verisim_sandbox::Error),
}

pub(crate) type Result<T> = std::result::Result<T, Cause>;
