//! The operators that Rust lacks. The rule compiler both calls this text and copies it into what it generates.

#[inline]
pub fn divide(a: u64, b: u64) -> u64 {
    a.checked_div(b).unwrap_or(0)
}

#[inline]
pub fn remainder(a: u64, b: u64) -> u64 {
    a.checked_rem(b).unwrap_or(0)
}

#[inline]
pub fn shift_left(bits: u64, amount: u64) -> u64 {
    if amount < 64 { bits << amount } else { 0 }
}

#[inline]
pub fn shift_right(bits: u64, amount: u64) -> u64 {
    if amount < 64 { bits >> amount } else { 0 }
}

#[inline]
pub fn sign_extend(bits: u64, width: u64) -> u64 {
    let unused = 64 - width.min(64);
    if width == 0 { 0 } else { ((bits << unused).cast_signed() >> unused).cast_unsigned() }
}
