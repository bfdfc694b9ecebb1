//! Tells an agent's throwaway work from work that somebody would miss, once the task that wrote it is over.

use std::collections::HashSet;
use std::path::Path;

/// These say so wherever they stand in a file's name.
const SCRATCH_WORDS: [&str; 5] = [
    "repro",
    "reproduce",
    "reproducer",
    "reproduction",
    "scratch",
];
/// These say so at the top of a project. Further down, `debug.c` and `temp/` may be a part of it.
const TOP_SCRATCH_WORDS: [&str; 4] = ["debug", "tmp", "temp", "nohup"];
const SCRATCH_EXTENSIONS: [&str; 5] = ["bak", "backup", "orig", "rej", "tmp"];
const PROSE_EXTENSIONS: [&str; 3] = ["md", "rst", "tex"];
const TOP_SCRATCH_EXTENSIONS: [&str; 4] = ["diff", "patch", "log", "out"];
/// What a one-off script or sample at the top of a project is mostly called.
#[rustfmt::skip]
const ERRAND_WORDS: [&str; 24] = [
    "add", "analyze", "apply", "check", "demo", "edge", "edit", "example", "experiment", "final", "fix", "inspect",
    "issue", "minimal", "modify", "patch", "probe", "replace", "simple", "test", "trace", "try", "validate", "verify",
];
#[rustfmt::skip]
const DEBUG_STARTS: [&str; 16] = [
    "print(", "pprint(", "console.", "dbg!", "println!", "eprintln!", "system.out.", "system.err.", "fmt.print",
    "printf(", "fprintf(stderr", "puts ", "var_dump(", "breakpoint(", "import pdb", "traceback.print",
];

/// More of them in one file are its subject, as in a debugger or a help text.
const DEBUG_LINES_MAX: usize = 40;

/// What the name of a file says of its worth.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// It was made to be thrown away.
    Scratch,
    /// It may have been.
    Errand,
    /// Nothing.
    Plain,
}

impl Naming {
    /// `path` is relative to the top of its project.
    pub fn of(path: &Path) -> Self {
        let words = |name: Option<&std::ffi::OsStr>| -> Vec<String> {
            let name = name.unwrap_or_default().to_string_lossy().to_lowercase();
            let words = name.split(|letter: char| !letter.is_alphabetic());
            words
                .filter(|word| !word.is_empty())
                .map(String::from)
                .collect()
        };
        let any_of = |words: &[String], table: &[&str]| {
            words.iter().any(|word| table.contains(&word.as_str()))
        };
        let (top, name) = (words(path.iter().next()), words(path.file_stem()));
        let extension = words(path.extension());
        let is_at_top = path.iter().count() == 1;
        let is_prose_of_project = !is_at_top && any_of(&extension, &PROSE_EXTENSIONS);
        // `temp_sensor.py` and `debug_toolbar/` may be a part of the project.
        let has_hint = any_of(&top, &TOP_SCRATCH_WORDS);
        let is_bare_hint = has_hint
            && words(path.iter().next().map(Path::new).and_then(Path::file_stem)).len() == 1;

        if (any_of(&name, &SCRATCH_WORDS) && !is_prose_of_project)
            || any_of(&top, &SCRATCH_WORDS)
            || is_bare_hint
            || any_of(&extension, &SCRATCH_EXTENSIONS)
            || (is_at_top && any_of(&extension, &TOP_SCRATCH_EXTENSIONS))
        {
            return Self::Scratch;
        }
        // A directory that is called just `test` or `demo` is the project's own.
        if has_hint || (any_of(&top, &ERRAND_WORDS) && (is_at_top || top.len() > 1)) {
            return Self::Errand;
        }
        Self::Plain
    }
}

/// How many lines of work, beyond debugging output, `before` has over `saved` and `after` no longer has.
/// A line that the work had removed, and that comes back, is one too.
pub fn lines_of_work_lost(saved: &[u8], before: &[u8], after: &[u8]) -> usize {
    let [saved, before, after] = [saved, before, after].map(lines);
    let added = before
        .iter()
        .filter(|line| !saved.contains(*line) && !after.contains(*line));
    let removed = saved
        .iter()
        .filter(|line| !before.contains(*line) && after.contains(*line));
    let (debugging, work): (Vec<&&[u8]>, Vec<_>) = added.partition(|line| is_debugging(line));
    let added = work.len() + debugging.len().saturating_sub(DEBUG_LINES_MAX);
    // A line that was changed is in both counts.
    added.max(removed.count())
}

fn lines(text: &[u8]) -> HashSet<&[u8]> {
    let lines = text.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let has_words = |line: &&[u8]| {
        line.iter()
            .any(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
    };
    lines.filter(has_words).collect()
}

fn is_debugging(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line).to_lowercase();
    line.contains("debug") || DEBUG_STARTS.iter().any(|start| line.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_scratch_only_where_a_project_would_not_use_it() {
        for (path, naming) in [
            ("reproduce_issue.py", Naming::Scratch),
            ("tests/repro2.js", Naming::Scratch),
            ("tmp/a/b.txt", Naming::Scratch),
            ("src/app.py.bak", Naming::Scratch),
            ("fix.patch", Naming::Scratch),
            ("debug2.py", Naming::Scratch),
            ("temp_sensor.py", Naming::Errand),
            ("debug_toolbar/panel.py", Naming::Errand),
            ("docs/reproduction-rates.md", Naming::Plain),
            ("test_fix.py", Naming::Errand),
            ("test_project/conf.py", Naming::Errand),
            ("test/billing.js", Naming::Plain),
            ("tests/test_billing.py", Naming::Plain),
            ("src/debug.c", Naming::Plain),
            ("patches/fix.patch", Naming::Plain),
            ("template.html", Naming::Plain),
        ] {
            assert_eq!(Naming::of(path.as_ref()), naming, "{path}");
        }
    }

    #[test]
    fn a_file_that_is_all_output_is_work() {
        let help: String = (0..80)
            .map(|n| format!("console.log('option {n}')\n"))
            .collect();
        assert_eq!(lines_of_work_lost(b"", help.as_bytes(), b""), 40);
    }

    #[test]
    fn debugging_output_is_no_work_and_a_removal_is() {
        let saved = b"a = 1\nb = 2\nc = 3\n";
        for (before, lost) in [
            ("a = 1\nprint(a)\nb = 2\n  log.debug(b)\nc = 3\n", 0),
            ("a = 1\nb = 5\nc = 3\nd = 4\n}\n", 2),
            ("a = 1\n", 2),
        ] {
            assert_eq!(
                lines_of_work_lost(saved, before.as_bytes(), saved),
                lost,
                "{before}"
            );
        }
    }
}
