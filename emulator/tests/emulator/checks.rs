//! Each check stops the code that breaks its rule, and lets the nearest right code pass.

use wavelift_emulator::{Check, Error, Launch};
use wavelift_isa::Target;

use crate::assemble::{ENTRY, Kernel, launch, passes, run, stops};

const LOAD_V2: &str = "global_load_dword v2, v1, s[4:5]";
const LOAD_V3: &str = "global_load_dword v3, v1, s[4:5]";
const READ_V2: &str = "v_mov_b32_e32 v9, v2";
const FLAT_ADDRESS: &str = "v_mov_b32_e32 v6, s4; v_mov_b32_e32 v7, s5";

/// `before; wait; after` passes with `enough` and stops with each of `too_little`.
#[track_caller]
fn needs_wait(before: &str, after: &str, enough: &str, too_little: &[&str]) {
    passes(&format!("{before}; s_waitcnt {enough}; {after}"));
    stops(&format!("{before}; s_nop 0; {after}"), Check::MissingWait, "is missing");
    for wait in too_little {
        stops(&format!("{before}; s_waitcnt {wait}; {after}"), Check::MissingWait, "is missing");
    }
}

#[test]
fn a_stop_names_both_instructions() {
    let Err(Error::Stopped(stop)) = run(&format!("{LOAD_V2}; {READ_V2}")) else { panic!("it ran") };
    assert_eq!(stop.address, Some(ENTRY as u64 + 0x18));
    assert_eq!(
        stop.to_string(),
        "0x518: `v_mov_b32_e32 v9, v2`: reads v2 while `global_load_dword v2, v1, s[4:5]` at 0x510 may still write it: \
         `s_waitcnt vmcnt(0)` is missing (workgroup 0,0,0, wave 0)"
    );
}

#[test]
fn vector_loads_end_in_order() {
    needs_wait(&format!("{LOAD_V2}; {LOAD_V3}"), READ_V2, "vmcnt(1)", &["vmcnt(2)", "lgkmcnt(0)"]);
    needs_wait(LOAD_V2, "v_mov_b32_e32 v2, 0", "vmcnt(0)", &["vmcnt(1)"]);
    needs_wait(LOAD_V2, "ds_read_b32 v2, v1", "vmcnt(0)", &[]);
    needs_wait(&format!("{LOAD_V2}; s_nop 0; global_store_dword v1, v0, s[4:5]"), READ_V2, "vmcnt(1)", &["vmcnt(2)"]);
    passes(&format!("{LOAD_V2}; {LOAD_V2}"));
    passes("global_load_short_d16 v2, v1, s[4:5]; s_nop 0; global_load_short_d16_hi v2, v1, s[4:5]");
}

#[test]
fn scalar_loads_end_in_any_order() {
    let loads = "s_load_dword s6, s[4:5], 0x0; s_load_dword s7, s[4:5], 0x4";
    needs_wait(loads, "s_mov_b32 s8, s6", "lgkmcnt(0)", &["lgkmcnt(1)", "vmcnt(0)"]);
    needs_wait(loads, "s_load_dword s6, s[4:5], 0x8", "lgkmcnt(0)", &["lgkmcnt(1)"]);
    needs_wait("ds_read_b32 v2, v1; s_load_dword s6, s[4:5], 0x0", READ_V2, "lgkmcnt(0)", &["lgkmcnt(1)"]);
    needs_wait("ds_read_b32 v2, v1; ds_read_b32 v3, v1", READ_V2, "lgkmcnt(1)", &["lgkmcnt(2)"]);
}

#[test]
fn flat_loads_need_both_counters() {
    let loads = format!("{FLAT_ADDRESS}; flat_load_dword v2, v[6:7]; flat_load_dword v3, v[6:7]");
    needs_wait(&loads, READ_V2, "vmcnt(0) lgkmcnt(0)", &["vmcnt(0)", "lgkmcnt(0)", "vmcnt(1) lgkmcnt(1)"]);
}

