//! What sets the other processors apart from gfx942.

use wavelift_emulator::{Check, Outcome, Result};

use crate::assemble::{Kernel, launch};

const LOAD_V2: &str = "global_load_b32 v2, v1, s[4:5]";
const READ_V2: &str = "v_mov_b32_e32 v9, v2";
const VALU: &str = "v_mov_b32_e32 v20, 0;";

fn run(processor: &str, body: &str) -> Result<Outcome> {
    Kernel::on(processor, body).launch(&launch(64))
}

#[track_caller]
fn passes(processor: &str, body: &str) -> Outcome {
    run(processor, body).unwrap_or_else(|error| panic!("{processor}: {body}: {error}"))
}

#[track_caller]
fn stops(processor: &str, body: &str, check: Check, words: &str) {
    let error = run(processor, body).expect_err(body);
    assert!(error.check() == Some(check) && error.to_string().contains(words), "{processor}: {body}: {error}");
}

/// `before; cure; after` passes, and stops with each of `too_little` in place of the cure.
#[track_caller]
fn needs(processor: &str, [before, after]: [&str; 2], cure: &str, too_little: &[&str], check: Check) {
    passes(processor, &format!("{before}; {cure}; {after}"));
    for weaker in too_little.iter().chain([&""]) {
        stops(processor, &format!("{before}; {weaker}; {after}"), check, "");
    }
}

/// Checks what `body` leaves in `v2`, which starts as 7, in each of 64 work-items.
#[track_caller]
fn gives(processor: &str, body: &str, expected: impl Fn(u32) -> u32) {
    let store = match processor.starts_with("gfx9") {
        true => "s_waitcnt vmcnt(0) lgkmcnt(0); s_nop 15; s_nop 15; global_store_dword",
        false => "s_waitcnt vmcnt(0) lgkmcnt(0); global_store_b32",
    };
    let outcome = passes(processor, &format!("v_mov_b32_e32 v2, 7; s_nop 1; {body}; {store} v1, v2, s[4:5]"));
    assert_eq!(outcome.buffer::<u32>(0).unwrap()[..64], (0..64).map(expected).collect::<Vec<_>>(), "{body}");
}

#[test]
fn each_family_counts_in_its_own_way() {
    let waits =
        |processor, pair, cure, too_little: &[&str]| needs(processor, pair, cure, too_little, Check::MissingWait);
    let then_store = &format!("{LOAD_V2}; global_store_b32 v1, v0, s[4:5]");
    waits("gfx1100", [then_store, READ_V2], "s_waitcnt vmcnt(0)", &["s_waitcnt vmcnt(1)", "s_waitcnt_vscnt null, 0x0"]);
    waits("gfx1200", [then_store, READ_V2], "s_wait_loadcnt_dscnt 0x1", &["s_wait_loadcnt 0x1", "s_wait_storecnt 0x0"]);
    waits("gfx1200", ["s_load_b32 s6, s[4:5], 0x0", "s_mov_b32 s7, s6"], "s_wait_kmcnt 0x0", &["s_wait_dscnt 0x0"]);
    waits("gfx1200", ["ds_load_b32 v2, v1", READ_V2], "s_wait_dscnt 0x0", &["s_wait_kmcnt 0x0"]);
    waits("gfx1200", [LOAD_V2, LOAD_V2], "s_wait_loadcnt 0x0", &[]);
    passes("gfx1100", &format!("{LOAD_V2}; {LOAD_V2}"));
    let flat = "v_mov_b32_e32 v6, s4; v_mov_b32_e32 v7, s5; flat_load_b32 v2, v[6:7]; flat_load_b32 v3, v[6:7]";
    waits("gfx1100", [flat, READ_V2], "s_waitcnt vmcnt(1) lgkmcnt(1)", &["s_waitcnt vmcnt(0)", "s_waitcnt lgkmcnt(0)"]);
}

#[test]
fn a_split_barrier_publishes_what_is_over_at_the_signal() {
    let body = |early, late| {
        format!(
            "ds_store_b32 v1, v0; {early}; s_barrier_signal -1; {late}; s_barrier_wait -1; v_xor_b32_e32 v2, 0x80, v1; \
             ds_load_b32 v2, v2"
        )
    };
    gives("gfx1200", &body("s_wait_dscnt 0x0", ""), |item| item ^ 32);
    stops("gfx1200", &body("", "s_wait_dscnt 0x0"), Check::MissingWait, "`s_wait_dscnt 0` is missing");
    stops("gfx1200", "s_barrier_wait -1", Check::Barrier, "has not signalled");
    stops("gfx1200", "s_barrier_signal -1; s_barrier_signal -1", Check::Barrier, "twice");
}

