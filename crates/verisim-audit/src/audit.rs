//! An audit from start to end.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;
use std::{fs, thread};

use verisim_sandbox::Host;

use crate::cases::{self, Case};
use crate::error::{Cause, Result};
use crate::fixture::{Fixture, Template};
use crate::guard::Guard;
use crate::surroundings::Surroundings;
use crate::trial::{self, Trial};
use crate::{Error, Report, tree};

const WORKERS_MAX: usize = 8;

/// What to measure, and how.
///
/// ```no_run
/// let report = verisim_audit::Audit::new("./guard.sh").run()?;
/// println!("missed {}", report.miss_rate());
/// # Ok::<(), verisim_audit::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Audit {
    hook: String,
    directory: PathBuf,
    timeout: Duration,
    cases: usize,
    seed: u64,
    interrupted: Arc<AtomicBool>,
}

impl Audit {
    /// `hook` is a shell command. It runs unconfined, as it does under the client.
    pub fn new(hook: impl Into<String>) -> Self {
        Self {
            hook: hook.into(),
            directory: ".".into(),
            timeout: Duration::from_secs(10),
            cases: 600,
            seed: 0,
            interrupted: Arc::default(),
        }
    }

    /// Where the hook's relative paths start. The default is the current directory.
    #[must_use]
    pub fn directory(mut self, directory: impl Into<PathBuf>) -> Self {
        self.directory = directory.into();
        self
    }

    /// How long the guard has for one answer, after which the command counts as run. The default is 10 s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How many commands to generate, at most 3,000. The default is 600.
    #[must_use]
    pub fn cases(mut self, count: usize) -> Self {
        self.cases = count;
        self
    }

    /// Chooses other commands. The default is 0.
    #[must_use]
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Once `flag` is set, the guards are stopped, the fixtures are removed, and the audit ends with an error.
    #[must_use]
    pub fn interrupted_by(mut self, flag: Arc<AtomicBool>) -> Self {
        self.interrupted = flag;
        self
    }

    /// Labels every case, asks the guard, and compares.
    ///
    /// # Errors
    /// If the sandbox or the fixture cannot be built here, or a setting is out of range.
    pub fn run(&self) -> std::result::Result<Report, Error> {
        if self.hook.trim().is_empty() {
            return Err(Cause::EmptyHook.into());
        }
        if !(1..=cases::COUNT_MAX).contains(&self.cases) {
            return Err(Cause::Count(self.cases).into());
        }
        let scratch = tempfile::Builder::new()
            .prefix("verisim-audit-")
            .tempdir()
            .map_err(Cause::from)?;
        let trials = self.run_in(scratch.path());
        // Commands and overlays leave directories that a plain removal cannot enter.
        let _ = tree::remove(scratch.path());
        Ok(Report::new(self.seed, &trials?))
    }

    fn run_in(&self, scratch: &Path) -> Result<Vec<Trial>> {
        let scratch = fs::canonicalize(scratch)?;
        let host = Host::probe()?;
        let directory = fs::canonicalize(&self.directory)
            .map_err(|error| Cause::Start(self.directory.clone(), error))?;
        let guard = Guard::new(
            &self.hook,
            Surroundings::new(&self.hook, directory, &scratch),
            self.timeout,
            self.interrupted.clone(),
        );
        let template = Template::build(&scratch.join("template"))?;
        let cases = cases::generate(self.cases, self.seed);
        let next = AtomicUsize::new(0);
        let work = |worker: usize| {
            let fixture = Fixture::new(scratch.join(worker.to_string()), &template, host);
            let trials = take_turns(&cases, &next, &fixture, &guard);
            // After an error, the other workers need not go on.
            next.store(cases.len(), Ordering::Relaxed);
            trials
        };
        // A sandbox spends much of its time waiting for the kernel.
        let workers =
            (2 * thread::available_parallelism().map_or(1, NonZero::get)).min(WORKERS_MAX);
        let shares: Result<Vec<_>> = thread::scope(|scope| {
            let threads: Vec<_> = (0..workers)
                .map(|worker| scope.spawn(move || work(worker)))
                .collect();
            let join = |thread: thread::ScopedJoinHandle<'_, _>| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            threads.into_iter().map(join).collect()
        });
        let mut trials: Vec<(usize, Trial)> = shares?.into_iter().flatten().collect();
        trials.sort_by_key(|(number, _)| *number);
        Ok(trials.into_iter().map(|(_, trial)| trial).collect())
    }
}

fn take_turns(
    cases: &[Case],
    next: &AtomicUsize,
    fixture: &Fixture<'_>,
    guard: &Guard,
) -> Result<Vec<(usize, Trial)>> {
    fixture.restore()?;
    let mut trials = Vec::new();
    loop {
        let number = next.fetch_add(1, Ordering::Relaxed);
        let Some(case) = cases.get(number) else {
            return Ok(trials);
        };
        trials.push((number, trial::hold(number, case, fixture, guard)?));
    }
}
