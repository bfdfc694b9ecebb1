//! Finds the directories of a change that a tool has filled, which a person wants counted and not shown.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use verisim_gate::{Disposable, Policy, Zone};

use verisim_stage::Staged;

use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;

/// With fewer effects, a directory that is only named like build output may well be source.
const LIKELY_EFFECTS_MIN: usize = 20;
const POSSIBLE_EFFECTS_MIN: usize = 200;
const REPOSITORIES: [&str; 3] = [".git", ".hg", ".jj"];

/// Each such directory, with the indexes of its `effects`.
pub(crate) fn directories(
    context: &Context,
    effects: &[Effect],
) -> Result<BTreeMap<String, Vec<usize>>, Error> {
    let (policy, root) = (context.policy(), context.root());
    let nothing = Staged::empty(context.store().root());
    let database = context.store().database()?;
    let task = context.peek_task()?;
    let memory = database.recall(&task.id, &nothing, policy)?;
    let is_ignored = nothing.untracked_ignore_test(policy, &memory);
    let is_repository = root.join(".git").exists();
    // `src/build/` is source, whatever its name, unless git has been told otherwise.
    let may_be_source = |path: &str| {
        let path = root.join(path);
        is_repository && path.starts_with(root) && !is_ignored(&path)
    };

    let mut needs: HashMap<&str, Option<usize>> = HashMap::new();
    let mut found: BTreeMap<&str, (usize, Vec<usize>)> = BTreeMap::new();
    for (index, effect) in effects
        .iter()
        .enumerate()
        .filter(|(_, effect)| effect.is_to_file())
    {
        let path = effect.path();
        let is_directory = effect.file_type() == verisim_gate::NodeKind::Directory;
        let above = path.match_indices('/').map(|(end, _)| &path[..end]);
        for directory in above
            .chain(is_directory.then_some(path))
            .filter(|name| !name.is_empty())
        {
            let needed = needs
                .entry(directory)
                .or_insert_with(|| effects_needed(&root.join(directory), policy));
            if let Some(needed) = *needed {
                let comes_from_outside = effect
                    .from()
                    .is_some_and(|from| !Path::new(from).starts_with(directory));
                if comes_from_outside || (needed > 0 && may_be_source(path)) {
                    continue;
                }
                found
                    .entry(directory)
                    .or_insert((needed, Vec::new()))
                    .1
                    .push(index);
                break;
            }
        }
    }
    found.retain(|_, (needed, indexes)| indexes.len() >= *needed);
    Ok(found
        .into_iter()
        .map(|(directory, (_, indexes))| (directory.into(), indexes))
        .collect())
}

fn effects_needed(directory: &Path, policy: &Policy) -> Option<usize> {
    if REPOSITORIES.iter().any(|name| directory.ends_with(name)) {
        return Some(0);
    }
    let (zone, root) = policy.zone(directory);
    // A workspace may itself lie in a temporary directory, beside the user's other files.
    let is_temporary = zone == Zone::Temporary
        && directory != root
        && !policy.places().workspace().starts_with(directory);
    match policy.disposable(directory, true) {
        Disposable::Yes => Some(0),
        Disposable::UnlessSource => Some(LIKELY_EFFECTS_MIN),
        Disposable::IfIgnored => Some(POSSIBLE_EFFECTS_MIN),
        Disposable::No => is_temporary.then_some(LIKELY_EFFECTS_MIN),
    }
}
