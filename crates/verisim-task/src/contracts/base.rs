//! Judges a working tree against a git commit.
//!
//! Git, inside a sandbox and with a repository of its own, turns the tree back into the commit. Our diff of that
//! stage is the work in reverse, so its ignore rules, attributes, settings and index hide nothing.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use verisim_contracts::{ChangeKind, Changed, Goal, Side};
use verisim_gate::{Change, Digest, Ledger, Mark};
use verisim_stage::{Provenance, Staged};

use super::work::Recorded;
use super::{Attestation, Verification};
use crate::evidence::{Actor, Deed, Report, state_after};
use crate::policies::POLICY_FILE;
use crate::run::{Layout, Stage};
use crate::settle::is_bytecode;
use crate::store::{TaskState, new_id};
use crate::{Action, Error, ErrorKind, Status, Workspace};

const PRELUDE: &str = r#"set -eo pipefail; unset "${!GIT_@}"
top=$(pwd -P); while [[ $top && ! -e $top/.git ]]; do top=${top%/*}; done
export GIT_NO_REPLACE_OBJECTS=1 GIT_GRAFT_FILE=/dev/null/none GIT_DISCOVERY_ACROSS_FILESYSTEM=1 GIT_OPTIONAL_LOCKS=0
git() { command git -c core.fsmonitor=false -c core.hooksPath=/dev/null -c core.splitIndex=false \
    -c core.sparseCheckout=false -c core.fileMode=true -c core.ignoreStat=false -c core.ignoreCase=false "$@"; }
# From here on, nothing of the work's repository counts but its objects.
leave_repository() {
    common=$(CDPATH= cd "$(git rev-parse --git-common-dir)" && pwd -P)
    git init -q --template= --object-format="$(git rev-parse --show-object-format)" /dev/shm/base
    export GIT_DIR=/dev/shm/base/.git GIT_WORK_TREE=$top/
    echo "$common/objects" > $GIT_DIR/objects/info/alternates; git config lfs.storage "$common/lfs"
}
"#;
/// As in a pull request, what the base has gained since the work began is not the work's.
const RESOLVE: &str = r#"tip=$(git rev-parse --verify --end-of-options "$1^{commit}")
echo "$tip"; git merge-base "$tip" HEAD || echo "$tip""#;
const READ_GOAL: &str = r#"leave_repository
for name in "${@:2}"; do git cat-file blob "$1:./$name" 2> /dev/null && exit; done
echo "it has no $2" >&2; exit 1"#;
/// Prints the path and the text of each, ended by NUL.
const READ_IGNORE_FILES: &str = r#"leave_repository
git ls-tree -rz --full-tree --name-only "$1" | { grep -zE '(^|/)\.gitignore$' || true; } | while IFS= read -rd '' name; do
    printf '%s\0' "$top/$name"; git cat-file blob "$1:$name" | tr -d '\0'; printf '\0'
done"#;
/// Prints a letter and a path for each, ended by NUL.
const LIST_COMMITTED: &str = r#"head=$(git rev-parse -q --verify HEAD) || exit 0; leave_repository
git diff-tree -r -z --name-status --no-renames --relative --ignore-submodules "$1" "$head""#;
const LIST_UNTRACKED: &str = "git ls-files -z --others --directory --no-empty-directory";
/// Takes the commit, then paths. Prints those under which it has no more than placeholders, ended by NUL.
const LIST_VACANT: &str = r#"leave_repository; for name in "${@:2}"; do
    [[ $(git ls-tree -r --name-only "$1" -- "$name" | grep -vE '(^|/)(\.git|\.keep|README)[^/]*$') ]] || printf '%s\0' "$name"
done"#;
const REMOVE: &str = r#"for name; do rm -f -- "$name"; rmdir -p -- "$(dirname -- "$name")" 2> /dev/null || true; done"#;
/// Takes the commit, then the paths to spare. The work's attributes go before git reads any file.
const RESTORE: &str = r#"leave_repository; git read-tree "$1"
prefix=$(git rev-parse --show-prefix); spared=("${@:2}"); git clean -ffdxq "${spared[@]/#/--exclude=/$prefix}"
git ls-files -z ':(glob)**/.gitattributes' | git checkout-index --force -z --stdin
git update-index -q --refresh || true; git checkout-index --all --force"#;

/// Trusts the base's ignore rules, and no others.
struct Rules {
    files: HashMap<PathBuf, Vec<u8>>,
    ledger: Ledger,
}

/// The sandbox in which git runs.
struct Git<'a> {
    workspace: &'a Workspace,
    task: &'a TaskState,
    reference: &'a str,
    stage: Stage,
}

