//! A client's own reads: nothing hidden, and secrets count as they do for a command.

use std::path::{Path, PathBuf};

use verisim_gate::{Decision, Finding, path_text};
use verisim_stage::Staged;

use crate::evidence::{Actor, Deed, Report};
use crate::run::hidden_paths;
use crate::settle::follow_links;
use crate::store::{Database, new_id};
use crate::{Error, Outcome, Status, Workspace};

const LISTED_MAX: usize = 10;

impl Workspace {
    /// With `search`, every file below `path` is read too; it has the search's glob, if any.
    pub(super) fn permit_reading(
        &self,
        path: &Path,
        search: Option<Option<&str>>,
    ) -> Result<Outcome, Error> {
        let deed = Deed::new(
            if search.is_some() { "search" } else { "read" },
            self.policy().show(path),
        );
        let mut report = Report::new(new_id()?, Actor::Agent, deed);
        report.outcome.status = Status::Permitted;
        let objection = match self.take_step()? {
            Ok(task) => self.judge_reading(path, search, &task.life, &mut report)?,
            Err(finding) => Some(finding),
        };
        objection
            .into_iter()
            .for_each(|finding| report.refuse(Status::Refused, finding));
        self.sign(&report).map(|()| report.outcome)
    }

    fn judge_reading(
        &self,
        path: &Path,
        search: Option<Option<&str>>,
        life: &str,
        report: &mut Report,
    ) -> Result<Option<Finding>, Error> {
        let is_reached = |file: &Path| file == path || (search.is_some() && file.starts_with(path));
        let hidden = hidden_paths(self.policy())?
            .into_iter()
            .map(|hidden| follow_links(&hidden));
        let hidden = hidden
            .chain([self.state.root().into()])
            .chain(is_of_a_process(path).then(|| path.into()));
        let mut hidden: Vec<_> = hidden
            .filter(|hidden| path.starts_with(hidden) || is_reached(hidden))
            .collect();
        hidden.extend((hidden.is_empty() && self.policy().hides(path)).then(|| path.into()));
        hidden.sort();
        hidden.dedup();
        if !hidden.is_empty() {
            let message = "These paths are hidden. Work without them, or search with a shell command, which passes over them.";
            let paths = hidden
                .iter()
                .take(LISTED_MAX)
                .map(|hidden| self.policy().show(hidden));
            return Ok(Some(
                Finding::worded(verisim_gate::Rule::HiddenPath, message)
                    .with_severity(Decision::Unsafe)
                    .about(paths),
            ));
        }
        self.count_reads(life, report, |secrets| {
            let mut reached: Vec<PathBuf> = secrets
                .into_iter()
                .filter(|secret| is_reached(secret))
                .collect();
            if let Some(names) = search.filter(|_| path.is_dir() && !reached.is_empty()) {
                let (nothing, database) = (
                    Staged::empty(self.state.root()),
                    Database::open(&self.state)?,
                );
                let memory = database.recall(life, &nothing, self.policy())?;
                let is_ignored = nothing.ignore_test(self.policy(), &memory);
                reached.retain(|secret| {
                    names.map_or_else(|| !is_ignored(secret), |names| may_match(names, secret))
                });
            }
            // It may be newer than the index.
            reached
                .extend((self.policy().is_sensitive(path) && path.is_file()).then(|| path.into()));
            Ok(reached)
        })
    }
}

/// A process's variables and open files would get around all that is withheld.
fn is_of_a_process(path: &Path) -> bool {
    let below = path.strip_prefix("/proc").ok().map(path_text);
    below.is_some_and(|below| {
        below.is_empty() || below.starts_with(|letter: char| letter.is_ascii_digit())
    })
}

/// False only where the glob ends in plain extensions that are not the file's.
fn may_match(glob: &str, file: &Path) -> bool {
    let name = path_text(file.file_name().unwrap_or_default().as_ref()).to_lowercase();
    let (glob, ending) = (
        glob.to_lowercase(),
        name.rsplit('.').next().unwrap_or_default(),
    );
    let is_plain = |part: &str| {
        part.rsplit_once('.').is_some_and(|(_, end)| {
            end.chars()
                .all(|letter| letter.is_alphanumeric() || "{},".contains(letter))
        })
    };
    glob.contains(ending)
        || glob.starts_with('!')
        || glob.matches('.').count() > 1
        || !is_plain(&glob)
}
