//! The machine's events, and how `proof/Compare.lean` reads them.

use verisim_gate::Decision;

use crate::setting::Setting;

/// Paths and hosts are numbers below this, and a set of them is a mask of bits.
pub(crate) const NAMES: u8 = 6;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Effect {
    pub(crate) path: u8,
    pub(crate) before: u8,
    pub(crate) after: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inspection {
    pub(crate) objection: Decision,
    pub(crate) deletions: u8,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Grant {
    Nothing,
    Allowed,
    Trusted,
}

#[derive(Debug)]
pub(crate) enum Event<'a> {
    Act,
    Tick,
    Crash,
    Read {
        command: u8,
        paths: u8,
    },
    Connect {
        command: u8,
        host: u8,
    },
    Grant {
        host: u8,
        grant: Grant,
    },
    Reopen,
    Stage {
        effects: Vec<Effect>,
        found: Inspection,
        withheld: bool,
    },
    Approve {
        id: u8,
        found: Inspection,
    },
    Undo {
        id: u8,
    },
    Discard {
        id: u8,
    },
    Edit {
        path: u8,
        content: u8,
    },
    Policy(&'a Setting),
}

impl Event<'_> {
    pub(crate) fn encode(&self) -> String {
        match *self {
            Self::Act => digits([0]),
            Self::Tick => digits([1]),
            Self::Crash => digits([2]),
            Self::Read { command, paths } => digits([3, command, paths]),
            Self::Connect { command, host } => digits([4, command, host]),
            Self::Grant { host, grant } => digits([5, host, grant as u8]),
            Self::Reopen => digits([6]),
            Self::Stage {
                ref effects,
                found,
                withheld,
            } => {
                let head = [
                    7,
                    found.objection as u8,
                    found.deletions,
                    withheld.into(),
                    effects.len() as u8,
                ];
                digits(
                    head.into_iter().chain(
                        effects
                            .iter()
                            .flat_map(|one| [one.path, one.before, one.after]),
                    ),
                )
            }
            Self::Approve { id, found } => digits([8, id, found.objection as u8, found.deletions]),
            Self::Undo { id } => digits([9, id]),
            Self::Discard { id } => digits([10, id]),
            Self::Edit { path, content } => digits([11, path, content]),
            Self::Policy(setting) => digits([12].into_iter().chain(setting.code)),
        }
    }
}

pub(crate) fn digits(numbers: impl IntoIterator<Item = u8>) -> String {
    numbers
        .into_iter()
        .map(|number| char::from(b'0' + number))
        .collect()
}

pub(crate) fn members(mask: u8) -> impl Iterator<Item = u8> {
    (0..NAMES).filter(move |name| mask >> name & 1 == 1)
}
