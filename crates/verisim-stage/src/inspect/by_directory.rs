//! Remembers a value that each directory derives from its parent's.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The topmost directory derives its value from the default.
#[derive(Default)]
pub(super) struct ByDirectory<T>(RefCell<HashMap<PathBuf, T>>);

impl<T: Clone + Default> ByDirectory<T> {
    /// `derive` is called once for each directory on the way that is not known yet, from the top down.
    pub(super) fn get(&self, directory: &Path, derive: impl Fn(&Path, T) -> T) -> T {
        let mut unknown = Vec::new();
        let mut nearest = None;
        for above in directory.ancestors() {
            nearest = self.0.borrow().get(above).cloned();
            if nearest.is_some() {
                break;
            }
            unknown.push(above);
        }

        let mut value = nearest.unwrap_or_default();
        for above in unknown.into_iter().rev() {
            value = derive(above, value);
            self.0.borrow_mut().insert(above.into(), value.clone());
        }
        value
    }
}
