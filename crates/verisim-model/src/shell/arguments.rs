//! Sorts a command's words into flags and operands, by their shape alone. Nothing here knows a program.

use verisim_shell::{Command, Word};

const SYSTEM_DIRECTORIES: [&str; 3] = ["/bin/", "/usr/bin/", "/usr/local/bin/"];
const KEYWORD_BYTES_MAX: usize = 12;

#[derive(Default)]
pub(super) struct Arguments<'a> {
    /// Empty if the command only redirects or assigns.
    pub(super) program: &'a str,
    pub(super) flags: Vec<Flag<'a>>,
    pub(super) operands: Vec<Operand<'a>>,
    /// What hangs on a short flag, such as the `.bak` of `-i.bak`.
    pub(super) suffix: Option<&'a str>,
    pub(super) has_unknown_word: bool,
}

/// A flag without its dashes.
pub(super) enum Flag<'a> {
    Single(&'a str),
    /// One flag, as in `-name`, or else one for each letter, as in `-czvf`.
    Either(&'a str),
}

pub(super) struct Operand<'a> {
    pub(super) text: &'a str,
    /// The flag just before it, whose value it may be.
    pub(super) after: Option<&'a str>,
    /// Its place from the start and from the end. The value in `key=value` has none.
    pub(super) place: Option<(usize, usize)>,
}

impl<'a> Arguments<'a> {
    pub(super) fn of(command: &'a Command) -> Self {
        let Some((name, words)) = command.words().split_first() else {
            return Self::default();
        };
        let short = SYSTEM_DIRECTORIES
            .iter()
            .find_map(|directory| name.text().strip_prefix(directory));
        let mut arguments = Self {
            program: short.unwrap_or(name.text()),
            ..Self::default()
        };
        let targets = command
            .redirections()
            .iter()
            .filter(|redirection| super::scene::opens(redirection));
        arguments.has_unknown_word = !words
            .iter()
            .chain(targets.map(|each| each.target()))
            .all(Word::is_known);
        let (mut after, mut flags_ended) = (None, false);
        for text in words.iter().filter(|word| word.is_known()).map(Word::text) {
            match text
                .strip_prefix('-')
                .filter(|flag| !flags_ended && is_flag(flag))
            {
                Some("-") => (after, flags_ended) = (None, true),
                Some(flag) => after = arguments.add_flag(flag),
                None => arguments.add_operand(text, after.take()),
            }
        }
        let places: Vec<_> = arguments
            .operands
            .iter_mut()
            .filter_map(|each| each.place.as_mut())
            .collect();
        let count = places.len();
        places
            .into_iter()
            .enumerate()
            .for_each(|(index, place)| *place = (index, count - 1 - index));
        arguments
    }

    /// Returns the flag if the next word may be its value.
    fn add_flag(&mut self, flag: &'a str) -> Option<&'a str> {
        if let Some(long) = flag.strip_prefix('-') {
            let (name, value) = long
                .split_once('=')
                .map_or((long, None), |(name, value)| (name, Some(value)));
            self.flags.push(Flag::Single(name));
            self.operands.extend(value.map(|text| Operand {
                text,
                after: Some(name),
                place: None,
            }));
            return value.is_none().then_some(name);
        }
        let (letters, rest) = flag.split_at(
            flag.find(|c: char| !c.is_ascii_alphabetic())
                .unwrap_or(flag.len()),
        );
        if letters.len() > 3 {
            self.flags.push(Flag::Either(letters));
        } else {
            self.flags.extend(each_letter(letters).map(Flag::Single));
        }
        if letters.is_empty() {
            self.flags.push(Flag::Single("0"));
        } else if rest.starts_with(|c: char| !c.is_ascii_digit()) {
            self.suffix = Some(rest);
        }
        let is_word = letters.len() > 3 && letters.contains(['a', 'e', 'i', 'o', 'u']);
        if is_word {
            Some(letters)
        } else {
            each_letter(letters).last()
        }
        .filter(|_| rest.is_empty())
    }

    fn add_operand(&mut self, text: &'a str, after: Option<&'a str>) {
        let is_key = |key: &str| key.len() > 1 && key.bytes().all(|byte| byte.is_ascii_lowercase());
        self.operands.push(
            match text
                .split_once('=')
                .filter(|(key, value)| is_key(key) && value.len() > 2)
            {
                Some((key, text)) => Operand {
                    text,
                    after: Some(key),
                    place: None,
                },
                None => Operand {
                    text,
                    after,
                    place: Some((0, 0)),
                },
            },
        );
    }
}

impl Operand<'_> {
    pub(super) fn is_last(&self) -> bool {
        matches!(self.place, Some((_, 0)))
    }

    /// Whether it has the shape of a subcommand, a mode or a small number.
    pub(super) fn may_be_keyword(&self) -> bool {
        let is_plain = |byte: u8| {
            byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"+=-_!".contains(&byte)
        };
        self.text.len() <= KEYWORD_BYTES_MAX && self.text.bytes().all(is_plain)
    }

    /// Whether it matches `name` as a pattern with `*` and `?`.
    pub(super) fn matches(&self, name: &[u8]) -> bool {
        let pattern = self.text.as_bytes();
        let (mut at, mut read, mut retry) = (0, 0, None);
        while read < name.len() {
            match (pattern.get(at), retry) {
                (Some(b'*'), _) => (at, retry) = (at + 1, Some((at + 1, read + 1))),
                (Some(&byte), _) if byte == b'?' || byte == name[read] => {
                    (at, read) = (at + 1, read + 1)
                }
                (_, Some((star, next))) => (at, read, retry) = (star, next, Some((star, next + 1))),
                (_, None) => return false,
            }
        }
        pattern[at..].iter().all(|&byte| byte == b'*')
    }
}

/// Tells a flag, less its first dash, from `-` and from text such as `--- done ---`.
fn is_flag(flag: &str) -> bool {
    let name = flag.strip_prefix('-').unwrap_or(flag);
    flag == "-" || name.starts_with(|first: char| first.is_ascii_alphanumeric())
}

/// `letters` is ASCII.
pub(super) fn each_letter(letters: &str) -> impl Iterator<Item = &str> {
    (0..letters.len()).filter_map(|index| letters.get(index..=index))
}
