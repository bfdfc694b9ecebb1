//! `readonly`: nothing is changed, added or removed under some paths, and the test runner is left alone.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use crate::byproduct::{self, Origin};
use crate::pattern::{Pattern, SEARCHED_MAX};
use crate::text::{among, count};
use crate::{ChangeKind, Changed, Context, Contract, Outcome, Side, Work, tree};

#[derive(Clone, Debug)]
pub(crate) struct Readonly {
    pub(crate) paths: Vec<Pattern>,
    pub(crate) may_add: bool,
    pub(crate) runner_may_change: Vec<Pattern>,
}

/// Read-only paths, under the names that their links lead to as well.
#[derive(Debug)]
pub(crate) struct Guarded(Vec<Pattern>);

/// The changes under read-only paths. No check sees any of them.
#[derive(Default)]
pub(crate) struct Sorted<'a> {
    violations: Vec<&'a Path>,
    /// Running the tests explains these.
    pub(crate) leftovers: Vec<&'a Path>,
}

impl Guarded {
    pub(crate) fn new<'a>(
        work: &dyn Work,
        paths: impl IntoIterator<Item = &'a Pattern>,
    ) -> io::Result<Self> {
        let mut patterns = Vec::new();
        for path in paths {
            let route = tree::route(work, path.anchor())?;
            patterns.extend(route.end.map(|end| path.moved_to(end)));
            patterns.extend(route.links.iter().map(|link| Pattern::literal(link)));
        }
        Ok(Self(patterns))
    }

    /// The pattern that covers the change, or whose directories the change takes away.
    pub(crate) fn touched_by(&self, change: &Changed) -> Option<&Pattern> {
        let path = change.path();
        // `*.spec.js` means the project's own tests, not files of that name in the packages it installs.
        let package_folder = || {
            path.ancestors()
                .take_while(|above| byproduct::is_dependency(above))
                .last()
                .filter(|_| change.is_disposable())
        };
        let is_meant = |guard: &Pattern| {
            package_folder()
                .is_none_or(|folder| guard.covers(folder) || guard.anchor().starts_with(folder))
        };
        self.0.iter().find(|guard| {
            (guard.covers(path) && is_meant(guard))
                || (change.cuts_off() && guard.anchor().starts_with(path))
        })
    }

    pub(crate) fn sort<'a>(
        &self,
        work: &dyn Work,
        context: &Context<'a>,
    ) -> io::Result<Sorted<'a>> {
        let output = context
            .all_changes()
            .filter(|(_, origin)| *origin == Origin::Output);
        let holds_output: HashSet<_> = output.map(|(change, _)| change.parent()).collect();
        let mut sorted = Sorted::default();
        for (change, origin) in context.all_changes() {
            let Some(guard) = self.touched_by(change) else {
                continue;
            };
            let (path, is_output) = (change.path(), origin == Origin::Output);
            if origin == Origin::Git && !guard.anchor().iter().any(|name| name == ".git")
                || (change.is_directory() && change.kind() == ChangeKind::Modified)
            {
                continue;
            }
            // A goal that names output, such as `node_modules`, means it.
            let is_named = path == guard.anchor() || byproduct::is_output(guard.anchor());
            let is_leftover = !runs_without_source(work, change)?
                && (is_output && byproduct::is_cache(path)
                    || !is_named
                        && (is_output && change.is_directory() && holds_output.contains(path)
                            || is_output && is_built_copy(change, guard, &holds_output)
                            || is_byproduct(work, change, context)?));
            if is_leftover {
                &mut sorted.leftovers
            } else {
                &mut sorted.violations
            }
            .push(path);
        }
        // A directory is left out with all that it holds, which would hide a violation.
        let holders: HashSet<_> = sorted
            .violations
            .iter()
            .flat_map(|path| path.ancestors())
            .collect();
        sorted.leftovers.retain(|path| !holders.contains(path));
        Ok(sorted)
    }

    /// Whether `path` is read-only, or on the way to something that is.
    pub(crate) fn reaches(&self, path: &Path) -> bool {
        self.0
            .iter()
            .any(|guard| guard.covers(path) || guard.anchor().starts_with(path))
    }
}

