; A divergent loop within a divergent branch, stage by stage.

; run: --stop-after prepare
define amdgpu_kernel void @halve(ptr addrspace(1) %p, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %n
  br i1 %inside, label %loop, label %done
loop:
  %i = phi i32 [ %id, %entry ], [ %half, %loop ]
  %half = lshr i32 %i, 1
  %odd = trunc i32 %i to i1
  br i1 %odd, label %loop, label %write
write:
  %slot = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %id
  store i32 %half, ptr addrspace(1) %slot
  br label %done
done:
  ret void
}
; gives:
;   code_object_version 6
;
;   kernel "halve"
;     stage prepare
;     argument "p" p1
;     argument "n" i32 :offset 8
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0:
;     %0 = kernarg_segment i64
;     %1 = load i32x4 %0 :space constant :align 4 :invariant
;     %2 = slice i64 %1
;     %3 = slice i32 %1 :at 64
;     %4 = workitem_id i32
;     %5 = ult i1 %4, %3
;     brif %5 :divergent -> block1, block5
;   block1:
;     jump -> block2(%4)
;   block2(%6: i32 :divergent) :divergent-loop:
;     %7 = lshr i32 %6, i32 1
;     %8 = trunc i1 %6
;     brif %8 :divergent -> block3, block4(%7)
;   block3:
;     jump -> block2(%7)
;   block4(%9: i32 :divergent):
;     %10 = sext i64 %4
;     %11 = imul i64 %10, i64 4
;     %12 = iadd i64 %2, %11
;     store %9, %12 :space global :align 2
;     jump -> block6
;   block5:
;     jump -> block6
;   block6:
;     ret

; run: --stop-after fold
; gives:
;   code_object_version 6
;
;   kernel "halve"
;     stage fold
;     argument "p" p1
;     argument "n" i32 :offset 8
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0:
;     %0 = input s2 :input kernarg_segment
;     %1 = input v1 :input workitem_ids
;     %2 = s_load_dwordx4 s4 %0, void off
;     %3 = split s1 %2 :first 2 :count 1
;     %4 = v_cmp_lt_u32 mask %1, %3
;     brif %4 :divergent -> block1, block5
;   block1:
;     jump -> block2(%1)
;   block2(%5: v1 :divergent) :divergent-loop:
;     %6 = v_lshrrev_b32 v1 i32 1, %5
;     %7 = v_and_b32 v1 i32 1, %5
;     %8 = v_cmp_ne_u32 mask i32 0, %7
;     brif %8 :divergent -> block3, block4(%6)
;   block3:
;     jump -> block2(%6)
;   block4(%9: v1 :divergent):
;     %10 = split s2 %2 :count 2
;     %11 = v_lshlrev_b32 v1 i32 2, %1
;     global_store_dword %11, %9, %10
;     jump -> block6
;   block5:
;     jump -> block6
;   block6:
;     ret

; run: --stop-after linearize
; gives:
;   code_object_version 6
;
;   kernel "halve"
;     stage linearize
;     argument "p" p1
;     argument "n" i32 :offset 8
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0:
;     %0 = input s2 :input kernarg_segment
;     %1 = input v1 :input workitem_ids
;     %2 = s_load_dwordx4 s4 %0, void off
;     %3 = split s1 %2 :first 2 :count 1
;     %4 = v_cmp_lt_u32 mask %1, %3
;     %5 = s_and_saveexec_b64 mask %4
;     branch_if_no_lanes -> block5, block1
;     lanes -> block1, block5
;   block1:
;     %6 = s_mov_b64 mask mask exec
;     jump -> block2
;     lanes -> block2(%1)
;   block2 lanes(%7: v1 :divergent) :divergent-loop:
;     %8 = v_lshrrev_b32 v1 i32 1, %7
;     %9 = v_and_b32 v1 i32 1, %7
;     %10 = v_cmp_ne_u32 mask i32 0, %9
;     %11 = s_and_b64 exec mask exec, %10
;     branch_if_no_lanes -> block4, block3
;     lanes -> block3, block4(%8)
;   block3:
;     jump -> block2
;     lanes -> block2(%8)
;   block4 lanes(%12: v1 :divergent):
;     %13 = s_mov_b64 exec %6
;     %14 = split s2 %2 :count 2
;     %15 = v_lshlrev_b32 v1 i32 2, %1
;     global_store_dword %15, %12, %14
;     jump -> block5
;     lanes -> block6
;   block5:
;     %16 = s_andn2_b64 exec %5, %4
;     jump -> block6
;     lanes -> block6
;   block6:
;     %17 = s_mov_b64 exec %5
;     ret

