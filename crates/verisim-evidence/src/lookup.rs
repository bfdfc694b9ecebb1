//! The terms under which an event is indexed. Each follows from the signed statement alone.

use crate::lineage::Transition;
use crate::tree::sha256;

pub(crate) fn change_term(id: &str) -> Vec<u8> {
    [b"c", id.as_bytes()].concat()
}

pub(crate) fn scope_term(scope: &str) -> Vec<u8> {
    scoped(b's', scope)
}

/// Only the events that move a state have this term.
pub(crate) fn lineage_term(name: &str) -> Vec<u8> {
    scoped(b'l', name)
}

pub(crate) fn path_term(scope: &str, path: &str) -> Vec<u8> {
    let mut term = scoped(b'p', scope);
    term.extend_from_slice(path.as_bytes());
    term
}

pub(crate) fn terms<'a>(
    change: Option<&str>,
    scope: Option<&str>,
    state: Option<&Transition<'_>>,
    paths: &'a [String],
) -> impl Iterator<Item = Vec<u8>> + use<'a> {
    let prefix = path_term(scope.unwrap_or_default(), "");
    let paths = paths
        .iter()
        .map(move |path| [&prefix, path.as_bytes()].concat());
    let moved = state
        .filter(|state| state.moves())
        .map(|state| lineage_term(&state.of));
    change
        .map(change_term)
        .into_iter()
        .chain(scope.map(scope_term))
        .chain(moved)
        .chain(paths)
}

/// Ends the range of the terms that start with `prefix`: no byte of UTF-8 is as great.
pub(crate) fn end_of_prefix(prefix: &[u8]) -> Vec<u8> {
    [prefix, &[0xff]].concat()
}

/// A hash stands for the scope, which would otherwise be repeated with every path.
fn scoped(tag: u8, scope: &str) -> Vec<u8> {
    [&[tag], &sha256(&[scope.as_bytes()])[..16]].concat()
}