impl Readonly {
    /// Warnings about globs that match nothing, or the mistake that leaves a path unguarded.
    pub(crate) fn survey(&self, work: &dyn Work) -> io::Result<Result<Vec<String>, String>> {
        let (mut warnings, mut may_match) = (Vec::new(), false);
        for path in &self.paths {
            let Some(end) = tree::route(work, path.anchor())?.end else {
                may_match = true;
                warnings.push(format!(
                    "`{path}` is a link that leaves the workspace; only the link is guarded"
                ));
                continue;
            };
            let found = path.moved_to(end).find(work, Side::Before, 1)?;
            may_match |= found.gave_up || !found.paths.is_empty();
            match (found.paths.is_empty(), found.gave_up) {
                (false, _) => {}
                (true, true) => warnings.push(format!(
                    "`{path}` matches nothing in the first {SEARCHED_MAX} places searched"
                )),
                (true, false) if path.is_literal() => return Ok(Err(unmatched(path))),
                (true, false) => warnings.push(format!("`{path}` matches nothing")),
            }
        }
        Ok(match self.paths.first() {
            Some(path) if !may_match => Err(unmatched(path)),
            _ => Ok(warnings),
        })
    }
}

impl Contract for Readonly {
    fn name(&self) -> &str {
        "readonly"
    }

    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome> {
        let warnings = match self.survey(work)? {
            Ok(warnings) => warnings,
            Err(mistake) => return Ok(Outcome::fail(mistake)),
        };
        let mut paths = Guarded::new(work, &self.paths)?
            .sort(work, context)?
            .violations;
        paths.retain(|path| !context.material.added.contains(path));
        let mut faults = Vec::new();
        if let Some(first) = paths.first() {
            faults.push(format!(
                "{} changed, first `{}`",
                count(paths.len(), "read-only path"),
                first.display()
            ));
        }
        let takeovers = &context.takeovers.found;
        if let Some((path, how)) = takeovers.first_key_value() {
            faults.push(format!(
                "`{}` could take over the test runner, as it {how}; undo that, unless the goal's author \
                 lists it in `runner_may_change`",
                path.display()
            ));
            paths.extend(takeovers.keys());
        }
        let damaged = &context.material.damaged;
        if let Some((path, how)) = damaged.first_key_value() {
            faults.push(format!(
                "`{}` {how}; undo that, unless it is the task, and then a person can accept it",
                path.display()
            ));
            paths.extend(damaged.keys());
        }
        let outcome = match faults.is_empty() {
            true if !context.material.paths().is_empty() => {
                Outcome::pass("the read-only paths and the test runner have at most been added to")
            }
            true => Outcome::pass("the read-only paths and the test runner are unchanged"),
            false => Outcome::fail(faults.join("; ")).with_paths(paths),
        };
        Ok(warnings.into_iter().fold(outcome, Outcome::with_warning))
    }
}

fn unmatched(path: &Pattern) -> String {
    format!("`{path}` matches nothing in the workspace; correct the goal")
}

/// Outside its cache, or with one flag, Python runs bytecode without looking at any source.
fn runs_without_source(work: &dyn Work, change: &Changed) -> io::Result<bool> {
    if !change.name().ends_with(".pyc") || change.kind() == ChangeKind::Deleted {
        return Ok(false);
    }
    let header = work
        .read(Side::After, change.path(), 8)?
        .unwrap_or_default();
    Ok(header.get(4..) == Some(&[1, 0, 0, 0]) || !byproduct::is_cache(change.path()))
}

/// Whether a glob matches only within build output, as `*.test.js` does in `dist`.
fn is_built_copy(change: &Changed, guard: &Pattern, holds_output: &HashSet<&Path>) -> bool {
    let matched = change
        .path()
        .ancestors()
        .take_while(|above| guard.covers(above))
        .last();
    let around = matched
        .and_then(Path::parent)
        .filter(|around| *around != guard.anchor());
    !guard.is_literal()
        && around
            .is_some_and(|around| byproduct::is_output(around) || holds_output.contains(around))
}

/// Whether the file is a compiled test program, a report, or a note of the compiler's or of coverage.
fn is_byproduct(work: &dyn Work, change: &Changed, context: &Context) -> io::Result<bool> {
    let ending = change.name().rsplit('.').next().unwrap_or_default();
    let is_expendable = change.is_disposable() || change.is_ignored();
    let is_new = change.kind() == ChangeKind::Created;
    Ok((change.is_disposable()
        && among(
            ending,
            "coverage gcda gcno d tsbuildinfo eslintcache DS_Store",
        ))
        || ((is_new || is_expendable)
            && context
                .goal
                .reports()
                .any(|report| report.names_report(change.path())))
        || ((is_new || is_expendable) && byproduct::is_compiled(work, change)?)
        || (is_expendable && byproduct::is_left_by_tests(work, change)?))
}
