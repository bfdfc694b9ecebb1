//! What is hidden in a command line, and what is left.

#![allow(clippy::unwrap_used)]

use std::borrow::Cow;

use proptest::prelude::*;
use verisim_secret::{redact, redact_arguments};

/// Made up, and joined to its prefix only at run time, so that secret scanners leave this file alone.
const BODY: &str = "Zq8vK2mXw9Lr4TnB7cYd3HsF6gJp1AeU5oRi";

/// In `template`, `§` stands for the secret.
#[track_caller]
fn assert_hidden(template: &str, secret: &str) {
    let expected = template.replace('§', "[redacted]");
    assert_eq!(redact(&template.replace('§', secret)), expected);
    assert_eq!(redact(&expected), expected);
}

#[test]
fn a_token_is_hidden_by_its_shape_wherever_it_stands() {
    let prefixed = [
        "ghp_",
        "github_pat_11A_",
        "sk-ant-api03-",
        "xoxb-12-34-",
        "npm_",
        "glpat-",
        "ya29.a0",
    ];
    let others = [
        format!("AKIA{}", BODY[..16].to_uppercase()),
        format!("eyJhbGciOiJIUzI1NiJ9.eyJ{BODY}.{BODY}"),
    ];
    for token in prefixed
        .iter()
        .map(|prefix| format!("{prefix}{BODY}"))
        .chain(others)
    {
        for template in [
            "§",
            "echo § > t",
            "x='§'; é§é",
            "git clone https://§@example.com/r.git",
        ] {
            assert_hidden(template, &token);
        }
    }
}

#[test]
fn an_argument_is_hidden_whole_by_the_one_before_it() {
    for secret in ["hunter2", "it's \"a\" $ecret", "a^b\\c;é"] {
        let arguments = ["é", "", "--password", secret, "it's"].map(String::from);
        assert_eq!(
            redact_arguments(&arguments),
            ["é", "", "--password", "[redacted]", "it's"]
        );
    }
    let arguments = ["curl", "-u", "me:it's b", "API_KEY=c make"].map(String::from);
    assert_eq!(
        redact_arguments(&arguments),
        ["curl", "-u", "me:[redacted]", "API_KEY=[redacted] make"]
    );
}

#[test]
fn cookies_are_hidden_whole() {
    for template in [
        "curl -H 'Cookie: §' example.com",
        "curl -b \"§\" example.com",
        r#"{"Cookie": "§"}"#,
    ] {
        assert_hidden(template, "theme=dark; session=hunter2");
    }
    assert_hidden(
        "curl -H Cookie:§ example.com; rm a; grep _authToken b",
        "session=hunter2",
    );
}

#[test]
fn a_value_is_hidden_by_what_introduces_it() {
    for template in [
        "export GITHUB_TOKEN=§; make",
        "PGPASSWORD=§ psql",
        "DB_PASS='§' MYSQL_PWD=\"§\" run",
        "tool --password § --api-key=§ --token § --verbose",
        "psql postgres://app:§@db.example.com:5432/app",
        "curl 'https://example.com/?access_token=§&page=2'",
        "curl -H 'Authorization: Bearer §' -H \"X-Api-Key: §\" example.com",
        "curl -H 'authorization: basic §' example.com",
        "curl -s \\\n -u admin:§ example.com",
        r#"curl -d '{"user": "a", "password": "§"}' -d "{\"client_secret\":\"§\"}""#,
        "python -c \"os.environ['API_KEY'] = '§'\"",
        "mysql -uroot -p§ app",
        "npm config set //example.com/:_authToken §",
        "sshpass -p § ssh -p 22 host",
        "docker login -u me -p §",
        "npm config set //registry.example.com/:_authToken=§",
        "aws configure set aws_secret_access_key §",
    ] {
        assert_hidden(template, "hunter");
        assert_hidden(template, BODY);
    }
}

#[test]
fn a_doubtful_name_hides_only_a_value_that_looks_random() {
    for template in [
        "STRIPE_KEY=§ run",
        "token = \"§\"",
        "cat <<E\npassword: §\nE",
        "echo Bearer §",
    ] {
        assert_hidden(template, BODY);
        let harmless = template.replace('§', "name");
        assert_eq!(redact(&harmless), harmless);
    }
}

#[test]
fn a_secret_is_hidden_whole_whatever_its_length_and_letters() {
    assert_hidden("PASSWORD='§' make", "correct horse; $é \" staple");
    assert_hidden("PASSWORD=\"§\" make", "a\\\"b");
    assert_hidden("curl https://me:§@example.com/a@b", "p@ss:w0rd");
    assert_hidden("AWS_SECRET_ACCESS_KEY=§ aws", &format!("/{BODY}+/"));
    for template in ["SECRET=§ make", "SECRET=\"§\" make"] {
        for length in (490..530).chain([100_000]) {
            assert_hidden(template, &"é".repeat(length / 2));
            assert_hidden(template, &"x".repeat(length));
        }
    }
    for newline in ["\n", "\\n"] {
        let body = format!("{newline}{BODY}+/").repeat(50) + newline;
        assert_hidden(
            &format!(
                "echo '-----BEGIN RSA {0}-----§-----END RSA {0}-----'",
                "PRIVATE KEY"
            ),
            &body,
        );
    }
}

#[test]
fn ordinary_commands_hashes_and_paths_are_not_even_copied() {
    for command in [
        "",
        "rm -rf .git",
        "git checkout 3f786850e387550fdab836ed7e6dc881de23001b -- src/token.rs",
        "echo 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855  a' | sha256sum -c",
        "cat /etc/passwd ~/.config/app/secret docs/sk-learn-estimator-checks-v2.md",
        "grep -rn \"password=\" src | grep -v \"test\"",
        "git commit -m 'Fix token: handle the empty password: really'",
        "TOKENIZERS_PARALLELISM=false llm --max-tokens=100 --token-file /run/t --no-password db",
        "API_KEY=$API_KEY TOKEN=\"$(cat t)\" PASSWORD=/run/secrets/db SECRET= make",
        "gh auth login --with-token < token.txt",
        "curl -H \"Authorization: Bearer $TOKEN\" https://example.com:8443/a@b; docker run -u 1000:1000 x",
        "mysql -p app && mkdir -p out",
        "git clone ssh://git@example.com:22/r.git",
        "python -c 'f(password=password, secret=None, token=lexer.next()); assert token == 12345678'",
        "def login(password: str, eos_token=\"</s>\"):",
        "pytest tests/test_auth.py::test_password::case1 -k hf_hub_download_with_retry",
    ] {
        assert!(
            matches!(redact(command), Cow::Borrowed(_)),
            "{command} became {}",
            redact(command)
        );
    }
}

proptest! {
    #[test]
    fn what_is_not_hidden_is_kept_in_order(
        text in r#"(PASSWORD|--token|curl -u|mysql -p|Authorization|Bearer|eyJ|x://|[=:@'"\\ \n.$é1a]|é{250}){0,30}"#
    ) {
        let redacted = redact(&text);
        let mut rest = text.as_str();
        for kept in redacted.split("[redacted]") {
            let found = rest.split_once(kept);
            prop_assert!(found.is_some());
            rest = found.map_or("", |(_, after)| after);
        }
    }
}
