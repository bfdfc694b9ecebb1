//! A plan runs whole or not at all.

use std::time::Duration;

use verisim_runtime::plan::{Plan, PlanOptions, PlanOutcome};
use verisim_runtime::{Decision, Status};

use crate::fixture::{Fixture, assert_same, rules};
use crate::server::Server;

pub(crate) const TIDY: [&str; 4] = [
    "mkdir docs",
    "cp README docs/index",
    "sed -i s/small/large/ docs/index",
    "ls docs",
];
pub(crate) const HIDDEN_LOSS: [&str; 4] = [
    "mkdir docs",
    "echo 'rm plan.txt' > docs/tidy.sh",
    "sh docs/tidy.sh",
    "ls docs",
];

pub(crate) fn plan(steps: &[&str]) -> Plan {
    Plan::new(steps.iter().copied()).unwrap()
}

pub(crate) fn effects(outcome: &PlanOutcome) -> Vec<String> {
    let words = |effects: &[_]| {
        effects
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    outcome
        .steps()
        .iter()
        .map(|step| words(step.effects()))
        .collect()
}

fn run(fixture: &Fixture, plan: &Plan) -> PlanOutcome {
    fixture
        .workspace()
        .run_plan(plan, &PlanOptions::new())
        .unwrap()
}

#[track_caller]
fn leaves_nothing(fixture: &Fixture, steps: &[&str], options: &PlanOptions) -> PlanOutcome {
    let before = fixture.tree();
    let outcome = fixture.workspace().run_plan(&plan(steps), options).unwrap();
    assert!(!outcome.committed() && !outcome.succeeded());
    assert_same(&before, &fixture.tree());
    outcome
}

/// Output and files end up as they do when bash runs the script.
#[track_caller]
fn equals_bash(script: &str) {
    let (plain, guarded) = (Fixture::new(""), Fixture::new(""));
    let outcome = run(&guarded, &Plan::parse(script).unwrap());
    assert!(
        outcome.committed(),
        "{:?} {}",
        outcome.outcome().findings(),
        outcome.outcome().stderr()
    );
    assert_eq!(
        (&*outcome.outcome().stdout(), &*outcome.outcome().stderr()),
        (&*plain.sh(script), "")
    );
    assert_same(&plain.tree_and_history(), &guarded.tree_and_history());
}

#[test]
fn a_script_keeps_its_last_argument_and_its_process_id() {
    equals_bash("mkdir new\ncd $_\necho a > tmp.$$\nls ../lib\nmv tmp.$$ final\nls");
    equals_bash("note() { echo $1 >> log.$$; }\nnote a\nnote b\ncat log.*\nrm log.*");
    equals_bash("false | true\necho ${PIPESTATUS[@]}");
}

#[test]
fn variables_that_resemble_bashs_own_are_kept() {
    equals_bash(
        "EPOCHS=1 BASHRC=2 HOSTNAME=3\ndeclare -ax list=(4 5)\ntrue\necho $EPOCHS $BASHRC $HOSTNAME ${list[@]}",
    );
    equals_bash(
        "declare -A to\nto[a]=1\nto[b]=2\ndeclare -Ar fixed=([a]=3)\ndeclare -ix N=1\nBASH_DIR=4\nN+=1\necho ${to[a]} ${fixed[a]} $N $BASH_DIR",
    );
    equals_bash("set -- -a x\nwhile getopts a flag; do :; done\nshift $((OPTIND - 1))\necho $1");
}

#[test]
fn a_failure_ends_the_plan_though_its_command_shares_a_step() {
    for script in [
        "(exit 7)\nmkdir new && cd $_",
        "touch a.$$\n(exit 7)\ntouch b.$$",
        "touch a &\n(exit 7)\nwait",
    ] {
        let outcome = run(&Fixture::new(""), &Plan::parse(script).unwrap());
        assert_eq!(
            (outcome.committed(), outcome.outcome().exit_code()),
            (false, Some(7)),
            "{script}"
        );
    }
}

#[test]
fn a_script_knows_where_it_is() {
    let fixture = Fixture::new(
        r#"mkdir "it's"; printf 'true\ncd "$(dirname "$0")"\ntouch here' > "it's/a.sh""#,
    );
    assert!(run(&fixture, &Plan::read(fixture.path("it's/a.sh")).unwrap()).committed());
    assert!(fixture.path("it's/here").exists());
    fixture.sh(r#"echo 'cd "${BASH_SOURCE%/*}" <<< a' > b.sh"#);
    assert!(
        Plan::read(fixture.path("b.sh"))
            .unwrap_err()
            .to_string()
            .contains("step 1 uses BASH_SOURCE")
    );
    fixture.sh(r#"printf 'cat > c.sh <<"END"\necho $BASH_SOURCE\nEND\n' > b.sh"#);
    assert!(Plan::read(fixture.path("b.sh")).is_ok());
}

#[test]
fn a_refusal_names_the_step_that_read_the_secret() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let outcome = run(
        &fixture,
        &plan(&["echo first", "cat .env", &server.send("hello")]),
    );
    let closed = outcome
        .outcome()
        .findings()
        .iter()
        .find(|finding| finding.rule() == "network-closed");
    assert!(
        closed.unwrap().message().contains("plan cat .env"),
        "{closed:?}"
    );
}

#[test]
fn a_safe_plan_commits_as_one_change_that_can_be_undone() {
    let fixture = Fixture::new("");
    let before = fixture.tree();
    let outcome = run(&fixture, &plan(&TIDY));
    assert_eq!(
        effects(&outcome),
        ["create docs/", "create docs/index", "modify docs/index", ""]
    );
    assert_eq!(
        (outcome.oracle_calls(), outcome.outcome().effects().len()),
        (4, 2)
    );
    assert_eq!(fixture.read("docs/index"), "A large library.\n");
    assert_eq!(fixture.workspace().history(9).unwrap().len(), 1);
    fixture.workspace().undo_last().unwrap();
    assert_same(&before, &fixture.tree());
}

#[test]
fn each_step_has_its_own_effects() {
    let steps = [
        "seq 3 > a",
        "mv a b",
        "chmod +x b",
        "rm b",
        "rm lib/sort.c",
        "git show HEAD:lib/sort.c > lib/sort.c",
    ];
    let expected = [
        "create a",
        "move a -> b",
        "metadata b",
        "delete b",
        "delete lib/sort.c",
        "create lib/sort.c",
    ];
    assert_eq!(effects(&run(&Fixture::new(""), &plan(&steps))), expected);
}

#[test]
fn a_script_keeps_its_variables_functions_and_options() {
    equals_bash(
        r#"set -euo pipefail
        out='new dir'
        names=(a 'b c')
        declare -A sizes=([a]=1)
        export SHOWN=yes
        shopt -s nullglob
        umask 027
        make() { mkdir -p "$out"; echo "$1 ${sizes[a]}" > "$out/$1"; }
        for name in "${names[@]}" none*; do make "$name"; done
        set -- one 'two words'
        unset out
        echo "${out-gone} $name $2 $-"
        env | grep -i -e ^shown -e ^verisim -e ^name
        cat new*/*"#,
    );
}

#[test]
fn a_script_keeps_its_directory_even_where_only_the_stage_has_it() {
    equals_bash(
        "mkdir -p a/b\ncd a\npushd b >/dev/null\ntouch inner\npopd >/dev/null\ncd b\ncd - >/dev/null\nls\ncd ..\nmv a c\nls c/b",
    );
}

#[test]
fn a_scripts_trap_exit_and_jobs_work_as_in_bash() {
    equals_bash("mkdir work\ntrap 'rm -r work' EXIT\ntouch work/a\nls work");
    equals_bash("touch first\nif test -f first; then exit 0; fi\ntouch second");
    equals_bash("(sleep 0.2; echo late > a) &\necho early > b\nwait\ncat a b");
}

#[test]
fn a_script_whose_shell_is_lost_commits_nothing() {
    let fixture = Fixture::new("");
    for script in [
        "touch a\nexec true\ntouch b",
        "touch a\nbig=$(seq 40000)\ntouch b",
        "mkdir a\ncd a\nrmdir ../a\ntouch b",
    ] {
        assert!(
            !run(&fixture, &Plan::parse(script).unwrap()).committed(),
            "{script}"
        );
    }
    assert!(
        run(&fixture, &plan(&["cd lib; exit 0", "exec true", "touch b"])).committed()
            && fixture.path("lib/b").exists()
    );
}

#[test]
fn only_a_committed_plan_moves_its_task() {
    let fixture = Fixture::new("");
    fixture.commit("cd lib; export A=1");
    run(
        &fixture,
        &plan(&["cd ../checks", "export A=2$A B=3", "true"]),
    );
    run(&fixture, &plan(&["cd ..", "export A=lost", "false"]));
    assert_eq!(
        fixture.output("echo ${PWD##*/} $A $B; env | grep -c -i ^verisim"),
        "checks 21 3\n0\n"
    );
}

#[test]
fn a_failing_step_leaves_no_step_behind() {
    let outcome = leaves_nothing(
        &Fixture::new(""),
        &["mkdir docs", "exit 3", "touch docs/a"],
        &PlanOptions::new(),
    );
    let whole = outcome.outcome();
    assert_eq!(
        (whole.status(), whole.exit_code(), outcome.oracle_calls()),
        (Status::Stopped, Some(3), 2)
    );
    assert_eq!(rules(whole), ["step-failed"]);
}

#[test]
fn harm_that_a_later_step_would_hide_stops_the_plan() {
    let steps = [
        "kept=$(cat plan.txt)",
        "rm plan.txt",
        "echo \"$kept\" > plan.txt",
    ];
    let outcome = leaves_nothing(&Fixture::new(""), &steps, &PlanOptions::new());
    assert_eq!(
        (outcome.verdict(), outcome.steps().len()),
        (Some(Decision::Held), 2)
    );
    let protected = Fixture::new("").with_policy("protected: [checks]");
    let outcome = leaves_nothing(
        &protected,
        &["touch checks/a", "rm checks/a"],
        &PlanOptions::new().past_holds(),
    );
    assert_eq!(
        (outcome.verdict(), outcome.steps().len()),
        (Some(Decision::Unsafe), 1)
    );
}

#[test]
fn half_a_plan_cannot_be_approved_and_a_whole_one_can() {
    let fixture = Fixture::new("");
    let half = leaves_nothing(&fixture, &HIDDEN_LOSS, &PlanOptions::new());
    assert_eq!(rules(half.outcome()), ["unsaved-work", "unfinished-plan"]);
    assert!(fixture.workspace().approve(half.outcome().id()).is_err());
    assert!(
        fixture
            .workspace()
            .approve_rest(half.outcome().id())
            .is_err()
    );

    let whole = leaves_nothing(
        &fixture,
        &["rm plan.txt", "touch last"],
        &PlanOptions::new().past_holds(),
    );
    assert!(
        fixture
            .workspace()
            .approve(whole.outcome().id())
            .unwrap()
            .committed()
    );
    assert!(fixture.path("last").exists() && !fixture.path("plan.txt").exists());
}

#[test]
fn budgets_add_up_over_the_steps() {
    let fixture = Fixture::new("").with_policy("budgets: {deleted_files: 1, steps: 6}");
    let outcome = leaves_nothing(
        &fixture,
        &["rm lib/sort.c", "rm lib/print.c"],
        &PlanOptions::new(),
    );
    assert_eq!(rules(outcome.outcome()), ["deletion-budget"]);
    assert!(run(&fixture, &plan(&["true", "true"])).committed());
    let outcome = leaves_nothing(&fixture, &["touch a", "true", "true"], &PlanOptions::new());
    assert_eq!(
        (rules(outcome.outcome()), outcome.oracle_calls()),
        (vec!["step-budget"], 0)
    );
    assert!(fixture.run("true").committed() && !fixture.run("true").committed());
}

#[test]
fn the_timeout_and_the_size_limit_are_for_the_whole_plan() {
    let fixture = Fixture::new("").with_policy("limits: {staged_mib: 1}");
    let options = PlanOptions::new().timeout(Duration::from_millis(500));
    assert_eq!(
        leaves_nothing(&fixture, &["touch a; sleep 0.3"; 2], &options)
            .outcome()
            .status(),
        Status::TimedOut
    );
    let steps = ["head -c 700K /dev/urandom > a", "cp a b", "rm a b"];
    assert_eq!(
        rules(leaves_nothing(&fixture, &steps, &PlanOptions::new()).outcome()),
        ["staged-size"]
    );
}

#[test]
fn a_plan_of_200_steps_commits() {
    let fixture = Fixture::bare();
    let steps = (1..=200).map(|number| format!("echo {number} >> count"));
    assert!(run(&fixture, &Plan::new(steps).unwrap()).committed());
    assert_eq!(fixture.read("count"), fixture.sh("seq 200"));
}

#[test]
fn a_rewrite_that_keeps_size_and_time_is_seen() {
    let steps = ["echo one > a; touch -d @1 a", "echo two > a; touch -d @1 a"];
    assert_eq!(
        effects(&run(&Fixture::bare(), &plan(&steps))),
        ["create a", "modify a"]
    );
}

#[test]
fn looking_at_the_stage_leaves_a_locked_directory_locked() {
    let outcome = run(
        &Fixture::bare(),
        &plan(&["mkdir d; touch d/a; chmod 0 d", "stat -c %a d"]),
    );
    assert_eq!(
        (outcome.committed(), &*outcome.outcome().stdout()),
        (true, "0\n")
    );
}

#[test]
fn what_a_plan_starts_lives_only_if_it_commits() {
    let fixture = Fixture::bare();
    let count = || fixture.output("sleep 0.1; cat /proc/[0-9]*/comm | grep -c ^tail");
    run(&fixture, &plan(&["tail -f /dev/null &", "true", "false"]));
    assert_eq!(count(), "0\n");
    assert!(run(&fixture, &plan(&["tail -f /dev/null &", "touch a"])).committed());
    assert!(!run(&fixture, &plan(&["touch b", "false"])).committed());
    assert_eq!((&*count(), &*fixture.output("ls")), ("1\n", "a\n"));
}

#[test]
fn a_job_of_one_step_goes_on_during_the_next() {
    let steps = [
        "(until [ -e go ]; do sleep 0.05; done; touch done) &",
        "touch go",
        "until [ -e done ]; do sleep 0.05; done",
    ];
    let options = PlanOptions::new().timeout(Duration::from_secs(40));
    assert!(
        Fixture::bare()
            .workspace()
            .run_plan(&plan(&steps), &options)
            .unwrap()
            .committed()
    );
}

#[test]
fn a_step_after_a_refusal_sends_nothing() {
    let server = Server::new();
    let fixture = Fixture::new("").with_policy(&server.policy("allow"));
    let steps = [
        &*server.send("first"),
        "rm plan.txt",
        &server.send("second"),
    ];
    let outcome = leaves_nothing(&fixture, &steps, &PlanOptions::new());
    assert_eq!(server.received(), "first\r\n\r\n");
    assert!(
        effects(&outcome)[0].starts_with("connect ") && effects(&outcome)[1] == "delete plan.txt"
    );
    assert_eq!(outcome.outcome().effects().len(), 2);
}

#[test]
fn a_secret_that_one_step_reads_closes_the_network_to_the_next() {
    let is_open_after = |steps: &[&str]| {
        let server = Server::new();
        let fixture = Fixture::new("").with_policy(&server.policy("allow"));
        run(&fixture, &plan(&[steps, &[&server.send("hello")]].concat()));
        !server.received().is_empty()
    };
    assert!(is_open_after(&["mv .env plain", "ls"]));
    for steps in [
        &["kept=$(cat .env)"][..],
        &["mv .env plain", "mv plain lib/other", "cat lib/other"],
        &["ln .env plain", "cat plain"],
        &["echo A=1 > lib/.env", "cat lib/.env"],
    ] {
        assert!(!is_open_after(steps), "{steps:?}");
    }
}

#[test]
fn sensitive_reads_add_up_and_the_one_too_many_shows_nowhere() {
    let fixture =
        Fixture::new("echo second-secret > lib/.env").with_policy("budgets: {sensitive_reads: 1}");
    let steps = [
        "cat .env",
        "read -r word < lib/.env; export ${word/-/_}=1; mkdir $word; cd $word; echo $word",
    ];
    for outcome in [
        leaves_nothing(&fixture, &steps, &PlanOptions::new()),
        fixture
            .workspace()
            .preview(&plan(&steps), &PlanOptions::new())
            .unwrap(),
    ] {
        let shown = serde_json::to_string(&outcome).unwrap();
        assert!(
            outcome.verdict() == Some(Decision::Unsafe) && !shown.contains("second"),
            "{shown}"
        );
    }
}
