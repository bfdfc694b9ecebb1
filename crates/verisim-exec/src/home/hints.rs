//! Tells a command that has looked for something closed why it was not there.
//!
//! The kernel tells nobody of a name that is not found. So this goes by the paths in the command and in its errors, and
//! by the names of its programs, and only ever adds a remark.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use verisim_gate::{Finding, Policy, Rule, normalised, path_text};

use super::closed::Closed;

const WORDS_MAX: usize = 4096;
const NAMED_MAX: usize = 3;
const HOME_SPELLINGS: [&str; 3] = ["~/", "$HOME/", "${HOME}/"];
const TOOL_FOLDERS: [&str; 3] = [".", ".config/", ".local/share/"];

/// `errors` are those of `command`, which began in `directory`.
pub(crate) fn explain(
    policy: &Policy,
    directory: &Path,
    command: &str,
    errors: &str,
    has_failed: bool,
) -> Option<Finding> {
    let home = policy.places().home()?;
    let is_gap = |letter: char| letter.is_whitespace() || "'\"`‘’:;,=<>|&()[]".contains(letter);
    let words = command
        .split(is_gap)
        .chain(errors.split(is_gap))
        .filter(|word| word.contains('/'));
    let mut sought: BTreeSet<PathBuf> = BTreeSet::new();
    for word in words.take(WORDS_MAX) {
        let in_home = HOME_SPELLINGS
            .iter()
            .find_map(|start| word.strip_prefix(start));
        sought.insert(normalised(
            &in_home.map_or_else(|| directory.join(word), |rest| home.join(rest)),
        ));
    }
    if has_failed {
        let programs = command
            .split([';', '|', '&', '\n'])
            .filter_map(|part| part.split_whitespace().next());
        for program in programs.take(WORDS_MAX) {
            sought.extend(TOOL_FOLDERS.map(|folder| home.join(format!("{folder}{program}"))));
        }
    }
    sought.retain(|path| is_a_tools(policy, path, home) && path.exists());
    if sought.is_empty() {
        return None;
    }

    let Closed { absent, moved, .. } = Closed::find(policy);
    let is_met = |closed: &PathBuf| {
        let is_searched = |path: &PathBuf| closed.starts_with(path) && has_failed;
        sought
            .iter()
            .any(|path| path.starts_with(closed) || is_searched(path))
    };
    let met: Vec<PathBuf> = absent.into_iter().chain(moved).filter(is_met).collect();
    let spell = |path: &PathBuf| match path.strip_prefix(home) {
        Ok(relative) => format!("~/{}", path_text(relative)),
        Err(_) => path_text(path),
    };
    let named: Vec<String> = met.iter().take(NAMED_MAX).map(spell).collect();
    let message = format!(
        "Work without the user's own, or the user can put `reveal: [{}]` in the policy. Other tools' state in home may \
         hold logins, so commands do not find it.",
        named.join(", ")
    );
    let finding =
        Finding::worded(Rule::ClosedPath, message).about(met.iter().map(|path| policy.show(path)));
    (!met.is_empty()).then_some(finding)
}

fn is_a_tools(policy: &Policy, path: &Path, home: &Path) -> bool {
    let is_moved = policy
        .moved_folders()
        .any(|(folder, _)| path.starts_with(folder));
    is_moved || policy.closes(path) || (path != home && policy.is_shared_in_home(path))
}
