//! Merges what a command did to the workspace's repository with what somebody else did to it meanwhile.
//!
//! The index, packed refs and reflogs merge by [`entries`], and a branch that both have added to by its [`commits`].
//! Either every conflict in the repository is resolved, or the change stays as it is. The result is then judged.

mod commits;
mod entries;
mod settings;
mod start;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use gix_hash::ObjectId;

use self::commits::Writer;
use self::entries::Sides;
pub use self::start::GitStart;
use super::objects::Objects;
use super::snapshot::Snapshot;
use crate::amend::put;
use crate::entry::{Entry, Side};
use crate::error::{Context, Error};
use crate::sqlite::names::beside;
use crate::staged::Staged;
use crate::state::State;
use crate::tree::Tree;
use crate::unlocked::Unlocked;
use crate::view::Outlook;

/// Git's notes to itself, of which the other side's are as good.
#[rustfmt::skip]
const NOTES: [&str; 7] = [
    "COMMIT_EDITMSG", "ORIG_HEAD", "FETCH_HEAD", "AUTO_MERGE", "gc.log", "info/refs", "objects/info/packs",
];
/// An editor's `git status` has the index's lock for about this long.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_RETRY: Duration = Duration::from_millis(5);

/// A commit of the command's, and what it has become on top of somebody else's.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Rebased {
    pub from: String,
    pub to: String,
}

/// The new content of each file. Without any, the real one stays.
type Resolutions = BTreeMap<PathBuf, Option<Vec<u8>>>;

struct Merge<'a> {
    start: &'a GitStart,
    ours: Outlook<'a>,
    objects: &'a Objects<'a>,
    changes_head: bool,
    resolutions: Resolutions,
    /// Each commit that has been rebased, and the first one's parent, with what takes its place.
    replaced: Vec<(ObjectId, ObjectId)>,
}

impl Staged {
    /// Says how the workspace's repository was when the command began.
    pub fn set_git_start(&mut self, start: Option<Arc<GitStart>>) {
        self.run.git_start = start;
    }

    /// The commits that have been put on top of somebody else's.
    pub fn rebased_commits(&self) -> &[Rebased] {
        &self.run.rebased
    }
}

/// Waits for a git that is writing a file of the change. Returns those that it is still at.
pub(crate) fn wait_for_locks(change: &Staged) -> Vec<PathBuf> {
    let Some(start) = &change.run.git_start else {
        return Vec::new();
    };
    let objects = start.location.common.join("objects");
    let mut locked: Vec<PathBuf> = Vec::new();
    for entry in change.subtree(&start.location.common) {
        if !entry.incidental && !entry.path.starts_with(&objects) {
            locked.push(entry.path.clone());
        }
    }
    let began = Instant::now();
    loop {
        locked.retain(|path| {
            let lock = beside(path, ".lock");
            lock.exists() && change.entry(&lock).is_none()
        });
        if locked.is_empty() || began.elapsed() > LOCK_PATIENCE {
            return locked;
        }
        std::thread::sleep(LOCK_RETRY);
    }
}

/// Takes the repository's files out of `conflicts`, if all of them can be merged.
pub(crate) fn merge(change: &mut Staged, conflicts: &mut Vec<PathBuf>) -> Result<(), Error> {
    let Some(start) = change.run.git_start.clone() else {
        return Ok(());
    };
    let is_gits = |path: &PathBuf| path.starts_with(&start.location.common);
    let paths: Vec<PathBuf> = conflicts
        .iter()
        .filter(|path| is_gits(path))
        .cloned()
        .collect();
    if paths.is_empty() {
        return Ok(());
    }
    // Before the files are read, so that the commit notices a later write.
    let real = Tree::real().doing("open", Path::new("/"))?;
    let mut present = BTreeMap::new();
    for path in &paths {
        let state = Unlocked::to_read(&real).read(path).doing("read", path)?;
        present.extend(state.map(|state| (path.clone(), state)));
    }
    let Some((resolutions, rebased)) = resolve(change, &start, &paths) else {
        return Ok(());
    };

    change.run.rebased = rebased;
    for (path, content) in resolutions {
        let before = present.remove(&path);
        match content {
            Some(content) => put(change, &real, &path, before, &content).doing("merge", &path)?,
            None if before.as_ref().is_some_and(State::is_directory) => {
                for entry in change.entries.iter_mut().filter(|entry| entry.path == path) {
                    entry.before.clone_from(&before);
                    entry.conflict = false;
                    entry.make_incidental();
                }
            }
            None => change.entries.retain(|entry| entry.path != path),
        }
    }
    conflicts.retain(|path| !is_gits(path));
    Ok(())
}

fn resolve(
    change: &Staged,
    start: &GitStart,
    conflicts: &[PathBuf],
) -> Option<(Resolutions, Vec<Rebased>)> {
    let ours = Outlook::new(change, Side::After);
    let repository = Snapshot::open(ours, start.location.clone());
    let mut merge = Merge {
        start,
        ours,
        objects: repository.objects(),
        changes_head: change.entry(&start.location.own.join("HEAD")).is_some(),
        resolutions: Resolutions::new(),
        replaced: Vec::new(),
    };
    // First, since the reflogs name its commits.
    let branch = start
        .branch_name()
        .map(|name| start.location.common.join(name));
    if let Some(branch) = branch.filter(|branch| conflicts.contains(branch)) {
        // Another ref would be left on a commit that is no longer the branch's.
        let refs = change.subtree(&start.location.common.join("refs")).iter();
        if refs
            .filter(|entry| entry.file(Side::After).is_some())
            .count()
            > 1
        {
            return None;
        }
        merge.branch(&branch)?;
    }
    for path in conflicts {
        if beside(path, ".lock").exists() {
            return None;
        }
        if !merge.resolutions.contains_key(path) {
            let content = merge.file(change.entry(path)?)?;
            merge.resolutions.insert(path.clone(), content);
        }
    }
    let rebased = merge.replaced.iter().skip(1).map(|(from, to)| Rebased {
        from: from.to_string(),
        to: to.to_string(),
    });
    Some((merge.resolutions, rebased.collect()))
}

