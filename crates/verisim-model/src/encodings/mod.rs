//! The encodings of the built-in worlds, and the weights that ship for them.

mod distributed;
mod host;
mod lookups;
mod network;

use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;

use crate::{Learned, ModelError};

macro_rules! ship {
    ($($world:ty: $file:literal),*) => {$(
        impl Learned<$world> {
            /// The model whose weights are built into this crate.
            pub fn shipped() -> Result<Self, ModelError> {
                Self::from_bytes(include_bytes!(concat!("../../weights/", $file, ".safetensors")))
            }
        }
    )*};
}

ship!(Host: "host", Network: "network", Distributed: "distributed");