#[test]
fn a_wait_is_needed_across_a_back_edge() {
    let body = |wait| {
        format!(
            "s_mov_b32 s6, 0; {wait}; {READ_V2}; {LOAD_V2}; s_add_u32 s6, s6, 1; s_cmp_lt_u32 s6, 2; s_cbranch_scc1 -7"
        )
    };
    passes(&body("s_waitcnt vmcnt(0)"));
    stops(&body("s_nop 0"), Check::MissingWait, "reads v2");
}

#[test]
fn a_barrier_does_not_wait_for_lds_writes() {
    let body =
        |wait| format!("ds_write_b32 v1, v0; {wait}; s_barrier; v_xor_b32_e32 v2, 0x100, v1; ds_read_b32 v2, v2");
    Kernel::new(&body("s_waitcnt lgkmcnt(0)")).launch(&launch(128)).unwrap();
    let error = Kernel::new(&body("")).launch(&launch(128)).unwrap_err();
    assert!(error.to_string().contains("missing before the barrier"), "{error}");
}

#[test]
fn a_race_on_lds_stops_the_run_if_it_shows_in_the_results() {
    let run = |before: &str, after: &str| {
        let neighbour = "v_xor_b32_e32 v2, 0x100, v1; ds_read_b32 v2, v2; s_waitcnt lgkmcnt(0)";
        Kernel::new(&format!("ds_write_b32 v1, v0; s_waitcnt lgkmcnt(0); {before}; {neighbour}; {after}"))
            .launch(&launch(128))
    };
    let store = "global_store_dword v1, v2, s[4:5]";
    let overwritten = format!("ds_write_b32 v1, v1; {store}");
    let counted = "s_barrier; v_and_b32_e32 v3, 0xff, v1; ds_add_u32 v3, v0; s_waitcnt lgkmcnt(0)";
    for (before, after) in [("", store), ("s_barrier", &overwritten), (counted, store)] {
        let error = run(before, after).map(drop).expect_err(before);
        assert!(error.check() == Some(Check::Race) && error.to_string().contains("no barrier in between"), "{error}");
    }
    for (before, after) in [("s_barrier", store), ("", ""), (&format!("{counted}; s_barrier"), store)] {
        run(before, after).unwrap();
    }
}

#[test]
fn an_atomic_update_excuses_a_race_only_if_several_waves_reach_its_place() {
    let run = |place: &str, update: &str| {
        let race = "ds_write_b32 v1, v0; v_xor_b32_e32 v2, 0x100, v1; ds_read_b32 v2, v2; s_waitcnt lgkmcnt(0)";
        let store = "global_store_dword v1, v2, s[4:5]";
        Kernel::new(&format!("{race}; {store}; {place}; {update}")).launch(&launch(128)).map_err(|error| error.check())
    };
    for update in
        ["global_atomic_add_f32 v3, v0, s[4:5] offset:512", "global_atomic_add v4, v3, v0, s[4:5] offset:512 sc0"]
    {
        assert_eq!(run("v_mov_b32_e32 v3, v1", update).unwrap_err(), Some(Check::Race), "{update}");
        run("v_mov_b32_e32 v3, 0", update).unwrap();
    }
}

#[test]
fn waves_that_share_a_dword_of_lds_but_no_byte_do_not_race() {
    let body = |offset| {
        format!(
            "v_lshrrev_b32_e32 v3, 6, v0; ds_write_b8 v3, v0 offset:3; v_lshlrev_b32_e32 v3, 1, v3; \
             ds_write_b16 v3, v0 offset:8; s_waitcnt lgkmcnt(0); v_mov_b32_e32 v3, 0; ds_read_u16 v2, v3 offset:{offset}; \
             s_waitcnt lgkmcnt(0); global_store_dword v1, v2, s[4:5]"
        )
    };
    Kernel::new(&body(0)).launch(&launch(128)).unwrap();
    for offset in [3, 4, 7, 10] {
        assert_eq!(Kernel::new(&body(offset)).launch(&launch(128)).unwrap_err().check(), Some(Check::Race), "{offset}");
    }
}

