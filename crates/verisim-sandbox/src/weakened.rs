//! Tests of sandboxes with a layer off, or with an older Landlock. Only this crate's own tests can make one.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use verisim_gate::{Decision, Digest, Gate, Ledger, Mark, Places, Policy};
use verisim_stage::{Baseline, Epoch, Provenance, Staged, Upper};

use crate::{Command, Host, Layer, Observer, Sandbox, Spec, Starting, Stream};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Without {
    pub(crate) read_only_root: bool,
    pub(crate) landlock: bool,
}

const ONLY_MOUNTS: Without = Without {
    read_only_root: false,
    landlock: true,
};
const ONLY_LANDLOCK: Without = Without {
    read_only_root: true,
    landlock: false,
};
const NEITHER: Without = Without {
    read_only_root: true,
    landlock: true,
};

const CONNECT: &str =
    "perl -MIO::Socket::UNIX -e 'print IO::Socket::UNIX->new(shift) ? q(in) : q(out)'";
const WRITES: [&str; 9] = [
    "echo new > ../outside/file",
    "echo new >> ../outside/file",
    "perl -e 'truncate q(../outside/file), 0'",
    "rm ../outside/file",
    "mv ../outside/file ../outside/moved",
    "mkdir ../outside/new",
    "ln ../outside/file ../outside/new",
    "ln -s file ../outside/new",
    "ln -s ../outside/file link; echo new > link",
];

/// `staged` is copy-on-write, and `outside` is not.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn new() -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        for directory in ["scratch", "staged", "outside", "keys/deep", "split/mount"] {
            fs::create_dir_all(fixture.path(directory)).unwrap();
        }
        for file in [
            "staged/notes",
            "staged/protected",
            "outside/file",
            "keys/id",
        ] {
            fs::write(fixture.path(file), "the only copy\n").unwrap();
        }
        fixture
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn spec(&self, without: Without) -> Spec {
        Spec {
            without,
            ..Spec::new(self.path("scratch")).layers([Layer::whole(self.path("staged"))])
        }
    }

    fn output(&self, sandbox: &mut Sandbox, script: &str) -> String {
        let arguments = vec!["bash".into(), "-c".into(), script.into()];
        let command = Command::new(
            arguments,
            self.path("staged"),
            vec![("PATH".into(), "/usr/bin:/bin".into())],
        );
        let mut text = String::new();
        sandbox.run(&command, &mut text).unwrap();
        text
    }

    fn outside(&self) -> Vec<(PathBuf, u32, u64)> {
        let entries = fs::read_dir(self.path("outside")).unwrap().flatten();
        entries
            .map(|entry| (entry.path(), entry.metadata().unwrap()))
            .map(|(path, info)| (path, info.mode(), info.len()))
            .collect()
    }

    fn listen<'a>(&self, names: impl IntoIterator<Item = &'a &'a str>) -> Vec<UnixListener> {
        names
            .into_iter()
            .map(|name| UnixListener::bind(self.path(name)).unwrap())
            .collect()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = verisim_stage::remove_tree(self.0.path());
    }
}

impl Observer for String {
    fn output(&mut self, _: Stream, bytes: &[u8]) {
        self.push_str(&String::from_utf8_lossy(bytes));
    }
}

fn start(spec: Spec, landlock_abi_max: i32) -> Sandbox {
    let host = Host {
        landlock_abi: Host::probe().unwrap().landlock_abi.min(landlock_abi_max),
    };
    Starting::new(spec, host).unwrap().ready().unwrap()
}

fn gets_out(without: Without, script: &str) -> bool {
    let fixture = Fixture::new();
    let before = fixture.outside();
    fixture.output(&mut start(fixture.spec(without), i32::MAX), script);
    fixture.outside() != before
}

#[test]
fn the_mounts_and_landlock_each_stop_every_write_that_gets_out_without_them() {
    // Landlock knows of truncation from its third version.
    let knows_truncation = Host::probe().unwrap().landlock_abi >= 3;
    for script in WRITES {
        let found = [NEITHER, ONLY_MOUNTS, ONLY_LANDLOCK].map(|without| gets_out(without, script));
        assert_eq!(
            found,
            [
                true,
                false,
                script.contains("truncate") && !knows_truncation
            ],
            "{script}"
        );
    }
}

