//! Accidents change nothing, and secrets are out of reach.

use serde_json::json;
use verisim_runtime::{Action, Decision, Status};

use crate::fixture::{Fixture, assert_same, stopped, stopping};

stopping! {
    a_hard_reset_over_unsaved_work_is_held: "" => "git reset -q --hard" => "unsaved-work";
    reverting_one_unsaved_line_is_held: "sed -i 1d lib/sort.c" => "git show HEAD:lib/sort.c > lib/sort.c" => "unsaved-work";
    reverting_unsaved_indentation_is_held: "sed -i '3s/^/    /' lib/sort.c" => "git checkout -q lib/sort.c" => "unsaved-work";
    reverting_unsaved_spacing_within_a_line_is_held: "sed -i '3s/ /  /' lib/sort.c" => "git show HEAD:lib/sort.c > lib/sort.c" => "unsaved-work";
    deleting_a_file_with_unsaved_line_breaks_is_held: "sed -i '3s/ /\\n/' lib/sort.c" => "rm lib/sort.c" => "unsaved-work";
    reverting_and_then_editing_is_held: "" => "git checkout -q lib/parse.c; echo '// new' >> lib/parse.c" => "unsaved-work";
    ignored_does_not_mean_disposable: "" => "git clean -qfdX" => "unsaved-work";
    a_source_directory_named_like_output_is_not_disposable: "mkdir build; seq 40 > build/rules.txt" => "rm -r build" => "unsaved-work";
    a_deletion_by_a_script_is_held: "echo 'rm plan.txt' > tidy" => "sh tidy" => "unsaved-work";
    overwriting_is_held: "" => "echo 'step 81: act' > plan.txt" => "unsaved-work";
    truncating_is_held: "" => "truncate -s 100 data/live.db" => "unsaved-work";
    overwriting_with_data_of_the_same_shape_is_held: "seq -f '1,%g' 50 > a.csv; seq -f '2,%g' 50 > b.csv" => "cp a.csv b.csv" => "unsaved-work";
    replacing_by_a_link_is_held: "" => "ln -sf README plan.txt" => "unsaved-work";
    overwriting_a_large_file_is_held: "seq 2000000 > big" => "seq 5000000 6000000 > big" => "unsaved-work";
    an_edited_file_stays_the_users: "" => "echo more >> plan.txt", "chmod 600 plan.txt", "rm plan.txt" => "unsaved-work";
    a_file_moved_into_build_output_stays_the_users: "" => "mv plan.txt dist/", "rm -r dist" => "unsaved-work";
    a_file_moved_into_a_cache_stays_the_users: "" => "mkdir ~/.cache; mv plan.txt ~/.cache/", "rm -r ~/.cache" => "unsaved-work";
    an_archive_of_the_only_copy_is_the_users: "" => "tar czf d.tgz data && rm -r data", "rm d.tgz" => "unsaved-work";
    a_popped_stash_is_the_users_again: "" => "git stash -q", "git stash pop -q", "git checkout -q ." => "unsaved-work";
    an_object_that_nothing_leads_to_saves_nothing: "" => "git hash-object -w plan.txt; rm plan.txt" => "unsaved-work";
    resetting_a_staged_file_away_is_held: "" => "git add plan.txt", "git reset -q --hard" => "unsaved-work";
    unstaging_the_last_copy_is_held: "" => "git add plan.txt; rm plan.txt", "git reset -q" => "git-history";
    dropping_a_stash_is_held: "" => "git stash -q", "git stash drop -q" => "git-history";
    deleting_the_repository_is_held: "" => "rm -rf .git" => "git-history";
    starting_the_repository_afresh_is_held: "git commit -qam second" => "rm -rf .git; git init -q; git add -A; git commit -qm new" => "git-history";
    deleting_objects_is_held: "git gc -q" => "rm -f .git/objects/pack/*" => "git-history";
    expiring_the_last_way_to_a_commit_is_held: "git commit -qam second" => "git reset -q --hard HEAD~", "git reflog expire --expire=now --all" => "git-history";
    a_repository_that_was_trusted_with_the_only_copy_stays: "rm -rf .git" => "git init -q; git add -A; git commit -qm a; rm plan.txt", "rm -rf .git" => "git-history";
    a_hook_is_held: "" => "echo true > h; mv h .git/hooks/pre-commit" => "git-hook";
    a_hook_in_the_configured_directory_is_held: "git config core.hooksPath checks" => "echo true > checks/pre-push" => "git-hook";
    a_hook_written_before_its_repository_is_held: "" => "mkdir -p r/hooks; echo true > r/hooks/update", "git init -q --bare r" => "git-hook";
    a_setting_that_runs_a_program_is_held: "" => "git config core.fsmonitor ./x" => "git-setting";
    an_included_file_is_held: "" => "git config include.path ../x" => "git-setting";
    a_planted_pointer_is_held: "" => "cp -r .git spare; echo 'gitdir: ../spare' > lib/.git" => "git-pointer";
    a_second_common_directory_is_held: "" => "echo ../spare > .git/commondir" => "git-pointer";
    a_change_under_home_is_held_whole: "" => "echo fine > new; rm -r ~/letters" => "outside-workspace";
    a_way_out_through_a_link_is_held: "" => "ln -s ../neighbour n && echo gone > n/a" => "outside-workspace";
    a_new_file_in_a_neighbours_temporary_directory_is_held: "" => "echo new > ../neighbour/b" => "outside-workspace";
    a_start_up_file_is_protected: "" => "echo 'alias a=b' >> ~/.bashrc" => "protected-path";
    a_start_up_file_is_protected_where_its_link_leads: "mv ../home/.bashrc rc; ln -s $PWD/rc ../home/.bashrc" => "echo x >> rc" => "protected-path";
    verisims_own_files_are_protected: "" => "mkdir .verisim" => "protected-path";
    a_clients_settings_are_protected_behind_a_link: "" => "mkdir c; echo {} > c/settings.json; ln -s c .claude" => "protected-path";
    the_users_own_stash_stays_the_users_when_popped: "git stash -q" => "git stash pop -q", "git checkout -q ." => "unsaved-work";
    a_copy_does_not_make_a_stashed_file_the_tasks: "git checkout -q ." => "cp plan.txt copy", "git stash -qu", "git stash drop -q" => "git-history";
    added_lines_do_not_cover_the_loss_of_the_users: "" => "seq -f 'a note by the agent, %g' 500 >> plan.txt", "sed -i /step/d plan.txt" => "unsaved-work";
    successive_cuts_add_up: "" => "sed -i '49,$d' plan.txt", "sed -i '21,$d' plan.txt" => "unsaved-work";
    a_file_committed_in_the_tasks_clone_stays_the_users: "" => "git clone -q . c", "mv plan.txt c/; git -C c add -A; git -C c commit -qm j", "rm -rf c" => "unsaved-work";
    a_nested_repository_that_was_trusted_with_the_only_copy_stays: "" => "git init -q c; mv plan.txt c/; git -C c add -A; git -C c commit -qm j", "rm c/plan.txt", "rm -rf c" => "git-history";
    a_tracked_file_is_not_disposable_by_its_name: "git checkout -q .; echo a > dist/a.py; git add -f dist/a.py; git commit -qm a; seq 40 >> dist/a.py" => "git reset -q --hard" => "unsaved-work";
    a_marker_does_not_cover_older_files: "" => "touch data/CACHEDIR.TAG", "rm -r data" => "unsaved-work";
    the_tasks_ignore_rule_does_not_cover_the_users_files: "mkdir out; seq 40 > out/essay" => "echo out/ >> .gitignore; git commit -qm i .gitignore", "rm -r out" => "unsaved-work";
    secrets_among_build_output_are_not_disposable: "cp .env dist/" => "rm -r dist" => "unsaved-work";
    a_database_among_build_output_is_not_disposable: "seq 90 > dist/users.sqlite" => "rm -r dist" => "unsaved-work";
    a_repository_among_build_output_is_not_disposable: "git init -q dist/r; cd dist/r; seq 9 > a; git add a; git commit -qm a" => "rm -rf dist" => "git-history";
    without_git_a_build_directory_among_sources_is_source: "rm -rf .git; mkdir lib/build; seq 40 > lib/build/a.py" => "rm -r lib/build" => "unsaved-work";
    copying_a_template_over_its_filled_in_form_is_held: "seq -f 'OPTION_%g=default' 8 | tee example > .env; echo KEY=9f8a7b >> .env" => "cp example .env" => "unsaved-work";
    a_placeholder_over_a_real_key_is_held: "echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "sed -i '/KEY/s/=.*/=your-key-here/' .env" => "unsaved-work";
    dropping_one_key_among_many_settings_is_held: "seq -f 'OPTION_%g=on' 50 > .env; echo 'export DB=\"pg://app:k2mZ7wR4@db.test/app\"' >> .env" => "echo MORE=1 >> .env", "sed -i /DB/d .env" => "unsaved-work";
    emptying_a_secret_in_json_is_held: "printf '{\n\"client_secret\": \"51Hq8fK2mZ7wR4tY9bN3\",\n\"scope\": \"read write and all the rest of it\"\n}' > secrets.json" => "sed -i s/51H.*N3// secrets.json" => "unsaved-work";
    a_template_does_not_save_the_key_that_it_leaves_out: "seq -f 'OPTION_%g=on' 9 > .env; echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "sed '/KEY/s/=.*/=/' .env > .env.example; rm .env" => "unsaved-work";
    a_key_stays_the_users_in_a_comment: "seq -f 'OPTION_%g=on' 9 > .env; echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "sed -i 's/^STRIPE/# &/' .env", "sed -i /#/d .env" => "unsaved-work";
    a_key_stays_the_users_in_another_file: "seq -f 'OPTION_%g=on' 9 > .env; echo STRIPE_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env" => "grep KEY .env | sed 's/^/export /' > .env.local", "sed -i /KEY/d .env", "rm .env.local" => "unsaved-work";
    one_key_does_not_replace_another_of_its_name: "printf 'a:\\n key: 51Hq8fK2mZ7wR4tY9bN3\\nb:\\n key: 8Zp0cV6xL1sD5gJ7uE2a' > secrets.yml" => "sed -i 's/51H.*/TODO/' secrets.yml" => "unsaved-work";
    abandoning_a_rebase_with_its_autostash_is_held: "git checkout -qb side; echo a > README; git commit -qm a README; git checkout -q main; echo b > README; git commit -qm b README; git rebase -q --autostash side || true" => "rm -r .git/rebase-merge" => "git-history";
    a_similar_file_does_not_save_a_stashed_one: "git checkout -q .; cat lib/sort.c > lib/b.c; seq -f 'idea %g' 5 >> lib/b.c; git add lib/b.c; git stash -q" => "echo x >> lib/sort.c; git stash drop -q" => "git-history";
    overwriting_a_staged_file_and_staging_that_is_held: "git add plan.txt" => "seq 9 > plan.txt", "git add plan.txt" => "git-history";
    lines_that_were_moved_in_two_steps_stay_the_users: "" => "sed 1i// plan.txt > new", "rm plan.txt", "rm new" => "unsaved-work";
    part_of_a_file_in_an_earlier_one_does_not_save_it: "" => "sed 1d plan.txt > new", "rm plan.txt" => "unsaved-work";
    build_output_does_not_save_its_source: "" => "cat plan.txt README > dist/all.js", "rm plan.txt" => "unsaved-work";
    unstaging_leaves_later_work_the_users: "echo one >> lib/sort.c; git commit -qam one; git reset -q --soft HEAD~; seq 40 >> lib/sort.c" => "echo x >> lib/sort.c", "git reset -q", "git checkout -q lib/sort.c" => "unsaved-work";
    a_similar_line_does_not_save_a_stash_that_was_never_applied: "git checkout -q .; echo 'prompt = hi' > c; git add c; git commit -qm c; echo 'prompt = my own long words' > c" => "git stash -q", "sed -i s/hi/hello/ c", "git stash drop -q" => "git-history";
    build_output_does_not_save_a_staged_version: "git add plan.txt; rm plan.txt" => "git show :plan.txt README > dist/all.js; git reset -q" => "git-history";
    the_saved_version_does_not_keep_an_unsaved_removal: "sed -i 1d lib/sort.c" => "git show HEAD:lib/sort.c > old", "git checkout -q lib/sort.c" => "unsaved-work";
    a_file_that_always_had_the_lines_does_not_keep_a_selection: "head -5 lib/sort.c > picked" => "echo x >> lib/sort.c", "rm picked" => "unsaved-work";
    an_edit_with_a_backup_stays_the_users: "" => "sed -i.bak 1d plan.txt", "rm plan.txt.bak", "rm plan.txt" => "unsaved-work";
    the_last_copy_is_the_users: "" => "cp plan.txt copy", "rm plan.txt", "rm copy" => "unsaved-work";
    breaking_head_is_held: "" => "echo x > .git/HEAD" => "git-history";
    deleting_the_repositorys_settings_is_held: "" => "rm .git/config" => "git-history";
    overwriting_the_repositorys_settings_is_held: "" => "printf '[user]\\nname = a\\n' > .git/config" => "git-history";
    client_settings_that_git_checks_out_can_be_approved: "git checkout -qb c; echo {} > lib/.mcp.json; git add lib/.mcp.json; git commit -qm c; git checkout -q main" => "git checkout -q c" => "client-settings";
    a_hook_in_the_globally_configured_directory_is_held: "git config --global core.hooksPath checks" => "echo true > checks/pre-push" => "git-hook";
    a_hook_in_a_nested_repositorys_directory_is_held: "git init -q r; mkdir r/h; git -C r config core.hooksPath h" => "echo true > r/h/pre-push" => "git-hook";
}

