//! The real binary is killed, or its disk fails, at each system call that a commit rests on.

use crate::session::Session;

const CALLS: [&str; 11] = [
    "linkat",
    "unlinkat",
    "renameat2",
    "rename",
    "symlink",
    "unlink",
    "mkdirat",
    "fsync",
    "pwrite64",
    "ftruncate",
    "utimensat",
];
const SETUP: &str =
    "verisim exec -c 'mkdir old; echo 1 | tee a b old/c; echo 111 | tee e > f' > /dev/null";
const CHANGE: &str =
    "verisim exec -c 'echo 2 >> a; rm -r b old; mkdir new; echo 2 > new/d; echo 2 > e; mv f g'";

#[test]
#[ignore = "needs strace; .ci/run installs it"]
fn after_a_fault_at_any_call_the_tree_is_old_or_new_and_the_log_agrees() {
    let (old, new) = (
        "a:1\nb:1\ne:111\nf:111\nold/c:1\n",
        "a:1\na:2\ne:2\ng:111\nnew/d:2\ncommitted\n",
    );
    for (call, fault) in CALLS
        .into_iter()
        .flat_map(|call| [(call, "signal=KILL"), (call, "error=EIO")])
    {
        for number in 1.. {
            let session = Session::new();
            let inject = format!(
                "strace -o ../trace -e trace={call} -e inject={call}:{fault}:when={number}"
            );
            let status = session.run(&format!(
                "rm notes; {SETUP}; {{ {inject} {CHANGE}; }} > /dev/null 2>&1; echo $?"
            ));
            let found = session.run("verisim exec -c true; grep -r . * .[!.]* | sort; verisim log | grep 'echo 2' | grep -oE 'committed|open'");
            let context = format!("{fault} at {call} number {number}, exit status {status}");
            assert!(found == old || found == new, "{context}{found}");
            assert!(
                !["0\n", "125\n"].contains(&status.as_str()) || (status == "0\n") == (found == new),
                "{context}{found}"
            );
            if session.run("grep -cE 'INJECTED|SIGKILL' ../trace") == "0\n" {
                assert!(number > 1, "{call} is never called");
                break;
            }
        }
    }
}

#[test]
#[ignore = "needs strace; .ci/run installs it"]
fn files_journal_and_log_reach_the_disk_in_the_order_that_recovery_needs() {
    let trace = Session::new().run(&format!(
        "{SETUP}; strace -y -e trace=fsync,fdatasync,symlink,rename,renameat2,unlink {CHANGE}"
    ));
    let order: [&[&str]; 15] = [
        &["sync(", "/a>"],
        &["sync(", "/old/"],
        &["sync(", "/new/d>"],
        &["sync(", "/manifest>"],
        &["sync(", "/old>"],
        &["symlink(", "journal.applying"],
        &["sync(", "/state>"],
        &["sync(", "/evidence/"],
        &["sync(", "/project/a>"],
        &["renameat2(", "/project>"],
        &["sync(", "/project>"],
        &["rename(", "journal.committed"],
        &["sync(", "/state>"],
        &["sync(", "/evidence/"],
        &["unlink(", "journal.committed"],
    ];
    let mut lines = trace.lines();
    for step in order {
        assert!(
            lines.any(|line| step.iter().all(|part| line.contains(part))),
            "{step:?} is missing or early:\n{trace}"
        );
    }
}
