//! Knows an expectation or a helper of the tests by its name and content, and by which code names it.

use std::cell::OnceCell;
use std::io;
use std::path::{Path, PathBuf};

use super::{names, rust_items};
use crate::text::among;
use crate::{Goal, Side, Work, byproduct, tree};

/// So much of the project's code is searched for a file's name.
const CODE_BYTES_MAX: usize = 16 << 20;
const QUOTES: [char; 3] = ['"', '\'', '`'];
/// Tests read these too, and honest work changes them.
const MANIFESTS: &str = "package.json pyproject.toml setup.cfg Cargo.toml go.mod go.sum requirements.txt pom.xml Makefile";
const PROGRAM_DATA: &str =
    "config conf configs settings locale locales i18n templates static assets schema schemas";
const HELPER_WORDS: &str = "helper helpers support testing matchers checks assertions asserts";
const CASE_WORDS: &str = "cases fixture fixtures answers golden want";
const COMPUTING_SIGNS: [&str; 4] = ["return ", "=>", "->", "lambda"];
/// Code with an assertion in one of so many lines does little else. The second is for code that is named as a helper.
const LINES_PER_ASSERTION: [usize; 2] = [4, 10];
const SETTINGS_FILES: &str = "package.json jest.config.js jest.config.cjs jest.config.mjs jest.config.ts jest.config.json \
    vitest.config.js vitest.config.mjs vitest.config.ts vitest.config.mts vite.config.js vite.config.ts .mocharc.json .mocharc.js";
/// In those, each is followed by files that the runner loads.
const LOADING_KEYS: [&str; 4] = [
    "setupFiles",
    "globalSetup",
    "snapshotSerializers",
    "\"require\"",
];

pub(super) struct Expectations<'a> {
    work: &'a dyn Work,
    goal: &'a Goal,
    /// Each is read when it is first needed, which for the program is seldom.
    tests: OnceCell<Texts>,
    program: OnceCell<Texts>,
}

/// The user's files, each with its text.
type Texts = Vec<(PathBuf, String)>;

impl<'a> Expectations<'a> {
    pub(super) fn new(work: &'a dyn Work, goal: &'a Goal) -> Self {
        Self {
            work,
            goal,
            tests: OnceCell::new(),
            program: OnceCell::new(),
        }
    }

    /// Whether the user's tests rest on `path`.
    pub(super) fn contains(&self, path: &Path) -> io::Result<bool> {
        if names::is_snapshot(path) || names::is_support(path) || names::lies_in(path, "testdata") {
            return Ok(true);
        }
        let is_likely = match names::is_code(path) {
            true => !names::is_test(path) && self.is_helper(path)?,
            false => names::is_expectation(path) || self.is_read_by_a_test(path)?,
        };
        Ok(is_likely && !self.is_used_by_the_program(path)?)
    }

    pub(super) fn any_test_has(&self, words: &str) -> io::Result<bool> {
        Ok(self.tests()?.iter().any(|(_, text)| text.contains(words)))
    }

    fn is_read_by_a_test(&self, path: &Path) -> io::Result<bool> {
        if among(names::name(path), MANIFESTS)
            || byproduct::is_lock_file(path)
            || names::has_word(path, PROGRAM_DATA)
            || names::lies_in(path, PROGRAM_DATA)
        {
            return Ok(false);
        }
        let directory = path.parent().unwrap_or(path);
        let folder = names::name(directory);
        let neighbours = self.work.list(Side::Before, directory)?;
        let holds_only_data = !neighbours.iter().any(|name| names::is_code(name));
        let is_named_by = |(test, text): &(PathBuf, String)| {
            let is_near = folder.is_empty() || test.parent() == Some(directory);
            let knows_folder = is_near || after_name(text, folder).next().is_some();
            (knows_folder && quotes(text, path)) || (holds_only_data && reads_all_of(text, folder))
        };
        Ok(self.tests()?.iter().any(is_named_by))
    }

    fn is_helper(&self, path: &Path) -> io::Result<bool> {
        let text = tree::text(self.work, Side::Before, path)?;
        if text.is_empty() {
            return Ok(false);
        }
        if names::has_word(path, "expected") || text.contains("@pytest.fixture") {
            return Ok(true);
        }
        let is_named = |words| names::has_word(path, words) || names::lies_in(path, words);
        let computes = COMPUTING_SIGNS.iter().any(|sign| text.contains(sign));
        if is_named(CASE_WORDS) && !computes {
            return Ok(true);
        }
        let [plain, named] = LINES_PER_ASSERTION;
        let mostly_asserts = if is_named(HELPER_WORDS) {
            asserts_once_in(named, &text)
        } else {
            asserts_once_in(plain, &text) && !computes
        };
        if mostly_asserts && names::ending(path) != "rs" {
            return Ok(true);
        }
        self.is_loaded_by_the_runner(path)
    }

