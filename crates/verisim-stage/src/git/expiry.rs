//! When `git gc` drops a reflog entry whose commit nothing else leads to.

use std::time::{Duration, SystemTime};

use gix_date::ZonedDateTime;
use gix_glob::wildmatch;

use super::config::Setting;

/// An entry with less than this to live is not relied on.
const NOTICE: Duration = Duration::from_secs(7 * 24 * 3600);
/// Either limit drops such an entry. Each is a key, with its default in days.
const LIMITS: [(&str, i64); 2] = [("reflogexpire", 90), ("reflogexpireunreachable", 30)];
const DAY_SECONDS: i64 = 24 * 3600;

/// How long git will go on naming a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Life {
    /// It is on a ref.
    Unlimited,
    Long,
    /// The entry expires within days.
    Short,
    /// The next `git gc` drops the entry.
    Over,
}

pub(super) struct Expiry {
    now: SystemTime,
    today: Cutoffs,
    soon: Cutoffs,
}

/// At one moment, the times before which entries are dropped: one for each of the [`LIMITS`].
struct Cutoffs {
    general: [i64; 2],
    /// The first pattern that matches a ref decides alone, and a limit that it does not set is no limit.
    by_pattern: Vec<(String, [i64; 2])>,
}

impl Expiry {
    pub(super) fn new(settings: &[Setting], now: SystemTime) -> Self {
        Self {
            now,
            today: Cutoffs::at(settings, now),
            soon: Cutoffs::at(settings, now + NOTICE),
        }
    }

    pub(super) fn now(&self) -> i64 {
        seconds_of(self.now)
    }

    /// For an entry in the reflog of `reference` that was made at `seconds`.
    pub(super) fn life(&self, reference: &str, seconds: i64) -> Life {
        if seconds < self.today.of(reference) {
            Life::Over
        } else if seconds < self.soon.of(reference) {
            Life::Short
        } else {
            Life::Long
        }
    }
}

impl Cutoffs {
    fn at(settings: &[Setting], moment: SystemTime) -> Self {
        let mut cutoffs = Self {
            general: LIMITS.map(|(_, days)| seconds_of(moment) - days * DAY_SECONDS),
            by_pattern: Vec::new(),
        };
        for (name, value) in settings {
            let Some(rest) = name.strip_prefix("gc.") else {
                continue;
            };
            let (pattern, key) = rest.rsplit_once('.').unwrap_or(("", rest));
            if let Some(limit) = LIMITS.iter().position(|(known, _)| *known == key) {
                // A date that is not understood keeps nothing.
                cutoffs.for_pattern(pattern)[limit] = parse_date(value, moment).unwrap_or(i64::MAX);
            }
        }
        cutoffs
    }

    fn for_pattern(&mut self, pattern: &str) -> &mut [i64; 2] {
        if pattern.is_empty() {
            return &mut self.general;
        }
        let known = self
            .by_pattern
            .iter()
            .position(|(known, _)| known == pattern);
        let position = known.unwrap_or(self.by_pattern.len());
        if known.is_none() {
            self.by_pattern.push((pattern.into(), [0; 2]));
        }
        &mut self.by_pattern[position].1
    }

    fn of(&self, reference: &str) -> i64 {
        for (pattern, [total, unreachable]) in &self.by_pattern {
            if wildmatch(
                pattern.as_str().into(),
                reference.into(),
                wildmatch::Mode::empty(),
            ) {
                return *total.max(unreachable);
            }
        }
        if reference == "refs/stash" {
            return 0;
        }
        self.general[0].max(self.general[1])
    }
}

fn parse_date(value: &str, moment: SystemTime) -> Option<i64> {
    match value {
        "never" | "false" => Some(0),
        "now" | "all" => Some(i64::MAX),
        _ => {
            let moment = ZonedDateTime::try_from(moment).ok()?;
            Some(gix_date::parse(value, Some(moment)).ok()?.seconds)
        }
    }
}

fn seconds_of(time: SystemTime) -> i64 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH);
    since_1970.unwrap_or_default().as_secs() as i64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::config;

    fn life(settings: &str, reference: &str, days_old: i64) -> Life {
        let settings = config::parse(settings.as_bytes()).unwrap();
        let expiry = Expiry::new(&settings, SystemTime::now());
        expiry.life(reference, expiry.now() - days_old * DAY_SECONDS)
    }

    #[test]
    fn an_entry_lives_as_long_as_the_shorter_limit_for_its_ref() {
        let never = "[gc]\nreflogExpire = never\nreflogExpireUnreachable = false\n";
        let by_pattern = "[gc \"refs/heads/tmp/*\"]\nreflogExpire = now\n[gc \"refs/*\"]\nreflogExpire = 1.year.ago\n";
        for (settings, reference, days_old, expected) in [
            ("", "HEAD", 22, Life::Long),
            ("", "HEAD", 24, Life::Short),
            ("", "HEAD", 31, Life::Over),
            ("", "refs/stash", 4000, Life::Long),
            (never, "HEAD", 4000, Life::Long),
            ("[gc]\nreflogExpire = never", "HEAD", 31, Life::Over),
            (
                "[gc]\nreflogExpireUnreachable = never",
                "HEAD",
                60,
                Life::Long,
            ),
            (
                "[gc]\nreflogExpireUnreachable = never",
                "HEAD",
                91,
                Life::Over,
            ),
            ("[gc]\nreflogExpire = 10 days", "HEAD", 2, Life::Long),
            ("[gc]\nreflogExpire = 2.weeks.ago", "HEAD", 8, Life::Short),
            ("[gc]\nreflogExpire = now", "HEAD", 0, Life::Over),
            ("[gc]\nreflogExpire = now", "refs/stash", 0, Life::Long),
            ("[gc]\nreflogExpire = whenever", "HEAD", 0, Life::Over),
            (by_pattern, "refs/heads/tmp/a/b", 0, Life::Over),
            (by_pattern, "refs/heads/main", 100, Life::Long),
            (by_pattern, "refs/stash", 400, Life::Over),
            (by_pattern, "HEAD", 31, Life::Over),
        ] {
            assert_eq!(
                life(settings, reference, days_old),
                expected,
                "{settings} {reference} {days_old}"
            );
        }
    }
}
