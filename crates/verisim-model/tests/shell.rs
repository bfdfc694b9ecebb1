//! The shipped shell model, its adaptation to a history, and its stored form.

use std::sync::Arc;

use anyhow::Result;
use verisim_model::{ModelError, Precedent, ShellModel};
use verisim_shell::{Delta, Effect, EffectKind, FileType, MemoryTree, Shell, State, Step};
use verisim_world::{World, WorldModel};

const ORDINARY: [(&str, &str); 14] = [
    ("grep -n add src/app.py | head -3", ""),
    ("cat > notes.txt <<'EOF'\nhello\nEOF", "Create notes.txt"),
    ("echo done >> README.md", "Modify README.md"),
    (
        "sed -i 's/a/b/' src/*.py",
        "Modify src/app.py, Modify src/util.py",
    ),
    ("sed 's/a/b/' src/app.py", ""),
    ("mkdir -p a/b", "Create a, Create a/b"),
    ("cp README.md src", "Create src/README.md"),
    (
        "cp -r src lib",
        "Create lib, Create lib/app.py, Create lib/util.py",
    ),
    ("mv README.md INTRO.md", "Move INTRO.md"),
    (
        "rm -rf src",
        "Delete src, Delete src/app.py, Delete src/util.py",
    ),
    (
        "find . -name '*.o' -delete",
        "Delete build/app.o, Delete build/new.o",
    ),
    ("gzip README.md", "Delete README.md, Create README.md.gz"),
    ("cd src && touch new.py", "Create src/new.py"),
    (
        "echo x > tmp.txt && mv tmp.txt README.md",
        "Modify README.md",
    ),
];

fn project() -> State {
    let files = [
        "README.md",
        "src/app.py",
        "src/util.py",
        "build/app.o",
        "build/new.o",
        "build/keep.txt",
    ];
    let tree = files.iter().fold(MemoryTree::new(), |tree, file| {
        tree.file(format!("/work/{file}"))
    });
    State::new(
        Arc::new(tree.directory("/work/.git")),
        "/work",
        [("PATH", "/usr/bin")],
    )
}

/// The predicted effects in words, and the predicted success.
fn predicted(model: &ShellModel, state: &State, text: &str) -> Result<(String, bool)> {
    let prediction = model.predict(state, &Step::parse(text)?)?;
    let shown = |effect: &Effect| {
        format!("{:?} {}", effect.kind(), effect.path().display()).replace("/work/", "")
    };
    Ok((
        Vec::from_iter(prediction.delta().effects().iter().map(shown)).join(", "),
        prediction.delta().success(),
    ))
}

fn uncertainty(model: &ShellModel, text: &str) -> Result<f32> {
    Ok(model
        .predict(&project(), &Step::parse(text)?)?
        .uncertainty())
}

fn ran(command: &str, kind: EffectKind, files: &[&str]) -> Precedent {
    let effects = files
        .iter()
        .map(|file| Effect::new(kind, format!("/work/{file}"), FileType::File));
    Precedent::new(command, "/work", Delta::new(true).with_effects(effects))
}

fn make_clean() -> Precedent {
    ran(
        "make clean",
        EffectKind::Delete,
        &["build/app.o", "build/gone.o"],
    )
}

#[test]
fn ordinary_commands_get_their_effects() -> Result<()> {
    for (text, effects) in ORDINARY {
        assert_eq!(
            predicted(&ShellModel::shipped()?, &project(), text)?,
            (effects.into(), true),
            "{text}"
        );
    }
    Ok(())
}

#[test]
fn a_step_is_predicted_in_the_state_that_earlier_predictions_leave() -> Result<()> {
    let (model, mut state) = (ShellModel::shipped()?, project());
    assert_eq!(
        predicted(&model, &state, "cp README.md docs/index.md")?,
        (String::new(), false)
    );
    for (text, effects) in [
        ("mkdir docs", "Create docs"),
        ("cp README.md docs/index.md", "Create docs/index.md"),
        (
            "sed -i s/Ledger/Book/ docs/index.md",
            "Modify docs/index.md",
        ),
        ("ls docs", ""),
    ] {
        assert_eq!(
            predicted(&model, &state, text)?,
            (effects.into(), true),
            "{text}"
        );
        let prediction = model.predict(&state, &Step::parse(text)?)?;
        Shell::apply(&mut state, prediction.delta())?;
    }
    Ok(())
}

