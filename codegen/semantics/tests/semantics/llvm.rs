//! Generic operations against LLVM's constant folding.

use std::collections::BTreeSet;

use wavelift_ir::{Op, Type, field};
use wavelift_semantics::generic::Operation;
use wavelift_semantics::{Format, Scalar, Word};

use crate::cases::{KEEP, Operands, ask_tool, evaluate, signatures};

const PROMISES: [&str; 6] = ["nuw", "nsw", "exact", "disjoint", "nneg", "nonzero"];

pub fn type_name(ty: Type) -> String {
    Format::of(ty).map_or(ty.to_string(), |format| ["half", "bfloat", "float", "double"][format as usize].into())
}

/// The LLVM instruction for an operation on `%0` to `%2`, if there is one with just its meaning.
pub fn instruction(op: Op, ty: Type, imm: u64, types: &[Type]) -> Option<String> {
    let (name, result) = (op.name(), type_name(ty));
    let operands: Vec<_> = types.iter().enumerate().map(|(index, &ty)| format!("{} %{index}", type_name(ty))).collect();
    let (first, all) = (&operands[0], operands.join(", "));
    let flags: String =
        op.fields().iter().filter(|field| field.is_set(imm)).map(|field| format!(" {}", field.name)).collect();
    let call = |intrinsic: &str, extra: &str| format!("call {result} @llvm.{intrinsic}.{ty}({all}{extra})");
    Some(match name {
        "iadd" | "isub" | "imul" => format!("{}{flags} {first}, %1", &name[1..]),
        "udiv" | "sdiv" | "urem" | "srem" | "and" | "or" | "xor" | "shl" | "lshr" | "ashr" | "fadd" | "fsub"
        | "fmul" | "fdiv" => format!("{name}{flags} {first}, %1"),
        "trunc" | "zext" | "sext" | "fpext" | "fptrunc" | "fptosi" | "fptoui" | "sitofp" | "uitofp" => {
            format!("{name}{flags} {first} to {result}")
        }
        "eq" | "ne" | "ult" | "ule" | "slt" | "sle" => format!("icmp {name} {first}, %1"),
        _ if ty == Type::I1 && types[0].is_float() => format!("fcmp {} {first}, %1", &name[1..]),
        "select" | "fneg" | "freeze" => format!("{name} {all}"),
        "fshl" | "fshr" | "smin" | "smax" | "umin" | "umax" | "ctpop" | "bswap" | "bitreverse" | "fabs" | "fma" => {
            call(name, "")
        }
        "uadd_sat" | "usub_sat" | "sadd_sat" | "ssub_sat" => call(&name.replace('_', "."), ""),
        "fcopysign" | "fsqrt" | "ffloor" | "fceil" | "ftrunc" | "frint" | "fcanonicalize" => call(&name[1..], ""),
        "fmin" | "fmax" => call(&format!("{}num", &name[1..]), ""),
        "fldexp" => format!("call {result} @llvm.ldexp.{ty}.i32({all})"),
        "iabs" => call("abs", ", i1 false"),
        "ctlz" | "cttz" => call(name, &format!(", i1 {}", field::NONZERO.is_set(imm))),
        "hw_fract" if ty != Type::BF16 => call("amdgcn.fract", ""),
        _ => return None,
    })
}

/// Whether the choices of an operation, whose usual result is `ours`, allow `theirs`.
pub fn is_allowed(operation: Operation, operands: &[(Type, u128)], ours: u128, theirs: u128) -> bool {
    let Some(format) = Format::of(operation.ty) else { return ours == theirs };
    let is_nan = |bits| !format.is_nan(Scalar::splat(format.width(), bits)).is_known_zero();
    let signals = |&(_, bits): &(_, u128)| is_nan(bits) && bits as u64 & format.quiet_mask() == 0;
    let may_signal = matches!(operation.op, Op::FMIN | Op::FMAX) && operands.iter().any(signals);
    ours == theirs || is_nan(theirs) && (is_nan(ours) || may_signal)
}

fn function(index: usize, ty: Type, operands: &[(Type, u128)], instruction: &str) -> String {
    let operand = |(index, &(ty, bits)): (usize, &(Type, u128))| {
        format!("  %{index} = bitcast i{} u0x{bits:x} to {}\n", ty.bits(), type_name(ty))
    };
    let (width, operands): (_, String) = (ty.bits(), operands.iter().enumerate().map(operand).collect());
    let result = format!("  %r = {instruction}\n  %bits = bitcast {} %r to i{width}\n", type_name(ty));
    format!("define i{width} @f{index}() {{\nentry:\n{operands}{result}  ret i{width} %bits\n}}\n")
}

#[test]
#[ignore = "needs opt-22"]
fn generic_operations_agree_with_llvm() {
    let (mut source, mut module, mut cases) = (Operands(7), String::new(), Vec::new());
    for (op, ty, types) in signatures().iter().flat_map(|signature| [signature; 100]).cloned() {
        let imm = source.flags(op, &PROMISES);
        let Some(instruction) = instruction(op, ty, imm, &types) else { continue };
        let operands: Vec<_> = types.iter().map(|&ty| (ty, source.of(ty))).collect();
        module += &function(cases.len(), ty, &operands, &instruction);
        cases.push((Operation { op, ty, imm, mode: KEEP }, operands));
    }
    let folded = ask_tool("opt-22 -S -passes=instsimplify", &module);
    let results: Vec<_> = folded.lines().filter_map(|line| line.strip_prefix("  ret ")?.split(' ').nth(1)).collect();
    assert_eq!(results.len(), cases.len());

    let mut unchecked: BTreeSet<_> = cases.iter().map(|(operation, _)| operation.op).collect();
    let mut failures = Vec::new();
    for ((operation, operands), result) in cases.into_iter().zip(results) {
        let Operation { op, ty, imm, .. } = operation;
        let theirs = match result {
            "poison" => None,
            "true" | "false" => Some(u128::from(result == "true")),
            _ if result.starts_with('%') => continue,
            _ => Some(Scalar::splat(ty.bits(), result.parse::<i128>().expect(result) as u128).value()),
        };
        let ours = evaluate(operation, &operands);
        let agrees = match (ours, theirs) {
            // -1 / -1 overflows, but LLVM takes every i1 divisor for 1.
            (None, Some(_)) if matches!(op, Op::SDIV | Op::SREM) && ty == Type::I1 => operands == [(ty, 1); 2],
            // LLVM's folder ignores most promises, so it checks the value that they would have poisoned.
            (None, Some(_)) if imm != 0 => evaluate(Operation { imm: 0, ..operation }, &operands) == theirs,
            (Some(ours), Some(theirs)) => is_allowed(operation, &operands, ours, theirs),
            _ => ours == theirs,
        };
        unchecked.remove(&op);
        failures.extend(
            (!agrees).then(|| format!("{op:?} {ty} {imm:x} {operands:x?}: {ours:x?}, but LLVM has {theirs:x?}")),
        );
    }
    assert!(failures.is_empty(), "{} fail: {:#?}", failures.len(), &failures[..failures.len().min(30)]);
    assert!(unchecked.is_empty(), "LLVM folds none of {unchecked:?}");
}
