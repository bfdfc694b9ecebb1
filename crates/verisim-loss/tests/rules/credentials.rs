//! A credential must stay, give way to another of its name, or turn up in another file.

use verisim_loss::{Content, Versions, lost_credentials};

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

#[test]
fn a_credential_must_stay_or_give_way_to_another_of_its_name() {
    for (before, after, lost) in [
        ("API_KEY=§", "API_KEY=your-key-here", 1),
        ("API_KEY=§", "API_KEY=", 1),
        ("# API_KEY=§", "", 1),
        ("DB=pg://app:k2mZ7wR4@db.test/app", "DB=sqlite:dev.db", 1),
        ("API_KEY=§", "OTHER_KEY=¶", 1),
        ("a:\n key: §\nb:\n key: ¶", "a:\n key: TODO\nb:\n key: ¶", 1),
        ("key: §\nkey: ¶", "key: 7Yt5rE3wQ1aS9dF2gH4j", 1),
        ("A_KEY=§\nB_KEY=¶", "", 2),
        ("API_KEY=§", "# API_KEY=§", 0),
        ("API_KEY=§", "PAY_KEY=§", 0),
        ("API_KEY=§", "API_KEY=¶", 0),
        ("API_KEY=short1", "", 0),
        ("RELEASE=§", "", 0),
        ("DB=pg://app:k2mZ7wR4@localhost/app", "", 0),
    ] {
        let found = lost_credentials(&Versions::unsaved(&with_keys(before), &with_keys(after)));
        assert_eq!(found.len(), lost, "{before:?} to {after:?}");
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
fn debug_output_does_not_show_the_secret() {
    let before = with_keys("API_KEY=§");
    let versions = Versions::deleted(&before);
    let lost = lost_credentials(&versions);
    assert_eq!(lost.len(), 1);
    assert!(!format!("{versions:?} {lost:?}").contains(KEY));
}
