//! Runs a contract's command in a fresh sandbox, on a state that is built for it and then thrown away.

use std::collections::HashSet;
use std::path::Path;

use verisim_contracts::{Changed, Check, Ran, Side, Work};
use verisim_sandbox::Ending;
use verisim_stage::{Epoch, StageEditor};

use super::work::Recorded;
use crate::error::Lift;
use crate::run::Layout;
use crate::settle::follow_links_above;
use crate::{Action, Error, ErrorKind};

impl Recorded<'_> {
    pub(super) fn run_check(&self, check: &Check) -> Result<Ran, Error> {
        let interrupted = || {
            Error::new(
                ErrorKind::Unavailable,
                "it was interrupted; run `verisim verify`",
            )
        };
        if self.interrupted.get() {
            return Err(interrupted());
        }
        let workspace = self.workspace;
        self.refuse_hidden_sources(check)?;
        let mut stage = workspace.start_stage(&mut Layout::new(workspace)?)?;
        stage.paint(|root, editor| match root == workspace.root() {
            true => self.prepare(editor, check),
            false => Ok(()),
        })?;
        let epoch = Epoch::now(&stage.directory).lift()?;
        let mut action = Action::shell(format!("exec 2>&1; {}", check.command()))
            .in_directory(workspace.root())
            .timeout(check.time_limit())
            .output_limit(2 * Check::OUTPUT_BYTES_MAX);
        action.signals = self.signals.cloned();
        let (exit, outcome) = workspace.perform_aside(&action, self.task, &mut stage)?;
        stage.kill()?;
        let output = [outcome.stdout, outcome.stderr].concat();
        let mut ran = match exit.ending {
            Ending::Finished => Ran::exited(exit.status, &output),
            Ending::TimedOut => {
                let shorter = workspace
                    .policy()
                    .limits()
                    .time()
                    .filter(|limit| *limit < check.time_limit());
                return Ok(shorter
                    .into_iter()
                    .fold(Ran::timed_out(&output), Ran::limited_to));
            }
            Ending::Interrupted(_) => {
                self.interrupted.set(true);
                return Err(interrupted());
            }
            Ending::OutOfMemory | Ending::Stopped => {
                let problem =
                    "it needed more than the policy's `limits` or `budgets` allow; raise those";
                return Err(Error::new(ErrorKind::Sandbox, problem));
            }
        };
        let mut files = Vec::new();
        stage.paint(|root, editor| match root == workspace.root() {
            true => self
                .collect(editor, check, epoch)
                .map(|found| files = found),
            false => Ok(()),
        })?;
        for (path, content) in files {
            ran = ran.with_file(path, content);
        }
        Ok(ran)
    }

    /// A goal that came with a clone must not have a secret copied in under another name.
    fn refuse_hidden_sources(&self, check: &Check) -> Result<(), Error> {
        let (root, policy) = (self.workspace.root(), self.workspace.policy());
        let mut pending: Vec<_> = check
            .laid_in()
            .iter()
            .map(|(source, _)| follow_links_above(&root.join(source)))
            .collect();
        while let Some(path) = pending.pop() {
            if policy.hides(&path)
                || policy.is_sensitive(&path)
                || !path.starts_with(root)
                || path == self.workspace.state.root()
            {
                let problem = format!(
                    "{path:?} is hidden, sensitive or outside the workspace, so it cannot be a held-out test"
                );
                return Err(Error::new(ErrorKind::Goal, problem));
            }
            pending.extend(
                self.outlook(Side::Before)
                    .list(&path)
                    .into_iter()
                    .filter(|_| !path.is_symlink()),
            );
        }
        Ok(())
    }

    fn prepare(&self, editor: &StageEditor<'_>, check: &Check) -> Result<(), verisim_stage::Error> {
        let (root, policy) = (self.workspace.root(), self.workspace.policy());
        let side_of = |relative: &Path| {
            if check.left_out().contains(relative) {
                Side::Before
            } else {
                check.side()
            }
        };
        editor.lay(self.change, |path| {
            path.strip_prefix(root)
                .is_ok_and(|relative| side_of(relative) != self.real)
                && !policy.hides(path)
        })?;
        if check.side() == Side::After {
            let sources = self
                .changes()
                .iter()
                .filter(|change| !change.is_disposable())
                .map(Changed::path);
            let shown = sources.filter(|path| side_of(path) == Side::After);
            let shown: HashSet<_> = shown.map(|path| self.absolute(path)).collect();
            editor.renew(self.change, self.side_of_change(Side::After), |path| {
                shown.contains(path)
            })?;
        }
        // A baseline that cannot run knows no tests, so it borrows the dependencies that are installed.
        let is_borrowed =
            |path: &Path| check.side() == Side::Before && holds_dependencies(&root.join(path));
        let unlisted = self
            .unlisted
            .iter()
            .filter(|path| side_of(path) == Side::Before && !is_borrowed(path));
        unlisted
            .chain(&self.empty)
            .chain(check.removed())
            .try_for_each(|path| editor.remove(&self.absolute(path)))?;
        check
            .laid_in()
            .iter()
            .try_for_each(|(source, destination)| {
                let source = follow_links_above(&root.join(source));
                editor.copy_in(
                    self.outlook(Side::Before),
                    &source,
                    &self.absolute(destination),
                )
            })
    }

    fn collect(
        &self,
        editor: &StageEditor<'_>,
        check: &Check,
        epoch: Epoch,
    ) -> Result<Vec<(std::path::PathBuf, Vec<u8>)>, verisim_stage::Error> {
        let (mut files, mut bytes_left) = (Vec::new(), Check::COLLECTED_BYTES_MAX as u64 + 1);
        for top in check.collected_below() {
            for path in editor.written_since(epoch, &self.absolute(top))? {
                let relative = path.strip_prefix(self.workspace.root()).unwrap_or(&path);
                if bytes_left > 0
                    && check.collects(relative)
                    && files.iter().all(|(seen, _)| seen != relative)
                {
                    let content = editor.read_written(&path, bytes_left)?;
                    bytes_left -= content.len() as u64;
                    files.push((relative.into(), content));
                }
            }
        }
        Ok(files)
    }
}

fn holds_dependencies(directory: &Path) -> bool {
    ["node_modules", "vendor"]
        .iter()
        .any(|name| directory.ends_with(name))
        || directory.join("pyvenv.cfg").exists()
}
