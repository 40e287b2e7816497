//! What goes between the instructions of every short sequence from a set, against LLVM's passes for waits and hazards.

use std::{fmt::Write, fs};

use wavelift_isa::{Inst, Opcode, Unit, depctr, field::SIMM};

use crate::{finished, parse_target, run};

/// In LLVM's machine IR. They meet in v0, s0, VCC and EXEC.
const INSTRUCTIONS: [&str; 21] = [
    "$vgpr0 = V_MOV_B32_e32 0, implicit $exec",
    "$vgpr5 = V_MOV_B32_e32 $vgpr0, implicit $exec",
    "$vgpr5 = V_MOV_B32_e32 $sgpr0, implicit $exec",
    "$vgpr0 = V_MOV_B32_dpp $vgpr0, $vgpr5, 273, 15, 15, 0, implicit $exec",
    "$vgpr0 = V_MOV_B32_sdwa 0, $vgpr5, 0, 5, 0, 6, implicit $exec",
    "$vgpr0 = V_RCP_F32_e32 $vgpr0, implicit $mode, implicit $exec",
    "$vgpr0_vgpr1 = V_RCP_F64_e32 $vgpr2_vgpr3, implicit $mode, implicit $exec",
    "$vgpr0 = V_PK_ADD_U16 8, $vgpr0, 8, $vgpr5, 0, 0, 0, 0, 0, implicit $exec",
    "$vgpr0 = V_DOT2C_F32_F16_e32 $vgpr1, $vgpr2, $vgpr0, implicit $mode, implicit $exec",
    "$vgpr5 = V_DOT2C_F32_F16_e32 $vgpr0, $vgpr2, $vgpr5, implicit $mode, implicit $exec",
    "$sgpr0 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec",
    "$sgpr1 = V_READLANE_B32 $vgpr5, $sgpr0",
    "$vgpr0 = V_WRITELANE_B32 $sgpr0, 1, $vgpr0",
    "V_CMP_EQ_U32_e32 $vgpr0, $vgpr1, implicit-def $vcc, implicit $exec",
    "$exec = V_CMP_EQ_U32_e64 $vgpr0, $vgpr1, implicit $exec",
    "$vgpr0 = V_CNDMASK_B32_e32 $vgpr1, $vgpr2, implicit $vcc, implicit $exec",
    "$vgpr0 = V_DIV_FMAS_F32_e64 0, $vgpr1, 0, $vgpr2, 0, $vgpr3, 0, 0, implicit $mode, implicit $vcc, implicit $exec",
    "$sgpr0 = S_MOV_B32 $sgpr1",
    "DS_WRITE_B32_gfx9 $vgpr3, $vgpr0, 0, 0, implicit $exec",
    "GLOBAL_STORE_DWORD_SADDR $vgpr5, $vgpr0, $sgpr0_sgpr1, 0, 0, implicit $exec",
    "GLOBAL_STORE_DWORDX4 $vgpr6_vgpr7, $vgpr0_vgpr1_vgpr2_vgpr3, 0, 0, implicit $exec",
];

/// They meet in v0 and in the first tuples. LLVM's opcodes keep the names of gfx90a.
const MATRICES: [&str; 16] = [
    "v0:4 = V_MFMA_F32_4X4X4F16_vgprcd_e64 v40:2, v42:2, v0:4",
    "v0:4 = V_MFMA_F32_4X4X1F32_vgprcd_e64 v40:1, v42:1, v2:4",
    "v0:4 = V_MFMA_F32_16X16X4F32_vgprcd_e64 v0:1, v42:1, v0:4",
    "v0:4 = V_MFMA_F32_16X16X16F16_vgprcd_e64 v40:2, v42:2, v0:4",
    "v8:4 = V_MFMA_F32_16X16X16F16_vgprcd_e64 v40:2, v42:2, v2:4",
    "v20:4 = V_MFMA_F32_16X16X16BF16_1K_vgprcd_e64 v0:2, v42:2, v20:4",
    "v0:16 = V_MFMA_F32_32X32X8F16_vgprcd_e64 v40:2, v42:2, v0:16",
    "v0:16 = V_MFMA_F32_32X32X2F32_vgprcd_e64 v40:1, v42:1, v0:16",
    "v0:2 = V_MFMA_F64_4X4X4F64_vgprcd_e64 v40:2, v42:2, v0:2",
    "v0:8 = V_MFMA_F64_16X16X4F64_vgprcd_e64 v40:2, v42:2, v0:8",
    "$vgpr0 = V_MOV_B32_e32 0, implicit $exec",
    "$vgpr2 = V_MOV_B32_e32 $vgpr50, implicit $exec",
    "$vgpr50 = V_MOV_B32_e32 $vgpr0, implicit $exec",
    "$exec = V_CMP_EQ_U32_e64 $vgpr50, $vgpr51, implicit $exec",
    "v50:2 = V_FMA_F64_e64 0, v50:2, 0, v50:2, 0, v50:2, 0, 0, implicit $mode, implicit $exec",
    "DS_WRITE_B32_gfx9 $vgpr50, $vgpr0, 0, 0, implicit $exec",
];

