; Even work-items add the numbers up to theirs by recursion, each level through its own stack slot. Odd ones negate it.

@table = internal addrspace(4) constant [2 x ptr] [ptr @triangle, ptr @negated]

define internal i32 @triangle(i32 %n) {
  %slot = alloca i32, addrspace(5)
  store volatile i32 %n, ptr addrspace(5) %slot
  %last = icmp eq i32 %n, 0
  br i1 %last, label %bottom, label %deeper
bottom:
  ret i32 0
deeper:
  %less = sub i32 %n, 1
  %below = call i32 @triangle(i32 %less)
  %own = load volatile i32, ptr addrspace(5) %slot
  %sum = add i32 %below, %own
  ret i32 %sum
}

define internal i32 @negated(i32 %n) {
  %negated = sub i32 0, %n
  ret i32 %negated
}

define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %more) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %odd = and i32 %id, 1
  %entry = getelementptr ptr, ptr addrspace(4) @table, i32 %odd
  %callee = load ptr, ptr addrspace(4) %entry
  %n = add i32 %id, %more
  %result = call i32 %callee(i32 %n)
  %place = getelementptr i32, ptr addrspace(1) %data, i32 %id
  store i32 %result, ptr addrspace(1) %place
  ret void
}
