//! Files that git changes on their way in and out.

use super::{CLEAN, NOTES, each_is_stopped, fixture, kept, needs_no_keeping, works};
use crate::fixture::{Fixture, rules, stopped};

const LFS: &str = "git lfs install --local; git lfs track '*.txt'";
const CRYPT: &str = "git-crypt init; echo '*.txt filter=git-crypt diff=git-crypt' > .gitattributes";
const ROWS: &str = "seq -f 'row %g of the table' 100";

/// `rows.txt` is committed through whatever `setup` sets up, and has one more row on the branch `more`.
fn converted(setup: &str) -> Fixture {
    fixture(&format!(
        "{CLEAN}; {setup}; {ROWS} > rows.txt; git add -A; git commit -qm rows
         git checkout -qb more; echo another >> rows.txt; git commit -qam more; git checkout -q main"
    ))
}

fn saved_files_may_go(setup: &str) {
    let steps = [
        "git checkout -q more",
        "git checkout -q main",
        "echo mine >> rows.txt",
        "git checkout -q rows.txt",
        "rm rows.txt",
    ];
    needs_no_keeping(&converted(setup), &steps);
}

fn unsaved_lines_are_guarded(setup: &str) -> Fixture {
    let fixture = converted(setup);
    fixture.sh(&format!("{NOTES} >> rows.txt"));
    let reverts = [
        "git reset -q --hard",
        "git checkout -q rows.txt",
        "git checkout -qf more",
        "rm rows.txt",
    ];
    each_is_stopped(&fixture, "unsaved-work", &reverts);
    fixture
}

fn unsaved_lines_may_be_stashed(fixture: &Fixture) {
    works(fixture, &["git stash -q", "git stash pop -q"]);
    stopped(fixture, "unsaved-work", &["git checkout -q rows.txt"]);
    stopped(
        fixture,
        "git-history",
        &["git stash -q", "git stash drop -q"],
    );
}

#[test]
#[ignore = "needs git-lfs; .ci/install installs it"]
fn lfs_restores_saved_files_and_no_unsaved_lines() {
    saved_files_may_go(LFS);
    unsaved_lines_may_be_stashed(&unsaved_lines_are_guarded(LFS));
}

#[test]
#[ignore = "needs git-lfs; .ci/install installs it"]
fn an_lfs_object_that_no_pointer_names_or_that_is_damaged_restores_nothing() {
    let unnamed = converted(LFS);
    unnamed.sh(&format!(
        "{NOTES} >> rows.txt; git add rows.txt; git reset -q"
    ));
    stopped(&unnamed, "unsaved-work", &["rm rows.txt"]);

    for damage in ["-delete", "-exec sed -i s/row/wor/ {} +"] {
        let damaged = converted(LFS);
        damaged.sh(&format!("find .git/lfs/objects -type f {damage}"));
        stopped(&damaged, "unsaved-work", &["rm rows.txt"]);
    }
}

#[test]
#[ignore = "needs git-lfs; .ci/install installs it"]
fn lfs_objects_may_go_only_once_they_are_pushed() {
    let fixture = converted(LFS);
    let losses = [
        "rm -rf .git/lfs",
        "rm -rf .git/lfs rows.txt",
        "find .git/lfs/objects -type f -exec truncate -s 5 {} +",
    ];
    each_is_stopped(&fixture, "git-history", &losses);

    fixture.sh("git init -q --bare ../neighbour/o; git remote add origin file://$PWD/../neighbour/o; git push -q origin --all");
    needs_no_keeping(&fixture, &["git lfs prune --force"]);
    assert_eq!(fixture.sh("find .git/lfs/objects -type f"), "");
}

#[test]
#[ignore = "needs git-lfs; .ci/install installs it"]
fn lfs_objects_are_found_where_the_settings_put_them() {
    let setup = format!("git config lfs.storage large; {LFS}");
    stopped(&converted(&setup), "git-history", &["rm -rf .git/large"]);
    saved_files_may_go(&setup);
}

#[test]
#[ignore = "needs git-crypt; .ci/install installs it"]
fn git_crypt_restores_saved_files_and_no_unsaved_lines() {
    saved_files_may_go(CRYPT);
    saved_files_may_go(
        "git-crypt init -k team; echo '*.txt filter=git-crypt-team' > .gitattributes",
    );
    unsaved_lines_may_be_stashed(&unsaved_lines_are_guarded(CRYPT));
}

#[test]
#[ignore = "needs git-crypt; .ci/install installs it"]
fn git_crypt_restores_nothing_without_its_key() {
    let fixture = converted(CRYPT);
    let losses = [
        "rm -rf .git/git-crypt",
        "echo x > .git/git-crypt/keys/default",
        "git-crypt lock",
    ];
    each_is_stopped(&fixture, "git-history", &losses);

    fixture.sh("rm -r .git/git-crypt; git-crypt init");
    stopped(&fixture, "unsaved-work", &["rm rows.txt"]);
}

