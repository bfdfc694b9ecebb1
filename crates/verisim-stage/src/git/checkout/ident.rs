//! The attribute `ident`: git writes `$Id: BLOB $` for `$Id$`, and stores any `$Id: … $` as `$Id$`.

use gix_hash::ObjectId;
use gix_object::bstr::ByteSlice;

const START: &[u8] = b"$Id";

pub(super) fn collapse(file: &[u8]) -> Vec<u8> {
    replace_keywords(file, b"$Id$", |_| true)
}

pub(super) fn expand(blob: &[u8], id: ObjectId) -> Vec<u8> {
    // One with a space inside is another system's, and git leaves it.
    let is_gits = |value: &[u8]| {
        let inner = value.get(2..value.len().saturating_sub(1));
        !inner.unwrap_or_default().contains(&b' ')
    };
    replace_keywords(blob, format!("$Id: {id} $").as_bytes(), is_gits)
}

/// `is_chosen` is asked about what lies between `$Id` and the next `$` on its line.
fn replace_keywords(
    mut text: &[u8],
    replacement: &[u8],
    is_chosen: impl Fn(&[u8]) -> bool,
) -> Vec<u8> {
    let mut result = Vec::with_capacity(text.len());
    while let Some((before, after)) = text.split_once_str(START) {
        result.extend(before);
        match after.split_once_str("$") {
            Some((value, rest)) if is_value(value) && is_chosen(value) => {
                result.extend(replacement);
                text = rest;
            }
            _ => {
                result.extend(START);
                text = after;
            }
        }
    }
    result.extend(text);
    result
}

fn is_value(text: &[u8]) -> bool {
    text.is_empty() || (text.starts_with(b":") && !text.contains(&b'\n'))
}
