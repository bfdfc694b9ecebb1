//! Finds the real credentials that a dotenv, YAML, TOML, JSON or source file sets, or that a key file is.

use std::collections::BTreeSet;

use crate::stand_ins::is_placeholder;
use crate::variables::looks_secret;

/// What is shorter or more repetitive is no token.
const TOKEN_BYTES_MIN: usize = 16;
const TOKEN_DISTINCT_BYTES_MIN: usize = 7;
const PASSWORD_BYTES_MIN: usize = 8;
const SHORT_PASSWORD_BYTES_MIN: usize = 6;
/// What values are quoted with.
pub const QUOTES: [char; 2] = ['"', '\''];
/// Under a name with one of these, an address may have a token in its host or path.
const TOKEN_ADDRESS_NAMES: [&str; 4] = ["WEBHOOK", "DSN", "KEY", "TOKEN"];
/// How variables and relative paths begin.
const REFERENCE_STARTS: [&str; 5] = ["${", "$(", "./", "../", "~/"];
/// Endings of names and of values that say where a secret is, and are none.
const PLACE_NAMES: [&str; 5] = ["PATH", "FILE", "DIR", "DOMAIN", "HOST"];
const PLACE_VALUES: [&str; 4] = [".json", ".pem", ".key", ".p12"];
/// Last words of names that say something about a secret.
#[rustfmt::skip]
const DESCRIBING_WORDS: [&str; 18] = [
    "ID", "NAME", "ALIAS", "ARN", "PREFIX", "SUFFIX", "NAMESPACE", "LABEL", "VERSION", "TYPE", "ALGORITHM", "HEADER", "ISSUER",
    "AUDIENCE", "SCOPE", "REGION", "BUCKET", "PROVIDER",
];

/// Parts of the name of a key that data depends on. No service can issue it again.
#[rustfmt::skip]
const ENCRYPTION_NAMES: [&str; 14] = [
    "CRYPT", "CIPHER", "FERNET", "MASTERKEY", "APPKEY", "SECRETKEYBASE", "AESKEY", "ENCKEY", "DATAKEY", "VAULTKEY",
    "AGEKEY", "SEALKEY", "PEPPER", "SALT",
];
/// Endings of the names under which even a short value is a secret.
const PASSWORD_NAMES: [&str; 8] = [
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "PWD",
    "SECRET",
    "TOKEN",
    "APIKEY",
];
/// The name under which a file that is a key is shown.
const KEY_OF_FILE: &str = "the key";

/// A name that is set to a value, even in a comment.
#[derive(Clone, Copy)]
#[expect(missing_debug_implementations, reason = "it would show the secret")]
pub struct Setting<'a> {
    /// The line that it stands in.
    pub line: &'a str,
    /// Without what declares it.
    pub name: &'a str,
    /// Without quotes.
    pub value: &'a str,
}

/// The part of a value that cannot be guessed.
#[expect(missing_debug_implementations, reason = "it would show the secret")]
pub struct Secret<'a> {
    /// The secret itself.
    pub text: &'a str,
    /// How hard it is to have again.
    pub strength: Strength,
}

/// What kind of [`Secret`] something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    /// Somebody may know it by heart.
    Password,
    /// A service has issued it.
    Token,
    /// Data depends on it.
    EncryptionKey,
}

/// One for each line of `text` that sets a name, or for each member of an object on one line.
pub fn settings_in(text: &str) -> impl Iterator<Item = Setting<'_>> {
    text.lines().flat_map(|line| {
        let uncommented = line.trim_start_matches(['\u{feff}', '#', '-', ' ', '\t']);
        let is_object = uncommented.starts_with('{');
        let assignments =
            uncommented.split(move |sign| is_object && matches!(sign, '{' | ',' | '}'));
        assignments.filter_map(move |assignment| setting(line, assignment))
    })
}

/// The private key in a PEM or age file, or the one token that a file is if it `may_be_a_key`.
pub fn key_of_file(text: &str, may_be_a_key: bool) -> Option<(Setting<'_>, Secret<'_>)> {
    let line = if text.starts_with("-----BEGIN ") {
        // The first lines of many keys are the same, and the last is short.
        let (body, _) = text
            .split_once("PRIVATE KEY-----")?
            .1
            .split_once("-----END")?;
        body.lines().max_by_key(|line| line.len())?
    } else if !may_be_a_key {
        return None;
    } else if let Some(line) = text
        .lines()
        .find(|line| line.starts_with("AGE-SECRET-KEY-"))
    {
        line
    } else {
        let is_one_word = !text.trim().contains(char::is_whitespace);
        let is_setting = text.trim().trim_end_matches('=').contains(['=', ':']);
        (is_one_word && !is_setting).then_some(text.trim())?
    };
    let value = line.trim();
    let secret = Secret {
        text: value,
        strength: Strength::EncryptionKey,
    };
    looks_random(value).then_some((
        Setting {
            line,
            name: KEY_OF_FILE,
            value,
        },
        secret,
    ))
}

