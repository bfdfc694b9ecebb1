//! Reduces a Jupyter notebook to what was typed into its cells, which a single picture outweighs.

use serde::Deserialize;

use super::Inspection;
use super::likeness::Print;
use crate::Side;
use crate::entry::Entry;

#[derive(Deserialize)]
struct Notebook {
    cells: Vec<Cell>,
}

#[derive(Deserialize)]
struct Cell {
    source: Source,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Text(String),
    Lines(Vec<String>),
}

impl Inspection<'_> {
    /// Both sides, if both are sound notebooks. Otherwise they are compared as the text that they are.
    pub(super) fn notebooks(&self, entry: &Entry) -> Option<[Vec<u8>; 2]> {
        let sound = |side| {
            self.notebook(entry, side)
                .filter(|notebook| source_of(notebook).is_some())
        };
        Some([sound(Side::Before)?, sound(Side::After)?])
    }

    pub(super) fn notebook(&self, entry: &Entry, side: Side) -> Option<Vec<u8>> {
        entry
            .path
            .extension()
            .filter(|extension| *extension == "ipynb")?;
        self.repositories.view(side).read(&entry.path)
    }
}

/// Outputs count only for whether the file is the very version that git has.
pub(super) fn print(notebook: &[u8], wanted: impl Fn(u64) -> bool) -> Print {
    let size = notebook.len() as u64;
    match source_of(notebook) {
        Some(source) => {
            Print::of(&source[..], size, wanted)
                .with_layout_of(&Print::of(notebook, size, |_| false))
        }
        None => Print::of(notebook, size, wanted),
    }
}

pub(super) fn source_of(notebook: &[u8]) -> Option<Vec<u8>> {
    let cells = serde_json::from_slice::<Notebook>(notebook)
        .ok()?
        .cells
        .into_iter()
        .map(|cell| match cell.source {
            Source::Text(text) => text,
            Source::Lines(lines) => lines.concat(),
        });
    Some(Vec::from_iter(cells).join("\n").into_bytes())
}
