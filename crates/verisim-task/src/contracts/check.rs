//! Answers the contracts' questions about recorded work. A check runs in a fresh sandbox, on a state that is
//! built for it and then thrown away.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use verisim_contracts::{Changed, Check, Entry, Ran, Saved, Side, Work};
use verisim_exec::{Job, Layout, Stage, follow_links_above};
use verisim_gate::NodeKind;
use verisim_sandbox::Ending;
use verisim_stage::{Epoch, StageEditor};

use super::work::{Recorded, is_fetched_source};
use crate::effect::{ConnectionDecision, Effect};
use crate::error::{Error, ErrorKind};
use crate::log::{self, ActionKind, Actor, Heading, Summary, Trace, observe, sign};
use crate::outcome::Status;

impl Work for Recorded<'_> {
    fn changes(&self) -> &[Changed] {
        &self.changes
    }

    fn saved(&self) -> &[Saved] {
        &self.saved
    }

    fn committed(&self) -> &[Saved] {
        &self.committed
    }

    fn committed_as_in_tree(&self) -> &[PathBuf] {
        &self.committed_as_in_tree
    }

    fn entry(&self, side: Side, path: &Path) -> io::Result<Option<Entry>> {
        Ok(match self.outlook(side).kind(&self.absolute(path))? {
            None => None,
            Some((_, Some(target))) => Some(Entry::Link(target)),
            Some((NodeKind::Directory, _)) => Some(Entry::Directory),
            Some(_) => Some(Entry::File),
        })
    }

    fn list(&self, side: Side, directory: &Path) -> io::Result<Vec<PathBuf>> {
        if self.entry(side, directory)? != Some(Entry::Directory) {
            return Ok(Vec::new());
        }
        let paths = self.outlook(side).list(&self.absolute(directory));
        Ok(paths
            .iter()
            .filter_map(|path| path.file_name())
            .map(Into::into)
            .collect())
    }

    fn read(&self, side: Side, path: &Path, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
        self.outlook(side)
            .read_start(&self.absolute(path), bytes_max as u64)
    }

    fn check(&self, check: &Check) -> io::Result<Ran> {
        run(self, check).map_err(io::Error::other)
    }
}

fn run(work: &Recorded<'_>, check: &Check) -> Result<Ran, Error> {
    let interrupted = || {
        Error::new(
            ErrorKind::Unavailable,
            "it was interrupted; run `verisim verify`",
        )
    };
    if work.interrupted.get() {
        return Err(interrupted());
    }
    refuse_hidden_sources(work, check)?;
    let context = work.context;
    let mut stage = Stage::start(
        &context.runner,
        &mut Layout::without_private_layer(&context.runner)?,
    )?;
    stage.join_task(&context.runner)?;
    stage.edit(context.root(), |editor| prepare(work, editor, check))?;
    if work.real == Side::After {
        for root in stage.roots().iter().filter(|root| *root != context.root()) {
            let is_wanted = |path: &Path| {
                stage.root_of(path) == Some(root) && is_fetched_source(path, &work.policy)
            };
            stage.edit(root, |editor| editor.lay(work.change, is_wanted))?;
        }
    }
    let epoch = stage.epoch()?;

    let Performed {
        exit,
        output,
        lacked_network,
    } = perform(work, check, &mut stage)?;
    stage.kill()?;
    let mut ran = match exit.ending {
        Ending::Finished => Ran::exited(exit.status, &output),
        Ending::TimedOut => {
            return Ok(match work.policy.limits().time() {
                Some(shorter) if shorter < check.time_limit() => {
                    Ran::timed_out(&output).limited_to(shorter)
                }
                _ => Ran::timed_out(&output),
            });
        }
        Ending::Interrupted(_) => {
            work.interrupted.set(true);
            return Err(interrupted());
        }
        Ending::OutOfMemory | Ending::Stopped => {
            let problem =
                "it needed more than the policy's `limits` or `budgets` allow; raise those";
            return Err(Error::new(ErrorKind::Sandbox, problem));
        }
    };
    if lacked_network {
        ran = ran.lacking_network();
    }
    for (path, content) in
        stage.edit(context.root(), |editor| collect(work, editor, check, epoch))?
    {
        ran = ran.with_file(path, content);
    }
    Ok(ran)
}

struct Performed {
    exit: verisim_sandbox::Exit,
    output: Vec<u8>,
    lacked_network: bool,
}

