//! Random bodies that merging, unrolling and packing take apart, checked against the interpreter.

use std::fmt::Write;

use wavelift::emulator::{Arg, CodeObject, Launch};
use wavelift::{Compiler, Emit, OptLevel, Options, Stage};
use wavelift_fuzz::Random;

use crate::language::agree;

/// Types with their sizes.
const TYPES: [(&str, usize); 7] =
    [("i8", 1), ("i16", 2), ("i16", 2), ("i32", 4), ("i32", 4), ("i64", 8), ("<2 x i32>", 8)];
/// Pointers with their address spaces. `%alias` and `%flat` are `%out` under other names, and `%either` is it or `%local`.
const POINTERS: [(&str, u8); 6] = [("in", 1), ("out", 1), ("alias", 1), ("local", 3), ("flat", 0), ("either", 0)];

#[test]
fn neighbouring_accesses_keep_their_order() {
    agree((0..crate::cases(40)).map(|seed| {
        let mut random = Random::new(seed);
        let mut body = String::from(
            "%zero = lshr i32 %id, 20
            %hidden = call i32 @llvm.amdgcn.readfirstlane(i32 %zero)
            %alias = getelementptr i8, ptr addrspace(1) %out, i32 %hidden
            %slot = call i32 @llvm.amdgcn.workitem.id.x()
            %local = getelementptr [192 x i8], ptr addrspace(3) @lds, i32 %slot
            %first = load <16 x i32>, ptr addrspace(1) %in
            store <16 x i32> %first, ptr addrspace(3) %local
            %flat = addrspacecast ptr addrspace(1) %alias to ptr
            %shared = addrspacecast ptr addrspace(3) %local to ptr
            %odd = trunc i32 %id to i1
            %either = select i1 %odd, ptr %flat, ptr %shared
            %s0 = add i32 %id, 1\n",
        );
        let mut step = 0;
        for _ in 0..10 {
            let ((pointer, space), (ty, size)) =
                (POINTERS[random.below(POINTERS.len())], TYPES[random.below(TYPES.len())]);
            let (stores, first, stride) =
                (pointer != "in" && random.below(2) == 0, random.below(4), 1 + random.below(4) / 3);
            let whole = format!("i{}", 8 * size);
            for index in 0..1 + random.below(4) {
                let (offset, next) = (size * (first + index * stride).min(7), step + 1);
                let at = format!("ptr addrspace({space}) %p{step}, align {size}");
                writeln!(body, "%p{step} = getelementptr i8, ptr addrspace({space}) %{pointer}, i32 {offset}").unwrap();
                body += &if stores {
                    format!(
                        "%w{step} = zext i32 %s{step} to i128\n%t{step} = trunc i128 %w{step} to {whole}
                        %v{step} = bitcast {whole} %t{step} to {ty}\nstore {ty} %v{step}, {at}
                        %s{next} = mul i32 %s{step}, 77\n"
                    )
                } else {
                    format!(
                        "%v{step} = load {ty}, {at}\n%t{step} = bitcast {ty} %v{step} to {whole}
                        %w{step} = sext {whole} %t{step} to i128\n%h{step} = lshr i128 %w{step}, {}
                        %n{step} = trunc i128 %h{step} to i32\n%m{step} = mul i32 %s{step}, 3
                        %s{next} = add i32 %m{step}, %n{step}\n",
                        if size == 8 { 16 } else { 0 }
                    )
                };
                step = next;
            }
        }
        body + &format!(
            "%last = load <16 x i32>, ptr addrspace(3) %local
            %seen = getelementptr i8, ptr addrspace(1) %out, i32 64
            store <16 x i32> %last, ptr addrspace(1) %seen
            %sum = getelementptr i8, ptr addrspace(1) %out, i32 128
            store i32 %s{step}, ptr addrspace(1) %sum"
        )
    }));
}

