//! The operators of the rule language, over the words of any domain.

use wavelift_isle::Operator;
use wavelift_semantics::Sign::{Signed, Unsigned};
use wavelift_semantics::{Binary, Unary, Word};

/// What [`Operator::apply`] gives, as 64 bits or as one.
pub fn apply<W: Word>(operator: Operator, a: W, b: W) -> W {
    let least = |a: W, b: W| a.less(Unsigned, b).select(a, b);
    let divide = |op| b.is(0).select(b, a.binary(op, &b));
    match operator {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => divide(Binary::Div(Unsigned)),
        Operator::Remainder => divide(Binary::Rem(Unsigned)),
        Operator::And => a & b,
        Operator::Or => a | b,
        Operator::Xor => a ^ b,
        Operator::ShiftLeft => a << b,
        Operator::ShiftRight => a >> b,
        Operator::Complement => !a,
        Operator::Min => least(a, b),
        Operator::Max => a.less(Unsigned, b).select(b, a),
        Operator::Popcount => a.unary(Unary::CountOnes),
        Operator::TrailingZeros => a.unary(Unary::Reverse).unary(Unary::LeadingZeros),
        Operator::LeadingZeros => a.unary(Unary::LeadingZeros),
        Operator::SignExtend => {
            let unused = a.like(64) - least(b, a.like(64));
            (a << unused).shift_right(Signed, unused)
        }
        Operator::Less => a.less(Unsigned, b),
        Operator::LessOrEqual => !b.less(Unsigned, a),
        Operator::Greater => b.less(Unsigned, a),
        Operator::GreaterOrEqual => !a.less(Unsigned, b),
        Operator::SignedLess => a.less(Signed, b),
        Operator::SignedLessOrEqual => !b.less(Signed, a),
    }
}

#[cfg(test)]
mod tests {
    use wavelift_isle::Constant;
    use wavelift_semantics::Scalar;

    use super::*;

    #[test]
    fn agrees_with_the_rule_compiler() {
        let edges = [0, 1, 2, 7, 31, 32, 63, 64, 65, 0x80, 0xffff_ffff, 1 << 63, u64::MAX - 1, u64::MAX];
        for (name, operator) in Operator::ALL {
            for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (a, b))) {
                let word = apply(operator, Scalar::splat(64, a.into()), Scalar::splat(64, b.into()));
                let own = if word.width() == 1 {
                    Constant::Bool(word.value() == 1)
                } else {
                    Constant::Int(word.value() as u64)
                };
                assert_eq!(own, operator.apply(a, b), "({name} {a} {b})");
            }
        }
    }
}
