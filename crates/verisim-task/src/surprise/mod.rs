//! Tells when a command has changed the project beyond what it says, and beyond what it has done here before.
//!
//! It only ever remarks. What cannot be read counts as no surprise.
//!
//! The learned shell model found no more than this rule does in the benchmark `surprise`, and the rule needs no
//! weights.

mod intent;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use verisim_gate::{Change, FileEffect, Finding, NodeKind, Policy, Rule, Zone};
use verisim_stage::{Outlook, Provenance, Side, Staged, digest_of};
use verisim_store::TaskId;

use crate::context::Context;
use crate::error::Error;
use crate::log::Data;
use intent::{Intent, among};

/// So many of the log's newest events are searched for earlier runs.
const EVENTS_MAX: usize = 500;
/// What has happened in so many runs is a habit.
const HABIT_RUNS: usize = 2;
const SCRIPT_BYTES_MAX: u64 = 64 << 10;
/// Only so many of a change's files are looked at.
const FILES_MAX: usize = 2000;
const CODE: &str = "py js mjs cjs jsx ts tsx go rs java kt rb php c h cc cpp cs swift sh";
const AUTOMATION: &str =
    ".github .gitlab-ci.yml .circleci .buildkite Jenkinsfile Dockerfile Makefile";

/// About the files that `script`, which began in `directory`, has changed.
pub(crate) fn finding(
    context: &Context,
    task: &TaskId,
    script: &str,
    directory: &Path,
    change: &Staged,
) -> Result<Option<Finding>, Error> {
    let _span = tracing::debug_span!("surprise").entered();
    let policy = context.policy();
    let is_notable = |effect: &FileEffect<'_>| is_notable(effect, context.root(), policy);
    let mut effects: Vec<FileEffect<'_>> = change
        .effects()
        .filter(is_notable)
        .take(FILES_MAX)
        .collect();
    if effects.is_empty() {
        return Ok(None);
    }
    let intent = Intent::of(script);
    if intent.runners.is_empty() || intent.may_write_anything {
        return Ok(None);
    }
    let is_covered = intent.cover_test();
    effects.retain(|effect| !is_named_in(script, effect.path) && !is_covered(effect.path));
    if effects.is_empty() {
        return Ok(None);
    }

    let database = context.store().database()?;
    let memory = database.recall(task, change, policy)?;
    let is_output = change.output_test(policy, &memory);
    let is_ignored = change.untracked_ignore_test(policy, &memory);
    let read_own = |word: &String| own_script(&directory.join(word), change, &memory);
    // Of the agent's own script, the text says more than the name.
    let is_users = |word: &String| directory.join(word).exists() && read_own(word).is_none();
    if intent.writing_scripts.iter().any(is_users) {
        return Ok(None);
    }
    let own_scripts: String = intent.arguments.iter().filter_map(read_own).collect();
    effects.retain(|effect| {
        let mark = effect
            .before
            .and_then(|node| memory.mark_at(effect.path, node.digest?));
        let is_own_data = mark.is_some_and(|mark| mark.origin.is_none()) && !is_code(effect.path);
        !(is_own_data
            || is_output(effect.path, false)
            || is_ignored(effect.path)
            || is_named_in(&own_scripts, effect.path))
    });
    if effects.is_empty() {
        return Ok(None);
    }

    let habits = habits(context, &intent)?;
    let paths = effects.iter().map(|effect| policy.show(effect.path));
    let is_new = |path: &String| {
        habits
            .get(&kind_of(path))
            .is_none_or(|runs| *runs < HABIT_RUNS)
    };
    let paths: BTreeSet<String> = paths.filter(is_new).collect();
    let cause =
        "The command has changed files that it does not name, and does not usually change here.";
    Ok((!paths.is_empty()).then(|| Finding::new(Rule::Surprise, cause).about_files(paths)))
}

/// A change to the content of one of the project's files, or a new file that something will run.
fn is_notable(effect: &FileEffect<'_>, root: &Path, policy: &Policy) -> bool {
    let Ok(relative) = effect.path.strip_prefix(root) else {
        return false;
    };
    let top = relative.iter().next().unwrap_or_default().to_string_lossy();
    let has_changed = match (effect.before, effect.after) {
        (Some(old), Some(new)) => old.kind != NodeKind::Directory && old.digest != new.digest,
        (Some(old), None) => old.kind != NodeKind::Directory,
        (None, new) => {
            new.is_some_and(|new| new.kind != NodeKind::Directory)
                && (is_code(relative) || among(&top, AUTOMATION))
        }
    };
    has_changed
        && !relative
            .iter()
            .any(|name| among(&name.to_string_lossy(), ".git .hg .jj"))
        && policy.zone(effect.path).0 == Zone::Inside
        && policy.disposable(effect.path, false) != verisim_gate::Disposable::Yes
}

fn is_code(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| among(&ending.to_string_lossy(), CODE))
}

/// Whether `text` has the file's name as a whole.
fn is_named_in(text: &str, path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_in_name = |sign: char| sign.is_alphanumeric() || "_-".contains(sign);
    text.match_indices(&*name).any(|(at, _)| {
        !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name)
    })
}

/// The text of the script at `path`, if an agent has written it.
fn own_script(path: &Path, change: &Staged, memory: &dyn Provenance) -> Option<String> {
    let path = Some(verisim_gate::normalised(path)).filter(|path| is_code(path))?;
    let read = Outlook::new(change, Side::Before).read_start(&path, SCRIPT_BYTES_MAX);
    let content = read.ok()??;
    memory.mark_at(&path, digest_of(&content))?;
    Some(String::from_utf8_lossy(&content).into())
}

/// In how many earlier runs of the same programs each kind of file has changed.
fn habits(context: &Context, intent: &Intent) -> Result<HashMap<PathBuf, usize>, Error> {
    let scope = context.scope();
    let mut habits = HashMap::new();
    context.store().with_log(|log| {
        for event in log.history(&scope).take(EVENTS_MAX) {
            let event = event?;
            let Ok(Data {
                action, effects, ..
            }) = event.predicate()
            else {
                continue;
            };
            if effects.is_empty() {
                continue;
            }
            let earlier = Intent::of(&action.text);
            if earlier
                .runners
                .iter()
                .any(|runner| intent.runners.contains(runner))
            {
                let unsaid = effects
                    .iter()
                    .filter(|effect| !is_named_in(&action.text, effect.path().as_ref()));
                let kinds: BTreeSet<PathBuf> =
                    unsaid.map(|effect| kind_of(effect.path())).collect();
                for kind in kinds {
                    *habits.entry(kind).or_default() += 1;
                }
            }
        }
        Ok(())
    })?;
    Ok(habits)
}

/// A path without its numbers, so that `0002_auto.py` is no news after `0001_auto.py`.
fn kind_of(path: &str) -> PathBuf {
    let is_numbered = Path::new(path).file_name().is_some_and(|name| {
        name.as_encoded_bytes()
            .windows(3)
            .any(|run| run.iter().all(u8::is_ascii_digit))
    });
    if is_numbered {
        path.replace(|sign: char| sign.is_ascii_digit(), "").into()
    } else {
        path.into()
    }
}
