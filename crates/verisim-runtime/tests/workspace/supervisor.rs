//! Between commands, background processes have their network and see what is edited outside.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use verisim_runtime::ActionKind;

use crate::fixture::{Fixture, eventually};
use crate::server::Server;

/// A project whose commands may reach the listener, and its port.
fn with_listener(setup: &str) -> (Fixture, TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let fixture =
        Fixture::new(setup).with_policy(&format!("network: {{allow: ['127.0.0.1:{port}']}}"));
    (fixture, listener, port)
}

fn accept(listener: &TcpListener) -> BufReader<TcpStream> {
    listener.set_nonblocking(true).unwrap();
    let accepted = std::cell::OnceCell::new();
    eventually(|| {
        listener
            .accept()
            .is_ok_and(|(stream, _)| accepted.set(stream).is_ok())
    });
    let stream = accepted.into_inner().unwrap();
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(10)))
        .unwrap();
    BufReader::new(stream)
}

fn line(stream: &mut BufReader<TcpStream>) -> String {
    let mut line = String::new();
    stream.read_line(&mut line).unwrap();
    line
}

#[test]
fn a_background_process_connects_between_commands_and_that_is_on_record() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    fixture.commit(&format!(
        "(until test -e go; do sleep 0.01; done; {}) &",
        server.send("late")
    ));
    fixture.sh("touch go");
    eventually(|| server.received().contains("late"));

    fixture.workspace().end().unwrap();
    let history = fixture.workspace().history(9).unwrap();
    let record = history
        .iter()
        .find(|record| record.action() == ActionKind::Background)
        .unwrap();
    assert!(record.effects()[0].connection().is_some());
}

#[test]
fn a_secret_that_it_has_read_closes_that_network() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let send = server.send("$(cat .env)");
    fixture.commit(&format!(
        "(until test -e go; do sleep 0.01; done; ({send}); touch tried; sleep 300) &"
    ));
    fixture.sh("touch go");
    eventually(|| fixture.output("ls").contains("tried"));
    assert_eq!(server.received(), "");
}

#[test]
fn a_connection_outlives_the_command_that_opened_it_with_no_byte_lost() {
    let through_proxy = "exec 3<> /dev/tcp/127.0.0.1/${http_proxy##*:}
        printf 'CONNECT 127.0.0.1:PORT HTTP/1.1\\r\\n\\r\\n' >&3; read <&3; read <&3";
    for connect in ["exec 3<> /dev/tcp/127.0.0.1/PORT", through_proxy] {
        for earlier in ["true", "sleep 300 &"] {
            let (fixture, listener, port) = with_listener("");
            fixture.commit(earlier);
            let connect = connect.replace("PORT", &port.to_string());
            let count =
                "until test -e go; do sleep 0.01; done; head -c 20000000 <&3 | tr -d x | wc -c >&3";
            std::thread::scope(|scope| {
                let server = scope.spawn(|| {
                    let mut stream = accept(&listener);
                    let text = "xxxxxxxxxy".repeat(2_000_000);
                    stream.get_mut().write_all(text.as_bytes()).unwrap();
                    line(&mut stream)
                });
                fixture.commit(&format!("{connect}\n({count}) & sleep 0.3"));
                fixture.commit("touch go");
                assert_eq!(server.join().unwrap(), "2000000\n", "{connect} {earlier}");
            });
        }
    }
}

#[test]
fn a_connection_of_a_held_command_ends_with_it() {
    let (fixture, listener, port) = with_listener("");
    let held = fixture.run(&format!(
        "exec 3<> /dev/tcp/127.0.0.1/{port}; sleep 300 & rm plan.txt"
    ));
    assert!(!held.committed());
    assert_eq!(accept(&listener).read(&mut [0]).unwrap(), 0);
}

/// Reports each change in `lib` with what the file then holds, and watches `lib/sort.c` by itself too.
const WATCHER: &str = r#"$| = 1; ($init, $add) = $ARGV[0] eq 'x86_64' ? (294, 254) : (26, 27);
$queue = syscall $init, 0; open Q, '<&=', $queue; syscall $add, $queue, $_, 0x38a for my @paths = ('lib', 'lib/sort.c');
mkdir 'up';
while (sysread Q, $events, 65536) { while ($events) {
    ($watch, $mask, $name, $events) = unpack 'i I x4 I/Z a*', $events;
    $file = $name ? "lib/$name" : 'lib/sort.c'; $text = open(F, $file) ? <F> // "\n" : "gone\n";
    print $watch == 1 ? $name : 'itself', $mask & 0x100 ? ' made' : '', " $text" } }"#;

