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
