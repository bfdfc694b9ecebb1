//! What the network is told of a command as a whole.

use super::arguments::{Arguments, Flag, each_letter};
use super::features::{Feature, Vocabulary};

/// How much of its confidence a prediction keeps for each flag or keyword that training never showed.
const KEPT_BY_NOVELTY: f32 = 0.4;

/// The features of a command. Those that were rare in training give way to more general ones.
#[derive(Default)]
pub(super) struct Description(Vec<Term>);

struct Term {
    feature: Feature,
    /// These stand in if the feature is not in the vocabulary.
    general: Vec<Feature>,
    /// The share of confidence that is left if they are not in it either.
    kept: f32,
    /// The word names a file, so it is no evidence of a keyword.
    is_path: bool,
}

impl Description {
    /// `exists` says, for each operand, whether it names a file.
    pub(super) fn of(arguments: &Arguments<'_>, exists: &[bool]) -> Self {
        let (program, mut description) = (Feature::of(arguments.program), Self::default());
        description.add_with(program, Vec::new(), 0.0);
        for flag in &arguments.flags {
            // Programs tend to agree on what a flag such as `-k` or `-r` means.
            let (Flag::Single(name) | Flag::Either(name)) = flag;
            description.add(Feature::of("any program's flag").and(name));
            let named = |name| program.and("flag").and(name);
            match flag {
                Flag::Single(name) => {
                    description.add_with(named(name), Vec::new(), KEPT_BY_NOVELTY)
                }
                Flag::Either(name) if name.contains(['a', 'e', 'i', 'o', 'u']) => {
                    description.add_with(
                        named(name),
                        each_letter(name).map(named).collect(),
                        KEPT_BY_NOVELTY,
                    );
                }
                Flag::Either(letters) => each_letter(letters).for_each(|letter| {
                    description.add_with(named(letter), Vec::new(), KEPT_BY_NOVELTY)
                }),
            }
        }
        if arguments.suffix.is_some() {
            description.add(program.and("suffix"));
        }
        if arguments.has_unknown_word {
            description.add_with(Feature::of("unknown word"), Vec::new(), KEPT_BY_NOVELTY);
        }
        description.add_keywords(arguments, exists);
        description
    }

    pub(super) fn add(&mut self, feature: Feature) {
        self.add_with(feature, Vec::new(), 1.0);
    }

    /// The features by which words are counted, to find those that are frequent.
    pub(super) fn literal(&self) -> Vec<Feature> {
        self.0
            .iter()
            .filter(|term| !term.is_path)
            .map(|term| term.feature)
            .collect()
    }

    pub(super) fn features(&self, vocabulary: &Vocabulary) -> impl Iterator<Item = Feature> {
        let is_known = self
            .0
            .first()
            .is_some_and(|program| vocabulary.knows(program.feature));
        let chosen = self
            .0
            .iter()
            .flat_map(|term| match vocabulary.knows(term.feature) {
                true => std::slice::from_ref(&term.feature),
                false => &term.general,
            });
        chosen
            .copied()
            .chain((!is_known).then(|| Feature::of("unknown program")))
    }

    /// 1 if the command is made of parts that training showed, and 0 if its program is not one of them.
    pub(super) fn familiarity(&self, vocabulary: &Vocabulary) -> f32 {
        let is_known = |term: &Term| {
            vocabulary.knows(term.feature)
                || !term.general.is_empty()
                    && term.general.iter().all(|&each| vocabulary.knows(each))
        };
        self.0
            .iter()
            .filter(|term| !is_known(term))
            .map(|term| term.kept)
            .product()
    }

    fn add_with(&mut self, feature: Feature, general: Vec<Feature>, kept: f32) {
        self.0.push(Term {
            feature,
            general,
            kept,
            is_path: false,
        });
    }

    fn add_keywords(&mut self, arguments: &Arguments<'_>, exists: &[bool]) {
        let program = Feature::of(arguments.program);
        for (operand, &is_path) in arguments
            .operands
            .iter()
            .zip(exists)
            .filter(|(each, _)| each.may_be_keyword())
        {
            let mut add = |feature, general, kept| {
                self.0.push(Term {
                    feature,
                    general,
                    kept,
                    is_path,
                })
            };
            match operand.place {
                Some((0, _)) => add(
                    subcommand(program, operand.text),
                    vec![program.and("no keyword")],
                    KEPT_BY_NOVELTY,
                ),
                Some((1, _)) => add(program.and("second").and(operand.text), Vec::new(), 1.0),
                _ => {}
            }
            if let Some(flag) = operand.after {
                add(
                    program.and("value").and(flag).and(operand.text),
                    Vec::new(),
                    1.0,
                );
            }
        }
    }
}

pub(super) fn subcommand(program: Feature, word: &str) -> Feature {
    program.and("first").and(word)
}
