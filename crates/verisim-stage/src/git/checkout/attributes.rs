//! The attributes that decide how git converts the files of one directory.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix_attributes::search::{MetadataCollection, Outcome};
use gix_attributes::{Search, StateRef};
use gix_glob::pattern::Case;

use crate::git::snapshot::Snapshot;
use crate::view::Outlook;

/// Git ignores a larger file of attributes.
const FILE_BYTES_MAX: u64 = 100 << 20;
const BUILT_IN: &[u8] = b"[attr]binary -diff -merge -text";

pub(crate) struct Attributes {
    top: PathBuf,
    /// The weakest first.
    sources: Vec<Rc<Source>>,
    /// The repository's `info/attributes`, which beats them all.
    strongest: Option<Rc<Source>>,
    search: Search,
    names: MetadataCollection,
}

/// The state of one attribute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum State {
    Set,
    Unset,
    Value(String),
    #[default]
    Unspecified,
}

struct Source {
    /// For a file outside the work tree, whose patterns start at the top, that of the top's file.
    path: PathBuf,
    text: Vec<u8>,
}

impl Attributes {
    /// Those for the files in `top`, the top of a work tree.
    pub(crate) fn at_top(view: Outlook<'_>, git: &Snapshot<'_>, top: &Path) -> Self {
        let as_source = |text| Source::at_top(top, text);
        let mut sources = vec![as_source(BUILT_IN.into())];
        for file in git.settings().global_attribute_files(top) {
            sources.extend(view.read(&file).map(as_source));
        }
        sources.extend(Source::in_work_tree(view, git, top, top));
        let strongest = view.read(&git.location.common.join("info/attributes"));
        Self::compile(top, sources, strongest.map(as_source))
    }

    /// Those for the files in a subdirectory, if it has any of its own.
    pub(crate) fn in_subdirectory(
        &self,
        view: Outlook<'_>,
        git: &Snapshot<'_>,
        directory: &Path,
    ) -> Option<Self> {
        let own = Source::in_work_tree(view, git, &self.top, directory)?;
        let mut sources = self.sources.clone();
        sources.push(own);
        Some(Self::compile(&self.top, sources, self.strongest.clone()))
    }

    /// Those that a fresh clone has in `directory`: the `outer` directory's, and what `HEAD` adds.
    pub(crate) fn in_clone(
        outer: Option<&Self>,
        git: &Snapshot<'_>,
        top: &Path,
        directory: &Path,
    ) -> Self {
        let mut sources = match outer {
            Some(outer) => outer.sources.clone(),
            None => vec![Source::at_top(top, BUILT_IN.into())],
        };
        sources.extend(Source::at_head(git, top, directory));
        Self::compile(top, sources, None)
    }

    /// The states of `names` for the file at `path` within the work tree.
    pub(super) fn of<const N: usize>(&self, path: &Path, names: [&str; N]) -> [State; N] {
        let mut outcome = Outcome::default();
        outcome.initialize_with_selection(&self.names, names);
        let path = path.as_os_str().as_bytes().into();
        self.search.pattern_matching_relative_path(
            path,
            Case::Sensitive,
            Some(false),
            &mut outcome,
        );

        let mut states = names.map(|_| State::Unspecified);
        for (state, found) in states.iter_mut().zip(outcome.iter_selected()) {
            *state = match found.assignment.state {
                StateRef::Set => State::Set,
                StateRef::Unset => State::Unset,
                StateRef::Value(value) => State::Value(value.as_bstr().to_string()),
                StateRef::Unspecified => State::Unspecified,
            };
        }
        states
    }

    fn compile(top: &Path, sources: Vec<Rc<Source>>, strongest: Option<Rc<Source>>) -> Self {
        let mut search = Search::default();
        let mut names = MetadataCollection::default();
        for source in sources.iter().chain(&strongest) {
            let may_define_macros = source.path.parent() == Some(top);
            // It fails only for a path that is not below the top.
            let _ = search.add_patterns_buffer(
                &source.text,
                source.path.clone(),
                Some(top),
                &mut names,
                may_define_macros,
            );
        }
        Self {
            top: top.into(),
            sources,
            strongest,
            search,
            names,
        }
    }
}

impl State {
    pub(super) fn value(&self) -> Option<&str> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }
}

impl Source {
    /// Git follows no link here, and takes the saved file if there is none in the work tree.
    fn in_work_tree(
        view: Outlook<'_>,
        git: &Snapshot<'_>,
        top: &Path,
        directory: &Path,
    ) -> Option<Rc<Self>> {
        let path = directory.join(".gitattributes");
        if !view.exists(&path) {
            return Self::at_head(git, top, directory);
        }
        let text = view.read_start(&path, FILE_BYTES_MAX).ok()??;
        Some(Rc::new(Self { path, text }))
    }

    fn at_head(git: &Snapshot<'_>, top: &Path, directory: &Path) -> Option<Rc<Self>> {
        let path = directory.join(".gitattributes");
        let text = git.blob(git.at_head(path.strip_prefix(top).ok()?)?)?;
        Some(Rc::new(Self { path, text }))
    }

    fn at_top(top: &Path, text: Vec<u8>) -> Rc<Self> {
        let path = top.join(".gitattributes");
        Rc::new(Self { path, text })
    }
}
