//! What the network sees of one step, or of many laid end to end.

/// Rows of features, in groups, with edges between rows.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    pub(crate) rows: Vec<Row>,
    pub(crate) groups: u32,
    pub(crate) edges: Vec<(u32, u32)>,
    /// The row and head whose output decides each offer.
    pub(crate) slots: Vec<(u32, u8)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Row {
    pub(crate) features: u128,
    pub(crate) group: u32,
    /// Whether the row adds to its group's summary. Every row reads that summary.
    pub(crate) speaks: bool,
}

impl Graph {
    pub(crate) fn append(&mut self, other: &Self) {
        let (rows, groups) = (self.rows.len() as u32, self.groups);
        self.rows.extend(other.rows.iter().map(|row| Row {
            group: row.group + groups,
            ..*row
        }));
        self.edges.extend(
            other
                .edges
                .iter()
                .map(|(from, to)| (from + rows, to + rows)),
        );
        self.slots
            .extend(other.slots.iter().map(|(row, head)| (row + rows, *head)));
        self.groups += other.groups;
    }
}