#[test]
fn wait_states_differ_within_gfx9() {
    const PROCESSORS: [&str; 4] = ["gfx900", "gfx90a", "gfx942", "gfx950"];
    let mfma = |operands| format!("v_mfma_f32_16x16x16f16 {operands}");
    let product = &mfma("v[8:11], v[2:3], v[4:5], v[12:15]");
    // By processor, what `llc-22` puts between the two. The list is cut at the front where they do not exist.
    let rows: &[(&str, &str, &[usize])] = &[
        ("v_readfirstlane_b32 s6, v0", "v_mov_b32_e32 v2, s6", &[0, 0, 2, 2]),
        ("v_readfirstlane_b32 s6, v0", "v_readlane_b32 s7, v0, s6", &[4, 4, 4, 4]),
        ("v_rcp_f32_e32 v2, v0", READ_V2, &[0, 0, 1, 1]),
        ("global_store_dwordx4 v1, v[4:7], s[4:5]", "v_mov_b32_e32 v5, 0", &[1, 1, 2, 2]),
        ("s_mov_b32 m0, 1", "s_movrels_b32 s6, s8", &[1, 1, 1, 1]),
        ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3", "s_getreg_b32 s6, hwreg(HW_REG_MODE, 4, 2)", &[2, 2, 2, 2]),
        (product, "v_mov_b32_e32 v2, v9", &[11, 7, 8]),
        (product, "v_mov_b32_e32 v13, 0", &[7, 3, 3]),
        (product, &mfma("v[16:19], v[2:3], v[4:5], v[10:13]"), &[8, 5, 6]),
        ("v_mov_b32_e32 v2, 0", "v_permlane32_swap_b32_e32 v2, v3", &[2]),
    ];
    for &(first, second, figures) in rows {
        for (&processor, &states) in PROCESSORS.iter().rev().zip(figures.iter().rev()) {
            let apart = |states| {
                let body = format!("{first}; {} {second}", "s_mov_b32 s20, 0;".repeat(states));
                if processor == "gfx90a" { body } else { body.replace("16f16", "16_f16") }
            };
            passes(processor, &apart(states));
            if states > 0 {
                stops(processor, &apart(states - 1), Check::Hazard, &format!("needs {states} wait state"));
            }
        }
    }
}

#[test]
fn rdna_errata_need_their_cures() {
    let cured =
        |processor, pair, cure: &str, too_little: &[&str]| needs(processor, pair, cure, too_little, Check::Hazard);
    let (rcp, other_rcp) = ("v_rcp_f32_e32 v2, v0", "v_rcp_f32_e32 v3, v0;");
    cured("gfx1100", [rcp, READ_V2], "s_waitcnt_depctr 0xfff", &["s_nop 15", "s_waitcnt_depctr 0x1fff"]);
    cured("gfx1100", [rcp, READ_V2], &VALU.repeat(6), &[&VALU.repeat(5)]);
    cured("gfx1100", [rcp, READ_V2], &other_rcp.repeat(2), &[other_rcp]);
    passes("gfx1150", &format!("{rcp}; {READ_V2}"));

    let permlane = ["v_cmpx_eq_u32_e32 v0, v0", "v_permlanex16_b32 v2, v0, s4, s5"];
    cured("gfx1100", permlane, VALU, &["v_nop"]);
    let wmma = |result, a| format!("v_wmma_f32_16x16x16_f16 v[{result}], v[{a}], v[4:7], 0");
    let products = [wmma("8:15", "4:7"), wmma("16:23", "8:11")];
    cured("gfx1200", [&products[0], &products[1]], "v_nop", &["s_nop 7"]);

    let after_read = |write| format!("v_mov_b32_e32 v2, s7; {write}");
    let (by_salu, by_valu) = (after_read("s_mov_b32 s6, 0"), after_read("v_readfirstlane_b32 s6, v0"));
    cured("gfx1200", [&by_salu, "s_mov_b32 s8, s6"], "s_wait_alu 0xfffe", &["s_wait_alu 0xf1fd"]);
    cured("gfx1200", [&by_valu, "v_mov_b32_e32 v3, s6"], "s_wait_alu 0xf1ff", &["s_wait_alu 0xfffc"]);
    passes("gfx1200", "s_mov_b32 s6, 0; v_mov_b32_e32 v3, s6");
    passes("gfx1100", &format!("{by_salu}; s_mov_b32 s8, s6"));

    let mask = ["v_cndmask_b32_e64 v2, v0, v1, s[6:7]; s_mov_b32 s6, 0", "s_mov_b32 s8, s6"];
    cured("gfx1100,+wavefrontsize64", mask, "s_waitcnt_depctr 0xfffe", &[]);
    let writes = ["v_mov_b32_e32 v2, 0; s_mov_b64 exec, -1; v_mov_b32_e32 v3, 0", "v_add_f32_e32 v4, v2, v3"];
    cured("gfx1100,+wavefrontsize64", writes, &VALU.repeat(5), &[&VALU.repeat(4)]);
}

