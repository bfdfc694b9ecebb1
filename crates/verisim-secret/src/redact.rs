//! Hides secret-looking text in a command line, in one pass and with nothing to set up.
//!
//! A secret is known by its vendor's prefix or by what introduces it, never by its entropy alone: hashes and
//! paths are evidence. A bare password that nothing introduces is therefore not found.

use std::borrow::Cow;
use std::ops::Range;

use crate::shapes::{
    REPLACEMENT, has_letters_and_digits, is_reference, is_word_byte, private_key_body, shift, span,
    url_password, whole_token,
};

/// How far ahead a secret is recognised, which keeps the scan linear. One that is longer is hidden whole.
const LOOKAHEAD_BYTES: usize = 512;

/// Endings of names whose every value is a secret. Case, `-` and `_` do not count.
#[rustfmt::skip]
const SECRET_NAMES: &[&str] = &[
    "password", "passwd", "passphrase", "secret", "apikey", "accesskey", "secretkey", "privatekey", "authtoken",
    "accesstoken",
];

/// Endings that are harmless in code and prose, but not in a variable, a header or an option.
const LIKELY_SECRET_NAMES: &[&str] = &["token", "credential", "credentials"];

/// Replaces what looks like a secret with `[redacted]`. Text without one is returned as it is.
///
/// ```
/// assert_eq!(verisim_secret::redact("DB_PASSWORD=hunter2 make"), "DB_PASSWORD=[redacted] make");
/// ```
pub fn redact(text: &str) -> Cow<'_, str> {
    let secrets = secrets_in(text);
    if secrets.is_empty() {
        return Cow::Borrowed(text);
    }
    Cow::Owned(replaced(text, &secrets))
}

/// [Redacts](redact) a program's arguments, of which one may introduce a secret in the next.
///
/// Do this before quoting them, since a quoted word may be in several parts, and only the first would be hidden.
///
/// ```
/// let arguments = ["login", "--password", "it's $ecret"].map(String::from);
/// assert_eq!(verisim_secret::redact_arguments(&arguments), ["login", "--password", "[redacted]"]);
/// ```
pub fn redact_arguments(arguments: &[String]) -> Vec<String> {
    let arguments: Vec<_> = arguments.iter().map(|argument| redact(argument)).collect();
    let mut line = String::new();
    let mut places = Vec::new();
    for argument in &arguments {
        // The marks only tell the scan where a value ends. A NUL has the length of a quote, and ends none.
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_./=:,+@%".contains(letter);
        let needs_marks = argument.is_empty() || !argument.chars().all(is_plain);
        let mark = if needs_marks { "'" } else { "" };
        let start = line.len() + mark.len();
        places.push(start..start + argument.len());
        line.extend([mark, &argument.replace('\'', "\0"), mark, " "]);
    }
    let secrets = secrets_in(&line);
    let mut redacted = Vec::new();
    for (argument, place) in arguments.iter().zip(places) {
        let first = secrets.partition_point(|secret| secret.end <= place.start);
        let inside: Vec<_> = secrets[first..]
            .iter()
            .take_while(|secret| secret.start < place.end)
            .map(|secret| {
                secret.start.saturating_sub(place.start)..secret.end.min(place.end) - place.start
            })
            .collect();
        redacted.push(replaced(argument, &inside));
    }
    redacted
}

pub(crate) fn replaced(text: &str, secrets: &[Range<usize>]) -> String {
    let mut redacted = String::new();
    let mut copied = 0;
    for secret in secrets {
        redacted.extend([&text[copied..secret.start], REPLACEMENT]);
        copied = secret.end;
    }
    redacted + &text[copied..]
}

/// Where the secrets lie, in order.
fn secrets_in(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    let mut at = 0;
    let mut program = Program::Other;
    while let Some(gap) = text.as_bytes()[at..]
        .iter()
        .position(|&byte| is_word_byte(byte))
    {
        let start = at + gap;
        let word = &text[start..][..span(&text[start..], is_word_byte)];
        program = program.after(&text[at..start], word);
        at = start + word.len();
        let find = |end: usize| {
            let token = whole_token(&text[start..end], word)
                .or_else(|| program.attached_password(&text[start..end]));
            let introduced =
                || introduced_secret(program, word, &text[at..end]).map(|found| shift(found, at));
            token.map(|found| shift(found, start)).or_else(introduced)
        };
        let sight = text.floor_char_boundary(at + LOOKAHEAD_BYTES);
        if let Some(seen) = find(sight) {
            let secret = if seen.end + 1 < sight {
                seen
            } else {
                find(text.len()).unwrap_or(seen)
            };
            at = secret.end;
            secrets.push(secret);
        }
    }
    secrets
}

