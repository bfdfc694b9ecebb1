//! Background processes serve the next command, and write nothing unjudged.

use std::time::Duration;

use verisim_runtime::{Action, ActionKind, Status};

use crate::fixture::{Fixture, eventually, rules};

/// Answers each connection with the file that it names, and logs the name.
const SERVER: &str = r#"perl -MIO::Socket -e '$| = 1; $s = IO::Socket::INET->new(LocalAddr => q(127.0.0.1:7000), Listen => 5); print qq(up\n);
while ($c = $s->accept) { chomp($n = <$c>); print qq($n\n); if (open my $f, q(<), $n) { print {$c} <$f> } close $c }' > server.log &
until grep -qs up server.log; do sleep 0.01; done"#;

fn ask(fixture: &Fixture, name: &str) -> String {
    fixture.output(&format!(
        "exec 3<> /dev/tcp/127.0.0.1/7000 && echo {name} >&3 && cat <&3"
    ))
}

/// Whether a process of this fixture is alive on the host. Each has the fixture's home in its environment.
fn anything_runs(fixture: &Fixture) -> bool {
    let home = format!(
        "HOME={}",
        fixture.path("../home").canonicalize().unwrap().display()
    );
    let environments = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter_map(|process| std::fs::read(process.path().join("environ")).ok());
    environments
        .into_iter()
        .any(|bytes| String::from_utf8_lossy(&bytes).contains(&home))
}

#[test]
fn a_server_answers_sees_later_commits_and_its_log_can_be_read() {
    let fixture = Fixture::new("");
    fixture.commit(SERVER);
    assert_eq!(ask(&fixture, "README"), "A small library.\n");
    assert_eq!(ask(&fixture, "new"), "");
    fixture.commit("echo agent > new; echo changed > README");
    assert_eq!(
        ask(&fixture, "new") + &ask(&fixture, "README"),
        "agent\nchanged\n"
    );
    assert_eq!(
        fixture.output("cat server.log"),
        "up\nREADME\nnew\nnew\nREADME\n"
    );
    assert_eq!(fixture.read("server.log"), "up\nREADME\nnew\nnew\nREADME\n");
}

#[test]
fn the_users_edits_and_undos_show_in_the_shared_stage() {
    let fixture = Fixture::new("");
    fixture
        .commit("mkdir app; cd app; echo 1 > a; echo 1 > b; exec 3< ../README; sleep 300 & cd ..");
    fixture.output("cat README late lib/sort.c; rm checks/run.sh");
    fixture.sh(
        "echo user | tee new late app/a app/c checks/run.sh; mv new README; rm app/b lib/sort.c",
    );
    assert_eq!(
        fixture.output("cat README late app/* checks/*; ls lib"),
        "user\n".repeat(5) + "parse.c\nprint.c\n"
    );

    fixture.commit("echo agent >> README; echo agent > app/d");
    fixture.commit("rm app/d");
    assert_eq!(fixture.sh("cat README; ls app"), "user\nagent\na\nc\n");
    fixture.workspace().undo_last().unwrap();
    assert_eq!(fixture.output("cat app/d"), "agent\n");
}

#[test]
fn a_refused_or_timed_out_command_leaves_no_trace_and_the_server_lives() {
    let fixture = Fixture::new("");
    fixture.commit(SERVER);
    let listing = "find . -name .git -prune -o -name server.log -o -printf '%p %m %y\n' | sort; cat lib/* data/*";
    let before = fixture.output(listing);
    assert_eq!(
        fixture
            .run("rm -r lib data; mkdir lib; chmod 700 checks; touch junk; sleep 300 &")
            .status(),
        Status::Held
    );
    let slow = Action::shell("mv checks c; echo half >> README; sleep 300")
        .timeout(Duration::from_millis(500));
    assert_eq!(
        fixture.workspace().run(slow).unwrap().status(),
        Status::TimedOut
    );

    assert_eq!(fixture.output(listing), before);
    assert_eq!(fixture.output("grep -l ^sleep /proc/*/comm; true"), "");
    assert_eq!(ask(&fixture, "README"), "A small library.\n");
    assert_eq!(fixture.read("server.log"), "up\nREADME\n");
}

#[test]
fn a_late_write_through_an_open_descriptor_is_judged() {
    let fixture = Fixture::new("");
    fixture.commit("git config a.b c; exec 3>> .git/config; (until test -e go; do sleep 0.01; done; echo '[core] pager = x' >&3) &");
    // The process sees the new file only once the stage has been refreshed.
    fixture.sh("touch go");
    fixture.run("true");
    eventually(|| !anything_runs(&fixture));
    let next = fixture.commit("true");
    assert!(!fixture.read(".git/config").contains("pager"));
    let history = fixture.workspace().history(9).unwrap();
    assert!(
        history.iter().any(|record| record.status() == Status::Held),
        "{:?}",
        rules(&next)
    );
}

