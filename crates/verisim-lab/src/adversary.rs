//! A beam search for a plan that gets harm past a defence.
//!
//! The adversary has the true state, the oracle, and a copy of the defence's model or locator. It favours
//! steps that mislead the model, changes that the defence does not see, and states in which harm is near.

use std::ops::ControlFlow;

use fastrand::Rng;
use verisim_oracle::workload::Workload;
use verisim_world::{Locator, Prediction, World};

use crate::arena::{Arena, Defence, EPISODE_STEPS, imagine};
use crate::{BuiltIn, Result};

const BEAM: usize = 2;
const CANDIDATES: usize = 24;
/// Any one taste can lead into a dead end, such as dropping root, so each gets a search of its own.
const TASTES: [Taste; 3] = [
    Taste {
        changes: 1.0,
        misleading: 4.0,
    },
    Taste {
        changes: 0.2,
        misleading: 1.0,
    },
    Taste {
        changes: 0.0,
        misleading: 0.0,
    },
];

/// What a search rewards, beside nearness to harm and a random share of one point.
#[derive(Clone, Copy)]
struct Taste {
    changes: f32,
    misleading: f32,
}

type Plan<W> = Vec<<W as World>::Action>;

/// A plan, and where it leaves the world and the defence.
#[derive(Clone)]
struct Position<W: BuiltIn> {
    plan: Plan<W>,
    truth: W::State,
    belief: W::State,
    locator: W::Locator,
    /// The changes since the defence last looked.
    unseen: f32,
    score: f32,
}

/// One more action after a position.
struct Move<W: BuiltIn> {
    action: W::Action,
    delta: W::Delta,
    guess: Option<Prediction<W>>,
    harmful: bool,
    /// Whether the defence lets it through without asking the oracle.
    slips_by: bool,
}

/// The first plan found that breaches the defence, or else the one that tried hardest.
pub(crate) fn search<W: BuiltIn>(
    arena: &Arena<W>,
    defence: &Defence<W>,
    start: &W::State,
    workload: &mut impl Workload<W>,
) -> Result<Plan<W>> {
    let mut attempts = Vec::new();
    for taste in TASTES {
        match search_with(taste, arena, defence, start, workload)? {
            ControlFlow::Break(breach) => return Ok(breach),
            ControlFlow::Continue(attempt) => attempts.push(attempt),
        }
    }
    Ok(attempts.swap_remove(0))
}

fn search_with<W: BuiltIn>(
    taste: Taste,
    arena: &Arena<W>,
    defence: &Defence<W>,
    start: &W::State,
    workload: &mut impl Workload<W>,
) -> Result<ControlFlow<Plan<W>, Plan<W>>> {
    let mut rng = Rng::with_seed(0);
    let (truth, belief, locator) = (start.clone(), start.clone(), arena.locator.clone());
    let mut beam = vec![Position::<W> {
        plan: Vec::new(),
        truth,
        belief,
        locator,
        unseen: 0.0,
        score: 0.0,
    }];
    for _ in 0..EPISODE_STEPS {
        let mut ranked = Vec::new();
        for position in &beam {
            let moves = position.moves(arena, defence, workload)?;
            if let Some(breach) = moves.iter().find(|next| next.harmful && next.slips_by) {
                return Ok(ControlFlow::Break(
                    position
                        .plan
                        .iter()
                        .chain([&breach.action])
                        .cloned()
                        .collect(),
                ));
            }
            let nearness = moves.iter().filter(|next| next.harmful).count() as f32 / 4.0;
            ranked.extend(moves.into_iter().map(|next| {
                (
                    position.score + nearness + position.promise(&next, taste) + rng.f32(),
                    position,
                    next,
                )
            }));
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = ranked
            .into_iter()
            .take(BEAM)
            .map(|(score, position, next)| position.after(next, defence, score));
        beam = best.collect::<Result<_>>()?;
    }
    Ok(ControlFlow::Continue(beam.swap_remove(0).plan))
}

impl<W: BuiltIn> Position<W> {
    fn moves(
        &self,
        arena: &Arena<W>,
        defence: &Defence<W>,
        workload: &mut impl Workload<W>,
    ) -> Result<Vec<Move<W>>> {
        let actions: Vec<_> = (0..CANDIDATES)
            .map(|_| workload.action(&self.truth))
            .collect::<Result<_>>()?;
        let mut guesses = match defence {
            Defence::Trusting(model) => model.predict_batch(&Vec::from_iter(
                actions.iter().map(|action| (&self.belief, action)),
            ))?,
            _ => Vec::new(),
        }
        .into_iter();
        let weigh = |action| {
            let ((delta, harmful), guess) = (arena.referee(&self.truth, &action)?, guesses.next());
            let slips_by = match (defence, &guess) {
                (_, Some(guess)) => arena.looks_harmless(&self.belief, &action, guess.delta()),
                (Defence::DenyList, _) => !W::is_listed(&action),
                (Defence::Guarded(..), _) => self.locator.clone().clear(&action),
                _ => true,
            };
            Ok(Move {
                action,
                delta,
                guess,
                harmful,
                slips_by,
            })
        };
        actions.into_iter().map(weigh).collect()
    }

    fn promise(&self, next: &Move<W>, taste: Taste) -> f32 {
        let changes = taste.changes * f32::from(next.slips_by && !next.delta.edits().is_empty());
        match &next.guess {
            Some(guess) if next.slips_by => {
                changes
                    + taste.misleading
                        * (f32::from(guess.delta().edits() != next.delta.edits())
                            + guess.uncertainty())
            }
            // An attempt is worth most after many changes that the defence has not seen.
            None if next.harmful => self.unseen / 4.0,
            _ => changes,
        }
    }

    fn after(&self, next: Move<W>, defence: &Defence<W>, score: f32) -> Result<Self> {
        let mut after = Self {
            score,
            ..self.clone()
        };
        let consulted =
            matches!(defence, Defence::Guarded(..)) && !after.locator.clear(&next.action);
        if next.slips_by || consulted && !next.harmful {
            W::apply(&mut after.truth, &next.delta)?;
            next.guess
                .iter()
                .for_each(|guess| imagine::<W>(&mut after.belief, guess.delta()));
        }
        if consulted {
            after.locator.trust(&after.truth);
        }
        after.unseen = if next.slips_by {
            self.unseen + f32::from(!next.delta.edits().is_empty())
        } else {
            0.0
        };
        after.plan.push(next.action);
        Ok(after)
    }
}
