; Offsets follow the data layout. A constant that moves behind a variable index costs the flags, unless `nuw`.

; run: --stop-after translate
%S = type { i8, i64, [2 x <3 x float>] }
@unused = addrspace(1) global i8 0
@dynamic = external addrspace(3) global [0 x i8], align 16
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %i) {
  %a = getelementptr inbounds %S, ptr addrspace(1) %p, i32 %i, i32 2, i64 1
  %b = getelementptr inbounds %S, ptr addrspace(1) %p, i64 1, i32 2, i32 %i
  %c = getelementptr inbounds nuw %S, ptr addrspace(1) %p, i64 1, i32 2, i32 %i
  %d = getelementptr <{ i8, i32 }>, ptr addrspace(1) %p, i8 -1, i32 1
  %e = load i32, ptr addrspace(3) getelementptr (i8, ptr addrspace(3) @tile, i64 12), align 4
  %f = ptrtoint ptr addrspace(3) @dynamic to i64
  %g = inttoptr i32 %i to ptr
  ret void
}
@tile = internal addrspace(3) global [4 x %S] undef
; gives:
;   code_object_version 6
;   global "tile" :space 3 :size 192 :align 16
;   global "dynamic" :space 3 :align 16
;   global "unused" exported :space 1 :size 1 :align 1
;
;   kernel "k"
;     stage translate
;     argument "p" p1
;     argument "i" i32 :offset 8
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0(%0: p1, %1: i32):
;     %2 = global p3
;     %3 = ptradd p3 %2, i32 12
;     %4 = global p3 :index 1
;     %5 = sext i64 %1
;     %6 = imul i64 %5, i64 48 :nsw
;     %7 = ptradd p1 %0, %6 :inbounds
;     %8 = ptradd p1 %7, i64 32 :inbounds
;     %9 = sext i64 %1
;     %10 = imul i64 %9, i64 16 :nsw
;     %11 = ptradd p1 %0, %10
;     %12 = ptradd p1 %11, i64 64
;     %13 = sext i64 %1
;     %14 = imul i64 %13, i64 16 :nuw :nsw
;     %15 = ptradd p1 %0, %14 :nuw :inbounds
;     %16 = ptradd p1 %15, i64 64 :nuw :inbounds
;     %17 = ptradd p1 %0, i64 -4
;     %18 = load i32 %3 :space local :align 2
;     %19 = slice i32 %4
;     %20 = zext i64 %19
;     %21 = zext i64 %1
;     %22 = slice p0 %21
;     ret
