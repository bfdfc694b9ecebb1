//! Keeps the values of the user's secrets out of the log and the findings, even where nothing marks them as secrets.

use verisim_exec::known_secrets;
use verisim_store::TaskId;

use super::entry::Trace;
use super::summary::Summary;
use crate::context::Context;
use crate::error::Error;

/// No known secret is shorter.
const WORD_BYTES_MIN: usize = 8;

pub(crate) fn summary(
    context: &Context,
    task: &TaskId,
    summary: &mut Summary,
) -> Result<(), Error> {
    // Most commands need no file read for this.
    if summary
        .text
        .split_whitespace()
        .any(|word| word.len() >= WORD_BYTES_MIN)
    {
        summary.text = known_secrets(&context.runner, task)?.mask(&summary.text);
    }
    Ok(())
}

/// Effects on files keep their paths, by which they are found again.
pub(crate) fn trace(context: &Context, task: &TaskId, trace: &mut Trace) -> Result<(), Error> {
    let has_connections = trace
        .effects
        .iter()
        .any(|effect| effect.connection().is_some());
    if trace.findings.is_empty() && trace.steps.is_empty() && !has_connections {
        return Ok(());
    }
    let known = known_secrets(&context.runner, task)?;
    let mask = |text: &str| known.mask(text);
    for finding in &mut trace.findings {
        finding.mask(mask);
    }
    for effect in &mut trace.effects {
        effect.mask_host(mask);
    }
    for step in &mut trace.steps {
        step.command = mask(&step.command);
    }
    Ok(())
}