#[test]
fn loops_tested_at_the_top_run_as_often_as_written() {
    agree((0..crate::cases(40)).map(|seed| {
        let mut random = Random::new(seed);
        let (start, step, outer) = (random.below(3), 1 + random.below(2), random.below(4));
        let (test, bound) = match random.below(5) {
            0 => ("ult", "%lanes".to_string()),
            1 => ("ne", (start + step * random.below(20)).to_string()),
            which => (["ult", "slt", "ule"][which - 2], random.below(44).to_string()),
        };
        let [add, extend] = [["add nsw", "sext"], ["add", "zext"], ["add", "sext"]][random.below(3)];
        let effect = ["", "store i32 %sum, ptr addrspace(1) %to"][random.below(2)];
        let onward =
            ["br label %latch", "br label %latch", "br i1 %early, label %after, label %latch"][random.below(3)];
        let early = if onward.contains("after") { ", [ %sum, %join ]" } else { "" };
        // The second load is guarded for the wave or for each lane. Its index has wrapped wherever it does not happen.
        let guard = ["%i", "%index", "%lanes"][random.below(3)];
        let table = ["%in", "%out"][random.below(2)];
        let inside = ["%inside", "%inside", "false"][random.below(3)];
        format!(
            "%lanes = and i32 %id, 31
              br label %outer
            outer:
              %j = phi i32 [ 0, %entry ], [ %next_j, %after ]
              %total = phi i32 [ 1, %entry ], [ %mixed, %after ]
              %next_j = add i32 %j, 1
              %more = icmp ult i32 %j, {outer}
              br i1 %more, label %before, label %done
            before:
              br label %header
            header:
              %i = phi i32 [ {start}, %before ], [ %next, %latch ]
              %old = phi i32 [ %total, %before ], [ %sum, %latch ]
              %older = phi i32 [ 5, %before ], [ %old, %latch ]
              %next = add i32 %i, {step}
              %goes_on = icmp {test} i32 %i, {bound}
              br i1 %goes_on, label %body, label %after
            body:
              %index = {add} i32 %j, %i
              %wide = {extend} i32 %index to i64
              %from = getelementptr i32, ptr addrspace(1) %in, i64 %wide
              %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
              %loaded = load i32, ptr addrspace(1) %from
              %row = getelementptr i32, ptr addrspace(1) {table}, i32 %j
              %same = load i32, ptr addrspace(1) %row
              %back = sub nuw i32 %i, 3
              %behind = getelementptr i32, ptr addrspace(1) %in, i32 %back
              %least = call i32 @llvm.umin.i32(i32 %i, i32 {guard})
              %inside = icmp ugt i32 %least, 2
              br i1 {inside}, label %guarded, label %join
            guarded:
              %there = load i32, ptr addrspace(1) %behind
              br label %join
            join:
              %padded = phi i32 [ %there, %guarded ], [ 7, %body ]
              %scaled = mul i32 %older, 3
              %both_loads = add i32 %loaded, %same
              %pair = sub i32 %both_loads, %padded
              %term = xor i32 %pair, %i
              %sum = add i32 %scaled, %term
              %early = icmp ult i32 %sum, 400000000
              {effect}
              {onward}
            latch:
              br label %header
            after:
              %result = phi i32 [ %old, %header ]{early}
              %mixed = add i32 %result, %next
              br label %outer
            done:
              %end = getelementptr i32, ptr addrspace(1) %out, i32 47
              %both = add i32 %total, %j
              store i32 %both, ptr addrspace(1) %end"
        )
    }));
}

#[test]
fn lanes_of_floats_keep_their_places() {
    agree((0..crate::cases(30)).map(|seed| {
        let mut random = Random::new(seed);
        let mut body = String::from(
            "%bytes = load <8 x i8>, ptr addrspace(1) %in
            %numbers = sitofp <8 x i8> %bytes to <8 x float>
            store volatile <8 x float> %numbers, ptr addrspace(1) %out
            %x = load volatile <8 x float>, ptr addrspace(1) %out\n",
        );
        (0..8).for_each(|lane| writeln!(body, "%v{lane} = extractelement <8 x float> %x, i32 {lane}").unwrap());
        for row in (8..32).step_by(4) {
            let op = ["fadd", "fsub", "fmul"][random.below(if row < 16 { 3 } else { 2 })];
            // Each operand is a row of lanes, that row with neighbours exchanged, or one lane for all.
            let operands = [(); 2].map(|()| (4 * random.below(row / 4), random.below(3)));
            for lane in 0..4 {
                let [a, b] = operands.map(|(first, shape)| first + [lane, lane ^ 1, 1][shape]);
                writeln!(body, "%v{} = {op} float %v{a}, %v{b}", row + lane).unwrap();
            }
        }
        for value in 8..32 {
            writeln!(body, "%p{value} = getelementptr float, ptr addrspace(1) %out, i32 {value}").unwrap();
            writeln!(body, "store float %v{value}, ptr addrspace(1) %p{value}").unwrap();
        }
        // The length chooses the second processor and its level: gfx90a, which packs, and -O2.
        let padding = (21 - body.len() % 12) % 12;
        body + &" ".repeat(padding)
    }));
}

