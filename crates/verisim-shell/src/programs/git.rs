//! The git commands that walk the working tree, and need write nowhere but in the repository.
//!
//! A converter or an external diff is given a temporary file, so whoever trusts `diff` must see that git has none.

use super::options::Options;
use super::{Reading, Refusal};
use crate::Word;
use crate::walk::Depth;

pub(super) fn reading(arguments: &[Word]) -> Result<Reading<'_>, Refusal<'_>> {
    let (query, rest) = arguments.split_first().ok_or("")?;
    let (flags, valued, long) = match query.text() {
        "status" => (
            "abnosuz",
            "",
            "branch ignored? long porcelain? short untracked-files?",
        ),
        "ls-files" => (
            "cdmosz",
            "",
            "cached deleted exclude-standard modified others",
        ),
        "grep" => (
            "cEFhiIlLnPvw",
            "ABCe",
            "count files-with-matches ignore-case line-number",
        ),
        "diff" => (
            "bpuw",
            "",
            "cached color? name-only name-status no-color numstat shortstat staged stat?",
        ),
        other => return Err(other),
    };
    Options {
        flags,
        valued,
        long,
    }
    .parse(rest)?;
    Ok(Reading {
        paths: vec!["."],
        depth: Depth::Below,
    })
}
