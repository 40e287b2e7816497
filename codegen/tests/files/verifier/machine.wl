; Each case plants one fault in machine IR.

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = iadd i32 i32 1, i32 1
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = s_mov_b32 s1 v1 undef
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = v_mov_b32 v2 i32 0
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = global_load_dword v1 v1 undef, void off
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = collect v2 v1 undef, s1 undef
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = split v2 v2 undef :first 1 :count 2
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = s_cmp_eq_u32 scc s1 undef, i32 0
  %1 = s_add_u32 s1 s1 undef, i32 1
  %2 = s_cselect_b32 s1 i32 1, i32 0, %0
  ret
; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = s_mov_b32 s1 i32 0
  %1 = input s1 :input workgroup_x
  ret
; run: --stop-after linearize
kernel "k"
  stage linearize
block0:
  jump -> block1(v1 undef)
block1(%0: v1):
  ret
; run: --stop-after allocate
kernel "k"
  stage allocate
block0:
  s_branch block7
