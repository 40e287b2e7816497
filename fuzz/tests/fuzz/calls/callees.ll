; Functions that exercise each part of the calling convention. `calls.rs` holds what they must give.

@counter = addrspace(1) global i32 7
@primes = protected addrspace(4) constant [4 x i16] [i16 2, i16 3, i16 5, i16 7]
@operations = addrspace(4) constant { i8, [3 x ptr], ptr addrspace(4) } { i8 1, [3 x ptr] [ptr @double, ptr @square, ptr @fibonacci], ptr addrspace(4) getelementptr (i8, ptr addrspace(4) @primes, i64 4) }

define internal i32 @double(i32 %x) {
  %r = add i32 %x, %x
  ret i32 %r
}

define hidden i32 @square(i32 %x) {
  %r = mul i32 %x, %x
  ret i32 %r
}

define i32 @fibonacci(i32 %n) {
  %small = icmp ult i32 %n, 2
  br i1 %small, label %stop, label %go
stop:
  ret i32 %n
go:
  %a = sub i32 %n, 1
  %b = sub i32 %n, 2
  %x = call i32 @fibonacci(i32 %a)
  %y = call i32 @fibonacci(i32 %b)
  %r = add i32 %x, %y
  ret i32 %r
}

define { i16, <3 x i16>, i64 } @mixed(i8 signext %a, <3 x i16> %b, <2 x i8> %c, i1 zeroext %d, i48 %e) {
  %wide = sext i8 %a to i16
  %c1 = extractelement <2 x i8> %c, i32 1
  %c2 = zext i8 %c1 to i16
  %first = select i1 %d, i16 %wide, i16 %c2
  %second = add <3 x i16> %b, <i16 1, i16 2, i16 3>
  %third = zext i48 %e to i64
  %r0 = insertvalue { i16, <3 x i16>, i64 } poison, i16 %first, 0
  %r1 = insertvalue { i16, <3 x i16>, i64 } %r0, <3 x i16> %second, 1
  %r2 = insertvalue { i16, <3 x i16>, i64 } %r1, i64 %third, 2
  ret { i16, <3 x i16>, i64 } %r2
}

; The last arguments come on the stack, and the result goes through memory.
define [33 x i32] @crowded([30 x i32] %many, i32 %a, i8 %b, ptr addrspace(5) byval(i64) align 8 %copy, i32 %c) {
  %old = load i32, ptr addrspace(5) %copy
  store volatile i32 0, ptr addrspace(5) %copy
  %last = extractvalue [30 x i32] %many, 29
  %wide = zext i8 %b to i32
  %s0 = add i32 %last, %a
  %s1 = add i32 %s0, %wide
  %s2 = add i32 %s1, %old
  %s3 = add i32 %s2, %c
  %r = insertvalue [33 x i32] zeroinitializer, i32 %s3, 32
  ret [33 x i32] %r
}

define i32 @position() {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %field = getelementptr i8, ptr addrspace(4) %hidden, i64 12
  %size = load i16, ptr addrspace(4) %field
  %width = zext i16 %size to i32
  %row = mul i32 %y, %width
  %item = add i32 %row, %x
  %start = mul i32 %group, 70
  %r = add i32 %item, %start
  ret i32 %r
}

; Keeps a slot and a value over a call, and hands the implicit arguments on.
define i32 @framed(i32 %x) {
  %slot = alloca [4 x i32], align 64, addrspace(5)
  %index = and i32 %x, 3
  %element = getelementptr i32, ptr addrspace(5) %slot, i32 %index
  store volatile i32 %x, ptr addrspace(5) %element
  %position = call i32 @position()
  %back = load volatile i32, ptr addrspace(5) %element
  %address = ptrtoint ptr addrspace(5) %slot to i32
  %misalignment = urem i32 %address, 64
  %s0 = add i32 %back, %position
  %s1 = add i32 %s0, %x
  %r = add i32 %s1, %misalignment
  ret i32 %r
}
