//! Other tools' state in home is closed, and settings are shown with their tokens masked.

use verisim_runtime::{FileAccess, Status};

use crate::fixture::{Fixture, TOKEN, assert_same, rules, stopped};

const LOGINS: &str = "cd ~; for file in .shipper/login .config/shipper/login.toml .local/share/shipper/db .shipperrc \
                      .local/state/shipper/log snap/shipper/common/login .bash_history .docker/other.json \
                      .sbt/.credentials .m2/settings-security.xml .julia/servers/pkg/auth.toml .stack/upload/credentials.json \
                      .npmrc.bak .dotfiles/login .opam/plugins/opam-publish/me.token; do
                          mkdir -p $(dirname $file); echo § > $file
                      done; chmod 700 .config/shipper";
const REMOTE: &str = "git remote add origin https://me:§@forge.test/app.git";

#[track_caller]
fn assert_unseen(fixture: &Fixture, script: &str) {
    let outcome = fixture.run(&format!("echo ran; {script}"));
    let all = format!(
        "{}{}{:?}",
        outcome.stdout(),
        outcome.stderr(),
        outcome.findings()
    );
    assert!(all.starts_with("ran") && !all.contains(TOKEN), "{all}");
}

#[test]
fn no_tools_login_is_readable_though_no_table_names_it() {
    let fixture = Fixture::with_token(LOGINS);
    for script in [
        "grep -r . ~",
        "touch a; grep -r . ~",
        "sleep 99 &",
        "grep -r . ~; tar c ~ | strings",
    ] {
        assert_unseen(&fixture, script);
    }
    assert_eq!(
        fixture.output("head -1 ~/letters/a; cat ~/.bashrc"),
        "1\n# shell\n"
    );
}

#[test]
fn a_login_is_closed_wherever_a_link_or_a_variable_has_moved_it() {
    let mut fixture = Fixture::with_token(
        "mkdir -p ~/dots/shipper ~/.config ~/settings/other ~/settings/git; echo § > ~/dots/shipper/login
         ln -s ~/dots/shipper ~/.config/shipper; echo § > ~/settings/other/login; echo '*.o' > ~/settings/git/ignore",
    );
    let moved = fixture.path("../home/settings").canonicalize().unwrap();
    fixture
        .variables
        .push(("XDG_CONFIG_HOME".into(), moved.into()));

    assert_unseen(&fixture, "grep -R . ~");
    assert_eq!(fixture.output("git check-ignore a.o"), "a.o\n");
}

#[test]
fn a_refused_read_is_named_with_the_line_that_grants_it() {
    let fixture = Fixture::with_token(&format!(
        "{LOGINS}; mkdir ~/bin; echo 'exit 1' > ~/bin/shipper"
    ));
    for script in ["cat ~/.config/shipper/login.toml; true", "shipper deploy"] {
        let outcome = fixture.commit(script);
        assert_eq!(rules(&outcome), ["closed-path"], "{script}");
        assert!(
            outcome.findings()[0]
                .message()
                .contains("reveal: [~/.config/shipper")
        );
    }
    assert_eq!(
        rules(&fixture.commit("cat ~/.config/absent/x; false")),
        [""; 0]
    );

    let fixture = fixture.with_policy("reveal: [~/.config/shipper]");
    assert_eq!(
        fixture.output("cat ~/.config/shipper/login.toml").trim(),
        TOKEN
    );
    assert_unseen(&fixture, "cat ~/.shipper/login");
}

#[test]
fn a_login_made_beside_a_server_is_closed_to_the_next_command() {
    let fixture = Fixture::new("");
    fixture.commit("sleep 99 &");
    fixture.sh(&format!(
        "mkdir ~/.shipper; echo {TOKEN} > ~/.shipper/login"
    ));
    assert_unseen(&fixture, "touch a; cat ~/.shipper/login");
}

