//! Tools keep their state in a layer over home that belongs to the workspace.

use verisim_runtime::{Action, ErrorKind};

use crate::fixture::{Fixture, assert_same, rules, stopped};

const STATE: &str = "mkdir -p ~/.config/shots/deep; (cd ~/.config/shots; echo 1 > count; echo a > deep/a; ln -s count link)";

/// With the state beside home and within it, and each with and without a background process.
fn fixtures() -> impl Iterator<Item = Fixture> {
    (0..4).map(|number| {
        let mut fixture =
            Fixture::new("mkdir -p ~/.config/mine; echo users > ~/.config/mine/settings")
                .with_policy("reveal: [~/.config/mine]");
        if number % 2 == 1 {
            fixture.state = fixture.path("../home/.local/state/verisim");
        }
        if number > 1 {
            fixture.commit("sleep 300 &");
        }
        fixture
    })
}

fn real_home(fixture: &Fixture) -> String {
    fixture.sh("cd; find . -name .local -prune -o -print | sort")
}

#[test]
fn a_tool_finds_changes_and_removes_its_state_and_home_stays_as_it_is() {
    for fixture in fixtures() {
        let before = real_home(&fixture);
        let first = fixture.commit(STATE);
        assert_eq!(
            (rules(&first), first.effects().len()),
            (vec!["private-state"], 0)
        );
        assert_eq!(
            fixture.output("cat ~/.config/shots/link ~/.config/mine/settings"),
            "1\nusers\n"
        );

        let second = fixture
            .commit("(cd ~/.config/shots; echo 2 >> count; mv deep/a b; rmdir deep; rm link)");
        assert_eq!(rules(&second), [""; 0]);
        fixture.workspace().end().unwrap();
        assert_eq!(
            fixture.output("(cd ~/.config/shots; ls; cat count b)"),
            "b\ncount\n1\n2\na\n"
        );

        fixture.commit(
            "rm -r ~/.config/shots; mkdir -p ~/.config/shots/old; touch ~/.config/shots/old/a",
        );
        fixture.commit(
            "perl -e 'rename \"$ENV{HOME}/.config/shots/old\", \"$ENV{HOME}/.config/shots/new\"'",
        );
        assert_eq!(
            fixture.output("ls ~/.config/shots; ls ~/.config/shots/new"),
            "new\na\n"
        );
        assert_eq!(real_home(&fixture), before);
        assert!(fixture.workspace().waiting().unwrap().is_empty());
    }
}

#[test]
fn a_cache_commits_into_a_directory_that_only_the_layer_had() {
    let fixture = Fixture::new("");
    fixture.commit("mkdir -p ~/.local/share/tool; echo 1 > ~/.local/share/tool/a");
    fixture.commit("mkdir -p ~/.local/share/pnpm/store; echo 2 > ~/.local/share/pnpm/store/b");
    assert_eq!(
        fixture.sh("cd; find .local -type f"),
        ".local/share/pnpm/store/b\n"
    );
    assert_eq!(fixture.output("cat ~/.local/share/tool/a"), "1\n");
}

#[test]
fn what_a_server_writes_there_outlasts_it() {
    let fixture = Fixture::new("");
    fixture.commit(
        "(until test -e go; do sleep 0.01; done; echo late > ~/.tool; touch done; sleep 300) &",
    );
    fixture.commit("touch go; until test -e done; do sleep 0.01; done");
    fixture.workspace().end().unwrap();
    assert_eq!(fixture.output("cat ~/.tool"), "late\n");
}

#[test]
fn the_users_own_files_and_what_would_run_later_are_held() {
    for script in [
        "echo other > ~/.config/mine/settings",
        "rm -r ~/.config/mine",
        "mkdir ~/.config/autostart; echo x > ~/.config/autostart/x.desktop",
        "mkdir -p ~/.cargo/bin; echo x > ~/.cargo/bin/git",
        "echo x > ~/.vimrc",
        "echo x > ~/report.txt",
        "mv plan.txt ~/.plan",
    ] {
        stopped(&fixtures().next().unwrap(), "outside-workspace", &[script]);
    }
}

