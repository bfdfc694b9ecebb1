//! A first goal and policy for a project, which work as they are.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::byproduct;
use crate::pattern::Pattern;
use crate::tree::{TEXT_BYTES_MAX, looks_like_test};

const TEST_FOLDERS: [&str; 5] = ["tests", "test", "__tests__", "spec", "testdata"];
const TESTS_READ_MAX: usize = 100;

const POLICY: &str = r#"# What commands may do here, in addition to Verisim's defaults.
version: 1

# Any change to these is refused, as in [config/prod.yaml, migrations].
protected: []

# These cannot be read, as in [secrets, "*.pem"].
hidden: []

# Stop a task that runs away.
# budgets: {deleted_files: 50}
# limits: {seconds: 3600}

# Output that may be lost without a question. This loosens the rules, so it needs `verisim trust`.
# disposable: [out]
"#;

const NO_TESTS: &str = "echo No test command is set. Edit .verisim/goal.yaml. >&2; exit 1";

const TESTS_EXAMPLE: &str = "
  # Code that exits early with status 0 passes exit_code. To stop that, use a runner that writes
  # a JUnit report: then every test that exists now must still run and pass.";

const NODE_REPORTING: &str = "node --test --test-reporter=spec --test-reporter-destination=stdout \
    --test-reporter=junit --test-reporter-destination=report.xml";

/// The files that `verisim init` writes.
#[derive(Clone, Debug)]
pub struct Starter {
    kind: &'static str,
    goal: String,
    counts_tests: bool,
    guards_tests: bool,
}

struct Project {
    kind: &'static str,
    command: String,
    /// Where tests lie outside the usual folders.
    globs: &'static [&'static str],
    /// A command that writes a JUnit report, and where.
    reporting: (&'static str, &'static str),
}

/// Starter files for the project at `root`. With no known project there, the goal passes no work until edited.
pub fn starter(root: &Path) -> Starter {
    let project = detect(root);
    let command = serde_json::Value::from(project.command);
    let check = match project.reporting {
        ("", report) => format!(
            "  # Run in a fresh sandbox. Every test that exists now must still run and pass.\n  \
             tests:\n    command: {command}\n    report: {report}\n    timeout_seconds: 600\n"
        ),
        (example, report) => format!(
            "  # Run in a fresh sandbox on the finished work.\n  \
             exit_code:\n    command: {command}\n    expected: 0\n    timeout_seconds: 600\n{TESTS_EXAMPLE}\n  \
             # tests:\n  #   command: {example}\n  #   report: {report}\n"
        ),
    };
    let found = test_paths(root, project.globs);
    // Any read-only path guards the runner, and this one exists as soon as the goal does.
    let paths = if found.is_empty() {
        ".verisim".into()
    } else {
        found.join(", ")
    };
    let goal = format!(
        "# When an agent's work is done. `verisim record` commits it only if every contract holds.
version: 1
goal: Make the tests pass without changing them

contracts:
{check}
  # Nothing here may be changed, added or removed, and the test runner must be left alone.
  readonly:
    paths: [{paths}]

  # Keep the change small, and where it belongs.
  # yagni_diff:
  #   allowed_paths: [src]
  #   max_files: 20
  #   max_lines: 500
"
    );
    Starter {
        kind: project.kind,
        goal,
        counts_tests: project.reporting.0.is_empty(),
        guards_tests: !found.is_empty(),
    }
}

impl Starter {
    /// `cargo`, `pytest`, `unittest`, `npm`, `go`, `make` or `unknown`.
    pub fn kind(&self) -> &'static str {
        self.kind
    }

    /// Whether the goal has a `tests` contract. Without one, code that exits early with status 0 passes.
    pub fn counts_tests(&self) -> bool {
        self.counts_tests
    }

    /// Whether tests were found to make read-only. If not, an agent may weaken them.
    pub fn guards_tests(&self) -> bool {
        self.guards_tests
    }

    /// The text of `goal.yaml`.
    pub fn goal(&self) -> &str {
        &self.goal
    }

    /// The text of `policy.yaml`.
    pub fn policy(&self) -> &str {
        POLICY
    }
}