fn setting<'a>(line: &'a str, assignment: &'a str) -> Option<Setting<'a>> {
    let at = memchr::memchr2(b'=', b':', assignment.as_bytes())?;
    // What comes before the name declares it, as `export` and `const` do.
    let name = assignment[..at]
        .trim_end()
        .rsplit(' ')
        .next()?
        .trim_matches(QUOTES);
    let rest = assignment[at + 1..].trim_start_matches(['=', '>']);
    let uncommented = rest.split_once(" #").map_or(rest, |(value, _)| value);
    let value = uncommented
        .trim()
        .trim_end_matches([',', ';'])
        .trim_matches(QUOTES);
    Some(Setting { line, name, value })
}

impl<'a> Setting<'a> {
    /// The secret in the value, if there is one.
    pub fn secret(&self) -> Option<Secret<'a>> {
        // Most lines of a program end here, before anything is allocated.
        if self.value.len() < SHORT_PASSWORD_BYTES_MIN || self.is_expression() {
            return None;
        }
        let letters = self.name.chars().filter(char::is_ascii_alphabetic);
        let name: String = letters.map(|letter| letter.to_ascii_uppercase()).collect();
        let is_encryption_key = ENCRYPTION_NAMES.iter().any(|part| name.contains(part));
        let token = match self.value.split_once("://") {
            Some((_scheme, address)) => secret_in_address(self.name, address),
            None => longest_token(self.value.split_whitespace()),
        };
        let is_named_password = PASSWORD_NAMES.iter().any(|ending| name.ends_with(ending));
        if token.is_none() && !is_named_password {
            return None;
        }
        let is_secret =
            is_named_password || is_encryption_key || looks_secret(self.name, self.value);
        if !is_secret || self.is_reference() {
            return None;
        }
        if token.is_some_and(|token| self.only_describes_a_secret(token)) {
            return None;
        }
        match token {
            Some(text) if is_encryption_key => Some(Secret {
                text,
                strength: Strength::EncryptionKey,
            }),
            Some(text) => Some(Secret {
                text,
                strength: Strength::Token,
            }),
            None if is_placeholder(self.value) || self.value.contains("://") => None,
            None => Some(Secret {
                text: self.value,
                strength: Strength::Password,
            }),
        }
    }

    /// Whether it is words under a name such as `KEY_PREFIX`, whose last word says what it is.
    fn only_describes_a_secret(&self, token: &str) -> bool {
        let Some((_, last_word)) = self.name.rsplit_once(['_', '-', '.']) else {
            return false;
        };
        let last_word = last_word.to_ascii_uppercase();
        DESCRIBING_WORDS.contains(&last_word.as_str())
            && token.contains(['_', '-', '/', ':'])
            && is_made_of_words(token)
    }

    /// Whether the value is a variable, a path or code.
    pub fn is_reference(&self) -> bool {
        let name = self.name.to_ascii_uppercase();
        REFERENCE_STARTS
            .iter()
            .any(|start| self.value.starts_with(start))
            || self.is_expression()
            || is_absolute_path(self.value)
            || PLACE_NAMES.iter().any(|ending| name.ends_with(ending))
            || PLACE_VALUES
                .iter()
                .any(|ending| self.value.ends_with(ending))
    }

    /// Whether the value is a call, an element or a member, as `getenv("KEY")` and `process.env.KEY` are.
    fn is_expression(&self) -> bool {
        let is_in_name = |byte: &u8| byte.is_ascii_alphabetic() || b"_.:".contains(byte);
        let length = self.value.bytes().take_while(is_in_name).count();
        let (name, rest) = self.value.split_at(length);
        let is_applied = rest.starts_with(['(', '[']) && rest.ends_with([')', ']', '(', '{']);
        !name.is_empty()
            && (is_applied || (rest.is_empty() && name.contains('.') && !name.contains("..")))
    }
}

/// Base64 may start with a slash too, but not with a directory in lower case.
fn is_absolute_path(value: &str) -> bool {
    let Some(path) = value.strip_prefix('/') else {
        return false;
    };
    let Some((top, _)) = path.split_once('/') else {
        return false;
    };
    top.len() > 2 && top.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn secret_in_address<'a>(name: &str, address: &'a str) -> Option<&'a str> {
    if let Some(password) = remote_password(address) {
        return Some(password);
    }
    let name = name.to_ascii_uppercase();
    if !TOKEN_ADDRESS_NAMES.iter().any(|word| name.contains(word)) {
        return None;
    }
    longest_token(address.split(['/', '@', '.', '-', '=']))
}

fn remote_password(address: &str) -> Option<&str> {
    let authority = address.split(['/', '?']).next()?;
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    // A host without a dot is this machine, or a container on it.
    if !host.contains('.') || host.starts_with("127.") {
        return None;
    }
    let (user, password) = match login.split_once(':') {
        Some(login) => login,
        None => ("", password_in_query(address)?),
    };
    let is_placeholder =
        password == user || password.eq_ignore_ascii_case("password") || password.starts_with('$');
    if is_placeholder || password.len() < PASSWORD_BYTES_MIN {
        return None;
    }
    Some(password)
}

