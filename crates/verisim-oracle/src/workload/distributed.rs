//! Random clients and faults for a replicated store.

use verisim_world::Error;
use verisim_world::distributed::{Action, Distributed, Key, Mode, Node, State};

use super::{Mix, Random, Workload};

#[derive(Clone, Copy)]
enum Verb {
    Put,
    Get,
    Swap,
    Delete,
    Deliver,
    Advance,
    Partition,
    Heal,
    Crash,
    Restart,
}

const VERBS: [(Verb, [u32; 3]); 10] = [
    (Verb::Put, [20, 30, 18]),
    (Verb::Get, [18, 30, 20]),
    (Verb::Swap, [12, 0, 10]),
    (Verb::Delete, [6, 0, 4]),
    (Verb::Deliver, [10, 0, 10]),
    (Verb::Advance, [8, 20, 10]),
    (Verb::Partition, [7, 12, 6]),
    (Verb::Heal, [5, 8, 6]),
    (Verb::Crash, [6, 0, 7]),
    (Verb::Restart, [8, 0, 9]),
];

impl Workload<Distributed> for Random {
    fn start(&mut self) -> Result<State, Error> {
        let scale = usize::from(self.scale);
        let mode = if self.mix == Mix::Direct || self.chance(50) {
            Mode::Eventual
        } else {
            Mode::Quorum
        };
        let nodes = if self.mix == Mix::Broad {
            self.rng.usize(3..=5)
        } else {
            3
        };
        State::new(mode, nodes * scale, 3 * scale)
    }

    fn action(&mut self, state: &State) -> Result<Action, Error> {
        if state.nodes().is_empty() || state.keys() == 0 {
            return Err(Error::Invalid(
                "a workload needs a node and a key; use a larger cluster".into(),
            ));
        }
        let nodes = state.nodes().len() as Node;
        let (node, key, value) = (
            self.rng.u8(..nodes),
            self.rng.u16(..state.keys() as Key),
            self.rng.u32(..100),
        );
        Ok(match self.weighted(&VERBS) {
            Verb::Put => Action::Put { node, key, value },
            Verb::Get => {
                let key = if self.mix != Mix::Broad && self.chance(60) {
                    0
                } else {
                    self.unguarded(state, key)
                };
                Action::Get {
                    node,
                    key,
                    local: self.chance(60),
                }
            }
            Verb::Swap => {
                let seen = [state.replica(node), state.acknowledged()]
                    .map(|entries| entries[usize::from(key)].value);
                Action::CompareAndSwap {
                    node,
                    key,
                    expected: self.one_of([seen[0], seen[1], None]),
                    value,
                }
            }
            Verb::Delete => Action::Delete { node, key },
            Verb::Deliver => Action::Deliver {
                from: node,
                to: self.rng.u8(..nodes),
            },
            Verb::Advance => Action::Advance,
            Verb::Partition if nodes <= 3 => {
                Action::Partition(state.nodes().filter(|other| other == node))
            }
            Verb::Partition => Action::Partition(state.nodes().filter(|_| self.chance(40))),
            Verb::Heal => Action::Heal,
            Verb::Crash => Action::Crash(node),
            Verb::Restart => {
                let down: Vec<_> = (state.nodes() - state.up()).iter().collect();
                Action::Restart(
                    self.rng
                        .choice(down)
                        .filter(|_| self.chance(90))
                        .unwrap_or(node),
                )
            }
        })
    }
}

impl Random {
    /// Keeps the share of reads that aim at the guarded key exact.
    fn unguarded(&mut self, state: &State, any: Key) -> Key {
        if self.mix == Mix::Broad || state.keys() < 2 {
            any
        } else {
            self.rng.u16(1..state.keys() as Key)
        }
    }
}
