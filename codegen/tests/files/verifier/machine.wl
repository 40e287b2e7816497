; Each case plants one fault in machine IR.

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = iadd i32 i32 1, i32 1
  ret
; gives:
;   error: 4:3: `iadd` may not be in machine IR

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = s_mov_b32 s1 v1 undef
  ret
; gives:
;   error: 4:3: wrong types: `s_mov_b32` cannot make s1 of (v1)

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = v_mov_b32 v2 i32 0
  ret
; gives:
;   error: 4:3: wrong types: `v_mov_b32` cannot make v2 of (i32)

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = global_load_dword v1 v1 undef, void off
  ret
; gives:
;   error: 4:3: wrong types: `global_load_dword` cannot make v1 of (v1, void)

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = collect v2 v1 undef, s1 undef
  ret
; gives:
;   error: 4:3: wrong types: `collect` cannot make v2 of (v1, s1)

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = split v2 v2 undef :first 1 :count 2
  ret
; gives:
;   error: 4:3: wrong types: `split` cannot make v2 of (v2)

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = s_cmp_eq_u32 scc s1 undef, i32 0
  %1 = s_add_u32 s1 s1 undef, i32 1
  %2 = s_cselect_b32 s1 i32 1, i32 0, %0
  ret
; gives:
;   error: 6:3: `s_cselect_b32` reads an SCC that has been overwritten, or is from another block

; run: --stop-after fold
kernel "k"
  stage fold
block0:
  %0 = s_mov_b32 s1 i32 0
  %1 = input s1 :input workgroup_x
  ret
; gives:
;   error: 5:3: `input` must open the entry block

; run: --stop-after linearize
kernel "k"
  stage linearize
block0:
  jump -> block1(v1 undef)
block1(%0: v1):
  ret
; gives:
;   error: 1:8: block1 must have its VGPR parameters, and no others, in `lanes`

; run: --stop-after allocate
kernel "k"
  stage allocate
block0:
  s_branch block7
; gives:
;   error: 1:8: `s_branch` leads to a block that does not exist
