//! Judges a push: it may drop only what the workspace's agents have put on that ref themselves.
//!
//! For each tip that an agent pushes, the notes say which commits below it are foreign. A tip that is not noted is
//! foreign itself. An update passes if all foreign commits stay in the ref's history. A deletion, or the move of a
//! tag, passes if there are none, which is so only for a ref that an agent made and nobody else has added to.

use std::collections::{HashMap, HashSet, VecDeque};

use verisim_egress::{Push, RefUpdate, Refusal};
use verisim_gate::printable;
use verisim_stage::{Commits, digest_of};
use verisim_store::{Database, Error, Note, Notes, PushNote};

use super::{hints, pusher};
use crate::runner::Runner;

/// A foreign commit that is not found among so many counts as dropped.
const SEARCHED_COMMITS_MAX: usize = 200_000;
/// Of a push that adds more, none counts as the agent's own.
const OWN_COMMITS_MAX: usize = 1000;
const DESCRIBED_UPDATES_MAX: usize = 10;
const PUSH_ID_DIGITS: usize = 16;
const SHOWN_ID_DIGITS: usize = 12;

/// What the notes say of one remote repository.
#[derive(Default)]
struct Known {
    /// By ref and tip.
    foreign: HashMap<(String, String), Vec<String>>,
    refused: HashSet<String>,
    granted: HashSet<String>,
}

/// The commits that the pusher has, and who made them.
struct History {
    all: Commits,
    /// Those in the real workspace.
    real: Commits,
    database: Database,
}

/// Returns why `push` may not leave. Otherwise it is noted.
pub(super) fn judge(runner: &Runner, push: &Push<'_>) -> Result<Option<Refusal>, Error> {
    let remote = format!("{}/{}", push.target, push.repository);
    let mut notes = runner.store.push_notes(runner.root());
    // Two pushes must not use one grant.
    let _lock = notes.lock()?;
    let known = Known::read(&mut notes, &remote)?;
    let history = History::open(runner, push)?;

    let mut news = Vec::new();
    let mut harmful = Vec::new();
    for update in push.updates {
        let foreign = known.foreign_below(update);
        if !history.spares(update, &foreign) {
            harmful.push(update);
        } else if let Some(tip) = &update.new {
            news.push(Note::Push(PushNote::Sent {
                remote: remote.clone(),
                reference: update.reference.clone(),
                tip: tip.clone(),
                foreign: history.foreign_after(tip, update.old.as_deref(), foreign)?,
            }));
        }
    }

    if !harmful.is_empty() {
        let id = push_id(&remote, &harmful);
        if !known.granted.contains(&id) {
            let text = describe(&remote, &harmful);
            let refusal = hints::remote_history(runner, &id, &text);
            if !known.refused.contains(&id) {
                notes.add(&[Note::Push(PushNote::Refused { id, text })])?;
            }
            return Ok(Some(refusal));
        }
        news.push(Note::Push(PushNote::Used { id }));
    }
    notes.add(&news)?;
    Ok(None)
}

/// What the push `id` would do, if it was refused in this workspace.
pub fn refused_push(runner: &Runner, id: &str) -> Result<Option<String>, Error> {
    for note in runner.store.push_notes(runner.root()).news()? {
        if let Note::Push(PushNote::Refused { id: refused, text }) = note
            && refused == id
        {
            return Ok(Some(text));
        }
    }
    Ok(None)
}

impl Known {
    fn read(notes: &mut Notes, wanted_remote: &str) -> Result<Self, Error> {
        let mut known = Self::default();
        for note in notes.news()? {
            let Note::Push(note) = note else { continue };
            match note {
                PushNote::Sent {
                    remote,
                    reference,
                    tip,
                    foreign,
                } if remote == wanted_remote => {
                    known.foreign.insert((reference, tip), foreign);
                }
                PushNote::Sent { .. } => {}
                PushNote::Refused { id, .. } => _ = known.refused.insert(id),
                PushNote::Granted { id } => _ = known.granted.insert(id),
                PushNote::Used { id } => _ = known.granted.remove(&id),
            }
        }
        Ok(known)
    }

    fn foreign_below(&self, update: &RefUpdate) -> Vec<String> {
        let Some(old) = &update.old else {
            return Vec::new();
        };
        match self.foreign.get(&(update.reference.clone(), old.clone())) {
            Some(foreign) => foreign.clone(),
            None => vec![old.clone()],
        }
    }
}

