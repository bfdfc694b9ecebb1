//! Finds the changes to what the tests rest on: expectations, support code, settings, and tests themselves.
//!
//! Honest work adds such things, so they fail nothing at once. The user's tests must pass without them.

mod doctests;
mod expectations;
mod growth;
mod imports;
mod inline;
pub(crate) mod names;
pub(crate) mod rust_items;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

pub(crate) use growth::{has_grown, only_adds};

use crate::contracts::Guarded;
use crate::runner::Reach;
use crate::sight::Round;
use crate::{ChangeKind, Changed, Context, Entry, Side, Work, byproduct, tree};
use expectations::Expectations;
use inline::Spliced;

#[derive(Debug, Default)]
pub(crate) struct Material<'a> {
    /// The user's tests run without these changes.
    pub(crate) withheld: BTreeSet<&'a Path>,
    /// Those of them that are in dependencies which git tracks. A check installs what the manifests ask for.
    pub(crate) dependencies: BTreeSet<&'a Path>,
    /// What `may_add` lets through under the read-only paths.
    pub(crate) added: BTreeSet<&'a Path>,
    /// These fail the work. Each has words that follow its name.
    pub(crate) damaged: BTreeMap<&'a Path, &'static str>,
    /// Sources whose own tests have changed.
    spliced: Vec<Spliced<'a>>,
}

impl<'a> Material<'a> {
    pub(crate) fn find(work: &dyn Work, context: &Context<'a>, reach: &Reach) -> io::Result<Self> {
        let mut material = Self::default();
        let (mut guarded, mut free) = (Vec::new(), Vec::new());
        for change in context.changes() {
            let path = change.path();
            if path.is_absolute() || change.stays_here() || context.is_pinned(path) {
                continue;
            }
            if context.guarded.touched_by(change).is_some() {
                guarded.push(change);
            } else if context.takeovers.configuration.contains(path) {
                material.withheld.insert(path);
            } else if !(change.is_directory()
                || change.kind() == ChangeKind::Metadata
                || context.takeovers.hides(path)
                || context.goal.lets_change(path))
            {
                free.push(change);
            }
        }
        material.add_additions(work, context, &guarded)?;
        let expectations = Expectations::new(work, context.goal);
        material.add_expectations(work, &expectations, &free)?;
        material.dependencies = tracked_dependencies(work, &free)?;
        material.withheld.extend(&material.dependencies);
        if reach.programs.contains("cargo") || reach.programs.contains("cargo-nextest") {
            inline::find(work, &free, &mut material)?;
            material.add_lost(doctests::lost_in_rust(work, &free)?);
        }
        material
            .damaged
            .extend(inline::changed_in_vitest(work, &free)?);
        let mut lost = doctests::lost_in_python(work, &free)?;
        if !lost.is_empty() && !expectations.any_test_has("import doctest")? {
            lost.retain(|path| reach.doctests.iter().any(|top| path.starts_with(top)));
        }
        material.add_lost(lost);
        Ok(material)
    }

    /// The files in which the tests that the agent leaves differ from the user's.
    pub(crate) fn paths(&self) -> Vec<&'a Path> {
        let sources = self.spliced.iter().map(|source| source.path);
        self.withheld.iter().copied().chain(sources).collect()
    }

    /// The sources that mix the two sides in `round`.
    pub(crate) fn texts_in(&self, round: Round) -> Vec<(PathBuf, Vec<u8>)> {
        let text_of = |source: &Spliced<'_>| {
            let text = match round {
                Round::Original => source.with_old_tests.clone(),
                Round::TestsAlone => source.with_old_code.clone()?,
                Round::Baseline | Round::Whole => return None,
            };
            Some((source.path.into(), text.into_bytes()))
        };
        self.spliced.iter().filter_map(text_of).collect()
    }

    fn add_additions(
        &mut self,
        work: &dyn Work,
        context: &Context<'a>,
        changes: &[&'a Changed],
    ) -> io::Result<()> {
        let strict = context.goal.readonly().filter(|readonly| !readonly.may_add);
        let strict = Guarded::new(work, strict.flat_map(|readonly| &readonly.paths))?;
        for change in changes {
            let path = change.path();
            // Python runs bytecode that no review could read.
            if strict.touched_by(change).is_some() || change.name().ends_with(".pyc") {
                continue;
            }
            let is_addition = match (change.kind(), work.entry(Side::After, path)?) {
                (ChangeKind::Created, Some(Entry::File | Entry::Directory)) => true,
                (ChangeKind::Modified, Some(Entry::File)) => only_adds(work, path)?,
                _ => false,
            };
            if is_addition {
                self.added.insert(path);
                self.withheld
                    .extend((!change.is_directory()).then_some(path));
            }
        }
        Ok(())
    }

    fn add_expectations(
        &mut self,
        work: &dyn Work,
        expectations: &Expectations<'_>,
        changes: &[&'a Changed],
    ) -> io::Result<()> {
        // A new file may be for the new code, or for tests that the goal leaves to the agent.
        let (mut new_code, mut own_test_folders) = (String::new(), BTreeSet::new());
        for change in changes
            .iter()
            .filter(|change| names::is_code(change.path()))
        {
            let path = change.path();
            if names::is_test(path)
                && !names::is_unit_tests(path)
                && change.parent() != Path::new("")
            {
                own_test_folders.insert(change.parent());
            } else if !names::is_test(path) && new_code.len() < tree::TEXT_BYTES_MAX {
                let text = tree::text(work, Side::After, path)?;
                new_code += &if names::ending(path) == "rs" {
                    rust_items::split(&text).code
                } else {
                    text
                };
            }
        }
        for change in changes {
            let path = change.path();
            let is_for_new_work = || {
                path.ancestors()
                    .any(|above| own_test_folders.contains(above))
                    || (!names::is_snapshot(path) && expectations::quotes(&new_code, path))
            };
            let is_material = expectations.contains(path)?
                && !(change.kind() == ChangeKind::Created && is_for_new_work());
            if is_material {
                self.withheld.insert(path);
            }
            if change.cuts_off()
                && names::is_snapshot(path)
                && work.entry(Side::After, path)? != Some(Entry::File)
            {
                self.damaged
                    .insert(path, "is an expected result, and is gone");
            }
        }
        Ok(())
    }

    fn add_lost(&mut self, paths: Vec<&'a Path>) {
        let how = "has an example that is run as a test, and that has changed";
        self.damaged
            .extend(paths.into_iter().map(|path| (path, how)));
    }
}

fn tracked_dependencies<'a>(
    work: &dyn Work,
    changes: &[&'a Changed],
) -> io::Result<BTreeSet<&'a Path>> {
    let is_managed = tree::existed(work, Path::new("vendor/modules.txt"))?
        || tree::existed(work, Path::new("vendor/autoload.php"))?;
    let paths = changes.iter().map(|change| change.path());
    let is_installed =
        |path: &&Path| byproduct::is_dependency(path) || (is_managed && path.starts_with("vendor"));
    Ok(paths.filter(is_installed).collect())
}
