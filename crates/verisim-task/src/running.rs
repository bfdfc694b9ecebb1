//! Calls as futures, for any executor. Each runs on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Waker};

use crate::action::Action;
use crate::call::no_thread;
use crate::error::Error;
use crate::outcome::Outcome;
use crate::signals::Signals;
use crate::toolbox::Answer;
use crate::workspace::Workspace;

type Work<T> = Box<dyn FnOnce(&Signals) -> Result<T, Error> + Send>;

/// A call that begins when it is first polled. Dropping it interrupts the call and discards its stage,
/// unless the command has already ended; its change is then settled as usual, and is in the history.
#[must_use = "nothing runs until it is awaited"]
pub struct Running<T> {
    work: Option<Work<T>>,
    signals: Option<Signals>,
    shared: Arc<Mutex<Shared<T>>>,
}

struct Shared<T> {
    result: Option<std::thread::Result<Result<T, Error>>>,
    waker: Option<Waker>,
}

impl Workspace {
    /// As [`Workspace::run`]. The future takes the place of the action's own [signals](Action::signals).
    pub fn run_async(&self, action: Action) -> Running<Outcome> {
        self.spawn(|workspace, signals| workspace.run(action.signals(signals)))
    }

    /// As [`Workspace::answer`]. It fails only if no thread can be started.
    pub fn answer_async(
        &self,
        tool: impl Into<String>,
        input: impl Into<String>,
    ) -> Running<Answer> {
        let tool = tool.into();
        let input = input.into();
        self.spawn(move |workspace, signals| Ok(workspace.answer(&tool, &input, Some(signals))))
    }

    /// Any other call. Give it the signals, so that dropping the future interrupts it.
    pub fn spawn<T>(
        &self,
        call: impl FnOnce(&Self, &Signals) -> Result<T, Error> + Send + 'static,
    ) -> Running<T> {
        let workspace = self.clone();
        let shared = Shared {
            result: None,
            waker: None,
        };
        Running {
            work: Some(Box::new(move |signals| call(&workspace, signals))),
            signals: None,
            shared: Arc::new(shared.into()),
        }
    }
}

impl<T: Send + 'static> Running<T> {
    fn start(&mut self, work: Work<T>) -> Result<(), Error> {
        let signals = self.signals.insert(Signals::new()?).clone();
        let shared = self.shared.clone();
        let finish = move || {
            let result = catch_unwind(AssertUnwindSafe(|| work(&signals)));
            let mut shared = shared.lock().unwrap_or_else(PoisonError::into_inner);
            shared.result = Some(result);
            let waker = shared.waker.take();
            drop(shared);
            if let Some(waker) = waker {
                waker.wake();
            }
        };
        let thread = std::thread::Builder::new().name("verisim-call".into());
        thread.spawn(finish).map_err(no_thread)?;
        Ok(())
    }
}

impl<T: Send + 'static> Future for Running<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(work) = self.work.take() {
            self.start(work)?;
        }
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        match shared.result.take() {
            Some(result) => {
                Poll::Ready(result.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            }
            None => {
                shared.waker = Some(context.waker().clone());
                Poll::Pending
            }
        }
    }
}

impl<T> Drop for Running<T> {
    fn drop(&mut self) {
        if let Some(signals) = &self.signals {
            signals.interrupt();
        }
    }
}

impl<T> std::fmt::Debug for Running<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Running")
            .field("begun", &self.work.is_none())
            .finish_non_exhaustive()
    }
}
