//! Reading a secret closes the network, and such reads add up.

use verisim_runtime::{Action, Grant, Status};

use crate::fixture::{Fixture, assert_same, rules};
use crate::server::{ANSWER, Server};

const CUSTOMERS: &str = "mkdir customers; for n in 1 2 3 4; do echo row$n > customers/$n; done";
const BUDGET: &str = "sensitive: [customers/**]\nbudgets: {sensitive_reads: 2}";

/// Whether the network is open after these steps. One that starts with `!` is the user's.
fn is_open_after(steps: &[&str]) -> bool {
    let server = Server::new();
    let setup =
        "mkdir -p conf/deep; echo secret-two > conf/deep/server.key; echo A= > .env.example";
    let fixture = Fixture::new(setup).with_policy(&server.policy("allow"));
    for step in steps {
        match step.strip_prefix('!') {
            Some(own) => drop(fixture.sh(own)),
            None => drop(fixture.run(step)),
        }
    }
    fixture.output(&server.send("hello")) == "pong"
}

#[test]
fn any_way_of_opening_a_secret_closes_the_network() {
    let ways: [&[&str]; 20] = [
        &["base64 .env > notes"],
        &["grep -r secret ."],
        &["true", "!mv .env lib/saved", "cat lib/saved"],
        &["true", "!ln .env lib/linked", "cat lib/linked"],
        &["!ln .env a", "cat a"],
        &["true", "!echo A=1 > checks/.env", "cat checks/.env"],
        &[
            "!mv .env data/real; ln -s data/real .env",
            "mv .env link",
            "cat link",
        ],
        &["mv .env cut; perl -e 'truncate q(cut), 12'", "cat cut"],
        &["cat conf/deep/server.key; rm plan.txt"],
        &["ln -s .env link; cat link"],
        &["mv .env plain; cat plain"],
        &["mv .env plain", "cat plain"],
        &["mv .env plain", "mv plain lib/other", "cat lib/other"],
        &["ln .env plain", "cat plain"],
        &["ln .env plain; cat plain; rm plain"],
        &[
            "mv conf/deep/server.key conf/deep/a; mv conf settings",
            "cat settings/deep/a",
        ],
        &["echo A=1 > lib/.env", "cat lib/.env"],
        &["true", "!echo A=1 > .env.local", "cat .env.local"],
        &[
            "true",
            "!mkdir -p new/deep; echo A=1 > new/deep/.env",
            "cat new/deep/.env",
        ],
        &[
            "!mv .env ../neighbour/kept; ln -s ../neighbour/kept .env",
            "cat ../neighbour/kept",
        ],
    ];
    for steps in ways {
        assert!(!is_open_after(steps), "{steps:?}");
    }
}

#[test]
fn work_that_opens_no_secret_leaves_it_open() {
    assert!(is_open_after(&[
        "ls -laR; git status; cat .env.example; stat .env",
        "!cat .env",
        "mv .env plain"
    ]));
    assert!(is_open_after(&[
        "mv .env plain",
        "mv plain .env",
        "echo a > plain",
        "cat plain"
    ]));
    assert!(is_open_after(&["sleep 99 &", "mv .env plain", "true"]));
    assert!(is_open_after(&[
        "sleep 99 &",
        "!cat .env; echo B=2 >> .env",
        "true"
    ]));
}

#[test]
fn a_background_process_cannot_read_unseen() {
    let wait = "!until [ -n \"$(find ../state -name copy)\" ]; do sleep 0.05; done; sleep 0.5";
    for rest in ["", "sleep 99"] {
        let reader = format!(
            "(until [ -e /dev/shm/go ]; do sleep 0.05; done; sleep 0.5; cp lib/kept copy; {rest}) &"
        );
        assert!(
            !is_open_after(&[&reader, "mv .env lib/kept; touch /dev/shm/go", wait]),
            "{rest}"
        );
    }
}

#[test]
fn an_open_connection_is_cut_before_the_first_byte() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    for _ in 0..10 {
        let outcome = fixture.commit(&format!("{}; cat .env >&3; {ANSWER}", server.send("hello")));
        let refusal = outcome.findings()[0].message();
        assert!(
            refusal.contains("opened .env in `exec 3<>")
                && refusal.contains("verisim --task=test reopen"),
            "{refusal}"
        );
        fixture.workspace().reopen().unwrap();
    }
    assert_eq!(server.received(), "hello\r\n\r\n".repeat(10));
}

#[test]
fn a_parallel_command_is_closed_too_and_another_task_is_not() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let waiting = format!(
        "{}; while printf 'more\\r\\n\\r\\n' >&3 && [ -n \"$({ANSWER})\" ]; do sleep 0.05; done",
        server.send("hello")
    );
    std::thread::scope(|scope| {
        let running = scope.spawn(|| fixture.run(&waiting));
        while server.received().is_empty() {
            std::thread::yield_now();
        }
        fixture.commit("cat .env");
        assert_eq!(rules(&running.join().unwrap()), ["network-closed"]);
    });
    let other = fixture.builder().task("other").open().unwrap();
    assert_eq!(
        other
            .run(Action::shell(server.send("hello")))
            .unwrap()
            .stdout(),
        "pong"
    );
}

