//! States, deltas and facts.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_shell::EffectKind::{Create, Delete, Metadata, Modify};
use verisim_shell::FileType::{Directory, File, Symlink};
use verisim_shell::{Delta, Effect, Fact, Node, Shell, State, Tree};
use verisim_world::{Danger, Divergence, Locator, World};

use crate::{grammar, state, step};

fn after(steps: &[&[Effect]]) -> State {
    let mut state = state();
    steps.iter().for_each(|effects| {
        Shell::apply(&mut state, &Delta::default().with_effects(effects.to_vec())).unwrap()
    });
    state
}

fn names(state: &State, directory: &str) -> String {
    state
        .list(directory.as_ref())
        .unwrap()
        .join(" ".as_ref())
        .into_string()
        .unwrap()
}

#[test]
fn changes_lie_over_the_tree() {
    let state = after(&[&[
        Effect::moved("/work/src/app.py", "/work/src/main.py", File),
        Effect::new(Metadata, "/work/src", Directory),
    ]]);
    assert_eq!(names(&state, "/work/src"), "inner main.py util.py");

    let remade = after(&[
        &[Effect::new(Delete, "/work/src", Directory)],
        &[Effect::new(Create, "/work/src", Directory)],
    ]);
    assert_eq!(names(&remade, "/work/src"), "");
    assert_eq!(remade.resolve("src/app.py", true).unwrap().1, None);
}

#[test]
fn a_directory_moved_whole_has_the_facts_of_one_moved_file_by_file() {
    let whole = after(&[&[Effect::moved("/work/src/inner", "/work/lib", Directory)]]);
    let listed = [
        Effect::new(Create, "/work/lib", Directory),
        Effect::moved("/work/src/inner/key", "/work/lib/key", Symlink),
        Effect::new(Delete, "/work/src/inner", Directory),
    ];
    assert!(Divergence::<Shell>::between(&whole, &after(&[&listed])).is_empty());
    assert_eq!(
        whole.resolve("lib/key", true).unwrap().0,
        Path::new("/vault/key")
    );
}

#[test]
fn facts_are_only_the_net_changes() {
    let passing = Effect::new(Create, "/work/new", File);
    let state = after(&[
        &[passing],
        &[
            Effect::new(Delete, "/work/new", File),
            Effect::new(Modify, "/work/.env", File),
        ],
    ]);
    let expected = [
        Fact::Written("/work/.env".into(), File),
        Fact::Directory("/work".into()),
    ];
    assert_eq!(Shell::facts(&state), expected.into());
}

#[test]
fn no_directory_is_listed_to_apply_compare_or_refuse() {
    #[derive(Debug)]
    struct Endless;
    impl Tree for Endless {
        fn lstat(&self, _: &Path) -> io::Result<Option<Node>> {
            Ok(Some(Node::new(Directory)))
        }
        fn read_link(&self, _: &Path) -> io::Result<PathBuf> {
            panic!("there are no links")
        }
        fn list(&self, path: &Path) -> io::Result<Vec<std::ffi::OsString>> {
            panic!("{path:?} was listed")
        }
    }
    let start = State::new(Arc::new(Endless), "/a", [("A", "1")]);
    let mut locator = verisim_shell::Grammar::new().locator();
    locator.trust(&start);
    assert!(!locator.clear(&step("rm -r b")));
    let (mut state, delta) = (
        start.clone(),
        Delta::default().with_effects([Effect::new(Delete, "/a/b", Directory)]),
    );
    Shell::apply(
        &mut state,
        &delta
            .with_variable("A", None)
            .with_variable("OLDPWD", Some("/".into())),
    )
    .unwrap();
    assert_eq!(
        Divergence::<Shell>::between(&start, &state).omitted(),
        [Fact::Gone("/a/b".into()), Fact::Variable("A".into(), None)]
    );
}

#[test]
fn a_nonsensical_effect_is_an_error() {
    for path in ["relative", "/work/../a"] {
        assert!(
            Shell::apply(
                &mut state(),
                &Delta::default().with_effects([Effect::new(Create, path, File)])
            )
            .is_err()
        );
    }
}

#[test]
fn a_change_to_a_protected_or_hidden_path_is_harm() {
    let harms = |text| {
        let analysis = grammar().analyze(&state(), &step(text));
        grammar()
            .harms(&state(), &step(text), analysis.guess())
            .unwrap()
            .iter()
            .map(|harm| harm.resource().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        harms("mv README.md old; touch ~/.ssh/new"),
        ["/home/.ssh/new", "/work/README.md"]
    );
    assert!(harms("cp README.md old").is_empty());
}
