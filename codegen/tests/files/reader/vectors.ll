; Vector instructions become slices, inserts and concatenations.

; run: --stop-after translate
define amdgpu_kernel void @k(<4 x half> %v, i32 %i, ptr addrspace(1) %p) {
  %low = shufflevector <4 x half> %v, <4 x half> poison, <2 x i32> <i32 0, i32 1>
  %wide = shufflevector <2 x half> %low, <2 x half> poison, <4 x i32> <i32 0, i32 1, i32 poison, i32 poison>
  %across = shufflevector <4 x half> %v, <4 x half> %wide, <4 x i32> <i32 3, i32 4, i32 5, i32 6>
  %splat = shufflevector <2 x half> %low, <2 x half> undef, <3 x i32> zeroinitializer
  %lane = extractelement <2 x half> %low, i32 %i
  %put = insertelement <2 x half> <half 0xH3C00, half poison>, half %lane, i32 %i
  %fixed = insertelement <4 x half> %v, half %lane, i64 2
  %one = insertelement <1 x half> poison, half %lane, i32 0
  %outside = extractelement <4 x half> %v, i32 4
  %bits = bitcast <1 x half> %one to i16
  %sum = call i8 @llvm.vector.reduce.add.v2i8(<2 x i8> splat (i8 -3))
  store half %outside, ptr addrspace(1) %p
  ret void
}
