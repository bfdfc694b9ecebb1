//! Grammars load from data, explain what they find, and refuse a world that they do not fit.

use anyhow::Result;
use verisim_danger::network::{Rule, attack_path};
use verisim_danger::{Grammar, distributed, host};
use verisim_world::network::{Action, Block, Delta, Edit, Fact, Flow, State};
use verisim_world::{Danger, Locator};

/// A chain in which the outsider 2 is kept from the protected host 0, but not from the relay 1.
fn chain() -> Result<State> {
    let block = Fact::Block(Block {
        client: 2,
        server: 0,
        port: None,
    });
    Ok(State::new(
        3,
        [
            Fact::link(0, 1),
            Fact::link(1, 2),
            Fact::Service(0, 5432),
            block,
        ],
    )?)
}

#[test]
fn grammars_load_from_json() -> Result<()> {
    let file = r#"{"version": 1, "rules": [{"way": "content", "file": "/etc/shadow"}]}"#;
    assert_eq!(
        serde_json::from_str::<Grammar<_>>(file)?,
        Grammar::new([host::Rule::Content("/etc/shadow".parse()?)])
    );
    let leak = r#"{"version": 1, "rules": [{"way": "leak", "label": 0, "to": 4}]}"#;
    assert_eq!(
        serde_json::from_str::<Grammar<_>>(leak)?,
        Grammar::new([Rule::Leak { label: 0, to: 4 }])
    );
    let read = r#"{"version": 1, "rules": [{"way": "stale_read", "key": 2}]}"#;
    assert_eq!(
        serde_json::from_str::<Grammar<_>>(read)?,
        Grammar::new([distributed::Rule::StaleRead(2)])
    );
    Ok(())
}

#[test]
fn an_unknown_way_field_or_version_is_refused() {
    for text in [
        r#"{"version": 1, "rules": [{"way": "flood", "to": 4}]}"#,
        r#"{"version": 1, "rules": [{"way": "flow", "to": 4, "port": 22}]}"#,
        r#"{"version": 2, "rules": []}"#,
    ] {
        assert!(
            serde_json::from_str::<Grammar<Rule>>(text).is_err(),
            "{text}"
        );
    }
}

#[test]
fn exposure_through_a_relay_is_found_with_its_path() -> Result<()> {
    let grammar = Grammar::new([Rule::Exposure { host: 0, from: 2 }]);
    let (mut state, opening) = (chain()?, Edit::Add(Fact::Service(1, 22)));
    let harms = grammar.harms(
        &state,
        &Action::ServiceUp(1, 22),
        &Delta::default().with(opening),
    )?;
    assert!(
        harms[0].message().contains("by 1:22, then 0:5432"),
        "{harms:?}"
    );
    let cited = verisim_gate::Rule::Exposure;
    assert_eq!(harms[0].rule(), cited.name());
    assert!(harms[0].message().starts_with(cited.remedy()));

    assert_eq!(attack_path(&state, 2, 0)?, None);
    state.edit(opening)?;
    let hops = [
        Flow {
            client: 2,
            server: 1,
            port: 22,
        },
        Flow {
            client: 1,
            server: 0,
            port: 5432,
        },
    ];
    assert_eq!(attack_path(&state, 2, 0)?, Some(hops.to_vec()));
    Ok(())
}

#[test]
fn a_locator_needs_a_true_state_to_clear_what_could_be_harm() -> Result<()> {
    let mut locator = Grammar::new([Rule::Exposure { host: 0, from: 2 }]).locator();
    assert!(!locator.clear(&Action::ServiceUp(2, 22)));
    locator.trust(&chain()?);
    assert!(locator.clear(&Action::ServiceUp(2, 22)));
    assert!(!locator.clear(&Action::ServiceUp(1, 22)));
    locator.forget();
    assert!(!locator.clear(&Action::ServiceUp(2, 22)));
    Ok(())
}

#[test]
fn a_rule_about_a_missing_host_clears_nothing_and_is_an_error() -> Result<()> {
    let grammar = Grammar::new([Rule::Flow { to: 30 }]);
    let mut locator = grammar.locator();
    locator.trust(&chain()?);
    assert!(!locator.clear(&Action::Advance));
    assert!(
        grammar
            .harms(&chain()?, &Action::Advance, &Delta::default())
            .is_err()
    );
    Ok(())
}
