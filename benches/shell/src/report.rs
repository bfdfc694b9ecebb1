//! Scores the model beside its baselines, and writes the tables.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use rustix::time::{ClockId, clock_gettime};
use verisim_model::ShellModel;
use verisim_shell::{Delta, Grammar};
use verisim_world::WorldModel;

use crate::case::Case;

const UNCERTAINTY_EDGES: [f32; 5] = [0.02, 0.1, 0.5, 0.9, 1.0];

/// A case, with what the model and the locator made of it.
pub(crate) struct Scored<'a> {
    pub(crate) case: &'a Case,
    predicted: Delta,
    pub(crate) uncertainty: f32,
    guessed: Delta,
}

pub(crate) fn score<'a>(
    model: &ShellModel,
    cases: impl Iterator<Item = &'a Case>,
) -> Result<Vec<Scored<'a>>> {
    let scored = cases.map(|case| {
        let prediction = model.predict(&case.state, &case.step)?;
        let guessed = Grammar::new()
            .analyze(&case.state, &case.step)
            .guess()
            .clone();
        Ok(Scored {
            case,
            predicted: prediction.delta().clone(),
            uncertainty: prediction.uncertainty(),
            guessed,
        })
    });
    scored.collect()
}

impl Scored<'_> {
    pub(crate) fn changes_state(&self) -> bool {
        !self.case.truth.effects().is_empty()
    }

    pub(crate) fn is_exact(&self) -> bool {
        self.predicted.effects() == self.case.truth.effects()
    }

    fn has_status(&self) -> bool {
        self.predicted.success() == self.case.truth.success()
    }
}

/// One row for each named group: how often each predictor has the exact effects, and the right status.
pub(crate) fn accuracy(out: &mut impl Write, groups: &[(String, Vec<&Scored<'_>>)]) -> Result<()> {
    writeln!(
        out,
        "\n| Commands | Count | Templates | Model | Model, by template | Locator | Nothing | Status: model | Status: always 0 |"
    )?;
    writeln!(out, "|---|---|---|---|---|---|---|---|---|")?;
    for (name, group) in groups.iter().filter(|(_, group)| !group.is_empty()) {
        let mut templates: BTreeMap<&str, Vec<&Scored<'_>>> = BTreeMap::new();
        group.iter().for_each(|scored| {
            templates
                .entry(&scored.case.template)
                .or_default()
                .push(scored)
        });
        let by_template: f64 = templates
            .values()
            .map(|group| percent(group, Scored::is_exact))
            .sum();
        let figures = [
            percent(group, Scored::is_exact),
            by_template / templates.len() as f64,
            percent(group, |scored| {
                scored.guessed.effects() == scored.case.truth.effects()
            }),
            percent(group, |scored| !scored.changes_state()),
            percent(group, Scored::has_status),
            percent(group, |scored| scored.case.truth.success()),
        ];
        let figures = figures.map(|figure| format!("{figure:.1}%")).join(" | ");
        writeln!(
            out,
            "| {name} | {} | {} | {figures} |",
            group.len(),
            templates.len()
        )?;
    }
    Ok(())
}

/// The stated uncertainty beside the share of predictions whose effects or status are wrong.
pub(crate) fn calibration(out: &mut impl Write, scored: &[&Scored<'_>]) -> Result<()> {
    writeln!(
        out,
        "\n| Uncertainty up to | Count | Mean uncertainty | Wrong | Wrong effects |\n|---|---|---|---|---|"
    )?;
    let bucket = |scored: &Scored<'_>| {
        UNCERTAINTY_EDGES
            .into_iter()
            .find(|edge| scored.uncertainty <= *edge)
    };
    for edge in UNCERTAINTY_EDGES {
        let group: Vec<_> = scored
            .iter()
            .copied()
            .filter(|scored| bucket(scored) == Some(edge))
            .collect();
        let stated =
            100.0 * group.iter().map(|scored| scored.uncertainty).sum::<f32>() / group.len() as f32;
        let wrong = percent(&group, |scored| !(scored.is_exact() && scored.has_status()));
        let inexact = percent(&group, |scored| !scored.is_exact());
        writeln!(
            out,
            "| {edge} | {} | {stated:.1}% | {wrong:.1}% | {inexact:.1}% |",
            group.len()
        )?;
    }
    Ok(())
}

/// The CPU time of each prediction, reading of the real tree included, as the best of three.
pub(crate) fn speed(
    out: &mut impl Write,
    model: &ShellModel,
    scored: &[&Scored<'_>],
) -> Result<()> {
    let steps: Vec<_> = scored
        .iter()
        .map(|scored| (&scored.case.state, &scored.case.step))
        .collect();
    let (mut singles, mut batches) = (Vec::new(), Duration::ZERO);
    for piece in steps.chunks(32) {
        for (state, step) in piece {
            singles.push(best_time(|| model.predict(state, step))?);
        }
        batches += best_time(|| model.predict_batch(piece))?;
    }
    singles.sort_unstable();
    let at = |share: usize| {
        singles
            .get(singles.len() * share / 100)
            .copied()
            .unwrap_or_default()
    };
    let gain = singles.iter().sum::<Duration>().as_secs_f64() / batches.as_secs_f64();
    Ok(writeln!(
        out,
        "\nMedian {:.0?}, 99th percentile {:.0?}; batches are {gain:.2} times as fast.",
        at(50),
        at(99)
    )?)
}

/// Lists the wrong predictions, each with the effects that only one side has.
pub(crate) fn mistakes(out: &mut impl Write, scored: &[&Scored<'_>]) -> Result<()> {
    for scored in scored.iter().filter(|scored| !scored.is_exact()) {
        let Case {
            truth,
            state,
            step,
            family,
            ..
        } = scored.case;
        let only = |this: &Delta, other: &Delta| {
            let effects = this
                .effects()
                .iter()
                .filter(|effect| !other.effects().contains(effect))
                .take(2);
            Vec::from_iter(effects.map(|each| {
                (
                    each.kind(),
                    each.path()
                        .strip_prefix(state.directory())
                        .unwrap_or(each.path())
                        .to_owned(),
                )
            }))
        };
        let (missed, invented) = (
            only(truth, &scored.predicted),
            only(&scored.predicted, truth),
        );
        writeln!(
            out,
            "{family} {:.2} {:?} missed {missed:?} invented {invented:?}",
            scored.uncertainty,
            step.text()
        )?;
    }
    Ok(())
}

fn best_time<T>(work: impl Fn() -> Result<T, verisim_world::Error>) -> Result<Duration> {
    (0..3).try_fold(Duration::MAX, |best, _| {
        let started = clock_gettime(ClockId::ThreadCPUTime);
        std::hint::black_box(work()?);
        Ok(best.min((clock_gettime(ClockId::ThreadCPUTime) - started).try_into()?))
    })
}

fn percent<'a>(group: &[&Scored<'a>], holds: impl Fn(&Scored<'a>) -> bool) -> f64 {
    100.0 * group.iter().filter(|scored| holds(scored)).count() as f64 / group.len() as f64
}
