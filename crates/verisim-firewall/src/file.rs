//! The two file formats, and what is said when one is wrong.

use std::num::NonZeroU16;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::Spanned;
use verisim_world::Version;

/// The most bytes in a topology or a change.
pub const FILE_BYTES_MAX: usize = 8 << 20;

/// Why a topology or a change cannot be used. It never means that the change is safe.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct FileError {
    line: u64,
    problem: String,
    source: Option<Box<dyn std::error::Error + Send + Sync>>,
}

pub(crate) type Name = Spanned<String>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TopologyFile {
    #[serde(rename = "version")]
    _version: Version<1>,
    pub(crate) hosts: Vec<Name>,
    pub(crate) links: Vec<(Name, Name)>,
    pub(crate) allow: Vec<Rule>,
    pub(crate) protect: Vec<Protection>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ChangeFile {
    #[serde(rename = "version")]
    _version: Version<1>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rule {
    pub(crate) from: Name,
    pub(crate) to: Name,
    pub(crate) port: NonZeroU16,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Protection {
    pub(crate) host: Name,
    pub(crate) from: Name,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Step {
    Allow(Rule),
    Revoke(Rule),
    Link(Name, Name),
    Unlink(Name, Name),
}

impl FileError {
    /// The line at fault, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    pub(crate) fn at(name: &Name, problem: impl Into<String>) -> Self {
        Self {
            line: name.referenced.line(),
            problem: problem.into(),
            source: None,
        }
    }

    pub(crate) fn caused_by(source: verisim_world::Error) -> Self {
        Self {
            line: 1,
            problem: source.to_string(),
            source: Some(source.into()),
        }
    }

    pub(crate) fn whole(problem: impl Into<String>) -> Self {
        Self {
            line: 1,
            problem: problem.into(),
            source: None,
        }
    }
}

/// `shape` says what a good file holds.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8], shape: &str) -> Result<T, FileError> {
    if bytes.len() > FILE_BYTES_MAX {
        return Err(FileError::whole(format!(
            "the file is over {} MiB; split it",
            FILE_BYTES_MAX >> 20
        )));
    }
    let text = str::from_utf8(bytes).map_err(|error| FileError {
        line: 1 + bytes[..error.valid_up_to()]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count() as u64,
        problem: "the text is not UTF-8; save the file as UTF-8".into(),
        source: Some(error.into()),
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_nodes: FILE_BYTES_MAX / 4, max_events: FILE_BYTES_MAX / 2 },
    };
    let parsed: Option<T> = serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| explain(&error, text, shape))?;
    parsed.ok_or_else(|| FileError::whole(format!("the file is empty; {shape}")))
}

fn explain(error: &serde_saphyr::Error, text: &str, shape: &str) -> FileError {
    let error = error.without_snippet();
    let line = error
        .location()
        .map_or(1, |location| location.line().max(1));
    let source = text.lines().nth(line as usize - 1).unwrap_or_default();
    let remedy = if source.contains('\u{a0}') {
        "it has a no-break space; type an ordinary one"
    } else if source.starts_with('\t') {
        "indent with spaces, not tabs"
    } else if source.starts_with("```") {
        "remove the Markdown fence"
    } else if source
        .split(['"', '\''])
        .skip(1)
        .step_by(2)
        .any(|quoted| quoted.parse::<u64>().is_ok())
    {
        "write numbers without quotes"
    } else {
        shape
    };
    let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
    let message = message
        .split(" at line ")
        .next()
        .unwrap_or_default()
        .replace(char::is_control, " ");
    let source: String = source.trim().chars().take(80).collect();
    FileError {
        line,
        problem: format!("{message:.200}, in {source:?}; {remedy}"),
        source: None,
    }
}
