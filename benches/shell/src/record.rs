//! Runs generated commands in the sandbox, as dry runs, and keeps what they did.
//!
//! Starting a sandbox costs more than most commands, so one dry run holds a command for each of many
//! projects. Each command names only its own project, and so every effect has one possible cause.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use verisim_runtime::{Action, Effect, EffectKind, NodeKind, Workspace};
use verisim_shell::quote;

use crate::grammar::Grammar;
use crate::holes::Holes;
use crate::project::{self, Project};

const PROJECTS_PER_BATCH: usize = 25;

/// A command, and what it did.
#[derive(Serialize, Deserialize)]
pub(crate) struct Recorded {
    pub(crate) family: String,
    /// The project's top.
    pub(crate) root: PathBuf,
    /// Where the command started, from the project's top.
    pub(crate) directory: String,
    pub(crate) command: String,
    pub(crate) succeeded: bool,
    pub(crate) changes: Vec<Change>,
}

/// An effect, with paths from the project's top.
#[derive(Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) kind: EffectKind,
    pub(crate) path: String,
    pub(crate) from: Option<String>,
    pub(crate) node: NodeKind,
}

impl Change {
    pub(crate) fn of(effect: &Effect) -> Self {
        let (path, from) = (effect.path().into(), effect.from().map(Into::into));
        Self {
            kind: effect.kind(),
            path,
            from,
            node: effect.file_type(),
        }
    }
}

/// The commands of one batch. They are recorded unless `cache` holds them.
pub(crate) fn batch(cache: &Path, number: u64, runs: usize) -> Result<Vec<Recorded>> {
    let trees = cache.join(number.to_string());
    cached(&trees, || record(&trees, cache, number, runs))
}

/// The records that are kept beside the directory `trees`, or else those of `record`, which makes it anew.
pub(crate) fn cached(
    trees: &Path,
    record: impl FnOnce() -> Result<Vec<Recorded>>,
) -> Result<Vec<Recorded>> {
    let (file, draft) = (trees.with_extension("json"), trees.with_extension("draft"));
    if !file.exists() {
        if trees.exists() {
            fs::remove_dir_all(trees)?;
        }
        fs::write(&draft, serde_json::to_vec(&record()?)?)?;
        fs::rename(draft, &file)?;
    }
    serde_json::from_slice(&fs::read(&file)?)
        .with_context(|| format!("{file:?} is damaged; delete it"))
}

/// A place for Verisim's state, in memory if it can be.
pub(crate) fn state_directory() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir())?)
}

pub(crate) fn open(root: &Path, cache: &Path, state: &Path) -> Result<Workspace> {
    let builder = Workspace::builder(root).environment(project::environment(cache));
    Ok(builder.state_directory(state.join("state")).open()?)
}

fn record(root: &Path, cache: &Path, seed: u64, runs: usize) -> Result<Vec<Recorded>> {
    let (grammar, state, mut rng) = (Grammar::read()?, state_directory()?, Rng::with_seed(seed));
    fs::create_dir_all(root.join(".verisim"))?;
    let workspace = open(root, cache, state.path())?;
    let roots: Vec<_> = (0..PROJECTS_PER_BATCH)
        .map(|index| root.join(index.to_string()))
        .collect();
    let projects: Vec<_> = roots
        .iter()
        .map(|root| Project::build(root, cache, &mut rng))
        .collect::<Result<_>>()?;
    let mut recorded = Vec::new();
    for _ in 0..runs {
        let drawn = projects
            .iter()
            .zip(&roots)
            .map(|(project, root)| draw(&grammar, project, root, &mut rng));
        recorded.extend(run(&workspace, drawn.collect())?);
    }
    Ok(recorded)
}

fn draw(grammar: &Grammar, project: &Project, root: &Path, rng: &mut Rng) -> Recorded {
    let directory = if rng.u8(..8) == 0 {
        project.directories[0].as_str()
    } else {
        ""
    };
    let (family, command) = grammar.draw(&mut Holes::new(project, directory, rng), rng);
    let (family, root, directory) = (family.into(), root.into(), directory.into());
    Recorded {
        family,
        root,
        directory,
        command,
        succeeded: false,
        changes: Vec::new(),
    }
}

fn run(workspace: &Workspace, mut commands: Vec<Recorded>) -> Result<Vec<Recorded>> {
    let lines = commands.iter().enumerate().map(
        |(
            index,
            Recorded {
                directory, command, ..
            },
        )| {
            let place = quote(&format!("{index}/{directory}"));
            let command = quote(command);
            format!("(cd {place} && eval {command}) </dev/null >/dev/null 2>&1; echo $?\n")
        },
    );
    // A command such as `tee -a log < log` would never end.
    let script = format!("ulimit -c 0 -f 256 -t 5\n{}", lines.collect::<String>());
    let action = Action::shell(script)
        .dry_run()
        .timeout(Duration::from_secs(60));
    let outcome = workspace.run(action)?;
    let statuses = outcome.stdout();
    ensure!(
        statuses.lines().count() == commands.len(),
        "a dry run ended early: {}",
        outcome.stderr()
    );
    commands
        .iter_mut()
        .zip(statuses.lines())
        .for_each(|(command, status)| command.succeeded = status == "0");
    for effect in outcome.effects() {
        let (index, path) = owner(effect.path())?;
        let mut change = Change {
            path,
            from: None,
            ..Change::of(effect)
        };
        match effect.from().map(owner).transpose()? {
            Some((source, from)) if source == index => change.from = Some(from),
            // Equal content in two projects is no move.
            Some((source, path)) => {
                let existed = commands[index]
                    .root
                    .join(&change.path)
                    .symlink_metadata()
                    .is_ok();
                change.kind = if existed {
                    EffectKind::Modify
                } else {
                    EffectKind::Create
                };
                let deletion = Change {
                    kind: EffectKind::Delete,
                    path,
                    from: None,
                    node: change.node,
                };
                commands[source].changes.push(deletion);
            }
            None => {}
        }
        commands[index].changes.push(change);
    }
    Ok(commands)
}

/// The project that a path of the workspace lies in, and the path from there.
fn owner(path: &str) -> Result<(usize, String)> {
    let (index, below) = path.split_once('/').unwrap_or((path, "."));
    Ok((
        index
            .parse()
            .with_context(|| format!("a command left its project, for {path}"))?,
        below.into(),
    ))
}
