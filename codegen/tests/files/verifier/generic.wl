; Each case plants one fault in generic IR.

; run: --stop-after translate
kernel "k"
block0:
  %0 = iadd i32 i32 1, i64 1
  ret
; gives:
;   error: 3:3: wrong types: `iadd` cannot make i32 of (i32, i64)

; run: --stop-after translate
kernel "k"
block0:
  %0 = slice i32 i32 1 :at 8
  ret
; gives:
;   error: 3:3: wrong types: `slice` cannot make i32 of (i32)

; run: --stop-after translate
kernel "k"
block0:
  %0 = load i32 p1 0 :space local
  ret
; gives:
;   error: 3:3: wrong types: `load` cannot make i32 of (p1)

; run: --stop-after translate
kernel "k"
block0:
  %0 = global p3 :index 1
  ret
; gives:
;   error: 3:3: `global` names no variable of its type

; run: --stop-after translate
kernel "k"
block0:
  %0 = ctpop i32 i32 1 :stray-bits 4
  ret
; gives:
;   error: 3:3: `ctpop` has bits set outside its fields

; run: --stop-after translate
kernel "k"
block0:
  fence :order 7
  ret
; gives:
;   error: 3:3: `fence` has a field whose value means nothing

; run: --stop-after translate
kernel "k"
block0:
  %0 = collect i32 i32 1
  ret
; gives:
;   error: 3:3: `collect` may not be in generic IR

; run: --stop-after translate
kernel "k"
block0:
  barrier
; gives:
;   error: 3:3: `barrier` ends a block, but is no terminator

; run: --stop-after translate
kernel "k"
block0:
  ret
  ret
; gives:
;   error: 3:3: `ret` must end its block

; run: --stop-after translate
kernel "k"
block0:
  jump -> block5
; gives:
;   error: 3:3: `jump` leads to a block that does not exist

; run: --stop-after translate
kernel "k"
block0:
  brif i1 1 -> block1
block1:
  ret
; gives:
;   error: 3:3: `brif` has the wrong number of edges

; run: --stop-after translate
kernel "k"
block0:
  jump -> block1(i64 1)
block1(%0: i32):
  ret
; gives:
;   error: 3:3: the arguments from block0 do not match the parameters of block1

; run: --stop-after translate
kernel "k"
block0:
  %0 = ctpop i32 %1
  %1 = ctpop i32 i32 1
  ret
; gives:
;   error: 3:3: `ctpop` in block0 uses a `ctpop` that does not dominate it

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
; gives:
;   error: 8:3: `ctpop` in block2 uses a `ctpop` that does not dominate it
