//! `sed` with a script that only prints.

use super::options::Options;
use super::{Reading, Refusal};
use crate::Word;
use crate::walk::Depth;

const OPTIONS: Options = Options {
    flags: "Enrsuz",
    valued: "e",
    long: "expression= null-data quiet regexp-extended separate silent",
};

pub(super) fn reading(arguments: &[Word]) -> Result<Reading<'_>, Refusal<'_>> {
    let mut parsed = OPTIONS.parse(arguments)?;
    let mut scripts: Vec<&str> = parsed.values(&["e", "expression"]).collect();
    if scripts.is_empty() {
        scripts.push(parsed.take_first()?);
    }
    match scripts
        .into_iter()
        .find(|script| only_prints(script.as_bytes()).is_none())
    {
        Some(script) => Err(script),
        None => Ok(Reading {
            paths: parsed.paths(),
            depth: Depth::File,
        }),
    }
}

/// Reads the whole script. It has no command that writes, reads or runs anything, and none that can loop.
fn only_prints(mut script: &[u8]) -> Option<()> {
    loop {
        script = skip(script, b" \t\n;");
        if script.is_empty() {
            return Some(());
        }
        script = skip(address(script)?, b" ");
        if let Some(second) = script.strip_prefix(b",") {
            script = address(skip(second, b" "))?;
        }
        let (command, rest) = skip(script, b" !").split_first()?;
        script = match (command, rest) {
            (b'{', _) => {
                script = rest;
                continue;
            }
            (
                b'}' | b'=' | b'd' | b'g' | b'G' | b'h' | b'H' | b'n' | b'N' | b'p' | b'P' | b'x'
                | b'z',
                _,
            ) => rest,
            (b'l' | b'q' | b'Q', _) => skip(rest, b" 0123456789"),
            (b's', [delimiter, rest @ ..]) if b"/|#,@!%_".contains(delimiter) => skip(
                delimited(pattern(rest, *delimiter)?, *delimiter)?,
                b"0123456789giImMp",
            ),
            _ => return None,
        };
        script = skip(script, b" \t");
        matches!(script.first(), None | Some(b';' | b'\n' | b'}')).then_some(())?;
    }
}

fn address(script: &[u8]) -> Option<&[u8]> {
    match script {
        [b'$', rest @ ..] => Some(rest),
        [b'/', rest @ ..] => Some(skip(pattern(rest, b'/')?, b"IM")),
        _ => Some(skip(script, b"0123456789+~")),
    }
}

/// What follows a regular expression, if it ends at the same place whether or not brackets hide a delimiter.
fn pattern(script: &[u8], delimiter: u8) -> Option<&[u8]> {
    let rest = delimited(script, delimiter)?;
    let mut inside = &script[..script.len() - rest.len() - 1];
    loop {
        inside = match inside {
            [] => return Some(rest),
            [b'\\'] => return None,
            [b'[', set @ ..] => after_set(set)?,
            [b'\\', _, more @ ..] | [_, more @ ..] => more,
        };
    }
}

fn after_set(set: &[u8]) -> Option<&[u8]> {
    let set = set.strip_prefix(b"^").unwrap_or(set);
    let mut set = set.strip_prefix(b"]").unwrap_or(set);
    loop {
        set = match set {
            [] | [b'[', b'.' | b'=', ..] => return None,
            [b']', rest @ ..] => return Some(rest),
            [b'[', b':', class @ ..] => {
                skip(class, b"abcdefghijklmnopqrstuvwxyz").strip_prefix(b":]")?
            }
            [b'[', b'[', ..] => return None,
            [_, rest @ ..] => rest,
        };
    }
}

/// What follows the first delimiter that is not escaped.
fn delimited(mut script: &[u8], delimiter: u8) -> Option<&[u8]> {
    loop {
        script = match script {
            [] | [b'\n', ..] | [b'\\', b'\n', ..] => return None,
            [first, rest @ ..] if *first == delimiter => return Some(rest),
            [b'\\', _, rest @ ..] | [_, rest @ ..] => rest,
        };
    }
}

fn skip<'a>(script: &'a [u8], bytes: &[u8]) -> &'a [u8] {
    &script[script
        .iter()
        .take_while(|byte| bytes.contains(byte))
        .count()..]
}
