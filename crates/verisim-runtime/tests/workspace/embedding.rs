//! What an agent framework relies on.

use std::sync::Arc;

use verisim_runtime::{Action, ErrorKind, FileError, Policy, Signals, Status, Workspace};

use crate::fixture::{Fixture, rules};

#[test]
fn file_actions_go_through_the_same_gate() {
    let fixture = Fixture::new("printf 'a\\r\\nb\\r\\n' > dos.txt");
    let workspace = fixture.workspace();
    let run = |action| workspace.run(action).unwrap();

    assert!(run(Action::write("-new/$(x) y", b"one \xff two".as_slice())).committed());
    assert!(run(Action::edit("-new/$(x) y", "two", "2")).committed());
    assert_eq!(
        run(Action::read("-new/$(x) y")).stdout_bytes(),
        b"one \xff 2"
    );
    assert!(run(Action::delete("-new")).committed() && !fixture.path("-new").exists());
    run(Action::edit("dos.txt", "a\nb", "a\nc\nb"));
    assert_eq!(fixture.read("dos.txt"), "a\r\nc\r\nb\r\n");

    assert_eq!(
        rules(&run(Action::write("plan.txt", "gone"))),
        ["unsaved-work"]
    );
    assert_eq!(
        rules(&run(Action::delete("../neighbour/a"))),
        ["outside-workspace"]
    );
    assert_eq!(
        rules(&run(Action::write("lib/../.mcp.json", "{}"))),
        ["protected-path"]
    );
    assert_eq!(
        run(Action::read("../home/.ssh/id_test")).exit_code(),
        Some(1)
    );
}

#[test]
fn an_edit_that_is_missing_or_ambiguous_changes_nothing_and_says_why() {
    let fixture = Fixture::new("");
    for (path, old, reason) in [
        ("README", "large", "not in the file"),
        ("plan.txt", "step", "more than once"),
        ("none", "a", "No such file"),
    ] {
        let outcome = fixture
            .workspace()
            .run(Action::edit(path, old, "x"))
            .unwrap();
        assert!(
            outcome.exit_code() == Some(1)
                && outcome.effects().is_empty()
                && outcome.stderr().contains(reason),
            "{outcome:?}"
        );
    }
}

#[test]
fn arguments_and_input_arrive_as_given() {
    let workspace = Fixture::bare();
    let run = |action| workspace.workspace().run(action);
    assert_eq!(
        run(Action::program(["printf", "%s|", "a b", "", "$HOME"]))
            .unwrap()
            .stdout(),
        "a b||$HOME|"
    );
    assert_eq!(
        run(Action::shell("wc -c").input(vec![b'x'; 1 << 20]))
            .unwrap()
            .stdout(),
        "1048576\n"
    );
    assert_eq!(
        run(Action::shell("true").input(vec![b'x'; 1 << 20]))
            .unwrap()
            .exit_code(),
        Some(0)
    );
    for unusable in [
        Action::shell("a\0b"),
        Action::shell("#".repeat(1 << 20)),
        Action::program([""; 0]),
        Action::shell("ls").in_directory("none"),
    ] {
        assert_eq!(run(unusable).unwrap_err().kind(), ErrorKind::Input);
    }
}

#[test]
fn kept_output_is_capped_and_says_so() {
    let outcome = Fixture::bare()
        .workspace()
        .run(Action::shell("seq 1000000").output_limit(16))
        .unwrap();
    assert!(outcome.output_truncated());
    assert_eq!(
        outcome.stdout(),
        "1\n2\n3\n4\n\n[verisim: output truncated, 6888880 bytes left out]\n1000000\n"
    );
}

#[test]
fn an_interrupted_action_commits_nothing_even_if_it_ignores_the_signal() {
    let (fixture, signals) = (Fixture::bare(), Signals::new().unwrap());
    let action = Action::shell("trap '' INT; touch half; sleep 300").signals(&signals);
    let outcome = std::thread::scope(|scope| {
        let running = scope.spawn(|| fixture.workspace().run(action).unwrap());
        while fixture
            .direct("find ../state/stages -name half")
            .stdout
            .is_empty()
        {}
        signals.interrupt();
        running.join().unwrap()
    });
    assert_eq!(
        (outcome.status(), outcome.exit_code()),
        (Status::Interrupted, Some(130))
    );
    assert!(!fixture.path("half").exists());
}

