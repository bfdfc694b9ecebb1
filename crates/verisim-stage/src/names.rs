//! What a file's name says of it.

use std::path::Path;

/// `app.log`, or `app.log.1` after a rotation.
pub(crate) fn is_log(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name
        .trim_end_matches(|sign: char| sign.is_ascii_digit())
        .trim_end_matches('.');
    name.ends_with(".log") || name == "nohup.out"
}
