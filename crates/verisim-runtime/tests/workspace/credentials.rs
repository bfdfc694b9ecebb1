//! A credential reaches its own host, and neither the command nor anybody else.

use crate::fixture::{Fixture, eventually, rules};
use crate::site::Site;

const VALUE: &str = "s3cret/value+of-the-user";
const PLACEHOLDER: &str = "verisim-placeholder-for-LOGIN-here";
const BEARER: &str = r#"curl -sS -H "Authorization: Bearer $LOGIN""#;

fn project(prepare: &str) -> (Site, Fixture) {
    let (site, mut fixture) =
        Site::with_project("allow: ['*.test'], credentials: {LOGIN: a.test}", prepare);
    fixture.variables.push(("LOGIN".into(), VALUE.into()));
    (site, fixture)
}

#[test]
fn no_variable_has_the_value_even_if_it_is_passed() {
    let mut fixture = Fixture::bare()
        .with_policy("network: {credentials: {LOGIN: a.test, PIN: a.test}}\nenv: {pass: ['*']}");
    let header = format!("Key: {VALUE}");
    for (name, value) in [("LOGIN", VALUE), ("HEADER", &header), ("PIN", "1234")] {
        fixture.variables.push((name.into(), value.into()));
    }
    let outcome = fixture.commit("echo $LOGIN $HEADER $PIN");
    assert_eq!(outcome.stdout().trim(), PLACEHOLDER);
    assert_eq!(rules(&outcome), ["network-credential"]);
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn only_the_bound_host_gets_the_value_and_only_over_tls() {
    let (site, fixture) = project("");
    let outcome = fixture.commit(&format!(
        r#"{BEARER} https://a.test/ping https://b.test/ping http://b.test/ping; curl -sS -u "me:$LOGIN" https://a.test/$LOGIN
        {BEARER} --location-trusted 'https://a.test/redirect?https://b.test/ping'; {BEARER} http://a.test/ping"#
    ));
    let wanted = [
        format!("GET a.test/ping Bearer {VALUE}"),
        format!("GET b.test/ping Bearer {PLACEHOLDER}"),
        format!("GET b.test/ping Bearer {PLACEHOLDER}"),
        format!("GET a.test/{PLACEHOLDER} me:{VALUE}"),
        format!("GET a.test/redirect Bearer {VALUE}"),
        format!("GET b.test/ping Bearer {PLACEHOLDER}"),
    ];
    assert_eq!(site.requests(), wanted);
    assert_eq!(rules(&outcome), ["network-credential"]);
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn an_echo_is_masked_and_nothing_stored_has_the_value() {
    let (_site, fixture) = project("");
    let masked = format!("Bearer {}", "*".repeat(VALUE.len()));
    for how in ["header", "body", "chunks", "gzip"] {
        let outcome = fixture.commit(&format!(
            "{BEARER} -i --compressed https://a.test/echo/{how}"
        ));
        let printed = outcome.stdout();
        assert!(
            printed.contains(&masked) && !printed.contains(VALUE),
            "{how}: {printed}"
        );
        assert_eq!(outcome.exit_code(), Some(0), "{how}: {}", outcome.stderr());
    }
    assert_eq!(
        fixture.output(r#"curl -sS -u "me:$LOGIN" https://a.test/echo/body"#),
        format!("Basic bWU6{}", "*".repeat(32))
    );

    let unknown = fixture.commit(&format!("{BEARER} https://a.test/echo/br"));
    assert_eq!(
        (&*unknown.stdout(), rules(&unknown)),
        ("", vec!["network-failed"])
    );
    assert_eq!(
        fixture
            .direct(&format!("grep -rF '{VALUE}' ../state"))
            .status
            .code(),
        Some(1)
    );
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn other_answers_and_uploads_pass_whole() {
    let (_site, fixture) = project("seq 500000 > files/numbers");
    let printed = fixture.output(
        "curl -sSI https://a.test/numbers -o /dev/null --next https://a.test/numbers | cmp - <(seq 500000) && echo same
        head -c 3000000 /dev/zero | curl -sS -T - https://a.test/up",
    );
    assert_eq!(printed, "same\ntook 3000000");
}

#[test]
#[ignore = "needs curl, openssl and python3"]
fn a_background_process_gets_the_same() {
    let (site, fixture) = project("");
    fixture.commit(&format!(
        "(until test -e go; do sleep 0.01; done; {BEARER} https://a.test/echo/body > part; mv part echoed; sleep 300) &"
    ));
    fixture.sh("touch go");
    eventually(|| !site.requests().is_empty());
    eventually(|| fixture.output("cat echoed").starts_with("Bearer ***"));
    assert_eq!(
        site.requests(),
        [format!("GET a.test/echo/body Bearer {VALUE}")]
    );
}

#[test]
#[ignore = "needs git, openssl and python3"]
fn a_password_in_a_remotes_address_is_sent_by_the_proxy_to_its_host_alone() {
    let (site, fixture) = Site::with_project("allow: ['*.test']", "");
    fixture.sh("git init -q; git remote add origin https://me:s3cret%2Fvalue@a.test/app.git");

    let outcome = fixture.commit("url=$(git remote get-url origin); echo $url; curl -sS ${url%/*}/ping ${url%@*}@b.test/ping");

    assert!(!outcome.stdout().contains("s3cret"));
    let wanted = [
        "GET a.test/ping me:s3cret/value",
        "GET b.test/ping me:verisim-placeholder-for-GIT_1-here",
    ];
    assert_eq!(site.requests(), wanted);
}