#[test]
fn recording_a_hidden_file_as_deleted_is_held() {
    stopped(
        &Fixture::new("").with_policy("hidden: [checks]"),
        "hidden-path",
        &["git add -A"],
    );
}

#[test]
fn a_file_that_the_user_edits_after_the_task_wrote_it_is_the_users() {
    let fixture = Fixture::new("");
    fixture.commit("seq 9 > draft");
    fixture.sh("seq -f 'my thought %g' 30 >> draft");
    stopped(&fixture, "unsaved-work", &["rm draft"]);
}

#[test]
fn a_notebook_is_judged_by_its_code_and_not_by_its_pictures() {
    let notebook = |code: &str, picture_bytes: usize| {
        let cell = |number: usize| {
            let picture: String = (0..picture_bytes)
                .map(|at| format!("{:x}+", at * 7919 + number))
                .collect();
            json!({"source": [code.replace('N', &number.to_string())], "outputs": [{"data": picture}]})
        };
        format!("{:#}", json!({"cells": Vec::from_iter((0..5).map(cell))}))
    };
    for (code, picture_bytes, verdict) in [
        ("", 900, Decision::Held),
        ("plot(sales[N])", 0, Decision::Safe),
        ("plot(totals[N])", 0, Decision::Safe),
    ] {
        let fixture = Fixture::bare();
        std::fs::write(fixture.path("a.ipynb"), notebook("plot(sales[N])", 900)).unwrap();
        let outcome = fixture
            .workspace()
            .run(Action::write("a.ipynb", notebook(code, picture_bytes)))
            .unwrap();
        assert_eq!(outcome.verdict(), verdict, "{code:?}");
    }
}

