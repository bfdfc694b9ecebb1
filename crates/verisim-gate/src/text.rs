//! Shows what an agent chose, such as a file's name, as plain text.

use std::borrow::Cow;
use std::fmt::Write;
use std::path::Path;

/// A path as text. Bytes that are not UTF-8 are written as `\xNN`.
pub fn path_text(path: &Path) -> String {
    let mut text = String::new();
    for chunk in path.as_os_str().as_encoded_bytes().utf8_chunks() {
        text.push_str(chunk.valid());
        for byte in chunk.invalid() {
            let _ = write!(text, "\\x{byte:02x}");
        }
    }
    text
}

/// `text` with every character spelt out that could end a line, drive a terminal, or hide or reorder text.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return text.into();
    }
    text.chars()
        .map(|letter| {
            if is_active(letter) {
                letter.escape_default().to_string()
            } else {
                letter.into()
            }
        })
        .collect()
}

fn is_active(letter: char) -> bool {
    (letter.is_control() && letter != '\t')
        || matches!(letter, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}
