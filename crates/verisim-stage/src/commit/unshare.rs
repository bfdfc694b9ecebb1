//! Parts the undo store from the real tree, where a displaced file still has another name there.

use std::collections::HashMap;
use std::io;

use super::disk::Disk;
use crate::copy::{self, read_stored};
use crate::staged::{Staged, old_place};
use crate::state::State;
use crate::tree::{Place, Tree};

pub(super) fn unshare(change: &Staged, store: &Tree) -> io::Result<()> {
    let mut names: HashMap<((u64, u64), u32), Vec<Place>> = HashMap::new();
    for entry in change
        .entries
        .iter()
        .filter(|entry| entry.before.as_ref().is_some_and(|old| old.links > 1))
    {
        let place = old_place(store, entry)?;
        let Ok(info) = place.stat() else {
            continue;
        };
        let stored = State::glance(&info);
        names
            .entry((stored.identity, stored.links))
            .or_default()
            .push(place);
    }
    // Compilers displace all the names of their files at once.
    names.retain(|(_, links), stored| stored.len() < *links as usize);
    let shared: Vec<Place> = names.into_values().flatten().collect();
    let fresh = |number: usize| shared[number].sibling(format!("unshared-{number}"));

    let disk = Disk::default();
    let mut unsynced = disk.batch();
    for (number, place) in shared.iter().enumerate() {
        let _ = fresh(number).remove(false);
        copy::copy(place, &fresh(number), &read_stored(place)?)?;
        unsynced.add(fresh(number));
    }
    unsynced.sync()?;
    shared
        .iter()
        .enumerate()
        .try_for_each(|(number, place)| fresh(number).rename(place))
}
