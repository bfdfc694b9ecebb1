//! A database under load, a watcher and the user's editor are at work, while commands commit, are held, time out and
//! are killed. Nothing that was acknowledged may be missing afterwards.
//!
//! `VERISIM_SOAK_SECONDS` sets how long it goes on, and `VERISIM_SOAK_SEED` what happens.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::Read;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use crate::session::Session;

const QUICK_SECONDS: u64 = 15;
/// PostgreSQL refuses root, and wants its user to have a name.
const NOBODY: &str = "65534";

const SETUP: &str = r#"set -e
git init -qb main; git config user.name t; git config user.email t; printf 'data/\n*.log\n' > .gitignore
git add .gitignore; git commit -qm start; seq -f 'note %g' 50 > notes; mkdir data work; : > diary.log; touch ../edit
initdb -k -N --wal-segsize=1 -U t -A trust -D data/pg; echo "unix_socket_directories = ''" >> data/pg/postgresql.conf
for mode in delete wal; do sqlite3 data/$mode.db "pragma journal_mode = $mode; create table t(x primary key)"; done"#;

/// Each number goes into three databases and a log, and is then acknowledged to the test.
const LOAD: &str = r#"pg_ctl -s -w -D data/pg -l data/pg.log start
psql -qc 'create table if not exists t(x int primary key)'
tail -n +1 -f diary.log > seen.log &
for ((n = 1; ; n++)); do
    test -e stop && exec touch stopped
    psql -qc "insert into t values ($n)" || exit
    for mode in delete wal; do sqlite3 -cmd '.timeout 20000' data/$mode.db "insert into t values ($n)" || exit; done
    echo $n >> load.log; echo $n > /dev/tcp/127.0.0.1/$PORT; sleep 0.02
done > loader.log 2>&1 &"#;

/// Appends through a descriptor that stays open, saves by renaming, and commits now and then.
const EDITOR: &str = r#"exec 3>> diary.log
for ((n = 1; ; n++)); do
    test -e ../edit || exit
    echo $n >&3; echo $n > draft.new; mv draft.new draft; sleep 0.1
    ((n % 20)) || { git add draft && git commit -qm draft draft; }
done"#;

/// The real tree's own servers are started on a socket, so that they need no port of this machine.
const CHECK: &str = r#"export PGHOST=$PWD/..
pg_checksums -D data/pg > /dev/null || echo 'bad checksums'
pg_ctl -s -w -D data/pg -l ../check.log -o "-h '' -k $PGHOST" start; pg_amcheck --install-missing --heapallindexed
psql -qAtc 'select count(*) = max(x), max(x) from t'; pg_ctl -s -w -D data/pg stop
for mode in delete wal; do sqlite3 data/$mode.db 'pragma integrity_check; select count(*) = max(x), max(x) from t'; done
seq $(wc -l < load.log) | cmp - load.log; wc -l < load.log
seq $(cat draft) | cmp - diary.log; cmp diary.log seen.log; wc -l < notes; git fsck --no-dangling"#;

struct Project {
    root: tempfile::TempDir,
    port: u16,
    /// A kill is to fall into any part of a command, however fast this machine is.
    command_time: Cell<Duration>,
}

