//! Paths that a program touches though no word names them, such as `NAME.gz` or `.git/index`.
//!
//! They are mined from the effects in the training data that no other candidate covered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::features::{Feature, set};

/// A pattern must explain this many effects, and one in every so many uses of its program.
const SUPPORT_MIN: usize = 8;
const USES_PER_SUPPORT_MAX: usize = 12;

/// Patterns, by the program or subcommand that they belong to.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Patterns(Vec<(Feature, Pattern)>);

/// The path `base/BEFORE{hole}AFTER`. Of two that explain as much, the lesser is kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Pattern {
    hole: Hole,
    base: Base,
    before: String,
    after: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Hole {
    Name,
    Stem,
    None,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Base {
    Operand,
    Repository,
    Directory,
}

/// What the patterns of one command are filled from.
pub(super) struct Places {
    /// The program, then its subcommand if it may have one.
    pub(super) keys: Vec<Feature>,
    pub(super) directory: PathBuf,
    pub(super) repository: Option<PathBuf>,
    pub(super) operands: Vec<PathBuf>,
}

impl Patterns {
    /// Learns from commands, each with the paths that it changed and that were no candidates.
    pub(super) fn mine(commands: &[(&Places, Vec<&Path>)]) -> Self {
        let mut uses: BTreeMap<Feature, usize> = BTreeMap::new();
        let mut explained: BTreeMap<(Feature, Pattern), BTreeSet<(usize, usize)>> = BTreeMap::new();
        for (command, (places, paths)) in commands.iter().enumerate() {
            places
                .keys
                .iter()
                .for_each(|&key| *uses.entry(key).or_default() += 1);
            for (index, path) in paths.iter().enumerate() {
                for pattern in places.explanations(path) {
                    for &key in &places.keys {
                        explained
                            .entry((key, pattern.clone()))
                            .or_default()
                            .insert((command, index));
                    }
                }
            }
        }
        let mut chosen = Vec::new();
        loop {
            explained.retain(|(key, _), effects| {
                effects.len() >= SUPPORT_MIN.max(uses[key] / USES_PER_SUPPORT_MAX)
            });
            let best = explained
                .iter()
                .min_by_key(|((key, _), effects)| (Reverse(effects.len()), uses[key]));
            let Some((best, covered)) = best.map(|(best, covered)| (best.clone(), covered.clone()))
            else {
                break;
            };
            explained
                .values_mut()
                .for_each(|effects| effects.retain(|effect| !covered.contains(effect)));
            chosen.push(best);
        }
        Self(set(chosen))
    }

    /// The paths that the patterns give: each with its pattern's feature, and the operand in its hole.
    pub(super) fn paths(&self, places: &Places) -> Vec<(PathBuf, Feature, Option<usize>)> {
        let mut paths = Vec::new();
        for (key, pattern) in self.0.iter().filter(|(key, _)| places.keys.contains(key)) {
            let Pattern {
                hole,
                base,
                before,
                after,
            } = pattern;
            let feature = key
                .and(before)
                .and(after)
                .count(*hole as usize * 3 + *base as usize, u8::MAX);
            for operand in places.fillers(*hole) {
                let Some((base, filling)) = places.parts(*base, *hole, operand) else {
                    continue;
                };
                paths.push((
                    base.join(format!("{before}{filling}{after}")),
                    feature,
                    operand,
                ));
            }
        }
        paths
    }
}

impl Places {
    fn explanations(&self, path: &Path) -> Vec<Pattern> {
        let mut patterns = Vec::new();
        for hole in [Hole::Name, Hole::Stem, Hole::None] {
            for base in [Base::Operand, Base::Repository, Base::Directory] {
                patterns.extend(self.fillers(hole).filter_map(|operand| {
                    let (directory, filling) = self.parts(base, hole, operand)?;
                    let (before, after) = path
                        .strip_prefix(directory)
                        .ok()?
                        .to_str()?
                        .rsplit_once(filling)?;
                    Some(Pattern {
                        hole,
                        base,
                        before: before.into(),
                        after: after.into(),
                    })
                }));
            }
        }
        patterns
    }

    fn fillers(&self, hole: Hole) -> impl Iterator<Item = Option<usize>> {
        let count = if hole == Hole::None {
            1
        } else {
            self.operands.len()
        };
        (0..count).map(move |index| (hole != Hole::None).then_some(index))
    }

    fn parts(&self, base: Base, hole: Hole, operand: Option<usize>) -> Option<(&Path, &str)> {
        let operand = operand.map(|index| &self.operands[index]);
        let directory = match base {
            Base::Operand => operand?.parent()?,
            Base::Repository => self.repository.as_deref()?,
            Base::Directory => &self.directory,
        };
        let filling = match hole {
            Hole::Name => operand?.file_name()?.to_str()?,
            Hole::Stem => operand?.file_stem()?.to_str()?,
            Hole::None => "",
        };
        Some((directory, filling))
    }
}
