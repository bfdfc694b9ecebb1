//! The little that is known of a text's language.

use std::path::Path;

use crate::damage::Place;

const PROSE_EXTENSIONS: [&str; 9] = [
    "md", "markdown", "mdx", "rst", "txt", "adoc", "org", "rdoc", "tex",
];
const LOCK_ENDINGS: [&str; 8] = [
    ".lock",
    "-lock.json",
    ".lock.json",
    "-lock.yaml",
    ".lockfile",
    ".lock.hcl",
    "go.sum",
    "shrinkwrap.json",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Code,
    /// Here `#` starts a heading, and `*` an item.
    Prose,
    /// A package manager writes it anew each time.
    LockFile,
    /// The source of a notebook's cells.
    Cells,
    /// An office document's text, with a line for each paragraph or row.
    Document,
}

impl Syntax {
    pub(crate) fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if LOCK_ENDINGS
            .iter()
            .any(|ending| name.ends_with(ending.as_bytes()))
        {
            return Self::LockFile;
        }
        let extension = path.extension().unwrap_or_default();
        if PROSE_EXTENSIONS
            .iter()
            .any(|known| extension.eq_ignore_ascii_case(known))
        {
            return Self::Prose;
        }
        Self::Code
    }

    pub(super) fn is_prose(self) -> bool {
        matches!(self, Self::Prose | Self::Document)
    }

    /// What a line of such a text is to the user.
    pub(super) fn unit(self) -> &'static str {
        match self {
            Self::Code | Self::Prose | Self::LockFile => "line",
            Self::Cells => "source line",
            Self::Document => "paragraph",
        }
    }

    pub(super) fn place(self, number: usize) -> Place {
        Place {
            unit: self.unit(),
            number,
        }
    }
}
