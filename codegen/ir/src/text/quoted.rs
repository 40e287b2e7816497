//! Quoted strings, which `.wl` text writes as LLVM IR does.

use std::fmt::{self, Display, Formatter, Write};

/// A name, with quotes, backslashes and control characters as `\` and two hexadecimal digits.
pub struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        out.write_char('"')?;
        for char in self.0.chars() {
            match char {
                '"' | '\\' | '\0'..' ' => write!(out, "\\{:02X}", char as u32)?,
                _ => out.write_char(char)?,
            }
        }
        out.write_char('"')
    }
}

/// The name that LLVM IR and `.wl` text write as `quoted`, where `\` takes two hexadecimal digits or another `\`.
/// Nothing, if that is not UTF-8 or holds a NUL, which no symbol can.
pub fn unescape(quoted: &str) -> Option<String> {
    String::from_utf8(unescape_bytes(quoted)).ok().filter(|name| !name.contains('\0'))
}

/// The bytes of a string that is written with the escapes of [`unescape`].
pub fn unescape_bytes(quoted: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::with_capacity(quoted.len()), quoted);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escaped.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = if code.is_some() { &escaped[2..] } else { escaped.strip_prefix('\\').unwrap_or(escaped) };
    }
    bytes.extend(rest.bytes());
    bytes
}