fn detect(root: &Path) -> Project {
    let project = |kind, command: &str, globs, reporting| Project {
        kind,
        command: command.into(),
        globs,
        reporting,
    };
    let other = ("make junit", "report.xml");
    if root.join("Cargo.toml").is_file() {
        let nextest = "cargo nextest run --workspace --no-fail-fast  # needs [profile.default.junit] path = \"junit.xml\"";
        let reporting = (nextest, "target/nextest/default/junit.xml");
        project(
            "cargo",
            "cargo test --workspace",
            &["*/tests", "crates/*/tests"],
            reporting,
        )
    } else if root.join("go.mod").is_file() {
        project(
            "go",
            "go test ./...",
            &["*_test.go", "*/**/testdata"],
            ("gotestsum --junitfile report.xml", "report.xml"),
        )
    } else if let Some(npm) = npm(root) {
        npm
    } else if let Some(python) = python(root) {
        python
    } else if let Some(target) = make_target(root) {
        project(
            "make",
            &format!("make {target}"),
            &["{test_*,*_test}.{c,cc,cpp,py,sh}", "*/tests"],
            other,
        )
    } else {
        project("unknown", NO_TESTS, &[], other)
    }
}

fn npm(root: &Path) -> Option<Project> {
    let manifest: serde_json::Value =
        serde_json::from_str(&read(&root.join("package.json"))).ok()?;
    let scripts = &manifest["scripts"];
    let script = scripts["test"]
        .as_str()
        .filter(|script| !script.contains("no test specified"))?;
    let is_all = scripts["pretest"].is_null()
        && scripts["posttest"].is_null()
        && !script.contains(['&', '|', ';', '$']);
    let is_plain = |rest: &&str| {
        (rest.is_empty() || rest.starts_with(' ')) && !rest.contains("--test-reporter")
    };
    let (command, example) = match script
        .strip_prefix("node --test")
        .filter(is_plain)
        .filter(|_| is_all)
    {
        Some(rest) => (format!("{NODE_REPORTING}{rest}"), ""),
        // Without CI, some runners wait for files to change.
        None => ("CI=true npm test".into(), NODE_REPORTING),
    };
    // Other runners take the last three for tests too.
    let globs = &[
        "*.test.*",
        "*.spec.*",
        "**/__tests__",
        "*/**/{test,tests}",
        "*[-_]test.*js",
        "test-*.*js",
        "test.*js",
    ];
    let globs = if script.contains("jest") || script.contains("vitest") {
        &globs[..4]
    } else {
        &globs[..]
    };
    Some(Project {
        kind: "npm",
        command,
        globs,
        reporting: (example, "report.xml"),
    })
}

fn python(root: &Path) -> Option<Project> {
    const GLOBS: [&str; 2] = ["test_*.py", "*_test.py"];
    let has = |name: &str| root.join(name).exists();
    let lists = [
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
        "tox.ini",
        "requirements.txt",
        "requirements-dev.txt",
    ];
    let names_pytest = [
        "pytest.ini",
        "pytest.toml",
        "conftest.py",
        "tests/conftest.py",
    ]
    .into_iter()
    .any(has)
        || lists
            .iter()
            .any(|name| read(&root.join(name)).contains("pytest"));
    let tests = GLOBS
        .map(|glob| matches(root, glob, TESTS_READ_MAX))
        .concat();
    if !names_pytest && tests.is_empty() && !has("pyproject.toml") {
        return None;
    }
    let python = [".venv/bin/python", "venv/bin/python"]
        .into_iter()
        .find(|path| has(path))
        .unwrap_or("python3");
    let is_unittest = |test: &PathBuf| {
        let text = read(&root.join(test));
        test.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"test_"))
            && text.contains("class ")
            && !text.contains("pytest")
            && !text.lines().any(|line| {
                line.starts_with("def test")
                    || (line.starts_with("class Test") && !line.contains('('))
            })
    };
    // Discovery enters only packages, so a plain folder of tests has to be named.
    let is_package = |folder: &Path| root.join(folder).join("__init__.py").exists();
    let plain = TEST_FOLDERS.iter().find(|name| {
        tests.iter().any(|test| test.starts_with(name)) && !is_package(Path::new(name))
    });
    let is_discovered = |test: &PathBuf| {
        let start = Path::new(plain.copied().unwrap_or_default());
        test.starts_with(start)
            && test
                .ancestors()
                .skip(1)
                .take_while(|above| *above != start)
                .all(is_package)
    };
    let suits_unittest = !names_pytest
        && !tests.is_empty()
        && tests
            .iter()
            .all(|test| is_unittest(test) && is_discovered(test));
    // The globs cover all that the runner would collect, since a new test can patch the old ones.
    let (kind, command, example, globs): (_, _, _, &[&str]) = match suits_unittest {
        true => {
            let start = plain
                .map(|folder| format!(" -s {folder}"))
                .unwrap_or_default();
            (
                "unittest",
                format!("{python} -m unittest discover{start}"),
                "python3 -m pytest --junitxml=report.xml",
                if plain.is_some() {
                    &["test_*.py"]
                } else {
                    &["test*.py", "*/**/tests"]
                },
            )
        }
        false => (
            "pytest",
            format!("{python} -m pytest -q --continue-on-collection-errors --junitxml=report.xml"),
            "",
            &["{test_*.py,*_test.py,test*.txt}", "*/**/tests"],
        ),
    };
    Some(Project {
        kind,
        command,
        globs,
        reporting: (example, "report.xml"),
    })
}