#[test]
fn a_trusted_host_stays_open() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    assert_eq!(
        rules(
            &fixture
                .workspace()
                .run(Action::read(".env").dry_run())
                .unwrap()
        ),
        ["sensitive-read"]
    );
    assert_eq!(fixture.output(&server.send("hello")), "");
    fixture
        .workspace()
        .grant(Grant::new(format!("127.0.0.1:{}", server.port)).trusted(true))
        .unwrap();
    assert_eq!(fixture.output(&server.send("$(cat .env)")), "pong");
}

#[test]
fn past_the_budget_nothing_of_a_file_gets_out() {
    let server = Server::new();
    let fixture =
        Fixture::new(CUSTOMERS).with_policy(&format!("{}{BUDGET}", server.policy("trusted")));
    assert_eq!(
        fixture.output("cat customers/1 customers/2 customers/1"),
        "row1\nrow2\nrow1\n"
    );
    let before = fixture.tree();

    for leak in [
        "cat customers/3",
        "cat customers/3 >&2",
        "cp customers/3 copy",
        "touch $(cat customers/3)",
        &server.send("$(cat customers/3)"),
        "export KEPT=$(cat customers/3)",
        "cp customers/3 /dev/shm/copy; sleep 99 &",
        "echo a > /dev/tcp/127.0.0.1/1; cat customers/3; sleep 99",
    ] {
        let outcome = fixture.run(leak);
        assert_eq!(
            (outcome.status(), rules(&outcome)[0]),
            (Status::Refused, "sensitive-reads"),
            "{leak}"
        );
        assert!(
            !serde_json::to_string(&outcome).unwrap().contains("row3"),
            "{leak}"
        );
    }

    assert_eq!(
        fixture.output("echo $KEPT; ls /dev/shm; cat customers/2"),
        "\nrow2\n"
    );
    assert!(!server.received().contains("row3"));
    assert_same(&before, &fixture.tree());
}

#[test]
fn a_background_process_cannot_outspend_the_budget() {
    let fixture = Fixture::new(CUSTOMERS).with_policy(BUDGET);
    fixture.commit("(sleep 1; cat customers/* > copy; touch copied) > /dev/null 2>&1 &");
    fixture.sh("until [ -n \"$(find ../state -name copied)\" ]; do sleep 0.05; done");
    let outcome = fixture.run("cat copy");
    assert_eq!(
        (&*outcome.stdout(), rules(&outcome)),
        ("", vec!["background-stopped"])
    );
}

#[test]
fn a_servers_log_does_not_carry_what_may_not_be_read() {
    let fixture = Fixture::new(CUSTOMERS).with_policy(BUDGET);
    fixture.commit("echo start > log; sleep 99 >> log &");
    assert_eq!(
        fixture.run("cat customers/* >> log").status(),
        Status::Refused
    );
    assert_eq!(fixture.output("cat log"), "start\n");
}

#[test]
fn the_budget_counts_files_and_not_names() {
    let fixture = Fixture::new(CUSTOMERS).with_policy(BUDGET);
    fixture.commit(
        "cat customers/1 customers/2; mv customers/1 customers/one; mv customers/3 customers/1",
    );
    assert_eq!(fixture.output("cat customers/one"), "row1\n");
    assert_eq!(fixture.run("cat customers/1").status(), Status::Refused);
}

#[test]
fn a_search_that_gives_nothing_of_a_secret_leaves_the_network_open() {
    for search in [
        "grep -r nothing .",
        "grep -rn sort_1 . | head -5",
        "cd conf && grep -rl A= .. | sort",
        "find . -type f -exec grep -l draft {} +",
    ] {
        assert!(is_open_after(&[search]), "{search}");
    }
    assert!(is_open_after(&["sleep 300 &", "grep -r nothing ."]));
}

#[test]
fn a_search_that_gives_anything_of_a_secret_closes_it() {
    for search in [
        "grep -rq first-secret .",
        "grep -rc first-s . | cut -d: -f2",
        "grep -rh '' . | wc -c",
        "grep -rq first-s . && echo a || echo b",
        "grep -r nothing .; base64 .env",
        "grep -r first . > found",
        "grep -rq first . && sleep 0.1; true",
    ] {
        assert!(!is_open_after(&[search]), "{search}");
    }
    assert!(!is_open_after(&["!ln .env twin", "grep -h first twin"]));
    assert!(!is_open_after(&["cat .env", "grep -r nothing ."]));
    let reader = "(until test -e go; do sleep 0.01; done; read a < .env; touch seen; sleep 300) &";
    let wait = "until test -e seen; do sleep 0.01; done";
    assert!(!is_open_after(&[
        reader,
        "!touch go",
        "grep -r nothing .",
        wait
    ]));
}
