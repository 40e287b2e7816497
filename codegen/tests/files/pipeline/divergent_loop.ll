; A divergent loop within a divergent branch, stage by stage.

; run: --stop-after prepare
define amdgpu_kernel void @halve(ptr addrspace(1) %p, i32 %n) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %inside = icmp ult i32 %id, %n
  br i1 %inside, label %loop, label %done
loop:
  %i = phi i32 [ %id, %entry ], [ %half, %loop ]
  %half = lshr i32 %i, 1
  %odd = trunc i32 %i to i1
  br i1 %odd, label %loop, label %write
write:
  %slot = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %id
  store i32 %half, ptr addrspace(1) %slot
  br label %done
done:
  ret void
}
; run: --stop-after fold
; run: --stop-after linearize
