//! Makes every step of a commit, and of its recovery, fail in turn.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, FileType, Mode};
use rustix::io::Errno;
use tempfile::TempDir;
use verisim_gate::{Gate, Ledger, Places, Policy, Verdict};

use super::converge::new_trees::ENTRIES_MIN;
use super::disk::Step;
use super::{Journal, Recovery};
use crate::baseline::Baseline;
use crate::epoch::Epoch;
use crate::error::Error;
use crate::layers::Layers;
use crate::overlay::Upper;
use crate::removal::remove_tree;
use crate::staged::Staged;

#[derive(Clone, Copy, Debug, Default)]
enum Fault {
    #[default]
    None,
    /// That step fails, and the disk works again afterwards.
    Error(usize, Errno),
    /// Nothing happens from that step on, as if the process had been killed.
    Kill(usize),
}

#[derive(Debug, Default)]
pub(super) struct Faults {
    fault: Fault,
    steps: RefCell<Vec<Step>>,
}

impl Faults {
    pub(super) fn before(&self, step: Step) -> io::Result<()> {
        let number = self.steps.borrow().len();
        self.steps.borrow_mut().push(step);
        match self.fault {
            Fault::Error(at, errno) if at == number => Err(errno.into()),
            Fault::Kill(at) if at <= number => Err(Errno::IO.into()),
            _ => Ok(()),
        }
    }
}

type Listing = BTreeMap<PathBuf, String>;

/// A real tree, and a change to it that has one of every kind of entry.
struct Fixture {
    tree: TempDir,
    state: TempDir,
    change: Option<Staged>,
    /// The files that live on, each with its first name. They are held, so that no other gets their number.
    inodes: BTreeMap<u64, (&'static str, File)>,
}

impl Fixture {
    /// With the state on another file system, everything is copied instead of linked.
    fn new(state_in: &Path) -> Self {
        Self::with_packages(state_in, 0)
    }

    /// It also makes `packages`, with so many files.
    fn with_packages(state_in: &Path, count: usize) -> Self {
        let (tree, state) = (
            tempfile::tempdir().unwrap(),
            tempfile::tempdir_in(state_in).unwrap(),
        );
        let (real, directory) = (
            tree.path().canonicalize().unwrap(),
            state.path().join("changes/c"),
        );
        let upper = directory.join("0");
        let write = |root: &Path, text: &str, names: &[&str]| {
            for name in names {
                fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
                fs::write(root.join(name), format!("{text} {name}")).unwrap();
            }
        };
        write(
            &real,
            "old",
            &[
                "edited",
                "deleted",
                "gone/a",
                "gone/b/c",
                "to-dir",
                "to-link/a",
                "locked/a",
                "same",
                "grown",
                "shrunk",
                "leaves",
                "renamed",
            ],
        );
        fs::hard_link(real.join("deleted"), real.join("twin")).unwrap();
        fs::set_permissions(real.join("locked"), PermissionsExt::from_mode(0o555)).unwrap();
        fs::create_dir_all(&upper).unwrap();
        write(
            &upper,
            "newer",
            &["edited", "made/deep/a", "to-dir/a", "locked/a", "locked/b"],
        );
        for number in 0..count {
            write(
                &upper,
                "new",
                &[&format!("packages/{}/{number}", number % 3)],
            );
        }
        let long = |start: &str| start.repeat(50_000);
        fs::write(real.join("shrunk"), long("long")).unwrap();
        let epoch = Epoch::now(&directory).unwrap();
        let in_place = [
            ("grown", "grown", long("old grown")),
            ("shrunk", "shrunk", long("cut")),
            ("leaves", "made/arrives", "edited on its way".into()),
            ("renamed", "new name", "old renamed".into()),
        ];
        for (_, name, content) in &in_place {
            fs::write(upper.join(name), content).unwrap();
        }
        fs::hard_link(upper.join("edited"), upper.join("made/twin")).unwrap();
        symlink("edited", upper.join("to-link")).unwrap();
        for whiteout in ["deleted", "gone", "leaves", "renamed"] {
            rustix::fs::mknodat(
                CWD,
                upper.join(whiteout),
                FileType::CharacterDevice,
                Mode::empty(),
                0,
            )
            .unwrap();
        }
        fs::set_permissions(upper.join("locked"), PermissionsExt::from_mode(0o500)).unwrap();
        fs::set_permissions(&upper, real.metadata().unwrap().permissions()).unwrap();
        let opened = File::open(&upper).unwrap();
        let uppers = [Upper {
            root: &real,
            directory: opened.as_fd(),
        }];
        let mut change =
            Staged::seal(&directory, &Layers::new(&uppers, &Baseline::empty(epoch))).unwrap();
        let mut inodes = BTreeMap::new();
        for (old_name, name, _) in in_place {
            let info = real.join(old_name).metadata().unwrap();
            let mut entries = change.entries.iter_mut();
            let entry = entries.find(|entry| entry.path == real.join(name)).unwrap();
            entry.continues = Some((info.dev(), info.ino()));
            // From another file system, a roll-back brings a renamed file back as a copy.
            if old_name == name || state_in != Path::new("/dev/shm") {
                inodes.insert(
                    info.ino(),
                    (old_name, File::open(real.join(old_name)).unwrap()),
                );
            }
        }
        Self {
            tree,
            state,
            change: Some(change),
            inodes,
        }
    }

