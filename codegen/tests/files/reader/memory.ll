; Orderings, scopes and metadata become fields.

; run: --stop-after translate
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %a = load i16, ptr addrspace(1) %p, align 4, !range !0, !invariant.load !1, !dbg !9
  %b = load atomic volatile i32, ptr addrspace(1) %p syncscope("agent-one-as") acquire, align 4
  %c = atomicrmw max ptr addrspace(1) %p, i32 %b syncscope("workgroup") seq_cst, !amdgpu.no.fine.grained.memory !1
  %pair = cmpxchg weak ptr addrspace(1) %p, i32 %b, i32 %c release acquire, align 4
  %stored = extractvalue { i32, i1 } %pair, 1
  fence syncscope("wavefront") release
  %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %p, i16 0, i64 4096, i32 159744)
  %d = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %r, i32 %b, i32 0, i32 2)
  %e = fdiv arcp float 1.0, %d, !fpmath !2
  %id = tail call range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.y()
  call void @llvm.assume(i1 %stored)
  store float %e, ptr addrspace(1) %p, !nontemporal !1
  ret void
}
!0 = !{i16 1, i16 1025}
!1 = !{}
!2 = !{float 2.5}
