//! A real secret is not committed, or put into a tracked file, without a hold.

use crate::fixture::{Fixture, TOKEN, stopped};

const KEYS: &str = "echo 'PAY_TOKEN=§' > .env; echo 'PAY_TOKEN=' > .env.example; git add .env.example; git commit -qm example";

#[test]
fn a_secret_of_the_users_is_held_on_its_way_into_git() {
    let pasted = format!("echo 'send(\"{TOKEN}\");' >> lib/sort.c");
    let vendors = format!(
        "echo 'ghp_{}abcd' >> README",
        TOKEN.chars().rev().collect::<String>()
    );
    let ways: [&[&str]; 8] = [
        &["git add -f .env; git commit -qm keys; git gc -q"],
        &["git commit -q --allow-empty -F .env"],
        &["cp .env .env.example"],
        &[&pasted],
        &[&vendors],
        &["git add -f .env", "git commit -qm keys"],
        &[
            "cp .env notes; git add notes; git commit -qm notes; git rm -q notes; git commit -qm gone",
        ],
        &[
            "git checkout -qb side; cut -d= -f2 .env > checks/data; git add checks; git commit -qm data",
        ],
    ];
    for steps in ways {
        let held = stopped(&Fixture::with_token(KEYS), "secret-in-git", steps);
        assert!(!format!("{:?}", held.findings()).contains(TOKEN));
    }
}

#[test]
fn the_users_own_untracked_secret_is_not_swept_into_a_commit() {
    let fixture = Fixture::with_token("echo 'api_key = \"§\"' > lib/deploy.py");
    let held = stopped(
        &fixture,
        "secret-in-git",
        &["git add -A; git commit -qm all"],
    );
    assert_eq!(held.findings()[0].paths(), ["lib/deploy.py"]);

    fixture.workspace().approve(held.id()).unwrap();

    fixture.commit("echo 'retries = 3' >> lib/deploy.py; git commit -qam retries");
    fixture.commit("git mv lib/deploy.py lib/ship.py; git commit -qm rename");
    fixture.commit("git checkout -q HEAD~2; git checkout -q main");
}

#[test]
fn ignored_copies_placeholders_and_the_agents_own_values_commit() {
    let fixture = Fixture::with_token(KEYS);
    for script in [
        "cp .env data/copy",
        "sed 's/=.*/=your-token/' .env > .env.example; git commit -qam example",
        "echo 'SESSION_SECRET=8f14e45fceea167a5a36dedd4bea2543' > dev.env; git add dev.env; git commit -qm dev",
        "cat dev.env >> README; git commit -qam readme",
        "git stash -qa; git stash pop -q",
    ] {
        fixture.commit(script);
    }
}

#[test]
fn what_others_have_committed_can_be_fetched_and_cloned() {
    let fixture = Fixture::with_token(
        "git commit -qam work; git clone -q . ../neighbour/up; git remote add origin ../neighbour/up; cd ../neighbour/up
         echo 'ghp_§abcd' >> README; git commit -qam token",
    );
    fixture.commit("echo 1 > mine; git add mine; git commit -qm mine; git pull -q --no-rebase --no-edit origin main");
    fixture.commit("git clone -q ../neighbour/up copy");
}
