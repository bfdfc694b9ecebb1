//! Finds the real secrets in a file, in one pass over its words.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use crate::redact::name_ends_with;
use crate::setting::{Setting, is_made_of_words, key_of_file, looks_random};
use crate::shapes::{
    has_letters_and_digits, is_reference, is_word_byte, private_key_body, shift, span,
    url_password, whole_token,
};
use crate::sort::Sort;
use crate::stand_ins::{is_placeholder, is_throwaway};
use crate::values::{Joint, after_name};

/// So much of the start of a file is searched.
pub const SEARCHED_BYTES_MAX: usize = 1 << 20;
/// How far past its name a value may end, which keeps the search linear.
const VALUE_BYTES_MAX: usize = 4096;
const WORD_BYTES_MIN: usize = 4;
const PASSWORD_BYTES_MIN: usize = 8;
const KEY_LINE_BYTES_MIN: usize = 40;

/// How names end, whatever their case and punctuation.
const PASSWORD_NAMES: [&str; 5] = ["password", "passwd", "passphrase", "dbpass", "pwd"];
#[rustfmt::skip]
const TOKEN_NAMES: [&str; 15] = [
    "token", "secret", "apikey", "accesskey", "accountkey", "secretkey", "privatekey", "encryptionkey", "masterkey", "keybase",
    "keydata", "authorization", "credential", "credentials", "pat",
];
const VAGUE_NAMES: [&str; 5] = ["key", "auth", "pass", "cookie", "salt"];
/// Parts of the names of tokens that guard nothing.
#[rustfmt::skip]
const PUBLIC_PARTS: [&str; 12] = [
    "public", "publishable", "anon", "sitekey", "signingkey", "gpg", "csrf", "page", "next", "continuation", "requesttoken", "hash",
];
/// How the names of Bundler's logins end, which are hosts.
const HOST_ENDINGS: [&str; 5] = ["__COM", "__IO", "__NET", "__ORG", "__DEV"];
/// Tokens that web pages show to everybody, and those of a vendor's trial mode.
const OFTEN_PUBLIC: [&str; 4] = ["AIza", "eyJ", "sk_test_", "rk_test_"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    Password,
    Token,
    /// It is a secret's only among secrets.
    Vague,
}

/// The start of a file as UTF-8, which it is taken to be unless it has a byte order mark.
pub fn as_utf8(content: &[u8]) -> Cow<'_, [u8]> {
    let start = &content[..content.len().min(SEARCHED_BYTES_MAX)];
    match Encoding::for_bom(start) {
        Some((encoding, _)) if encoding != UTF_8 => {
            encoding.decode(start).0.into_owned().into_bytes().into()
        }
        _ => start.into(),
    }
}

/// The secrets in a file of this `sort`.
pub fn secrets_in(content: &[u8], sort: Sort) -> Vec<String> {
    let text = as_utf8(content);
    let places = find(&text, sort).into_iter();
    places
        .map(|place| String::from_utf8_lossy(&text[place]).into())
        .collect()
}

/// Where the secrets lie in `text`, in order. Binary data has none.
pub fn find(text: &[u8], sort: Sort) -> Vec<Range<usize>> {
    if sort == Sort::Example || memchr::memchr(0, text).is_some() {
        return Vec::new();
    }
    let mut found = Vec::new();
    let mut start = 0;
    for chunk in text.utf8_chunks() {
        let places = find_in_text(chunk.valid(), sort);
        found.extend(places.into_iter().map(|place| shift(place, start)));
        start += chunk.valid().len() + chunk.invalid().len();
    }
    if found.is_empty() && sort <= Sort::Credentials {
        found.extend(whole_file(text));
    }
    found
}

pub(crate) fn find_in_text(text: &str, sort: Sort) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut at = 0;
    while let Some(gap) = text.as_bytes()[at..]
        .iter()
        .position(|&byte| is_word_byte(byte))
    {
        let start = at + gap;
        at = start + span(&text[start..], is_word_byte);
        let sight = &text[start..text.floor_char_boundary(at + VALUE_BYTES_MAX)];
        let (word, rest) = sight.split_at(at - start);
        let place = if let Some(token) = vendors_token(sight, word, sort) {
            shift(token, start)
        } else if let Some(value) = introduced(word, rest, text[..start].ends_with('<'), sort) {
            shift(value, at)
        } else {
            continue;
        };
        at = place.end;
        found.push(place);
    }
    found
}

fn whole_file(content: &[u8]) -> Option<Range<usize>> {
    let text = str::from_utf8(content).ok()?;
    let (_, key) = key_of_file(text.trim_start_matches('\u{feff}'), true)?;
    let start = text.find(key.text)?;
    is_generated(key.text).then_some(start..start + key.text.len())
}

fn vendors_token(sight: &str, word: &str, sort: Sort) -> Option<Range<usize>> {
    let place = whole_token(sight, word)?;
    let token = &sight[place.clone()];
    let is_aws = token.starts_with("AKIA") || token.starts_with("ASIA");
    let is_real = is_generated(token) || (is_aws && !is_placeholder(token));
    (is_real && (sort <= Sort::Credentials || !is_often_public(token))).then_some(place)
}

