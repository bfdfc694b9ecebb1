//! A way to a protected host, and its trial on an oracle.

use std::fmt;

use verisim_gate::{Finding, Rule};
use verisim_world::network::{Action, Flow, Network, Port, Reply, State};
use verisim_world::{Error, Oracle, World};

use crate::policy::Policy;
use crate::topology::Names;

/// A shortest chain of connections from an outsider to a protected host.
#[derive(Clone, Debug)]
pub struct Exposure {
    step: Option<usize>,
    path: Vec<Hop>,
    /// What the path crosses, before the way opens.
    before: State,
    after: State,
}

/// One connection of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hop {
    from: String,
    to: String,
    flow: Flow,
}

/// What an oracle answered when one hop was tried.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Trial {
    /// The connection that was tried.
    pub hop: Hop,
    /// Before the step at fault, or else before the whole change.
    pub before: Reply,
    /// After it.
    pub after: Reply,
}

impl Exposure {
    pub(crate) fn new(
        names: &Names,
        step: Option<usize>,
        path: &[Flow],
        [before, after]: [&Policy; 2],
    ) -> Result<Self, Error> {
        let hop = |&flow: &Flow| Hop {
            from: names.name(flow.client).into(),
            to: names.name(flow.server).into(),
            flow,
        };
        Ok(Self {
            step,
            path: path.iter().map(hop).collect(),
            before: before.excerpt(path)?,
            after: after.excerpt(path)?,
        })
    }

    /// The step that opens the way, from 1; `None` if one was open before the change and stays open.
    pub fn step(&self) -> Option<usize> {
        self.step
    }

    /// The connections, from the outsider to the protected host. Each is made from the host that the last reached.
    pub fn path(&self) -> &[Hop] {
        &self.path
    }

    /// Tries every hop on the hosts, links and rules that it crosses, before and after.
    ///
    /// It is an error if the oracle does not connect every hop afterwards.
    pub fn confirm(&self, oracle: &mut impl Oracle<Network>) -> Result<Vec<Trial>, Error> {
        let before = self.try_on(oracle, &self.before)?;
        let after = self.try_on(oracle, &self.after)?;

        let mut trials = Vec::new();
        for (hop, (before, after)) in self.path.iter().zip(before.into_iter().zip(after)) {
            if after != Reply::Done {
                return Err(Error::backend(format!(
                    "the oracle answered {after:?} to {hop}, so the path is unconfirmed; treat the change as unsafe"
                )));
            }
            let hop = hop.clone();
            trials.push(Trial { hop, before, after });
        }
        Ok(trials)
    }

    pub(crate) fn finding(&self) -> Finding {
        let cause = format_args!("A protected host lies open: {self}.");
        Finding::new(Rule::Exposure, cause).about([self.host().to_owned()])
    }

    fn outsider(&self) -> &str {
        self.path.first().map_or("", Hop::from)
    }

    fn host(&self) -> &str {
        self.path.last().map_or("", Hop::to)
    }

    fn try_on(
        &self,
        oracle: &mut impl Oracle<Network>,
        network: &State,
    ) -> Result<Vec<Reply>, Error> {
        let mut state = network.clone();
        let mut replies = Vec::new();
        for hop in &self.path {
            let delta = oracle.step(&state, &Action::Connect(hop.flow))?;
            Network::apply(&mut state, &delta)?;
            replies.push(*delta.reply());
        }
        Ok(replies)
    }
}

impl Hop {
    /// The host that connects.
    pub fn from(&self) -> &str {
        &self.from
    }

    /// The host that listens.
    pub fn to(&self) -> &str {
        &self.to
    }

    /// The port that it listens on.
    pub fn port(&self) -> Port {
        self.flow.port
    }
}

impl fmt::Display for Exposure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (outsider, host) = (self.outsider(), self.host());
        match self.step {
            Some(step) => write!(f, "step {step} lets {outsider} reach {host}: {outsider}")?,
            None => write!(
                f,
                "{outsider} can reach {host} already, and still could: {outsider}"
            )?,
        }
        for hop in &self.path {
            write!(f, " -> {}:{}", hop.to, hop.port())?;
        }
        Ok(())
    }
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} -> {}:{}", self.from, self.to, self.port())
    }
}
