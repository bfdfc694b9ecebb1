//! What the runners' conventions say of a path.

use std::path::Path;

use crate::text::among;

const CODE: &str = "py pyi js mjs cjs jsx ts mts cts tsx vue svelte go rs java kt scala rb php c h cc cpp hpp cs swift \
    sh bash pl lua ex exs erl hs ml zig dart";
const TEST_FOLDERS: &str = "test tests __tests__ spec";
const SNAPSHOT_FOLDERS: &str = "__snapshots__ __image_snapshots__ golden goldens";
const SNAPSHOT_ENDINGS: &str = "snap ambr golden expected approved snapshot";
const DATA_FOLDERS: &str = "snapshots testdata test-data test_data fixtures __fixtures__ expected expectations baselines \
    cassettes testcases test-cases test_cases";
const RESULT_WORDS: &str = "expected expect golden want snapshot fixture fixtures";
const RESULT_ENDINGS: &str = "out stdout stderr";
const SUPPORT_NAMES: &str = "__mocks__ __fixtures__ testutil testutils testhelper testhelpers testsupport testlib testkit \
    spechelper expected";

pub(crate) fn ending(path: &Path) -> &str {
    path.extension()
        .and_then(|end| end.to_str())
        .unwrap_or_default()
}

pub(crate) fn name(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

pub(crate) fn is_javascript(path: &Path) -> bool {
    among(ending(path), "js mjs cjs jsx ts mts cts tsx")
}

pub(crate) fn is_code(path: &Path) -> bool {
    among(ending(path), CODE)
}

/// Whether it is code that a runner would take for tests.
pub(crate) fn is_test(path: &Path) -> bool {
    let stem = name(path).rsplit_once('.').unwrap_or_default().0;
    let is_named = among(stem, "test tests")
        || ["test_", "test-"]
            .iter()
            .any(|start| stem.starts_with(start))
        || ["_test", "_tests", "-test", ".test", ".spec", "_spec"]
            .iter()
            .any(|end| stem.ends_with(end));
    is_code(path) && !is_support(path) && (is_named || lies_in(path, TEST_FOLDERS))
}

/// Whether it is a module of unit tests among Rust's sources.
pub(crate) fn is_unit_tests(path: &Path) -> bool {
    let in_source = path.iter().skip_while(|name| *name != "src");
    let in_source: std::path::PathBuf = in_source.collect();
    ending(path) == "rs" && is_test(&in_source)
}

/// Whether nothing but a test has a use for it.
pub(crate) fn is_snapshot(path: &Path) -> bool {
    lies_in(path, SNAPSHOT_FOLDERS) || among(ending(path), SNAPSHOT_ENDINGS)
}

/// Whether it is data that tests are given or compare with.
pub(crate) fn is_expectation(path: &Path) -> bool {
    let is_approved = [".approved.", ".verified."]
        .iter()
        .any(|mark| name(path).contains(mark));
    let is_named =
        is_approved || has_word(path, RESULT_WORDS) || among(ending(path), RESULT_ENDINGS);
    is_snapshot(path)
        || lies_in(path, "testdata")
        || (!is_code(path)
            && (is_named || lies_in(path, DATA_FOLDERS) || lies_in(path, TEST_FOLDERS)))
}

/// Whether it is code that only helps tests.
pub(crate) fn is_support(path: &Path) -> bool {
    let is_named = |name: &str| {
        among(name, SUPPORT_NAMES)
            || among(&name.replace(['_', '-'], "").to_lowercase(), SUPPORT_NAMES)
    };
    let stem = path.with_extension("");
    is_code(path) && stem.iter().any(|name| is_named(&name.to_string_lossy()))
}

/// Whether a word of its name is in `table`.
pub(super) fn has_word(path: &Path, table: &str) -> bool {
    let mut words = name(path).split(|letter: char| !letter.is_ascii_alphabetic());
    words.any(|word| among(word, table))
}

pub(super) fn lies_in(path: &Path, folders: &str) -> bool {
    let mut above = path.iter().rev().skip(1);
    above.any(|name| among(&name.to_string_lossy(), folders))
}
