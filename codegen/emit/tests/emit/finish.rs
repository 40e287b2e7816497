//! Each case is the finished code. The input has the lines marked `-` instead of those marked `+`.

use wavelift_isa::{Dual, Inst, Opcode};

use crate::{finished, parse_target};

#[track_caller]
fn check_on(target: &str, case: &str) {
    let without = |mark| case.lines().map(str::trim).filter(move |line| !line.starts_with(mark));
    let unmarked = |line| str::trim_start_matches(line, ['+', '-', ' ']);
    let f = finished(without('+').map(unmarked), target).unwrap();
    let expected = without('-').map(unmarked).filter(|&line| line != ":").chain(["s_endpgm"]);
    let target = parse_target(target);
    let text = |inst: &Inst| format!("{}{}", inst.on(&target), if Dual::opens(inst) { " ::" } else { "" });
    let expected: Vec<_> =
        expected.map(|line| text(&Inst::parse(line, &target).or_else(|_| line.parse()).unwrap())).collect();
    let shown = f.code.iter().filter(|inst| inst.opcode != Opcode::SDelayAlu || case.contains("s_delay_alu"));
    assert_eq!(shown.map(text).collect::<Vec<_>>(), expected);
}

#[track_caller]
fn check(case: &str) {
    check_on("gfx942:xnack-", case);
}

#[test]
fn ordered_loads_get_partial_counts() {
    check(
        "global_load_dword v0, v9, s[0:1]
         global_load_dwordx2 v[2:3], v9, s[0:1]
         global_store_dword v9, v8, s[0:1]
         ds_read_b32 v4, v9
         ds_read_b32 v5, v9
       + s_waitcnt vmcnt(2) lgkmcnt(1)
         v_add_u32 v6, v0, v4
       + s_waitcnt vmcnt(1)
         v_mov_b32 v3, v0",
    );
}

#[test]
fn scalar_and_flat_accesses_leave_no_order() {
    check(
        "ds_read_b32 v0, v9
         ds_read_b32 v1, v9
         s_load_dword s4, s[0:1], 0
       + s_waitcnt lgkmcnt(0)
         v_mov_b32 v2, v0
         flat_load_dword v3, v[8:9]
         global_load_dword v4, v9, s[0:1]
       + s_waitcnt vmcnt(0) lgkmcnt(0)
         v_mov_b32 v2, v3",
    );
}

#[test]
fn a_wait_covers_back_edges_and_the_worse_arm() {
    check(
        "global_load_dword v0, v9, s[0:1]
         s_cbranch_scc0 block2
         :
         global_load_dword v1, v9, s[0:1]
         :
       + s_waitcnt vmcnt(0)
         v_mov_b32 v2, v0
         :
       + s_waitcnt lgkmcnt(1)
         v_mov_b32 v2, v3
         ds_read_b32 v3, v9
         ds_write_b32 v9, v2
         s_cbranch_scc0 block3
         :
       + s_waitcnt lgkmcnt(0)
         s_barrier",
    );
}

#[test]
fn written_waits_are_honoured_and_merged() {
    check(
        "global_load_dword v0, v9, s[0:1]
         ds_read_b32 v1, v9
       - s_waitcnt vmcnt(0)
       + s_waitcnt vmcnt(0) lgkmcnt(0)
         v_add_u32 v2, v0, v1",
    );
}

#[test]
fn a_request_becomes_the_waits_of_each_family() {
    let case = |waits| {
        format!(
            "- s_waitcnt 0
             s_load_dword s4, s[0:1], 0
             scratch_store_dword v9, v8, off
             ds_write_b32 v9, v8
             global_load_dword v0, v9, s[0:1]
           - s_waitcnt 0
             {waits}"
        )
    };
    check(&case("+ s_waitcnt vmcnt(0) lgkmcnt(0)"));
    check_on("gfx1100", &case("+ s_waitcnt vmcnt(0) lgkmcnt(0)\n+ s_waitcnt_vscnt null, 0"));
    check_on("gfx1200", &case("+ s_wait_loadcnt_dscnt 0\n+ s_wait_storecnt 0\n+ s_wait_kmcnt 0"));
    check_on("gfx900:xnack-", "global_store_dword v9, v8, s[0:1]\n+ s_waitcnt vmcnt(0)\ns_barrier");
}

