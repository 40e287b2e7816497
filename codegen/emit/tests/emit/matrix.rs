//! The wait states after matrix instructions. The compiler must add just as many as LLVM, and the emulator must stop
//! at one fewer.

use wavelift_emit::Emitter;
use wavelift_emulator::{Check, CodeObject, Launch};
use wavelift_ir::{Function, Module, Resources};
use wavelift_isa::{Format, Inst, Opcode, Slot, Target, Unit, field};

use crate::llc::{listings, wait_states};
use crate::{finished, parse_target};

const SMALL: &str = "v_mfma_f32_4x4x1_16b_f32 v[0:3], v40, v42, v[0:3]";
const HALVES: &str = "v_mfma_f32_16x16x16_f16 v[0:3], v[40:41], v[42:43], v[0:3]";
const LONG: &str = "v_mfma_f32_32x32x4_2b_f16 v[0:31], v[40:41], v[42:43], v[0:31]";
const SINGLES: &str = "v_mfma_f32_32x32x2_f32 v[0:15], v40, v42, v[0:15]";
const DOUBLES: &str = "v_mfma_f64_16x16x4_f64 v[0:7], v[40:41], v[42:43], v[0:7]";
const AS_FACTOR: &str = "v_mfma_f32_16x16x16_f16 v[48:51], v[0:1], v[42:43], 0";

/// Two products on one accumulator, and what `llc-22` puts between them on gfx90a, gfx942 and gfx950.
const PAIRS: [(&str, &str, [u64; 3]); 9] = [
    (SMALL, SMALL, [0, 2, 2]),
    (HALVES, HALVES, [0, 0, 0]),
    (HALVES, LONG, [8, 5, 6]),
    (LONG, HALVES, [16, 17, 18]),
    (LONG, DOUBLES, [17, 17, 18]),
    (LONG, AS_FACTOR, [19, 19, 20]),
    (SINGLES, SMALL, [16, 16, 16]),
    (DOUBLES, SINGLES, [0, 9, 17]),
    (DOUBLES, AS_FACTOR, [11, 11, 19]),
];

/// Whether the emulator finds a hazard in a finished kernel.
fn has_hazard(mut f: Function, target: &Target) -> bool {
    f.resources = Resources { vgprs: 128, sgprs: 16, lds_bytes: 64, ..Resources::default() };
    let bytes = Emitter::default().code_object(&Module { functions: vec![f], ..Module::default() }, target).unwrap();
    match CodeObject::load(&bytes).unwrap().run(&Launch::new("kernel", [1; 3], [64, 1, 1])) {
        Err(error) if error.check() == Some(Check::Hazard) => true,
        outcome => outcome.map(|_| false).unwrap(),
    }
}

/// `f` with one wait state fewer.
fn hurried(mut f: Function) -> Function {
    let last = f.code.iter().rposition(|inst| inst.opcode == Opcode::SNop).unwrap();
    if let Some(fewer) = f.code[last].mods.checked_sub(1) {
        f.code[last].mods = fewer;
        return f;
    }
    f.code.remove(last);
    for block in f.blocks.values_mut() {
        [block.code.start, block.code.end] =
            [block.code.start, block.code.end].map(|at| at - u32::from(at > last as u32));
    }
    f
}

#[test]
fn a_gap_of_any_length_is_filled_up_also_across_a_branch() {
    let filler = |count| std::iter::repeat_n("s_mov_b32 s4, 0", count as usize);
    for (column, name) in ["gfx90a", "gfx942", "gfx950"].into_iter().enumerate() {
        for ((first, second, needed), gap) in
            PAIRS.into_iter().flat_map(|pair| (0..=21_u64).map(move |gap| (pair, gap)))
        {
            let straight: Vec<_> = [first].into_iter().chain(filler(gap)).chain([second]).collect();
            // The branch is the last of the gap, and goes round a long way to the same place.
            let before = ["s_cmp_eq_u32 0, 0", first].into_iter().chain(filler(gap.saturating_sub(1)));
            let branching =
                before.chain(["s_cbranch_scc1 block2", ":"]).chain(filler(21)).chain([":", second]).collect();
            for lines in [straight, branching].into_iter().take(if gap == 0 { 1 } else { 2 }) {
                let (f, missing) = (finished(lines, name).unwrap(), needed[column].saturating_sub(gap));
                assert_eq!(wait_states(&f.code), missing, "{name}: {first}, {gap} others, {second}");
                // The emulator's limit is tried where it lies.
                if missing == 1 || gap == 0 {
                    assert!(!has_hazard(f.clone(), &parse_target(name)), "{name}: {first}, {second}");
                    assert!(missing == 0 || has_hazard(hurried(f), &parse_target(name)), "{name}: {first}, {second}");
                }
            }
        }
    }
}