/// Programs that take a password through an option which means something else to others.
#[derive(Clone, Copy, PartialEq)]
enum Program {
    Curl,
    MySql,
    Npm,
    Redis,
    Sshpass,
    Login,
    Other,
}

impl Program {
    fn after(self, gap: &str, word: &str) -> Self {
        let ends_command =
            || gap.contains([';', '|', '&']) || (gap.contains('\n') && !gap.contains("\\\n"));
        match word {
            "curl" => Self::Curl,
            "mysql" | "mysqldump" | "mysqladmin" | "mariadb" => Self::MySql,
            "npm" | "pnpm" | "yarn" => Self::Npm,
            "redis-cli" => Self::Redis,
            "sshpass" => Self::Sshpass,
            "login" if self == Self::Other && gap == " " => Self::Login,
            "ssh" | "scp" | "rsync" => Self::Other,
            _ if self != Self::Other && ends_command() => Self::Other,
            _ => self,
        }
    }

    /// `-pSECRET`
    fn attached_password(self, text: &str) -> Option<Range<usize>> {
        let rest = text
            .strip_prefix("-p")
            .filter(|_| matches!(self, Self::MySql | Self::Sshpass))?;
        literal(rest).map(|found| shift(found, 2))
    }
}

/// Where in `rest` the secret lies that `word` introduces.
fn introduced_secret(program: Program, word: &str, rest: &str) -> Option<Range<usize>> {
    match (program, word) {
        (Program::Curl, "-u" | "--user" | "--proxy-user") => password_after_user(rest),
        (Program::Curl, "-b" | "--cookie") => {
            after_spaces(rest, literal).filter(|found| rest[found.clone()].contains('='))
        }
        (Program::Npm, "_authToken" | "_auth" | "_password" | "npmAuthToken")
            if rest.starts_with(' ') =>
        {
            after_spaces(rest, literal)
        }
        _ if ["cookie", "set-cookie"]
            .iter()
            .any(|name| word.eq_ignore_ascii_case(name)) =>
        {
            cookies_of_header(rest)
        }
        (Program::Sshpass | Program::Login, "-p") | (Program::Redis, "-a") => {
            after_spaces(rest, literal)
        }
        (_, "Bearer") => {
            after_spaces(rest, literal).filter(|found| has_letters_and_digits(&rest[found.clone()]))
        }
        _ if rest.starts_with("://") => url_password(&rest[3..]).map(|found| shift(found, 3)),
        _ if word.ends_with("-----BEGIN") => private_key_body(rest),
        _ if word.eq_ignore_ascii_case("authorization")
            || word.eq_ignore_ascii_case("proxy-authorization") =>
        {
            credentials_of_header(rest)
        }
        _ => named_value(word, rest),
    }
}

/// `NAME=VALUE`, `--name VALUE`, `name: VALUE` or `"name": "VALUE"`.
fn named_value(name: &str, rest: &str) -> Option<Range<usize>> {
    let is_option = name.starts_with("--") && !name.starts_with("--no-");
    let takes_next_word = is_option || name == "aws_secret_access_key";
    let start = separator_length(rest).or_else(|| takes_next_word.then(|| span(rest, is_blank)))?;
    let is_variable = !name.bytes().any(|byte| byte.is_ascii_lowercase());
    let is_setting = is_option || is_variable || (name.contains('-') && rest.starts_with(':'));
    let ends_in = |endings: &[&str]| endings.iter().any(|ending| name_ends_with(name, ending));
    let is_likely = ends_in(LIKELY_SECRET_NAMES);
    let is_sure = ends_in(SECRET_NAMES)
        || (is_setting && is_likely)
        || ["_PASS", "_PWD"]
            .iter()
            .any(|ending| name.ends_with(ending) && name != "OLD_PWD");
    if start == 0 || !(is_sure || is_likely || name.ends_with("_KEY")) {
        return None;
    }
    let found = literal(&rest[start..])?;
    let value = &rest[start..][found.clone()];
    // Unquoted and after a space, it may as well be code or prose: `token = word`, `password: str`.
    let is_data = is_setting || found.start > 0 || start == 1;
    let is_secret = (is_sure && is_data) || has_letters_and_digits(value);
    (is_secret && !value.eq_ignore_ascii_case(name)).then(|| shift(found, start))
}

/// The length of `=` or `:`, with the name's closing quote before it and the blanks around it.
fn separator_length(rest: &str) -> Option<usize> {
    let unquoted = ["\"", "'", "\\\""]
        .iter()
        .find_map(|quote| rest.strip_prefix(quote))
        .unwrap_or(rest);
    let spaced = unquoted
        .strip_prefix(']')
        .unwrap_or(unquoted)
        .trim_start_matches(' ');
    let value = spaced
        .strip_prefix(['=', ':'])
        .filter(|value| !value.starts_with(['=', ':', '>']))?;
    // In a shell, `NAME= command` sets NAME to nothing.
    let blanks = if rest.starts_with('=') {
        0
    } else {
        span(value, is_blank)
    };
    Some(rest.len() - value.len() + blanks)
}

