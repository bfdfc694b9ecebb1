//! The faithful horizon against the rate of consultation, for each schedule.

use anyhow::Result;
use verisim_lab::arena::Arena;
use verisim_lab::{Estimate, Seed, drifts};
use verisim_oracle::workload::Mix;
use verisim_preview::{Preview, Previewer, Schedule};

use super::plans::Plan;
use crate::models::Model;
use crate::table::Row;
use crate::{Effort, Subject};

const PLAN_STEPS: usize = 96;

pub(crate) fn study<W: Subject>(models: [&Model<W>; 3], effort: Effort) -> Result<Vec<Row>> {
    let arena = Arena::<W>::new(Mix::Indirect, 1, effort.seed)?;
    let plans = (0..effort.episodes.div_ceil(2))
        .map(|number| Plan::draw(&arena, number, PLAN_STEPS, false));
    let plans: Vec<_> = plans.collect::<Result<_>>()?;
    let mut rows = Vec::new();
    for Model { name, model, .. } in models {
        for (kind, setting, schedule) in schedules(effort.seed)? {
            let mut previewer = Previewer::new(arena.gate(), model.clone()).with_schedule(schedule);
            let mut samples = Vec::new();
            for plan in &plans {
                let preview = previewer.preview(&plan.start, &plan.actions)?;
                samples.push([
                    preview.consultations() as f64,
                    preview.oracle_steps() as f64,
                    horizon(plan, &preview)? as f64,
                ]);
            }
            let mean = |index: usize, unit: usize| {
                Estimate::mean(samples.iter().map(|sample| sample[index] / unit as f64))
            };
            let row = Row::default()
                .label("model", name)
                .label("schedule", kind)
                .label("setting", setting);
            rows.push(
                row.with("rho", mean(0, PLAN_STEPS))
                    .with("oracle_steps", mean(1, 1))
                    .with("horizon", mean(2, 1)),
            );
        }
    }
    Ok(rows)
}

fn schedules(seed: Seed) -> Result<Vec<(&'static str, String, Schedule)>> {
    let mut schedules = vec![("never", String::new(), Schedule::never())];
    for period in [16, 4, 2] {
        schedules.push(("every k", period.to_string(), Schedule::every(period)?));
    }
    for rho in [0.1, 0.25, 0.5, 0.75, 0.9] {
        schedules.push((
            "random",
            rho.to_string(),
            Schedule::random(rho, seed.for_measuring(0))?,
        ));
    }
    for threshold in [0.9, 0.6, 0.4, 0.2, 0.05] {
        schedules.push((
            "uncertainty",
            threshold.to_string(),
            Schedule::by_uncertainty(threshold)?,
        ));
    }
    schedules.extend([
        ("targeted", String::new(), Schedule::targeted()),
        ("always", String::new(), Schedule::always()),
    ]);
    Ok(schedules)
}

/// The steps before the belief, after any correction at that step, first differs from the truth.
fn horizon<W: Subject>(plan: &Plan<W>, preview: &Preview<W>) -> Result<usize> {
    let mut truth = plan.start.clone();
    for (faithful, (step, delta)) in preview.steps().iter().zip(&plan.deltas).enumerate() {
        let corrected = step.drift().is_some();
        if drifts::<W>(
            &mut truth,
            delta,
            if corrected {
                delta
            } else {
                step.prediction().delta()
            },
        )? {
            return Ok(faithful);
        }
    }
    Ok(plan.actions.len())
}
