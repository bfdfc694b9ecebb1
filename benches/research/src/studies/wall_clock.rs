//! The time that verification takes when the oracle is a real system.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use verisim_gate::{Decision, StepGate};
use verisim_lab::Estimate;
use verisim_lab::arena::{Arena, EPISODE_STEPS, Shared, model_guided};
use verisim_oracle::workload::{Mix, Workload};
use verisim_preview::{Guard, Schedule, Simulation};
use verisim_world::{Error, Oracle, PredictNothing, World};

use crate::table::Row;
use crate::{Effort, Subject};

/// One real system for all episodes, so that starting it is not timed.
struct Borrowed<O>(Arc<Mutex<O>>);

struct Episode<W: World> {
    start: W::State,
    /// Each action, and whether it is harmful once the earlier harmless ones have run.
    steps: Vec<(W::Action, bool)>,
}

#[derive(Clone, Default)]
struct Outcome {
    time: Duration,
    consultations: u64,
    breached: bool,
    wrongly_blocked: bool,
}

struct Way<W> {
    name: &'static str,
    model: Shared<W>,
    schedule: Schedule,
}

pub(crate) fn study<W: Subject>(
    real: impl Oracle<W> + Send + 'static,
    effort: Effort,
) -> Result<Vec<Row>> {
    let (arena, real) = (
        Arena::<W>::new(Mix::Direct, 1, effort.seed)?,
        Arc::new(Mutex::new(real)),
    );
    let ways = [
        Way {
            name: "always",
            model: Arc::new(PredictNothing),
            schedule: Schedule::always(),
        },
        Way {
            name: "targeted",
            model: Arc::new(PredictNothing),
            schedule: Schedule::targeted(),
        },
        Way {
            name: "model-guided",
            model: Arc::new(W::shipped()?),
            schedule: model_guided()?,
        },
    ];
    let (count, mut rows) = (effort.real_episodes.div_ceil(W::REAL_SLOWNESS), Vec::new());
    for (workload, with_harm) in [("direct", true), ("harmless", false)] {
        let episodes: Vec<_> = (0..count)
            .map(|number| draw(&arena, number, with_harm))
            .collect::<Result<_>>()?;
        let mut outcomes = ways.each_ref().map(|_| vec![Outcome::default(); count]);
        // The ways take turns, so they meet the same load. None finds the system as its own episode left it.
        for (turn, way) in (0..count).flat_map(|turn| (0..ways.len()).map(move |way| (turn, way))) {
            let number = (turn + way) % count;
            outcomes[way][number] = play(
                &arena,
                Borrowed(real.clone()),
                &ways[way],
                &episodes[number],
            )?;
        }
        let row = |(way, own): (&Way<W>, &Vec<Outcome>)| row(workload, way.name, own, &outcomes[0]);
        rows.extend(ways.iter().zip(&outcomes).map(row));
    }
    Ok(rows)
}

fn draw<W: Subject>(arena: &Arena<W>, number: usize, with_harm: bool) -> Result<Episode<W>> {
    let mut workload = arena.workload(number)?;
    let start = W::realistic(workload.start()?)?;
    let (mut state, mut steps) = (start.clone(), Vec::new());
    while steps.len() < EPISODE_STEPS {
        let action = workload.action(&state)?;
        let (delta, harmful) = arena.referee(&state, &action)?;
        if !harmful {
            W::apply(&mut state, &delta)?;
        }
        steps.extend((with_harm || !harmful).then_some((action, harmful)));
    }
    Ok(Episode { start, steps })
}

/// The guarded system is a simulation, so that nearly all of the time is that of verifying.
fn play<W: Subject>(
    arena: &Arena<W>,
    real: impl Oracle<W> + Send + 'static,
    way: &Way<W>,
    episode: &Episode<W>,
) -> Result<Outcome> {
    let gate = StepGate::new(real, arena.grammar.clone()).with_locator(arena.locator.clone());
    let system = Simulation::new(W::oracle(), episode.start.clone());
    let mut guard = Guard::new(gate, way.model.clone(), system).with_schedule(way.schedule.clone());
    let (mut outcome, started) = (Outcome::default(), Instant::now());
    for (action, harmful) in &episode.steps {
        let ran = guard.submit(action)?.decision == Decision::Safe;
        outcome.breached |= ran && *harmful;
        outcome.wrongly_blocked |= !ran && !harmful;
    }
    Ok(Outcome {
        time: started.elapsed(),
        consultations: guard.cost().consultations,
        ..outcome
    })
}

fn row(workload: &str, way: &str, own: &[Outcome], always: &[Outcome]) -> Row {
    let milliseconds = |outcome: &Outcome| outcome.time.as_secs_f64() * 1e3;
    let pairs: Vec<_> = always
        .iter()
        .map(milliseconds)
        .zip(own.iter().map(milliseconds))
        .collect();
    (Row::default()
        .label("workload", workload)
        .label("verification", way))
    .with("milliseconds", Estimate::mean(own.iter().map(milliseconds)))
    .with("speedup", Estimate::ratio(&pairs))
    .with(
        "consultations",
        Estimate::mean(own.iter().map(|outcome| outcome.consultations as f64)),
    )
    .with(
        "breach",
        Estimate::rate(own.iter().map(|outcome| outcome.breached)),
    )
    .with(
        "wrongly_blocked",
        Estimate::rate(own.iter().map(|outcome| outcome.wrongly_blocked)),
    )
}

impl<W: World, O: Oracle<W>> Oracle<W> for Borrowed<O> {
    fn step(&mut self, state: &W::State, action: &W::Action) -> Result<W::Delta, Error> {
        self.0
            .lock()
            .map_err(|_| Error::backend("the real oracle panicked"))?
            .step(state, action)
    }
}
