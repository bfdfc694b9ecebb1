//! A script's commands as a person would spell them, for matching against that person's rules.

use crate::builtins;
use crate::command::RedirectionKind;
use crate::syntax::{self, Form, List, Piece, RawWord, Redirect, Stage, SyntaxError};

/// The words of each command that bash may find in `script`, without quotes and with nothing expanded.
///
/// It rather lists too many. It reads on after a mistake, but only of a valid script does it list all. What a command
/// runs in turn, as `eval` does, is not listed. The script's last command comes last.
///
/// ```
/// let commands = verisim_shell::possible_commands("f() { A=1 git 'push' > log; }");
/// assert!(commands.iter().any(|words| words == &["git", "push"]));
/// ```
pub fn possible_commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    // The parser skips the inside of arithmetic and of nested backquotes. Spelt so, they are read as commands.
    let opened_up = script.replace("((", "( (").replace("\\`", ";");
    if opened_up != script {
        commands.extend(syntax::outline_despite_mistakes(&opened_up).commands);
    }
    commands.extend(syntax::outline_despite_mistakes(script).commands);

    let mut possible = Vec::new();
    for command in commands {
        let words = command.words.into_iter();
        let words: Vec<String> = words
            .skip_while(|word| builtins::is_assignment(word))
            .collect();
        if !words.is_empty() {
            possible.push(words);
        }
    }
    possible
}

/// The text of each command with its quotes and assignments, and again with its redirections if it has any.
///
/// Unlike [`possible_commands`], this leaves out what the locator does not follow, such as functions.
///
/// ```
/// let texts = verisim_shell::command_texts("ls && echo  'a' >log")?;
/// assert_eq!(texts, ["ls", "echo 'a'", "echo 'a' > log"]);
/// # Ok::<(), verisim_shell::SyntaxError>(())
/// ```
pub fn command_texts(script: &str) -> Result<Vec<String>, SyntaxError> {
    let mut texts = Vec::new();
    add_list(&syntax::parse(script)?.list, &mut texts);
    Ok(texts)
}

/// The text of each command with its quotes and assignments, if those are surely all there is to `script`.
///
/// It then has no compound command, substitution or unquoted variable, and no redirection but `2>&1`.
///
/// ```
/// use verisim_shell::plain_commands;
///
/// assert_eq!(plain_commands("make 2>&1 | wc  -l").unwrap(), ["make", "wc -l"]);
/// assert_eq!(plain_commands("make > log"), None);
/// ```
pub fn plain_commands(script: &str) -> Option<Vec<String>> {
    let parsed = syntax::parse(script).ok()?;
    if parsed.doubt.is_some() || parsed.list.iter().any(|pipeline| pipeline.is_negated) {
        return None;
    }
    let mut texts = Vec::new();
    for stage in parsed.list.iter().flat_map(|pipeline| &pipeline.stages) {
        let Form::Simple(words) = &stage.form else {
            return None;
        };
        if !words.iter().all(is_plain) || !stage.redirects.iter().all(joins_errors_to_output) {
            return None;
        }
        texts.push(text_of(words));
    }
    Some(texts)
}

/// False only if `script` surely ends in the directory in which it starts, in a bash with no inherited functions.
///
/// ```
/// use verisim_shell::may_change_directory;
///
/// assert!(may_change_directory("f() { builtin 'cd' lib; }; f"));
/// assert!(may_change_directory("$COMMAND lib"));
/// assert!(!may_change_directory("git add . && echo 'then cd lib'"));
/// ```
pub fn may_change_directory(script: &str) -> bool {
    const MOVING: [&str; 8] = [
        "cd", "pushd", "popd", "source", ".", "eval", "alias", "trap",
    ];
    let Ok(parsed) = syntax::parse(script) else {
        return true;
    };
    let mut invoked = parsed.outline.commands.iter().filter_map(builtins::invoked);
    invoked.any(|(name, _)| MOVING.contains(&name) || builtins::is_computed(name))
}

fn add_list(list: &List, texts: &mut Vec<String>) {
    for stage in list.iter().flat_map(|pipeline| &pipeline.stages) {
        add_stage(stage, texts);
    }
}

fn add_stage(stage: &Stage, texts: &mut Vec<String>) {
    for redirect in &stage.redirects {
        add_substitutions(&redirect.target, texts);
    }
    match &stage.form {
        Form::Simple(words) => add_command(words, &stage.redirects, texts),
        Form::Group(list) | Form::Subshell(list) => add_list(list, texts),
        Form::For { values, body, .. } => {
            for value in values {
                add_substitutions(value, texts);
            }
            add_list(body, texts);
        }
        Form::If {
            condition,
            then,
            otherwise,
        } => {
            add_list(condition, texts);
            add_list(then, texts);
            for (condition, body) in otherwise {
                if let Some(condition) = condition {
                    add_list(condition, texts);
                }
                add_list(body, texts);
            }
        }
        Form::Opaque(_, lists) => {
            for list in lists {
                add_list(list, texts);
            }
        }
    }
}

fn add_command(words: &[RawWord], redirects: &[Redirect], texts: &mut Vec<String>) {
    for word in words {
        add_substitutions(word, texts);
    }
    let text = text_of(words);
    texts.push(text.clone());
    if !redirects.is_empty() {
        let redirections: Vec<String> = redirects.iter().map(text_of_redirect).collect();
        let whole = format!("{text} {}", redirections.join(" "));
        texts.push(whole.trim_start().into());
    }
}

fn add_substitutions(word: &RawWord, texts: &mut Vec<String>) {
    for piece in &word.pieces {
        if let Piece::Output { list, .. } | Piece::Opaque(_, list) = piece {
            add_list(list, texts);
        }
    }
}

fn text_of(words: &[RawWord]) -> String {
    let sources: Vec<&str> = words.iter().map(|word| word.source.as_str()).collect();
    sources.join(" ")
}

fn text_of_redirect(redirect: &Redirect) -> String {
    let (operator, usual_descriptor) = match redirect.kind {
        RedirectionKind::Read => ("< ", 0),
        RedirectionKind::ReadWrite => ("<> ", 0),
        RedirectionKind::Text => ("<<< ", 0),
        RedirectionKind::Write => ("> ", 1),
        RedirectionKind::Append => (">> ", 1),
        RedirectionKind::Duplicate => (">&", 1),
    };
    let target = &redirect.target.source;
    if redirect.descriptor == usual_descriptor {
        format!("{operator}{target}")
    } else {
        format!("{}{operator}{target}", redirect.descriptor)
    }
}

fn is_plain(word: &RawWord) -> bool {
    word.pieces.iter().all(|piece| match piece {
        Piece::Bare(_) | Piece::Quoted(_) => true,
        Piece::Variable { is_quoted, .. } => *is_quoted,
        Piece::Output { .. } | Piece::Unknown | Piece::Opaque(..) => false,
    })
}

fn joins_errors_to_output(redirect: &Redirect) -> bool {
    redirect.kind == RedirectionKind::Duplicate
        && redirect.descriptor == 2
        && redirect.target.source == "1"
}
