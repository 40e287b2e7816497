//! Divergent control flow with far more live values than registers, run with all, some and no lanes on each side.

use wavelift::isa::{Inst, Opcode, Operand, Reg};
use wavelift::{OptLevel, Options, SgprSpills};

use super::{compile, expected, kernel, kernel_text, launch, options, repeat, run};

/// A full wave and a part of one.
const WORKITEMS: u32 = 70;
const VECTORS: usize = 24;
const SCALARS: usize = 110;
const OWN_SCALARS: usize = 20;

/// Makes the divergent `%v0` and on, and the uniform `%s0` and on. Each needs the one before, so none can be put off.
fn crowd() -> String {
    "%v0 = load volatile i32, ptr addrspace(1) %own\n%s0 = add i32 %n, 1\n".to_owned()
        + &repeat(VECTORS, "%w# = mul i32 %v#, 40503\n%v@@ = xor i32 %w#, %id")
        + &repeat(SCALARS, "%t# = mul i32 %s#, %s#\n%s@@ = xor i32 %t#, 1#")
}

/// Folds every value of the crowd into `%{name}`, starting from `start`, with the last made first. Before that it makes
/// enough uniform values of its own to fill the SGPRs.
fn fold(name: &str, start: &str) -> String {
    let mut text = format!("%{name}0 = add i32 %n, {}\n", name.len())
        + &repeat(OWN_SCALARS, &format!("%{name}_# = mul i32 %{name}#, %{name}#\n%{name}@@ = add i32 %{name}_#, 7"))
        + &format!("%{name}.0 = add i32 {start}, %id\n");
    let series = [(name, OWN_SCALARS), ("v", VECTORS), ("s", SCALARS)];
    let values =
        series.into_iter().flat_map(|(stem, last)| (0..=last).rev().map(move |index| format!("%{stem}{index}")));
    for (index, value) in values.enumerate() {
        let operation = ["xor", "add"][index % 2];
        text += &format!("%{name}.{} = {operation} i32 %{name}.{index}, {value}\n", index + 1);
    }
    text + &format!("%{name} = mul i32 %{name}.{}, 3\n", OWN_SCALARS + VECTORS + SCALARS + 3)
}

/// Whether the code spills a copy of EXEC.
fn spills_a_mask(code: &[Inst]) -> bool {
    let is = |operand: Operand, other: Reg| operand.reg().is_some_and(|reg| reg.overlaps(other));
    code.iter().enumerate().any(|(index, inst)| {
        let saves = inst.opcode.info().name.contains("saveexec") || is(inst.uses[0], Reg::EXEC);
        let Some(mask) = inst.defs[0].reg().filter(|_| saves) else { return false };
        let mut while_held = code[index + 1..].iter().take_while(|later| !later.defs.iter().any(|def| is(*def, mask)));
        while_held.any(|later| later.opcode == Opcode::VWritelaneB32 && is(later.uses[0], mask))
    })
}

/// `%high` holds in the lanes from `%n` on. The control flow makes `%merged` in a block that it leaves open.
fn check_with_everything_spilled(control_flow: &str) {
    let finish = fold("result", "%merged") + "store i32 %result, ptr addrspace(1) %own";
    let text = kernel_text("", &format!("{}%high = icmp uge i32 %id, %n\n{control_flow}{finish}", crowd()));
    // At 20 the lanes that carry the first spilled SGPRs are off.
    let launches = [0, 20, WORKITEMS].map(|n| (launch(WORKITEMS, n), expected(&text, &launch(WORKITEMS, n))));
    let ways = [OptLevel::O0, OptLevel::O1].map(|level| [SgprSpills::Lanes, SgprSpills::Memory].map(|to| (level, to)));
    for processor in ["gfx900", "gfx942", "gfx1100"] {
        for &(level, spill_sgprs_to) in ways.as_flattened() {
            let options =
                Options { level, spill_sgprs_to, max_vgprs: Some(10), max_sgprs: Some(20), ..options(processor) };
            let compiled = compile(&text, options);
            let (resources, case) = (kernel(&compiled).resources, format!("{processor} {level:?} {spill_sgprs_to:?}"));
            assert!(resources.vgpr_spills > 10 && resources.sgpr_spills > 90, "{case}: {resources:?}");
            assert!(spills_a_mask(&kernel(&compiled).code), "{case}");
            for (launch, expected) in &launches {
                assert!(run(&compiled, launch) == *expected, "{case}");
            }
        }
    }
}

#[test]
fn a_divergent_if() {
    check_with_everything_spilled(&format!(
        "br i1 %high, label %then, label %join
        then:
          {}store volatile i32 %inner, ptr addrspace(1) %own
          br label %join
        join:
          %merged = phi i32 [ %inner, %then ], [ %v3, %entry ]\n",
        fold("inner", "1")
    ));
}

