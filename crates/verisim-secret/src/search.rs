//! Finds the real secrets in a file, in one pass over its words.

use std::borrow::Cow;
use std::ops::Range;

use encoding_rs::{Encoding, UTF_8};

use crate::redact::name_ends_with;
use crate::setting::{Setting, is_made_of_words, key_of_file, looks_random};
use crate::shapes::{
    has_letters_and_digits, is_bundlers_login, is_reference, is_word_byte, private_key_body, shift,
    span, token_in_path, url_password, whole_token,
};
use crate::sort::Sort;
use crate::stand_ins::{is_placeholder, is_throwaway};
use crate::values::{Joint, after_name, after_user, without_type};

/// So much of the start of a file is searched.
pub const SEARCHED_BYTES_MAX: usize = 1 << 20;
/// How far past its name a value may end, which keeps the search linear.
const VALUE_BYTES_MAX: usize = 4096;
const WORD_BYTES_MIN: usize = 4;
const PASSWORD_BYTES_MIN: usize = 8;
const KEY_LINE_BYTES_MIN: usize = 40;
const PASSPHRASE_WORDS_MIN: usize = 3;

/// How names end, whatever their case and punctuation.
const PASSWORD_NAMES: [&str; 5] = ["password", "passwd", "passphrase", "dbpass", "pwd"];
#[rustfmt::skip]
const TOKEN_NAMES: [&str; 15] = [
    "token", "secret", "apikey", "accesskey", "accountkey", "secretkey", "privatekey", "encryptionkey", "masterkey", "keybase",
    "keydata", "authorization", "credential", "credentials", "pat",
];
const VAGUE_NAMES: [&str; 6] = ["key", "auth", "pass", "cookie", "salt", "login"];
/// Parts of the names of tokens that guard nothing.
#[rustfmt::skip]
const PUBLIC_PARTS: [&str; 12] = [
    "public", "publishable", "anon", "sitekey", "askpass", "gpg", "csrf", "page", "next", "continuation", "requesttoken", "hash",
];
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
    if word.starts_with("BUNDLE_HTTP") {
        // The name goes on with the rest of an address.
        let length = rest.lines().next()?.find(": ")?;
        let value = after_name(&rest[length..], false)?;
        return (!value.place.is_empty()).then_some(shift(value.place, length));
    }
    if let Some(address) = rest.strip_prefix("://") {
        return in_address(address, sort).map(|place| shift(place, 3));
    }
    if sort <= Sort::Credentials && ["user", "proxy-user", "-u", "--user"].contains(&word) {
        return after_user(rest).filter(|place| is_password(&rest[place.clone()], sort));
    }
    // Most words end here.
    let is_joined = without_type(rest.trim_ascii_start())
        .starts_with(['=', ':', '>', '<', '"', '\'', '\\', ']']);
    let is_variable = word.contains('_') && !word.contains(char::is_lowercase);
    if !is_joined && !is_variable && sort > Sort::Credentials {
        return None;
    }
    let name = Name::of(word, sort)?;
    let value = after_name(rest, is_tag)?;
    let text = &rest[value.place.clone()];
    let setting = Setting {
        line: "",
        name: word,
        value: text,
    };
    let is_literal = sort == Sort::Login && name == Name::Password && !is_expansion(text);
    if text.is_empty() || (is_reference(text) && !is_literal) {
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
        (Sort::Login, Name::Password, Joint::Listed) => is_token || is_password(text, sort),
        (Sort::Login | Sort::Credentials, _, Joint::Blank | Joint::Listed) => is_token,
        (_, Name::Password | Name::Token, Joint::Blank | Joint::Listed) => is_token && is_variable,
        (_, _, Joint::Blank | Joint::Listed) => false,
        (_, Name::Password, Joint::Enclosed) if is_variable && is_passphrase(text) => true,
        (Sort::Login, Name::Password | Name::Token, _) => !is_switch(text),
        (Sort::Login, Name::Vague, _) if word.ends_with("signingKey") => {
            is_token && has_both_cases(text)
        }
        (Sort::Login, Name::Vague, _) => is_token || word == "_auth",
        (Sort::Credentials, Name::Vague, _) => is_token,
        // `STRIPE_KEY`, but neither `key` nor the hash under `CACHE_KEY`.
        (_, Name::Vague, _) => {
            is_variable && is_token && has_both_cases(text) && !is_often_public(text)
        }
        (Sort::Credentials, _, _) => is_token || (is_password(text, sort) && !is_code),
        (_, Name::Token, _) => is_token && !is_often_public(text),
        // In a program, a bare word is the name of a variable.
        (Sort::Text, Name::Password, Joint::Bare) => is_token,
        (_, Name::Password, _) => is_password(text, sort) && !is_code,
    };
    is_real.then_some(value.place)
}

