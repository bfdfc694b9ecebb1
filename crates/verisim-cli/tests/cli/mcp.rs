//! `verisim mcp`, and the binary's own documentation.

use crate::session::Session;

#[test]
#[ignore = "needs the SDK that .ci/install gets from npm"]
fn the_official_client_runs_commands_cancels_one_and_cannot_approve() {
    let session = Session::new();
    std::fs::write(session.path("../client.mjs"), include_str!("mcp.mjs")).unwrap();
    let modules = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../target/clients/node_modules"
    );
    assert_eq!(
        session.run_slowly_offline(&format!(
            "ln -s {modules} ..; node ../client.mjs; echo $(find . -type f | sort)"
        )),
        "exec read_file write_file edit_file delete_file preview run undo verify
false a a
true unsaved-work
-32602
cancelled
true
./b/a ./notes
"
    );
}

#[test]
fn a_signal_ends_the_servers_task_and_a_tilde_makes_no_directory() {
    let transcript = Session::new().run(
        r#"coproc exec verisim mcp; server=$COPROC_PID
           ask() { echo "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"$1\", \"params\": $2}" >&${COPROC[1]}; read -r answer <&${COPROC[0]}; }
           ask initialize '{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "a", "version": "1"}}'
           ask tools/call '{"name": "write_file", "arguments": {"path": "~/a", "content": ""}}'
           ask tools/call '{"name": "exec", "arguments": {"command": "sleep 20 &> /dev/null &"}}'
           kill $server; wait $server; ls; verisim log -n 1 | grep -o '(end'"#,
    );
    assert_eq!(transcript, "notes\n(end\n");
}

#[test]
fn completions_and_the_man_page_know_the_commands() {
    let transcript = Session::new().run(
        r#". <(verisim completions bash); COMP_WORDS=(verisim appr) COMP_CWORD=1; _verisim verisim appr verisim; echo $COMPREPLY
           verisim man | grep -E '^.TH|^.SS (exec|record)$' | cut -c 1-11"#,
    );
    assert_eq!(transcript, "approve\n.TH verisim\n.SS exec\n.SS record\n");
}
