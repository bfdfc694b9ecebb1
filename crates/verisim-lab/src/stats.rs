//! Estimates with 95% intervals.

use std::fmt;

use serde::Serialize;

const Z: f64 = 1.96;

/// A measured value and its 95% interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Estimate {
    /// What was measured.
    pub value: f64,
    /// The lower end of the interval.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// The number of independent samples.
    pub n: usize,
}

impl Estimate {
    /// The share of independent trials that are true, with Wilson's interval.
    pub fn rate(trials: impl IntoIterator<Item = bool>) -> Self {
        let (hits, n) = trials
            .into_iter()
            .fold((0, 0), |(hits, n), hit| (hits + usize::from(hit), n + 1));
        Self::wilson(hits, n)
    }

    /// One rate over all the trials of several.
    pub fn pooled(rates: &[Self]) -> Self {
        let hits = rates
            .iter()
            .map(|rate| (rate.value * rate.n as f64).round() as usize);
        Self::wilson(hits.sum(), rates.iter().map(|rate| rate.n).sum())
    }

    fn wilson(hits: usize, n: usize) -> Self {
        if n == 0 {
            return Self {
                high: 1.0,
                ..Self::default()
            };
        }
        let (value, pull) = (hits as f64 / n as f64, Z * Z / n as f64);
        let centre = (value + pull / 2.0) / (1.0 + pull);
        let spread = (pull * value * (1.0 - value) + pull * pull / 4.0).sqrt() / (1.0 + pull);
        Self {
            value,
            low: (centre - spread).clamp(0.0, value),
            high: (centre + spread).clamp(value, 1.0),
            n,
        }
    }

    /// The mean of independent samples that cannot be negative, with the normal interval.
    pub fn mean(samples: impl IntoIterator<Item = f64>) -> Self {
        let samples: Vec<_> = samples.into_iter().collect();
        let n = samples.len();
        let value = samples.iter().sum::<f64>() / n.max(1) as f64;
        let variance = samples
            .iter()
            .map(|sample| (sample - value).powi(2))
            .sum::<f64>()
            / (n.max(2) - 1) as f64;
        let spread = Z * (variance / n.max(1) as f64).sqrt();
        Self {
            value,
            low: (value - spread).max(0.0),
            high: value + spread,
            n,
        }
    }

    /// The ratio of the means of paired samples, with the delta method's interval.
    pub fn ratio(pairs: &[(f64, f64)]) -> Self {
        let [above, below] = [|pair: &(f64, f64)| pair.0, |pair: &(f64, f64)| pair.1]
            .map(|part| Self::mean(pairs.iter().map(part)).value);
        let value = above / below;
        Self::mean(
            pairs
                .iter()
                .map(|(above, own)| value + (above - value * own) / below),
        )
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digits = f.precision().unwrap_or(2);
        write!(
            f,
            "{:.digits$} ({:.digits$} to {:.digits$})",
            self.value, self.low, self.high
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_hit_in_200_trials_still_allows_a_rate_of_two_percent() {
        assert_eq!(
            format!("{:.4}", Estimate::rate([false; 200])),
            "0.0000 (0.0000 to 0.0188)"
        );
    }

    #[test]
    fn a_ratio_is_of_the_means_and_is_exact_if_every_pair_has_it() {
        assert_eq!(
            Estimate::ratio(&[(3.0, 1.0), (30.0, 10.0)]).to_string(),
            "3.00 (3.00 to 3.00)"
        );
        assert_eq!(
            Estimate::ratio(&[(8.0, 1.0), (8.0, 3.0)]).to_string(),
            "4.00 (0.08 to 7.92)"
        );
    }

    #[test]
    fn a_mean_has_the_textbook_interval() {
        assert_eq!(
            Estimate::mean([2.0, 4.0, 6.0, 8.0]).to_string(),
            "5.00 (2.47 to 7.53)"
        );
    }
}
