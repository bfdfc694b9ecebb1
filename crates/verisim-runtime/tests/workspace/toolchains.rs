//! Real tools do the same work behind the gate as without it.

use crate::fixture::Fixture;

/// Runs each step, which must succeed and commit, then checks the result from outside.
fn works(fixture: &Fixture, steps: &[&str], check: &str, expected: &str) {
    for step in steps {
        let outcome = fixture.commit(step);
        assert_eq!(
            outcome.exit_code(),
            Some(0),
            "`{step}`: {}",
            outcome.stderr()
        );
    }
    assert_eq!(fixture.sh(check), expected);
}

/// The tools are found on the tester's own `PATH`.
fn fixture() -> Fixture {
    let mut fixture = Fixture::bare();
    fixture.variables.retain(|(name, _)| name != "PATH");
    fixture
        .variables
        .push(("PATH".into(), std::env::var_os("PATH").unwrap()));
    fixture
}

#[test]
#[ignore = "needs cargo and rustc within reach of a fixture's home; .ci/run runs it"]
fn cargo_builds_incrementally_and_cleans() {
    let mut fixture = fixture();
    let sysroot = std::process::Command::new("rustc")
        .args(["--print", "sysroot"])
        .output()
        .unwrap()
        .stdout;
    let path = format!(
        "export PATH={}/bin:/usr/bin:/bin",
        String::from_utf8(sysroot).unwrap().trim()
    );
    fixture
        .variables
        .push(("CARGO_NET_OFFLINE".into(), "true".into()));
    let fresh = "cargo build -v 2>&1 | grep -q Fresh";
    let steps = [
        &path,
        "cargo init -q --name demo",
        "cargo build -q",
        fresh,
        "sed -i s/world/gate/ src/main.rs",
        "cargo test -q",
        "cargo clean -q",
        "cargo build -q",
    ];
    works(
        &fixture,
        &steps,
        &format!("{path}; {fresh} && target/debug/demo"),
        "Hello, gate!\n",
    );
}

#[test]
#[ignore = "needs npm; .ci/run installs it"]
fn npm_packs_installs_and_uninstalls() {
    let package = r#"mkdir dep; echo '{"name": "dep", "version": "1.0.0"}' > dep/package.json; echo 'console.log(42)' > dep/index.js"#;
    let install = "npm install --offline --no-audit ./dep-1.0.0.tgz";
    let steps = [
        package,
        "npm init -y && npm pack ./dep",
        install,
        "npm uninstall --offline --no-audit dep",
        install,
    ];
    works(&fixture(), &steps, "node -e 'require(`dep`)'", "42\n");
}

#[test]
#[ignore = "needs Python with venv; .ci/run installs it"]
fn a_virtual_environment_is_made_and_stays_active() {
    let is_active = r#"python -c 'import sys; assert sys.prefix.endswith("env")'"#;
    let steps = [
        "/usr/bin/python3 -m venv env",
        ". env/bin/activate",
        is_active,
        "pip uninstall -qy pip",
    ];
    works(
        &Fixture::bare(),
        &steps,
        "ls env/bin | grep -c pip; env/bin/python -c 'print(6 * 7)'",
        "0\n42\n",
    );
}
