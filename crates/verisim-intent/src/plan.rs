//! The typed plan, and the two ways to write one down.

use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};

use encoding_rs::UTF_8;
use serde::{Deserialize, Serialize};

use crate::error::excerpt;
use crate::{PlanError, script};

const FORMAT_VERSION: u64 = 1;
const SHAPE: &str = r#"write {"steps": ["command", ...]}"#;
const QUOTED_CHARS_MAX: usize = 60;

/// Bash commands to be run in order, all or nothing. Every one of them parses.
///
/// It serialises to a plan file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Plan {
    version: u64,
    steps: Vec<String>,
    #[serde(skip)]
    is_script: bool,
    #[serde(skip)]
    script_path: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Document {
    #[serde(default, rename = "version")]
    _version: Option<u64>,
    steps: Vec<serde_json::Value>,
}

#[derive(Deserialize)]
struct Versioned {
    version: u64,
}

impl Plan {
    /// The most steps in a plan.
    pub const STEPS_MAX: usize = 10_000;
    /// The most bytes in a step, which must fit into one argument of bash.
    pub const STEP_BYTES_MAX: usize = 120 << 10;
    /// The most bytes in a plan.
    pub const BYTES_MAX: usize = 8 << 20;

    /// A plan of these commands.
    ///
    /// # Errors
    /// If there is none, one does not parse, or a limit is passed. The message names the step.
    pub fn new(steps: impl IntoIterator<Item = impl Into<String>>) -> Result<Self, PlanError> {
        let steps: Vec<String> = steps
            .into_iter()
            .take(Self::STEPS_MAX + 1)
            .map(Into::into)
            .collect();
        if steps.is_empty() {
            return Err(PlanError::invalid(
                "the plan has no steps; give it at least one command",
            ));
        }
        if steps.len() > Self::STEPS_MAX {
            let problem = format!(
                "the plan has over {} steps; split it, or use a loop",
                Self::STEPS_MAX
            );
            return Err(PlanError::invalid(problem));
        }
        check_size(steps.iter().map(String::len).sum())?;
        for (index, step) in steps.iter().enumerate() {
            check_step(step).map_err(|problem| {
                PlanError::invalid(format!(
                    "step {} ({}) {problem}",
                    index + 1,
                    excerpt(step, QUOTED_CHARS_MAX)
                ))
            })?;
        }
        Ok(Self {
            version: FORMAT_VERSION,
            steps,
            is_script: false,
            script_path: None,
        })
    }

    /// Reads `{"steps": [...]}`, or a bash script with one step for each top-level command.
    /// A byte order mark is ignored, and a script's CRLF line endings are read as plain ones.
    ///
    /// # Errors
    /// As [`Plan::new`], and if the JSON has another shape or a newer `version`.
    pub fn parse(text: &str) -> Result<Self, PlanError> {
        check_size(text.len())?;
        let (text, ..) = UTF_8.decode(text.as_bytes());
        if is_meant_as_json(&text) {
            return Self::from_json(&text);
        }
        Ok(Self {
            is_script: true,
            ..Self::new(script::steps(&text)?)?
        })
    }

    /// Reads a plan file; see [`Plan::parse`]. One whose name ends in `.json` is never taken for a script.
    ///
    /// # Errors
    /// As there, and if the file cannot be read, or is neither UTF-8 nor UTF-16 with a byte order mark.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, PlanError> {
        let path = path.as_ref();
        let unreadable = |error| {
            PlanError::invalid(format!(
                "cannot read the plan {path:?}: {error}; check the path"
            ))
        };
        let mut bytes = Vec::new();
        let file = File::open(path).map_err(unreadable)?;
        file.take(Self::BYTES_MAX as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(unreadable)?;
        let parse = || {
            check_size(bytes.len())?;
            let (text, _, is_malformed) = UTF_8.decode(&bytes);
            if is_malformed || text.contains('\0') {
                return Err(PlanError::invalid(
                    "the plan is not UTF-8 text; save it as UTF-8",
                ));
            }
            if path
                .extension()
                .is_some_and(|end| end.eq_ignore_ascii_case("json"))
            {
                return Self::from_json(&text);
            }
            Self::parse(&text)?.placed_at(path)
        };
        parse().map_err(|error| PlanError::invalid(format!("{path:?}: {error}")))
    }

