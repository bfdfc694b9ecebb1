//! Divides the workloads' seeds so that no measurement draws an episode that a model may have trained on.

/// Chooses the episodes of a measurement or a data set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seed(pub u32);

impl Seed {
    /// Training and data sets draw their workloads' seeds from here upward, and measurements stay below.
    pub const TRAINING: u64 = 1 << 63;
    /// How many workloads one seed has of each sort.
    pub(crate) const STREAMS: u32 = 1 << 31;

    /// The seed of a measurement's workload with this number.
    pub fn for_measuring(self, number: u32) -> u64 {
        u64::from(self.0) * u64::from(Self::STREAMS) + u64::from(number % Self::STREAMS)
    }

    /// The seed of a data set's episode with this number.
    pub(crate) fn for_training(self, episode: u32) -> u64 {
        Self::TRAINING + self.for_measuring(episode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_seed_measures_on_what_another_exports() {
        assert!(Seed(u32::MAX).for_measuring(u32::MAX) < Seed(0).for_training(0));
        assert!(Seed(0).for_training(Seed::STREAMS - 1) < Seed(1).for_training(0));
    }
}
