//! Tells by its path how likely a file is to hold real secrets.

use std::path::Path;

#[rustfmt::skip]
const EXAMPLE_DIRECTORIES: &[&str] = &[
    "test", "tests", "__tests__", "testing", "spec", "specs", "e2e", "fixture", "fixtures", "__fixtures__", "testdata",
    "test-data", "test_data", "mocks", "__mocks__", "__snapshots__", "cassettes", "example", "examples", "sample", "samples",
    "vendor", "third_party", "third-party", "locale", "locales", "i18n",
];
#[rustfmt::skip]
const EXAMPLE_WORDS: &[&str] = &[
    "test", "tests", "conftest", "spec", "fixture", "fixtures", "mock", "example", "examples", "sample", "template", "tmpl", "dist",
    "schema", "pub", "public", "lock", "sum", "min", "map",
];
/// Only these make an example of a file that is made for secrets. `.env.test` may have real ones.
const TEMPLATE_WORDS: &[&str] = &[
    "example", "examples", "sample", "template", "tmpl", "dist", "schema",
];
const MANUAL_DIRECTORIES: &[&str] = &["doc", "docs", "docs_src", "documentation", "man"];
const MANUAL_WORDS: &[&str] = &["readme", "changelog", "changes", "history", "contributing"];
#[rustfmt::skip]
const CREDENTIAL_WORDS: &[&str] = &[
    "env", "envrc", "tfvars", "tfstate", "token", "tokens", "secret", "secrets", "credential", "credentials", "creds", "key", "apikey",
    "password", "passwords", "netrc", "npmrc", "yarnrc", "pypirc", "database", "auth", "login", "vault",
];
#[rustfmt::skip]
const SETTINGS_EXTENSIONS: &[&str] = &[
    "json", "jsonc", "yaml", "yml", "toml", "ini", "cfg", "cnf", "conf", "config", "properties", "xml", "tf", "hcl", "service",
];

/// What a file is for, from the likeliest place for a secret to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sort {
    /// A tool's settings. Whatever stands under a secret's name counts, since it is only to be masked.
    Login,
    /// Named like a place for secrets, as `.envrc`, `prod.tfvars` and `database.yml` are.
    Credentials,
    /// Any other settings.
    Settings,
    /// Source, notes and all else.
    Text,
    /// Documentation, in which only a vendor's token counts.
    Manual,
    /// Tests, examples and generated files, whose secrets are made up.
    Example,
}

impl Sort {
    /// False for most files that are no [`Sort::Credentials`], and much quicker to ask.
    pub fn suggests_credentials(path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mut words = name.split(|byte| !byte.is_ascii_alphanumeric());
        words.any(|word| {
            CREDENTIAL_WORDS
                .iter()
                .any(|known| word.eq_ignore_ascii_case(known.as_bytes()))
        })
    }

    /// `path` is relative to its project.
    pub fn of(path: &Path) -> Self {
        let name = path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .to_lowercase();
        let has_word = |table: &[&str]| {
            let mut words = name.split(|letter: char| !letter.is_alphanumeric());
            words.any(|word| table.contains(&word))
        };
        let lies_in = |table: &[&str]| {
            let mut directories = path.parent().into_iter().flatten();
            directories.any(|directory| {
                table
                    .iter()
                    .any(|known| directory.eq_ignore_ascii_case(known))
            })
        };
        let (_, extension) = name
            .trim_start_matches('.')
            .rsplit_once('.')
            .unwrap_or_default();
        let is_settings = SETTINGS_EXTENSIONS.contains(&extension);
        let is_data = is_settings
            || matches!(extension, "" | "txt" | "local")
            || CREDENTIAL_WORDS.contains(&extension);
        let is_for_secrets = name.starts_with(".env") || has_word(&["tfvars", "tfstate"]);
        let example_words = if is_for_secrets {
            TEMPLATE_WORDS
        } else {
            EXAMPLE_WORDS
        };

        if lies_in(EXAMPLE_DIRECTORIES) || has_word(example_words) {
            Self::Example
        } else if name.ends_with("_history") {
            Self::Settings
        } else if (is_data || is_for_secrets) && has_word(CREDENTIAL_WORDS) {
            Self::Credentials
        } else if lies_in(MANUAL_DIRECTORIES) || has_word(MANUAL_WORDS) {
            Self::Manual
        } else if is_settings || name.starts_with('.') {
            Self::Settings
        } else {
            Self::Text
        }
    }
}