#[test]
fn each_lane_of_a_flat_access_chooses_its_aperture_before_the_offset() {
    let body = |below| {
        format!(
            "v_mov_b32_e32 v3, 0x10000; v_sub_co_u32_e32 v2, vcc, {below}, v1; s_nop 1; \
             v_subbrev_co_u32_e32 v3, vcc, 0, v3, vcc; flat_load_dword v4, v[2:3] offset:16"
        )
    };
    passes(&body(252));
    stops(&body(248), Check::Access, "lane 63");
}

#[test]
fn a_flag_in_lds_orders_waves_without_a_barrier() {
    let body = "v_mov_b32_e32 v3, 0; ds_write_b32 v3, v3; s_waitcnt lgkmcnt(0); s_barrier; v_readfirstlane_b32 s6, v0; \
                s_cmp_eq_u32 s6, 0; s_cbranch_scc1 2; ds_write_b32 v3, v0; ds_read_b32 v2, v3; s_waitcnt lgkmcnt(0); \
                v_readfirstlane_b32 s6, v2; s_cmp_eq_u32 s6, 0; s_cbranch_scc1 -6; global_store_dword v1, v2, s[4:5]";
    let outcome = Kernel::new(body).launch(&launch(128)).unwrap();
    assert_eq!(outcome.buffer::<u32>(0).unwrap()[..128], [127; 128]);
}

const MFMA_4: &str = "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[4:5], v[12:15]";
const MFMA_8: &str = "v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[4:5], a[0:15]";
const MFMA_F32: &str = "v_mfma_f32_16x16x4_f32 v[8:11], v2, v4, v[12:15]";
const DPP: &str = "v_mov_b32_dpp v3, v2 row_shr:1 row_mask:0xf bank_mask:0xf";
const WRITE_EXEC: &str = "v_cmp_eq_u32_e64 exec, v0, v0";
const DOT: &str = "v_dot4c_i32_i8_e32 v2, v0, v1";