#[test]
fn a_divergent_if_and_else() {
    check_with_everything_spilled(&format!(
        "br i1 %high, label %then, label %else
        then:
          {}store volatile i32 %first, ptr addrspace(1) %own
          br label %join
        else:
          {}%again = load volatile i32, ptr addrspace(1) %own
          %mixed = add i32 %second, %again
          br label %join
        join:
          %merged = phi i32 [ %first, %then ], [ %mixed, %else ]\n",
        fold("first", "1"),
        fold("second", "2")
    ));
}

#[test]
fn a_divergent_loop() {
    check_with_everything_spilled(&format!(
        "br i1 %high, label %loop, label %join
        loop:
          %count = phi i32 [ 0, %entry ], [ %next, %loop ]
          %carried = phi i32 [ %v5, %entry ], [ %inner, %loop ]
          {}%next = add i32 %count, 1
          %limit = and i32 %id, 3
          %goes_on = icmp ule i32 %next, %limit
          br i1 %goes_on, label %loop, label %join
        join:
          %merged = phi i32 [ %inner, %loop ], [ 0, %entry ]\n",
        fold("inner", "%carried")
    ));
}

#[test]
fn a_function_spills_past_the_reach_of_an_offset() {
    let function = format!(
        "define internal i32 @far(ptr addrspace(1) %own, i32 %id, i32 %any) noinline {{
          %array = alloca [1100 x i32], addrspace(5)
          %slot = getelementptr i32, ptr addrspace(5) %array, i32 %id
          store volatile i32 %id, ptr addrspace(5) %slot
          %n = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %any)
          {}%back = load volatile i32, ptr addrspace(5) %slot
          %is_small = icmp ult i32 %s9, 1000000000
          %chosen = select i1 %is_small, i32 %s2, i32 %s7
          %start = add i32 %back, %chosen
          {}ret i32 %result
        }}\n",
        crowd(),
        fold("result", "%start")
    );
    let call =
        "%result = call i32 @far(ptr addrspace(1) %own, i32 %id, i32 %n)\nstore i32 %result, ptr addrspace(1) %own";
    let text = function + &kernel_text("", call);
    for (processor, spill_sgprs_to) in [("gfx900", SgprSpills::Memory), ("gfx1100", SgprSpills::Lanes)] {
        let options = Options { spill_sgprs_to, max_sgprs: Some(48), max_vgprs: Some(20), ..options(processor) };
        let compiled = compile(&text, options);
        let mut code = compiled.module.functions.iter().flat_map(|f| &f.code);
        assert!(code.any(|inst| inst.opcode == Opcode::SBitset0B32), "{processor}");
        assert!(run(&compiled, &launch(WORKITEMS, 5)) == expected(&text, &launch(WORKITEMS, 5)), "{processor}");
    }
}

#[test]
fn tuples_are_spilled_whole() {
    let load = "%at# = getelementptr <4 x i32>, ptr addrspace(1) %own, i32 #00
        %v# = load volatile <4 x i32>, ptr addrspace(1) %at#";
    let text =
        kernel_text("", &(repeat(12, load) + &repeat(12, "store volatile <4 x i32> %v#, ptr addrspace(1) %own")));
    let options = Options { max_vgprs: Some(32), ..options("gfx942") };
    let compiled = compile(&text, options);
    let names = kernel(&compiled).code.iter().map(|inst| inst.opcode.info().name);
    let accesses: Vec<_> = names.filter(|name| name.starts_with("scratch_")).collect();
    let wide = accesses.iter().filter(|name| name.ends_with("x4")).count();
    assert!(wide >= 8 && accesses.len() <= wide + 4, "{accesses:?}");
    assert!(run(&compiled, &launch(1, 0)) == expected(&text, &launch(1, 0)));
}

#[test]
fn a_loop_computes_addresses_again_rather_than_spill_them() {
    let body = "%base = load volatile i32, ptr addrspace(1) %own\n".to_owned()
        + &repeat(20, "%key# = xor i32 %base, @@\nstore volatile i32 %key#, ptr addrspace(1) %own")
        + "br label %loop\nloop:\n%sum0 = phi i32 [ 1, %entry ], [ %mixed, %loop ]\n%count = phi i32 [ 0, %entry ], [ %next, %loop ]\n"
        + &repeat(20, "%sum@@ = mul i32 %sum#, %key#\nstore volatile i32 %sum@@, ptr addrspace(1) %own")
        + "%mixed = add i32 %sum20, %base\nstore i32 %mixed, ptr addrspace(1) %own\n%next = add i32 %count, 1
           %goes_on = icmp ult i32 %next, %n\nbr i1 %goes_on, label %loop, label %done\ndone:";
    let text = kernel_text("", &body);
    let tight = compile(&text, Options { max_vgprs: Some(12), ..options("gfx1200") });
    assert_eq!(kernel(&tight).resources.scratch_bytes, 0);
    assert!(run(&tight, &launch(WORKITEMS, 3)) == expected(&text, &launch(WORKITEMS, 3)));
}
