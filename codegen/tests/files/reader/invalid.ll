; Invalid IR stops in the reader.

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = add i32 %b, 1
  ret void
}
; gives:
;   error: 2:16: `%b` is not defined

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = add i32 %a, 1
  ret void
}
; gives:
;   error: 2:16: `%a` is used before its definition

; run: --stop-after translate
define amdgpu_kernel void @k(i64 %x) {
  %a = add i32 %x, 1
  ret void
}
; gives:
;   error: 2:16: `%x` has type i64, not i32

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = fadd i32 1, 1
  ret void
}
; gives:
;   error: 2:3: wrong types: `fadd` cannot make i32 of (i32, i32)

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = zext i64 1 to i32
  ret void
}
; gives:
;   error: 2:3: wrong types: `zext` cannot make i32 of (i64)

; run: --stop-after translate
define amdgpu_kernel void @k(i32 %x) {
  %x = add i32 1, 1
  ret void
}
; gives:
;   error: 2:3: `%x` is defined twice

; run: --stop-after translate
define amdgpu_kernel void @k() {
  br label %nowhere
  ret void
}
; gives:
;   error: 2:12: `%nowhere` is not the label of any block

; run: --stop-after translate
define amdgpu_kernel void @k() {
entry:
  br label %entry
  ret void
}
; gives:
;   error: 3:12: `%entry` is the entry block, to which nothing may branch

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = add i32 1, 1
next:
  ret void
}
; gives:
;   error: 3:1: expected the block's terminator, found `next:`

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
; gives:
;   error: 7:16: `%x` does not dominate this use

; run: --stop-after translate
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %b
a:
  br label %b
b:
  %y = phi i32 [ 1, %a ]
  ret void
}
; gives:
;   error: 6:3: a phi lacks an entry for some edge

; run: --stop-after translate
define amdgpu_kernel void @k() {
  br label %a
a:
  %y = phi i32 [ 1, %a ]
  ret void
}
; gives:
;   error: 4:21: `%a` is not a predecessor of the phi's block

; run: --stop-after translate
define amdgpu_kernel void @k(i1 %c) {
  br i1 %c, label %a, label %a
a:
  %y = phi i32 [ 1, %0 ], [ 2, %0 ]
  ret void
}
; gives:
;   error: 4:32: `%0` has two different values in this phi

; run: --stop-after translate
define amdgpu_kernel void @k() {
  switch i8 0, label %a [ i8 1, label %a  i8 1, label %a ]
a:
  ret void
}
; gives:
;   error: 2:3: the `switch` has the same case twice

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = call i64 @llvm.amdgcn.workitem.id.x()
  ret void
}
; gives:
;   error: 2:3: wrong types: `workitem_id` cannot make i64 of ()

; run: --stop-after translate
define amdgpu_kernel void @k() {
  %a = fneg float 0x3FB999999999999A
  ret void
}
; gives:
;   error: 2:19: `0x3FB999999999999A` is not a value of type f32

; run: --stop-after translate
define amdgpu_kernel void @k() {
  ret void
; gives:
;   error: 1:32: this `{` is never closed

; run: --stop-after translate
define amdgpu_kernel void @k(i32 %n) {
  %a = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %n, i32 %n, i32 15, i32 15, i1 0)
  ret void
}
; gives:
;   error: 2:17: `@llvm.amdgcn.update.dpp.i32` needs a constant of 9 bits for its control

; run: --stop-after translate
define amdgpu_kernel void @k(i32 %n) {
  %a = call i1 @llvm.is.fpclass.f32(float 1.0, i32 %n)
  ret void
}
; gives:
;   error: 2:16: wrong types in the call to `@llvm.is.fpclass.f32`

; run: --stop-after translate
target triple = "nvptx64-nvidia-cuda"
; gives:
;   error: 1:17: the module is for `nvptx64-nvidia-cuda`, and wavelift compiles for `amdgcn-amd-amdhsa`
