//! Opens the signed log, without making one where there is none.

use verisim_runtime::evidence::Log;

use crate::args::Common;
use crate::error::Result;
use crate::open;

pub(super) const NO_LOG: &str = "nothing has been recorded yet; run a command first";

pub(super) fn open(common: &Common) -> Result<Log> {
    match find(common)? {
        Some(log) => Ok(log),
        None => Err(NO_LOG.into()),
    }
}

pub(super) fn find(common: &Common) -> Result<Option<Log>> {
    let directory = open::workspace(common)?.evidence_directory();
    Ok(Log::open_existing(&directory)?)
}
