//! A client's own read: nothing hidden, and secrets count as they do for a command.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use verisim_exec::{Hidden, count_reads, has_secret, secrets};
use verisim_gate::{Decision, Finding, Rule, path_text};
use verisim_stage::Staged;
use verisim_store::TaskId;

use crate::context::Context;
use crate::error::Error;
use crate::log::{ActionKind, Summary, Trace};
use crate::outcome::Outcome;
use crate::path::{self, Authority, Charge, Ending, Product, Request};

const LISTED_MAX: usize = 10;

/// How much the client will show.
#[derive(Clone, Debug)]
pub(super) enum Extent {
    File,
    /// What surrounds an edit of the file.
    AroundEdit,
    /// Lines of the files below, with the search's glob, if any.
    Search(Option<String>),
}

/// The path is absolute and free of links.
pub(super) fn permit(context: &Context, path: &Path, extent: &Extent) -> Result<Outcome, Error> {
    let (kind, charge) = match extent {
        Extent::File => (ActionKind::Read, Charge::Step),
        Extent::AroundEdit => (ActionKind::Read, Charge::NextStep),
        Extent::Search(_) => (ActionKind::Search, Charge::Step),
    };
    let summary = Summary::new(kind, context.policy().show(path));
    path::follow(
        context,
        Request::new(Authority::Agent, summary, charge)?,
        |admitted| {
            if let Some(reason) = hidden_paths(context, path, extent)? {
                return Ok(Product::refused(reason, Trace::default()));
            }
            let task = &admitted.task.id;
            let shown = secrets_shown(context, task, path, extent)?;
            let reads = count_reads(
                &context.runner,
                task,
                &admitted.heading.summary.in_words(),
                &shown,
            )?;
            let trace = Trace {
                reads: reads.files,
                ..Trace::default()
            };
            Ok(match reads.overspent {
                Some(reason) => Product::refused(reason, trace),
                None => Product::nothing(Ending::MayRead, trace),
            })
        },
    )
}

impl Extent {
    /// Whether reading `path` to this extent reaches `file`.
    fn reaches(&self, path: &Path, file: &Path) -> bool {
        match self {
            Self::File | Self::AroundEdit => file == path,
            Self::Search(_) => file.starts_with(path),
        }
    }
}

fn hidden_paths(context: &Context, path: &Path, extent: &Extent) -> Result<Option<Finding>, Error> {
    let hidden = Hidden::find(context.policy())?;
    let is_met = |hidden: &PathBuf| path.starts_with(hidden) || extent.reaches(path, hidden);
    // A client shares its memory between a project's work trees, so that may lie in another project's folder.
    let is_memory = context.policy().is_agents_memory(path);
    let closed = hidden.closed().filter(|_| !is_memory).map(PathBuf::from);
    // To a search of the workspace, its masked settings are secrets like any other.
    let is_passed_over = |file: &&Path| *file != path && file.starts_with(context.root());
    let masked = hidden
        .masked()
        .filter(|file| !is_passed_over(file))
        .map(PathBuf::from);
    let mut met: BTreeSet<PathBuf> = hidden
        .real_paths()
        .chain(closed)
        .chain(masked)
        .filter(is_met)
        .collect();
    // A hidden file that does not exist yet may by the time that the client reads it.
    if met.is_empty() && (context.policy().hides(path) || is_of_a_process(path)) {
        met.insert(path.into());
    }
    if met.is_empty() {
        return Ok(None);
    }
    let message = "Work without these paths, or use a shell command, which passes over them and sees settings with their \
                   tokens masked. They are hidden, unless the user names them under `reveal` in the policy.";
    let listed = met
        .iter()
        .take(LISTED_MAX)
        .map(|path| context.policy().show(path));
    // Nobody can approve a read.
    Ok(Some(
        Finding::worded(Rule::HiddenPath, message)
            .with_severity(Decision::Unsafe)
            .about(listed),
    ))
}

fn secrets_shown(
    context: &Context,
    task: &TaskId,
    path: &Path,
    extent: &Extent,
) -> Result<Vec<PathBuf>, Error> {
    let policy = &*context.runner.policy_with_work_trees();
    let mut shown = Vec::from_iter(secrets(&context.runner, task)?);
    let hidden = Hidden::find(policy)?;
    let in_repository = policy.places().workspace().join(".git");
    shown.extend(
        hidden
            .masked()
            .filter(|file| !file.starts_with(&in_repository))
            .map(PathBuf::from),
    );
    shown.retain(|secret| extent.reaches(path, secret));
    match extent {
        _ if shown.is_empty() || !path.is_dir() => {}
        Extent::Search(Some(glob)) => shown.retain(|secret| may_match(glob, secret)),
        _ => {
            let nothing = Staged::empty(context.store().root());
            let database = context.store().database()?;
            let memory = database.recall(task, &nothing, context.policy())?;
            let is_ignored = nothing.ignore_test(policy, &memory);
            shown.retain(|secret| !is_ignored(secret));
        }
    }
    // It may be newer than the index.
    if (policy.is_sensitive(path) && path.is_file()) || has_secret(policy, path) {
        shown.push(path.into());
    }
    Ok(shown)
}

/// A process's variables and open files would get around all that is withheld.
fn is_of_a_process(path: &Path) -> bool {
    let Ok(below) = path.strip_prefix("/proc") else {
        return false;
    };
    below
        .as_os_str()
        .as_encoded_bytes()
        .first()
        .is_none_or(u8::is_ascii_digit)
}

/// False only where the glob ends in plain extensions that are not the file's.
fn may_match(glob: &str, file: &Path) -> bool {
    let glob = glob.to_lowercase();
    let name = path_text(file.file_name().unwrap_or_default().as_ref()).to_lowercase();
    let extension = name.rsplit('.').next().unwrap_or_default();
    let Some((stem, extensions)) = glob.rsplit_once('.') else {
        return true;
    };
    let is_plain = extensions
        .chars()
        .all(|letter| letter.is_alphanumeric() || "{},".contains(letter));
    !is_plain || stem.contains('.') || glob.starts_with('!') || glob.contains(extension)
}
