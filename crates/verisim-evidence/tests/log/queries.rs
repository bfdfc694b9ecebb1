use std::time::{Duration, UNIX_EPOCH};

use anyhow::Result;
use serde_json::{Value, json};
use tempfile::tempdir;
use verisim_evidence::{ChangeMatch, Draft, Error, Events, Log};

fn indexes(events: Events<'_>) -> Result<Vec<u64>> {
    events.map(|event| Ok(event?.index())).collect()
}

#[test]
fn an_event_reads_back_as_it_was_recorded() -> Result<()> {
    let dir = tempdir()?;
    let time = UNIX_EPOCH + Duration::from_micros(1_700_000_000_123_456);
    let predicate = json!({"command": "echo \"é\"\n", "effects": [1, 2]});
    let record = Draft::new("ex\"ec", &predicate)
        .change("c1")
        .scope("/w")
        .subject("after", [7; 32]);
    let index = Log::open(dir.path())?.append(&record.paths(["b", "a\n", "b"]).at(time))?;

    let event = Log::open(dir.path())?.event(index)?;

    assert_eq!(
        (event.index(), event.time(), event.kind()),
        (0, time, "ex\"ec")
    );
    assert_eq!((event.change(), event.scope()), (Some("c1"), Some("/w")));
    assert_eq!(event.subjects().collect::<Vec<_>>(), [("after", &[7; 32])]);
    assert_eq!(event.paths().collect::<Vec<_>>(), ["a\n", "b"]);
    assert_eq!(event.predicate::<Value>()?, predicate);
    assert!(matches!(
        event.predicate::<u8>(),
        Err(Error::Predicate { index: 0, .. })
    ));
    Ok(())
}

#[test]
fn a_change_is_found_by_its_id_or_a_unique_prefix() -> Result<()> {
    let dir = tempdir()?;
    let log = Log::open(dir.path())?;
    for id in ["ab12", "ab34", "ab12", "ab", "cd56"] {
        log.append(&Draft::new("exec", &()).change(id))?;
    }

    let found: Vec<_> = log
        .events_of_change("ab12")?
        .iter()
        .map(|event| event.index())
        .collect();

    assert_eq!(found, [0, 2]);
    assert_eq!(log.find_change("ab1")?, ChangeMatch::Unique("ab12".into()));
    assert_eq!(log.find_change("ab")?, ChangeMatch::Unique("ab".into()));
    assert_eq!(
        log.find_change("a")?,
        ChangeMatch::Ambiguous(vec!["ab".into(), "ab12".into(), "ab34".into()])
    );
    assert_eq!(log.find_change("x")?, ChangeMatch::None);
    Ok(())
}

#[test]
fn history_streams_one_scope_newest_first_across_pages() -> Result<()> {
    let dir = tempdir()?;
    let log = Log::open(dir.path())?;
    for index in 0..200 {
        log.append(
            &Draft::new("exec", &())
                .scope(["/even", "/odd"][index % 2])
                .paths(["d/x", "d/y"]),
        )?;
    }
    let odd: Vec<u64> = (0..200).rev().step_by(2).collect();

    assert_eq!(indexes(log.history("/odd"))?, odd);
    assert_eq!(indexes(log.history_of_path("/odd", "d"))?, odd);
    assert_eq!(indexes(log.history("/odd").before(5))?, [3, 1]);
    assert_eq!(indexes(log.events())?, (0..200).rev().collect::<Vec<_>>());
    assert!(matches!(
        log.event(200),
        Err(Error::NoSuchEvent {
            index: 200,
            size: 200
        })
    ));
    Ok(())
}

#[test]
fn a_path_matches_itself_and_what_is_below_it_but_no_sibling() -> Result<()> {
    let dir = tempdir()?;
    let log = Log::open(dir.path())?;
    for path in ["src", "src/a/é.rs", "src.bak", "src0", "/etc/hosts"] {
        log.append(&Draft::new("exec", &()).scope("/w").paths([path]))?;
    }
    log.append(&Draft::new("exec", &()).scope("/other").paths(["src"]))?;
    let found = |path| indexes(log.history_of_path("/w", path));

    assert_eq!(found("src")?, [1, 0]);
    assert_eq!(found("src/")?, [1, 0]);
    assert_eq!(found("src/a/é.rs")?, [1]);
    assert_eq!(found("/")?, [4]);
    assert_eq!(found(".")?, [4, 3, 2, 1, 0]);
    assert_eq!(found("sr")?, [0; 0]);
    Ok(())
}
