//! Each case is the finished code. The input has the lines marked `-` instead of those marked `+`.

use wavelift_isa::Inst;

use crate::finished;

#[track_caller]
fn check_on(target: &str, case: &str) {
    let without = |mark| case.lines().map(str::trim).filter(move |line| !line.starts_with(mark));
    let unmarked = |line| str::trim_start_matches(line, ['+', '-', ' ']);
    let f = finished(without('+').map(unmarked), target).unwrap();
    let expected = without('-').map(unmarked).filter(|&line| line != ":").chain(["s_endpgm"]);
    let expected: Vec<_> = expected.map(|line| line.parse::<Inst>().unwrap().to_string()).collect();
    assert_eq!(f.code.iter().map(Inst::to_string).collect::<Vec<_>>(), expected);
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
        check(&format!("{gap}\n:\n{nop}{later}\ns_waitcnt 0\n{gap}\n{earlier}\ns_cbranch_scc0 block1\n:"));
    }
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
