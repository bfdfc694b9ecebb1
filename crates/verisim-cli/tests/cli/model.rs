//! The invariant, against a model: whatever happens, every version that the user wrote and a change displaced comes
//! back byte for byte, unless git has it or the user has let it go.
//!
//! The model knows nothing of the loss rule. It only compares the tree before and after each step.
//! `VERISIM_MODEL_STEPS` and `VERISIM_MODEL_SEED` choose a longer or another run.

#![allow(clippy::print_stdout)]

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use verisim_runtime::{Action, FileAccess, Outcome, Restore, Status, Workspace};

use crate::session::Session;

const STEPS: u64 = 400;
/// Each episode starts afresh, with a policy of its own.
const EPISODE_STEPS: u64 = 80;
/// `out` is ignored, and so disposable.
const PATHS: [&str; 8] = [
    "a.txt",
    "b.py",
    "src/c.txt",
    "src/d.json",
    "src/deep/e",
    "out/f.pt",
    "out/g",
    "out/h.js",
];
const POLICIES: [&str; 4] = [
    "retention: {mib: 0, days: 0}",
    "retention: {mib: 1, kept_mib: 1}",
    "retention: {mib: 0, kept_mib: 2}",
    "{}",
];

type Content = Vec<u8>;
type Tree = BTreeMap<&'static str, Content>;

struct World {
    session: Session,
    workspace: Workspace,
    rng: Rng,
    /// What the user has written and still wants, and git does not have.
    mine: HashSet<Content>,
    /// The change and the path that each of those has left.
    displaced: Vec<(String, &'static str, Content)>,
    changes: Vec<String>,
    /// How long a whole command takes, within which kills fall.
    command_time: Duration,
    story: Vec<String>,
}

#[test]
fn every_displaced_version_of_the_users_comes_back() {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first_seed = number("VERISIM_MODEL_SEED", 0);
    let mut restored = 0;
    for seed in
        first_seed..first_seed + number("VERISIM_MODEL_STEPS", STEPS).div_ceil(EPISODE_STEPS)
    {
        let mut world = World::new(seed);
        for _ in 0..EPISODE_STEPS {
            world.step();
            world.check(World::is_stored);
        }
        restored += world.check(World::is_restored);
    }
    println!("{restored} versions were restored");
    assert!(restored > 0);
}

impl World {
    fn new(seed: u64) -> Self {
        let session = Session::new();
        let policy = POLICIES[seed as usize % POLICIES.len()];
        session.run(&format!(
            "git init -q; echo /out/ > .gitignore; echo '{policy}' > ../policy.yaml"
        ));
        let mut world = Self {
            workspace: open(&session, "first"),
            session,
            rng: Rng::with_seed(seed),
            mine: HashSet::new(),
            displaced: Vec::new(),
            changes: Vec::new(),
            command_time: Duration::from_millis(20),
            story: vec![format!("seed {seed}, {policy}")],
        };
        for path in PATHS {
            world.user_writes(path);
        }
        world
    }

    fn step(&mut self) {
        let path = self.path();
        let before = self.tree();
        match self.rng.u8(..100) {
            0..22 => return self.user_writes(path),
            22..24 => return self.user_commits(),
            24..26 => return self.dismiss(),
            26..60 => self.run(),
            60..68 => self.run_and_kill(),
            68..74 => self.client_writes(path),
            74..86 => self.go_back(path),
            86..92 => self.tell("gc", self.workspace.gc().is_ok()),
            92..94 => self.tell("status", self.workspace.status().is_ok()),
            94..96 => self.tell("end", self.workspace.end().is_ok()),
            96..99 => {
                self.workspace = open(&self.session, ["first", "second"][self.rng.usize(..2)])
            }
            _ => self.lose_ledger(),
        }
        self.note_displaced(&before);
    }

    fn user_writes(&mut self, path: &'static str) {
        let file = self.session.path(path);
        let mut content = fs::read(&file).unwrap_or_default();
        self.mine.remove(&content);
        if self.rng.bool() {
            content.clear();
        }
        let lines = [1, 30, 3000][self.rng.usize(..3)];
        for _ in 0..lines {
            content.extend(
                format!(
                    "{:x} {:x} {:x}\n",
                    self.rng.u128(..),
                    self.rng.u64(..),
                    self.rng.u64(..)
                )
                .bytes(),
            );
        }
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, &content).unwrap();
        self.mine.insert(content);
        self.story.push(format!("the user writes {path}"));
    }

    fn user_commits(&mut self) {
        self.session
            .run("git add -A; git -c user.name=u -c user.email=u commit -qm work");
        for (path, content) in self.tree() {
            if !path.starts_with("out/") {
                self.mine.remove(&content);
            }
        }
        self.story.push("the user commits".into());
    }