#[test]
fn single_instructions_have_errata() {
    stops("gfx1100", "v_mad_u64_u32 v[2:3], null, v2, v0, 0", Check::Hazard, "MADIntraFwdBug");
    passes("gfx1150", "v_mad_u64_u32 v[2:3], null, v2, v0, 0");
    let scratch = |base| format!("s_mov_b32 s6, {base}; v_mov_b32_e32 v2, 2; scratch_load_u8 v3, v2, s6");
    stops("gfx1100", &scratch(2), Check::Hazard, "SVSSwizzleBug");
    passes("gfx1100", &scratch(1));
    let mut shift = Kernel::on("gfx90a", "v_lshlrev_b64 v[2:3], v31, v[4:5]");
    shift.launch(&launch(64)).unwrap();
    // No AGPRs.
    shift.descriptor[12] ^= 4;
    assert_eq!(shift.launch(&launch(64)).unwrap_err().check(), Some(Check::Hazard));
    stops("gfx1100", &format!("s_sendmsg 3; {VALU}"), Check::Register, "given up");
}

#[test]
fn a_pair_reads_before_it_writes() {
    gives("gfx1100", "v_mov_b32_e32 v3, 9; v_dual_mov_b32 v3, v2 :: v_dual_mov_b32 v2, v3", |_| 9);
    gives("gfx1100", "v_dual_mov_b32 v2, v3 :: v_dual_mov_b32 v3, v2; v_mov_b32_e32 v2, v3", |_| 7);
    stops("gfx1100", "v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v4", Check::Register, "one bank");
    stops("gfx1100", &format!("{LOAD_V2}; v_dual_mov_b32 v4, v0 :: v_dual_mov_b32 v3, v2"), Check::MissingWait, "v2");
}

#[test]
fn lanes_stay_within_the_wave() {
    gives("gfx1100", "ds_bpermute_b32 v2, v1, v0 offset:8", |item| item & 32 | (item + 2) & 31);
    gives("gfx1100,+wavefrontsize64", "ds_bpermute_b32 v2, v1, v0 offset:8", |item| item & 32 | (item + 2) & 31);
    gives("gfx1200,+wavefrontsize64", "ds_bpermute_b32 v2, v1, v0 offset:8", |item| (item + 2) % 64);
    gives("gfx1200,+wavefrontsize64", "v_permlane64_b32 v2, v0", |item| item ^ 32);
    gives("gfx1100", "v_readlane_b32 s6, v0, 35; v_mov_b32_e32 v2, s6", |item| item & 32 | 3);
    gives("gfx1100", "v_mov_b32_dpp v2, v0 row_xmask:5 row_mask:0xf bank_mask:0xf", |item| item ^ 5);
    gives("gfx1100", "v_permlanex16_b32 v2, v0, 0, -1", |item| (item & 48 ^ 16) + if item & 8 == 0 { 0 } else { 15 });
    gives("gfx1100", "v_cmpx_gt_u32_e32 3, v0; v_mov_b32_e32 v2, 0; s_mov_b32 exec_lo, -1", |item| {
        7 * u32::from(item > 2)
    });
    gives("gfx950", "v_permlane16_swap_b32_e32 v2, v0", |item| if item & 16 == 0 { 7 } else { item - 16 });
}

