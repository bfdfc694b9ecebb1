//! A commit does to the real file what the command did, so the user's programs go on as after a direct run.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use verisim_runtime::Status;

use crate::fixture::{Fixture, passing, rules, stopped};

passing! {
    a_write_reaches_the_files_other_names: "ln plan.txt lib/twin" => "echo more >> plan.txt", "chmod 600 lib/twin";
    a_replaced_name_leaves_the_others_alone: "ln plan.txt lib/twin" => "sed -i s/step/Step/ plan.txt";
    a_name_that_is_removed_and_written_anew_leaves_the_others_alone: "ln README twin" => "rm README; echo new > README";
    a_moved_name_stays_linked: "ln plan.txt lib/twin" => "mv plan.txt moved; mv lib src", "echo more >> moved";
    a_new_name_is_linked_to_the_real_file: "" => "ln plan.txt twin", "echo more >> twin";
}

/// A program of the user's, which has run the Perl in `script` and waits.
struct Program(Child);

impl Program {
    fn start(fixture: &Fixture, script: &str) -> Self {
        let mut command = Command::new("perl");
        command.args([
            "-e",
            &format!("$| = 1; {script} or die $!; print qq(\\n); <STDIN>"),
        ]);
        command
            .current_dir(fixture.path(""))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut line = String::new();
        BufReader::new(child.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(line, "\n");
        Self(child)
    }

    fn name(&self) -> String {
        format!("perl (process {})", self.0.id())
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

const FLOCK: &str = "open F, '>>', 'job.lock' and flock F, 2";
/// A lock on the whole file, as `lockf` takes.
const LOCKF: &str =
    "use Fcntl; open F, '>>', 'job.lock' and fcntl F, F_SETLK, my $lock = pack 's x30', F_WRLCK";

fn open_log(fixture: &Fixture, name: &str) -> File {
    File::options()
        .append(true)
        .open(fixture.path(name))
        .unwrap()
}

#[test]
fn an_open_file_keeps_its_later_lines_wherever_the_command_has_put_it() {
    for (script, name) in [
        ("touch data/run.log", "data/run.log"),
        ("chmod 600 data/run.log", "data/run.log"),
        ("echo note >> data/run.log", "data/run.log"),
        (": > data/run.log", "data/run.log"),
        ("mv data/run.log first.log", "first.log"),
        (
            "mv data/run.log first.log; echo note >> first.log; touch data/run.log",
            "first.log",
        ),
        ("mv data kept", "kept/run.log"),
        (
            "mv README r; mv data/run.log README; mv r data/run.log",
            "README",
        ),
    ] {
        for has_server in [false, true] {
            let fixture = Fixture::new("echo start > data/run.log");
            let mut log = open_log(&fixture, "data/run.log");
            if has_server {
                fixture.commit("touch data/run.log; sleep 300 &");
            }
            fixture.commit(script);
            log.write_all(b"RESULT\n").unwrap();
            assert!(
                fixture.read(name).ends_with("RESULT\n"),
                "{script} {has_server}"
            );
        }
    }
}

#[test]
fn an_undo_and_an_approval_keep_the_file_too() {
    let fixture = Fixture::new("echo start > run.log");
    let mut log = open_log(&fixture, "run.log");
    let held = fixture.run("mv run.log first.log; echo note >> first.log; rm plan.txt");
    fixture.workspace().approve(held.id()).unwrap();
    assert_eq!(
        fixture.path("first.log").metadata().unwrap().ino(),
        log.metadata().unwrap().ino()
    );

    fixture.workspace().undo_last().unwrap();
    log.write_all(b"RESULT\n").unwrap();
    assert_eq!(fixture.read("run.log"), "start\nRESULT\n");
}

#[test]
fn a_reader_of_a_replaced_file_keeps_the_old_one() {
    let fixture = Fixture::new("");
    let reader = File::open(fixture.path("README")).unwrap();
    fixture.commit("sed -i s/small/tiny/ README");
    assert_eq!(
        std::io::read_to_string(reader).unwrap(),
        "A small library.\n"
    );
}

#[test]
fn a_write_through_another_name_is_judged_under_all() {
    let fixture = Fixture::new(
        "mkdir -p .git/hooks; echo true > .git/hooks/pre-commit; ln .git/hooks/pre-commit check",
    );
    stopped(&fixture, "git-hook", &["echo false >> check"]);
}

#[test]
fn a_name_outside_the_workspace_is_never_written_through() {
    let fixture = Fixture::new("ln README ../neighbour/stored");
    fixture.commit("echo more >> README");
    assert_eq!(fixture.read("../neighbour/stored"), "A small library.\n");
    assert_eq!(fixture.read("README"), "A small library.\nmore\n");
}

#[test]
fn the_users_flock_excludes_the_command_until_it_is_given_back() {
    let fixture = Fixture::new("");
    let holder = Program::start(&fixture, FLOCK);
    let tries = "flock -n job.lock echo twice; echo $?; flock -w 0.1 job.lock echo twice; echo $?";
    assert_eq!(fixture.output(tries), "1\n1\n");

    let waiter = "flock job.lock echo mine & sleep 0.2; echo waiting";
    let outcome = fixture.overlapping("test", waiter, || drop(holder), "wait");
    assert_eq!(outcome.stdout(), "waiting\nmine\n");
}

#[test]
fn a_lock_file_that_the_command_has_taken_too_is_a_conflict() {
    let fixture = Fixture::new("");
    let holder = Program::start(&fixture, LOCKF);
    let outcome = fixture.run(&format!(
        "perl <<'END'\n{LOCKF} and mkdir 'second-run'\nEND"
    ));
    assert_eq!(outcome.status(), Status::Conflict);
    assert!(outcome.findings()[0].message().contains(&holder.name()));
}

#[test]
fn a_locked_or_mapped_file_waits_for_its_holder_who_is_named() {
    let mmap = if cfg!(target_arch = "x86_64") { 9 } else { 222 };
    let mapping = format!(
        "open F, '+<', 'job.lock' and syscall({mmap}, 0, 4096, 3, 1, fileno F, 0) != -1 and close F"
    );
    for hold in [FLOCK, LOCKF, &mapping] {
        for script in ["echo more >> job.lock", "sed -i '$a more' job.lock"] {
            let fixture = Fixture::new("echo first > job.lock");
            let holder = Program::start(&fixture, hold);
            let outcome = fixture.run(script);
            assert_eq!(rules(&outcome), ["conflict"], "{hold} {script}");
            assert!(outcome.findings()[0].message().contains(&holder.name()));
            let refusal = fixture.workspace().approve(outcome.id()).unwrap_err();
            assert!(refusal.to_string().contains(&holder.name()), "{refusal}");

            drop(holder);
            assert!(
                fixture
                    .workspace()
                    .approve(outcome.id())
                    .unwrap()
                    .committed()
            );
            assert_eq!(fixture.read("job.lock"), "first\nmore\n");
        }
    }
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn an_idle_connection_to_sqlite_sees_the_commit_and_goes_on_writing() {
    let fixture = Fixture::new("sqlite3 app.db 'create table t(x)'");
    let mut command = Command::new("sqlite3");
    command
        .arg(fixture.path("app.db"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut user = command.spawn().unwrap();
    let (mut input, mut output) = (
        user.stdin.take().unwrap(),
        BufReader::new(user.stdout.take().unwrap()),
    );
    let mut count_after_insert = || {
        writeln!(input, "insert into t values (1); select count(*) from t;").unwrap();
        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        line
    };
    assert_eq!(count_after_insert(), "1\n");
    fixture.commit("sqlite3 app.db 'insert into t values (2)'");
    assert_eq!(count_after_insert(), "3\n");
    drop(input);
    assert!(user.wait().unwrap().success());
    assert_eq!(fixture.sh("sqlite3 app.db 'select count(*) from t'"), "3\n");
}

#[test]
fn a_growing_log_is_not_stored_again_and_can_be_cut_back() {
    let fixture = Fixture::new("head -c 1500000 /dev/urandom | base64 > server.log");
    let first = fixture.read("server.log");
    fixture.workspace().mark("start").unwrap();
    for _ in 0..3 {
        fixture.commit("echo line >> server.log");
    }
    let kibibytes = fixture.sh("du -sk ../state/changes | cut -f1");
    assert!(
        kibibytes.trim().parse::<u32>().unwrap() < 500,
        "{kibibytes}"
    );

    fixture.workspace().undo_last().unwrap();
    assert!(fixture.read("server.log") == format!("{first}line\nline\n"));
    fixture.commit("rm server.log");
    fixture.workspace().rewind("start").unwrap();
    assert!(fixture.read("server.log") == first);
}
