//! How each world's models are trained, and how much of it the studies can afford.

use anyhow::Result;
use verisim_lab::{BuiltIn, Seed};
use verisim_model::{Dataset, Training};
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;

/// A world under study.
pub trait Subject: BuiltIn {
    /// The gradient steps that the shipped model took.
    const TRAINING_STEPS: u32;
    /// The gradient steps of the two weaker checkpoints.
    const CHECKPOINT_STEPS: [u32; 2];
    /// The real oracle plays this many times fewer episodes than the fastest one.
    const REAL_SLOWNESS: usize;

    /// How the shipped model was trained.
    fn training(seed: u64) -> Training {
        Training::new(seed, Self::TRAINING_STEPS)
    }
}

/// Oracle transitions from `episodes` episodes of 96 steps, four in five of them from the broad mix.
pub fn dataset<W: Subject>(seed: u64, episodes: u64) -> Result<Dataset<W>> {
    let mut dataset = Dataset::default();
    let mut seeds = fastrand::Rng::with_seed(seed);
    for episode in 0..episodes {
        let mix = [Mix::Direct, Mix::Indirect]
            .get(episode as usize % 10)
            .copied()
            .unwrap_or(Mix::Broad);
        let mut workload = W::workload(Random::new(mix, seeds.u64(Seed::TRAINING..)));
        workload.play(&mut W::oracle(), 96, |state, action, delta| {
            dataset.add(state, action, delta)
        })?;
    }
    Ok(dataset)
}

impl Subject for Host {
    const TRAINING_STEPS: u32 = 20_000;
    const CHECKPOINT_STEPS: [u32; 2] = [180, 400];
    const REAL_SLOWNESS: usize = 1;
}

impl Subject for Network {
    const TRAINING_STEPS: u32 = 6_000;
    const CHECKPOINT_STEPS: [u32; 2] = [120, 240];
    const REAL_SLOWNESS: usize = 4;
}

impl Subject for Distributed {
    const TRAINING_STEPS: u32 = 10_000;
    const CHECKPOINT_STEPS: [u32; 2] = [90, 200];
    const REAL_SLOWNESS: usize = 10;

    fn training(seed: u64) -> Training {
        Training::new(seed, Self::TRAINING_STEPS).with_votes()
    }
}
