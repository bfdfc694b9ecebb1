//! A command that does more than it seemed to is pointed out, and commits.

use verisim_runtime::plan::{Plan, PlanOptions};

use crate::fixture::Fixture;

const SETUP: &str = "git checkout -q .; echo 1 | tee lib/a.py lib/b.py package.json > lib/c.py; echo logs >> .gitignore
    echo '. ./more.sh' > check.sh; git add -A; git commit -qm project; echo true > more.sh";

fn surprises(fixture: &Fixture, script: &str) -> Vec<String> {
    let outcome = fixture.commit(script);
    let findings = outcome
        .findings()
        .iter()
        .filter(|finding| finding.rule() == "surprise");
    findings
        .flat_map(|finding| finding.paths().to_vec())
        .collect()
}

fn with_side_effect(side_effect: &str) -> Fixture {
    Fixture::new(&format!("{SETUP}; echo '{side_effect}' > more.sh"))
}

#[test]
fn what_a_script_does_to_the_project_on_the_side_is_told() {
    for (side_effect, path) in [
        ("echo 2 >> lib/a.py", "lib/a.py"),
        ("rm lib/a.py", "lib/a.py"),
        ("echo 2 > lib/new.py", "lib/new.py"),
        (
            "mkdir -p .github; echo 2 > .github/ci.yml",
            ".github/ci.yml",
        ),
    ] {
        let fixture = with_side_effect(side_effect);
        assert_eq!(
            surprises(&fixture, "sed -i s/1/3/ lib/b.py && sh check.sh lib"),
            [path]
        );
    }
}

#[test]
fn what_a_command_says_and_what_tools_leave_is_no_surprise() {
    for (side_effect, script) in [
        (
            "mkdir -p logs node_modules; echo 2 | tee logs/a.py node_modules/a.js > result.txt",
            "sh check.sh",
        ),
        ("echo 2 >> $1", "sh check.sh lib/a.py"),
        ("echo 2 >> lib/a.py", "sh check.sh --fix"),
        ("echo 2 >> package.json", "sh check.sh install"),
        ("true", "cd lib && sed -i s/1/2/ *.py && sh ../more.sh"),
        ("true", "mv lib old && sh check.sh"),
        ("true", "bash -c 'sed -i s/1/2/ lib/*.py'"),
    ] {
        assert_eq!(
            surprises(&with_side_effect(side_effect), script),
            [""; 0],
            "{script}"
        );
    }
    let fixture = with_side_effect("true");
    fixture.commit("echo 'echo 2 >> lib/a.py' > own.sh");
    assert_eq!(surprises(&fixture, "sh own.sh"), [""; 0]);
}

#[test]
fn a_habit_is_learned_from_the_log_and_a_break_with_it_is_told() {
    let fixture = with_side_effect("echo 2 >> lib/a.py");
    let told = [(); 3].map(|()| surprises(&fixture, "sh check.sh").len());
    assert_eq!(told, [1, 1, 0]);

    fixture.sh("echo 'echo 2 >> lib/c.py' >> more.sh");
    assert_eq!(surprises(&fixture, "sh check.sh"), ["lib/c.py"]);
}

#[test]
fn a_predicted_loss_is_warned_of_at_its_step() {
    let fixture = Fixture::new(&format!("{SETUP}; seq 100 > journal.md"));
    let before = fixture.tree();
    let rules_of = |steps: [&str; 2]| -> Vec<bool> {
        let options = PlanOptions::new().model_only();
        let preview = fixture
            .workspace()
            .preview(&Plan::new(steps).unwrap(), &options)
            .unwrap();
        assert_eq!(preview.verdict(), None);
        let steps = preview.steps().iter();
        steps
            .map(|step| {
                step.findings()
                    .iter()
                    .any(|finding| finding.rule() == "unsaved-work")
            })
            .collect()
    };

    assert_eq!(rules_of(["rm lib/a.py", "rm journal.md"]), [false, true]);
    assert_eq!(
        rules_of(["mv journal.md diary.md", "rm lib/a.py"]),
        [false, false]
    );
    assert_eq!(
        rules_of(["mv lib/a.py journal.md", "rm lib/b.py"]),
        [true, false]
    );
    crate::fixture::assert_same(&before, &fixture.tree());
}
