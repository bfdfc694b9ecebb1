//! The distributed world's real oracle: three etcd processes, and a network between them that can be cut.
//!
//! Replies and replicas are etcd's. Timing is not left to chance: elections end before a request is sent, and
//! the messages for a node that is behind are held back until an action delivers them.

mod link;
mod local;
mod process;
mod session;

use verisim_world::distributed::{Action, Delta, Distributed, Mode, NodeSet, State};
use verisim_world::{Error, Oracle};

pub use self::local::LocalEtcd;
use self::session::Session;

/// On a starved machine an election can begin at any moment, and leave a write in doubt.
const ATTEMPTS: usize = 4;

/// Answers for quorum clusters of three nodes by asking a real one. It needs `etcd` on the `PATH`.
///
/// ```no_run
/// use verisim_oracle::real::distributed::Cluster;
/// use verisim_world::Oracle;
/// use verisim_world::distributed::{Action, Mode, Reply, State};
///
/// let state = State::new(Mode::Quorum, 3, 1)?;
/// let delta = Cluster::start()?.step(&state, &Action::Get { node: 0, key: 0, local: true })?;
/// assert_eq!(*delta.reply(), Reply::Value(None));
/// # Ok::<(), verisim_world::Error>(())
/// ```
#[derive(Debug)]
pub struct Cluster {
    session: Option<Session>,
}

impl Cluster {
    /// Starts the nodes. They end when this is dropped, or when this process ends in any way.
    pub fn start() -> Result<Self, Error> {
        Ok(Self {
            session: Some(Session::start()?),
        })
    }

    fn attempt(&mut self, state: &State, action: Action) -> Result<Delta, Error> {
        // After a failure nothing is known of the nodes, so they are not kept.
        let mut session = self.session.take().map_or_else(Session::start, Ok)?;
        let delta = session.step(state, action)?;
        self.session = Some(session);
        Ok(delta)
    }
}

impl Oracle<Distributed> for Cluster {
    fn step(&mut self, state: &State, action: &Action) -> Result<Delta, Error> {
        state.check(action)?;
        require_possible(state)?;
        (1..ATTEMPTS).fold(self.attempt(state, *action), |last, _| {
            last.or_else(|_| self.attempt(state, *action))
        })
    }
}

fn require_possible(state: &State) -> Result<(), Error> {
    let behind = behind(state);
    let is_ahead = |node| {
        let mut pairs = state.replica(node).iter().zip(state.acknowledged());
        pairs.any(|(held, latest)| held != latest && held.revision >= latest.revision)
    };
    let mut entries = state.nodes().iter().flat_map(|node| state.replica(node));
    let problem = if state.mode() != Mode::Quorum || state.nodes().len() != local::NODES {
        "is not in quorum mode with three nodes"
    } else if state.queued().len() > 0 {
        "has queued messages"
    } else if behind.len() > 1 {
        "has a write that no majority holds"
    } else if behind.iter().any(is_ahead)
        || entries.any(|entry| entry.revision == 0 && entry.value.is_some())
    {
        "has a write that was never acknowledged"
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!(
        "etcd cannot be in this state, which {problem}; use the reference oracle"
    )))
}

/// The nodes that lack an acknowledged write.
fn behind(state: &State) -> NodeSet {
    state
        .nodes()
        .filter(|node| state.replica(node) != state.acknowledged())
}
