//! Loads a YAML file that a person wrote, or says on which line it is wrong and how to mend it.
//!
//! Policies, goals, firewall files and etcd's configuration all come through here, so they may be saved in the
//! same ways, and a mistake gets the same words in each.

use serde::de::DeserializeOwned;
use serde_saphyr::{Error, Options, UserMessageFormatter};

use crate::printable;

/// How alike a typed word and a known one must be for a suggestion, from 0 to 1.
const LIKENESS_MIN: f64 = 0.8;

/// What differs between kinds of file.
#[derive(Debug)]
pub struct Format {
    /// Larger files are refused unread. A whole number of MiB.
    pub bytes_max: usize,
    /// The remedy for a larger file.
    pub if_too_large: &'static str,
    /// The parser's limits, and how it reads plain values.
    pub options: Options,
    /// Whether a message may repeat the line at fault. It must not if a line could hold a password.
    pub may_show_lines: bool,
}

/// What the parser refused, for a format's own remedy.
#[derive(Clone, Copy, Debug)]
pub struct Mistake<'a> {
    /// The parser's words.
    pub message: &'a str,
    /// The line at fault.
    pub line: &'a str,
}

/// Why a file cannot be loaded.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct LoadError {
    /// The line at fault, from 1.
    pub line: u64,
    /// The cause and the remedy, safe to print.
    pub problem: String,
}

impl Format {
    /// A format with the parser's own options, whose lines may be shown.
    pub fn new(bytes_max: usize, if_too_large: &'static str) -> Self {
        Self {
            bytes_max,
            if_too_large,
            options: Options::default(),
            may_show_lines: true,
        }
    }

    /// Parses UTF-8, or UTF-16 with a byte order mark. An empty file gives `None`.
    ///
    /// `remedy` is asked about a mistake that is none of the usual slips.
    ///
    /// # Errors
    /// If the file is too large, is not text, or does not have the shape of `T`.
    pub fn load<'r, T: DeserializeOwned>(
        self,
        bytes: &[u8],
        remedy: impl FnOnce(Mistake<'_>) -> &'r str,
    ) -> Result<Option<T>, LoadError> {
        if bytes.len() > self.bytes_max {
            let mebibytes = self.bytes_max >> 20;
            return Err(LoadError {
                line: 1,
                problem: format!("the file is over {mebibytes} MiB; {}", self.if_too_large),
            });
        }
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
        if is_malformed || text.contains('\0') {
            return Err(not_text(&text));
        }
        let error = match serde_saphyr::from_str_with_options(&text, self.options) {
            Ok(document) => return Ok(document),
            Err(error) => error,
        };
        let error = error.without_snippet();
        let line_number = error.location().map_or(1, |place| place.line().max(1));
        let line = text
            .lines()
            .nth(line_number as usize - 1)
            .unwrap_or_default();

        let rendered = error.render_with_formatter(&UserMessageFormatter);
        let message = rendered.split(" at line ").next().unwrap_or_default();
        let problem = if let Error::SerdeUnknownField {
            field, expected, ..
        } = error
        {
            unknown_key(field, expected)
        } else {
            let remedy = usual_remedy(error, line, &text)
                .unwrap_or_else(|| remedy(Mistake { message, line }));
            if self.may_show_lines {
                format!("{message:.200}, in `{:.80}`; {remedy}", line.trim())
            } else {
                format!("{message:.200}; {remedy}")
            }
        };
        Err(LoadError {
            line: line_number,
            problem: printable(&problem).into_owned(),
        })
    }
}

/// The remedy for a word that is none of the `known` ones, if it looks like a slip.
pub fn remedy_for_word(typed: &str, known: &[&str]) -> Option<String> {
    if typed.contains('\u{a0}') {
        return Some("it has a no-break space; type an ordinary one".into());
    }
    let plain: String = typed.trim().to_lowercase().chars().take(80).collect();
    let likeness = |word: &str| strsim::jaro_winkler(&plain, word);
    let closest = known
        .iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    (likeness(closest) > LIKENESS_MIN).then(|| format!("did you mean `{closest}`?"))
}

fn unknown_key(key: &str, known: &[&str]) -> String {
    match remedy_for_word(key, known) {
        Some(remedy) => format!("unknown key {key:.80?}; {remedy}"),
        None => format!(
            "unknown key {key:.80?}; the keys here are {}",
            known.join(", ")
        ),
    }
}

