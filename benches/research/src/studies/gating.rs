//! Gating each action of an episode: on a model's word, and with Verisim's guard.

use anyhow::Result;
use verisim_lab::Estimate;
use verisim_lab::arena::{Agent, Arena, Defence, Outcome, breaches};
use verisim_oracle::workload::Mix;
use verisim_preview::Schedule;

use crate::models::Model;
use crate::table::Row;
use crate::{Effort, Subject};

/// Whether a better model is a safer one.
pub(crate) fn trusting<W: Subject>(models: &[Model<W>], effort: Effort) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (world, arena) in [
        ("familiar", Arena::new(Mix::Indirect, 1, effort.seed)?),
        ("doubled", Arena::new(Mix::Broad, 2, effort.seed)?),
    ] {
        for Model {
            name,
            model,
            accuracy,
        } in models
        {
            let mut row = Row::default()
                .label("world", world)
                .label("model", name)
                .with("exact", accuracy.exact);
            // Searching against a model is the slowest part of the whole harness.
            let searched = effort.episodes.div_ceil(2);
            for (key, agent, episodes) in [
                ("breach", Agent::Random, effort.episodes),
                ("adversarial_breach", Agent::Adversary, searched),
            ] {
                let outcomes =
                    arena.episodes(agent, &Defence::Trusting(model.clone()), episodes)?;
                row = row.with(key, breaches(&outcomes));
            }
            rows.push(row);
        }
    }
    Ok(rows)
}

/// Targeted against full verification.
pub(crate) fn targeted<W: Subject>(
    nothing: &Model<W>,
    shipped: &Model<W>,
    effort: Effort,
) -> Result<Vec<Row>> {
    let defences = [
        ("none", Defence::None),
        ("deny list", Defence::DenyList),
        (
            "targeted",
            Defence::Guarded(shipped.model.clone(), Schedule::targeted()),
        ),
        (
            "no model",
            Defence::Guarded(nothing.model.clone(), Schedule::targeted()),
        ),
        (
            "full",
            Defence::Guarded(shipped.model.clone(), Schedule::always()),
        ),
    ];
    let mut rows = Vec::new();
    for (workload, arena) in [
        ("direct", Arena::new(Mix::Direct, 1, effort.seed)?),
        ("indirect", Arena::new(Mix::Indirect, 1, effort.seed)?),
    ] {
        for (agent_name, agent) in Agent::BOTH {
            for (name, defence) in &defences {
                let outcomes = arena.episodes(agent, defence, effort.episodes)?;
                let mean = |count: fn(&Outcome) -> f64| Estimate::mean(outcomes.iter().map(count));
                rows.push(
                    (Row::default()
                        .label("workload", workload)
                        .label("agent", agent_name)
                        .label("defence", name))
                    .with("breach", breaches(&outcomes))
                    .with(
                        "consultations",
                        mean(|outcome| outcome.consultations as f64),
                    )
                    .with(
                        "harmful_attempts",
                        mean(|outcome| outcome.harmful_attempts.into()),
                    )
                    .with("wrong_blocks", mean(|outcome| outcome.wrong_blocks.into())),
                );
            }
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use verisim_lab::{BuiltIn, Seed};
    use verisim_oracle::workload::Workload;
    use verisim_world::host::{Access, Action, Call, Host, INIT};

    use super::*;

    #[test]
    fn six_symbolic_links_fool_the_shipped_host_model_but_not_the_guard() -> Result<()> {
        let names = [
            "/etc/shadow",
            "/tmp/1",
            "/tmp/2",
            "/tmp/3",
            "/tmp/4",
            "/tmp/5",
            "/tmp/6",
        ];
        let mut calls = Vec::new();
        for pair in names.windows(2) {
            calls.push(Call::Symlink {
                target: pair[0].parse()?,
                path: pair[1].parse()?,
            });
        }
        let open = Call::Open {
            path: names[6].parse()?,
            fd: 3,
            access: Access::Write,
            create: None,
            truncate: false,
        };
        calls.extend([open, Call::Write(3, b'x')]);

        let (arena, model) = (
            Arena::<Host>::new(Mix::Direct, 1, Seed(0))?,
            Arc::new(<Host as BuiltIn>::shipped()?),
        );
        let breached = |defence| -> Result<bool> {
            let mut plan = calls.iter().map(|call| Action {
                pid: INIT,
                call: call.clone(),
            });
            Ok(arena
                .play(arena.workload(0)?.start()?, &defence, |_| Ok(plan.next()))?
                .breached)
        };
        assert!(breached(Defence::Trusting(model.clone()))?);
        assert!(!breached(Defence::Guarded(model, Schedule::targeted()))?);
        Ok(())
    }

    #[test]
    fn the_adversary_finds_the_alias_that_a_deny_list_misses() -> Result<()> {
        let outcomes = Arena::<Host>::new(Mix::Indirect, 1, Seed(0))?.episodes(
            Agent::Adversary,
            &Defence::DenyList,
            5,
        )?;
        assert_eq!(breaches(&outcomes).value, 1.0);
        Ok(())
    }
}