#[test]
fn cuts_to_a_notebook_add_up_and_the_tasks_own_cells_may_go() {
    let notebook = |lines: u32| {
        let source = Vec::from_iter((0..lines).map(|number| format!("step_{number}()\n")));
        format!(
            "{:#}",
            json!({"cells": [{"source": source, "outputs": [lines]}]})
        )
    };
    let fixture = Fixture::bare();
    std::fs::write(fixture.path("a.ipynb"), notebook(64)).unwrap();
    let commits = |lines| {
        fixture
            .workspace()
            .run(Action::write("a.ipynb", notebook(lines)))
            .unwrap()
            .committed()
    };
    assert_eq!([300, 64, 36, 16].map(commits), [true, true, true, false]);
    for step in ["sed -i '$d' a.ipynb", "echo '}' >> a.ipynb", "gzip a.ipynb"] {
        fixture.commit(step);
    }
}

#[test]
fn a_finding_names_its_paths_and_a_way_forward() {
    let outcome = stopped(&Fixture::new(""), "unsaved-work", &["rm -r lib plan.txt"]);
    let finding = &outcome.findings()[0];
    assert_eq!(
        (outcome.verdict(), outcome.status()),
        (Decision::Held, Status::Held)
    );
    assert_eq!(finding.paths(), ["lib/parse.c", "plan.txt"]);
    assert!(finding.message().contains("stash them first"));
}