#[test]
fn a_watcher_is_told_of_each_edit_from_outside_and_reads_the_new_content() {
    let (fixture, listener, port) = with_listener("");
    std::fs::write(fixture.path("watch.pl"), WATCHER).unwrap();
    let start = format!(
        "perl watch.pl $(uname -m) > /dev/tcp/127.0.0.1/{port} & until test -d up; do sleep 0.01; done"
    );
    fixture.commit(&start);
    let mut reports = accept(&listener);
    for (edit, wanted) in [
        ("echo 1 > lib/print.c", "print.c 1\n"),
        ("echo 2 > new; mv new lib/sort.c", "itself 2\n"),
        ("echo 3 > new; mv new lib/sort.c", "itself 3\n"),
        ("echo 4 > new; mv new lib/new.c", "new.c made 4\n"),
        ("rm lib/parse.c", "parse.c gone\n"),
        ("echo 5 > lib/parse.c", "parse.c 5\n"),
    ] {
        fixture.sh(edit);
        assert!(
            reports
                .by_ref()
                .lines()
                .map_while(Result::ok)
                .any(|line| line == wanted.trim_end()),
            "{edit}"
        );
    }

    // None of that is taken for the watcher's own work.
    let before = fixture.tree();
    assert!(fixture.workspace().end().unwrap().is_none());
    crate::fixture::assert_same(&before, &fixture.tree());
}

#[test]
fn tail_follows_a_log_of_the_users() {
    for beside in ["true", "perl watch.pl $(uname -m) > /dev/null"] {
        let (fixture, listener, port) = with_listener("echo first > run.log");
        std::fs::write(fixture.path("watch.pl"), WATCHER).unwrap();
        fixture.commit(&format!(
            "{beside} & tail -s 0.1 -F run.log > /dev/tcp/127.0.0.1/{port} 2>&1 &"
        ));
        let mut lines = accept(&listener);
        assert_eq!(line(&mut lines), "first\n");
        for text in ["second", "third"] {
            fixture.sh(&format!("echo {text} >> run.log"));
            assert_eq!(line(&mut lines).trim_end(), text);
        }
        fixture.sh("mv run.log run.1; echo 'longer than all the lines before' > run.log");
        let mut lines = lines.lines().map_while(Result::ok);
        assert!(
            lines.any(|line| line == "longer than all the lines before"),
            "{beside}"
        );
        assert_eq!(fixture.output("cat run.1"), "first\nsecond\nthird\n");
        fixture.commit("echo last >> run.1");
        assert_eq!(fixture.read("run.1"), "first\nsecond\nthird\nlast\n");
    }
}

#[test]
fn a_process_may_rewrite_the_file_that_it_has_seen_edited() {
    let (fixture, listener, port) = with_listener("");
    let format = "until grep -qs users note; do sleep 0.01; done; echo formatted >> note";
    fixture.commit(&format!(
        "echo agents > note; ({format}; echo > /dev/tcp/127.0.0.1/{port}; sleep 300) &"
    ));
    fixture.sh("echo users > new; mv new note");
    accept(&listener);
    assert_eq!(fixture.commit("true").findings().len(), 0);
    assert_eq!(fixture.read("note"), "users\nformatted\n");
}

#[test]
fn a_hidden_file_that_appears_later_closes_that_network() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let send = server.send("$(cat ~/.netrc)");
    fixture.commit(&format!(
        "(until test -e go; do sleep 0.01; done; ({send}); touch tried) &"
    ));
    fixture.sh("echo password > ~/.netrc; touch go");
    eventually(|| {
        fixture
            .direct("ls ../state/tasks/*/stage/*/tried")
            .status
            .success()
    });
    assert_eq!(server.received(), "");
}

#[test]
fn a_watcher_is_told_of_edits_in_a_directory_that_the_agent_has_made() {
    let (fixture, listener, port) = with_listener("git rm -rqf lib");
    std::fs::write(fixture.path("watch.pl"), WATCHER).unwrap();
    let start = format!(
        "perl watch.pl $(uname -m) > /dev/tcp/127.0.0.1/{port} & until test -d up; do sleep 0.01; done"
    );
    fixture.commit(&format!("mkdir lib; echo 0 > lib/sort.c; {start}"));
    let mut reports = accept(&listener).lines().map_while(Result::ok);
    fixture.commit("echo 1 > lib/sort.c");
    assert!(reports.any(|line| line == "sort.c 1"));
    fixture.sh("echo 2 > lib/new.c");
    assert!(reports.any(|line| line == "new.c 2"));
    fixture.sh("mkdir lib/more; echo 3 > lib/more/a");
    assert!(reports.any(|line| line.starts_with("more made")));
    assert_eq!(fixture.output("cat lib/more/a"), "3\n");
}
