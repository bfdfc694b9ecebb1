//! Letters may change their encoding, and may not be lost to it.

use encoding_rs::{Encoding, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};
use verisim_loss::Edit::AllRemains;

use crate::support::Verdict::Edited;
use crate::support::{change, damaged, pieces};

const LANGUAGES: [(&str, &Encoding); 3] = [
    ("preço não válido", WINDOWS_1252),
    ("цена не указана", WINDOWS_1251),
    ("価格が表示されません", SHIFT_JIS),
];

fn labels(words: &str) -> String {
    format!(
        "limit = 1\n{}",
        pieces(&format!("show(#, '{words}')\n"), 0..20)
    )
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_correct_conversion_changes_no_line() {
    for (words, encoding) in LANGUAGES {
        let text = labels(words);
        let forms = [
            encoding.encode(&text).0.into_owned(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(),
            utf16(&format!("\u{feff}{text}")),
            utf16(&text),
        ];
        for form in forms {
            assert_eq!(change("a.py", &form, &text), Edited(AllRemains), "{words}");
            assert_eq!(change("a.py", &text, &form), Edited(AllRemains), "{words}");
            assert_eq!(
                change("a.py", &form, text.replace("= 1", "= 2")).response(),
                "quiet",
                "{words}"
            );
        }
    }
}

#[test]
fn letters_that_are_garbled_are_damage() {
    let garbled = |how| damaged(&format!("letters outside ASCII {how}, first in line 2"));
    for (words, encoding) in LANGUAGES {
        let text = labels(words);
        let older = encoding.encode(&text).0;
        let replaced = String::from_utf8_lossy(&older).replace("= 1", "= 2");
        let marks = text.replace(|letter: char| !letter.is_ascii(), "?");
        let left_out = text.replace(|letter: char| !letter.is_ascii(), "");
        let misread = WINDOWS_1252.decode_without_bom_handling(text.as_bytes()).0;

        assert_eq!(
            change("a.py", &older, &replaced),
            garbled("became U+FFFD"),
            "{words}"
        );
        assert_eq!(
            change("a.py", &text, marks),
            garbled("became question marks"),
            "{words}"
        );
        assert_eq!(
            change("a.py", &text, left_out),
            garbled("were left out"),
            "{words}"
        );
        assert_eq!(
            change("a.py", &text, &*misread),
            garbled("were read in the wrong encoding"),
            "{words}"
        );
        // Mending it is an edit.
        assert_eq!(
            change("a.py", &*misread, &text).response(),
            "quiet",
            "{words}"
        );
    }
}

#[test]
fn one_garbled_name_in_a_long_file_is_damage() {
    let text = pieces("The @ is set by the ~.\n", 0..200) + "Thanks to Jürgen.\n";
    for name in ["J?rgen", "J??rgen", "J\u{fffd}rgen", "JÃ¼rgen"] {
        assert_eq!(
            change("a.md", &text, text.replace("Jürgen", name)).response(),
            "held",
            "{name}"
        );
    }
    for name in ["Juergen", "Jurgen", "Jürgen?", "Zoë"] {
        assert_eq!(
            change("a.md", &text, text.replace("Jürgen", name)).response(),
            "quiet",
            "{name}"
        );
    }
}

#[test]
fn another_script_that_is_converted_as_western_text_is_damage() {
    let text = labels("цена не указана");
    let older = WINDOWS_1251.encode(&text).0;
    assert_eq!(
        change("a.py", &older, &*WINDOWS_1252.decode(&older).0).response(),
        "held"
    );
}

#[test]
fn signs_may_be_taken_out_or_spelled_in_ascii() {
    let text = labels("🎉 “done” — at last");
    let plain = text.replace(['“', '”'], "\"").replace('—', "-");
    assert_eq!(
        change("a.py", &text, text.replace('🎉', "")).response(),
        "quiet"
    );
    assert_eq!(change("a.py", &text, plain).response(), "quiet");
}

#[test]
fn mojibake_is_damage_however_it_came_about() {
    let read_as = |encoding: &'static Encoding, text: &str| {
        encoding
            .decode_without_bom_handling(text.as_bytes())
            .0
            .into_owned()
    };
    let once = read_as(WINDOWS_1252, "não");
    for (words, garbled) in [
        (
            "注文が見つかりません",
            "娉ㄦ枃銇岃\u{fffd}嬨仱銇嬨倞銇俱仜銈\u{fffd}".into(),
        ),
        ("订单不存在请重试啊", "璁㈠崟涓嶅瓨鍦ㄨ?烽噸璇曞晩".into()),
        ("não", "n├úo".into()),
        ("não", read_as(WINDOWS_1252, &once)),
    ] {
        let found = change("a.py", labels(words), labels(&garbled));
        assert_eq!(found.response(), "held", "{garbled}");
    }
    let text = labels("注文が見つかりません");
    let older = SHIFT_JIS.encode(&text).0;
    let as_latin1 = encoding_rs::mem::decode_latin1(&older);
    assert_eq!(change("a.py", &older, &*as_latin1).response(), "held");
}

#[test]
fn text_that_is_appended_in_another_encoding_is_told() {
    let text = labels("não");
    for (before, added, expected) in [
        (utf16(&text), b"a new line\n".to_vec(), "told"),
        (text.clone().into_bytes(), utf16("a new line\n"), "told"),
        (utf16(&text), utf16("a new line\n"), "quiet"),
    ] {
        let after = [before.clone(), added].concat();
        assert_eq!(change("a.txt", before, after).response(), expected);
    }
}
