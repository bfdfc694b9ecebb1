//! Draws commands from the grammar in `commands.txt`.

use anyhow::{Context, Result};
use fastrand::Rng;

use crate::holes::Holes;

pub(crate) const TEXT: &str = include_str!("../commands.txt");

/// The lines of the grammar, each as often as its weight says.
pub(crate) struct Grammar(Vec<(&'static str, &'static str)>);

impl Grammar {
    pub(crate) fn read() -> Result<Self> {
        let mut lines = Vec::new();
        for line in TEXT
            .lines()
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            let (family, rest) = line
                .split_once(' ')
                .context("a line of the grammar has no weight")?;
            let (weight, text) = rest
                .split_once(' ')
                .context("a line of the grammar has no text")?;
            lines.extend(std::iter::repeat_n((family, text), weight.parse()?));
        }
        Ok(Self(lines))
    }

    /// A family, and a command of it.
    pub(crate) fn draw(&self, holes: &mut Holes<'_>, rng: &mut Rng) -> (&'static str, String) {
        let (family, text) = self.0[rng.usize(..self.0.len())];
        let spaced = expand(text, holes, rng);
        let words: Vec<_> = spaced.split(' ').filter(|word| !word.is_empty()).collect();
        (family, words.join(" "))
    }
}

fn expand(mut text: &str, holes: &mut Holes<'_>, rng: &mut Rng) -> String {
    let mut command = String::new();
    while let Some(next) = text.chars().next() {
        let (piece, rest) = if let Some(inside) = text.strip_prefix("%(") {
            let (options, rest) = options(inside);
            (
                expand(options[rng.usize(..options.len())], holes, rng),
                rest,
            )
        } else if let Some(inside) = text.strip_prefix("%[") {
            let (mut options, rest) = options(inside);
            options.retain(|_| rng.u8(..4) == 0);
            rng.shuffle(&mut options);
            (expand(&options.join(" "), holes, rng), rest)
        } else if let Some(filled) = text
            .strip_prefix('%')
            .and_then(|name| holes.fill(name, rng))
        {
            filled
        } else if let Some(rest) = text.strip_prefix("\\\\") {
            ("\\".into(), rest)
        } else if let Some(rest) = text.strip_prefix("\\n") {
            ("\n".into(), rest)
        } else {
            (next.into(), &text[next.len_utf8()..])
        };
        command.push_str(&piece);
        text = rest;
    }
    command
}

/// The options up to the closing bracket, and the text after it.
fn options(text: &str) -> (Vec<&str>, &str) {
    let (mut options, mut start, mut depth) = (Vec::new(), 0, 0);
    for (index, letter) in text.char_indices() {
        match letter {
            '(' | '[' => depth += 1,
            ')' | ']' if depth > 0 => depth -= 1,
            '|' | ')' | ']' if depth == 0 => {
                options.push(&text[start..index]);
                start = index + 1;
                if letter != '|' {
                    break;
                }
            }
            _ => {}
        }
    }
    (options, &text[start..])
}
