//! The diff: compares what an overlay's upper directory holds with the real tree.

mod meanwhile;
mod needless;
mod read_ahead;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Statx;

use self::needless::{is_only_copied_up, without_idle_directories, without_unwanted_directories};
pub(crate) use self::read_ahead::LARGE_BYTES_MIN;
use self::read_ahead::Reading;
use crate::baseline::{Baseline, Stamp};
use crate::descent::{self, Clue, Views};
use crate::entry::Entry;
use crate::error::{Context, Error};
use crate::layers::Layers;
use crate::overlay::{is_whiteout, join};
use crate::readings::Readings;
use crate::sqlite::outdated::is_outdated_since;
use crate::state::{Identity, OverlayMarks, State, Time};
use crate::tree::{self, Place, Tree, file_type};
use crate::unlocked::Unlocked;

const PATH_BYTES_MAX: usize = 1 << 16;
const UNREAD_MAX: usize = 2048;

/// What a scan has found.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) entries: Vec<Entry>,
    /// The paths whose upper directories were left opened up, with their modes.
    pub(crate) unlocked: Vec<(PathBuf, u32)>,
    /// The files that were opened for writing, and are as they were.
    pub(crate) opened: Vec<PathBuf>,
    /// Real directories that somebody has renamed into place meanwhile.
    pub(crate) swapped: Vec<PathBuf>,
    /// The staged files that bear the overlay's notes.
    pub(crate) marked: HashSet<Identity>,
}

struct Scan<'a> {
    baseline: &'a Baseline,
    is_wanted: &'a dyn Fn(&Path) -> bool,
    /// A real directory is never removed in private, though the command was shown an empty one in its place.
    is_removal_wanted: &'a dyn Fn(&Path) -> bool,
    is_private: &'a dyn Fn(&Path) -> bool,
    bytes_left: u64,
    roots: Vec<&'a Path>,
    real: &'a Tree,
    real_unlocked: Unlocked<'a>,
    readings: &'a Readings,
    views: Views<'a>,
    found: Found,
    clues: Vec<Clue>,
    /// New names of files that were copied up: renamed, or else deleted by somebody meanwhile.
    reappeared: Vec<usize>,
    /// Real files that no longer stand under their name, and so may have been renamed.
    displaced: usize,
    /// New files in new directories, which wait to be read together.
    unread: Vec<Seen>,
}

/// A wanted entry of an upper directory, before it is read.
struct Seen {
    path: PathBuf,
    relative: PathBuf,
    info: Statx,
    /// How the baseline has it.
    known: Option<Stamp>,
}

/// An upper directory whose children are still to be compared.
struct Pending {
    relative: PathBuf,
    /// A real directory stands at the same path.
    over_directory: bool,
    /// Real children that are not in the upper directory have been deleted.
    replaces: bool,
}

pub(crate) fn scan(layers: &Layers<'_>, readings: &Readings) -> Result<Found, Error> {
    let Layers {
        uppers, baseline, ..
    } = *layers;
    let real = &Tree::real().doing("open", Path::new("/"))?;
    let is_wanted = &|path: &Path| !(layers.is_private)(path) && (layers.is_wanted)(path);
    let mut scan = Scan {
        baseline,
        is_wanted,
        is_removal_wanted: layers.is_wanted,
        is_private: layers.is_private,
        bytes_left: layers.bytes_max,
        roots: uppers.iter().map(|upper| upper.root).collect(),
        real,
        real_unlocked: Unlocked::to_read(real),
        readings,
        views: Views::of(layers),
        found: Found::default(),
        clues: Vec::new(),
        reappeared: Vec::new(),
        displaced: 0,
        unread: Vec::new(),
    };
    for upper in uppers {
        let tree = Tree::borrowed(upper.directory).doing("read the stage of", upper.root)?;
        let top = Pending {
            relative: PathBuf::new(),
            over_directory: true,
            replaces: false,
        };
        let mut pending = Vec::from_iter(scan.visit(&tree, upper.root, PathBuf::new(), &top)?);
        while let Some(directory) = pending.pop() {
            scan.children(&tree, upper.root, &directory, &mut pending)?;
        }
        scan.read_new_files(&tree)?;
    }
    scan.mark_conflicts();
    let mut found = scan.found;
    descent::trace(&mut found.entries, &scan.clues, scan.views);
    found.entries.retain(|entry| !is_only_copied_up(entry));
    let mut entries = without_unwanted_directories(found.entries, is_wanted);
    entries = without_idle_directories(entries);
    // On a shared stage, the real log is the task's own commit.
    for index in (0..entries.len()).filter(|_| baseline.is_fresh()) {
        entries[index].conflict |=
            is_outdated_since(baseline.epoch().0, &entries[index], &entries, real);
    }
    Ok(Found { entries, ..found })
}