/// Two instructions, and the wait states that `llc-22` puts between them.
const HAZARDS: &[(&str, &str, u8)] = &[
    ("v_mov_b32_e32 v2, s4; s_nop 0; v_readfirstlane_b32 s4, v2", LOAD_V2, 5),
    (WRITE_EXEC, LOAD_V2, 5),
    (WRITE_EXEC, "ds_read_b32 v2, v1", 0),
    (WRITE_EXEC, DPP, 5),
    (WRITE_EXEC, "v_readfirstlane_b32 s6, v0", 4),
    (WRITE_EXEC, MFMA_4, 4),
    ("v_readfirstlane_b32 s6, v0", "v_mov_b32_e32 v2, s6", 2),
    ("v_readfirstlane_b32 s6, v0", "s_mov_b32 s7, s6", 0),
    ("v_readfirstlane_b32 s6, v0", "v_readlane_b32 s7, v0, s6", 4),
    ("v_cmp_eq_u32_e32 vcc, 0, v0", "v_cndmask_b32_e32 v2, v0, v1, vcc", 2),
    ("v_cmp_eq_u32_e32 vcc, 0, v0", "v_div_fmas_f32 v2, v0, v0, v0", 4),
    ("v_mov_b32_e32 v2, 0", "v_readfirstlane_b32 s6, v2", 1),
    ("v_mov_b32_e32 v2, 0", DPP, 2),
    ("v_mov_b32_e32 v3, 0", DPP, 2),
    ("v_mov_b32_e32 v2, 0", MFMA_4, 2),
    ("v_rcp_f32_e32 v2, v0", READ_V2, 1),
    ("v_rcp_f32_e32 v2, v0", "v_rcp_f32_e32 v3, v2", 0),
    ("v_mov_b32_sdwa v2, v0 dst_sel:WORD_1 dst_unused:UNUSED_PAD src0_sel:DWORD", READ_V2, 1),
    ("global_store_dwordx4 v1, v[4:7], s[4:5]", "v_mov_b32_e32 v5, 0", 2),
    ("global_store_dwordx2 v1, v[4:5], s[4:5]", "v_mov_b32_e32 v5, 0", 0),
    (DOT, READ_V2, 3),
    (DOT, DOT, 0),
    (DOT, "v_dot4c_i32_i8_e32 v3, v2, v1", 3),
    (MFMA_4, "v_mov_b32_e32 v2, v9", 7),
    (MFMA_4, "v_mov_b32_e32 v9, 0", 7),
    (MFMA_4, "v_mov_b32_e32 v13, 0", 3),
    (MFMA_4, "global_store_dword v1, v9, s[4:5]", 7),
    (MFMA_4, "v_mfma_f32_16x16x16_f16 a[0:3], v[8:9], v[4:5], 0", 7),
    (MFMA_4, "v_mfma_f32_16x16x16_f16 v[16:19], v[2:3], v[4:5], v[10:13]", 5),
    (MFMA_8, MFMA_8, 0),
    (MFMA_8, "v_accvgpr_read_b32 v2, a15", 11),
    (MFMA_F32, "v_mov_b32_e32 v2, v9", 10),
    (MFMA_F32, "v_mov_b32_e32 v13, 0", 0),
    (MFMA_F32, "v_mfma_f32_16x16x4_f32 v[16:19], v2, v4, v[10:13]", 8),
    (LOAD_V2, "global_load_dword v1, v0, s[4:5]", 1),
    (LOAD_V2, "global_store_dword v1, v0, s[4:5]", 1),
    (LOAD_V2, LOAD_V3, 0),
    ("s_load_dword s6, s[4:5], 0x0", "s_load_dword s4, s[0:1], 0x0", 1),
];

#[test]
fn each_hazard_needs_exactly_its_wait_states() {
    for &(first, second, states) in HAZARDS {
        let apart = |states: u8| format!("{first}; {} {second}", "s_mov_b32 s20, 0;".repeat(states.into()));
        passes(&apart(states));
        if states > 0 {
            passes(&format!("{first}; s_nop {}; {second}", states - 1));
            stops(&apart(states - 1), Check::Hazard, &format!("needs {states} wait state"));
        }
    }
}

#[test]
fn hazards_follow_the_path_taken() {
    stops(&format!("{MFMA_4}; s_branch 1; s_nop 7; v_mov_b32_e32 v2, v9"), Check::Hazard, "but has 1");
}

#[test]
fn clauses_are_free_without_xnack() {
    let mut kernel = Kernel::new(&format!("{LOAD_V2}; global_store_dword v1, v0, s[4:5]"));
    kernel.target = Target::parse("gfx942:xnack-").unwrap();
    kernel.launch(&launch(64)).unwrap();
}

#[test]
fn registers_stay_within_the_descriptor() {
    passes("s_mov_b32 s25, 0; v_mov_b32_e32 v31, 0; v_accvgpr_write_b32 a31, 0");
    stops("s_mov_b32 s26, 0", Check::Register, "uses s26, but the kernel descriptor gives it 26 SGPRs");
    stops("v_mov_b32_e32 v2, v32", Check::Register, "uses v32");
    stops("v_accvgpr_write_b32 a32, 0", Check::Register, "uses a32");
    stops("ds_read_b128 v[30:33], v1", Check::Register, "uses v33");
}

/// Runs `body` with `bits` flipped in its first dword.
fn with_flipped(body: &str, bits: u32) -> Error {
    let (mut kernel, start) = (Kernel::new(body), Kernel::new("").code.len() - 4);
    kernel.code[start..].iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, flip)| *byte ^= flip);
    kernel.launch(&launch(64)).unwrap_err()
}