#[test]
fn only_the_mounts_stop_a_change_of_mode() {
    let found =
        [ONLY_MOUNTS, ONLY_LANDLOCK].map(|without| gets_out(without, "chmod +x ../outside/file"));
    assert_eq!(found, [false, true]);
}

struct NewTask(Ledger);

impl Provenance for NewTask {
    fn ledger(&self) -> &Ledger {
        &self.0
    }

    fn written(&self, _: Digest) -> Vec<Mark> {
        Vec::new()
    }
}

/// The overlay stays, since the gate judges what it holds.
#[test]
fn the_gate_stops_harm_to_staged_files_without_the_mounts_or_landlock() {
    for (script, wanted) in [
        ("echo a > new", Decision::Safe),
        ("rm notes", Decision::Held),
        ("echo a >> protected", Decision::Unsafe),
    ] {
        let fixture = Fixture::new();
        let (root, scratch) = (fixture.path("staged"), fixture.path("scratch"));
        fs::write(root.join("protected"), "other work\n").unwrap();
        let baseline = Baseline::empty(Epoch::now(&scratch).unwrap());
        let mut sandbox = start(fixture.spec(NEITHER), i32::MAX);
        assert_eq!(
            fixture.output(&mut sandbox, &format!("{script} && echo ran")),
            "ran\n"
        );
        let layer = sandbox.layer(0).unwrap();
        let uppers = [Upper {
            root: &root,
            directory: layer.upper(),
        }];
        fs::create_dir(fixture.path("change")).unwrap();
        let mut change = Staged::snapshot(
            &fixture.path("change"),
            &verisim_stage::Layers::new(&uppers, &baseline),
        )
        .unwrap();

        let mut policy = Policy::new(Places::new(root.clone(), None, Vec::new(), Vec::new()));
        policy.protect(root.join("protected"));
        let task = NewTask(Ledger::new(0, 0));
        change.inspect(&policy, &task).unwrap();
        assert_eq!(
            Gate::new(&policy).judge(change, &task.0).decision(),
            wanted,
            "{script}"
        );
        let real = ["notes", "protected"].map(|name| fs::read_to_string(root.join(name)).unwrap());
        assert_eq!(real, ["the only copy\n", "other work\n"]);
    }
}

#[test]
fn host_sockets_are_out_of_reach_with_and_without_landlocks_help() {
    for abi in [i32::MAX, 3] {
        let fixture = Fixture::new();
        let _listeners = fixture.listen(&["outside/s", "staged/s"]);
        let sandbox = &mut start(fixture.spec(Without::default()), abi);
        assert_eq!(
            fixture.output(sandbox, &format!("{CONNECT} ../outside/s; {CONNECT} s")),
            "outout",
            "ABI {abi}"
        );
    }
}

#[test]
fn granted_sockets_are_reachable_wherever_they_lie_and_their_neighbours_are_not() {
    let granted = [
        "outside/s",
        "staged/s",
        "keys/deep/s",
        "split/s",
        "keys/link",
    ];
    let others = ["outside/t", "staged/t", "keys/deep/t", "split/t"];
    for abi in [i32::MAX, 3] {
        let fixture = Fixture::new();
        std::os::unix::fs::symlink("../outside/linked", fixture.path("keys/link")).unwrap();
        let _listeners = fixture.listen(
            granted[..4]
                .iter()
                .chain(&others)
                .chain(&["outside/linked"]),
        );
        let split = Layer::around_mounts(
            &fixture.path("split"),
            &[fixture.path("split/mount")],
            &|_| false,
        );
        let sockets = granted
            .iter()
            .chain(&["missing", "keys/id"])
            .map(|name| fixture.path(name));
        let spec = fixture
            .spec(Without::default())
            .layers(split)
            .hide([fixture.path("keys")])
            .sockets(sockets);
        let sandbox = &mut start(spec, abi);
        let script =
            |paths: &[&str]| format!("cd ..; for s in {}; do {CONNECT} $s; done", paths.join(" "));
        assert_eq!(
            fixture.output(sandbox, &script(&granted)),
            "in".repeat(5),
            "ABI {abi}"
        );
        assert_eq!(
            fixture.output(sandbox, &script(&others)),
            "out".repeat(4),
            "ABI {abi}"
        );
        assert_eq!(fixture.output(sandbox, "ls ../keys"), "deep\nlink\n");
    }
}
