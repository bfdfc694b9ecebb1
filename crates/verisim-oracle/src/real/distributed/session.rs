//! Carries out actions on the nodes, and spells what they then hold as a delta.

use std::collections::BTreeMap;
use std::time::Duration;

use verisim_etcd_client as etcd;
use verisim_etcd_client::{Client, Compare, Consistency, Operation, Settings, Span, Txn};
use verisim_world::distributed::{
    Action, Delta, Distributed, Edit, Entry, Key, Node, NodeSet, Reply, State, Value,
};
use verisim_world::{Error, World};

use super::{LocalEtcd, behind};

const PREFIX: &str = "key/";
/// A quarter of etcd's default, since every other fault waits for an election.
const ELECTION_MS: u32 = 250;
/// How long a node that has not rejoined is given to answer. It accepts connections, and says nothing.
const SILENCE: Duration = Duration::from_millis(200);

/// The cluster's revision after a write, and the value that it was to write.
type Written = (i64, Option<Value>);

/// A cluster, and the state that it is in.
#[derive(Debug)]
pub(super) struct Session {
    etcd: LocalEtcd,
    reached: Option<State>,
    /// By etcd's revision. It keeps no record of deleted keys, and numbers a rebuilt state in its own way.
    writes: BTreeMap<i64, (Key, Entry)>,
    revision: i64,
    /// Whether a leader is known to stand since the last fault.
    settled: bool,
}

impl Session {
    pub(super) fn start() -> Result<Self, Error> {
        Ok(Self {
            etcd: LocalEtcd::electing_after(ELECTION_MS)?,
            reached: None,
            writes: BTreeMap::new(),
            revision: 0,
            settled: true,
        })
    }

    pub(super) fn step(&mut self, before: &State, action: Action) -> Result<Delta, Error> {
        if self.reached.as_ref() != Some(before) {
            self.rebuild(before)?;
        }
        let mut delta = match action {
            Action::Get {
                node,
                key,
                local: true,
            } => Delta::new(self.read_locally(before, node, key)?),
            Action::Put { node, key, .. }
            | Action::Get { node, key, .. }
            | Action::CompareAndSwap { node, key, .. }
            | Action::Delete { node, key } => self.request(before, action, node, key)?,
            Action::Deliver { from, to } => {
                self.deliver(before, NodeSet::only(from) | NodeSet::only(to))?
            }
            Action::Advance => self.deliver(before, NodeSet::EMPTY)?,
            Action::Partition(nodes) => self.partition(nodes),
            Action::Heal => self.partition(NodeSet::EMPTY),
            Action::Crash(node) => self.set_up(before, node, false)?,
            Action::Restart(node) => self.set_up(before, node, true)?,
        };
        let after = self.describe_replicas(before, &mut delta)?;
        self.etcd.hold(behind(&after) | after.rejoining());
        self.reached = Some(after);
        Ok(delta)
    }

    fn partition(&mut self, nodes: NodeSet) -> Delta {
        if self.etcd.apart() == nodes {
            return Delta::default();
        }
        self.etcd.partition(nodes);
        self.settled = false;
        Delta::default().with(Edit::SetApart(nodes))
    }

    fn set_up(&mut self, before: &State, node: Node, up: bool) -> Result<Delta, Error> {
        if self.etcd.up().contains(node) == up {
            return Ok(Delta::default());
        }
        let only = NodeSet::only(node);
        self.settled = false;
        self.etcd.hold(behind(before) | before.rejoining() | only);
        if up {
            self.etcd.restart(only)?
        } else {
            self.etcd.crash(only)
        }
        Ok(Delta::default().with(Edit::SetUp(node, up)))
    }

    /// Lets the majority's messages flow, if it has all of `parties`, until its members agree.
    fn deliver(&mut self, before: &State, parties: NodeSet) -> Result<Delta, Error> {
        let (members, held) = (
            self.etcd.majority(self.etcd.up()),
            behind(before) | before.rejoining(),
        );
        let mut delta = Delta::default();
        if (parties - members).is_empty() && !(members & held).is_empty() {
            self.etcd.hold(held - members);
            self.settle()?;
            // Each has just answered a linearizable read.
            delta.extend((members & held).iter().map(Edit::CatchUp));
        }
        Ok(delta)
    }

