//! The shipped models are accurate, training really learns, and bad weights or worlds are refused.

use anyhow::{Context, Result};
use verisim_model::{Dataset, Encoding, Learned, ModelError, Processor, Training};
use verisim_oracle::Reference;
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::{Action, Fact, Flow, Network, State};
use verisim_world::{Error, Oracle, World, WorldModel};

type Transition<W> = (
    <W as World>::State,
    <W as World>::Action,
    <W as World>::Delta,
);

fn transitions<W: World>(seed: u64, episodes: usize) -> Result<Vec<Transition<W>>>
where
    Reference: Oracle<W>,
    Random: Workload<W>,
{
    play(Random::new(Mix::Broad, seed), episodes)
}

fn play<W: World>(mut workload: impl Workload<W>, episodes: usize) -> Result<Vec<Transition<W>>>
where
    Reference: Oracle<W>,
{
    let mut transitions = Vec::new();
    for _ in 0..episodes {
        workload.play(&mut Reference, 48, |state, action, delta| {
            transitions.push((state.clone(), action.clone(), delta.clone()));
            Ok(())
        })?;
    }
    Ok(transitions)
}

/// The share of exact predictions in a batch, whose first few must match those made singly.
fn accuracy<W: Encoding>(model: &Learned<W>, transitions: &[Transition<W>]) -> Result<f64> {
    let steps: Vec<_> = transitions
        .iter()
        .map(|(state, action, _)| (state, action))
        .collect();
    let batch = model.predict_batch(&steps)?;
    for ((state, action), batched) in steps.iter().zip(&batch).step_by(10) {
        let single = model.predict(state, action)?;
        assert!(
            single.delta() == batched.delta()
                && (single.uncertainty() - batched.uncertainty()).abs() < 1e-3
        );
    }
    let exact = batch
        .iter()
        .zip(transitions)
        .filter(|(prediction, (_, _, truth))| prediction.delta() == truth);
    Ok(exact.count() as f64 / transitions.len() as f64)
}

fn trained(seed: u64, steps: u32) -> Result<Learned<Network>> {
    let mut dataset = Dataset::default();
    transitions::<Network>(1, 20)?
        .iter()
        .try_for_each(|(state, action, delta)| dataset.add(state, action, delta))?;
    Ok(Training::new(seed, steps).run(&dataset, drop)?)
}

#[test]
fn each_shipped_model_gets_99_in_100_unseen_steps_exactly_right() -> Result<()> {
    assert!(accuracy(&Learned::<Host>::shipped()?, &transitions::<Host>(7, 20)?)? >= 0.99);
    assert!(
        accuracy(
            &Learned::<Network>::shipped()?,
            &transitions::<Network>(7, 20)?
        )? >= 0.99
    );
    assert!(
        accuracy(
            &Learned::<Distributed>::shipped()?,
            &transitions::<Distributed>(7, 20)?
        )? >= 0.99
    );
    Ok(())
}

#[test]
fn the_distributed_model_holds_in_clusters_eight_times_those_of_its_training() -> Result<()> {
    let large = play::<Distributed>(Random::new(Mix::Broad, 7).scaled(8)?, 10)?;
    assert!(accuracy(&Learned::<Distributed>::shipped()?, &large)? >= 0.99);
    Ok(())
}

#[test]
fn weights_of_either_format_predict_and_are_stored_unchanged() -> Result<()> {
    let released: &[u8] = include_bytes!("distributed-0.1.0.safetensors");
    let voting: &[u8] = include_bytes!("../weights/distributed.safetensors");
    for bytes in [released, voting] {
        let model = Learned::<Distributed>::from_bytes(bytes)?.on(Processor::Cpu)?;
        assert!(accuracy(&model, &transitions::<Distributed>(7, 5)?)? >= 0.99);
        assert!(model.to_bytes()? == bytes);
    }
    Ok(())
}

#[test]
fn accuracy_comes_from_training_not_from_the_features() -> Result<()> {
    let unseen = transitions::<Network>(7, 5)?;
    let (before, after) = (
        accuracy(&trained(0, 0)?, &unseen)?,
        accuracy(&trained(0, 60)?, &unseen)?,
    );
    assert!(before < 0.2 && after > 0.5, "{before}, then {after}");
    Ok(())
}

#[test]
fn the_seed_decides_the_weights_and_they_load_as_stored() -> Result<()> {
    let bytes = trained(3, 2)?.to_bytes()?;
    assert!(bytes == trained(3, 2)?.to_bytes()? && bytes != trained(4, 2)?.to_bytes()?);
    assert!(Learned::<Network>::from_bytes(&bytes)?.to_bytes()? == bytes);
    Ok(())
}

#[test]
fn damaged_weights_are_refused_as_corrupt() -> Result<()> {
    let intact = Learned::<Network>::shipped()?.to_bytes()?;
    let mut flipped = intact.clone();
    flipped[intact.len() - 4] ^= 1;
    for bytes in [
        &flipped,
        &intact[..intact.len() - 1],
        &intact[..20],
        &[0xff; 64],
        &[],
    ] {
        assert!(matches!(
            Learned::<Network>::from_bytes(bytes),
            Err(ModelError::Corrupt(_))
        ));
    }
    Ok(())
}

#[test]
fn another_worlds_weights_are_refused_by_name() -> Result<()> {
    let error = Learned::<Host>::from_bytes(&Learned::<Network>::shipped()?.to_bytes()?)
        .err()
        .context("they loaded")?;
    assert!(
        error
            .to_string()
            .contains("are for `v1 network-1`, not `v1 host-1`"),
        "{error}"
    );
    Ok(())
}

#[test]
fn a_world_too_large_or_an_unknown_host_is_an_error() -> Result<()> {
    let model = Learned::<Network>::shipped()?;
    let crowded = State::new(
        4096,
        (0..20).map(|port| {
            Fact::Flow(Flow {
                client: 0,
                server: 1,
                port,
            })
        }),
    )?;
    assert!(matches!(
        model.predict(&crowded, &Action::Advance),
        Err(Error::TooLarge { .. })
    ));
    assert!(matches!(
        model.predict(&State::new(2, [])?, &Action::LinkUp(0, 2)),
        Err(Error::Unknown { .. })
    ));
    Ok(())
}

#[test]
fn an_empty_dataset_is_refused() {
    let trained = Training::new(0, 10).run(&Dataset::<Host>::default(), drop);
    assert!(matches!(
        trained,
        Err(ModelError::TooFewTransitions { found: 0, .. })
    ));
}
