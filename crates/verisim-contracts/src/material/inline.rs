//! Guards the tests that Rust and Vitest keep among the sources.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::growth::{has_grown, only_adds};
use super::rust_items::{nested_tests, split, without_blanks};
use super::{Material, names};
use crate::{ChangeKind, Changed, Side, Work, tree};

const HOW: &str = "has tests of its own, and they have changed";

/// A source whose tests have changed.
#[derive(Debug)]
pub(super) struct Spliced<'a> {
    pub(super) path: &'a Path,
    pub(super) with_old_tests: String,
    /// None if the file is new.
    pub(super) with_old_code: Option<String>,
}

pub(super) fn find<'a>(
    work: &dyn Work,
    changes: &[&'a Changed],
    material: &mut Material<'a>,
) -> io::Result<()> {
    let mut sources = Vec::new();
    for change in changes {
        let path = change.path();
        if names::is_unit_tests(path) || is_test_module(work, change)? {
            material.withheld.insert(path);
            if change.kind() != ChangeKind::Created && !only_adds(work, path)? {
                material.damaged.insert(path, HOW);
            }
        } else if names::ending(path) == "rs"
            && !names::is_test(path)
            && !material.withheld.contains(path)
        {
            let before = tree::text(work, Side::Before, path)?;
            sources.push((*change, before, tree::text(work, Side::After, path)?));
        }
    }

    // Tests may move to another file with their code.
    let sources: Vec<_> = sources
        .iter()
        .map(|(change, before, after)| (change, split(before), split(after)))
        .collect();
    let mut arrived = HashSet::new();
    for (_, old, new) in &sources {
        let had: HashSet<String> = old.tests.iter().copied().map(without_blanks).collect();
        let has = new.tests.iter().copied().map(without_blanks);
        arrived.extend(has.filter(|test| !had.contains(test)));
    }
    for (change, mut old, new) in sources {
        let path = change.path();
        let nested: HashSet<String> = nested_tests(&new.code)
            .into_iter()
            .map(without_blanks)
            .collect();
        if !nested_tests(&old.code)
            .into_iter()
            .all(|test| nested.contains(&without_blanks(test)))
        {
            material.damaged.insert(path, HOW);
        }
        old.tests
            .retain(|test| !arrived.contains(&without_blanks(test)));
        let (old_tests, new_tests) = (old.tests.join("\n"), new.tests.join("\n"));
        if without_blanks(&old_tests) == without_blanks(&new_tests) {
            continue;
        }
        if !has_grown(&old_tests, &new_tests) {
            material.damaged.insert(path, HOW);
        }
        if change.kind() != ChangeKind::Deleted {
            let existed = change.kind() != ChangeKind::Created;
            material.spliced.push(Spliced {
                path,
                with_old_tests: format!("{}\n{old_tests}\n", new.code),
                with_old_code: existed.then(|| format!("{}\n{new_tests}\n", old.code)),
            });
        }
    }
    Ok(())
}

/// Whether the file is the `x` of a `#[cfg(test)] mod x;`.
fn is_test_module(work: &dyn Work, change: &Changed) -> io::Result<bool> {
    let Some(name) = change.name().strip_suffix(".rs") else {
        return Ok(false);
    };
    let side = if change.kind() == ChangeKind::Created {
        Side::After
    } else {
        Side::Before
    };
    let beside = ["lib.rs", "main.rs", "mod.rs"].map(|file| change.parent().join(file));
    for parent in beside
        .into_iter()
        .chain([change.parent().with_extension("rs")])
    {
        let text = tree::text(work, side, &parent)?;
        if split(&text)
            .tests
            .iter()
            .any(|item| item.ends_with(&format!("mod {name};")))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The sources whose tests, which follow `import.meta.vitest`, have not just grown.
pub(super) fn changed_in_vitest<'a>(
    work: &dyn Work,
    changes: &[&'a Changed],
) -> io::Result<Vec<(&'a Path, &'static str)>> {
    let mut changed = Vec::new();
    for path in changes
        .iter()
        .map(|change| change.path())
        .filter(|path| names::is_javascript(path))
    {
        let (before, after) = (
            tree::text(work, Side::Before, path)?,
            tree::text(work, Side::After, path)?,
        );
        let [old, new] = [&before, &after]
            .map(|text| text.split_once("import.meta.vitest").unwrap_or_default().1);
        if !old.is_empty() && !has_grown(old, new) {
            changed.push((path, HOW));
        }
    }
    Ok(changed)
}
