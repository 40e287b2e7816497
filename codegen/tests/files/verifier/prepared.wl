; Each case breaks one promise of the prepare stage.

; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  %0 = freeze p1 p1 0
  ret
; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  brif i1 1 -> block1, block2
block1:
  jump -> block2
block2:
  ret
; run: --stop-after prepare
kernel "k"
  stage prepare
block0:
  brif i1 1 -> block1, block2
block1:
  ret
block2:
  ret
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
