; Each case plants one fault in generic IR.

; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i32 i32 1, i64 1
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = slice i32 i32 1 :at 8
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = load i32 p1 0 :space local
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = global p3 :index 1
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = ctpop i32 i32 1 :stray-bits 4
  ret
; run: --stop-after translate
kernel "k"
block0:
  fence :order 7
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = collect i32 i32 1
  ret
; run: --stop-after translate
kernel "k"
block0:
  barrier
; run: --stop-after translate
kernel "k"
block0:
  ret
  ret
; run: --stop-after translate
kernel "k"
block0:
  jump -> block5
; run: --stop-after translate
kernel "k"
block0:
  brif i1 1 -> block1
block1:
  ret
; run: --stop-after translate
kernel "k"
block0:
  jump -> block1(i64 1)
block1(%0: i32):
  ret
; run: --stop-after translate
kernel "k"
block0:
  %0 = ctpop i32 %1
  %1 = ctpop i32 i32 1
  ret
; run: --stop-after translate
kernel "k"
block0:
  brif i1 1 -> block1, block2
block1:
  %0 = ctpop i32 i32 1
  ret
block2:
  %1 = ctpop i32 %0
  ret