/// Each lane stores what the update gave it, and then what the wave has left behind.
#[test]
fn a_packed_operation_that_reads_one_sgpr_twice_takes_one_pair() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %n) {
        %bits = xor i32 %n, 1
        %a = bitcast i32 %bits to float
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %own = getelementptr <2 x float>, ptr addrspace(1) %data, i32 %id
        %x = load <2 x float>, ptr addrspace(1) %own
        %low = extractelement <2 x float> %x, i32 0
        %high = extractelement <2 x float> %x, i32 1
        %first = call float @llvm.fma(float %a, float %low, float %a)
        %second = call float @llvm.fma(float %a, float %high, float %a)
        %half = insertelement <2 x float> poison, float %first, i32 0
        %y = insertelement <2 x float> %half, float %second, i32 1
        store <2 x float> %y, ptr addrspace(1) %own
        ret void
    }";
    let options = Options { level: OptLevel::O2, ..Options::new("gfx942".parse().unwrap()) };
    let scheduled = Compiler::new(Options { stop_after: Stage::Schedule, ..options.clone() }).compile(text, Emit::Ir);
    let ir = String::from_utf8(scheduled.unwrap().bytes).unwrap();
    assert!(ir.contains("v_pk_fma_f32") && ir.matches("collect s2").count() == 1, "{ir}");
    let code = CodeObject::load(&Compiler::new(options).compile(text, Emit::CodeObject).unwrap().bytes).unwrap();
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::buffer(&[2.0_f32, 5.0])).arg(3.0_f32.to_bits() ^ 1);
    assert_eq!(code.run(&launch).unwrap().buffer::<f32>(0).unwrap(), [9.0, 18.0]);
}

#[test]
fn lanes_that_agree_on_an_atomic_update_get_the_old_values_in_their_order() {
    let updates = ["add", "sub", "xor", "and", "or", "min", "max", "umin", "umax", "xchg"];
    let cases =
        updates.into_iter().flat_map(|update| [("i32", 1), ("i64", 3), ("i32", 3), ("i64", 1)].map(|it| (update, it)));
    for (index, (update, (ty, space))) in cases.enumerate() {
        let cell = format!("ptr addrspace({space}) {}", if space == 1 { "%out" } else { "@cell" });
        let text = format!(
            "@cell = addrspace(3) global i64 poison
            define amdgpu_kernel void @k(ptr addrspace(1) %out, {ty} %x) {{
            entry:
              %id = call i32 @llvm.amdgcn.workitem.id.x()
              %own = getelementptr [2 x i64], ptr addrspace(1) %out, i32 %id
              store {ty} 1000, {cell}
              %rest = urem i32 %id, 3
              %skips = icmp eq i32 %rest, 0
              br i1 %skips, label %end, label %update
            update:
              %old = atomicrmw {update} {cell}, {ty} %x syncscope(\"agent\") monotonic, !amdgpu.no.fine.grained.memory !0
              store {ty} %old, ptr addrspace(1) %own
              br label %end
            end:
              %left = load volatile {ty}, {cell}
              %next = getelementptr i64, ptr addrspace(1) %own, i32 1
              store {ty} %left, ptr addrspace(1) %next
              ret void
            }}
            !0 = !{{}}"
        );
        let (processor, lanes) = [("gfx942", 62), ("gfx1100", 29), ("gfx1200", 32)][index % 3];
        let x = (-0x1_0000_0353_i64 * [1, -1][index / 2 % 2]).to_le_bytes()[..if ty == "i32" { 4 } else { 8 }].to_vec();
        let launch = Launch::new("k", [1; 3], [lanes, 1, 1]).arg(Arg::zeros(16 * 64)).arg(Arg::Value(x));
        let [plain, combined] = [OptLevel::O0, OptLevel::O1].map(|level| {
            let mut compiler =
                Compiler::new(Options { level, verify: true, ..Options::new(processor.parse().unwrap()) });
            let compiled = compiler.compile(&text, Emit::CodeObject).unwrap();
            let listing = String::from_utf8(compiler.emit(&compiled.module, Emit::Assembly).unwrap()).unwrap();
            assert_eq!(listing.contains("v_mbcnt"), level == OptLevel::O1 && update != "xchg", "{text}");
            CodeObject::load(&compiled.bytes).unwrap().run(&launch).unwrap().buffer::<u64>(0).unwrap()
        });
        assert_eq!(plain, combined, "{processor}: {text}");
    }
}

#[test]
fn short_branches_and_loads_that_cannot_change_leave_a_loop() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias %in, i32 %count) {
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          br label %header
        header:
          %i = phi i32 [ 0, %entry ], [ %next, %join ]
          %goes_on = icmp ult i32 %i, %count
          br i1 %goes_on, label %body, label %exit
        body:
          %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
          %x = load i32, ptr addrspace(1) %from
          %is_less = icmp slt i32 %x, %i
          br i1 %is_less, label %less, label %join
        less:
          %scaled = mul i32 %x, %i
          br label %join
        join:
          %y = phi i32 [ %scaled, %less ], [ %i, %body ]
          store i32 %y, ptr addrspace(1) %out
          %next = add i32 %i, 1
          br label %header
        exit:
          ret void
        }";
    let compiled = Compiler::new(Options::new("gfx942".parse().unwrap())).compile(text, Emit::Assembly).unwrap();
    let listing = String::from_utf8(compiled.bytes).unwrap();
    let (before, body) = listing.split_once("\n.LBB").unwrap();
    assert!(["global_load", "vmcnt"].iter().all(|it| before.contains(it) && !body.contains(it)), "{listing}");
    assert!(!body.contains("exec"), "{listing}");
}
