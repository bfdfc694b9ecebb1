//! Brace expansion, in the forms on which there is no doubt.

use super::expand::Atom;

const WORDS_MAX: usize = 4096;
/// The size of all the words together, in letters.
const LETTERS_MAX: usize = 1 << 20;
const GROUPS_MAX: usize = 32;

/// The words that `atoms` stand for, or `None` if there are too many or the braces are irregular.
pub(super) fn expand<'a>(atoms: &[Atom<'a>]) -> Option<Vec<Vec<Atom<'a>>>> {
    let groups = atoms
        .iter()
        .filter(|atom| **atom == Atom::Bare('{'))
        .count();
    let has_list = atoms.contains(&Atom::Bare(','))
        || atoms.windows(2).any(|pair| pair == [Atom::Bare('.'); 2]);
    if groups == 0 || !has_list {
        return Some(vec![atoms.to_vec()]);
    }
    let closers = atoms
        .iter()
        .filter(|atom| **atom == Atom::Bare('}'))
        .count();
    let size: usize = atoms
        .iter()
        .map(|atom| {
            if let Atom::Quoted(text) | Atom::Split(text) = atom {
                1 + text.len()
            } else {
                1
            }
        })
        .sum();
    let mut words = Vec::new();
    (groups == closers && groups <= GROUPS_MAX).then_some(())?;
    expand_into(atoms, &mut words, WORDS_MAX.min(LETTERS_MAX / size))?;
    Some(words)
}

fn expand_into<'a>(atoms: &[Atom<'a>], words: &mut Vec<Vec<Atom<'a>>>, limit: usize) -> Option<()> {
    let Some(open) = atoms.iter().position(|atom| *atom == Atom::Bare('{')) else {
        words.push(atoms.to_vec());
        return (words.len() <= limit).then_some(());
    };
    let (mut depth, mut start, mut choices) = (0_usize, open + 1, Vec::new());
    let close = (open..atoms.len()).find(|&at| {
        match atoms[at] {
            Atom::Bare('{') => depth += 1,
            Atom::Bare('}') => depth -= 1,
            Atom::Bare(',') if depth == 1 => {
                choices.push(atoms[std::mem::replace(&mut start, at + 1)..at].to_vec())
            }
            _ => {}
        }
        depth == 0
    })?;
    if choices.is_empty() {
        choices = range(&atoms[start..close])?;
    } else {
        choices.push(atoms[start..close].to_vec());
    }
    choices.iter().try_for_each(|choice| {
        expand_into(
            &[&atoms[..open], choice, &atoms[close + 1..]].concat(),
            words,
            limit,
        )
    })
}

/// `1..10`, `01..10` or `a..f`, rising.
fn range<'a>(inside: &[Atom<'a>]) -> Option<Vec<Vec<Atom<'a>>>> {
    let text: String = inside
        .iter()
        .map(|atom| {
            if let Atom::Bare(letter) = atom {
                Some(*letter)
            } else {
                None
            }
        })
        .collect::<Option<_>>()?;
    let (first, last) = text.split_once("..")?;
    let items: Vec<String> = match (first.as_bytes(), last.as_bytes()) {
        (&[first @ b'a'..=b'z'], &[last @ b'a'..=b'z'])
        | (&[first @ b'A'..=b'Z'], &[last @ b'A'..=b'Z']) => (first..=last)
            .map(|letter| char::from(letter).into())
            .collect(),
        _ if text.len() > 20 || text.contains(['+', '-']) => return None,
        _ => {
            let is_padded = [first, last]
                .iter()
                .any(|end| end.len() > 1 && end.starts_with('0'));
            let width = if is_padded {
                first.len().max(last.len())
            } else {
                0
            };
            let numbers = first.parse::<u16>().ok()?..=last.parse().ok()?;
            numbers
                .take(WORDS_MAX + 1)
                .map(|number| format!("{number:0width$}"))
                .collect()
        }
    };
    (items.len() > 1).then(|| {
        items
            .iter()
            .map(|item| item.chars().map(Atom::Bare).collect())
            .collect()
    })
}
