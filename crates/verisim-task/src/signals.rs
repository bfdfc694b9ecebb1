//! Reaches a running action from another thread.

use crate::error::{Error, ErrorKind};

/// A way to reach running [`Action`](crate::Action)s from another thread. A signal goes to all that were given this
/// and are running, or else to the next.
#[derive(Clone, Debug)]
pub struct Signals(pub(crate) verisim_sandbox::Signals);

impl Signals {
    /// A channel with nothing sent yet.
    ///
    /// # Errors
    /// If this process has no file descriptors left.
    pub fn new() -> Result<Self, Error> {
        verisim_sandbox::Signals::new().map(Self).map_err(no_pipe)
    }

    /// For a program that stands in for its command. From now on its own `SIGHUP`, `SIGINT`, `SIGQUIT`, `SIGTERM`,
    /// `SIGUSR1`, `SIGUSR2` and `SIGWINCH` are [sent](Signals::send) here, in place of their earlier handlers.
    ///
    /// # Errors
    /// As [`Signals::new`].
    pub fn of_process() -> Result<Self, Error> {
        verisim_sandbox::Signals::of_process()
            .map(Self)
            .map_err(no_pipe)
    }

    /// Acts as Ctrl-C: the action gets two seconds to end, and commits nothing.
    pub fn interrupt(&self) {
        self.send(rustix::process::Signal::INT.as_raw());
    }

    /// Passes a signal on by its number. `SIGINT`, `SIGTERM`, `SIGHUP`, `SIGQUIT` and `SIGKILL` interrupt the action,
    /// and `SIGWINCH` resizes its terminal. Numbers that name no signal are ignored.
    pub fn send(&self, signal: i32) {
        if let Ok(signal @ 1..=64) = u8::try_from(signal) {
            self.0.send(signal);
        }
    }
}

pub(crate) fn no_pipe(error: std::io::Error) -> Error {
    let problem = format!("cannot make a pipe: {error}; raise `ulimit -n`");
    Error::new(ErrorKind::Storage, problem).because(error)
}
