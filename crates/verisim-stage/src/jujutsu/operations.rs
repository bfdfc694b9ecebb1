//! The log of operations. Each names its parents, and a view of the repository as it left it.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::protobuf::Message;
use crate::git::ObjectId;
use crate::view::Outlook;

const OPERATION_VIEW_FIELD: u64 = 1;
const OPERATION_PARENTS_FIELD: u64 = 2;
const VIEW_WORKING_COPIES_FIELD: u64 = 8;
const MAP_KEY_FIELD: u64 = 1;
const MAP_VALUE_FIELD: u64 = 2;

/// The log in one `.jj/repo`.
#[derive(Clone, Copy)]
pub(super) struct Log<'a> {
    pub(super) view: Outlook<'a>,
    pub(super) repository: &'a Path,
}

pub(super) struct Operation {
    pub(super) id: String,
    pub(super) file: PathBuf,
    pub(super) view_file: PathBuf,
}

/// Gives each operation that can be read once, the nearest first.
pub(super) struct Walk<'a> {
    log: Log<'a>,
    pending: VecDeque<String>,
    seen: HashSet<String>,
}

impl<'a> Log<'a> {
    /// The ids of the latest operations.
    pub(super) fn heads(self) -> Vec<String> {
        let files = self.view.list(&self.repository.join("op_heads/heads"));
        let names = files.iter().filter_map(|file| file.file_name()?.to_str());
        names
            .filter(|name| hex::decode(name).is_ok())
            .map(String::from)
            .collect()
    }

    pub(super) fn walk_from(self, ids: Vec<String>) -> Walk<'a> {
        Walk {
            log: self,
            pending: ids.into(),
            seen: HashSet::new(),
        }
    }

    /// The commit that stood for the files of the workspace called `name` after `operation`.
    pub(super) fn working_copy(self, operation: &Operation, name: &[u8]) -> Option<ObjectId> {
        let bytes = self.view.read(&operation.view_file)?;
        for pair in Message::parse(&bytes)?.all(VIEW_WORKING_COPIES_FIELD) {
            let pair = Message::parse(pair)?;
            if pair.get(MAP_KEY_FIELD) == Some(name) {
                return ObjectId::try_from(pair.get(MAP_VALUE_FIELD)?).ok();
            }
        }
        None
    }

    /// The operation and the ids of its parents.
    fn read(self, id: String) -> Option<(Operation, Vec<String>)> {
        let file = self.repository.join("op_store/operations").join(&id);
        let bytes = self.view.read(&file)?;
        let message = Message::parse(&bytes)?;
        let view = hex::encode(message.get(OPERATION_VIEW_FIELD)?);
        let operation = Operation {
            id,
            file,
            view_file: self.repository.join("op_store/views").join(view),
        };
        let parents = message.all(OPERATION_PARENTS_FIELD).map(hex::encode);
        Some((operation, parents.collect()))
    }
}

impl Iterator for Walk<'_> {
    type Item = Operation;

    fn next(&mut self) -> Option<Operation> {
        while let Some(id) = self.pending.pop_front() {
            if self.seen.insert(id.clone())
                && let Some((operation, parents)) = self.log.read(id)
            {
                self.pending.extend(parents);
                return Some(operation);
            }
        }
        None
    }
}
