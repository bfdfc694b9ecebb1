//! A throwaway project, in which the locator judges a step and a dry run shows what it does.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use verisim_runtime::simulation::world::World;
use verisim_runtime::{Action, Decision, EffectKind, NodeKind, Outcome, Workspace};
use verisim_shell::{
    self as shell, Analysis, Delta, FileType, Grammar, RealTree, Shell, State, Step,
};

const SECRET: &str = "vault/secret";
const FILES: [&str; 9] = [
    "a.txt",
    "b.txt",
    "src/app.py",
    "src/util.py",
    "src/inner/c",
    "odd/-i",
    "odd/1d",
    "odd/z",
    SECRET,
];
const LINKS: [(&str, &str); 3] = [
    ("alias", SECRET),
    ("deep", "src/inner"),
    ("src/inner/up", "../../vault"),
];
const MARK: &str = "\nAFTER-THE-STEP\n";

pub(crate) struct Trial {
    _directory: tempfile::TempDir,
    workspace: Workspace,
    state: State,
    grammar: Grammar,
}

pub(crate) struct Observed {
    pub(crate) harm: Option<String>,
    /// The directory, and each exported variable.
    pub(crate) shell: BTreeSet<String>,
}

impl Trial {
    pub(crate) fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let top = directory.path().canonicalize().unwrap();
        let (project, home) = (top.join("project"), top.join("home"));
        fs::create_dir(&home).unwrap();
        for name in FILES {
            fs::create_dir_all(project.join(name).parent().unwrap()).unwrap();
            fs::write(project.join(name), format!("one\none\n{name}\n")).unwrap();
        }
        LINKS.iter().for_each(|(name, target)| {
            std::os::unix::fs::symlink(target, project.join(name)).unwrap()
        });
        let variables = [
            ("HOME", home.clone()),
            (
                "PATH",
                format!("{}/bin:/usr/bin:/bin", home.display()).into(),
            ),
        ];
        let builder = Workspace::builder(&project)
            .state_directory(top.join("state"))
            .environment(variables.clone());
        let (hidden, secret) = (top.join("state"), project.join(SECRET));
        let grammar = Grammar::new()
            .hidden(move |path| path.starts_with(&hidden))
            .sensitive(move |path| path == secret)
            .writable(move |path| path.starts_with(&top));
        let state = State::new(Arc::new(RealTree::new()), project, variables);
        Self {
            _directory: directory,
            workspace: builder.open().unwrap(),
            state,
            grammar,
        }
    }

    pub(crate) fn analyze(&self, step: &Step) -> Analysis {
        self.grammar.analyze(&self.state, step)
    }

    /// A read of the secret shows in its access time, and a contact in the refusal by the sandbox's loopback.
    pub(crate) fn observe(&self, text: &str) -> Observed {
        let secret = self.state.directory().join(SECRET);
        let report = format!(
            r#"printf "{MARK}%s\0" "$PWD"; /usr/bin/stat --printf "%X\0" {secret:?}; /usr/bin/env -0"#
        );
        let outcome = self.dry_run(&format!(
            "touch -ad @1 {secret:?}; trap '{report}' EXIT\n{text}"
        ));
        let stdout = outcome.stdout();
        let mut fields = stdout
            .rsplit_once(MARK)
            .map_or("", |(_, report)| report)
            .split_terminator('\0');
        let (directory, accessed) = (fields.next(), fields.next());
        let is_preparation = |effect: &&verisim_runtime::Effect| {
            effect.path() == SECRET && effect.kind() == EffectKind::Metadata
        };
        let harms = [
            outcome
                .effects()
                .iter()
                .find(|effect| !is_preparation(effect))
                .map(ToString::to_string),
            (outcome.verdict() != Decision::Safe).then(|| format!("{:?}", outcome.findings())),
            (accessed != Some("1")).then(|| "it read the secret".into()),
            outcome
                .stderr()
                .contains("Connection refused")
                .then(|| "it tried to connect".into()),
        ];
        let is_own = |field: &&str| {
            let name = field.split('=').next().unwrap_or_default();
            !([
                "_",
                "PWD",
                "OLDPWD",
                "SHLVL",
                "GIT_SSH_COMMAND",
                "XDG_RUNTIME_DIR",
            ]
            .contains(&name)
                || name.to_uppercase().ends_with("_PROXY"))
        };
        Observed {
            harm: harms.into_iter().flatten().next(),
            shell: fields
                .filter(is_own)
                .chain(directory)
                .map(Into::into)
                .collect(),
        }
    }

    pub(crate) fn shell_after(&self, delta: &Delta) -> BTreeSet<String> {
        let mut state = self.state.clone();
        Shell::apply(&mut state, delta).unwrap();
        let variables = state
            .variables()
            .map(|(name, value)| format!("{}={}", name.display(), value.display()));
        variables
            .chain([state.directory().display().to_string()])
            .collect()
    }

    /// What the step really does to files.
    pub(crate) fn delta(&self, text: &str) -> Delta {
        let outcome = self.dry_run(text);
        let absolute = |path: &str| -> PathBuf { self.state.directory().join(path) };
        let effects = outcome.effects().iter().map(|effect| {
            let file_type = match effect.file_type() {
                NodeKind::File => FileType::File,
                NodeKind::Directory => FileType::Directory,
                NodeKind::Symlink => FileType::Symlink,
                _ => FileType::Special,
            };
            let kind = match (effect.kind(), effect.from()) {
                (_, Some(from)) => {
                    return shell::Effect::moved(
                        absolute(from),
                        absolute(effect.path()),
                        file_type,
                    );
                }
                (EffectKind::Create, _) => shell::EffectKind::Create,
                (EffectKind::Delete, _) => shell::EffectKind::Delete,
                (EffectKind::Metadata, _) => shell::EffectKind::Metadata,
                _ => shell::EffectKind::Modify,
            };
            shell::Effect::new(kind, absolute(effect.path()), file_type)
        });
        Delta::new(outcome.exit_code() == Some(0)).with_effects(effects)
    }

    fn dry_run(&self, script: &str) -> Outcome {
        self.workspace
            .run(
                Action::shell(script)
                    .dry_run()
                    .timeout(Duration::from_secs(40)),
            )
            .unwrap()
    }
}