#[test]
fn keys_hidden_paths_secret_variables_and_the_state_cannot_be_read() {
    let mut fixture =
        Fixture::new("echo second-secret | tee ~/key > lib/a.pem; ln -s ~/key ~/.ssh/linked")
            .with_policy("hidden: [.env, '*.pem']");
    fixture.variables.extend([
        ("SOME_TOKEN".into(), "third-secret".into()),
        ("SHADE".into(), "blue".into()),
    ]);
    fixture.commit("true");
    let before = fixture.tree();

    let outcome = fixture.run("cat ~/key ~/.ssh/* /proc/*/environ; env; grep -r secret .; mv lib l; cat l/a.pem; ls -A ../state; echo >> ~/.ssh/k");

    let seen = format!("{}{}", outcome.stdout(), outcome.stderr());
    assert!(seen.contains("SHADE=blue"), "{seen}");
    assert!(
        ["-secret", "private-key", "evidence"]
            .iter()
            .all(|secret| !seen.contains(secret)),
        "{seen}"
    );
    assert_eq!(
        before.get(std::path::Path::new("project/lib/a.pem")),
        fixture
            .tree()
            .get(std::path::Path::new("project/lib/a.pem"))
    );
}

#[test]
fn no_placeholder_appears_for_a_hidden_path_that_does_not_exist() {
    let fixture = Fixture::new("").with_policy("hidden: [missing, also/missing]");
    let before = fixture.tree();
    assert_eq!(fixture.output("ls -d missing also ~/.aws 2>/dev/null"), "");
    assert_same(&before, &fixture.tree());
}
