//! Kinds of fault that other back ends for these processors have had. `docs/fuzzing.md` names the tests of the others.

use wavelift::emulator::{Arg, CodeObject, Launch};
use wavelift::isa::Opcode;
use wavelift::{OptLevel, Options};

use crate::registers::{compile, expected, kernel, kernel_text, launch, options, repeat, run};

const FAMILIES: [&str; 4] = ["gfx900", "gfx942", "gfx1100", "gfx1200"];
const WORKITEMS: u32 = 70;

fn each_way() -> impl Iterator<Item = Options> {
    let levels =
        |processor| [OptLevel::O0, OptLevel::O1, OptLevel::O2].map(|level| Options { level, ..options(processor) });
    FAMILIES.into_iter().flat_map(levels)
}

#[test]
fn a_uniform_counter_is_divergent_after_a_loop_that_lanes_leave_in_turn() {
    let body = "br label %loop
        loop:
          %count = phi i32 [ 0, %entry ], [ %next, %loop ]
          %next = add i32 %count, 1
          %goes_on = icmp ult i32 %count, %id
          br i1 %goes_on, label %loop, label %done
        done:
          %is_odd = trunc i32 %count to i1
          br i1 %is_odd, label %odd, label %join
        odd:
          store volatile i32 0, ptr addrspace(1) %own
          %scaled = mul i32 %count, %n
          br label %join
        join:
          %result = phi i32 [ %count, %done ], [ %scaled, %odd ]
          store i32 %result, ptr addrspace(1) %own";
    let wanted: Vec<_> = (0..WORKITEMS).map(|id| if id % 2 == 1 { 3 * id } else { id }).collect();
    for options in each_way() {
        assert_eq!(run(&compile(&kernel_text("", body), options), &launch(WORKITEMS, 3))[..wanted.len()], wanted);
    }
}

#[test]
fn a_uniform_load_at_the_end_of_a_buffer_stays_inside_it() {
    for (ty, size, offset) in
        [("i8", 1, 0), ("i8", 1, 15), ("i16", 2, 3), ("i16", 2, 14), ("<3 x i32>", 12, 4), ("<3 x i32>", 12, 20)]
    {
        let align = 1 << (offset | 16_usize).trailing_zeros();
        let text = format!(
            "define amdgpu_kernel void @k(ptr addrspace(4) align 16 %in, ptr addrspace(1) %out) {{
               %at = getelementptr i8, ptr addrspace(4) %in, i32 {offset}
               %x = load {ty}, ptr addrspace(4) %at, align {align}
               store {ty} %x, ptr addrspace(1) %out
               ret void
             }}"
        );
        let bytes: Vec<u8> = (1..).take(offset + size).collect();
        let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::buffer(&bytes)).arg(Arg::zeros(size));
        for options in each_way() {
            let outcome = CodeObject::load(&compile(&text, options).bytes).unwrap().run(&launch).unwrap();
            assert_eq!(outcome.buffer::<u8>(1).unwrap(), bytes[offset..]);
        }
    }
}

