//! Generic operations, against values worked out from their descriptions and against the host's floats.

use wavelift_ir::{Op, Type, field};
use wavelift_semantics::generic::{Lane, Operation, lane_widths};
use wavelift_semantics::{Concrete, Scalar, Word, atomic_update, fold};

use crate::cases::{FLUSH, KEEP, Operands, evaluate, signatures};

/// Evaluates on values of any type, given as their lanes, with `None` for poison.
fn on_lanes(op: Op, ty: &str, at: u64, operands: &[(&str, &[Option<u128>])]) -> Option<Vec<Option<u128>>> {
    let lane = |(width, bits): (u32, &Option<u128>)| Lane {
        bits: Scalar::splat(width, bits.unwrap_or(0)),
        poison: Scalar::splat(1, bits.is_none().into()),
    };
    let named = |name| Type::named(name).unwrap();
    let values: Vec<(_, Vec<_>)> = operands
        .iter()
        .map(|&(ty, lanes)| (named(ty), lane_widths(named(ty)).zip(lanes).map(lane).collect()))
        .collect();
    let operands: Vec<_> = values.iter().map(|(ty, lanes)| (*ty, &lanes[..])).collect();
    let mut result = Vec::new();
    let keep = |lane: Lane<Scalar>| result.push(lane.poison.is_known_zero().then(|| lane.bits.value()));
    Operation { op, ty: named(ty), imm: at, mode: KEEP }.evaluate(&Concrete::default(), &operands, keep)?;
    Some(result)
}

#[test]
fn every_lanewise_operation_has_a_meaning_that_folding_agrees_with() {
    let mut source = Operands(1);
    for (op, ty, types) in signatures() {
        let operands: Vec<_> = types.iter().map(|&ty| (ty, source.of(ty))).collect();
        let imm = source.flags(op, &["nuw", "nsw", "exact", "nnan"]) | field::AFN.of(1);
        let expected = evaluate(Operation { op, ty, imm, mode: FLUSH }, &operands);
        let is_small = types.iter().chain([&ty]).all(|ty| ty.bits() <= 64);
        let operands: Vec<_> = operands.iter().map(|&(ty, bits)| (ty, bits as u64)).collect();
        assert_eq!(fold(op, ty, imm, &operands, FLUSH).map(u128::from), expected.filter(|_| is_small), "{op:?} {ty}");
    }
}

#[test]
fn layout_spreads_poison_only_to_the_lanes_that_take_its_bits() {
    let bytes = ("i8x4", &[Some(1), Some(2), None, Some(4)][..]);
    assert_eq!(on_lanes(Op::SLICE, "i16x2", 0, &[bytes]).unwrap(), [Some(0x201), None]);
    assert_eq!(on_lanes(Op::SLICE, "i4x2", 12, &[bytes]).unwrap(), [Some(0), None]);
    assert_eq!(on_lanes(Op::SLICE, "i8", 24, &[bytes]).unwrap(), [Some(4)]);
    assert_eq!(on_lanes(Op::INSERT, "i8x4", 16, &[bytes, ("i8", &[Some(3)])]).unwrap(), [1, 2, 3, 4].map(Some));
    assert_eq!(on_lanes(Op::INSERT, "i8x4", 16, &[bytes, ("i4", &[Some(3)])]).unwrap()[2], None);
    assert_eq!(on_lanes(Op::CONCAT, "i8x2", 0, &[("i8", &[None]), ("i8", &[Some(7)])]).unwrap(), [None, Some(7)]);
    assert_eq!(on_lanes(Op::FREEZE, "i8x4", 0, &[bytes]).unwrap(), [1, 2, 0, 4].map(Some));
    assert_eq!(on_lanes(Op::IADD, "i8x4", 0, &[bytes, bytes]).unwrap(), [Some(2), Some(4), None, Some(8)]);
}

#[test]
fn select_takes_poison_only_from_what_it_picks() {
    let (a, b) = (("i8x2", &[Some(1), None][..]), ("i8x2", &[None, Some(4)][..]));
    assert_eq!(on_lanes(Op::SELECT, "i8x2", 0, &[("i1x2", &[Some(1), Some(0)]), a, b]).unwrap(), [Some(1), Some(4)]);
    assert_eq!(on_lanes(Op::SELECT, "i8x2", 0, &[("i1", &[Some(0)]), a, b]).unwrap(), [None, Some(4)]);
    assert_eq!(on_lanes(Op::SELECT, "i8x2", 0, &[("i1", &[None]), a, a]).unwrap(), [None, None]);
}

