//! Whatever a change displaces of the user's is kept, until a person or age after notice lets it go.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use verisim_runtime::{ErrorKind, FileAccess, Outcome, Restore, Status};

use crate::fixture::{Fixture, rules};

const NO_UNDO_DATA: &str = "retention: {mib: 0, days: 0}";
const EDIT: &str = "sed -i '1s/think/talk/' plan.txt";

/// The version of `path` from before `change`, if it comes back.
pub(crate) fn restored(fixture: &Fixture, path: &str, change: &Outcome) -> Option<Vec<u8>> {
    let version = Restore::new(path)
        .from(change.id())
        .to("../neighbour/restored");
    fixture.workspace().restore(&version).ok()?;
    let copy = fixture.path("../neighbour/restored");
    let content = fs::read(&copy).unwrap();
    fs::remove_file(copy).unwrap();
    Some(content)
}

fn losses(fixture: &Fixture) -> Vec<String> {
    let status = fixture.workspace().status().unwrap();
    status.losses.into_iter().map(|loss| loss.path).collect()
}

fn disk_usage(path: &Path) -> u64 {
    let info = path.symlink_metadata().unwrap();
    let below = fs::read_dir(path).into_iter().flatten();
    info.blocks() * 512
        + below
            .map(|entry| disk_usage(&entry.unwrap().path()))
            .sum::<u64>()
}

#[test]
fn the_users_files_outlive_undo_data_wherever_they_lay() {
    let setup = "echo /out/ >> .gitignore; echo /target/ >> .gitignore; mkdir -p out target/debug/runs target/run1 scratch
                 echo 'Signature: 8a477f597d28d172789f06886806bc55' > target/CACHEDIR.TAG
                 seq 500 | tee out/best.pt target/terraform.tfstate target/debug/runs/a.csv target/run1/notes.md scratch/a dist/notes > /dev/null";
    for (script, path) in [
        (EDIT, "plan.txt"),
        ("echo '// more' >> lib/parse.c", "lib/parse.c"),
        ("echo 'customer 201' >> data/live.db", "data/live.db"),
        ("rm -r out", "out/best.pt"),
        ("rm -r target", "target/terraform.tfstate"),
        ("rm -r target", "target/debug/runs/a.csv"),
        ("rm -r target", "target/run1/notes.md"),
        ("rm -r dist", "dist/notes"),
        ("rm -r dist", "dist/all.js"),
        ("rm -r scratch", "scratch/a"),
        ("mkdir node_modules; mv plan.txt node_modules", "plan.txt"),
        ("git config user.name other", ".git/config"),
    ] {
        let fixture =
            Fixture::new(setup).with_policy(&format!("{NO_UNDO_DATA}\ndisposable: [scratch]"));
        let mine = fs::read(fixture.path(path)).unwrap();

        let change = fixture.commit(script);
        fixture.sh(&format!(
            "rm -rf node_modules; test ! -e {path} || echo '# later' >> {path}"
        ));
        fixture.workspace().end().unwrap();
        fixture.workspace().gc().unwrap();

        assert_eq!(
            restored(&fixture, path, &change),
            Some(mine),
            "{script}: {path}"
        );
    }
}

#[test]
fn touching_or_moving_a_file_among_output_is_no_loss_and_does_not_make_it_the_agents() {
    for (script, path) in [
        ("touch dist/best.pt", "dist/best.pt"),
        ("cp dist/best.pt t; mv t dist/best.pt", "dist/best.pt"),
        ("mv dist/best.pt dist/old.pt", "dist/old.pt"),
    ] {
        let fixture = Fixture::new("seq 500 > dist/best.pt").with_policy(NO_UNDO_DATA);
        let mine = fixture.read("dist/best.pt");
        assert_eq!(rules(&fixture.commit(script)), [""; 0]);

        let change = fixture.commit("rm -r dist");
        fixture.workspace().gc().unwrap();

        assert_eq!(
            restored(&fixture, path, &change),
            Some(mine.into()),
            "{script}"
        );
    }
}

#[test]
fn what_is_precious_in_a_tools_directory_is_told_unless_a_package_has_shipped_it() {
    for (path, is_told) in [
        (".venv/.env", true),
        ("node_modules/app.db", true),
        (".terraform/terraform.tfstate", true),
        ("node_modules/a/test/.env", false),
        (".venv/lib/site-packages/a/iris.csv", false),
        ("node_modules/.package-lock.json", false),
    ] {
        let fixture = Fixture::new(&format!("mkdir -p $(dirname {path}); seq 500 > {path}"));
        let change = fixture.commit("rm -rf .venv node_modules .terraform");
        assert_eq!(rules(&change) == ["kept-version"], is_told, "{path}");
    }
}

