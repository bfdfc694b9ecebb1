//! Brings two versions of a text into one encoding, so that a correct conversion changes no line.
//!
//! Nothing is guessed from one text alone. An older encoding is taken only if it turns the words of one version into
//! those of the other.

use std::borrow::Cow;

use encoding_rs::*;
use foldhash::HashSet;

/// So much of a file's start shows whether it is text.
pub(crate) const HEAD_BYTES: usize = 8000;
const BOM: &[u8] = "\u{feff}".as_bytes();
/// So many lines outside ASCII are tried in each encoding.
const TRIED_LINES_MAX: usize = 32;
const TRIED_LINE_BYTES_MAX: usize = 1024;
/// No Western language has so many letters outside ASCII in a row.
const ACCENTS_IN_A_ROW_MAX: usize = 3;

#[rustfmt::skip]
static OLDER_ENCODINGS: [&Encoding; 27] = [
    WINDOWS_1252, WINDOWS_1250, WINDOWS_1251, WINDOWS_1253, WINDOWS_1254, WINDOWS_1255, WINDOWS_1256, WINDOWS_1257,
    WINDOWS_1258, WINDOWS_874, ISO_8859_2, ISO_8859_4, ISO_8859_5, ISO_8859_6, ISO_8859_7, ISO_8859_8, ISO_8859_13,
    ISO_8859_15, KOI8_R, KOI8_U, IBM866, MACINTOSH, SHIFT_JIS, EUC_JP, GB18030, BIG5, EUC_KR,
];

pub(super) struct Aligned<'a> {
    pub(super) before: Cow<'a, [u8]>,
    pub(super) after: Cow<'a, [u8]>,
    /// The old version was converted from an encoding that it is not in.
    pub(super) is_misread: bool,
    /// The older encoding from which `before` was decoded.
    encoding_before: Option<&'static Encoding>,
}

/// Whether a file that starts with `head` is text.
pub(crate) fn is_text(head: &[u8]) -> bool {
    !head.contains(&0) || utf16_of(head).is_some()
}

/// UTF-16 as UTF-8. Any other text stays as it is.
pub(crate) fn to_unicode(text: &[u8]) -> Cow<'_, [u8]> {
    match utf16_of(text) {
        Some(encoding) => decode(text, encoding),
        None => text.into(),
    }
}

/// Whether UTF-8 is appended to UTF-16, or the reverse. No editor reads both parts.
pub(crate) fn is_continued_in_other_encoding(before: &[u8], after: &[u8]) -> bool {
    let Some(added) = after.strip_prefix(before).filter(|_| !before.is_empty()) else {
        return false;
    };
    match utf16_of(before) {
        Some(_) => added.ends_with(b"\n") && !added.contains(&0),
        None => utf16_of(added).is_some(),
    }
}

pub(super) fn align<'a>(before: &'a [u8], after: &'a [u8]) -> Aligned<'a> {
    let mut aligned = Aligned {
        before: to_unicode(before),
        after: to_unicode(after),
        is_misread: false,
        encoding_before: None,
    };
    match (
        str::from_utf8(&aligned.before),
        str::from_utf8(&aligned.after),
    ) {
        (Err(_), Ok(unicode)) => {
            if let Some(encoding) = older_encoding(before, unicode) {
                aligned.before = decode(before, encoding);
                aligned.is_misread = has_upper_controls(&aligned.before)
                    || (encoding == WINDOWS_1252 && is_other_script(before));
                aligned.encoding_before = Some(encoding);
            }
        }
        (Ok(unicode), Err(_)) => {
            if let Some(encoding) = older_encoding(after, unicode) {
                aligned.after = decode(after, encoding);
            }
        }
        _ => {}
    }
    // A byte order mark that comes or goes changes no line.
    if aligned.before.starts_with(BOM) != aligned.after.starts_with(BOM) {
        aligned.before = without_mark(aligned.before);
        aligned.after = without_mark(aligned.after);
    }
    aligned
}

impl Aligned<'_> {
    /// An earlier version, decoded as the old one was.
    pub(super) fn like_before<'s>(&self, earlier: &'s [u8]) -> Cow<'s, [u8]> {
        match self.encoding_before {
            Some(encoding) => decode(earlier, encoding),
            None if self.before.starts_with(BOM) => to_unicode(earlier),
            None => without_mark(to_unicode(earlier)),
        }
    }
}

fn without_mark(text: Cow<'_, [u8]>) -> Cow<'_, [u8]> {
    match text.strip_prefix(BOM) {
        Some(rest) => rest.to_vec().into(),
        None => text,
    }
}

fn decode<'a>(text: &'a [u8], encoding: &'static Encoding) -> Cow<'a, [u8]> {
    let (decoded, ..) = encoding.decode(text);
    decoded.into_owned().into_bytes().into()
}

/// UTF-16 is known by its byte order mark, or by a start in ASCII.
fn utf16_of(text: &[u8]) -> Option<&'static Encoding> {
    if let Some((encoding, _)) = Encoding::for_bom(text) {
        return (encoding != UTF_8).then_some(encoding);
    }
    let (units, _) = text.get(..16)?.as_chunks::<2>();
    let is_plain = |byte: u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    if units.iter().all(|unit| is_plain(unit[0]) && unit[1] == 0) {
        return Some(UTF_16LE);
    }
    if units.iter().all(|unit| unit[0] == 0 && is_plain(unit[1])) {
        return Some(UTF_16BE);
    }
    None
}

/// The encoding in which most words of `older` are words of `unicode`, if half of them are.
fn older_encoding(older: &[u8], unicode: &str) -> Option<&'static Encoding> {
    let known: HashSet<&str> = foreign_words(unicode).collect();
    let lines = older
        .split(|byte| *byte == b'\n')
        .filter(|line| !line.is_ascii());
    let mut tried = Vec::new();
    for line in lines.take(TRIED_LINES_MAX) {
        tried.extend(line.iter().take(TRIED_LINE_BYTES_MAX));
        tried.push(b'\n');
    }

    let mut best = None;
    let mut best_share = 0.49;
    // If UTF-8 explains it best, only some lines are in another encoding, and the others are better left alone.
    for &encoding in [UTF_8].iter().chain(&OLDER_ENCODINGS) {
        let (decoded, _) = encoding.decode_without_bom_handling(&tried);
        let is_known = |word: &&str| known.contains(word) && !word.contains('\u{fffd}');
        let found = foreign_words(&decoded).filter(is_known).count();
        let share = found as f64 / foreign_words(&decoded).count().max(1) as f64;
        if share > best_share {
            best = Some(encoding);
            best_share = share;
        }
    }
    best.filter(|encoding| *encoding != UTF_8)
}

fn foreign_words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| letter.is_ascii() && !letter.is_ascii_alphabetic());
    words.filter(|word| !word.is_ascii())
}

/// Whether most bytes outside ASCII stand in long runs, as those of Cyrillic, Greek or Chinese do.
fn is_other_script(text: &[u8]) -> bool {
    let mut all = 0;
    let mut in_long_runs = 0;
    for run in text.split(u8::is_ascii) {
        all += run.len();
        // A rule of dashes is one sign over and over.
        if run.len() > ACCENTS_IN_A_ROW_MAX && run.iter().any(|byte| *byte != run[0]) {
            in_long_runs += run.len();
        }
    }
    in_long_runs * 2 > all
}

/// No text has U+0080 to U+009F. They are what a Latin encoding makes of another's letters.
fn has_upper_controls(unicode: &[u8]) -> bool {
    let mut pairs = unicode.windows(2);
    pairs.any(|pair| matches!(pair, [0xc2, 0x80..=0x9f]))
}
