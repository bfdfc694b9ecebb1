//! The compiled Lean machine, as `proof/Replay.lean` is spoken to.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use verisim_task::Actor;

const PROGRAM: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../verisim-gate/proof/.lake/build/bin/replay"
);

pub(crate) struct Machine {
    process: Child,
    input: ChildStdin,
    output: BufReader<ChildStdout>,
    /// The kinds of call so far.
    pub(crate) calls: BTreeSet<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    /// The call is not admitted.
    Refused,
    /// A commit is open after it.
    Open,
    Idle,
}

/// A version that the machine keeps.
pub(crate) struct Kept {
    pub(crate) change: usize,
    pub(crate) path: usize,
    pub(crate) content: usize,
}

/// A list as the machine reads it.
pub(crate) fn list(members: &[usize]) -> Vec<usize> {
    [&[members.len()], members].concat()
}

impl Machine {
    pub(crate) fn start() -> io::Result<Self> {
        let mut process = Command::new(PROGRAM)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let (Some(input), Some(output)) = (process.stdin.take(), process.stdout.take()) else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        Ok(Self {
            process,
            input,
            output: BufReader::new(output),
            calls: BTreeSet::new(),
        })
    }

    pub(crate) fn call(
        &mut self,
        actor: Actor,
        wish: &'static str,
        numbers: &[usize],
    ) -> io::Result<Answer> {
        let actor = match actor {
            Actor::Person => 1,
            Actor::Automation => 2,
            _ => 0,
        };
        self.calls.insert(wish);
        match self.ask(wish, &[&[actor], numbers].concat())?.trim() {
            "refused" => Ok(Answer::Refused),
            "open" => Ok(Answer::Open),
            "idle" => Ok(Answer::Idle),
            other => Err(io::Error::other(format!("it says {other:?}"))),
        }
    }

    /// Of one change, or of all.
    pub(crate) fn kept(&mut self, change: Option<usize>) -> io::Result<Vec<Kept>> {
        let answer = self.ask("kept", change.as_slice())?;
        let numbers: Result<Vec<usize>, _> = answer.split_whitespace().map(str::parse).collect();
        let numbers = numbers.map_err(io::Error::other)?;
        let mut kept = Vec::new();
        for &[change, path, content] in numbers.as_chunks().0 {
            kept.push(Kept {
                change,
                path,
                content,
            });
        }
        Ok(kept)
    }

    fn ask(&mut self, word: &str, numbers: &[usize]) -> io::Result<String> {
        let mut line = String::from(word);
        for number in numbers {
            line += &format!(" {number}");
        }
        line.push('\n');
        self.input.write_all(line.as_bytes())?;

        let mut answer = String::new();
        if self.output.read_line(&mut answer)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(answer)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
