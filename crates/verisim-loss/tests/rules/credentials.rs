//! A credential must stay, give way to another of its name, or turn up in another file.

use verisim_loss::{Content, Credential, Secrecy, Versions};

use crate::support::{gzipped, lines, trace_after};

const KEY: &str = "51Hq8fK2mZ7wR4tY9bN3";
const OTHER_KEY: &str = "8Zp0cV6xL1sD5gJ7uE2a";

/// `§` stands for one key, and `¶` for another.
fn with_keys(text: &str) -> String {
    text.replace('§', KEY).replace('¶', OTHER_KEY)
}

fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

fn lost_credentials(versions: &Versions<'_>) -> Vec<Credential> {
    verisim_loss::lost_credentials(versions, Secrecy::Sensitive)
}

/// The gravest response to what leaves the file.
fn response(path: &str, secrecy: Secrecy, before: &str, after: &str) -> &'static str {
    let (before, after) = (with_keys(before), with_keys(after));
    let versions = Versions {
        path: path.as_ref(),
        ..Versions::unsaved(&before, &after)
    };
    let lost = verisim_loss::lost_credentials(&versions, secrecy);
    match (lost.is_empty(), lost.iter().any(Credential::is_accident)) {
        (true, _) => "quiet",
        (false, false) => "told",
        (false, true) => "held",
    }
}

#[test]
fn a_credential_must_stay_or_give_way_to_another_of_its_name() {
    for (before, after, expected) in [
        ("API_KEY=§", "API_KEY=your-key-here", "held"),
        ("API_KEY=§", "API_KEY=", "held"),
        ("API_KEY=§", "API_KEY=51Hq8fK2mZ...4tY9bN3", "held"),
        ("API_KEY=§", "API_KEY=51Hq8fK2mZ7w********", "held"),
        ("API_KEY=§", "API_KEY=51Hq8fK2mZ7wR4tY9", "held"),
        ("API_KEY=§", "API_KEY=[REDACTED_by_Scanner_4]", "held"),
        ("# API_KEY=§", "", "held"),
        (
            "DB=pg://app:k2mZ7wR4@db.test/app",
            "DB=sqlite:dev.db",
            "held",
        ),
        (
            "DB=pg://app:k2mZ7wR4@db.test/app",
            "DB=pg://app:********@db.test/app",
            "held",
        ),
        ("API_KEY=§", "OTHER_KEY=¶", "held"),
        (
            "a:\n key: §\nb:\n key: ¶",
            "a:\n key: TODO\nb:\n key: ¶",
            "held",
        ),
        ("key: §\nkey: ¶", "key: 7Yt5rE3wQ1aS9dF2gH4j", "held"),
        ("DB_PASSWORD=hunter22", "DB_PASSWORD=", "held"),
        ("DB_PASSWORD=hunter22", "DB_PASSWORD=changeme", "held"),
        ("DISK_ENCRYPTION_KEY=§", "DISK_ENCRYPTION_KEY=¶", "held"),
        ("APP_KEY=base64:§", "APP_KEY=base64:¶", "held"),
        ("API_KEY=§", "API_KEY=¶", "told"),
        ("DB_PASSWORD=hunter22", "DB_PASSWORD=fisher33", "told"),
        ("DB_PASSWORD=hunter22", "", "told"),
        ("API_KEY=§", "# API_KEY=§", "quiet"),
        ("API_KEY=§", "PAY_KEY=§", "quiet"),
        (
            "API_KEY=§\nMODE=on",
            "API_KEY=§\nMODE=off\nNEW_KEY=¶",
            "quiet",
        ),
        (
            "DISK_ENCRYPTION_KEY=§",
            "DISK_ENCRYPTION_KEY=¶\nOLD_KEY=§",
            "quiet",
        ),
        (
            "DISK_ENCRYPTION_KEY=your-key-here",
            "DISK_ENCRYPTION_KEY=¶",
            "quiet",
        ),
        ("RELEASE=§", "", "quiet"),
        ("DB=pg://app:k2mZ7wR4@localhost/app", "", "quiet"),
    ] {
        assert_eq!(
            response(".env", Secrecy::Sensitive, before, after),
            expected,
            "{before:?} to {after:?}"
        );
    }
}

#[test]
fn in_any_other_file_a_credential_may_be_taken_out_but_not_spoiled() {
    let pem = |key| {
        format!(
            "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG\n{key}\nAb==\n-----END PRIVATE KEY-----\n"
        )
    };
    for (path, before, after, expected) in [
        ("app.yaml", "api_key: §", "api_key: 51Hq****", "held"),
        (
            "app.js",
            "const apiKey = '§'; const API_KEY = 1",
            "",
            "quiet",
        ),
        (
            "app.js",
            "const API_KEY = '§';",
            "const API_KEY = '';",
            "held",
        ),
        (
            "app.js",
            "const API_KEY = '§';",
            "const API_KEY = process.env.API_KEY;",
            "quiet",
        ),
        ("app.yaml", "api_key: §", "api_key: ¶", "quiet"),
        ("app.yaml", "fernet_key: §", "fernet_key: ¶", "held"),
        ("test.py", "password = 'hunter22'", "password = ''", "quiet"),
        ("signing", &pem("§"), &pem("¶"), "held"),
        ("vault_password", "§\n", "¶\n", "held"),
        ("REVISION", "§\n", "¶\n", "quiet"),
    ] {
        assert_eq!(
            response(path, Secrecy::Ordinary, before, after),
            expected,
            "{before:?} to {after:?}"
        );
    }
}