    fn dismiss(&mut self) {
        let Some((id, path, _)) = self.rng.choice(&self.displaced).cloned() else {
            return;
        };
        let by_path = self.rng.bool();
        let dismissed = if by_path {
            self.workspace.dismiss_path(path)
        } else {
            self.workspace.dismiss(&id)
        };
        self.story.push(format!(
            "dismiss {id} or {path}, by path: {by_path}: {dismissed:?}"
        ));
        if dismissed.is_err() {
            return;
        }
        for (other_id, other_path, content) in &self.displaced {
            if (by_path && *other_path == path) || (!by_path && *other_id == id) {
                self.mine.remove(content);
            }
        }
    }

    fn script(&mut self) -> String {
        let (a, b) = (self.path(), self.path());
        let number = self.rng.u32(..);
        let scripts = [
            format!("echo {number} >> {a}"),
            format!("echo {number} > {a}"),
            format!("sed -i '1s/$/ {number}/' {a} {b}"),
            format!("sed -i '$d' {a}"),
            format!("head -n 20 {a} > t; mv t {a}"),
            format!("sort -o {a} {a}"),
            format!("rm {a}"),
            format!("mv {a} {b}"),
            format!("cp {a} {b}"),
            format!("cp {a} {b}; rm {a}"),
            format!("cat {a} >> {b}; : > {a}"),
            format!("mkdir -p node_modules; mv {a} node_modules"),
            format!("gzip -f {a}"),
            format!(
                "rm -rf {}",
                ["out", "src", "node_modules", "*.gz"][self.rng.usize(..4)]
            ),
            "git checkout -q -- .".into(),
            "git clean -qfdx -e .verisim -e .gitignore".into(),
            "mkdir -p node_modules; head -c 600K /dev/urandom > node_modules/filler".into(),
        ];
        self.rng.choice(scripts).unwrap()
    }

    fn run(&mut self) {
        let script = self.script();
        let outcome = self.workspace.run(Action::shell(&script)).unwrap();
        self.story
            .push(format!("{script}: {} {}", outcome.id(), outcome.status()));
        self.decide(&outcome);
    }

    fn decide(&mut self, outcome: &Outcome) {
        if outcome.status() == Status::Held && self.rng.u8(..4) > 0 {
            self.tell("approve", self.workspace.approve(outcome.id()).is_ok());
        }
        self.changes.push(outcome.id().into());
    }

