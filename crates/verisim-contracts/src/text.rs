//! Makes an agent's names and output safe to print.

const LINE_CHARS_MAX: usize = 500;
const TAIL_LINES_MAX: usize = 40;

/// One line, in which whatever could drive a terminal or reorder text is escaped.
pub(crate) fn line(text: &str) -> String {
    let mut line = String::new();
    for (index, character) in text.chars().enumerate() {
        if index == LINE_CHARS_MAX {
            line.push('…');
            break;
        }
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match character.is_control() || reorders {
            true => line.extend(character.escape_default()),
            false => line.push(character),
        }
    }
    line
}

/// The last lines of `output`, without colours and without what a progress bar overwrote.
pub(crate) fn tail(output: &str) -> String {
    let shown =
        |row: &str| line(&uncoloured(row.rsplit('\r').next().unwrap_or(row)).replace('\t', "    "));
    let mut rows: Vec<_> = output
        .trim_end()
        .lines()
        .rev()
        .take(TAIL_LINES_MAX)
        .map(shown)
        .collect();
    rows.reverse();
    rows.join("\n")
}

fn uncoloured(row: &str) -> String {
    let mut parts = row.split("\x1b[");
    let first = parts.next();
    let rest = parts.map(|part| {
        part.split_once(|c: char| c.is_ascii_alphabetic())
            .map_or(part, |cut| cut.1)
    });
    first.into_iter().chain(rest).collect()
}

/// `1 file`, `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether `word` is in `table`, whose words are separated by white space.
pub(crate) fn among(word: &str, table: &str) -> bool {
    table.split_ascii_whitespace().any(|known| known == word)
}