; run:
; gives:
;   	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
;   	.amdhsa_code_object_version 6
;
;   	.text
;   	.protected halve
;   	.globl halve
;   	.balign 256
;   	.type halve,@function
;   halve:
;   	s_load_dwordx4 s[4:7], s[0:1], 0x0
;   	s_waitcnt lgkmcnt(0)
;   	v_cmp_lt_u32_e64 s[0:1], v0, s6
;   	s_and_saveexec_b64 s[2:3], s[0:1]
;   	s_cbranch_execz .LBB0_5
;   	s_mov_b64 s[6:7], exec
;   	v_mov_b32_e32 v1, v0
;   .LBB0_2:
;   	v_lshrrev_b32_e32 v2, 1, v1
;   	v_and_b32_e32 v1, 1, v1
;   	v_cmp_ne_u32_e32 vcc, 0, v1
;   	s_and_b64 exec, exec, vcc
;   	s_cbranch_execz .LBB0_4
;   	v_mov_b32_e32 v1, v2
;   	s_branch .LBB0_2
;   .LBB0_4:
;   	s_mov_b64 exec, s[6:7]
;   	v_mov_b32_e32 v1, v2
;   	v_lshlrev_b32_e32 v0, 2, v0
;   	global_store_dword v0, v1, s[4:5]
;   .LBB0_5:
;   	s_endpgm
;   	.size halve, .-halve
;
;   	.rodata
;   	.balign 64
;   	.amdhsa_kernel halve
;   		.amdhsa_group_segment_fixed_size 0
;   		.amdhsa_private_segment_fixed_size 0
;   		.amdhsa_kernarg_size 12
;   		.amdhsa_user_sgpr_count 2
;   		.amdhsa_user_sgpr_dispatch_ptr 0
;   		.amdhsa_user_sgpr_queue_ptr 0
;   		.amdhsa_user_sgpr_kernarg_segment_ptr 1
;   		.amdhsa_user_sgpr_dispatch_id 0
;   		.amdhsa_enable_private_segment 0
;   		.amdhsa_system_sgpr_workgroup_id_x 0
;   		.amdhsa_system_sgpr_workgroup_id_y 0
;   		.amdhsa_system_sgpr_workgroup_id_z 0
;   		.amdhsa_system_vgpr_workitem_id 0
;   		.amdhsa_next_free_vgpr 3
;   		.amdhsa_next_free_sgpr 8
;   		.amdhsa_float_denorm_mode_32 3
;   		.amdhsa_float_denorm_mode_16_64 3
;   		.amdhsa_accum_offset 4
;   		.amdhsa_dx10_clamp 1
;   		.amdhsa_ieee_mode 1
;   	.end_amdhsa_kernel
;
;   	.text
;   	.balignl 64, 0xbf800000
;   	.fill 256, 4, 0xbf800000
;
;   	.amdgpu_metadata
;   ---
;   amdhsa.kernels:
;     - .name: !str "halve"
;       .symbol: !str "halve.kd"
;       .args:
;         - .name: !str "p"
;           .offset: 0
;           .size: 8
;           .value_kind: global_buffer
;           .address_space: global
;         - .name: !str "n"
;           .offset: 8
;           .size: 4
;           .value_kind: by_value
;       .kernarg_segment_size: 12
;       .kernarg_segment_align: 8
;       .group_segment_fixed_size: 0
;       .private_segment_fixed_size: 0
;       .max_flat_workgroup_size: 1024
;       .wavefront_size: 64
;       .sgpr_count: 14
;       .vgpr_count: 3
;       .sgpr_spill_count: 0
;       .vgpr_spill_count: 0
;       .agpr_count: 0
;       .uses_dynamic_stack: false
;   amdhsa.target: !str "amdgcn-amd-amdhsa--gfx942"
;   amdhsa.version: [1, 2]
;   ...
;   	.end_amdgpu_metadata