    fn journal(&self, fault: Fault) -> Journal {
        let mut journal = Journal::lock(self.state.path()).unwrap();
        journal.disk.faults.fault = fault;
        journal
    }

    /// Returns what the commit reported, and the steps that it tried.
    fn commit(&mut self, fault: Fault) -> (Result<Recovery, Error>, Vec<Step>) {
        let policy = Policy::new(Places::new(
            self.tree.path().canonicalize().unwrap(),
            None,
            Vec::new(),
            Vec::new(),
        ));
        let Verdict::Safe(approved) =
            Gate::new(&policy).judge(self.change.take().unwrap(), &Ledger::default())
        else {
            panic!("the change is safe")
        };
        let journal = self.journal(fault);
        let outcome = journal
            .begin(approved, |_| false)
            .map_err(|failure| failure.cause)
            .and_then(|transaction| transaction.commit());
        (outcome, journal.disk.faults.steps.take())
    }

    /// Whether the next start finds the change committed.
    fn recover(&self) -> bool {
        let journal = self.journal(Fault::None);
        let recovery = journal.recover().unwrap();
        journal.close().unwrap();
        recovery.is_some_and(|recovery| {
            assert_eq!(recovery.spared, [] as [PathBuf; 0]);
            recovery.committed
        })
    }

    fn listing(&self) -> Listing {
        let (mut listing, mut pending) = (Listing::new(), vec![self.tree.path().to_path_buf()]);
        while let Some(path) = pending.pop() {
            let info = path.symlink_metadata().unwrap();
            let content = if info.is_file() {
                fs::read_to_string(&path).unwrap()
            } else {
                String::new()
            };
            listing.insert(
                path.strip_prefix(self.tree.path()).unwrap().into(),
                format!(
                    "{:o} {:?} {content}",
                    info.mode(),
                    self.inodes.get(&info.ino()).map(|(name, _)| name)
                ),
            );
            if info.is_dir() {
                pending.extend(
                    fs::read_dir(&path)
                        .unwrap()
                        .map(|entry| entry.unwrap().path()),
                );
            }
        }
        listing
    }