#[test]
fn very_wide_integers_move_but_do_not_compute() {
    let wide = ("i192", &[Some(5 << 64 | 3), Some(9)][..]);
    assert_eq!(on_lanes(Op::SLICE, "i192", 0, &[("i64x3", &[Some(3), Some(5), Some(9)])]).unwrap(), wide.1);
    assert_eq!(on_lanes(Op::SLICE, "i192", 0, &[("i64x3", &[Some(3), Some(5), None])]).unwrap(), [None, None]);
    assert_eq!(on_lanes(Op::SLICE, "i128", 64, &[wide]).unwrap(), [Some(9 << 64 | 5)]);
    assert_eq!(on_lanes(Op::TRUNC, "i8", 0, &[wide]).unwrap(), [Some(3)]);
    let bytes = ("i8x2", &[Some(0x80), None][..]);
    assert_eq!(on_lanes(Op::SEXT, "i130x2", 0, &[bytes]).unwrap(), [Some(!0x7f), Some(3), None, None]);
    assert_eq!(on_lanes(Op::ZEXT, "i260", 0, &[wide]).unwrap(), [wide.1[0], Some(9), Some(0)]);
    assert_eq!(on_lanes(Op::IADD, "i192", 0, &[wide, wide]), None);
    assert_eq!(on_lanes(Op::EQ, "i1", 0, &[wide, wide]), None);
}

#[test]
fn folding_follows_the_float_mode() {
    let single = |op, operands: &[u64], mode| {
        fold(op, Type::F32, 0, &operands.iter().map(|&bits| (Type::F32, bits)).collect::<Vec<_>>(), mode)
    };
    let (one, half, signalling, denormal) = (0x3f80_0000, 0x3f00_0000, 0x7f80_0001, 0x807f_ffff);
    assert_eq!(single(Op::FMUL, &[denormal, one], KEEP), Some(denormal));
    assert_eq!(single(Op::FMUL, &[denormal, one], FLUSH), Some(0x8000_0000));
    assert_eq!(single(Op::FMUL, &[0x0080_0000, half], FLUSH), Some(0));
    assert_eq!(single(Op::FNEG, &[denormal], FLUSH), Some(0x007f_ffff));
    assert_eq!(single(Op::FCANONICALIZE, &[signalling], KEEP), Some(0x7fc0_0001));
    assert_eq!(single(Op::FMIN, &[signalling, one], KEEP), Some(one));
    assert_eq!(single(Op::FMIN, &[0, 0x8000_0000], KEEP), Some(0x8000_0000));
    assert_eq!(single(Op::HW_RCP, &[denormal], KEEP), Some(0xff80_0000));
    assert_eq!(single(Op::HW_EXP2, &[half], KEEP), None);
    assert_eq!(fold(Op::FOEQ, Type::I1, 0, &[(Type::F32, denormal), (Type::F32, 0)], FLUSH), Some(1));
}

#[test]
fn folding_refuses_what_is_not_a_function_of_its_operands() {
    for op in [Op::MBCNT_LO, Op::BPERMUTE, Op::READLANE, Op::ATOMIC, Op::V_ADD_U32] {
        assert_eq!(fold(op, Type::I32, 0, &[(Type::I32, 1), (Type::I32, 2)], KEEP), None, "{op:?}");
    }
    assert_eq!(fold(Op::WORKGROUP_ID, Type::I32, 0, &[], KEEP), None);
    assert_eq!(fold(Op::ASSUME_ZEROS, Type::I32, 6, &[(Type::I32, 4)], KEEP), None);
    assert_eq!(fold(Op::ASSUME_ZEROS, Type::I32, 6, &[(Type::I32, 9)], KEEP), Some(9));
}

#[test]
fn narrow_results_are_rounded_once() {
    // 1.5 * (1 + 2^-10) lies halfway between two f16s, and the least denormal decides.
    let fma = |c| fold(Op::FMA, Type::F16, 0, &[(Type::F16, 0x3e00), (Type::F16, 0x3c01), (Type::F16, c)], KEEP);
    assert_eq!([0, 1, 0x8001].map(fma), [0x3e02, 0x3e02, 0x3e01].map(Some));
    let above_a_tie = (1.0 + 2f64.powi(-11) + 2f64.powi(-52)).to_bits();
    assert_eq!(fold(Op::FPTRUNC, Type::F16, 0, &[(Type::F64, above_a_tie)], KEEP), Some(0x3c01));
    assert_eq!(fold(Op::UITOFP, Type::F32, 0, &[(Type::I64, 1 << 63 | 1 << 39 | 1)], KEEP), Some(0x5f00_0001));
}

