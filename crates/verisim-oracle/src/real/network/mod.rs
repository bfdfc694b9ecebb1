//! The network world on Linux's network stack.

mod built;
mod hosts;
mod lab;
mod links;
mod rules;
mod tcp;

use verisim_world::network::{Action, Delta, Network, State};
use verisim_world::{Error, Oracle};

use self::lab::Lab;

/// Linux's network stack as the oracle of the network world.
///
/// A host is a network namespace, a link a veth pair, a rule an entry in nftables, and a flow a TCP
/// connection whose packets cross every host on its route. None of them has a link to the machine's own
/// network. It needs `ip`, `ss`, `nft`, `perl` and `unshare`, but no privilege.
#[derive(Debug)]
pub struct Namespaces {
    /// `None` after a failure, which may have left it in any state.
    lab: Option<Lab>,
}

impl Namespaces {
    /// Makes an empty network, or says what is missing.
    pub fn start() -> Result<Self, Error> {
        Ok(Self {
            lab: Some(Lab::start()?),
        })
    }

    /// Builds all of the state that the last step reached, and reads it back from the kernel.
    pub fn look(&mut self) -> Result<State, Error> {
        let lab = self.lab.as_mut();
        lab.ok_or_else(|| {
            Error::Invalid("the network ended with the last error; take a step first".into())
        })?
        .look()
    }
}

impl Oracle<Network> for Namespaces {
    fn step(&mut self, state: &State, action: &Action) -> Result<Delta, Error> {
        state.check(action)?;
        let reusable = self
            .lab
            .take()
            .filter(|lab| lab.state == *state || !lab.built.hosts.is_crowded());
        let mut lab = reusable.map_or_else(Lab::start, Ok)?;
        lab.state.clone_from(state);
        let delta = lab.perform(*action)?;
        self.lab = Some(lab);
        Ok(delta)
    }
}
