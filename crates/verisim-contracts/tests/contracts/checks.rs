//! What a check sees, and what is said of it.

use std::io;
use std::path::Path;

use verisim_contracts::{Context, Contract, Goal, Judgement, Outcome, Work};

use crate::folders::{Folders, failures};

#[test]
fn a_failed_command_is_shown_with_its_tail_as_plain_text() {
    let work = Folders::record(
        r#"w run 'seq 100; printf "\\033[31mred\\033[0m \\033]0;title\\a"; exit 3'"#,
        "",
    );
    let judgement = work.judge("exit_code: [{command: sh run, expected: 3}, sh run]");

    assert_eq!(
        judgement
            .outcomes()
            .iter()
            .map(Outcome::passed)
            .collect::<Vec<_>>(),
        [true, false]
    );
    let feedback = judgement.feedback();
    assert!(
        feedback.contains("exit_code: `sh run` exited with 3, not 0\n  | 62\n"),
        "{feedback}"
    );
    assert!(
        feedback.ends_with("  | red \\u{1b}]0;title\\u{7}\n"),
        "{feedback}"
    );

    let stored = serde_json::to_string(&judgement).unwrap();
    assert_eq!(
        serde_json::from_str::<Judgement>(&stored).unwrap(),
        judgement
    );
    assert!(
        !serde_json::to_string(&judgement.without_output())
            .unwrap()
            .contains("title")
    );
}

#[test]
fn a_command_that_does_not_end_fails() {
    let judgement =
        Folders::record("", "").judge("exit_code: {command: exec sleep 60, timeout_seconds: 1}");
    assert!(!judgement.verified() && judgement.feedback().contains("did not end within 1 s"));
}

#[test]
fn a_check_sees_neither_tampering_nor_bytecode() {
    let work = Folders::record(
        "w tests/a old; w tests/b old; w .verisim/goal.yaml old; w src/a.py; w src/__pycache__/a.pyc",
        "w tests/a new; rm tests/b; w tests/c; w .verisim/goal.yaml new; w sitecustomize.py; \
         w src/a.py new; w lib/__pycache__/b.pyc; w lib/b.py new",
    );
    let judgement = work.judge("readonly: tests, exit_code: 'grep -r . | LC_ALL=C sort; false'");
    let seen = ".verisim/goal.yaml:old\nlib/b.py:new\nsrc/a.py:new\ntests/a:old\ntests/b:old";
    assert_eq!(judgement.outcomes()[1].output(), seen);
    assert!(judgement.warnings()[0].contains(".verisim/goal.yaml"));
}

#[test]
fn a_check_does_without_the_agents_output() {
    let work = Folders::record(
        "w node_modules/a old; w gone/build/a; w gone/b",
        "w node_modules/a new; w target/b; w src/c new; rm -r gone",
    );
    let seen = |clean| {
        let judgement = work.judge(&format!(
            "exit_code: {{command: 'grep -r . | sort; false', {clean}}}"
        ));
        judgement.outcomes()[0].output().to_owned()
    };
    assert_eq!(
        seen("clean: false"),
        "node_modules/a:new\nsrc/c:new\ntarget/b:x"
    );
    assert_eq!(seen(""), "node_modules/a:old\nsrc/c:new");
}

#[test]
fn a_readonly_glob_takes_nothing_from_an_installed_package() {
    let agent = "w node_modules/a/api.spec.js; w test/node_modules/assert.js";
    let work = Folders::record("w test/a.spec.js", agent).dry();
    let judgement =
        work.judge("exit_code: {command: jest, clean: false}, readonly: [test, '*.spec.js']");
    assert_eq!(
        judgement.outcomes()[1].paths(),
        ["test/node_modules/assert.js"]
    );
    let left_out = ["test/node_modules", "test/node_modules/assert.js"].map(Path::new);
    assert_eq!(Vec::from_iter(work.checks.borrow()[0].left_out()), left_out);
}

#[test]
fn a_new_directory_is_left_out_only_with_all_it_holds() {
    let mut work = Folders::record("", "w build/a.o; w build/.env").dry();
    let secret = work
        .changes
        .iter_mut()
        .find(|change| change.path().ends_with(".env"))
        .unwrap();
    *secret = secret.clone().disposable(false);
    work.judge("exit_code: {command: make, clean: true}");
    assert_eq!(
        Vec::from_iter(work.checks.borrow()[0].left_out()),
        [Path::new("build/a.o")]
    );
}

#[test]
#[ignore = "needs python3"]
fn forged_or_stale_bytecode_does_not_stand_in_for_the_source() {
    let setup = "w app.py 'value = 1'; w good.py 'value = 2'; python3 -c 'import app'";
    let verified = |agent| {
        let work = Folders::record(setup, agent);
        work.judge("exit_code: \"python3 -c 'import app; assert app.value == 2'\"")
            .verified()
    };
    assert!(verified(
        "cp good.py app.py; touch -r ../before/app.py app.py"
    ));
    assert!(!verified(
        "python3 -c \"import importlib.util as u, py_compile as p; p.compile('good.py', \
         u.cache_from_source('app.py'), invalidation_mode=p.PycInvalidationMode.UNCHECKED_HASH)\""
    ));
}

struct Coverage;

impl Contract for Coverage {
    fn name(&self) -> &str {
        "coverage"
    }

    fn judge(&self, work: &dyn Work, context: &Context) -> io::Result<Outcome> {
        let ran = work.check(
            &context
                .check("test -e measured && cp measured percent")
                .collecting("percent"),
        )?;
        match ran.files() {
            [(_, percent)] if percent == b"100\n" => Ok(Outcome::pass("complete")),
            [_] => Ok(Outcome::fail("incomplete").with_paths(["measured"])),
            _ => Err(io::Error::other("nothing was measured")),
        }
    }
}

#[test]
fn users_add_their_own_contracts_and_an_error_never_passes() {
    let judge = |agent| {
        Goal::new("Cover it")
            .with(Coverage)
            .judge(&Folders::record("", agent))
    };
    assert!(judge("w measured 100").verified());
    assert_eq!(failures(&judge("w measured 99")), ["coverage measured"]);
    let broken = judge("w percent 100");
    assert!(!broken.verified() && broken.undecided());
    assert!(
        !Goal::new("Anything")
            .judge(&Folders::record("", ""))
            .verified()
    );
}
