//! A log that somebody with the account has rewritten and signed again, so that only the replay can object.

use std::fs;
use std::path::Path;

use serde_json::Value;
use verisim_evidence::{Draft, Log};

#[derive(Clone)]
struct Event {
    kind: String,
    change: String,
    scope: String,
    data: Value,
}

#[derive(Clone)]
pub(crate) struct Forgery(Vec<Event>);

impl Forgery {
    pub(crate) fn of(state: &Path) -> Self {
        let log = Log::open(&state.join("evidence")).unwrap();
        let mut events = Vec::new();
        for index in 0..log.size().unwrap() {
            let event = log.event(index).unwrap();
            events.push(Event {
                kind: event.kind().into(),
                change: event.change().unwrap().into(),
                scope: event.scope().unwrap().into(),
                data: event.predicate().unwrap(),
            });
        }
        Self(events)
    }

    /// Sets a field of the first event that is so described. `pointer` is a JSON pointer into its data.
    pub(crate) fn set(mut self, description: &str, pointer: &str, value: Value) -> Self {
        let position = self.position(description);
        *self.0[position].data.pointer_mut(pointer).unwrap() = value;
        self
    }

    /// Drops all events that are so described.
    pub(crate) fn without(mut self, description: &str) -> Self {
        self.0.remove(self.position(description));
        self.0.retain(|event| !event.is(description));
        self
    }

    /// Puts it in the place of the log in `state`.
    pub(crate) fn sign(&self, state: &Path) {
        fs::remove_dir_all(state.join("evidence")).unwrap();
        let log = Log::open(&state.join("evidence")).unwrap();
        for event in &self.0 {
            let draft = Draft::new(&event.kind, &event.data);
            log.append(&draft.change(&event.change).scope(&event.scope))
                .unwrap();
        }
    }

    fn position(&self, description: &str) -> usize {
        let found = self.0.iter().position(|event| event.is(description));
        found.unwrap_or_else(|| panic!("no event is {description:?}"))
    }
}

impl Event {
    /// A description is the start of the event's kind, its action and that action's text.
    fn is(&self, description: &str) -> bool {
        let [action, text] = ["kind", "text"].map(|key| self.data["action"][key].as_str().unwrap());
        format!("{} {action} {text}", self.kind).starts_with(description)
    }
}
