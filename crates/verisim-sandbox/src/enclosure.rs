//! A place for commands that build a sandbox of their own, which Landlock and seccomp would forbid.

use std::path::Path;

use crate::{Command, Error, Exit, Host, Observer, Sandbox, Spec, Starting};

/// Namespaces alone: one directory is really writable, all else is read-only, and there is no network.
///
/// It stops accidents, and is not for an agent's commands. It has no layers, so nothing can be staged in
/// it. Dropping it kills every process inside.
#[derive(Debug)]
pub struct Enclosure(Sandbox);

impl Enclosure {
    /// `scratch` is an empty private directory outside `writable`. Both are absolute and free of links.
    ///
    /// # Errors
    /// If the kernel refuses the namespaces or the mounts.
    pub fn new(scratch: &Path, writable: &Path) -> Result<Self, Error> {
        let spec = Spec {
            enclosed: Some(writable.into()),
            ..Spec::new(scratch)
        };
        Starting::new(spec, Host::WITHOUT_LANDLOCK)?
            .ready()
            .map(Self)
    }

    /// Runs `command` to its end.
    ///
    /// # Errors
    /// If the enclosure was killed from outside.
    pub fn run(
        &mut self,
        command: &Command<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Exit, Error> {
        self.0.run(command, observer)
    }
}
