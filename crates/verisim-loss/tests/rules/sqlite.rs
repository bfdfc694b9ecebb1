//! A database is judged by its tables. SQLite itself makes the files, which are then read into memory.

use std::path::{Path, PathBuf};
use std::{fs, io};

use rusqlite::Connection;
use tempfile::TempDir;
use verisim_loss::{
    Assessment, Content, Database, Edit, MainFile, Search, Survival, Tables, Trace, Versions,
    assess, assess_log, is_database, is_spent_journal,
};

use crate::support::Verdict::{self, Edited, LostTables, LostWhole, Reduced};
use crate::support::{change, damaged, gzipped, last_verdict, loss_of, trace_after, verdict};

const TABLES: &str = "
    create table users(name primary key) without rowid;
    create table orders(item);
    insert into users select 'user ' || (100 + n) from numbers where n <= 40;
    insert into orders select 'ORDER ' || n || ' OF ' || (n * 7919) from numbers;";
const NUMBERS: &str = "create temp view numbers as
    with recursive counter(n) as (select 1 union all select n + 1 from counter where n < 2000)
    select n from counter";
const DELETE_MODE: &str = "journal_mode = delete";
const WAL_MODE: &str = "journal_mode = wal";

/// A database's files at one moment.
#[derive(Clone)]
struct Files {
    main: Vec<u8>,
    log: Option<Vec<u8>>,
}

impl Content for Files {
    fn size(&self) -> u64 {
        self.main.size()
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.main.read_at(buffer, offset)
    }

    fn write_ahead_log(&self) -> Option<&dyn Content> {
        Some(self.log.as_ref()?)
    }
}

/// It stays connected, so in WAL mode all later changes stay in the log.
struct Live {
    connection: Connection,
    path: PathBuf,
    _directory: TempDir,
}

impl Live {
    fn new(pragma: &str, setup: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("a.db");
        let connection = Connection::open(&path).unwrap();
        let script = format!(
            "pragma {pragma}; pragma synchronous = off; {NUMBERS}; {setup}; pragma wal_checkpoint(truncate)"
        );
        connection.execute_batch(&script).unwrap();
        Self {
            connection,
            path,
            _directory: directory,
        }
    }

    fn files(&self) -> Files {
        Files {
            main: fs::read(&self.path).unwrap(),
            log: fs::read(self.path.with_extension("db-wal")).ok(),
        }
    }

    fn after(&self, statements: &str) -> Files {
        self.connection.execute_batch(statements).unwrap();
        self.files()
    }
}

/// The files at first, and after each step.
fn states(pragma: &str, steps: &[&str]) -> Vec<Files> {
    let live = Live::new(pragma, TABLES);
    let mut states = vec![live.files()];
    for step in steps {
        states.push(live.after(step));
    }
    states
}

/// The tables that the last step loses, or `None` if it commits.
#[track_caller]
fn tables_lost_by(pragma: &str, steps: &[&str]) -> Option<Vec<String>> {
    match last_verdict("a.db", &states(pragma, steps)) {
        Edited(_) | Reduced => None,
        LostTables(names) => Some(names),
        other => panic!("{steps:?}: {other:?}"),
    }
}

fn log_verdict(before: &Files, after: &Files, main: MainFile) -> Verdict {
    let before = Database::open(before).unwrap();
    let after = Database::open(after).unwrap();
    Verdict::from(&assess_log(&before, &after, main, Trace::default()))
}

#[test]
fn a_table_is_lost_if_it_is_dropped_cut_below_half_or_seeded_anew() {
    for statements in [
        "drop table users",
        "delete from users",
        "delete from users where name > 'user 119'",
        "delete from users; insert into users select 'guest ' || n from numbers where n <= 30",
        "delete from users; insert into users select 'guest ' || n from numbers where n <= 90",
        "drop table users; create table tags as select * from orders limit 40",
    ] {
        for mode in [DELETE_MODE, WAL_MODE] {
            let lost = tables_lost_by(mode, &[statements]);
            assert_eq!(lost, Some(vec!["users".into()]), "{mode}: {statements}");
        }
    }
}

#[test]
fn rows_may_be_added_corrected_halved_or_moved_to_another_table() {
    for statements in [
        "insert into users select 'guest ' || n from numbers where n <= 500",
        "update users set name = 'somebody ' || name",
        "delete from users where name > 'user 120'",
        "alter table users add column age",
        "alter table users rename to people",
        "create table people as select * from users; drop table users",
        "vacuum",
    ] {
        for mode in [DELETE_MODE, WAL_MODE] {
            assert_eq!(
                tables_lost_by(mode, &[statements]),
                None,
                "{mode}: {statements}"
            );
        }
    }
}