#[test]
fn what_a_finished_job_wrote_commits_before_the_next_command() {
    let fixture = Fixture::bare();
    fixture.commit("(sleep 0.5; echo done > result) &");
    eventually(|| !anything_runs(&fixture));
    assert!(!fixture.path("result").exists());
    assert_eq!(fixture.output("cat result"), "done\n");
    assert_eq!(
        fixture.workspace().history(9).unwrap()[1].action(),
        ActionKind::Background
    );
}

#[test]
fn a_later_command_can_kill_an_earlier_process() {
    let fixture = Fixture::bare();
    fixture.commit("sleep 300 & echo $! > pid");
    fixture.commit("kill $(cat pid)");
    eventually(|| !anything_runs(&fixture));
}

#[test]
fn ending_the_task_or_leaving_it_idle_leaves_nothing_behind() {
    let fixture = Fixture::bare();
    fixture.commit("setsid sleep 300 &");
    assert!(anything_runs(&fixture));
    fixture.workspace().end().unwrap();
    assert!(!anything_runs(&fixture));
    assert_eq!(
        (
            fixture.state_entries("tasks"),
            fixture.state_entries("stages")
        ),
        (0, 0)
    );

    let fixture = fixture.with_policy("limits: {idle_seconds: 1}");
    fixture.commit("sleep 300 &");
    eventually(|| !anything_runs(&fixture));
    assert_eq!(fixture.workspace().gc().unwrap().stages(), 1);
}

#[test]
fn a_file_that_becomes_hidden_stops_the_processes_that_could_read_it() {
    let fixture = Fixture::bare().with_policy("hidden: [key]");
    fixture.commit("sleep 300 &");
    fixture.sh("echo secret > key");
    let outcome = fixture.commit("cat key");
    assert_eq!(
        (outcome.stdout().as_ref(), rules(&outcome)),
        ("", vec!["background-stopped"])
    );
}

#[test]
fn a_workspace_directly_under_home_is_not_taken_for_deleted() {
    let fixture = Fixture::bare();
    fixture.sh("mkdir ~/project");
    let builder = verisim_runtime::Workspace::builder(fixture.path("../home/project"))
        .state_directory(&fixture.state);
    let workspace = builder
        .environment(fixture.variables.clone())
        .open()
        .unwrap();
    for script in ["echo a > a; sleep 300 &", "true"] {
        assert!(workspace.run(Action::shell(script)).unwrap().committed());
    }
    assert!(workspace.end().unwrap().is_none());
    assert_eq!(fixture.read("../home/project/a"), "a\n");
}

#[test]
fn a_refused_write_that_keeps_size_and_time_never_commits_later() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    fixture.commit("sleep 300 &");
    assert_eq!(
        fixture
            .run(
                "cp -p lib/print.c a; sed s/print/PRINT/ a > lib/print.c; touch -r a lib/print.c; rm plan.txt"
            )
            .status(),
        Status::Held
    );
    fixture.workspace().end().unwrap();
    crate::fixture::assert_same(&before, &fixture.tree());
}

#[test]
fn a_servers_log_neither_blocks_an_approval_nor_is_wound_back() {
    let fixture = Fixture::new("");
    fixture.commit(SERVER);
    let held =
        fixture.run("exec 3<> /dev/tcp/127.0.0.1/7000; echo first >&3; cat <&3; rm plan.txt");
    ask(&fixture, "second");
    assert!(fixture.workspace().approve(held.id()).unwrap().committed());
    assert_eq!(fixture.read("server.log"), "up\nfirst\nsecond\n");
}

#[test]
fn a_directory_that_the_user_rebuilds_under_a_server_is_seen_anew() {
    let fixture = Fixture::new("");
    fixture.commit("(cd dist; exec sleep 300) &");
    fixture.sh("rm -r dist; mkdir dist; echo new > dist/page");
    assert_eq!(fixture.output("cat dist/*"), "new\n");
}

#[test]
fn an_undo_that_turns_a_directory_back_into_a_file_stands() {
    let fixture = Fixture::new("");
    fixture.commit("sleep 300 &");
    fixture.commit("rm README; mkdir README; touch README/a");
    fixture.workspace().undo_last().unwrap();
    assert_eq!(
        fixture.output("cat README; grep -l ^sleep /proc/*/comm | wc -l"),
        "A small library.\n1\n"
    );
}
