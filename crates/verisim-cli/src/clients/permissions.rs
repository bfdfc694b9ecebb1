//! The user's own rules for Claude Code's shell. It holds them against the rewritten command, where they no
//! longer match, so they are applied to the original here.

use serde_json::Value;

/// Words after which the real command comes.
const KEYWORDS: [&str; 9] = [
    "if", "then", "else", "elif", "while", "until", "do", "!", "{",
];
/// Programs after whose own arguments it comes.
const WRAPPERS: [&str; 9] = [
    "time", "timeout", "nohup", "nice", "stdbuf", "xargs", "command", "exec", "env",
];
const WRAPPER_WORDS_MAX: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Ruling {
    Deny(String),
    Ask,
    Allow,
    /// The client decides, which usually means that it asks.
    None,
}

/// `settings` are the contents of all its files.
pub(super) fn ruling(script: &str, settings: &[Value]) -> Ruling {
    let rules = |list: &str| -> Vec<&str> {
        let lists = settings
            .iter()
            .filter_map(|settings| settings["permissions"][list].as_array());
        lists.flatten().filter_map(|rule| rule.as_str()).collect()
    };
    // An administrator may have made the user's own `allow` void.
    let is_managed = settings
        .iter()
        .any(|settings| settings["allowManagedPermissionRulesOnly"] == true);
    decide(
        script,
        &rules("deny"),
        &rules("ask"),
        &if is_managed {
            Vec::new()
        } else {
            rules("allow")
        },
    )
}

fn decide(script: &str, deny: &[&str], ask: &[&str], allow: &[&str]) -> Ruling {
    let (commands, is_plain) = commands_of(script);
    // In a comment or a here-document, an apostrophe is no quote and must hide nothing.
    let may_mislead = script.contains('#') || script.contains("<<");
    let lines = script
        .lines()
        .filter(|_| may_mislead)
        .flat_map(|line| commands_of(line).0);
    let bare: Vec<String> = commands
        .iter()
        .cloned()
        .chain(lines)
        .flat_map(|line| readings(&line))
        .collect();
    let catches = |rule: &&&str| {
        commands
            .iter()
            .chain(&bare)
            .map(String::as_str)
            .chain([script])
            .any(|command| covers(rule, command))
    };
    let is_allowed = |command: &String| allow.iter().any(|rule| covers(rule, command));
    match deny.iter().find(catches) {
        Some(rule) => Ruling::Deny((*rule).into()),
        None if ask.iter().any(|rule| catches(&rule)) => Ruling::Ask,
        None if is_plain && !commands.is_empty() && commands.iter().all(is_allowed) => {
            Ruling::Allow
        }
        None => Ruling::None,
    }
}

/// The simple commands, and whether that is all there is to the script: no substitution, group or file written.
fn commands_of(script: &str) -> (Vec<String>, bool) {
    let (mut commands, mut is_plain, mut quote) = (vec![String::new()], true, None);
    let script = script
        .replace("2>&1", "")
        .replace(">&", ">")
        .replace("\\\n", "");
    // For each open substitution, the letter that closes it and the quote that it lies in.
    let (mut letters, mut around) = (script.chars().peekable(), Vec::new());
    while let Some(letter) = letters.next() {
        let opens = quote != Some('\'')
            && (letter == '`' || (letter == '$' && letters.next_if_eq(&'(').is_some()));
        is_plain &= !(opens || (quote.is_none() && "()<>#$".contains(letter)));
        if opens || (quote.is_none() && ";&|\n()".contains(letter)) {
            match around.pop_if(|(closer, _)| *closer == letter) {
                Some((_, outer)) => quote = outer,
                None if letter == '`' => around.push(('`', quote.take())),
                None if opens || letter == '(' => around.push((')', quote.take())),
                None => {}
            }
            commands.push(String::new());
            continue;
        }
        let escaped = letters.next_if(|_| letter == '\\' && quote != Some('\''));
        quote = match (quote, letter) {
            (None, '\'' | '"') => Some(letter),
            (quote, _) => quote.filter(|open| *open != letter),
        };
        commands
            .last_mut()
            .into_iter()
            .for_each(|command| command.extend([letter].into_iter().chain(escaped)));
    }
    let tidy = |command: &String| command.split_whitespace().collect::<Vec<_>>().join(" ");
    (
        commands
            .iter()
            .map(tidy)
            .filter(|command| !command.is_empty())
            .collect(),
        is_plain && quote.is_none(),
    )
}

