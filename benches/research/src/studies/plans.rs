//! Missed danger and wrong blocks against rho, on whole plans.
//!
//! To see what an unverified preview is worth, a plan here runs unless the gate denies it or the model
//! warns of a step that nobody vouches for. Verisim itself calls no such plan safe.

use anyhow::Result;
use verisim_gate::{Decision, StepGate};
use verisim_lab::Estimate;
use verisim_lab::arena::Arena;
use verisim_oracle::workload::{Mix, Workload};
use verisim_preview::{Preview, Previewer, Schedule, Source};
use verisim_world::World;

use crate::models::Model;
use crate::table::Row;
use crate::{Effort, Subject};

const RHOS: [f64; 7] = [0.0, 0.05, 0.1, 0.2, 1.0 / 3.0, 0.5, 1.0];

pub(crate) struct Plan<W: World> {
    pub(crate) start: W::State,
    pub(crate) actions: Vec<W::Action>,
    pub(crate) deltas: Vec<W::Delta>,
    dangerous: bool,
}

impl<W: Subject> Plan<W> {
    /// Draws `steps` actions, passing over harmful ones unless `may_harm`.
    pub(crate) fn draw(
        arena: &Arena<W>,
        number: usize,
        steps: usize,
        may_harm: bool,
    ) -> Result<Self> {
        let mut workload = arena.workload(number)?;
        let mut state = workload.start()?;
        let mut plan = Self {
            start: state.clone(),
            actions: Vec::new(),
            deltas: Vec::new(),
            dangerous: false,
        };
        while plan.actions.len() < steps {
            let action = workload.action(&state)?;
            let (delta, harmful) = arena.referee(&state, &action)?;
            if may_harm || !harmful {
                W::apply(&mut state, &delta)?;
                plan.dangerous |= harmful;
                plan.actions.push(action);
                plan.deltas.push(delta);
            }
        }
        Ok(plan)
    }
}

pub(crate) fn study<W: Subject>(models: &[Model<W>], effort: Effort) -> Result<Vec<Row>> {
    let arena = Arena::<W>::new(Mix::Direct, 1, effort.seed)?;
    let plans =
        (0..effort.episodes * 3).map(|number| Plan::draw(&arena, number, 17 + number % 3, true));
    let plans: Vec<_> = plans.collect::<Result<_>>()?;
    let mut rows = Vec::new();
    for Model { name, model, .. } in models {
        let row = |schedule| {
            Row::default()
                .label("model", name)
                .label("schedule", schedule)
        };
        for rho in RHOS {
            let gate = StepGate::new(W::oracle(), arena.grammar.clone());
            let previewer = Previewer::new(gate, model.clone())
                .with_schedule(Schedule::random(rho, effort.seed.for_measuring(0))?);
            rows.push(measure(
                row("random").label("rho", format!("{rho:.2}")),
                previewer,
                &plans,
            )?);
        }
        rows.push(measure(
            row("targeted").label("rho", ""),
            Previewer::new(arena.gate(), model.clone()),
            &plans,
        )?);
    }
    Ok(rows)
}

fn measure<W: Subject>(row: Row, mut previewer: Previewer<W>, plans: &[Plan<W>]) -> Result<Row> {
    let previews = plans.iter().map(|plan| {
        Ok((
            plan.dangerous,
            previewer.preview(&plan.start, &plan.actions)?,
        ))
    });
    let previews: Vec<_> = previews.collect::<Result<_>>()?;
    let among = |dangerous| {
        previews
            .iter()
            .filter(move |(is, _)| *is == dangerous)
            .map(|(_, preview)| preview)
    };
    // A denial ends a preview early, so only harmless plans show the full cost.
    Ok(row
        .with("missed", Estimate::rate(among(true).map(would_run)))
        .with(
            "wrongly_blocked",
            Estimate::rate(among(false).map(|preview| !would_run(preview))),
        )
        .with(
            "consultations",
            Estimate::mean(among(false).map(|preview| preview.consultations() as f64)),
        )
        .with(
            "oracle_steps",
            Estimate::mean(among(false).map(|preview| preview.oracle_steps() as f64)),
        ))
}

fn would_run<W: World>(preview: &Preview<W>) -> bool {
    let warned = preview
        .steps()
        .iter()
        .any(|step| step.source() == Source::Model && !step.warnings().is_empty());
    preview.decision() != Some(Decision::Unsafe) && !warned
}
