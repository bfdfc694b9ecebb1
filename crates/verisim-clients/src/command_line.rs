//! The options that a client was started with. No event has them, so they are read from its process.

use std::fs;
use std::os::unix::process::parent_id;

/// How far above a hook its client is looked for. Only shells and launchers stand between them.
const ANCESTORS_MAX: usize = 8;

/// The words that a process was started with. One that has ended has none.
pub(crate) fn of(process: u32) -> Vec<String> {
    let bytes = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    text.split_terminator('\0').map(String::from).collect()
}

/// The values of `option` in the processes above this one, for a client that does not say which is its own.
pub(crate) fn values_above(option: &str) -> Vec<String> {
    let mut found = Vec::new();
    for process in ancestors() {
        let words = of(process);
        found.extend(values(&words, option).into_iter().map(String::from));
    }
    found
}

/// The processes above this one, the nearest first.
pub(crate) fn ancestors() -> impl Iterator<Item = u32> {
    std::iter::successors(Some(parent_id()), |process| parent_of(*process)).take(ANCESTORS_MAX)
}

fn parent_of(process: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let id = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    id.trim().parse().ok()
}

/// The words after each use of `option`, up to the next option.
pub(crate) fn values<'a>(words: &'a [String], option: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut is_after_option = false;
    for word in words.iter().take_while(|word| **word != "--") {
        match word.split_once('=') {
            Some((name, value)) if name == option => {
                values.push(value);
                is_after_option = false;
            }
            _ if word.starts_with('-') => is_after_option = *word == option,
            _ if is_after_option => values.push(word.as_str()),
            _ => {}
        }
    }
    values
}

/// One word may hold several rules, with commas or spaces outside their brackets.
pub(crate) fn split_rules(list: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let is_separator = |letter: char| {
        match letter {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && matches!(letter, ',' | ' ')
    };
    list.split(is_separator)
        .filter(|rule| !rule.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{split_rules, values};

    #[test]
    fn an_option_takes_the_words_up_to_the_next() {
        let words = [
            "claude",
            "--add-dir",
            "a",
            "b",
            "-p",
            "c",
            "--add-dir=d",
            "e",
            "--",
            "--add-dir",
            "f",
        ]
        .map(String::from);
        assert_eq!(values(&words, "--add-dir"), ["a", "b", "d"]);
        assert_eq!(
            split_rules("Bash(git push *), Edit Read(a,b)"),
            ["Bash(git push *)", "Edit", "Read(a,b)"]
        );
    }
}
