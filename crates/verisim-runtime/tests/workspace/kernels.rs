//! What differs from one kernel to the next. `.ci/kernels` runs these on older ones.

use verisim_runtime::{Action, Diagnosis};

use crate::fixture::Fixture;

fn diagnosis(fixture: &Fixture, name: &str) -> Diagnosis {
    let all = fixture.builder().diagnose();
    all.into_iter().find(|one| one.name() == name).unwrap()
}

#[test]
fn with_the_state_in_memory_directories_can_be_removed_unless_doctor_says_why_not() {
    let memory = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut fixture = Fixture::bare();
    fixture.sh("mkdir -p old/inner");
    fixture.state = memory.path().join("state");

    let sandbox = diagnosis(&fixture, "sandbox");
    let ran = fixture
        .workspace()
        .run(Action::shell("rm -r old && mkdir old && ls old"));

    if sandbox.passed() {
        assert_eq!(ran.unwrap().exit_code(), Some(0));
        assert_eq!(fixture.sh("ls old"), "");
    } else {
        assert!(
            sandbox.message().contains("set VERISIM_HOME"),
            "{sandbox:?}"
        );
        assert!(ran.unwrap_err().to_string().contains("set VERISIM_HOME"));
    }
}

/// Under a cgroup the memory of all processes counts together, and under an rlimit that of each.
#[test]
fn the_limit_on_memory_holds_as_doctor_says() {
    let fixture = Fixture::bare().with_policy("limits: {memory_mib: 100}");
    let limits = diagnosis(&fixture, "limits");
    if let Ok(expected) = std::env::var("EXPECTED_LIMITS") {
        assert_eq!(
            limits.message(),
            format!("memory by {expected}, processes by {expected}")
        );
    }

    let four = "perl -e 'for (1..4) { $a = q(x); $a x= 4e7; if (fork) { wait; exit $? > 0 } } print q(all)'";
    let ran = fixture.run(four);

    assert_eq!(
        ran.stdout() == "all",
        limits.message().contains("for each process"),
        "{ran:?}"
    );
}
