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
; gives:
;   code_object_version 6
;
;   kernel "k"
;     stage translate
;     argument "v" f16x4
;     argument "i" i32 :offset 8
;     argument "p" p1 :offset 16
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0(%0: f16x4, %1: i32, %2: p1):
;     %3 = concat f16x2 f16 0x3c00, f16 poison
;     %4 = concat i8x2 i8 -3, i8 -3
;     %5 = slice f16x2 %0
;     %6 = concat f16x4 %5, f16x2 poison
;     %7 = slice f16 %0 :at 48
;     %8 = slice f16 %6
;     %9 = slice f16 %6 :at 16
;     %10 = slice f16 %6 :at 32
;     %11 = concat f16x4 %7, %8, %9, %10
;     %12 = slice f16 %5
;     %13 = concat f16x3 %12, %12, %12
;     %14 = slice f16 %5
;     %15 = slice f16 %5 :at 16
;     %16 = eq i1 %1, i32 1
;     %17 = select f16 %16, %15, %14
;     %18 = slice f16 %3
;     %19 = eq i1 %1, i32 0
;     %20 = select f16 %19, %17, %18
;     %21 = slice f16 %3 :at 16
;     %22 = eq i1 %1, i32 1
;     %23 = select f16 %22, %17, %21
;     %24 = concat f16x2 %20, %23
;     %25 = insert f16x4 %0, %17 :at 32
;     %26 = slice i16 %17
;     %27 = slice i8 %4
;     %28 = slice i8 %4 :at 8
;     %29 = iadd i8 %27, %28
;     store f16 poison, %2 :space global :align 1
;     ret
