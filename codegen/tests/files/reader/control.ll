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
