; Each limit has a quick refusal.

; run: --stop-after translate
define amdgpu_kernel void @k(i4096 %x) {
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(<1025 x i32> %x) {
  ret void
}
; run: --stop-after translate
%T = type { %T }
define amdgpu_kernel void @k() {
  %a = alloca %T
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = alloca [4294967296 x [4294967296 x i8]]
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="1,2048" {
  ret void
}
