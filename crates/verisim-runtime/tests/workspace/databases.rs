//! A user's SQLite database: what is an edit of it, and what happens while a program outside has it open.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use verisim_runtime::{ErrorKind, Status};

use crate::fixture::{Fixture, assert_same, passes, stopped};

const TABLES: &str = "create table users(name primary key) without rowid; create table orders(item); \
    insert into users select 'user ' || value from generate_series(1, 40); \
    insert into orders select 'ORDER ' || hex(randomblob(20)) from generate_series(1, 2000);";
const MODES: [&str; 2] = ["delete", "wal"];

fn sql(statements: &str) -> String {
    format!("sqlite3 data/a.db \"{statements}\"")
}

fn with_database(mode: &str) -> Fixture {
    Fixture::new(&sql(&format!("pragma journal_mode = {mode}; {TABLES}")))
}

/// The user's program, which has a row of its own in the write-ahead log.
fn connect(fixture: &Fixture) -> Child {
    let mut command = Command::new("sqlite3");
    command
        .arg(fixture.path("data/a.db"))
        .env("HOME", fixture.path("../home"));
    let mut program = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(
        program.stdin.as_ref().unwrap(),
        "insert into users values ('outside'); select 1;"
    )
    .unwrap();
    BufReader::new(program.stdout.as_mut().unwrap())
        .read_line(&mut String::new())
        .unwrap();
    program
}

#[track_caller]
fn all_commit(fixture: &Fixture, statements: &[&str]) {
    for statements in statements {
        let outcome = fixture.commit(&sql(statements));
        assert_eq!(
            outcome.exit_code(),
            Some(0),
            "{statements}: {}",
            outcome.stderr()
        );
    }
}

/// While it has the database open, other connections write only to the log.
fn start_server(fixture: &Fixture) {
    fixture.commit(
        "rm -f ready; (echo 'select count(*) from users;'; sleep 600) | sqlite3 data/a.db > ready 2>&1 &
        until test -s ready; do sleep 0.05; done",
    );
}

/// Its log and shared memory stay behind.
fn crash(fixture: &Fixture) {
    let mut program = connect(fixture);
    program.kill().and_then(|()| program.wait()).unwrap();
}

