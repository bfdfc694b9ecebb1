//! What a person sees who comes back: `status`, `diff`, a notice, and lists that say when they are cut.

use crate::session::{Session, TRANSCRIBE};
use crate::terminal::Terminal;

fn transcript(script: &str) -> String {
    Session::new().run(&format!("{TRANSCRIBE}\n{script}"))
}

#[test]
fn a_bare_verisim_lists_what_runs_and_what_was_refused_with_the_next_commands() {
    let printed = transcript(
        "echo A=1 > .env; verisim --task talk exec -c 'curl -s http://packages.test/; cat .env; sleep 77 &' &> /dev/null
        v; verisim --task talk allow packages.test > /dev/null; verisim | grep -c refused; verisim --task talk end",
    );
    let wanted = r#"Task "talk" has taken 1 step, the last at TIME.
  It runs these, until `verisim --task=talk end`:
    sleep 77
  It was refused these hosts. Grant one with `verisim --task=talk allow HOST`, or for good with `verisim allow --always HOST`.
    packages.test:80
  It has read .env, so only trusted hosts are reachable until `verisim --task=talk reopen`.
[0]
0
The task has ended.
"#;
    assert_eq!(printed, wanted);
}

#[test]
fn all_workspaces_show_from_anywhere_and_one_that_is_gone_hides_no_other() {
    let printed = transcript(
        "for name in a b c; do mkdir ../$name; (cd ../$name; seq 9 > f; verisim exec -c 'rm f' 2> /dev/null); done
        rm -r ../a; cd ../b; verisim discard $(last) > /dev/null; cd; v status --all | grep -v '^The unn\\|^Held'
        verisim --json status --all | grep -o '\"workspace\":\"[^\"]*\"' | sort -u",
    );
    assert!(
        printed.contains("In /a,") && printed.contains("is gone"),
        "{printed}"
    );
    assert!(!printed.contains("In /b,"), "{printed}");
    assert!(
        printed.contains("In /c, so give `-C /c` or go there:\n  ID  TIME  held"),
        "{printed}"
    );
    assert!(printed.contains("\"workspace\":\"/c\""), "{printed}");
}

#[test]
fn no_list_is_cut_in_silence() {
    let printed = transcript(
        "for n in {1..32}; do verisim exec -c 'rm notes' 2> /dev/null; done
        verisim log --held | wc -l; verisim log > /dev/null; verisim | grep more; verisim status --short",
    );
    let wanted = "32\nThese are the newest 30; -n lists more.\n  and 22 more, which `verisim log --held` lists\nverisim: 32 held\n";
    assert_eq!(printed, wanted);
}

#[test]
fn git_applies_the_diff_of_a_day_and_takes_it_back() {
    let printed = transcript(
        r#"git init -q; seq 50 > a; seq 60 90 > moved; seq 3 > 'with space'; printf 'x\r\ny' > crlf; seq 5 > dir; ln -s a link
        head -c 999 /dev/urandom > image; git add -A; git -c user.name=t -c user.email=t commit -qm start; cp -a . ../copy
        x() { verisim --task day exec -c "$1" || echo "failed: $1"; }
        x 'sed -i s/25/edited/ a; echo scratch > gone; chmod +x crlf; mv moved there'
        x 'rm gone dir; mkdir dir; touch dir/empty; printf "\r\nz" >> crlf; echo 4 >> "with space"; ln -sf there link'
        x 'head -c 5000 /dev/urandom > image; printf "\e[2Jcaf\xe9\n" > $'"'"'new\e\n\xff"'"'"'; git add a'
        x 'echo undone >> a'; verisim undo > /dev/null
        verisim --task day diff > ../patch; grep -c $'\e' ../patch; grep '^rename\|^+edited\|undone' ../patch
        same() { diff -r --no-dereference -x .git -x .verisim . ../copy; }
        git -C ../copy apply --whitespace=nowarn ../patch; same; test -x ../copy/crlf && echo executable
        git apply -R --whitespace=nowarn ../patch; git reset -q; git status -s"#,
    );
    assert_eq!(
        printed,
        "0\n+edited\nrename from moved\nrename to there\nexecutable\n"
    );
}

