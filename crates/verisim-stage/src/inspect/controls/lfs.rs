//! Knows what `git lfs install` writes. That runs nothing but Git LFS itself, so nobody is asked about it.

use std::path::Path;

use verisim_gate::Concern;

use super::report::Report;
use crate::entry::Side;
use crate::git::config::{self, Setting};
use crate::view::Outlook;

const HOOK_START: &str = "#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ";
/// How its versions begin to say that it is not installed.
const COMPLAINT_STARTS: [&str; 2] = [r#"echo >&2 ""#, r#"printf >&2 "\n%s\n\n" ""#];
const USERS_SETTINGS: [&str; 2] = [".gitconfig", ".config/git/config"];

/// Whether the hook at `path` is Git LFS's own afterwards, and was no other before.
pub(super) fn is_its_hook(report: &Report<'_, '_>, path: &Path) -> bool {
    let is_own = |view: Outlook<'_>| has_hook(view, path).is_some();
    let is_plain = |side| {
        report
            .inputs
            .change
            .entry(path)
            .is_some_and(|entry| entry.file(side).is_some())
    };
    is_plain(Side::After)
        && is_own(report.after)
        && (!report.before.exists(path) || is_own(report.before))
}

/// Notes each of the user's files of settings that only gains the filter.
pub(super) fn check_users_settings(report: &mut Report<'_, '_>) {
    let Some(home) = report.inputs.policy.places().home() else {
        return;
    };
    for path in USERS_SETTINGS.map(|name| home.join(name)) {
        if let Some(entry) = report.inputs.change.entry(&path)
            && let Some(new) = entry.file(Side::After)
            && entry
                .before
                .as_ref()
                .is_none_or(|old| old.is_file() && old.node.mode == new.node.mode)
            && let Some(others) = other_settings(report.after, &path)
            && other_settings(report.before, &path) == Some(others)
            && report.inputs.change.keeps_every_line(&path)
        {
            report.add(&path, Concern::KnownSetUp);
        }
    }
}

fn has_hook(view: Outlook<'_>, path: &Path) -> Option<()> {
    let text = String::from_utf8(view.read(path)?).ok()?;
    let end = format!(
        "\"; exit 2; }}\ngit lfs {} \"$@\"\n",
        path.file_name()?.to_str()?
    );
    let complaint = text.strip_prefix(HOOK_START)?.strip_suffix(&end)?;
    let words = COMPLAINT_STARTS
        .iter()
        .find_map(|start| complaint.strip_prefix(start))?;
    let is_only_text = !words.contains(['"', '$', '`']) && !words.ends_with('\\');
    is_only_text.then_some(())
}

fn other_settings(view: Outlook<'_>, path: &Path) -> Option<Vec<Setting>> {
    if !view.exists(path) {
        return Some(Vec::new());
    }
    let mut settings = config::parse(&view.read(path)?)?;
    settings.retain(|setting| !config::is_lfs_filter(setting));
    Some(settings)
}
