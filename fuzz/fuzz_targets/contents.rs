//! Whatever a command leaves in a file that the gate reads is judged, whatever was there before.
//! An input is the index of a name, the old content, `DIVIDER` and the new content.

#![no_main]

use std::fs::{self, File};
use std::os::fd::AsFd;
use std::path::Path;

use verisim_gate::{Digest, Gate, Ledger, Mark, Places, Policy};
use verisim_stage::{Baseline, Epoch, Provenance, Staged, Upper};

const NAMES: [&str; 7] = [
    "a.db",
    "b.db-wal",
    "a.ipynb",
    ".env",
    ".git/config",
    ".git/packed-refs",
    ".gitignore",
];
const DIVIDER: &[u8] = b"\n====\n";
/// What the changed file needs around it in order to be read.
const SURROUNDINGS: [(&str, &[u8]); 3] = [
    ("b.db", include_bytes!("common/logged.db")),
    (".git/HEAD", b"ref: refs/heads/main\n"),
    (".git/objects/info/packs", b""),
];

struct NewTask(Ledger);

impl Provenance for NewTask {
    fn ledger(&self) -> &Ledger {
        &self.0
    }

    fn written(&self, _content: Digest) -> Vec<Mark> {
        Vec::new()
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((index, sides)) = bytes.split_first() else {
        return;
    };
    let Some(middle) = sides
        .windows(DIVIDER.len())
        .position(|window| window == DIVIDER)
    else {
        return;
    };
    let name = NAMES[usize::from(*index) % NAMES.len()];
    let directory = tempfile::tempdir().unwrap();
    let (root, stage) = (
        directory.path().join("tree"),
        directory.path().join("stage"),
    );
    SURROUNDINGS
        .iter()
        .for_each(|(name, content)| write(&root.join(name), content));
    write(&root.join(name), &sides[..middle]);
    let baseline = Baseline::empty(Epoch::now(directory.path()).unwrap());
    write(
        &stage.join("0").join(name),
        &sides[middle + DIVIDER.len()..],
    );

    let upper = File::open(stage.join("0")).unwrap();
    let uppers = [Upper {
        root: &root,
        directory: upper.as_fd(),
    }];
    let mut change = Staged::seal(&stage, &verisim_stage::Layers::new(&uppers, &baseline)).unwrap();
    let (policy, task) = (
        Policy::new(Places::new(root, None, vec![], vec![])),
        NewTask(Ledger::default()),
    );
    change.conflicts(|_| false).unwrap();
    change.inspect(&policy, &task).unwrap();
    let _ = Gate::new(&policy).judge(change, task.ledger());
});

fn write(path: &Path, content: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}