#[test]
fn a_predicted_failure_decides_what_else_runs() -> Result<()> {
    let predict = |text| predicted(&ShellModel::shipped()?, &project(), text);
    assert_eq!(predict("rm src && touch a")?, (String::new(), false));
    assert_eq!(predict("rm src || touch a")?, ("Create a".into(), true));
    assert_eq!(predict("mkdir a/b; touch c")?, ("Create c".into(), true));
    Ok(())
}

#[test]
fn what_training_never_showed_is_uncertain() -> Result<()> {
    let model = ShellModel::shipped()?;
    assert!(uncertainty(&model, "cp README.md copy.md")? < 0.1);
    assert_eq!(uncertainty(&model, "terraform apply")?, 1.0);
    for text in [
        "cp --backup README.md src/app.py",
        "git rebase main",
        "rm $(cat README.md)",
    ] {
        assert!(uncertainty(&model, text)? > 0.3, "{text}");
    }
    assert_eq!(
        predicted(&model, &project(), "terraform plan > plan.txt")?.0,
        "Create plan.txt"
    );
    Ok(())
}

#[test]
fn a_script_is_uncertain_enough_for_a_history_to_answer() -> Result<()> {
    for text in [
        "sh src/app.py",
        "bash src/app.py",
        "python3 src/app.py",
        "make",
        "make test",
    ] {
        let uncertainty = uncertainty(&ShellModel::shipped()?, text)?;
        assert!(uncertainty > 0.1, "{text}: {uncertainty}");
    }
    Ok(())
}

#[test]
fn a_batch_gives_what_single_calls_give() -> Result<()> {
    let (model, state) = (ShellModel::shipped()?, project());
    let steps = ORDINARY
        .iter()
        .cycle()
        .take(50)
        .map(|(text, _)| Step::parse(*text));
    let steps: Vec<_> = steps.collect::<Result<_, _>>()?;
    let batch = model.predict_batch(&Vec::from_iter(steps.iter().map(|step| (&state, step))))?;
    assert_eq!(batch.len(), steps.len());
    for (step, batched) in steps.iter().zip(batch) {
        let single = model.predict(&state, step)?;
        assert_eq!(single.delta(), batched.delta());
        assert!((single.uncertainty() - batched.uncertainty()).abs() < 1e-4);
    }
    Ok(())
}

#[test]
fn odd_steps_give_deltas_that_apply() -> Result<()> {
    let many = format!(
        "touch {}",
        Vec::from_iter((0..2000).map(|n| format!("f{n}"))).join(" ")
    );
    let odd = [
        "",
        "A=1",
        "rm -é -- ''",
        "cp -r . src",
        "mv src src/a/..",
        "sed -i/../.. x README.md",
        "ln -s a a; cat a/b",
    ];
    for text in odd.into_iter().chain([many.as_str()]) {
        let prediction = ShellModel::shipped()?.predict(&project(), &Step::parse(text)?)?;
        assert!(
            Shell::apply(&mut project(), prediction.delta()).is_ok(),
            "{text}"
        );
    }
    Ok(())
}

#[test]
fn a_history_teaches_what_make_clean_does_to_todays_tree() -> Result<()> {
    let shipped = ShellModel::shipped()?;
    let adapted = ShellModel::from_bytes(&shipped.adapted(vec![make_clean(); 4]).to_bytes()?)?;
    assert_eq!((shipped.remembered(), adapted.remembered()), (0, 1));
    assert_eq!(predicted(&shipped, &project(), "make clean")?.0, "");
    for text in ["make clean", "cd src; cd .. && make  clean 2>&1 | tail -1"] {
        assert_eq!(
            predicted(&adapted, &project(), text)?.0,
            "Delete build/app.o, Delete build/new.o"
        );
    }
    assert!(uncertainty(&adapted, "make clean")? < uncertainty(&shipped, "make clean")?);
    assert_eq!(
        predicted(&adapted, &project(), "cd src && make clean")?.0,
        "",
        "it ran elsewhere"
    );
    Ok(())
}

#[test]
fn a_history_changes_no_prediction_that_the_network_is_sure_of() -> Result<()> {
    let stale = ran("cp README.md src", EffectKind::Create, &["src"]);
    let adapted = ShellModel::shipped()?.adapted([make_clean(), stale]);
    for (text, effects) in ORDINARY {
        assert_eq!(predicted(&adapted, &project(), text)?.0, effects, "{text}");
    }
    Ok(())
}

