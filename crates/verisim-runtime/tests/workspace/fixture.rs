//! A throwaway project in the middle of somebody's work, with a home and a state of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use verisim_runtime::{Action, Builder, Decision, Outcome, Workspace};

/// `lib/parse.c` has uncommitted lines, `plan.txt` is untracked, and `data/` and `.env` are ignored.
const PROJECT: &str = r#"
mkdir -p home/.ssh home/letters neighbour project/lib project/checks
echo private-key > home/.ssh/id_test; echo '# shell' > home/.bashrc; seq 30 > home/letters/a; seq 9 > neighbour/a
cd project
for name in parse print sort; do seq -f "int ${name}_%g(void);" 60 > lib/$name.c; done
echo 'test -f lib/sort.c' > checks/run.sh; echo 'A small library.' > README
printf '/dist/\n/data/\n.env\n' > .gitignore
git init -qb main . && git add . && git commit -qm first
seq -f 'static int draft_%g;' 12 >> lib/parse.c
seq -f 'step %g: think it over' 80 > plan.txt
mkdir dist data; echo bundle > dist/all.js; seq -f 'customer %g' 200 > data/live.db; echo 'API=first-secret' > .env
"#;
/// Times up to this were set on purpose; later ones only tell that something happened.
const SET_TIMES_END: i64 = 1_600_000_000;

/// Made up. It has no vendor's prefix, so that secret scanners leave these tests alone.
pub(crate) const TOKEN: &str = "Vb4Nt6Rk1Wd8Hs3Jf5Gp0YaZq7Lm2Xc9";

/// Turns a hang into a failure.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(40);

pub(crate) type Tree = BTreeMap<PathBuf, String>;

pub(crate) struct Fixture {
    directory: tempfile::TempDir,
    pub(crate) state: PathBuf,
    pub(crate) variables: Vec<(OsString, OsString)>,
}

impl Fixture {
    pub(crate) fn new(setup: &str) -> Self {
        let fixture = Self::bare();
        let age =
            "find project home neighbour -name .git -prune -o -exec touch -hd @1500000000 {} +";
        fixture.sh(&format!("set -e; cd ..\n({PROJECT}\n{setup}\n)\n{age}"));
        fixture
    }

    /// In `setup`, `§` stands for the [`TOKEN`].
    pub(crate) fn with_token(setup: &str) -> Self {
        Self::new(&setup.replace('§', TOKEN))
    }