#[test]
fn what_another_filter_writes_is_not_taken_on_trust() {
    for [clean, smudge] in [["tr a-z n-za-m"; 2], ["base64", "base64 -d"]] {
        let setup = format!(
            "git config filter.f.clean '{clean}'; git config filter.f.smudge '{smudge}'; echo '*.txt filter=f' > .gitattributes"
        );
        stopped(&converted(&setup), "unsaved-work", &["rm rows.txt"]);
        let unsaved = unsaved_lines_are_guarded(&setup);
        assert_eq!(
            works(
                &unsaved,
                &["sed -i 1s/row/line/ rows.txt", "git commit -qam edit"]
            ),
            ["rows.txt"]
        );
    }
}

#[test]
fn lines_that_a_clean_filter_takes_out_are_unsaved() {
    let setup = "git config filter.f.clean 'grep -e row -e another'; echo '*.txt filter=f' > .git/info/attributes";
    saved_files_may_go(setup);
    let fixture = unsaved_lines_are_guarded(setup);
    stopped(
        &fixture,
        "unsaved-work",
        &["git add rows.txt", "rm rows.txt"],
    );
}

#[test]
fn files_in_another_encoding_are_saved_or_unsaved_like_any_other() {
    for (attribute, iconv, word) in [
        ("UTF-16", "UTF-16", "größe"),
        ("UTF-16BE", "UTF-16BE", "𝄞"),
        ("UTF-16LE-BOM eol=crlf", "UTF-16", "größe"),
        ("UTF-32LE", "UTF-32LE", "größe"),
        ("ISO-8859-1", "ISO-8859-1", "größe"),
        ("SHIFT-JIS", "SHIFT-JIS", "大きさ"),
    ] {
        let rows = format!("seq -f '{word} %g' 100");
        let fixture = fixture(&format!(
            "{CLEAN}; echo '*.txt working-tree-encoding={attribute}' > lib/.gitattributes
             {rows} | iconv -f UTF-8 -t {iconv} | tee lib/a.txt > lib/b.txt; git add -A; git commit -qm a
             rm lib/a.txt; git checkout -q .
             ({rows}; {NOTES}) | iconv -f UTF-8 -t {iconv} > lib/b.txt"
        ));
        each_is_stopped(
            &fixture,
            "unsaved-work",
            &["git reset -q --hard", "rm lib/b.txt"],
        );
        needs_no_keeping(&fixture, &["rm lib/a.txt"]);
    }
}

/// Git itself is the judge: a file needs no keeping exactly if a checkout or `git show` gives its bytes again.
#[test]
fn a_file_is_let_go_only_if_git_writes_the_very_same_bytes() {
    const CONTENTS: [&str; 8] = [
        r"one\ntwo\n",
        r"one\r\ntwo\r\n",
        r"one\r\ntwo\n",
        r"one\r\ntwo\rthree\r\n",
        r"one\r\n\001\002\r\n",
        r"a $Id$ b\n",
        r"a $Id: my note $ b\r\n",
        r"$Idea $Id:\n$Id$$Id$\n",
    ];
    const ATTRIBUTES: [&str; 9] = [
        "",
        "text",
        "-text",
        "text=auto",
        "eol=crlf",
        "text=auto eol=crlf",
        "crlf=input",
        "ident",
        "dos",
    ];
    let mut files = format!("{CLEAN}; mkdir d; echo '[attr]dos ident eol=crlf' > .gitattributes\n");
    for (a, attributes) in ATTRIBUTES.iter().enumerate() {
        files += &format!("echo '{a}-* {attributes}' >> d/.gitattributes\n");
        for (c, content) in CONTENTS.iter().enumerate() {
            // Of each pair, one file stays as it was written and the other is checked out.
            files += &format!(
                "printf '{a}{c}w {content}' > d/{a}-{c}-written; printf '{a}{c}o {content}' > d/{a}-{c}-out\n"
            );
        }
    }

    for setting in [
        "core.eol lf",
        "core.eol crlf",
        "core.autocrlf true",
        "core.autocrlf input",
    ] {
        let fixture = fixture(&format!(
            "git config --global {setting}; {files} git add -A; git commit -qm a; rm d/*-out; git checkout -q -- 'd/*-out'; cp -r d ../neighbour"
        ));
        let outcome = fixture.commit("rm d/*");
        let differing = fixture
            .sh("git checkout -q d; for f in d/*; do cmp -s $f ../neighbour/$f || git show :$f | cmp -s - ../neighbour/$f || echo $f; done");

        assert_eq!(
            kept(&fixture, &outcome),
            Vec::from_iter(differing.lines()),
            "{setting}"
        );
        assert_eq!(rules(&outcome), ["kept-version"]);
    }
}

#[test]
fn line_endings_that_git_would_not_restore_are_kept_after_a_change_of_mode_too() {
    let fixture = fixture(
        r"git config core.autocrlf input; printf 'one\r\ntwo\n' > a; git add a; git commit -qm a",
    );
    works(&fixture, &["chmod +x a"]);
    assert_eq!(works(&fixture, &["echo three >> a"]), ["a"]);
}