/// They meet in v0, s0 and VCC, in waves of 32.
const INTERLOCKED: [&str; 10] = [
    "$vgpr0 = V_RCP_F32_e32 $vgpr1, implicit $mode, implicit $exec",
    "$vgpr2 = V_SQRT_F32_e32 $vgpr1, implicit $mode, implicit $exec",
    "$vgpr1 = V_ADD_U32_e32 $sgpr0, $vgpr0, implicit $exec",
    "$vgpr3 = V_CNDMASK_B32_e64 0, 0, 0, 1, $vcc_lo, implicit $exec",
    "$vcc_lo = V_CMP_EQ_U32_e64 $vgpr3, $vgpr3, implicit $exec",
    "$sgpr0 = V_READFIRSTLANE_B32 $vgpr3, implicit $exec",
    "$sgpr0 = S_MOV_B32 $vcc_lo",
    "$vcc_lo = S_MOV_B32 $sgpr0",
    "$sgpr1 = S_MOV_B32 $sgpr1",
    "DS_WRITE_B32_gfx9 $vgpr3, $vgpr3, 0, 0, implicit $exec",
];

/// They meet in v0, v1 and the masks in s[0:1] and EXEC, in waves of 64.
const HALF_WAVES: [&str; 8] = [
    "$vgpr0 = V_MOV_B32_e32 0, implicit $exec",
    "$vgpr1 = V_MOV_B32_e32 1, implicit $exec",
    "$exec = S_MOV_B64 -1",
    "$vgpr2 = V_ADD_U32_e32 $vgpr0, $vgpr1, implicit $exec",
    "$vgpr3 = V_CNDMASK_B32_e64 0, 0, 0, 1, $sgpr0_sgpr1, implicit $exec",
    "$sgpr0_sgpr1 = S_MOV_B64 $sgpr2_sgpr3",
    "$sgpr4_sgpr5 = S_MOV_B64 $sgpr0_sgpr1",
    "$vgpr0 = V_RCP_F32_e32 $vgpr1, implicit $mode, implicit $exec",
];

/// One or two for each counter. They meet in v0, v1 and s4.
const COUNTED: [&str; 11] = [
    "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr6_vgpr7, 0, 0, implicit $exec",
    "$vgpr1 = GLOBAL_LOAD_DWORD $vgpr6_vgpr7, 4, 0, implicit $exec",
    "$vgpr1 = FLAT_LOAD_DWORD $vgpr6_vgpr7, 0, 0, implicit $exec, implicit $flat_scr",
    "$vgpr0 = DS_READ_B32_gfx9 $vgpr6, 0, 0, implicit $exec",
    "$vgpr2 = DS_READ_B32_gfx9 $vgpr6, 4, 0, implicit $exec",
    "$sgpr4 = S_LOAD_DWORD_IMM $sgpr0_sgpr1, 0, 0",
    "GLOBAL_STORE_DWORD $vgpr6_vgpr7, $vgpr1, 0, 0, implicit $exec",
    "DS_WRITE_B32_gfx9 $vgpr6, $vgpr5, 0, 0, implicit $exec",
    "$vgpr3 = V_MOV_B32_e32 $vgpr0, implicit $exec",
    "$vgpr1 = V_MOV_B32_e32 0, implicit $exec",
    "$sgpr5 = S_MOV_B32 $sgpr4",
];

