//! Reads as much of Starlark as Codex's rules are written in: calls whose arguments are texts and lists.
//!
//! Anything else is refused, since to pass over it might drop a rule.

use serde_json::{Map, Value};

const NESTING_MAX: usize = 8;
/// The first parameters of `prefix_rule`, for arguments that are given without a name.
const PARAMETERS: [&str; 2] = ["pattern", "decision"];

#[derive(Debug)]
pub(super) struct Call<'a> {
    pub(super) name: &'a str,
    /// An object, by the parameters' names.
    pub(super) arguments: Value,
}

/// The calls in `text`, or the number of the first line that is something else.
pub(super) fn calls(text: &str) -> Result<Vec<Call<'_>>, usize> {
    let mut reader = Reader {
        rest: text.trim_start_matches('\u{feff}'),
    };
    let mut calls = Vec::new();
    while reader.has_more() {
        let Some(call) = reader.call() else {
            let done = &text[..text.len() - reader.rest.len()];
            return Err(done.matches('\n').count() + 1);
        };
        calls.push(call);
    }
    Ok(calls)
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn call(&mut self) -> Option<Call<'a>> {
        let name = self.name()?;
        self.expect('(')?;
        let mut arguments = Map::new();
        while !self.take(')') {
            let parameter = match self.name() {
                Some(name) => {
                    self.expect('=')?;
                    name
                }
                None => PARAMETERS.get(arguments.len())?,
            };
            arguments.insert(parameter.into(), self.value(0)?);
            self.comma_before(')')?;
        }
        Some(Call {
            name,
            arguments: arguments.into(),
        })
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        if depth == NESTING_MAX {
            return None;
        }
        if !self.take('[') {
            return Some(self.text()?.into());
        }
        let mut list = Vec::new();
        while !self.take(']') {
            list.push(self.value(depth + 1)?);
            self.comma_before(']')?;
        }
        Some(list.into())
    }

    fn text(&mut self) -> Option<String> {
        let quotes = ["\"\"\"", "'''", "\"", "'"];
        let quote = quotes
            .into_iter()
            .find(|quote| self.rest.starts_with(quote))?;
        let mut letters = self.rest[quote.len()..].chars();
        let mut text = String::new();
        while !letters.as_str().starts_with(quote) {
            match letters.next()? {
                '\\' => text.push(unescape(letters.next()?)?),
                letter => text.push(letter),
            }
        }
        self.rest = &letters.as_str()[quote.len()..];
        Some(text)
    }

    fn name(&mut self) -> Option<&'a str> {
        self.skip_blanks();
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let after = self.rest.trim_start_matches(is_in_name);
        let name = &self.rest[..self.rest.len() - after.len()];
        self.rest = after;
        (!name.is_empty()).then_some(name)
    }

    /// The last item needs no comma.
    fn comma_before(&mut self, end: char) -> Option<()> {
        (self.take(',') || self.rest.starts_with(end)).then_some(())
    }

    fn expect(&mut self, sign: char) -> Option<()> {
        self.take(sign).then_some(())
    }

    fn take(&mut self, sign: char) -> bool {
        let is_next = self.has_more() && self.rest.starts_with(sign);
        if is_next {
            self.rest = &self.rest[sign.len_utf8()..];
        }
        is_next
    }

    fn has_more(&mut self) -> bool {
        self.skip_blanks();
        !self.rest.is_empty()
    }

    /// Passes over spaces and comments.
    fn skip_blanks(&mut self) {
        self.rest = self.rest.trim_start();
        while self.rest.starts_with('#') {
            let (_, next_line) = self.rest.split_once('\n').unwrap_or_default();
            self.rest = next_line.trim_start();
        }
    }
}

fn unescape(letter: char) -> Option<char> {
    match letter {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        '\\' | '"' | '\'' => Some(letter),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::calls;

    #[test]
    fn calls_are_read_as_people_write_and_save_them() {
        let text = "\u{feff}# mine\r\nprefix_rule(\r\n  ['git', [\"a\\\"#\", '''b'c'''],], # why\r\n  decision = 'prompt',\r\n)\r\nother()# end";

        let calls = calls(text).unwrap();

        let arguments = json!({"pattern": ["git", ["a\"#", "b'c"]], "decision": "prompt"});
        assert_eq!(calls[0].arguments, arguments);
        assert_eq!([calls[0].name, calls[1].name], ["prefix_rule", "other"]);
    }

    #[test]
    fn anything_else_is_refused_with_its_line() {
        let too_deep = format!("f({})", "[".repeat(100_000));
        for line in [
            "a = 'b'",
            "f(a)",
            "f(a = b)",
            "f('a' 'b')",
            "f('a",
            "for a in b:",
            "f('\\x41')",
            &too_deep,
        ] {
            assert_eq!(calls(&format!("f()\n{line}")).unwrap_err(), 2, "{line:.40}");
        }
    }
}
