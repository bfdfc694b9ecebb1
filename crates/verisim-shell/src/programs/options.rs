//! Reads arguments as `getopt_long` does, against a list of the options that are known to be harmless.

use super::Refusal;
use crate::Word;

/// Options that neither write, nor run anything, nor name a file. An abbreviation is not known.
pub(super) struct Options {
    /// The letters that take no value. `#` stands for a whole argument such as `-20`.
    pub(super) flags: &'static str,
    /// The letters that take a value.
    pub(super) valued: &'static str,
    /// Long names. A final `=` marks one that needs a value, and `?` one that may have it after `=`.
    pub(super) long: &'static str,
}

#[derive(Default)]
pub(super) struct Parsed<'a> {
    /// Each option's name without its dashes, and its value.
    pub(super) options: Vec<(&'a str, &'a str)>,
    pub(super) operands: Vec<&'a Word>,
}

impl Options {
    pub(super) fn parse<'a>(&self, arguments: &'a [Word]) -> Result<Parsed<'a>, Refusal<'a>> {
        let (mut parsed, mut rest) = (Parsed::default(), arguments.iter());
        while let Some(word) = rest.next() {
            let text = word.text();
            let mut next_value = || {
                rest.next()
                    .filter(|value| !value.is_unordered)
                    .map(Word::text)
                    .ok_or(text)
            };
            if text == "-" || !text.starts_with('-') {
                parsed.operands.push(word);
            } else if word.is_unordered {
                return Err(text);
            } else if text == "--" {
                parsed.operands.extend(rest.by_ref());
            } else if let Some(long) = text.strip_prefix("--") {
                let (name, value) = long
                    .split_once('=')
                    .map_or((long, None), |(name, value)| (name, Some(value)));
                let mark = self
                    .long
                    .split(' ')
                    .filter_map(|known| known.strip_prefix(name))
                    .find(|mark| matches!(*mark, "" | "=" | "?"));
                let value = match (mark.filter(|_| !name.is_empty()), value) {
                    (Some("="), None) => next_value()?,
                    (Some("=" | "?"), Some(value)) => value,
                    (Some(_), None) => "",
                    _ => return Err(text),
                };
                parsed.options.push((name, value));
            } else if !(self.flags.contains('#')
                && text[1..].bytes().all(|byte| byte.is_ascii_digit()))
            {
                self.cluster(text, &mut parsed, next_value)?;
            }
        }
        Ok(parsed)
    }

    fn cluster<'a>(
        &self,
        text: &'a str,
        parsed: &mut Parsed<'a>,
        next_value: impl FnOnce() -> Result<&'a str, Refusal<'a>>,
    ) -> Result<(), Refusal<'a>> {
        for (at, letter) in text.char_indices().skip(1) {
            if self.valued.contains(letter) {
                let attached = &text[at + 1..];
                parsed.options.push((
                    &text[at..=at],
                    if attached.is_empty() {
                        next_value()?
                    } else {
                        attached
                    },
                ));
                break;
            }
            if letter == '#' || !self.flags.contains(letter) {
                return Err(text);
            }
            parsed.options.push((&text[at..=at], ""));
        }
        Ok(())
    }
}

impl<'a> Parsed<'a> {
    pub(super) fn values(&self, names: &[&str]) -> impl Iterator<Item = &'a str> {
        self.options
            .iter()
            .filter(|(name, _)| names.contains(name))
            .map(|(_, value)| *value)
    }

    pub(super) fn has(&self, names: &[&str]) -> bool {
        self.values(names).next().is_some()
    }

    /// Takes the first operand, which is a pattern or a script.
    pub(super) fn take_first(&mut self) -> Result<&'a str, Refusal<'a>> {
        match self.operands.first() {
            Some(first) if first.is_unordered => Err(first.text()),
            Some(_) => Ok(self.operands.remove(0).text()),
            None => Err(""),
        }
    }

    pub(super) fn paths(&self) -> Vec<&'a str> {
        self.operands.iter().map(|word| word.text()).collect()
    }
}
