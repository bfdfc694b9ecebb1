//! What a call of a client's tool means, in words that are the same for every client.

use std::path::PathBuf;

use serde_json::{Map, Value};

use crate::error::{Error, Result};
use crate::event::Event;

/// One of a client's tools.
#[derive(Debug)]
pub(crate) struct Tool {
    pub(crate) name: &'static str,
    pub(crate) kind: ToolKind,
}

/// What a tool does, with the functions that read a call of it.
#[derive(Debug)]
pub(crate) enum ToolKind {
    Shell(fn(&Event) -> Result<ShellCall<'_>>),
    Read(fn(&Event) -> Result<Vec<Reading>>),
    /// It changes one file.
    Write {
        path: fn(&Event) -> Result<PathBuf>,
        change: fn(&Event) -> Result<Change<'_>>,
    },
    /// It applies a text that starts with `*** Begin Patch`.
    Patch(fn(&Event) -> Result<&str>),
}

/// A script that the client is about to run.
#[derive(Debug)]
pub struct ShellCall<'a> {
    pub(crate) script: &'a str,
    /// Where it starts. `None` for wherever the client starts its shell.
    pub(crate) directory: Option<PathBuf>,
}

/// Something that a tool is about to show the agent. The enum is closed: to overlook a new case would not be safe.
#[derive(Debug, PartialEq, Eq)]
pub enum Reading {
    /// One file.
    File(PathBuf),
    /// Lines of the files below a directory.
    Search {
        /// Where it starts.
        directory: PathBuf,
        /// A glob for files that it reads even if git ignores them.
        names: Option<String>,
    },
}

/// What a tool does to one file.
#[derive(Debug)]
pub(crate) enum Change<'a> {
    Content(&'a str),
    /// In order, each on the result of the one before.
    Replacements(Vec<Replacement<'a>>),
    Cell(CellEdit<'a>),
}

/// Puts `new` wherever `old` is. If `old` is empty, `new` is the whole file.
#[derive(Debug)]
pub(crate) struct Replacement<'a> {
    pub(crate) old: &'a str,
    pub(crate) new: &'a str,
}

/// An edit of a Jupyter notebook.
#[derive(Debug)]
pub(crate) struct CellEdit<'a> {
    pub(crate) action: CellAction,
    /// A cell's id, or `cell-N` for the one at that index.
    pub(crate) cell: Option<&'a str>,
    pub(crate) source: Option<&'a str>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum CellAction {
    /// After the cell, or without one, at the top.
    Insert,
    Delete,
    Replace,
}

impl Tool {
    pub(crate) const fn shell(
        name: &'static str,
        read: fn(&Event) -> Result<ShellCall<'_>>,
    ) -> Self {
        let kind = ToolKind::Shell(read);
        Self { name, kind }
    }

    pub(crate) const fn reading(
        name: &'static str,
        read: fn(&Event) -> Result<Vec<Reading>>,
    ) -> Self {
        let kind = ToolKind::Read(read);
        Self { name, kind }
    }

    pub(crate) const fn writing(
        name: &'static str,
        path: fn(&Event) -> Result<PathBuf>,
        change: fn(&Event) -> Result<Change<'_>>,
    ) -> Self {
        let kind = ToolKind::Write { path, change };
        Self { name, kind }
    }

    pub(crate) const fn patching(name: &'static str, read: fn(&Event) -> Result<&str>) -> Self {
        let kind = ToolKind::Patch(read);
        Self { name, kind }
    }

    /// Whether the client changes files by itself when it runs this tool.
    pub(crate) fn writes(&self) -> bool {
        matches!(self.kind, ToolKind::Write { .. } | ToolKind::Patch(_))
    }
}

// The inputs below have the same shape in more than one client.

/// `{command}`
pub(crate) fn shell_command(event: &Event) -> Result<ShellCall<'_>> {
    Ok(ShellCall {
        script: event.text("command")?,
        directory: Some(event.cwd.clone()),
    })
}

/// `{content}`
pub(crate) fn whole_content(event: &Event) -> Result<Change<'_>> {
    Ok(Change::Content(event.text("content")?))
}

/// `{old_string, new_string}`
pub(crate) fn one_replacement(event: &Event) -> Result<Change<'_>> {
    Ok(Change::Replacements(vec![replacement(&event.tool_input)?]))
}

pub(crate) fn replacement(edit: &Map<String, Value>) -> Result<Replacement<'_>> {
    let text = |field: &str| match edit.get(field) {
        Some(Value::String(text)) => Ok(text.as_str()),
        _ => Err(Error::new(format!("the edit has no text in `{field}`"))),
    };
    Ok(Replacement {
        old: text("old_string")?,
        new: text("new_string")?,
    })
}