impl Project {
    fn new(port: u16) -> Self {
        let root = tempfile::tempdir().unwrap();
        for name in ["bin", "home", "project"] {
            std::fs::create_dir(root.path().join(name)).unwrap();
        }
        std::fs::copy(Session::binary(), root.path().join("bin/verisim")).unwrap();
        let policy = format!("network: {{allow: ['127.0.0.1:{port}']}}");
        std::fs::write(root.path().join("policy.yaml"), policy).unwrap();
        if rustix::process::geteuid().is_root() {
            let mut chown = Command::new("chown");
            assert!(
                chown
                    .args(["-R", &format!("{NOBODY}:{NOBODY}")])
                    .arg(root.path())
                    .status()
                    .unwrap()
                    .success()
            );
        }
        Self {
            root,
            port,
            command_time: Duration::from_millis(500).into(),
        }
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let root = self.root.path();
        let mut versions = std::fs::read_dir("/usr/lib/postgresql").unwrap();
        let postgres = versions.next().unwrap().unwrap().path().join("bin");
        let path = [
            &root.join("bin"),
            &postgres,
            Path::new("/usr/bin"),
            Path::new("/bin"),
        ];
        let mut command = Command::new("setpriv");
        if rustix::process::geteuid().is_root() {
            command.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
        }
        command
            .args(arguments)
            .current_dir(root.join("project"))
            .stdin(Stdio::null())
            .env_clear();
        command
            .env("PATH", std::env::join_paths(path).unwrap())
            .env("HOME", root.join("home"));
        command
            .env("VERISIM_HOME", root.join("state"))
            .env("PORT", self.port.to_string());
        command.envs([
            ("PGHOST", "127.0.0.1"),
            ("PGUSER", "t"),
            ("PGDATABASE", "postgres"),
        ]);
        command
    }

    fn verisim(&self, arguments: &[&str]) -> Command {
        let mut command =
            self.command(&["verisim", "--policy", "../policy.yaml", "--task", "soak"]);
        command.args(arguments);
        command
    }

    fn exec(&self, script: &str, seconds: &str) -> Output {
        let done = self
            .verisim(&["exec", "--timeout", seconds, "-c", script])
            .output()
            .unwrap();
        let errors = String::from_utf8_lossy(&done.stderr);
        assert!(
            !errors.contains("background-stopped") && !errors.contains("task-state"),
            "{script}: {errors}"
        );
        done
    }