    /// The commands, in order.
    pub fn steps(&self) -> &[String] {
        &self.steps
    }

    /// Whether it was a script. There `exit 0` ends the plan; in a list of commands it ends only its step.
    pub fn is_script(&self) -> bool {
        self.is_script
    }

    /// Where the script was [read](Plan::read) from, which its steps see as `$0`.
    pub fn script_path(&self) -> Option<&Path> {
        self.script_path.as_deref()
    }

    fn placed_at(self, path: &Path) -> Result<Self, PlanError> {
        if !self.is_script {
            return Ok(self);
        }
        // Bash lets nobody set it, and were it empty, the script would work in another directory.
        if let Some(index) = self.steps.iter().position(|step| script::uses_source(step)) {
            return Err(PlanError::invalid(format!(
                "step {} uses BASH_SOURCE, which a plan lacks; write \"$0\", or make a step that runs the script",
                index + 1
            )));
        }
        let is_file = |path: &PathBuf| {
            path.is_file() && !path.starts_with("/dev/fd") && path != Path::new("/dev/stdin")
        };
        Ok(Self {
            script_path: path::absolute(path).ok().filter(is_file),
            ..self
        })
    }

    pub(crate) fn from_json(text: &str) -> Result<Self, PlanError> {
        if let Ok(Versioned { version }) = serde_json::from_str(text)
            && version != FORMAT_VERSION
        {
            return Err(PlanError::invalid(format!(
                "the plan has version {version}, and this Verisim reads {FORMAT_VERSION}; upgrade, or correct it"
            )));
        }
        // Serde would take a list for the fields in their order.
        if text.trim_start().starts_with('[') {
            return Err(PlanError::invalid(format!(
                "the plan is a bare list; {SHAPE}"
            )));
        }
        let document: Document = serde_json::from_str(text).map_err(|error| {
            PlanError::invalid(format!("the plan's JSON is wrong: {error:.200}; {SHAPE}"))
        })?;
        let command = |(index, step)| match step {
            serde_json::Value::String(command) => Ok(command),
            _ => Err(PlanError::invalid(format!(
                "step {} is not a string; {SHAPE}",
                index + 1
            ))),
        };
        Self::new(
            document
                .steps
                .into_iter()
                .enumerate()
                .map(command)
                .collect::<Result<Vec<_>, _>>()?,
        )
    }
}

/// Broken JSON must not run as a script. Bash's `{` and `[` are words of their own, and no command that
/// follows `{` begins like a key.
fn is_meant_as_json(text: &str) -> bool {
    let text = text.trim_start();
    let is_word = text.chars().nth(1).is_some_and(char::is_whitespace) || text.starts_with("[[ ");
    let rest = text.get(1..).unwrap_or_default().trim_start();
    let key = rest.trim_start_matches(['"', '\'', '“']);
    match text.chars().next() {
        Some('{') => !is_word || rest.starts_with(['}', '/']) && !is_command(rest) || is_key(key),
        Some('[') => !is_word || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok(),
        _ => false,
    }
}

fn is_command(text: &str) -> bool {
    text.starts_with('/') && !text.starts_with("//") && !text.starts_with("/*")
}

fn is_key(text: &str) -> bool {
    let rest = text.trim_start_matches(char::is_alphanumeric);
    rest.len() < text.len()
        && rest
            .trim_start_matches(['"', '\'', '”', ' '])
            .starts_with(':')
}

fn check_size(bytes: usize) -> Result<(), PlanError> {
    if bytes <= Plan::BYTES_MAX {
        return Ok(());
    }
    Err(PlanError::invalid(format!(
        "the plan is over {} MiB; keep data in files",
        Plan::BYTES_MAX >> 20
    )))
}

fn check_step(step: &str) -> Result<(), String> {
    if step.trim().is_empty() {
        Err("is empty; give it a command, or remove it".into())
    } else if step.len() > Plan::STEP_BYTES_MAX {
        Err(format!(
            "is over {} KiB; split it, or keep data in files",
            Plan::STEP_BYTES_MAX >> 10
        ))
    } else if step.contains('\0') {
        Err("holds a NUL character, which no command can; remove it".into())
    } else {
        script::check(step)
    }
}