pub const HAZARD_PASS: &str = "post-RA-hazard-rec";
const WAIT_PASS: &str = "si-insert-waitcnts";

/// Spells out each `v0:4`, and the modifiers of a matrix instruction that has none.
fn expand(line: &str) -> String {
    let word = |word: &str| {
        let (first, count) = word.trim_end_matches(',').strip_prefix('v')?.split_once(':')?;
        let (first, count): (u32, u32) = (first.parse().ok()?, count.parse().ok()?);
        let names: Vec<_> = (first..first + count).map(|index| format!("vgpr{index}")).collect();
        Some(format!("${}{}", names.join("_"), if word.ends_with(',') { "," } else { "" }))
    };
    let words: Vec<_> = line.split(' ').map(|own| word(own).unwrap_or(own.into())).collect();
    words.join(" ")
        + if line.contains("MFMA") && !line.contains("implicit") {
            ", 0, 0, 0, implicit $mode, implicit $exec"
        } else {
            ""
        }
}

/// The lines that LLVM makes of each sequence, from `pass` on.
pub fn listings(name: &str, pass: &str, cases: &[Vec<String>]) -> Vec<Vec<String>> {
    let mut source = String::from("--- |\n");
    (0..cases.len())
        .for_each(|index| writeln!(source, "  define amdgpu_kernel void @case{index}() {{ ret void }}").unwrap());
    source += "...\n";
    for (index, case) in cases.iter().enumerate() {
        writeln!(source, "---\nname: case{index}\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:")
            .unwrap();
        case.iter().for_each(|line| writeln!(source, "    {}", expand(line)).unwrap());
        source += "...\n";
    }
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("cases.mir"), source).unwrap();
    let flags = format!("-mcpu={} -start-before={pass}", name.replace(' ', " -mattr="));
    let command = format!("llc-22 -mtriple=amdgcn-amd-amdhsa {flags} cases.mir -o -");
    let is_code =
        |line: &&str| line.starts_with('\t') && !line.trim().starts_with('.') && !line.contains("s_delay_alu");
    let code = |function: &str| {
        function.lines().take_while(|line| !line.contains(".section")).filter(is_code).map(String::from).collect()
    };
    let functions: Vec<_> = run(directory.path(), &command).split("-- Begin function").skip(1).map(code).collect();
    assert_eq!(functions.len(), cases.len());
    functions
}

fn sequences(instructions: &[&str], length: u32) -> Vec<Vec<String>> {
    let count = instructions.len();
    let case = |index: usize| (0..length).map(|place| instructions[index / count.pow(place) % count].into()).collect();
    (0..count.pow(length)).map(case).collect()
}

/// Gives `check` our code and LLVM's for each sequence of `length` instructions.
fn compare(name: &str, instructions: &[&str], length: u32, check: impl Fn(&[Inst], &[Inst]) -> bool) {
    let (target, mut failures) = (parse_target(name), String::new());
    for lines in listings(name, HAZARD_PASS, &sequences(instructions, length)) {
        let expected: Vec<_> = lines.iter().map(|line| Inst::parse(line, &target).unwrap()).collect();
        let given = lines.iter().map(String::as_str).filter(|line| !line.contains("s_nop") && !line.contains("depctr"));
        let own = finished(given, name).unwrap().code;
        if !check(&own, &expected) {
            writeln!(failures, "{lines:?}, not {:?}", own.iter().map(Inst::to_string).collect::<Vec<_>>()).unwrap();
        }
    }
    assert!(failures.is_empty(), "{name}:\n{failures}");
}

pub fn wait_states(code: &[Inst]) -> u64 {
    code.iter().filter(|inst| inst.opcode == Opcode::SNop).map(|nop| nop.mods + 1).sum()
}

#[test]
#[ignore = "needs llc-22"]
fn llvm_puts_the_same_wait_states_between_every_pair() {
    for name in ["gfx900", "gfx90a", "gfx942", "gfx950"] {
        let present: Vec<_> =
            INSTRUCTIONS.into_iter().filter(|line| name != "gfx900" || !line.contains("DOT")).collect();
        compare(name, &present, 2, |own, expected| wait_states(own) == wait_states(expected));
    }
}

