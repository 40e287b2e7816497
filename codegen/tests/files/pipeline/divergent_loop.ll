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
;     %11 = imul i64 %10, i64 4 :nsw
;     %12 = iadd i64 %2, %11 :inbounds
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
;     %3 = split s2 %2 :count 2
;     %4 = split s1 %2 :first 2 :count 1
;     %5 = v_cmp_lt_u32 mask %1, %4
;     brif %5 :divergent -> block1, block5
;   block1:
;     jump -> block2(%1)
;   block2(%6: v1 :divergent) :divergent-loop:
;     %7 = v_lshrrev_b32 v1 i32 1, %6
;     %8 = v_and_b32 v1 i32 1, %6
;     %9 = v_cmp_ne_u32 mask i32 0, %8
;     brif %9 :divergent -> block3, block4(%7)
;   block3:
;     jump -> block2(%7)
;   block4(%10: v1 :divergent):
;     %11 = v_lshlrev_b32 v1 i32 2, %1
;     global_store_dword %11, %10, %3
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
;     %3 = split s2 %2 :count 2
;     %4 = split s1 %2 :first 2 :count 1
;     %5 = v_cmp_lt_u32 mask %1, %4
;     %6 = s_and_saveexec_b64 mask %5
;     branch_if_no_lanes -> block5, block1
;     lanes -> block1, block5
;   block1:
;     %7 = s_mov_b64 mask mask exec
;     jump -> block2
;     lanes -> block2(%1)
;   block2 lanes(%8: v1 :divergent) :divergent-loop:
;     %9 = v_lshrrev_b32 v1 i32 1, %8
;     %10 = v_and_b32 v1 i32 1, %8
;     %11 = v_cmp_ne_u32 mask i32 0, %10
;     %12 = s_and_b64 exec mask exec, %11
;     branch_if_no_lanes -> block4, block3
;     lanes -> block3, block4(%9)
;   block3:
;     jump -> block2
;     lanes -> block2(%9)
;   block4 lanes(%13: v1 :divergent):
;     %14 = s_mov_b64 exec %7
;     %15 = v_lshlrev_b32 v1 i32 2, %1
;     global_store_dword %15, %13, %3
;     jump -> block5
;     lanes -> block6
;   block5:
;     %16 = s_andn2_b64 exec %6, %5
;     jump -> block6
;     lanes -> block6
;   block6:
;     %17 = s_mov_b64 exec %6
;     ret