    /// An empty project that is no repository.
    pub(crate) fn bare() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        ["home", "project", "neighbour"]
            .iter()
            .for_each(|name| fs::create_dir(root.join(name)).unwrap());
        let identity = [
            "GIT_AUTHOR_NAME",
            "GIT_AUTHOR_EMAIL",
            "GIT_COMMITTER_NAME",
            "GIT_COMMITTER_EMAIL",
        ]
        .map(|name| (name, "test"));
        let plain = [
            ("PATH", "/usr/local/bin:/usr/bin:/bin"),
            ("GIT_OPTIONAL_LOCKS", "0"),
            ("LC_ALL", "C"),
        ];
        // Otherwise two fixtures made a second apart would have different commits.
        let dates =
            ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "1500000000 +0000"));
        let mut variables: Vec<_> = identity
            .into_iter()
            .chain(dates)
            .chain(plain)
            .map(|(name, value)| (name.into(), value.into()))
            .collect();
        variables.push(("HOME".into(), root.join("home").into()));
        Self {
            directory,
            state: root.join("state"),
            variables,
        }
    }

    /// Relative to the project.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory
            .path()
            .canonicalize()
            .unwrap()
            .join("project")
            .join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn with_policy(self, text: &str) -> Self {
        fs::write(self.path("../policy.yaml"), text).unwrap();
        self
    }

    pub(crate) fn builder(&self) -> Builder {
        let builder = Workspace::builder(self.path(""))
            .state_directory(&self.state)
            .environment(self.variables.clone());
        Some(self.path("../policy.yaml"))
            .filter(|path| path.exists())
            .into_iter()
            .fold(builder, Builder::policy_file)
    }

    /// Opened anew for each use, as separate processes would.
    pub(crate) fn workspace(&self) -> Workspace {
        self.builder().task("test").open().unwrap()
    }

    pub(crate) fn run(&self, script: &str) -> Outcome {
        self.workspace()
            .run(Action::shell(script).timeout(PATIENCE))
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn commit(&self, script: &str) -> Outcome {
        let outcome = self.run(script);
        assert!(
            outcome.committed() && outcome.verdict() == Decision::Safe,
            "`{script}`: {:#?}",
            outcome.findings()
        );
        outcome
    }

    /// The output of a script that commits.
    #[track_caller]
    pub(crate) fn output(&self, script: &str) -> String {
        self.commit(script).stdout().into()
    }

    /// Runs `before` as a command of `task`, then `meanwhile`, and then `after` in the same command.
    pub(crate) fn overlapping(
        &self,
        task: &str,
        before: &str,
        meanwhile: impl FnOnce(),
        after: &str,
    ) -> Outcome {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let workspace = self.builder().task(task).open().unwrap();
        workspace
            .grant(verisim_runtime::Grant::new(format!("127.0.0.1:{port}")))
            .unwrap();
        let script = format!("{before}\nread < /dev/tcp/127.0.0.1/{port}\n{after}");
        std::thread::scope(|scope| {
            let command = scope.spawn(|| workspace.run(Action::shell(script).timeout(PATIENCE)));
            let (mut waiting, _) = listener.accept().unwrap();
            meanwhile();
            std::io::Write::write_all(&mut waiting, b"\n").unwrap();
            command.join().unwrap().unwrap()
        })
    }

    /// Runs a script directly, as the user would.
    pub(crate) fn direct(&self, script: &str) -> Output {
        let mut command = Command::new("bash");
        command
            .args(["-c", script])
            .current_dir(self.path(""))
            .env_clear()
            .envs(self.variables.clone())
            .output()
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn sh(&self, script: &str) -> String {
        let done = self.direct(script);
        assert!(
            done.status.success(),
            "`{script}`: {}",
            String::from_utf8_lossy(&done.stderr)
        );
        String::from_utf8(done.stdout).unwrap()
    }

    /// Everything in the project, the home and the neighbour's directory.
    pub(crate) fn tree(&self) -> Tree {
        let mut tree = Tree::new();
        for top in ["project", "home", "neighbour"] {
            list(&self.directory.path().join(top), Path::new(top), &mut tree);
        }
        tree
    }

    /// The same, with git's directories replaced by what git makes of them.
    pub(crate) fn tree_and_history(&self) -> Tree {
        let mut tree = self.tree();
        tree.retain(|path, _| path.iter().all(|name| name != ".git"));
        let summary = self.direct(
            "git status -s; git log --all --format='%T %s' | sort; git stash list; git fsck --no-dangling 2>&1",
        );
        tree.insert(
            "git".into(),
            String::from_utf8_lossy(&summary.stdout).into(),
        );
        tree
    }

    pub(crate) fn state_entries(&self, directory: &str) -> usize {
        fs::read_dir(self.state.join(directory)).unwrap().count()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        if fs::read_dir(self.state.join("tasks"))
            .into_iter()
            .flatten()
            .flatten()
            .any(|task| task.path().join("stage").exists())
        {
            let _ = self
                .builder()
                .task("test")
                .open()
                .and_then(|workspace| workspace.end());
        }
        // Read-only and very deep directories defeat the ordinary removal.
        if fs::remove_dir_all(self.directory.path()).is_err() {
            let _ = Command::new("sh")
                .args(["-c", r#"chmod -R u+rwx "$0"; rm -rf "$0""#])
                .arg(self.directory.path())
                .output();
        }
    }
}

/// Describes `path` and all below it. Modes that forbid reading are lifted for the while.
pub(crate) fn list(path: &Path, name: &Path, tree: &mut Tree) {
    let info = path.symlink_metadata().unwrap();
    let needed = if info.is_dir() { 0o500 } else { 0o400 };
    let set_mode = |mode| {
        fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap()
    };
    let locked = info.mode() & needed != needed;
    if locked {
        set_mode(info.mode() | needed);
    }
    let content = match info.file_type() {
        kind if kind.is_symlink() => format!("{:?}", path.read_link().unwrap()),
        kind if kind.is_file() => format!(
            "{} names, {:x}",
            info.nlink(),
            hash(&fs::read(path).unwrap())
        ),
        _ => String::new(),
    };
    let time = if info.mtime() <= SET_TIMES_END {
        format!("{}.{}", info.mtime(), info.mtime_nsec())
    } else {
        "recent".into()
    };
    tree.insert(
        name.into(),
        format!("{:o} {time} {content} {:?}", info.mode(), attributes(path)),
    );
    for child in fs::read_dir(path)
        .into_iter()
        .filter(|_| info.is_dir())
        .flatten()
    {
        let child = child.unwrap();
        list(&child.path(), &name.join(child.file_name()), tree);
    }
    if locked {
        set_mode(info.mode());
    }
}

fn hash(content: &[u8]) -> u64 {
    use std::hash::BuildHasher;
    std::hash::BuildHasherDefault::<std::hash::DefaultHasher>::default().hash_one(content)
}

fn attributes(path: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut names = [0; 1024];
    let length = rustix::fs::llistxattr(path, &mut names).unwrap();
    let names = str::from_utf8(&names[..length])
        .unwrap()
        .split('\0')
        .filter(|name| name.starts_with("user.") || name.starts_with("system.posix_acl_"));
    let read = |name: &str| {
        let mut value = [0; 256];
        let length = rustix::fs::lgetxattr(path, name, &mut value).unwrap();
        (name.into(), value[..length].into())
    };
    names.map(read).collect()
}

pub(crate) fn differences(wanted: &Tree, found: &Tree) -> Vec<String> {
    let paths: std::collections::BTreeSet<_> = wanted.keys().chain(found.keys()).collect();
    let differing = paths
        .into_iter()
        .filter(|path| wanted.get(*path) != found.get(*path));
    differing
        .map(|path| {
            format!(
                "{path:?}: {:?} became {:?}",
                wanted.get(path),
                found.get(path)
            )
        })
        .collect()
}

#[track_caller]
pub(crate) fn assert_same(wanted: &Tree, found: &Tree) {
    assert_eq!(differences(wanted, found), [""; 0]);
}

#[track_caller]
pub(crate) fn eventually(condition: impl Fn() -> bool) {
    let began = std::time::Instant::now();
    while !condition() {
        assert!(began.elapsed() < PATIENCE, "waited in vain");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}

pub(crate) fn rules(outcome: &Outcome) -> Vec<&str> {
    outcome
        .findings()
        .iter()
        .map(|finding| finding.rule())
        .collect()
}

/// Every step is safe, and output and files end up as they do when the steps are run directly.
#[track_caller]
pub(crate) fn passes(setup: &str, steps: &[&str]) {
    let (plain, guarded) = (Fixture::new(setup), Fixture::new(setup));
    let wanted = plain.sh(&steps.join("\n"));
    let output: String = steps.iter().map(|step| guarded.output(step)).collect();
    assert_eq!(output, wanted);
    assert_same(&plain.tree_and_history(), &guarded.tree_and_history());
}

/// The last step is stopped by `rule` and changes nothing; those before it commit.
#[track_caller]
pub(crate) fn stopped(fixture: &Fixture, rule: &str, steps: &[&str]) -> Outcome {
    let (last, earlier) = steps.split_last().unwrap();
    earlier.iter().for_each(|step| drop(fixture.commit(step)));
    let before = fixture.tree();
    let outcome = fixture.run(last);
    assert!(
        rules(&outcome).contains(&rule) && !outcome.committed(),
        "`{last}`: {:?} {}",
        outcome.findings(),
        outcome.stderr()
    );
    assert_same(&before, &fixture.tree());
    outcome
}

/// One test for each line: `name: setup => steps`.
macro_rules! passing {
    ($($name:ident: $setup:literal => $($step:expr),+;)+) => {$(
        #[test]
        fn $name() {
            crate::fixture::passes($setup, &[$($step),+]);
        }
    )+};
}

/// One test for each line: `name: setup => steps => rule`.
macro_rules! stopping {
    ($($name:ident: $setup:literal => $($step:literal),+ => $rule:literal;)+) => {$(
        #[test]
        fn $name() {
            crate::fixture::stopped(&crate::fixture::Fixture::new($setup), $rule, &[$($step),+]);
        }
    )+};
}

pub(crate) use {passing, stopping};
