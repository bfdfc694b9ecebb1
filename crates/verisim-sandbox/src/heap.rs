//! Finds the memory of the host that a fork of it can do without.

use std::ffi::{c_int, c_void};
use std::ops::Range;

/// The largest are given up.
const REGIONS_MAX: usize = 512;
/// Kept on both sides of this thread's stack pointer and variables. Init's deepest stack is under half of it.
const MARGIN: usize = 1 << 20;
/// A multiple of every page size.
const ALIGNMENT: usize = 1 << 16;

/// Anonymous memory, but for this thread's stack and variables and the statics of the program and its libraries.
/// It is an array, since it must outlive the heap.
pub(crate) struct Heap([Range<usize>; REGIONS_MAX]);

impl Heap {
    pub(crate) fn find() -> Self {
        let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
        let mut regions: Vec<_> = String::from_utf8_lossy(&maps)
            .lines()
            .filter_map(anonymous)
            .collect();
        // SAFETY: both only return an address.
        let variables = unsafe {
            [
                libc::__errno_location().addr(),
                libc::pthread_self() as usize,
            ]
        };
        let around = |address: usize| address.saturating_sub(MARGIN)..address + MARGIN;
        for kept in variables
            .into_iter()
            .chain([(&raw const maps).addr()])
            .map(around)
            .chain(statics())
        {
            regions = without(
                regions,
                kept.start / ALIGNMENT * ALIGNMENT..kept.end.next_multiple_of(ALIGNMENT),
            );
        }
        regions.sort_by_key(|region| std::cmp::Reverse(region.len()));
        Self(std::array::from_fn(|index| {
            regions.get(index).cloned().unwrap_or_default()
        }))
    }

    /// # Safety
    /// Only for a fork of the thread that found it, which must never again touch what the host allocated.
    pub(crate) unsafe fn give_up(&self) {
        for region in self.0.iter().filter(|region| !Range::is_empty(region)) {
            // SAFETY: the caller gives this memory up.
            unsafe { libc::munmap(region.start as *mut c_void, region.len()) };
        }
    }
}

fn anonymous(line: &str) -> Option<Range<usize>> {
    let mut fields = line.split_whitespace();
    let ((start, end), name) = (fields.next()?.split_once('-')?, fields.nth(4));
    let address = |text| usize::from_str_radix(text, 16).ok();
    name.is_none_or(|name| name == "[heap]" || name.starts_with("[anon:"))
        .then_some(address(start)?..address(end)?)
}

fn without(regions: Vec<Range<usize>>, kept: Range<usize>) -> Vec<Range<usize>> {
    let parts = |region: Range<usize>| {
        [
            region.start..region.end.min(kept.start),
            region.start.max(kept.end)..region.end,
        ]
    };
    regions
        .into_iter()
        .flat_map(parts)
        .filter(|part| !part.is_empty())
        .collect()
}

/// Statics that begin as zeroes lie in anonymous memory too.
fn statics() -> Vec<Range<usize>> {
    unsafe extern "C" fn note(
        object: *mut libc::dl_phdr_info,
        _: usize,
        found: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes an object with so many headers, and the vector that `statics` gave it.
        let (base, headers, found) = unsafe {
            let headers =
                std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            (
                (*object).dlpi_addr as usize,
                headers,
                &mut *found.cast::<Vec<Range<usize>>>(),
            )
        };
        for header in headers
            .iter()
            .filter(|one| one.p_type == libc::PT_LOAD && one.p_flags & libc::PF_W != 0)
        {
            let start = base.wrapping_add(header.p_vaddr as usize);
            found.push(start..start + header.p_memsz as usize);
        }
        0
    }
    let mut found = Vec::new();
    // SAFETY: `note` expects just this vector, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut found).cast()) };
    found
}