impl Workspace {
    /// Judges the working tree, committed or not, by the goal that the git commit `reference` has.
    /// The work is all that differs from where the two histories part. Nothing changes.
    ///
    /// # Errors
    /// If git does not know the commit, or that has no usable goal.
    pub fn verify_against(&self, reference: &str) -> Result<Verification, Error> {
        self.policies.check_workspace()?;
        self.recover()?;
        let (task, mut layout) = (self.present_task()?, Layout::new(self)?);
        // Git must read what it compares, and shows none of it.
        let hides_files = layout.reveal_within(self.root(), self.state.root());
        let mut git = Git {
            workspace: self,
            task: &task,
            reference,
            stage: self.start_stage(&mut layout)?,
        };
        let commits = String::from_utf8_lossy(&git.run(RESOLVE, [reference])?).into_owned();
        let (tip, base) = commits.trim().split_once('\n').unwrap_or_default();
        let pinned = match self.goal.file {
            Some(_) => self.pin_goal()?,
            None => self.parse_goal(
                &git.run(READ_GOAL, [tip].iter().chain(&Goal::FILES))?,
                &format!("the goal of {reference}"),
            )?,
        };
        let (rules, committed) = (git.ignore_rules(base)?, git.committed_since(base)?);
        let spared = git.untracked_output(&rules)?;
        git.restore(base, &spared, pinned.goal.held_out(), &committed)?;
        let mut sealed = git.stage.seal(self, false)?.ok_or(Error::new(
            ErrorKind::Policy,
            "the base's files take more than `limits.staged_mib`; raise that",
        ))?;
        sealed.change.leave_out(|effect| {
            !effect.path.starts_with(self.root()) && !self.root().starts_with(effect.path)
        });
        if hides_files
            && sealed
                .change
                .effects()
                .any(|effect| effect.path == self.root().join(POLICY_FILE))
        {
            let problem = "the work changes the policy, which hides files from the checks; review that change by itself";
            return Err(Error::new(ErrorKind::Policy, problem));
        }

        let mut work = Recorded::with_provenance(self, &task, &sealed.change, Side::After, &rules);
        work.drop_empty_directories();
        work.add_committed(committed);
        work.add_unlisted(spared);
        pinned.check(&work)?;
        let mut report = Report::new(
            new_id()?,
            Actor::Person,
            Deed::new("verify-base", reference),
        );
        (report.outcome.status, report.outcome.effects) = (Status::Checked, work.effects());
        let tree = state_after(base.as_bytes(), &report.outcome.effects)?;
        let mut attestation = Attestation::new(pinned.goal.judge(&work), pinned.digest, tree);
        attestation.base = Some(base.into());
        report.contracts = Some(attestation.for_the_log());
        self.sign(&report).map(|()| Verification {
            outcome: report.outcome,
            attestation: Some(attestation),
        })
    }
}

