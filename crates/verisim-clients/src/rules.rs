//! The user's own rules for a client's shell.
//!
//! The client holds them against the rewritten command, where they no longer match, so they are applied to the
//! original here. Doubt goes against the script: a rule that denies or asks catches whatever it might cover, and
//! rules that allow must cover everything.

use std::path::Path;

use regex_lite::Regex;
use serde_json::json;
use verisim_gate::ClientRules;
use verisim_shell::{command_texts, plain_commands, possible_commands};

use crate::named_files::NamedFiles;

/// Programs that run the command which follows their own arguments.
const WRAPPERS: [&str; 9] = [
    "time", "timeout", "nohup", "nice", "stdbuf", "xargs", "command", "exec", "env",
];
/// How far after a wrapper its command is looked for.
const WRAPPER_WORDS_MAX: usize = 16;
const SHELLS: [&str; 4] = ["sh", "bash", "dash", "zsh"];
const SHELLS_NESTED_MAX: usize = 3;

#[derive(Debug, Default)]
pub(crate) struct Rules {
    pub(crate) deny: Vec<Rule>,
    pub(crate) ask: Vec<Rule>,
    pub(crate) allow: Vec<Rule>,
    /// Each takes the commands that it covers away from the rules of a lower priority.
    pub(crate) exceptions: Vec<Rule>,
    /// What the sandbox and the gate are to enforce.
    pub(crate) paths: ClientRules,
    /// The paths about which the user wants to be asked.
    pub(crate) asked_paths: ClientRules,
    /// Why a rule cannot be enforced, with the remedy. No command runs while there is one.
    pub(crate) unusable: Vec<String>,
    /// An administrator has said that only managed rules may allow.
    pub(crate) is_managed: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    /// As the user wrote it.
    pub(crate) text: String,
    /// It covers a command that matches one of these.
    pub(crate) patterns: Vec<Pattern>,
    pub(crate) priority: i64,
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    /// The whole command, with `*` for any text.
    Wildcards(String),
    /// The choices for each of the command's first words. The program may be named by its path.
    Prefix(Vec<Vec<String>>),
    /// Is searched for in the tool's input, as Gemini CLI writes that: JSON with a NUL around each field.
    Input(Regex),
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// With the reason, for the agent.
    Deny(String),
    Run(Permission),
}

/// Whether the user is asked before a command runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Permission {
    Ask,
    Allow,
    /// The client decides, which usually means that it asks.
    Undecided,
}

impl Rules {
    /// What the rules make of a script that starts in `directory`.
    pub(crate) fn apply(&self, script: &str, directory: &Path) -> Ruling {
        if let Some(problem) = self.unusable.first() {
            return Ruling::Deny(format!("Tell the user that no command can run: {problem}."));
        }
        let files = if self.has_paths() {
            NamedFiles::of(script, directory)
        } else {
            NamedFiles::default()
        };
        if let Some(rule) = files.broken_rule(&self.paths) {
            return denial(rule.text());
        }
        if let Some(ruling) = self.objection(script) {
            return ruling;
        }
        if files.broken_rule(&self.asked_paths).is_some() {
            return Ruling::Run(Permission::Ask);
        }
        if !self.is_managed && self.allows(script) {
            return Ruling::Run(Permission::Allow);
        }
        Ruling::Run(Permission::Undecided)
    }

    pub(crate) fn denies(&self, command: &str) -> bool {
        self.deny.iter().any(|rule| self.holds(rule, command))
    }

    fn has_paths(&self) -> bool {
        let none = ClientRules::default();
        self.paths != none || self.asked_paths != none
    }

    /// What the rules that deny or ask make of the script, if anything.
    fn objection(&self, script: &str) -> Option<Ruling> {
        if self.deny.is_empty() && self.ask.is_empty() {
            return None;
        }
        let texts = command_texts(script);
        let is_valid = texts.is_ok();
        let mut spellings = texts.unwrap_or_default();
        spellings.push(script.to_string());
        add_commands(script, SHELLS_NESTED_MAX, &mut spellings);

        let catches = |rule: &Rule| spellings.iter().any(|command| self.holds(rule, command));
        if let Some(rule) = self.deny.iter().find(|rule| catches(rule)) {
            return Some(denial(&rule.text));
        }
        // Bash runs a script up to its mistake, and has other limits than the parser.
        if !is_valid || self.ask.iter().any(catches) {
            return Some(Ruling::Run(Permission::Ask));
        }
        None
    }

