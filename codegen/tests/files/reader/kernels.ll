; Arguments, attributes and module flags. Functions that no kernel calls are left out.

; run: --stop-after translate
define internal { i32, float } @unused({ i32 } %x) {
  ret { i32, float } poison
}
declare void @f(i32,
  i32) #1
define amdgpu_kernel void @k(i8 %a, <3 x i32> %b, i1 %c, i128 %d, ptr addrspace(3) %e) #0 !reqd_work_group_size !{i32 8, i32 4, i32 2} {
  ret void
}
attributes #0 = { nounwind memory(argmem: read) "amdgpu-flat-work-group-size"="1,64" "amdgpu-ieee"="false"
  "denormal-fp-math-f32"="preserve-sign,preserve-sign" "uniform-work-group-size"="true" }
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}
; gives:
;   code_object_version 5
;
;   kernel "k"
;     stage translate
;     argument "a" i8
;     argument "b" i32x3 :offset 16
;     argument "c" i1 :offset 32
;     argument "d" i128 :offset 40
;     argument "e" p3 :offset 56
;     attributes :max_workgroup_size 64 :required_workgroup_size 8 4 2 :uniform_workgroups
;     float_mode :dx10_clamp :denormals16_64
;   block0(%0: i8, %1: i32x3, %2: i1, %3: i128, %4: p3):
;     ret