#[test]
fn the_users_later_file_wins_and_other_workspaces_and_dry_runs_have_no_part_in_it() {
    let fixture = Fixture::new("").with_policy("reveal: [~/.config/shots]");
    fixture
        .workspace()
        .run(Action::shell("echo tried > ~/.tried").dry_run())
        .unwrap();
    fixture.commit(STATE);
    fixture.sh("mkdir -p ~/.config/shots; echo users > ~/.config/shots/count");
    assert_eq!(
        fixture.output("cat ~/.config/shots/{count,deep/a} ~/.tried"),
        "users\na\n"
    );

    let neighbour = verisim_runtime::Workspace::builder(fixture.path("../neighbour"))
        .state_directory(&fixture.state)
        .policy_file(fixture.path("../policy.yaml"))
        .environment(fixture.variables.clone());
    let listing = neighbour
        .open()
        .unwrap()
        .run(Action::shell("ls ~/.config/shots"));
    assert_eq!(listing.unwrap().stdout(), "count\n");
}

#[test]
fn a_person_promotes_or_drops_it() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    fixture.commit(&format!(
        "{STATE}; echo 1 > ~/.other; ln -s ~/letters ~/.link"
    ));
    let workspace = fixture.workspace();
    let listed = || workspace.status().unwrap().private.len();
    assert_eq!(listed(), 3);

    assert!(workspace.promote("~/.config/shots").unwrap().committed());
    assert_eq!(
        fixture.sh("cat ~/.config/shots/link; ls -A ~ | grep -c other || true"),
        "1\n0\n"
    );
    assert_eq!(listed(), 2);
    workspace.undo_last().unwrap();
    assert!(!fixture.path("../home/.config").exists());

    let through_link = workspace.drop_private("~/.link/a").unwrap_err();
    assert_eq!(through_link.kind(), ErrorKind::Unavailable);
    workspace.drop_private("~").unwrap();
    assert_eq!((listed(), fixture.output("cat ~/.other").len()), (0, 0));
    fixture.sh("touch -d @1500000000 ~");
    assert_same(&before, &fixture.tree());
}

#[test]
fn past_its_bound_the_layer_takes_no_more_and_says_how_to_make_room() {
    let fixture = Fixture::new("").with_policy("limits: {private_mib: 1}");
    fixture.commit("head -c 600K /dev/zero > ~/.one");
    let outcome = fixture.commit("head -c 600K /dev/zero > ~/.two; echo work > done");
    assert!(
        outcome.findings()[0]
            .message()
            .contains("verisim home drop")
    );
    assert_eq!(fixture.output("cat done ~/.two"), "work\n");
    assert_eq!(
        rules(&fixture.commit("head -c 700K /dev/zero > ~/.one")),
        [""; 0]
    );
}

#[test]
fn a_browser_can_write_where_the_users_profile_is_hidden() {
    let fixture =
        Fixture::new("mkdir -p ~/.config/chromium; echo cookie > ~/.config/chromium/Cookies");
    let before = fixture.tree();
    assert_eq!(
        fixture.output("cd ~/.config/chromium; echo 1 > State; cat *"),
        "1\n"
    );
    assert_same(&before, &fixture.tree());
}

#[test]
fn a_move_into_or_out_of_a_private_place_stays_whole() {
    for (script, place) in [
        (
            "mv ~/.config/mine/settings ~/.config/mine/new",
            "~/.config/mine/new",
        ),
        (
            "mkdir ~/.archive; mv ~/.config/mine/settings ~/.archive/",
            "~/.archive/settings",
        ),
        ("mv ~/.tool/state ~/state", "~/state"),
    ] {
        for fixture in fixtures() {
            fixture.commit("mkdir ~/.tool; echo users > ~/.tool/state");
            let held = fixture.run(script);
            assert!(fixture.workspace().approve(held.id()).unwrap().committed());
            assert_eq!(fixture.sh(&format!("cat {place}")), "users\n", "{script}");
        }
    }
}

#[test]
fn tasks_that_make_the_same_directory_keep_each_others_files() {
    let fixture = Fixture::new("");
    fixture.commit("mkdir ~/.tool; echo a > ~/.tool/a; sleep 300 &");
    let other = fixture.builder().task("other").open().unwrap();
    other.run(Action::shell("echo b > ~/.tool/b")).unwrap();
    fixture.commit("true");
    fixture.workspace().end().unwrap();
    assert_eq!(fixture.output("cat ~/.tool/a ~/.tool/b"), "a\nb\n");
}
