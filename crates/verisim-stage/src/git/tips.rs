//! The commits from which git can restore: those that refs, reflogs and the stash name.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use gix_hash::ObjectId;

use super::expiry::Expiry;
pub(crate) use super::expiry::Life;
use super::refs::{LogEntry, Refs, Value, id_from_hex};

/// Where a merge or a rebase that has stopped notes the stash that it will apply at its end. The first is a ref, and
/// the others are files in any format.
pub(crate) const AUTOSTASHES: [&str; 3] = [
    "MERGE_AUTOSTASH",
    "rebase-merge/autostash",
    "rebase-apply/autostash",
];

#[derive(Clone, Debug)]
pub(crate) struct Tip {
    pub(crate) id: ObjectId,
    /// The ref, or the ref whose reflog has the entry. That of a linked work tree starts with `worktrees/`.
    pub(crate) name: String,
    pub(crate) kind: TipKind,
    pub(crate) life: Life,
}

/// In the order in which they are likeliest to hold a file that has just left the work tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TipKind {
    Stash,
    /// With the seconds since 1970 at which the entry was made.
    Reflog(Reverse<i64>),
    /// A branch, a tag, a detached `HEAD`, or any other ref of the user's.
    Ref,
    /// A copy of another repository's branch.
    Remote,
}

/// Which tips count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Reach {
    /// Branches and tags, and no stash or reflog entry, which ordinary work lets go of.
    Refs,
    /// All but the reflog entries that git has expired or soon will.
    Unexpired,
    All,
}

/// The tips of all work trees, the likeliest first.
#[derive(Default)]
pub(super) struct Tips {
    pub(super) list: Vec<Tip>,
    /// Whether some could not be read.
    pub(super) is_partial: bool,
    /// How many reflog entries there are with each new id and time. Renaming a branch or expiring other entries
    /// changes neither.
    logged: HashMap<(Option<ObjectId>, i64), usize>,
}

impl Tips {
    /// `earlier` are the tips before the change. An entry that they lack is new, whatever date the command was
    /// told to give it.
    pub(super) fn read(refs: &Refs<'_>, expiry: &Expiry, earlier: Option<&Self>) -> Self {
        let mut tips = Self::default();
        for directory in refs.directories() {
            let prefix = directory
                .strip_prefix(&refs.location.common)
                .unwrap_or(&directory);
            let full_name = |name: &str| prefix.join(name).to_string_lossy().into_owned();
            let Some(records) = refs.records(&directory) else {
                // What is left of a work tree that was removed by hand has no refs to lose.
                tips.is_partial |= directory == refs.location.common
                    || refs.view.exists(&directory.join("reftable"));
                continue;
            };
            for (name, value) in records.refs {
                // A reftable also has `ORIG_HEAD` and its like, which keep nothing from `git gc`.
                let is_root = name == "HEAD" || name.starts_with("refs/");
                if is_root && let Value::Id(id) = value {
                    let kind = kind_by_name(&name).unwrap_or(TipKind::Ref);
                    tips.add(id, full_name(&name), kind, Life::Unlimited);
                }
            }
            for (name, id) in autostashes(refs, &directory) {
                tips.add(id, full_name(name), TipKind::Stash, Life::Unlimited);
            }
            for entry in records.log {
                tips.add_log_entry(&entry, &full_name(&entry.reference), expiry, earlier);
            }
        }
        tips.list.sort_by_key(|tip| tip.kind);
        tips
    }

    fn add_log_entry(
        &mut self,
        entry: &LogEntry,
        name: &str,
        expiry: &Expiry,
        earlier: Option<&Self>,
    ) {
        let key = (entry.new, entry.seconds);
        let count = self.logged.entry(key).or_default();
        *count += 1;
        let is_new = earlier.is_some_and(|earlier| earlier.logged.get(&key) < Some(count));
        let seconds = if is_new { expiry.now() } else { entry.seconds };

        let life = expiry.life(name, seconds);
        let kind = kind_by_name(&entry.reference).unwrap_or(TipKind::Reflog(Reverse(seconds)));
        // `git stash list` shows only the new ids.
        let old = entry.old.filter(|_| kind != TipKind::Stash);
        for id in [old, entry.new].into_iter().flatten() {
            self.add(id, name.into(), kind, life);
        }
    }

    fn add(&mut self, id: ObjectId, name: String, kind: TipKind, life: Life) {
        self.list.push(Tip {
            id,
            name,
            kind,
            life,
        });
    }
}

impl Tip {
    pub(crate) fn is_within(&self, reach: Reach) -> bool {
        match reach {
            Reach::Refs => self.life == Life::Unlimited && self.kind != TipKind::Stash,
            Reach::Unexpired => matches!(self.life, Life::Unlimited | Life::Long),
            Reach::All => true,
        }
    }
}

fn autostashes(refs: &Refs<'_>, directory: &Path) -> Vec<(&'static str, ObjectId)> {
    let [of_merge, of_rebases @ ..] = AUTOSTASHES;
    let mut found = Vec::new();
    if let Some(Value::Id(id)) = refs.find(directory, of_merge) {
        found.push((of_merge, id));
    }
    for name in of_rebases {
        if let Some(text) = refs.view.read(&directory.join(name))
            && let Some(id) = id_from_hex(&text)
        {
            found.push((name, id));
        }
    }
    found
}

fn kind_by_name(name: &str) -> Option<TipKind> {
    if name == "refs/stash" {
        Some(TipKind::Stash)
    } else if name.starts_with("refs/remotes/") || name.starts_with("refs/prefetch/") {
        Some(TipKind::Remote)
    } else {
        None
    }
}