#[test]
fn split_counters_count_only_their_own() {
    let case = |wait| {
        format!(
            "global_load_dword v0, v9, s[0:1]
             global_store_dword v9, v8, s[0:1]
             global_load_dword v1, v9, s[0:1]
             ds_read_b32 v2, v9
             s_load_dword s4, s[0:1], 0
             ds_read_b32 v3, v9
           + {wait}
             v_add_u32 v4, v0, v2"
        )
    };
    check_on("gfx1100", &case("s_waitcnt vmcnt(1) lgkmcnt(0)"));
    check_on("gfx1200", &case("s_wait_loadcnt_dscnt 0x101"));
}

#[test]
fn errata_are_cured() {
    let gap = |count| "v_not_b32 v9, 0\n".repeat(count);
    check_on(
        "gfx1100",
        &format!("v_rcp_f32 v0, v1\n:\n{}+ s_waitcnt_depctr depctr_va_vdst(0)\nv_mov_b32 v2, v0", gap(5)),
    );
    check_on("gfx1100", &format!("v_rcp_f32 v0, v1\n{}v_mov_b32 v2, v0", gap(6)));
    check_on("gfx1150", "v_rcp_f32 v0, v1\nv_mov_b32 v2, v0");
    check_on("gfx1200", "v_cmpx_eq_u32 v0, v1\n+ v_mov_b32_e64 v3, v3\nv_permlane64_b32 v2, v3");
    check_on(
        "gfx1200",
        "s_mov_b32 s0, 1
         :
       + s_wait_alu depctr_sa_sdst(0)
         v_mov_b32 v0, s1
         s_mov_b32 s1, 1
         s_cbranch_scc0 block1
         :",
    );
    check_on(
        "gfx1100 +wavefrontsize64",
        "v_cndmask_b32_e64 v0, 0, 1, s[0:1]
         s_mov_b64 s[0:1], 0
       + s_waitcnt_depctr depctr_sa_sdst(0)
         s_mov_b64 exec, s[0:1]
         v_mov_b32 v1, 0
       + s_waitcnt_depctr depctr_va_vdst(0)
         v_add_f32 v2, v0, v1",
    );
}

#[test]
fn independent_neighbours_pair() {
    check_on(
        "gfx1200",
        "ds_read_b32 v4, v9
       - v_and_b32 v0, v1, v2
       - v_not_b32 v8, v0
       - v_sub_f32 v3, v5, v4
       + s_wait_dscnt 0
       + v_subrev_f32_e32 v3, v4, v5 dual
       + v_and_b32 v0, v1, v2
       + v_not_b32 v8, v0",
    );
    for apart in [
        "v_mov_b32 v0, v1\nv_mov_b32 v3, v0",
        "v_mov_b32 v0, v1\nv_mov_b32 v2, v3",
        "v_mov_b32 v0, v1\nv_mov_b32 v3, v5",
        "v_and_b32 v0, s0, v1\nv_mov_b32 v1, 0",
        "v_mov_b32 v0, 0x100\nv_mov_b32 v1, 0x200",
        "v_mov_b32 v0, s0\nv_cndmask_b32 v1, s1, v2, vcc_lo",
        "v_mov_b32 v0, 0\ns_mov_b32 exec_lo, s0\nv_mov_b32 v1, 0",
        "v_mov_b32 v0, 0\ns_mov_b32 s0, 1\nv_mov_b32 v1, s0",
        "v_mov_b32 v0, 0\nv_not_b32 v2, v1\nv_mov_b32 v1, 0",
    ] {
        check_on("gfx1100", apart);
    }
}

