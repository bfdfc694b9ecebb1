//! Rows and columns, in CSV and JSON files. A database's are compared by the same [`columns`].

pub(super) mod columns;
mod delimited;
mod json;
mod profile;
pub(super) mod table;

use std::io;
use std::path::Path;

use self::columns::{Pair, Verdict};
use self::delimited::Delimited;
use self::json::Json;
use self::table::{Leaves, Records, vocabulary, whole_vocabulary};
use crate::assessment::{Assessment, Loss, Reason};
use crate::content::Content;
use crate::damage::Damage;
use crate::likeness::Vocabulary;
use crate::versions::Versions;

/// So many rows may come or go by hand, whatever the table's size.
pub(super) const FEW_ROWS: u64 = 3;
/// Fewer values may go from a file of settings by hand.
const LEAVES_MIN: u64 = 10;

/// Looks at the records of a text that has been assessed by its lines. A line's edit may still take a column.
pub(super) fn refine(by_lines: Assessment, versions: &Versions<'_>) -> io::Result<Assessment> {
    let is_decided = matches!(
        by_lines,
        Assessment::Damaged(..) | Assessment::Kept(Reason::Saved)
    );
    if is_decided || by_lines.keeps_all_work() {
        return Ok(by_lines);
    }
    let Some(before) = read(versions.path, versions.before)? else {
        return Ok(by_lines);
    };
    let after = match versions.after {
        Some(after) => read(versions.path, after)?,
        None => None,
    };
    let Some(after) = after else {
        return Ok(match by_lines {
            Assessment::Lost(loss) => {
                Assessment::Lost(loss.with_values(whole_vocabulary(&*before)))
            }
            other => other,
        });
    };

    // Records that are nested or named otherwise are still there, if the file is still about as long.
    let may_be_rearranged = versions.after.map_or(0, Content::size) * 2 > versions.before.size();
    let mut pairs = Vec::new();
    for (index, table) in before.tables().iter().enumerate() {
        if !table.name.is_empty() && table.rows < json::NESTED_ROWS_MIN as u64 {
            continue;
        }
        let successor = after
            .tables()
            .iter()
            .position(|other| other.name == table.name);
        let left = successor.map_or(0, |successor| after.tables()[successor].rows);
        let is_emptied = left * 2 < table.rows && left + FEW_ROWS < table.rows;
        if is_emptied && (successor.is_some() || !may_be_rearranged) {
            let damage = Damage::Emptied {
                what: "rows",
                left,
                of: table.rows,
            };
            return Ok(with_values(
                by_lines.into_damage(damage),
                vocabulary(&*before, index, None),
            ));
        }
        pairs.extend(successor.map(|after| Pair {
            before: index,
            after,
        }));
    }

    let mut trace = by_lines.trace();
    let verdict = columns::compare(&*before, &*after, &pairs, &mut trace.own_columns);
    let by_lines = by_lines.with_trace(trace.clone());
    Ok(match verdict {
        Verdict::Kept => compare_leaves(by_lines, before.leaves(), after.leaves(), &pairs),
        Verdict::Changed(what) | Verdict::OtherData { what, .. } => by_lines.at_least_reduced(what),
        Verdict::Damaged { damage, values, .. } => {
            Assessment::Damaged(damage, Loss::of_whole_file(trace).with_values(values))
        }
    })
}

/// Values that are in no column, such as the texts of a translation, are only counted.
fn compare_leaves(
    by_lines: Assessment,
    before: Leaves,
    after: Leaves,
    tables: &[Pair],
) -> Assessment {
    let (of, left) = (before.filled, after.filled);
    let gone = of.saturating_sub(left);
    let blanked = after.blank.saturating_sub(before.blank).min(gone);
    if blanked >= LEAVES_MIN && blanked * 2 > of {
        return by_lines.into_damage(Damage::Emptied {
            what: "values",
            left,
            of,
        });
    }
    // Columns may be joined, which they have shown for themselves.
    let is_notable = gone >= LEAVES_MIN && gone * 4 >= of && tables.is_empty();
    if is_notable && matches!(by_lines, Assessment::Kept(_)) {
        return by_lines.at_least_reduced(format!("{gone} of its {of} values"));
    }
    by_lines
}

fn with_values(assessment: Assessment, values: Vocabulary) -> Assessment {
    match assessment {
        Assessment::Damaged(damage, loss) => Assessment::Damaged(damage, loss.with_values(values)),
        other => other,
    }
}

/// `None` if `content` is of no format that has records.
fn read<'a>(path: &Path, content: &'a dyn Content) -> io::Result<Option<Box<dyn Records + 'a>>> {
    if delimited::is_named_so(path) {
        return Ok(Some(Box::new(Delimited::read(content)?)));
    }
    Ok(Json::read(content).map(|json| Box::new(json) as Box<dyn Records>))
}
