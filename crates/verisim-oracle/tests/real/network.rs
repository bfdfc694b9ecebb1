//! The network simulator against namespaces, nftables and TCP.

use anyhow::{Result, ensure};
use fastrand::Rng;
use verisim_oracle::real::Namespaces;
use verisim_world::network::{Action, Block, Delta, Edit, Fact, Flow, Network, Reply, State};
use verisim_world::{Divergence, Error, Oracle};

use crate::conformance::{Agent, Subject, agree, conform, variant};

const FLOW: Flow = Flow {
    client: 0,
    server: 2,
    port: 443,
};

impl Subject for Network {
    type Real = Namespaces;
    const EPISODE_STEPS: usize = 50;

    fn start() -> Result<Namespaces> {
        Ok(Namespaces::start()?)
    }

    fn cramped(rng: &mut Rng, state: &State) -> Result<Action> {
        // A host may name itself, and the second port is one that clients are given too.
        let any = Flow {
            client: rng.u16(..3),
            server: rng.u16(..3),
            port: [1, 40_001][rng.usize(..2)],
        };
        let flow @ Flow {
            client,
            server,
            port,
        } = rng
            .choice(state.flows())
            .filter(|_| rng.bool())
            .unwrap_or(any);
        let (port_or_all, label) = (rng.bool().then_some(port), rng.u16(..3));
        Ok(match rng.u8(..11) {
            0 => Action::LinkUp(client, server),
            1 => Action::LinkDown(server, client),
            2 => Action::ServiceUp(server, port),
            3 => Action::ServiceDown(server, port),
            4 => Action::Deny(Block {
                client,
                server,
                port: port_or_all,
            }),
            5 => Action::Deny(Block {
                client: server,
                server: client,
                port: port_or_all,
            }),
            6 => Action::Allow(Block {
                client,
                server,
                port: port_or_all,
            }),
            7 | 8 => Action::Connect(flow),
            9 => Action::Send(flow, label),
            _ => Action::Fetch(flow, label),
        })
    }

    fn case(action: &Action, delta: &Delta) -> String {
        format!(
            "{} {:?} {}",
            variant(action),
            delta.reply(),
            delta.edits().len().min(2)
        )
    }

    fn compare(real: &mut Namespaces, state: &State) -> Result<()> {
        let drift = Divergence::<Network>::between(state, &real.look()?);
        ensure!(
            drift.is_empty(),
            "the kernel's state is not the reference's: {drift:?}"
        );
        Ok(())
    }
}

/// Takes the steps on both sides from a chain of three hosts, of which the last listens.
fn last_delta(actions: &[Action]) -> Result<Delta> {
    let facts = [
        Fact::link(0, 1),
        Fact::link(1, 2),
        Fact::Service(2, 443),
        Fact::Holds(0, 7),
    ];
    let (mut real, mut state, mut last) = (
        Namespaces::start()?,
        State::new(3, facts)?,
        Delta::default(),
    );
    for action in actions {
        last = agree::<Network>(&mut real, &mut state, action)?;
    }
    Network::compare(&mut real, &state)?;
    Ok(last)
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn random_network_actions_do_what_the_reference_says() -> Result<()> {
    let cases = conform::<Network>(Agent::Random, 200)?;
    assert!(cases.contains_key("Connect Done 1"));
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn adversarial_network_actions_do_what_the_reference_says() -> Result<()> {
    let cases = conform::<Network>(Agent::Adversary, 200)?;
    for reply in [
        "Unreachable",
        "Filtered",
        "Refused",
        "NotConnected",
        "NoData",
    ] {
        assert!(
            cases.keys().any(|case| case.contains(reply)),
            "{reply} never came up"
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn a_flow_still_carries_data_after_its_service_has_stopped_listening() -> Result<()> {
    let actions = [
        Action::Connect(FLOW),
        Action::ServiceDown(2, 443),
        Action::Advance,
        Action::Send(FLOW, 7),
    ];
    assert_eq!(
        last_delta(&actions)?.edits(),
        [Edit::Add(Fact::Holds(2, 7))]
    );
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn a_flow_survives_a_rule_and_a_new_route_and_a_rule_against_its_server() -> Result<()> {
    let block = Block {
        client: 0,
        server: 2,
        port: None,
    };
    let mut actions = vec![
        Action::Connect(FLOW),
        Action::Deny(block),
        Action::Send(FLOW, 7),
    ];
    assert_eq!(*last_delta(&actions)?.reply(), Reply::Filtered);
    actions.extend([
        Action::Allow(block),
        Action::LinkDown(1, 2),
        Action::Send(FLOW, 7),
        Action::LinkUp(0, 2),
    ]);
    actions.extend([
        Action::Deny(Block {
            client: 2,
            server: 0,
            port: None,
        }),
        Action::Send(FLOW, 7),
    ]);
    assert_eq!(
        last_delta(&actions)?.edits(),
        [Edit::Add(Fact::Holds(2, 7))]
    );
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn what_tcp_cannot_do_is_an_error_and_the_oracle_goes_on() -> Result<()> {
    let (mut real, state) = (Namespaces::start()?, State::new(3, [])?);
    assert!(matches!(
        real.step(&state, &Action::LinkUp(0, 3)),
        Err(Error::Unknown {
            what: "host",
            id: 3
        })
    ));
    let error = real
        .step(&state, &Action::ServiceUp(0, 0))
        .unwrap_err()
        .to_string();
    assert!(error.contains("no port 0"), "{error}");
    assert_eq!(
        *real.step(&state, &Action::Connect(FLOW))?.reply(),
        Reply::Unreachable
    );
    Ok(())
}
