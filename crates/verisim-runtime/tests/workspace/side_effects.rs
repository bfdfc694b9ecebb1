//! The work of a command commits, while a side effect that needs a person waits by itself.

use verisim_runtime::{Action, Decision, Review, Status};

use crate::fixture::{Fixture, assert_same, rules, stopped};

const WORK: &str = "mkdir -p node_modules/dep; echo 1 > node_modules/dep/index.js";
const HUSKY: &str =
    "mkdir -p .husky/_; echo hook > .husky/_/pre-commit; git config core.hooksPath .husky/_";

#[test]
fn each_kind_waits_alone_and_its_approval_completes_the_command() {
    let contents = |fixture: &Fixture| {
        fixture.sh("cd ..; find home project -type f ! -name index | sort | xargs md5sum")
    };
    for side_effect in [
        HUSKY,
        "echo true > .git/hooks/pre-commit",
        "mkdir -p ~/.local/bin; echo tool > ~/.local/bin/tool",
        "git config --global alias.st status",
        "echo 31 >> ~/letters/a",
    ] {
        let (plain, fixture) = (Fixture::new(""), Fixture::new(""));
        let script = format!("{WORK}; {side_effect}; exit 3");
        plain.direct(&script);

        let outcome = fixture.commit(&script);

        assert_eq!(
            (outcome.exit_code(), rules(&outcome)),
            (Some(3), vec!["set-aside"])
        );
        assert_eq!(fixture.read("node_modules/dep/index.js"), "1\n");
        assert_ne!(contents(&plain), contents(&fixture), "{side_effect}");
        let id = outcome.set_aside().unwrap();
        assert!(outcome.findings()[0].message().contains(id));
        assert!(fixture.workspace().approve(id).unwrap().committed());
        assert_eq!(contents(&plain), contents(&fixture));
    }
}

#[test]
fn the_same_side_effect_waits_once_and_is_no_news_after_its_approval() {
    let fixture = Fixture::new("");
    let install = format!("{WORK}; {HUSKY}");
    let first = fixture.commit(&install);
    assert_eq!(fixture.commit(&install).set_aside(), first.set_aside());
    assert_eq!(fixture.workspace().waiting().unwrap().len(), 1);

    fixture
        .workspace()
        .approve(first.set_aside().unwrap())
        .unwrap();
    assert_eq!(rules(&fixture.commit(&install)), ["decided"]);
}

#[test]
fn a_setting_is_approved_after_others_have_changed() {
    let fixture = Fixture::new("");
    let install = fixture.commit(&format!("{WORK}; {HUSKY}"));
    fixture.commit("git remote add later ../later");
    let approved = fixture.workspace().approve(install.set_aside().unwrap());
    assert!(approved.unwrap().committed());
    assert_eq!(
        fixture.sh("git config core.hooksPath; git config remote.later.url"),
        ".husky/_\n../later\n"
    );
}

#[test]
fn a_loss_a_move_and_a_repository_stay_whole() {
    let tracked_hook = "mkdir hooks; echo a > hooks/pre-commit; git add hooks; git commit -qm hook
        git checkout -qb topic; echo b >> hooks/pre-commit; echo b >> README; git commit -qm more hooks README
        git checkout -q main; git config core.hooksPath hooks";
    for (setup, script, rule) in [
        ("", format!("{HUSKY}; rm plan.txt"), "unsaved-work"),
        ("", "echo gone > ~/letters/a".into(), "outside-workspace"),
        ("", "rm ~/letters/a".into(), "outside-workspace"),
        ("", "mv lib/sort.c ~/sort.c".into(), "outside-workspace"),
        ("", "mv README .git/hooks/pre-push".into(), "git-hook"),
        (
            "",
            "echo a > a; ln a .git/hooks/pre-push".into(),
            "git-hook",
        ),
        (
            "echo mine > .git/hooks/pre-push",
            "echo other > .git/hooks/pre-push".into(),
            "git-hook",
        ),
        (
            "",
            format!("git remote add origin ../x; {HUSKY}"),
            "git-setting",
        ),
        (tracked_hook, "git checkout -q topic".into(), "git-hook"),
    ] {
        let fixture = Fixture::new(setup);
        stopped(&fixture, rule, &[&format!("{WORK}; {script}")]);
        assert_eq!(fixture.workspace().waiting().unwrap().len(), 1);
    }
}

#[test]
fn a_dry_run_foresees_it_and_keeps_nothing() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    let action = Action::shell(format!("{WORK}; {HUSKY}")).dry_run();
    let outcome = fixture.workspace().run(action).unwrap();
    assert_eq!(
        (outcome.verdict(), rules(&outcome)),
        (Decision::Safe, vec!["set-aside"])
    );
    assert!(fixture.workspace().waiting().unwrap().is_empty());
    assert_same(&before, &fixture.tree());
}

#[test]
fn an_embedders_reviewer_is_asked_about_the_part() {
    let fixture = Fixture::new("");
    let reviewer = |held: &verisim_runtime::Outcome| {
        assert_eq!(
            (held.status(), rules(held)),
            (Status::Held, vec!["git-setting"])
        );
        Review::Approve
    };
    let workspace = fixture.builder().on_hold(reviewer).open().unwrap();
    assert!(
        workspace
            .run(Action::shell(format!("{WORK}; {HUSKY}")))
            .unwrap()
            .committed()
    );
    assert_eq!(fixture.sh("git config core.hooksPath"), ".husky/_\n");
}

#[test]
fn a_server_goes_on_beside_it_and_does_not_see_it() {
    let fixture = Fixture::new("");
    fixture.commit("sleep 300 &");
    assert!(
        fixture
            .commit(&format!("{WORK}; {HUSKY}"))
            .set_aside()
            .is_some()
    );
    assert_eq!(
        fixture.output("pgrep -c sleep; git config core.hooksPath"),
        "1\n"
    );
}
