//! Random text, read by the real bash too. `VERISIM_FUZZ=N` tries N times as much.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use fastrand::Rng;
use verisim_shell::{Grammar, RealTree, State, Step, Word};

const WORD_PARTS: [&str; 52] = [
    "a", "b", "ab", "d", "/", "d/", ".", "..", "*", "*", "?", "[ab]", "[!a]", "[a-c]", "[", "]",
    "{", "}", ",", "{a,b}", "{,}", "{1..3}", "{08..10}", "{a..c}", "~", "=", ":", "-", "#", "'",
    "\"", "\"", "''", "\\", "\\\n", " ", " ", "$", "$SPACED", "$STAR", "${EMPTY}", "$EMPTY",
    "$HOME", "$PWD", "$(pwd)", "$'a\\n'", "é", "\t", "link", "!", "\\ ", "\r",
];
const SCRIPT_PARTS: [&str; 52] = [
    "echo ",
    "echo a",
    ": ",
    "true",
    " ",
    " ",
    ";",
    "; ",
    "\n",
    "\n",
    "&&",
    "||",
    "|",
    "|&",
    "(",
    ")",
    "{ ",
    " }",
    "; }",
    "if ",
    "; then ",
    "; else ",
    "; elif ",
    "; fi",
    "for x in a",
    "for x ",
    "in ",
    "; do ",
    "do ",
    "; done",
    "! ",
    "$(",
    "\"",
    "'",
    "`",
    "#",
    "\\",
    "\\\n",
    "<<E",
    "\nE\n",
    "<<<",
    "2>&1",
    ">/dev/null",
    "<",
    "2",
    "x=",
    "$x",
    "$",
    "{",
    "}",
    "]]",
    "time ",
];

fn rounds(usual: usize) -> usize {
    usual * std::env::var("VERISIM_FUZZ").map_or(1, |factor| factor.parse().unwrap())
}

fn soup(rng: &mut Rng, parts: &[&str], most: usize) -> String {
    (0..rng.usize(1..=most))
        .map(|_| parts[rng.usize(..parts.len())])
        .collect()
}

fn bash(state: &State, arguments: &[&str]) -> std::process::Output {
    Command::new("bash")
        .args(arguments)
        .current_dir(state.directory())
        .env_clear()
        .envs(state.variables())
        .output()
        .unwrap()
}

/// Deep enough that no run of `..` leaves it.
fn fixture(top: &Path) -> State {
    let home = top.canonicalize().unwrap().join("1/2/3/4/5");
    fs::create_dir_all(home.join("d/d")).unwrap();
    ["a", "b", "ab", ".a", "a b", "-a", "d/a", "d/.b", "d/d/b"]
        .iter()
        .for_each(|name| fs::write(home.join(name), "").unwrap());
    [("d", "link"), ("missing", "d/link")]
        .iter()
        .for_each(|(to, name)| std::os::unix::fs::symlink(to, home.join(name)).unwrap());
    let variables = [
        ("HOME", home.to_str().unwrap()),
        ("SPACED", " a  b "),
        ("STAR", "a*"),
        ("PATH", "/usr/bin:/bin"),
    ];
    State::new(Arc::new(RealTree::new()), &home, variables)
}

#[test]
fn known_words_are_what_bash_makes_of_them() {
    let (top, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(1));
    let state = fixture(top.path());
    let (mut script, mut cases) = (String::new(), Vec::new());
    while cases.len() < rounds(3000) {
        let text = format!(
            "printf '%s\\0' first {} last",
            soup(&mut rng, &WORD_PARTS, 7)
        );
        let Ok(step) = Step::parse(&text) else {
            continue;
        };
        let analysis = Grammar::new().analyze(&state, &step);
        let words: Vec<&Word> = analysis
            .commands()
            .iter()
            .filter(|command| !command.is_substituted())
            .flat_map(|command| &command.words()[2.min(command.words().len())..])
            .collect();
        // An absolute pattern would list directories that others change.
        let stays = |word: &&Word| {
            !word.text().starts_with('/') || Path::new(word.text()).starts_with(state.directory())
        };
        if analysis.is_cleared() && words.iter().all(|word| word.is_known() && stays(word)) {
            script.push_str(&format!("{text}\necho END-OF-CASE\n"));
            // Slashes that follow each other are one to the kernel, and bash drops some after a pattern.
            cases.push((
                text,
                words
                    .iter()
                    .map(|word| format!("{}\0", word.text()))
                    .collect::<String>(),
            ));
        }
    }
    fs::write(top.path().join("script"), script).unwrap();
    let output =
        String::from_utf8(bash(&state, &[top.path().join("script").to_str().unwrap()]).stdout)
            .unwrap();
    assert_eq!(output.matches("END-OF-CASE\n").count(), cases.len());
    let plain = |words: &str| words.replace("//", "/").replace("//", "/");
    for ((text, expected), real) in cases.iter().zip(output.split("END-OF-CASE\n")) {
        assert_eq!(plain(expected), plain(real), "{text:?}");
    }
}

#[test]
fn bash_finds_no_syntax_error_in_a_cleared_step() {
    let (top, mut rng) = (tempfile::tempdir().unwrap(), Rng::with_seed(2));
    let (state, mut seen) = (fixture(top.path()), std::collections::BTreeSet::new());
    while seen.len() < rounds(500) {
        let text = soup(&mut rng, &SCRIPT_PARTS, 12);
        let is_cleared = |step| Grammar::new().analyze(&state, &step).is_cleared();
        if text.len() > 12
            && !text.starts_with('#')
            && Step::parse(&text).is_ok_and(is_cleared)
            && seen.insert(text.clone())
        {
            let checked = bash(&state, &["-n", "-c", "--", &text]);
            assert!(
                checked.status.success(),
                "{text:?}: {}",
                String::from_utf8_lossy(&checked.stderr)
            );
            assert!(Step::split(&text).is_ok(), "{text:?}");
        }
    }
}
