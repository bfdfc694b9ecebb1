//! What people write where a secret belongs, and is none.

use crate::setting::is_made_of_words;

/// How Verisim's own stand-ins begin.
pub const PLACEHOLDER_START: &str = "verisim-placeholder-for-";

#[rustfmt::skip]
const PLACEHOLDER_PARTS: [&str; 14] = [
    "your", "changeme", "change_me", "change-me", "placeholder", "replace", "insert", "example", "dummy", "todo",
    "goes here", "_here", "-here", "removed",
];
#[rustfmt::skip]
const PLACEHOLDERS: [&str; 12] =
    ["null", "none", "nil", "undefined", "password", "secret", "token", "key", "hidden", "masked", "tbd", "xxx"];
/// A value in words with one of these is for trying things out.
#[rustfmt::skip]
const TRIAL_WORDS: [&str; 10] = ["test", "dev", "demo", "local", "fake", "mock", "sample", "change", "default", "random"];
/// A password of nothing but these guards nothing. The longer come first.
#[rustfmt::skip]
const COMMON_WORDS: [&str; 18] = [
    "password", "postgres", "mariadb", "passw0rd", "p@ssw0rd", "secret", "qwerty", "mysql", "redis", "minio", "admin", "token",
    "pass", "root", "user", "abcd", "foo", "bar",
];
const OWN_LETTERS_MIN: usize = 4;

/// Whether `value` only says where a secret goes.
pub fn is_placeholder(value: &str) -> bool {
    // An address has a host of its own, which may be anything.
    let value = value
        .rsplit_once('@')
        .map_or(value, |(login, _)| login)
        .to_lowercase();
    let is_bracketed = value.starts_with(['<', '[']) && value.ends_with(['>', ']']);
    value.is_empty()
        || is_bracketed
        || PLACEHOLDERS.contains(&value.as_str())
        || PLACEHOLDER_PARTS.iter().any(|part| value.contains(part))
        || value.contains("xxxx")
        || value.contains("***")
}

/// Whether anybody could guess `value`, as with the passwords of a development database.
pub(crate) fn is_throwaway(value: &str) -> bool {
    let mut rest = value.to_lowercase();
    let is_for_trials = TRIAL_WORDS.iter().any(|word| rest.contains(word));
    let is_sequence = rest.contains("123456") || rest.contains("abcdefg");
    if is_placeholder(value)
        || is_sequence
        || rest.contains("insecure")
        || (is_for_trials && is_made_of_words(value))
    {
        return true;
    }
    for word in COMMON_WORDS {
        rest = rest.replace(word, "");
    }
    rest.matches(char::is_alphabetic).count() < OWN_LETTERS_MIN
}