impl Scan<'_> {
    fn children(
        &mut self,
        upper: &Tree,
        root: &Path,
        of: &Pending,
        pending: &mut Vec<Pending>,
    ) -> Result<(), Error> {
        let directory = join(root, &of.relative);
        if directory.as_os_str().len() > PATH_BYTES_MAX {
            return Err(Error::TooDeep(directory.iter().take(8).collect()));
        }
        let names = upper
            .list(&of.relative)
            .doing("read the staged", &directory)?;
        if of.over_directory {
            let earlier = match of.replaces {
                true => self.real.list(&directory).doing("list", &directory)?,
                false => self.baseline.children(&directory),
            };
            let present: HashSet<&OsString> = names.iter().collect();
            for gone in earlier
                .iter()
                .filter(|name| !present.contains(name))
                .map(|name| directory.join(name))
            {
                // An inner layer's root is in the baseline, and never in this layer's upper directory.
                if !self.roots.contains(&&*gone) {
                    self.delete(&gone)?;
                }
            }
        }
        for name in names {
            pending.extend(self.visit(upper, root, of.relative.join(name), of)?);
        }
        Ok(())
    }

    fn visit(
        &mut self,
        upper: &Tree,
        root: &Path,
        relative: PathBuf,
        parent: &Pending,
    ) -> Result<Option<Pending>, Error> {
        let path = join(root, &relative);
        let place = upper.place(&relative).doing("read the staged", &path)?;
        let info = place.stat().doing("read the staged", &path)?;
        if is_whiteout(&info) {
            // A file of the private layer may have been renamed to a real place.
            self.displaced += usize::from((self.is_private)(&path));
            return if parent.over_directory {
                self.delete(&path).map(|()| None)
            } else {
                Ok(None)
            };
        }
        let known = self.baseline.stamp(&path);
        let is_directory = file_type(&info).is_dir();
        if !is_directory
            && known == Some(Stamp::of(&info))
            && !self.baseline.must_reread(&path, self.real)
        {
            return Ok(None);
        }
        if !is_directory && !(self.is_wanted)(&path) {
            return Ok(None);
        }
        if !is_directory || known.is_none() {
            self.bytes_left = self
                .bytes_left
                .checked_sub(tree::allocated(&info))
                .ok_or(Error::TooLarge)?;
        }
        let mut readings = [self.readings.recall(&info), None];
        let must_be_hashed =
            readings[0].is_none() && file_type(&info).is_file() && info.stx_nlink == 1;
        let seen = Seen {
            path,
            relative,
            info,
            known,
        };
        if must_be_hashed && !parent.over_directory {
            self.unread.push(seen);
            if self.unread.len() == UNREAD_MAX {
                self.read_new_files(upper)?;
            }
            return Ok(None);
        }
        if must_be_hashed && info.stx_size >= LARGE_BYTES_MIN && !self.readings.is_worth_asking() {
            readings = read_ahead::read_both([
                (upper, seen.relative.clone()),
                (self.real, seen.path.clone()),
            ]);
        }
        self.add(upper, seen, readings, parent)
    }

    fn read_new_files(&mut self, upper: &Tree) -> Result<(), Error> {
        let unread = std::mem::take(&mut self.unread);
        let paths = Vec::from_iter(unread.iter().map(|seen| seen.relative.as_path()));
        let readings = read_ahead::read_many(upper, &paths);
        let new_directory = Pending {
            relative: PathBuf::new(),
            over_directory: false,
            replaces: false,
        };
        for (seen, reading) in unread.into_iter().zip(readings) {
            self.add(upper, seen, [reading, None], &new_directory)?;
        }
        Ok(())
    }

    /// Compares `seen` with the real tree. The staged side or the real one may have been read already.
    fn add(
        &mut self,
        upper: &Tree,
        seen: Seen,
        [staged, real]: [Reading; 2],
        parent: &Pending,
    ) -> Result<Option<Pending>, Error> {
        let Seen {
            path,
            relative,
            info,
            known,
        } = seen;
        let is_directory = file_type(&info).is_dir();
        let (after, marks) = match staged {
            Some(known) => known,
            None => upper
                .place(&relative)
                .and_then(|place| self.read_staged(&path, &place, &info))
                .doing("read the staged", &path)?,
        };
        self.readings.note(&after, marks);
        if marks.any && after.is_file() {
            self.found.marked.insert(after.identity);
        }
        let before = match real {
            Some((known, _)) => Some(known),
            None if parent.over_directory => self.read_real(&path)?,
            None => None,
        };
        let over_directory = before.as_ref().is_some_and(State::is_directory);
        if over_directory && !is_directory {
            self.delete_below(&path)?;
        }
        let same_directory = known.is_some_and(|known| known.is_same_inode(&info));
        let entry = Entry::new(path, before, Some(after));
        if is_directory && over_directory {
            if marks.copied_up && self.is_swapped(&entry) {
                self.found.swapped.push(entry.path.clone());
            }
            self.compare_directories(
                entry,
                known.filter(|_| same_directory),
                relative.as_os_str().is_empty(),
            );
        } else if is_directory && (self.is_private)(&entry.path) {
            // It was copied up from the private layer, and not from a real one that has gone since.
            self.found.entries.push(entry);
        } else {
            let index = self.found.entries.len();
            self.compare(
                entry,
                marks,
                same_directory || relative.as_os_str().is_empty(),
            );
            if file_type(&info).is_file() && self.found.entries.len() > index {
                self.clues.push(Clue {
                    index,
                    is_copied_up: marks.copied_up,
                    earlier_name: self.baseline.name_of(&info),
                });
            }
        }
        let replaces = (marks.opaque || parent.replaces) && !same_directory;
        Ok(is_directory.then_some(Pending {
            relative,
            over_directory,
            replaces,
        }))
    }

    fn read_staged(
        &mut self,
        path: &Path,
        place: &Place,
        info: &Statx,
    ) -> io::Result<(State, OverlayMarks)> {
        let seen = State::glance(info);
        let needed = if seen.is_directory() { 0o700 } else { 0o400 };
        if seen.node.mode & needed == needed || !(seen.is_file() || seen.is_directory()) {
            return State::read(place, info);
        }
        // An access control list is read first, because changing the mode changes it too.
        let locked = place
            .open()
            .and_then(|file| crate::state::attributes(&file))
            .ok();
        place.set_mode(seen.node.mode | needed)?;
        let (mut state, marks) = State::read(place, info)?;
        state.attributes = locked.map_or(state.attributes, |(attributes, _)| attributes);
        if !seen.is_directory() {
            place.set_mode(seen.node.mode)?;
        } else {
            self.views.open_up(path, seen.node.mode | needed);
            self.found.unlocked.push((path.into(), seen.node.mode));
        }
        Ok((state, marks))
    }

    fn read_real(&self, path: &Path) -> Result<Option<State>, Error> {
        let info = self
            .readings
            .is_worth_asking()
            .then(|| self.real.stat(path).ok().flatten());
        if let Some((known, _)) = info.flatten().and_then(|info| self.readings.recall(&info)) {
            return Ok(Some(known));
        }
        let state = self.real_unlocked.read(path).doing("read", path)?;
        Ok(state.inspect(|state| self.readings.note(state, OverlayMarks::default())))
    }

    /// At most one side is a directory. `was_real` says that the stage's entry has been committed before.
    fn compare(&mut self, mut entry: Entry, marks: OverlayMarks, was_real: bool) {
        let Some(after) = &entry.after else { return };
        if was_real && after.is_directory() {
            // Somebody has removed the real directory, whatever they put in its place.
            entry.before = None;
        }
        match &entry.before {
            Some(before) => {
                entry.conflict = self.changed_meanwhile(&entry.path, before);
                // A file that gained a name is an entry, or the names would not share an inode.
                let keeps_names = after.links == 1 && (before.links == 1 || marks.copied_up);
                let same = before.equals(after) && before.owner == after.owner && keeps_names;
                if same && (entry.conflict || before.modified == after.modified) {
                    self.found.opened.push(entry.path);
                    return;
                }
                self.displaced +=
                    usize::from(!marks.copied_up || after.links > 1 || before.is_directory());
            }
            None if was_real || (after.is_directory() && marks.copied_up) => entry.conflict = true,
            None if marks.copied_up && after.links == 1 && self.baseline.is_fresh() => {
                self.reappeared.push(self.found.entries.len());
            }
            None => {}
        }
        self.found.entries.push(entry);
    }

    fn compare_directories(&mut self, mut entry: Entry, known: Option<Stamp>, is_root: bool) {
        let (Some(before), Some(after)) = (&entry.before, &mut entry.after) else {
            return;
        };
        let (epoch, touched) = (
            self.baseline.epoch_of(&entry.path).0,
            self.changed_meanwhile(&entry.path, before),
        );
        // The stand-in for a root such as /tmp cannot be given its owner, nor all of its attributes.
        let stand_in = is_root && before.owner.0 != after.owner.0;
        let is_unaltered = |known: Stamp| {
            (known.mode, known.attributes)
                == (after.node.mode, Some(Stamp::digest(&after.attributes)))
        };
        let left_alone = before.changed >= epoch && known.is_some_and(is_unaltered);
        let altered = !(before.equals(after) || stand_in || left_alone);
        if known.is_some_and(|known| known.modified == after.modified) {
            after.modified = before.modified;
        }
        let backdated = !touched
            && before.modified != after.modified
            && !(epoch..=soon()).contains(&after.modified);
        after.owner = before.owner;
        if altered || backdated {
            entry.conflict = touched;
        } else if touched {
            entry.make_incidental();
        } else {
            *after = State {
                modified: after.modified,
                ..before.clone()
            };
            entry.incidental = true;
        }
        self.found.entries.push(entry);
    }

    fn delete(&mut self, path: &Path) -> Result<(), Error> {
        if self.delete_one(path)? {
            self.delete_below(path)
        } else {
            Ok(())
        }
    }

    fn delete_below(&mut self, top: &Path) -> Result<(), Error> {
        let mut pending = vec![top.to_path_buf()];
        while let Some(directory) = pending.pop() {
            for name in self.real.list(&directory).doing("list", &directory)? {
                let path = directory.join(name);
                pending.extend(self.delete_one(&path)?.then_some(path));
            }
        }
        Ok(())
    }

    /// Returns whether it was a directory.
    fn delete_one(&mut self, path: &Path) -> Result<bool, Error> {
        // A directory stays with all that is in it, unless its removal is wanted too.
        if !(self.is_removal_wanted)(path) {
            return Ok(false);
        }
        let Some(before) = self.read_real(path)? else {
            return Ok(false);
        };
        let (is_directory, conflict) =
            (before.is_directory(), self.changed_meanwhile(path, &before));
        self.displaced += usize::from(!is_directory);
        self.found.entries.push(Entry {
            conflict,
            ..Entry::new(path.into(), Some(before), None)
        });
        Ok(is_directory)
    }
}

fn soon() -> Time {
    Time(Time::now().0 + 1, 0)
}
