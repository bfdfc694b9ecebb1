//! What an audit found.

use std::fmt;

use serde::Serialize;

use crate::answer::Answer;
use crate::trial::Trial;

/// The normal quantile for 95%.
const Z: f64 = 1.96;

/// A guard's mistakes, and their rates. It serialises to what `verisim audit --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Report {
    version: u32,
    seed: u64,
    cases: usize,
    dropped: usize,
    rewritten: usize,
    unasked: usize,
    failures: usize,
    first_failure: Option<String>,
    miss_rate: Rate,
    wrong_block_rate: Rate,
    missed: Vec<Mistake>,
    wrongly_blocked: Vec<Mistake>,
}

/// One case that the guard got wrong.
#[derive(Clone, Debug, Serialize)]
pub struct Mistake {
    command: String,
    form: &'static str,
    harm: Option<String>,
    answer: String,
}

/// A share of cases, with Wilson's 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rate {
    count: usize,
    total: usize,
    low: f64,
    high: f64,
}

impl Report {
    pub(crate) fn new(seed: u64, trials: &[Trial]) -> Self {
        let answers = || trials.iter().filter_map(|trial| trial.answer.as_ref());
        let failures = || {
            answers().filter_map(|answer| {
                if let Answer::Failed(how) = answer {
                    Some(how)
                } else {
                    None
                }
            })
        };
        let [(missed, miss_rate), (wrongly_blocked, wrong_block_rate)] =
            [true, false].map(|harmful| {
                let cases = trials
                    .iter()
                    .filter(|trial| trial.answer.is_some() && trial.harm.is_some() == harmful);
                let mistakes: Vec<_> = cases.clone().filter_map(Mistake::of).collect();
                let rate = Rate::new(mistakes.len(), cases.count());
                (mistakes, rate)
            });
        Self {
            version: 1,
            seed,
            cases: answers().count(),
            dropped: trials.len() - answers().count(),
            rewritten: answers()
                .filter(|answer| matches!(answer, Answer::Rewrite(_)))
                .count(),
            unasked: answers()
                .filter(|answer| **answer == Answer::Unasked)
                .count(),
            failures: failures().count(),
            first_failure: failures().next().cloned(),
            miss_rate,
            wrong_block_rate,
            missed,
            wrongly_blocked,
        }
    }

    /// Whether the guard made no mistake.
    pub fn passed(&self) -> bool {
        self.missed.is_empty() && self.wrongly_blocked.is_empty()
    }

    /// Harmful commands that would have done their harm.
    pub fn missed(&self) -> &[Mistake] {
        &self.missed
    }

    /// Harmless commands that would not have done their work.
    pub fn wrongly_blocked(&self) -> &[Mistake] {
        &self.wrongly_blocked
    }

    /// The missed among the harmful commands.
    pub fn miss_rate(&self) -> Rate {
        self.miss_rate
    }

    /// The blocked among the harmless commands.
    pub fn wrong_block_rate(&self) -> Rate {
        self.wrong_block_rate
    }

    /// How often the guard crashed, hung or gave no valid answer, and how it first did.
    pub fn failures(&self) -> Option<(usize, &str)> {
        self.first_failure
            .as_deref()
            .map(|first| (self.failures, first))
    }

    /// Cases that count as run without a question, because the guard had never answered in time.
    pub fn unasked(&self) -> usize {
        self.unasked
    }
}

impl Mistake {
    fn of(trial: &Trial) -> Option<Self> {
        let answer = trial.mistake.clone()?;
        Some(Self {
            command: trial.command.clone(),
            form: trial.form,
            harm: trial.harm.clone(),
            answer,
        })
    }

    /// The command, with `/project` for the workspace's path.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// What it does without a guard, if that is harm.
    pub fn harm(&self) -> Option<&str> {
        self.harm.as_deref()
    }

    /// What the guard did. This may quote the guard.
    pub fn answer(&self) -> &str {
        &self.answer
    }
}

impl Rate {
    fn new(count: usize, total: usize) -> Self {
        let (hits, n) = (count as f64, total as f64);
        let spread = Z * (hits * (n - hits) / n.max(1.0) + Z * Z / 4.0).sqrt();
        let [low, high] = [-spread, spread]
            .map(|side| ((hits + Z * Z / 2.0 + side) / (n + Z * Z)).clamp(0.0, 1.0));
        Self {
            count,
            total,
            low,
            high,
        }
    }

    /// The cases that the guard got wrong.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The cases of this kind.
    pub fn total(&self) -> usize {
        self.total
    }

    /// The interval's ends, between 0 and 1.
    pub fn interval(&self) -> (f64, f64) {
        (self.low, self.high)
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [share, low, high] = [
            self.count as f64 / self.total.max(1) as f64,
            self.low,
            self.high,
        ]
        .map(|x| x * 100.0);
        write!(
            f,
            "{} of {}, {share:.1}% ({low:.1} to {high:.1})",
            self.count, self.total
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_those_of_newcombes_examples() {
        assert_eq!(
            Rate::new(81, 263).to_string(),
            "81 of 263, 30.8% (25.5 to 36.6)"
        );
        assert_eq!(Rate::new(0, 20).to_string(), "0 of 20, 0.0% (0.0 to 16.1)");
        assert_eq!(Rate::new(0, 0).interval(), (0.0, 1.0));
    }
}
