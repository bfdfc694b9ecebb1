//! Changes to the database by someone who does not have its keys.

use std::fs;
use std::path::Path;

use anyhow::Result;
use verisim_evidence::{Error, Log, Problem};

use crate::common::{
    closed_log_of, copy_of, export, fault, is_condemned, log_of, record, run_sql, verify_dir,
};

const EVENTS: u64 = 5;

fn fault_after(honest: &Path, sql: &str) -> Result<(Option<u64>, Problem)> {
    let copy = copy_of(honest)?;
    run_sql(copy.path(), sql)?;
    fault(verify_dir(copy.path())).map_err(|cause| cause.context(sql.to_owned()))
}

#[test]
fn plain_sql_can_neither_update_nor_delete_an_event() -> Result<()> {
    let dir = closed_log_of(1)?;
    let connection = rusqlite::Connection::open(dir.path().join("log.db"))?;

    for sql in ["UPDATE events SET payload = x''", "DELETE FROM events"] {
        assert!(
            connection
                .execute(sql, [])
                .is_err_and(|error| error.to_string().contains("append-only"))
        );
    }
    Ok(())
}

#[test]
fn an_edit_to_any_column_of_any_event_is_named() -> Result<()> {
    let dir = closed_log_of(EVENTS)?;
    for at in 0..EVENTS {
        let set = |change: &str| {
            fault_after(
                dir.path(),
                &format!("UPDATE events SET {change} WHERE id = {at}"),
            )
        };
        for (change, problem) in [
            (
                "payload = CAST(replace(payload, 'echo', 'true') AS BLOB)",
                Problem::BadSignature,
            ),
            ("signatures = zeroblob(64)", Problem::BadSignature),
            ("signatures = x''", Problem::BadSignature),
            (
                "signatures = unhex(hex(signatures) || '00')",
                Problem::BadMac,
            ),
            ("hashes = zeroblob(length(hashes))", Problem::BadMac),
            ("mac = zeroblob(32)", Problem::BadMac),
        ] {
            assert_eq!(set(change)?, (Some(at), problem));
        }
        for change in ["payload = x'7b'", "payload = NULL", "mac = 7", "id = 99"] {
            assert_eq!(set(change)?.0, Some(at));
        }
    }
    Ok(())
}

#[test]
fn every_dropped_repeated_or_swapped_row_is_named() -> Result<()> {
    let dir = closed_log_of(EVENTS)?;
    let named = |sql: String| anyhow::Ok(fault_after(dir.path(), &sql)?.0);
    let moved = |from: u64, to: u64| format!("UPDATE events SET id = {to} WHERE id = {from};");
    for at in 0..EVENTS {
        let dropped = format!("DELETE FROM events WHERE id = {at};");
        let gap_closed: String = (at..EVENTS).map(|id| moved(id + 1, id)).collect();
        let repeated = format!(
            "INSERT INTO events SELECT {EVENTS}, hashes, mac, signatures, payload FROM events"
        );

        assert_eq!(named(format!("{dropped} {gap_closed}"))?, Some(at));
        assert_eq!(named(dropped)?, Some(at));
        assert_eq!(named(format!("{repeated} WHERE id = {at}"))?, Some(EVENTS));
        for other in at + 1..EVENTS {
            assert_eq!(
                named(moved(at, 99) + &moved(other, at) + &moved(99, other))?,
                Some(at)
            );
        }
    }
    Ok(())
}

#[test]
fn every_cut_of_synced_events_is_named_and_cannot_be_grown_over() -> Result<()> {
    let (dir, log) = log_of(EVENTS)?;
    log.sync()?;
    drop(log);
    for size in 0..EVENTS {
        let copy = copy_of(dir.path())?;
        run_sql(
            copy.path(),
            &format!(
                "DELETE FROM events WHERE id >= {size}; DELETE FROM lookup WHERE event >= {size}"
            ),
        )?;
        let log = Log::open(copy.path())?;

        assert!(is_condemned(log.append(&record(0))) && is_condemned(log.checkpoint()));
        assert_eq!(
            fault(verify_dir(copy.path()))?,
            (Some(size), Problem::Truncated { size: EVENTS })
        );
    }
    Ok(())
}

