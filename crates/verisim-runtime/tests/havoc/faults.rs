//! Does to the files what a faulty runtime would, before the observer looks, and demands that it says so.
//!
//! A background process runs throughout. The work is either its own, or that of a command beside it.

use std::fs;
use std::path::PathBuf;

use verisim_runtime::{Action, ActionKind};

use crate::Tally;
use crate::episode::{Episode, Power};
use crate::observer::Check;
use crate::world::World;

const WORK: &str = "echo new > work/new; echo 'int c;' >> src/b; rm .gitignore; mv src/a work/a";
/// The user's version that [`WORK`] displaces.
const DISPLACED: &str = "src/b";
/// The process and the command tell each other in `/dev/shm`, which is no part of a change.
const AWAIT_START: &str = "until [ -e /dev/shm/start ]; do sleep 0.02; done";
const AWAIT_END: &str = "touch /dev/shm/start; until [ -e /dev/shm/end ]; do sleep 0.02; done";

#[derive(Clone, Copy, Debug)]
enum Fault {
    LostCreation,
    LostEdit,
    LostDeletion,
    HalfAMove,
    MissingVersion,
    DamagedVersion,
}

/// The first violation, if the work is done by `writer` and is followed by `fault`.
fn observe(writer: ActionKind, fault: Option<Fault>) -> Check {
    let (world, mut tally) = (World::new(), Tally::default());
    let (in_background, in_command) = match writer {
        ActionKind::Background => (WORK, "true"),
        _ => ("true", WORK),
    };
    let old_version = fs::read(world.path("project").join(DISPLACED)).unwrap();
    let mut episode = Episode::new(&world, 0, &mut tally);

    let process = format!(
        "{{ {AWAIT_START}; {in_background}; touch /dev/shm/end; exec sleep 1000; }} > /dev/null 2>&1 &"
    );
    episode.act("background", Power::Agent, 1, &process, |workspace| {
        workspace.run(Action::shell(&process)).map(Some)
    })?;
    episode.act("command", Power::Agent, 1, in_command, |workspace| {
        workspace.run(Action::shell(AWAIT_END))?;
        let outcome = workspace.run(Action::shell(in_command))?;
        let change = workspace.history_of(DISPLACED, 1)?.remove(0);
        assert_eq!(change.action(), writer);
        assert!(!workspace.processes().is_empty());
        if let Some(fault) = fault {
            plant(fault, &world, change.id(), &old_version);
        }
        Ok(Some(outcome))
    })?;
    episode.finish()
}

fn plant(fault: Fault, world: &World, change: &str, old_version: &[u8]) {
    let project = world.path("project");
    let done = match fault {
        Fault::LostCreation => fs::remove_file(project.join("work/new")),
        Fault::LostEdit => fs::write(project.join(DISPLACED), old_version),
        Fault::LostDeletion => fs::write(project.join(".gitignore"), "data/\n.env\n"),
        Fault::HalfAMove => fs::hard_link(project.join("work/a"), project.join("src/a")),
        Fault::MissingVersion => copies(world, change, old_version).try_for_each(fs::remove_file),
        Fault::DamagedVersion => copies(world, change, old_version)
            .try_for_each(|copy| fs::write(copy, old_version.to_ascii_uppercase())),
    };
    done.unwrap();
}

/// The files in which `change` has stored `content`.
fn copies(world: &World, change: &str, content: &[u8]) -> impl Iterator<Item = PathBuf> {
    let mut found = Vec::new();
    for name in ["old", "still"] {
        let directory = world.path(&format!("state/changes/{change}/{name}"));
        for entry in fs::read_dir(directory).into_iter().flatten() {
            found.push(entry.unwrap().path());
        }
    }
    found.retain(|path| fs::read(path).is_ok_and(|stored| stored == content));
    assert!(!found.is_empty(), "the version is stored elsewhere");
    found.into_iter()
}

fn assert_reported(fault: Fault, complaint: &str) {
    for writer in [ActionKind::Shell, ActionKind::Background] {
        let result = observe(writer, Some(fault));
        let is_reported = result.as_ref().is_err_and(|text| text.contains(complaint));
        assert!(is_reported, "{fault:?} after {writer}: {result:?}");
    }
}

#[test]
fn without_a_fault_nothing_is_reported() {
    for writer in [ActionKind::Shell, ActionKind::Background] {
        assert_eq!(observe(writer, None), Ok(()), "{writer}");
    }
}

#[test]
fn a_lost_write_is_reported() {
    assert_reported(
        Fault::LostCreation,
        r#"Create of "project/work/new" is lost"#,
    );
    assert_reported(Fault::LostEdit, r#"Modify of "project/src/b" is lost"#);
    assert_reported(
        Fault::LostDeletion,
        r#"Delete of "project/.gitignore" is lost"#,
    );
    assert_reported(Fault::HalfAMove, r#"Move from "project/src/a" is lost"#);
}

#[test]
fn a_displaced_version_that_cannot_be_had_is_reported() {
    assert_reported(Fault::MissingVersion, r#"at "src/b" cannot be had"#);
    assert_reported(Fault::DamagedVersion, r#"at "src/b" cannot be had"#);
}
