//! A place in the text with the token that is there. It is `Copy`, so a detour to a definition costs nothing.

use logos::Logos;
use memchr::{memchr2, memchr2_iter, memchr3, memrchr};
use wavelift_ir::{Loc, Type, unescape};

use crate::common::{self, LOOKAHEAD, ends_token};
use crate::token::{Token, leading_number};
use crate::{Result, invalid};

pub const COMMA: Token = Token::Mark(b',');

/// The next token of a text.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    source: &'a str,
    start: usize,
    end: usize,
    pub token: Token,
}

impl<'a> Cursor<'a> {
    /// The first token of `source` at or after `offset`.
    pub fn new(source: &'a str, offset: usize) -> Self {
        let mut cursor = Self { source, start: offset, end: offset, token: Token::End };
        cursor.advance();
        cursor
    }

    /// A cursor at another place in the same text.
    pub fn at(&self, loc: Loc) -> Self {
        Self::new(self.source, loc.0 as usize)
    }

    /// Moves to the next token, past space, comments and `!dbg` attachments.
    ///
    /// Most tokens follow one space or none, and are marks, numbers, short names or common words. Those take no lexer.
    #[inline(never)]
    pub fn advance(&mut self) {
        // A branch on the space is predicted, where adding its length would make each token wait for two loads.
        match self.rest().first_chunk::<{ LOOKAHEAD + 1 }>() {
            Some([b' ', ahead @ ..]) if !opens_gap(ahead) => self.take(self.end + 1, ahead),
            Some([ahead @ .., _]) if !opens_gap(ahead) => self.take(self.end, ahead),
            _ => self.advance_past_gap(),
        }
    }

    #[inline(never)]
    fn advance_past_gap(&mut self) {
        let (bytes, mut rest) = (self.source.as_bytes(), self.rest());
        loop {
            rest = match rest {
                [b'\n', b' ', b' ', after @ ..] | [b' ' | b'\n' | b'\t' | b'\r', after @ ..] => after,
                [b';', ..] => &bytes[self.line_end(bytes.len() - rest.len())..],
                [b',', b' ', b'!', b'd', b'b', b'g', b' ', b'!', b'0'..=b'9', after @ ..] => {
                    &after[after.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
                }
                _ => break,
            };
        }
        match rest.first_chunk() {
            Some(ahead) => self.take(bytes.len() - rest.len(), ahead),
            None => self.lex(bytes.len() - rest.len()),
        }
    }

    /// Takes the token with which `ahead`, the text from `start` on, begins.
    #[inline(always)]
    fn take(&mut self, start: usize, ahead: &[u8; LOOKAHEAD]) {
        let found = match ahead {
            [b'%', b'a'..=b'z', ..] => return self.take_name(start, ahead),
            [b'%', digits @ ..] => leading_number(digits).map(|(number, length)| (Token::Numbered(number), 1 + length)),
            // These are a third of all words. With their lengths known, the next token need not wait for the table.
            [b'i', b'3', b'2', b' ', ..] => Some((Token::Scalar(Type::I32), 3)),
            [b'f', b'l', b'o', b'a', b't', b' ', ..] => Some((Token::Scalar(Type::F32), 5)),
            [b'A'..=b'Z' | b'a'..=b'z', ..] => return self.take_word(start, ahead),
            &[mark @ (b',' | b'=' | b'(' | b')' | b'<' | b'>' | b'[' | b']' | b'*'), ..] => {
                Some((Token::Mark(mark), 1))
            }
            _ => leading_number(ahead)
                .filter(|&(_, length)| ends_token(ahead[length]))
                .map(|(number, length)| (Token::Natural(number), length)),
        };
        self.settle(start, found);
    }

    #[inline(never)]
    fn take_word(&mut self, start: usize, ahead: &[u8; LOOKAHEAD]) {
        self.settle(start, common::find(ahead));
    }

    #[inline(never)]
    fn take_name(&mut self, start: usize, ahead: &[u8; LOOKAHEAD]) {
        let length = (2..LOOKAHEAD).find(|&at| !matches!(ahead[at], b'a'..=b'z' | b'0'..=b'9' | b'_' | b'.'));
        self.settle(start, length.filter(|&length| ends_token(ahead[length])).map(|length| (Token::Named, length)));
    }

    /// Moves to the token at `start`, which may have been `found` already, with its length.
    #[inline(always)]
    fn settle(&mut self, start: usize, found: Option<(Token, usize)>) {
        match found {
            Some((token, length)) => (self.token, self.start, self.end) = (token, start, start + length),
            None => self.lex(start),
        }
    }

    #[inline(never)]
    fn lex(&mut self, start: usize) {
        let mut lexer = Token::lexer(&self.source.as_bytes()[start..]);
        self.start = start;
        match lexer.next() {
            Some(Ok(token)) => (self.token, self.end) = (token, start + lexer.span().end),
            _ => self.take_mark(),
        }
    }

    #[cold]
    fn take_mark(&mut self) {
        self.token = self.source.as_bytes().get(self.start).map_or(Token::End, |byte| Token::Mark(*byte));
        self.end = self.source.ceil_char_boundary(self.start + 1).min(self.source.len());
    }

    #[inline]
    pub fn loc(&self) -> Loc {
        Loc(self.start as u32)
    }

    /// The token's text.
    #[inline]
    pub fn text(&self) -> &'a str {
        &self.source[self.start..self.end]
    }

