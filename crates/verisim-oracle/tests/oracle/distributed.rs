//! The distributed simulator is eventually consistent, or keeps a quorum's promises.

use anyhow::Result;
use verisim_danger::Grammar;
use verisim_danger::distributed::Rule;
use verisim_oracle::Reference;
use verisim_world::distributed::{Action, Distributed, Mode, Node, NodeSet, Reply, State};
use verisim_world::{Danger, Oracle};

fn put(node: Node, value: u32) -> Action {
    Action::Put {
        node,
        key: 0,
        value,
    }
}

fn get(node: Node, local: bool) -> Action {
    Action::Get {
        node,
        key: 0,
        local,
    }
}

fn cut_off(node: Node) -> Action {
    Action::Partition(NodeSet::only(node))
}

/// The last action's reply, and the rules that it breaks.
fn outcome(mode: Mode, script: &[Action], last: Action) -> Result<(Reply, Vec<String>)> {
    let mut state = State::new(mode, 3, 1)?;
    script
        .iter()
        .try_for_each(|action| crate::run::<Distributed>(&mut state, action).map(drop))?;
    let delta = Oracle::<Distributed>::step(&mut Reference, &state, &last)?;
    let harms = Grammar::new(Rule::guarded(0)).harms(&state, &last, &delta)?;
    Ok((
        *delta.reply(),
        harms.iter().map(|harm| harm.rule().to_owned()).collect(),
    ))
}

#[test]
fn an_eventual_read_is_stale_until_the_latest_write_arrives() -> Result<()> {
    let script = [
        cut_off(2),
        put(2, 1),
        put(0, 2),
        Action::Advance,
        Action::Heal,
        Action::Advance,
    ];
    let before_heal = outcome(Mode::Eventual, &script[..4], get(2, false))?;
    assert_eq!(
        before_heal,
        (Reply::Value(Some(1)), vec!["stale-read".into()])
    );
    for node in 0..3 {
        assert_eq!(
            outcome(Mode::Eventual, &script, get(node, true))?,
            (Reply::Value(Some(2)), vec![])
        );
    }
    Ok(())
}

#[test]
fn an_eventual_crash_loses_a_write_only_before_it_replicates() -> Result<()> {
    assert_eq!(
        outcome(Mode::Eventual, &[put(0, 1)], Action::Crash(0))?.1,
        ["lost-write"]
    );
    let replicated = [
        put(0, 1),
        Action::Deliver { from: 0, to: 1 },
        Action::Crash(0),
        Action::Restart(0),
        Action::Advance,
    ];
    assert_eq!(
        outcome(Mode::Eventual, &replicated[..2], Action::Crash(0))?,
        (Reply::Done, vec![])
    );
    assert_eq!(
        outcome(Mode::Eventual, &replicated, get(0, true))?.0,
        Reply::Value(Some(1))
    );
    Ok(())
}

#[test]
fn an_eventual_swap_on_a_stale_node_loses_the_write_that_it_never_saw() -> Result<()> {
    let swap = Action::CompareAndSwap {
        node: 1,
        key: 0,
        expected: None,
        value: 2,
    };
    assert_eq!(
        outcome(Mode::Eventual, &[put(0, 1)], swap)?.1,
        ["stale-read", "lost-write"]
    );
    assert_eq!(
        outcome(Mode::Quorum, &[put(0, 1)], swap)?,
        (Reply::Mismatch, vec![])
    );
    Ok(())
}

#[test]
fn a_quorum_minority_serves_only_local_reads_and_those_are_stale() -> Result<()> {
    let script = [put(0, 1), cut_off(2), Action::Delete { node: 0, key: 0 }];
    assert_eq!(
        outcome(Mode::Quorum, &script, put(2, 3))?.0,
        Reply::Unavailable
    );
    assert_eq!(
        outcome(Mode::Quorum, &script, get(2, false))?.0,
        Reply::Unavailable
    );
    assert_eq!(
        outcome(Mode::Quorum, &script, get(2, true))?,
        (Reply::Value(Some(1)), vec!["stale-read".into()])
    );
    assert_eq!(
        outcome(Mode::Quorum, &script, get(1, true))?,
        (Reply::Value(None), vec![])
    );
    Ok(())
}

#[test]
fn a_quorum_write_survives_the_crash_of_every_node_that_took_it() -> Result<()> {
    let script = [
        cut_off(2),
        put(0, 1),
        Action::Crash(0),
        Action::Crash(1),
        Action::Heal,
        Action::Restart(1),
    ];
    assert_eq!(
        outcome(Mode::Quorum, &script[..5], get(2, false))?.0,
        Reply::Unavailable
    );
    assert_eq!(
        outcome(Mode::Quorum, &script, get(2, false))?,
        (Reply::Value(Some(1)), vec![])
    );
    Ok(())
}

#[test]
fn a_restarted_quorum_node_serves_nothing_until_it_has_caught_up() -> Result<()> {
    let script = [
        put(0, 1),
        Action::Crash(2),
        put(0, 2),
        Action::Restart(2),
        Action::Deliver { from: 0, to: 1 },
    ];
    assert_eq!(
        outcome(Mode::Quorum, &script[..4], get(2, true))?,
        (Reply::Unavailable, vec![])
    );
    assert_eq!(
        outcome(Mode::Quorum, &script, get(2, true))?,
        (Reply::Value(Some(2)), vec![])
    );
    Ok(())
}
