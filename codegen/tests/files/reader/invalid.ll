; Invalid IR stops in the reader.

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = add i32 %b, 1
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = add i32 %a, 1
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(i64 %x) {
  %a = add i32 %x, 1
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = fadd i32 1, 1
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = zext i64 1 to i32
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(i32 %x) {
  %x = add i32 1, 1
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  br label %nowhere
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
entry:
  br label %entry
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = add i32 1, 1
next:
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = add i32 1, 1
  br label %b
b:
  %y = add i32 %x, 1
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %y = phi i32 [ 1, %a ]
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  br label %a
a:
  %y = phi i32 [ 1, %a ]
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %a
a:
  %y = phi i32 [ 1, %0 ], [ 2, %0 ]
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  switch i8 0, label %a [ i8 1, label %a  i8 1, label %a ]
a:
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = call i64 @llvm.amdgcn.workitem.id.x()
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = fneg float 0x3FB999999999999A
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() #3 {
  ret void
}
; run: --stop-after translate
define amdgpu_kernel void @k() {
  ret void
