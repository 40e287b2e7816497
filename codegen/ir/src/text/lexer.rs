//! The tokens of `.wl` text.

use logos::Logos;

/// A token. Lines matter; other space does not.
#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\u{feff}]+")]
#[logos(skip(r";[^\n]*", allow_greedy = true))]
pub enum Token {
    #[token("\n")]
    Newline,
    #[regex("[a-zA-Z_][a-zA-Z0-9_]*")]
    Word,
    #[regex("%[a-zA-Z0-9_.]+")]
    Value,
    #[regex(":[a-z][a-z0-9_-]*")]
    Key,
    #[regex("-?[0-9]+|0x[0-9a-fA-F]+")]
    Integer,
    #[regex(r"-?[0-9]+(\.[0-9]+|(\.[0-9]+)?e[-+]?[0-9]+)")]
    Float,
    #[regex(r#""[^"\n]*""#)]
    Text,
    #[token(":")]
    Colon,
    #[token(",")]
    Comma,
    #[token("=")]
    Equals,
    #[token("->")]
    Arrow,
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    Unknown,
    End,
}