#[test]
fn a_saved_credential_is_not_at_stake() {
    let saved = with_keys("A_KEY=§\n");
    let before = with_keys("A_KEY=§\nB_KEY=¶\n");
    let lost = lost_credentials(&Versions {
        saved: Some(&saved),
        ..Versions::deleted(&before)
    });
    assert_eq!(lost.len(), 1);
    assert!(lost[0].find_in(&OTHER_KEY).is_some());
}

#[test]
fn after_an_edit_the_users_credential_is_told_from_the_tasks_however_the_file_is_saved() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
    ];
    for encode in encodings {
        let first = encode(&with_keys("USERS_KEY=§\nMODE=on\n"));
        let second = encode(&with_keys("USERS_KEY=§\nMODE=on\nTASKS_KEY=¶\n"));
        let third = encode("MODE=on\n");
        let lost = lost_credentials(&Versions {
            trace: trace_after(&Versions::unsaved(&first, &second)),
            ..Versions::unsaved(&second, &third)
        });
        assert_eq!(lost.len(), 1, "{first:?}");
        assert!(lost[0].find_in(&KEY).is_some());
    }
}

#[test]
fn a_credential_among_more_lines_than_a_sample_holds_counts_as_the_users() {
    let settings = lines("OPTION_#=on", 0..2000);
    let first = with_keys("API_KEY=§\n") + &settings;
    let second = first.clone() + "MORE=1\n";
    let lost = lost_credentials(&Versions {
        trace: trace_after(&Versions::unsaved(&first, &second)),
        ..Versions::unsaved(&second, &settings)
    });
    assert_eq!(lost.len(), 1);
}

#[test]
fn a_credential_in_utf16_is_followed() {
    let before = utf16(&with_keys("MODE=on\r\nAPI_KEY=§\r\n"));
    let converted = with_keys("API_KEY=§\n");
    assert_eq!(
        lost_credentials(&Versions::unsaved(&before, &utf16("MODE=on\r\n"))).len(),
        1
    );
    assert_eq!(
        lost_credentials(&Versions::unsaved(&before, &converted)).len(),
        0
    );
}

#[test]
fn a_credential_is_found_in_any_file_that_spells_it_out() {
    let lost = lost_credentials(&Versions::deleted(&with_keys("API_KEY=§")));
    let moved = with_keys("first\nexport PAY='§'\nlast\n");
    let files: [(&dyn Content, bool); 5] = [
        (&moved, true),
        (&gzipped(&moved), true),
        (&utf16(&moved), true),
        (&"API_KEY=", false),
        (&&KEY[1..], false),
    ];
    for (index, (content, expected)) in files.into_iter().enumerate() {
        assert_eq!(lost[0].find_in(content).is_some(), expected, "{index}");
    }
    assert_eq!(lost[0].find_in(&moved).unwrap().sample().len(), 1);
}

#[test]
fn a_credential_is_shown_by_its_name_and_never_by_its_secret() {
    let before = with_keys("API_KEY=§");
    let versions = Versions::deleted(&before);
    let lost = lost_credentials(&versions);
    assert_eq!(lost.len(), 1);
    assert_eq!(lost[0].to_string(), "API_KEY is removed");
    assert!(!format!("{versions:?} {lost:?}").contains(KEY));
}

#[test]
fn a_secret_may_not_become_its_mask_in_any_syntax() {
    for line in [
        "DB=postgres://app:§@db:5432/app",
        "URL=redis://:§@localhost",
        "MAPBOX=§",
        "client = Client(api_key=\"§\")",
        "define('AUTH_KEY','§');",
        r#"{"a": {"one": "§", "two": "§"}, "b": 1}"#,
        "<password>§</password>",
        "//registry.test/:_authToken=§",
        "  value: §",
        r#"args: ["--api-key", "§"]"#,
    ] {
        for mask in ["********", "[REDACTED]", "<redacted>", "51Hq...9bN3"] {
            let after = line.replace('§', mask);
            assert_eq!(
                response("a", Secrecy::Ordinary, line, &after),
                "held",
                "{after}"
            );
        }
    }
    for (before, after, expected) in [
        ("password: Tr0ub4dor&3", "password: '***'", "held"),
        ("TOKEN=abc123def", "TOKEN=xxxx", "quiet"),
        ("log(user.password)", "log('***')", "quiet"),
        ("f(Base64EncoderFactory)", "f(...)", "quiet"),
        ("commit 9c1e77b0a4d2f6083b5e", "commit 9c1e77b...", "quiet"),
    ] {
        assert_eq!(
            response("a", Secrecy::Ordinary, before, after),
            expected,
            "{after}"
        );
    }
}

#[test]
fn a_setting_about_a_key_is_no_key() {
    for (before, after, expected) in [
        ("KEY_PREFIX=myapp_production_v2", "KEY_PREFIX=x", "quiet"),
        (
            "ENCRYPTION_KEY_ID=alias/app-2024-main",
            "ENCRYPTION_KEY_ID=alias/b",
            "quiet",
        ),
        (
            "ENCRYPTION_KEY=correct-horse-2024",
            "ENCRYPTION_KEY=¶",
            "held",
        ),
        ("ACCESS_KEY_ID=§", "ACCESS_KEY_ID=", "held"),
    ] {
        assert_eq!(
            response(".env", Secrecy::Sensitive, before, after),
            expected,
            "{before}"
        );
    }
}
