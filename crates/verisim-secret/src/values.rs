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
    /// Blanks or a comma, and quotes, as in a call.
    Listed,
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
    let spaced = without_type(closed.trim_start_matches([' ', '\t']));
    let signed = spaced.trim_start_matches(['=', ':', '>', ',']);
    let is_quoted = signed.trim_start_matches(' ').starts_with(QUOTES);
    let joint = match &spaced[..spaced.len() - signed.len()] {
        "=" | ":" | ":=" | "=>" => Joint::Bare,
        "" | "," if is_quoted => Joint::Listed,
        "" if spaced.len() < closed.len() => Joint::Blank,
        _ => return None,
    };
    let opened = without_type(signed.trim_start_matches([' ', '\t', '\\']));
    let opened = opened.strip_prefix("= ").unwrap_or(opened);
    let opened = on_next_line(opened).unwrap_or(opened);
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

/// The password in `= "me:SECRET"` and the like.
pub(crate) fn after_user(rest: &str) -> Option<Range<usize>> {
    let login = after_name(rest, false)?.place;
    let colon = rest[login.clone()].find(':')?;
    Some(login.start + colon + 1..login.end)
}

/// Passes over the type in `KEY: &str = "…"` and `key string = "…"`, up to the sign.
pub(crate) fn without_type(text: &str) -> &str {
    let length = span(text, |byte| byte.is_ascii_alphabetic() || byte == b'&');
    if length > 0 && text[length..].starts_with(" = ") {
        &text[length + 1..]
    } else {
        text
    }
}

/// An indented value that stands alone on the line after its name.
fn on_next_line(text: &str) -> Option<&str> {
    let next = text.trim_start_matches('\r').strip_prefix('\n')?;
    let value = next.trim_start_matches([' ', '\t']);
    let line = value.lines().next()?.trim_end();
    let is_alone = !line.trim_end_matches('=').contains([' ', ':', '=']);
    (value.len() < next.len() && is_alone).then_some(value)
}

fn without_scheme(value: &str) -> &str {
    let begins = |scheme: &&str| {
        value
            .get(..scheme.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    };
    &value[SCHEMES.into_iter().find(begins).map_or(0, str::len)..]
}
