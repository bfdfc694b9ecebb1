//! On a stage that is shared with background processes, each command answers for its own writes.

use std::time::Duration;

use verisim_runtime::{Action, ActionKind, Outcome, Status};

use crate::fixture::{Fixture, assert_same, rules};

/// Runs each line that it is sent, and then answers.
const WORKER: &str = r#"perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalAddr => q(127.0.0.1:7000), Listen => 5); mkdir q(up);
while ($c = $s->accept) { system scalar <$c>; close $c }' > /dev/null &
until test -d up; do sleep 0.01; done"#;

fn with_worker(setup: &str) -> Fixture {
    let fixture = Fixture::new(setup);
    fixture.commit(WORKER);
    fixture
}

/// A script that has the worker run `job`.
fn order(job: &str) -> String {
    format!("{{ cat <<'END' >&3\n{job}\nEND\ncat <&3; }} 3<> /dev/tcp/127.0.0.1/7000")
}

fn paths(outcome: &Outcome) -> Vec<&str> {
    outcome
        .effects()
        .iter()
        .map(|effect| effect.path())
        .collect()
}

#[test]
fn what_a_job_wrote_outlives_a_command_that_is_held_or_times_out() {
    let fixture = with_worker("");
    let held = fixture.run(&format!(
        "mkdir out; touch out/mine; {}; rm plan.txt",
        order("echo 1 > out/first")
    ));
    assert_eq!(paths(&held), ["out/mine", "plan.txt"]);

    let waiting = format!(
        "{}; touch mine; sleep 300",
        order("echo 2 > second; mv README READ")
    );
    let slow = fixture
        .workspace()
        .run(Action::shell(waiting).timeout(Duration::from_secs(2)));
    assert_eq!(slow.unwrap().status(), Status::TimedOut);
    let look = "cat out/* second READ; ls mine plan.txt 2> /dev/null; true";
    assert_eq!(fixture.sh(look), "1\n2\nA small library.\nplan.txt\n");
    assert_eq!(fixture.output(look), fixture.sh(look));
}

#[test]
fn a_jobs_writes_are_a_change_of_their_own_and_are_judged() {
    let fixture = with_worker("");
    let outcome = fixture.commit(&format!("{}; touch mine", order("touch its")));
    assert_eq!(paths(&outcome), ["mine"]);
    assert_eq!(
        fixture.workspace().history(2).unwrap()[1].action(),
        ActionKind::Background
    );

    let outcome = fixture.commit(&order("rm plan.txt"));
    assert_eq!(rules(&outcome), ["background-stopped"]);
    assert!(fixture.path("plan.txt").exists());
}

