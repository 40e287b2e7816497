; The rules of the tutorial, which are not built in.

; run: --stop-after fold --rules examples/rules/absolute-difference.isle
define amdgpu_kernel void @distance(ptr addrspace(1) %out, i32 %y, i32 %sum) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %high = call i32 @llvm.umax.i32(i32 %x, i32 %y)
  %low = call i32 @llvm.umin.i32(i32 %x, i32 %y)
  %difference = sub i32 %high, %low
  %total = add i32 %difference, %sum
  store i32 %total, ptr addrspace(1) %out
  ret void
}
; gives:
;   code_object_version 6
;
;   kernel "distance"
;     stage fold
;     argument "out" p1
;     argument "y" i32 :offset 8
;     argument "sum" i32 :offset 12
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0:
;     %0 = input s2 :input kernarg_segment
;     %1 = input v1 :input workitem_ids
;     %2 = s_load_dwordx4 s4 %0, void off
;     %3 = split s2 %2 :count 2
;     %4 = split s1 %2 :first 2 :count 1
;     %5 = split s1 %2 :first 3 :count 1
;     %6 = v_mov_b32 v1 %5
;     %7 = v_sad_u32 v1 %4, %1, %6
;     %8 = v_mov_b32 v1 i32 0
;     global_store_dword %8, %7, %3
;     ret
