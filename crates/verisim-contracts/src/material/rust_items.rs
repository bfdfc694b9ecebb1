//! Parts a Rust file into its tests and the rest, by its brackets alone.

/// A file's top level.
#[derive(Default)]
pub(crate) struct Split<'a> {
    pub(crate) code: String,
    /// The items that only a test build has, with their attributes.
    pub(crate) tests: Vec<&'a str>,
}

const TEST_ATTRIBUTES: [&str; 5] = [
    "#[cfg(test)]",
    "#[cfg(all(test,",
    "#[test]",
    "::test]",
    "::test(",
];

pub(crate) fn split(text: &str) -> Split<'_> {
    let mut split = Split::default();
    let mut rest = text;
    while !rest.is_empty() {
        let (gap, from_item) = rest.split_at(gap_length(rest));
        let (length, attributes) = item(from_item);
        let (item, after) = from_item.split_at(length);
        split.code.push_str(gap);
        let attributes = without_blanks(&item[..attributes]);
        if TEST_ATTRIBUTES
            .iter()
            .any(|known| attributes.contains(known))
        {
            split.tests.push(item);
        } else {
            split.code.push_str(item);
        }
        rest = after;
    }
    split
}

/// The test items that lie deeper than the top level.
pub(super) fn nested_tests(code: &str) -> Vec<&str> {
    let mut tests = Vec::new();
    let mut at = 0;
    while at < code.len() {
        let rest = &code[at..];
        let is_test = TEST_ATTRIBUTES[..3]
            .iter()
            .any(|known| rest.starts_with(known));
        let length = if is_test {
            item(rest).0
        } else {
            token_length(rest)
        };
        tests.extend(is_test.then(|| &rest[..length]));
        at += length;
    }
    tests
}

pub(super) fn without_blanks(text: &str) -> String {
    text.split_whitespace().collect()
}

/// Blanks and comments, up to a comment that documents an item.
fn gap_length(text: &str) -> usize {
    let mut rest = text.trim_start();
    while (rest.starts_with("//") && !rest.starts_with("///")) || rest.starts_with("/*") {
        rest = rest[token_length(rest)..].trim_start();
    }
    text.len() - rest.len()
}

/// The lengths of the item that `text` begins with, and of its attributes.
fn item(text: &str) -> (usize, usize) {
    let (mut at, mut depth) = (0, 0_usize);
    let mut attributes = None;
    while at < text.len() {
        let rest = &text[at..];
        let is_prefix =
            rest.starts_with(['#', '!', '[', '/']) || rest.starts_with(char::is_whitespace);
        if depth == 0 && !is_prefix {
            attributes.get_or_insert(at);
        }
        at += token_length(rest);
        match rest.as_bytes()[0] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        let is_closed = rest.starts_with('}') && !text[at..].starts_with(';');
        let is_inner_attribute = rest.starts_with(']') && text.starts_with("#!");
        if depth == 0 && (rest.starts_with(';') || is_closed || is_inner_attribute) {
            break;
        }
    }
    (at, attributes.unwrap_or(0))
}

/// A comment, a string, a character or a word is one token, and anything else a sign by itself.
fn token_length(text: &str) -> usize {
    let up_to = |start: usize, end: &str| {
        text[start..]
            .find(end)
            .map_or(text.len(), |at| start + at + end.len())
    };
    if text.starts_with("//") {
        return up_to(2, "\n");
    }
    if text.starts_with("/*") {
        return up_to(2, "*/");
    }
    if let Some(raw) = ["r", "br", "cr"]
        .iter()
        .find_map(|start| text.strip_prefix(start))
    {
        let opened = raw.trim_start_matches('#');
        if opened.starts_with('"') {
            let end = format!("\"{}", &raw[..raw.len() - opened.len()]);
            return up_to(text.len() - opened.len() + 1, &end);
        }
    }
    let mut letters = text.char_indices();
    match letters.next().map(|(_, letter)| letter) {
        // Without an escape or a closing quote it is a lifetime.
        Some('\'') if !text[1..].starts_with('\\') && text.chars().nth(2) != Some('\'') => 1,
        Some(quote @ ('"' | '\'')) => {
            while let Some((at, letter)) = letters.next() {
                if letter == '\\' {
                    letters.next();
                } else if letter == quote {
                    return at + 1;
                }
            }
            text.len()
        }
        Some(letter) if letter.is_alphanumeric() => text
            .find(|next: char| !next.is_alphanumeric())
            .unwrap_or(text.len()),
        letter => letter.map_or(0, char::len_utf8),
    }
}
