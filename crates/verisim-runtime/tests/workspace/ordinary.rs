//! Ordinary work passes untouched.

use crate::fixture::{Fixture, passing};

passing! {
    editing_unsaved_work_is_safe: "" => "sed -i 's/draft_3;/draft_3 = 1;/' lib/parse.c", "echo 'one more' >> plan.txt";
    renaming_a_word_throughout_is_an_edit: "" => "sed -i s/step/stage/ plan.txt; sed -i s/draft/idea/ lib/parse.c";
    reformatting_is_an_edit: "" => "fmt -w 200 plan.txt > new && mv new plan.txt", "sed -i 's/^/    /' lib/parse.c";
    a_file_with_unsaved_indentation_may_be_edited_and_stashed: "sed -i '3s/^/  /' lib/sort.c" => "sed -i 's/^ */\\t/' lib/sort.c", "sed -i 9d lib/sort.c", "git stash -q", "git stash pop -q";
    blank_lines_and_trailing_space_are_no_unsaved_work: "sed -i '3s/$/  \\n/' lib/sort.c" => "git checkout -q lib/sort.c";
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
    rebasing_and_deleting_a_branch_are_safe: "git checkout -q ." => "git checkout -qb side; echo a > a; git add a; git commit -qm a", "git rebase -qf main; git checkout -q main; git branch -qD side";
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
    a_conflicting_merge_may_be_aborted: "git stash -qu; git checkout -qb t; sed -i 3s/int/long/ lib/sort.c; git commit -qam a; git checkout -q main; sed -i 3s/int/char/ lib/sort.c; git commit -qam b; git stash clear" => "git merge t > /dev/null || true", "git merge --abort";
    a_conflicting_rebase_may_be_aborted: "git stash -qu; git checkout -qb t; sed -i 3s/int/long/ lib/sort.c; git commit -qam a; git checkout -q main; sed -i 3s/int/char/ lib/sort.c; git commit -qam b; git stash clear" => "git rebase t > /dev/null 2>&1 || true", "git rebase --abort";
    a_conflict_may_be_resolved_by_hand: "git stash -qu; git checkout -qb t; sed -i 3s/int/long/ lib/sort.c; git commit -qam a; git checkout -q main; sed -i 3s/int/char/ lib/sort.c; git commit -qam b; git stash clear" => "git merge t > /dev/null || true", "sed -i '/^<<<</,/^>>>>/d' lib/sort.c", "git commit -qam r";
    the_users_conflict_may_be_resolved_to_one_side: "git stash -qu; git checkout -qb t; sed -i 3s/int/long/ lib/sort.c; git commit -qam a; git checkout -q main; sed -i 3s/int/char/ lib/sort.c; git commit -qam b; git stash clear; git merge t > /dev/null || true" => "git checkout -q --theirs lib/sort.c; git commit -qam r";
    the_tasks_edit_stays_its_own_when_staged: "git checkout -q .; rm plan.txt" => "echo x >> README", "git add README", "git reset -q --hard";
    the_tasks_work_stays_its_own_through_a_stash: "git checkout -q .; rm plan.txt" => "echo x >> README; seq 9 > n", "git stash -qu", "git stash pop -q", "git checkout -q .; rm n";
    the_tasks_repository_stays_its_own_through_checkouts: "" => "git init -qb a p; (cd p; seq 9 > f; git add f; git commit -qm a; git checkout -qb b; seq 19 > f; git commit -qam b)", "git -C p checkout -q a", "git -C p checkout -q b", "rm -rf p";
    the_tasks_clone_stays_its_own_through_checkouts: "git commit -qam second" => "git clone -q . c", "git -C c checkout -q HEAD~", "git -C c checkout -q main", "rm -rf c";
    lines_may_be_rewritten_again_and_again: "" => "sed -i s/step/stage/ plan.txt", "fmt -w 200 plan.txt > new && mv new plan.txt", "sed -i 1d plan.txt", "sed -i s/think/mull/g plan.txt";
    giving_a_key_another_value_is_an_edit: "" => "sed -i 's/^API=.*/API=sqlite:dev.db/' .env";
    a_key_may_be_renamed_rotated_and_commented_out: "echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "sed -i s/STRIPE/PAY/ .env", "sed -i s/51H.*/8Zp0cV6xL1sD5gJ7uE2a/ .env", "sed -i 's/^PAY/# &/' .env";
    a_key_may_be_wiped_after_a_backup: "echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "cp .env .env.bak", "sed -i '/KEY/s/=.*/=changeme/' .env";
    the_task_may_remove_its_own_key: "" => "echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env", "sed -i /KEY/d .env";
    local_addresses_and_paths_are_no_credentials: "printf 'DB=pg://app:app@localhost:5432/app\nKEY_FILE=./keys/2026/server.pem\n' >> .env" => "sed -i 's/=[p.].*/=none/' .env";
    a_key_may_move_to_another_file_and_name: "seq -f 'OPTION_%g=on' 9 > .env; echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "sed -n s/STRIPE/PAY/p .env > .env.local; sed -i /KEY/d .env", "gzip -n .env.local";
    an_address_may_be_taken_apart: "echo DB=pg://app:k2mZ7wR4@db.test/app >> .env" => "sed -i 's/^DB=.*/DB=app\\nPASSWORD=k2mZ7wR4/' .env";
    an_autostash_keeps_the_work_through_a_conflict: "git checkout -qb side; echo a > README; git commit -qm a README; git checkout -q main; echo b > README; git commit -qm b README" => "git rebase -q --autostash side >/dev/null 2>&1 || true", "git rebase --abort 2>/dev/null", "git merge -q --autostash side >/dev/null 2>&1 || true", "git commit -qam merged 2>/dev/null";
    a_stash_may_be_popped_onto_a_renamed_file: "git stash -q; git mv lib/parse.c lib/scan.c; git commit -qm rename" => "git stash pop -q";
    lines_may_be_moved_in_two_steps: "" => "tail -60 plan.txt > later", "sed -i '21,$d' plan.txt", "cat plan.txt >> README", "rm plan.txt";
    a_staged_file_may_be_refactored_and_staged_again: "git add plan.txt" => "sed -i 's/step/item/; s/think/mull/; s/over/through/' plan.txt", "git commit -qam work";
    a_staged_file_may_be_moved_and_unstaged: "git add plan.txt" => "mv plan.txt lib/", "echo more >> lib/plan.txt", "git reset -q";
    several_renamings_and_a_new_line_are_an_edit: "" => "sed -i 's/step/item/; s/think/mull/; s/over/through/' plan.txt; echo end >> plan.txt";
    changing_one_value_throughout_is_an_edit: "seq -f 'rate_%g = 1' 40 > rates" => "sed -i 's/= 1$/= 2/' rates";
    reordering_within_a_line_is_an_edit: "seq -s, 99 > list" => "seq -s, 99 -1 1 > list";
    the_backup_of_an_edit_may_go: "" => "sed -i.bak s/parse_1/scan_1/ lib/parse.c", "rm lib/parse.c.bak";
    a_backup_that_was_copied_back_may_go: "" => "mv plan.txt aside", "cp aside plan.txt", "rm aside";
    a_backup_that_was_edited_back_may_go: "" => "mv plan.txt plan.txt.bak", "sed 1d plan.txt.bak > plan.txt", "rm plan.txt.bak";
    a_clone_may_be_removed_with_its_client_settings: "git init -q ../neighbour/lib; cd ../neighbour/lib; mkdir -p .claude/hooks; echo {} | tee .mcp.json > .claude/hooks/a; git add -A; git commit -qm a" => "git clone -q ../neighbour/lib c", "rm -rf c";
    marked_directories_are_disposable: "mkdir -p debug .terraform; seq 9 | tee debug/CMakeCache.txt debug/Makefile > .terraform/a" => "rm -r debug .terraform";
    ignored_output_files_and_blank_files_are_disposable: "printf '*.d\\n*.map\\n' >> .gitignore; seq 9 | tee a.d > a.js.map; echo > blank" => "rm a.d a.js.map blank";
    the_global_ignore_file_counts: "mkdir -p out ../home/.config/git; echo out > ../home/.config/git/ignore; seq 9 > out/a" => "rm -r out";
}

#[test]
fn the_gate_works_without_git() {
    let fixture = Fixture::bare();
    fixture.sh("seq 50 > mine; mkdir build; seq 7 > build/out");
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
