//! Writes to the terminal so that an agent's text stays text.

use std::env;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use serde_json::json;
use verisim_runtime::printable;

use super::pager::Pager;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const MARKER: Style = AnsiColor::Cyan.on_default();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const PLAIN: Style = Style::new();

/// Longer lists end in a count; `show` and `--json` have everything.
const LISTED_MAX: usize = 10;

/// One output stream. A reader that has gone away, as with `| head`, is no error.
pub(crate) struct Screen<'a> {
    stream: BufWriter<Box<dyn Write + 'a>>,
    coloured: bool,
}

impl Screen<'_> {
    pub(crate) fn output() -> Self {
        Self::on(io::stdout())
    }

    pub(crate) fn errors() -> Self {
        Self::on(io::stderr())
    }

    /// What `draw` writes, as plain text for an agent.
    pub(crate) fn capture(draw: impl FnOnce(&mut Screen<'_>)) -> String {
        let mut bytes = Vec::new();
        draw(&mut Screen {
            stream: BufWriter::new(Box::new(&mut bytes)),
            coloured: false,
        });
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Standard output, through the user's pager if it is a terminal.
    pub(crate) fn paged() -> Self {
        let mut screen = Self::output();
        if io::stdout().is_terminal()
            && let Some(pager) = Pager::start()
        {
            screen.stream = BufWriter::new(Box::new(pager));
        }
        screen
    }

    fn on(stream: impl Write + IsTerminal + 'static) -> Self {
        let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
        let coloured = !is_set("NO_COLOR") && (stream.is_terminal() || is_set("CLICOLOR_FORCE"));
        Self {
            stream: BufWriter::new(Box::new(stream)),
            coloured,
        }
    }

    /// Adds text to the current line. Nothing in it can end the line, move the cursor or change colours.
    pub(crate) fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let style = if self.coloured { style } else { PLAIN };
        let text = text.to_string();
        let _ = write!(self.stream, "{style}{}{style:#}", printable(&text));
        self
    }

    /// Adds text to the current line, and ends that.
    pub(crate) fn line(&mut self, style: Style, text: impl Display) {
        self.put(style, text);
        let _ = writeln!(self.stream);
    }

    /// One item to a line. A long list ends in a count of the rest.
    pub(crate) fn list(&mut self, items: &[impl Display], indent: &str) {
        for item in items.iter().take(LISTED_MAX) {
            self.put(PLAIN, indent).line(PLAIN, item);
        }
        if items.len() > LISTED_MAX {
            let rest = items.len() - LISTED_MAX;
            self.line(PLAIN, format!("{indent}and {rest} more"));
        }
    }

    pub(crate) fn warning(&mut self, text: impl Display) {
        self.put(WARNING, "warning ").line(PLAIN, text);
    }

    /// Verisim's own messages may have several lines; the paths in them are already quoted.
    pub(crate) fn failure(&mut self, message: &str) {
        self.put(BAD, "verisim: ");
        for line in message.lines() {
            self.line(PLAIN, line);
        }
    }
}

pub(crate) fn print_json(value: &impl Serialize) {
    let mut stream = BufWriter::new(io::stdout().lock());
    let _ = serde_json::to_writer(&mut stream, value);
    let _ = writeln!(stream);
}

pub(crate) fn print_json_failure(message: &str) {
    print_json(&json!({"error": message, "committed": false}));
}

pub(crate) fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
