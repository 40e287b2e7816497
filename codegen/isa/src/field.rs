//! Named parts of the 64-bit word that holds an instruction's modifiers and immediates.

/// Some bits of an immediate word. Fields are declared by `field` rows in `rules/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Its name, written `:name` in rules and in IR text.
    pub name: &'static str,
    /// Its lowest bit.
    pub shift: u32,
    /// Its width in bits.
    pub width: u32,
    /// Whether it reads as a two's complement number.
    pub signed: bool,
    /// Whether it only grants something, so that clearing it is always right.
    pub promise: bool,
    /// Names for its values, from 0; `_` is no name.
    pub values: &'static [&'static str],
}

include!(concat!(env!("OUT_DIR"), "/fields.rs"));

impl Field {
    /// The bits of the word that any of `fields` covers.
    pub const fn union(mut fields: &[Field]) -> u64 {
        let mut mask = 0;
        while let [first, rest @ ..] = fields {
            (mask, fields) = (mask | first.mask(), rest);
        }
        mask
    }

    /// The bits of the word that it covers.
    #[inline]
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width) << self.shift
    }

    /// Its value in `word`, sign-extended if it is signed.
    #[inline]
    pub const fn get(self, word: u64) -> u64 {
        let (top, unused) = (word << (64 - self.shift - self.width), 64 - self.width);
        if self.signed { (top as i64 >> unused) as u64 } else { top >> unused }
    }

    /// Whether any of its bits is set in `word`.
    #[inline]
    pub const fn is_set(self, word: u64) -> bool {
        word & self.mask() != 0
    }

    /// A word that holds `value` in this field and nothing else.
    #[inline]
    pub const fn of(self, value: u64) -> u64 {
        value << self.shift & self.mask()
    }

    /// A word that holds the value of this name in this field, and nothing else.
    pub fn named(self, name: &str) -> Option<u64> {
        self.values.iter().position(|value| *value == name).map(|index| self.of(index as u64))
    }

    /// `word` with this field replaced by `value`.
    #[inline]
    pub const fn set(self, word: u64, value: u64) -> u64 {
        word & !self.mask() | self.of(value)
    }
}
