; Calls through a relocated table, and reads a hidden argument and the dispatch packet.

@table = protected addrspace(1) global [2 x ptr] [ptr @twice, ptr @negated]

define internal i32 @twice(i32 %x) {
  %y = shl i32 %x, 1
  ret i32 %y
}

define internal i32 @negated(i32 %x) {
  %y = sub i32 0, %x
  ret i32 %y
}

define amdgpu_kernel void @k(ptr addrspace(1) inreg %data, i32 inreg %bias) {
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %groups = load i32, ptr addrspace(4) %hidden
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %grid.place = getelementptr i8, ptr addrspace(4) %packet, i32 12
  %grid = load i32, ptr addrspace(4) %grid.place
  %both = add i32 %groups, %grid
  %sum = add i32 %both, %bias
  %entry = getelementptr ptr, ptr addrspace(1) @table, i32 %group
  %callee = load ptr, ptr addrspace(1) %entry
  %result = call i32 %callee(i32 %sum)
  %place = getelementptr i32, ptr addrspace(1) %data, i32 %group
  store i32 %result, ptr addrspace(1) %place
  ret void
}
