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
; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i32 %1, %1
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i8 i8 256, i8 0
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i8 i8 1, i8 0 :exact
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = add i8 i8 1, i8 0
  ret
; run: --stop-after translate
kernel "k"
block0:
  ret
block2:
  ret
; run: --stop-after allocate
kernel "k"
  stage allocate
block0:
  s_endpgm
  s_frobnicate s0
