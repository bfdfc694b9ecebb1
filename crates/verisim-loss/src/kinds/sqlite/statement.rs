//! The names of a table's columns, from the `CREATE TABLE` statement that SQLite keeps.

use crate::kinds::records::table::COLUMNS_MAX;

const CONSTRAINT_KEYWORDS: [&str; 5] = ["CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN"];

/// A word, a name in quotes without them, or a sign.
#[derive(Clone, Copy)]
struct Token<'a> {
    text: &'a str,
    is_quoted: bool,
    /// How many brackets are around it.
    depth: usize,
}

/// The columns in the order in which a row stores them.
pub(super) fn stored_columns(statement: &str) -> Vec<String> {
    let tokens = tokens(statement);
    let start = tokens
        .iter()
        .position(|token| token.depth > 0)
        .unwrap_or(tokens.len());
    let length = tokens[start..]
        .iter()
        .take_while(|token| token.depth > 0)
        .count();
    let (body, options) = tokens[start..].split_at(length);

    let mut columns = Vec::new();
    let mut key = Vec::new();
    for definition in body
        .split(|token| token.depth == 1 && token.is(","))
        .take(COLUMNS_MAX)
    {
        let Some(name) = definition.first() else {
            continue;
        };
        let has = |keyword| {
            definition
                .iter()
                .any(|token| token.depth == 1 && token.is(keyword))
        };
        if CONSTRAINT_KEYWORDS.iter().any(|keyword| name.is(keyword)) {
            if has("PRIMARY") {
                let inner: Vec<Token<'_>> = definition
                    .iter()
                    .copied()
                    .filter(|token| token.depth == 2)
                    .collect();
                key = inner
                    .split(|token| token.is(","))
                    .filter_map(|part| Some(part.first()?.text))
                    .collect();
            }
            continue;
        }
        if has("PRIMARY") {
            key = vec![name.text];
        }
        let is_computed_when_read = has("AS") && !has("STORED");
        if !is_computed_when_read {
            columns.push(name.text.to_string());
        }
    }

    // Such a table is stored as an index, which has its key first.
    if options.iter().any(|token| token.is("WITHOUT")) {
        key.truncate(COLUMNS_MAX);
        let place_in_key = |column: &String| {
            key.iter()
                .position(|name| name.eq_ignore_ascii_case(column))
        };
        columns.sort_by_cached_key(|column| place_in_key(column).unwrap_or(key.len()));
    }
    columns
}

impl Token<'_> {
    fn is(&self, keyword: &str) -> bool {
        !self.is_quoted && self.text.eq_ignore_ascii_case(keyword)
    }
}

/// All but brackets, comments and white space.
fn tokens(statement: &str) -> Vec<Token<'_>> {
    let is_in_word =
        |letter: char| letter.is_alphanumeric() || "_$".contains(letter) || !letter.is_ascii();
    let mut tokens = Vec::new();
    let mut depth = 0_usize;
    let mut rest = statement;
    while let Some(first) = rest.chars().next() {
        let inner = &rest[first.len_utf8()..];
        let (token, after) = match first {
            '-' if inner.starts_with('-') => (None, up_to(inner, "\n").1),
            '/' if inner.starts_with('*') => (None, up_to(&inner[1..], "*/").1),
            '"' | '\'' | '`' | '[' => {
                let (name, after) = up_to(inner, if first == '[' { "]" } else { &rest[..1] });
                (Some(name), after)
            }
            '(' => {
                depth += 1;
                (None, inner)
            }
            ')' => {
                depth = depth.saturating_sub(1);
                (None, inner)
            }
            _ if first.is_ascii_whitespace() => (None, inner),
            _ if is_in_word(first) => {
                let (word, after) = rest.split_at(
                    rest.find(|letter| !is_in_word(letter))
                        .unwrap_or(rest.len()),
                );
                (Some(word), after)
            }
            _ => (Some(&rest[..1]), inner),
        };
        let is_quoted = "\"'`[".contains(first);
        tokens.extend(token.map(|text| Token {
            text,
            is_quoted,
            depth,
        }));
        rest = after;
    }
    tokens
}

fn up_to<'a>(text: &'a str, end: &str) -> (&'a str, &'a str) {
    text.split_once(end).unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use super::stored_columns;

    #[test]
    fn columns_are_found_as_they_are_stored() {
        for (statement, expected) in [
            ("CREATE TABLE t(a, b text)", "a b"),
            (
                "CREATE TABLE \"t(\"([a,] decimal(5, 2), `check` default ',', größe)",
                "a, check größe",
            ),
            (
                "CREATE TABLE t(a -- b, c\n, /* d, */ e, CONSTRAINT f CHECK (a in (1, 2)))",
                "a e",
            ),
            (
                "CREATE TABLE t(a, b AS (a + 1), c GENERATED ALWAYS AS (a) STORED)",
                "a c",
            ),
            (
                "CREATE TABLE t(a, b, c, PRIMARY KEY (C DESC, b)) WITHOUT ROWID",
                "c b a",
            ),
            (
                "CREATE TABLE t(a, b PRIMARY KEY) STRICT, WITHOUT ROWID",
                "b a",
            ),
            ("CREATE TABLE t(a, b PRIMARY KEY)", "a b"),
            ("CREATE TABLE", ""),
        ] {
            assert_eq!(stored_columns(statement).join(" "), expected, "{statement}");
        }
    }
}