#[test]
fn a_shift_does_not_read_the_last_vgpr() {
    let swaps = "+ v_swap_b32 v6, v2\n+ v_swap_b32 v7, v3";
    let (given, moved) = ("v_lshlrev_b64 v[6:7], v7, v[0:1]", "v_lshlrev_b64 v[2:3], v3, v[0:1]");
    check_on("gfx90a", &format!("- {given}\n{swaps}\n+ {moved}\n{swaps}"));
    check(given);
}

#[test]
fn delays_name_recent_results_in_pairs() {
    check_on(
        "gfx1150",
        "v_not_b32 v0, v1
         v_not_b32 v2, v1
       + s_delay_alu instid0(VALU_DEP_2) | instskip(SKIP_1) | instid1(TRANS32_DEP_1)
         v_rcp_f32 v3, v0
         s_mov_b32 s0, 0
         v_add_f32 v4, v3, v2",
    );
}

#[test]
fn a_count_never_reaches_the_one_that_means_no_wait() {
    let stores = "ds_write_b32 v9, v9\n".repeat(20);
    check(&format!("ds_read_b32 v0, v9\n{stores}+ s_waitcnt lgkmcnt(14)\nv_mov_b32 v1, v0"));
}

#[test]
fn a_store_does_not_overtake_a_scalar_load() {
    check("s_load_dword s4, s[0:1], 0\n+ s_waitcnt lgkmcnt(0)\nglobal_store_dword v0, v1, s[0:1]");
}

#[test]
fn each_hazard_gets_its_wait_states() {
    for (earlier, wait_states, later) in [
        ("v_readfirstlane_b32 s1, v0", 5, "global_load_dword v1, v2, s[0:1]"),
        ("v_cmp_eq_u32_e64 exec, v0, v1", 5, "v_mov_b32_dpp v2, v3 row_shr:1"),
        ("v_readfirstlane_b32 s1, v0", 4, "v_readlane_b32 s2, v1, s1"),
        ("v_div_scale_f32 v0, vcc, v1, v2, v1", 4, "v_div_fmas_f32 v3, v4, v5, v6"),
        ("v_dot2c_f32_f16 v0, v1, v2", 3, "global_store_dword v1, v0, s[0:1]"),
        ("v_dot2c_f32_f16 v0, v1, v2", 3, "v_dot2c_f32_f16 v3, v0, v2"),
        ("v_dot2c_f32_f16 v0, v1, v2", 0, "v_dot2c_f32_f16 v0, v1, v2"),
        ("v_cmp_eq_u32 vcc, v0, v1", 2, "v_cndmask_b32 v0, v1, v2, vcc"),
        ("v_mov_b32 v2, 0", 2, "v_mov_b32_dpp v2, v3 row_shr:1"),
        ("global_store_dwordx3 v0, v[2:4], s[0:1]", 2, "v_mov_b32 v4, 0"),
        ("global_store_dwordx2 v0, v[2:3], s[0:1]", 0, "v_mov_b32 v2, 0"),
        ("v_mov_b32 v0, 0", 1, "v_readfirstlane_b32 s0, v0"),
        ("v_rcp_f32 v0, v1", 1, "v_mul_f32 v2, v0, v1"),
        ("v_rcp_f32 v0, v1", 0, "v_sqrt_f32 v2, v0"),
        ("v_fma_f16 v0, v1, v2, v3 op_sel:[0,0,0,1]", 1, "v_mov_b32 v4, v0"),
        ("s_mov_b32 m0, 0", 1, "s_sendmsg 1"),
    ] {
        let nop = |states| if states > 0 { format!("+ s_nop {}\n", states - 1) } else { String::new() };
        check(&format!("{earlier}\n{}{later}", nop(wait_states)));
        // Across a back edge, where the branch is one wait state.
        let (gap, nop) = ("s_nop 7", nop(wait_states - 1));
        check(&format!("{gap}\n:\n{nop}{later}\ns_waitcnt 0 native\n{gap}\n{earlier}\ns_cbranch_scc0 block1\n:"));
    }
}

