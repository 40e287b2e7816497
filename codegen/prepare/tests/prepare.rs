//! The passes on memory, arguments and odd graphs. Random control flow is checked in `fuzz/`.

use wavelift_emulator::{Arg, Launch, interpret};
use wavelift_ir::{AddressSpace, Function, Module, Node, Op, Result, field, verify};
use wavelift_isa::Target;
use wavelift_prepare::Prepare;

const GLOBALS: &str = "
    @bytes = addrspace(3) global [3 x i8] poison, align 1
    @words = addrspace(3) global [64 x i32] poison, align 16
    @huge = addrspace(3) global [65536 x i8] poison, align 1
    @dynamic = external addrspace(3) global [0 x i32], align 8
    declare i32 @llvm.amdgcn.workitem.id.x()
    declare void @llvm.amdgcn.s.barrier()";

fn read(arguments: &str, body: &str) -> Module {
    let id = "%id = call i32 @llvm.amdgcn.workitem.id.x()";
    let text = format!("{GLOBALS}\ndefine amdgpu_kernel void @k({arguments}) {{\nentry:\n{id}\n{body}\n}}");
    wavelift_llvm::Reader::default().read(&text).unwrap()
}

fn prepare(mut module: Module) -> Result<Module> {
    Prepare::default().run(
        &mut module.functions[0],
        &mut Default::default(),
        &module.globals,
        &Target::parse("gfx942").unwrap(),
        false,
    )?;
    verify(&module.functions[0], &module.globals).unwrap();
    Ok(module)
}

fn prepared(arguments: &str, body: &str) -> Function {
    prepare(read(arguments, body)).unwrap().functions.remove(0)
}

/// Prepares a kernel that computes `%result` from `%id`, and checks that it computes the same afterwards.
fn preserved(body: &str) -> Function {
    let store = "%own = getelementptr i32, ptr %out, i32 %id\n store i32 %result, ptr %own\n ret void";
    let before = read("ptr %out", &format!("{body}\n{store}"));
    let mut after = prepare(before.clone()).unwrap();
    let launch = Launch::new("k", [1; 3], [64, 1, 1]).arg(Arg::zeros(256));
    let results = |module| interpret(module, &"gfx942".parse().unwrap(), &launch).unwrap().buffer::<u32>(0).unwrap();
    assert_eq!(results(&before), results(&after));
    after.functions.remove(0)
}

fn refusal(body: &str) -> String {
    let error = prepare(read("ptr %out", body)).unwrap_err();
    assert_ne!(error.loc, wavelift_ir::Loc::NONE);
    error.message
}

fn nodes(f: &Function, op: Op) -> impl Iterator<Item = &Node> {
    f.blocks.keys().flat_map(|block| f.insts(block)).map(|&inst| &f.nodes[inst]).filter(move |node| node.op == op)
}

fn in_space(f: &Function, op: Op, space: AddressSpace) -> impl Iterator<Item = &Node> {
    nodes(f, op).filter(move |node| field::SPACE.get(node.imm) == u64::from(space.0))
}

#[test]
fn a_slot_with_overlapping_accesses_is_promoted() {
    let f = preserved(
        "%slot = alloca [4 x i32]
         store <4 x i32> <i32 1, i32 2, i32 3, i32 4>, ptr %slot
         %at3 = getelementptr i8, ptr %slot, i64 3
         %at8 = getelementptr i8, ptr %slot, i64 8
         %odd = trunc i32 %id to i1
         br i1 %odd, label %then, label %join
       then:
         %wide = mul i32 %id, 16909060
         store i32 %wide, ptr %at3, align 1
         store float 1.5, ptr %at8
         br label %join
       join:
         %pair = load <2 x i32>, ptr %slot
         %low = extractelement <2 x i32> %pair, i32 0
         %high = extractelement <2 x i32> %pair, i32 1
         %third = load i32, ptr %at8
         %sum = add i32 %low, %high
         %result = xor i32 %sum, %third",
    );
    assert_eq!((f.resources.scratch_bytes, nodes(&f, Op::STORE).count()), (0, 1));
}

#[test]
fn a_slot_whose_address_another_holds_is_promoted() {
    let f = preserved(
        "%value = alloca i32, addrspace(5)
         %holder = alloca ptr, addrspace(5)
         %flat = addrspacecast ptr addrspace(5) %value to ptr
         store ptr %flat, ptr addrspace(5) %holder
         %again = load ptr, ptr addrspace(5) %holder
         store i32 %id, ptr %again
         %result = load i32, ptr addrspace(5) %value",
    );
    assert_eq!((f.resources.scratch_bytes, nodes(&f, Op::STORE).count()), (0, 1));
}

#[test]
fn slots_chosen_at_run_time_go_to_scratch() {
    let f = preserved(
        "%a = alloca i32
         %b = alloca [2 x i32], align 16
         %odd = trunc i32 %id to i1
         %either = select i1 %odd, ptr %a, ptr %b
         store i32 7, ptr %a
         store i32 %id, ptr %either
         %result = load i32, ptr %a",
    );
    assert_eq!((f.resources.scratch_bytes, in_space(&f, Op::STORE, AddressSpace::PRIVATE).count()), (24, 2));
}

