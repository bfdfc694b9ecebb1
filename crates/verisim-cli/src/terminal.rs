//! Writes to the terminal so that an agent's text stays text.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::rc::Rc;

use anstyle::{AnsiColor, Style};
use serde::Serialize;
use verisim_runtime::printable;

pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default();
pub(crate) const MARKER: Style = AnsiColor::Cyan.on_default();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const PLAIN: Style = Style::new();

/// One output stream. A reader that has gone away, as with `| head`, is no error.
pub(crate) struct Screen {
    stream: BufWriter<Box<dyn Write>>,
    coloured: bool,
}

struct Kept(Rc<RefCell<Vec<u8>>>);

impl Write for Kept {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Screen {
    pub(crate) fn output() -> Self {
        Self::new(io::stdout().is_terminal(), Box::new(io::stdout()))
    }

    pub(crate) fn errors() -> Self {
        Self::new(io::stderr().is_terminal(), Box::new(io::stderr()))
    }

    /// What `draw` writes, as plain text for an agent.
    pub(crate) fn text(draw: impl FnOnce(&mut Self)) -> String {
        let kept = Rc::new(RefCell::new(Vec::new()));
        draw(&mut Self {
            stream: BufWriter::new(Box::new(Kept(kept.clone()))),
            coloured: false,
        });
        String::from_utf8_lossy(&kept.take()).into()
    }

    fn new(is_terminal: bool, stream: Box<dyn Write>) -> Self {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        Self {
            stream: BufWriter::new(stream),
            coloured: !is_set("NO_COLOR") && (is_terminal || is_set("CLICOLOR_FORCE")),
        }
    }

    /// Adds text to the current line. Nothing in it can end the line, move the cursor or change colours.
    pub(crate) fn put(&mut self, style: Style, text: impl Display) -> &mut Self {
        let style = if self.coloured { style } else { PLAIN };
        let _ = write!(
            self.stream,
            "{style}{}{style:#}",
            printable(&text.to_string())
        );
        self
    }

    pub(crate) fn line(&mut self, style: Style, text: impl Display) {
        let _ = writeln!(self.put(style, text).stream);
    }

    /// Verisim's own messages may have several lines; the paths in them are already quoted.
    pub(crate) fn failure(&mut self, message: &str) {
        self.put(BAD, "verisim: ");
        message.lines().for_each(|line| self.line(PLAIN, line));
    }
}

pub(crate) fn print_json(value: &impl Serialize) {
    let mut stream = BufWriter::new(io::stdout().lock());
    let _ = serde_json::to_writer(&mut stream, value);
    let _ = writeln!(stream);
}

pub(crate) fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}