    fn request(
        &mut self,
        before: &State,
        action: Action,
        node: Node,
        key: Key,
    ) -> Result<Delta, Error> {
        let mut delta = self.deliver(before, NodeSet::only(node))?;
        let has_majority = self.etcd.majority(self.etcd.up()).contains(node);
        if has_majority && !self.settled {
            self.settle()?;
        } else if !has_majority {
            if self.is_silent(before, node)? {
                return Ok(Delta::new(Reply::Unavailable));
            }
            // A leader that has yet to notice would log the write, and might commit it much later.
            self.etcd.await_leaderless(node)?;
        }
        let (reply, written) = match self.ask(action, node, key) {
            Err(etcd::Error::Unavailable(_)) if !has_majority => (Reply::Unavailable, None),
            answer => answer.map_err(Error::backend)?,
        };
        if let Some((revision, value)) = written.filter(|(revision, _)| *revision > self.revision) {
            let entry = Entry {
                revision: before.next_revision()?,
                value,
            };
            self.record(revision, key, entry)?;
            delta.push(Edit::Acknowledge(key, entry));
        }
        let mut answered = Delta::new(reply);
        answered.extend(delta.edits().iter().copied());
        Ok(answered)
    }

    fn ask(
        &self,
        action: Action,
        node: Node,
        key: Key,
    ) -> Result<(Reply, Option<Written>), etcd::Error> {
        let client = self.etcd.client(node);
        let (compare, value) = match action {
            Action::Put { value, .. } => (None, Some(value)),
            Action::Delete { .. } => (None, None),
            Action::CompareAndSwap {
                expected: Some(expected),
                value,
                ..
            } => (
                Some(Compare::Holds(name(key), expected.to_string().into())),
                Some(value),
            ),
            Action::CompareAndSwap { value, .. } => {
                (Some(Compare::WrittenAt(name(key), 0)), Some(value))
            }
            _ => return Ok((read(client, key, Consistency::Linearizable)?, None)),
        };
        let txn = Txn {
            compare: compare.into_iter().collect(),
            success: vec![write(key, value)],
            failure: Vec::new(),
        };
        let reply = client.txn(&txn)?;
        Ok((
            if reply.succeeded {
                Reply::Done
            } else {
                Reply::Mismatch
            },
            Some((reply.revision(), value)),
        ))
    }

    fn read_locally(&self, before: &State, node: Node, key: Key) -> Result<Reply, Error> {
        if self.is_silent(before, node)? {
            return Ok(Reply::Unavailable);
        }
        read(self.etcd.client(node), key, Consistency::Serializable).map_err(Error::backend)
    }

    /// Tries a node that is down or has not rejoined, with a request that is harmless if it arrives late.
    fn is_silent(&self, before: &State, node: Node) -> Result<bool, Error> {
        if (before.up() - before.rejoining()).contains(node) {
            return Ok(false);
        }
        let settings = Settings::plain(&self.etcd.endpoints()[usize::from(node)], SILENCE);
        let impatient = Client::new(settings).map_err(Error::backend)?;
        Ok(read(&impatient, 0, Consistency::Serializable).is_err())
    }

    /// Adds a `Store` for whatever a serving node holds that the delta does not explain yet.
    fn describe_replicas(&self, before: &State, delta: &mut Delta) -> Result<State, Error> {
        let mut after = before.clone();
        Distributed::apply(&mut after, delta)?;
        for node in (after.up() - after.rejoining()).iter() {
            for (key, entry) in (0..).zip(self.replica(node, before.keys())?) {
                if after.replica(node)[usize::from(key)] != entry {
                    after.edit(Edit::Store(node, key, entry))?;
                    delta.push(Edit::Store(node, key, entry));
                }
            }
        }
        Ok(after)
    }