#[test]
fn a_flat_pointer_that_walks_lds_is_narrowed() {
    let f = preserved(
        "%start = addrspacecast ptr addrspace(3) @words to ptr
         %end = getelementptr i32, ptr %start, i32 %id
         store i32 %id, ptr %end
         call void @llvm.amdgcn.s.barrier()
         br label %loop
       loop:
         %at = phi ptr [ %start, %entry ], [ %next, %loop ]
         %sum = phi i32 [ 0, %entry ], [ %result, %loop ]
         %word = load i32, ptr %at
         %null = icmp eq ptr %at, null
         %term = select i1 %null, i32 1000, i32 %word
         %result = add i32 %sum, %term
         %next = getelementptr i32, ptr %at, i64 1
         %more = icmp ult ptr %at, %end
         br i1 %more, label %loop, label %done
       done:",
    );
    assert_eq!(in_space(&f, Op::LOAD, AddressSpace::LOCAL).count(), 1);
    assert_eq!(in_space(&f, Op::STORE, AddressSpace::GLOBAL).count(), 1);
}

#[test]
fn dynamic_lds_follows_the_variables_that_are_used() {
    let f = prepared(
        "",
        "store i32 1, ptr addrspace(3) @dynamic
         store i8 2, ptr addrspace(3) @bytes
         store i32 3, ptr addrspace(3) @words
         ret void",
    );
    let addresses: Vec<_> = nodes(&f, Op::STORE).map(|store| f.as_constant(f.list(store.args)[1]).unwrap()).collect();
    assert_eq!((addresses, f.resources.lds_bytes), (vec![264, 256, 0], 264));
}

#[test]
fn a_load_is_invariant_until_something_can_have_written_it() {
    let invariant = |body: &str| {
        let f = prepared("ptr %a, ptr %b, ptr noalias %own, i1 %again", &format!("{body}\n ret void"));
        in_space(&f, Op::LOAD, AddressSpace::GLOBAL).all(|load| field::INVARIANT.is_set(load.imm))
    };
    let barrier = "fence syncscope(\"workgroup\") acq_rel\n call void @llvm.amdgcn.s.barrier()";
    let (load, load_own, store) = ("%x = load i32, ptr %a", "%x = load i32, ptr %own", "store i32 0, ptr %b");
    let repeat = "br i1 %again, label %loop, label %done\n done:";
    for (expected, body) in [
        (true, format!("{load}\n {store}")),
        (false, format!("{store}\n {load}")),
        (false, format!("br label %loop\n loop: {load}\n {store}\n {repeat}")),
        (true, format!("{store}\n fence acquire\n {load_own}")),
        (true, format!("store i32 0, ptr %own\n {load}")),
        (false, format!("store i32 0, ptr %own\n {load_own}")),
        (false, format!("%p = select i1 %again, ptr %own, ptr %b\n store i32 0, ptr %p\n {load_own}")),
        (true, format!("store i32 0, ptr addrspace(3) @words\n {barrier}\n {load}\n {store}")),
        (
            false,
            format!("br i1 %again, label %w, label %r\n w: {store}\n {barrier}\n ret void\n r: {barrier}\n {load}"),
        ),
        (false, format!("fence syncscope(\"agent\") acquire\n {load}")),
        (false, "%x = load volatile i32, ptr %own".into()),
    ] {
        assert_eq!(invariant(&body), expected, "{body}");
    }
}

#[test]
fn used_arguments_come_from_a_few_wide_loads() {
    let module = read(
        "ptr %out, i8 %a, i16 %b, i32 %c, <16 x i32> %unused, i64 %d",
        "store i8 %a, ptr %out
         %at2 = getelementptr i8, ptr %out, i64 2
         store i16 %b, ptr %at2
         %at4 = getelementptr i8, ptr %out, i64 4
         store i32 %c, ptr %at4
         %at8 = getelementptr i8, ptr %out, i64 8
         store i64 %d, ptr %at8
         ret void",
    );
    let module = prepare(module).unwrap();
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::zeros(16)).arg(1u8).arg(2u16).arg(3u32);
    let outcome =
        interpret(&module, &"gfx942".parse().unwrap(), &launch.arg(Arg::Value(vec![9; 64])).arg(5u64 << 32 | 4))
            .unwrap();
    assert_eq!(outcome.buffer::<u32>(0).unwrap(), [0x2_0001, 3, 4, 5]);
    assert_eq!(nodes(&module.functions[0], Op::LOAD).map(|load| load.ty.dwords()).collect::<Vec<_>>(), [4, 2]);
}

#[test]
fn a_switch_tests_a_run_of_cases_at_once() {
    let f = preserved(
        "%byte = trunc i32 %id to i8
         %selector = sub i8 %byte, 3
         switch i8 %selector, label %join [ i8 5, label %run  i8 -1, label %last  i8 4, label %run  i8 6, label %run ]
       run:
         br label %join
       last:
         br label %join
       join:
         %result = phi i32 [ 1, %entry ], [ 2, %run ], [ 3, %last ]",
    );
    assert_eq!(nodes(&f, Op::BRIF).count(), 2);
}

#[test]
fn every_way_of_ending_leads_to_one_ret() {
    let f = prepared(
        "",
        "switch i32 %id, label %done [ i32 0, label %never  i32 2, label %forever ]
       never:
         unreachable
       forever:
         br label %forever
       done:
         ret void",
    );
    let ends: Vec<_> = f.blocks.keys().filter(|&block| f.blocks[block].edges.is_empty()).collect();
    assert_eq!((ends, nodes(&f, Op::RET).count()), (f.blocks.keys().next_back().into_iter().collect(), 1));
}

#[test]
fn what_cannot_be_done_is_refused_with_its_place() {
    for (cause, body) in [
        ("limit", "store i8 0, ptr addrspace(3) @huge\n store i8 0, ptr addrspace(3) @bytes\n ret void"),
        ("limit", "%slot = alloca [200000 x i8]\n store volatile i8 0, ptr %slot\n ret void"),
    ] {
        assert!(refusal(body).contains(cause), "{body}");
    }
}