#[test]
#[ignore = "needs llc-22"]
fn llvm_puts_the_same_wait_states_around_matrices() {
    for name in ["gfx90a", "gfx942", "gfx950"] {
        compare(name, &MATRICES, 2, |own, expected| wait_states(own) == wait_states(expected));
    }
}

#[test]
#[ignore = "needs llc-22"]
fn llvm_waits_for_the_same_results_in_every_triple() {
    let waits = |code: &[Inst]| -> Vec<_> {
        let shown = code.iter().filter(|inst| inst.opcode != Opcode::SDelayAlu).enumerate();
        let waits = shown.filter(|(_, inst)| inst.opcode == Opcode::SWaitcntDepctr);
        waits.map(|(place, inst)| (place, inst.mods & depctr::NONE)).collect()
    };
    for name in ["gfx1100", "gfx1150", "gfx1200"] {
        compare(name, &INTERLOCKED, 3, |own, expected| waits(own) == waits(expected));
    }
}

/// LLVM cures a write of a mask at once, and wavelift before the first read, so only what they wait for is compared.
#[test]
#[ignore = "needs llc-22"]
fn llvm_waits_for_no_more_results_in_waves_of_64() {
    let counts = |code: &[Inst]| {
        code.iter().filter(|inst| inst.opcode == Opcode::SWaitcntDepctr).fold(depctr::NONE, |all, wait| all & wait.mods)
    };
    let reads_last = |code: &[Inst]| code[code.len() - 2].defs[0].reg().is_some_and(|reg| reg.index == 4);
    for name in ["gfx1100 +wavefrontsize64", "gfx1200 +wavefrontsize64"] {
        compare(name, &HALF_WAVES[..4], 4, |own, expected| counts(own) & !counts(expected) == 0);
        compare(name, &HALF_WAVES[3..], 4, |own, expected| !reads_last(own) || counts(own) & !counts(expected) == 0);
    }
}

/// wavelift waits in a few more places, so LLVM is given its code.
#[test]
#[ignore = "needs llc-22"]
fn llvm_adds_no_wait_for_memory_to_any_triple() {
    let is_wait = |line: &&String| line.contains("s_wait") && !line.contains("s_wait_alu") && !line.contains("depctr");
    for name in ["gfx900", "gfx942", "gfx1100", "gfx1200"] {
        let (target, singles) = (parse_target(name), listings(name, WAIT_PASS, &sequences(&COUNTED, 1)));
        let assembly = |line: &String| singles[COUNTED.iter().position(|own| own == line).unwrap()][0].as_str();
        let (mut cases, mut waits) = (sequences(&COUNTED, 3), Vec::new());
        for case in &mut cases {
            let (code, mut given) = (finished(case.iter().map(assembly), name).unwrap().code, case.clone().into_iter());
            let text = |inst: &Inst| inst.on(&target).to_string();
            let in_mir = |inst: &Inst| match inst.opcode.info() {
                info if is_wait(&&text(inst)) => Some(format!("{} {}", info.name.to_uppercase(), SIMM.get(inst.mods))),
                info if info.unit == Unit::Control => None,
                _ => given.next(),
            };
            *case = code.iter().filter_map(in_mir).collect();
            waits.push(code.iter().map(text).filter(|line| is_wait(&line)).collect::<Vec<_>>());
        }
        let found = listings(name, WAIT_PASS, &cases);
        for (lines, own) in found.iter().zip(&waits) {
            let theirs =
                lines.iter().filter(is_wait).map(|line| Inst::parse(line, &target).unwrap().on(&target).to_string());
            assert_eq!(theirs.collect::<Vec<_>>(), *own, "{name}: {lines:?}");
        }
        // Without ours, LLVM does add some.
        let bare = listings(name, WAIT_PASS, &[vec![COUNTED[0].into(), COUNTED[8].into()]]);
        assert!(bare[0].iter().any(|line| is_wait(&line)), "{name}");
    }
}
