//! Constants in place of arguments give the same results, and fold.

use wavelift::ir::{Module, Type};
use wavelift::{Compiled, Constant, Emit};

use crate::{compiler, launch, mapping, run};

/// `id` to the power of `count`, or if `count / 4` is 1, `id / count`.
pub fn powers() -> Module {
    mapping(|b, id| {
        let (count, [zero, one, four]) = (b.argument("count", Type::I32), [0, 1, 4].map(|value| b.u32(value)));
        let quarter = b.udiv(count, four);
        let divides = b.eq(quarter, one);
        let power = |b: &mut wavelift::ir::Builder| {
            let product = b.variable(one);
            b.for_range(zero, count, one, |b, _| b.update(product, |b, product| b.imul(product, id)));
            b.get(product)
        };
        b.choose(divides, |b| b.udiv(id, count), power)
    })
}

fn assembly(compiled: wavelift::Result<Compiled>) -> String {
    String::from_utf8(compiled.unwrap().bytes).unwrap()
}

#[test]
fn branches_loops_and_divisions_go() {
    let (module, mut compiler) = (powers(), compiler("gfx942"));
    let general = compiler.compile_module(module.clone(), Emit::CodeObject).unwrap();
    let text = assembly(compiler.compile_module(module.clone(), Emit::Assembly));
    assert!(text.contains("s_cbranch") && text.contains("v_rcp"));
    for count in [0u32, 1, 3, 4, 7, 9] {
        let (constants, launch) = ([Constant::new("count", count)], launch().arg(count));
        let special = compiler.specialize(&module, "k", &constants, Emit::CodeObject).unwrap();
        assert_eq!(run(&special, &launch).buffers, run(&general, &launch).buffers);
        assert_eq!(special.kernel("k").unwrap().arguments, general.kernel("k").unwrap().arguments);
        let text = assembly(compiler.specialize(&module, "k", &constants, Emit::Assembly));
        assert!(!text.contains("branch") && !text.contains("v_rcp"), "{count}: {text}");
    }
}

#[test]
fn a_loop_that_comes_rotated_is_unrolled_once_its_bound_is_constant() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %count) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %to = getelementptr i32, ptr addrspace(1) %out, i32 %i
          store i32 %i, ptr addrspace(1) %to
          %next = add nuw nsw i32 %i, 1
          %ends = icmp eq i32 %next, %count
          br i1 %ends, label %exit, label %loop
        exit:
          ret void
        }";
    let listing = assembly(compiler("gfx942").specialize(text, "k", &[Constant::new("count", 8)], Emit::Assembly));
    assert!(!listing.contains("branch") && listing.matches("global_store_dwordx4").count() == 2, "{listing}");
}

const TEXT: &str = "define amdgpu_kernel void @other() {
  ret void
}
define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %mode, half %scale, <2 x i32> %pair, ptr %optional) {
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  br label %loop
loop:
  %kept = phi i32 [ %mode, %entry ], [ %again, %next ]
  %i = phi i32 [ 0, %entry ], [ %more, %next ]
  switch i32 %kept, label %next [ i32 1, label %trap  i32 2, label %trap ]
next:
  %again = and i32 %kept, 7
  %more = add i32 %i, 1
  %goes_on = icmp ult i32 %more, %id
  br i1 %goes_on, label %loop, label %done
done:
  %is_low = fcmp olt half %scale, 1.0
  %is_late = icmp ugt i32 %id, 9
  %both = select i1 %is_low, i1 %is_late, i1 false
  %is_given = icmp ne ptr %optional, null
  %any = or i1 %both, %is_given
  br i1 %any, label %trap, label %exit
trap:
  call void @llvm.trap()
  unreachable
exit:
  store i32 %more, ptr addrspace(1) %out
  ret void
}";

#[test]
fn constants_are_followed_round_loops_and_through_switches() {
    const TWO: u64 = 0x4000;
    for (mode, scale, optional, traps) in
        [(3, TWO, 0, false), (2, TWO, 0, true), (9, TWO, 0, true), (3, 0, 0, true), (3, TWO, 8, true)]
    {
        let constants = [Constant::new(1, mode), Constant::bits("scale", scale), Constant::bits("optional", optional)];
        let text = assembly(compiler("gfx1100").specialize(TEXT, "k", &constants, Emit::Assembly));
        assert_eq!(
            (text.contains("s_trap") || text.contains("s_sethalt"), text.contains("other")),
            (traps, false),
            "{text}"
        );
    }
}

#[test]
fn a_constant_that_does_not_suit_is_refused() {
    let cases: [(&[Constant], _); 6] = [
        (&[Constant::new("mode", 1.0f32)], "argument `mode` of `k` is i32, but its constant is f32"),
        (&[Constant::new("size", 1)], "argument `size` of `k` does not exist"),
        (&[Constant::new(5, 1)], "argument 5 of `k` does not exist"),
        (&[Constant::bits("scale", 1 << 16)], "argument `scale` of `k` is f16, which has no room for 0x10000"),
        (&[Constant::bits("pair", 0)], "argument `pair` of `k` is no scalar of at most 64 bits"),
        (&[Constant::new("mode", 1), Constant::new(1, 1)], "argument 1 of `k` is given two constants"),
    ];
    let mut compiler = compiler("gfx942");
    for (constants, message) in cases {
        let error = compiler.specialize(TEXT, "k", constants, Emit::CodeObject).unwrap_err();
        assert_eq!((error.place.map(|place| place.line), &*error.message), (Some(4), message));
    }
    let finished = compiler.compile(TEXT, Emit::CodeObject).unwrap().module;
    assert!(compiler.specialize(&finished, "k", &[], Emit::CodeObject).unwrap_err().message.contains("through finish"));
}
