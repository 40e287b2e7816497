//! What the instructions that the emulator itself defines compute, and what the cycle model charges.

use wavelift_emulator::{Arg, CodeObject, Launch};

use crate::assemble::{Kernel, launch, passes};

/// Checks what `body` leaves in each lane of `v2`, which starts as 7.
#[track_caller]
fn gives(body: &str, expected: impl Fn(u32) -> u32) {
    let store = "s_waitcnt vmcnt(0) lgkmcnt(0); s_mov_b64 exec, -1; s_nop 15; global_store_dword v1, v2, s[4:5]";
    let outcome = passes(&format!("v_mov_b32_e32 v2, 7; s_nop 1; {body}; {store}"));
    assert_eq!(outcome.buffer::<u32>(0).unwrap()[..64], (0..64).map(expected).collect::<Vec<_>>(), "{body}");
}

#[test]
fn dpp_moves_lanes() {
    let dpp = |control: &str| format!("v_mov_b32_dpp v2, v0 {control}");
    let all = |pattern: &str| dpp(&format!("{pattern} row_mask:0xf bank_mask:0xf"));
    gives(&all("quad_perm:[1,0,3,2]"), |lane| lane ^ 1);
    gives(&all("row_shr:2"), |lane| if lane % 16 < 2 { 7 } else { lane - 2 });
    gives(&(all("row_shl:1") + " bound_ctrl:1"), |lane| if lane % 16 == 15 { 0 } else { lane + 1 });
    gives(&all("row_ror:1"), |lane| if lane % 16 == 0 { lane + 15 } else { lane - 1 });
    gives(&all("wave_shr:1"), |lane| lane.checked_sub(1).unwrap_or(7));
    gives(&all("row_mirror"), |lane| lane / 16 * 16 + 15 - lane % 16);
    gives(&dpp("row_bcast:15 row_mask:0xa bank_mask:0xf"), |lane| [7, 15, 7, 47][lane as usize / 16]);
    gives(&dpp("row_bcast:31 row_mask:0xc bank_mask:0x1"), |lane| if lane >= 32 && lane % 16 < 4 { 31 } else { 7 });
    gives(&format!("s_mov_b64 exec, 6; {}", all("row_shr:1")), |lane| if lane == 2 { 1 } else { 7 });
}

#[test]
fn permutes_move_lanes() {
    gives("ds_bpermute_b32 v2, v1, v0 offset:8", |lane| (lane + 2) % 64);
    gives("ds_permute_b32 v2, v1, v0 offset:8", |lane| (lane + 62) % 64);
    gives("s_mov_b64 exec, 3; ds_bpermute_b32 v2, v1, v0 offset:4", |lane| [1, 0, 7][lane.min(2) as usize]);
    gives("ds_swizzle_b32 v2, v0 offset:4127", |lane| lane ^ 4);
    gives("s_mov_b64 exec, 0; v_readlane_b32 s6, v1, 9; s_nop 1; v_writelane_b32 v2, s6, 3", |lane| {
        if lane == 3 { 36 } else { 7 }
    });
    gives("s_mov_b64 exec, 48; v_readfirstlane_b32 s6, v0; s_mov_b64 exec, -1; s_nop 0; v_mov_b32_e32 v2, s6", |_| 4);
    gives("v_swap_b32 v2, v0; v_add_u32_e32 v2, v2, v0", |lane| lane + 7);
}

#[test]
fn narrow_loads_extend() {
    gives("global_load_sbyte v2, v1, s[4:5]", |lane| (1000 + lane) as i8 as u32);
    gives("global_load_ubyte v2, v1, s[4:5] offset:1", |lane| (1000 + lane) >> 8);
}

#[test]
fn a_buffer_resource_bounds_its_accesses() {
    let resource = "s_mov_b32 s6, 16; s_mov_b32 s7, 0x27000";
    gives(
        &format!("{resource}; buffer_load_dword v2, v1, s[4:7], 8 offen"),
        |lane| if lane < 4 { 1002 + lane } else { 0 },
    );
    let pair = "buffer_load_dwordx2 v[2:3], v1, s[4:7], 0 offen; s_waitcnt vmcnt(0); v_add_u32_e32 v2, v2, v3";
    gives(&format!("{resource}; {pair}"), |lane| [2001, 2003, 2005, 1003, 0][lane.min(4) as usize]);
    let stored = passes(&format!("{resource}; buffer_store_dword v0, v1, s[4:7], 0 offen"));
    assert_eq!(stored.buffer::<u32>(0).unwrap()[..6], [0, 1, 2, 3, 1004, 1005]);
}

#[test]
fn flat_addresses_reach_lds_and_scratch() {
    let store = |base, low| {
        format!("s_mov_b64 s[6:7], {base}; v_mov_b32_e32 v4, {low}; v_mov_b32_e32 v5, s7; flat_store_dword v[4:5], v0")
    };
    gives(&(store("src_shared_base", "v1") + "; ds_read_b32 v2, v1"), |lane| lane);
    gives(&(store("src_private_base", "8") + "; scratch_load_dword v2, v4, off"), |lane| lane);
}

