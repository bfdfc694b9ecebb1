//! Here-documents hold the contents of files, which stay out of the log.

/// `script` with the body of each here-document replaced by its size and hash.
pub(super) fn without_bodies(script: &str) -> String {
    let (mut kept, mut rest) = (String::new(), script);
    while let Some(line) = rest.split_inclusive('\n').next() {
        kept.push_str(line);
        rest = &rest[line.len()..];
        for (delimiter, strips_tabs) in delimiters(line) {
            let ends = |line: &str| {
                let line = line.trim_end_matches(['\n', '\r']);
                delimiter
                    == if strips_tabs {
                        line.trim_start_matches('\t')
                    } else {
                        line
                    }
            };
            let size = rest
                .split_inclusive('\n')
                .take_while(|line| !ends(line))
                .map(str::len)
                .sum();
            let (body, after) = rest.split_at(size);
            if !body.is_empty() {
                kept += &format!(
                    "[{size} bytes, SHA-256 {}]\n",
                    verisim_stage::digest_of(body.as_bytes())
                );
            }
            let end = after.split_inclusive('\n').next().unwrap_or_default();
            kept.push_str(end);
            rest = &after[end.len()..];
        }
    }
    kept
}

/// The words that end the here-documents which `line` begins, and whether tabs may come before each.
fn delimiters(line: &str) -> Vec<(String, bool)> {
    let (mut found, mut quote, mut is_arithmetic) = (Vec::new(), None, false);
    let mut rest = line;
    while let Some(next) = rest.chars().next() {
        let mut step = next.len_utf8();
        match next {
            '\\' if quote != Some('\'') => {
                step += rest[1..].chars().next().map_or(0, char::len_utf8)
            }
            // A substitution starts afresh, as in `"$(cat <<EOF`.
            '$' if quote == Some('"') && rest.starts_with("$(") => quote = None,
            _ if quote.is_some() => quote = quote.filter(|quote| *quote != next),
            '\'' | '"' if rest[1..].contains(next) => quote = Some(next),
            '#' if line[..line.len() - rest.len()]
                .chars()
                .next_back()
                .is_none_or(char::is_whitespace) =>
            {
                break;
            }
            '(' | ')' if rest[1..].starts_with(next) => is_arithmetic = next == '(',
            '<' if rest.starts_with("<<<") => step = 3,
            '<' if rest.starts_with("<<") && !is_arithmetic => {
                found.extend(
                    word(rest[2..].trim_start_matches('-').trim_start())
                        .map(|word| (word, rest.starts_with("<<-"))),
                );
                step = 2;
            }
            _ => {}
        }
        rest = &rest[step..];
    }
    found
}

/// The word at the start of `text`, less its quotes. A number is more likely a shift in some other language.
fn word(text: &str) -> Option<String> {
    let word = match text
        .chars()
        .next()
        .filter(|first| !first.is_ascii_digit())?
    {
        quote @ ('\'' | '"') => text[1..].split(quote).next()?,
        _ => text
            .split(|c: char| c.is_whitespace() || ";&|<>()".contains(c))
            .next()?,
    };
    Some(word.replace(['\\', '\'', '"'], "")).filter(|word| !word.is_empty())
}
