//! The words that make up most of any module. Their first bytes find them in a table, which takes a fraction of the time
//! that the lexer does. The table is filled by the lexer, so it changes no result.

use std::sync::LazyLock;

use logos::Logos;

use crate::token::Token;

/// How much text a search looks at: the longest word, and the byte that ends it.
pub const LOOKAHEAD: usize = size_of::<u128>();

/// No two start with the same three bytes.
#[rustfmt::skip]
const WORDS: &[&str] = &[
    "i1", "i8", "i16", "i32", "i64", "half", "bfloat", "float", "double", "ptr", "poison", "add", "sub", "mul",
    "and", "or", "xor", "shl", "lshr", "ashr", "fadd", "fsub", "fmul", "icmp", "fcmp", "select", "phi", "zext",
    "sext", "trunc", "bitcast", "to", "load", "store", "align", "getelementptr", "extractelement",
    "insertelement", "shufflevector", "br", "label", "call", "nuw", "nsw", "disjoint", "inbounds", "nnan",
    "nsz", "arcp", "contract", "afn", "noundef", "void", "eq", "ne", "slt", "ult", "olt", "tail call",
];

/// It gives each of those a place of its own.
const MULTIPLIER: u32 = 0xdf97_e447;

static TABLE: LazyLock<[Option<Word>; 1 << u8::BITS]> = LazyLock::new(|| {
    let mut table = [None; _];
    for word in WORDS {
        for end in [b' ', b','] {
            let mut ahead = [end; LOOKAHEAD];
            ahead[..word.len()].copy_from_slice(word.as_bytes());
            let (text, mask) = (u128::from_le_bytes(ahead), (1 << (8 * word.len())) - 1);
            let token = Token::lexer(word.as_bytes()).next().and_then(Result::ok);
            table[place(text)] = token.map(|token| Word { text: text & mask, mask, token, length: word.len() });
        }
    }
    table
});

#[derive(Clone, Copy)]
struct Word {
    text: u128,
    mask: u128,
    token: Token,
    length: usize,
}

/// The token with which `ahead` starts and its length, if it is a common word.
#[inline(always)]
pub fn find(ahead: &[u8; LOOKAHEAD]) -> Option<(Token, usize)> {
    let text = u128::from_le_bytes(*ahead);
    let word = TABLE[place(text)].as_ref().filter(|word| text & word.mask == word.text)?;
    ends_token(ahead[word.length % LOOKAHEAD]).then_some((word.token, word.length))
}

/// Whether a byte is one of the usual ones that no word or number goes on with.
#[inline(always)]
pub fn ends_token(byte: u8) -> bool {
    matches!(byte, b' ' | b',' | b'\n' | b'>' | b')')
}

#[inline(always)]
fn place(text: u128) -> usize {
    (((text as u32) << u8::BITS).wrapping_mul(MULTIPLIER) >> (u32::BITS - u8::BITS)) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(text: &str) -> Option<(Token, usize)> {
        find(format!("{text:LOOKAHEAD$}").as_bytes().first_chunk().unwrap())
    }

    #[test]
    fn each_word_is_found_as_the_lexer_reads_it() {
        for text in WORDS.iter().flat_map(|word| [format!("{word} %1"), format!("{word}, i32")]) {
            let mut lexer = Token::lexer(text.as_bytes());
            assert_eq!(found(&text), Some((lexer.next().unwrap().unwrap(), lexer.span().end)), "{text}");
        }
    }

    #[test]
    fn a_longer_word_or_a_label_is_not() {
        for text in ["addrspace(1)", "add:", "add.1:", "i320", "or_", "load$x:", "tail", "true"] {
            assert_eq!(found(text), None, "{text}");
        }
    }
}
