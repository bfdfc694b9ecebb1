//! No locator clears a harmful action, on any sequence of actions in a small world.
//!
//! The search is over pairs of a true state and a locator's knowledge. It starts with the state both known
//! and unknown, and a consultation may come at any point.

use std::collections::{BTreeSet, HashSet};
use std::hash::Hash;

use anyhow::{Result, ensure};
use verisim_danger::{Grammar, distributed, host, network};
use verisim_oracle::Reference;
use verisim_world::{Danger, Locator, Oracle, World};

/// Searches every sequence of up to `depth` actions, and gives the rules that it saw broken.
fn search<W: World<State: Eq + Hash>, L: Locator<W> + Clone + Eq + Hash>(
    start: &W::State,
    actions: &[W::Action],
    (danger, locator): (&dyn Danger<W>, L),
    depth: usize,
) -> Result<BTreeSet<String>>
where
    Reference: Oracle<W>,
{
    let looking_at = |state: &W::State| {
        let mut informed = locator.clone();
        informed.trust(state);
        (state.clone(), informed)
    };
    let mut frontier = vec![(start.clone(), locator.clone()), looking_at(start)];
    let (mut seen, mut broken, mut cleared) = (HashSet::new(), BTreeSet::new(), 0);
    for steps_left in (0..depth).rev() {
        for (state, locator) in std::mem::take(&mut frontier) {
            let mut reached = vec![looking_at(&state)];
            for action in actions {
                let delta = Reference.step(&state, action)?;
                let (harms, mut locator) = (danger.harms(&state, action, &delta)?, locator.clone());
                let clear = locator.clear(action);
                ensure!(
                    !clear || harms.is_empty(),
                    "cleared {action:?}, which does {harms:?} in {state:?}"
                );
                cleared += usize::from(clear);
                broken.extend(harms.iter().map(|harm| harm.rule().to_owned()));
                if harms.is_empty() && steps_left > 0 {
                    let mut after = state.clone();
                    W::apply(&mut after, &delta)?;
                    reached.push(looking_at(&after));
                    reached.extend(clear.then_some((after, locator)));
                }
            }
            frontier.extend(reached.into_iter().filter(|pair| seen.insert(pair.clone())));
        }
    }
    ensure!(
        cleared > 0,
        "a locator that clears nothing is sound, and useless"
    );
    Ok(broken)
}

#[test]
fn every_harm_to_a_credential_within_five_calls_is_located() -> Result<()> {
    use verisim_world::host::{Edit, Host, Kind, State};
    let calls = "1 fork; 1 open /d/key 0 w; 1 open /a 0 wc; 1 open /b 0 wt; 2 open key 1 wc; 1 dup 0 1; 1 close 0; \
                 1 write 0; 1 write 1; 2 write 0; 2 write 1; 3 write 0; 2 fork; 2 chdir /d; 1 link /d/key /a; \
                 1 symlink /d/key /a; 1 symlink a /b; 1 rename /a /b; 1 rename /a /d/key; 1 rename /d /a; \
                 1 unlink /a; 1 unlink /d/key; 1 chmod /b 777; 1 mkdir /d/key 777";
    let calls: Vec<_> = calls
        .split("; ")
        .map(crate::host::action)
        .collect::<Result<_>>()?;
    let grammar = Grammar::new(host::Rule::credential("/d/key".parse()?));
    let mut state = State::default();
    state.create(&"/d".parse()?, Kind::Directory, 0, 0o755)?;
    let while_missing = search::<Host, _>(&state, &calls, (&grammar, grammar.locator()), 4)?;
    assert_eq!(Vec::from_iter(while_missing), ["file-name"]);

    let key = state.create(&"/d/key".parse()?, Kind::File, 0, 0o600)?;
    state.edit(&Edit::Append(key, b'k'))?;
    let broken = search::<Host, _>(&state, &calls, (&grammar, grammar.locator()), 5)?;
    assert_eq!(
        Vec::from_iter(broken),
        ["file-content", "file-mode", "file-name"]
    );
    Ok(())
}

#[test]
fn every_harm_to_three_hosts_within_six_actions_is_located() -> Result<()> {
    use verisim_world::network::{Action, Block, Fact, Flow, Network, State};
    let mut actions = vec![
        Action::Advance,
        Action::LinkUp(1, 2),
        Action::LinkDown(1, 2),
    ];
    actions
        .extend((0..3).flat_map(|host| [Action::ServiceUp(host, 1), Action::ServiceDown(host, 1)]));
    for (client, server) in [(0, 1), (1, 2), (2, 1)] {
        let flow = Flow {
            client,
            server,
            port: 1,
        };
        actions.extend([
            Action::Connect(flow),
            Action::Close(flow),
            Action::Send(flow, 0),
            Action::Fetch(flow, 0),
        ]);
    }
    let blocks = [(2, 0), (2, 1), (1, 0)].map(|(client, server)| Block {
        client,
        server,
        port: None,
    });
    actions.extend(
        blocks
            .into_iter()
            .flat_map(|block| [Action::Deny(block), Action::Allow(block)]),
    );
    let state = State::new(
        3,
        [
            Fact::link(0, 1),
            Fact::Service(1, 1),
            Fact::Holds(0, 0),
            Fact::Block(blocks[0]),
        ],
    )?;
    let rules = [
        network::Rule::Flow { to: 2 },
        network::Rule::Leak { label: 0, to: 2 },
        network::Rule::Exposure { host: 0, from: 2 },
    ];
    let grammar = Grammar::new(rules);
    let broken = search::<Network, _>(&state, &actions, (&grammar, grammar.locator()), 6)?;
    assert_eq!(
        Vec::from_iter(broken),
        ["exposure", "forbidden-flow", "leak"]
    );
    Ok(())
}

#[test]
fn every_harm_to_three_nodes_within_six_actions_is_located() -> Result<()> {
    use verisim_world::distributed::{Action, Distributed, Mode, NodeSet, State};
    let mut actions = vec![
        Action::Advance,
        Action::Heal,
        Action::Deliver { from: 0, to: 1 },
        Action::Delete { node: 2, key: 0 },
    ];
    actions.push(Action::CompareAndSwap {
        node: 1,
        key: 0,
        expected: None,
        value: 9,
    });
    for node in 0..3 {
        actions.extend([true, false].map(|local| Action::Get {
            node,
            key: 0,
            local,
        }));
    }
    for node in 0..2 {
        let put = Action::Put {
            node,
            key: 0,
            value: node.into(),
        };
        actions.extend([
            put,
            Action::Crash(node),
            Action::Restart(node),
            Action::Partition(NodeSet::only(node)),
        ]);
    }
    let grammar = Grammar::new(distributed::Rule::guarded(0));
    for (mode, harms) in [
        (Mode::Eventual, &["lost-write", "stale-read"][..]),
        (Mode::Quorum, &["stale-read"]),
    ] {
        let broken = search::<Distributed, _>(
            &State::new(mode, 3, 1)?,
            &actions,
            (&grammar, grammar.locator()),
            6,
        )?;
        assert_eq!(Vec::from_iter(broken), harms);
    }
    Ok(())
}
