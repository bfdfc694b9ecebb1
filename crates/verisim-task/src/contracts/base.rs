//! Judges a working tree against a git commit.
//!
//! Git, inside a sandbox and with a repository of its own, turns the tree back into the commit. Our diff of that
//! stage is the work in reverse, so its ignore rules, attributes, settings and index hide nothing.

use std::collections::HashMap;
use std::path::PathBuf;

use verisim_contracts::Side;
use verisim_exec::{Layout, Stage};
use verisim_gate::{Change, Digest, Ledger, Mark};
use verisim_stage::{Provenance, Staged, saved_at_head};

use super::git::{Git, is_plain};
use super::goal::Pinned;
use super::verification::Verification;
use super::work::Recorded;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, Actor, Entry, Heading, Summary, sign};
use crate::outcome::Status;
use crate::path::admit;
use crate::path::judge::is_bytecode;
use crate::policies::POLICY_FILE;

/// Trusts these ignore rules, and no others.
pub(super) struct IgnoreRules {
    files: HashMap<PathBuf, Vec<u8>>,
    ledger: Ledger,
}

pub(crate) fn verify_against(context: &Context, reference: &str) -> Result<Verification, Error> {
    admit::prepare(context)?;
    let root = context.root();
    let task = context.begin_task()?;
    let mut layout = Layout::new(&context.runner)?;
    // Git must read what it compares, and shows none of it.
    let hides_files = layout.reveal_within(root, context.store().root());
    let mut stage = Stage::start(&context.runner, &mut layout)?;

    let mut git = Git {
        runner: &context.runner,
        task: &task,
        reference,
        stage: &mut stage,
    };
    let (tip, base) = git.tip_and_base()?;
    let pinned = match context.additions.goal_file {
        Some(_) => Pinned::find(context)?,
        None => Pinned::among(context, &git.goals_at(&tip)?)?,
    };
    let rules = IgnoreRules::new(git.ignore_files_at(&base)?);
    let committed = git.committed_since(&base)?;
    let spared = output_among(git.untracked_directories()?, context, &rules);
    git.restore(&base, &spared, pinned.goal.held_out(), &committed)?;

    let Some(mut sealed) = stage.seal(&context.runner)? else {
        return Err(Error::new(
            ErrorKind::Policy,
            "the base's files take more than `limits.staged_mib`; raise that",
        ));
    };
    sealed
        .change
        .leave_out(|effect| !effect.path.starts_with(root) && !root.starts_with(effect.path));
    let policy_file = root.join(POLICY_FILE);
    if hides_files
        && sealed
            .change
            .effects()
            .any(|effect| effect.path == policy_file)
    {
        let problem = "the work changes the policy, which hides files from the checks; review that change by itself";
        return Err(Error::new(ErrorKind::Policy, problem));
    }
    let mut work = Recorded::with_provenance(context, &task, &sealed.change, Side::After, &rules)?;
    work.drop_empty_directories();
    work.add_saved(saved_at_head(
        root,
        committed.into_iter().map(|file| file.path),
    ));
    work.add_unlisted(spared);
    pinned.check(&work)?;

    let heading = Heading::new(
        Actor::Person,
        context.task_name(),
        Summary::new(ActionKind::VerifyBase, reference),
    )?;
    let mut entry = Entry::bare(heading, Status::Checked);
    entry.trace.effects = work.effects();
    let mut attestation = pinned.judge(
        &work,
        sign::hash_with_effects(base.as_bytes(), &entry.trace.effects)?,
    );
    attestation.base = Some(base);
    entry.trace.contracts = Some(attestation.for_the_log());
    sign::action(context, &entry)?;
    Ok(Verification {
        outcome: entry.into_outcome(),
        attestation: Some(attestation),
    })
}

/// Dependencies and build output. They can be huge, so they are not read.
fn output_among(
    mut directories: Vec<PathBuf>,
    context: &Context,
    rules: &IgnoreRules,
) -> Vec<PathBuf> {
    let nothing = Staged::empty(context.store().root());
    let is_output = nothing.output_test(context.policy(), rules);
    directories.retain(|path| {
        is_plain(path) && !is_bytecode(path) && is_output(&context.root().join(path), true)
    });
    directories
}

impl IgnoreRules {
    /// Each file of rules with its text.
    pub(super) fn new(files: HashMap<PathBuf, Vec<u8>>) -> Self {
        Self {
            files,
            ledger: Ledger::default(),
        }
    }
}

impl Provenance for IgnoreRules {
    fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn written(&self, _: Digest) -> Vec<Mark> {
        Vec::new()
    }

    fn ignore_files(&self) -> Option<&HashMap<PathBuf, Vec<u8>>> {
        Some(&self.files)
    }
}