#[tokio::test(flavor = "multi_thread")]
async fn it_works_inside_a_busy_tokio_host() {
    let fixture = Fixture::bare();
    let workspace = Arc::new(fixture.workspace());
    // These keep the allocator's locks busy while sandboxes are forked.
    let churn = [(); 2].map(|()| {
        tokio::spawn(async {
            loop {
                std::hint::black_box(vec![0_u8; 1 << 14]);
                tokio::task::yield_now().await;
            }
        })
    });
    let runs = (0..24).map(|number| {
        let workspace = workspace.clone();
        tokio::task::spawn_blocking(move || {
            workspace
                .run(Action::write(number.to_string(), "a"))
                .unwrap()
        })
    });
    for run in runs.collect::<Vec<_>>() {
        assert!(run.await.unwrap().committed());
    }
    churn.iter().for_each(tokio::task::JoinHandle::abort);
    assert_eq!(fixture.sh("ls | wc -l"), "24\n");
}

#[test]
fn a_failed_file_action_has_a_typed_error() {
    let fixture = Fixture::new(r"printf '\xff\xfe' > logo.png");
    for (action, error) in [
        (Action::read("none"), Some(FileError::NotFound)),
        (Action::delete("none"), Some(FileError::NotFound)),
        (Action::read("lib"), Some(FileError::IsDirectory)),
        (Action::write("lib", "a"), Some(FileError::IsDirectory)),
        (
            Action::write("README/a", "a"),
            Some(FileError::NotDirectory),
        ),
        (Action::read_text("logo.png"), Some(FileError::NotText)),
        (
            Action::read_text("plan.txt").output_limit(10),
            Some(FileError::TooLarge),
        ),
        (
            Action::edit("README", "large", "a"),
            Some(FileError::NoMatch),
        ),
        (
            Action::edit("plan.txt", "step", "a"),
            Some(FileError::SeveralMatches),
        ),
        (Action::read("logo.png"), None),
        (Action::shell("cat none"), None),
    ] {
        let outcome = fixture.workspace().run(action.clone()).unwrap();
        assert_eq!(
            outcome.file_error(),
            error,
            "{action:?}: {}",
            outcome.stderr()
        );
    }
}

#[test]
fn a_policy_in_code_can_pass_a_variable() {
    let mut fixture = Fixture::new("");
    for name in ["SHOP_TOKEN", "BANK_TOKEN"] {
        fixture.variables.push((name.into(), "set".into()));
    }
    let policy = Policy::new().pass_variable("SHOP_TOKEN");
    let workspace = fixture.builder().policy(policy).open().unwrap();

    let shown = workspace
        .run(Action::shell("echo $SHOP_TOKEN,$BANK_TOKEN"))
        .unwrap();

    assert_eq!(shown.stdout(), "set,\n");
}

#[test]
fn a_policy_can_be_built_in_code() {
    let fixture = Fixture::new("");
    let open = |policy| fixture.builder().policy(policy).open();
    let workspace = open(
        Policy::from_text("hidden: [plan.txt]")
            .protect("checks")
            .steps(2),
    )
    .unwrap();
    let run = |script| workspace.run(Action::shell(script)).unwrap();

    assert_eq!(rules(&run("touch checks/new")), ["protected-path"]);
    assert_eq!(run("cat plan.txt").stdout(), "");
    assert_eq!(rules(&run("true")), ["step-budget"]);
    assert_eq!(
        open(Policy::new().allow_host("a b")).unwrap_err().kind(),
        ErrorKind::Policy
    );
    assert!(open(Policy::new().read_only_host("shop.test:443")).is_ok());
    assert!(open(Policy::new().read_only_host("a b")).is_err());
}

#[test]
fn an_exact_root_is_not_searched_upward() {
    let fixture = Fixture::new("");
    let builder = || {
        let builder = Workspace::builder(fixture.path("lib")).state_directory(&fixture.state);
        builder.environment(fixture.variables.clone())
    };
    assert_eq!(builder().open().unwrap().root(), fixture.path(""));

    let workspace = builder().exact_root().open().unwrap();

    assert_eq!(workspace.root(), fixture.path("lib"));
    assert!(
        !workspace
            .run(Action::write("../README", "new"))
            .unwrap()
            .committed()
    );
}