    fn run_and_kill(&mut self) {
        let script = self.script();
        let arguments = match self.rng.u8(..6) {
            0 => vec!["gc"],
            1 => vec!["undo", "--merge"],
            _ => vec!["exec", "-c", &script],
        };
        let mut child = self.binary(&arguments).spawn().unwrap();
        let started = Instant::now();
        let patience = self.command_time.mul_f64(0.3 + self.rng.f64());
        while started.elapsed() < patience && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_micros(200));
        }
        child.kill().unwrap();
        let status = child.wait().unwrap();
        self.command_time =
            self.command_time
                .mul_f64(if status.code().is_some() { 0.8 } else { 1.2 });
        self.story.push(format!("{arguments:?}: {status}"));
        // The next use recovers.
        self.workspace.history(1).unwrap();
    }

    fn client_writes(&mut self, path: &'static str) {
        let file = self.session.path(path);
        let Ok(mut content) = fs::read(&file) else {
            return;
        };
        content.truncate(content.len() - self.rng.usize(..=content.len() / 3));
        content.extend(format!("{}\n", self.rng.u32(..)).bytes());
        let outcome = self
            .workspace
            .permit(FileAccess::write([(path, Some(content.clone()))]))
            .unwrap();
        self.story.push(format!(
            "a client writes {path}: {} {}",
            outcome.id(),
            outcome.status()
        ));
        if outcome.status() == Status::Permitted {
            // A formatter may have a say too.
            content.extend(self.rng.bool().then_some(b'\n'));
            fs::write(file, content).unwrap();
            self.workspace.confirm([path]).unwrap();
        }
        self.decide(&outcome);
    }

    /// Most of these are refused for later work, which is as good a step.
    fn go_back(&mut self, path: &str) {
        let recent = &self.changes[self.changes.len().saturating_sub(4)..];
        let Some(id) = self.rng.choice(recent) else {
            return;
        };
        let way = self.rng.u8(..6);
        let outcome = match way {
            0 => self.workspace.undo_last(),
            1 => self.workspace.undo_merging(Some(id)),
            2 => self.workspace.rewind(id),
            3 => self.workspace.rewind_merging(id),
            4 => self.workspace.restore(&Restore::new(path).from(id)),
            _ => match self.rng.choice(&self.displaced) {
                Some((id, from, _)) => self
                    .workspace
                    .restore(&Restore::new(from).from(id).to(path)),
                None => return,
            },
        };
        let outcome = outcome.map(|outcome| outcome.id().to_owned());
        self.story
            .push(format!("way back {way}, {id}, {path}: {outcome:?}"));
    }

    fn lose_ledger(&mut self) {
        let lost = ["ledger.db*", "ledger.db-wal"][self.rng.usize(..2)];
        self.session.run(&format!("rm -f ../state/{lost}"));
        self.story.push(format!("{lost} is lost"));
        let _ = self.workspace.gc();
        let report = self
            .binary(&["doctor"])
            .stdout(Stdio::piped())
            .output()
            .unwrap();
        self.tell(
            &String::from_utf8_lossy(&report.stdout),
            report.status.success(),
        );
    }

    fn note_displaced(&mut self, before: &Tree) {
        let after = self.tree();
        let records = open_unnamed(&self.session).history(12).unwrap();
        for (path, content) in before {
            if after.get(path) == Some(content) || !self.mine.contains(content) {
                continue;
            }
            let touching = records.iter().filter(|record| {
                let mut effects = record.effects().iter();
                !record.is_gap()
                    && effects.any(|effect| effect.path() == *path || effect.from() == Some(path))
            });
            let id = touching.map(|record| record.id().to_owned()).next();
            self.tell(&format!("a change accounts for {path}"), id.is_some());
            self.displaced
                .extend(id.map(|id| (id, *path, content.clone())));
        }
    }

    /// Returns how many versions are only in the store.
    fn check(&mut self, comes_back: fn(&Self, &str, &str, &[u8]) -> bool) -> usize {
        let in_tree: HashSet<Content> = self.tree().into_values().collect();
        let mut count = 0;
        for content in self.mine.difference(&in_tree) {
            let mut places = self
                .displaced
                .iter()
                .filter(|(_, _, other)| other == content)
                .rev();
            let is_safe = places
                .clone()
                .any(|(id, path, _)| comes_back(self, id, path, content));
            let last = places.next().map(|(id, path, _)| (id, path));
            assert!(is_safe, "{}\nlost: {last:?}", self.story.join("\n"));
            count += 1;
        }
        count
    }

    /// This reads and checks the same copy as a restore, and leaves no trace.
    fn is_stored(&self, id: &str, path: &str, content: &[u8]) -> bool {
        let record = self.workspace.find(id).unwrap();
        let mut found = self
            .workspace
            .compare(&record, |effect| effect.path() == path)
            .unwrap();
        // A move is listed under its target, and so is not compared.
        found.any(|both| both.before() == Some(content)) || self.is_restored(id, path, content)
    }

    fn is_restored(&self, id: &str, path: &str, content: &[u8]) -> bool {
        let copy = self.session.path("../restored");
        let _ = fs::remove_file(&copy);
        let version = Restore::new(path).from(id).to(&copy);
        self.workspace.restore(&version).is_ok() && fs::read(&copy).unwrap() == content
    }

    #[track_caller]
    fn tell(&mut self, what: &str, is_fine: bool) {
        self.story.push(what.into());
        assert!(is_fine, "{}", self.story.join("\n"));
    }

    fn path(&mut self) -> &'static str {
        PATHS[self.rng.usize(..PATHS.len())]
    }

    fn tree(&self) -> Tree {
        let read = |path| Some((path, fs::read(self.session.path(path)).ok()?));
        PATHS.into_iter().filter_map(read).collect()
    }

    fn binary(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(Session::binary());
        command
            .args(["--task", "first", "--policy", "../policy.yaml"])
            .args(arguments)
            .current_dir(self.session.path(""))
            .env_clear()
            .envs(variables(&self.session))
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }
}

fn variables(session: &Session) -> [(&'static str, std::path::PathBuf); 3] {
    let beside = |name| session.path("").with_file_name(name);
    [
        ("PATH", "/usr/bin:/bin".into()),
        ("HOME", beside("home")),
        ("VERISIM_HOME", beside("state")),
    ]
}

fn builder(session: &Session) -> verisim_runtime::Builder {
    Workspace::builder(session.path(""))
        .environment(variables(session))
        .policy_file(session.path("../policy.yaml"))
}

fn open(session: &Session, task: &str) -> Workspace {
    builder(session).task(task).open().unwrap()
}

fn open_unnamed(session: &Session) -> Workspace {
    builder(session).open().unwrap()
}