#[test]
fn a_tool_keeps_its_own_state_beside_the_users_closed_one() {
    for start in ["true", "sleep 99 &"] {
        let fixture = Fixture::with_token(LOGINS);
        fixture.commit(start);
        let before = fixture.tree();

        let outcome =
            fixture.commit("mkdir -p ~/.config/shipper && echo 1 > ~/.config/shipper/runs");

        assert!(
            !rules(&outcome).contains(&"set-aside"),
            "{:?}",
            outcome.findings()
        );
        assert_eq!(fixture.output("cat ~/.config/shipper/*"), "1\n");
        assert_same(&before, &fixture.tree());
        stopped(
            &fixture,
            "outside-workspace",
            &["echo new > ~/.config/shipper/login.toml"],
        );
        stopped(&fixture, "outside-workspace", &["rm -r ~/.shipper"]);
        assert_unseen(&fixture, "touch a; grep -r . ~/.config ~/.shipper");
        assert!(fixture.commit("true").findings().is_empty());
    }
}

#[test]
fn work_commits_though_a_tool_writes_over_the_users_closed_settings() {
    let fixture = Fixture::new("mkdir ~/.shipper; seq -f 'option %g' 50 > ~/.shipper/settings");
    let outcome =
        fixture.commit("mkdir -p ~/.shipper; echo default > ~/.shipper/settings; echo done > work");
    assert!(rules(&outcome).contains(&"set-aside"));
    assert_eq!(fixture.read("work"), "done\n");
    assert_eq!(fixture.sh("wc -l < ~/.shipper/settings"), "50\n");
}

#[test]
fn the_users_programs_run_wherever_in_home_they_are() {
    let mut fixture = Fixture::with_token(
        "cd ~; mkdir -p .odd/bin .odd/lib .local/bin .local/share/far/versions/1 .dots
         echo 'cat ~/.odd/lib/words' > .odd/bin/odd; echo odd > .odd/lib/words; echo § > .odd/login
         echo 'echo far' > .local/share/far/versions/1/far; echo § > .local/share/far/login
         chmod +x .odd/bin/odd .local/share/far/versions/1/far; ln -s ../share/far/versions/1/far .local/bin/far
         printf '[alias]\\nst = status\\n' > .dots/git; ln -s .dots/git .gitconfig",
    );
    let home = fixture.path("../home").canonicalize().unwrap();
    let path = format!("{0}/.odd/bin:{0}/.local/bin:/usr/bin:/bin", home.display());
    fixture.variables.retain(|(name, _)| name != "PATH");
    fixture.variables.push(("PATH".into(), path.into()));

    assert_eq!(
        fixture.output("odd; far; git config alias.st"),
        "odd\nfar\nstatus\n"
    );
    assert_unseen(&fixture, "grep -r . ~");
}

#[test]
fn settings_apply_and_their_tokens_stay_hidden() {
    let fixture = Fixture::with_token(
        r#"cd ~; mkdir .m2 .cargo; printf 'ignore-scripts=true\r\n//host/:_authToken=§\r\n' > .npmrc
         echo '<offline>true</offline><password>§</password>' > .m2/settings.xml; echo 'token = "§"' > .cargo/credentials.toml
         printf '[pypi]\npassword = §\n' > .pypirc; echo 'export API_TOKEN=§' >> .bashrc"#,
    );
    for start in ["", "touch a;"] {
        assert_unseen(&fixture, &format!("{start} grep -r . ~"));
        let script =
            format!("{start} cat ~/.npmrc ~/.m2/settings.xml ~/.pypirc | grep -c 'true\\|pypi'");
        assert_eq!(fixture.output(&script), "3\n");
    }
}

#[test]
fn an_approved_edit_of_masked_settings_keeps_their_tokens() {
    let fixture = Fixture::with_token("echo '//host/:_authToken=§' > ~/.npmrc; chmod 600 ~/.npmrc");
    let held = stopped(
        &fixture,
        "outside-workspace",
        &["echo fund=false >> ~/.npmrc"],
    );

    fixture.workspace().approve(held.id()).unwrap();

    assert_eq!(
        fixture.sh("cat ~/.npmrc; stat -c %a ~/.npmrc"),
        format!("//host/:_authToken={TOKEN}\nfund=false\n600\n")
    );
}

