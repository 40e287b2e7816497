; Phis become parameters, whatever the order of blocks and names.

; run: --stop-after translate
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {
  br label %"später }"
last:
  %seen = phi <2 x i8> [ <i8 1, i8 2>, %1 ], [ <i8 1, i8 2>, %1 ], [ zeroinitializer, %"später }" ]
  store i32 %late, ptr addrspace(1) %p ; a } in a comment
  br label %end
"später }":
  %late = add nuw i32 %n, 1
  %more = icmp sgt i32 %late, 7
  br i1 %more, label %1, label %last
1:
  %i = phi i32 [ %late, %"später }" ], [ %2, %1 ]
  sub i32 %i, 1
    #dbg_value(i32 %i, !1, !DIExpression(DW_OP_swap), !2)
  switch i32 %i, label %1 [ i32 0, label %last  i32 -1, label %last ]
end:
  ret void
}
; gives:
;   code_object_version 6
;
;   kernel "k"
;     stage translate
;     argument "p" p1
;     argument "n" i32 :offset 8
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0(%0: p1, %1: i32):
;     %2 = concat i8x2 i8 1, i8 2
;     %3 = concat i8x2 i8 1, i8 2
;     %4 = concat i8x2 i8 0, i8 0
;     jump -> block2
;   block1(%5: i8x2):
;     store %6, %0 :space global :align 2
;     jump -> block4
;   block2:
;     %6 = iadd i32 %1, i32 1 :nuw
;     %7 = slt i1 i32 7, %6
;     brif %7 -> block3(%6), block1(%4)
;   block3(%8: i32):
;     %9 = isub i32 %8, i32 1
;     switch %8, i32 0, i32 -1 -> block3(%9), block1(%3), block1(%3)
;   block4:
;     ret

; run: --stop-after prepare
define amdgpu_kernel void @unreachable_predecessor(ptr addrspace(1) %p) {
entry:
  br label %join
dead:
  br label %join
join:
  %x = phi i64 [ 1, %dead ], [ u0xff00000000, %entry ]
  store i64 %x, ptr addrspace(1) %p
  ret void
}
; gives:
;   code_object_version 6
;
;   kernel "unreachable_predecessor"
;     stage prepare
;     argument "p" p1
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0:
;     %0 = kernarg_segment i64
;     %1 = load i32x2 %0 :space constant :align 4 :invariant
;     %2 = slice i64 %1
;     store i64 0xff00000000, %2 :space global :align 3
;     ret
