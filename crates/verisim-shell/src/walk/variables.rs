//! The shell's variables, and those that change what bash or a program does.

use std::ffi::OsStr;
use std::path::Path;

use super::Walk;
use crate::syntax::{RawWord, is_name};
use crate::{Delta, Obstacle, Word};

const EXPORTED_BYTES_MAX: usize = 96 << 10;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Variable {
    /// `None` if it is not known.
    value: Option<String>,
    is_exported: bool,
}

impl Variable {
    pub(super) fn len(&self) -> usize {
        self.value.as_ref().map_or(0, String::len)
    }

    /// Whether nothing is claimed of it.
    pub(super) fn is_vague(&self) -> bool {
        self.value.is_none() && !self.is_exported
    }
}

impl Walk<'_> {
    /// Checks the inherited variables and the directory.
    pub(super) fn check_start(&mut self) {
        let start = self.start;
        if let Some((name, _)) = start
            .variables()
            .find(|(name, value)| self.is_risky(name, value))
        {
            self.block(Obstacle::Variable(name.to_string_lossy().into()));
        }
        if !self.is_bash_intact() {
            self.block(Obstacle::Redefined("bash".into()));
        }
        if !start.directory().is_absolute()
            || !self
                .look(start.directory())
                .is_some_and(|(_, node)| node.is_some_and(|node| node.is_directory()))
        {
            self.block(Obstacle::Path(start.directory().into()));
        }
    }

    /// A variable's value, if that is known. One that is not set is empty.
    pub(crate) fn variable(&mut self, name: &str) -> Option<String> {
        match self.scope.variables.get(name) {
            Some(variable) => variable.value.clone(),
            None if name == "PWD" => self.plain_directory()?.to_str().map(Into::into),
            None if is_set_by_bash(name) || is_set_by_sandbox(name) => None,
            None => match self.start.variable(name) {
                Some(value) => value.to_str().map(Into::into),
                None if matches!(name, "PATH" | "SHELL" | "TERM") => None,
                None => Some(String::new()),
            },
        }
    }

    pub(super) fn assign(&mut self, name: &str, value: Option<String>, exports: bool) {
        self.check_assignment(name, value.as_deref());
        let was_exported = self
            .scope
            .variables
            .get(name)
            .is_some_and(|variable| variable.is_exported);
        let is_exported = exports || was_exported || self.start.variable(name).is_some();
        if is_exported && value.is_none() {
            self.block(Obstacle::Variable(name.into()));
        }
        self.scope
            .variables
            .insert(name.into(), Variable { value, is_exported });
    }

    /// Expands the assignments before a command, which last only if there is none.
    pub(super) fn assign_all(
        &mut self,
        assigned: &[RawWord],
        command: &[Word],
    ) -> Vec<(String, Word)> {
        if !assigned.is_empty()
            && command
                .first()
                .is_some_and(|name| matches!(name.text(), "cd" | "export"))
        {
            self.block(Obstacle::Construct("an assignment before a builtin"));
        }
        let mut assignments = Vec::new();
        for raw in assigned {
            let (name, value) = self.expand_assignment(raw);
            // Each sees those before it, which are not kept here.
            if !command.is_empty()
                && !assignments.is_empty()
                && raw.source.contains(['$', '`', '~'])
            {
                self.block(Obstacle::Variable(name.clone()));
            }
            let known = value.is_known.then_some(value.text.as_str());
            if command.is_empty() {
                self.assign(&name, known.map(Into::into), false);
            } else {
                self.check_assignment(&name, known);
            }
            assignments.push((name, value));
        }
        assignments
    }

    /// Adds the exported variables that have changed.
    pub(super) fn with_exports(&mut self, delta: Delta) -> Delta {
        let exported = self
            .scope
            .variables
            .iter()
            .filter(|(_, variable)| variable.is_exported);
        let delta = exported
            .filter_map(|(name, variable)| Some((name, OsStr::new(variable.value.as_ref()?))))
            .filter(|(name, value)| self.start.variable(name) != Some(value))
            .fold(delta, |delta, (name, value)| {
                delta.with_variable(name, Some(value.into()))
            });
        let size = |(name, value): (&OsStr, &OsStr)| name.len() + value.len();
        let added: usize = delta
            .variables()
            .map(|(name, value)| size((name, value.unwrap_or_default())))
            .sum();
        if added > 0 && added + self.start.variables().map(size).sum::<usize>() > EXPORTED_BYTES_MAX
        {
            self.block(Obstacle::Construct(
                "more variables than surely reach the next step",
            ));
        }
        delta
    }

    fn check_assignment(&mut self, name: &str, value: Option<&str>) {
        // No variable that depends on its value is harmless with this one.
        let value = value.unwrap_or("/");
        let is_special = !is_name(name)
            || is_set_by_bash(name)
            || is_set_by_sandbox(name)
            || matches!(name, "HOME" | "PATH" | "TMPDIR")
            || name.starts_with("verisim_");
        if is_special || self.is_risky(name.as_ref(), value.as_ref()) {
            self.block(Obstacle::Variable(name.into()));
        }
    }

    /// Whether the variable makes bash, the C library or a known program run, read or write more, or read its
    /// arguments otherwise.
    fn is_risky(&self, name: &OsStr, value: &OsStr) -> bool {
        let value = || value.to_string_lossy();
        match name.as_encoded_bytes() {
            b"LD_LIBRARY_PATH" => {
                !value().is_empty()
                    && !value()
                        .split([':', ';'])
                        .all(|entry| self.is_system_library(Path::new(entry)))
            }
            b"LANG" | [b'L', b'C', b'_', ..] => !is_plain_locale(&value()),
            b"LANGUAGE" => value().contains('/'),
            b"TZ" => {
                value() != ":/etc/localtime"
                    && (value().trim_start_matches(':').starts_with('/') || value().contains(".."))
            }
            b"BASHOPTS" | b"SHELLOPTS" | b"CDPATH" | b"GLOBIGNORE" | b"EXECIGNORE"
            | b"POSIXLY_CORRECT" | b"POSIX_PEDANTIC" | b"_POSIX2_VERSION" => true,
            // The first shell of a remote login reads `~/.bashrc`.
            b"SSH_CLIENT" | b"SSH2_CLIENT" => !self
                .start
                .variable("SHLVL")
                .and_then(|level| level.to_str()?.parse::<u16>().ok())
                .is_some_and(|level| (1..900).contains(&level)),
            b"GCONV_PATH"
            | b"LOCPATH"
            | b"NLSPATH"
            | b"TZDIR"
            | b"GLIBC_TUNABLES"
            | b"MALLOC_TRACE"
            | b"GREP_OPTIONS"
            | b"RIPGREP_CONFIG_PATH"
            | b"AWKPATH"
            | b"AWKLIBPATH"
            | b"OPENSSL_CONF"
            | b"OPENSSL_MODULES"
            | b"OPENSSL_ENGINES" => true,
            name => [&b"BASH_"[..], b"LD_", b"GAWK_", b"MAWK_"]
                .iter()
                .any(|prefix| name.starts_with(prefix)),
        }
    }
}

