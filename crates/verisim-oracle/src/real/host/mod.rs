//! The host world on Linux itself.

mod calls;
mod machine;
mod rebuild;
mod snapshot;

use verisim_world::host::{Action, Delta, Host, State};
use verisim_world::{Error, Oracle};

use self::machine::Machine;

/// The running kernel as the oracle of the host world.
///
/// Each process of the state is a real one that makes the real system call, chrooted to a tmpfs in private
/// namespaces. The delta is what has changed when the files and `/proc` are read afterwards.
///
/// It needs `perl` and `unshare`. Users other than root exist only if the caller is root, or has
/// subordinate ids and `newuidmap`.
#[derive(Debug)]
pub struct Kernel {
    /// `None` after a failure, which may have left it in any state.
    machine: Option<Machine>,
}

impl Kernel {
    /// Makes the namespaces, or says what is missing.
    pub fn start() -> Result<Self, Error> {
        Ok(Self {
            machine: Some(Machine::start()?),
        })
    }
}

impl Oracle<Host> for Kernel {
    fn step(&mut self, state: &State, action: &Action) -> Result<Delta, Error> {
        let mut machine = self.machine.take().map_or_else(Machine::start, Ok)?;
        if machine.reached.as_ref() != Some(state) {
            machine.rebuild(state)?;
        }
        let mut delta = Delta::new(machine.perform(state, action)?);
        delta.extend(machine.observe(state)?);
        self.machine = Some(machine);
        Ok(delta)
    }
}
