//! Finds a pattern that guards nothing by a slip: it would match in another letter case or Unicode form.
//!
//! A pattern that matches nothing at all is fine, since its file may come later. What an agent has made is no slip
//! of the user's, and must not let one `mkdir` lock everybody out.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use verisim_evidence::Log;
use verisim_gate::{Disposable, Pattern, Policy, path_text};
use verisim_store::Store;

use crate::effect::{Effect, EffectKind};

/// The search gives up past this many entries, the shallowest first.
const VISITED_MAX: usize = 100_000;
/// A search of more entries would slow every command, so its result is believed for a while.
const QUICK_SEARCH_MAX: usize = 500;
const BELIEVED_FOR: Duration = Duration::from_secs(300);

/// The error names the near miss.
pub(super) fn check(pattern: &Pattern, policy: &Policy, store: &Store) -> Result<(), String> {
    if pattern.depth() == 0 && pattern.anchor().symlink_metadata().is_ok() {
        return Ok(());
    }
    let name = pattern.to_string();
    let stamp = store.check_of(&name);
    if is_recent(&stamp) {
        return Ok(());
    }
    let (near_miss, visited) = search(pattern, policy, store);
    if let Some(path) = near_miss {
        let written = policy.show(name.as_ref());
        let found = policy.show(&path);
        return Err(format!(
            "`{written}` matches nothing, and misses `{found}` only by its letter case or Unicode form; \
             copy the name from `ls`, or remove the pattern"
        ));
    }
    if visited > QUICK_SEARCH_MAX {
        // If this fails, the next command searches again.
        let _ = File::create(&stamp);
    }
    Ok(())
}

/// The first near miss, unless there is a real match, and how many entries were visited.
fn search(pattern: &Pattern, policy: &Policy, store: &Store) -> (Option<PathBuf>, usize) {
    let loose = pattern.respelt(folded);
    let top = pattern.anchor().ancestors().find(|above| above.is_dir());
    let mut pending = VecDeque::from_iter(top.map(Path::to_path_buf));
    let mut near_miss = None;
    let mut visited = 0;
    while let Some(directory) = pending.pop_front() {
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            visited += 1;
            let path = entry.path();
            // Past the limit, a real match may lie further on.
            if pattern.covers(&path) || visited > VISITED_MAX {
                return (None, visited);
            }
            let folded_path = folded(&path);
            if loose.covers(&folded_path) {
                if near_miss.is_none() && !is_agents(&path, store) {
                    near_miss = Some(path);
                }
                continue;
            }
            // A link or a tool's output is entered only if the pattern names it.
            let is_named = loose.anchor().starts_with(&folded_path);
            let is_own_work = || {
                entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && entry.file_name() != ".git"
                    && policy.disposable(&path, true) != Disposable::Yes
            };
            if is_named || (loose.may_match_below(&folded_path) && is_own_work()) {
                pending.push_back(path);
            }
        }
    }
    (near_miss, visited)
}

/// Whether the log of some workspace above `path` says that a change brought it about.
fn is_agents(path: &Path, store: &Store) -> bool {
    #[derive(Deserialize)]
    struct Data {
        #[serde(default)]
        effects: Vec<Effect>,
    }

    let is_made_in = |log: &Log, workspace: &Path| {
        let name = path_text(path.strip_prefix(workspace).unwrap_or(path));
        let makes_it = |effect: &Effect| {
            effect.path() == name && matches!(effect.kind(), EffectKind::Create | EffectKind::Move)
        };
        log.history_of_path(&path_text(workspace), &name)
            .flatten()
            .filter(|event| event.kind() == "intent")
            .filter_map(|event| event.predicate::<Data>().ok())
            .any(|data| data.effects.iter().any(makes_it))
    };
    let search = |log: &Log| Ok(path.ancestors().skip(1).any(|above| is_made_in(log, above)));
    store.with_log(search).unwrap_or(false)
}

fn folded(path: &Path) -> PathBuf {
    let lower = path.to_string_lossy().to_lowercase();
    lower.nfc().collect::<String>().into()
}

fn is_recent(stamp: &Path) -> bool {
    let time = fs::metadata(stamp).and_then(|info| info.modified());
    time.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < BELIEVED_FOR))
}
