; Each case breaks one promise of the prepare stage.

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  %0 = freeze p1 p1 0
  ret
; gives:
;   error: 4:3: `freeze` is a pointer or an operation that the prepare stage removes

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  brif i1 1 -> block1, block2
block1:
  jump -> block2
block2:
  ret
; gives:
;   error: 8:3: block2 has a critical edge in

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  brif i1 1 -> block1, block2
block1:
  ret
block2:
  ret
; gives:
;   error: 6:3: block1 breaks the rule that the one `ret` is in the last block

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  jump -> block2
block1:
  jump -> block3
block2:
  jump -> block1
block3:
  ret
; gives:
;   error: 6:3: block1 is out of order, or heads a loop with two latches

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  jump -> block1
block1:
  brif i1 1 -> block2, block3
block2:
  jump -> block4
block3:
  jump -> block1
block4:
  ret
; gives:
;   error: 10:3: block3 lies apart from the rest of its loop

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  jump -> block1
block1 :divergent-loop:
  %0 = ballot i64 i1 1
  brif i1 1 :divergent -> block2, block3
block2:
  jump -> block1
block3:
  %1 = ctpop i64 %0
  ret
; gives:
;   error: 11:3: `ctpop` uses a value from inside a divergent loop

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  jump -> block1
block1 :divergent-loop:
  %0 = ballot i64 i1 1
  brif i1 1 :divergent -> block2, block3(%0)
block2:
  jump -> block1
block3(%1: i64):
  ret
; gives:
;   error: 10:8: `param` takes a value out of a divergent loop, so it must be divergent
