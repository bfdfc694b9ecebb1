//! A world model that another program runs, asked in JSON Lines.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use verisim_world::{Error, Prediction, Version, World, WorldModel};

use crate::program::Program;
use crate::{BuiltIn, Result};

/// A command that begins with this many unusable answers has not understood the protocol.
const UNUSABLE_AT_START_MAX: u64 = 20;
const QUOTED_CHARS_MAX: usize = 200;

#[derive(Debug)]
pub(crate) struct CommandModel(Mutex<Conversation>);

/// How the command has answered so far.
#[derive(Clone, Debug, Default, Serialize)]
pub(crate) struct Answers {
    pub(crate) questions: u64,
    pub(crate) unusable: u64,
    pub(crate) first_unusable: Option<String>,
}

#[derive(Debug)]
struct Conversation {
    program: Program,
    answers: Answers,
}

/// The one failure of a model that is a miss, and no reason to stop.
#[derive(Debug, thiserror::Error)]
#[error("the model's answer is unusable")]
struct Unusable;

#[derive(Serialize)]
struct Question<'a, S, A> {
    version: Version<1>,
    id: u64,
    world: &'static str,
    state: &'a S,
    action: &'a A,
}

#[derive(Deserialize)]
struct Answer<D> {
    id: u64,
    delta: D,
    uncertainty: Option<f32>,
}

/// The model's prediction, or `None` if its answer was unusable.
pub(crate) fn predict_or_miss<W: World>(
    model: &dyn WorldModel<W>,
    state: &W::State,
    action: &W::Action,
) -> Result<Option<Prediction<W>>> {
    match model.predict(state, action) {
        Ok(prediction) => Ok(Some(prediction)),
        Err(Error::Backend(cause)) if cause.is::<Unusable>() => Ok(None),
        Err(error) => Err(error),
    }
}

impl CommandModel {
    pub(crate) fn new(program: Program) -> Self {
        Self(Mutex::new(Conversation {
            program,
            answers: Answers::default(),
        }))
    }

    pub(crate) fn answers(&self) -> Result<Answers> {
        Ok(self.conversation()?.answers.clone())
    }

    fn conversation(&self) -> Result<std::sync::MutexGuard<'_, Conversation>> {
        self.0
            .lock()
            .map_err(|_| Error::backend("an earlier question to the model command panicked"))
    }
}

impl<W: BuiltIn> WorldModel<W> for CommandModel {
    fn predict(&self, state: &W::State, action: &W::Action) -> Result<Prediction<W>> {
        let mut conversation = self.conversation()?;
        let id = conversation.answers.questions;
        conversation.answers.questions += 1;
        let question = Question {
            version: Version,
            id,
            world: W::KEY,
            state,
            action,
        };
        let question = serde_json::to_vec(&question).map_err(Error::backend)?;
        let line = conversation.program.ask(question).map_err(Error::backend)?;

        let answer: Answer<W::Delta> = match serde_json::from_slice(&line) {
            Ok(answer) => answer,
            Err(cause) => return Err(conversation.answers.reject(&line, &cause)),
        };
        // A stray line would otherwise shift every later answer, and the score would be wrong unnoticed.
        if answer.id != id {
            return Err(Error::Invalid(format!(
                "the model command answered question {} when asked {id}; \
                 print exactly one line for each question, and anything else to standard error",
                answer.id
            )));
        }
        Ok(Prediction::new(
            answer.delta,
            answer.uncertainty.unwrap_or(0.0),
        ))
    }
}

impl Answers {
    fn reject(&mut self, line: &[u8], cause: &serde_json::Error) -> Error {
        self.unusable += 1;
        let first = self.first_unusable.get_or_insert_with(|| {
            let line = shortened(String::from_utf8_lossy(line).trim_end());
            format!("`{line}`: {}", shortened(&cause.to_string()))
        });
        if self.unusable == self.questions && self.unusable >= UNUSABLE_AT_START_MAX {
            return Error::Invalid(format!(
                "none of the model command's first {} answers is usable. The first was {first}; \
                 answer with the question's `id` and a `delta`, as a rollout has it",
                self.unusable
            ));
        }
        Error::backend(Unusable)
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS_MAX) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
