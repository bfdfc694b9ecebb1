//! The options with which each runner stops at its first failure, and runs only some tests.
//!
//! They go into the command's text, since a variable would reach the tests' own processes too.

use verisim_shell::quote;

use crate::text::among;

/// A command that has one of these chooses its tests itself.
const CHOOSING: &str = "-k -run -t -g --grep --testNamePattern --test-name-pattern";
/// A runner's name is a command after one of these, and otherwise an argument.
const BEFORE_A_COMMAND: &str = "&& -m run exec npx";

#[derive(Clone, Copy)]
enum Runner {
    Pytest,
    Unittest,
    Go,
    Node,
    Jest,
    Vitest,
    Mocha,
}

/// A command that calls one runner once.
pub(super) struct Options<'a> {
    command: &'a str,
    runner: Runner,
    /// The end of the command, before which options go.
    rest: &'a str,
}

impl<'a> Options<'a> {
    pub(super) fn of(command: &'a str) -> Option<Self> {
        let words: Vec<&str> = command.split(' ').collect();
        let mut found = Vec::new();
        let mut end = 0;
        for (at, word) in words.iter().enumerate() {
            end += word.len() + usize::from(at > 0);
            if let Some(runner) = Runner::ending(&words[..=at]) {
                found.push((runner, &command[end..]));
            }
        }
        let [(runner, rest)] = found[..] else {
            return None;
        };
        // Within quotes, the names of tests would be read by one more shell.
        let is_quoted = command.strip_suffix(rest)?.contains(['"', '\'', '`']);
        (!is_quoted).then_some(Self {
            command,
            runner,
            rest,
        })
    }

    /// `script` ends in the command.
    pub(super) fn add_stop(&self, script: &mut String) {
        script.insert_str(script.len() - self.rest.len(), self.runner.stop());
    }

    pub(super) fn running_only(&self, names: &[String]) -> Option<String> {
        let mut words = self.command.split([' ', '=']);
        if names.is_empty() || words.any(|word| among(word, CHOOSING)) {
            return None;
        }
        let start = self.command.strip_suffix(self.rest)?;
        let (stop, choice) = (self.runner.stop(), self.runner.choice(names));
        Some(format!("{start}{stop} {choice}{}", self.rest))
    }
}

impl Runner {
    /// The runner whose options may follow `words`.
    fn ending(words: &[&str]) -> Option<Self> {
        let is_called = |before: &[&str]| {
            before.last().is_none_or(|word| {
                among(word, BEFORE_A_COMMAND) || word.ends_with(';') || is_assignment(word)
            })
        };
        match words {
            [before @ .., "pytest"] if is_called(before) => Some(Self::Pytest),
            [.., "-m", "unittest", "discover"] => Some(Self::Unittest),
            [before @ .., "go", "test"] if is_called(before) => Some(Self::Go),
            [before @ .., "node", "--test"] if is_called(before) => Some(Self::Node),
            [before @ .., "mocha"] if is_called(before) => Some(Self::Mocha),
            // These two are called through npm, and known by the options of their reports.
            [.., "--json", report] if report.starts_with("--outputFile=") && is_plain(report) => {
                Some(Self::Jest)
            }
            [.., report] if report.starts_with("--outputFile.junit=") && is_plain(report) => {
                Some(Self::Vitest)
            }
            _ => None,
        }
    }

    fn stop(self) -> &'static str {
        match self {
            Self::Pytest => " -x",
            Self::Unittest => " -f",
            Self::Go => " -failfast",
            Self::Mocha => " --bail",
            // Node has no such option, Jest writes no report after its own, and Vitest refuses a second.
            Self::Node | Self::Jest | Self::Vitest => "",
        }
    }

    fn choice(self, names: &[String]) -> String {
        let escaped: Vec<String> = names.iter().map(|name| as_pattern(name)).collect();
        let any = escaped.join("|");
        match self {
            Self::Pytest => format!("-k {}", quote(&names.join(" or "))),
            Self::Unittest => {
                let options = names
                    .iter()
                    .map(|name| format!("-k {}", quote(&format!("*.{name}"))));
                options.collect::<Vec<_>>().join(" ")
            }
            Self::Go => format!("-run {}", quote(&format!("^({any})$"))),
            Self::Node => quote(&format!("--test-name-pattern=({any})$")),
            Self::Jest | Self::Vitest => format!("-t {}", quote(&format!("({any})$"))),
            Self::Mocha => format!("--grep {}", quote(&format!("({any})$"))),
        }
    }
}

fn is_assignment(word: &str) -> bool {
    word.contains('=') && !word.starts_with('-')
}

/// Whether the shell ends the word at the next blank, and nothing else there.
fn is_plain(word: &str) -> bool {
    !word.contains([';', '&', '|', '\n', '"', '\'', ')'])
}

/// A regular expression that matches `name` in any runner's dialect.
fn as_pattern(name: &str) -> String {
    let is_literal = |sign: char| sign.is_alphanumeric() || sign == '_' || sign == ' ';
    name.replace(|sign| !is_literal(sign), ".")
}