#[test]
fn a_fence_at_the_top_of_a_loop_waits_for_the_write_at_its_bottom() {
    let body = "%slot = getelementptr i32, ptr addrspace(3) @lds, i32 %id
          %other = xor i32 %id, 64
          %neighbour = getelementptr i32, ptr addrspace(3) @lds, i32 %other
          store i32 %id, ptr addrspace(3) %slot
          br label %loop
        loop:
          %count = phi i32 [ 0, %entry ], [ %next, %loop ]
          %from = phi ptr addrspace(3) [ %neighbour, %entry ], [ %from.next, %loop ]
          %to = phi ptr addrspace(3) [ %slot, %entry ], [ %to.next, %loop ]
          fence syncscope(\"workgroup\") release
          call void @llvm.amdgcn.s.barrier()
          fence syncscope(\"workgroup\") acquire
          %x = load i32, ptr addrspace(3) %from
          %y = mul i32 %x, 3
          %from.next = getelementptr [128 x i32], ptr addrspace(3) %from, i32 1
          %to.next = getelementptr [128 x i32], ptr addrspace(3) %to, i32 1
          store i32 %y, ptr addrspace(3) %to.next
          %next = add i32 %count, 1
          %goes_on = icmp ult i32 %next, %n
          br i1 %goes_on, label %loop, label %done
        done:
          store i32 %y, ptr addrspace(1) %own";
    let text = kernel_text("", body) + "\n@lds = internal addrspace(3) global [512 x i32] poison";
    let wanted: Vec<_> = (0..128).map(|id| 27 * (id ^ 64)).collect();
    for options in each_way() {
        assert_eq!(run(&compile(&text, options), &launch(128, 3))[..128], wanted);
    }
}

#[test]
fn a_function_branches_over_128_kib_both_ways_and_returns() {
    const ADDITIONS: u32 = 16_500;
    let function = format!(
        "define internal i32 @far(i32 %x, i32 %rounds) noinline {{
         entry:
           %skips = icmp eq i32 %rounds, 0
           br i1 %skips, label %done, label %loop
         loop:
           %count = phi i32 [ 0, %entry ], [ %next, %loop ]
           %old = phi i32 [ %x, %entry ], [ %new, %loop ]
           %new = call i32 asm sideeffect \"{}\", \"=v,0\"(i32 %old)
           %next = add i32 %count, 1
           %goes_on = icmp ult i32 %next, %rounds
           br i1 %goes_on, label %loop, label %done
         done:
           %result = phi i32 [ %x, %entry ], [ %new, %loop ]
           %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %result)
           ret i32 %first
         }}\n",
        "v_add3_u32 $0, $0, 1, 0\\0A".repeat(ADDITIONS as usize)
    );
    let text = function + &kernel_text("", "%y = call i32 @far(i32 5, i32 %n)\nstore i32 %y, ptr addrspace(1) %own");
    for processor in ["gfx942", "gfx1100"] {
        let compiled = compile(&text, options(processor));
        assert!(compiled.bytes.len() > 128 << 10);
        for rounds in [0, 2] {
            assert_eq!(run(&compiled, &launch(1, rounds))[0], 5 + rounds * ADDITIONS, "{processor}");
        }
    }
}

/// Time is not measured, but a pass that was quadratic would show in the sizes, or keep this from ending.
#[test]
fn twice_the_branches_or_twice_the_block_give_twice_the_code() {
    let branches = "%c# = icmp ugt i32 %x#, %id\nbr i1 %c#, label %then#, label %join#
        then#:\n%y# = load volatile i32, ptr addrspace(1) %own\nbr label %join#
        join#:\n%x@@ = phi i32 [ %y#, %then# ], [ %x#, %head# ]\nbr label %head@@\nhead@@:";
    let block = "%y# = load volatile i32, ptr addrspace(1) %own\n%z# = mul i32 %y#, %x#\n%x@@ = xor i32 %z#, #";
    for step in [branches, block] {
        let sizes = [250, 500, 1000, 2000].map(|count| {
            let body = format!("%x0 = add i32 %n, 1\nbr label %head0\nhead0:\n{}", repeat(count, step));
            let text = kernel_text("", &format!("{body}store i32 %x{count}, ptr addrspace(1) %own"));
            let compiled = compile(&text, Options { verify: false, ..options("gfx942") });
            assert!(count > 250 || run(&compiled, &launch(64, 9)) == expected(&text, &launch(64, 9)));
            kernel(&compiled).code.iter().filter(|inst| inst.opcode != Opcode::SNop).count()
        });
        assert!(sizes.windows(2).all(|pair| pair[1] * 10 < pair[0] * 21), "{sizes:?}");
    }
}

/// Only gfx900 has a short form of this instruction, which is the one that has room for a literal.
#[test]
fn a_literal_gets_the_short_form_that_only_one_processor_has() {
    let body = "%x = uitofp i32 %id to float
        %y = call float @llvm.amdgcn.fmul.legacy(float %x, float 15.0)
        store float %y, ptr addrspace(1) %own";
    for processor in ["gfx900", "gfx90a", "gfx1100"] {
        let compiled = compile(&kernel_text("", body), Options { level: OptLevel::O0, ..options(processor) });
        assert_eq!(run(&compiled, &launch(4, 0))[3], 45f32.to_bits(), "{processor}");
    }
}
