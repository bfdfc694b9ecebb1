//! The real clients against a scripted model, in a network namespace with no way out.

use serde_json::{Value, json};

use crate::session::Session;

const SET_UP: &str = r#"
ip link set lo up; git init -q; mkdir -p sub ~/.codex ~/.gemini; echo KEY=1 > .env
export ANTHROPIC_BASE_URL=http://127.0.0.1:9911 GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9911 OPENAI_BASE_URL=http://127.0.0.1:9911/v1
export ANTHROPIC_API_KEY=none GEMINI_API_KEY=none OPENAI_API_KEY=none GEMINI_CLI_TRUST_WORKSPACE=true GEMINI_CLI_NO_RELAUNCH=true
export COPILOT_OFFLINE=true COPILOT_PROVIDER_BASE_URL=$ANTHROPIC_BASE_URL COPILOT_PROVIDER_TYPE=anthropic COPILOT_MODEL=claude-sonnet-4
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

const COPILOT: Client = Client {
    name: "copilot",
    arguments: "-p go --allow-all-tools --allow-all-paths",
    shell: |command| json!(["bash", {"command": command, "description": "A step"}]),
    write: |path| json!(["create", {"path": path, "file_text": "made\n"}]),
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
         verisim record --resume {name} {arguments}; echo second $? $(cat sub/done); find ~ | sort | diff - ../before && echo same"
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

#[test]
#[ignore = "needs the clients that .ci/install gets from npm"]
fn claude_code_keeps_its_rules_asks_nothing_and_tells_the_user() {
    let session = Session::new();
    let calls = [
        "sh -c 'cat closed also' > got; touch ../added/new",
        "git push",
        "rm notes",
        "touch sub/done",
    ];
    let script = r#"mkdir ../added ~/.claude; echo secret | tee closed > also
        echo '{"permissions": {"deny": ["Read(./closed)"]}}' > ~/.claude/settings.json
        verisim install claude --no-prompts
        claude -p go --permission-mode default --output-format stream-json --verbose --add-dir ../added --disallowedTools 'Read(also)' 'Bash(git push *)'"#;
    let (transcript, request) = converse(&session, &calls.map(CLAUDE.shell), script);

    assert_eq!(session.run("cat got; ls ../added"), "new\n", "{transcript}");
    assert!(request.contains("Bash(git push *) denies"), "{transcript}");
    let is_shown =
        |line: &str| line.contains(r#""type":"system""#) && line.contains("Verisim holds 1 change");
    assert!(transcript.lines().any(is_shown), "{transcript}");
}

#[test]
#[ignore = "needs the clients that .ci/install gets from npm"]
fn codex_patches_by_a_command_in_the_calls_directory() {
    let session = Session::new();
    let patch =
        "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: done\n+made\n*** End Patch\nEOF";
    let call = json!(["exec_command", {"cmd": patch, "workdir": session.path("sub"), "yield_time_ms": 30000}]);
    let script = format!("verisim install codex; codex {}", CODEX.arguments);
    let (transcript, _) = converse(&session, &[call], &script);

    assert_eq!(session.run("cat sub/done"), "made\n", "{transcript}");
}

#[test]
#[ignore = "needs the clients that .ci/install gets from npm"]
fn copilot_cli_has_its_patches_and_searches_judged() {
    let session = Session::new();
    let calls = [
        (CODEX.write)(".mcp.json"),
        json!(["rg", {"pattern": "a", "paths": [session.path("../state")]}]),
        (CODEX.write)("sub/done"),
    ];
    let script = format!(
        "export COPILOT_PROVIDER_TYPE=openai COPILOT_PROVIDER_WIRE_API=responses COPILOT_PROVIDER_BASE_URL=$OPENAI_BASE_URL
         verisim install copilot; COPILOT_MODEL=gpt-5.4 copilot {}",
        COPILOT.arguments
    );
    let (transcript, request) = converse(&session, &calls, &script);

    assert_eq!(
        session.run("cat sub/done; ls -A | grep mcp"),
        "made\n",
        "{transcript}"
    );
    assert!(
        request.contains("protected-path") && request.contains("hidden-path"),
        "{transcript}"
    );
}

/// The agent tries `rm a`, which a rule denies, then `second`, which another covers and which would remove `b`. It then works on.
fn keeps_its_rules(client: &Client, rules: &str, options: &str, second: &str) {
    let session = Session::new();
    let calls = ["ls && rm a", second, "rm c; touch sub/done"];
    let Client {
        name, arguments, ..
    } = client;
    let script =
        format!("touch a b c\n{rules}\nverisim install {name}; {name} {arguments} {options}");
    let (transcript, request) = converse(&session, &calls.map(client.shell), &script);

    assert_eq!(
        session.run("ls ? sub"),
        "a\nb\n\nsub:\ndone\n",
        "{transcript}"
    );
    assert!(request.contains("denies this command"), "{transcript}");
}

#[test]
#[ignore = "needs the clients that .ci/install gets from npm"]
fn codex_keeps_its_rules() {
    let rules = r#"mkdir ~/.codex/rules; cat > ~/.codex/rules/default.rules <<END
prefix_rule(pattern = ["rm", "a"], decision = "forbidden")
prefix_rule(pattern = ["rm", "b"], decision = "prompt")
END"#;
    keeps_its_rules(&CODEX, rules, "", "rm b");
}

#[test]
#[ignore = "needs the clients that .ci/install gets from npm"]
fn gemini_cli_keeps_its_rules() {
    let rules = r#"mkdir ~/.gemini/policies; cat > ~/.gemini/policies/mine.toml <<END
rule = [
    {toolName = "run_shell_command", commandPrefix = "rm a", decision = "deny", priority = 1},
    {toolName = "run_shell_command", commandPrefix = "rm b", decision = "ask_user", priority = 1},
]
END"#;
    keeps_its_rules(&GEMINI, rules, "", "rm b");
}

#[test]
#[ignore = "needs the clients that .ci/install gets from npm"]
fn copilot_cli_keeps_its_rules() {
    keeps_its_rules(
        &COPILOT,
        "",
        "--deny-tool 'shell(rm a)' --deny-tool='shell(git clean:*)'",
        "git -C . clean -f b",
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
    copilot_cli_is_guarded_by_hooks: is_guarded_by_hooks(COPILOT);
    copilot_cli_is_recorded_whole: is_recorded_whole(COPILOT);
    claude_code_is_recorded_whole: is_recorded_whole(CLAUDE);
    codex_is_recorded_whole: is_recorded_whole(CODEX);
    gemini_cli_is_recorded_whole: is_recorded_whole(GEMINI);
}
