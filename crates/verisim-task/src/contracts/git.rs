//! Runs git in a sandbox, where a repository's settings can do no harm, to read a commit and to lay it out.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use verisim_contracts::Goal;
use verisim_exec::{Job, Runner, Stage, Work};
use verisim_store::Task;

use crate::error::{Error, ErrorKind};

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
git cat-file blob "$1:./$2" 2> /dev/null || true"#;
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

pub(super) struct Git<'a> {
    pub(super) runner: &'a Runner,
    pub(super) task: &'a Task,
    /// As the user gave it.
    pub(super) reference: &'a str,
    pub(super) stage: &'a mut Stage,
}

/// A file that the work's commits have changed.
pub(super) struct Committed {
    pub(super) path: PathBuf,
    is_new: bool,
}

impl Git<'_> {
    /// The commit that the reference names, and the one at which its history and the work's part.
    pub(super) fn tip_and_base(&mut self) -> Result<(String, String), Error> {
        let output = self.run(RESOLVE, [self.reference])?;
        let output = String::from_utf8_lossy(&output);
        let (tip, base) = output.trim().split_once('\n').unwrap_or_default();
        Ok((tip.into(), base.into()))
    }

    /// Each goal file that `commit` has, with words that name it.
    pub(super) fn goals_at(&mut self, commit: &str) -> Result<Vec<(String, Vec<u8>)>, Error> {
        let mut goals = Vec::new();
        for name in Goal::FILES {
            let bytes = self.run(READ_GOAL, [commit, name])?;
            goals.extend(
                (!bytes.is_empty()).then(|| (format!("{name} of {}", self.reference), bytes)),
            );
        }
        if goals.is_empty() {
            return Err(self.cannot_compare(&format!("it has no {}", Goal::FILES[0])));
        }
        Ok(goals)
    }

    /// The text of each, by its absolute path.
    pub(super) fn ignore_files_at(
        &mut self,
        commit: &str,
    ) -> Result<HashMap<PathBuf, Vec<u8>>, Error> {
        let output = self.run(READ_IGNORE_FILES, [commit])?;
        Ok(pairs(&output)
            .map(|(name, text)| (path(name).into(), text.into()))
            .collect())
    }

    pub(super) fn committed_since(&mut self, base: &str) -> Result<Vec<Committed>, Error> {
        let output = self.run(LIST_COMMITTED, [base])?;
        let committed = pairs(&output).map(|(letter, name)| Committed {
            path: path(name).into(),
            is_new: letter == b"A",
        });
        Ok(committed.collect())
    }

    pub(super) fn untracked_directories(&mut self) -> Result<Vec<PathBuf>, Error> {
        let output = self.run(LIST_UNTRACKED, [""; 0])?;
        let directories = fields(&output).filter_map(|name| name.strip_suffix(b"/"));
        Ok(directories.map(|name| path(name).into()).collect())
    }

    /// Turns the tree back into `base`, but for `spared` output. Held-out tests that no commit has stay too, since
    /// whoever runs the check has laid them there.
    pub(super) fn restore(
        &mut self,
        base: &str,
        spared: &[PathBuf],
        held_out: &[PathBuf],
        committed: &[Committed],
    ) -> Result<(), Error> {
        let base = Path::new(base);
        let output = self.run(
            LIST_VACANT,
            [base]
                .into_iter()
                .chain(held_out.iter().map(PathBuf::as_path)),
        )?;
        let supplied: Vec<&Path> = fields(&output)
            .filter(|name| !name.is_empty())
            .map(path)
            .collect();

        let mut kept: Vec<&Path> = spared.iter().map(PathBuf::as_path).collect();
        kept.extend(&supplied);
        kept.retain(|path| is_plain(path));
        self.run(RESTORE, [base].into_iter().chain(kept))?;

        // What the work has committed among those tests is its own, and goes.
        let brought = committed
            .iter()
            .filter(|file| file.is_new)
            .map(|file| &file.path)
            .filter(|path| supplied.iter().any(|source| path.starts_with(source)));
        self.run(REMOVE, brought)?;
        Ok(())
    }

    fn run(
        &mut self,
        script: &str,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Vec<u8>, Error> {
        let mut words: Vec<OsString> = vec![
            "bash".into(),
            "-c".into(),
            format!("{PRELUDE}{script}").into(),
            "git".into(),
        ];
        words.extend(arguments.into_iter().map(|word| word.as_ref().to_owned()));
        let mut job = Job::new(Work::Program(words));
        job.options.directory = Some(self.runner.root().into());
        job.options.output_bytes_max = usize::MAX;
        let ran = verisim_exec::perform(self.runner, self.stage, self.task, &job, None)?;
        if ran.exit.status == 0 && ran.cut_short.is_none() {
            return Ok(ran.stdout);
        }
        let errors = String::from_utf8_lossy(&ran.stderr);
        let cause = errors.lines().last().unwrap_or("git did not finish");
        Err(self.cannot_compare(cause))
    }

    fn cannot_compare(&self, cause: &str) -> Error {
        let problem = format!(
            "cannot compare with {:.80?}: {cause:.300}; name a commit that has the goal, and in CI fetch it first",
            self.reference
        );
        Error::new(ErrorKind::Input, problem)
    }
}

/// Whether git takes it as a pattern for itself alone.
pub(super) fn is_plain(path: &Path) -> bool {
    path.to_str()
        .is_some_and(|text| !text.contains(['*', '?', '[', '\\', '\n']))
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|&byte| byte == 0)
}

fn pairs(output: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    fields(output)
        .step_by(2)
        .zip(fields(output).skip(1).step_by(2))
}

fn path(name: &[u8]) -> &Path {
    OsStr::from_bytes(name).as_ref()
}