/// The value at the start of `text`, less its quotes, unless it only refers to a secret.
fn literal(text: &str) -> Option<Range<usize>> {
    let found = match ["\"", "'", "\\\""]
        .iter()
        .find(|quote| text.starts_with(**quote))
    {
        Some(quote) => quote.len()..quote.len() + quoted_length(&text[quote.len()..], quote)?,
        None if is_expression(text) => return None,
        None => 0..span(text, is_unquoted_byte),
    };
    let value = &text[found.clone()];
    let is_constant = ["none", "null", "true", "false"]
        .iter()
        .any(|word| value.eq_ignore_ascii_case(word));
    let is_expansion = !text.starts_with('\'') && (value.contains("$(") || value.contains('`'));
    (!value.is_empty() && !is_constant && !is_expansion && !is_reference(value)).then_some(found)
}

/// A quote that a space follows more likely closes a string than opens one: `grep "password=" file`.
fn quoted_length(text: &str, quote: &str) -> Option<usize> {
    let is_escaped = |at: usize| quote == "\"" && text[..at].ends_with('\\');
    let closed = text
        .match_indices(quote)
        .map(|(at, _)| at)
        .find(|&at| !is_escaped(at));
    let length = closed.unwrap_or(text.len());
    (!text.starts_with([' ', ',', ')', ';']) && !text[..length].contains('\n')).then_some(length)
}

/// Code or another option, where a value might have been.
fn is_expression(text: &str) -> bool {
    let name = span(text, |byte| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.')
    });
    text[name..].starts_with(['(', '[', ','])
        || text.starts_with('-')
        || text.starts_with("self.")
        || is_reference(text)
}

/// `user:SECRET`
fn password_after_user(rest: &str) -> Option<Range<usize>> {
    let skipped = span(rest, |byte| is_blank(byte) || byte == b'=');
    let found = shift(literal(&rest[skipped..])?, skipped);
    let password = found.start + rest[found.clone()].find(':')? + 1..found.end;
    (!password.is_empty() && !is_reference(&rest[password.clone()])).then_some(password)
}

/// `: SCHEME SECRET`, or `: SECRET`.
fn credentials_of_header(rest: &str) -> Option<Range<usize>> {
    let mut start = separator_length(rest)?;
    start += span(&rest[start..], |byte| b"\\\"'".contains(&byte));
    let scheme = &rest[start..][..span(&rest[start..], is_word_byte)];
    if ["bearer", "basic", "token", "bot", "apikey"]
        .iter()
        .any(|known| scheme.eq_ignore_ascii_case(known))
    {
        start += scheme.len();
        return after_spaces(&rest[start..], literal).map(|found| shift(found, start));
    }
    has_letters_and_digits(scheme)
        .then(|| literal(&rest[start..]).map(|found| shift(found, start)))?
}

/// `: NAME=SECRET; NAME=SECRET`. It ends with the last pair, so no command after an unquoted header is hidden.
fn cookies_of_header(rest: &str) -> Option<Range<usize>> {
    let start = separator_length(rest).filter(|_| !rest.starts_with('='))?;
    let start = start + span(&rest[start..], |byte| byte == b'"');
    let pair = |text: &str| {
        Some(span(text, is_unquoted_byte)).filter(|length| text[..*length].contains('='))
    };
    let mut end = start + pair(&rest[start..])?;
    while let Some(length) = rest[end..].strip_prefix("; ").and_then(pair) {
        end += 2 + length;
    }
    Some(start..end)
}

pub(crate) fn name_ends_with(name: &str, ending: &str) -> bool {
    let mut letters = name.bytes().rev().filter(u8::is_ascii_alphanumeric);
    ending.bytes().rev().all(|wanted| {
        letters
            .next()
            .is_some_and(|letter| letter.eq_ignore_ascii_case(&wanted))
    })
}

fn after_spaces(text: &str, find: fn(&str) -> Option<Range<usize>>) -> Option<Range<usize>> {
    let blanks = Some(span(text, is_blank)).filter(|&blanks| blanks > 0)?;
    find(&text[blanks..]).map(|found| shift(found, blanks))
}

fn is_unquoted_byte(byte: u8) -> bool {
    !byte.is_ascii_whitespace() && !b"\"'`;&|<>()\\".contains(&byte)
}

fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t')
}