fn make_target(root: &Path) -> Option<&'static str> {
    let text = ["GNUmakefile", "makefile", "Makefile"]
        .map(|name| read(&root.join(name)))
        .concat();
    let rules = text
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'));
    let targets: Vec<_> = rules
        .flat_map(|(targets, _)| targets.split_whitespace())
        .collect();
    ["check", "test"]
        .into_iter()
        .find(|target| targets.contains(target))
}

/// The places that hold tests, as items of a YAML list.
fn test_paths(root: &Path, globs: &[&str]) -> Vec<String> {
    let folders = TEST_FOLDERS
        .iter()
        .filter(|folder| root.join(folder).is_dir())
        .map(|folder| folder.to_string());
    let files = pytest_setting(root, "python_files")
        .into_iter()
        .map(|name| format!("**/{name}"));
    let set = pytest_setting(root, "testpaths")
        .into_iter()
        .filter(|path| !TEST_FOLDERS.contains(&&**path));
    // Either setting may also name the source, for its doctests.
    let set = set
        .filter(|path| looks_like_test(Path::new(path)))
        .chain(files.filter(|glob| glob != "**/*.py"));
    let globs = globs.iter().map(|glob| glob.to_string()).chain(set);
    let is_there = |glob: &String| root.join(glob).exists() || !matches(root, glob, 1).is_empty();
    folders
        .chain(
            globs
                .filter(is_there)
                .map(|glob| serde_json::Value::from(glob).to_string()),
        )
        .collect()
}

/// The words that any of pytest's files, in INI or TOML, gives to `key`.
fn pytest_setting(root: &Path, key: &str) -> Vec<String> {
    let files = [
        "pytest.ini",
        "pytest.toml",
        "pyproject.toml",
        "tox.ini",
        "setup.cfg",
    ];
    let text = files.map(|name| read(&root.join(name))).join("\n");
    let mut lines = text
        .lines()
        .map(|line| line.split('#').next().unwrap_or_default());
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix('='));
    let value = first
        .into_iter()
        .chain(lines.take_while(|line| line.starts_with([' ', '\t'])));
    let words = value.flat_map(|line| line.split([' ', '\t', ',', '"', '\'', '[', ']']));
    words
        .filter(|word| !word.is_empty() && Pattern::parse(word).is_ok())
        .map(Into::into)
        .collect()
}

/// Build output is passed over, since a fresh clone lacks it.
fn matches(root: &Path, glob: &str, count: usize) -> Vec<PathBuf> {
    let list = |directory: &Path| {
        let directory = root.join(directory);
        let entries = fs::read_dir(&directory)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|_| !directory.is_symlink());
        let mut names: Vec<PathBuf> = entries.map(|entry| entry.file_name().into()).collect();
        names.retain(|name| {
            !name.as_os_str().as_encoded_bytes().starts_with(b".") && !byproduct::is_output(name)
        });
        names.sort();
        Ok(names)
    };
    let found = Pattern::parse(glob)
        .ok()
        .and_then(|pattern| pattern.search(count, list).ok());
    found.map(|found| found.paths).unwrap_or_default()
}

/// Empty if there is no such regular file.
fn read(path: &Path) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        _ = fs::File::open(path)
            .and_then(|file| file.take(TEXT_BYTES_MAX as u64).read_to_end(&mut bytes));
    }
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
    text.into_owned()
}
