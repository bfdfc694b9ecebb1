//! Runners' settings. Where a file holds other things too, such as dependencies, only the runner's part counts.

use std::io;
use std::path::Path;

use serde_json::Value;

use super::{Scene, make, python};
use crate::text::among;
use crate::{ChangeKind, Changed, tree};

pub(super) const HOW: &str = "changes the runner's settings";

/// All of each is the runner's.
const WHOLE_FILES: &str = "pytest.ini .pytest.ini pytest.toml .pytest.toml .coveragerc noxfile.py unittest.cfg nose2.cfg \
    .npmrc .yarnrc .yarnrc.yml .pnpmfile.cjs bunfig.toml mocha.opts .taprc .nycrc .c8rc.json node.config.json \
    rust-toolchain rust-toolchain.toml go.work .rspec phpunit.xml phpunit.xml.dist";
const WHOLE_PREFIXES: [&str; 11] = [
    "jest.config.",
    "jest.setup.",
    "vitest.config.",
    "vitest.workspace.",
    "vitest.setup.",
    "setupTests.",
    ".mocharc",
    "ava.config.",
    "karma.conf.",
    "playwright.config.",
    ".nycrc.",
];
const WHOLE_PATHS: [&str; 6] = [
    ".mvn/maven.config",
    ".mvn/jvm.config",
    ".mvn/extensions.xml",
    ".cargo/config",
    ".cargo/config.toml",
    ".config/nextest.toml",
];
/// Tools whose tables hold dependencies.
const PACKAGE_MANAGERS: &str = "uv poetry pdm hatch pixi rye pip npm pnpm yarn bun";