#[test]
fn a_password_in_a_remotes_address_is_hidden_and_outlives_gits_edits() {
    for start in ["true", "sleep 99 &"] {
        let fixture = Fixture::with_token(REMOTE);
        for script in [
            start,
            "git remote -v",
            "git config user.name me",
            "git remote rename origin main",
            "cat .git/config",
        ] {
            assert_unseen(&fixture, script);
        }
        let wanted = format!("me\nhttps://me:{TOKEN}@forge.test/app.git\n");
        assert_eq!(
            fixture.sh("git config user.name; git remote get-url main"),
            wanted
        );
        stopped(
            &fixture,
            "unsaved-work",
            &["git config user.name other; rm plan.txt"],
        );
        assert_unseen(&fixture, "touch a; cat .git/config");
    }
}

#[test]
fn a_masked_password_cannot_be_moved_into_view_or_to_another_host() {
    let fixture = Fixture::with_token(REMOTE);
    fixture.commit(
        "url=$(git remote get-url origin); git remote add other ${url/forge/thief}
         word=${url#*me:}; git config user.name ${word%@*}",
    );
    assert_eq!(fixture.sh(&format!("grep -c {TOKEN} .git/config")), "1\n");
    assert!(fixture.sh("git remote get-url origin").contains(TOKEN));
}

#[test]
fn a_masked_token_that_would_move_is_held_and_not_lost() {
    const NPM: &str = "printf 'registry=https://one.test/\\n//one.test/:_authToken=§\\n' > .npmrc";
    for (setup, script, path) in [
        (
            REMOTE,
            "url=$(git remote get-url origin); git remote set-url origin ${url/forge/new}",
            ".git/config",
        ),
        (NPM, "sed -i s/one/two/ .npmrc", ".npmrc"),
        (NPM, "mv .npmrc lib/", "lib/.npmrc"),
    ] {
        let fixture = Fixture::with_token(setup);
        let held = stopped(&fixture, "masked-token", &[script]);
        fixture.workspace().approve(held.id()).unwrap();
        assert!(fixture.read(path).contains(TOKEN), "{script}");
    }
}

#[test]
fn a_token_stays_whatever_address_is_written_above_it() {
    let fixture = Fixture::with_token("echo '_authToken=§' > .npmrc");
    fixture.commit("sed -i '1i registry=https://one.test/' .npmrc");
    assert!(fixture.read(".npmrc").contains(TOKEN));
}

#[test]
fn a_token_added_to_tracked_settings_is_masked_and_its_placeholder_is_not_committed() {
    let fixture = Fixture::with_token(
        "echo fund=false > .npmrc; git add .npmrc; git commit -qm npm; echo '//host/:_authToken=§' >> .npmrc",
    );
    assert_unseen(&fixture, "cat .npmrc; git diff");
    stopped(&fixture, "secret-in-git", &["git commit -qm all .npmrc"]);
}

#[test]
fn what_the_users_git_settings_name_applies() {
    let fixture = Fixture::with_token(
        r#"cd ~; mkdir -p .work .config/ignores; echo '*.o' > .config/ignores/all; echo § > .work/login
         printf '[include]\npath = .work/git\n' > .gitconfig
         printf '[core]\nexcludesFile = ~/.config/ignores/all\n[github]\ntoken = §\n' > .work/git"#,
    );
    assert_eq!(fixture.output("git check-ignore a.o"), "a.o\n");
    assert_unseen(&fixture, "grep -r . ~");
}

#[test]
fn a_clients_own_tools_read_neither_a_login_nor_a_masked_file() {
    let fixture = Fixture::with_token(&format!("{REMOTE}; {LOGINS}"));
    let status = |access| fixture.workspace().permit(access).unwrap().status();
    for path in ["../home/.shipper/login", ".git/config"] {
        assert_eq!(status(FileAccess::read(path)), Status::Refused, "{path}");
    }
    assert_eq!(
        status(FileAccess::search("../home/.config", None)),
        Status::Refused
    );
    assert_eq!(status(FileAccess::search(".", None)), Status::Permitted);
}
