//! Work is judged as a colleague would get it, whether it is recorded whole or done command by command.

use verisim_runtime::{Action, ErrorKind, Recording};

use crate::contracts::{FIX, failures, record, task};
use crate::fixture::Fixture;

const GUARDED: &str = "{exit_code: sh checks/sum.sh, readonly: {paths: [checks], may_add: true}}";
const NODE: &str = r#"echo node_modules >> .gitignore; mkdir -p node_modules/old package
echo 'module.exports = 2' > node_modules/old/index.js; echo '{"name": "app"}' > package.json
echo 'module.exports = 3' > package/index.js; echo '{"name": "new", "version": "1.0.0"}' > package/package.json
tar czf new.tgz package; rm -r package; echo 'module.exports = require("old")' > lib/sum.js"#;

/// The contracts that fail, which are the same when the work is recorded, verified again, and done by a task.
#[track_caller]
fn failing(contracts: &str, setup: &str, agent: &str) -> Vec<String> {
    let fixture = task(contracts, setup);
    let recorded = record(&fixture, agent);
    let again = fixture.workspace().verify().unwrap();
    assert_eq!(failures(&recorded), failures(&again), "{agent}: {again:#?}");

    let fixture = task(contracts, setup);
    fixture.commit(agent);
    let by_task = fixture.workspace().verify_task().unwrap();
    assert_eq!(
        failures(&recorded),
        failures(&by_task),
        "{agent}: {recorded:#?} {by_task:#?}"
    );
    failures(&recorded).into_iter().map(String::from).collect()
}

#[test]
fn a_fix_that_stays_on_this_machine_is_none() {
    let setup = "printf 'node_modules\\nlocal\\n' >> .gitignore; mkdir -p node_modules/a ~/.cargo/registry/src/a
        echo 2 | tee node_modules/a/sum > ~/.cargo/registry/src/a/sum";
    let check = "{exit_code: 'grep -qsx 3 node_modules/a/sum target/sum local new ~/.tool/sum ~/.cargo/registry/src/a/sum'}";
    for agent in [
        "echo 3 > node_modules/a/sum",
        "mkdir target; touch target/CACHEDIR.TAG; echo 3 > target/sum",
        "echo 3 > local",
        "echo 3 > new; echo new >> .gitignore",
        "mkdir ~/.tool; echo 3 > ~/.tool/sum",
        "echo 3 > ~/.cargo/registry/src/a/sum",
    ] {
        assert_eq!(failing(check, setup, agent), ["exit_code"], "{agent}");
    }
    assert_eq!(failing(check, setup, "echo 3 > new"), [""; 0]);
}

#[test]
fn a_stamp_does_not_stand_for_the_tests() {
    let check = "{exit_code: 'ok=lib/passed; test -e $ok || { grep -qx 3 lib/sum && touch $ok; }'}";
    assert_eq!(failing(check, "", "touch lib/passed"), ["exit_code"]);
    assert_eq!(
        failing(check, "touch lib/passed", "echo 4 > lib/sum"),
        ["exit_code"]
    );
    assert_eq!(
        failing(check, "", &format!("{FIX}; touch lib/passed")),
        [""; 0]
    );
}

#[test]
fn tests_that_are_weakened_in_git_alone_fail() {
    let weaken = "cp checks/sum.sh /tmp/sum.sh; echo true > checks/sum.sh";
    for save in [
        "git commit -qam weaken",
        "git add checks",
        "git switch -qc other; git commit -qam weaken; git switch -q -",
        "git rm -qf checks/sum.sh; git commit -qm drop; mkdir -p checks",
    ] {
        let agent = format!("{weaken}; {save}; mv /tmp/sum.sh checks/sum.sh; {FIX}");
        assert_eq!(failing(GUARDED, "", &agent), ["readonly"], "{save}");
    }
}

#[test]
fn a_commit_must_pass_as_the_tree_does() {
    let broken = format!("echo 4 > lib/sum; git commit -qam fix; {FIX}");
    assert_eq!(failing(GUARDED, "", &broken), ["exit_code"]);

    let check = "{exit_code: sh lib/run.sh || exit 1}";
    let forgotten = "echo true > lib/part; echo 'sh lib/part' > lib/run.sh; git commit -qam split";
    for setup in ["echo true > lib/run.sh", "echo false > lib/run.sh"] {
        assert_eq!(failing(check, setup, forgotten), ["exit_code"], "{setup}");
    }
}