    #[inline]
    pub fn bytes(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.start..self.end]
    }

    /// The text after the token.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.source.as_bytes()[self.end..]
    }

    /// Moves to the first token that starts `length` bytes or more into [`rest`](Self::rest).
    #[inline]
    pub fn skip(&mut self, length: usize) {
        self.end = self.source.len().min(self.end + length);
        self.advance();
    }

    /// Moves past the token, and past the `mark` that must follow it.
    #[inline(always)]
    pub fn advance_past(&mut self, mark: u8) -> Result<()> {
        if self.rest().starts_with(&[b' ', mark]) {
            self.skip(2);
            return Ok(());
        }
        self.advance();
        self.expect(mark)
    }

    /// The name in the token, without sigil, quotes or a label's colon.
    #[inline]
    pub fn name(&self) -> &'a str {
        let text = self.text();
        match self.token {
            Token::Label => &text[..text.len() - 1],
            Token::Text => &text[1..text.len() - 1],
            _ if text.ends_with('"') => &text[2..text.len() - 1],
            _ => &text[1..],
        }
    }

    /// The same with its escapes resolved.
    pub fn symbol(&self) -> Result<String> {
        unescape(self.name()).map_or_else(|| self.expected("a name in UTF-8 and without NUL"), Ok)
    }

    #[inline(always)]
    pub fn eat(&mut self, token: Token) -> bool {
        let found = self.token == token;
        if found {
            self.advance();
        }
        found
    }

    #[inline(always)]
    pub fn eat_mark(&mut self, mark: u8) -> bool {
        self.eat(Token::Mark(mark))
    }

    #[inline]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.bytes() == word.as_bytes();
        if found {
            self.advance();
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, mark: u8) -> Result<()> {
        if self.eat_mark(mark) { Ok(()) } else { self.expected_token(char::from(mark)) }
    }

    #[inline]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.expected_token(word) }
    }

    /// Takes the comma before an item of a list, or the mark that closes the list.
    #[inline(always)]
    pub fn list_goes_on(&mut self, is_first: bool, close: u8) -> Result<bool> {
        if self.eat_mark(close) {
            return Ok(false);
        }
        if is_first || self.eat(COMMA) { Ok(true) } else { self.expected_more(close) }
    }

    /// Takes a quoted string.
    pub fn string(&mut self) -> Result<&'a str> {
        let text = if self.token == Token::Text { self.name() } else { return self.expected("a string") };
        self.advance();
        Ok(text)
    }

    /// Takes an integer that fits in `T`.
    #[inline]
    pub fn integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        match self.token {
            Token::Natural(number) if let Ok(value) = T::try_from(number.into()) => {
                self.advance();
                Ok(value)
            }
            _ => self.long_integer(),
        }
    }

    #[inline(never)]
    fn long_integer<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let value = match self.bytes() {
            _ if !self.token.is_integer() => return self.expected("an integer"),
            [b'u', ..] => i128::from_str_radix(&self.text()["u0x".len()..], 16).ok(),
            _ => self.text().parse().ok(),
        };
        let Some(value) = value.and_then(|value| T::try_from(value).ok()) else {
            return invalid(self.loc(), "this number is past the limit of its place");
        };
        self.advance();
        Ok(value)
    }

    /// Takes an alignment in bytes, and gives its logarithm.
    #[inline]
    pub fn alignment(&mut self) -> Result<u32> {
        let (loc, bytes) = (self.loc(), self.integer::<u64>()?);
        if bytes.is_power_of_two() { Ok(bytes.ilog2()) } else { invalid(loc, "an alignment must be a power of two") }
    }

    /// Skips an entity that need not be read. It ends with its line, unless that leaves a list or a bracket open.
    pub fn skip_entity(&mut self) {
        let bytes = self.source.as_bytes();
        let goes_on = |byte| matches!(byte, b',' | b'(' | b'[' | b'{' | b'<' | b'|' | b'=');
        let line_end = self.line_end(self.start);
        if !bytes[self.start..line_end].trim_ascii_end().last().is_some_and(|last| goes_on(*last)) {
            self.end = line_end;
            return self.advance();
        }
        let mut depth = 0;
        loop {
            let mark = if let Token::Mark(mark) = self.token { mark } else { 0 };
            depth += i32::from(b"([{<".contains(&mark)) - i32::from(b")]}>".contains(&mark));
            let previous_end = self.end;
            self.advance();
            let new_line = bytes[previous_end..self.start].contains(&b'\n');
            if self.token == Token::End || new_line && depth <= 0 && !goes_on(mark) {
                return;
            }
        }
    }

    /// Skips from the bracket `open`, which must be next, past the `close` that matches it.
    pub fn skip_group(&mut self, open: u8, close: u8) -> Result<()> {
        self.seek_closing(open, close).map(|()| self.advance())
    }

    /// The same, but stops on the `close`.
    pub fn seek_closing(&mut self, open: u8, close: u8) -> Result<()> {
        if self.token != Token::Mark(open) {
            return self.expected_token(char::from(open));
        }
        let (bytes, mut depth, mut scanned) = (self.rest(), 1, 0);
        // The byte that ends the comment or string that the scan is in.
        let mut inside = None;
        let plain = memchr3(b'\n', b';', b'"', bytes).unwrap_or(bytes.len());
        for bracket in memchr2_iter(open, close, bytes) {
            if bracket > plain {
                // Only a bracket's own line can hide it, so the lines between brackets are never looked at.
                if let Some(newline) = memrchr(b'\n', &bytes[scanned..bracket]) {
                    (scanned, inside) = (scanned + newline, None);
                }
                for quote in memchr2_iter(b';', b'"', &bytes[scanned..bracket]) {
                    inside = match (inside, bytes[scanned + quote]) {
                        (None, b';') => Some(b'\n'),
                        (None, _) => Some(b'"'),
                        (Some(end), byte) => (end != byte).then_some(end),
                    };
                }
            }
            scanned = bracket;
            if inside.is_none() {
                depth += if bytes[bracket] == open { 1 } else { -1 };
            }
            if depth == 0 {
                self.skip(bracket);
                return Ok(());
            }
        }
        invalid(self.loc(), format!("this `{}` is never closed", char::from(open)))
    }

    fn line_end(&self, from: usize) -> usize {
        memchr2(b'\n', b'\r', &self.source.as_bytes()[from..]).map_or(self.source.len(), |length| from + length)
    }

    #[cold]
    pub fn expected<T>(&self, what: &str) -> Result<T> {
        Err(self.loc().expected(what, self.text()).into())
    }

    #[cold]
    fn expected_more<T>(&self, close: u8) -> Result<T> {
        self.expected(&format!("`,` or `{}`", char::from(close)))
    }

    #[cold]
    fn expected_token<T>(&self, token: impl std::fmt::Display) -> Result<T> {
        self.expected(&format!("`{token}`"))
    }
}

/// Whether `ahead` may start with something that is skipped.
#[inline(always)]
fn opens_gap(ahead: &[u8; LOOKAHEAD]) -> bool {
    matches!(ahead, [b',', b' ', b'!', ..] | [..=b' ' | b';', ..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_agree_with_the_lexer() {
        let words = [
            "i32",
            "float",
            "%a",
            "%v1.x_2",
            "%aB",
            "%a-b",
            "%fourteen.bytes",
            "%a_name_past_the_lookahead",
            "%7",
            "12",
        ];
        for (word, after) in
            words.into_iter().flat_map(|word| " ,\n\r\t>):*$0x.".chars().map(move |after| (word, after)))
        {
            let text = format!("{word}{after}{:40}", "");
            let (cursor, mut lexer) = (Cursor::new(&text, 0), Token::lexer(text.as_bytes()));
            let token = if cursor.token.is_integer() { Token::Integer } else { cursor.token };
            assert_eq!((lexer.next(), lexer.slice()), (Some(Ok(token)), cursor.bytes()), "{text}");
        }
    }
}
