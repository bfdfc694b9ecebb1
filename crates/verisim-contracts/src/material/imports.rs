//! Tells imports that have only grown from those that give an old test's name another meaning.

use std::collections::BTreeSet;

use crate::text::among;

const KEYWORDS: &str = "import from use const let var require type as self";
const QUOTES: [char; 2] = ['"', '\''];

/// Whether a name that `before` imports comes from somewhere else in `after`.
pub(super) fn redirect_a_name(before: &[String], after: &[String]) -> bool {
    let old: BTreeSet<_> = before.iter().flat_map(|import| bindings(import)).collect();
    let old_names: BTreeSet<&str> = old.iter().map(|(name, _)| *name).collect();
    let mut new = after.iter().flat_map(|import| bindings(import));
    new.any(|binding| old_names.contains(binding.0) && !old.contains(&binding))
}

/// Each name that `import` binds, with the words that say where it comes from.
fn bindings(import: &str) -> Vec<(&str, Vec<&str>)> {
    let import = import.split(" #").next().unwrap_or(import);
    // Each import of a block of Go's binds one name.
    if import.starts_with("import (") || import.starts_with("import \"") {
        let paths = import.split('"').skip(1).step_by(2);
        return paths
            .map(|path| (path.rsplit('/').next().unwrap_or(path), vec![path]))
            .collect();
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

fn words(text: &str) -> Vec<&str> {
    let words = text.split(|sign: char| !sign.is_alphanumeric() && sign != '_');
    words
        .filter(|word| !word.is_empty() && !among(word, KEYWORDS))
        .collect()
}
