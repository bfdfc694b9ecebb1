//! Knows a project's test runner, and where its tests lie.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::pattern::Pattern;
use crate::tree::{TEXT_BYTES_MAX, looks_like_test};
use crate::{byproduct, runner};

const TEST_FOLDERS: [&str; 5] = ["tests", "test", "__tests__", "spec", "testdata"];
const TESTS_READ_MAX: usize = 100;
const NO_TESTS: &str = "echo No test command is set. Edit .verisim/goal.yaml. >&2; exit 1";
const NODE_REPORTING: &str = "node --test --test-reporter=spec --test-reporter-destination=stdout \
    --test-reporter=junit --test-reporter-destination=report.xml";
const MOCHA_REPORTING: &str = "--reporter xunit --reporter-options output=report.xml";
/// For each runner, the arguments with which it writes a report, and that report.
const NPM_REPORTING: [(&str, &str, &str); 3] = [
    ("jest", "--json --outputFile=report.json", "report.json"),
    (
        "vitest",
        "--reporter=default --reporter=junit --outputFile.junit=report.xml",
        "report.xml",
    ),
    ("mocha", MOCHA_REPORTING, "report.xml"),
];

pub(super) struct Project {
    pub(super) kind: &'static str,
    pub(super) command: String,
    /// Where tests lie outside the usual folders.
    pub(super) globs: &'static [&'static str],
    /// Where the command lists the tests that it has run, if it can.
    pub(super) report: Option<&'static str>,
}