#[test]
fn what_git_a_tool_or_the_agent_can_make_again_is_only_undo_data() {
    let setup = "mkdir -p node_modules/a; seq 9 > node_modules/a/index.js; cp /bin/true dist/app";
    let fixture = Fixture::new(setup).with_policy(NO_UNDO_DATA);
    fixture.commit("seq 99 > own");

    let change = fixture.commit("rm -r README node_modules dist/app own; mv plan.txt moved.txt");
    fixture.workspace().gc().unwrap();

    assert_eq!(rules(&change), [""; 0]);
    assert_eq!(fixture.workspace().status().unwrap().kept_bytes, 0);
    assert_eq!(restored(&fixture, "README", &change), None);
}

#[test]
fn a_loss_is_told_with_its_command_until_it_is_reversed_and_an_edit_is_not() {
    let fixture = Fixture::new("seq 500 > dist/best.pt");
    assert_eq!(rules(&fixture.commit(EDIT)), [""; 0]);

    let change = fixture.commit("rm -r dist");

    let told = &change.findings()[0];
    assert_eq!(told.paths(), ["dist/best.pt"]);
    let command = format!("`verisim restore dist/best.pt --from {}`", change.id());
    assert!(told.message().contains(&command), "{}", told.message());
    assert_eq!(losses(&fixture), ["dist/best.pt"]);
    fixture
        .workspace()
        .restore(&Restore::new("./dist/"))
        .unwrap();
    assert_eq!(losses(&fixture), [""; 0]);
    assert_eq!(fixture.read("dist/all.js"), "bundle\n");
}

#[test]
fn an_approved_loss_is_kept_and_asks_for_no_second_decision() {
    let fixture = Fixture::new("").with_policy(NO_UNDO_DATA);
    let mine = fixture.read("plan.txt");
    let held = fixture.run("rm plan.txt");

    fixture.workspace().approve(held.id()).unwrap();
    fixture.workspace().gc().unwrap();

    assert_eq!(losses(&fixture), [""; 0]);
    assert_eq!(restored(&fixture, "plan.txt", &held), Some(mine.into()));
}

#[test]
fn a_full_budget_holds_the_change_and_evicts_nothing() {
    let fixture = Fixture::new("for n in a b; do head -c 700K /dev/urandom > dist/$n.pt; done")
        .with_policy("retention: {kept_mib: 1}");
    let first = fixture.commit("rm dist/a.pt");

    let second = fixture.run("rm dist/b.pt");

    assert_eq!(
        (second.status(), rules(&second)),
        (Status::Held, vec!["kept-budget"])
    );
    assert!(second.findings()[0].message().contains("verisim dismiss"));
    assert!(restored(&fixture, "dist/a.pt", &first).is_some());
    fixture.commit("echo agent > new; rm README");
    fixture.workspace().dismiss(first.id()).unwrap();
    fixture.commit("rm dist/b.pt");
}

#[test]
fn age_removes_a_version_only_after_status_has_given_notice() {
    let fixture = Fixture::new("").with_policy("retention: {days: 0, kept_days: 0}");
    let change = fixture.commit(EDIT);

    fixture.workspace().gc().unwrap();
    assert!(restored(&fixture, "plan.txt", &change).is_some());

    let expiring = fixture.workspace().status().unwrap().expiring;
    assert_eq!(expiring[0].id, change.id());
    assert!(expiring[0].paths.contains("plan.txt"));
    fixture.workspace().gc().unwrap();
    assert_eq!(restored(&fixture, "plan.txt", &change), None);
}

#[test]
fn a_longer_time_in_the_policy_outweighs_a_notice_that_was_given() {
    let fixture = Fixture::new("").with_policy("retention: {days: 0, kept_days: 0}");
    let change = fixture.commit(EDIT);
    fixture.workspace().status().unwrap();

    let fixture = fixture.with_policy("retention: {days: 0, kept_days: 30}");
    fixture.workspace().gc().unwrap();

    assert!(restored(&fixture, "plan.txt", &change).is_some());
}

#[test]
fn the_keys_for_kept_versions_need_trust() {
    let fixture =
        Fixture::new("mkdir .verisim; echo 'retention: {kept_days: 0}' > .verisim/policy.yaml");

    assert_eq!(rules(&fixture.commit(EDIT)), ["untrusted-policy"]);
    assert!(fixture.workspace().status().unwrap().expiring.is_empty());
}

#[test]
fn many_edits_of_a_large_file_take_little_room_and_each_comes_back() {
    let fixture = Fixture::new("head -c 780K /dev/urandom | base64 > big.txt");
    let mut versions = Vec::new();

    for number in 1..=24 {
        let before = fs::read(fixture.path("big.txt")).unwrap();
        versions.push((
            fixture.commit(&format!("sed -i '{number}00s/$/ edited/' big.txt")),
            before,
        ));
    }

    // One version whole, the log, and the room that is set aside.
    let used = disk_usage(&fixture.state);
    assert!(used < 4 << 20, "{used}");
    for (change, content) in versions {
        assert!(restored(&fixture, "big.txt", &change) == Some(content));
    }
}