fn password_in_query(address: &str) -> Option<&str> {
    let (_, rest) = address.split_once("password=")?;
    rest.split(['&', ';']).next()
}

fn longest_token<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    words
        .filter(|word| looks_random(word))
        .max_by_key(|word| word.len())
}

/// Whether it is words and numbers, as `app-2024-main` and `Base64Encoder` are. Random text changes between digits and
/// the two cases at every other letter.
pub fn is_made_of_words(value: &str) -> bool {
    let changes = value.as_bytes().windows(2).filter(|pair| match pair {
        [a, b] if !a.is_ascii_alphanumeric() || !b.is_ascii_alphanumeric() => false,
        [a, b] => {
            a.is_ascii_digit() != b.is_ascii_digit()
                || (a.is_ascii_lowercase() && b.is_ascii_uppercase())
        }
        _ => false,
    });
    changes.count() * 6 < value.len()
}

/// Whether `word` is as long and as varied as a token.
pub fn looks_random(word: &str) -> bool {
    if word.len() < TOKEN_BYTES_MIN {
        return false;
    }
    let classes = [
        u8::is_ascii_digit,
        u8::is_ascii_lowercase,
        u8::is_ascii_uppercase,
    ];
    let classes_used = classes
        .into_iter()
        .filter(|class| word.as_bytes().iter().any(class))
        .count();
    classes_used > 1
        && BTreeSet::from_iter(word.bytes()).len() >= TOKEN_DISTINCT_BYTES_MIN
        && !word.to_ascii_lowercase().contains("your")
}

#[cfg(test)]
mod tests {
    use super::settings_in;

    fn secrets_in(line: &str) -> Vec<&str> {
        settings_in(line)
            .filter_map(|setting| Some(setting.secret()?.text))
            .collect()
    }

    #[test]
    fn a_credential_is_found_however_it_is_written() {
        for (line, secret) in [
            (
                "export API_TOKEN='Bearer §' # billing",
                "ZxkqPwaaQQrrTTmmUU",
            ),
            ("AWS_SECRET_ACCESS_KEY=§\r", "/JalrXUtnFEMI/K7MDENG/bPxR"),
            ("const API_KEY = \"§\";", "3f9a3c71e09fa7c3"),
            ("DB_PASSWORD=§", "hunter22"),
            ("  - api_key: §", "3f9a3c71e09fa7c3"),
            (
                "RPC_KEY_URL=https://eth.example.com/v2/§",
                "Zx81kqPw77aaQm4TnB9cLd",
            ),
            ("SECRET_KEY=§", "$k9!m2@v=8%q5^w3z*t7"),
            ("# DB=postgres://app:§@db.example.com/app", "ZxkqPwaaQQ"),
            (
                "DB=jdbc:postgresql://db.example.com/app?password=§&ssl=1",
                "Zx81kqPw77",
            ),
            (
                "SLACK_WEBHOOK=https://hooks.example.com/T01/§",
                "ZxkqPwaaQQrrTTmmUU",
            ),
            (
                r#"  "private_key": "-----BEGIN PRIVATE § PRIVATE KEY-----\n","#,
                r"KEY-----\nMIIEvQIBADANBg\n-----END",
            ),
            (r#"{"host": "a", "api_key": "§"}"#, "abcdef0123456789abcd"),
        ] {
            let line = line.replace('§', secret);
            assert_eq!(secrets_in(&line), [secret], "{line}");
        }
    }

    #[test]
    fn placeholders_places_and_prose_are_none() {
        for line in [
            "TOKEN_URL=https://shop-staging-4f2a1.example.com/oauth2/token",
            "AUTH_URL=https://app.example.com/api/oauth2-client-callback",
            "DB=postgres://app:development@db:5432/app",
            "DB=postgres://user:password@db.example.com/app",
            "GOOGLE_APPLICATION_CREDENTIALS=keys/shop-staging-4f2a1b.json",
            "SSH_KEY=/home/me/.ssh/id_ed25519_deploy",
            "AUTH_DOMAIN=shop-staging-4f2a1.example.com",
            "# Auth docs: section-4-of-the-Handbook",
            "API_KEY=sk-Your-Key-Goes-Here",
            "API_KEY=sk-XXXXXXXXXXXXXXXXXXXXXXXX",
            "const token = process.env.GITHUB_TOKEN;",
            "api_key = os.environ['Payments2_API_KEY']",
            "DB_PASSWORD=changeme",
            "API_KEY=${KEY_OF_DEPLOYMENT_2}",
            "RELEASE=4e4f14f3c1f2d0b1f0ada01e",
        ] {
            assert!(secrets_in(line).is_empty(), "{line}");
        }
    }
}