    fn latest_changes(&self) -> String {
        let log = succeed(&self.verisim(&["log"]).output().unwrap());
        let show = |line: &str| succeed(&self.verisim(&["show", &line[..8]]).output().unwrap());
        let shown: String = log.lines().take(5).map(show).collect();
        shown
            .lines()
            .filter(|line| !line.starts_with(['+', '-']))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn has(&self, name: &str) -> bool {
        self.root.path().join("project").join(name).exists()
    }

    fn kill_supervisor(&self) {
        let home = format!("VERISIM_HOME={}", self.root.path().join("state").display());
        for process in std::fs::read_dir("/proc").unwrap().flatten() {
            let read =
                |name| std::fs::read_to_string(process.path().join(name)).unwrap_or_default();
            if read("cmdline").ends_with("supervise\0") && read("environ").contains(&home) {
                let pid = process.file_name().to_str().unwrap().parse().unwrap();
                let pid = rustix::process::Pid::from_raw(pid).unwrap();
                let _ = rustix::process::kill_process(pid, rustix::process::Signal::KILL);
            }
        }
    }

    /// Returns what kind of step it was.
    fn step(&self, number: u64, chance: &mut fastrand::Rng) -> &'static str {
        let file = format!("work/{number}");
        let work = format!(
            "seq {number} > {file}; psql -qc checkpoint; sqlite3 -cmd '.timeout 20000' data/wal.db 'select 1 from t limit 1'"
        );
        let status = |script: &str, seconds| {
            let done = self.exec(script, seconds);
            (
                done.status.code().unwrap(),
                self.has(&file),
                String::from_utf8_lossy(&done.stderr).into_owned(),
            )
        };
        match chance.u8(0..10) {
            0..3 => {
                let (code, is_there, errors) = status(
                    &format!("{work}; git add {file}; git commit -qm {number} {file}; true"),
                    "60",
                );
                // The user's git may be at the same files at that moment.
                let is_conflict = matches!(code, 121 | 125) && errors.contains(".git");
                assert!(
                    (code == 0 && is_there) || (is_conflict && !is_there),
                    "{code} {errors}"
                );
                if is_conflict { "conflict" } else { "committed" }
            }
            3..5 => {
                let (code, is_there, errors) = status(&format!("{work}; rm notes"), "60");
                assert_eq!((code, is_there), (121, false), "{errors}");
                "held"
            }
            5..7 => {
                let (code, is_there, errors) = status(&format!("{work}; sleep 60"), "0.3");
                assert_eq!((code, is_there), (124, false), "{errors}");
                "timed out"
            }
            7..9 => {
                let mut command = self.verisim(&["exec", "-c", &format!("{work}; rm notes")]);
                let mut child = command
                    .stdout(Stdio::null())
                    .stderr(Stdio::null())
                    .spawn()
                    .unwrap();
                std::thread::sleep(self.command_time.get().mul_f64(chance.f64()));
                child.kill().unwrap();
                child.wait().unwrap();
                let (code, is_there, errors) = status("pg_isready", "60");
                assert_eq!(
                    (code, is_there),
                    (0, false),
                    "{errors}{}",
                    self.latest_changes()
                );
                "killed"
            }
            _ => {
                self.kill_supervisor();
                "supervisor killed"
            }
        }
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let _ = self.verisim(&["end"]).output();
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn succeed(done: &Output) -> String {
    let text = [&done.stdout, &done.stderr]
        .map(|bytes| String::from_utf8_lossy(bytes))
        .concat();
    assert!(done.status.success(), "{text}");
    text
}

#[test]
#[ignore = "needs PostgreSQL and sqlite3; .ci/run installs them"]
#[allow(clippy::print_stdout)]
fn nothing_acknowledged_is_lost_while_commands_commit_are_held_time_out_and_are_killed() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let project = Project::new(listener.local_addr().unwrap().port());
    let acknowledged = Arc::new(AtomicU64::new(0));
    let highest = acknowledged.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut text = String::new();
            let _ = stream.read_to_string(&mut text);
            highest.fetch_max(text.trim().parse().unwrap_or(0), SeqCst);
        }
    });
    succeed(&project.command(&["bash", "-c", SETUP]).output().unwrap());
    succeed(&project.exec(LOAD, "60"));
    let mut editor = project.command(&["bash", "-c", EDITOR]);
    let mut editor = editor.stderr(Stdio::null()).spawn().unwrap();

    let mut chance = fastrand::Rng::with_seed(setting("VERISIM_SOAK_SEED", 1));
    let length = Duration::from_secs(setting("VERISIM_SOAK_SECONDS", QUICK_SECONDS));
    let (began, mut counts) = (Instant::now(), BTreeMap::new());
    for number in (1..).take_while(|_| began.elapsed() < length) {
        let step_began = Instant::now();
        let kind = project.step(number, &mut chance);
        if kind == "held" {
            project.command_time.set(step_began.elapsed());
        }
        *counts.entry(kind).or_insert(0) += 1;
    }

    std::fs::remove_file(project.root.path().join("edit")).unwrap();
    editor.wait().unwrap();
    let stop = "touch stop; until test -e stopped && cmp -s diary.log seen.log; do sleep 0.1; done; pg_ctl -s -w -D data/pg stop";
    let stopped = project.exec(stop, "60");
    assert!(
        stopped.status.success(),
        "{}",
        succeed(&project.exec("cat loader.log; tail -n 3 seen.log diary.log", "60"))
    );
    succeed(&project.verisim(&["end"]).output().unwrap());
    let found = succeed(&project.command(&["bash", "-c", CHECK]).output().unwrap());
    let rows: u64 = found
        .lines()
        .next()
        .unwrap()
        .trim_start_matches("t|")
        .parse()
        .expect(&found);
    assert_eq!(
        found,
        format!("t|{rows}\nok\n1|{rows}\nok\n1|{rows}\n{rows}\n50\n")
    );
    assert!((1..=rows).contains(&acknowledged.load(SeqCst)));
    println!("{rows} rows, {counts:?}");
}
