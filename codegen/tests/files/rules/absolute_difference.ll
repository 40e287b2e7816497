; The rules of the tutorial, which are not built in.

; run: --stop-after fold --rules examples/rules/absolute-difference.isle
define amdgpu_kernel void @distance(ptr addrspace(1) %out, i32 %y, i32 %sum) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %high = call i32 @llvm.umax.i32(i32 %x, i32 %y)
  %low = call i32 @llvm.umin.i32(i32 %x, i32 %y)
  %difference = sub i32 %high, %low
  %total = add i32 %difference, %sum
  store i32 %total, ptr addrspace(1) %out
  ret void
}
; gives:
