//! The wait states between any two of a set of instructions, against LLVM's hazard recognizer.

use std::{fmt::Write, fs};

use wavelift_isa::{Inst, Opcode};

use crate::{finished, run};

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

#[test]
#[ignore = "needs llc-22"]
fn llvm_puts_the_same_wait_states_between_every_pair() {
    let pairs = INSTRUCTIONS.iter().flat_map(|earlier| INSTRUCTIONS.map(|later| (earlier, later)));
    let mut source = String::new();
    for (index, (earlier, later)) in pairs.enumerate() {
        writeln!(source, "---\nname: pair{index}\nbody: |\n  bb.0:\n    {earlier}\n    {later}\n...").unwrap();
    }
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("pairs.mir"), source).unwrap();
    let command = "llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -start-before=post-RA-hazard-rec pairs.mir -o -";
    let listing = run(directory.path(), command);
    let functions: Vec<_> = listing.split("-- Begin function").skip(1).collect();
    assert_eq!(functions.len(), INSTRUCTIONS.len().pow(2));

    let wait_states =
        |code: &[Inst]| -> u64 { code.iter().filter(|inst| inst.opcode == Opcode::SNop).map(|nop| nop.mods + 1).sum() };
    for function in functions {
        let is_code = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
        let lines: Vec<_> = function.lines().filter(is_code).collect();
        let expected: Vec<Inst> = lines.iter().map(|line| line.parse().unwrap()).collect();
        let own = finished(lines.iter().copied().filter(|line| !line.contains("s_nop")), "gfx942").unwrap();
        assert_eq!(wait_states(&own.code), wait_states(&expected), "{lines:?}");
    }
}