fn not_text(decoded: &str) -> LoadError {
    let mut before = decoded.split(['\0', char::REPLACEMENT_CHARACTER]);
    let line_ends = before.next().unwrap_or_default().matches('\n');
    LoadError {
        line: 1 + line_ends.count() as u64,
        problem: "the text is not UTF-8; save the file as UTF-8".into(),
    }
}

/// The remedy for a slip that people make in any YAML file, often by pasting from a web page.
fn usual_remedy(error: &Error, line: &str, text: &str) -> Option<&'static str> {
    let indentation = &line[..line.len() - line.trim_start().len()];
    let mut quoted = line.split(['"', '\'']).skip(1).step_by(2);
    let has_quoted_number = quoted.any(|value| value.parse::<f64>().is_ok());
    if line.contains('\u{a0}') {
        Some("it has a no-break space; type an ordinary one")
    } else if indentation.contains('\t') {
        Some("indent with spaces, not tabs")
    } else if text.lines().any(|line| line.starts_with("```")) {
        Some("remove the Markdown fence")
    } else if has_quoted_number
        && matches!(
            error,
            Error::InvalidScalar { .. } | Error::SerdeInvalidType { .. }
        )
    {
        Some("write numbers without quotes")
    } else if (line.contains("[*") || line.contains(" *"))
        && matches!(
            error,
            Error::UnknownAnchor { .. } | Error::ExternalMessage { .. }
        )
    {
        Some("put text that starts with `*` in quotes")
    } else if text.contains(":\u{a0}") {
        Some("the file has a no-break space after a colon; type an ordinary one")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Document {
        names: Vec<String>,
        count: u8,
    }

    const CLEAN: &str = "# mine\nnames:\n  - é\ncount: 2\n";

    fn format() -> Format {
        Format::new(1 << 20, "split it")
    }

    fn load(format: Format, bytes: &[u8]) -> Result<Option<Document>, String> {
        let loaded = format.load(bytes, |_| "the format's own remedy");
        loaded.map_err(|error| error.to_string())
    }

    fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(unit).collect()
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let marked = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
        for bytes in [
            CLEAN.into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            marked.into_bytes(),
        ] {
            let expected = Document {
                names: vec!["é".into()],
                count: 2,
            };
            assert_eq!(load(format(), &bytes), Ok(Some(expected)));
        }
        assert_eq!(load(format(), b"\xef\xbb\xbf# nothing yet\n"), Ok(None));
    }

    #[test]
    fn bytes_that_are_not_text_are_refused_with_their_line() {
        let unmarked = utf16(CLEAN, u16::to_le_bytes);
        for (bytes, line) in [
            (&b"count: 2\nnames: [\xe9]"[..], 2),
            (b"count: 2\n\n\0names:", 3),
            (&unmarked, 1),
        ] {
            let expected = format!("line {line}: the text is not UTF-8; save the file as UTF-8");
            assert_eq!(load(format(), bytes), Err(expected));
        }
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_remedy() {
        for (text, start, end) in [
            (
                "count: 2\nname: []",
                "line 2: unknown key",
                "did you mean `names`?",
            ),
            (
                "size: 2",
                "line 1: unknown key",
                "the keys here are names, count",
            ),
            (
                "names: []\ncount: '2'",
                "line 2: ",
                "`count: '2'`; write numbers without quotes",
            ),
            ("names:\n\t- a", "line 2: ", "indent with spaces, not tabs"),
            ("names:\u{a0}[]\ncount: 2", "line ", "type an ordinary one"),
            (
                "```yaml\ncount: 2\n```",
                "line 1: ",
                "remove the Markdown fence",
            ),
            ("names: [*.py]", "line 1: ", "starts with `*` in quotes"),
            ("names: ['1'", "line 1: ", "the format's own remedy"),
            (
                "names: a\u{202e}",
                "line 1: ",
                "`names: a\\u{202e}`; the format's own remedy",
            ),
            (
                &"#".repeat((1 << 20) + 1),
                "line 1: ",
                "over 1 MiB; split it",
            ),
        ] {
            let message = load(format(), text.as_bytes()).unwrap_err();
            assert!(
                message.starts_with(start) && message.ends_with(end),
                "{text:.40}: {message}"
            );
        }
    }

    #[test]
    fn a_line_that_may_hold_a_password_is_not_repeated() {
        let discreet = Format {
            may_show_lines: false,
            ..format()
        };
        let message = load(discreet, b"names: me:hunter2").unwrap_err();
        assert!(!message.contains("hunter2"), "{message}");
    }
}
