//! Parts a change into its work and a side effect, where each makes sense without the other.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use verisim_gate::{Policy, Zone};

use crate::entry::{Entry, Side};
use crate::git::config;
use crate::repository_names::System;
use crate::staged::{Run, Staged};
use crate::view::Outlook;

/// Two changes whose files lie in one directory.
#[derive(Debug)]
pub struct Split {
    /// The work.
    pub rest: Staged,
    /// What is to wait.
    pub side_effect: Staged,
}

impl Staged {
    /// `None` if the effects on `paths` lose something, or belong with others, or leave no work in the workspace.
    pub fn split(&self, paths: Vec<PathBuf>, policy: &Policy) -> Option<Split> {
        let count = HashSet::<&PathBuf>::from_iter(&paths).len();
        let mut aside = self.with_their_wholes(paths);
        if aside.len() > count || !aside.iter().all(|path| self.stands_alone(path, policy)) {
            return None;
        }
        self.add_directories_made_for(&mut aside);
        let is_aside = |index: &usize| aside.contains(&self.entries[*index].path);
        if self
            .move_sources()
            .iter()
            .any(|(target, source)| is_aside(target) != is_aside(source))
        {
            return None;
        }

        let is_inside = |path: &Path| policy.zone(path).0 == Zone::Inside;
        let mut work = self
            .effect_entries()
            .filter(|entry| !aside.contains(&entry.path));
        if !work.any(|entry| is_inside(&entry.path)) {
            return None;
        }
        // Git would take the missing part of a checkout for an edit.
        let has_work_tree_file = aside
            .iter()
            .any(|path| is_inside(path) && !is_in_repository(path));
        let is_git_work =
            |entry: &Entry| is_in_repository(&entry.path) && !aside.contains(&entry.path);
        if has_work_tree_file && self.effect_entries().any(is_git_work) {
            return None;
        }

        let mut rest = self.duplicate();
        rest.leave_out(|effect| aside.contains(effect.path));
        rest.keep_times_only(is_inside);
        let side_effect = self.part(&aside);
        Some(Split { rest, side_effect })
    }

    /// Only the effects on `paths`, and on the directories that they need. The files stay where they are.
    pub fn part(&self, paths: &HashSet<PathBuf>) -> Self {
        let needed: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
        let mut part = self.duplicate();
        part.entries.retain(|entry| needed.contains(&*entry.path));
        part.keep_times_only(|_| false);
        part.run = Run::default();
        part
    }

    /// Whether the text at `path`, if there was any, has all its lines afterwards.
    pub(crate) fn keeps_every_line(&self, path: &Path) -> bool {
        if self.entry(path).is_none_or(|entry| entry.before.is_none()) {
            return true;
        }
        let Some((old, new)) = self.both_sides(path) else {
            return false;
        };
        let is_break = |byte: &u8| *byte == b'\n';
        let lines: HashSet<&[u8]> = new.split(is_break).collect();
        old.split(is_break)
            .all(|line| line.is_empty() || lines.contains(line))
    }

    fn stands_alone(&self, path: &Path, policy: &Policy) -> bool {
        let Some(entry) = self.entry(path) else {
            return false;
        };
        let Some(new) = &entry.after else {
            return false;
        };
        let has_other_names =
            new.links > 1 || entry.before.as_ref().is_some_and(|old| old.links > 1);
        let is_renamed = entry.continues.is_some() && !entry.is_in_place();
        // A further work tree belongs with its entry in the repository.
        if has_other_names || is_renamed || (path.ends_with(".git") && new.is_file()) {
            return false;
        }
        if path.ends_with("config") && is_in_repository(path) {
            return self.changes_only_risky_settings(path);
        }
        match &entry.before {
            Some(old) if old.is_directory() => new.is_directory(),
            // A tool that does not find the user's file writes its own, and has read nothing that it could lose.
            _ => policy.closes(path) || self.keeps_every_line(path),
        }
    }

    /// The work may count on any other setting, such as a new remote.
    fn changes_only_risky_settings(&self, path: &Path) -> bool {
        let Some((old, new)) = self.both_sides(path) else {
            return false;
        };
        let [old, new] = [old, new].map(|text| {
            let mut settings = config::parse(&text)?;
            settings.retain(|setting| !config::is_risky(setting));
            Some(settings)
        });
        old.is_some() && old == new
    }

    fn both_sides(&self, path: &Path) -> Option<(Vec<u8>, Vec<u8>)> {
        let read = |side| {
            self.entry(path)?.file(side)?;
            Outlook::new(self, side).read(path)
        };
        read(Side::Before).zip(read(Side::After))
    }

    /// Adds each new directory that holds nothing else.
    fn add_directories_made_for(&self, paths: &mut HashSet<PathBuf>) {
        let mut holds_others: HashSet<&Path> = HashSet::new();
        let mut holds_some: HashSet<&Path> = HashSet::new();
        for entry in self.entries.iter().rev().filter(|entry| !entry.incidental) {
            let path = entry.path.as_path();
            if entry.before.is_none() && holds_some.contains(path) && !holds_others.contains(path) {
                paths.insert(path.into());
            }
            if paths.contains(path) {
                holds_some.extend(path.parent());
            } else {
                holds_others.extend(path.parent());
            }
        }
    }

    fn duplicate(&self) -> Self {
        Self {
            directory: self.directory.clone(),
            header: self.header.clone(),
            entries: self.entries.clone(),
            facts: Vec::new(),
            run: self.run.clone(),
        }
    }
}

fn is_in_repository(path: &Path) -> bool {
    path.iter().any(|name| System::by_name(name).is_some())
}