/// What `command` may run, without quotes, redirections and comments.
fn readings(command: &str) -> Vec<String> {
    let (words, mut is_target) = (words_of(command), false);
    let words = words
        .iter()
        .take_while(|word| !word.starts_with('#'))
        .filter_map(|word| {
            let kept = match word.split_once(['<', '>']) {
                Some((before, _)) => {
                    Some(before).filter(|before| !before.bytes().all(|byte| byte.is_ascii_digit()))
                }
                None => Some(word.as_str()).filter(|_| !is_target),
            };
            is_target = word.ends_with(['<', '>']);
            kept
        });
    let words: Vec<&str> = words
        .skip_while(|word| KEYWORDS.contains(word) || word.contains('='))
        .collect();
    let is_wrapped = words.first().is_some_and(|first| WRAPPERS.contains(first));
    let starts = if is_wrapped {
        WRAPPER_WORDS_MAX.min(words.len())
    } else {
        1
    };
    (0..starts).map(|start| words[start..].join(" ")).collect()
}

fn words_of(command: &str) -> Vec<String> {
    let (mut words, mut word, mut quote, mut letters) =
        (Vec::new(), String::new(), None, command.chars());
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (None, ' ') => words.push(std::mem::take(&mut word)),
            (None, '\'' | '"') => quote = Some(letter),
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => word.extend(letters.next()),
            _ => word.push(letter),
        }
    }
    words.push(word);
    words
}

fn covers(rule: &str, command: &str) -> bool {
    let Some(pattern) = rule
        .strip_prefix("Bash(")
        .and_then(|rest| rest.strip_suffix(')'))
    else {
        return rule == "Bash";
    };
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(start) => matches(start, command) || matches(&format!("{start} *"), command),
        None => matches(pattern, command),
    }
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else {
        return pattern == text;
    };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text
        .strip_prefix(first)
        .and_then(|text| text.strip_suffix(last));
    between
        .and_then(|text| {
            middle
                .split('*')
                .try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::{Ruling, decide};

    fn ruling(script: &str) -> Ruling {
        decide(
            script,
            &["Bash(git push:*)", "Read(x)"],
            &["Bash(rm *)"],
            &["Bash(git *)", "Bash(npm run * --dry)", "Bash(ls)"],
        )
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
            "timeout 60 git push",
            "nice -n 5 env -u A git push",
            "# it's ready\ngit push",
            "cat > notes <<END\nit's ready\nEND\nls && git push",
        ] {
            assert_eq!(
                ruling(script),
                Ruling::Deny("Bash(git push:*)".into()),
                "{script}"
            );
        }
        assert_eq!(ruling("ls; rm a"), Ruling::Ask);
        assert_eq!(
            decide("make > 'my log' # now", &[], &["Bash(make)"], &["Bash"]),
            Ruling::Ask
        );
    }

    #[test]
    fn a_script_is_allowed_only_if_all_of_it_is() {
        for script in [
            "git commit -m 'a; git push'",
            "ls | git hash-object 2>&1",
            "npm run a b --dry",
            "git pushed",
        ] {
            assert_eq!(ruling(script), Ruling::Allow, "{script}");
        }
        for script in [
            "ls -l",
            "git log; make",
            "git log `make`",
            "git log > a",
            "git log \\'; make",
            "git log # '\nmake # '",
            "",
        ] {
            assert_eq!(ruling(script), Ruling::None, "{script}");
        }
    }
}