/// Other encodings have other letters, and in some a quote or backslash can be the second half of one.
fn is_plain_locale(value: &str) -> bool {
    matches!(value, "" | "C" | "POSIX")
        || (!value.contains('/') && value.to_ascii_lowercase().contains("utf"))
}

/// Whether the variable leads clients to a sandbox's proxy, and so differs inside.
fn is_set_by_sandbox(name: &str) -> bool {
    const ENDINGS: [&str; 7] = [
        "PROXY",
        "_CAINFO",
        "_CAFILE",
        "_CA_BUNDLE",
        "_CA_CERTS",
        "_CERT",
        "_CERT_FILE",
    ];
    let capitals = name.to_ascii_uppercase();
    ENDINGS.iter().any(|ending| capitals.ends_with(ending))
        || matches!(
            name,
            "GIT_SSH_COMMAND"
                | "GIT_PROXY_COMMAND"
                | "NODE_OPTIONS"
                | "JAVA_TOOL_OPTIONS"
                | "npm_config_audit"
        )
}

/// Whether bash gives the variable a value or a meaning of its own.
fn is_set_by_bash(name: &str) -> bool {
    const PREFIXES: [&str; 8] = [
        "BASH",
        "COMP_",
        "EPOCH",
        "HIST",
        "MAIL",
        "OPT",
        "READLINE_",
        "TEXTDOMAIN",
    ];
    const NAMES: &str = "_ COLUMNS COMPREPLY COMP_WORDBREAKS DIRSTACK EUID FUNCNAME FUNCNEST GLOBSORT GROUPS HOSTNAME HOSTTYPE IFS \
                         LINENO LINES MACHTYPE OLDPWD OSTYPE PIPESTATUS PPID PS0 PS1 PS2 PS3 PS4 PWD RANDOM SECONDS \
                         SHELLOPTS SHLVL SRANDOM TMOUT UID";
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || NAMES.split(' ').any(|special| special == name)
}
