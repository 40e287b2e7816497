//! From the bytes of a file to text, and which language that is in.

use std::borrow::Cow;

use crate::{Error, Place, Result};

const BITCODE: &str = "this is LLVM bitcode, and wavelift reads text: convert it with `llvm-dis`";

/// The first bytes of files that are easily mistaken for IR text.
const NOT_TEXT: [(&[u8], &str); 3] =
    [(b"BC\xc0\xde", BITCODE), (b"\xde\xc0\x17\x0b", BITCODE), (b"\x7fELF", "this is an ELF file, not IR text")];

/// The text of a file, in UTF-8 or in the encoding that its byte order mark names.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    match NOT_TEXT.iter().find(|(magic, _)| bytes.starts_with(magic)) {
        Some((_, message)) => Err(Error { place: Some(Place { line: 1, column: 1 }), message: (*message).into() }),
        None => Ok(encoding_rs::UTF_8.decode(bytes).0),
    }
}

/// Whether `text` is wavelift IR. No LLVM module starts with any of its first words.
pub(crate) fn is_wavelift_ir(text: &str) -> bool {
    let mut lines = text.trim_start_matches('\u{feff}').lines().map(str::trim_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(';')).unwrap_or_default();
    ["code_object_version", "runtime", "global", "kernel", "function"].iter().any(|word| first.starts_with(word))
}

#[test]
fn any_header_line_may_come_first() {
    for first in ["code_object_version 5", "runtime mesa3d", "global \"g\"", "kernel \"k\"", "function \"f\""] {
        assert!(is_wavelift_ir(&format!("\u{feff}; a comment\r\n\r\n  {first}")), "{first}");
    }
    assert!(!is_wavelift_ir("; kernel\ndefine amdgpu_kernel void @k()"));
}
