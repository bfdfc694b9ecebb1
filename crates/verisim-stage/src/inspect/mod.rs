//! Reads contents and git to find the facts that the gate needs, and whose each file is afterwards.
//!
//! Three checks read the same [`Inputs`] and write to the same [`Notes`]: [`controls`] for what makes version control
//! run something, [`loss`] for the files of the work tree, and [`history`] for what only a repository has. Whether one content
//! lives on in another is never decided here, but by `verisim-loss`. What they find decides only whether to ask:
//! [`keeping`] then marks every displaced file of the user's, unless it is known to survive.

mod by_directory;
mod changed_file;
mod controls;
mod disposable;
mod earlier_files;
mod history;
mod ignores;
mod inputs;
mod keeping;
mod loss;
mod marks;
mod notes;
mod origin;
mod output;
mod provenance;
mod repositories;
mod revisions;
mod secrets;
mod skills;
mod work_trees;
mod worth;

use std::path::{Path, PathBuf};

use verisim_gate::Policy;

use self::disposable::Disposables;
use self::earlier_files::EarlierFiles;
use self::ignores::Ignores;
use self::inputs::Inputs;
use self::keeping::Need;
use self::notes::Notes;
pub use self::output::Remade;
pub use self::provenance::{NewMark, Provenance};
use self::repositories::Repositories;
use crate::entry::Keep;
use crate::error::Error;
use crate::staged::Staged;

impl Staged {
    /// Finds the change's [facts](verisim_gate::Change::facts) and what is to be kept, and returns its marks.
    /// Whatever cannot be read, in git or elsewhere, counts as not restorable.
    ///
    /// # Errors
    /// If the change's directory cannot be opened.
    pub fn inspect(
        &mut self,
        policy: &Policy,
        provenance: &dyn Provenance,
    ) -> Result<Vec<NewMark>, Error> {
        let inputs = Inputs::new(self, policy, provenance)?;
        let notes = run_checks(&inputs);
        let needs = keeping::classify(&inputs, &notes);
        drop(inputs);
        self.set_needs(needs, Keep::AsLoss);
        self.facts = notes.facts;
        Ok(notes.marks)
    }

    /// Finds only what is to be kept, for a change that a person has asked for. None of it is told as a loss.
    ///
    /// # Errors
    /// If the change's directory cannot be opened.
    pub fn keep_quietly(
        &mut self,
        policy: &Policy,
        provenance: &dyn Provenance,
    ) -> Result<(), Error> {
        let inputs = Inputs::new(self, policy, provenance)?;
        let needs = keeping::classify(&inputs, &Notes::default());
        drop(inputs);
        self.set_needs(needs, Keep::Quietly);
        Ok(())
    }

    /// Names the real files whose secrets must not get into git.
    pub fn set_secret_files(&mut self, files: Vec<PathBuf>) {
        self.run.secret_files = files;
    }

    /// The paths whose old content the last inspection has left to a repository or a tool, and so does not keep.
    pub fn recoverable(&self) -> &[PathBuf] {
        &self.run.recoverable
    }

    fn set_needs(&mut self, needs: Vec<Need>, loudest: Keep) {
        self.run.recoverable.clear();
        for (entry, need) in self.entries.iter_mut().zip(needs) {
            entry.keep = match need {
                Need::Keep(keep) => keep.min(loudest),
                Need::Nothing | Need::Recoverable => Keep::No,
            };
            if need == Need::Recoverable {
                self.run.recoverable.push(entry.path.clone());
            }
        }
    }

    /// Tells whether the user has told git to ignore a file, or a directory above it.
    pub fn ignore_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path) -> bool + 'a {
        let git = Repositories::new(self, policy.places());
        let ignores = Ignores::new(provenance);
        move |file| ignores.cover_file_or_above(file, &git)
    }

    /// Tells whether git ignores a file and does not track it. Ignore rules that the change brings have no say.
    pub fn untracked_ignore_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path) -> bool + 'a {
        let git = Repositories::new(self, policy.places());
        let ignores = Ignores::new(provenance);
        let disposables = Disposables::new(policy, provenance);
        move |file| ignores.cover_file_or_above(file, &git) && !disposables.is_source(file, &git)
    }

    /// Tells how sure it is that a tool writes a file again.
    pub fn remade_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path) -> Remade + 'a {
        let git = Repositories::new(self, policy.places());
        let disposables = Disposables::new(policy, provenance);
        move |file| output::remaking(file, policy, &disposables, &git)
    }

    /// Tells whether a path, a directory or not, is a tool's output. Ignore rules that the change brings
    /// have no say.
    pub fn output_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path, bool) -> bool + 'a {
        let git = Repositories::new(self, policy.places());
        let disposables = Disposables::new(policy, provenance);
        move |path, is_directory| {
            let file = if is_directory {
                repositories::any_file_in(path)
            } else {
                path.into()
            };
            disposables.contains(&file, &git) || disposables.is_in_new_output(&file, self)
        }
    }
}

fn run_checks(inputs: &Inputs<'_>) -> Notes {
    let earlier_files = EarlierFiles::default();
    let mut notes = Notes::default();
    controls::check(inputs, &mut notes);
    skills::check(inputs, &mut notes);
    secrets::check(inputs, &mut notes);
    work_trees::check(inputs, &mut notes);
    loss::check(inputs, &earlier_files, &mut notes);
    // A version that git lets go of may live on in a file, so the files are followed first.
    history::check(inputs, &earlier_files, &mut notes);
    keeping::follow_moves_from_output(inputs, &mut notes);
    marks::add_for_written_paths(inputs, &mut notes);
    notes
}
