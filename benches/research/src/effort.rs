//! Which episodes the studies draw, and how many.

use verisim_lab::Seed;

/// The seed and the sizes of a run.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// Chooses every study's episodes, and trains the checkpoints.
    pub seed: Seed,
    /// What each simulated study draws, or a fixed multiple of it.
    pub episodes: usize,
    /// The same for the studies of the real oracles.
    pub real_episodes: usize,
    /// The largest world, as a multiple of the size of training.
    pub scale: u8,
    pub(crate) checkpoint_steps_max: u32,
    pub(crate) timing_rounds: usize,
}

impl Effort {
    /// What the documented figures use.
    pub const FULL: Self = Self {
        seed: Seed(0),
        episodes: 200,
        real_episodes: 100,
        scale: 8,
        checkpoint_steps_max: u32::MAX,
        timing_rounds: 20,
    };
    /// Just enough to show that every study runs.
    pub const SMOKE: Self = Self {
        seed: Seed(0),
        episodes: 1,
        real_episodes: 1,
        scale: 1,
        checkpoint_steps_max: 2,
        timing_rounds: 1,
    };
}
