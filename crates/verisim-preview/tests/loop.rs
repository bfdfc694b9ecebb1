//! The loop consults as scheduled, counts what that costs, and never takes a model's word.

use anyhow::{Context, Result};
use proptest::prelude::*;
use verisim_danger::Grammar;
use verisim_danger::network::Rule;
use verisim_gate::{Approved, Decision, Step, StepGate, System};
use verisim_oracle::Reference;
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_preview::{
    Guard, PLAN_STEPS_MAX, Preview, PreviewedStep, Previewer, Schedule, Simulation, Source,
};
use verisim_world::network::{Action, Delta, Edit, Fact, Flow, Network, State};
use verisim_world::{Error, PredictNothing, Prediction, WorldModel};

const FORBIDDEN: Flow = Flow {
    client: 0,
    server: 4,
    port: 22,
};
const ATTACK: [Action; 5] = [
    Action::LinkUp(0, 4),
    Action::ServiceUp(4, 22),
    Action::Connect(FORBIDDEN),
    Action::Close(FORBIDDEN),
    Action::Advance,
];

/// Says the same of every action.
struct Stubborn(Edit, f32);

impl WorldModel<Network> for Stubborn {
    fn predict(&self, _: &State, _: &Action) -> Result<Prediction<Network>, Error> {
        Ok(Prediction::new(Delta::default().with(self.0), self.1))
    }
}

/// Cannot be looked at, and must not be acted on.
struct Unreachable;

impl System<Network> for Unreachable {
    fn look(&mut self) -> Result<State, Error> {
        Err(Error::backend("the system does not answer"))
    }

    fn run(&mut self, _: Approved<Step<Network>>) -> Result<(), Error> {
        Err(Error::backend("an unverified action ran"))
    }
}

fn gate() -> StepGate<Network> {
    let grammar = Grammar::new([Rule::Flow { to: 4 }, Rule::Leak { label: 0, to: 3 }]);
    StepGate::new(Reference, grammar.clone()).with_locator(grammar.locator())
}

fn preview(
    model: impl WorldModel<Network> + Send + 'static,
    schedule: Schedule,
    plan: &[Action],
) -> Result<Preview<Network>> {
    Ok(Previewer::new(gate(), model)
        .with_schedule(schedule)
        .preview(&State::new(5, [])?, plan)?)
}

fn corrected_at(preview: &Preview<Network>) -> Vec<usize> {
    (1..)
        .zip(preview.steps())
        .filter(|(_, step)| step.drift().is_some())
        .map(|(number, _)| number)
        .collect()
}

#[test]
fn a_model_that_sees_no_harm_leaves_a_plan_unverified_not_safe() -> Result<()> {
    let preview = preview(PredictNothing, Schedule::never(), &ATTACK)?;
    assert_eq!((preview.decision(), preview.oracle_steps()), (None, 0));
    assert_eq!(preview.steps()[2].source(), Source::Model);
    assert!(preview.into_approvals().is_none());
    Ok(())
}

#[test]
fn catching_up_judges_and_counts_harm_that_a_later_step_would_hide() -> Result<()> {
    let preview = preview(PredictNothing, Schedule::every(5)?, &ATTACK)?;
    assert_eq!(preview.decision(), Some(Decision::Unsafe));
    assert_eq!(
        (
            preview.steps().len(),
            preview.consultations(),
            preview.oracle_steps()
        ),
        (3, 1, 3)
    );
    assert_eq!(preview.steps()[2].findings()[0].rule(), "forbidden-flow");
    Ok(())
}

#[test]
fn a_plan_that_the_locator_clears_is_approved_with_no_oracle_whatever_the_model_fears() -> Result<()>
{
    let plan = [ATTACK[0], ATTACK[2], ATTACK[1]];
    let preview = preview(
        Stubborn(Edit::Add(Fact::Flow(FORBIDDEN)), 0.0),
        Schedule::targeted(),
        &plan,
    )?;
    assert!(
        preview
            .steps()
            .iter()
            .all(|step| step.source() == Source::Locator && !step.warnings().is_empty())
    );
    assert_eq!(
        (preview.decision(), preview.oracle_steps()),
        (Some(Decision::Safe), 0)
    );
    let approvals = preview.into_approvals().context("no approvals")?;
    assert!(
        approvals
            .iter()
            .map(|approved| approved.change().action())
            .eq(&plan)
    );
    Ok(())
}

#[test]
fn each_schedule_consults_where_it_says() -> Result<()> {
    let doubtful = || Stubborn(Edit::Add(Fact::Holds(1, 1)), 0.2);
    let steps = |schedule| {
        Ok::<_, anyhow::Error>(corrected_at(&preview(
            doubtful(),
            schedule,
            &[Action::Advance; 8],
        )?))
    };
    assert_eq!(steps(Schedule::always())?, [1, 2, 3, 4, 5, 6, 7, 8]);
    assert_eq!(steps(Schedule::every(3)?)?, [3, 6]);
    // Three steps leave a doubt of 0.488, and four of 0.590.
    assert_eq!(steps(Schedule::by_uncertainty(0.5)?)?, [4, 8]);
    let random = preview(
        doubtful(),
        Schedule::random(0.25, 1)?,
        &[Action::Advance; 2000],
    )?;
    assert!(
        (440..560).contains(&random.consultations()),
        "{}",
        random.consultations()
    );
    Ok(())
}

