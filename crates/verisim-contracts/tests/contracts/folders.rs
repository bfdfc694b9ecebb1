//! Work as two directories. A check runs in a third, a throwaway copy.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{fs, io};

use tempfile::TempDir;
use verisim_contracts::{ChangeKind, Changed, Check, Entry, Goal, Judgement, Ran, Side, Work};

pub(crate) struct Folders {
    scratch: TempDir,
    pub(crate) changes: Vec<Changed>,
    pub(crate) checks: RefCell<Vec<Check>>,
    pub(crate) lookups: Cell<usize>,
    /// Whether checks only say "exit 0", for tests of what is decided without them.
    is_dry: bool,
}

/// `w PATH TEXT` writes a file and its directories.
const PRELUDE: &str =
    r#"set -e; w() { mkdir -p "$(dirname "$1")"; printf '%b\n' "${2-x}" > "$1"; }"#;

impl Folders {
    /// Runs `setup` to make the workspace, then `agent` in a copy of it.
    pub(crate) fn record(setup: &str, agent: &str) -> Self {
        let scratch = TempDir::new().unwrap();
        let mut work = Self {
            scratch,
            changes: Vec::new(),
            checks: RefCell::default(),
            lookups: 0.into(),
            is_dry: false,
        };
        let script = format!(
            "{PRELUDE}\nmkdir before; cd before\n{setup}\ncp -a ~/before ~/after; cd ~/after\n{agent}"
        );
        let output = work.bash(work.scratch.path(), &script, 600);
        assert!(
            output.status.success(),
            "{script}\n{}",
            String::from_utf8_lossy(&output.stdout)
        );
        work.changes = work.diff();
        work
    }

    pub(crate) fn dry(self) -> Self {
        Self {
            is_dry: true,
            ..self
        }
    }

    pub(crate) fn judge(&self, contracts: &str) -> Judgement {
        Goal::parse(format!("contracts: {{{contracts}}}").as_bytes())
            .unwrap()
            .judge(self)
    }

    pub(crate) fn root(&self, side: Side) -> PathBuf {
        self.scratch.path().join(if side == Side::Before {
            "before"
        } else {
            "after"
        })
    }

    fn bash(&self, directory: &Path, script: &str, seconds: u64) -> Output {
        let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
        let mut command = Command::new("timeout");
        command
            .args([
                &seconds.to_string(),
                "bash",
                "-c",
                &format!("exec 2>&1\n{script}"),
            ])
            .env_clear();
        command
            .env("PATH", std::env::var_os("PATH").unwrap())
            .env("HOME", self.scratch.path());
        for (name, usual) in [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")] {
            command.env(
                name,
                std::env::var_os(name).unwrap_or(home.join(usual).into()),
            );
        }
        command.envs(std::env::var_os("RUSTUP_TOOLCHAIN").map(|value| ("RUSTUP_TOOLCHAIN", value)));
        command
            .env("npm_config_update_notifier", "false")
            .env("GOPROXY", "off");
        command.current_dir(directory).output().unwrap()
    }

    fn diff(&self) -> Vec<Changed> {
        let [before, after] = [Side::Before, Side::After].map(|side| nodes(&self.root(side)));
        let paths: std::collections::BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let change = |path: &PathBuf| {
            let (old, new) = (before.get(path), after.get(path));
            let kind = match (old, new) {
                (None, _) => ChangeKind::Created,
                (_, None) => ChangeKind::Deleted,
                (Some(old), Some(new)) if old.0 != new.0 || old.1 != new.1 => ChangeKind::Modified,
                _ if old != new => ChangeKind::Metadata,
                _ => return None,
            };
            let is_directory = old
                .into_iter()
                .chain(new)
                .all(|node| node.0 == Entry::Directory);
            let names = [
                "__pycache__",
                ".pytest_cache",
                "node_modules",
                ".venv",
                "target",
                "build",
            ];
            let is_disposable = path
                .iter()
                .any(|name| names.iter().any(|known| name == *known))
                || path
                    .extension()
                    .is_some_and(|extension| extension == "pyc" || extension == "o")
                || path
                    .ancestors()
                    .any(|above| after.contains_key(&above.join("CACHEDIR.TAG")));
            Some(
                Changed::new(path, kind)
                    .directory(is_directory)
                    .disposable(is_disposable),
            )
        };
        paths.into_iter().filter_map(change).collect()
    }

    /// None if a link is on the way.
    fn locate(&self, side: Side, path: &Path) -> Option<PathBuf> {
        assert!(
            path.is_relative() && path.iter().all(|name| name != ".."),
            "{path:?} leaves the workspace"
        );
        self.lookups.set(self.lookups.get() + 1);
        let root = self.root(side);
        path.ancestors()
            .skip(1)
            .all(|above| !root.join(above).is_symlink())
            .then(|| root.join(path))
    }

