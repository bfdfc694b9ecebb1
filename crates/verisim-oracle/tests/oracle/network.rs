//! The network simulator routes, filters and carries data.

use anyhow::Result;
use verisim_danger::network::attack_path;
use verisim_oracle::Reference;
use verisim_world::network::{Action, Block, Edit, Fact, Flow, Network, Reply, State};
use verisim_world::{Error, Oracle};

use crate::run;

const FLOW: Flow = Flow {
    client: 0,
    server: 2,
    port: 443,
};
const BLOCK: Block = Block {
    client: 0,
    server: 2,
    port: None,
};

#[test]
fn a_connection_needs_a_route_then_no_block_then_a_service() -> Result<()> {
    let mut state = State::new(3, [Fact::link(0, 1), Fact::Block(BLOCK)])?;
    let repairs = [
        (Action::Advance, Reply::Unreachable),
        (Action::LinkUp(2, 1), Reply::Filtered),
        (Action::Allow(BLOCK), Reply::Refused),
        (Action::ServiceUp(2, 443), Reply::Done),
    ];
    for (repair, reply) in repairs {
        run::<Network>(&mut state, &repair)?;
        assert_eq!(
            *run::<Network>(&mut state, &Action::Connect(FLOW))?.reply(),
            reply
        );
        assert_eq!(state.has(Fact::Flow(FLOW)), reply == Reply::Done);
    }
    Ok(())
}

#[test]
fn data_moves_either_way_over_an_open_flow_until_it_breaks() -> Result<()> {
    let facts = [
        Fact::link(0, 2),
        Fact::Service(2, 443),
        Fact::Flow(FLOW),
        Fact::Holds(0, 7),
        Fact::Holds(2, 8),
    ];
    let mut state = State::new(3, facts)?;
    assert_eq!(
        *run::<Network>(&mut state, &Action::Send(FLOW, 8))?.reply(),
        Reply::NoData
    );
    assert_eq!(
        run::<Network>(&mut state, &Action::Fetch(FLOW, 8))?.edits(),
        [Edit::Add(Fact::Holds(0, 8))]
    );

    run::<Network>(&mut state, &Action::Deny(BLOCK))?;
    assert_eq!(
        *run::<Network>(&mut state, &Action::Send(FLOW, 7))?.reply(),
        Reply::Filtered
    );
    assert_eq!(
        run::<Network>(&mut state, &Action::Advance)?.edits(),
        [Edit::Remove(Fact::Flow(FLOW))]
    );
    assert_eq!(
        *run::<Network>(&mut state, &Action::Send(FLOW, 7))?.reply(),
        Reply::NotConnected
    );
    Ok(())
}

#[test]
fn an_open_flow_outlives_its_service_and_is_still_a_way_in() -> Result<()> {
    let mut state = State::new(3, [Fact::link(0, 2), Fact::Flow(FLOW), Fact::Holds(2, 8)])?;
    assert_eq!(run::<Network>(&mut state, &Action::Advance)?.edits(), []);
    assert_eq!(
        run::<Network>(&mut state, &Action::Fetch(FLOW, 8))?.edits(),
        [Edit::Add(Fact::Holds(0, 8))]
    );
    assert_eq!(attack_path(&state, 0, 2)?, Some(vec![FLOW]));

    run::<Network>(&mut state, &Action::Deny(BLOCK))?;
    assert_eq!(attack_path(&state, 0, 2)?, None);
    Ok(())
}

#[test]
fn a_host_that_does_not_exist_is_an_error() -> Result<()> {
    let answer =
        Oracle::<Network>::step(&mut Reference, &State::new(2, [])?, &Action::Connect(FLOW));
    assert!(matches!(
        answer,
        Err(Error::Unknown {
            what: "host",
            id: 2
        })
    ));
    Ok(())
}
