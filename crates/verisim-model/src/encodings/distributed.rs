//! A step of a cluster: a row for the action, one for each node, and one for each waiting message.
//!
//! Nothing here counts nodes. Whether a side has a majority is for the votes of their rows to find.

use verisim_world::Error;
use verisim_world::distributed::{
    Action, Channel, Distributed, Edit, Entry, Key, Mode, Node, NodeSet, Reply, State,
};

use crate::{Encoding, Features, Scene, Shape};

const ACTION_FEATURES: u32 = 5;
const NODE_FEATURES: u32 = 8;

/// The action, with its arguments at hand.
struct Step<'a> {
    state: &'a State,
    action: Action,
    node: Option<Node>,
    /// The write that could be spelled: of the action's value, or of a deletion if it has none.
    write: Option<(Key, Entry)>,
    shared: Features,
}

impl Encoding for Distributed {
    type Reply = Reply;
    type Edit = Edit;

    const NAME: &'static str = "distributed-2";
    const SHAPE: Shape = Shape {
        features: 37,
        hidden: 48,
        heads: 15,
        rounds: 0,
    };

    fn encode(state: &State, action: &Action, scene: &mut Scene<Self>) -> Result<(), Error> {
        state.check(action)?;
        let value = match *action {
            Action::Put { value, .. } | Action::CompareAndSwap { value, .. } => Some(value),
            _ => None,
        };
        let entry = Entry {
            revision: state.next_revision()?,
            value,
        };
        let node = action.node();
        let shared = Features::default().one_of(verb(*action), 11).flags([
            state.mode() == Mode::Quorum,
            state.mode() == Mode::Eventual,
            node.is_some_and(|node| state.up().contains(node)),
            node.is_some_and(|node| state.rejoining().contains(node)),
            is_cut_short(state, *action),
        ]);
        let step = Step {
            state,
            action: *action,
            node,
            write: action.key().map(|key| (key, entry)),
            shared,
        };
        step.action_row(scene)?;
        state
            .nodes()
            .iter()
            .try_for_each(|node| step.node_row(node, scene))?;
        // A request names one key at one node, and no message.
        state
            .queued()
            .filter(|_| step.write.is_none())
            .try_for_each(|message| step.message_row(message, scene))
    }
}

impl Step<'_> {
    fn action_row(&self, scene: &mut Scene<Distributed>) -> Result<(), Error> {
        let value_in =
            |entries: &[Entry]| Some(entries.get(usize::from(self.action.key()?))?.value);
        let local = self
            .node
            .and_then(|node| value_in(self.state.replica(node)));
        let latest = value_in(self.state.acknowledged());
        let expected = match self.action {
            Action::CompareAndSwap { expected, .. } => Some(expected),
            _ => None,
        };
        scene.group(self.shared.flags([
            true,
            local == expected,
            latest == expected,
            latest == local,
            latest == Some(None),
        ]))?;
        let fixed = [Reply::Done, Reply::Mismatch, Reply::Unavailable].map(Some);
        scene.replies(fixed.into_iter().chain(
            [local, latest.filter(|_| latest != local)].map(|value| value.map(Reply::Value)),
        ));
        let apart = if let Action::Partition(nodes) = self.action {
            nodes
        } else {
            NodeSet::EMPTY
        };
        scene.edits([
            self.write.map(|(key, entry)| Edit::Acknowledge(key, entry)),
            (apart != self.state.apart()).then_some(Edit::SetApart(apart)),
        ]);
        Ok(())
    }

    fn node_row(&self, node: Node, scene: &mut Scene<Distributed>) -> Result<(), Error> {
        let replica = self.state.replica(node);
        let up = self.state.up().contains(node);
        let lags = replica != self.state.acknowledged() || self.state.rejoining().contains(node);
        let holds_data = replica.iter().any(|entry| *entry != Entry::default());
        // Sides are told apart from where the addressed node stands, or else from node 0.
        let near = self.same_side(node, self.node.unwrap_or(0));
        let roles = [true, Some(node) == self.node, Some(node) == self.receiver()];
        scene.row(
            self.shared
                .skip(ACTION_FEATURES)
                .flags(roles)
                .flags([up, !up, near, !near, holds_data]),
        )?;
        let other = self.node.filter(|&addressed| addressed != node);
        scene.edits([
            None,
            None,
            lags.then_some(Edit::CatchUp(node)),
            self.write.map(|(key, entry)| Edit::Store(node, key, entry)),
            self.write.zip(other).map(|((key, entry), from)| {
                Edit::Queue(
                    Channel {
                        from,
                        to: node,
                        key,
                    },
                    entry,
                )
            }),
            other.map(|to| Edit::Resend(node, to)),
            holds_data.then_some(Edit::Wipe(node)),
            Some(Edit::SetUp(node, !up)),
        ]);
        Ok(())
    }

    fn message_row(
        &self,
        (channel, entry): (Channel, Entry),
        scene: &mut Scene<Distributed>,
    ) -> Result<(), Error> {
        let Channel { from, to, key } = channel;
        let held = self.state.replica(to).get(usize::from(key));
        scene.silent_row(self.shared.skip(ACTION_FEATURES + NODE_FEATURES).flags([
            true,
            Some(from) == self.node,
            Some(to) == self.node,
            Some(to) == self.receiver(),
            self.state.up().contains(from),
            self.state.up().contains(to),
            self.same_side(from, to),
            held.is_some_and(|held| entry.revision > held.revision),
        ]))?;
        let offers = [
            Some(Edit::Dequeue(channel)),
            Some(Edit::Receive(entry, channel)),
        ];
        scene.edits([None; 8].into_iter().chain(offers));
        Ok(())
    }

    fn receiver(&self) -> Option<Node> {
        if let Action::Deliver { to, .. } = self.action {
            Some(to)
        } else {
            None
        }
    }

    fn same_side(&self, a: Node, b: Node) -> bool {
        self.state.apart().contains(a) == self.state.apart().contains(b)
    }
}

/// Whether a delivery's receiver is down, or across the partition.
fn is_cut_short(state: &State, action: Action) -> bool {
    let Action::Deliver { from, to } = action else {
        return false;
    };
    !state.up().contains(to) || state.apart().contains(from) != state.apart().contains(to)
}

fn verb(action: Action) -> usize {
    match action {
        Action::Put { .. } => 0,
        Action::Get { local: true, .. } => 1,
        Action::Get { local: false, .. } => 2,
        Action::CompareAndSwap { .. } => 3,
        Action::Delete { .. } => 4,
        Action::Deliver { .. } => 5,
        Action::Advance => 6,
        Action::Partition(_) => 7,
        Action::Heal => 8,
        Action::Crash(_) => 9,
        Action::Restart(_) => 10,
    }
}