/// A check is no change, so it has an event only if it tries the network or reads a secret.
fn perform(work: &Recorded<'_>, check: &Check, stage: &mut Stage) -> Result<Performed, Error> {
    let mut job = Job::new(verisim_exec::Work::Shell(
        format!("exec 2>&1; {}", check.command()).into(),
    ));
    job.options.directory = Some(work.context.root().into());
    job.options.timeout = Some(check.time_limit());
    job.options.output_bytes_max = 2 * Check::OUTPUT_BYTES_MAX;
    job.options.signals.clone_from(&work.signals);

    let heading = Heading::new(
        Actor::Automation,
        work.context.task_name(),
        Summary::of_work(&job.work).with_kind(ActionKind::Check),
    )?;
    let mut trace = Trace::default();
    let ran = observe(work.context, &heading, stage, work.task, &job, &mut trace)?;
    let output = [&trace.stdout[..], &trace.stderr].concat();
    let mut connections = trace.effects.iter().filter_map(Effect::connection);
    let lacked_network = connections.any(|tried| tried.decision() != ConnectionDecision::Allowed);
    if !trace.effects.is_empty() || !trace.reads.is_empty() {
        sign::action(
            work.context,
            &log::Entry {
                heading,
                status: Status::Checked,
                trace,
            },
        )?;
    }
    Ok(Performed {
        exit: ran.exit,
        output,
        lacked_network,
    })
}

/// A goal that came with a clone must not have a secret copied in under another name.
fn refuse_hidden_sources(work: &Recorded<'_>, check: &Check) -> Result<(), Error> {
    let root = work.context.root();
    let sources = check
        .laid_in()
        .iter()
        .map(|(source, _)| follow_links_above(&root.join(source)));
    let mut pending: Vec<PathBuf> = sources.collect();
    while let Some(path) = pending.pop() {
        if work.policy.hides(&path) || work.policy.is_sensitive(&path) || !path.starts_with(root) {
            let problem = format!(
                "{path:?} is hidden, sensitive or outside the workspace, so it cannot be a held-out test"
            );
            return Err(Error::new(ErrorKind::Goal, problem));
        }
        if !path.is_symlink() {
            pending.extend(work.outlook(Side::Before).list(&path));
        }
    }
    Ok(())
}

/// Turns the real tree into the one that `check` asks for.
fn prepare(
    work: &Recorded<'_>,
    editor: &StageEditor<'_>,
    check: &Check,
) -> Result<(), verisim_stage::Error> {
    let root = work.context.root();
    let side_of = |relative: &Path| {
        if check.left_out().contains(relative) {
            Side::Before
        } else {
            check.side()
        }
    };
    let must_differ = |path: &Path| {
        path.strip_prefix(root)
            .is_ok_and(|relative| side_of(relative) != work.real)
    };
    editor.lay(work.change, |path| {
        must_differ(path) && !work.policy.hides(path)
    })?;

    if check.side() == Side::After {
        let sources: HashSet<PathBuf> = work
            .changes
            .iter()
            .filter(|change| !change.is_disposable() && side_of(change.path()) == Side::After)
            .map(|change| work.absolute(change.path()))
            .collect();
        editor.renew(work.change, work.side_of_change(Side::After), |path| {
            sources.contains(path)
        })?;
    }

    // A baseline that cannot run knows no tests, so it borrows the dependencies that are installed.
    let is_removed = |path: &&PathBuf| {
        side_of(path) == Side::Before && !(check.side() == Side::Before && work.borrows(path))
    };
    let unlisted = work.unlisted.iter().filter(is_removed);
    let others = work.empty.iter().chain(check.removed());
    for path in unlisted.chain(others) {
        editor.remove(&work.absolute(path))?;
    }
    for (path, content) in check.written() {
        editor.write(&work.absolute(path), content)?;
    }
    for (source, destination) in check.laid_in() {
        let source = follow_links_above(&root.join(source));
        editor.copy_in(
            work.outlook(Side::Before),
            &source,
            &work.absolute(destination),
        )?;
    }
    Ok(())
}

/// The files that `check` wants back, such as reports, of those that it has written since `epoch`.
fn collect(
    work: &Recorded<'_>,
    editor: &StageEditor<'_>,
    check: &Check,
    epoch: Epoch,
) -> Result<BTreeMap<PathBuf, Vec<u8>>, verisim_stage::Error> {
    let mut files = BTreeMap::new();
    // One byte more than is allowed, so that the contract can tell.
    let mut bytes_left = Check::COLLECTED_BYTES_MAX as u64 + 1;
    for top in check.collected_below() {
        for path in editor.written_since(epoch, &work.absolute(top))? {
            let relative = path.strip_prefix(work.context.root()).unwrap_or(&path);
            if bytes_left > 0 && check.collects(relative) && !files.contains_key(relative) {
                let content = editor.read_written(&path, bytes_left)?;
                bytes_left -= content.len() as u64;
                files.insert(relative.to_path_buf(), content);
            }
        }
    }
    Ok(files)
}
