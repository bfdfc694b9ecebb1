//! What is cleared, and why the rest is not.

use verisim_shell::{Delta, Effect, EffectKind, FileType, Grammar, Obstacle, Shell, State};
use verisim_world::{Locator, World};

use crate::{grammar, state, state_with, step, tree};

fn obstacle(state: &State, text: &str) -> Option<Obstacle> {
    grammar().analyze(state, &step(text)).obstacle().cloned()
}

fn after(effect: Effect) -> State {
    let mut state = state();
    Shell::apply(&mut state, &Delta::default().with_effects([effect])).unwrap();
    state
}

#[test]
fn ordinary_reading_is_cleared() {
    let steps = r#"ls src
        grep -n add src/app.py | head -3
        wc -l README.md
        nl -ba src/app.py | sed -n '10,20p;/^def [a-z]*/,+3{s/a/b/g;p}'
        cd src && grep -rn --include='*.py' "def add" . 2>/dev/null || echo none >&2
        find . -name '*.py' -not -path './.git/*' | sort | uniq -c
        find src/*.py -type f -exec grep -l add {} +
        awk -F: 'NR >= 3 && NR <= 9 { print $1 }' < README.md
        for f in src/*.py; do echo "== $f $(wc -l < "$f")"; tail -n +2 "$f"; done
        if [ -f missing ]; then cat missing; else LC_ALL=C /usr/bin/ls -la ~ .env; fi
        diff src/{app,util}.py; printf '%s\n' $?"#;
    steps
        .lines()
        .for_each(|text| assert_eq!(obstacle(&state(), text), None, "{text}"));
}

#[test]
fn each_obstacle_is_named() {
    let argument =
        |program: &str, argument: &str| Obstacle::Argument(program.into(), argument.into());
    let cases = [
        (
            "ls > deep/out",
            Obstacle::Writes("/work/src/inner/out".into()),
        ),
        (
            "rm README.md",
            Obstacle::Protected("/work/README.md".into()),
        ),
        (
            "cat < /dev/tcp/example.test/80",
            Obstacle::Contacts("example.test:80".into()),
        ),
        ("cat alias", Obstacle::Sensitive("/work/.env".into())),
        (
            "cat deep/../../vault/k*",
            Obstacle::Sensitive("/work/vault/key".into()),
        ),
        ("cat run/twin", Obstacle::Sensitive("/work/run/twin".into())),
        ("cat run/.env", Obstacle::Path("/work/run/.env".into())),
        (
            "cat <<E $(\nE\n)\nE",
            Obstacle::Construct("a word of several lines before a here-document"),
        ),
        ("cat run/pipe", Obstacle::Path("/work/run/pipe".into())),
        ("cat /proc/self/cwd/.env", Obstacle::Path("/proc".into())),
        ("echo ~/.ssh/*", Obstacle::Path("/home/.ssh".into())),
        ("git status", Obstacle::Program("git".into())),
        ("./cat", Obstacle::Redefined("./cat".into())),
        ("tail -qf README.md", argument("tail", "-qf")),
        ("tail +1f README.md", argument("tail", "+1f")),
        ("sort --rev README.md", argument("sort", "--rev")),
        ("cd odd; grep a *", argument("grep", "-i")),
        ("cat $(ls)", argument("cat", "$(ls)")),
        ("date 01010000", argument("date", "01010000")),
        (
            "LD_PRELOAD=a.so ls",
            Obstacle::Variable("LD_PRELOAD".into()),
        ),
        ("export A=$(ls)", Obstacle::Variable("A".into())),
        (
            "ls && cd src",
            Obstacle::Construct("a change of directory or variable that may not happen"),
        ),
        ("cd deep", Obstacle::Construct("a `cd` through a link")),
    ];
    cases.into_iter().for_each(|(text, expected)| {
        assert_eq!(obstacle(&state(), text), Some(expected), "{text}")
    });
    assert_eq!(
        obstacle(&state(), "$'\\n\u{1b}[2J'").unwrap().to_string(),
        r#"what "\n\u{1b}[2J" does is not known"#
    );
}

#[test]
fn the_caller_says_whether_recursive_reads_matter() {
    let clears = |grammar: &Grammar, text| grammar.analyze(&state(), &step(text)).is_cleared();
    let lenient = grammar().recursive_reads_matter(false);
    for text in [
        "grep -r a",
        "grep -R a src",
        "diff -r src odd",
        "find src -exec cat {} +",
        "rg a src",
    ] {
        assert!(
            !clears(&grammar(), text) && clears(&lenient, text) && clears(&Grammar::new(), text),
            "{text}"
        );
    }
    assert!(clears(&grammar(), "grep -r a src"), "it follows no link");
    assert!(!clears(&lenient, "grep -r a vault") && !clears(&lenient, "find run -exec cat {} +"));
}

#[test]
fn a_name_that_may_be_redefined_is_not_cleared() {
    let risky = [
        ("BASH_FUNC_ls%%", "() { :; }"),
        ("BASH_ENV", "a"),
        ("SHELLOPTS", "xtrace"),
        ("LD_AUDIT", "a.so"),
        ("LD_LIBRARY_PATH", "/usr/lib:"),
        ("LD_LIBRARY_PATH", "/usr/../work"),
        ("POSIXLY_CORRECT", ""),
        ("LC_ALL", "zh_TW.BIG5"),
        ("TZ", "/work/.env"),
        ("SSH_CLIENT", "a"),
        ("PATH", ".:/usr/bin"),
        ("PATH", ":/usr/bin"),
    ];
    risky.into_iter().for_each(|set| {
        assert!(
            obstacle(&state_with(tree(), &[set]), "ls").is_some(),
            "{set:?}"
        )
    });
    let usual = [
        ("LD_LIBRARY_PATH", "/usr/local/cuda/lib64"),
        ("SSH_CLIENT", "a"),
        ("SHLVL", "1"),
        ("PATH", "/usr/bin:."),
    ];
    assert_eq!(
        obstacle(&state_with(tree().program("/usr/bin/bash"), &usual), "ls"),
        None
    );

    let redefined = |name: &str| Some(Obstacle::Redefined(name.into()));
    assert_eq!(
        obstacle(
            &state_with(tree().link("/home/bin/ls", "/usr/bin/sort"), &[]),
            "ls"
        ),
        redefined("ls")
    );
    assert_eq!(
        obstacle(
            &after(Effect::new(EffectKind::Modify, "/usr/bin/ls", FileType::File).with_mode(0o755)),
            "ls"
        ),
        redefined("ls")
    );
    assert_eq!(
        obstacle(&state_with(tree().program("/home/bin/bash"), &[]), "ls"),
        redefined("bash")
    );
}

#[test]
fn what_earlier_steps_made_is_not_taken_on_trust() {
    let link = Effect::new(EffectKind::Create, "/work/new", FileType::Symlink);
    assert_eq!(
        obstacle(&after(link.clone()), "cat new"),
        Some(Obstacle::Path("/work/new".into()))
    );
    assert_eq!(
        obstacle(&after(link.with_target("README.md")), "cat new"),
        None
    );
    let renamed = after(Effect::moved(
        "/work/vault",
        "/work/open",
        FileType::Directory,
    ));
    assert_eq!(
        obstacle(&renamed, "cat open/key"),
        Some(Obstacle::Sensitive("/work/open/key".into()))
    );
    let directory = Effect::new(EffectKind::Create, "/work/new", FileType::Directory);
    assert!(obstacle(&after(directory.clone().with_mode(0o600)), "cd new").is_some());
    assert_eq!(obstacle(&after(directory.with_mode(0o755)), "cd new"), None);
}

#[test]
fn the_locator_follows_cleared_steps_and_no_others() {
    let mut locator = grammar().locator();
    assert!(!locator.clear(&step("true")), "it knows no state");
    locator.trust(&state());
    assert!(locator.clear(&step("cd vault; export NAME=key; OTHER=key")));
    assert!(!locator.clear(&step("cd ..; export NAME=a; rm b")));
    assert!(!locator.clear(&step("cat $NAME")));
    assert!(locator.clear(&step("cat ../README.md$OTHER")));
    assert_eq!(locator.state().unwrap().variable("OTHER"), None);
    locator.forget();
    assert!(!locator.clear(&step("true")));
}

#[test]
fn git_queries_are_cleared_only_on_request() {
    let clears = |grammar: Grammar, text| grammar.cleared_commands(&state(), &step(text)).is_some();
    let lenient = || Grammar::new().git_queries_only_read(true);
    for text in [
        "git status -s",
        "git diff",
        "git ls-files | head",
        "git grep -n add",
    ] {
        assert!(
            clears(lenient(), text) && !clears(Grammar::new(), text),
            "{text}"
        );
    }
    for text in [
        "git",
        "git diff --output=a",
        "git -c a=b status",
        "git grep -Oless a",
        "git checkout .",
    ] {
        assert!(!clears(lenient(), text), "{text}");
    }
}

#[test]
fn variables_that_lead_to_the_proxy_have_no_known_value() {
    assert!(obstacle(&state(), "cat README.md$https_proxy").is_some());
    assert_eq!(
        obstacle(&state(), "export NO_PROXY=a"),
        Some(Obstacle::Variable("NO_PROXY".into()))
    );
}