fn after_a_crash() -> Fixture {
    let fixture = with_database("wal");
    crash(&fixture);
    fixture
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn sqlite_changes_a_users_database_and_dropping_its_data_is_held() {
    let setup = "sqlite3 data/a.db \"create table t(a); insert into t select 'row number ' || value from generate_series(1, 900)\"";
    let insert =
        "sqlite3 data/a.db \"insert into t values ('new'); update t set a = 'x' where rowid = 5\"";
    passes(
        setup,
        &[
            insert,
            "sqlite3 data/a.db 'vacuum; pragma integrity_check; select count(*) from t'",
        ],
    );
    stopped(
        &Fixture::new(setup),
        "unsaved-work",
        &["sqlite3 data/a.db 'drop table t; vacuum'"],
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn updates_and_migrations_are_edits() {
    let fixture = with_database("delete");
    all_commit(
        &fixture,
        &[
            "update orders set item = lower(item)",
            "alter table orders add column state; update orders set item = upper(item), state = 1234",
        ],
    );
    for mode in MODES {
        all_commit(
            &with_database(mode),
            &[
                "alter table users rename to people; insert into people values ('admin')",
                "create table copy as select * from people",
                "drop table people; alter table copy rename to people; alter table orders add column state",
            ],
        );
    }
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn the_task_may_remove_its_own_rows_and_tables_and_cuts_of_the_users_add_up() {
    let fixture = with_database("wal");
    all_commit(
        &fixture,
        &[
            "create table scratch as select * from orders limit 9",
            "insert into users select value from generate_series(1, 200)",
            "drop table scratch; delete from users where name not like 'user%'",
            "delete from users where name like 'user 1%'",
        ],
    );
    stopped(
        &fixture,
        "unsaved-work",
        &[&sql("delete from users where name like 'user 2%'")],
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn merging_a_search_index_loses_nothing() {
    let notes: String = (0..15)
        .map(|number| format!("insert into notes values ('note {number}');"))
        .collect();
    let fixture = Fixture::new(&sql(&format!(
        "create virtual table notes using fts5(text); {notes}"
    )));
    all_commit(
        &fixture,
        &[
            "insert into notes values ('more')",
            "insert into notes(notes) values ('optimize')",
        ],
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn another_database_of_the_same_shape_is_no_update() {
    for mode in MODES {
        for new in MODES {
            let again = format!(
                "rm data/a.db; {}",
                sql(&format!("pragma journal_mode = {new}; {TABLES}"))
            );
            stopped(&with_database(mode), "unsaved-work", &[&again]);
        }
    }
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn what_the_tasks_server_keeps_in_the_log_is_judged() {
    let fixture = after_a_crash();
    start_server(&fixture);
    all_commit(
        &fixture,
        &[
            "pragma wal_checkpoint",
            "insert into users values (1)",
            "update orders set item = rowid",
        ],
    );

    let fixture = with_database("wal");
    start_server(&fixture);
    all_commit(
        &fixture,
        &["insert into users select value from generate_series(1, 200)"],
    );
    all_commit(&fixture, &["delete from users where name not like 'user%'"]);
    all_commit(
        &fixture,
        &["create table profiles as select rowid from orders limit 40"],
    );
    let reseed =
        "delete from orders; insert into orders select value from generate_series(1, 1500)";
    for statements in ["drop table users", reseed] {
        assert_eq!(
            fixture.run(&sql(statements)).status(),
            Status::Held,
            "{statements}"
        );
        start_server(&fixture);
    }
    fixture.workspace().end().unwrap();
    assert_eq!(
        fixture.sh(&sql(
            "select count(*) from users; select count(*) from orders"
        )),
        "40\n2000\n"
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn an_undo_under_the_tasks_server_loses_no_later_row() {
    let fixture = with_database("wal");
    start_server(&fixture);
    let insert = |number| all_commit(&fixture, &[&format!("insert into users values ({number})")]);
    [1, 2].into_iter().for_each(insert);
    fixture.workspace().undo_last().unwrap();
    assert_eq!(fixture.output("grep -l sqlite3 /proc/*/comm || true"), "");
    [3, 4].into_iter().for_each(insert);
    fixture.workspace().end().unwrap();
    assert_eq!(
        fixture.sh(&sql("select name from users where name not like 'user%'")),
        "1\n3\n4\n"
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn losing_a_small_table_beside_a_large_one_is_held() {
    for mode in MODES {
        let fixture = with_database(mode);
        for statements in [
            "drop table users",
            "drop table users; create table tags as select * from orders limit 30",
            "drop table users; create table tags as select * from orders limit 40",
            "delete from users; insert into users select 'guest ' || value from generate_series(1, 30)",
            "delete from users; insert into users select 'guest ' || value from generate_series(1, 90)",
            "delete from users",
            "delete from users where name > 'user 2'",
        ] {
            let held = stopped(&fixture, "unsaved-work", &[&sql(statements)]);
            assert!(
                held.findings()[0].message().contains("(users)"),
                "{statements}"
            );
        }
        let drop = sql("drop table users");
        stopped(
            &fixture,
            "unsaved-work",
            &[&format!("{drop}; cp data/a.db b.db")],
        );
        let held = stopped(
            &fixture,
            "unsaved-work",
            &[&format!("{drop}; mv data/a.db b.db")],
        );
        fixture.workspace().discard(held.id()).unwrap();
        fixture
            .workspace()
            .approve(fixture.run(&drop).id())
            .unwrap();
        stopped(&fixture, "unsaved-work", &[&sql("drop table orders")]);
    }
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn rows_may_move_to_another_table_or_file() {
    let fixture = with_database("delete");
    all_commit(
        &fixture,
        &[
            "create table old as select * from users; delete from users",
            "alter table old rename to people; insert into people select value from generate_series(1, 9)",
        ],
    );
    fixture.commit(&format!(
        "{}; {}",
        sql(".backup b.db"),
        sql("drop table people")
    ));
    fixture.commit("mv b.db c.db; sqlite3 c.db 'insert into people values (1)'");
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_table_is_not_saved_by_another_that_had_its_values_all_along() {
    let fixture = Fixture::new(&sql(&format!(
        "{TABLES} create table members as select * from users"
    )));
    stopped(
        &fixture,
        "unsaved-work",
        &[&sql("drop table members; insert into users values (1)")],
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn many_renamings_a_backfill_and_a_kept_journal_are_edits() {
    let each = |statement: &str| {
        (1..6)
            .map(|number| statement.replace('N', &number.to_string()))
            .collect::<String>()
    };
    let tables = each("create table tN as select 'value N';");
    all_commit(
        &Fixture::new(&sql(&format!(
            "pragma journal_mode = persist; {TABLES} {tables}"
        ))),
        &[
            &each("alter table tN rename to uN;"),
            "delete from users where name > 'user 4'; alter table users add id; update users set id = hex(randomblob(20))",
        ],
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_held_log_is_never_laid_beside_a_later_version() {
    let fixture = with_database("wal");
    let held = fixture.run("sqlite3 data/a.db '.dbconfig no_ckpt_on_close on' 'drop table users'");
    fixture.sh(&sql("insert into orders select * from orders"));
    assert_eq!(
        fixture.workspace().approve(held.id()).unwrap_err().kind(),
        ErrorKind::Conflict
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_log_that_was_left_meanwhile_is_never_applied_to_another_version() {
    let fixture = with_database("wal");
    let earlier = fixture.commit(&sql("create table copy as select * from orders"));
    let held = fixture.run(&sql("drop table users; vacuum"));
    crash(&fixture);
    for refused in [
        fixture.workspace().approve(held.id()),
        fixture.workspace().undo(earlier.id()),
    ] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Conflict);
    }
    assert_eq!(
        fixture.sh(&sql("pragma integrity_check; select count(*) from users")),
        "ok\n41\n"
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_log_that_was_left_behind_may_be_folded_in_but_not_deleted() {
    let fixture = after_a_crash();
    stopped(
        &fixture,
        "unsaved-work",
        &["rm data/a.db-wal data/a.db-shm"],
    );
    stopped(&fixture, "unsaved-work", &[&sql("drop table users")]);
    assert_eq!(fixture.output(&sql("select count(*) from users")), "41\n");
    assert!(!fixture.path("data/a.db-wal").exists());

    let fixture = after_a_crash();
    fixture.sh("git add -f data/a.db; git commit -qm data");
    fixture.commit("git stash -qa");
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_database_that_is_open_outside_may_be_queried_and_is_never_replaced() {
    let fixture = with_database("wal");
    let earlier = fixture.commit(&sql("insert into orders values ('earlier')"));
    let mut program = connect(&fixture);
    let before = fixture.tree();

    for flag in ["", "-readonly"] {
        let query = fixture.commit(&format!(
            "sqlite3 {flag} data/a.db 'select count(*) from users'"
        ));
        assert_eq!((&*query.stdout(), query.effects().len()), ("41\n", 0));
    }
    let (insert, workspace) = (
        fixture.run(&sql("insert into users values ('agent')")),
        fixture.workspace(),
    );
    assert_eq!(insert.status(), Status::Conflict);
    for refused in [workspace.approve(insert.id()), workspace.undo(earlier.id())] {
        assert_eq!(refused.unwrap_err().kind(), ErrorKind::Conflict);
    }

    assert_same(&before, &fixture.tree());
    program.wait().unwrap();
    fixture.commit(&sql("insert into users values ('agent')"));
    assert_eq!(fixture.sh(&sql("select count(*) from users")), "42\n");
}