#[test]
fn the_other_half_of_a_register_follows_the_family() {
    let old = "v_mov_b32_e32 v2, 0x50006";
    gives("gfx900", &format!("{old}; v_add_u16_e32 v2, 1, v2"), |_| 7);
    gives("gfx1100", &format!("{old}; v_add_nc_u16 v2.l, 1, v2.l"), |_| 0x5_0007);
    gives("gfx1100", &format!("{old}; v_mov_b16_e32 v2.h, v0.l"), |item| item << 16 | 6);
    gives("gfx900", &format!("{old}; global_load_short_d16 v2, v1, s[4:5]"), |item| 0x5_0000 + 1000 + item);
}

#[test]
fn scalar_loads_may_be_narrow() {
    let load = |load| format!("{load}; s_wait_kmcnt 0x0; v_mov_b32_e32 v2, s6");
    gives("gfx1200", &load("s_load_u8 s6, s[4:5], 0x1"), |_| 1000 >> 8);
    gives("gfx1200", &load("s_load_i8 s6, s[4:5], 0x0"), |_| 1000_u32 as i8 as u32);
    stops("gfx1200", "s_load_u16 s6, s[4:5], 0x1", Check::Access, "not aligned to 2");
}

#[test]
fn the_resource_chooses_its_range_check_on_rdna() {
    let load = |select: u32| {
        let resource = format!("s_mov_b32 s6, 8; s_mov_b32 s7, {:#x}", select << 28 | 0x2_7000);
        format!("{resource}; buffer_load_b32 v2, v1, s[4:7], 0 offen")
    };
    gives("gfx1100", &load(3), |item| if item < 2 { 1000 + item } else { 0 });
    gives("gfx1100", &load(2), |item| 1000 + item);
    gives("gfx1100", &load(0), |_| 0);
}

#[test]
fn scratch_needs_setting_up_on_gfx900() {
    let run = |setup: &str, access: &str| {
        let mut kernel = Kernel::on("gfx900", "");
        // The resource in s[0:3], the address for FLAT_SCRATCH in s[4:5], and the wave's offset in s7.
        (kernel.descriptor[13], kernel.descriptor[14]) = (0x8d, 0x21);
        kernel.assemble(&format!("{setup}; {access}; s_endpgm"));
        kernel.launch(&launch(128)).err().and_then(|error| error.check())
    };
    let (store, scratch) =
        ("buffer_store_dword v0, off, s[0:3], 0 offset:12", "s_mov_b32 s8, 0; scratch_store_dword off, v0, s8");
    let resource = "s_add_u32 s0, s0, s7; s_addc_u32 s1, s1, 0";
    assert_eq!(run(resource, store), None);
    assert_eq!(run("s_add_u32 flat_scratch_lo, s4, s7; s_addc_u32 flat_scratch_hi, s5, 0", scratch), None);
    // Asking for its initial value takes no SGPR; setting it takes the last six of the 32.
    assert_eq!(run("s_mov_b32 s27, 0", "s_nop 0"), None);
    assert_eq!(run("s_add_u32 flat_scratch_lo, s4, s7", "s_mov_b32 s26, 0"), Some(Check::Register));
    // The scalar offset counts the bytes of all lanes.
    let past_the_end = "s_movk_i32 s8, 0x100; buffer_store_dword v0, off, s[0:3], s8 offset:12";
    for (setup, access) in [("", store), ("s_add_u32 s0, s0, s7", store), (resource, scratch), (resource, past_the_end)]
    {
        assert_eq!(run(setup, access), Some(Check::Access), "{setup}; {access}");
    }
}

#[test]
fn wmma_takes_signs_and_halves() {
    let fill = |registers: std::ops::Range<u32>, bits: u32| -> String {
        registers.map(|n| format!("v_mov_b32_e32 v{n}, {bits:#x};")).collect()
    };
    let bytes =
        |signs| format!("{} v_wmma_i32_16x16x16_iu8 v[2:9], v[12:15], v[12:15], 1 {signs}", fill(12..16, u32::MAX));
    gives("gfx1100", &bytes(""), |_| 16 * 255 * 255 + 1);
    gives("gfx1100", &bytes("neg_lo:[1,0,0]"), |_| (1 - 16 * 255_i32) as u32);
    let ones = fill(2..18, 0x3c00_3c00);
    gives(
        "gfx1100",
        &format!("{ones} v_wmma_f16_16x16x16_f16 v[2:9], v[10:17], v[10:17], v[2:9] op_sel:[0,0,1]"),
        |_| 0x4c40_3c00,
    );
    gives("gfx1200", &format!("{ones} v_wmma_f16_16x16x16_f16 v[2:5], v[10:13], v[10:13], v[2:5]"), |_| 0x4c40_4c40);
    stops("gfx1100", "v_wmma_f32_16x16x16_f16 v[2:9], v[10:17], v[10:17], 0", Check::Unsupported, "factors differ");
}