#[test]
fn a_result_that_gives_the_next_its_indices_is_kept_apart() {
    let product = |result, indices| format!("v_swmmac_f32_16x16x32_f16 v[{result}], v[0:3], v[4:11], v{indices}");
    for (indices, separators) in [(17, 1), (12, 0)] {
        let f = finished([&*product("16:23", 12), &product("24:31", indices)], "gfx1200").unwrap();
        assert_eq!(f.code.iter().filter(|inst| inst.opcode == Opcode::VNop).count(), separators);
    }
}

/// A product in LLVM's machine IR, with D, A and C from these registers on. Its indices or scales are in `extra`.
fn in_mir(opcode: Opcode, format: u64, [d, a, c, extra]: [u8; 4]) -> String {
    let (info, mods) = (opcode.info(), field::CBSZ.of(format) | field::BLGP.of(format));
    let width = |slot| info.uses.iter().find(|operand| operand.slot == slot).unwrap().width(mods);
    let [d, c] = [d, c].map(|first| format!("v{first}:{}", info.defs[0].dwords));
    let factors = format!("v{a}:{}, v104:{}", width(Slot::Src0), width(Slot::Src1));
    // LLVM's opcodes keep the names of gfx90a.
    let name =
        info.encodings.iter().map(|own| own.mnemonic).find(|own| *own != info.name).unwrap_or(info.name).to_uppercase();
    let name = [("_XF32", "XF32"), ("16X32_I8", "16X32I8"), ("32X16_I8", "32X16I8")]
        .into_iter()
        .fold(name, |name, (own, theirs)| name.replace(own, theirs));
    let size = if format == 0 { "f8" } else { "f4" };
    let operands = match info.format {
        _ if info.name.contains("smfmac") => format!("_e64 {factors}, v{extra}:1, 0, 0, {d}"),
        Format::ScaledMatrix => {
            format!("_{size}_{size}_vgprcd_e64 {factors}, {c}, {format}, {format}, v{extra}:1, v{extra}:1, 0, 0")
        }
        _ if info.uses[0].formatted => format!("_{size}_{size}_vgprcd_e64 {factors}, {c}, {format}, {format}"),
        _ => format!("_vgprcd_e64 {factors}, {c}, 0, 0, 0"),
    };
    format!("{d} = {name}{operands}, implicit $mode, implicit $exec")
}

#[test]
#[ignore = "needs llc-22"]
fn llvm_agrees_with_the_compiler_and_the_emulator_on_every_product() {
    let mut failures = Vec::new();
    for name in ["gfx90a", "gfx942", "gfx950"] {
        let (target, mut cases) = (parse_target(name), Vec::new());
        let is_product = |opcode: &Opcode| opcode.info().unit == Unit::Matrix && target.encoding(*opcode).is_some();
        for opcode in Opcode::ALL.iter().copied().filter(is_product) {
            for format in if opcode.info().uses[0].formatted { &[0, 4][..] } else { &[0] } {
                let own = |registers| in_mir(opcode, *format, registers);
                let (first, moves) =
                    (own([0, 96, 32, 112]), |to, from| format!("v{to}:1 = V_MOV_B32_e32 v{from}:1, implicit $exec"));
                let others = [Opcode::VMfmaF3216x16x16F16, Opcode::VMfmaF3216x16x4F32, Opcode::VMfmaF644x4x44bF64];
                let others = others.into_iter().flat_map(|it| [0, 2].map(|c| in_mir(it, 0, [64, 96, c, 112])));
                let seconds = [
                    moves(120, 0),
                    moves(0, 120),
                    moves(32, 120),
                    "DS_WRITE_B32_gfx9 v127:1, v0:1, 0, 0, implicit $exec".into(),
                    "v0:1 = DS_READ_B32_gfx9 v127:1, 0, 0, implicit $exec".into(),
                    "v120:2 = V_FMA_F64_e64 0, v120:2, 0, v120:2, 0, v120:2, 0, 0, implicit $mode, implicit $exec"
                        .into(),
                    own([0, 96, 0, 112]),
                    own([64, 0, 64, 112]),
                    own([64, 96, 64, 0]),
                ];
                cases.extend(seconds.into_iter().chain(others).map(|second| vec![first.clone(), second]));
                cases.extend([96, 32, 112].map(|written| vec![moves(written, 120), first.clone()]));
            }
        }
        for lines in listings(name, crate::llc::HAZARD_PASS, &cases) {
            // The address of the accesses is long since 0.
            let prologue = ["v_mov_b32 v127, 0"].into_iter().chain(["s_mov_b32 s4, 0"; 5]);
            let f = finished(prologue.chain(lines.iter().map(String::as_str).filter(|it| !it.contains("s_nop"))), name)
                .unwrap();
            let expected =
                wait_states(&lines.iter().map(|line| Inst::parse(line, &target).unwrap()).collect::<Vec<_>>());
            if wait_states(&f.code) != expected {
                failures.push(format!("{name}: the compiler waits {}: {lines:?}", wait_states(&f.code)));
            } else if has_hazard(f.clone(), &target) || expected > 0 && !has_hazard(hurried(f), &target) {
                failures.push(format!("{name}: the emulator disagrees: {lines:?}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
