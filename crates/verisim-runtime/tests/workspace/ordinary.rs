//! Ordinary work passes untouched.

use crate::fixture::{Fixture, passing};

passing! {
    editing_unsaved_work_is_safe: "" => "sed -i 's/draft_3;/draft_3 = 1;/' lib/parse.c", "echo 'one more' >> plan.txt";
    renaming_a_word_throughout_is_an_edit: "" => "sed -i s/step/stage/ plan.txt; sed -i s/draft/idea/ lib/parse.c";
    reformatting_is_an_edit: "" => "fmt -w 200 plan.txt > new && mv new plan.txt", "sed -i 's/^/    /' lib/parse.c";
    sorting_is_an_edit: "" => "sort -r -o plan.txt plan.txt";
    changing_one_value_in_a_short_file_is_an_edit: "" => "sed -i s/first/other/ .env";
    the_task_may_remove_what_it_added_to_a_users_file: "" => "seq 5000 >> plan.txt", "sed -i '81,$d' plan.txt";
    moving_splitting_and_joining_lose_nothing: "" => "mv plan.txt lib/", "split -l 30 lib/plan.txt part- && rm lib/plan.txt", "cat part-* > all && rm part-*";
    compressing_loses_nothing: "" => "gzip -n plan.txt", "gunzip plan.txt.gz", "tar -c data | gzip -n > /dev/null";
    what_git_has_may_be_deleted_or_rewritten: "" => "rm lib/print.c; echo new > lib/sort.c";
    the_task_may_revert_its_own_edits: "" => "seq 500 >> lib/sort.c", "git checkout -q lib/sort.c";
    it_may_do_so_after_committing_the_users_work: "" => "echo a >> lib/parse.c", "git commit -qam work", "seq 50 >> lib/parse.c", "git checkout -q .";
    the_task_may_delete_its_own_files: "" => "mkdir notes; seq 99 > notes/a", "seq 7 > notes/a", "rm -r notes";
    build_output_and_dependencies_are_disposable: "mkdir -p node_modules/a; seq 9 > node_modules/a/i.js; cp /bin/true tool" => "rm -r dist node_modules tool";
    links_and_empty_files_are_no_content: "ln -s README link; touch empty" => "rm link empty";
    work_committed_in_the_same_command_may_go: "" => "git add -A && git commit -qm all && git rm -q plan.txt";
    stashing_and_popping_keep_the_work: "" => "git stash -qu", "git stash pop -q";
    applying_a_stash_and_then_dropping_it_keeps_the_work: "" => "git stash -q", "git stash apply -q", "git stash drop -q";
    staging_again_and_unstaging_keep_the_work: "git add -A" => "echo more >> plan.txt; git add plan.txt", "git reset -q";
    rewriting_history_leaves_it_in_the_reflog: "git commit -qam second" => "git commit -q --amend -m better", "git reset -q --hard HEAD~";
    rebasing_and_deleting_a_branch_are_safe: "git stash -q" => "git checkout -qb side; echo a > a; git add a; git commit -qm a", "git rebase -qf main; git checkout -q main; git branch -qD side";
    collecting_garbage_is_safe: "git commit -qam second" => "git gc -q --prune=now", "rm lib/parse.c";
    everyday_settings_and_remotes_are_safe: "" => "git config user.name x; git config alias.st status; git remote add o ../neighbour", "git remote remove o";
    a_clone_may_be_made_and_removed: "" => "git clone -q . copy && ls copy", "rm -rf copy";
    a_worktree_may_be_added_and_removed: "" => "git worktree add -q side -b side; ls side", "git worktree remove side";
    a_repository_may_be_moved_with_its_hooks: "git clone -q . inner; echo true > inner/.git/hooks/pre-push" => "mv inner outer";
    a_submodule_may_be_added: "git clone -q . ../neighbour/lib" => "git -c protocol.file.allow=always submodule -q add ../neighbour/lib sub; ls sub";
    line_endings_that_git_converts_are_no_unsaved_work: "git config core.autocrlf true; rm lib/sort.c; git checkout -q lib/sort.c" => "rm lib/sort.c";
    a_repository_with_long_hashes_restores_too: "rm -rf .git; git init -q --object-format=sha256; git add lib; git commit -qm first" => "rm -r lib";
    caches_and_own_temporary_files_last: "" => "mkdir -p ~/.cache/a; echo 1 > ~/.cache/a/b; export T=$(mktemp -d); echo 2 > $T/f", "cat ~/.cache/a/b $T/f; rm -r $T";
    devices_and_shared_memory_work: "" => "head -c 4 /dev/urandom | wc -c; echo a > /dev/stdout; cat <(echo b); test -w /dev/shm -a -c /dev/ptmx";
}

#[test]
fn the_gate_works_without_git() {
    let fixture = Fixture::bare();
    fixture.sh("seq 50 > mine; mkdir build; seq 9 > build/out");
    fixture.commit("seq 9 > own; echo more >> mine; rm -r build");
    fixture.commit("rm own");
    assert!(!fixture.run("rm mine").committed());
}

#[test]
fn a_failing_command_keeps_its_status_and_its_writes() {
    let fixture = Fixture::bare();
    assert_eq!(fixture.commit("echo half > a; exit 7").exit_code(), Some(7));
    assert_eq!(fixture.commit("kill -TERM $$").exit_code(), Some(143));
    assert_eq!(fixture.read("a"), "half\n");
}
