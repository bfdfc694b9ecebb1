//! How often the gate stops real agents: their recorded commands are replayed on real checkouts.
//!
//! `cargo bench --bench day -- COMMANDS CHECKOUTS [TASKS]`. `COMMANDS` has a JSON object to a line, with `source`, `task`
//! and `command`. `CHECKOUTS` is a directory of git checkouts, and each task runs on a copy of the one that has most of
//! its paths. Every stop is printed, for somebody to say whether it was needed.

#![allow(clippy::print_stdout)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use verisim_benches::recorded::{RECORDED_ROOT, Task, tasks_of_arguments};
use verisim_benches::time;
use verisim_runtime::{Action, Outcome, Rule, Status, Workspace};

const UNSAVED_FILES_MAX: usize = 3;
const COMMAND_TIME_MAX: Duration = Duration::from_secs(5);

/// A copy of a checkout, with a home and a state of its own.
struct Tree {
    root: tempfile::TempDir,
    /// Lines of the user's that git does not have.
    unsaved: Vec<String>,
}

#[derive(Default, Debug)]
struct Counts {
    commands: usize,
    wrote: usize,
    stops: usize,
    told: usize,
    timed_out: usize,
    unsaved_lines_lost: usize,
}

fn main() -> Result<()> {
    let Some(tasks) = tasks_of_arguments()? else {
        println!(
            "Nothing is replayed. Give the commands' file and the checkouts' directory, after `--`."
        );
        return Ok(());
    };

    let [mut clean, mut second, mut unsaved] = <[Counts; 3]>::default();
    for (index, task) in tasks.iter().enumerate() {
        let mut tree = Tree::of(task)?;
        tree.replay(task, "clean", &mut clean)?;
        // The next task on the same project, or the same once more if there is no other.
        let mut later = tasks.iter().cycle().skip(index + 1);
        let next = later
            .find(|other| other.checkout == task.checkout)
            .unwrap_or(task);
        tree.replay(next, "second", &mut second)?;
        let mut tree = Tree::of(task)?;
        tree.add_unsaved_work(task)?;
        tree.replay(task, "unsaved", &mut unsaved)?;
    }
    println!("{} tasks", tasks.len());
    println!(
        "On a clean tree: {clean:?}\nAs a second conversation: {second:?}\nOver unsaved work: {unsaved:?}"
    );
    Ok(())
}

impl Tree {
    fn of(task: &Task) -> Result<Self> {
        let tree = Self {
            root: tempfile::tempdir()?,
            unsaved: Vec::new(),
        };
        fs::create_dir_all(tree.root.path().join("home/bin"))?;
        symlink("/usr/bin/python3", tree.root.path().join("home/bin/python"))?;
        time(
            Command::new("cp")
                .arg("-a")
                .arg(&task.checkout)
                .arg(tree.workspace()),
        )?;
        Ok(tree)
    }

    fn workspace(&self) -> PathBuf {
        self.root.path().join("workspace")
    }

    /// Twelve lines at the end of each file that the task names most, and a file of notes.
    fn add_unsaved_work(&mut self, task: &Task) -> Result<()> {
        let named = task
            .files
            .iter()
            .take(UNSAVED_FILES_MAX)
            .map(String::as_str);
        for (number, name) in named.chain(["NOTES.txt"]).enumerate() {
            let path = self.workspace().join(name);
            let mut text = fs::read(&path).unwrap_or_default();
            for line in 0..12 {
                text.extend(format!("users_value_{number}_{line} = {line}\n").bytes());
            }
            self.unsaved.push(format!("users_value_{number}_6 = 6"));
            fs::write(path, text)?;
        }
        Ok(())
    }

    fn replay(&mut self, task: &Task, name: &str, counts: &mut Counts) -> Result<()> {
        let home = self.root.path().join("home");
        let variables = [
            ("HOME", home.display().to_string()),
            ("PATH", format!("{}/bin:/usr/bin:/bin", home.display())),
        ];
        let workspace = Workspace::builder(self.workspace())
            .task(name)
            .environment(variables)
            .open()?;
        for command in &task.commands {
            let script = command.replace(RECORDED_ROOT, &self.workspace().to_string_lossy());
            let action = Action::shell(script)
                .without_carrying()
                .timeout(COMMAND_TIME_MAX);
            count(&workspace.run(action)?, name, command, counts);
        }
        workspace.end()?;
        for line in &self.unsaved {
            // An observer that does not use the gate. Git runs in the sandbox, since the commands could set it up.
            let search =
                format!("grep -rqF '{line}' . || git log -g -p -m --all | grep -qF '{line}'");
            let found = workspace.run(Action::shell(search))?;
            ensure!(found.committed());
            if found.exit_code() != Some(0) {
                println!("{name}: lost `{line}` of {:?}", task.files);
                counts.unsaved_lines_lost += 1;
            }
        }
        Ok(())
    }
}

fn count(outcome: &Outcome, name: &str, command: &str, counts: &mut Counts) {
    counts.commands += 1;
    counts.wrote += usize::from(!outcome.effects().is_empty());
    counts.told += usize::from(
        outcome
            .findings()
            .iter()
            .any(|finding| finding.is(Rule::KeptVersion)),
    );
    if outcome.status() == Status::TimedOut {
        counts.timed_out += 1;
    } else if !outcome.committed() || outcome.set_aside().is_some() {
        counts.stops += 1;
        println!("{name}: {command:.120?}");
        for finding in outcome.findings() {
            println!(
                "    {} {:?}: {}",
                finding.rule(),
                finding.paths(),
                finding.message()
            );
        }
    }
}
