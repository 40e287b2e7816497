; tinygrad writes typed pointers and flat allocas; the newest Triton has new triples and float literals.

; run: --stop-after translate
@local = internal addrspace(3) global [16 x float] undef, align 16
define amdgpu_kernel void @k(float* noalias align 32 %data) {
  %slot = alloca [2 x float]
  %shared = addrspacecast [16 x float] addrspace(3)* @local to [16 x float]*
  %x = load float, float* %data
  %y = call float @llvm.exp2.float(float %x); 
  store float %y, float* %slot
  ret void
}
; run: --stop-after translate
target triple = "amdgpu9.42-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) inreg readnone captures(none) %p) {
  store <4 x float> <float f0x3F800000, float -inf, float 0x7FF8000020000000, float -2.5e-1>, ptr addrspace(1) %p
  store <2 x bfloat> <bfloat +nan(0x3F), bfloat 0xR3F80>, ptr addrspace(1) %p
  store <2 x half> <half 1.5, half -qnan>, ptr addrspace(1) %p
  store i100 -2, ptr addrspace(1) %p
  ret void
}
