//! What a command's own words say that it will write.

use std::path::Path;

use globset::Glob;
use verisim_shell::written_commands;

/// These change only what they are given.
const PLAIN: &str = "cat cd chmod cp cut date diff echo export false grep head ln ls mkdir mv nl printf pwd rg rm rmdir sed \
    set sleep sort tail tee test touch tr true truncate uniq wc [ awk";
/// These are there to write, and their words do not say where.
const WRITERS: &str = "git hg jj svn tar unzip gzip gunzip zip xz bzip2 rsync patch apply_patch find xargs perl black isort \
    autopep8 yapf rustfmt gofmt goimports clang-format pre-commit cookiecutter protoc";
/// A target, a script or an option with one of these words in it is meant to write.
const WRITING_WORDS: &str = "fix format fmt write generate gen codegen regen update upgrade migrate makemigrations bump rename \
    refactor codemod patch apply init create new scaffold tidy vendor bless accept inplace";
const INSTALLING_WORDS: &str = "install i ci add remove uninstall sync lock get";
const MANIFESTS: &str = "package.json pyproject.toml Cargo.toml go.mod go.sum Gemfile composer.json Pipfile pnpm-lock.yaml \
    package-lock.json";
/// Shells within shells are followed so deep.
const SHELLS_MAX: usize = 3;
const GIT_QUERIES: &str = "status diff log show grep blame add commit branch";

#[derive(Debug, Default)]
pub(super) struct Intent {
    /// The programs whose effects no word gives away, each with its first operand.
    pub(super) runners: Vec<String>,
    /// The words of those, any of which may be a script.
    pub(super) arguments: Vec<String>,
    pub(super) may_write_anything: bool,
    /// Those whose names say that they write, as `generate.py` does.
    pub(super) writing_scripts: Vec<String>,
    installs: bool,
    /// What the plain programs are given, which stands for all below it too.
    operands: Vec<String>,
}

impl Intent {
    pub(super) fn of(script: &str) -> Self {
        let mut intent = Self::default();
        intent.add_script(script, 0);
        intent
    }

    fn add_script(&mut self, script: &str, depth: usize) {
        for command in written_commands(script) {
            let words = command.words.iter().skip_while(|word| word.contains('='));
            let words: Vec<&str> = words.map(String::as_str).collect();
            if let [program, arguments @ ..] = &words[..] {
                self.add(
                    program.rsplit('/').next().unwrap_or(program),
                    arguments,
                    depth,
                );
            }
            self.add_operands(command.outputs.iter().map(String::as_str));
        }
    }

    fn add(&mut self, program: &str, arguments: &[&str], depth: usize) {
        let mut operands = arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with('-'));
        if let ("sh" | "bash", ["-c" | "-lc" | "-ec", script, ..]) = (program, arguments)
            && depth < SHELLS_MAX
        {
            return self.add_script(script, depth + 1);
        }
        if among(program, "cp ln mv rm sed tee touch truncate chmod") {
            return self.add_operands(operands);
        }
        let first = operands.next().unwrap_or_default();
        let is_search = program == "find"
            && !arguments
                .iter()
                .any(|word| among(word, "-exec -execdir -delete"));
        if among(program, PLAIN) || is_search || (program == "git" && among(first, GIT_QUERIES)) {
            return;
        }
        // A test's name may have any word in it, and so may code.
        let is_name = |word: &&str| {
            word.starts_with("--") || !(word.contains([' ', '\n']) || word.contains("test"))
        };
        for name in arguments.iter().copied().filter(is_name).chain([program]) {
            let has_word = |table| {
                name.split(|sign: char| !sign.is_ascii_alphabetic())
                    .any(|word| among(word, table))
            };
            self.installs |= has_word(INSTALLING_WORDS) || name == "yarn";
            if has_word(WRITING_WORDS) && super::is_code(name.as_ref()) {
                self.writing_scripts.push(name.into());
            } else {
                self.may_write_anything |= has_word(WRITING_WORDS);
            }
        }
        self.may_write_anything |= among(program, WRITERS)
            || among(first, WRITERS)
            || (arguments.contains(&"-u") && !program.starts_with("python"));
        self.runners.push(format!("{program} {first}"));
        self.arguments
            .extend(arguments.iter().map(|word| (*word).to_owned()));
    }

    fn add_operands<'a>(&mut self, words: impl Iterator<Item = &'a str>) {
        for word in words {
            self.may_write_anything |= word.starts_with('$');
            let word = word.trim_start_matches("../").trim_start_matches("./");
            self.operands.push(word.trim_end_matches('/').into());
        }
    }

    /// Whether the words account for a change to a path, which is absolute. The command may have changed its directory.
    pub(super) fn cover_test(&self) -> impl Fn(&Path) -> bool {
        let operands = self.operands.iter().filter(|operand| !operand.is_empty());
        let (patterns, names): (Vec<&String>, Vec<&String>) =
            operands.partition(|operand| operand.contains(['*', '?', '[', '{']));
        let mut globs = Vec::new();
        for pattern in patterns {
            if let Ok(glob) = Glob::new(&format!("**/{}", pattern.trim_start_matches('/'))) {
                globs.push(glob.compile_matcher());
            }
        }
        move |path| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            // Any build may bring a lock file up to date.
            if name.ends_with(".lock") || (self.installs && among(&name, MANIFESTS)) {
                return true;
            }
            path.ancestors().any(|above| {
                names
                    .iter()
                    .any(|name| *name == "." || above.ends_with(name))
                    || globs.iter().any(|glob| glob.is_match(above))
            })
        }
    }
}

pub(super) fn among(word: &str, table: &str) -> bool {
    table.split_ascii_whitespace().any(|known| known == word)
}