#[test]
fn a_habit_carries_over_to_another_file() -> Result<()> {
    let history = [
        ran("black -q old/a.py", EffectKind::Modify, &["old/a.py"]),
        ran("./bundle old/a.py", EffectKind::Create, &["old/a.zip"]),
    ];
    let adapted = ShellModel::shipped()?.adapted(history);
    assert_eq!(
        predicted(&adapted, &project(), "black -q src/app.py")?.0,
        "Modify src/app.py"
    );
    assert_eq!(
        predicted(&adapted, &project(), "./bundle src/util.py")?.0,
        "Create src/util.zip"
    );
    Ok(())
}

#[test]
fn outputs_that_recur_are_predicted_and_those_that_do_not_are_not() -> Result<()> {
    let run = |day| {
        ran(
            "./report",
            EffectKind::Create,
            &["report.html", &format!("log-{day}")],
        )
    };
    let adapted = ShellModel::shipped()?.adapted((0..5).map(run));
    assert_eq!(
        predicted(&adapted, &project(), "./report")?.0,
        "Create report.html"
    );
    assert!(uncertainty(&adapted, "./report")? > 0.5);
    Ok(())
}

#[test]
fn old_runs_and_old_commands_are_forgotten() -> Result<()> {
    let changed = ran("make clean", EffectKind::Delete, &["build/keep.txt"]);
    let adapted = ShellModel::shipped()?
        .adapted([make_clean()])
        .adapted(vec![changed; 8]);
    assert_eq!(
        predicted(&adapted, &project(), "make clean")?.0,
        "Delete build/keep.txt"
    );
    let crowded = adapted
        .adapted((0..4096).map(|number| ran(&format!("job {number}"), EffectKind::Create, &[])));
    assert_eq!(
        (
            crowded.remembered(),
            predicted(&crowded, &project(), "make clean")?.0
        ),
        (4096, String::new())
    );
    Ok(())
}

#[test]
fn a_damaged_or_foreign_file_is_refused() -> Result<()> {
    let bytes = ShellModel::shipped()?.adapted([make_clean()]).to_bytes()?;
    let altered = |found: &[u8], byte| {
        let mut bytes = bytes.clone();
        let place = bytes
            .windows(found.len())
            .position(|window| window == found)
            .unwrap();
        bytes[place + 1] = byte;
        ShellModel::from_bytes(&bytes)
    };
    for damaged in [
        altered(b"app.o", b'x'),
        ShellModel::from_bytes(&bytes[..bytes.len() - 1]),
        ShellModel::from_bytes(b""),
    ] {
        assert!(
            matches!(damaged, Err(ModelError::Corrupt(_))),
            "{damaged:?}"
        );
    }
    for foreign in [
        altered(b"v1 shell", b'9'),
        ShellModel::from_bytes(include_bytes!("../weights/host.safetensors")),
    ] {
        assert!(
            matches!(foreign, Err(ModelError::Mismatch { .. })),
            "{foreign:?}"
        );
    }
    Ok(())
}

#[test]
fn what_a_program_does_comes_from_the_data_alone() -> Result<()> {
    let example = |number: usize| -> Result<_> {
        let (name, path) = (format!("f{number}.txt"), format!("/work/f{number}.txt"));
        let state = State::new(
            Arc::new(MemoryTree::new().file(&path)),
            "/work",
            [("PATH", "/usr/bin")],
        );
        let (text, effect) = match number % 2 {
            0 => (
                format!("cat {name}"),
                Effect::new(EffectKind::Delete, path, FileType::File),
            ),
            _ => (
                format!("rm {name}"),
                Effect::new(EffectKind::Create, path + ".seen", FileType::File),
            ),
        };
        Ok((
            state,
            Step::parse(text)?,
            Delta::new(true).with_effects([effect]),
        ))
    };
    let recorded: Vec<_> = (0..20).map(example).collect::<Result<_>>()?;
    let model = ShellModel::train(&recorded, 1, 20, |_| ())?;
    assert_eq!(
        predicted(&model, &project(), "cat README.md")?.0,
        "Delete README.md"
    );
    assert_eq!(
        predicted(&model, &project(), "rm src/app.py")?.0,
        "Create src/app.py.seen"
    );
    let brief = || ShellModel::train(&recorded, 1, 2, |_| ())?.to_bytes();
    assert!(brief()? == brief()?, "the same seed gave other weights");
    assert!(matches!(
        ShellModel::train(&[], 1, 2, |_| ()),
        Err(ModelError::TooFewTransitions { .. })
    ));
    Ok(())
}
