; Reaches scratch directly and through a flat pointer, indexes registers, divides with denormals flushed, and uses the
; second dimension of both ids.

define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %index) #0 {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %row = shl i32 %y, 5
  %local = or i32 %row, %x
  %start = shl i32 %group, 7
  %id = or i32 %start, %local
  %place = getelementptr <16 x float>, ptr addrspace(1) %data, i32 %id
  %vector = load <16 x float>, ptr addrspace(1) %place
  %chosen = extractelement <16 x float> %vector, i32 %index

  %stack = alloca [8 x float], addrspace(5)
  %slot.number = and i32 %x, 7
  %slot = getelementptr float, ptr addrspace(5) %stack, i32 %slot.number
  store volatile float %chosen, ptr addrspace(5) %slot
  %flat = addrspacecast ptr addrspace(5) %slot to ptr
  %bits = ptrtoint ptr %flat to i64
  %hidden = call i64 asm "", "=v,0"(i64 %bits)
  %pointer = inttoptr i64 %hidden to ptr
  %again = load volatile float, ptr %pointer

  %divisor = sitofp i32 %index to float
  %quotient = fdiv float %again, %divisor
  %changed = insertelement <16 x float> %vector, float %quotient, i32 %index
  store <16 x float> %changed, ptr addrspace(1) %place
  ret void
}

attributes #0 = { "denormal-fp-math-f32"="preserve-sign" "amdgpu-flat-work-group-size"="128,128" }
