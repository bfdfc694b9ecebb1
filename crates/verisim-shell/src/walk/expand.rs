//! Expands words as bash does: braces, tilde, variables and substitutions, splitting, and globs.

use super::{Walk, braces};
use crate::syntax::{Form, List, Piece, RawWord};
use crate::{Obstacle, Word};

/// The kernel refuses a longer argument, and a task does not keep a longer variable.
const VALUE_BYTES_MAX: usize = 64 << 10;

/// A part of a word between brace expansion and the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Atom<'a> {
    Bare(char),
    Quoted(&'a str),
    /// The value of an expansion outside quotes.
    Split(&'a str),
}

/// Letters, each with whether it is unquoted.
pub(super) type Field = Vec<(char, bool)>;

impl Walk<'_> {
    /// Expands a command's name and arguments.
    pub(super) fn expand_command(&mut self, raw: &[RawWord]) -> Vec<Word> {
        let declares = raw.first().is_some_and(|name| name.source == "export");
        let mut words = Vec::with_capacity(raw.len());
        for word in raw {
            if declares && word.assigned_name().is_some() {
                if has_bare(word, |text| text.contains('{') || text.contains("+=")) {
                    self.block(Obstacle::Construct("an intricate export"));
                }
                let (name, value) = self.expand_assignment(word);
                words.push(Word {
                    text: format!("{name}={}", value.text),
                    ..value
                });
            } else {
                words.extend(self.expand(word));
            }
        }
        words
    }

    pub(super) fn expand(&mut self, raw: &RawWord) -> Vec<Word> {
        if !has_bare(raw, |text| text.contains(['*', '?', '[', '{', '~']))
            && let Some(text) = literal(raw)
        {
            return if self.spend(1 + text.len() / 16) {
                vec![Word::known(text)]
            } else {
                Vec::new()
            };
        }
        let words = self
            .values(raw)
            .and_then(|values| self.expand_atoms(raw, &atoms(raw, &values)));
        if words.is_none() && has_bare(raw, |text| text.contains('{')) {
            self.block(Obstacle::Construct("intricate braces"));
        }
        words.unwrap_or_else(|| vec![Word::unknown(&raw.source)])
    }

    /// Expands a here-document or here-string.
    pub(super) fn expand_text(&mut self, raw: &RawWord) -> Word {
        let values = self
            .values(raw)
            .filter(|_| !has_bare(raw, |text| text.contains('~')));
        values.map_or_else(
            || Word::unknown(&raw.source),
            |values| Word::known(values.concat()),
        )
    }

    /// The name and the new value of `name=value` or `name+=value`.
    pub(super) fn expand_assignment(&mut self, raw: &RawWord) -> (String, Word) {
        let name = raw.assigned_name().unwrap_or_default();
        let value = self.values(raw).and_then(|values| {
            let atoms = atoms(raw, &values);
            let appends = atoms.get(name.len()) == Some(&Atom::Bare('+'));
            let mut value = if appends {
                self.variable(name)?
            } else {
                String::new()
            };
            for part in atoms
                .get(name.len() + 1 + usize::from(appends)..)?
                .split_inclusive(|atom| *atom == Atom::Bare(':'))
            {
                let (home, rest) = self.tilde(part)?;
                value.push_str(&home);
                rest.iter().for_each(|atom| match atom {
                    Atom::Bare(letter) => value.push(*letter),
                    Atom::Quoted(text) | Atom::Split(text) => value.push_str(text),
                });
            }
            (value.len() <= VALUE_BYTES_MAX).then_some(value)
        });
        // The status of a substitution in the value is not known, even where its output is.
        let value = value.filter(|_| {
            !raw.pieces
                .iter()
                .any(|piece| matches!(piece, Piece::Output { .. }))
        });
        let source = raw.source.split_once('=').map_or("", |(_, source)| source);
        (
            name.into(),
            value.map_or_else(|| Word::unknown(source), Word::known),
        )
    }

    /// The text of each piece, if all are known. Every substitution is walked either way.
    fn values(&mut self, raw: &RawWord) -> Option<Vec<String>> {
        self.spend(raw.source.len() / 32);
        let values: Vec<Option<String>> =
            raw.pieces.iter().map(|piece| self.value(piece)).collect();
        values.into_iter().collect()
    }

    fn value(&mut self, piece: &Piece) -> Option<String> {
        self.spend(0).then_some(())?;
        let value = match piece {
            Piece::Bare(text) | Piece::Quoted(text) => Some(text.clone()),
            Piece::Variable { name, .. } => self.variable(name),
            Piece::Output { list, .. } => {
                self.substitute(list);
                is_pwd(list)
                    .then(|| self.variable("PWD"))
                    .flatten()
                    .filter(|directory| !directory.ends_with('\n'))
            }
            Piece::Unknown => None,
            Piece::Opaque(what, list) => {
                self.block(Obstacle::Construct(what));
                self.substitute(list);
                None
            }
        };
        value.filter(|value| self.spend(1 + value.len() / 16))
    }

    fn expand_atoms(&mut self, raw: &RawWord, atoms: &[Atom<'_>]) -> Option<Vec<Word>> {
        // Braces are expanded in the source text, where they can build new variables and substitutions.
        let builds = |piece: &Piece| match piece {
            Piece::Bare(text) => text.contains('$'),
            Piece::Variable {
                is_braced,
                is_quoted,
                ..
            } => !is_braced && !is_quoted,
            Piece::Quoted(_) => false,
            _ => true,
        };
        let alternatives =
            braces::expand(atoms).filter(|all| all.len() == 1 || !raw.pieces.iter().any(builds))?;
        // Bash may not split a word that has a lone `$`.
        if atoms.contains(&Atom::Bare('$'))
            && atoms.iter().any(|atom| matches!(atom, Atom::Split(_)))
        {
            return None;
        }
        let mut words = Vec::new();
        for atoms in alternatives {
            let expands_as_assignment = atoms
                .windows(2)
                .any(|pair| matches!(pair, [Atom::Bare('=' | ':'), Atom::Bare('~')]));
            if !self.spend(1 + atoms.len() / 16) || expands_as_assignment {
                return None;
            }
            let (home, rest) = self.tilde(&atoms)?;
            for field in split(&home, rest)? {
                self.glob(&field, &mut words);
            }
        }
        Some(words)
    }

    /// What a leading `~` stands for, and the rest.
    fn tilde<'a, 'b>(&mut self, atoms: &'a [Atom<'b>]) -> Option<(String, &'a [Atom<'b>])> {
        match atoms {
            [Atom::Bare('~')] | [Atom::Bare('~'), Atom::Bare('/'), ..] => Some((
                self.variable("HOME").filter(|home| !home.is_empty())?,
                &atoms[1..],
            )),
            [Atom::Bare('~'), ..] => None,
            _ => Some((String::new(), atoms)),
        }
    }
}

