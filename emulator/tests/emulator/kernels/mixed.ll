; Each work-item passes its input through LDS to its neighbour in the other wave, and adds up results that come by way
; of a transcendental, two selects, DPP, a lane read and a matrix product.

@tile = internal addrspace(3) global [128 x float] poison

define amdgpu_kernel void @k(ptr addrspace(1) %data) #0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr float, ptr addrspace(1) %data, i32 %id
  %own = load float, ptr addrspace(1) %place
  %slot = getelementptr float, ptr addrspace(3) @tile, i32 %id
  store float %own, ptr addrspace(3) %slot
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %other.id = xor i32 %id, 64
  %other.slot = getelementptr float, ptr addrspace(3) @tile, i32 %other.id
  %other = load float, ptr addrspace(3) %other.slot

  %root = call float @llvm.amdgcn.sqrt.f32(float %other)
  %negative = fcmp olt float %root, 0.0
  %floored = select i1 %negative, float %own, float %root
  %huge = fcmp ogt float %floored, 1.0e6
  %capped = select i1 %huge, float %own, float %floored
  %next = fadd float %capped, 1.0
  %swapped = call float @llvm.amdgcn.update.dpp.f32(float %next, float %next, i32 177, i32 15, i32 15, i1 false)
  %sum = fadd float %swapped, %own
  %first = call float @llvm.amdgcn.readfirstlane.f32(float %sum)
  %total = fadd float %first, %sum
  %product = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 1.0, float %total, <4 x float> zeroinitializer, i32 0, i32 0, i32 0)
  %result = extractelement <4 x float> %product, i32 0
  store float %result, ptr addrspace(1) %place
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="128,128" }