#[test]
fn atomics_update_lane_by_lane() {
    let zero = "v_mov_b32_e32 v3, 0";
    gives(&format!("{zero}; global_atomic_add v2, v3, v2, s[4:5] sc0"), |lane| 1000 + 7 * lane);
    gives(&format!("{zero}; ds_write_b32 v3, v3; ds_inc_rtn_u32 v2, v3, v2"), |lane| lane % 8);
    gives(&format!("{zero}; ds_write_b32 v3, v3; ds_cmpst_rtn_b32 v2, v3, v3, v2"), |lane| 7 * lane.min(1));
    let swap = "v_mov_b32_e32 v3, 1005; global_atomic_cmpswap v1, v[2:3], s[4:5]; global_load_dword v2, v1, s[4:5]";
    gives(&swap.replace("; global_load", "; s_nop 0; global_load"), |lane| if lane == 5 { 7 } else { 1000 + lane });
    gives("v_mov_b32_e32 v3, -1; ds_write_b32 v1, v0; ds_min_i32 v1, v3; ds_read_b32 v2, v1", |_| u32::MAX);
    gives("v_mov_b32_e32 v3, -1; ds_write_b32 v1, v0; ds_min_u32 v1, v3; ds_read_b32 v2, v1", |lane| lane);
}

#[test]
fn the_scalar_cache_does_not_see_stores() {
    let load = "global_store_dword v1, v2, s[4:5]; s_waitcnt vmcnt(0); s_load_dword s6, s[4:5], 0x0";
    gives(&format!("{load}; s_waitcnt lgkmcnt(0); v_mov_b32_e32 v2, s6"), |_| 1000);
    gives(&format!("{load} glc; s_waitcnt lgkmcnt(0); v_mov_b32_e32 v2, s6"), |_| 7);
}

#[test]
fn a_matrix_product_puts_rows_in_runs_of_four() {
    // Each lane gives its own number as its element of A and of B, so A[i][k] = 16k + i and B[k][j] = 16k + j.
    let product = "v_cvt_f32_u32_e32 v3, v0; s_nop 1; v_mfma_f32_16x16x4_f32 v[4:7], v3, v3, 1.0; s_nop 9; v_cvt_u32_f32_e32 v2, v5";
    gives(product, |lane| 1 + (0..4).map(|k| (16 * k + lane / 16 * 4 + 1) * (16 * k + lane % 16)).sum::<u32>());
}

#[test]
fn state_starts_as_garbage() {
    for body in ["", "v_mov_b32_e32 v2, s20", "ds_read_b32 v2, v1", "scratch_load_dword v2, off, off"] {
        let outcome = passes(&format!("{body}; s_waitcnt vmcnt(0) lgkmcnt(0); global_store_dword v1, v2, s[4:5]"));
        assert!(outcome.buffer::<u32>(0).unwrap()[..64].iter().all(|&value| value > 1 << 20), "{body}");
    }
}

#[test]
fn a_partial_wave_has_only_its_own_lanes() {
    let kernel = Kernel::new("s_lshl_b32 s6, s2, 9; v_add_u32_e32 v1, s6, v1; global_store_dword v1, v0, s[4:5]");
    let outcome = kernel.launch(&Launch::new("k", [2, 1, 1], [70, 1, 1]).arg(Arg::zeros(1024))).unwrap();
    let expected: Vec<_> = (0..256).map(|index| if index % 128 < 70 { index % 128 } else { 0 }).collect();
    assert_eq!((outcome.buffer::<u32>(0).unwrap(), outcome.stats.waves), (expected, 4));
}

#[test]
fn the_trace_has_every_instruction() {
    let mut lines = Vec::new();
    let code = CodeObject::load(&Kernel::new("").elf()).unwrap();
    let outcome = code.trace(&launch(3), &mut |step| lines.push(step.to_string())).unwrap();
    assert_eq!(lines.len() as u64, outcome.stats.instructions);
    assert_eq!(lines[3], "0,0,0 wave 0  exec 0000000000000007    0x510: s_endpgm");
}

#[test]
fn the_model_charges_issue_and_stalls() {
    let cycles = |body: &str| passes(body).stats.cycles - passes("").stats.cycles;
    let (load, add) = ("global_load_dword v2, v1, s[4:5]", "v_add_u32_e32 v9, v0, v0");
    assert_eq!(cycles(add), 4);
    assert_eq!(cycles("v_rcp_f32_e32 v2, v0"), 16);
    assert_eq!(cycles("s_nop 2"), 12);
    assert_eq!(cycles("s_branch 1; s_nop 0"), 32);
    assert_eq!(cycles(&format!("{load}; s_waitcnt vmcnt(0)")), 324);
    assert_eq!(cycles(&format!("{load}; {add}; {add}; s_waitcnt vmcnt(0)")), 324);
    let mfma = "v_mfma_f32_32x32x8_f16 a[0:15], v[2:3], v[4:5], a[0:15]";
    assert_eq!(cycles(&format!("{mfma}; {add}; {mfma}")), 36);
}