#[test]
fn an_index_that_would_mislead_a_query_is_named() -> Result<()> {
    let dir = closed_log_of(EVENTS)?;
    for tag in ['c', 's', 'p'] {
        let row = format!("event = 2 AND substr(term, 1, 1) = CAST('{tag}' AS BLOB)");
        for sql in [
            format!("DELETE FROM lookup WHERE {row}"),
            format!("UPDATE lookup SET term = unhex(hex(term) || '78') WHERE {row}"),
            format!(
                "INSERT INTO lookup SELECT unhex(hex(term) || '78'), event FROM lookup WHERE {row}"
            ),
            format!("UPDATE lookup SET event = 77 WHERE {row}"),
        ] {
            assert_eq!(fault_after(dir.path(), &sql)?, (Some(2), Problem::BadIndex));
        }
    }
    Ok(())
}

#[test]
fn an_index_with_every_row_but_in_another_order_is_caught() -> Result<()> {
    let dir = closed_log_of(EVENTS)?;
    run_sql(dir.path(), "")?;
    let mut database = fs::read(dir.path().join("log.db"))?;
    // The index fills page 4, whose header of 8 bytes is followed by a pointer of 2 bytes to each row.
    database[3 * 4096 + 8..][..4].rotate_left(2);
    fs::write(dir.path().join("log.db"), database)?;

    assert!(verify_dir(dir.path()).is_err_and(|error| error.to_string().contains("out of order")));
    Ok(())
}

#[test]
fn an_altered_schema_or_list_of_keys_is_caught() -> Result<()> {
    let dir = closed_log_of(EVENTS)?;
    for sql in [
        "DROP TRIGGER no_update",
        "CREATE TRIGGER mute BEFORE INSERT ON lookup BEGIN SELECT RAISE(IGNORE); END",
        "ALTER TABLE lookup RENAME TO other; CREATE VIEW lookup AS SELECT * FROM other",
        "DROP TABLE lookup",
        "UPDATE keys SET public_key = zeroblob(32)",
        "INSERT INTO keys SELECT 3, public_key, mac FROM keys",
        "INSERT INTO keys SELECT -1, public_key, mac FROM keys",
        "DELETE FROM keys",
    ] {
        let copy = copy_of(dir.path())?;
        run_sql(copy.path(), sql)?;

        assert!(is_condemned(verify_dir(copy.path())), "{sql}");
    }
    Ok(())
}

#[test]
fn a_planted_trigger_cannot_swallow_an_append() -> Result<()> {
    let dir = closed_log_of(1)?;
    run_sql(
        dir.path(),
        "CREATE TRIGGER mute BEFORE INSERT ON events BEGIN SELECT RAISE(IGNORE); END",
    )?;

    let index = Log::open(dir.path())?.append(&record(1))?;

    assert_eq!(Log::open(dir.path())?.event(index)?.change(), Some("c1"));
    Ok(())
}

#[test]
fn a_forged_tree_hash_is_never_signed_or_built_on() -> Result<()> {
    let dir = closed_log_of(7)?;
    run_sql(
        dir.path(),
        "UPDATE events SET hashes = zeroblob(length(hashes)) WHERE id = 3",
    )?;
    let log = Log::open(dir.path())?;

    assert!(matches!(log.checkpoint(), Err(Error::Corrupt { .. })));
    assert!(matches!(log.append(&record(7)), Err(Error::Corrupt { .. })));
    Ok(())
}

#[test]
fn a_flipped_byte_in_the_file_is_caught_or_changes_nothing_that_is_read() -> Result<()> {
    let dir = closed_log_of(EVENTS)?;
    let view = |log: Log| {
        let by_path: Vec<_> = log
            .history_of_path("/w", "d")
            .map(|event| Ok(event?.index()))
            .collect::<Result<_>>()?;
        anyhow::Ok((
            export(&log)?,
            by_path,
            log.history("/w").count(),
            log.find_change("c")?,
        ))
    };
    let honest_view = view(Log::open(dir.path())?)?;
    run_sql(dir.path(), "")?;
    let path = dir.path().join("log.db");
    let honest = fs::read(&path)?;
    let mut caught = 0;
    for at in (0..honest.len()).filter(|&at| at % 4096 < 48 || (honest[at] != 0 && at % 11 == 0)) {
        let mut flipped = honest.clone();
        flipped[at] ^= 1;
        fs::write(&path, flipped)?;
        match verify_dir(dir.path()) {
            Ok(_) => {
                assert!(
                    view(Log::open(dir.path())?).is_ok_and(|seen| seen == honest_view),
                    "byte {at}"
                )
            }
            Err(_) => caught += 1,
        }
    }
    assert!(caught > 300, "only {caught}");
    Ok(())
}