    fn replica(&self, node: Node, keys: usize) -> Result<Vec<Entry>, Error> {
        let page = self
            .etcd
            .client(node)
            .get(&Span::prefix(PREFIX), Consistency::Serializable);
        let page = page.map_err(Error::backend)?;
        let mut replica = vec![Entry::default(); keys];
        for (key, entry) in self
            .writes
            .range(..=page.revision())
            .map(|(_, write)| *write)
        {
            replica[usize::from(key)] = Entry {
                value: None,
                ..entry
            };
        }
        for stored in &page.kvs {
            let written = self
                .writes
                .get(&stored.mod_revision)
                .filter(|(key, _)| name(*key) == stored.key);
            let (key, entry) =
                written.ok_or_else(|| Error::backend("etcd holds a write that nobody made"))?;
            replica[usize::from(*key)] = Entry {
                value: number(&stored.value),
                ..*entry
            };
        }
        Ok(replica)
    }

    /// Writes what the node that is behind holds, cuts it off, writes the rest, and repeats the faults.
    fn rebuild(&mut self, state: &State) -> Result<(), Error> {
        self.etcd.hold(NodeSet::EMPTY);
        self.etcd.partition(NodeSet::EMPTY);
        self.etcd.restart(state.nodes())?;
        self.settle()?;
        self.writes.clear();
        self.revision = self.apply(0, Operation::Delete(Span::prefix(PREFIX)))?;
        let behind = behind(state);
        let writer = (state.nodes() - behind).iter().next().unwrap_or(0);
        let older = state.replica(behind.iter().next().unwrap_or(writer));
        self.write_all(writer, &vec![Entry::default(); state.keys()], older)?;
        self.etcd.hold(behind);
        self.settle()?;
        self.write_all(writer, older, state.acknowledged())?;
        self.etcd.hold(behind | state.rejoining());
        self.etcd.partition(state.apart());
        self.etcd
            .crash((state.nodes() - state.up()) | state.rejoining());
        self.settled = state.up() - state.rejoining() == state.nodes() && state.apart().is_empty();
        self.etcd.restart(state.rejoining())
    }

    fn write_all(&mut self, node: Node, held: &[Entry], wanted: &[Entry]) -> Result<(), Error> {
        for (key, (_, entry)) in (0..)
            .zip(held.iter().zip(wanted))
            .filter(|(_, (held, wanted))| held != wanted)
        {
            self.revision = self.apply(node, write(key, entry.value.or(Some(0))))?;
            if entry.value.is_none() {
                self.revision = self.apply(node, write(key, None))?;
            }
            self.writes.insert(self.revision, (key, *entry));
        }
        self.settle()
    }

    fn apply(&self, node: Node, operation: Operation) -> Result<i64, Error> {
        let txn = Txn {
            success: vec![operation],
            ..Txn::default()
        };
        Ok(self
            .etcd
            .client(node)
            .txn(&txn)
            .map_err(Error::backend)?
            .revision())
    }

    /// Notes an acknowledged write, and waits for the followers, which apply it a moment later.
    fn record(&mut self, revision: i64, key: Key, entry: Entry) -> Result<(), Error> {
        self.revision = revision;
        self.writes.insert(revision, (key, entry));
        self.settle()
    }

    fn settle(&mut self) -> Result<(), Error> {
        self.etcd.settle()?;
        self.settled = true;
        Ok(())
    }
}

fn name(key: Key) -> Vec<u8> {
    format!("{PREFIX}{key}").into()
}

fn number(text: &[u8]) -> Option<Value> {
    str::from_utf8(text).ok()?.parse().ok()
}

fn write(key: Key, value: Option<Value>) -> Operation {
    match value {
        Some(value) => Operation::Put(name(key), value.to_string().into(), 0),
        None => Operation::Delete(Span::key(name(key))),
    }
}

fn read(client: &Client, key: Key, consistency: Consistency) -> Result<Reply, etcd::Error> {
    let page = client.get(&Span::key(name(key)), consistency)?;
    Ok(Reply::Value(
        page.kvs.first().and_then(|stored| number(&stored.value)),
    ))
}
