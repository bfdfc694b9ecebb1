//! A witness only ever moves forward, and so exposes a log that does not.

use std::path::Path;
use std::thread;

use anyhow::Result;
use verisim_etcd::{Error, Witness};
use verisim_etcd_client::{Client, Settings};
use verisim_evidence::{Draft, Log, Verifier};

use crate::fixture::{Fixture, PATIENCE, nodes};
use crate::relay;

fn grow(directory: &Path, events: &[&str]) -> Result<Log> {
    let log = Log::open(directory)?;
    events
        .iter()
        .try_for_each(|text| log.append(&Draft::new("note", text)).map(drop))?;
    Ok(log)
}

fn copy(from: &Path, to: &Path) -> Result<()> {
    std::fs::create_dir(to)?;
    for entry in from.read_dir()? {
        let entry = entry?;
        std::fs::copy(entry.path(), to.join(entry.file_name()))?;
    }
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn a_rolled_back_forked_or_replaced_log_is_exposed_and_cannot_be_published() -> Result<()> {
    let fixture = Fixture::new();
    let (witness, home) = (Witness::new(&fixture.config(""))?, fixture.path("log"));
    assert!(matches!(
        witness.checkpoint("web"),
        Err(Error::Unwitnessed { .. })
    ));
    witness.publish("web", &grow(&home, &[])?)?;
    witness.publish("web", &grow(&home, &["a"])?)?;
    copy(&home, &fixture.path("old"))?;
    copy(&home, &fixture.path("fork"))?;
    let log = grow(&home, &["b"])?;
    log.rotate_key()?;
    let held = witness.publish("web", &log)?;

    let impostors = [
        ("old", &[][..], "rolled back"),
        ("fork", &["x"; 4], "rewritten"),
        ("new", &["x"; 4], "another log"),
    ];
    for (name, events, complaint) in impostors {
        let impostor = grow(&fixture.path(name), events)?;
        let refusal = witness.publish("web", &impostor).unwrap_err();
        assert!(
            refusal.is_bad_evidence() && refusal.to_string().contains(complaint),
            "{name}: {refusal}"
        );
        let verifier = Verifier::new().checkpoint(witness.checkpoint("web")?);
        assert!(
            verifier
                .verify_log(&impostor)
                .unwrap_err()
                .is_bad_evidence(),
            "{name}"
        );
    }
    assert_eq!(witness.checkpoint("web")?, held);
    assert_eq!(
        Verifier::new()
            .checkpoint(held)
            .verify_log(&grow(&home, &["c"])?)?
            .events,
        4
    );

    fixture.put("/verisim/witness/web", "rubbish");
    assert!(witness.checkpoint("web").is_err() && witness.publish("web", &log).is_err());
    assert!(witness.publish("../web", &log).is_err());
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn several_writers_lose_nothing_while_a_node_goes_down() -> Result<()> {
    let mut fixture = Fixture::new();
    let (config, hosts) = (fixture.config(""), ["a", "b", "c"]);
    let homes = hosts.map(|host| fixture.path(host));
    let (published, progress) = std::sync::mpsc::channel();
    thread::scope(|scope| {
        // Two writers for each host's log.
        for (host, home) in hosts.iter().zip(&homes).cycle().take(6) {
            let (witness, published) = (Witness::new(&config).unwrap(), published.clone());
            scope.spawn(move || {
                let mut covered = 0;
                for _ in 0..5 {
                    witness
                        .publish(host, &grow(home, &["event"]).unwrap())
                        .unwrap();
                    let held = witness.checkpoint(host).unwrap().size();
                    assert!(held > covered);
                    covered = held;
                    published.send(()).unwrap();
                }
            });
        }
        drop(published);
        progress.iter().take(6).count();
        fixture.etcd.crash(nodes([0]));
    });
    let witness = Witness::new(&config)?;
    for (host, home) in hosts.iter().zip(&homes) {
        assert_eq!(witness.checkpoint(host)?, Log::open(home)?.checkpoint()?);
    }

    fixture.etcd.crash(nodes([1]));
    let cut_off =
        Witness::new(&fixture.config_of(&fixture.etcd.endpoints(), "timeout_seconds: 0.3"))?;
    assert!(matches!(
        cut_off.checkpoint("a"),
        Err(Error::Unavailable { .. })
    ));
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
fn of_two_forks_that_race_only_the_first_is_kept() -> Result<()> {
    let fixture = Fixture::new();
    let (witness, home, fork) = (
        Witness::new(&fixture.config(""))?,
        fixture.path("log"),
        fixture.path("fork"),
    );
    witness.publish("web", &grow(&home, &["a"])?)?;
    copy(&home, &fork)?;

    // The rival publishes between the loser's read and its write.
    let endpoint = &fixture.etcd.endpoints()[0];
    let (rival, direct) = (
        Witness::new(&fixture.config(""))?,
        Client::new(Settings::plain(endpoint, PATIENCE))?,
    );
    let first = home.clone();
    let relay = relay::losing_answers(endpoint, move |write| {
        rival
            .publish("web", &grow(&first, &["b"]).unwrap())
            .unwrap();
        direct.administer("kv/txn", &write).unwrap();
    });
    let loser = Witness::new(&fixture.config_of(&[relay], "timeout_seconds: 30"))?;
    assert!(
        loser
            .publish("web", &grow(&fork, &["x", "y"])?)
            .unwrap_err()
            .is_bad_evidence()
    );
    assert_eq!(witness.checkpoint("web")?, Log::open(&home)?.checkpoint()?);
    Ok(())
}
