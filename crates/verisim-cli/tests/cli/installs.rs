//! `verisim install`, and what `doctor` says of it.

use verisim_runtime::clients::KnownClient;

use crate::session::Session;
use crate::terminal::Terminal;

#[test]
fn installing_keeps_everything_else_and_can_be_repeated_and_reversed() {
    let own = r#"{\r\n  // mine\r\n  "z": 1.50,\r\n  "hooks": {\r\n    "Stop": [{"hooks": [{"type": "command", "command": "bell"}]}]\r\n  }\r\n}\r\n"#;
    for (client, file) in [
        ("claude", ".claude/settings.json"),
        ("codex", ".codex/hooks.json"),
        ("gemini", ".gemini/settings.json"),
    ] {
        let transcript = Session::new().run(&format!(
            r#"cd; mkdir .{client}; printf '\xef\xbb\xbf{own}' | tee dotfile > original; ln -s ../dotfile {file}
               verisim install {client} > /dev/null; cp dotfile once; verisim install {client} | head -n 1; cmp once dotfile
               grep -c 'hook {client}' dotfile; grep -cE 'onFailure|exit 2' dotfile; grep -cE 'mine|1.50|bell' dotfile
               verisim install {client} --remove > /dev/null; cmp original dotfile"#
        ));
        assert_eq!(
            transcript,
            format!("the hooks are already in /home/{file}\n4\n1\n3\n")
        );
    }
}

#[test]
fn settings_that_cannot_be_understood_are_left_alone() {
    for text in ["{broken", "[]", r#"{"hooks": []}"#] {
        let transcript = Session::new().run(&format!(
            "mkdir ~/.claude; echo '{text}' > ~/.claude/settings.json; verisim install claude | wc -c; cat ~/.claude/*"
        ));
        assert!(
            transcript.contains("mend it") && transcript.ends_with(&format!("0\n{text}\n")),
            "{transcript}"
        );
    }
}

