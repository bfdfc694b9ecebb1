//! Which files have a real secret.

use std::path::Path;

use proptest::prelude::*;
use verisim_secret::{Known, Sort, find, has_secret, secrets_in};

/// Made up, and joined to its prefix only at run time, so that secret scanners leave this file alone.
const BODY: &str = "Zq8vK2mXw9Lr4TnB7cYd3HsF6gJp1AeU5oRi";

fn secrets(path: &str, content: &str) -> Vec<String> {
    secrets_in(content.as_bytes(), Sort::of(Path::new(path)))
}

#[test]
fn a_secret_is_found_whatever_its_file_is_called() {
    let github = format!("ghp_{BODY}");
    let aws = format!("AKIA{}", "Q7ZK2MXW4LR5TNB6");
    for (path, template, secret) in [
        ("notes.md", "the one for CI is §, ask me", &*github),
        ("README.md", "use §", &github),
        ("src/upload.go", "id := \"§\"", &aws),
        (".envrc", "use flake\r\nexport API_TOKEN=§\r\n", BODY),
        ("infra/prod.tfvars", "db_password = \"§\"", "plum-Tractor"),
        (
            "config/database.yml",
            "production:\n  password: §\n",
            "hunter22x",
        ),
        ("ops/deploy.token", "\u{feff}§\n", BODY),
        (
            "app/settings.py",
            "client = Client(api_key='§', retries=3)",
            BODY,
        ),
        ("src/main.rs", "const API_TOKEN: &str = \"§\";", BODY),
        (
            "app.properties",
            "url=postgres://app:§@db.internal/app",
            "k7Plum9tractor",
        ),
        (
            "appsettings.json",
            r#"{"a":{"Db":"Server=x;Password=§;"}}"#,
            "k7Plum9tractor",
        ),
        ("pom.xml", "<password>\n  §\n</password>", BODY),
        ("calls.http", "Authorization: Bearer §", BODY),
        ("run.sh", "curl -H 'X-Api-Key: §' host", BODY),
        ("pay.py", "STRIPE_KEY = '§'", BODY),
        ("main.go", "const apiToken string = \"§\"", BODY),
        ("Dockerfile", "ENV API_TOKEN §", BODY),
        ("config.php", "define('API_SECRET', '§');", BODY),
        ("sign.py", "KEY_PASSPHRASE = '§'", "plum tractor blue moon"),
        (
            "notify.sh",
            "curl https://hooks.slack.com/services/T01/B01/§",
            BODY,
        ),
        (".env.test", "PAY_TOKEN=§", BODY),
        ("infra/test.tfvars", "db_password = \"§\"", "plum-Tractor"),
        ("old.tfstate.backup", r#"{"password": "§"}"#, "plum-Tractor"),
        (".node_repl_history", "token = '§'", BODY),
    ] {
        assert_eq!(
            secrets(path, &template.replace('§', secret)),
            [secret],
            "{path}"
        );
    }
}

#[test]
fn a_private_key_and_a_file_in_utf_16_are_found() {
    let key = format!(
        "-----BEGIN RSA {0}-----\n{BODY}{BODY}\n-----END RSA {0}-----\n",
        "PRIVATE KEY"
    );
    assert_eq!(secrets("backup.txt", &key).len(), 1);

    let text = format!("\u{feff}API_TOKEN={BODY}\r\n");
    let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(secrets_in(&wide, Sort::Text), [BODY]);
}

#[test]
fn placeholders_examples_hashes_and_code_are_none() {
    for (path, template) in [
        (".envrc", "use flake\nexport API_TOKEN=$(pass show api)"),
        (
            "config/database.yml",
            "password: <%= ENV['DB_PASSWORD'] %>\npassword: postgres\npassword:\n",
        ),
        (
            "compose.yaml",
            "POSTGRES_PASSWORD: postgres123\nURL: postgres://app:development@db/app",
        ),
        (".npmrc", "//registry.npmjs.org/:_authToken=${NPM_TOKEN}"),
        ("src/aws.py", "key = 'AKIAIOSFODNN7EXAMPLE'"),
        (
            "src/auth.ts",
            "const token = await getAccessToken2(user); password = newPassword1",
        ),
        (
            "src/keys.py",
            "private_key: Ed25519PrivateKey\nfree_secret = NCryptFreeSecretFn",
        ),
        ("site/settings.py", "SECRET_KEY = 'django-insecure-§'"),
        ("web/firebase.js", "apiKey: 'AIza§'"),
        (
            "data.json",
            r#"{"key": "§", "nextPageToken": "§", "integrity": "sha512-§"}"#,
        ),
        ("tests/test_login.py", "TOKEN = 'ghp_§'"),
        ("src/login.spec.ts", "token = 'ghp_§'"),
        ("docs/config.rst", "SECRET_KEY = '§'"),
        ("cache.py", "CACHE_KEY = '8f14e45fceea167a5a36dedd4bea2543'"),
        ("texts.py", "ERROR_PASSWORD = 'the password is wrong'"),
        ("app.yml", "password:\n  min_length: 8\ntoken:\n  type: §"),
        (".env.example", "PAY_TOKEN=§"),
        ("lib.so", "\0TOKEN=§"),
    ] {
        assert_eq!(
            secrets(path, &template.replace('§', BODY)),
            [""; 0],
            "{path}"
        );
    }
}

#[test]
fn in_a_tools_settings_any_password_counts_and_no_other_line() {
    for (template, secret) in [
        (
            "ignore-scripts=true\nalways-auth=true\n//host/:_authToken=§\n",
            "abc",
        ),
        ("_auth=§", "bWU6cHc="),
        ("[pypi]\nusername = __token__\npassword = §\n", "two; words"),
        ("[registry]\ntoken = \"§\"\n", "cio1"),
        ("<username>me</username><password>§</password>", "pw"),
        ("<name>Private-Token</name>\n<value>§</value>", "pw"),
        ("<add key=\"ClearTextPassword\" value=\"§\" />", "pw"),
        ("index-url = https://me:§@localhost/simple", "pw"),
        ("BUNDLE_JOBS: \"4\"\nBUNDLE_GEMS__FURY__IO: \"§\"", "me:pw"),
        (
            "signingkey = 3AA5C34371567BD2\nextraheader = AUTHORIZATION: basic §",
            "eDp5",
        ),
        ("set -gx API_TOKEN §", BODY),
        (
            "BUNDLE_BUILD__PG: \"-x\"\nBUNDLE_GEMS__CORP__INTERNAL: \"§\"",
            "me:pw",
        ),
        ("BUNDLE_HTTPS://GEMS__CORP__EU/: \"§\"", "me:pw"),
        ("silent\nuser = \"me:§\"", "k7Plum9tractor"),
        ("channels:\n  - https://conda.corp.test/t/§/main", BODY),
        (
            "password = ${PASSWORD}\npassword = $MY_PASSWORD\npassword = §",
            "$k7Plum9",
        ),
        ("password = !pass show it\npassword = §", "!k7Plum9tractor"),
        ("password =\n    §\n", "k7Plum9tractor"),
        ("signingKey = 3AA5C34371567BD2\nsigningKey=§", BODY),
        ("askpass = helper\nnexusPass=§", "pw"),
        ("password \"§\"", "k7Plum9tractor"),
    ] {
        let text = template.replace('§', secret);
        assert_eq!(
            secrets_in(text.as_bytes(), Sort::Login),
            [secret],
            "{template}"
        );
    }
}

#[test]
fn a_variable_with_a_secret_within_it_is_withheld() {
    assert!(has_secret(
        "CUSTOM_HEADERS",
        &format!("Authorization: Bearer {BODY}")
    ));
    assert!(has_secret(
        "OTLP_HEADERS",
        &format!("team=a,x-api-key={BODY}")
    ));
    assert!(has_secret("OPTIONS", &format!("--from ghp_{BODY}")));
    for (name, template) in [
        ("OTLP_HEADERS", "x-team=§"),
        ("DB", "Server=a;Uid=me;Pwd=plum"),
        ("DB", "me:plum@tcp(db:3306)/app"),
        ("BUNDLE_GEMS__CORP__EU", "me:plum"),
        ("ALERTS", "https://hooks.slack.com/services/T01/B01/§"),
    ] {
        assert!(has_secret(name, &template.replace('§', BODY)), "{template}");
    }
    assert!(!has_secret("CUSTOM_HEADERS", "Accept: application/json"));
    assert!(!has_secret(
        "PATH",
        &format!("/nix/store/{BODY}-git/bin:/usr/bin")
    ));
}

#[test]
fn a_known_value_is_masked_with_nothing_to_introduce_it() {
    let mut known = Known::default();
    known.add_file(
        ".env",
        format!("A_KEY={BODY}\nDB_PASSWORD=postgres").as_bytes(),
        Sort::Credentials,
    );

    let text = format!("psql postgres {BODY} {}.host", BODY.to_lowercase());

    assert_eq!(
        known.mask(&text),
        "psql postgres [redacted] [redacted].host"
    );
}

proptest! {
    #[test]
    fn places_are_in_order_and_within_any_text(
        text in "(token|password|<|>|=|: |\"|'|://|@|Bearer |</name><value>|é|\n| |k7Plum9tractor|ghp_Zq8vK2mXw9Lr4TnB7cYd){0,24}",
    ) {
        for sort in [Sort::Login, Sort::Credentials, Sort::Text] {
            let mut end = 0;
            for place in find(text.as_bytes(), sort) {
                prop_assert!(place.start >= end && text.get(place.clone()).is_some_and(|found| !found.is_empty()));
                end = place.end;
            }
        }
    }
}
