//! The traces that a text tool leaves in a binary file of any format.

use memchr::memmem;

/// So many U+FFFD are in no binary file by chance, beside one in each megabyte.
const REPLACEMENTS_MIN: usize = 4;
/// In fewer places, a program that knows the format may have changed a string.
const REPLACED_PLACES_MIN: usize = 3;

/// How sure it is that a text tool has replaced or inserted words.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Replacing {
    Certain,
    Possible,
}

/// Text has grown or shrunk, and no other byte has changed. A program that knows the format would also have changed a
/// length, an offset or a checksum.
pub(super) fn replaced_words(before: &[u8], after: &[u8]) -> Option<Replacing> {
    let is_binary = |byte: &u8| !byte.is_ascii_graphic() && !byte.is_ascii_whitespace();
    let only_ends_otherwise = before.starts_with(after) || after.starts_with(before);
    if before.len() == after.len() || only_ends_otherwise {
        return None;
    }
    let other_bytes = |file| <[u8]>::iter(file).copied().filter(is_binary);
    // Text with NUL between its entries has no lengths to keep.
    if !other_bytes(before).eq(other_bytes(after)) || str::from_utf8(before).is_ok() {
        return None;
    }
    let runs = before.split(is_binary).zip(after.split(is_binary));
    // A string's length stands before it, and may look like a letter.
    let replaced = runs.filter(|(old, new)| old.len() != new.len() && old.first() == new.first());
    let is_displaced = after.ends_with(before);
    if is_displaced || replaced.count() >= REPLACED_PLACES_MIN {
        return Some(Replacing::Certain);
    }
    Some(Replacing::Possible)
}

/// Whether white space has come or gone, as when line endings are converted, or bytes have become U+FFFD.
pub(super) fn is_converted(before: &[u8], after: &[u8]) -> bool {
    let is_visible = |byte: &&u8| !byte.is_ascii_whitespace();
    let only_ends_otherwise = before.starts_with(after) || after.starts_with(before);
    let same_visible_bytes = before
        .iter()
        .filter(is_visible)
        .eq(after.iter().filter(is_visible));
    if same_visible_bytes && before.len() != after.len() && !only_ends_otherwise {
        return true;
    }
    let replacements = |bytes| memmem::find_iter(bytes, "\u{fffd}").count();
    let by_chance = REPLACEMENTS_MIN + (after.len() >> 20);
    replacements(after) >= replacements(before) + by_chance && str::from_utf8(after).is_ok()
}
