//! Secrets that become their masks, in any syntax: a line stays the same, but that a mask stands where a secret stood.

use std::cell::LazyCell;
use std::ops::Range;

use memchr::memmem;
use verisim_secret::{QUOTES, is_made_of_words, is_placeholder, looks_random, looks_secret};

use super::FOLLOWED_MAX;
use super::stand_ins::MASKS;
use crate::likeness::{Line, hunks, split_lines};

/// These end the word that a mask is a part of, as white space does.
const DELIMITERS: &str = "\"'`=:@,;(){}<>/&?";
const PASSWORD_NAMES: [&str; 3] = ["pass", "pw", "secret"];
const PASSWORD_BYTES_MIN: usize = 6;

pub(super) struct Masked<'a> {
    /// The old line, and its number.
    pub(super) line: &'a str,
    pub(super) number: usize,
    pub(super) secret: &'a str,
}

/// Whether `new` has some mask more often than `old`. Few changes get past this.
pub(super) fn gains_mask(old: &str, new: &str) -> bool {
    let count = |text: &str, mask: &str| memmem::find_iter(text.as_bytes(), mask).count();
    let new = new.to_ascii_lowercase();
    let old = LazyCell::new(|| old.to_ascii_lowercase());
    MASKS.iter().any(|mask| match count(&new, mask) {
        0 => false,
        in_new => in_new > count(&old, mask),
    })
}

pub(super) fn find<'a>(old: &'a str, new: &'a str) -> Vec<Masked<'a>> {
    let mut found = Vec::new();
    let mut tries_left = FOLLOWED_MAX;
    for hunk in hunks(&split_lines(old.as_bytes()), &split_lines(new.as_bytes())) {
        for new_line in hunk
            .added
            .iter()
            .filter_map(|line| str::from_utf8(line.text).ok())
        {
            let masks = masks_in(new_line);
            if masks.is_empty() || hunk.removed.is_empty() || tries_left == 0 {
                continue;
            }
            tries_left -= 1;
            // A far shorter line is no earlier form of this one, and passing it over keeps the search linear.
            let is_long_enough = |line: &&Line<'_>| line.text.len() * 4 >= new_line.len();
            for old_line in hunk.removed.iter().filter(is_long_enough) {
                let (line, number) = (
                    str::from_utf8(old_line.text).unwrap_or_default(),
                    old_line.number,
                );
                for secret in secrets_under(&masks, new_line, line).unwrap_or_default() {
                    if found.len() < FOLLOWED_MAX {
                        found.push(Masked {
                            line,
                            number,
                            secret,
                        });
                    }
                }
            }
        }
    }
    found
}

/// Each word that has a mask, with the quotes or angle brackets around it.
fn masks_in(line: &str) -> Vec<Range<usize>> {
    let lower = line.to_ascii_lowercase();
    let mut masks = Vec::new();
    if !MASKS.iter().any(|mask| lower.contains(mask)) {
        return masks;
    }
    let is_delimiter = |letter: char| letter.is_ascii_whitespace() || DELIMITERS.contains(letter);
    let mut start = 0;
    for word in lower.split(is_delimiter) {
        let end = start + word.len();
        if MASKS.iter().any(|mask| word.contains(mask)) {
            let is_tag = line[..start].ends_with('<') && line[end..].starts_with('>');
            let is_quoted = line[..start].ends_with(QUOTES) && line[end..].starts_with(QUOTES);
            let margin = usize::from(is_tag || is_quoted);
            let previous_end = masks.last().map_or(0, |mask: &Range<usize>| mask.end);
            masks.push(previous_end.max(start - margin)..end + margin);
        }
        start = end + 1;
    }
    masks
}

/// The secrets that `old` has where `new` has masks. `None` if the lines differ in anything else.
fn secrets_under<'a>(masks: &[Range<usize>], new: &str, old: &'a str) -> Option<Vec<&'a str>> {
    let mut rest = old
        .trim()
        .strip_prefix(new[..masks.first()?.start].trim_start())?;
    let mut secrets = Vec::new();
    let mut lead_start = 0;
    for (index, mask) in masks.iter().enumerate() {
        let (value, following) = match masks.get(index + 1) {
            Some(next) => rest.split_once(&new[mask.end..next.start])?,
            None => (rest.strip_suffix(new[mask.end..].trim_end())?, ""),
        };
        let value = value.trim_matches(QUOTES);
        if is_secret(value, &new[lead_start..mask.start], &new[mask.clone()]) {
            secrets.push(value);
        }
        rest = following;
        lead_start = mask.end;
    }
    Some(secrets)
}

/// `lead` is the text before the `value`.
fn is_secret(value: &str, lead: &str, mask: &str) -> bool {
    let is_code = value.contains([' ', '(', '{']) || value.starts_with('$');
    let has_digit = value.contains(|letter: char| letter.is_ascii_digit());
    if is_code || !has_digit || value.len() < PASSWORD_BYTES_MIN || is_placeholder(value) {
        return false;
    }
    let mut names = lead.rsplit(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let name = names.find(|name| !name.is_empty()).unwrap_or_default();
    let is_in_login = lead.contains("://") && lead.ends_with(':');
    let is_named = looks_secret(name, "") || is_in_login;
    let is_token = looks_random(value) && !is_made_of_words(value);
    // Dots also shorten checksums and examples.
    if mask.contains("...") || mask.contains('…') {
        let is_checksum = value
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        return is_token && (is_named || !is_checksum);
    }
    // A short key or token is an example, but a password may be real.
    let name = name.to_ascii_lowercase();
    is_token || is_in_login || (is_named && PASSWORD_NAMES.iter().any(|part| name.contains(part)))
}
