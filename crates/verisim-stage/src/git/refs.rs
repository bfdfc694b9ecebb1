//! The commits from which git can restore: refs, reflogs and the stash.
//!
//! They are read here, and not by gitoxide, because the new side of a change is not one directory.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;

use super::location::Location;
use crate::view::Outlook;

const SYMBOLIC_DEPTH_MAX: usize = 5;
/// Where a merge or a rebase that has stopped notes the stash that it will apply at its end.
pub(crate) const AUTOSTASHES: [&str; 3] = [
    "MERGE_AUTOSTASH",
    "rebase-merge/autostash",
    "rebase-apply/autostash",
];

#[derive(Clone, Debug)]
pub(crate) struct Tip {
    pub(crate) id: ObjectId,
    pub(crate) name: String,
    pub(crate) kind: TipKind,
}

/// In the order in which they are likeliest to hold a file that has just left the work tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TipKind {
    Stash,
    /// With the seconds since 1970 at which the entry was made, negated so that the newest comes first.
    Reflog(i64),
    /// A branch, a tag, a detached `HEAD`, or any other ref of the user's.
    Ref,
    /// A copy of another repository's branch.
    Remote,
}

pub(super) fn head(view: Outlook<'_>, location: &Location) -> Option<ObjectId> {
    let mut text = view.read(&location.own.join("HEAD"))?;
    for _ in 0..SYMBOLIC_DEPTH_MAX {
        let Some(name) = text.strip_prefix(b"ref:").map(<[u8]>::trim_ascii) else {
            return id(&text);
        };
        match view.read(&location.common.join(std::ffi::OsStr::from_bytes(name))) {
            Some(loose) => text = loose,
            None => return packed(view, &location.common).remove(&*String::from_utf8_lossy(name)),
        }
    }
    None
}

/// Whether git would accept `text` as a `HEAD`.
pub(crate) fn is_head(text: &[u8]) -> bool {
    text.strip_prefix(b"ref:")
        .map_or(id(text).is_some(), |name| {
            name.trim_ascii().starts_with(b"refs/")
        })
}

/// The tree that a merge in progress wrote, conflicts and all.
pub(super) fn auto_merge(view: Outlook<'_>, location: &Location) -> Option<ObjectId> {
    id(&view.read(&location.own.join("AUTO_MERGE"))?)
}

/// The git directory of each work tree.
pub(super) fn work_trees(view: Outlook<'_>, common: &Path) -> Vec<PathBuf> {
    [common.into()]
        .into_iter()
        .chain(view.list(&common.join("worktrees")))
        .collect()
}

pub(super) fn tips(view: Outlook<'_>, common: &Path) -> Vec<Tip> {
    let name = |path: &Path| {
        path.strip_prefix(common)
            .unwrap_or(path)
            .to_string_lossy()
            .into_owned()
    };
    let (mut refs, mut tips) = (packed(view, common), Vec::new());
    for directory in work_trees(view, common) {
        for path in view
            .files_below(&directory.join("refs"))
            .into_iter()
            .chain([directory.join("HEAD")])
        {
            // A loose ref replaces the packed one even when it is broken.
            refs.remove(&name(&path));
            refs.extend(
                view.read(&path)
                    .and_then(|text| Some((name(&path), id(&text)?))),
            );
        }
        for path in AUTOSTASHES.map(|file| directory.join(file)) {
            let stash = view.read(&path).and_then(|text| id(&text));
            tips.extend(stash.map(|id| Tip {
                id,
                name: name(&path),
                kind: TipKind::Stash,
            }));
        }
        for path in view.files_below(&directory.join("logs")) {
            let log = view.read(&path).unwrap_or_default();
            tips.extend(
                log.split(|&byte| byte == b'\n')
                    .flat_map(|line| logged(line, name(&path))),
            );
        }
    }
    tips.extend(refs.into_iter().map(|(name, id)| Tip {
        id,
        kind: kind(&name, TipKind::Ref),
        name,
    }));
    tips.sort_by_key(|tip| tip.kind);
    tips
}

/// A line is the old id, the new id, who, when, and after a tab, why.
fn logged(line: &[u8], name: String) -> impl Iterator<Item = Tip> {
    let fields = line.split(|&byte| byte == b'\t').next().unwrap_or_default();
    let seconds = fields
        .rsplit(|&byte| byte == b' ')
        .nth(1)
        .and_then(|time| str::from_utf8(time).ok()?.parse::<i64>().ok());
    let kind = kind(
        &name,
        TipKind::Reflog(seconds.unwrap_or(i64::MAX).saturating_neg()),
    );
    // `git stash list` shows only the new ids.
    let ids = fields
        .split(|&byte| byte == b' ')
        .take(2)
        .skip(usize::from(kind == TipKind::Stash));
    ids.filter_map(id).map(move |id| Tip {
        id,
        name: name.clone(),
        kind,
    })
}

fn kind(name: &str, otherwise: TipKind) -> TipKind {
    match name.strip_prefix("logs/").unwrap_or(name) {
        "refs/stash" => TipKind::Stash,
        name if name.starts_with("refs/remotes/") || name.starts_with("refs/prefetch/") => {
            TipKind::Remote
        }
        _ => otherwise,
    }
}

fn packed(view: Outlook<'_>, common: &Path) -> BTreeMap<String, ObjectId> {
    let text = view.read(&common.join("packed-refs")).unwrap_or_default();
    let parse = |line: &str| {
        line.split_once(' ')
            .and_then(|(hex, name)| Some((name.into(), id(hex.as_bytes())?)))
    };
    String::from_utf8_lossy(&text)
        .lines()
        .filter_map(parse)
        .collect()
}

fn id(hex: &[u8]) -> Option<ObjectId> {
    ObjectId::from_hex(hex.trim_ascii())
        .ok()
        .filter(|id| !id.is_null())
}
