//! Tells an agent that resumes its work what was wrong with it.

use std::ffi::OsString;

use verisim_exec::{Job, Work};
use verisim_gate::{Decision, Finding};

use super::profile::Profile;
use crate::attestation::Attestation;

const VARIABLE: &str = "VERISIM_FEEDBACK";
const PLACEHOLDER: &str = "{feedback}";
/// Well under the kernel's limit for an argument or a variable.
const BYTES_MAX: usize = 32 << 10;
const LISTED_MAX: usize = 20;

/// What the gate objects to, and the contracts' failures.
pub(crate) fn of(attestation: Option<&Attestation>, findings: &[Finding]) -> String {
    let mut lines = Vec::new();
    for finding in findings
        .iter()
        .filter(|finding| finding.severity() != Decision::Safe)
    {
        let paths = &finding.paths()[..finding.paths().len().min(LISTED_MAX)];
        lines.push(format!(
            "{}: {} {}",
            finding.rule(),
            finding.message(),
            paths.join(", ")
        ));
    }
    lines.extend(attestation.map(|signed| signed.judgement().feedback()));
    let mut text = lines.join("\n").replace('\0', "");
    text.truncate(text.floor_char_boundary(BYTES_MAX));
    text.trim().into()
}

/// Puts `text` into a variable, and where it is safe, into the agent's arguments.
pub(crate) fn give(agent: &mut Job, profile: Option<&Profile>, text: &str) {
    agent.options.variables.push((VARIABLE.into(), text.into()));
    let Work::Program(arguments) = &mut agent.work else {
        return;
    };
    let client = profile.filter(|profile| {
        arguments
            .first()
            .is_some_and(|program| profile.is_of(program))
    });
    // In a script, as after `sh -c` or `node -e`, the text would be run.
    if client.is_none() && arguments.iter().any(introduces_script) {
        return;
    }
    let mut is_told = false;
    for argument in arguments.iter_mut().skip(1) {
        if let Some(word) = argument.to_str().filter(|word| word.contains(PLACEHOLDER)) {
            *argument = word.replace(PLACEHOLDER, text).into();
            is_told = true;
        }
    }
    if let Some(client) = client
        && !is_told
    {
        (client.tell)(arguments, text);
    }
}

fn introduces_script(argument: &OsString) -> bool {
    let word = argument.to_str().unwrap_or_default();
    word.starts_with('-') && !word.starts_with("--") && word.ends_with(['c', 'e'])
}