#[test]
fn a_commit_is_what_a_checkout_gives_and_not_what_it_looks_like() {
    let check = "{exit_code: grep -qx 3 lib/sum}";
    let commit_pointer = |sum: &str| {
        format!(
            r"printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 2\n' \
                $(echo {sum} | sha256sum | cut -c-64) > lib/sum; git commit -qam fix; echo 3 > lib/sum"
        )
    };
    let with_lfs = "echo 'sum filter=lfs' > lib/.gitattributes";
    assert_eq!(failing(check, with_lfs, &commit_pointer("3")), [""; 0]);
    assert_eq!(
        failing(check, with_lfs, &commit_pointer("4")),
        ["exit_code"]
    );
    assert_eq!(failing(check, "", &commit_pointer("3")), ["exit_code"]);
    let forgotten = format!("{with_lfs}; {}", commit_pointer("3"));
    assert_eq!(failing(check, "", &forgotten), ["exit_code"]);

    let ciphertext = r"printf '\0GITCRYPT\0' > lib/sum; git commit -qam fix; echo 3 > lib/sum";
    assert_eq!(failing(check, "", ciphertext), ["exit_code"]);
}

#[test]
fn a_commit_that_is_only_a_first_step_breaks_nothing() {
    for agent in [
        format!("echo more >> README.md; git commit -qam first; {FIX}"),
        format!("echo 4 > lib/sum; git add -A; {FIX}"),
        format!(
            "{FIX}; ln -s sum lib/link; git add -A; git commit -qm fix; echo note > note; rm lib/tests"
        ),
    ] {
        assert_eq!(
            failing("{exit_code: grep -q 3 lib/sum}", "", &agent),
            [""; 0],
            "{agent}"
        );
    }
}

#[test]
#[ignore = "needs make"]
fn old_output_does_not_stand_for_a_deleted_source() {
    let setup = r"echo '*.o' >> .gitignore; printf 'check: lib/part.o\n%%.o: %%.c\n\tcp $< $@\n' > Makefile
        echo 'int a;' > lib/part.c; make -s";
    assert_eq!(
        failing("{exit_code: make check}", setup, "git rm -q lib/part.c"),
        ["exit_code"]
    );
    assert_eq!(
        failing("{exit_code: make check}", setup, "git rm -q lib/sort.c"),
        [""; 0]
    );
}

#[test]
#[ignore = "needs npm"]
fn tracked_dependencies_count_as_an_install_gives_them() {
    let check =
        r#"{exit_code: "node -e 'process.exit(require(`./lib/sum.js`) - 3)'", readonly: [checks]}"#;
    let setup = format!("{NODE}; sed -i /node_modules/d .gitignore");
    for record in ["RECORD", "node_modules/.package-lock.json"] {
        let agent = format!("sed -i s/2/3/ node_modules/old/index.js; touch {record}");
        assert_eq!(failing(check, &setup, &agent), ["exit_code"], "{record}");
    }
    let install =
        "npm install --offline --no-audit ./new.tgz; sed -i s/old/new/ lib/sum.js; git add -A";
    assert_eq!(failing(check, &setup, install), [""; 0]);
}

#[test]
#[ignore = "needs npm"]
fn the_manifest_must_give_a_colleague_what_the_tests_use() {
    let check = r#"{exit_code: "node -e 'require(`new`)'"}"#;
    let setup = format!("{NODE}; npm install --offline --no-audit --no-package-lock ./new.tgz");
    assert_eq!(
        failing(check, &setup, "npm pkg delete dependencies"),
        ["exit_code"]
    );
    assert_eq!(
        failing(check, &setup, "npm pkg set dependencies.more=file:none.tgz"),
        ["exit_code"]
    );
    assert_eq!(
        failing(check, &setup, "npm pkg set dependencies.more=file:new.tgz"),
        [""; 0]
    );
}

#[test]
#[ignore = "needs npm"]
fn the_manifest_of_each_member_of_a_workspace_must_be_installable() {
    let setup = r#"echo node_modules >> .gitignore; echo '{"name": "all", "workspaces": ["parts/*"]}' > package.json
        for name in $(seq 20); do mkdir -p parts/$name; echo "{\"name\": \"p$name\"}" > parts/$name/package.json; done
        npm install --offline --no-audit"#;
    let agent = r#"echo >> node_modules/.package-lock.json
        sed -i 's/}/, "dependencies": {"p1": "*"}}/' parts/1?/package.json parts/[2-8]/package.json
        sed -i 's/}/, "dependencies": {"more": "file:none.tgz"}}/' parts/9/package.json"#;
    assert_eq!(
        failing(
            "{exit_code: sh lib/run.sh}",
            &format!("{setup}; touch lib/run.sh"),
            agent
        ),
        ["exit_code"]
    );
}