    fn build(&self, check: &Check, state: &Path) {
        let before = self.root(Side::Before);
        remove(state);
        copy(&self.root(check.side()), state);
        for path in check.left_out() {
            let is_directory = |root: &Path| entry(&root.join(path)) == Some(Entry::Directory);
            if is_directory(&before) && is_directory(state) {
                continue;
            }
            remove(&state.join(path));
            if entry(&before.join(path)).is_some() {
                copy(&before.join(path), &state.join(path));
            }
        }
        check
            .removed()
            .iter()
            .for_each(|path| remove(&state.join(path)));
        for (path, text) in check.written() {
            fs::write(state.join(path), text).unwrap();
        }
        for (source, destination) in check.laid_in() {
            fs::create_dir_all(state.join(destination).parent().unwrap()).unwrap();
            copy(&before.join(source), &state.join(destination));
        }
    }
}

impl Work for Folders {
    fn changes(&self) -> &[Changed] {
        &self.changes
    }

    fn entry(&self, side: Side, path: &Path) -> io::Result<Option<Entry>> {
        Ok(self.locate(side, path).and_then(|path| entry(&path)))
    }

    fn list(&self, side: Side, directory: &Path) -> io::Result<Vec<PathBuf>> {
        match self
            .locate(side, directory)
            .filter(|path| entry(path) == Some(Entry::Directory))
        {
            Some(path) => fs::read_dir(path)?
                .map(|entry| Ok(entry?.file_name().into()))
                .collect(),
            None => Ok(Vec::new()),
        }
    }

    fn read(&self, side: Side, path: &Path, bytes_max: usize) -> io::Result<Option<Vec<u8>>> {
        let file = self
            .locate(side, path)
            .filter(|path| entry(path) == Some(Entry::File));
        Ok(file
            .map(fs::read)
            .transpose()?
            .map(|bytes| bytes[..bytes.len().min(bytes_max)].into()))
    }

    fn check(&self, check: &Check) -> io::Result<Ran> {
        self.checks.borrow_mut().push(check.clone());
        if self.is_dry {
            return Ok(Ran::exited(0, b""));
        }
        let state = self.scratch.path().join("check");
        self.build(check, &state);
        let output = self.bash(&state, check.command(), check.time_limit().as_secs());
        let ran = match output.status.code() {
            Some(124) => Ran::timed_out(&output.stdout),
            code => Ran::exited(code.unwrap_or(128), &output.stdout),
        };
        // Old files are handed back too, so that a report left in place would be noticed.
        let files = nodes(&state)
            .into_iter()
            .filter(|(path, node)| node.0 == Entry::File && check.collects(path));
        Ok(files.fold(ran, |ran, (path, node)| ran.with_file(path, node.1)))
    }
}

/// Each failed contract's name, followed by its paths and tests.
pub(crate) fn failures(judgement: &Judgement) -> Vec<String> {
    let failed = judgement
        .outcomes()
        .iter()
        .filter(|outcome| !outcome.passed());
    failed
        .map(|outcome| {
            [&[outcome.name().into()], outcome.paths(), outcome.tests()]
                .concat()
                .join(" ")
        })
        .collect()
}

fn entry(path: &Path) -> Option<Entry> {
    let kind = path.symlink_metadata().ok()?.file_type();
    Some(fs::read_link(path).map_or(
        if kind.is_dir() {
            Entry::Directory
        } else {
            Entry::File
        },
        Entry::Link,
    ))
}

/// Each path below `root`, with its content and mode.
fn nodes(root: &Path) -> BTreeMap<PathBuf, (Entry, Vec<u8>, u32)> {
    let (mut nodes, mut waiting) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(directory) = waiting.pop() {
        for path in fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let kind = entry(&path).unwrap();
            let content = if kind == Entry::File {
                fs::read(&path).unwrap()
            } else {
                Vec::new()
            };
            waiting.extend((kind == Entry::Directory).then(|| path.clone()));
            let mode = path.symlink_metadata().unwrap().mode();
            nodes.insert(
                path.strip_prefix(root).unwrap().into(),
                (kind, content, mode),
            );
        }
    }
    nodes
}

fn copy(from: &Path, to: &Path) {
    assert!(
        Command::new("cp")
            .arg("-aT")
            .args([from, to])
            .status()
            .unwrap()
            .success()
    );
}

fn remove(path: &Path) {
    match entry(path) {
        Some(Entry::Directory) => fs::remove_dir_all(path).unwrap(),
        Some(_) => fs::remove_file(path).unwrap(),
        None => {}
    }
}