#[test]
fn a_product_may_not_overwrite_what_it_still_reads() {
    let mfma = |c| format!("v_mfma_f32_32x32x8_f16 v[8:23], v[2:3], v[4:5], v[{c}]");
    passes("gfx942", &mfma("8:23"));
    stops("gfx942", &mfma("10:25"), Check::Register, "overlaps v[10:25]");
    stops("gfx1200", "v_wmma_f32_16x16x16_f16 v[8:15], v[4:7], v[12:15], 0", Check::Register, "overlaps v[12:15]");
}

#[test]
fn products_hold_the_pipe_for_their_documented_cycles() {
    for (processor, product, cycles) in [
        ("gfx90a", "v_mfma_f32_16x16x16f16 v[8:11], v[2:3], v[4:5], 0", 32),
        ("gfx942", "v_mfma_f32_16x16x16_f16 v[8:11], v[2:3], v[4:5], 0", 16),
        ("gfx942", "v_mfma_f32_4x4x1_16b_f32 v[8:11], v2, v4, 0", 8),
        ("gfx942", "v_mfma_f64_16x16x4_f64 v[8:15], v[2:3], v[4:5], 0", 32),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[16:23], v[4:7], 0 blgp:4", 32),
        ("gfx950", "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[16:21], v[4:7], 0 cbsz:2 blgp:4", 16),
        ("gfx1200", "v_wmma_f32_16x16x16_f16 v[8:15], v[4:7], v[4:7], 0", 16),
        ("gfx1200", "v_swmmac_i32_16x16x32_iu8 v[8:15], v[2:3], v[4:7], v2", 8),
    ] {
        let [two, three] = [2, 3].map(|count| passes(processor, &vec![product; count].join(";")).stats.cycles);
        let waves = if processor.starts_with("gfx9") { 1 } else { 2 };
        assert_eq!(three - two, waves * cycles, "{processor}: {product}");
    }
}

#[test]
fn a_write_back_on_gfx90a_may_have_the_bits_that_llvm_sets() {
    for (bits, is_known) in [(0xc0, true), (0x10, false)] {
        let mut kernel = Kernel::on("gfx90a", "");
        kernel.assemble("buffer_wbl2; s_endpgm");
        kernel.code[1] |= bits;
        assert_eq!(kernel.launch(&launch(64)).is_ok(), is_known);
    }
}

/// The compiler keeps this source in a VGPR, so the bytes are those of `llvm-mc-22`.
#[test]
fn a_pair_of_fp8_may_come_from_an_sgpr_or_a_literal() {
    let (one, two) = (1f32.to_bits(), 2f32.to_bits());
    let cases: [(_, &[u8], _); 6] = [
        ("gfx950", &[0x03, 0xac, 0x04, 0x7e], Some(one)),
        ("gfx950", &[0xf9, 0xac, 0x04, 0x7e, 0x03, 0x06, 0x85, 0x00], Some(two)),
        ("gfx950", &[0xff, 0xac, 0x04, 0x7e, 0x40, 0x38, 0x00, 0x00], Some(two)),
        ("gfx1200", &[0x02, 0x08, 0xee, 0xd5, 0x03, 0x00, 0x00, 0x00], Some(two)),
        ("gfx1200", &[0xff, 0xdc, 0x04, 0x7e, 0x38, 0x40, 0x00, 0x00], Some(one)),
        // An inline 1.0.
        ("gfx1200", &[0xf2, 0xdc, 0x04, 0x7e], None),
    ];
    for (processor, bytes, expected) in cases {
        let store = if processor == "gfx950" { "global_store_dword" } else { "global_store_b32" };
        let mut kernel = Kernel::on(processor, &format!("s_mov_b32 s3, 0x400038; {store} v1, v2, s[4:5]"));
        let before_store = Kernel::on(processor, "s_mov_b32 s3, 0x400038").code.len() - size_of::<u32>();
        kernel.code.splice(before_store..before_store, bytes.iter().copied());
        let found = kernel.launch(&launch(32)).ok().map(|outcome| outcome.buffer::<u32>(0).unwrap()[0]);
        assert_eq!(found, expected, "{processor} {bytes:x?}");
    }
}
