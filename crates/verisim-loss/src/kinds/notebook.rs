//! A Jupyter notebook is judged by what was typed into its cells, which a single picture would outweigh.

use std::io;
use std::path::Path;

use serde::Deserialize;

use super::comparison::{Comparison, sampling};
use super::kind::Kind;
use crate::assessment::{Assessment, Edit};
use crate::content::{self, Content};
use crate::likeness::{Fingerprint, Sampling};
use crate::versions::Versions;

/// A larger notebook is compared as the text that it is.
const PARSED_BYTES_MAX: u64 = 256 << 20;

pub(super) struct Notebook;

impl Kind for Notebook {
    /// Answers only if both sides are sound notebooks.
    fn assess(&self, versions: &Versions<'_>) -> io::Result<Option<Assessment>> {
        if !is_named_so(versions.path) {
            return Ok(None);
        }
        let Some(after) = versions.after.and_then(Parsed::read) else {
            return Ok(None);
        };
        let Some(before) = Parsed::read(versions.before) else {
            return Ok(None);
        };

        let sampling = sampling(versions);
        let saved = match versions.saved {
            Some(saved) => Some(fingerprint_of_saved(saved, sampling)?),
            None => None,
        };
        let comparison = Comparison::new(
            before.fingerprint(sampling),
            Some(after.fingerprint(sampling)),
            saved,
        );
        let rewrite_test = |comparison: &Comparison| {
            let is_rewritten = comparison.has_successors(&before.source, &after.source);
            is_rewritten.then_some(Edit::Rewritten)
        };
        let trace = versions.trace.clone();
        Ok(Some(comparison.assess(
            trace,
            versions.arrival,
            &rewrite_test,
        )))
    }

    fn embedded_text(&self, path: &Path, content: &dyn Content) -> Option<Vec<u8>> {
        if !is_named_so(path) {
            return None;
        }
        Some(Parsed::read(content)?.source)
    }
}

fn is_named_so(path: &Path) -> bool {
    path.extension() == Some("ipynb".as_ref())
}

fn fingerprint_of_saved(saved: &dyn Content, sampling: Sampling) -> io::Result<Fingerprint> {
    match Parsed::read(saved) {
        Some(notebook) => Ok(notebook.fingerprint(sampling)),
        None => Fingerprint::read(content::stream(saved), sampling.selector()),
    }
}

struct Parsed {
    file: Vec<u8>,
    /// The text of all cells.
    source: Vec<u8>,
}

impl Parsed {
    fn read(content: &dyn Content) -> Option<Self> {
        let file = content::read_all(content, PARSED_BYTES_MAX)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&file);
        let document: Document = serde_json::from_str(&text).ok()?;
        let cells: Vec<String> = document.cells.into_iter().map(Cell::into_text).collect();
        let source = cells.join("\n").into_bytes();
        Some(Self { file, source })
    }

    /// Outputs count only for whether this is the very version that is saved.
    fn fingerprint(&self, sampling: Sampling) -> Fingerprint {
        let with_outputs = Fingerprint::of(&self.file, |_| false);
        Fingerprint::of(&self.source, sampling.selector()).with_layout_of(&with_outputs)
    }
}

#[derive(Deserialize)]
struct Document {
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

impl Cell {
    fn into_text(self) -> String {
        match self.source {
            Source::Text(text) => text,
            Source::Lines(lines) => lines.concat(),
        }
    }
}
