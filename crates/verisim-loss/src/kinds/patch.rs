//! A patch keeps the lines that it adds.

/// The lines that a unified diff adds, without their `+`. `None` if `text` is none.
pub(super) fn added_text(text: &[u8]) -> Option<Vec<u8>> {
    memchr::memmem::find(text, b"\n@@ -")?;
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    let added: Vec<&[u8]> = lines.filter_map(|line| line.strip_prefix(b"+")).collect();
    Some(added.concat())
}