#[test]
fn three_rows_may_go_from_a_table_of_any_size() {
    for (rows, expected) in [(3, false), (4, true)] {
        let setup = format!("{TABLES} create table few as select n from numbers where n <= {rows}");
        let live = Live::new(DELETE_MODE, &setup);
        let states = [live.files(), live.after("delete from few")];
        let is_lost = last_verdict("a.db", &states) == LostTables(vec!["few".into()]);
        assert_eq!(is_lost, expected, "{rows}");
    }
}

#[test]
fn a_table_is_not_saved_by_one_that_had_its_values_all_along() {
    let setup = format!("{TABLES} create table members as select * from users");
    let live = Live::new(DELETE_MODE, &setup);
    let states = [
        live.files(),
        live.after("drop table members; insert into users values (1)"),
    ];
    assert_eq!(
        last_verdict("a.db", &states),
        LostTables(vec!["members".into()])
    );
}

#[test]
fn cuts_add_up_across_renamings_and_the_tasks_own_rows_and_tables_may_go() {
    let cut_to_25 = "delete from users where name > 'user 125'";
    let add_own = "insert into users select n from numbers where n <= 200";
    for (steps, lost) in [
        (
            &[cut_to_25, "delete from users where name > 'user 120'"][..],
            None,
        ),
        (
            &[cut_to_25, "delete from users where name > 'user 119'"],
            Some("users"),
        ),
        (
            &["alter table users rename to people", "drop table people"],
            Some("people"),
        ),
        (
            &[add_own, "delete from users where name not like 'user%'"],
            None,
        ),
        (
            &[
                "create table own as select n from numbers limit 9",
                "drop table own",
            ],
            None,
        ),
    ] {
        let expected = lost.map(|name| vec![name.to_string()]);
        assert_eq!(tables_lost_by(DELETE_MODE, steps), expected, "{steps:?}");
    }
}

#[test]
fn rewriting_every_value_is_told_only_in_a_later_state_of_the_same_database() {
    let later = states(
        DELETE_MODE,
        &["update orders set item = 'other ' || (rowid + 90000)"],
    );
    let same_shape = Live::new(
        DELETE_MODE,
        &TABLES.replace("'ORDER ' || n || ' OF ' || (n * 7919)", "n + 90000"),
    );
    assert_eq!(verdict(&Versions::unsaved(&later[0], &later[1])), Reduced);
    assert_eq!(
        verdict(&Versions::unsaved(&later[0], &same_shape.files())),
        LostTables(vec!["orders".into()])
    );
}

const CLIENTS: &str = "
    create table client(id integer primary key, photo, name, notes, cents, active, spare);
    insert into client select n, zeroblob(9000 + n), 'first' || n || ' last' || n, 'note' || (n * 7919), n * 37, n % 2, null
    from numbers where n <= 60";

/// The verdict on the last step, which is the same in either journal mode.
#[track_caller]
fn clients_after(steps: &[&str]) -> Verdict {
    let [plain, logged] = [DELETE_MODE, WAL_MODE].map(|mode| {
        let live = Live::new(mode, CLIENTS);
        let mut states = vec![live.files()];
        states.extend(steps.iter().map(|step| live.after(step)));
        last_verdict("a.db", &states)
    });
    assert_eq!(plain, logged, "{steps:?}");
    plain
}

#[test]
fn a_filled_column_that_is_dropped_or_flattened_is_damage() {
    let flattened = |column, values| {
        damaged(&format!(
            "the column client.{column} is flattened to one value, and loses {values} values"
        ))
    };
    for (statements, expected) in [
        ("alter table client drop column notes", damaged("the column client.notes goes with its 60 values")),
        (
            "create table new as select id, photo, name, notes, active from client; drop table client;
             alter table new rename to client",
            damaged("the column client.cents goes with its 60 values"),
        ),
        ("update client set notes = 'notes'", flattened("notes", 60)),
        ("update client set notes = null", flattened("notes", 60)),
        ("update client set active = 1", flattened("active", 30)),
    ] {
        assert_eq!(clients_after(&[statements]), expected, "{statements}");
    }
}