fn has_bare(raw: &RawWord, holds: impl Fn(&str) -> bool) -> bool {
    raw.pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Bare(text) if holds(text)))
}

fn literal(raw: &RawWord) -> Option<String> {
    let texts = raw.pieces.iter().map(|piece| match piece {
        Piece::Bare(text) | Piece::Quoted(text) => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

fn is_pwd(list: &List) -> bool {
    let [pipeline] = list.as_slice() else {
        return false;
    };
    let [stage] = pipeline.stages.as_slice() else {
        return false;
    };
    stage.redirects.is_empty()
        && matches!(&stage.form, Form::Simple(words) if words.len() == 1 && words[0].source == "pwd")
}

fn atoms<'a>(raw: &RawWord, values: &'a [String]) -> Vec<Atom<'a>> {
    let mut atoms = Vec::new();
    for (piece, value) in raw.pieces.iter().zip(values) {
        match piece {
            Piece::Bare(_) => atoms.extend(value.chars().map(Atom::Bare)),
            Piece::Variable {
                is_quoted: false, ..
            }
            | Piece::Output {
                is_quoted: false, ..
            } => atoms.push(Atom::Split(value)),
            _ => atoms.push(Atom::Quoted(value)),
        }
    }
    atoms
}

/// Splits at the blanks that expansions brought. Versions of bash differ on the backslashes that they bring.
fn split(home: &str, atoms: &[Atom<'_>]) -> Option<Vec<Field>> {
    let quoted = |text: &str| {
        text.chars()
            .map(|letter| (letter, false))
            .collect::<Field>()
    };
    let (mut fields, mut field) = (Vec::new(), (!home.is_empty()).then(|| quoted(home)));
    for atom in atoms {
        match *atom {
            Atom::Bare(letter) => field.get_or_insert_default().push((letter, true)),
            Atom::Quoted(text) => field.get_or_insert_default().extend(quoted(text)),
            Atom::Split(text) if text.contains('\\') => return None,
            Atom::Split(text) => text.chars().for_each(|letter| match letter {
                ' ' | '\t' | '\n' => fields.extend(field.take()),
                _ => field.get_or_insert_default().push((letter, true)),
            }),
        }
    }
    fields.extend(field);
    Some(fields)
}