#[test]
fn fma_and_ldexp_agree_with_the_host() {
    let mut source = Operands(2);
    for _ in 0..50_000 {
        let bits = [(); 3].map(|()| source.of(Type::F32) as u32);
        let [a, b, c] = bits.map(f32::from_bits);
        let got = fold(Op::FMA, Type::F32, 0, &bits.map(|bits| (Type::F32, bits.into())), KEEP).unwrap() as u32;
        assert!(
            got == a.mul_add(b, c).to_bits() || f32::from_bits(got).is_nan() && a.mul_add(b, c).is_nan(),
            "{bits:x?}"
        );

        let (a, exponent) = (f64::from_bits(source.of(Type::F64) as u64), (source.random() % 4400) as i32 - 2200);
        let got = fold(Op::FLDEXP, Type::F64, 0, &[(Type::F64, a.to_bits()), (Type::I32, exponent as u64)], KEEP);
        assert!(a.is_nan() || got == Some(libm::ldexp(a, exponent).to_bits()), "{a:e} {exponent}");
    }
}

#[test]
fn atomic_updates() {
    let update = |name, ty, old, operand| {
        let rmw = field::RMW.values.iter().position(|value| *value == name).unwrap();
        atomic_update(rmw as u64, ty, old, operand, KEEP).unwrap()
    };
    assert_eq!([4, 5, 6].map(|old| update("inc_wrap", Type::I32, old, 5)), [5, 0, 0]);
    assert_eq!([0, 5, 6].map(|old| update("dec_wrap", Type::I32, old, 5)), [5, 4, 5]);
    assert_eq!(["smax", "umax", "nand", "sub"].map(|name| update(name, Type::I8, 1, 0xff)), [1, 0xff, 0xfe, 2]);
    assert_eq!(update("fadd", Type::F16.with_lanes(2), 0x3c00_4000, 0x3c00_3c00), 0x4000_4200);
}

#[test]
fn promises_poison_exactly_the_results_that_break_them() {
    type Exact = fn(i32, i32) -> i32;
    let operations: [(Op, Exact); 4] =
        [(Op::IADD, |a, b| a + b), (Op::ISUB, |a, b| a - b), (Op::IMUL, |a, b| a * b), (Op::SHL, |a, b| a << (b & 15))];
    let signed = |bits: i32| bits << 28 >> 28;
    for (a, b) in (0..16).flat_map(|a| (0..16).map(move |b| (a, b))) {
        let operands = [(Type::int(4), a as u64), (Type::int(4), b as u64)];
        let is_defined = |op, promise: field::Field| fold(op, Type::int(4), promise.of(1), &operands, KEEP).is_some();
        for (op, exact) in operations.into_iter().filter(|&(op, _)| op != Op::SHL || b < 4) {
            assert_eq!(is_defined(op, field::NUW), (0..16).contains(&exact(a, b)), "{op:?} {a} {b}");
            assert_eq!(is_defined(op, field::NSW), (-8..8).contains(&exact(signed(a), signed(b))), "{op:?} {a} {b}");
        }
        assert_eq!(is_defined(Op::OR, field::DISJOINT), a & b == 0);
        assert_eq!(is_defined(Op::ASHR, field::EXACT), b < 4 && a % (1 << b) == 0);
        assert_eq!(is_defined(Op::SDIV, field::EXACT), b != 0 && signed(a) % signed(b) == 0 && (a, b) != (8, 15));
    }
    let (mut source, wide) = (Operands(8), Type::int(128));
    for _ in 0..2000 {
        let (a, b) = (source.of(wide), source.of(wide));
        let product = |promise: field::Field| {
            evaluate(Operation { op: Op::IMUL, ty: wide, imm: promise.of(1), mode: KEEP }, &[(wide, a), (wide, b)])
        };
        assert_eq!(product(field::NUW), a.checked_mul(b));
        assert_eq!(product(field::NSW), (a as i128).checked_mul(b as i128).map(|product| product as u128));
    }
}