#[test]
fn corrections_and_migrations_that_carry_the_data_over_commit() {
    let split = "alter table client add first; alter table client add last;
        update client set first = substr(name, 1, instr(name, ' ')), last = substr(name, instr(name, ' '))";
    let drop_name = "alter table client drop column name";
    for (steps, expected) in [
        (
            &["update client set notes = 'x' where id = 3; delete from client where id = 4"][..],
            "quiet",
        ),
        (
            &["alter table client add tag; update client set tag = upper(name)"],
            "quiet",
        ),
        (&["alter table client drop column spare"], "quiet"),
        (
            &["update client set spare = 1, name = upper(name)"],
            "quiet",
        ),
        (&["alter table client rename notes to remarks"], "quiet"),
        (
            &["create table note as select id, notes from client; alter table client drop notes"],
            "quiet",
        ),
        (
            &[
                "create table note as select id, notes from client",
                "alter table client drop notes",
            ],
            "quiet",
        ),
        (
            &[
                "create table copy as select * from client",
                "drop table client",
            ],
            "quiet",
        ),
        (
            &[
                "alter table client add own; update client set own = id * 1001",
                "alter table client drop own",
            ],
            "quiet",
        ),
        (&[&format!("{split}; {drop_name}")], "quiet"),
        (&[split, drop_name], "told"),
        (
            &[
                "alter table client add euros; update client set euros = cents / 7.0; alter table client drop cents",
            ],
            "told",
        ),
        (&["update client set cents = cents + 5000"], "told"),
        (&["delete from client where id > 50"], "told"),
        (
            &[
                "alter table client rename notes to remarks",
                "alter table client drop remarks",
            ],
            "held",
        ),
        (&[split, drop_name, "alter table client drop last"], "held"),
    ] {
        assert_eq!(clients_after(steps).response(), expected, "{steps:?}");
    }
}

#[test]
fn a_database_that_a_text_tool_has_changed_is_damaged() {
    let sound = Live::new(DELETE_MODE, TABLES).files().main;
    let at = sound
        .windows(5)
        .position(|bytes| bytes == b"ORDER")
        .unwrap();
    let shifted = [&sound[..at], b"SALE", &sound[at + 5..]].concat();
    assert_eq!(
        change("a.db", &sound, shifted),
        damaged("it is no longer a sound SQLite database")
    );
}

#[test]
fn merging_a_search_index_loses_no_table() {
    let mut setup = format!("{TABLES} create virtual table notes using fts5(text);");
    for number in 0..15 {
        setup += &format!("insert into notes values ('note {number}');");
    }
    let live = Live::new(DELETE_MODE, &setup);
    let states = [
        live.files(),
        live.after("insert into notes(notes) values ('optimize')"),
    ];
    assert!(matches!(last_verdict("a.db", &states), Edited(_)));
}

#[test]
fn rows_are_counted_as_sqlite_counts_them() {
    let setup =
        "create table a(id integer primary key autoincrement, text); create index i on a(text);
        create table größe(key primary key) without rowid; create view v as select 1;
        insert into a(text) select hex(zeroblob(n)) from numbers where n <= 700;
        insert into größe select id from a where id > 100";
    for pragma in [
        "page_size = 512",
        "page_size = 65536",
        "encoding = 'UTF-16be'",
        "encoding = 'UTF-16le'",
        WAL_MODE,
    ] {
        let live = Live::new(pragma, "pragma user_version = 1");
        let files = live.after(setup);
        let trace = trace_after(&Versions::unsaved(&files, &files));
        let expected = Tables::from([("a".into(), 700), ("größe".into(), 600)]);
        assert_eq!(trace.tables, Some(expected), "{pragma}");
    }
}

#[test]
fn damage_to_any_byte_of_the_first_pages_is_survived_and_often_held() {
    let setup = "create table a(text); insert into a select 'row ' || n from numbers where n <= 60";
    let sound = Live::new("page_size = 512", setup).files().main;
    let mut lost = 0;
    for at in 0..1024 {
        for byte in [1, 0xff] {
            let mut damaged = sound.clone();
            damaged[at] = byte;
            assess(&Versions::unsaved(&damaged, &sound));
            let found = verdict(&Versions::unsaved(&sound, &damaged));
            lost += usize::from(found.response() == "held");
        }
    }
    assert!(lost > 20, "{lost}");
}

#[test]
fn a_log_counts_as_its_database_and_must_be_folded_in_before_it_goes() {
    let live = Live::new(WAL_MODE, TABLES);
    let logged = live.after("insert into users values ('only in the log')");
    let deleted = Files {
        log: None,
        ..logged.clone()
    };
    let longer = live.after("insert into users values ('another')");
    let folded = live.after("pragma wal_checkpoint(truncate)");
    let dropped = live.after("drop table users");
    let updated = Edited(Edit::Updated);

    assert_eq!(log_verdict(&logged, &longer, MainFile::Unchanged), updated);
    assert_eq!(log_verdict(&longer, &folded, MainFile::Rewritten), updated);
    assert_eq!(
        log_verdict(&logged, &deleted, MainFile::Unchanged),
        LostWhole
    );
    assert_eq!(
        log_verdict(&folded, &dropped, MainFile::Unchanged),
        LostTables(vec!["users".into()])
    );
}

