//! Finds the real credentials that a line of a dotenv, YAML, TOML or JSON file sets.

use std::collections::BTreeSet;

use verisim_gate::looks_secret;

/// What is shorter or more repetitive is a placeholder, or a password that somebody knows.
const TOKEN_BYTES_MIN: usize = 16;
const TOKEN_DISTINCT_BYTES_MIN: usize = 7;
const PASSWORD_BYTES_MIN: usize = 8;
const QUOTES: [char; 2] = ['"', '\''];
/// Under a name with one of these, an address may have a token in its host or path.
const TOKEN_ADDRESS_NAMES: [&str; 4] = ["WEBHOOK", "DSN", "KEY", "TOKEN"];
/// How variables and relative paths begin.
const REFERENCE_STARTS: [&str; 5] = ["${", "$(", "./", "../", "~/"];
/// Endings of names and of values that say where a secret is, and are none.
const PLACE_NAMES: [&str; 5] = ["PATH", "FILE", "DIR", "DOMAIN", "HOST"];
const PLACE_VALUES: [&str; 4] = [".json", ".pem", ".key", ".p12"];

/// A name that is set to a credential.
pub(super) struct Setting<'a> {
    pub(super) name: &'a str,
    /// The part of the value that cannot be guessed.
    pub(super) secret: &'a str,
}

/// The credentials that `line` sets, even in a comment.
pub(super) fn credentials_in(line: &str) -> impl Iterator<Item = Setting<'_>> {
    let line = line.trim_start_matches(['#', '-', ' ', '\t']);
    let separators: &[char] = if line.starts_with('{') {
        &['{', ',', '}']
    } else {
        &[]
    };
    line.split(separators).filter_map(credential)
}

fn credential(assignment: &str) -> Option<Setting<'_>> {
    let (name, rest) = assignment.split_once(['=', ':'])?;
    let name = name
        .trim_start_matches("export ")
        .trim()
        .trim_matches(QUOTES);
    let uncommented = rest.split(" #").next()?;
    let value = uncommented
        .trim()
        .trim_end_matches(',')
        .trim_matches(QUOTES);
    if name.contains(' ') || !looks_secret(name, value) || is_reference(name, value) {
        return None;
    }
    let secret = match value.split_once("://") {
        Some((_scheme, address)) => secret_in_address(name, address)?,
        None => longest_token(value.split_whitespace())?,
    };
    Some(Setting { name, secret })
}

/// Whether the value is a variable or a path.
fn is_reference(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    REFERENCE_STARTS
        .iter()
        .any(|start| value.starts_with(start))
        || is_absolute_path(value)
        || PLACE_NAMES.iter().any(|ending| name.ends_with(ending))
        || PLACE_VALUES.iter().any(|ending| value.ends_with(ending))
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

fn looks_random(word: &str) -> bool {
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
        && word.len() >= TOKEN_BYTES_MIN
        && BTreeSet::from_iter(word.bytes()).len() >= TOKEN_DISTINCT_BYTES_MIN
        && !word.to_ascii_lowercase().contains("your")
}

#[cfg(test)]
mod tests {
    use super::credentials_in;

    #[test]
    fn a_credential_is_found_however_it_is_written() {
        for (line, secret) in [
            (
                "export API_TOKEN='Bearer §' # billing",
                "ZxkqPwaaQQrrTTmmUU",
            ),
            ("AWS_SECRET_ACCESS_KEY=§\r", "/JalrXUtnFEMI/K7MDENG/bPxR"),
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
            assert_eq!(
                Vec::from_iter(credentials_in(&line).map(|found| found.secret)),
                [secret],
                "{line}"
            );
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
            "API_KEY=${KEY_OF_DEPLOYMENT_2}",
            "RELEASE=4e4f14f3c1f2d0b1f0ada01e",
        ] {
            assert!(credentials_in(line).next().is_none(), "{line}");
        }
    }
}
