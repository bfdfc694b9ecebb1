//! Puts what the model expects to be removed or moved through the gate. No command runs, and nothing is verified.

use std::path::PathBuf;

use verisim_exec::{Layout, Stage};
use verisim_gate::{Decision, Disposable, Finding};
use verisim_stage::{Outlook, Side, Staged};

use super::outcome::PlanStep;
use crate::context::Context;
use crate::effect::{Effect, EffectKind};
use crate::error::Error;
use crate::path::judge;

/// Gives each step the findings that its predicted effects add to those of the steps before it.
pub(super) fn warn(context: &Context, steps: &mut [PlanStep]) -> Result<(), Error> {
    let (root, policy) = (context.root(), context.current_policy()?);
    // The content of a file that is written is not predicted, so the gate could say nothing of it.
    let displaces = |effect: &&Effect| {
        let path = root.join(effect.from().unwrap_or(effect.path()));
        matches!(effect.kind(), EffectKind::Delete | EffectKind::Move)
            && path.starts_with(root)
            && !policy.hides(&path)
            && policy.disposable(&path, path.is_dir()) != Disposable::Yes
    };
    if !steps
        .iter()
        .flat_map(|step| &step.effects)
        .any(|effect| displaces(&effect))
    {
        return Ok(());
    }
    let task = context.peek_task()?;
    let stage = Stage::start(&context.runner, &mut Layout::new(&context.runner)?)?;
    let nothing = Staged::empty(context.store().root());
    let mut told: Vec<Finding> = Vec::new();
    for step in steps {
        let effects: Vec<&Effect> = step.effects.iter().filter(displaces).collect();
        if effects.is_empty() {
            continue;
        }
        stage.edit(root, |editor| {
            for effect in &effects {
                let (path, from) = (
                    root.join(effect.path()),
                    effect.from().map(|from| root.join(from)),
                );
                let is_real =
                    |from: &&PathBuf| from.symlink_metadata().is_ok() && path.starts_with(root);
                if let Some(from) = from.as_ref().filter(is_real) {
                    editor.copy_in(Outlook::new(&nothing, Side::Before), from, &path)?;
                }
                editor.remove(&from.unwrap_or(path))?;
            }
            Ok(())
        })?;
        let Some(sealed) = stage.snapshot(&context.runner, &|_| true)? else {
            return Ok(());
        };
        let database = context.store().database()?;
        let verdict = judge::examine(&database, &task.id, sealed.change, &policy)?.verdict(&policy);
        for finding in verdict.findings() {
            let is_known = step
                .findings
                .iter()
                .any(|known| known.rule() == finding.rule());
            if !is_known && !told.contains(finding) {
                step.findings
                    .push(finding.clone().with_severity(Decision::Safe));
            }
        }
        told = verdict.findings().into();
    }
    Ok(())
}
