//! Reaches the witness that `--witness` and `--name` give.

use std::fs;
use std::path::Path;

use verisim_runtime::etcd::{Config, Witness};

use crate::error::Result;

pub(super) fn connect(configuration: &Path) -> Result<Witness> {
    Ok(Witness::new(&Config::load(configuration)?)?)
}

/// The name under which a witness knows this machine's log.
pub(super) fn log_name(given: Option<&str>) -> Result<String> {
    if let Some(name) = given {
        return Ok(name.into());
    }
    let host_name = fs::read_to_string("/proc/sys/kernel/hostname")
        .map_err(|error| format!("cannot read the host name: {error}; give `--name`"))?;
    Ok(host_name.trim_end().into())
}