    fn holds(&self, rule: &Rule, command: &str) -> bool {
        let overrides = |other: &Rule| other.priority > rule.priority && other.covers(command);
        rule.covers(command) && !self.exceptions.iter().any(overrides)
    }

    fn allows(&self, script: &str) -> bool {
        if self.allow.is_empty() {
            return false;
        }
        let Some(commands) = plain_commands(script) else {
            return false;
        };
        let is_allowed = |command: &String| self.allow.iter().any(|rule| rule.covers(command));
        !commands.is_empty() && commands.iter().all(is_allowed)
    }
}

impl Rule {
    /// A rule of a client that has no priorities.
    pub(crate) fn new(text: impl Into<String>, patterns: Vec<Pattern>) -> Self {
        Self {
            text: text.into(),
            patterns,
            priority: 0,
        }
    }

    pub(crate) fn covers(&self, command: &str) -> bool {
        self.patterns.iter().any(|pattern| match pattern {
            Pattern::Wildcards(text) => matches(text, command),
            Pattern::Prefix(choices) => starts_with(choices, command),
            Pattern::Input(regex) => {
                regex.is_match(&format!("{{\0\"command\":{}\0}}", json!(command)))
            }
        })
    }
}

impl Pattern {
    /// The commands that start with the words of `text`.
    pub(crate) fn words(text: &str) -> Self {
        let words = text.split_whitespace();
        Self::Prefix(words.map(|word| vec![word.into()]).collect())
    }
}

fn denial(rule: &str) -> Ruling {
    Ruling::Deny(format!("The user's rule {rule} denies this command."))
}

/// Adds each command that `script` might run, also through `depth` levels of `sh -c`.
fn add_commands(script: &str, depth: usize, spellings: &mut Vec<String>) {
    for words in possible_commands(script) {
        let mut inner = None;
        for start in 0..possible_starts(&words) {
            spellings.push(words[start..].join(" "));
            inner = inner.or(script_for_shell(&words[start..]));
        }
        if let Some(inner) = inner
            && depth > 0
        {
            add_commands(inner, depth - 1, spellings);
        }
    }
}

/// The script in a command such as `bash -lc SCRIPT`.
fn script_for_shell(words: &[String]) -> Option<&str> {
    let (program, arguments) = words.split_first()?;
    let name = program.rsplit('/').next()?;
    if !SHELLS.contains(&name) {
        return None;
    }
    let is_script_flag =
        |word: &String| word.starts_with('-') && !word.starts_with("--") && word.contains('c');
    let flag = arguments.iter().position(is_script_flag)?;
    let script = arguments[flag..]
        .iter()
        .find(|word| !word.starts_with('-'))?;
    Some(script)
}

/// How many of a command's first words could name the program that it runs in the end.
fn possible_starts(words: &[String]) -> usize {
    match words.first() {
        Some(name) if WRAPPERS.contains(&name.as_str()) => words.len().min(WRAPPER_WORDS_MAX),
        _ => 1,
    }
}

fn starts_with(choices: &[Vec<String>], command: &str) -> bool {
    let program = command.split(' ').next().unwrap_or_default();
    let name_start = program.rfind('/').map_or(0, |slash| slash + 1);
    [command, &command[name_start..]].into_iter().any(|text| {
        let mut words = choices.iter().map(Vec::as_slice);
        words.try_fold(text, after_choice).is_some()
    })
}

