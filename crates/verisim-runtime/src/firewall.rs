//! Shows the path by which a firewall change would lay a protected host open. Start with [`Topology`].

pub use verisim_firewall::{Exposure, FILE_BYTES_MAX, FileError, Hop, Review, Topology, Trial};
