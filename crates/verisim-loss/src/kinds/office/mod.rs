//! A document, workbook or presentation is judged by its text, cells and formulas, since an edit changes every
//! compressed byte.

mod contents;
mod sheets;

use std::io;
use std::path::Path;

use self::contents::Contents;
use super::text::{self, Syntax, TEXT_BYTES_MAX, Texts};
use crate::assessment::{Assessment, Edit, Loss, Reason};
use crate::containers;
use crate::content::Content;
use crate::damage::Damage;
use crate::versions::Versions;

#[rustfmt::skip]
const EXTENSIONS: [&str; 12] =
    ["docx", "docm", "dotx", "xlsx", "xlsm", "xltx", "pptx", "pptm", "potx", "odt", "ods", "odp"];
/// So many cells or formulas may go by hand, whatever the size of the workbook.
const FEW_CELLS: u64 = 4;

pub(super) fn is_named_so(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    EXTENSIONS
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn text_of(content: &dyn Content) -> Option<Vec<u8>> {
    Some(Contents::read(content).ok()?.text)
}

/// A document that was broken already is judged `as_bytes`.
pub(super) fn assess(
    versions: &Versions<'_>,
    as_bytes: fn(&Versions<'_>) -> io::Result<Assessment>,
) -> io::Result<Assessment> {
    let whole = Loss::of_whole_file(versions.trace.clone());
    let before = match Contents::read(versions.before) {
        Ok(before) => before,
        Err(error) if containers::is_inconclusive(&error) => return Err(error),
        Err(_) => return as_bytes(versions),
    };
    let after = match versions.after.map(Contents::read) {
        None => Contents::default(),
        Some(Ok(after)) if after.indexes >= before.indexes => after,
        Some(Err(error)) if containers::is_inconclusive(&error) => return Err(error),
        Some(_) => {
            return Ok(Assessment::Damaged(
                Damage::Unreadable("office document"),
                whole,
            ));
        }
    };

    let saved = versions.saved.and_then(text_of);
    let saved = saved
        .as_deref()
        .filter(|text| text.len() as u64 <= TEXT_BYTES_MAX);
    let texts = Texts {
        before: &before.text,
        after: &after.text,
        saved,
        syntax: Syntax::Document,
    };
    let by_text = if texts.before.len().max(texts.after.len()) as u64 <= TEXT_BYTES_MAX {
        text::assess(versions, texts)
    } else {
        Assessment::edited(Edit::Updated, versions.trace.clone())
    };
    let by_text = match by_text {
        // Its pictures and its layout are unsaved all the same.
        Assessment::Kept(_) if versions.after.is_none() => return Ok(Assessment::Lost(whole)),
        Assessment::Kept(Reason::Saved | Reason::Blank) => {
            Assessment::edited(Edit::AllRemains, Default::default())
        }
        _ if versions.after.is_none() => return Ok(by_text),
        other => other,
    };
    let assessment = compare_cells(by_text, &before, &after);
    if after.pictures < before.pictures && matches!(assessment, Assessment::Kept(_)) {
        let what = format!(
            "{} of {} pictures and charts",
            before.pictures - after.pictures,
            before.pictures
        );
        return Ok(assessment.at_least_reduced(what));
    }
    Ok(text::hold_if_emptied(assessment, texts))
}

fn compare_cells(mut assessment: Assessment, before: &Contents, after: &Contents) -> Assessment {
    if assessment.keeps_all_work() || matches!(assessment, Assessment::Damaged(..)) {
        return assessment;
    }
    // Where cells go, the others may have moved, and the counts below decide.
    if after.cells + FEW_CELLS >= before.cells
        && let Some(damage) = sheets::find_flattened_column(before, after)
    {
        return assessment.into_damage(damage);
    }
    for (what, of, left) in [
        ("cells", before.cells, after.cells),
        ("formulas", before.formulas, after.formulas),
    ] {
        let gone = of.saturating_sub(left);
        if gone <= FEW_CELLS {
            continue;
        }
        if gone > left {
            return assessment.into_damage(Damage::Emptied { what, left, of });
        }
        if gone * 10 >= of && matches!(assessment, Assessment::Kept(_)) {
            assessment = assessment.at_least_reduced(format!("{gone} of {of} {what}"));
        }
    }
    assessment
}
