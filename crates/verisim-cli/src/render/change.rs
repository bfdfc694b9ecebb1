//! Shows one change: what was found, and then its effects with their lines.

use std::collections::HashSet;
use std::path::Path;

use verisim_runtime::{Comparison, Effect, Finding, Record, Workspace};

use super::arrangement::{Arrangement, Detail};
use super::terminal::{PLAIN, STRONG, Screen, WARNING, plural};
use super::{contracts, diff, history, outcome};
use crate::error::Result;

/// Of the files that findings name, and of the others, so many are shown.
const FILES_MAX: usize = 100;
const LINES_MAX: usize = 400;

pub(crate) fn draw(
    screen: &mut Screen,
    workspace: &Workspace,
    record: &Record,
    detail: Detail,
) -> Result<()> {
    history::heading(screen, record);
    if let Some(attestation) = record.attestation() {
        contracts::results(screen, attestation);
        if attestation.base().is_none() && !workspace.is_current(record)? {
            screen.line(
                WARNING,
                "This result is stale: the goal or the tree has changed since.",
            );
        }
    }
    outcome::findings(screen, record.findings(), "");
    screen.line(PLAIN, "");

    let effects = record.effects();
    let arrangement = arrange(workspace, record, detail);
    let remedy = format!(
        "`verisim show --all {}` shows",
        outcome::short_id(record.id())
    );
    let (files_max, lines_max) = match detail {
        Detail::Summed => (FILES_MAX, LINES_MAX),
        Detail::All => (usize::MAX, usize::MAX),
    };
    for group in [&arrangement.flagged, &arrangement.rest] {
        let shown = &group[..group.len().min(files_max)];
        let paths: HashSet<&str> = shown.iter().map(|index| effects[*index].path()).collect();
        let is_shown = |effect: &Effect| paths.contains(effect.path());
        let mut comparisons: Vec<Comparison> = workspace.compare(record, is_shown)?.collect();
        let rank = |one: &Comparison| {
            shown
                .iter()
                .position(|index| effects[*index] == *one.effect())
        };
        if detail == Detail::Summed {
            comparisons.sort_by_cached_key(rank);
        }
        for comparison in &comparisons {
            diff::print(screen, comparison, lines_max, &remedy);
        }
        if shown.len() < group.len() {
            let more = plural(group.len() - shown.len(), "more effect");
            screen.line(STRONG, format!("And {more}, which {remedy}"));
        }
    }
    for (directory, count) in &arrangement.counted {
        screen.line(
            STRONG,
            format!("{directory}/: {}, which {remedy}", plural(*count, "effect")),
        );
    }
    Ok(())
}

pub(crate) fn arrange(workspace: &Workspace, record: &Record, detail: Detail) -> Arrangement {
    let paths = record.findings().iter().flat_map(Finding::paths);
    Arrangement::of(
        workspace,
        record.effects(),
        &paths.map(Path::new).collect(),
        detail,
    )
}