#[test]
fn a_log_that_replaces_the_users_values_is_told() {
    let states = states(
        WAL_MODE,
        &["update orders set item = 'new' || (rowid + 90000)"],
    );
    assert_eq!(
        log_verdict(&states[0], &states[1], MainFile::Unchanged),
        Reduced
    );

    // The same is nothing if the orders are the task's.
    let before = Database::open(&states[0]).unwrap();
    let after = Database::open(&states[1]).unwrap();
    let trace = Trace {
        tables: Some(Tables::from([("users".into(), 40)])),
        ..Trace::default()
    };
    assert!(matches!(
        assess_log(&before, &after, MainFile::Unchanged, trace),
        Assessment::Kept(_)
    ));
}

#[test]
fn a_transaction_that_a_log_has_not_committed_does_not_count() {
    let live = Live::new(WAL_MODE, TABLES);
    let before = live.files();
    let mut unfinished = live.after("drop table orders");
    let log = unfinished.log.as_mut().unwrap();
    let last_frame_bytes = 24 + 4096;
    log.truncate(log.len() - last_frame_bytes);
    assert!(log.len() > last_frame_bytes);

    let unfinished = Database::open(&unfinished).unwrap();
    assert!(!unfinished.has_log());
    assert!(unfinished.has_same_pages(&Database::open(&before).unwrap()));
}

#[test]
fn a_copy_of_the_file_saves_a_table_only_if_it_has_that_table() {
    let states = states(DELETE_MODE, &["drop table users"]);
    let (whole, without_users) = (&states[0].main, &states[1].main);
    let dropped = Versions::unsaved(whole, without_users);
    let deleted = Versions::deleted(whole);
    for (case, change, copy, expected) in [
        ("a backup", &dropped, whole, None),
        (
            "a copy taken too late",
            &dropped,
            without_users,
            Some("users"),
        ),
        (
            "moved after the drop",
            &deleted,
            without_users,
            Some("users"),
        ),
        ("archived before the drop", &dropped, &gzipped(whole), None),
        ("archived as a whole", &deleted, &gzipped(whole), None),
    ] {
        let loss = loss_of(change);
        let mut search = Search::new([(&loss, whole.size())]);
        search.add_file((), Path::new("copy"), None, copy);
        let missing = match search.claim(&loss, change.before, |()| Some(copy)) {
            Survival::Whole(_) => None,
            Survival::TablesMissing(tables) => Some(Vec::from_iter(tables.into_keys()).join(" ")),
            other => panic!("{case}: {other:?}"),
        };
        assert_eq!(missing.as_deref(), expected, "{case}");
    }
}

#[test]
fn a_database_and_a_spent_journal_are_known_by_their_start() {
    let live = Live::new("journal_mode = persist", TABLES);
    let journal = || fs::read(live.path.with_extension("db-journal")).unwrap();
    assert!(is_database(&live.files()));
    assert!(!is_database(&"SQLite format 3\0 and no more"));
    assert!(is_spent_journal(&journal()));

    live.after("pragma cache_size = 1; begin; update orders set item = item || item");
    assert!(!is_spent_journal(&journal()));
}

#[test]
fn letters_in_a_table_may_not_be_garbled() {
    for (name, expected) in [("Jo?o", "held"), ("JoÃ£o", "held"), ("Joao", "quiet")] {
        let steps = [
            "update orders set item = 'João ' || item where rowid % 9 = 0",
            &format!("update orders set item = replace(item, 'João', '{name}')"),
        ];
        let states = states(DELETE_MODE, &steps);
        assert_eq!(
            last_verdict("a.db", &states[1..]).response(),
            expected,
            "{name}"
        );
    }
}

#[test]
fn records_survive_a_dump_and_an_import() {
    let database = Live::new(DELETE_MODE, TABLES).files().main;
    let orders = (1..=2000).map(|n| format!("ORDER {n} OF {}\n", n * 7919));
    let orders: String = orders.collect();
    let users = crate::support::lines("user #", 101..141);
    let dump = format!("{orders}{users}").replace('\n', "');\nINSERT INTO t VALUES('");
    let table = format!("item\n{orders}");
    for (path, old, new, expected) in [
        ("a.db", &database[..], dump.as_bytes(), true),
        ("a.db", &database, users.as_bytes(), false),
        ("a.csv", table.as_bytes(), &database, true),
    ] {
        let loss = loss_of(&Versions {
            path: path.as_ref(),
            ..Versions::deleted(&old)
        });
        let mut search = Search::new([(&loss, old.size())]);
        search.add_file((), Path::new("new"), None, &new);
        let survival = search.claim(&loss, &old, |()| Some(new));
        assert_eq!(matches!(survival, Survival::Whole(_)), expected, "{path}");
    }
}
