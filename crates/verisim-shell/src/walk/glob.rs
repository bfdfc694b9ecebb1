//! Matches patterns against the tree.

use super::Walk;
use crate::{FileType, Obstacle, Tree, Word};

/// One part of a pattern for a name.
enum Part {
    Letter(char),
    Any,
    Star,
    Set {
        ranges: Vec<(char, char)>,
        is_negated: bool,
    },
}

impl Walk<'_> {
    /// Adds the paths that `field` matches, or else the field itself.
    pub(super) fn glob(&mut self, field: &[(char, bool)], words: &mut Vec<Word>) {
        let mut matches = if is_pattern(field) {
            self.matches(field)
        } else {
            Vec::new()
        };
        if matches.is_empty() {
            matches.push(text(field));
        }
        matches.sort_unstable();
        let is_unordered = matches.len() > 1;
        words.extend(matches.into_iter().map(|text| Word {
            text,
            is_known: true,
            is_unordered,
        }));
    }

    fn matches(&mut self, field: &[(char, bool)]) -> Vec<String> {
        let (mut paths, mut is_listed) = (vec![String::new()], false);
        for (index, name) in field.split(|(letter, _)| *letter == '/').enumerate() {
            if !self.spend(paths.len() * (1 + field.len() / 16)) {
                return Vec::new();
            }
            paths
                .iter_mut()
                .filter(|_| index > 0)
                .for_each(|path| path.push('/'));
            is_listed = is_pattern(name);
            if is_listed {
                let parts = self.compile(name);
                paths = paths
                    .iter()
                    .flat_map(|directory| self.matches_in(directory, &parts))
                    .collect();
            } else {
                paths.iter_mut().for_each(|path| path.push_str(&text(name)));
            }
        }
        if !is_listed {
            paths.retain(|path| self.is_present(path));
        }
        paths
    }

    fn is_present(&mut self, path: &str) -> bool {
        let (directory, name) = path.rsplit_once('/').unwrap_or((".", path));
        let file_type = self.file_type(path, false);
        if file_type == Some(FileType::Symlink) {
            self.look(path);
        }
        self.enter(format!("{directory}/"), 1)
            .is_some_and(|real| self.look(real.join(name)).is_some())
            && file_type.is_some()
    }

    fn matches_in(&mut self, directory: &str, parts: &[Part]) -> Vec<String> {
        let Some(real) = self.enter(directory, 5).filter(|_| self.spend(4)) else {
            return Vec::new();
        };
        let Ok(names) = self.files.state.list(&real) else {
            self.block(Obstacle::Path(real));
            return Vec::new();
        };
        if !self.spend(names.len() * (1 + parts.len() / 16)) {
            return Vec::new();
        }
        let counts_letters = parts
            .iter()
            .any(|part| matches!(part, Part::Any | Part::Set { .. }));
        let shows_dots = matches!(parts.first(), Some(Part::Letter('.')));
        let mut found = Vec::new();
        for name in &names {
            let text = name.to_string_lossy();
            let is_match = (shows_dots || !text.starts_with('.')) && is_match(parts, &text);
            // What a letter is depends on the locale, and a hidden file may not be there at all.
            if (counts_letters && !text.is_ascii())
                || (is_match && (name.to_str().is_none() || self.grammar.hides(&real.join(name))))
            {
                self.block(Obstacle::Path(real.join(name)));
            }
            found.extend(is_match.then(|| format!("{directory}{text}")));
        }
        found
    }

    fn compile(&mut self, mut name: &[(char, bool)]) -> Vec<Part> {
        let mut parts = Vec::new();
        while let Some((first, rest)) = name.split_first().filter(|_| parts.len() < 512) {
            name = rest;
            parts.push(match *first {
                ('*', true) => Part::Star,
                ('?', true) => Part::Any,
                ('[', true) if let Some((set, rest)) = set(rest) => {
                    name = rest;
                    set
                }
                (letter, _) => Part::Letter(letter),
            });
        }
        // Older versions of bash let `.*` match `.` and `..`.
        let matches_dots = matches!(parts.first(), Some(Part::Letter('.')))
            && (is_match(&parts, ".") || is_match(&parts, ".."));
        if matches_dots
            || !name.is_empty()
            || parts.iter().any(|part| matches!(part, Part::Letter('[')))
        {
            self.block(Obstacle::Construct("an intricate glob"));
        }
        parts
    }
}

fn text(field: &[(char, bool)]) -> String {
    field.iter().map(|(letter, _)| letter).collect()
}

fn is_pattern(field: &[(char, bool)]) -> bool {
    let open = field.iter().position(|letter| *letter == ('[', true));
    field
        .iter()
        .any(|letter| matches!(letter, ('*' | '?', true)))
        || open.is_some_and(|open| field[open..].contains(&(']', true)))
}

/// A set of plain letters and ranges after its `[`, and what follows it.
fn set(pattern: &[(char, bool)]) -> Option<(Part, &[(char, bool)])> {
    let is_negated = matches!(pattern.first(), Some(('!' | '^', true)));
    let (mut rest, mut ranges) = (&pattern[usize::from(is_negated)..], Vec::new());
    loop {
        let (range, length) = match *rest {
            [(']', true), ..] if !ranges.is_empty() => {
                return Some((Part::Set { ranges, is_negated }, &rest[1..]));
            }
            [(first, true), ('-', true), (last, true), ..]
                if first.is_ascii_alphanumeric() && last.is_ascii_alphanumeric() =>
            {
                ((first, last), 3)
            }
            [(letter, true), ..] if letter.is_ascii_alphanumeric() || letter == '_' => {
                ((letter, letter), 1)
            }
            _ => return None,
        };
        ranges.push(range);
        rest = &rest[length..];
    }
}

/// Only the last star is ever tried again, so the time is at most the product of the lengths.
fn is_match(mut parts: &[Part], mut name: &str) -> bool {
    let mut star = None;
    loop {
        let mut letters = name.chars();
        match (parts.split_first(), letters.next()) {
            (None, None) => return true,
            (Some((Part::Star, rest)), _) => (parts, star) = (rest, Some((rest, name))),
            (Some((part, rest)), Some(letter)) if part.takes(letter) => {
                (parts, name) = (rest, letters.as_str())
            }
            _ => {
                let Some((rest, from)) = star.filter(|(_, from)| !from.is_empty()) else {
                    return false;
                };
                name = &from[from.ceil_char_boundary(1)..];
                (parts, star) = (rest, Some((rest, name)));
            }
        }
    }
}

impl Part {
    fn takes(&self, letter: char) -> bool {
        match self {
            Self::Letter(expected) => *expected == letter,
            Self::Any | Self::Star => true,
            Self::Set { ranges, is_negated } => {
                ranges
                    .iter()
                    .any(|(first, last)| (*first..=*last).contains(&letter))
                    != *is_negated
            }
        }
    }
}