fn in_address(address: &str, sort: Sort) -> Option<Range<usize>> {
    let is_real =
        |place: &Range<usize>| sort == Sort::Login || is_password(&address[place.clone()], sort);
    let token = || token_in_path(address).filter(|place| is_generated(&address[place.clone()]));
    url_password(address).filter(is_real).or_else(token)
}

/// The body of a private key, if it is more than a sketch of one.
fn real_key(rest: &str) -> Option<Range<usize>> {
    let body = private_key_body(rest)?;
    let mut lines = rest[body.clone()].split(|sign: char| sign.is_whitespace() || sign == '\\');
    let is_real = lines.any(|line| line.len() >= KEY_LINE_BYTES_MIN && looks_random(line));
    is_real.then_some(body)
}

impl Name {
    fn of(word: &str, sort: Sort) -> Option<Self> {
        let ends_in = |endings: &[&str]| endings.iter().any(|ending| name_ends_with(word, ending));
        let is_pass = word.ends_with("_PASS")
            || (sort == Sort::Login && word.ends_with("Pass"))
            || (sort == Sort::Login && word.rsplit(['_', '-']).next() == Some("pass"));
        let name = if ends_in(&PASSWORD_NAMES) || is_pass {
            Self::Password
        } else if ends_in(&TOKEN_NAMES) || is_bundlers_login(word) || word == "npmAuthIdent" {
            Self::Token
        } else if ends_in(&VAGUE_NAMES) {
            Self::Vague
        } else {
            return None;
        };
        let letters = word.to_ascii_lowercase().replace(['_', '-'], "");
        let is_public = PUBLIC_PARTS.iter().any(|part| letters.contains(part));
        // Git's `signingkey` only names a key, where Gradle's `signingKey` is one.
        let is_other_word =
            matches!(word, "PWD" | "OLDPWD" | "pwd" | "signingkey") || letters.ends_with("compat");
        (!is_other_word && (!is_public || letters.starts_with("nextauth"))).then_some(name)
    }
}

/// Whether a machine has made it up, and not a person.
pub(crate) fn is_generated(value: &str) -> bool {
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

/// Several words of which none says that it is a hint or a message.
fn is_passphrase(value: &str) -> bool {
    let words: Vec<&str> = value.split(' ').collect();
    let is_plain = |word: &&str| word.bytes().all(|byte| byte.is_ascii_lowercase());
    words.len() >= PASSPHRASE_WORDS_MIN
        && words.iter().all(is_plain)
        && !value.contains("pass")
        && !is_throwaway(value)
}

fn has_both_cases(value: &str) -> bool {
    value.contains(char::is_uppercase) && value.contains(char::is_lowercase)
}

/// Whether a tool would fill it in, as with `${NAME}`, `$NAME`, `%NAME%` and `%(name)s`. A password may begin with such a sign.
fn is_expansion(value: &str) -> bool {
    let is_name = |name: &str| {
        let is_in_name = |byte: u8| byte.is_ascii_uppercase() || b"0123456789_%".contains(&byte);
        name.bytes().all(is_in_name)
            || name
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    match value.strip_prefix(['$', '%']) {
        Some(rest) => rest.starts_with(['{', '(']) || is_name(rest),
        None => true,
    }
}

fn is_often_public(token: &str) -> bool {
    OFTEN_PUBLIC.iter().any(|start| token.starts_with(start))
}

/// Whether a setting under a secret's name only says how or whether to have one.
fn is_switch(value: &str) -> bool {
    let words = [
        "true", "false", "yes", "no", "on", "off", "none", "null", "0", "1",
    ];
    let is_command = value.starts_with('!') && !has_letters_and_digits(value);
    is_command
        || value.starts_with('`')
        || words.iter().any(|word| value.eq_ignore_ascii_case(word))
}
