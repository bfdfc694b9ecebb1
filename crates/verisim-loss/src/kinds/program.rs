//! A compiled program is a tool's output, wherever it lies.

use crate::content::Content;

/// How executables, static libraries and WebAssembly modules begin.
const MAGICS: [&[u8]; 3] = [b"\x7fELF", b"!<arch>\n", b"\0asm"];

/// Whether `content` is a compiled program or library.
pub fn is_compiled(content: &dyn Content) -> bool {
    let mut start = [0; 8];
    let Ok(count) = content.read_at(&mut start, 0) else {
        return false;
    };
    MAGICS.iter().any(|magic| start[..count].starts_with(magic))
}