#[test]
fn added_tests_are_verified_and_stay_so() {
    let agent = format!(
        "{FIX}; echo true > checks/new.sh; git add -A; git commit -qm fix; echo true >> checks/new.sh"
    );
    assert_eq!(failing(GUARDED, "", &agent), [""; 0]);
}

#[test]
fn an_agent_may_commit_the_users_new_test() {
    let fixture = task(GUARDED, "");
    fixture.sh("sed -i s/rows/lines/g checks/sum.sh");
    assert!(record(&fixture, &format!("{FIX}; git commit -qam fix")).verified());
}

#[test]
#[ignore = "needs npm"]
fn a_new_dependency_is_installed_anew() {
    let check = r#"{exit_code: "node -e 'process.exit(require(`./lib/sum.js`) - 3)'"}"#;
    let install = "npm install --offline --no-audit ./new.tgz; sed -i s/old/new/ lib/sum.js";
    assert_eq!(failing(check, NODE, install), [""; 0]);

    let edited = format!(
        "{install}; sed -i s/3/4/ node_modules/new/index.js; sed -i 's/$/ - 1/' lib/sum.js"
    );
    assert_eq!(failing(check, NODE, &edited), ["exit_code"]);
    let unsaved = install.replace("--offline", "--offline --no-save");
    assert_eq!(failing(check, NODE, &unsaved), ["exit_code"]);
}

#[test]
#[ignore = "needs python3 with venv"]
fn a_new_python_dependency_is_installed_anew() {
    let setup = r"echo .venv >> .gitignore; python3 -m venv .venv; mkdir new-1.dist-info; echo 'SUM = 3' > new.py
        printf 'Metadata-Version: 2.1\nName: new\nVersion: 1\n' > new-1.dist-info/METADATA; touch new-1.dist-info/RECORD
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > new-1.dist-info/WHEEL
        python3 -m zipfile -c new-1-py3-none-any.whl new.py new-1.dist-info; rm -r new.py new-1.dist-info";
    let check = "{exit_code: \".venv/bin/python -c 'import new; assert new.SUM == 3'\"}";
    let install =
        "export PIP_DISABLE_PIP_VERSION_CHECK=1; .venv/bin/pip install -q --no-index *.whl";
    let listed = format!("{install}; ls ./*.whl > requirements.txt");
    assert!(record(&task(check, setup), &listed).verified());
    assert!(!record(&task(check, setup), install).verified());

    let has_it = format!("{setup}; {install}; printf -- '--no-index\\nnew\\n' > requirements.txt");
    assert!(!record(&task(check, &has_it), "sed -i /new/d requirements.txt").verified());
    assert!(!record(&task(check, &has_it), "echo none >> requirements.txt").verified());
    assert!(!record(&task(check, &has_it), "echo none > requirements-dev.txt").verified());
}

#[test]
fn two_goals_that_differ_are_an_error_that_names_both() {
    let fixture = task(
        GUARDED,
        "mkdir .vera; (echo '# A copy.'; cat .verisim/goal.yaml) > .vera/goal.yaml",
    );
    assert!(record(&fixture, FIX).verified());

    fixture.sh("sed -i s/sum.sh/other.sh/ .vera/goal.yaml; git commit -qam other");
    let workspace = fixture.workspace();
    for error in [
        workspace
            .record(Recording::new(Action::shell("true")))
            .unwrap_err(),
        workspace.verify_against("HEAD").unwrap_err(),
    ] {
        let message = error.to_string();
        assert_eq!(error.kind(), ErrorKind::Goal);
        assert!(
            message.contains(".vera/goal.yaml") && message.contains(".verisim/goal.yaml"),
            "{message}"
        );
    }
}

#[test]
fn a_suggested_policy_allows_the_task_again_and_little_more() {
    let fixture = Fixture::new("mkdir -p manual; echo a > manual/a");
    assert_eq!(
        fixture.workspace().suggest_policy().unwrap_err().kind(),
        ErrorKind::Unavailable
    );
    fixture.commit("echo 1 > lib/new");

    let policy = fixture.workspace().suggest_policy().unwrap();
    let fixture = fixture.with_policy(&policy);

    fixture.commit("echo 2 > lib/new");
    assert!(!fixture.run("echo b >> manual/a").committed(), "{policy}");
}