impl Project {
    fn new(kind: &'static str, command: &str, globs: &'static [&'static str]) -> Self {
        Self {
            kind,
            command: command.into(),
            globs,
            report: None,
        }
    }

    fn reporting(self, report: &'static str) -> Self {
        Self {
            report: Some(report),
            ..self
        }
    }

    /// For a runner that only prints its tests.
    fn listing(self) -> Self {
        let command = format!("set -o pipefail; {} 2>&1 | tee report.log", self.command);
        Self { command, ..self }.reporting("report.log")
    }
}

pub(super) fn detect(root: &Path) -> Project {
    if root.join("Cargo.toml").is_file() {
        let command = "cargo test --workspace --no-fail-fast";
        Project::new("cargo", command, &["*/tests", "crates/*/tests"]).listing()
    } else if root.join("go.mod").is_file() {
        Project::new(
            "go",
            "go test -v -count=1 ./...",
            &["*_test.go", "*/**/testdata"],
        )
        .listing()
    } else if let Some(npm) = npm(root) {
        built_first(npm, root)
    } else if let Some(python) = python(root) {
        python
    } else if root.join("pom.xml").is_file() {
        Project::new("maven", "mvn -B -q test", &["src/test", "*/src/test"])
            .reporting("\"**/target/surefire-reports\"")
    } else if let Some(target) = make_target(root) {
        let globs = &["{test_*,*_test}.{c,cc,cpp,py,sh}", "*/tests"];
        Project::new("make", &format!("make {target}"), globs)
    } else {
        Project::new("unknown", NO_TESTS, &[])
    }
}

/// Tests that load `dist` would otherwise be run on the user's last build.
fn built_first(mut project: Project, root: &Path) -> Project {
    let manifest: serde_json::Value =
        serde_json::from_str(&read(&root.join("package.json"))).unwrap_or_default();
    let scripts = &manifest["scripts"];
    let builds = |name: &str| {
        scripts[name]
            .as_str()
            .is_some_and(|script| script.contains("build"))
    };
    let tests = TEST_FOLDERS
        .iter()
        .flat_map(|folder| matches(root, &format!("{folder}/*.*s"), TESTS_READ_MAX));
    let loads_output = |text: &str| {
        ["/dist", "/build"]
            .iter()
            .any(|folder| text.contains(folder))
    };
    let mut texts = tests
        .map(|test| read(&root.join(test)))
        .chain([manifest["main"].to_string().replace('"', "/")]);
    if scripts["build"].is_string()
        && !builds("test")
        && !builds("pretest")
        && texts.any(|text| loads_output(&text))
    {
        project.command.insert_str(0, "npm run build || exit; ");
    }
    project
}

fn npm(root: &Path) -> Option<Project> {
    let manifest: serde_json::Value =
        serde_json::from_str(&read(&root.join("package.json"))).ok()?;
    let scripts = &manifest["scripts"];
    // `test` is often another name for one script.
    let alias = scripts["test"].as_str()?.strip_prefix("npm run ");
    let alias = alias.filter(|name| scripts[name].is_string());
    let name = alias.unwrap_or("test");
    let script = scripts[name]
        .as_str()
        .filter(|script| !script.contains("no test specified"))?;
    let has_hooks = |name: &str| {
        ["pre", "post"]
            .iter()
            .any(|hook| scripts[format!("{hook}{name}")].is_string())
    };
    let is_all = !(has_hooks("test") || has_hooks(name) || script.contains(['&', '|', ';', '$']));
    let is_plain = |rest: &&str| {
        (rest.is_empty() || rest.starts_with(' ')) && !rest.contains("--test-reporter")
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
    if let Some(rest) = script
        .strip_prefix("node --test")
        .filter(is_plain)
        .filter(|_| is_all)
    {
        return Some(
            Project::new("npm", &format!("{NODE_REPORTING}{rest}"), globs).reporting("report.xml"),
        );
    }
    if is_all && script.split(' ').next() == Some("mocha") {
        let command = format!(
            "PATH=node_modules/.bin:$PATH {} {MOCHA_REPORTING}",
            without_reporter(script)
        );
        return Some(Project::new("npm", &command, globs).reporting("report.xml"));
    }
    // Npm adds arguments to the end of the script, so the runner must be its last command.
    let last = script.rsplit(['&', '|', ';']).next().unwrap_or_default();
    let is_last = |runner: &str| last.split(' ').any(|word| word == runner);
    // Without CI, some runners wait for files to change.
    let run = if alias.is_some() {
        "CI=true npm test -- --"
    } else {
        "CI=true npm test --"
    };
    Some(
        match NPM_REPORTING.iter().find(|(runner, ..)| is_last(runner)) {
            Some((_, arguments, report)) => {
                Project::new("npm", &format!("{run} {arguments}"), globs).reporting(report)
            }
            None if is_last("tape") => Project::new("npm", "CI=true npm test", globs).listing(),
            None => Project::new("npm", "CI=true npm test", globs),
        },
    )
}

/// Mocha takes one reporter, and a baseline that stops at its first failure hides the other tests.
fn without_reporter(script: &str) -> String {
    let mut words = script.split(' ');
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        match word {
            "--reporter" | "-R" => _ = words.next(),
            "--bail" | "-b" => {}
            _ => kept.extend((!word.starts_with("--reporter=")).then_some(word)),
        }
    }
    kept.join(" ")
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
    if !suits_unittest {
        let command =
            format!("{python} -m pytest -q --continue-on-collection-errors --junitxml=report.xml");
        let globs = &["{test_*.py,*_test.py,test*.txt}", "*/**/tests"];
        return Some(Project::new("pytest", &command, globs).reporting("report.xml"));
    }
    let command = format!("{python} -m unittest discover -v");
    let project = match plain {
        Some(folder) => Project::new(
            "unittest",
            &format!("{command} -s {folder}"),
            &["test_*.py"],
        ),
        None => Project::new("unittest", &command, &["test*.py", "*/**/tests"]),
    };
    Some(project.listing())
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
pub(super) fn test_paths(root: &Path, globs: &[&str]) -> Vec<String> {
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
    let words = runner::pytest_setting(&text, key).unwrap_or_default();
    let paths = words
        .into_iter()
        .filter(|word| Pattern::parse(word).is_ok());
    paths.map(Into::into).collect()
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