impl Merge<'_> {
    /// `None` if it cannot be merged.
    fn file(&self, entry: &Entry) -> Option<Option<Vec<u8>>> {
        let (path, location) = (&entry.path, &self.start.location);
        let inner = path.strip_prefix(&location.own);
        let inner = inner.or(path.strip_prefix(&location.common)).ok()?;
        let is_note = NOTES.iter().any(|note| inner == Path::new(note));
        // An object's name says what is in it.
        let is_object = inner.starts_with("objects") && !inner.starts_with("objects/info");
        // A command may have met a directory of objects that another commit had only half made.
        let both_have = (entry.file(Side::After).is_some() && path.is_file())
            || (entry.is_directory(Side::After) && path.is_dir());
        if is_note || (is_object && both_have) {
            return Some(None);
        }

        let (ours, theirs) = (self.ours.read(path)?, Outlook::REAL.read(path)?);
        let merged = if inner.starts_with("logs") {
            let added = entries::new_log_lines(&ours, &theirs).into_iter();
            let added: Vec<u8> = added.flat_map(|line| self.with_new_ids(line)).collect();
            [&theirs[..], &added].concat()
        } else if *path == location.own.join("index") {
            let base = self.start.index.read()?;
            let merged = entries::index(sides(&base, &ours, &theirs), self.objects.hash)?;
            // What was staged for one branch is not to be carried to another.
            let is_refresh = merged == theirs && !self.changes_head;
            (is_refresh || self.has_same_head()).then_some(merged)?
        } else if *path == location.common.join("packed-refs") {
            entries::packed_refs(sides(&self.start.packed_refs.read()?, &ours, &theirs))?
        } else {
            return None;
        };
        Some((merged != theirs).then_some(merged))
    }

    fn branch(&mut self, path: &Path) -> Option<()> {
        let name = self.start.branch_name()?;
        let log = self.start.location.common.join("logs").join(name);
        let (our_log, their_log) = (self.ours.read(&log)?, Outlook::REAL.read(&log)?);
        let lines = entries::new_log_lines(&our_log, &their_log);
        let mut commits = Vec::new();
        for line in &lines {
            let (fields, reason) = str::from_utf8(line).ok()?.split_once('\t')?;
            reason.strip_prefix("commit: ")?;
            commits.push(first_id(fields.split_once(' ')?.1.as_bytes())?);
        }
        let our_tip = first_id(&self.ours.read(path)?)?;
        if commits.last() != Some(&our_tip) || !self.has_same_head() {
            return None;
        }

        let their_tip = first_id(&Outlook::REAL.read(path)?)?;
        let mut writer = Writer::new(self.objects);
        let rebased = writer.rebase(&commits, self.tip_at_start(name)?, their_tip)?;
        let tip = format!("{}\n", rebased.last()?);
        self.resolutions.insert(path.into(), Some(tip.into()));
        self.replaced.push((first_id(lines[0])?, their_tip));
        self.replaced.extend(commits.into_iter().zip(rebased));
        let directory = self.start.location.common.join("objects");
        for (id, content) in writer.into_loose()? {
            let file = Objects::loose_path(&directory, id);
            self.resolutions.insert(file, Some(content));
        }
        Some(())
    }

    fn tip_at_start(&self, name: &str) -> Option<ObjectId> {
        let loose = self.start.branch.read()?;
        if !loose.is_empty() {
            return first_id(&loose);
        }
        let packed = entries::read_packed_refs(&self.start.packed_refs.read()?)?;
        first_id(packed.get(name.as_bytes())?)
    }

    fn has_same_head(&self) -> bool {
        let path = self.start.location.own.join("HEAD");
        let is_same = |view: Outlook<'_>| {
            view.read(&path)
                .is_some_and(|head| head == self.start.head.as_bytes())
        };
        is_same(self.ours) && is_same(Outlook::REAL)
    }

    /// A reflog's entry begins with the ref's old and new value.
    fn with_new_ids(&self, line: &[u8]) -> Vec<u8> {
        let mut fields: Vec<Vec<u8>> = line
            .splitn(3, |byte| *byte == b' ')
            .map(Vec::from)
            .collect();
        for field in fields.iter_mut().take(2) {
            let id = first_id(field);
            if let Some((_, new)) = self.replaced.iter().find(|(old, _)| Some(*old) == id) {
                *field = new.to_string().into();
            }
        }
        fields.join(&b' ')
    }
}

fn sides<'a>(base: &'a [u8], ours: &'a [u8], theirs: &'a [u8]) -> Sides<&'a [u8]> {
    Sides { base, ours, theirs }
}

fn first_id(text: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(text.split(u8::is_ascii_whitespace).next()?).ok()
}