#[test]
fn the_data_of_a_wide_store_is_not_overwritten_behind_a_join() {
    let store = "global_store_dwordx4 v0, v[2:5], s[0:1]";
    check(&format!("s_cbranch_scc0 block2\n:\n{store}\n:\n+ s_nop 1\nv_mov_b32 v5, 0"));
    check(&format!("{store}\ns_cbranch_scc0 block2\n:\ns_nop 7\n:\n+ s_nop 0\nv_mov_b32 v5, 0"));
}

#[test]
fn clauses_are_broken_only_where_they_may_be_replayed() {
    let case = "global_load_dword v0, v9, s[0:1]
                global_load_dword v1, v9, s[0:1]
              + s_nop 0
                global_load_dword v9, v8, s[0:1]
              + s_nop 0
                global_store_dword v7, v7, s[0:1]";
    check_on("gfx942", case);
    check(&case.lines().filter(|line| !line.contains('+')).collect::<Vec<_>>().join("\n"));
}

#[test]
fn encodings_shrink() {
    for (long, short) in [
        ("v_sub_f32_e64 v0, v1, s2", "v_subrev_f32_e32 v0, s2, v1"),
        ("v_cmp_lt_i32_e64 vcc, v1, 3", "v_cmp_gt_i32_e32 vcc, 3, v1"),
        ("v_cmp_lt_i32_e64 s[0:1], v1, v2", "v_cmp_lt_i32_e64 s[0:1], v1, v2"),
        ("v_fma_f32 v0, v1, s2, v0", "v_fmac_f32_e32 v0, s2, v1"),
        ("v_fma_f32 v0, v1, v2, 100", "v_fmaak_f32 v0, v1, v2, 100"),
        ("v_fma_f32 v0, 100, v1, v2", "v_fmamk_f32 v0, v1, 100, v2"),
        ("v_fma_f32 v0, -v1, v2, v0", "v_fma_f32 v0, -v1, v2, v0"),
        ("v_lshlrev_b32_e64 v0, v1, s2", "v_lshlrev_b32_e64 v0, v1, s2"),
        ("s_mov_b32 s0, -100", "s_movk_i32 s0, -100"),
        ("s_mov_b32 s0, 0x8000", "s_mov_b32 s0, 0x8000"),
        ("s_add_i32 s0, 100, s0", "s_addk_i32 s0, 100"),
        ("s_add_i32 s0, s1, 100", "s_add_i32 s0, s1, 100"),
        ("s_cmp_lt_u32 0x8000, s0", "s_cmpk_gt_u32 s0, 0x8000"),
        ("s_cmp_lt_u32 s0, -100", "s_cmp_lt_u32 s0, -100"),
    ] {
        check(&format!("- {long}\n+ {short}"));
    }
}

#[test]
fn adjacent_accesses_of_one_kind_and_address_form_a_clause() {
    check_on(
        "gfx1100",
        "+ s_clause 2
           global_load_b32 v0, v9, s[0:1]
           global_load_b32 v1, v9, s[0:1] offset:64
           global_load_b32 v2, v9, s[0:1] offset:128
           global_load_b32 v3, v8, s[0:1]
           global_store_b32 v8, v7, s[0:1] offset:64
         + s_waitcnt vmcnt(3)
         + s_clause 1
           global_store_b32 v8, v0, s[0:1] offset:128
           global_store_b32 v8, v7, s[0:1] offset:192
           :
           global_store_b32 v8, v7, s[0:1]",
    );
    let loads =
        |range: std::ops::Range<u32>| range.map(|n| format!("global_load_b32 v{n}, v99, s[0:1]\n")).collect::<String>();
    check_on("gfx1200", &format!("+ s_clause 31\n{}+ s_clause 1\n{}", loads(0..32), loads(32..34)));
}
