//! The standard tools, and calls as futures.

use serde_json::{Value, json};
use verisim_runtime::{Action, Actor, Status, ToolDefinition};

use crate::fixture::Fixture;

fn call(fixture: &Fixture, tool: &str, input: Value) -> (bool, Value) {
    let answer = fixture.workspace().answer(tool, &input.to_string(), None);
    (
        answer.is_error(),
        serde_json::from_str(answer.json()).unwrap(),
    )
}

#[test]
fn each_tool_takes_exactly_what_its_schema_says() {
    let fixture = Fixture::bare();
    for tool in ToolDefinition::all() {
        let schema: Value = serde_json::from_str(tool.schema()).unwrap();
        let example = |kind: &Value| {
            json!({"string": "true", "number": 30, "boolean": true, "array": ["true"]})
                [kind.as_str().unwrap()]
            .clone()
        };
        let mut input: serde_json::Map<_, _> = schema["properties"]
            .as_object()
            .unwrap()
            .iter()
            .map(|(name, field)| (name.clone(), example(&field["type"])))
            .collect();
        let is_misread = |input: &serde_json::Map<_, _>| {
            call(&fixture, tool.name(), json!(input)).1["error"]
                .to_string()
                .contains("schema")
        };
        assert!(!is_misread(&input), "{}", tool.name());
        input.retain(|name, _| {
            schema["required"]
                .as_array()
                .unwrap()
                .contains(&json!(name))
        });
        assert!(!is_misread(&input), "{}", tool.name());
        input.insert("other".into(), 1.into());
        assert!(is_misread(&input), "{}", tool.name());
    }
    assert!(
        call(&fixture, "approve", json!({})).0
            && fixture.workspace().answer("exec", "{", None).is_error()
    );
}

#[test]
fn a_refusal_is_an_error_and_a_failing_command_is_not() {
    let fixture = Fixture::new("");
    let is_error = |tool, input| call(&fixture, tool, input).0;
    assert!(
        !is_error("exec", json!({"command": "false"}))
            && !is_error("preview", json!({"steps": ["touch a"]}))
    );
    assert!(
        is_error("delete_file", json!({"path": "plan.txt"}))
            && is_error("read_file", json!({"path": "none"}))
    );
    let (_, missed) = call(
        &fixture,
        "edit_file",
        json!({"path": "README", "old": "absent", "new": ""}),
    );
    assert!(
        missed["committed"] == false
            && missed["error"]
                .as_str()
                .unwrap()
                .contains("not in the file"),
        "{missed}"
    );
    assert!(is_error("run", json!({"steps": ["touch a", "false"]})) && !fixture.path("a").exists());
    assert_eq!(
        call(&fixture, "exec", json!({"command": "touch {1..150}"})).1["effects_left_out"],
        50
    );
}

#[test]
fn an_agent_undoes_only_its_own_changes() {
    let fixture = Fixture::bare();
    let (first, second) = (
        fixture.commit("touch first"),
        fixture.commit("touch second"),
    );
    let others = fixture
        .builder()
        .task("other")
        .open()
        .unwrap()
        .run(Action::shell("touch others"))
        .unwrap();
    let persons = fixture.workspace().undo(first.id()).unwrap();

    assert!(
        [others.id(), persons.id()]
            .iter()
            .all(|id| call(&fixture, "undo", json!({ "id": id })).0)
    );
    assert!(!call(&fixture, "undo", json!({})).0 && call(&fixture, "undo", json!({})).0);

    assert_eq!(fixture.sh("ls"), "others\n");
    assert_eq!(
        fixture.workspace().find(second.id()).unwrap().status(),
        Status::Undone
    );
    assert_eq!(
        fixture.workspace().history(1).unwrap()[0].actor(),
        Actor::Agent
    );
}

#[test]
fn verify_judges_all_that_the_task_has_done() {
    let fixture = crate::contracts::task(crate::contracts::ALL, "");
    fixture.commit("echo one > lib/tests");
    fixture.commit(crate::contracts::FIX);
    let (is_error, answer) = call(&fixture, "verify", json!({}));
    assert!(
        is_error && answer["feedback"].as_str().unwrap().contains("two"),
        "{answer}"
    );
    fixture.commit("git checkout lib/tests");
    assert_eq!(call(&fixture, "verify", json!({})).1["verified"], true);
}

#[cfg(feature = "async")]
#[tokio::test]
async fn dropping_the_future_discards_the_stage() {
    let fixture = Fixture::bare();
    let workspace = fixture.workspace();
    drop(workspace.run_async(Action::shell("touch never")));
    let running = tokio::spawn(workspace.run_async(Action::shell("touch half; sleep 300")));
    while fixture
        .direct("find ../state/stages -name half")
        .stdout
        .is_empty()
    {
        tokio::task::yield_now().await;
    }

    running.abort();
    assert!(running.await.unwrap_err().is_cancelled());

    while workspace.history(1).unwrap().is_empty() {}
    assert_eq!(
        workspace
            .history(9)
            .unwrap()
            .iter()
            .map(|record| record.status())
            .collect::<Vec<_>>(),
        [Status::Interrupted]
    );
    assert!(
        workspace
            .run_async(Action::shell("touch whole"))
            .await
            .unwrap()
            .committed()
    );
    assert_eq!(fixture.sh("ls"), "whole\n");
}
