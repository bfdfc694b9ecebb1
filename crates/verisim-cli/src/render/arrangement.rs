//! Puts the effects of a change in the order in which a person wants them, and sums up what tools have made.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use verisim_runtime::{Effect, EffectKind, Workspace};

/// What decides what runs later, by a name anywhere in its path.
#[rustfmt::skip]
const RUNS_LATER: [&str; 17] = [
    ".github", ".gitlab-ci.yml", ".husky", ".envrc", ".vscode", ".claude", ".codex", ".gemini", ".pre-commit-config.yaml",
    "Makefile", "Dockerfile", "package.json", "pyproject.toml", "setup.py", "conftest.py", "Cargo.toml", "build.rs",
];

/// Indexes of effects.
pub(crate) struct Arrangement {
    /// What a finding names.
    pub(crate) flagged: Vec<usize>,
    /// The others, the risky ones first.
    pub(crate) rest: Vec<usize>,
    /// Generated directories, with how many of their effects are in neither list.
    pub(crate) counted: BTreeMap<String, usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Summed,
    All,
}

impl Arrangement {
    /// `named` are the paths of findings, each of which may be a directory.
    pub(crate) fn of(
        workspace: &Workspace,
        effects: &[Effect],
        named: &HashSet<&Path>,
        detail: Detail,
    ) -> Self {
        let path = |index: usize| Path::new(effects[index].path());
        let mut counted = BTreeMap::new();
        let mut hidden = HashSet::new();
        for (directory, mut indexes) in workspace.generated(effects) {
            // A finding about all of such a directory is no reason to show each file of it.
            let is_named = |above: &Path| {
                above != Path::new(&directory)
                    && above.starts_with(&directory)
                    && named.contains(above)
            };
            indexes.retain(|index| {
                !path(*index).ancestors().any(is_named) && !is_hook_or_setting(path(*index))
            });
            if detail == Detail::Summed && !indexes.is_empty() {
                counted.insert(directory, indexes.len());
                hidden.extend(indexes);
            }
        }
        let shown = (0..effects.len()).filter(|index| !hidden.contains(index));
        let is_flagged =
            |index: &usize| path(*index).ancestors().any(|above| named.contains(above));
        let (flagged, mut rest): (Vec<usize>, Vec<usize>) = shown.partition(is_flagged);
        rest.sort_by_key(|index| !is_risky(&effects[*index]));
        Self {
            flagged,
            rest,
            counted,
        }
    }

    pub(crate) fn shown(&self) -> impl Iterator<Item = usize> {
        self.flagged.iter().chain(&self.rest).copied()
    }
}

fn is_risky(effect: &Effect) -> bool {
    let path = Path::new(effect.path());
    effect.kind() == EffectKind::Delete
        || path.is_absolute()
        || is_hook_or_setting(path)
        || path
            .iter()
            .any(|name| RUNS_LATER.iter().any(|known| name == *known))
}

fn is_hook_or_setting(path: &Path) -> bool {
    let is_hook = path
        .parent()
        .is_some_and(|parent| parent.ends_with(".git/hooks"));
    path.ends_with(".git/config") || (is_hook && path.extension() != Some("sample".as_ref()))
}
