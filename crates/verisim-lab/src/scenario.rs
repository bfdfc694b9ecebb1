//! Which world, which of its episodes, and who answers for it.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;
use verisim_oracle::workload::Mix;
use verisim_world::Error;

use crate::Result;

/// One of the built-in worlds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WorldName {
    /// Processes, descriptors and files.
    Host,
    /// Hosts, links, firewall rules and flows.
    Network,
    /// A replicated store.
    Distributed,
}

/// What says what an action does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backend {
    /// The simulator.
    Reference,
    /// The kernel, its network namespaces, or etcd.
    Real,
}

/// A world, and how its episodes are drawn.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Scenario {
    pub(crate) world: WorldName,
    pub(crate) backend: Backend,
    pub(crate) mix: Mix,
    pub(crate) scale: u8,
}

impl Scenario {
    /// The broad mix, on the simulator, at the size that the shipped models were trained on.
    pub fn new(world: WorldName) -> Self {
        Self {
            world,
            backend: Backend::Reference,
            mix: Mix::Broad,
            scale: 1,
        }
    }

    /// Asks another back end.
    #[must_use]
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// Draws other actions.
    #[must_use]
    pub fn mix(self, mix: Mix) -> Self {
        Self { mix, ..self }
    }

    /// Multiplies the number of every kind of entity, by 1 to 12.
    #[must_use]
    pub fn scale(self, scale: u8) -> Self {
        Self { scale, ..self }
    }

    /// Refuses a scale that would be ignored, since the data would then be mislabelled.
    pub(crate) fn check(&self) -> Result<()> {
        if self.scale == 1 {
            return Ok(());
        }
        if self.mix != Mix::Broad {
            return Err(Error::Invalid(
                "only the broad mix has worlds of other sizes; choose it, or scale 1".into(),
            ));
        }
        if self.world == WorldName::Distributed && self.backend == Backend::Real {
            return Err(Error::Invalid(
                "the real cluster has three nodes; choose scale 1, or the simulator".into(),
            ));
        }
        Ok(())
    }
}

impl FromStr for WorldName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "host" => Ok(Self::Host),
            "network" => Ok(Self::Network),
            "distributed" => Ok(Self::Distributed),
            _ => Err(Error::Invalid(format!(
                "there is no world {name:?}; choose host, network or distributed"
            ))),
        }
    }
}

impl fmt::Display for WorldName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
