//! File actions as commands, so that the sandbox holds them like any other.

use std::ffi::OsString;
use std::path::Path;

use serde::Serialize;

/// Why a file action has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FileError {
    /// There is no such file.
    NotFound,
    /// It is a directory.
    IsDirectory,
    /// Something above it is no directory.
    NotDirectory,
    /// It may not be read or written.
    Denied,
    /// It is not UTF-8.
    NotText,
    /// It is too large to edit, or to read within the output's limit.
    TooLarge,
    /// The text to replace is not in it.
    NoMatch,
    /// The text to replace is in it more than once.
    SeveralMatches,
    /// The standard error says what.
    Other,
}

pub(crate) const NOT_TEXT: &str = "the file is not UTF-8 text; use a command on it\n";
pub(crate) const TOO_LARGE: &str = "the file is too large for this; use a command on it\n";
const NO_MATCH: &str =
    "the text to replace is not in the file; read it again and copy the text exactly\n";
const SEVERAL_MATCHES: &str =
    "the text to replace occurs more than once; include more of what surrounds it\n";
/// How the message of each ends.
const ENDINGS: [(&str, FileError); 11] = [
    ("No such file or directory\n", FileError::NotFound),
    ("Is a directory\n", FileError::IsDirectory),
    ("Not a directory\n", FileError::NotDirectory),
    ("File exists\n", FileError::NotDirectory),
    ("Permission denied\n", FileError::Denied),
    ("Operation not permitted\n", FileError::Denied),
    ("Read-only file system\n", FileError::Denied),
    (NOT_TEXT, FileError::NotText),
    (TOO_LARGE, FileError::TooLarge),
    (NO_MATCH, FileError::NoMatch),
    (SEVERAL_MATCHES, FileError::SeveralMatches),
];
pub(crate) const EDITED_BYTES_MAX: usize = 64 << 20;
const WRITE: &str = r#"[[ $1 != */* ]] || mkdir -p -- "${1%/*}/" && cat > "$1""#;

impl FileError {
    /// That of a file action which has failed with these `errors`.
    pub(crate) fn of(errors: &[u8]) -> Self {
        let known = ENDINGS
            .iter()
            .find(|(ending, _)| errors.ends_with(ending.as_bytes()));
        known.map_or(Self::Other, |(_, error)| *error)
    }
}

pub(crate) fn read(path: &Path) -> Vec<OsString> {
    command(&["cat", "--"], &not_a_dash(path))
}

/// Prints one byte too many of a file that is too large to edit.
pub(crate) fn read_to_edit(path: &Path) -> Vec<OsString> {
    let limit = (EDITED_BYTES_MAX + 1).to_string();
    command(&["head", "-c", &limit, "--"], &not_a_dash(path))
}

/// Takes the content on its standard input.
pub(crate) fn write(path: &Path) -> Vec<OsString> {
    command(&["bash", "-c", WRITE, "write"], path)
}

pub(crate) fn delete(path: &Path) -> Vec<OsString> {
    command(&["rm", "-r", "--"], path)
}

/// The error is worded for the agent. In a file with CRLF line endings, plain newlines stand for those.
pub(crate) fn replace_once(content: &[u8], old: &str, new: &str) -> Result<Vec<u8>, &'static str> {
    if old.is_empty() {
        return Err("the text to replace is empty; give some, or write the whole file\n");
    }
    let has_crlf = !first_two(content, "\r\n").is_empty();
    let is_there_with_newlines = old.contains('\n') && !first_two(content, old).is_empty();
    let (old, new) = if has_crlf && !old.contains('\r') && !is_there_with_newlines {
        (with_crlf(old), with_crlf(new))
    } else {
        (old.into(), new.into())
    };
    match first_two(content, &old)[..] {
        [at] => Ok([&content[..at], new.as_bytes(), &content[at + old.len()..]].concat()),
        [] if str::from_utf8(content).is_err() => Err(NOT_TEXT),
        [] => Err(NO_MATCH),
        _ => Err(SEVERAL_MATCHES),
    }
}

/// The first two places at which `wanted`, which is not empty, begins. They may overlap.
fn first_two(content: &[u8], wanted: &str) -> Vec<usize> {
    let windows = content.windows(wanted.len()).enumerate();
    let matches = windows.filter(|(_, window)| *window == wanted.as_bytes());
    matches.map(|(at, _)| at).take(2).collect()
}

fn with_crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

/// Even after `--`, a file named `-` would be taken for the standard input.
fn not_a_dash(path: &Path) -> std::path::PathBuf {
    Path::new(".").join(path)
}

fn command(words: &[&str], path: &Path) -> Vec<OsString> {
    words
        .iter()
        .map(OsString::from)
        .chain([path.into()])
        .collect()
}