#[test]
fn doctor_names_what_would_make_a_client_skip_the_hook() {
    let session = Session::new();
    let doctor = || session.run("verisim doctor | sed -n '/ claude /,$p'");
    session.run("verisim install claude --project");
    let report = doctor();
    assert!(
        report.starts_with("ok     claude    its hooks are in place\n")
            && report.contains("--bare"),
        "{report}"
    );
    assert!(
        session
            .run("CLAUDE_CODE_SAFE_MODE=1 verisim doctor")
            .contains("CLAUDE_CODE_SAFE_MODE makes")
    );

    session.run(r#"verisim install codex; mkdir ~/.claude; echo '{"disableAllHooks": true, "sandbox": {"enabled": true}}' > ~/.claude/settings.json"#);
    let report = doctor();
    assert!(
        [
            "disableAllHooks",
            "sandbox.enabled",
            "not trusted",
            "sandbox_mode"
        ]
        .iter()
        .all(|cause| report.contains(cause)),
        "{report}"
    );
}

#[test]
fn the_hook_names_the_link_that_was_called_and_spares_another_guard() {
    let transcript = Session::new().run(
        r#"cd; mkdir .claude bin; ln -s "$(command -v verisim)" bin/verisim; ln -s ../real .claude/settings.json; PATH=~/bin:$PATH
           verisim install claude > /dev/null; grep -c '/home/bin/verisim hook' real; verisim install claude --remove > /dev/null; ls | grep -c real
           echo '{"hooks": {"Stop": [{"hooks": [{"command": "/verisim-demo/guard hook claude"}]}]}}' > real
           bin/verisim install claude > /dev/null; grep -c '/home/bin/verisim hook' real; grep -c verisim-demo real
           mkdir bin/.git; bin/verisim install claude > /dev/null; grep -c /home/bin/verisim real"#,
    );
    assert_eq!(transcript, "4\n0\n4\n1\n0\n");
}

#[test]
fn a_hook_that_would_not_work_is_not_called_installed() {
    let session = Session::new();
    assert!(
        session
            .run("verisim install claude --policy none.yaml; echo $? $(ls -A ~)")
            .ends_with("\n125\n")
    );
    let report =
        session.run("verisim install claude; sed -i 's/Bash|//' ~/.claude/*; verisim doctor");
    assert!(report.contains("leaves tools unguarded"), "{report}");
}

/// The gate keeps its own lists of protected and hidden paths, to which a new client must be added.
#[test]
fn the_hooks_and_login_of_every_client_are_out_of_an_agents_reach() {
    for client in KnownClient::all() {
        let name = client.name();
        let session = Session::new();
        for scope in ["", "--project"] {
            let transcript = session.run(&format!(
                r#"file=$(verisim install {name} {scope} | sed -n 's/^added the hooks to //p')
                   verisim exec -c "echo >> $file""#
            ));
            assert!(transcript.contains("protected-path"), "{transcript}");
        }
        for login in client.profile().credentials {
            let transcript = session.run(&format!(
                "export CLAUDE_CONFIG_DIR=~/a CODEX_HOME=~/b GEMINI_CLI_HOME=~/c COPILOT_HOME=~/d GOOGLE_APPLICATION_CREDENTIALS=~/e
                 mkdir -p $(dirname {login}); echo secret > {login}; cat {login}; verisim exec -c 'cat {login}'"
            ));
            assert_eq!(transcript.matches("secret\n").count(), 1, "{transcript}");
        }
    }
}

#[test]
fn a_login_in_a_moved_home_is_shown_to_its_own_client_alone() {
    let transcript = Session::new().run(
        "export CLAUDE_CONFIG_DIR=~/a CODEX_HOME=~/b; mkdir ~/a ~/b; echo mine > ~/a/.credentials.json; echo other > ~/b/auth.json
         echo 'contracts: {exit_code: test -e notes}' > .verisim/goal.yaml
         verisim record --profile claude -- cat ~/a/.credentials.json ~/b/auth.json",
    );
    assert!(
        transcript.contains("mine\n") && transcript.contains("auth.json: Permission denied"),
        "{transcript}"
    );
}

#[test]
fn removing_leaves_no_byte_file_or_directory_behind() {
    for client in KnownClient::all() {
        let name = client.name();
        let transcript = Session::new().run(&format!(
            r#"state() {{ find ~ . | sort; find ~ . -type f | sort | xargs cat; }}
               for scope in '' --project; do
                   round() {{
                       before=$(state); file=$(verisim install {name} $scope | sed -n 's/^added the hooks to //p')
                       verisim install {name} $scope --no-prompts > /dev/null; verisim install {name} $scope --remove | cut -c 1-4
                       [ "$before" = "$(state)" ] || echo "differs: $text"
                   }}
                   round; mkdir -p $(dirname $file)
                   for text in '' '{{"hooks":{{"Stop":[ ]}} }}'; do printf "$text" > $file; round; done
               done"#
        ));
        assert_eq!(transcript, "took\n".repeat(6), "{name}");
    }
}

#[test]
fn removing_keeps_what_was_edited_since() {
    let transcript = Session::new().run(
        r#"verisim install claude > /dev/null; sed -i '1s/{/{"model": "a",/' ~/.claude/settings.json
           verisim install claude --remove > /dev/null; tr -d ' \n' < ~/.claude/settings.json"#,
    );
    assert_eq!(transcript, r#"{"model":"a"}"#);
}

#[test]
fn install_says_what_it_did_and_a_choice_outlasts_a_repeat() {
    let session = Session::new();
    let plain = session.run("verisim install claude");
    assert!(
        plain.contains("answers a trial call") && plain.contains("still asks"),
        "{plain}"
    );

    session.run("verisim install claude --no-prompts");
    let repeated = session.run("verisim install claude");
    assert!(
        repeated.contains("already in") && repeated.contains("does not ask"),
        "{repeated}"
    );
    assert!(
        session
            .run("verisim install gemini --no-prompts")
            .contains("still asks")
    );
}

#[test]
fn a_hook_that_does_not_answer_fails_the_install() {
    // The hook reads all of the client's settings, and refuses if one is broken.
    let transcript = Session::new().run("mkdir ~/.claude; echo '{' > ~/.claude/settings.json; verisim install claude --project; echo $?");
    assert!(
        transcript.contains("does not answer") && transcript.ends_with("\n1\n"),
        "{transcript}"
    );
}

#[test]
fn doctor_knows_which_folders_gemini_trusts() {
    let session = Session::new();
    session.run("verisim install gemini");
    for (levels, is_trusted) in [
        ("{}", false),
        (r#"{"PROJECT": "TRUST_FOLDER"}"#, true),
        (r#"{"PROJECT/sub": "TRUST_PARENT"}"#, true),
        (r#"{"/": "TRUST_FOLDER", "PROJECT": "DO_NOT_TRUST"}"#, false),
    ] {
        let report = session.run(&format!(
            "echo '{levels}' | sed \"s|PROJECT|$PWD|\" > ~/.gemini/trustedFolders.json; verisim doctor"
        ));
        assert_eq!(
            report.contains("does not trust"),
            !is_trusted,
            "{levels}: {report}"
        );
    }
}

#[test]
fn yes_takes_both_offers_from_any_directory_and_nothing_else_does() {
    let session = Session::new();
    let state = || {
        session.run("verisim allow | grep -c pypi.org; grep -c no-prompts ~/.claude/settings.json")
    };

    session.run("yes | verisim install claude");
    assert_eq!(state(), "0\n0\n");
    let report = session.run("cd; verisim install claude --yes");
    assert_eq!(state(), "1\n4\n", "{report}");
    assert!(session.run("verisim install claude").contains("can reach"));
    assert!(
        session
            .run("verisim install claude --remove")
            .contains("stay granted")
    );
}

#[test]
fn on_a_terminal_each_offer_is_a_question() {
    let session = Session::new();
    let mut terminal = Terminal::run(&session, "verisim install claude");

    terminal.see("without asking");
    terminal.press("y\n").see("package registries, such as");
    let screen = terminal.press("\n").see("not granted");

    assert!(screen.contains("does not ask"), "{screen}");
}
