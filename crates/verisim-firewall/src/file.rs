//! The two file formats, and what is said when one is wrong.

use std::num::NonZeroU16;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::Spanned;
use verisim_gate::yaml::Format;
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
    let format = Format {
        options: serde_saphyr::options! {
            budget: serde_saphyr::budget! { max_nodes: FILE_BYTES_MAX / 4, max_events: FILE_BYTES_MAX / 2 },
        },
        ..Format::new(FILE_BYTES_MAX, "split it")
    };
    match format.load(bytes, |_| shape) {
        Ok(Some(parsed)) => Ok(parsed),
        Ok(None) => Err(FileError::whole(format!("the file is empty; {shape}"))),
        Err(error) => Err(FileError {
            line: error.line,
            ..FileError::whole(error.problem)
        }),
    }
}
