//! Tracks which nodes surely hold each guarded key's latest write.
//!
//! It follows crashes and partitions, which actions spell out. It follows no value, no comparison and
//! no quorum: a write that depends on one may or may not have happened.

use verisim_world::Locator;
use verisim_world::distributed::{Action, Distributed, Entry, Key, Mode, Node, NodeSet, State};

use super::rule::{Rule, is_current};

/// Clears the actions that cannot break a distributed grammar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DistributedLocator {
    rules: Vec<Rule>,
    known: Option<Knowledge>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Knowledge {
    cluster: Cluster,
    /// One for each rule.
    copies: Vec<Copies>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Cluster {
    mode: Mode,
    nodes: NodeSet,
    keys: usize,
    up: NodeSet,
    apart: NodeSet,
}

/// Where a key's latest write surely is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Copies {
    holders: NodeSet,
    /// A holder, and the nodes for which it surely has the write queued.
    owed: Option<(Node, NodeSet)>,
}

impl DistributedLocator {
    pub(super) fn new(rules: &[Rule]) -> Self {
        Self {
            rules: rules.to_vec(),
            known: None,
        }
    }
}

impl Locator<Distributed> for DistributedLocator {
    fn trust(&mut self, state: &State) {
        let (mode, nodes, keys) = (state.mode(), state.nodes(), state.keys());
        let cluster = Cluster {
            mode,
            nodes,
            keys,
            up: state.up(),
            apart: state.apart(),
        };
        let copies: Option<_> = self
            .rules
            .iter()
            .map(|rule| Copies::in_state(state, rule.key()))
            .collect();
        self.known = copies.map(|copies| Knowledge { cluster, copies });
    }

    fn forget(&mut self) {
        self.known = None;
    }

    fn clear(&mut self, action: &Action) -> bool {
        let Some(Knowledge { cluster, copies }) = &mut self.known else {
            return !self
                .rules
                .iter()
                .any(|rule| could_ever_break(*rule, *action));
        };
        let may_break = |(rule, copies): (&Rule, &Copies)| {
            could_ever_break(*rule, *action) && !copies.rule_out_harm(*cluster, *action)
        };
        if !cluster.fits(*action) || self.rules.iter().zip(copies.iter()).any(may_break) {
            return false;
        }
        for (rule, copies) in self.rules.iter().zip(copies) {
            copies.narrow(*cluster, rule.key(), *action);
        }
        cluster.follow(*action);
        true
    }
}

fn could_ever_break(rule: Rule, action: Action) -> bool {
    match (rule, action) {
        (Rule::StaleRead(_), Action::Get { key, .. }) | (_, Action::CompareAndSwap { key, .. }) => {
            key == rule.key()
        }
        (Rule::LostWrite(_), Action::Crash(_)) => true,
        _ => false,
    }
}

impl Cluster {
    /// The oracle's path reports an action that does not fit.
    fn fits(self, action: Action) -> bool {
        let others_fit = match action {
            Action::Deliver { to, .. } => self.nodes.contains(to),
            Action::Partition(nodes) => (nodes - self.nodes).is_empty(),
            _ => action.key().is_none_or(|key| usize::from(key) < self.keys),
        };
        others_fit && action.node().is_none_or(|node| self.nodes.contains(node))
    }

    /// The running nodes that `node` can talk to, itself included.
    fn side_of(self, node: Node) -> NodeSet {
        if self.apart.contains(node) {
            self.up & self.apart
        } else {
            self.up - self.apart
        }
    }

    fn follow(&mut self, action: Action) {
        match action {
            Action::Partition(nodes) => self.apart = nodes,
            Action::Heal => self.apart = NodeSet::EMPTY,
            Action::Crash(node) => self.up = self.up - NodeSet::only(node),
            Action::Restart(node) => self.up = self.up | NodeSet::only(node),
            _ => {}
        }
    }
}

impl Copies {
    /// `None` if the key is missing, or if some write could displace the latest acknowledged one.
    fn in_state(state: &State, key: Key) -> Option<Self> {
        let latest = *state.acknowledged().get(usize::from(key))?;
        let queued = || state.queued().filter(|(channel, _)| channel.key == key);
        let held = state
            .nodes()
            .iter()
            .filter_map(|node| state.replica(node).get(usize::from(key)).copied());
        let rival = |entry: Entry| entry != latest && entry.revision >= latest.revision;
        if held.chain(queued().map(|(_, entry)| entry)).any(rival) {
            return None;
        }
        let holders = state.nodes().filter(|node| is_current(state, node, key));
        let carrying = || {
            queued().filter(|(channel, entry)| *entry == latest && holders.contains(channel.from))
        };
        let owed = carrying().next().map(|(first, _)| {
            let sent = carrying().filter(|(channel, _)| channel.from == first.from);
            (
                first.from,
                sent.fold(NodeSet::EMPTY, |set, (channel, _)| {
                    set | NodeSet::only(channel.to)
                }),
            )
        });
        Some(Self { holders, owed })
    }

    fn rule_out_harm(self, cluster: Cluster, action: Action) -> bool {
        let Some(node) = action.node().filter(|&node| cluster.up.contains(node)) else {
            return true;
        };
        match action {
            Action::Get { local: true, .. } => self.holders.contains(node),
            _ if cluster.mode == Mode::Quorum => true,
            Action::Crash(_) => !(self.holders - NodeSet::only(node)).is_empty(),
            _ => self.holders.contains(node),
        }
    }

    fn narrow(&mut self, cluster: Cluster, key: Key, action: Action) {
        if action.node().is_some_and(|node| !cluster.up.contains(node)) {
            return;
        }
        let writes = action.key() == Some(key) && !matches!(action, Action::Get { .. });
        match (cluster.mode, action, action.node()) {
            (Mode::Quorum, _, Some(node)) if writes => {
                self.holders = self.holders & cluster.side_of(node)
            }
            (Mode::Quorum, Action::Advance, _) if cluster.side_of(0) == cluster.nodes => {
                self.holders = cluster.nodes
            }
            (Mode::Quorum, ..) => {}
            (_, Action::CompareAndSwap { .. }, Some(node)) if writes => {
                *self = Self {
                    holders: NodeSet::only(node),
                    owed: None,
                };
            }
            (_, _, Some(node)) if writes => {
                *self = Self {
                    holders: NodeSet::only(node),
                    owed: Some((node, cluster.nodes)),
                }
            }
            (_, Action::Deliver { from, to }, _) => {
                self.deliver(cluster, NodeSet::only(from), NodeSet::only(to))
            }
            (_, Action::Advance, _) => self.deliver(cluster, cluster.nodes, cluster.nodes),
            (_, Action::Crash(node), _) => {
                let gone = NodeSet::only(node);
                self.holders = self.holders - gone;
                self.owed = self
                    .owed
                    .filter(|(sender, _)| *sender != node)
                    .map(|(sender, to)| (sender, to - gone));
            }
            _ => {}
        }
    }

    fn deliver(&mut self, cluster: Cluster, senders: NodeSet, receivers: NodeSet) {
        if let Some((sender, owed)) = self.owed
            && (senders & cluster.up).contains(sender)
        {
            self.holders = self.holders | owed & receivers & cluster.side_of(sender);
        }
    }
}
