; Names are free, and printing numbers them. Faulty text is refused in place.

; run: --stop-after translate
global "größe \22" :space 3 :size 64 :align 16
kernel "k"
  argument "out" p1 :noalias
block0(%out: p1):
  jump -> block2
block1:  ; a comment
  store %late, %out :space global :align 2
  ret
block2:
  %late = fma f32 f32 1.5, f32 -1e-7, f32 0x7fc00000 :contract :ulps 2
  %wrapped = iadd i16 i16 65535, i16 undef
  jump -> block1
; gives:
;   code_object_version 6
;   global "größe \22" :space 3 :size 64 :align 16
;
;   kernel "k"
;     stage translate
;     argument "out" p1 :noalias
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0(%0: p1):
;     jump -> block2
;   block1:
;     store %1, %0 :space global :align 2
;     ret
;   block2:
;     %1 = fma f32 f32 1.5, f32 -1e-7, f32 0x7fc00000 :contract :ulps 2
;     %2 = iadd i16 i16 -1, i16 undef
;     jump -> block1

; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i32 %1, %1
  ret
; gives:
;   error: 3:17: `%1` is not defined

; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i8 i8 256, i8 0
  ret
; gives:
;   error: 3:19: expected a constant of type i8, found `256`

; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i8 i8 1, i8 0 :exact
  ret
; gives:
;   error: 3:27: expected a field of `iadd`, found `:exact`

; run: --stop-after translate
kernel "k"
block0:
  %0 = add i8 i8 1, i8 0
  ret
; gives:
;   error: 3:8: expected an operation, found `add`

; run: --stop-after translate
kernel "k"
block0:
  ret
block2:
  ret
; gives:
;   error: 4:1: expected `block1`, found `block2`

; run: --stop-after allocate
kernel "k"
  stage allocate
block0:
  s_endpgm
  s_frobnicate s0
; gives:
;   error: 5:3: expected an instruction, found `s_frobnicate`