impl Git<'_> {
    fn run(
        &mut self,
        script: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, Error> {
        let start = [
            "bash".into(),
            "-c".into(),
            format!("{PRELUDE}{script}").into(),
            "git".into(),
        ];
        let words = start
            .into_iter()
            .chain(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        let action = Action::program(words)
            .in_directory(self.workspace.root())
            .output_limit(usize::MAX)
            .sealed_off();
        let (exit, outcome) = self
            .workspace
            .perform_aside(&action, self.task, &mut self.stage)?;
        if exit.status == 0 && exit.ending == verisim_sandbox::Ending::Finished {
            return Ok(outcome.stdout);
        }
        let cause = outcome.stderr();
        let (reference, cause) = (
            self.reference,
            cause.lines().last().unwrap_or("git did not finish"),
        );
        let remedy = "name a commit that has the goal, and in CI fetch it first";
        Err(Error::new(
            ErrorKind::Input,
            format!("cannot compare with {reference:.80?}: {cause:.300}; {remedy}"),
        ))
    }

    fn ignore_rules(&mut self, base: &str) -> Result<Rules, Error> {
        let listed = self.run(READ_IGNORE_FILES, [base])?;
        let files = pairs(&listed)
            .map(|(path, text)| (OsStr::from_bytes(path).into(), text.into()))
            .collect();
        Ok(Rules {
            files,
            ledger: Ledger::default(),
        })
    }

    fn committed_since(&mut self, base: &str) -> Result<Vec<Changed>, Error> {
        let kind = |letter: &[u8]| match letter {
            b"A" => ChangeKind::Created,
            b"D" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        let listed = self.run(LIST_COMMITTED, [base])?;
        Ok(pairs(&listed)
            .map(|(letter, path)| Changed::new(OsStr::from_bytes(path), kind(letter)))
            .collect())
    }

    /// Turns the tree back into `base`, but for `spared` output. Held-out tests that no commit has stay too, since
    /// whoever runs the check has laid them there.
    fn restore(
        &mut self,
        base: &str,
        spared: &[PathBuf],
        held_out: &[PathBuf],
        committed: &[Changed],
    ) -> Result<(), Error> {
        let listed = self.run(
            LIST_VACANT,
            [Path::new(base)]
                .into_iter()
                .chain(held_out.iter().map(PathBuf::as_path)),
        )?;
        let supplied = listed
            .split(|&byte| byte == 0)
            .filter(|name| !name.is_empty());
        let supplied: Vec<&Path> = supplied
            .map(|name| OsStr::from_bytes(name).as_ref())
            .collect();
        let kept = spared
            .iter()
            .map(PathBuf::as_path)
            .chain(supplied.iter().copied())
            .filter(|path| is_plain(path));
        self.run(RESTORE, [Path::new(base)].into_iter().chain(kept))?;
        let is_brought = |change: &&Changed| {
            change.kind() == ChangeKind::Created
                && supplied
                    .iter()
                    .any(|source| change.path().starts_with(source))
        };
        self.run(
            REMOVE,
            committed.iter().filter(is_brought).map(Changed::path),
        )
        .map(drop)
    }

    /// Dependencies and build output that git does not track. They can be huge, so they are not read.
    fn untracked_output(&mut self, rules: &Rules) -> Result<Vec<PathBuf>, Error> {
        let (listed, workspace) = (self.run(LIST_UNTRACKED, [""; 0])?, self.workspace);
        let nothing = Staged::empty(workspace.state.root());
        let is_output = nothing.output_test(workspace.policy(), rules);
        let directories = listed
            .split(|&byte| byte == 0)
            .filter_map(|name| name.strip_suffix(b"/"));
        let paths = directories.map(|name| PathBuf::from(OsStr::from_bytes(name)));
        Ok(paths
            .filter(|path| {
                is_plain(path)
                    && !is_bytecode(path)
                    && is_output(&workspace.root().join(path), true)
            })
            .collect())
    }
}

/// Whether git takes it as a pattern for itself alone.
fn is_plain(path: &Path) -> bool {
    path.to_str()
        .is_some_and(|text| !text.contains(['*', '?', '[', '\\', '\n']))
}

fn pairs(listed: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut fields = listed.split(|&byte| byte == 0);
    std::iter::from_fn(move || fields.next().zip(fields.next()))
}

impl Provenance for Rules {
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
