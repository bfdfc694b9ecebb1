//! A Jupyter notebook is judged by what was typed into its cells, which a single picture would outweigh.

use std::io;
use std::path::Path;

use serde::Deserialize;

use super::text::{self, Syntax, TEXT_BYTES_MAX, Texts};
use crate::assessment::{Assessment, Edit, Reason};
use crate::content::{self, COMPARED_BYTES_MAX, Content};
use crate::versions::Versions;

pub(super) fn is_named_so(path: &Path) -> bool {
    path.extension() == Some("ipynb".as_ref())
}

/// Unless both sides are sound notebooks, it is judged `as_text`.
pub(super) fn assess(
    versions: &Versions<'_>,
    as_text: fn(&Versions<'_>) -> io::Result<Assessment>,
) -> io::Result<Assessment> {
    let (Some(before), Some(new_file)) = (source_of(versions.before), versions.after) else {
        return as_text(versions);
    };
    let Some(after) = source_of(new_file) else {
        // The trace is of the source, which the file's own lines would not match.
        let file = Versions {
            trace: Default::default(),
            ..versions.clone()
        };
        return Ok(match as_text(&file)? {
            Assessment::Kept(_) => {
                let edit = Assessment::edited(Edit::Revised, versions.trace.clone());
                edit.at_least_reduced("it no longer opens as a notebook".into())
            }
            Assessment::Reduced(what, _) => {
                Assessment::edited(Edit::Revised, versions.trace.clone()).at_least_reduced(what)
            }
            graver => graver,
        });
    };

    let saved = versions.saved.and_then(source_of);
    let texts = Texts {
        before: &before,
        after: &after,
        saved: saved.as_deref(),
        syntax: Syntax::Cells,
    };
    Ok(match text::assess(versions, texts) {
        // Its outputs are unsaved all the same.
        Assessment::Kept(Reason::Saved | Reason::Blank) => {
            Assessment::edited(Edit::AllRemains, Default::default())
        }
        assessment => text::hold_if_emptied(assessment, texts),
    })
}

/// The text of all cells. `None` if it is no sound notebook, or has too much of that.
pub(super) fn source_of(content: &dyn Content) -> Option<Vec<u8>> {
    let file = content::read_all(content, COMPARED_BYTES_MAX)?;
    let (text, ..) = encoding_rs::UTF_8.decode(&file);
    let document: Document = serde_json::from_str(&text).ok()?;
    let mut source = String::new();
    for cell in document.cells {
        match cell.source {
            Source::Text(text) => source += &text,
            Source::Lines(lines) => source.extend(lines),
        }
        source.push('\n');
    }
    (source.len() as u64 <= TEXT_BYTES_MAX).then(|| source.into_bytes())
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
