//! What is known of a generic value: which bits may be set, and whether lanes may disagree on it.

use wavelift_ir::{AddressSpace, Attributes, Op, Traits, Type, field};

/// Facts that hold of a value unless it is poison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Known {
    /// Those of its low 64 bits that may be 1, and so also its greatest value.
    pub maybe: u64,
    /// Whether it is exactly `maybe`.
    pub constant: bool,
    /// Whether active lanes may disagree on it.
    pub divergent: bool,
}

/// The kernel argument segment is aligned to at least this many bytes.
const KERNARG_ALIGNMENT: u64 = 16;

impl Known {
    pub const NOTHING: Self = Self { maybe: u64::MAX, constant: false, divergent: true };

    /// The facts of a node, from the type and facts of each of its `count` operands.
    #[inline(always)]
    pub fn of(
        op: Op,
        ty: Type,
        imm: u64,
        count: usize,
        arg: impl Fn(usize) -> (Type, Self),
        kernel: &Attributes,
    ) -> Self {
        let divergent = match op {
            Op::CONST => return Self { maybe: imm, constant: true, divergent: false },
            Op::PARAM => field::DIVERGENT.is_set(imm),
            // Each lane has its own stack, which a flat address may point into.
            Op::LOAD
                if [AddressSpace::FLAT, AddressSpace::PRIVATE].contains(&AddressSpace(field::SPACE.get(imm) as u8)) =>
            {
                true
            }
            _ => op.is(Traits::DIVERGENT) || !op.is(Traits::UNIFORM) && (0..count).any(|index| arg(index).1.divergent),
        };
        let maybe = match op {
            _ if ty.bits() > 64 => u64::MAX,
            Op::SLICE if arg(0).0.bits() <= 64 => arg(0).1.maybe >> field::AT.get(imm),
            Op::CONCAT => (0..count)
                .rev()
                .fold(0, |high: u64, index| high.unbounded_shl(arg(index).0.bits()) | arg(index).1.maybe),
            Op::WORKITEM_ID => {
                let size = kernel.required_workgroup_size.map(|size| size[field::AXIS.get(imm) as usize]);
                up_to(size.unwrap_or(kernel.max_workgroup_size).saturating_sub(1).into())
            }
            Op::KERNARG_SEGMENT => !(KERNARG_ALIGNMENT - 1),
            _ if ty.lanes() == 1 && count > 0 => arithmetic(op, ty, imm, arg),
            _ => u64::MAX,
        };
        Self { maybe: maybe & ty.ones(), constant: false, divergent }
    }

    /// The facts of a value that has both.
    pub fn and(self, other: Self) -> Self {
        Self {
            maybe: self.maybe & other.maybe,
            constant: self.constant || other.constant,
            divergent: self.divergent && other.divergent,
        }
    }
}

/// The bits that a scalar operation may set.
#[inline(always)]
fn arithmetic(op: Op, ty: Type, imm: u64, arg: impl Fn(usize) -> (Type, Known)) -> u64 {
    let (source, Known { maybe: a, .. }) = arg(0);
    let b = || arg(1).1.maybe;
    let amount = || Some(arg(1).1).filter(|amount| amount.constant && amount.maybe < 64).map(|amount| amount.maybe);
    let may_be_negative = || a > source.ones() >> 1;
    let multiple_of = |zeros: u32| u64::MAX.unbounded_shl(zeros);
    match op {
        Op::ASSUME_ZEROS => a & !imm,
        Op::AND => a & b(),
        Op::OR | Op::XOR | Op::SMIN | Op::SMAX | Op::UMAX => a | b(),
        Op::SELECT => b() | arg(2).1.maybe,
        // A carry is possible wherever the greatest operands give one.
        Op::IADD => a | b() | (a.wrapping_add(b()) ^ a ^ b()),
        Op::ISUB => multiple_of((a | b()).trailing_zeros()),
        Op::IMUL => multiple_of(a.trailing_zeros() + b().trailing_zeros()) & up_to(a.saturating_mul(b())),
        Op::UMULHI => up_to(((u128::from(a) * u128::from(b())) >> ty.bits()) as u64),
        Op::SHL => amount().map_or(multiple_of(a.trailing_zeros()), |amount| a << amount),
        Op::LSHR | Op::ASHR if op == Op::LSHR || !may_be_negative() => amount().map_or(up_to(a), |amount| a >> amount),
        Op::UDIV => up_to(a),
        Op::UREM | Op::UMIN => up_to(a.min(b())),
        Op::CTPOP | Op::CTLZ | Op::CTTZ => up_to(ty.bits().into()),
        Op::MBCNT_LO | Op::MBCNT_HI => up_to(b() + 32),
        Op::ZEXT | Op::TRUNC => a,
        Op::SEXT if !may_be_negative() => a,
        Op::SEXT | Op::ANYEXT => a | !source.ones(),
        _ => u64::MAX,
    }
}

/// The bits that a number of at most `bound` may have.
fn up_to(bound: u64) -> u64 {
    u64::MAX.unbounded_shr(bound.leading_zeros())
}
