//! Finds the value that a name is set to, in whatever language.

use std::ops::Range;

use crate::setting::QUOTES;
use crate::shapes::{shift, span};

/// What comes between a name and its value in XML, with what ends the value.
const XML_JOINTS: [(&[&str], char); 3] = [
    (&[">", "<![CDATA["], ']'),
    (&["</name>", "<value>"], '<'),
    (&["\"", "value=\""], '"'),
];
const SCHEMES: [&str; 4] = ["bearer ", "bearer%20", "basic ", "token "];

/// Where a name's value is, and how it is joined to the name.
pub(crate) struct Value {
    pub(crate) place: Range<usize>,
    pub(crate) joint: Joint,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Joint {
    /// A sign, and quotes or tags say where the value ends.
    Enclosed,
    /// A sign, and the value may go on to the end of its line.
    Bare,
    /// Only blanks, as in `.netrc`, or in any sentence.
    Blank,
}

/// `rest` follows the name, which `is_tag` if `<` comes before it.
pub(crate) fn after_name(rest: &str, is_tag: bool) -> Option<Value> {
    if let Some(place) = in_xml(rest, is_tag) {
        return Some(Value {
            place,
            joint: Joint::Enclosed,
        });
    }
    let closed = rest.trim_start_matches(['"', '\'', '\\', ']']);
    let spaced = closed.trim_start_matches([' ', '\t']);
    let signed = spaced.trim_start_matches(['=', ':', '>']);
    let joint = match &spaced[..spaced.len() - signed.len()] {
        "=" | ":" | ":=" | "=>" => Joint::Bare,
        "" if spaced.len() < closed.len() => Joint::Blank,
        _ => return None,
    };
    let opened = without_type(signed.trim_start_matches([' ', '\t', '\\']));
    let quote = opened.chars().next().filter(|sign| QUOTES.contains(sign));
    let value = without_scheme(&opened[usize::from(quote.is_some())..]);
    let (length, joint) = match quote {
        Some(quote) => {
            let inner = &value[..value.find([quote, '\n'])?];
            (
                inner.trim_end_matches('\\').len(),
                if joint == Joint::Bare {
                    Joint::Enclosed
                } else {
                    joint
                },
            )
        }
        None => (
            span(value, |byte| {
                !byte.is_ascii_whitespace() && !b"\"'`,;&".contains(&byte)
            }),
            joint,
        ),
    };
    Some(Value {
        place: shift(0..length, rest.len() - value.len()),
        joint,
    })
}

fn in_xml(rest: &str, is_tag: bool) -> Option<Range<usize>> {
    let follow = |marks: &[&str]| {
        let mut value = rest;
        for mark in marks {
            value = value.strip_prefix(mark)?.trim_start();
        }
        Some(value)
    };
    let joined = XML_JOINTS
        .iter()
        .find_map(|(marks, end)| Some((follow(marks)?, *end)));
    let (value, end) = match joined {
        Some(joined) => joined,
        None if is_tag => (follow(&[">"])?, '<'),
        None => return None,
    };
    let (inner, _) = value.split_once(end)?;
    let start = rest.len() - value.len();
    let bare = without_scheme(inner.trim_end());
    let end = start + inner.trim_end().len();
    Some(end - bare.len()..end)
}

/// Passes over `&str = ` in `KEY: &str = "…"`.
fn without_type(text: &str) -> &str {
    let length = span(text, |byte| byte.is_ascii_alphabetic() || byte == b'&');
    match text[length..].strip_prefix(" = ") {
        Some(value) if length > 0 => value,
        _ => text,
    }
}

fn without_scheme(value: &str) -> &str {
    let begins = |scheme: &&str| {
        value
            .get(..scheme.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    &value[SCHEMES.into_iter().find(begins).map_or(0, str::len)..]
}
