//! The machine knows everything by number.

use std::collections::HashMap;
use std::hash::Hash;

/// Numbers values as they first come up.
pub(crate) struct Numbering<T> {
    numbers: HashMap<T, usize>,
    values: Vec<T>,
}

impl<T> Default for Numbering<T> {
    fn default() -> Self {
        Self {
            numbers: HashMap::new(),
            values: Vec::new(),
        }
    }
}

impl<T: Clone + Eq + Hash> Numbering<T> {
    pub(crate) fn number(&mut self, value: T) -> usize {
        if let Some(&number) = self.numbers.get(&value) {
            return number;
        }
        let number = self.values.len();
        self.numbers.insert(value.clone(), number);
        self.values.push(value);
        number
    }

    /// `number` is one that this has given out.
    pub(crate) fn value(&self, number: usize) -> &T {
        &self.values[number]
    }
}
