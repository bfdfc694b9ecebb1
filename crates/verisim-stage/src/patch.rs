//! Writes what becomes of one file as git would, so that `git apply` takes it.
//!
//! Nothing in a patch can drive a terminal. Lines that could are written as a binary patch.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use similar::{ChangeTag, TextDiff};
use verisim_gate::{Node, NodeKind, printable};

/// After this long the diff is coarser, and still right.
const TIMEOUT: Duration = Duration::from_secs(1);
const BASE_85: &[u8; 85] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
const BINARY_LINE_BYTES: usize = 52;
const LINK_MODE: &str = "120000";

/// One side of a patch.
#[derive(Clone, Copy, Debug)]
pub struct PatchSide<'a> {
    /// Relative to the top of the work tree.
    pub path: &'a Path,
    /// A file or a symbolic link.
    pub node: Node,
    /// Its bytes, or its target.
    pub content: &'a [u8],
}

/// Empty if git would see no difference.
pub fn patch(old: Option<PatchSide<'_>>, new: Option<PatchSide<'_>>) -> String {
    let (Some(first), Some(last)) = (old.or(new), new.or(old)) else {
        return String::new();
    };
    if first.node.kind != last.node.kind {
        return patch(old, None) + &patch(None, new);
    }
    let mut header = match (old, new) {
        (None, _) => format!("new file mode {}\n", last.mode()),
        (_, None) => format!("deleted file mode {}\n", first.mode()),
        _ if first.mode() != last.mode() => {
            format!("old mode {}\nnew mode {}\n", first.mode(), last.mode())
        }
        _ => String::new(),
    };
    if first.path != last.path {
        let (from, to) = (quoted("", first.path), quoted("", last.path));
        header += &format!("similarity index 100%\nrename from {from}\nrename to {to}\n");
    }
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |side| side.content));
    if before != after {
        header += &body(old, new, before, after);
    }
    if header.is_empty() {
        return header;
    }
    format!(
        "diff --git {} {}\n{header}",
        quoted("a/", first.path),
        quoted("b/", last.path)
    )
}

impl PatchSide<'_> {
    fn mode(self) -> &'static str {
        match self.node.kind {
            NodeKind::Symlink => LINK_MODE,
            _ if self.node.mode & 0o100 != 0 => "100755",
            _ => "100644",
        }
    }
}

fn body(
    old: Option<PatchSide<'_>>,
    new: Option<PatchSide<'_>>,
    before: &[u8],
    after: &[u8],
) -> String {
    let mut text = format!("index {}..{}", blob_id(old), blob_id(new));
    if let (Some(old), Some(new)) = (old, new)
        && old.mode() == new.mode()
    {
        text += &format!(" {}", old.mode());
    }
    let Some(hunks) = hunks(before, after) else {
        return format!(
            "{text}\nGIT binary patch\n{}{}",
            literal(after),
            literal(before)
        );
    };
    let name =
        |prefix, side: Option<PatchSide<'_>>| match side.map(|side| quoted(prefix, side.path)) {
            // Without the tab, a name would end at its last space.
            Some(name) if name.contains(' ') => name + "\t",
            Some(name) => name,
            None => "/dev/null".into(),
        };
    format!(
        "{text}\n--- {}\n+++ {}\n{hunks}",
        name("a/", old),
        name("b/", new)
    )
}

/// `None` unless all that they would show is plain text.
fn hunks(before: &[u8], after: &[u8]) -> Option<String> {
    // Only a newline ends a line, as in git.
    let before: Vec<&str> = str::from_utf8(before).ok()?.split_inclusive('\n').collect();
    let after: Vec<&str> = str::from_utf8(after).ok()?.split_inclusive('\n').collect();
    let diff = TextDiff::configure()
        .timeout(TIMEOUT)
        .diff_slices(&before, &after);
    let mut text = String::new();
    for hunk in diff.unified_diff().iter_hunks() {
        text += &format!("{}\n", hunk.header());
        for change in hunk.iter_changes() {
            let line = change.value();
            let bare = line
                .strip_suffix("\r\n")
                .or(line.strip_suffix('\n'))
                .unwrap_or(line);
            let bare = bare.trim_start_matches('\u{feff}');
            if printable(bare) != bare {
                return None;
            }
            text.push(match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            });
            text += line;
            if !line.ends_with('\n') {
                text += "\n\\ No newline at end of file\n";
            }
        }
    }
    Some(text)
}

/// All of `content`, deflated, in lines of base 85 that each begin with a letter for their length.
fn literal(content: &[u8]) -> String {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    // Writing to memory does not fail.
    let deflated = encoder
        .write_all(content)
        .and_then(|()| encoder.finish())
        .unwrap_or_default();
    let mut text = format!("literal {}\n", content.len());
    for line in deflated.chunks(BINARY_LINE_BYTES) {
        // The digits are followed by the 52 letters.
        text.push(BASE_85[9 + line.len()].into());
        for group in line.chunks(4) {
            let mut bytes = [0; 4];
            bytes[..group.len()].copy_from_slice(group);
            let number = u32::from_be_bytes(bytes);
            for power in (0..5).rev() {
                text.push(BASE_85[(number / 85_u32.pow(power) % 85) as usize].into());
            }
        }
        text.push('\n');
    }
    text + "\n"
}

fn blob_id(side: Option<PatchSide<'_>>) -> String {
    let hash = gix_hash::Kind::Sha1;
    let id = side
        .and_then(|side| gix_object::compute_hash(hash, gix_object::Kind::Blob, side.content).ok());
    id.unwrap_or(hash.null()).to_string()
}

/// As git quotes a name: in the manner of C, if it has anything but printable ASCII.
fn quoted(prefix: &str, path: &Path) -> String {
    let mut text = String::from(prefix);
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'"' | b'\\' => text.extend(['\\', byte.into()]),
            b' '..=b'~' => text.push(byte.into()),
            _ => text += &format!("\\{byte:03o}"),
        }
    }
    if text.contains('\\') {
        format!("\"{text}\"")
    } else {
        text
    }
}
