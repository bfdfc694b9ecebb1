//! `yagni_diff`: the change stays within some paths, and within a budget.

use std::collections::HashSet;
use std::io;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::pattern::Pattern;
use crate::text::count;
use crate::{ChangeKind, Changed, Context, Contract, Outcome, Side, Work, tree};

/// A larger file is over any budget of lines.
const FILE_BYTES_MAX: usize = 16 << 20;
/// After this the diff stops looking for the shortest edit, and so may count too many lines, never too few.
const DIFF_TIME_MAX: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub(crate) struct Scope {
    /// Empty if there are only budgets.
    pub(crate) allowed: Vec<Pattern>,
    pub(crate) files_max: Option<u32>,
    pub(crate) lines_max: Option<u32>,
}

impl Contract for Scope {
    fn name(&self) -> &str {
        "yagni_diff"
    }

    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome> {
        let changes = counted(work, context);
        let (allowed, warnings) = self.resolve(work, &changes)?;
        let is_allowed = |change: &Changed| {
            let leads_to =
                |path: &Pattern| change.is_directory() && path.anchor().starts_with(change.path());
            self.allowed.is_empty()
                || allowed
                    .iter()
                    .any(|path| path.covers(change.path()) || leads_to(path))
        };
        let outside: Vec<_> = changes
            .iter()
            .filter(|change| !is_allowed(change))
            .map(|c| c.path())
            .collect();
        let outcome = match outside.first() {
            None => self.weigh(work, &changes)?,
            Some(first) => {
                let (paths, first) = (count(outside.len(), "path"), first.display());
                Outcome::fail(format!(
                    "{paths} changed outside `allowed_paths`, first `{first}`"
                ))
                .with_paths(&outside)
            }
        };
        Ok(warnings.into_iter().fold(outcome, Outcome::with_warning))
    }
}

impl Scope {
    /// The allowed paths with their links followed, and a warning for each that neither side has.
    fn resolve(
        &self,
        work: &dyn Work,
        changes: &[&Changed],
    ) -> io::Result<(Vec<Pattern>, Vec<String>)> {
        let (mut allowed, mut warnings) = (self.allowed.clone(), Vec::new());
        for path in &self.allowed {
            let end = tree::route(work, path.anchor())?.end;
            let real = end.map_or_else(|| path.clone(), |end| path.moved_to(end));
            if !changes.iter().any(|change| real.covers(change.path()))
                && real.find(work, Side::Before, 1)?.paths.is_empty()
            {
                warnings.push(format!(
                    "no match for `{path}` was found, before the work or after it"
                ));
            }
            if real.anchor() != path.anchor() {
                allowed.push(real);
            }
        }
        Ok((allowed, warnings))
    }

    fn weigh(&self, work: &dyn Work, changes: &[&Changed]) -> io::Result<Outcome> {
        let files: Vec<_> = changes
            .iter()
            .filter(|change| !change.is_directory())
            .collect();
        let over = |message: String| {
            Outcome::fail(message).with_paths(files.iter().map(|file| file.path()))
        };
        let changed = count(files.len(), "file");
        if let Some(most) = self.files_max.filter(|most| files.len() > *most as usize) {
            return Ok(over(format!(
                "{changed} changed, and `max_files` is {most}"
            )));
        }
        let Some(most) = self.lines_max else {
            return Ok(Outcome::pass(format!("{changed} changed, all in scope")));
        };
        let (deadline, mut lines) = (Instant::now() + DIFF_TIME_MAX, 0);
        for file in &files {
            match changed_lines(work, file, deadline)? {
                Some(more) => lines += more,
                None => {
                    return Ok(over(format!(
                        "`{}` has over 16 MiB, too much for `max_lines`",
                        file.path().display()
                    )));
                }
            }
        }
        let size = format!("{} changed in {changed}", count(lines, "line"));
        Ok(match lines > most as usize {
            true => over(format!("{size}, and `max_lines` is {most}")),
            false => Outcome::pass(format!("{size}, all in scope")),
        })
    }
}

/// The agent's changes. A directory that came or went with its content is judged by that content.
fn counted<'a>(work: &dyn Work, context: &Context<'a>) -> Vec<&'a Changed> {
    let filled: HashSet<_> = work
        .changes()
        .iter()
        .map(|change| change.parent().as_os_str())
        .collect();
    let counts = |change: &&Changed| match change.kind() {
        _ if !change.is_directory() => true,
        ChangeKind::Created | ChangeKind::Deleted => !filled.contains(change.path().as_os_str()),
        kind => kind == ChangeKind::Metadata,
    };
    context.changes().filter(counts).collect()
}

/// Lines added plus lines removed; none if the file is too large to tell.
fn changed_lines(work: &dyn Work, file: &Changed, deadline: Instant) -> io::Result<Option<usize>> {
    if file.kind() == ChangeKind::Metadata || file.path().is_absolute() {
        return Ok(Some(0));
    }
    let before = work
        .read(Side::Before, file.path(), FILE_BYTES_MAX + 1)?
        .unwrap_or_default();
    let after = work
        .read(Side::After, file.path(), FILE_BYTES_MAX + 1)?
        .unwrap_or_default();
    if before.len().max(after.len()) > FILE_BYTES_MAX {
        return Ok(None);
    }
    let [before, after]: [Vec<_>; 2] =
        [&before, &after].map(|text| text.split_inclusive(|b| *b == b'\n').collect());
    let edits =
        similar::capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline));
    let edits = edits.iter().filter(|edit| edit.tag() != DiffTag::Equal);
    Ok(Some(
        edits
            .map(|edit| edit.old_range().len() + edit.new_range().len())
            .sum(),
    ))
}
