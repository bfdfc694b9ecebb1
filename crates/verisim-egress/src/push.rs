//! Holds a push until its commands are judged. The pack that follows them is not read, and streams.

use std::net::TcpStream;

use verisim_gate::Target;

use crate::attempts::Traffic;
use crate::body::Part;
use crate::fault::{Fault, TOO_LARGE};
use crate::git;
use crate::hub::Hub;

/// Room for about 9,000 refs.
const COMMANDS_BYTES_MAX: usize = 1 << 20;

/// What a client asks of a git repository on another machine.
#[derive(Debug)]
#[non_exhaustive]
pub struct Push<'a> {
    /// The machine. Over SSH it is as git names it, which may be an alias.
    pub target: &'a Target,
    /// The repository's path there, without slashes at its ends or a final `.git`.
    pub repository: &'a str,
    /// At least one.
    pub updates: &'a [RefUpdate],
    /// The proxy's end of the client's connection, by which the client's sandbox can be found.
    pub client: &'a TcpStream,
}

/// One command of a push. Ids are in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefUpdate {
    /// Such as `refs/heads/main`.
    pub reference: String,
    /// What the server has, by the client's word. The server refuses an update if it has something else.
    pub old: Option<String>,
    /// `None` deletes it.
    pub new: Option<String>,
}

/// A push on its way.
pub(crate) struct HeldPush<'a> {
    pub(crate) hub: &'a Hub,
    pub(crate) target: &'a Target,
    pub(crate) path: &'a str,
    pub(crate) client: &'a TcpStream,
    pub(crate) traffic: &'a Traffic,
    /// `None` once the push is judged.
    pub(crate) held: Option<Held>,
}

#[derive(Default)]
pub(crate) struct Held {
    /// As it is to be sent.
    bytes: Vec<u8>,
    /// Without HTTP's framing.
    content: Vec<u8>,
}

impl HeldPush<'_> {
    /// Takes the next `bytes`, and gives `send` what may leave by now.
    pub(crate) fn pass(
        &mut self,
        part: Part,
        bytes: &[u8],
        send: impl Fn(&[u8]) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(mut held) = self.held.take() else {
            return send(bytes);
        };
        held.bytes.extend_from_slice(bytes);
        if part == Part::Content {
            held.content.extend_from_slice(bytes);
            if let Some(updates) = git::updates(&held.content)? {
                self.judge(updates)?;
                return send(&held.bytes);
            }
        }
        if held.bytes.len() > COMMANDS_BYTES_MAX {
            return Err(Fault::unreadable(
                TOO_LARGE,
                "push fewer refs at once; their list is over 1 MiB",
            ));
        }
        self.held = Some(held);
        Ok(())
    }

    fn judge(&self, updates: Vec<RefUpdate>) -> Result<(), Fault> {
        // Git sends an empty list when it has nothing to do, and to try its login.
        if updates.is_empty() {
            return Ok(());
        }
        let path = self.path.trim_matches('/');
        let push = Push {
            target: self.target,
            repository: path.strip_suffix(".git").unwrap_or(path),
            updates: &updates,
            client: self.client,
        };
        self.hub.ask(|judge| judge.push(&push))?;
        self.traffic.note_push(updates);
        Ok(())
    }
}
