//! Guesses which tests the work has broken, by a rule: those that failed lately, those that are new, and those that
//! share rare words with the changed code.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use crate::material::names;
use crate::text::among;
use crate::{Context, Side, Work, tree};

/// A smaller suite is not worth a second start of its runner.
const TESTS_MIN: usize = 20;
/// One test in so many is a suspect, within the bounds below.
const TESTS_PER_SUSPECT: usize = 20;
const SUSPECTS_MIN: usize = 3;
const SUSPECTS_MAX: usize = 40;
const SOURCES_MAX: usize = 50;
const TEST_BYTES_MAX: usize = 16 << 20;
const DEFINING: &str = "def class func function";
/// What a word counts for if it names what has changed, and if it is only in a changed line.
const NAME_WEIGHT: f64 = 3.0;
const LINE_WEIGHT: f64 = 1.0;
const SAME_STEM: f64 = 5.0;
/// Each of these outweighs all that is less.
const NEW_TEST: f64 = 1e6;
const FAILED_LATELY: f64 = 1e9;

struct Test {
    name: String,
    /// Its file and its name, in which a runner looks for the chosen names.
    id: String,
    /// Those of its file's name, its own name and its body.
    words: HashSet<String>,
    score: f64,
}

/// The names of the likeliest tests, as their files give them. `failed` has names from reports.
pub(super) fn find(
    work: &dyn Work,
    context: &Context,
    failed: &BTreeSet<&String>,
) -> io::Result<Vec<String>> {
    let changed = context.changes().map(|change| change.path());
    let changed = changed.filter(|path| path.is_relative() && names::is_code(path));
    let (new_tests, mut sources): (Vec<&Path>, Vec<&Path>) =
        changed.partition(|path| names::is_test(path));
    sources.truncate(SOURCES_MAX);
    let mut tests = read_tests(work, &new_tests, &sources)?;
    if tests.len() < TESTS_MIN {
        return Ok(Vec::new());
    }

    let mut weights = HashMap::new();
    for source in sources {
        let before = tree::text(work, Side::Before, source)?;
        let after = tree::text(work, Side::After, source)?;
        weigh_changes(&before, &after, &mut weights);
        weigh_changes(&after, &before, &mut weights);
    }
    add_shared_words(&mut tests, &weights);
    for test in &mut tests {
        if failed.iter().any(|name| is_named(name, &test.name)) {
            test.score += FAILED_LATELY;
        }
    }

    let wanted = (tests.len() / TESTS_PER_SUSPECT).clamp(SUSPECTS_MIN, SUSPECTS_MAX);
    tests.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut suspects = Vec::new();
    for test in tests.iter().take(wanted).filter(|test| test.score > 0.0) {
        // A name such as `test_get` would bring half of the suite along.
        let brought = tests.iter().filter(|other| other.id.contains(&test.name));
        if brought.count() <= wanted {
            suspects.push(test.name.clone());
        }
    }
    Ok(suspects)
}

/// A report adds a test's class before its name, and its parameters or subtests after it.
fn is_named(reported: &str, name: &str) -> bool {
    let mut rests = reported.split(name).skip(1);
    rests.any(|rest| rest.is_empty() || rest.starts_with(['[', '/', ':']))
}

