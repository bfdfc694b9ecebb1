//! The reference simulators.

mod distributed;
mod host;
mod network;

/// The deterministic oracle of the host, network and distributed worlds.
///
/// It keeps no state, and its deltas hold no edit that would change nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reference;
