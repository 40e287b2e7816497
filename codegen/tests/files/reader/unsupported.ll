; Valid IR that has no translation is refused by name.

; run: --stop-after translate
define amdgpu_kernel void @k() {
  call void @f()
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  call void asm "s_nop 0", ""()
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = frem float 1.0, 2.0
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  call void @llvm.amdgcn.s.barrier.signal(i32 -1)
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %a = load { i32, i32 }, ptr addrspace(1) %p
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(ptr addrspace(4) byref(i32) %p) {
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(ptr addrspace(7) %p) {
  ret void
}
; run: --stop-after translate
@g = addrspace(1) global i32 0
define amdgpu_kernel void @k() {
  store i32 0, ptr addrspace(1) @g
  ret void
}
; run: --stop-after translate
@g = addrspace(3) global i32 1
define amdgpu_kernel void @k() {
  store i32 0, ptr addrspace(3) @g
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(i32 %n) {
  %a = alloca i8, i32 %n, addrspace(5)
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() strictfp {
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() "denormal-fp-math"="ieee,preserve-sign" {
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() "target-features"="+wavefrontsize32" {
  ret void
}
; run: --stop-after translate
target triple = "x86_64-unknown-linux-gnu"
define amdgpu_kernel void @k() {
  ret void
}
; run: --stop-after translate
define amdgpu_ps void @shader() {
  ret void
}
; run: --stop-after translate
define void @f() {
  ret void
}
