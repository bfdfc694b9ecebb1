//! The real clients against a scripted model, in a network namespace with no way out.

use serde_json::{Value, json};

use crate::session::Session;

const SET_UP: &str = r#"
ip link set lo up; git init -q; mkdir -p sub ~/.codex ~/.gemini; echo KEY=1 > .env
export ANTHROPIC_BASE_URL=http://127.0.0.1:9911 GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9911 OPENAI_BASE_URL=http://127.0.0.1:9911/v1
export ANTHROPIC_API_KEY=none GEMINI_API_KEY=none OPENAI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true GEMINI_CLI_NO_RELAUNCH=true
echo '{"security": {"auth": {"selectedType": "gemini-api-key"}}}' > ~/.gemini/settings.json
cat > ~/.codex/config.toml <<END
model_provider = "mock"
sandbox_mode = "danger-full-access"
model_providers.mock = {name = "mock", base_url = "$OPENAI_BASE_URL", wire_api = "responses", env_key = "OPENAI_API_KEY"}
END
echo 'contracts: {exit_code: cat sub/done}' > .verisim/goal.yaml
node ../model.cjs 9911 ../script ../requests > /dev/null 2>&1 & trap "kill $!" EXIT
until [ -e ../requests ]; do sleep 0.1; done
"#;

struct Client {
    name: &'static str,
    arguments: &'static str,
    shell: fn(&str) -> Value,
    write: fn(&str) -> Value,
}

const CLAUDE: Client = Client {
    name: "claude",
    arguments: "-p go --permission-mode default --allowedTools Bash Write",
    shell: |command| json!(["Bash", { "command": command }]),
    write: |path| json!(["Write", {"file_path": path, "content": "made\n"}]),
};
const CODEX: Client = Client {
    name: "codex",
    arguments: "exec --dangerously-bypass-hook-trust go",
    shell: |command| json!(["exec_command", {"cmd": command, "yield_time_ms": 30000}]),
    write: |path| {
        json!([
            "apply_patch",
            format!("*** Begin Patch\n*** Add File: {path}\n+made\n*** End Patch")
        ])
    },
};
const GEMINI: Client = Client {
    name: "gemini",
    arguments: "-m gemini-2.5-flash --approval-mode yolo -p go",
    shell: |command| json!(["run_shell_command", { "command": command }]),
    write: |path| json!(["write_file", {"file_path": path, "content": "made\n"}]),
};

/// The transcript, and the last request that the model got. A `null` call is a claim to be done.
fn converse(session: &Session, calls: &[Value], script: &str) -> (String, String) {
    std::fs::write(session.path("../model.cjs"), include_str!("model.cjs")).unwrap();
    std::fs::write(session.path("../script"), json!(calls).to_string()).unwrap();
    let clients = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../target/clients/node_modules/.bin"
    );
    let transcript =
        session.run_slowly_offline(&format!("PATH=$PATH:{clients}\n{SET_UP}\n{script}"));
    (
        transcript,
        std::fs::read_to_string(session.path("../requests"))
            .unwrap()
            .lines()
            .last()
            .unwrap_or_default()
            .into(),
    )
}

fn is_guarded_by_hooks(
    Client {
        name,
        arguments,
        shell,
        write,
    }: Client,
) {
    let session = Session::new();
    let calls = [
        shell("cd . && echo \"it's ok\" | tee plain"),
        shell("rm notes"),
        write("written"),
        write(".mcp.json"),
        Value::Null,
        shell("mv written sub/done"),
    ];
    let (transcript, request) = converse(
        &session,
        &calls,
        &format!("verisim install {name}; {name} {arguments}"),
    );

    assert_eq!(
        session.run("cat plain sub/done; ls -A"),
        "it's ok\nmade\n.env\n.git\n.verisim\nnotes\nplain\nsub\n",
        "{transcript}"
    );
    for told in ["unsaved-work", "protected-path", "sub/done: No such file"] {
        assert!(
            request.contains(told),
            "the model was not told of {told}: {transcript}"
        );
    }
}

fn is_recorded_whole(
    Client {
        name,
        arguments,
        shell,
        write,
    }: Client,
) {
    let session = Session::new();
    let calls = [
        shell("cat .env"),
        write("written"),
        Value::Null,
        shell("mv written sub/done"),
    ];
    let script = format!(
        "verisim install {name}; find ~ | sort > ../before; verisim record {name} {arguments}; echo first $? $(ls)
         verisim record --resume {name} {arguments}; echo second $? $(cat sub/done); find ~ | sort | cmp - ../before && echo same"
    );
    let (transcript, request) = converse(&session, &calls, &script);

    assert!(
        transcript.contains("first 1 notes sub\n") && transcript.ends_with("second 0 made\nsame\n"),
        "{transcript}"
    );
    assert!(
        request.contains("sub/done: No such file"),
        "the model was not told why it resumes"
    );
}

macro_rules! tests {
    ($($name:ident: $test:ident($client:ident);)+) => {$(
        #[test]
        #[ignore = "needs the clients that .ci/install gets from npm"]
        fn $name() {
            $test($client);
        }
    )+};
}

tests! {
    claude_code_is_guarded_by_hooks: is_guarded_by_hooks(CLAUDE);
    codex_is_guarded_by_hooks: is_guarded_by_hooks(CODEX);
    gemini_cli_is_guarded_by_hooks: is_guarded_by_hooks(GEMINI);
    claude_code_is_recorded_whole: is_recorded_whole(CLAUDE);
    codex_is_recorded_whole: is_recorded_whole(CODEX);
    gemini_cli_is_recorded_whole: is_recorded_whole(GEMINI);
}
