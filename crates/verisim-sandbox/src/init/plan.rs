//! The sandbox that init is to build, read from the host's orders without allocating.

use std::ffi::CStr;
use std::os::fd::OwnedFd;

use rustix::io::{Errno, Result};

use crate::plan::NONE;
use crate::seccomp::Notices;
use crate::{Limits, sys};

/// It lies in the orders.
pub(super) type Text = &'static CStr;

pub(super) struct Plan {
    orders: &'static [u8],
    pub(super) scratch: Text,
    /// Whether the upper directories lie on a tmpfs, because `scratch` cannot hold them.
    pub(super) in_memory: bool,
    pub(super) layers: &'static mut [Layer],
    pub(super) attachments: &'static mut [Attachment],
    /// Mount points to make in the private /dev, for layers that lie below the real one.
    pub(super) device_directories: &'static [Text],
    /// Mount points for sockets and devices, to make in the private /dev after the directories.
    pub(super) device_files: &'static [Text],
    /// Files to make in the private /dev, each with its content, which are shown in the place of others.
    pub(super) covers: &'static [(Text, Text)],
    pub(super) hidden: &'static [Hidden],
    pub(super) blank: &'static [Text],
    pub(super) sockets: &'static mut [Granted],
    pub(super) devices: &'static mut [Granted],
    pub(super) shared_memory_options: Text,
    pub(super) rlimits: Limits,
    pub(super) landlock_abi: i32,
    /// One for each of [`Notices::ALL`].
    pub(super) filters: [&'static [libc::sock_filter]; Notices::ALL.len()],
    pub(super) filter_without_notices: &'static [libc::sock_filter],
    /// The writable directory, if this is an enclosure.
    pub(super) enclosed: Option<Text>,
    #[cfg(test)]
    pub(super) without: crate::weakened::Without,
    /// Init's clone of the tmpfs when `in_memory`, which stays writable for the host.
    pub(super) memory: Option<OwnedFd>,
}

pub(super) struct Layer {
    pub(super) root: Text,
    pub(super) lower: Text,
    pub(super) upper: Text,
    pub(super) work: Text,
    /// A second lower directory, and whether it lies within the first.
    pub(super) below: Option<Text>,
    pub(super) is_below_within: bool,
    /// Where its veil is mounted in the scratch directory, and what that has, parents first.
    pub(super) veil_point: Text,
    pub(super) veil: &'static [VeilEntry],
    pub(super) overlay: Option<Overlay>,
}

pub(super) struct VeilEntry {
    pub(super) path: Text,
    pub(super) kind: u64,
    pub(super) content: Text,
}

pub(super) struct Overlay {
    pub(super) context: OwnedFd,
    pub(super) mount: OwnedFd,
    /// The real directory, which the overlay covers.
    pub(super) real: OwnedFd,
}

pub(super) struct Attachment {
    pub(super) target: Text,
    /// The layer to attach, or `None` to bind the real entry.
    pub(super) layer: Option<usize>,
    /// The part of the layer to attach, if not all of it.
    pub(super) within: Option<Text>,
    /// The real entry until it is attached, or a part that is a directory.
    pub(super) bound: Option<OwnedFd>,
}

pub(super) struct Hidden {
    pub(super) path: Text,
    pub(super) cover: Option<Text>,
}

/// A socket or a device of the host's.
pub(super) struct Granted {
    pub(super) source: Text,
    pub(super) target: Text,
    pub(super) bound: Option<OwnedFd>,
}

impl Plan {
    pub(super) fn read(file: &OwnedFd) -> Result<Self> {
        let orders = sys::map_file(file)?;
        let from = &mut Reader(orders);
        Ok(Self {
            orders,
            scratch: from.text()?,
            in_memory: from.number()? == 1,
            layers: from.list(|from| {
                let (root, lower, upper, work) =
                    (from.text()?, from.text()?, from.text()?, from.text()?);
                Ok(Layer {
                    root,
                    lower,
                    upper,
                    work,
                    below: from.any_text()?,
                    is_below_within: from.number()? == 1,
                    veil_point: from.text()?,
                    veil: from.list(|from| {
                        Ok(VeilEntry {
                            path: from.text()?,
                            kind: from.number()?,
                            content: from.text()?,
                        })
                    })?,
                    overlay: None,
                })
            })?,
            attachments: from.list(|from| {
                let (target, layer) =
                    (from.text()?, from.any_number()?.map(|layer| layer as usize));
                Ok(Attachment {
                    target,
                    layer,
                    within: from.any_text()?,
                    bound: None,
                })
            })?,
            device_directories: from.list(Reader::text)?,
            device_files: from.list(Reader::text)?,
            covers: from.list(|from| Ok((from.text()?, from.text()?)))?,
            hidden: from.list(|from| {
                Ok(Hidden {
                    path: from.text()?,
                    cover: from.any_text()?,
                })
            })?,
            blank: from.list(Reader::text)?,
            sockets: from.list(Reader::granted)?,
            devices: from.list(Reader::granted)?,
            shared_memory_options: from.text()?,
            rlimits: Limits::new(from.any_number()?, from.any_number()?),
            landlock_abi: from.number()? as i32,
            filters: [
                from.filter()?,
                from.filter()?,
                from.filter()?,
                from.filter()?,
            ],
            filter_without_notices: from.filter()?,
            enclosed: from.any_text()?,
            #[cfg(test)]
            without: crate::weakened::Without {
                read_only_root: from.number()? == 1,
                landlock: from.number()? == 1,
            },
            memory: None,
        })
    }

    /// Where the host finds `text` in its own copy of the orders.
    pub(super) fn offset_of(&self, text: Text) -> Option<usize> {
        text.as_ptr()
            .addr()
            .checked_sub(self.orders.as_ptr().addr())
    }
}

struct Reader(&'static [u8]);

impl Reader {
    fn number(&mut self) -> Result<u64> {
        let (number, rest) = self.0.split_first_chunk().ok_or(Errno::PROTO)?;
        self.0 = rest;
        Ok(u64::from_ne_bytes(*number))
    }

    fn any_number(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.number()?).filter(|number| *number != NONE))
    }

    fn text(&mut self) -> Result<Text> {
        let text = CStr::from_bytes_until_nul(self.0).map_err(|_| Errno::PROTO)?;
        self.0 = self.0.get(text.count_bytes() + 1..).unwrap_or_default();
        Ok(text)
    }

    fn any_text(&mut self) -> Result<Option<Text>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    fn granted(&mut self) -> Result<Granted> {
        Ok(Granted {
            source: self.text()?,
            target: self.text()?,
            bound: None,
        })
    }

    fn filter(&mut self) -> Result<&'static [libc::sock_filter]> {
        Ok(self.list(Self::filter_step)?)
    }

    fn filter_step(&mut self) -> Result<libc::sock_filter> {
        Ok(libc::sock_filter {
            code: self.number()? as u16,
            jt: self.number()? as u8,
            jf: self.number()? as u8,
            k: self.number()? as u32,
        })
    }

    fn list<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<&'static mut [T]> {
        let count = self.number()? as usize;
        sys::leak_array(count, || read(self))
    }
}
