//! Instructions against generic operations, with LLVM between them: its code for a kernel of one operation gives that
//! operation's result on the emulator.

use wavelift_emulator::{Arg, CodeObject, Launch};
use wavelift_ir::{Op, Type};
use wavelift_semantics::Scalar;
use wavelift_semantics::generic::Operation;

use crate::cases::{FLUSH, KEEP, Operands, evaluate, run_tool, signatures};
use crate::llvm::{instruction, is_allowed, type_name};

const WORK_ITEMS: usize = 1024;
/// Each work-item has a record of this many 128-bit slots: the operands, then the result in the last.
const SLOTS: usize = 4;

/// Whether LLVM 22's code disagrees with its own constant folding, which `llvm.rs` checks these against.
fn llvm_is_wrong(op: Op, ty: Type) -> bool {
    match op {
        // It tests for exactly 1.0, so 1.5 gives 0.
        Op::FPTOSI | Op::FPTOUI => ty == Type::I1,
        // It divides in f32 and corrects only upward, so 0xfffffe / 3 is one too large.
        Op::UDIV | Op::UREM => ty == Type::int(24),
        // It rounds to f32 first.
        Op::FMA => ty == Type::BF16,
        _ => false,
    }
}

fn kernel(index: usize, operation: Operation, types: &[Type], instruction: &str) -> String {
    let denormals = if operation.mode == KEEP { "ieee" } else { "preserve-sign" };
    let address = |slot| {
        format!("  %at{slot} = getelementptr [{SLOTS} x i128], ptr addrspace(1) %records, i32 %id, i32 {slot}\n")
    };
    let load =
        |(slot, &ty)| format!("{}  %{slot} = load {}, ptr addrspace(1) %at{slot}\n", address(slot), type_name(ty));
    let (loads, last): (String, _) = (types.iter().enumerate().map(load).collect(), SLOTS - 1);
    format!(
        "define amdgpu_kernel void @k{index}(ptr addrspace(1) %records) \"denormal-fp-math\"=\"{denormals}\" {{\nentry:\n  \
         %id = call i32 @llvm.amdgcn.workitem.id.x()\n{loads}  %r = {instruction}\n{}  \
         store {} %r, ptr addrspace(1) %at{last}\n  ret void\n}}\n",
        address(last),
        type_name(operation.ty)
    )
}

#[test]
#[ignore = "needs llc-22 and ld.lld-22"]
fn llvm_code_for_one_operation_gives_its_result() {
    let failures: Vec<_> =
        ["gfx900", "gfx942", "gfx950", "gfx1100", "gfx1200"].into_iter().flat_map(failures_on).collect();
    assert!(failures.is_empty(), "{} fail: {failures:#?}", failures.len());
}

fn failures_on(processor: &str) -> Vec<String> {
    let (mut module, mut cases) = (String::new(), Vec::new());
    for (op, ty, types) in signatures().into_iter().filter(|(op, ty, _)| !llvm_is_wrong(*op, *ty)) {
        let Some(instruction) = instruction(op, ty, 0, &types) else { continue };
        let has_floats = types.iter().chain([&ty]).any(|ty| ty.is_float());
        // This is integer code that does not flush, which LLVM's IR allows.
        let ignores_mode = op == Op::FPTRUNC && (ty, types[0]) == (Type::F16, Type::F64);
        // Here it is the other way round: gfx950 has an instruction, which follows the mode, for what is integer code.
        let follows_mode = op == Op::FPTRUNC && ty == Type::BF16 && processor == "gfx950";
        for mode in
            [KEEP, FLUSH].into_iter().filter(|&mode| mode == KEEP || has_floats && !ignores_mode && !follows_mode)
        {
            let operation = Operation { op, ty, imm: 0, mode };
            module += &kernel(cases.len(), operation, &types, &instruction);
            cases.push((operation, types.clone()));
        }
    }
    let object = run_tool(&format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu={processor} -filetype=obj -o -"), module);
    let code = CodeObject::load(&run_tool("ld.lld-22 -shared -o -", object)).unwrap();

    let (mut source, mut failures) = (Operands(9), Vec::new());
    for (index, (operation, types)) in cases.into_iter().enumerate() {
        let draws = std::iter::repeat_with(|| types.iter().map(|&ty| (ty, source.of(ty))).collect::<Vec<_>>());
        let defined = draws.filter_map(|operands| Some((evaluate(operation, &operands)?, operands)));
        let records: Vec<_> = defined.take(WORK_ITEMS).collect();
        let slots = records
            .iter()
            .flat_map(|(_, operands)| (0..SLOTS).map(|slot| operands.get(slot).map_or(0, |operand| operand.1)));
        let buffer = Arg::Buffer(slots.flat_map(u128::to_le_bytes).collect());
        let launch = Launch::new(format!("k{index}"), [1, 1, 1], [WORK_ITEMS as u32, 1, 1]).arg(buffer);
        let outcome = code.run(&launch).unwrap_or_else(|error| panic!("{processor} {operation:?} {types:?}: {error}"));
        let bytes = outcome.buffer::<u8>(0).unwrap();
        let results = bytes.as_chunks().0.chunks(SLOTS).map(|record| u128::from_le_bytes(record[SLOTS - 1]));
        let results = results.map(|bits| Scalar::splat(operation.ty.bits(), bits).value());
        let mut wrong = records
            .iter()
            .zip(results)
            .filter(|((ours, operands), theirs)| !is_allowed(operation, operands, *ours, *theirs));
        let Operation { op, ty, mode, .. } = operation;
        failures.extend(wrong.next().map(|((ours, operands), theirs)| {
            format!(
                "{processor} {op:?} {ty} {operands:x?}, flush {}: {ours:x}, but LLVM's code gives {theirs:x}",
                mode == FLUSH
            )
        }));
    }
    failures
}
