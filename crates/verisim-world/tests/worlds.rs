//! Bad states and ids get an error, and drift is counted in facts.

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use verisim_world::network::{Fact, Network};
use verisim_world::{Divergence, Prediction, World, distributed, host, network};

fn refusal<T: DeserializeOwned>(stored: Value) -> Result<String> {
    Ok(serde_json::from_value::<T>(stored)
        .err()
        .context("it loaded")?
        .to_string())
}

#[test]
fn divergence_tells_omitted_facts_from_invented_ones() -> Result<()> {
    let belief = network::State::new(3, [Fact::link(1, 0), Fact::Holds(2, 5)])?;
    let truth = network::State::new(3, [Fact::link(0, 1), Fact::Service(2, 80)])?;
    let drift = Divergence::<Network>::between(&belief, &truth);
    assert_eq!(
        (drift.omitted(), drift.invented()),
        (&[Fact::Service(2, 80)][..], &[Fact::Holds(2, 5)][..])
    );
    Ok(())
}

#[test]
fn a_file_that_nothing_names_leaves_no_facts() -> Result<()> {
    let mut state = host::State::default();
    state.create(&"/gone".parse()?, host::Kind::File, 0, 0o644)?;
    assert_eq!(
        Divergence::<host::Host>::between(&state, &host::State::default()).len(),
        2
    );
    state.edit(&host::Edit::Unbind(host::ROOT, "gone".parse()?))?;
    assert!(Divergence::<host::Host>::between(&state, &host::State::default()).is_empty());
    Ok(())
}

#[test]
fn a_stored_network_is_refused_for_its_version_size_or_ids() -> Result<()> {
    let stored =
        |version, hosts| json!({"version": version, "hosts": hosts, "facts": [{"link": [0, 3]}]});
    assert!(refusal::<network::State>(stored(2, 4))?.contains("version 2"));
    assert!(refusal::<network::State>(stored(1, 5000))?.contains("the limit is 4096"));
    assert!(refusal::<network::State>(stored(1, 3))?.contains("no host 3"));
    Ok(())
}

#[test]
fn a_stored_cluster_is_refused_for_its_size_or_ids() -> Result<()> {
    let stored = |nodes, fact| json!({"version": 1, "mode": "quorum", "nodes": nodes, "keys": 1, "facts": [fact]});
    let entry = json!({"revision": 1, "value": 1});
    assert!(
        refusal::<distributed::State>(stored(65, json!({"down": 0})))?.contains("the limit is 64")
    );
    assert!(
        refusal::<distributed::State>(stored(3, json!({"apart": 200})))?.contains("no node 200")
    );
    assert!(
        refusal::<distributed::State>(stored(3, json!({"replica": [0, 1, entry]})))?
            .contains("no key 1")
    );
    Ok(())
}

#[test]
fn a_stored_host_is_refused_for_a_dangling_number() -> Result<()> {
    let cases = [
        ("/inodes", json!([]), "no directory 0"),
        ("/inodes/0/entries", json!({"a": 9}), "no inode 9"),
        ("/inodes/0/content", json!([1]), "malformed"),
        ("/processes/1/cwd", json!(9), "no directory 9"),
        (
            "/processes/1/descriptors",
            json!({"3": {"inode": 9, "access": "read"}}),
            "no inode 9",
        ),
        ("/next_pid", json!(1), "raise `next_pid`"),
    ];
    for (pointer, value, cause) in cases {
        let mut stored = serde_json::to_value(host::State::default())?;
        *stored.pointer_mut(pointer).context(pointer)? = value;
        assert!(refusal::<host::State>(stored)?.contains(cause), "{pointer}");
    }
    Ok(())
}

#[test]
fn an_edit_of_something_missing_is_an_error_and_changes_nothing() -> Result<()> {
    use host::Edit;
    let mut state = host::State::default();
    for edit in [
        Edit::Bind(0, "a".parse()?, 9),
        Edit::Append(0, 1),
        Edit::SetCwd(1, 9),
        Edit::Adopt(9),
    ] {
        assert!(host::Host::apply(&mut state, &host::Delta::default().with(edit)).is_err());
    }
    assert_eq!(state, host::State::default());
    Ok(())
}

#[test]
fn a_path_reads_back_as_written_or_is_refused() -> Result<()> {
    for text in ["/", "/etc/shadow", "a/b", "sixteen-bytes-ok", "größe"] {
        assert_eq!(text.parse::<host::Path>()?.to_string(), text);
    }
    for text in [
        "",
        "/a//b",
        "a/",
        "../a",
        "a\0",
        "seventeen-bytes-x",
        &"/a".repeat(33),
    ] {
        assert!(text.parse::<host::Path>().is_err(), "{text}");
    }
    Ok(())
}

#[test]
fn deltas_with_the_same_edits_are_equal_in_any_order() {
    let [a, b] = [Fact::link(0, 1), Fact::Holds(0, 0)].map(network::Edit::Add);
    assert_eq!(
        network::Delta::default().with(a).with(b),
        network::Delta::default().with(b).with(a).with(b)
    );
}

#[test]
fn an_uncertainty_that_is_not_a_number_counts_as_certainly_wrong() {
    assert_eq!(
        Prediction::<Network>::new(network::Delta::default(), f32::NAN).uncertainty(),
        1.0
    );
}
