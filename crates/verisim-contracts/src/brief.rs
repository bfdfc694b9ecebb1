//! Reads from a task's words what it asks for and what it rules out.

use std::path::Path;

use crate::pattern::Pattern;
use crate::runner::is_tool;
use crate::text::among;

const FIX_WORDS: &str =
    "fix fixes fixed bug broken fails failing regression crash crashes wrong incorrect repair";
const REMOVAL_WORDS: &str =
    "delete remove rename move drop merge split replace refactor clean migrate";
const TOUCH_WORDS: &str = "touch touching change changing changes edit editing modify modifying";
const NEGATIONS: &str = "not don't dont never without no";
/// These may come between a verb and its paths.
const FILLERS: &str = "the and or nor any anything file files folder directory in under of for";
const LEAVE_WORDS_MAX: usize = 6;
const CHECKERS: &str =
    "ruff mypy pyright flake8 eslint tsc prettier shellcheck npx uv poetry mvn gradle";

#[derive(Debug, Default)]
pub(crate) struct Brief {
    pub(crate) removes_files: bool,
    /// As in "without touching migrations".
    pub(crate) frozen: Vec<String>,
    /// As in "only change src/pay.py".
    pub(crate) only: Vec<String>,
    /// As in "`make lint` must pass".
    pub(crate) commands: Vec<String>,
    /// As in "at most 50 lines".
    pub(crate) lines_max: Option<u32>,
}

#[derive(Clone, Copy)]
enum Mood {
    Plain,
    Frozen,
    Only,
}

impl Brief {
    /// Only paths that exist below `root` are taken for paths.
    pub(crate) fn read(task: &str, root: &Path) -> Self {
        let mut brief = Self::default();
        let task = task.replace('’', "'");
        for sentence in task.split(['\n', ';']).flat_map(|line| line.split(". ")) {
            brief.read_words(sentence, root);
            let lower = sentence.to_lowercase();
            let is_negated = lower.split(' ').any(|word| among(word, "not don't never"));
            if !is_negated
                && ["pass", "succeed", "green", "clean"]
                    .iter()
                    .any(|word| lower.contains(word))
            {
                let quoted = sentence.split('`').skip(1).step_by(2);
                brief
                    .commands
                    .extend(quoted.filter(|text| is_check(text)).map(String::from));
            }
        }
        brief
    }

    fn read_words(&mut self, sentence: &str, root: &Path) {
        let words: Vec<&str> = sentence.split_whitespace().map(bare).collect();
        let lower: Vec<String> = words.iter().map(|word| word.to_lowercase()).collect();
        let mut mood = Mood::Plain;
        for (at, word) in words.iter().enumerate() {
            let before = |steps: usize| at.checked_sub(steps).map_or("", |at| &lower[at]);
            let (this, last) = (lower[at].as_str(), before(1));
            self.removes_files |= among(this, REMOVAL_WORDS);
            if among(this, TOUCH_WORDS) {
                mood = match last {
                    _ if among(last, NEGATIONS) => Mood::Frozen,
                    "only" => Mood::Only,
                    "or" => mood,
                    _ => Mood::Plain,
                };
            } else if this == "only" && among(last, TOUCH_WORDS) {
                mood = Mood::Only;
            } else if this == "leave"
                && lower[at..]
                    .iter()
                    .take(LEAVE_WORDS_MAX)
                    .any(|word| word == "alone")
            {
                mood = Mood::Frozen;
            } else if among(this, "outside except") && matches!(mood, Mood::Frozen) {
                mood = Mood::Only;
            } else if this == "lines"
                && (among(before(2), "most under within")
                    || among(before(3), "fewer less")
                    || among(before(4), NEGATIONS))
            {
                self.lines_max = last.parse().ok();
            } else if Pattern::parse(word).is_ok() && root.join(word).exists() {
                match mood {
                    Mood::Frozen => self.frozen.push((*word).into()),
                    Mood::Only => self.only.push((*word).into()),
                    Mood::Plain => {}
                }
            } else if !among(this, FILLERS) {
                // As in "without changing the API of app.py", which does not rule that file out.
                mood = Mood::Plain;
            }
        }
    }
}

/// Whether the task is to mend something, which a check should then show to be broken.
pub(crate) fn is_fix(task: &str) -> bool {
    let mut words = task.split_whitespace();
    words.any(|word| among(&bare(word).to_lowercase(), FIX_WORDS))
}

/// Without quotes and punctuation.
fn bare(word: &str) -> &str {
    let word = word.trim_start_matches(['`', '"', '\'', '(']);
    word.trim_end_matches(['`', '"', '\'', ')', ',', '.', ':', '!', '/'])
}

fn is_check(command: &str) -> bool {
    let program = command.split(' ').next().unwrap_or_default();
    is_tool(program) || among(program, CHECKERS) || program.starts_with("./")
}