#[test]
fn tuples_are_aligned() {
    for body in ["s_mov_b64 s[6:7], s[4:5]", "v_mov_b64_e32 v[4:5], v[2:3]"] {
        passes(body);
        let error = with_flipped(body, 1);
        assert!(error.check() == Some(Check::Register) && error.to_string().contains("misaligned"), "{error}");
    }
}

#[test]
fn what_is_not_modelled_is_refused() {
    let error = with_flipped("s_nop 0", 0x7f << 16);
    assert!(error.check() == Some(Check::Unsupported) && error.to_string().contains(".long 0xbfff0000"), "{error}");
    stops(&format!("{MFMA_4} blgp:1"), Check::Unsupported, "broadcasts");
    stops("ds_swizzle_b32 v2, v0 offset:57344", Check::Unsupported, "swizzle mode");
}

#[test]
fn accesses_stay_inside_their_memory() {
    for (access, last, name) in [
        ("global_load_dword v2, v1, s[4:5]", 768, "argument 0"),
        ("global_store_dword v1, v0, s[4:5]", 768, "argument 0"),
        ("ds_read_b32 v2, v1", 256, "LDS"),
        ("ds_write_b32 v1, v0", 256, "LDS"),
        ("v_mov_b32_e32 v2, 0; scratch_store_dword v2, v0, off", 12, "scratch"),
    ] {
        passes(&format!("{access} offset:{last}"));
        stops(&format!("{access} offset:{}", last + 1), Check::Access, name);
    }
    stops(&format!("{LOAD_V2} offset:-4"), Check::Access, "lane 0 accesses 4 bytes at offset -4 of argument 0");
    stops(&format!("s_mov_b64 s[4:5], 0; {LOAD_V2}"), Check::Access, "outside every buffer");
    stops("global_store_dword v0, v0, s[0:1]", Check::Access, "read-only");
    stops("global_atomic_add v1, v0, s[4:5] offset:2", Check::Access, "not aligned");
    stops("s_load_dword s6, s[4:5], 0x400", Check::Access, "argument 0");
    stops("s_load_dword s6, s[4:5], 0x2", Check::Access, "not aligned");
    passes("s_load_dword s6, s[0:1], 0x3c");
    stops("s_load_dword s6, s[0:1], 0x40", Check::Access, "the kernel arguments");
    passes(&format!("s_mov_b64 exec, 0; s_mov_b64 s[4:5], 0; {LOAD_V2}"));
}

#[test]
fn an_address_without_its_carry_faults() {
    let body = |high| format!("s_add_u32 s4, s4, 0x300; {high}; {LOAD_V2}");
    passes(&body("s_addc_u32 s5, s5, 0"));
    stops(&body(""), Check::Access, "argument 0");
}

#[test]
fn control_stays_inside_the_code() {
    stops("s_branch 100", Check::Access, "`s_branch 100`");
    stops("s_setpc_b64 s[4:5]", Check::Access, "outside the code");
    stops("s_trap 2", Check::Trap, "trapped");
}

#[test]
fn endless_kernels_stop() {
    let limited = Launch { instruction_limit: 50_000, ..launch(128) };
    assert_eq!(Kernel::new("s_branch -1").launch(&limited).unwrap_err().check(), Some(Check::Limit));
    let second_wave = "v_cmp_lt_u32_e32 vcc, 63, v0";
    let spins = Kernel::new(&format!("{second_wave}; s_cbranch_vccnz -1; s_barrier"));
    assert_eq!(spins.launch(&limited).unwrap_err().check(), Some(Check::Barrier));
    Kernel::new(&format!("{second_wave}; s_cbranch_vccnz 1; s_barrier")).launch(&limited).unwrap();
}
