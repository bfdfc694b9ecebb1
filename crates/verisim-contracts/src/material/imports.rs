//! Tells imports that have only grown from those that give an old test's name another meaning.

use std::collections::BTreeSet;

use crate::text::among;

const KEYWORDS: &str = "_ import from use const let var require type as self";
const QUOTES: [char; 2] = ['"', '\''];

/// Whether a name that `before` imports comes from somewhere else in `after`.
pub(super) fn redirect_a_name(before: &[&str], after: &[&str]) -> bool {
    let old: BTreeSet<_> = before.iter().flat_map(|import| bindings(import)).collect();
    let old_names: BTreeSet<&str> = old.iter().map(|(name, _)| *name).collect();
    let mut new = after.iter().flat_map(|import| bindings(import));
    new.any(|binding| old_names.contains(binding.0) && !old.contains(&binding))
}

/// Each name that `import` binds, with the words that say where it comes from.
fn bindings(import: &str) -> Vec<(&str, Vec<&str>)> {
    let import = import.split(" #").next().unwrap_or(import);
    // A glob binds nothing by name.
    if import.trim_end_matches(';').ends_with('*') {
        return Vec::new();
    }
    // Each import of Go's binds one name: its alias, or else most often the end of its path.
    if import.starts_with("import (") || import.starts_with("import \"") {
        let parts: Vec<&str> = import.split('"').collect();
        let mut bindings = Vec::new();
        for pair in parts.chunks_exact(2) {
            let end = pair[1].rsplit('/').find(|part| !is_version(part));
            if let Some(name) = words(pair[0]).pop().or(end) {
                bindings.push((name, vec![pair[1]]));
            }
        }
        return bindings;
    }
    // Python's `import a.b` binds `a`, which means the same whatever follows it.
    if import.starts_with("import ")
        && !import.contains(QUOTES)
        && !import.contains(" as ")
        && !import.ends_with(';')
    {
        return Vec::new();
    }
    let (source, list) = if let Some((list, rest)) = import.split_once(QUOTES) {
        (rest.split(QUOTES).next().unwrap_or(rest), list)
    } else if let Some(parts) = import.split_once(" import ") {
        parts
    } else {
        import.split_once('{').unwrap_or(("", import))
    };

    let mut bindings = Vec::new();
    for item in list.split(',') {
        let mut item = words(item);
        let Some(&name) = item.last() else { continue };
        item.splice(..0, words(source));
        bindings.push((name, item));
    }
    bindings
}

fn is_version(part: &str) -> bool {
    part.strip_prefix('v')
        .is_some_and(|number| number.parse::<u32>().is_ok())
}

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|sign: char| !sign.is_alphanumeric() && sign != '_');
    words
        .filter(|word| !word.is_empty() && !among(word, KEYWORDS))
        .collect()
}
