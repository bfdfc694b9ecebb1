//! The one path that every change takes.
//!
//! | Step | Takes | Does |
//! |---|---|---|
//! | [`admit`] | A [`Request`] | Checks the workspace, recovers an unfinished commit, and counts the step |
//! | [`produce`] | What was admitted | Calls the way in, which runs a command, loads a held change, and so on |
//! | [`judge`] | Its [`Product`] | Gathers the facts, and asks the gate |
//! | [`settle`] | The verdict | Commits, keeps or drops the change, on the request's authority, and signs that |
//!
//! Each step consumes the value of the one before, and only that step can make one, so none can be skipped.

pub(crate) mod admit;
pub(crate) mod judge;
mod losses;
mod produce;
mod settle;
mod side_effect;

pub(crate) use admit::{Admitted, Authority, Charge, Request};
pub(crate) use produce::{Cohesion, Ending, Product, Proposal, Purpose, Subject};

use crate::context::Context;
use crate::error::Error;
use crate::outcome::Outcome;

/// Takes `request` along the path. `way_in` is not called if the request is not admitted.
pub(crate) fn follow(
    context: &Context,
    request: Request,
    way_in: impl FnOnce(&Admitted<'_>) -> Result<Product, Error>,
) -> Result<Outcome, Error> {
    let admitted = admit::admit(context, request)?;
    let produced = produce::produce(admitted, way_in)?;
    let judged = judge::judge(produced)?;
    let settled = settle::settle(judged)?;
    Ok(settled.into_outcome())
}
