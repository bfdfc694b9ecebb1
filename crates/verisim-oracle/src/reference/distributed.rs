//! What actions do to a replicated store.

use verisim_world::distributed::{
    Action, Channel, Delta, Distributed, Edit, Entry, Key, Mode, Node, NodeSet, Reply, State, Value,
};
use verisim_world::{Error, Oracle};

use super::Reference;

impl Oracle<Distributed> for Reference {
    fn step(&mut self, state: &State, action: &Action) -> Result<Delta, Error> {
        state.check(action)?;
        match *action {
            Action::Put { node, key, .. }
            | Action::Get { node, key, .. }
            | Action::CompareAndSwap { node, key, .. }
            | Action::Delete { node, key } => serve(state, *action, node, key),
            Action::Deliver { from, to } => {
                Ok(deliver(state, NodeSet::only(from), NodeSet::only(to)))
            }
            Action::Advance => Ok(deliver(state, state.nodes(), state.nodes())),
            Action::Partition(nodes) => Ok(set_apart(state, nodes)),
            Action::Heal => Ok(set_apart(state, NodeSet::EMPTY)),
            Action::Crash(node) => Ok(crash(state, node)),
            Action::Restart(node) => Ok(restart(state, node)),
        }
    }
}

/// Answers a client's request.
fn serve(state: &State, action: Action, node: Node, key: Key) -> Result<Delta, Error> {
    let by_quorum =
        state.mode() == Mode::Quorum && !matches!(action, Action::Get { local: true, .. });
    let members = if by_quorum {
        majority(state)
    } else {
        state.up() - state.rejoining()
    };
    if !members.contains(node) {
        return Ok(Delta::new(Reply::Unavailable));
    }
    let entries = if by_quorum {
        state.acknowledged()
    } else {
        state.replica(node)
    };
    let current = entries[usize::from(key)].value;
    let (reply, write) = match action {
        Action::CompareAndSwap { expected, .. } if expected != current => (Reply::Mismatch, None),
        Action::Put { value, .. } | Action::CompareAndSwap { value, .. } => {
            (Reply::Done, Some(Some(value)))
        }
        // Only a quorum knows that there is nothing to delete.
        Action::Delete { .. } => (
            Reply::Done,
            (current.is_some() || !by_quorum).then_some(None),
        ),
        _ => (Reply::Value(current), None),
    };
    let mut delta = Delta::new(reply);
    if by_quorum {
        catch_up(state, members, &mut delta);
    }
    if let Some(value) = write {
        let holders = if by_quorum {
            members
        } else {
            NodeSet::only(node)
        };
        store(state, holders, key, value, &mut delta)?;
    }
    Ok(delta)
}

fn store(
    state: &State,
    holders: NodeSet,
    key: Key,
    value: Option<Value>,
    delta: &mut Delta,
) -> Result<(), Error> {
    let entry = Entry {
        revision: state.next_revision()?,
        value,
    };
    delta.push(Edit::Acknowledge(key, entry));
    delta.extend(holders.iter().map(|node| Edit::Store(node, key, entry)));
    if state.mode() == Mode::Eventual {
        for from in holders.iter() {
            let others = (state.nodes() - holders).iter();
            delta.extend(others.map(|to| Edit::Queue(Channel { from, to, key }, entry)));
        }
    }
    Ok(())
}

fn deliver(state: &State, senders: NodeSet, receivers: NodeSet) -> Delta {
    let mut delta = Delta::default();
    if state.mode() == Mode::Quorum {
        // Replication goes through a leader, which needs a majority and sends to all of it.
        let members = majority(state);
        if !(senders & members).is_empty() && !(receivers & members).is_empty() {
            catch_up(state, members, &mut delta);
        }
        return delta;
    }
    let (senders, receivers, apart) = (senders & state.up(), receivers & state.up(), state.apart());
    for (channel @ Channel { from, to, key }, entry) in state.queued() {
        if senders.contains(from)
            && receivers.contains(to)
            && apart.contains(from) == apart.contains(to)
        {
            let is_newer = entry.revision > state.replica(to)[usize::from(key)].revision;
            delta.push(if is_newer {
                Edit::Receive(entry, channel)
            } else {
                Edit::Dequeue(channel)
            });
        }
    }
    delta
}

fn set_apart(state: &State, nodes: NodeSet) -> Delta {
    if state.apart() == nodes {
        Delta::default()
    } else {
        Delta::default().with(Edit::SetApart(nodes))
    }
}

fn crash(state: &State, node: Node) -> Delta {
    let mut delta = Delta::default();
    if !state.up().contains(node) {
        return delta;
    }
    if state.mode() == Mode::Eventual {
        let outgoing = state.queued().filter(|(channel, _)| channel.from == node);
        delta.extend(outgoing.map(|(channel, _)| Edit::Dequeue(channel)));
        delta.extend(holds_data(state, node).then_some(Edit::Wipe(node)));
    }
    delta.with(Edit::SetUp(node, false))
}

fn restart(state: &State, node: Node) -> Delta {
    let mut delta = Delta::default();
    if state.up().contains(node) {
        return delta;
    }
    if state.mode() == Mode::Eventual {
        let peers = state.up().iter().filter(|&peer| holds_data(state, peer));
        delta.extend(peers.map(|peer| Edit::Resend(peer, node)));
    }
    delta.with(Edit::SetUp(node, true))
}

fn catch_up(state: &State, nodes: NodeSet, delta: &mut Delta) {
    let lags =
        |node| state.replica(node) != state.acknowledged() || state.rejoining().contains(node);
    delta.extend(nodes.filter(lags).iter().map(Edit::CatchUp));
}

/// The running nodes of the side that has more than half of the cluster, if one has.
fn majority(state: &State) -> NodeSet {
    let sides = [state.up() & state.apart(), state.up() - state.apart()];
    sides
        .into_iter()
        .find(|side| side.len() * 2 > state.nodes().len())
        .unwrap_or(NodeSet::EMPTY)
}

fn holds_data(state: &State, node: Node) -> bool {
    state
        .replica(node)
        .iter()
        .any(|entry| *entry != Entry::default())
}
