//! Tells by its name whether a file holds credentials.

use std::ffi::OsStr;

/// Not `.npmrc`: npm reads it before every download.
#[rustfmt::skip]
const NAMES: &[&str] = &[
    ".env", ".netrc", ".pgpass", ".pypirc", ".git-credentials", ".htpasswd", ".dev.vars", "credentials.json",
    "secrets.json", "secrets.yaml", "secrets.yml", "secrets.toml", "kubeconfig",
];
const ENDINGS: &[&str] = &[
    ".env",
    ".key",
    ".p8",
    ".p12",
    ".pfx",
    ".ppk",
    ".jks",
    ".keystore",
    ".tfstate",
];
const SSH_KEYS: &[&str] = &["id_rsa", "id_dsa", "id_ecdsa", "id_ed25519"];
const JSON_KEYS: &[&str] = &["service-account", "service_account", "client_secret"];
/// A word of a name that marks a file as meant for everybody.
const PUBLIC_WORDS: &[&str] = &[
    "example", "sample", "template", "tmpl", "dist", "schema", "pub", "public",
];
/// A word of a `.pem` file's name that marks certificates, which clients read in order to connect.
#[rustfmt::skip]
const CERTIFICATE_WORDS: &[&str] =
    &["ca", "cacert", "rootca", "cert", "certs", "certificate", "certificates", "crt", "chain", "fullchain", "bundle"];

pub(super) fn holds_credentials(name: &[u8]) -> bool {
    let starts = |start: &&str| {
        name.get(..start.len())
            .is_some_and(|head| same(head, start))
    };
    let ends = |end: &&str| {
        name.len()
            .checked_sub(end.len())
            .is_some_and(|at| same(&name[at..], end))
    };
    let has_word = |words: &[&str]| {
        name.split(|byte| !byte.is_ascii_alphanumeric())
            .any(|word| words.iter().any(|known| same(word, known)))
    };
    let suggests = NAMES.iter().any(|known| same(name, known))
        || [".env.", ".env-", ".env_"].iter().any(starts)
        || ENDINGS.iter().any(ends)
        || SSH_KEYS.iter().any(starts)
        || (ends(&".json") && JSON_KEYS.iter().any(starts))
        || (ends(&".pem") && (has_word(&["key"]) || !has_word(CERTIFICATE_WORDS)));
    suggests && !has_word(PUBLIC_WORDS)
}

/// Whether it is a pattern for a `.env` file, such as `.env.example`.
pub(super) fn is_template(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".env.") && !holds_credentials(name)
}

fn same(bytes: &[u8], text: &str) -> bool {
    bytes.eq_ignore_ascii_case(text.as_bytes())
}
