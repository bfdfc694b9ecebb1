//! `verisim install`, and what `doctor` says of it.

use verisim_runtime::clients::KnownClient;

use crate::session::Session;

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
               verisim install {client} --remove > /dev/null; diff <(tr -d ' \r\n' < original) <(tr -d ' \r\n' < dotfile)"#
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
    assert_eq!(doctor(), "ok     claude    its hooks are in place\n");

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
           verisim install claude > /dev/null; grep -c '/home/bin/verisim hook' real; verisim install claude --remove > /dev/null; grep -c hook real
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
        let logins = client.profile().credentials.iter();
        for login in logins.filter(|path| path.starts_with('~')) {
            let transcript = session.run(&format!(
                "echo secret > {login}; cat {login}; verisim exec -c 'cat {login}'"
            ));
            assert_eq!(transcript.matches("secret\n").count(), 1, "{transcript}");
        }
    }
}
