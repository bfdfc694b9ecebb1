//! A client's own write: the content that it would leave is the change.

use std::collections::BTreeMap;
use std::path::PathBuf;

use verisim_exec::{Scratch, Sealed};
use verisim_stage::Staged;

use crate::context::Context;
use crate::error::Error;
use crate::ledger;
use crate::ledger::permitted::{self, Over};
use crate::log::{ActionKind, Summary, Trace};
use crate::outcome::Outcome;
use crate::path::{self, Product, Purpose, Request};

/// The paths are absolute and free of links.
pub(super) fn permit(
    context: &Context,
    files: &BTreeMap<PathBuf, Option<Vec<u8>>>,
) -> Result<Outcome, Error> {
    let paths = Vec::from_iter(files.keys().cloned());
    let names: Vec<String> = paths
        .iter()
        .map(|path| context.policy().show(path))
        .collect();
    let lock = ledger::lock(context)?;
    let request = Request::step(Summary::new(ActionKind::Write, names.join(" ")))?;
    path::follow(context, request.under(&lock), |_| {
        permitted::close(&lock, &paths, Over::Replaced)?;
        let scratch = Scratch::new(context.store())?;
        let sealed = Sealed {
            change: Staged::propose(scratch.path(), files)?,
            scratch: Some(scratch),
        };
        Ok(Product::change(sealed, Purpose::Permit, Trace::default()))
    })
}