#[test]
fn every_kind_of_write_of_a_held_command_is_taken_back() {
    let fixture = with_worker("ln -s lib/sort.c link; mkdir empty");
    let before = fixture.tree();
    let writes = "echo a >> link; mv checks moved; rmdir empty; mkdir -p a/b; ln -s a s; ln README h; mkfifo f
        chmod 700 lib; touch -d @5 .gitignore; truncate -s 3 dist/all.js; cp -p lib/print.c copy; git add -A
        (cd data; echo a > inner); perl -MIO::Socket -e 'IO::Socket::UNIX->new(Local => q(socket), Listen => 1)'
        perl -e 'open F, q(lib/parse.c); chmod 0600, *F'; echo a > ~/.cache; rm plan.txt; git rm -qf --cached plan.txt";
    assert!(!fixture.run(writes).committed());
    fixture.commit("true");
    fixture.workspace().end().unwrap();
    assert_same(&before, &fixture.tree());
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_database_that_a_server_opens_for_each_request_is_not_wound_back() {
    for mode in ["delete", "wal"] {
        let fixture = with_worker(&format!(
            "sqlite3 app.db 'pragma journal_mode = {mode}; create table t(x)'"
        ));
        let insert = order("sqlite3 app.db 'insert into t values (1)'");
        fixture.commit(&insert);
        let held = fixture.run(&format!(
            "{insert}; sqlite3 app.db 'select * from t'; rm plan.txt"
        ));
        assert_eq!(held.status(), Status::Held);
        assert_eq!(
            fixture.sh("sqlite3 app.db 'select count(*) from t'"),
            "2\n",
            "{mode}"
        );
    }
}

#[test]
fn commands_run_side_by_side_and_each_commits_or_is_held_by_itself() {
    for (slow_end, quick_end) in [("", ""), ("rm plan.txt", ""), ("", "rm plan.txt")] {
        let fixture = with_worker("");
        let quick = || {
            let script = format!(
                "cat out/slow; echo 2 > out/quick; {}; {quick_end}",
                order("touch its")
            );
            let outcome = fixture.run(&script);
            assert_eq!(
                (outcome.stdout().as_ref(), outcome.committed()),
                ("1\n", quick_end.is_empty())
            );
            assert_eq!(
                fixture.sh("ls out/slow lib/sort.c checks/run.sh 2> /dev/null; true"),
                "checks/run.sh\nlib/sort.c\n"
            );
        };
        let before = "mkdir out; echo 1 > out/slow; rm lib/sort.c; mv checks moved";
        let slow = fixture.overlapping(
            "test",
            before,
            quick,
            &format!("echo 1 >> out/slow; {slow_end}"),
        );
        assert_eq!(
            slow.committed(),
            slow_end.is_empty(),
            "{:?}",
            slow.findings()
        );

        let look = "for name in its out/quick out/slow lib/sort.c moved/run.sh; do test -e $name; printf $?; done";
        let wanted = match (slow_end, quick_end) {
            ("", "") => "00010",
            ("", _) => "01010",
            _ => "00101",
        };
        assert_eq!(fixture.sh(look), wanted);
        assert_eq!(fixture.output(look), wanted);
    }
}

#[test]
fn a_time_out_kills_that_commands_processes_alone() {
    let fixture = with_worker("");
    let other = || {
        let slow =
            Action::shell("setsid sleep 301 & sleep 301").timeout(Duration::from_millis(300));
        assert_eq!(
            fixture.workspace().run(slow).unwrap().status(),
            Status::TimedOut
        );
    };
    let sleepers = "cat /proc/*/cmdline | tr '\\0' ' ' | grep -o 'sleep 30[0-9]' | grep -v 300";
    let outcome = fixture.overlapping("test", "sleep $((302)) &", other, sleepers);
    assert_eq!(outcome.stdout(), "sleep 302\n");
}

#[test]
fn a_command_that_is_running_as_the_task_ends_commits_nothing() {
    let fixture = with_worker("");
    let before = format!("touch half; {}", order("touch its"));
    let end = || drop(fixture.workspace().end().unwrap());
    let outcome = fixture.overlapping("test", &before, end, "");
    assert_eq!(outcome.status(), Status::Interrupted);
    assert_eq!(fixture.sh("ls half its 2> /dev/null; true"), "its\n");
}

#[test]
fn what_a_stopped_command_has_only_looked_at_or_made_room_for_stays_the_jobs() {
    let commit = "git add plan.txt; git commit -qm jobs";
    for (own, job, look, wanted) in [
        (
            "touch result",
            "echo done >> result",
            "cat result",
            "done\n",
        ),
        ("rm README", "echo done > README", "cat README", "done\n"),
        (
            "mv dist old; mkdir dist",
            "echo done > dist/new",
            "ls dist",
            "all.js\nnew\n",
        ),
        (
            "touch lib/*; GIT_OPTIONAL_LOCKS=1 git status",
            commit,
            "git log -1 --format=%s; git status -s",
            "jobs\n M lib/parse.c\n",
        ),
    ] {
        let fixture = with_worker("");
        let held = fixture.run(&format!("{own}; {}; rm data/live.db", order(job)));
        assert_eq!(held.status(), Status::Held);
        assert_eq!(fixture.sh(look), wanted, "{own}");
        assert_eq!(
            rules(&held).contains(&"background-writes"),
            job != commit,
            "{own}"
        );
    }
}

#[test]
fn a_held_write_is_taken_back_by_whatever_name_it_was_made() {
    let fixture = with_worker("ln -s dist/report dangling");
    fixture.commit("ln README twin");
    let before = fixture.tree();
    let writes =
        "echo a >> README; echo a > dangling; echo a >> /dev/fd/3; echo a > /proc/self/cwd/new";
    let held = fixture.run(&format!("exec 3< lib/sort.c; {writes}; rm plan.txt"));
    assert_eq!(rules(&held), ["unsaved-work"]);
    fixture.workspace().end().unwrap();
    assert_same(&before, &fixture.tree());
}

#[test]
fn the_users_tidying_and_commits_do_not_stop_a_server() {
    for (job, users) in [
        ("echo line >> dev.log", ": > dev.log"),
        ("echo more >> dist/all.js; touch dist/more", "rm -r dist"),
        (
            "touch lib/*; GIT_OPTIONAL_LOCKS=1 git status",
            "git add plan.txt; git commit -qm users",
        ),
    ] {
        let fixture = with_worker("echo first > dev.log");
        fixture.commit(&order("echo first > dist/all.js"));
        let outcome = fixture.overlapping("test", &order(job), || drop(fixture.sh(users)), "");
        assert_eq!(rules(&outcome), [""; 0], "{users}");
        assert_eq!(rules(&fixture.commit(&order("true"))), [""; 0]);
    }
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn the_users_queries_of_a_servers_database_cost_it_no_row() {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Command, Stdio};

    let fixture = Fixture::new("sqlite3 app.db 'pragma journal_mode = wal; create table t(x)'");
    fixture.commit(
        "mkfifo /dev/shm/in /dev/shm/out; sqlite3 app.db <> /dev/shm/in 1<> /dev/shm/out &",
    );
    let insert = "echo 'insert into t values (1); select count(*) from t;' > /dev/shm/in; head -1 /dev/shm/out";
    let insert = |wanted: &str| {
        let outcome = fixture.commit(insert);
        assert_eq!(
            (outcome.stdout().as_ref(), rules(&outcome)),
            (wanted, vec![])
        );
    };
    let count = "sqlite3 app.db 'select count(*) from t'";
    insert("1\n");
    assert_eq!(fixture.sh(count), "1\n");
    insert("2\n");

    let mut viewer = Command::new("sqlite3");
    viewer
        .arg(fixture.path("app.db"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut viewer = viewer.spawn().unwrap();
    writeln!(viewer.stdin.as_mut().unwrap(), "select count(*) from t;").unwrap();
    let seen = BufReader::new(viewer.stdout.as_mut().unwrap())
        .lines()
        .next();
    assert_eq!(seen.unwrap().unwrap(), "2");
    insert("3\n");
    insert("4\n");
    viewer.wait().unwrap();
    insert("5\n");
    fixture.workspace().end().unwrap();
    assert_eq!(fixture.sh(count), "5\n");
}
