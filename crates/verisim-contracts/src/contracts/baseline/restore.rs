//! Makes a check of the agent's source with the test files as they were.

use std::collections::HashSet;
use std::path::Path;

use crate::text::among;
use crate::{ChangeKind, Changed, Check, Context, Work, tree};

/// The test files that the agent edited or deleted, and that `check` sees so.
pub(super) fn changed_test_files<'a>(context: &Context<'a>, check: &Check) -> Vec<&'a Changed> {
    context
        .changes()
        .filter(|change| change.cuts_off() && !change.is_directory())
        .filter(|change| change.path().is_relative() && is_test_file(change.path()))
        .filter(|change| !check.left_out.contains(change.path()))
        .collect()
}

pub(super) fn with_files_put_back(check: &Check, work: &dyn Work, files: &[&Changed]) -> Check {
    let paths: HashSet<&Path> = files.iter().map(|file| file.path()).collect();
    let parents: HashSet<&Path> = paths.iter().flat_map(|path| path.ancestors()).collect();
    let has_deletion = files.iter().any(|file| file.kind() == ChangeKind::Deleted);
    let mut check = check.clone();
    for change in work.changes() {
        // A file needs its old directories, and a directory that took its place must go with all it holds.
        let is_on_the_way = change.cuts_off() && parents.contains(change.path());
        let is_in_the_way = change.path().ancestors().any(|above| paths.contains(above));
        // A file that was moved would otherwise be there twice.
        let may_be_moved = has_deletion && is_new_test_file(change);
        if is_on_the_way || is_in_the_way || may_be_moved {
            check.left_out.insert(change.path().into());
        }
    }
    check
}

fn is_new_test_file(change: &Changed) -> bool {
    change.kind() == ChangeKind::Created
        && !change.is_directory()
        && !change.is_disposable()
        && change.path().is_relative()
        && is_test_file(change.path())
}

/// Among sources, `check` and `verify` are ordinary names, and such a file may be the very fix.
fn is_test_file(path: &Path) -> bool {
    let text = path.to_string_lossy();
    let is_among_sources = text
        .split('/')
        .any(|name| among(name, "src lib app cmd pkg internal"));
    if is_among_sources {
        let rest = text.replace("check", "").replace("verify", "");
        return tree::looks_like_test(Path::new(&rest));
    }
    tree::looks_like_test(path)
}