#[test]
fn a_diff_starts_at_a_mark_puts_the_risky_part_first_and_counts_generated_directories() {
    let printed = transcript(
        "verisim exec -c 'echo 1 > early'; verisim mark noon > /dev/null
        verisim --task a exec -c 'echo 1 > app; echo all: > makefile; mv makefile Makefile; mkdir -p web/node_modules; touch web/node_modules/{1..30}'
        verisim --task b exec -c 'echo 1 > other'
        heads() { verisim \"$@\" | grep '^diff\\|^#'; }; heads diff noon; heads --task b diff; heads diff --all | wc -l",
    );
    let wanted = "# web/node_modules/: 31 effects, which --all lists\ndiff --git a/Makefile b/Makefile\n\
                  diff --git a/app b/app\ndiff --git a/other b/other\ndiff --git a/other b/other\n34\n";
    assert_eq!(printed, wanted);
}

#[test]
fn on_a_terminal_diff_and_show_go_through_the_pager() {
    let session = Session::new();
    session.run(r"verisim exec -c 'printf \\e]0\;x > a'");
    let script = "export PAGER='sed s/^/paged:/'; verisim diff; verisim show $(verisim log -n 1 | cat | grep -o '[0-9a-f]\\{8\\}' | head -1)";
    let mut terminal = Terminal::run(&session, script);
    terminal.see(r"paged:+\u{1b}]0;x");
    terminal.see("paged:change");
}

#[test]
fn the_user_is_notified_with_data_and_an_untrusted_policy_runs_nothing() {
    let printed = transcript(
        r#"printf '#!/bin/sh\n{ echo "$#: $2"; cat; } > "$1.part"; mv "$1.part" "$1"\n' > tell; chmod +x tell
        echo "notify: $PWD/tell $HOME/told" > .verisim/policy.yaml
        verisim exec -c 'rm notes' 2> /dev/null; verisim trust > /dev/null; ls ~
        verisim exec -c 'rm notes # $(touch ~/made) <b>' 2> /dev/null; until test -e ~/told; do sleep 0.02; done
        sed -E 's/[0-9a-f]{8}/ID/' ~/told | head -1; grep -c '"rule":"unsaved-work"' ~/told; ls ~
        verisim exec -c 'echo id >> tell' 2> /dev/null; echo $?"#,
    );
    let wanted = "2: Change ID waits in /project (unsaved-work): rm notes # $(touch ~/made) ‹b›\n1\ntold\n120\n";
    assert_eq!(printed, wanted);
}

#[test]
fn the_agent_learns_of_a_decision_once_with_its_next_command() {
    let printed = transcript(
        "verisim --task t exec -c 'rm notes' 2> /dev/null; verisim approve $(last) > /dev/null
        v --task other exec -c true; v --task t exec -c true; v --task t exec -c true",
    );
    let told = "verisim: decided: The user has approved and committed change ID: rm notes";
    assert_eq!(printed, format!("[0]\n{told}\n[0]\n[0]\n"));
}

#[test]
fn a_grant_for_the_user_holds_in_every_workspace_until_it_is_revoked() {
    let printed = transcript(
        "(cd; verisim allow --user a.test; verisim allow --registries | grep -c pypi.org)
        tried() { verisim --json exec --dry-run -c \"curl -s $1\" | grep -o '\"decision\":\"[a-z_]*'; }
        tried http://a.test; tried https://pypi.org; verisim allow --revoke --registries; tried https://pypi.org",
    );
    let wanted = "a.test is allowed for all workspaces\n1\n\"decision\":\"dry_run\n\"decision\":\"dry_run\n\
                  a.test is allowed for all workspaces\n\"decision\":\"refused\n";
    assert_eq!(printed, wanted);
}

#[test]
fn a_host_is_granted_for_reading_and_no_push_that_was_not_refused() {
    let printed = transcript("verisim allow --read-only a.test; v allow --push 0123");
    assert!(
        printed.starts_with("a.test is readable for this task\n"),
        "{printed}"
    );
    assert!(
        printed.contains("no push \"0123\" was refused"),
        "{printed}"
    );
}

#[test]
fn a_diff_counts_no_source_away_and_has_nothing_that_was_rewound() {
    let printed = transcript(
        r#"git init -q; mkdir -p src/build; for n in {1..30}; do echo $n > src/build/$n.rs; done; echo MIT > LICENSE
        echo node_modules > .gitignore; git add -A; git -c user.name=t -c user.email=t commit -qm start
        verisim mark start > /dev/null
        verisim --task day exec -c 'sed -i s/^/pub/ src/build/*; mkdir node_modules; mv LICENSE node_modules'
        verisim --task day diff | grep -c '^+pub\|^rename from LICENSE'
        verisim diff > /dev/full 2> /dev/null; echo $?
        verisim rewind start > /dev/null; verisim --task day diff | wc -c"#,
    );
    assert_eq!(printed, "31\n125\n0\n");
}
