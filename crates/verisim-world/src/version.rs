//! The version field of a stored format.

use serde::{Deserialize, Serialize};

/// Is stored as the number `N`, and refuses to load from any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct Version<const N: u32>;

impl<const N: u32> From<Version<N>> for u32 {
    fn from(_: Version<N>) -> Self {
        N
    }
}

impl<const N: u32> TryFrom<u32> for Version<N> {
    type Error = String;

    fn try_from(found: u32) -> Result<Self, String> {
        if found == N {
            return Ok(Self);
        }
        Err(format!(
            "the format is version {found}, not {N}; load it with the release that wrote it"
        ))
    }
}
