//! What a text holds anywhere, as a flat list.
//!
//! The tree leaves out what the locator does not follow, such as functions, `[[ … ]]` and `${a:-…}`. The
//! outline is noted while the text is read, so it covers those too.

use std::ops::Range;

/// A simple command as it is written: quotes are removed, and nothing is expanded.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WrittenCommand {
    /// Its assignments, name and arguments. An expansion stays in its word, as in `$(pwd)/run.sh`.
    pub words: Vec<String>,
    /// The files that it is given with `<`.
    pub inputs: Vec<String>,
    /// The files that it writes with `>` or `>>`.
    pub outputs: Vec<String>,
}

#[derive(Debug, Default)]
pub(crate) struct Outline {
    /// The commands of a substitution come before the command that holds it.
    pub(crate) commands: Vec<WrittenCommand>,
    /// The parameters that are expanded, such as `HOME` and `!`.
    pub(crate) parameters: Vec<String>,
    /// The bodies of here-documents that are closed.
    pub(crate) bodies: Vec<Range<usize>>,
    /// Whether bash may find a here-document that is not among `bodies`.
    pub(crate) may_lack_bodies: bool,
    pub(crate) quoted_scripts: Vec<QuotedScript>,
    pub(crate) has_job: bool,
    pub(crate) has_function: bool,
    /// Whether it has `[[ … ]]` or arithmetic, which read variables without a `$`.
    pub(crate) has_expression: bool,
}

/// A word of several lines with `<<` in quotes. It may be a script for another shell, as after `bash -c`.
#[derive(Debug)]
pub(crate) struct QuotedScript {
    pub(crate) span: Range<usize>,
    /// Without its quotes, and with `_` for each expansion.
    pub(crate) text: String,
}

impl Outline {
    /// Adds the outline of a part of the text that starts at `offset`.
    pub(super) fn append(&mut self, part: Self, offset: usize) {
        let moved = |span: Range<usize>| span.start + offset..span.end + offset;
        self.commands.extend(part.commands);
        self.parameters.extend(part.parameters);
        self.bodies.extend(part.bodies.into_iter().map(moved));
        for script in part.quoted_scripts {
            self.quoted_scripts.push(QuotedScript {
                span: moved(script.span),
                text: script.text,
            });
        }
        self.may_lack_bodies |= part.may_lack_bodies;
        self.has_job |= part.has_job;
        self.has_function |= part.has_function;
        self.has_expression |= part.has_expression;
    }

    /// Notes what an arithmetic expression may read. There a name needs no `$`.
    pub(crate) fn note_arithmetic(&mut self, expression: &str) {
        self.has_expression = true;
        let words =
            expression.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        let names = words.filter(|word| super::is_name(word));
        self.parameters.extend(names.map(String::from));
        for special in ["$$", "$!"] {
            if expression.contains(special) {
                self.parameters.push(special[1..].into());
            }
        }
        // Substitutions in arithmetic are not read, and a shift needs no second line.
        if expression.contains("<<") && expression.contains('\n') && expression.contains(['$', '`'])
        {
            self.may_lack_bodies = true;
        }
    }
}
