//! Finds the real credentials that a line of a dotenv, YAML, TOML or JSON file sets.

use std::collections::BTreeSet;

use super::variables::looks_secret;

/// What is shorter or more repetitive is a placeholder, or a password that somebody knows.
const TOKEN_BYTES_MIN: usize = 16;
const TOKEN_DISTINCT_BYTES_MIN: usize = 7;
const PASSWORD_BYTES_MIN: usize = 8;
const QUOTES: [char; 2] = ['"', '\''];
/// Endings of names and of values that say where a secret is, and are none.
const PLACE_NAMES: [&str; 5] = ["PATH", "FILE", "DIR", "DOMAIN", "HOST"];
const PLACE_VALUES: [&str; 4] = [".json", ".pem", ".key", ".p12"];

/// Each name that `line` sets to one, even in a comment, with the part of the value that cannot be guessed.
pub fn credentials_in(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let line = line.trim_start_matches(['\u{feff}', '#', '-', ' ', '\t']);
    let is_object = line.starts_with('{');
    line.split(move |letter| is_object && "{,}".contains(letter))
        .filter_map(credential)
}

fn credential(setting: &str) -> Option<(&str, &str)> {
    let (name, rest) = setting.split_once(['=', ':'])?;
    let name = name
        .trim_start_matches("export ")
        .trim()
        .trim_matches(QUOTES);
    let value = rest
        .split(" #")
        .next()?
        .trim()
        .trim_end_matches(',')
        .trim_matches(QUOTES);
    if name.contains(' ') || !looks_secret(name, value) || is_reference(name, value) {
        return None;
    }
    let has_token = ["WEBHOOK", "DSN", "KEY", "TOKEN"]
        .iter()
        .any(|word| name.to_ascii_uppercase().contains(word));
    let secret = match value.split_once("://") {
        Some((_, address)) if has_token => {
            remote_password(address).or_else(|| token(address.split(['/', '@', '.', '-', '='])))
        }
        Some((_, address)) => remote_password(address),
        None => token(value.split_whitespace()),
    };
    secret.map(|secret| (name, secret))
}

/// A variable or a path. Base64 may start with a slash too, but not with a directory in lower case.
fn is_reference(name: &str, value: &str) -> bool {
    let top = value
        .strip_prefix('/')
        .and_then(|path| path.split_once('/'));
    ["${", "$(", "./", "../", "~/"]
        .iter()
        .any(|start| value.starts_with(start))
        || top.is_some_and(|(top, _)| {
            top.len() > 2 && top.bytes().all(|byte| byte.is_ascii_lowercase())
        })
        || PLACE_NAMES
            .iter()
            .any(|ending| name.to_ascii_uppercase().ends_with(ending))
        || PLACE_VALUES.iter().any(|ending| value.ends_with(ending))
}

/// A host without a dot is this machine, or a container on it.
fn remote_password(address: &str) -> Option<&str> {
    let authority = address.split(['/', '?']).next()?;
    let (login, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let in_query = || {
        Some((
            "",
            address
                .split_once("password=")?
                .1
                .split(['&', ';'])
                .next()?,
        ))
    };
    let (user, password) = login.split_once(':').or_else(in_query)?;
    let is_remote = host.contains('.') && !host.starts_with("127.");
    let is_placeholder =
        password == user || password.eq_ignore_ascii_case("password") || password.starts_with('$');
    (is_remote && !is_placeholder && password.len() >= PASSWORD_BYTES_MIN).then_some(password)
}

fn token<'a>(words: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let is_random = |word: &&str| {
        let has = |class: fn(&u8) -> bool| usize::from(word.as_bytes().iter().any(class));
        has(u8::is_ascii_digit) + has(u8::is_ascii_lowercase) + has(u8::is_ascii_uppercase) > 1
            && word.len() >= TOKEN_BYTES_MIN
            && BTreeSet::from_iter(word.bytes()).len() >= TOKEN_DISTINCT_BYTES_MIN
            && !word.to_ascii_lowercase().contains("your")
    };
    words.filter(is_random).max_by_key(|word| word.len())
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
            (
                "\u{feff}AWS_SECRET_ACCESS_KEY=§\r",
                "/JalrXUtnFEMI/K7MDENG/bPxR",
            ),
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
                Vec::from_iter(credentials_in(&line).map(|found| found.1)),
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
            assert_eq!(credentials_in(line).next(), None, "{line}");
        }
    }
}
