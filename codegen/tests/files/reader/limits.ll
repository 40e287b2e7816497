; Each limit has a quick refusal.

; run: --stop-after translate
define amdgpu_kernel void @k(i4096 %x) {
  ret void
}
; gives:
;   error: 1:30: `i4096` is over the limit of 4095 bits

; run: --stop-after translate
define amdgpu_kernel void @k(<1025 x i32> %x) {
  ret void
}
; gives:
;   error: 1:30: the vector is over the limit of 4095 lanes or 32768 bits

; run: --stop-after translate
%T = type { %T }
define amdgpu_kernel void @k() {
  %a = alloca %T
  ret void
}
; gives:
;   error: 1:13: nesting is over the limit of 64 levels

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = alloca [4294967296 x [4294967296 x i8]]
  ret void
}
; gives:
;   error: 2:15: the type is over the limit of 2^48 bytes

; run: --stop-after translate
define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,2048" {
  ret void
}
; gives:
;   error: 1:27: the workgroup size is 0, over the limit of 1024, or over the kernel's own maximum

; run: --stop-after translate
declare i4095 @f()
define amdgpu_kernel void @k() {
  %x = call i4095 @f()
  ret void
}
; gives:
;   error: 3:3: in whole dwords, i4095 is over the limit of 4095 bits

; run:
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load i4095, ptr addrspace(1) %p
  %y = trunc i4095 %x to i32
  store i32 %y, ptr addrspace(1) %p
  ret void
}
; gives:
;   error: 2:3: rewriting this needs a `load` that passes the limit of 4095 bits in an integer, or lanes in a vector

; run:
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load <1500 x i3>, ptr addrspace(1) %p
  %y = extractelement <1500 x i3> %x, i32 7
  store i3 %y, ptr addrspace(1) %p
  ret void
}
; gives:
;   error: 2:3: rewriting this needs a `load` that passes the limit of 4095 bits in an integer, or lanes in a vector

; run:
define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load i2056, ptr addrspace(1) %p
  %y = add i2056 %x, %x
  store i2056 %y, ptr addrspace(1) %p
  ret void
}
; gives:
;   error: 3:3: `iadd i2056` of (i2056, i2056) is not supported: it passes the limit of 2048 bits
