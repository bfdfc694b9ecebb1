//! Tells which environment variables look secret.

use crate::search::{find_in_text, is_generated};
use crate::shapes::{is_bundlers_login, is_word_byte, span, whole_token};
use crate::sort::Sort;

/// A word of the name ends so, as in `NPM_TOKEN` or `PGPASSWORD`. `MAX_TOKENS` and `TOKENIZERS` do not.
const SECRET_ENDINGS: [&str; 17] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
    "APIKEY",
    "ACCESSKEY",
    "PRIVATEKEY",
    "SECRETKEY",
    "ENCRYPTIONKEY",
    "SIGNINGKEY",
    "AUTHORIZATION",
    "CONNECTIONSTRING",
    "PASS",
];
/// A whole word of a longer name, as in `STRIPE_KEY`. `GIT_AUTHOR_NAME` and `PWD` have none.
const SECRET_WORDS: [&str; 12] = [
    "KEY", "KEYS", "AUTH", "PW", "PWD", "PAT", "DSN", "COOKIE", "JWT", "WEBHOOK", "BEARER", "CREDS",
];
/// Words that only happen to end like a secret.
const PLAIN_WORDS: [&str; 6] = [
    "BYPASS",
    "COMPASS",
    "ASKPASS",
    "MULTIPASS",
    "OVERPASS",
    "SURPASS",
];
/// Parts of names whose words are harmless alone. Desktops and terminals have sessions too.
const SECRET_PARTS: [&str; 3] = ["_BW_SESSION_", "_OP_SESSION_", "_CONNECTION_STRING_"];
const TOKEN_BYTES_MIN: usize = 20;

/// Whether a variable [looks secret](looks_secret), or has a secret within its value, as a list of headers may.
pub fn has_secret(name: &str, value: &str) -> bool {
    let has_own_header =
        name.ends_with("HEADERS") && value.split([',', '=', ':', ' ']).any(is_generated);
    looks_secret(name, value)
        || has_own_header
        || is_bundlers_login(name)
        || !find_in_text(value, Sort::Credentials).is_empty()
}

/// Whether a variable or a setting looks secret, by its name or by its value.
pub fn looks_secret(name: &str, value: &str) -> bool {
    name_looks_secret(name) || value_looks_secret(value)
}

fn name_looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    // Git fails if one of its numbered settings is missing, and the key is only a setting's name.
    if name == "PWD" || name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let is_secret = |word: &str| {
        SECRET_WORDS.contains(&word)
            || (SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
                && !PLAIN_WORDS.contains(&word))
    };
    let delimited = format!("_{name}_");
    name.split(|letter: char| !letter.is_ascii_alphabetic())
        .any(is_secret)
        || SECRET_PARTS.iter().any(|part| delimited.contains(part))
}

fn value_looks_secret(value: &str) -> bool {
    let url_has_password = value.split("://").skip(1).any(|rest| {
        let authority = rest.split('/').next().unwrap_or(rest);
        authority
            .rsplit_once('@')
            .is_some_and(|(user, _)| user.contains(':') || user.len() >= TOKEN_BYTES_MIN)
    });
    let is_token = whole_token(value, &value[..span(value, is_word_byte)]).is_some();
    // Go's driver for MySQL has addresses without a scheme.
    let has_login = value
        .split_once("@tcp(")
        .is_some_and(|(login, _)| login.contains(':'));
    let lower = value.to_ascii_lowercase();
    url_has_password
        || is_token
        || has_login
        || value.contains("PRIVATE KEY-----")
        || lower.contains("password=")
        || lower.contains(";pwd=")
}