    fn links(&self, name: &str) -> u64 {
        self.tree.path().join(name).metadata().unwrap().nlink()
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let _ = remove_tree(self.tree.path());
    }
}

/// For a state on the same file system and on another: the tree before and after, and the commit's steps.
fn rehearsals() -> impl Iterator<Item = (PathBuf, Listing, Listing, Vec<Step>)> {
    [std::env::temp_dir(), "/dev/shm".into()]
        .into_iter()
        .map(|state_in| {
            let mut fixture = Fixture::new(&state_in);
            let old = fixture.listing();
            let (outcome, steps) = fixture.commit(Fault::None);
            assert!(outcome.unwrap().committed);
            assert_eq!(
                (
                    fixture.links("edited"),
                    fixture.links("twin"),
                    fixture.links("made/deep/a")
                ),
                (2, 1, 1)
            );
            assert!(fixture.listing()[Path::new("grown")].contains("Some(\"grown\")"));
            (state_in, old, fixture.listing(), steps)
        })
}

#[test]
fn after_a_kill_at_any_step_the_next_start_finds_all_old_or_all_new() {
    for (state_in, old, new, steps) in rehearsals() {
        let mut endings = std::collections::BTreeSet::new();
        for step in 0..steps.len() {
            let mut fixture = Fixture::new(&state_in);
            let _ = fixture.commit(Fault::Kill(step));
            let committed = fixture.recover();
            assert_eq!(
                &fixture.listing(),
                if committed { &new } else { &old },
                "killed at step {step}"
            );
            endings.insert(committed);
        }
        assert_eq!(endings.len(), 2, "both endings occur");
    }
}

#[test]
fn after_a_full_disk_or_an_io_error_at_any_step_the_report_is_true_at_once() {
    for (state_in, old, new, steps) in rehearsals() {
        for (step, errno) in (0..steps.len()).zip([Errno::NOSPC, Errno::IO].into_iter().cycle()) {
            let mut fixture = Fixture::new(&state_in);
            let committed = fixture
                .commit(Fault::Error(step, errno))
                .0
                .is_ok_and(|recovery| recovery.committed);
            assert_eq!(
                &fixture.listing(),
                if committed { &new } else { &old },
                "{errno} at step {step}"
            );
            assert_eq!(fixture.recover(), committed, "{errno} at step {step}");
        }
    }
}

#[test]
fn a_recovery_can_be_killed_at_any_step_too() {
    for (state_in, old, _, steps) in rehearsals() {
        let last_publish = steps
            .iter()
            .rposition(|step| *step == Step::Publish)
            .unwrap();
        for step in 0.. {
            let mut fixture = Fixture::new(&state_in);
            let _ = fixture.commit(Fault::Kill(last_publish));
            let finished = fixture.journal(Fault::Kill(step)).recover().is_ok();
            assert!(!fixture.recover());
            assert_eq!(fixture.listing(), old, "recovery killed at step {step}");
            if finished {
                break;
            }
        }
    }
}

#[test]
fn an_edit_made_between_a_kill_and_its_recovery_is_spared() {
    let (state_in, _, _, steps) = rehearsals().next().unwrap();
    let mut fixture = Fixture::new(&state_in);
    let _ = fixture.commit(Fault::Kill(
        steps
            .iter()
            .rposition(|step| *step == Step::Publish)
            .unwrap(),
    ));
    let edited = fixture.tree.path().canonicalize().unwrap().join("edited");
    fs::remove_file(&edited)
        .and_then(|()| fs::write(&edited, "the user's later work"))
        .unwrap();

    let recovery = fixture.journal(Fault::None).recover().unwrap().unwrap();

    assert_eq!(recovery.spared, std::slice::from_ref(&edited));
    assert_eq!(fs::read_to_string(edited).unwrap(), "the user's later work");
    assert!(fixture.tree.path().join("gone/b/c").exists());
}

#[test]
fn a_write_in_place_that_stopped_half_way_is_taken_back_and_a_later_edit_is_not() {
    let (state_in, old, _, steps) = rehearsals().next().unwrap();
    let last_publish = steps
        .iter()
        .rposition(|step| *step == Step::Publish)
        .unwrap();
    let half = "cut".repeat(20_000) + &"long".repeat(35_000);
    for (content, is_spared) in [(half.clone(), false), (half.replacen('c', "C", 1), true)] {
        let mut fixture = Fixture::new(&state_in);
        let _ = fixture.commit(Fault::Kill(last_publish));
        let file = fixture.tree.path().join("shrunk");
        fs::write(&file, &content).unwrap();

        let recovery = fixture.journal(Fault::None).recover().unwrap().unwrap();

        assert_eq!(recovery.spared.len(), usize::from(is_spared));
        assert_eq!(fs::read_to_string(file).unwrap() == content, is_spared);
        assert_eq!(fixture.listing() == old, !is_spared);
    }
}

#[test]
fn a_large_new_directory_comes_by_one_rename_and_a_roll_back_leaves_the_change_whole() {
    let fixture = || Fixture::with_packages(&std::env::temp_dir(), ENTRIES_MIN);
    let number = |path: PathBuf| path.metadata().unwrap().ino();
    let mut rehearsal = fixture();
    let old = rehearsal.listing();
    let staged = number(rehearsal.state.path().join("changes/c/0/packages"));
    let (_, steps) = rehearsal.commit(Fault::None);
    assert_eq!(number(rehearsal.tree.path().join("packages")), staged);
    let new = rehearsal.listing();

    let first_publish = steps.iter().position(|step| *step == Step::Publish);
    for step in first_publish.unwrap()..steps.len() {
        for fault in [Fault::Kill(step), Fault::Error(step, Errno::NOSPC)] {
            let mut fixture = fixture();
            let _ = fixture.commit(fault);
            if fixture.recover() {
                assert_eq!(fixture.listing(), new, "{fault:?}");
                continue;
            }
            assert_eq!(fixture.listing(), old, "{fault:?}");
            let change = Staged::load(&fixture.state.path().join("changes/c")).unwrap();
            change.check_intact().unwrap();
        }
    }
}

#[test]
fn a_renamed_directory_goes_back_whole_unless_somebody_has_written_in_it() {
    let fixture = || Fixture::with_packages(&std::env::temp_dir(), ENTRIES_MIN);
    let (_, steps) = fixture().commit(Fault::None);
    let last_publish = steps.iter().rposition(|step| *step == Step::Publish);
    for users_file in [None, Some("packages/1/mine"), Some("packages/1/4")] {
        let mut fixture = fixture();
        let _ = fixture.commit(Fault::Kill(last_publish.unwrap()));
        let renamed = File::open(fixture.tree.path().join("packages")).unwrap();
        let users_file = users_file.map(|name| fixture.tree.path().join(name));
        if let Some(file) = &users_file {
            fs::write(file, "the user's later work").unwrap();
        }

        let recovery = fixture.journal(Fault::None).recover().unwrap().unwrap();

        let staged = recovery.change.directory.join("0/packages");
        assert!(staged.join("2/5").exists());
        assert!(!fixture.tree.path().join("packages/2/5").exists());
        match users_file {
            Some(file) => assert_eq!(fs::read(file).unwrap(), b"the user's later work"),
            // So it has taken no space.
            None => assert_eq!(
                staged.metadata().unwrap().ino(),
                renamed.metadata().unwrap().ino()
            ),
        }
    }
}

#[test]
fn what_is_left_out_of_a_new_directory_does_not_come_with_it() {
    let mut fixture = Fixture::with_packages(&std::env::temp_dir(), ENTRIES_MIN);
    let change = fixture.change.as_mut().unwrap();
    change.leave_out(|effect| effect.path.ends_with("packages/1/4"));

    assert!(fixture.commit(Fault::None).0.unwrap().committed);

    assert!(fixture.tree.path().join("packages/1/1").exists());
    assert!(!fixture.tree.path().join("packages/1/4").exists());
}

#[test]
fn each_phase_is_synced_before_the_next_begins() {
    for (_, _, _, mut steps) in rehearsals() {
        // Temporary files and new directories are part of changing the tree.
        steps
            .iter_mut()
            .filter(|step| **step == Step::Prepare)
            .for_each(|step| *step = Step::Publish);
        steps.dedup();
        use Step::{Journal, Publish, Store, Sync};
        assert_eq!(steps[..5], [Store, Sync, Journal, Sync, Publish]);
        assert_eq!(
            steps[steps.len() - 5..],
            [Publish, Sync, Journal, Sync, Store]
        );
    }
}