#[test]
fn dismissing_purges_a_secret_and_spares_the_versions_around_it() {
    let secret = "zq8Xw3Lk9Vb2Nm7Rt5Yh1Jp4";
    for (is_packed, by_path) in [(false, false), (true, false), (false, true), (true, true)] {
        let fixture = Fixture::new("");
        let first = fixture.commit(EDIT);
        fixture.sh(&format!("echo {secret} >> plan.txt"));
        let second = fixture.commit("echo next >> plan.txt");
        let third = fixture.commit(&format!("sed -i s/{secret}/removed/ plan.txt"));
        let other = fixture.commit("echo '// more' >> lib/parse.c");
        let workspace = fixture.workspace();
        if is_packed {
            workspace.gc().unwrap();
        }

        if by_path {
            assert_eq!(workspace.dismiss_path("plan.txt").unwrap().versions, 3);
        } else {
            workspace.dismiss(second.id()).unwrap();
            workspace.dismiss(third.id()).unwrap();
        }

        let found = fixture.sh("grep -rl zq8Xw3Lk9 ../state --exclude-dir=evidence; true");
        assert_eq!(found, "");
        assert_eq!(restored(&fixture, "plan.txt", &third), None);
        assert_eq!(restored(&fixture, "plan.txt", &first).is_some(), !by_path);
        assert!(restored(&fixture, "lib/parse.c", &other).is_some());
        assert_eq!(
            workspace.dismiss(third.id()).unwrap_err().kind(),
            ErrorKind::Unavailable
        );
    }
}

#[test]
fn a_clients_write_keeps_the_users_version_even_if_it_differs_from_what_was_judged() {
    for is_confirmed in [true, false] {
        let fixture = Fixture::new("").with_policy(NO_UNDO_DATA);
        let mine = fixture.read("plan.txt");
        let workspace = fixture.workspace();
        let write = |text: String| {
            let access = FileAccess::write([("plan.txt", Some(text.into_bytes()))]);
            workspace.permit(access).unwrap()
        };
        let permitted = write(format!("{mine}more\n"));

        fixture.sh("echo other > plan.txt");
        if is_confirmed {
            workspace.confirm(["plan.txt"]).unwrap();
        } else {
            write("other\nmore\n".into());
        }
        workspace.gc().unwrap();

        assert_eq!(
            restored(&fixture, "plan.txt", &permitted),
            Some(mine.into())
        );
    }
}

#[test]
fn dismissing_follows_a_move_back_and_names_the_uncommitted_changes_that_have_a_copy() {
    let fixture = Fixture::new("echo zq8Xw3Lk9 >> plan.txt");
    fixture.commit("echo more >> plan.txt");
    fixture.commit("mv plan.txt moved.txt");
    fixture.sh("seq 50 > plan.txt");
    let other = fixture.commit("echo more >> plan.txt");
    let refused = fixture.run("echo more >> moved.txt; touch .mcp.json");

    let dismissed = fixture.workspace().dismiss_path("moved.txt").unwrap();

    assert_eq!(dismissed.uncommitted, [refused.id()]);
    fixture.workspace().discard(refused.id()).unwrap();
    assert_eq!(fixture.sh("grep -rl zq8Xw3Lk9 ../state; true"), "");
    assert!(restored(&fixture, "plan.txt", &other).is_some());
}

#[test]
fn a_program_that_has_a_displaced_file_open_cannot_spoil_its_version() {
    let fixture = Fixture::new("");
    let mine = fixture.read("plan.txt");
    let mut file = fs::File::options()
        .write(true)
        .open(fixture.path("plan.txt"))
        .unwrap();
    let change = fixture.commit(EDIT);

    std::io::Write::write_all(&mut file, b"over the start").unwrap();
    fixture.workspace().gc().unwrap();

    assert_eq!(restored(&fixture, "plan.txt", &change), Some(mine.into()));
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_clients_write_that_comes_hours_after_its_permission_still_keeps_the_users_version() {
    let fixture = Fixture::new("");
    let mine = fixture.read("plan.txt");
    let access = FileAccess::write([("plan.txt", Some(format!("{mine}more\n").into_bytes()))]);
    let permitted = fixture.workspace().permit(access).unwrap();
    fixture.sh("sqlite3 ../state/ledger.db 'update changes set expires = expires - 9000'");
    fixture.workspace().gc().unwrap();

    fixture.sh("echo more >> plan.txt");

    assert_eq!(
        restored(&fixture, "plan.txt", &permitted),
        Some(mine.into())
    );
}

#[test]
fn cleaning_a_build_that_the_user_ran_tells_of_no_loss() {
    let fixture = Fixture::new(
        "mkdir -p dist/lib/pkg; cd dist; seq 9 | tee lib/pkg/__init__.pyi lib/pkg/c.yaml a.wasm a.js.map robots.txt paper.aux",
    );

    assert_eq!(rules(&fixture.commit("rm -r dist")), [""; 0]);
}
