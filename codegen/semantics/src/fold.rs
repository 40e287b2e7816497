//! Generic operations on plain numbers.

use smallvec::SmallVec;
use wavelift_ir::{Op, Traits, Type, field};
use wavelift_isa::FloatMode;

use crate::generic::{self, Lane, Operation};
use crate::{Concrete, Scalar, Word};

/// The most parts of a `concat` that fold without allocating: the bytes of an i64.
const INLINE_OPERANDS: usize = 8;

/// The constant that may replace a generic node with these constant operands.
///
/// Gives `None` if the result is poison, if it depends on more than the operands, if any type is not a scalar of at most
/// 64 bits, or if only the hardware knows the result. Unspecified bits are 0.
///
/// ```
/// use wavelift_ir::{Op, Type, field};
/// use wavelift_semantics::fold;
///
/// let operands = [(Type::I8, 200), (Type::I8, 100)];
/// assert_eq!(fold(Op::IADD, Type::I8, 0, &operands, Default::default()), Some(44));
/// assert_eq!(fold(Op::IADD, Type::I8, field::NUW.of(1), &operands, Default::default()), None);
/// ```
pub fn fold(op: Op, ty: Type, imm: u64, args: &[(Type, u64)], mode: FloatMode) -> Option<u64> {
    let is_small = |ty: Type| ty.lanes() == 1 && (1..=64).contains(&ty.bits());
    if !is_small(ty) || !args.iter().all(|&(ty, _)| is_small(ty)) || op.is(Traits::DIVERGENT) {
        return None;
    }
    // The approximation here is within the hardware's error, but need not have its bits. A reciprocal is the exception
    // that LLVM makes too, where the hardware is within one unit in the last place.
    let is_approximate = matches!(op, Op::HW_RSQ | Op::HW_SQRT | Op::HW_EXP2 | Op::HW_LOG2 | Op::HW_SIN | Op::HW_COS);
    if (is_approximate || op == Op::HW_RCP && ty == Type::F64) && !field::AFN.is_set(imm) {
        return None;
    }
    let lanes: SmallVec<[_; INLINE_OPERANDS]> =
        args.iter().map(|&(ty, bits)| [Lane::defined(Scalar::splat(ty.bits(), bits.into()))]).collect();
    let operands: SmallVec<[_; INLINE_OPERANDS]> =
        args.iter().zip(&lanes).map(|(arg, lane)| (arg.0, &lane[..])).collect();
    let mut result = None;
    let keep = |lane: Lane<Scalar>| result = lane.poison.is_known_zero().then_some(lane.bits.value() as u64);
    Operation { op, ty, imm, mode }.evaluate(&Concrete::default(), &operands, keep)?;
    result
}

/// [`generic::atomic`] on a type of at most 64 bits.
pub fn atomic_update(rmw: u64, ty: Type, old: u64, operand: u64, mode: FloatMode) -> Option<u64> {
    let word = |bits: u64| (1..=64).contains(&ty.bits()).then(|| Scalar::splat(ty.bits(), bits.into()));
    Some(generic::atomic(rmw, ty, word(old)?, word(operand)?, mode)?.value() as u64)
}