/// What follows the word at the start of `text`, if that is one of `choices`.
fn after_choice<'a>(text: &'a str, choices: &[String]) -> Option<&'a str> {
    for choice in choices {
        match text.strip_prefix(choice.as_str()) {
            Some("") => return Some(""),
            Some(rest) if rest.starts_with(' ') => return Some(&rest[1..]),
            _ => {}
        }
    }
    None
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let Some(text) = text.strip_prefix(first) else {
        return false;
    };
    let Some(mut text) = text.strip_suffix(last) else {
        return false;
    };
    for piece in middle.split('*') {
        match text.split_once(piece) {
            Some((_, after)) => text = after,
            None => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use super::{Pattern, Permission, Rule, Rules, Ruling};

    fn rule(texts: &[&str]) -> Rule {
        let patterns = texts
            .iter()
            .map(|text| Pattern::Wildcards(text.to_string()));
        Rule::new(texts[0], patterns.collect())
    }

    fn ruling(script: &str) -> Ruling {
        let rules = Rules {
            deny: vec![rule(&["git push", "git push *"]), rule(&["echo * > .env"])],
            ask: vec![rule(&["rm *"]), rule(&["make clean"])],
            allow: vec![rule(&["git *"]), rule(&["npm run * --dry"]), rule(&["ls"])],
            ..Rules::default()
        };
        rules.apply(script, "/".as_ref())
    }

    #[test]
    fn a_denied_command_is_found_wherever_it_stands() {
        for script in [
            "git push",
            "ls && git  push -f",
            "A=1 git push",
            "A=\"ssh -i k\" B=a\\ b git push",
            ">&2 git push",
            "git push>/dev/null",
            "2> /dev/null git <a push",
            "echo \"$(git push)\"",
            "echo \"`ls` a\"; git push",
            "echo \"$( (ls) ; git push)\"",
            "if ls; then git 'push'; fi",
            "while git push; do ls; done",
            "cat <(git push)",
            "cat <<END\n$(git push)\nEND",
            "git $'push'",
            "timeout 60 git push",
            "nice -n 5 env -u A git push",
            "# it's ready\ngit push",
            "cat > notes <<END\nit's ready\nEND\nls && git push",
        ] {
            let reason = "The user's rule git push denies this command.";
            assert_eq!(ruling(script), Ruling::Deny(reason.into()), "{script}");
        }
        assert!(matches!(ruling("ls; echo A=1 >.env"), Ruling::Deny(_)));
    }

    #[test]
    fn a_denied_command_cannot_hide_in_intricate_or_broken_bash() {
        let too_deep = format!("{}git push{}", "( ".repeat(40), " )".repeat(40));
        for script in [
            "f() { git push; }; f",
            "[[ $(git 'push') ]]",
            "echo ${a:-$(git push)}",
            "a=($(git push))",
            "case $(git push) in a) ls;; esac",
            "echo $(( $(git push) ))",
            "echo `g\\it push`",
            "echo `echo \\`git push\\``",
            "time git push",
            "bash -c 'ls; git push'",
            "env /bin/sh -ec \"zsh -c -- 'git push'\"",
            "coproc git push",
            "git push\nls '",
            &too_deep,
        ] {
            assert!(matches!(ruling(script), Ruling::Deny(_)), "{script}");
        }
    }

    #[test]
    fn the_user_is_asked_by_a_rule_or_if_the_script_cannot_be_read() {
        let too_long = format!("#{}\ngit push", " ".repeat(1 << 20));
        for script in [
            "ls; rm a",
            "make clean > 'my log' # now",
            "f() { rm a; }; f",
            "ls\nls '",
            &too_long,
        ] {
            assert_eq!(ruling(script), Ruling::Run(Permission::Ask), "{script}");
        }
    }

    #[test]
    fn a_script_is_allowed_only_if_all_of_it_is() {
        for script in [
            "git commit -m 'a; git push'",
            "git commit -m \"$MESSAGE\"",
            "ls | git hash-object 2>&1",
            "npm run a b --dry",
            "git pushed",
        ] {
            assert_eq!(ruling(script), Ruling::Run(Permission::Allow), "{script}");
        }
        for script in [
            "ls -l",
            "A=1 ls",
            "git $ARGUMENTS",
            "git log; make",
            "git log `make`",
            "git log > a",
            "git log &> a",
            "git log 2>&10",
            "git log \\'; make",
            "git log # '\nmake # '",
            "[[ -f a ]] && git log",
            "bash -c 'echo git push'",
            "cat <<'END'\ngit push\nEND",
            "",
        ] {
            let undecided = Ruling::Run(Permission::Undecided);
            assert_eq!(ruling(script), undecided, "{script}");
        }
    }
}
