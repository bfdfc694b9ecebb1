//! The checks that are the same for every system of version control.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use verisim_gate::{Concern, NodeKind};

use super::lfs;
use crate::entry::{Entry, Side};
use crate::git::config::Setting;
use crate::git::{self, Location};
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::repository_names::System;
use crate::view::Outlook;
use crate::{jujutsu, mercurial};

const SHOWN_NAME_CHARS_MAX: usize = 80;

pub(super) struct Report<'r, 'a> {
    pub(super) inputs: &'r Inputs<'a>,
    pub(super) before: Outlook<'a>,
    pub(super) after: Outlook<'a>,
    notes: &'r mut Notes,
}

/// Whether a repository's directory, or a file of settings, was read before the change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Earlier {
    InForce,
    NotInForce,
}

impl Earlier {
    pub(super) fn of(before: Outlook<'_>, directory: &Path) -> Self {
        let was_repository = match System::of(directory) {
            System::Git => Location::at(before, directory).is_some(),
            System::Mercurial | System::Jujutsu => before.is_directory(directory),
        };
        if was_repository {
            Self::InForce
        } else {
            Self::NotInForce
        }
    }
}

impl<'r, 'a> Report<'r, 'a> {
    pub(super) fn new(inputs: &'r Inputs<'a>, notes: &'r mut Notes) -> Self {
        Self {
            inputs,
            before: inputs.view(Side::Before),
            after: inputs.view(Side::After),
            notes,
        }
    }

    pub(super) fn add(&mut self, path: &Path, concern: Concern) {
        self.notes.add_fact(path, concern);
    }

    /// Reports whatever changes at or below `target`, which is run as a hook.
    pub(super) fn hooks_at(&mut self, target: &Path) {
        for entry in self.inputs.change.subtree(target) {
            if !entry.incidental {
                self.hook(entry);
            }
        }
    }

    /// Reports a hook, unless it is written again as it was, as each install of some packages does.
    pub(super) fn hook(&mut self, entry: &Entry) {
        if !self.inputs.change.only_touches(&entry.path) && !lfs::is_its_hook(self, &entry.path) {
            self.add(&entry.path, Concern::GitHook);
        }
    }

    /// Reports `entry` if it becomes a link, a pipe or a device, whose content is not what was judged.
    pub(super) fn special_file(&mut self, entry: &Entry) {
        let plain_kinds = [NodeKind::File, NodeKind::Directory, NodeKind::Socket];
        if let Some(after) = &entry.after
            && !plain_kinds.contains(&after.node.kind)
        {
            self.add(&entry.path, Concern::GitPointer);
        }
    }

    /// Reports a file that names another repository's directory, unless it comes with a new work tree of a repository
    /// in the workspace. `base` is where a relative name starts.
    pub(super) fn pointer_file(&mut self, path: &Path, base: &Path, earlier: Earlier) {
        let text = self.after.read(path).unwrap_or_default();
        let is_known = self.plainly_named(base, &text).is_some_and(|target| {
            let repository = if target.ends_with(".jj/repo") {
                target.parent()
            } else {
                Some(&*target)
            };
            repository.is_some_and(|repository| self.inputs.repositories.is_repository(repository))
        });
        if earlier == Earlier::InForce || !is_known {
            self.add(path, Concern::GitPointer);
        }
    }

    /// The directory in the workspace that `text` names from `base`, if no link lies on the way.
    pub(super) fn plainly_named(&self, base: &Path, text: &[u8]) -> Option<PathBuf> {
        let target = git::follow(base, text);
        // After a link, `..` leads elsewhere than it seems to.
        let mut rest = text.trim_ascii();
        while let Some(below) = rest.strip_prefix(b"../") {
            rest = below;
        }
        if rest.windows(2).any(|pair| pair == b"..") {
            return None;
        }
        let has_no_link = target
            .ancestors()
            .all(|above| self.after.is_directory(above));
        (has_no_link && self.inputs.is_inside(&target)).then_some(target)
    }

    /// Reports each setting that comes or goes at `path`, and runs a program or reads another file.
    pub(super) fn settings_file(&mut self, system: System, path: &Path, earlier: Earlier) {
        let old = match earlier {
            Earlier::InForce => risky_settings(system, self.before, path).unwrap_or_default(),
            Earlier::NotInForce => BTreeSet::new(),
        };
        let Some(new) = risky_settings(system, self.after, path) else {
            self.add(path, Concern::GitSetting("its syntax is broken".into()));
            return;
        };
        for (name, value) in old.symmetric_difference(&new) {
            if !self.ties_submodule_to_work_tree(path, name, value) {
                let shown = name.chars().take(SHOWN_NAME_CHARS_MAX).collect();
                self.add(path, Concern::GitSetting(shown));
            }
        }
    }

    /// Git itself sets this in the directory of each submodule.
    fn ties_submodule_to_work_tree(&self, file: &Path, name: &str, value: &str) -> bool {
        if name != "core.worktree" || !file.iter().any(|part| part == "modules") {
            return false;
        }
        let work_tree = git::follow(file.parent().unwrap_or(file), value.as_bytes());
        self.inputs.is_inside(&work_tree)
    }
}

/// `None` if the file cannot be understood.
fn risky_settings(system: System, view: Outlook<'_>, path: &Path) -> Option<BTreeSet<Setting>> {
    if !view.exists(path) {
        return Some(BTreeSet::new());
    }
    let text = view.read(path)?;
    let (settings, is_risky): (_, fn(&Setting) -> bool) = match system {
        System::Git => (git::config::parse(&text)?, git::config::is_risky),
        System::Mercurial => (
            mercurial::config::parse(&text)?,
            mercurial::config::is_risky,
        ),
        System::Jujutsu => (jujutsu::config::parse(&text)?, jujutsu::config::is_risky),
    };
    Some(settings.into_iter().filter(is_risky).collect())
}