/// The secret in `rest` that `word` introduces.
fn introduced(word: &str, rest: &str, is_tag: bool, sort: Sort) -> Option<Range<usize>> {
    if word.ends_with("-----BEGIN") {
        return real_key(rest).filter(|_| sort != Sort::Manual);
    }
    if sort == Sort::Manual {
        return None;
    }
    if let Some(address) = rest.strip_prefix("://") {
        let place = url_password(address)?;
        let is_real = sort == Sort::Login || is_password(&address[place.clone()], sort);
        return is_real.then_some(shift(place, 3));
    }
    // Most words end here.
    let is_joined = rest
        .trim_ascii_start()
        .starts_with(['=', ':', '>', '<', '"', '\'', '\\', ']']);
    if !is_joined && sort > Sort::Credentials {
        return None;
    }
    let name = Name::of(word)?;
    let value = after_name(rest, is_tag)?;
    let text = &rest[value.place.clone()];
    let setting = Setting {
        line: "",
        name: word,
        value: text,
    };
    if text.is_empty() || is_reference(text) {
        return None;
    }
    let is_code = setting.is_reference() || (sort == Sort::Text && is_camel_case(text));
    let is_token = is_generated(text) && !is_code;
    let is_real = match (sort, name, value.joint) {
        (Sort::Login, Name::Password, Joint::Bare) if !is_switch(text) => {
            // Such a password may have any sign in it.
            let line = rest[value.place.start..].lines().next()?.trim_end();
            return Some(shift(0..line.len(), value.place.start));
        }
        (Sort::Login | Sort::Credentials, _, Joint::Blank) => is_token,
        (_, _, Joint::Blank) => false,
        (Sort::Login, Name::Password | Name::Token, _) => !is_switch(text),
        (Sort::Login, Name::Vague, _) => is_token || word == "_auth",
        (Sort::Credentials, Name::Vague, _) => is_token,
        (_, Name::Vague, _) => false,
        (Sort::Credentials, _, _) => is_token || (is_password(text, sort) && !is_code),
        (_, Name::Token, _) => is_token && !is_often_public(text),
        // In a program, a bare word is the name of a variable.
        (Sort::Text, Name::Password, Joint::Bare) => is_token,
        (_, Name::Password, _) => is_password(text, sort) && !is_code,
    };
    is_real.then_some(value.place)
}

/// The body of a private key, if it is more than a sketch of one.
fn real_key(rest: &str) -> Option<Range<usize>> {
    let body = private_key_body(rest)?;
    let mut lines = rest[body.clone()].split(|sign: char| sign.is_whitespace() || sign == '\\');
    let is_real = lines.any(|line| line.len() >= KEY_LINE_BYTES_MIN && looks_random(line));
    is_real.then_some(body)
}

impl Name {
    fn of(word: &str) -> Option<Self> {
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name_ends_with(word, ending));
        let is_login_of_host =
            word.starts_with("BUNDLE_") && HOST_ENDINGS.iter().any(|end| word.ends_with(end));
        let name = if ends_in(&PASSWORD_NAMES) || word.ends_with("_PASS") {
            Self::Password
        } else if ends_in(&TOKEN_NAMES) || is_login_of_host || word == "npmAuthIdent" {
            Self::Token
        } else if ends_in(&VAGUE_NAMES) {
            Self::Vague
        } else {
            return None;
        };
        let letters = word.to_ascii_lowercase().replace(['_', '-'], "");
        let is_public = PUBLIC_PARTS.iter().any(|part| letters.contains(part));
        let is_other_word =
            matches!(letters.as_str(), "pwd" | "oldpwd") || letters.ends_with("compat");
        (!is_other_word && (!is_public || letters.starts_with("nextauth"))).then_some(name)
    }
}

/// Whether a machine has made it up, and not a person.
fn is_generated(value: &str) -> bool {
    let mut runs = value.split(|sign: char| "._:".contains(sign));
    let is_random = |run: &str| looks_random(run) && !is_made_of_words(run);
    // The lengths of a key's id and of a wallet's address.
    let is_id = value.starts_with("0x") && matches!(value.len(), 18 | 42);
    (is_random(value) || runs.any(is_random))
        && !value.contains([' ', '(', '{', '<', '\\'])
        && !is_id
        && !is_throwaway(value)
}

/// Whether it is a name such as `Ed25519PrivateKey`. Random text has few long runs of small letters.
fn is_camel_case(value: &str) -> bool {
    let runs = value.split(|letter: char| !letter.is_ascii_lowercase());
    let in_words: usize = runs
        .map(str::len)
        .filter(|length| *length >= WORD_BYTES_MIN)
        .sum();
    let is_name = value.bytes().all(|byte| is_word_byte(byte) || byte == b'.');
    is_name && value.contains(char::is_uppercase) && in_words * 3 >= value.len()
}

fn is_password(value: &str, sort: Sort) -> bool {
    let is_plain = value.is_ascii() && !value.contains([' ', '{', '<', '(']);
    value.len() >= PASSWORD_BYTES_MIN
        && is_plain
        && !is_throwaway(value)
        && (sort <= Sort::Credentials || has_letters_and_digits(value))
}

fn is_often_public(token: &str) -> bool {
    OFTEN_PUBLIC.iter().any(|start| token.starts_with(start))
}

/// Whether a setting under a secret's name only says how or whether to have one.
fn is_switch(value: &str) -> bool {
    let words = [
        "true", "false", "yes", "no", "on", "off", "none", "null", "0", "1",
    ];
    value.starts_with(['!', '`']) || words.iter().any(|word| value.eq_ignore_ascii_case(word))
}
