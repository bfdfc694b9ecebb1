//! `VERISIM_LOG`: writes Verisim's spans and events to standard error.

use std::env;
use std::io::{self, Write};

use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::layer::SubscriberExt;

use crate::error::Result;
use crate::render::terminal::{PLAIN, Screen};

const VARIABLE: &str = "VERISIM_LOG";

/// Standard error, on which a record is one line of text, whatever its fields hold.
struct LogLines;

/// Without the variable, no subscriber is set, and so every span is off.
pub(crate) fn start() -> Result<()> {
    let value = env::var_os(VARIABLE).unwrap_or_default();
    if value.is_empty() {
        return Ok(());
    }
    let targets = parse(&value.to_string_lossy()).map_err(|problem| {
        format!(
            "{VARIABLE} is {value:?}: {problem}; set it to a level, or to a list such as `warn,verisim_task=info`"
        )
    })?;
    // Other libraries log whole requests and answers, and so the secrets in them.
    let own_crates = filter_fn(|metadata| metadata.target().starts_with("verisim"));
    let lines = tracing_subscriber::fmt::layer()
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(false)
        .with_writer(|| LogLines);
    let subscriber = tracing_subscriber::registry()
        .with(targets)
        .with(own_crates)
        .with(lines);
    Ok(tracing::subscriber::set_global_default(subscriber)?)
}

fn parse(text: &str) -> Result<Targets> {
    let targets: Targets = text.parse()?;
    // Any word parses as a target. One that is not ours, such as a misspelt level, would silently select nothing.
    for (target, _) in &targets {
        let is_path = target
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_' || letter == ':');
        if !is_path || !target.starts_with("verisim") {
            return Err(format!("{target:?} is neither a level nor a target of Verisim's").into());
        }
    }
    Ok(targets)
}

impl Write for LogLines {
    /// The subscriber writes each record with one call.
    fn write(&mut self, record: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(record);
        Screen::errors().line(PLAIN, text.trim_end_matches('\n'));
        Ok(record.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
