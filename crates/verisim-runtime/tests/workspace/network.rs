//! A connection is judged before it leaves, and is an effect and an event.

use std::io::Read;
use std::net::{TcpListener, TcpStream};

use verisim_runtime::evidence::Log;
use verisim_runtime::{Action, ActionKind, ConnectionDecision, ErrorKind, Grant, Outcome};

use crate::fixture::{Fixture, rules};
use crate::server::Server;

fn connections(outcome: &Outcome) -> Vec<(ConnectionDecision, bool)> {
    let all = outcome
        .effects()
        .iter()
        .filter_map(|effect| effect.connection());
    all.map(|connection| (connection.decision(), connection.irreversible()))
        .collect()
}

#[test]
fn only_the_granted_port_answers_and_the_other_is_explained() {
    let (granted, other) = (Server::new(), Server::new());
    let fixture = Fixture::bare().with_policy(&granted.policy("allow"));

    let outcome = fixture.commit(&format!("touch a; {}", granted.send("hello")));
    let refused = fixture.commit(&format!(
        "{}; : 127.0.0.1:{}",
        other.send("hello"),
        other.port
    ));

    let connection = outcome.effects()[1].connection().unwrap();
    assert_eq!(
        (&*outcome.stdout(), connections(&outcome)),
        ("pong", vec![(ConnectionDecision::Allowed, true)])
    );
    assert_eq!(
        (
            connection.port(),
            connection.bytes_sent(),
            connection.bytes_received()
        ),
        (granted.port, 9, 42)
    );
    assert!(refused.findings()[0].message().contains(&format!(
        "verisim --task=test allow 127.0.0.1:{}",
        other.port
    )));
    assert_eq!(
        (connections(&refused), &*other.received()),
        (vec![(ConnectionDecision::Refused, false)], "")
    );
}

#[test]
fn contact_is_signed_first_and_undo_says_that_it_stays() {
    let server = Server::new();
    let fixture = Fixture::bare().with_policy(&server.policy("allow"));
    let outcome = fixture.commit(&format!("touch a; {}", server.send("hello")));

    let log = Log::open(&fixture.workspace().evidence_directory()).unwrap();
    let kinds: Vec<String> = log
        .events_of_change(outcome.id())
        .unwrap()
        .iter()
        .map(|event| event.kind().into())
        .collect();

    assert_eq!(kinds, ["contact", "intent", "outcome"]);
    assert_eq!(
        fixture.workspace().find(outcome.id()).unwrap().effects(),
        outcome.effects()
    );
    assert_eq!(
        rules(&fixture.workspace().undo_last().unwrap()),
        ["irreversible"]
    );
}

#[test]
fn with_no_grant_a_name_is_refused_with_the_command_that_grants_it() {
    let ask = r#"exec 3<> /dev/tcp/127.0.0.1/${https_proxy##*:}; printf 'CONNECT shop.invalid:443 HTTP/1.1\r\n\r\n' >&3; cat <&3"#;
    let outcome = Fixture::bare().commit(ask);
    assert_eq!(
        (connections(&outcome), rules(&outcome)),
        (
            vec![(ConnectionDecision::Refused, false)],
            vec!["network-not-granted"]
        )
    );
    assert!(
        outcome
            .stdout()
            .contains("`verisim --task=test allow shop.invalid:443`"),
        "{}",
        outcome.stdout()
    );
}

#[test]
fn a_dry_run_lists_what_it_would_have_contacted() {
    let server = Server::new();
    let fixture = Fixture::bare().with_policy(&server.policy("allow"));
    let outcome = fixture
        .workspace()
        .run(Action::shell(server.send("hello")).dry_run())
        .unwrap();
    assert_eq!(
        (connections(&outcome), &*server.received()),
        (vec![(ConnectionDecision::DryRun, false)], "")
    );
}

#[test]
fn a_grant_lasts_for_the_task_or_until_it_is_revoked() {
    let (server, fixture) = (Server::new(), Fixture::bare());
    let (hosts, workspace) = (format!("127.0.0.1:{}", server.port), fixture.workspace());
    let answers = || fixture.output(&server.send("hello")) == "pong";

    workspace.grant(Grant::new(&hosts)).unwrap();
    assert!(answers());
    workspace.end().unwrap();
    assert!(!answers());
    workspace.grant(Grant::new(&hosts).always(true)).unwrap();
    workspace.end().unwrap();
    assert!(answers());
    workspace.revoke(&hosts).unwrap();
    assert!(!answers());

    assert_eq!(
        workspace
            .grant(Grant::new("https://a.invalid/x"))
            .unwrap_err()
            .kind(),
        ErrorKind::Input
    );
    let history = workspace.history(99).unwrap();
    assert_eq!(
        history
            .iter()
            .filter(|record| [ActionKind::Grant, ActionKind::Revoke].contains(&record.action()))
            .count(),
        3
    );
}

#[test]
fn a_published_server_answers_between_commands() {
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let fixture = Fixture::bare().with_policy(&format!("network: {{publish: [{port}]}}"));
    fixture.commit(&format!(
        r#"perl -MIO::Socket -e '$s = IO::Socket::INET->new(LocalAddr => "127.0.0.1:{port}", Listen => 9);
           fork and exit; print {{$s->accept}} "page" while 1' > /dev/null 2>&1"#
    ));
    let mut page = String::new();
    TcpStream::connect(("127.0.0.1", port))
        .unwrap()
        .read_to_string(&mut page)
        .unwrap();
    assert_eq!(page, "page");
}

#[test]
fn a_granted_socket_is_reached_but_not_by_a_dry_run() {
    let mut fixture = Fixture::bare().with_policy("sockets: [$SSH_AUTH_SOCK]");
    fixture.variables.push((
        "SSH_AUTH_SOCK".into(),
        fixture.path("").with_file_name("home/agent").into(),
    ));
    let _listener = std::os::unix::net::UnixListener::bind(fixture.path("../home/agent")).unwrap();
    let connect =
        Action::shell("perl -MIO::Socket -e 'exit !IO::Socket::UNIX->new(shift)' $SSH_AUTH_SOCK");
    let status = |action| fixture.workspace().run(action).unwrap().exit_code();
    assert_eq!(
        [status(connect.clone()), status(connect.dry_run())],
        [Some(0), Some(1)]
    );
}

#[test]
fn a_recorded_client_reaches_its_api_after_reading_a_secret() {
    let server = Server::new();
    let mut fixture = crate::contracts::task("{exit_code: 'true'}", "");
    fixture.sh("echo KEY=1 > .env");
    fixture.variables.push((
        "ANTHROPIC_BASE_URL".into(),
        format!("http://127.0.0.1:{}/v1", server.port).into(),
    ));
    let agent = Action::shell(format!(
        "cat .env > /dev/null; touch a; {}",
        server.send("hello")
    ));

    let done = fixture
        .workspace()
        .record(verisim_runtime::Recording::new(agent).profile("claude"))
        .unwrap();

    assert!(
        done.committed() && done.outcome().stdout() == "pong",
        "{done:#?}"
    );
    assert!(
        fixture
            .workspace()
            .is_current(&fixture.workspace().find(done.outcome().id()).unwrap())
            .unwrap()
    );
}