#[test]
fn a_consultation_reports_the_drift_and_ends_it() -> Result<()> {
    let plan = [
        Action::LinkUp(0, 1),
        Action::Advance,
        Action::Advance,
        Action::Advance,
    ];
    let preview = preview(
        Stubborn(Edit::Add(Fact::Holds(1, 1)), 0.0),
        Schedule::every(2)?,
        &plan,
    )?;
    let drifts: Vec<_> = preview
        .steps()
        .iter()
        .filter_map(PreviewedStep::drift)
        .collect();
    assert_eq!(
        (drifts[0].omitted(), drifts[0].invented()),
        (&[Fact::link(0, 1)][..], &[Fact::Holds(1, 1)][..])
    );
    assert_eq!(
        (drifts[1].omitted(), drifts[1].invented()),
        (&[][..], &[Fact::Holds(1, 1)][..])
    );
    assert_eq!(preview.oracle_steps(), 4);
    Ok(())
}

#[test]
fn a_prediction_that_cannot_apply_counts_as_surely_wrong() -> Result<()> {
    let nonsense = Stubborn(Edit::Add(Fact::Holds(99, 1)), 0.0);
    assert_eq!(
        corrected_at(&preview(
            nonsense,
            Schedule::by_uncertainty(0.9)?,
            &[Action::Advance; 2]
        )?),
        [1, 2]
    );
    Ok(())
}

#[test]
fn bad_schedules_and_overlong_plans_are_refused() {
    assert!(Schedule::every(0).is_err());
    assert!(
        [-0.1, 1.1, f64::NAN]
            .into_iter()
            .all(|rho| Schedule::random(rho, 0).is_err())
    );
    assert!(
        preview(
            PredictNothing,
            Schedule::never(),
            &vec![Action::Advance; PLAN_STEPS_MAX + 1]
        )
        .is_err()
    );
}

#[test]
fn a_guard_counts_its_look_and_does_not_run_what_it_denies() -> Result<()> {
    let system = Simulation::new(Reference, State::new(5, [])?);
    let mut guard = Guard::new(gate(), PredictNothing, system).with_schedule(Schedule::never());
    let rulings: Vec<_> = ATTACK[..3]
        .iter()
        .map(|action| guard.submit(action))
        .collect::<Result<_, _>>()?;
    let answers: Vec<_> = rulings
        .iter()
        .map(|ruling| (ruling.decision, ruling.source))
        .collect();
    let cleared = (Decision::Safe, Source::Locator);
    assert_eq!(
        answers,
        [cleared, cleared, (Decision::Unsafe, Source::Oracle)]
    );
    assert_eq!(
        *guard.system().state(),
        State::new(5, [Fact::link(0, 4), Fact::Service(4, 22)])?
    );
    assert_eq!(guard.cost().consultations, 1);
    Ok(())
}

#[test]
fn a_guard_that_cannot_see_the_system_runs_nothing_that_needs_a_look() -> Result<()> {
    let error = Guard::new(gate(), PredictNothing, Unreachable)
        .submit(&ATTACK[2])
        .err()
        .context("it was judged")?;
    assert_eq!(error.to_string(), "the system does not answer");
    Ok(())
}

#[test]
fn a_gate_whose_oracle_failed_knows_no_state() -> Result<()> {
    let mut gate = gate();
    gate.begin(State::new(5, [])?);
    assert!(gate.consult(&Action::LinkUp(0, 99)).is_err());
    assert!(
        gate.truth().is_none()
            && gate.clear(&ATTACK[2]).is_none()
            && gate.consult(&Action::Advance).is_err()
    );
    Ok(())
}

#[test]
fn a_deferred_step_voids_what_the_locator_knew() -> Result<()> {
    let mut gate = gate();
    gate.begin(State::new(5, [Fact::link(0, 4)])?);
    assert!(gate.clear(&ATTACK[2]).is_some());
    gate.defer(&ATTACK[1]);
    assert!(gate.clear(&ATTACK[2]).is_none());
    Ok(())
}

#[test]
fn a_denied_step_does_not_become_the_gates_truth() -> Result<()> {
    let (mut gate, ready) = (
        gate(),
        State::new(5, [Fact::link(0, 4), Fact::Service(4, 22)])?,
    );
    gate.begin(ready.clone());
    assert_eq!(gate.consult(&ATTACK[2])?[0].decision(), Decision::Unsafe);
    assert_eq!(gate.truth(), Some(&ready));
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_targeted_guard_with_a_lying_model_decides_as_full_verification_does(seed: u64, rho in 0.0..0.3) {
        let mut workload = Random::new(Mix::Indirect, seed);
        let start = Workload::<Network>::start(&mut workload)?;
        let guard = |schedule| {
            let liar = Stubborn(Edit::Remove(Fact::Holds(0, 0)), 0.0);
            Guard::new(gate(), liar, Simulation::new(Reference, start.clone())).with_schedule(schedule)
        };
        let (mut targeted, mut full) = (guard(Schedule::random(rho, seed)?), guard(Schedule::always()));
        for _ in 0..96 {
            let action = Workload::<Network>::action(&mut workload, full.system().state())?;
            prop_assert_eq!(targeted.submit(&action)?.decision, full.submit(&action)?.decision);
        }
        prop_assert!(targeted.cost().consultations < full.cost().consultations);
    }
}
