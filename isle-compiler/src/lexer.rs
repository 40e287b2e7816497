//! Tokens of the rule language.

use logos::Logos;

use crate::{Result, Span};

/// How deep lists may nest, and how many tokens one form may have. The checker recurs over both.
pub const NESTING_LIMIT: usize = 64;
const FORM_LIMIT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Logos)]
#[logos(skip r"[ \t\r\n\u{feff}]+")]
#[logos(skip(r";[^\r\n]*", allow_greedy = true))]
pub enum Token<'a> {
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[token("@")]
    At,
    #[token("rule")]
    Rule,
    #[regex(r"-?(0x[0-9a-fA-F_]+|[0-9][0-9_]*)", |lexer| integer(lexer.slice()), priority = 5)]
    Int(u64),
    #[regex(r":[a-zA-Z][a-zA-Z0-9_-]*", |lexer| &lexer.slice()[1..])]
    Key(&'a str),
    #[regex(r#""[^"]*""#, |lexer| lexer.slice().trim_matches('"'))]
    Text(&'a str),
    #[regex(r#"[^ \t\r\n\u{feff}();@:"]+"#, priority = 1)]
    Symbol(&'a str),
}

/// Negative numbers wrap to 64 bits.
fn integer(text: &str) -> Option<u64> {
    let digits = text.trim_start_matches('-').replace('_', "");
    let magnitude =
        digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16)).ok()?;
    Some(if text.starts_with('-') { magnitude.wrapping_neg() } else { magnitude })
}

pub fn tokens(file: usize, text: &str) -> impl Iterator<Item = Result<(usize, Token<'_>, usize)>> {
    let (mut depth, mut length) = (0, 0);
    Token::lexer(text).spanned().map(move |(token, range)| {
        let span = Span { file, start: range.start, end: range.end };
        let token = token.map_err(|()| span.error("not a name, a text or a 64-bit number"))?;
        length = if depth == 0 { 1 } else { length + 1 };
        depth = (depth + usize::from(token == Token::Open)).saturating_sub(usize::from(token == Token::Close));
        if depth > NESTING_LIMIT {
            return Err(span.error(format!("lists nest past the limit of {NESTING_LIMIT}")));
        }
        if length > FORM_LIMIT {
            return Err(span.error(format!("this form is past the limit of {FORM_LIMIT} tokens")));
        }
        Ok((range.start, token, range.end))
    })
}
