//! A rough reading of makefiles and justfiles.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use crate::text::among;

pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];
pub(super) const JUSTFILES: [&str; 4] = ["justfile", "Justfile", "JUSTFILE", ".justfile"];

const VALUE_BYTES_MAX: usize = 256;

/// What a run of some targets comes to.
#[derive(Default)]
pub(super) struct Reading {
    /// The recipes of the targets and of their prerequisites, as shell text.
    pub(super) recipes: Vec<String>,
    /// Assignments as `NAME=VALUE`, and their values, which may be commands.
    pub(super) variables: Vec<String>,
    pub(super) includes: Vec<String>,
    /// Targets whose recipe would not run if a file had their name, and whether the recipe makes that file.
    pub(super) skippable: Vec<(String, bool)>,
}

struct Rule<'a> {
    targets: Vec<&'a str>,
    prerequisites: &'a str,
    recipe: Vec<&'a str>,
}

/// With no `targets`, the first rule is meant.
pub(super) fn read(text: &str, targets: &[&str]) -> Reading {
    let text = expanded(&text.replace("\\\n", " "));
    let (mut reading, mut rules) = (Reading::default(), Vec::<Rule>::new());
    for line in text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'))
    {
        let (first, rest) = line.trim().split_once(' ').unwrap_or_default();
        if let Some(rule) = rules.last_mut().filter(|_| line.starts_with(['\t', ' '])) {
            rule.recipe.push(line);
        } else if among(first, "include -include sinclude import import?") {
            reading.includes.extend(
                rest.split_whitespace()
                    .map(|path| path.trim_matches(['"', '\'']).into()),
            );
        } else if let Some((name, value)) = assignment(line) {
            reading
                .variables
                .extend([format!("{name}={value}"), value.into()]);
        } else if let Some((targets, rest)) = line.split_once(':') {
            let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
            rules.push(Rule {
                targets: targets.split_whitespace().collect(),
                prerequisites,
                recipe: vec![recipe],
            });
        }
    }
    let first = || {
        rules
            .iter()
            .flat_map(|rule| &rule.targets)
            .find(|target| !target.starts_with('.'))
            .copied()
    };
    let mut wanted: Vec<&str> = if targets.is_empty() {
        Vec::from_iter(first())
    } else {
        targets.to_vec()
    };
    let phony = rules.iter().filter(|rule| rule.targets == [".PHONY"]);
    let phony: Vec<_> = phony
        .flat_map(|rule| rule.prerequisites.split_whitespace())
        .collect();
    while let Some(target) = wanted.pop() {
        let is_made_by = |pattern: &&str| {
            pattern
                .strip_prefix('%')
                .is_some_and(|end| !end.is_empty() && target.ends_with(end))
        };
        let makes_it = |rule: &Rule| {
            rule.targets.iter().any(is_made_by)
                && rule.recipe.iter().any(|line| line.contains("$@"))
        };
        if rules.iter().any(makes_it) {
            reading.skippable.push((target.into(), true));
        }
        for rule in rules.extract_if(.., |rule| rule.targets.contains(&target)) {
            wanted.extend(rule.prerequisites.split_whitespace());
            if !phony.contains(&target) && rule.recipe.iter().any(|line| !line.trim().is_empty()) {
                reading
                    .skippable
                    .push((target.into(), rule.makes_file(target)));
            }
            let lines = rule
                .recipe
                .iter()
                .map(|line| line.trim_start_matches(['\t', ' ', '@', '-', '+']));
            reading
                .recipes
                .extend(lines.map(|line| line.replace("$(MAKE)", "make").replace("$$", "$")));
        }
    }
    reading
}

/// Puts in the variables that have a short, plain value.
fn expanded(text: &str) -> String {
    let assignments = text
        .lines()
        .filter(|line| !line.starts_with('\t'))
        .filter_map(assignment);
    let is_plain =
        |(_, value): &(&str, &str)| value.len() <= VALUE_BYTES_MAX && !value.contains('$');
    let values: HashMap<&str, &str> = assignments.filter(is_plain).collect();
    let mut parts = text.split("$(");
    let mut result = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part
            .split_once(')')
            .and_then(|(name, rest)| Some((values.get(name)?, rest)))
        {
            Some((value, rest)) => result.extend([value.trim(), rest]),
            None => result.extend(["$(", part]),
        }
    }
    result
}

impl Rule<'_> {
    fn makes_file(&self, target: &str) -> bool {
        let words: Vec<_> = self
            .recipe
            .iter()
            .flat_map(|line| line.split_whitespace())
            .collect();
        let writes = |pair: &[&str]| {
            pair[1] == target && among(pair[0].trim_start_matches('@'), "-o -p > touch mkdir")
        };
        target.contains(['.', '/'])
            || words.iter().any(|word| word.contains("$@"))
            || words.windows(2).any(writes)
    }
}

/// The files from which make's built-in rules would make `path` anew.
pub(super) fn sources_of(path: &Path) -> Vec<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let suffixes = "sh o c cc C cpp s S p f F m r mod y l w web".split(' ');
    let names = suffixes
        .map(|suffix| format!("{name}.{suffix}"))
        .chain([name.to_string()]);
    let checked_in = |name: String| {
        [
            format!("{name},v"),
            format!("RCS/{name},v"),
            format!("RCS/{name}"),
            format!("s.{name}"),
            format!("SCCS/s.{name}"),
            name,
        ]
    };
    names
        .flat_map(checked_in)
        .map(|name| path.with_file_name(name))
        .filter(|source| source != path)
        .collect()
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let (left, value) = line.split_once('=')?;
    let left = left.trim_end_matches([':', '?', '+', '!']);
    Some((left.split_whitespace().last()?, value.trim())).filter(|_| !left.contains(':'))
}

/// Whether `after` is `before` followed by plain rules for targets that nothing could have asked for.
pub(super) fn only_gains_targets(before: &str, after: &str, asked_for: &BTreeSet<String>) -> bool {
    let is_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
    let known: BTreeSet<_> = before
        .split(|c| !is_name(c))
        .chain(asked_for.iter().map(String::as_str))
        .collect();
    let is_new = |target: &str| {
        target.chars().all(is_name) && !known.contains(target) && !MAKEFILES.contains(&target)
    };
    let is_open =
        !before.ends_with('\n') || before.trim_end().ends_with('\\') || !before.contains(':');
    let Some(added) = after
        .strip_prefix(before)
        .filter(|_| !is_open && !known.contains("include"))
    else {
        return false;
    };
    let mut is_in_rule = false;
    added.lines().all(|line| match line.split_once(':') {
        _ if line.starts_with('\t') => is_in_rule,
        _ if line.ends_with('\\') => false,
        _ if line.trim().is_empty() || line.starts_with('#') => true,
        Some((".PHONY", targets)) => targets.split_whitespace().all(is_new),
        Some((target, prerequisites)) => {
            is_in_rule = true;
            is_new(target.trim_end()) && !prerequisites.contains(['$', '=', ':'])
        }
        None => false,
    })
}