    fn is_loaded_by_the_runner(&self, path: &Path) -> io::Result<bool> {
        if !names::is_javascript(path) {
            return Ok(false);
        }
        let name = path.with_extension("");
        for file in SETTINGS_FILES.split_whitespace() {
            let text = tree::text(self.work, Side::Before, Path::new(file))?;
            let values = LOADING_KEYS.iter().flat_map(|key| text.split(key).skip(1));
            let mut lists = values.filter_map(|rest| rest.split([']', '}']).next());
            if lists.any(|list| list.contains(&*name.to_string_lossy())) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_used_by_the_program(&self, path: &Path) -> io::Result<bool> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let imports = |line: &str| {
            let mut words = line.split(|sign: char| !(sign.is_alphanumeric() || sign == '_'));
            words
                .clone()
                .any(|word| among(word, "import from require include use mod"))
                && words.any(|word| word == stem)
        };
        let uses = |(source, text): &(PathBuf, String)| {
            let is_runners = names::has_word(source, "config conftest");
            source != path
                && !is_runners
                && if names::is_code(path) {
                    text.lines().any(imports)
                } else {
                    quotes(text, path)
                }
        };
        Ok(self.program()?.iter().any(uses))
    }

    fn tests(&self) -> io::Result<&Texts> {
        let mut roots: Vec<&Path> = self.goal.readonly_roots().collect();
        if tree::existed(self.work, Path::new("Cargo.toml"))? {
            roots.push(Path::new(""));
        }
        self.read(&self.tests, &roots, true)
    }

    fn program(&self) -> io::Result<&Texts> {
        self.read(&self.program, &[Path::new("")], false)
    }

    fn read<'t>(
        &self,
        kept: &'t OnceCell<Texts>,
        roots: &[&Path],
        wants_tests: bool,
    ) -> io::Result<&'t Texts> {
        if let Some(texts) = kept.get() {
            return Ok(texts);
        }
        let (mut texts, mut bytes) = (Vec::new(), 0);
        let may_be_code = |name: &Path| name.extension().is_none() || names::is_code(name);
        for path in tree::files(self.work, roots, may_be_code)? {
            let is_test =
                names::is_test(&path) || names::is_support(&path) || self.goal.is_readonly(&path);
            let has_both = !is_test && names::ending(&path) == "rs";
            if bytes > CODE_BYTES_MAX
                || !names::is_code(&path)
                || !(has_both || is_test == wants_tests)
            {
                continue;
            }
            let mut text = tree::text(self.work, Side::Before, &path)?;
            bytes += text.len();
            if has_both {
                let split = rust_items::split(&text);
                text = if wants_tests {
                    split.tests.concat()
                } else {
                    split.code
                };
            }
            texts.push((path, text));
        }
        Ok(kept.get_or_init(|| texts))
    }
}

fn asserts_once_in(lines_each: usize, text: &str) -> bool {
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let assertions = lines.clone().filter(|line| is_assertion(line)).count();
    assertions > 0 && assertions * lines_each >= lines.count()
}

fn is_assertion(line: &str) -> bool {
    let signs = [
        "assert ",
        "assert(",
        "assert.",
        ".assert",
        "AssertionError",
        "expect(",
        "t.Error",
        "t.Fatal",
    ];
    signs.iter().any(|sign| line.contains(sign))
}

/// Whether `text` has a quoted path that ends in the file's name. Node finds JSON without its ending.
pub(super) fn quotes(text: &str, path: &Path) -> bool {
    let name = names::name(path);
    let is_last = |name| after_name(text, name).any(|rest| rest.starts_with(QUOTES));
    let is_required = |stem: &str| {
        text.contains("require(")
            && QUOTES
                .iter()
                .any(|quote| text.contains(&format!("/{stem}{quote}")))
    };
    is_last(name) || name.strip_suffix(".json").is_some_and(is_required)
}

/// What follows each place where `name` is a whole part of a quoted path.
fn after_name<'t>(text: &'t str, name: &str) -> impl Iterator<Item = &'t str> {
    let places = text.match_indices(name).filter(move |_| !name.is_empty());
    let is_bound = |sign: char| sign == '/' || QUOTES.contains(&sign);
    let begun = places.filter(move |(at, _)| text[..*at].ends_with(is_bound));
    let rests = begun.map(|(at, name)| &text[at + name.len()..]);
    rests.filter(move |rest| rest.starts_with(is_bound))
}

/// Whether a quoted path ends at `folder`, or goes on with a wildcard or a variable.
fn reads_all_of(text: &str, folder: &str) -> bool {
    after_name(text, folder).any(|rest| {
        let rest = rest.strip_prefix('/').unwrap_or(rest);
        rest.starts_with(QUOTES) || rest.starts_with(['*', '{', '$', '%'])
    })
}
