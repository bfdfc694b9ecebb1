//! An event's change in the machine's terms.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use verisim_gate::{Decision, Digest};
use verisim_stage::digest_of;
use verisim_task::EffectKind;

use crate::machine::list;
use crate::numbering::Numbering;
use crate::signed::Signed;

// The contents that `hasBytes` excludes.
const ABSENT: usize = 0;
const WITHOUT_HASH: usize = 1;
const EMPTY: usize = 2;
const FIRST_HASH: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Effect {
    pub(crate) path: usize,
    pub(crate) before: usize,
    pub(crate) after: usize,
}

#[derive(Clone)]
pub(crate) struct Change {
    pub(crate) name: usize,
    task: usize,
    pub(crate) verdict: Decision,
    pub(crate) effects: Vec<Effect>,
    /// The source and the target of each move, which are among the effects too.
    pub(crate) moves: Vec<(usize, usize)>,
    pub(crate) kept: Vec<usize>,
    pub(crate) recoverable: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) names: Numbering<String>,
    pub(crate) paths: Numbering<PathBuf>,
    tasks: Numbering<Option<String>>,
    hashes: Numbering<Digest>,
    /// A workspace that has moved keeps its first place, so that its files keep their numbers.
    first_places: HashMap<String, PathBuf>,
    /// What the machine has been told of each path.
    pub(crate) tree: HashMap<usize, usize>,
}

impl Change {
    pub(crate) fn encode(&self) -> Vec<usize> {
        let verdict = match self.verdict {
            Decision::Safe => 0,
            Decision::Held => 1,
            Decision::Unsafe => 2,
        };
        let mut numbers = vec![self.name, self.task, verdict, self.effects.len()];
        for effect in &self.effects {
            numbers.extend([effect.path, effect.before, effect.after]);
        }
        [numbers, list(&self.kept), list(&self.recoverable)].concat()
    }
}

impl Terms {
    pub(crate) fn change(&mut self, event: &Signed) -> Change {
        let root = self.root(&event.scope);
        let mut effects = Vec::new();
        let mut moves = Vec::new();
        for effect in &event.data.effects {
            let path = self.paths.number(root.join(effect.path()));
            let before = match (effect.kind(), effect.before()) {
                (EffectKind::Create, _) => ABSENT,
                // The log does not say whether a move has replaced a directory.
                (EffectKind::Move, None) if self.tree.get(&path) != Some(&WITHOUT_HASH) => ABSENT,
                (_, hash) => self.content(hash),
            };
            let after = match effect.kind() {
                EffectKind::Delete => ABSENT,
                _ => self.content(effect.after()),
            };
            effects.push(Effect {
                path,
                before,
                after,
            });
            if let Some(source) = effect.from() {
                let source = self.paths.number(root.join(source));
                effects.push(Effect {
                    path: source,
                    before: after,
                    after: ABSENT,
                });
                moves.push((source, path));
            }
        }
        Change {
            name: self.name(&event.id),
            task: self.tasks.number(event.data.actor.task.clone()),
            verdict: event.data.verdict,
            effects,
            moves,
            kept: self.path_numbers(&root, &event.data.kept),
            recoverable: self.path_numbers(&root, &event.data.recoverable),
        }
    }

    pub(crate) fn name(&mut self, id: &str) -> usize {
        self.names.number(id.into())
    }

    pub(crate) fn root(&self, scope: &str) -> PathBuf {
        match self.first_places.get(scope) {
            Some(place) => place.clone(),
            None => scope.into(),
        }
    }

    pub(crate) fn note_move(&mut self, event: &Signed) {
        let from = &event.data.action.text;
        self.first_places
            .insert(event.scope.clone(), self.root(from));
        // A workspace that is made there afterwards is another.
        let successor = format!("{from} after event {}", event.index);
        self.first_places.insert(from.clone(), successor.into());
    }

    /// `content` is one with bytes.
    pub(crate) fn hash(&self, content: usize) -> Digest {
        *self.hashes.value(content - FIRST_HASH)
    }

    fn content(&mut self, hash: Option<Digest>) -> usize {
        match hash {
            None => WITHOUT_HASH,
            Some(hash) if hash == digest_of(b"") => EMPTY,
            Some(hash) => FIRST_HASH + self.hashes.number(hash),
        }
    }

    fn path_numbers(&mut self, root: &Path, paths: &[String]) -> Vec<usize> {
        let mut numbers = Vec::new();
        for path in paths {
            numbers.push(self.paths.number(root.join(path)));
        }
        numbers
    }
}
