//! A person takes something out of the private layer: into the real home directory, or away.

use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use verisim_exec::{Scratch, Sealed};
use verisim_gate::normalised;
use verisim_stage::{Baseline, Epoch, Layers, Staged, Upper};
use verisim_store::Doing;

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ledger;
use crate::log::{ActionKind, Summary, Trace, sign};
use crate::outcome::Outcome;
use crate::path::{self, Authority, Charge, Product, Purpose, Request};

/// Makes what the layer has at `path` real, wherever the user has no file of their own.
pub(crate) fn promote(context: &Context, path: &Path) -> Result<Outcome, Error> {
    let (home, relative) = find(context, path)?;
    let top = home.join(&relative);
    let layer = context.store().private_layer(context.root());
    let task = context.peek_task()?;
    let lock = ledger::lock(context)?;
    let summary = Summary::new(ActionKind::Promote, context.policy().show(&top));
    let request = Request::new(Authority::Person, summary, Charge::Free(task))?;
    let outcome = path::follow(context, request.under(&lock), |_| {
        let scratch = Scratch::new(context.store())?;
        let tree = File::open(layer.tree()).doing("open", &layer.tree())?;
        let uppers = [Upper {
            root: home,
            directory: tree.as_fd(),
        }];
        let baseline = Baseline::empty(Epoch::now(scratch.path())?);
        let layers = Layers {
            is_wanted: &|path| path.starts_with(&top) && path.symlink_metadata().is_err(),
            ..Layers::new(&uppers, &baseline)
        };
        let sealed = Sealed {
            change: Staged::snapshot(scratch.path(), &layers)?,
            scratch: Some(scratch),
        };
        Ok(Product::change(
            sealed,
            Purpose::Reverse { undoes: None },
            Trace::default(),
        ))
    })?;
    if outcome.committed() {
        layer.remove(&relative)?;
    }
    Ok(outcome)
}

pub(crate) fn drop_private(context: &Context, path: &Path) -> Result<(), Error> {
    let (home, relative) = find(context, path)?;
    context
        .store()
        .private_layer(context.root())
        .remove(&relative)?;
    sign::decision(
        context,
        ActionKind::Dismiss,
        context.policy().show(&home.join(relative)),
    )
}

/// The home directory, and where `path` is within it.
fn find<'a>(context: &'a Context, path: &Path) -> Result<(&'a Path, PathBuf), Error> {
    let tree = context.store().private_layer(context.root()).tree();
    if let Some(home) = context.policy().places().home() {
        let [spelt, real] = context.spellings_of(path);
        let in_home = path
            .strip_prefix("~")
            .map(|rest| normalised(&home.join(rest)));
        for path in in_home.into_iter().chain([spelt, real]) {
            let Ok(relative) = path.strip_prefix(home) else {
                continue;
            };
            // A tool may have left a link there, which may lead anywhere.
            let stored = tree.join(relative);
            if stored.symlink_metadata().is_ok()
                && verisim_exec::follow_links_above(&stored) == stored
            {
                return Ok((home, relative.into()));
            }
        }
    }
    let problem =
        format!("the private layer has nothing at {path:?}; `verisim status` lists what it has");
    Err(Error::new(ErrorKind::Unavailable, problem))
}
