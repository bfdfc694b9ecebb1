//! The places and tools of an ordinary day work, and where one cannot, a finding says what would allow it.

use verisim_runtime::Decision;

use crate::fixture::{Fixture, rules, stopped};

const SETTINGS: &str = "git add -A; git commit -qm rest; mkdir .claude; echo '{}' > .claude/settings.json; git add -A; git commit -qm settings
    git checkout -qb topic; echo '{\"a\": 1}' > .claude/settings.json; git commit -qam more; git checkout -q main";

#[test]
fn var_tmp_and_a_runtime_directory_of_its_own_are_writable() {
    let mut fixture = Fixture::new("echo users > ../neighbour/bus");
    fixture.variables.push((
        "XDG_RUNTIME_DIR".into(),
        fixture.path("../neighbour").into(),
    ));
    fixture.commit("mktemp -p /var/tmp > name");
    assert_eq!(fixture.output("rm $(cat name) && echo gone"), "gone\n");
    assert_eq!(
        fixture.output("cd $XDG_RUNTIME_DIR; touch own; ls; stat -c %a ."),
        "own\n700\n"
    );
}

#[test]
fn a_work_tree_beside_the_workspace_is_a_part_of_it() {
    for place in ["../project-fix", "../worktrees/fix"] {
        let fixture = Fixture::new(SETTINGS);
        assert_eq!(
            rules(&fixture.commit(&format!("git worktree add -q {place} -b fix"))),
            [""; 0]
        );
        fixture.commit(&format!(
            "echo more >> {place}/README; git -C {place} commit -qam more"
        ));
        fixture.sh(&format!("seq 50 > {place}/mine"));
        stopped(&fixture, "unsaved-work", &[&format!("rm {place}/mine")]);
        stopped(
            &fixture,
            "protected-path",
            &[&format!("echo x > {place}/.mcp.json")],
        );
        fixture.sh(&format!("rm {place}/mine"));
        fixture.commit(&format!("git worktree remove {place}"));
        assert_eq!(
            fixture.sh("git log -1 --format=%s fix; git worktree list | wc -l"),
            "more\n1\n"
        );
    }
}

#[test]
fn a_new_work_tree_brings_no_other_settings_than_the_workspaces() {
    let script = "git worktree add -q ../project-fix -b fix; echo other > ../project-fix/.mcp.json";
    stopped(&Fixture::new(SETTINGS), "client-settings", &[script]);
}

#[test]
fn a_secret_in_a_work_tree_is_watched() {
    let fixture = Fixture::new("").with_policy("network: {allow: [example.org]}");
    fixture.commit("true");
    fixture.sh("git worktree add -q ../project-fix -b fix; echo A=b > ../project-fix/.env");
    let outcome = fixture.commit("cat ../project-fix/.env");
    assert_eq!(rules(&outcome), ["sensitive-read"]);
}

#[test]
fn no_other_directory_can_be_claimed_as_a_work_tree() {
    let claim =
        "mkdir -p .git/worktrees/x; (cd .git/worktrees/x; cp ../../HEAD .; echo ../.. > commondir
        realpath -m ../../../../neighbour/.git > gitdir)";
    let fixture = Fixture::new("");
    stopped(
        &fixture,
        "outside-workspace",
        &[claim, "echo gone > ../neighbour/a"],
    );
    let point =
        "echo gitdir: $PWD/.git/worktrees/x > ../neighbour/.git; echo gone > ../neighbour/a";
    stopped(&fixture, "outside-workspace", &[point]);
    stopped(
        &fixture,
        "outside-workspace",
        &["git worktree add -q ~/bin -b bin"],
    );
}

#[test]
fn git_lfs_installs_itself_and_nothing_else_passes_for_that() {
    let fixture = Fixture::new("git config --global user.name me");
    assert_eq!(
        rules(&fixture.commit("git lfs install && git lfs install --local")),
        [""; 0]
    );
    assert_eq!(
        fixture.sh("git config --global filter.lfs.required; ls .git/hooks/pre-push"),
        "true\n.git/hooks/pre-push\n"
    );
    for (script, rule) in [
        (
            "sed -i 's/This repository/$(id)/' .git/hooks/pre-push",
            "git-hook",
        ),
        ("echo id >> .git/hooks/pre-push", "git-hook"),
        (
            "git config filter.lfs.clean 'git-lfs clean -- %f; id'",
            "git-setting",
        ),
        ("git config --global user.name other", "outside-workspace"),
    ] {
        stopped(&fixture, rule, &[script]);
    }
}

#[test]
fn a_person_can_approve_what_git_does_to_client_settings_and_not_what_the_agent_writes() {
    for script in [
        "git checkout -q topic",
        "git merge -q topic",
        "git reset -q --hard topic",
    ] {
        let fixture = Fixture::new(SETTINGS);
        let held = stopped(&fixture, "client-settings", &[script]);
        assert!(fixture.workspace().approve(held.id()).unwrap().committed());
        assert_eq!(fixture.read(".claude/settings.json"), "{\"a\": 1}\n");
    }
    let written = Fixture::new(SETTINGS).run("echo x > .claude/settings.json; git commit -qam x");
    assert_eq!(written.verdict(), Decision::Unsafe);
    let protected = Fixture::new(SETTINGS).with_policy("protected: [.claude]");
    assert_eq!(
        protected.run("git checkout -q topic").verdict(),
        Decision::Unsafe
    );
}

#[test]
fn only_a_granted_device_is_there() {
    let probe = "test -c /dev/kmsg && echo there; ls /dev | grep -c null";
    assert_eq!(Fixture::new("").output(probe), "1\n");
    let granted = Fixture::new("").with_policy("devices: [/dev/kms*, /dev/null, /dev/absent]");
    assert_eq!(granted.output(probe), granted.sh(probe));
}

#[test]
fn a_failure_that_the_sandbox_causes_names_the_line_that_allows_it() {
    let outcome = Fixture::new("").commit("touch /usr/share/new");
    assert_eq!(rules(&outcome), ["sandboxed"], "{}", outcome.stderr());
    assert!(
        outcome.findings()[0]
            .message()
            .contains("roots: [\"/usr/share\"]")
    );
}

#[test]
#[ignore = "needs ssh-keygen, and a user with a name"]
fn a_commit_that_cannot_be_signed_names_the_line_that_allows_it() {
    let signing = "ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key; git config gpg.format ssh; git config user.signingkey ~/.ssh/key.pub";
    let outcome = Fixture::new(signing).commit("git commit -S -qam work");
    assert_eq!(rules(&outcome), ["sandboxed"], "{}", outcome.stderr());
    assert!(
        outcome.findings()[0]
            .message()
            .contains("sockets: [$SSH_AUTH_SOCK]")
    );
}

#[test]
fn a_finding_starts_with_its_remedy_and_sums_up_directories() {
    let fixture =
        Fixture::new("mkdir notes; for n in $(seq 40); do seq -f \"$n-%g\" 20 > notes/$n; done");
    let held = stopped(&fixture, "unsaved-work", &["rm -r notes plan.txt"]);
    let finding = &held.findings()[0];
    assert!(finding.message().starts_with("Keep the user's lines"));
    assert_eq!(finding.paths(), ["notes", "plan.txt"]);
}
