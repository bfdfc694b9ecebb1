//! Rows of results, in one shape for the JSON, the page and the plots.

use serde::{Serialize, Serializer};
use verisim_lab::Estimate;

/// Labels that say what was measured, and the estimates.
#[derive(Clone, Debug, Default)]
pub(crate) struct Row(pub(crate) Vec<(&'static str, Cell)>);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Cell {
    Label(String),
    Estimate(Estimate),
}

impl Row {
    pub(crate) fn label(mut self, key: &'static str, label: impl ToString) -> Self {
        self.0.push((key, Cell::Label(label.to_string())));
        self
    }

    pub(crate) fn with(mut self, key: &'static str, estimate: Estimate) -> Self {
        self.0.push((key, Cell::Estimate(estimate)));
        self
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        if let Cell::Label(label) = self.cell(key)? {
            Some(label)
        } else {
            None
        }
    }

    pub(crate) fn estimate(&self, key: &str) -> Option<Estimate> {
        if let Cell::Estimate(estimate) = self.cell(key)? {
            Some(*estimate)
        } else {
            None
        }
    }

    pub(crate) fn matches(&self, labels: &[(&str, &str)]) -> bool {
        labels
            .iter()
            .all(|&(key, label)| self.text(key) == Some(label))
    }

    fn cell(&self, key: &str) -> Option<&Cell> {
        self.0
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, cell)| cell)
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, cell)| (key, cell)))
    }
}
