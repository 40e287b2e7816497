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