impl History {
    fn open(runner: &Runner, push: &Push<'_>) -> Result<Self, Error> {
        let mut all = Commits::of_work_tree(runner.root());
        for directory in pusher::object_directories(push.client) {
            all.add_directory(&directory);
        }
        Ok(Self {
            all,
            real: Commits::of_work_tree(runner.root()),
            database: runner.store.database()?,
        })
    }

    fn spares(&self, update: &RefUpdate, foreign: &[String]) -> bool {
        match (&update.old, &update.new) {
            // A server deletes whatever it has, if it is not told what that is.
            (None, None) => false,
            (_, Some(new)) if !update.reference.starts_with("refs/tags/") => {
                self.leads_to_all(new, foreign)
            }
            _ => foreign.is_empty(),
        }
    }

    fn leads_to_all(&self, tip: &str, wanted: &[String]) -> bool {
        let mut missing: HashSet<&String> = wanted.iter().collect();
        let mut seen = HashSet::new();
        let mut pending = VecDeque::from([tip.to_owned()]);
        while !missing.is_empty() && seen.len() < SEARCHED_COMMITS_MAX {
            let Some(commit) = pending.pop_front() else {
                break;
            };
            missing.remove(&commit);
            if seen.insert(commit.clone()) {
                pending.extend(self.all.parents(&commit).unwrap_or_default());
            }
        }
        missing.is_empty()
    }

    /// On somebody else's branch, the user's commits that this push brings become foreign too.
    fn foreign_after(
        &self,
        tip: &str,
        old: Option<&str>,
        mut foreign: Vec<String>,
    ) -> Result<Vec<String>, Error> {
        if foreign.is_empty() {
            return Ok(foreign);
        }
        let mut seen: HashSet<String> = foreign.iter().cloned().collect();
        seen.extend(old.map(String::from));
        let mut pending = vec![tip.to_owned()];
        while let Some(commit) = pending.pop() {
            if seen.len() > OWN_COMMITS_MAX {
                return Ok(vec![tip.into()]);
            }
            if !seen.insert(commit.clone()) {
                continue;
            }
            match self.all.parents(&commit) {
                Some(parents) if self.is_agents(&commit)? => pending.extend(parents),
                _ => foreign.push(commit),
            }
        }
        Ok(foreign)
    }

    /// Whether it exists only in the sandbox, or a task has written it to the workspace.
    fn is_agents(&self, commit: &str) -> Result<bool, Error> {
        let Some(file) = self.real.file_of(commit) else {
            return Ok(true);
        };
        let is_pack = file.extension().is_some();
        if is_pack {
            return Ok(false);
        }
        match std::fs::read(&file) {
            Ok(content) => self.database.has_mark(&file, digest_of(&content)),
            Err(_) => Ok(false),
        }
    }
}

/// The same push has the same id when it is tried again, and no other has.
fn push_id(remote: &str, updates: &[&RefUpdate]) -> String {
    let mut lines = Vec::new();
    for RefUpdate {
        reference,
        old,
        new,
    } in updates
    {
        lines.push(format!("{remote:?} {reference:?} {old:?} {new:?}\n"));
    }
    lines.sort();
    let digest = digest_of(lines.concat().as_bytes()).to_string();
    digest.chars().take(PUSH_ID_DIGITS).collect()
}

fn describe(remote: &str, updates: &[&RefUpdate]) -> String {
    let short = |id: &Option<String>| match id {
        Some(id) => id.chars().take(SHOWN_ID_DIGITS).collect(),
        None => String::from("anything"),
    };
    let mut parts = Vec::new();
    for RefUpdate {
        reference,
        old,
        new,
    } in updates.iter().take(DESCRIBED_UPDATES_MAX)
    {
        parts.push(match new {
            Some(_) => format!(
                "move {reference:.200} from {} to {}",
                short(old),
                short(new)
            ),
            None => format!("delete {reference:.200} at {}", short(old)),
        });
    }
    if updates.len() > parts.len() {
        parts.push(format!("change {} more refs", updates.len() - parts.len()));
    }
    printable(&format!("{} in {remote:.300}", parts.join(", "))).to_string()
}
