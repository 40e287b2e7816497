//! Integer functions that generic operations and instructions share.

use crate::Sign::{Signed, Unsigned};
use crate::concrete::ones;
use crate::{Sign, Unary, Word};

pub fn min<W: Word>(sign: Sign, a: W, b: W) -> W {
    a.less(sign, b).select(a, b)
}

pub fn max<W: Word>(sign: Sign, a: W, b: W) -> W {
    a.less(sign, b).select(b, a)
}

pub fn abs<W: Word>(a: W) -> W {
    a.sign_bit().select(-a, a)
}

/// The least and the greatest number of `width` bits, sign-extended.
pub fn range(sign: Sign, width: u32) -> (i128, i128) {
    match sign {
        Unsigned => (0, ones(width) as i128),
        Signed => (-1 << (width - 1), (ones(width) >> 1) as i128),
    }
}

/// Whether `sum`, which is `a + b` and perhaps a carry, has wrapped.
pub fn add_overflows<W: Word>(sign: Sign, a: W, b: W, sum: W) -> W {
    match sign {
        Unsigned => (a & b | (a | b) & !sum).sign_bit(),
        Signed => ((a ^ sum) & (b ^ sum)).sign_bit(),
    }
}

/// Whether `difference`, which is `a - b` less perhaps a borrow, has wrapped.
pub fn sub_overflows<W: Word>(sign: Sign, a: W, b: W, difference: W) -> W {
    add_overflows(sign, difference, b, a)
}

pub fn add_saturating<W: Word>(sign: Sign, a: W, b: W) -> W {
    (a + b).except(add_overflows(sign, a, b, a + b), || match sign {
        Unsigned => a.like(-1),
        Signed => signed_limit(a),
    })
}

pub fn sub_saturating<W: Word>(sign: Sign, a: W, b: W) -> W {
    (a - b).except(sub_overflows(sign, a, b, a - b), || match sign {
        Unsigned => a.like(0),
        Signed => signed_limit(a),
    })
}

/// The signed extreme on the side of `a`.
fn signed_limit<W: Word>(a: W) -> W {
    let (least, greatest) = range(Signed, a.width());
    a.sign_bit().select(a.like(least), a.like(greatest))
}

/// The number of `width` bits that is nearest to the wider `a`, which reads as `from`.
pub fn saturate<W: Word>(from: Sign, a: W, to: Sign, width: u32) -> W {
    let (least, greatest) = range(to, width);
    let raised = if from == Signed { max(from, a, a.like(least)) } else { a };
    min(from, raised, a.like(greatest)).low(width)
}

/// The product in twice the width.
pub fn mul_wide<W: Word>(sign: Sign, a: W, b: W) -> W {
    a.extend(sign, 2 * a.width()) * b.extend(sign, 2 * a.width())
}

pub fn mul_high<W: Word>(sign: Sign, a: W, b: W) -> W {
    mul_wide(sign, a, b).bits(a.width(), a.width())
}

pub fn trailing_zeros<W: Word>(a: W) -> W {
    a.unary(Unary::Reverse).unary(Unary::LeadingZeros)
}

/// The word whose parts, lowest first, are what `part` gives for 0 up to `count`, which is not 0.
pub fn join<W: Word>(count: u32, part: impl Fn(u32) -> W) -> W {
    (1..count).fold(part(0), |low, index| low.below(part(index)))
}

/// `v_perm_b32`: each byte of `selectors` picks a byte of `high` and `low`, the sign of one of their halves, or a constant.
pub fn permute_bytes<W: Word>(high: W, low: W, selectors: W) -> W {
    const FIRST_SIGN: u32 = 8;
    const ZERO: u32 = 12;
    let data = low.below(high);
    join(4, |index| {
        let selector = selectors.bits(8 * index, 8);
        let byte_at = |number: W| (data >> data.constant(3, 0).below(number).to_width(64)).low(8);
        let sign = || byte_at(data.constant(1, 1).below(selector.low(2))).sign_bit().extend(Signed, 8);
        byte_at(selector.low(3))
            .except(!selector.less(Unsigned, selector.like(FIRST_SIGN)), sign)
            .except(!selector.less(Unsigned, selector.like(ZERO)), || (!selector.is(ZERO)).extend(Signed, 8))
    })
}

/// `mbcnt`: `addend` plus the bits of `mask` that belong to lanes below `lane`, where bit 0 belongs to `first_lane`.
pub fn count_lanes_below<W: Word>(lane: W, first_lane: u32, mask: W, addend: W) -> W {
    let lane = lane.to_width(64);
    let lower = (lane.like(1) << lane) - lane.like(1);
    (mask & lower.bits(first_lane, 32)).unary(Unary::CountOnes) + addend
}
