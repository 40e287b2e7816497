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
; gives:
;   code_object_version 6
;
;   kernel "k"
;     stage translate
;     argument "p" p1
;     attributes :max_workgroup_size 1024
;     float_mode :ieee :dx10_clamp :denormals32 :denormals16_64
;   block0(%0: p1):
;     %1 = load i16 %0 :space global :align 2 :invariant
;     %2 = assume_zeros i16 %1 :zeros 63488
;     %3 = load i32 %0 :space global :align 2 :volatile :order acquire :scope agent :one-space
;     %4 = atomic i32 %0, %3 :space global :align 2 :order seq_cst :scope workgroup :coarse :rmw smax
;     %5 = cmpxchg i32 %0, %3, %4 :space global :align 2 :order acq_rel
;     %6 = eq i1 %5, %3
;     fence :order release :scope wavefront
;     %7 = slice i32 %0
;     %8 = slice i32 %0 :at 32
;     %9 = and i32 %8, i32 65535
;     %10 = zext i32 i16 0
;     %11 = shl i32 %10, i32 16 :nuw
;     %12 = or i32 %9, %11 :disjoint
;     %13 = trunc i32 i64 4096
;     %14 = concat p8 %7, %12, %13, i32 0x27000
;     %15 = buffer_load f32 %14, %3, i32 0 :policy 2
;     %16 = fdiv f32 f32 1.0, %15 :arcp :ulps 2
;     %17 = workitem_id i32 :axis y
;     %18 = assume_zeros i32 %17 :zeros 0xfffffc00
;     store %16, %0 :space global :align 2 :nontemporal
;     ret