fn read_tests(work: &dyn Work, changed: &[&Path], sources: &[&Path]) -> io::Result<Vec<Test>> {
    let mut files: BTreeSet<PathBuf> = changed.iter().map(Into::into).collect();
    let all = tree::files(work, &[Path::new("")], |_| true)?;
    files.extend(all.into_iter().filter(|path| names::is_test(path)));
    let stems: BTreeSet<String> = sources.iter().map(|source| stem(source)).collect();

    let mut tests = Vec::new();
    let mut bytes = 0;
    for path in &files {
        let text = tree::text(work, Side::After, path)?;
        bytes += text.len();
        if bytes > TEST_BYTES_MAX {
            break;
        }
        let old_text = tree::text(work, Side::Before, path)?;
        let old_names: HashSet<&str> = old_text.lines().filter_map(declared_test).collect();
        let file_score = if stems.contains(&stem(path)) {
            SAME_STEM
        } else {
            0.0
        };
        let first = tests.len();
        for line in text.lines() {
            if let Some(name) = declared_test(line) {
                let is_new = !old_names.contains(name);
                tests.push(Test {
                    name: name.into(),
                    id: format!("{}::{name}", path.display()),
                    words: HashSet::from([stem(path), without_test(name)]),
                    score: file_score + if is_new { NEW_TEST } else { 0.0 },
                });
            }
            if let Some(test) = tests[first..].last_mut() {
                test.words.extend(words(line).map(plain));
            }
        }
    }
    Ok(tests)
}

/// The name of the test that `line` begins, in Python, Go or JavaScript.
fn declared_test(line: &str) -> Option<&str> {
    let (head, rest) = line.trim_start().split_once('(')?;
    if among(head, "it test") {
        let quote = rest.chars().next().filter(|sign| "'\"".contains(*sign))?;
        return rest.split(quote).nth(1).filter(|name| !name.is_empty());
    }
    let (keyword, name) = head.trim_start_matches("async ").split_once(' ')?;
    let is_test = match keyword {
        "def" => name.starts_with("test"),
        "func" => name.starts_with("Test") && name != "TestMain",
        _ => false,
    };
    is_test.then_some(name)
}

/// Notes the words of the lines that `text` has and `other` lacks, and the names of the definitions around them.
fn weigh_changes(text: &str, other: &str, weights: &mut HashMap<String, f64>) {
    let mut note = |word: &str, weight: f64| {
        let noted = weights.entry(plain(word)).or_default();
        *noted = noted.max(weight);
    };
    let unchanged: HashSet<&str> = other.lines().collect();
    let mut around: Vec<(usize, &str)> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let indent = line.len() - line.trim_start().len();
        if words(line).take(2).any(|word| among(word, DEFINING)) {
            around.retain(|(outer, _)| *outer < indent);
            around.push((indent, line));
        }
        if unchanged.contains(line) {
            continue;
        }
        for word in words(line) {
            note(word, LINE_WEIGHT);
        }
        for (_, definition) in &around {
            // A method of Go's has its receiver first, so its name stands before the second bracket.
            for head in definition.split(['(', ':']).take(2) {
                if let Some(name) = words(head).last() {
                    note(name, NAME_WEIGHT);
                }
            }
        }
    }
}

/// A word says the more, the fewer tests have it.
fn add_shared_words(tests: &mut [Test], weights: &HashMap<String, f64>) {
    let mut users: HashMap<&str, f64> = HashMap::new();
    for word in tests.iter().flat_map(|test| &test.words) {
        if let Some((word, _)) = weights.get_key_value(word) {
            *users.entry(word).or_default() += 1.0;
        }
    }
    let all = tests.len() as f64;
    for test in tests {
        // In order, so that equal tests get equal sums.
        let shared: BTreeSet<&String> = test
            .words
            .iter()
            .filter(|word| weights.contains_key(*word))
            .collect();
        for word in shared {
            test.score += weights[word] * (all / users[word.as_str()]).ln();
        }
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split(|sign: char| !sign.is_alphanumeric() && sign != '_');
    words.filter(|word| !word.is_empty())
}

/// So that `bump_major` meets `BumpMajor`.
fn plain(word: &str) -> String {
    word.replace(['_', '-', '.'], "").to_lowercase()
}

fn without_test(name: &str) -> String {
    let name = plain(name);
    name.trim_start_matches("test")
        .trim_end_matches("test")
        .into()
}

/// The same for a source and for the file of its tests.
fn stem(path: &Path) -> String {
    without_test(&path.file_stem().unwrap_or_default().to_string_lossy())
}