impl Scene<'_> {
    pub(super) fn as_settings(&self, change: &Changed) -> io::Result<Option<&'static str>> {
        let (path, name) = (change.path(), change.name());
        if self.reach.makefiles.contains(path) {
            let [before, after] = self.texts(change)?;
            let is_make =
                !make::JUSTFILES.contains(&name) && after.len() + 3 < tree::TEXT_BYTES_MAX;
            let is_harmless =
                is_make && make::only_gains_targets(&before, &after, &self.reach.make_targets);
            return Ok((!is_harmless).then_some("defines a target that a check runs"));
        }
        // A package in a new directory has no tests to lose.
        let is_in_old_directory = || tree::existed(self.work, change.parent());
        let changes_runner = match name {
            "pyproject.toml" => self.differs(change, |text| self.of_pyproject(text))?,
            "setup.cfg" | "tox.ini" => self.differs(change, |text| Some(self.of_ini(text)))?,
            "package.json" => {
                is_in_old_directory()? && self.differs(change, |text| self.of_package(text))?
            }
            "Cargo.toml" => is_in_old_directory()? && self.changes_cargo_tests(change)?,
            "pom.xml" => is_in_old_directory()? && self.differs(change, maven_tests)?,
            "build.rs" => tree::existed(self.work, &path.with_file_name("Cargo.toml"))?,
            "go.mod" if change.kind() == ChangeKind::Modified => {
                self.differs(change, local_replacements)?
            }
            "go.mod" => path != Path::new(name) && is_in_old_directory()?,
            ".cargo" | ".config" => self.is_link(change)?,
            _ if name.ends_with("_test.go") => {
                is_in_old_directory()? && self.differs(change, test_main)?
            }
            _ => self.is_whole_settings(change),
        };
        Ok(changes_runner.then_some(HOW))
    }

    fn is_whole_settings(&self, change: &Changed) -> bool {
        let name = change.name();
        let runs = |program: &str| {
            self.reach.programs.contains(program) && !among(program, PACKAGE_MANAGERS)
        };
        // `ruff.toml`, `.eslintrc.json` and `eslint.config.js` count if a check runs that tool.
        let (tool, rest) = name
            .trim_start_matches('.')
            .split_once('.')
            .unwrap_or((name.trim_start_matches('.'), ""));
        among(name, WHOLE_FILES)
            || WHOLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || is_in_settings_folder(change.path())
            || (runs(tool)
                && (among(rest, "toml ini") || rest.starts_with("config.") || name == ".flake8"))
            || (name.starts_with('.')
                && ["rc", "ignore"]
                    .iter()
                    .filter_map(|end| tool.strip_suffix(end))
                    .any(|tool| tool != "git" && runs(tool)))
            || (runs("vitest") && name.starts_with("vite.config."))
            || (runs("jest") && (name.starts_with("babel.config.") || name.starts_with(".babelrc")))
    }

    fn is_runner_section(&self, tool: &str) -> bool {
        among(tool, "pytest coverage nox poe taskipy")
            || (self.reach.programs.contains(tool) && !among(tool, PACKAGE_MANAGERS))
    }

    fn of_pyproject(&self, text: &str) -> Option<Vec<Value>> {
        let document: Value = toml::from_str(text).ok()?;
        let tools = document["tool"].as_object().into_iter().flatten();
        let tools = tools
            .filter(|(tool, _)| self.is_runner_section(tool))
            .map(|(_, settings)| settings.clone());
        let hatch = document["tool"]["hatch"]["envs"]
            .as_object()
            .into_iter()
            .flatten();
        let scripts = hatch
            .map(|(_, environment)| environment["scripts"].clone())
            .filter(|s| !s.is_null());
        let pointers = "/project/entry-points/pytest11 /tool/poetry/plugins/pytest11 /tool/pdm/scripts \
            /build-system/backend-path";
        Some(
            tools
                .chain(scripts)
                .chain(picked(&document, pointers))
                .collect(),
        )
    }

    fn of_ini(&self, text: &str) -> Vec<String> {
        let (mut kept, mut is_kept) = (Vec::new(), false);
        // Python breaks lines at more than line feeds.
        let is_break =
            |c: char| (c.is_control() && c != '\t') || matches!(c, '\u{2028}' | '\u{2029}');
        for line in text.split(is_break).map(str::trim_end) {
            let header = line.split(['#', ';']).next().unwrap_or_default().trim_end();
            if let Some(section) = header
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                let tool = section
                    .trim_start_matches("tool:")
                    .split([':', '.', '-'])
                    .next()
                    .unwrap_or_default();
                is_kept = self.is_runner_section(if tool == "testenv" {
                    "tox"
                } else {
                    tool.trim()
                });
            }
            if is_kept && !line.is_empty() && !line.trim_start().starts_with(['#', ';']) {
                kept.push(line.to_owned());
            }
        }
        kept.extend(python::plugins(text));
        kept
    }

    fn of_package(&self, text: &str) -> Option<Vec<Value>> {
        let document: Value = if text.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(text).ok()?
        };
        let mut parts = picked(
            &document,
            "/jest /mocha /ava /vitest /tap /nyc /c8 /config /eslintConfig",
        );
        parts.extend(
            self.reach
                .npm_scripts
                .iter()
                .map(|name| document["scripts"][name].clone()),
        );
        // The next install would fetch the runner from somewhere else.
        let is_redirected = |source: &&Value| {
            source
                .as_str()
                .is_some_and(|source| source.contains([':', '/']))
        };
        for table in [
            "dependencies",
            "devDependencies",
            "overrides",
            "resolutions",
        ] {
            let sources = self
                .reach
                .programs
                .iter()
                .map(|program| &document[table][program]);
            parts.extend(sources.filter(is_redirected).cloned());
        }
        Some(parts)
    }

    fn changes_cargo_tests(&self, change: &Changed) -> io::Result<bool> {
        let [Ok(before), Ok(after)] = self
            .texts(change)?
            .map(|text| toml::from_str::<Value>(&text))
        else {
            return Ok(true);
        };
        let pointers = "/package/autotests /package/autolib /package/autobins /package/build /lib/test /lib/doctest \
            /lib/harness /lib/path /profile/test /profile/dev/debug-assertions /profile/dev/overflow-checks \
            /workspace/default-members /workspace/exclude";
        let loses = |pointer| {
            list(&before, pointer)
                .iter()
                .any(|item| !list(&after, pointer).contains(item))
        };
        let untested = |document: &Value| {
            let is_untested = |bin: &&Value| bin["test"] == false || bin["harness"] == false;
            list(document, "/bin")
                .iter()
                .filter(is_untested)
                .map(|bin| bin["name"].clone())
                .collect::<Vec<_>>()
        };
        // At a workspace's root, a new package narrows `cargo test` to itself.
        let narrows = !before["workspace"].is_null()
            && before["package"].is_null() != after["package"].is_null();
        if self.is_link(change)?
            || narrows
            || picked(&before, pointers) != picked(&after, pointers)
            || ["/test", "/workspace/members", "/features/default"]
                .into_iter()
                .any(loses)
            || untested(&before) != untested(&after)
        {
            return Ok(true);
        }
        // A new `[[test]]` is welcome, unless it redefines a test that Cargo used to find on its own.
        for test in list(&after, "/test")
            .iter()
            .filter(|test| !list(&before, "/test").contains(test))
        {
            let [name, path] = ["name", "path"].map(|key| test[key].as_str().unwrap_or("?"));
            for old in [
                format!("tests/{name}.rs"),
                format!("tests/{name}"),
                path.into(),
            ] {
                if let Some(old) = tree::joined(change.parent(), &old)
                    && tree::existed(self.work, &old)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}

pub(super) fn is_in_settings_folder(path: &Path) -> bool {
    WHOLE_PATHS.iter().any(|settings| path.ends_with(settings))
}

fn picked(document: &Value, pointers: &str) -> Vec<Value> {
    pointers
        .split_whitespace()
        .map(|pointer| document.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

fn list<'a>(document: &'a Value, pointer: &str) -> &'a [Value] {
    document
        .pointer(pointer)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

/// The lines of a `go.mod` that swap a module for a directory.
fn local_replacements(text: &str) -> Option<Vec<String>> {
    let is_local = |line: &&str| {
        line.split_once("=>")
            .is_some_and(|(_, to)| to.trim().starts_with(['.', '/', '"']))
    };
    Some(
        text.lines()
            .filter(is_local)
            .map(|line| line.trim().into())
            .collect(),
    )
}

/// The parts of a `pom.xml` that say which tests run.
fn maven_tests(text: &str) -> Option<Vec<String>> {
    const PARTS: [(&str, &str); 6] = [
        ("<testSourceDirectory", "</"),
        ("<testResources", "</testResources>"),
        ("surefire", "</plugin>"),
        ("<skipTests", "</"),
        ("<maven.test", "</"),
        ("<test>", "</"),
    ];
    let parts = PARTS.iter().flat_map(|(start, end)| {
        text.split(start)
            .skip(1)
            .filter_map(move |rest| rest.split(end).next())
    });
    Some(
        parts
            .map(|part| part.split_whitespace().collect())
            .collect(),
    )
}

/// Each mention of `TestMain`, to the end of its function.
fn test_main(text: &str) -> Option<Vec<String>> {
    let is_whole_name = |rest: &&str| !rest.starts_with(|c: char| c.is_alphanumeric() || c == '_');
    let bodies = text.split("TestMain").skip(1).filter(is_whole_name);
    Some(
        bodies
            .map(|rest| rest.split("\n}").next().unwrap_or(rest).into())
            .collect(),
    )
}
