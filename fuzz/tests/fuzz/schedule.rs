//! Checks that the scheduler breaks no order that matters, on random blocks of machine instructions.

use wavelift::{Compiler, Emit, Options};
use wavelift_fuzz::Random;
use wavelift_ir::field::{KINDS, MEMBERS};
use wavelift_ir::{Block, Function, Loc, Op, Type, Value};
use wavelift_isa::{Target, field};
use wavelift_machine::{AllocateOptions, Scheduler};

const GLOBAL: u8 = 1;
const LDS: u8 = 2;

/// Each operation with what it reads and what it writes. One that nothing may pass writes everything.
const ACCESSES: [(Op, u64, u8, u8); 10] = [
    (Op::GLOBAL_LOAD_DWORD, 0, GLOBAL, 0),
    (Op::DS_READ_B32, 0, LDS, 0),
    (Op::FLAT_LOAD_DWORD, 0, GLOBAL | LDS, 0),
    (Op::GLOBAL_STORE_DWORD, 0, 0, GLOBAL),
    (Op::DS_WRITE_B32, 0, 0, LDS),
    (Op::FLAT_STORE_DWORD, 0, 0, GLOBAL | LDS),
    (Op::GLOBAL_LOAD_DWORD, field::ORDERED.mask(), 0, GLOBAL | LDS),
    (Op::DS_ADD_U32, 0, 0, GLOBAL | LDS),
    (Op::S_BARRIER, 0, 0, GLOBAL | LDS),
    (Op::SCHED_BARRIER, 0, 0, GLOBAL | LDS),
];

#[test]
fn scheduling_keeps_every_dependence() {
    let (target, mut scheduler, mut changed) = (Target::parse("gfx942").unwrap(), Scheduler::default(), 0);
    for seed in 0..crate::cases(300) {
        let mut f = random_block(seed);
        let before = f.insts(Block::ENTRY).to_vec();
        scheduler.run(&mut f, &target, &AllocateOptions::default(), false).unwrap();
        let after = f.insts(Block::ENTRY);
        changed += u64::from(after != before);
        let mut sorted = after.to_vec();
        sorted.sort();
        assert_eq!((&sorted, after.last()), (&before, before.last()), "seed {seed}");
        let mut scc = None;
        for (index, &inst) in after.iter().enumerate() {
            let (op, args, earlier) = (f.nodes[inst].op, f.args(inst), &after[..index]);
            assert!(args.iter().all(|arg| earlier.contains(arg)), "seed {seed}");
            assert!(earlier.iter().all(|&other| other < inst || !conflict(&f, inst, other)), "seed {seed}");
            let is_later_store = |&other: &Value| other > inst && f.nodes[other].op == Op::GLOBAL_STORE_DWORD;
            match op {
                Op::S_LOAD_DWORD => assert!(!earlier.iter().any(is_later_store), "seed {seed}"),
                Op::SCC => assert_eq!(earlier.last(), args.first(), "seed {seed}"),
                Op::S_CSELECT_B32 => assert_eq!(scc, Some(f.args(args[2])[0]), "seed {seed}"),
                Op::S_ADD_U32 => scc = Some(inst),
                _ => {}
            }
        }
    }
    assert!(changed > crate::cases(300) / 2);
}

#[test]
fn groups_come_in_the_order_of_their_hints() {
    let mut text = String::from("define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(3) %out) {\n");
    text += "%id = call i32 @llvm.amdgcn.workitem.id.x()\n%from = getelementptr i32, ptr addrspace(1) %in, i32 %id\n";
    for n in 0..4 {
        text += &format!("%p{n} = getelementptr i32, ptr addrspace(1) %from, i32 {}\n", 64 * n);
        text +=
            &format!("%x{n} = load float, ptr addrspace(1) %p{n}\n%y{n} = call float @llvm.amdgcn.rcp(float %x{n})\n");
        text += &format!("%q{n} = getelementptr half, ptr addrspace(3) %out, i32 {}\n", 64 * n);
        text += &format!("%h{n} = fptrunc float %y{n} to half\nstore half %h{n}, ptr addrspace(3) %q{n}\n");
    }
    let order = |groups: &[(u32, u32)]| {
        let hint = |(mask, size): &(u32, u32)| {
            format!("call void @llvm.amdgcn.sched.group.barrier(i32 {mask}, i32 {size}, i32 0)\n")
        };
        let text = text.clone() + &groups.iter().map(hint).collect::<String>() + "ret void\n}\n";
        let options = Options { verify: true, ..Options::new(Target::parse("gfx942").unwrap()) };
        let listing = String::from_utf8(Compiler::new(options).compile(&text, Emit::Assembly).unwrap().bytes).unwrap();
        let letters = [("global_load", 'L'), ("v_rcp", 'T'), ("ds_write", 'W')];
        listing.lines().filter_map(|line| Some(letters.iter().find(|it| line.contains(it.0))?.1)).collect::<String>()
    };
    let (loads, transcendentals, writes) = (0x20, 0x400, 0x200);
    assert_eq!(
        order(&[(loads, 2), (transcendentals, 2), (loads, 2), (writes, 1), (transcendentals, 9)]),
        "LLTTLLWTTWWW"
    );
    assert_eq!(order(&[(writes, 1), (loads, 3), (transcendentals, 3)]), "LTWLLLTTTWWW");
}

fn conflict(f: &Function, a: Value, b: Value) -> bool {
    let [(a_reads, a_writes), (b_reads, b_writes)] = [a, b].map(|inst| {
        let row = ACCESSES.iter().find(|row| (row.0, row.1) == (f.nodes[inst].op, f.nodes[inst].imm));
        row.map_or((0, 0), |row| (row.2, row.3))
    });
    a_writes & (b_reads | b_writes) != 0 || b_writes & a_reads != 0
}

/// The scheduler does not care whether operands have the right banks, so any value feeds any instruction.
fn random_block(seed: u64) -> Function {
    let (mut random, mut f) = (Random::new(seed), Function::default());
    let block = f.add_block();
    let mut append = |op, ty, args: &[Value], imm| f.append(block, op, ty, args, imm, Loc::NONE);
    let mut values = vec![append(Op::INPUT, Type::vgprs(1), &[], 0)];
    let mut scc = None;
    for _ in 0..60 {
        let [a, b] = [(); 2].map(|()| values[random.below(values.len())]);
        values.push(match (random.below(8), scc) {
            (0..=2, _) => {
                let rows = [3, 6, ACCESSES.len()][random.below(3)];
                let (op, imm, ..) = ACCESSES[random.below(rows)];
                let access = append(op, Type::vgprs(1), &[a], imm);
                if op.is(wavelift_ir::Traits::REMOVABLE) { access } else { continue }
            }
            (3, _) => {
                let sum = append(Op::S_ADD_U32, Type::sgprs(1), &[a, b], 0);
                scc = Some(append(Op::SCC, Type::SCC, &[sum], 0));
                sum
            }
            (4, Some(scc)) => append(Op::S_CSELECT_B32, Type::sgprs(1), &[a, b, scc], 0),
            (6, _) if random.one_in(3) => append(Op::S_LOAD_DWORD, Type::sgprs(1), &[a], 0),
            (5, _) if seed % 2 == 1 => {
                let [kinds, members] = [1 << random.below(10), random.below(4) as u64];
                append(Op::SCHED_GROUP, Type::VOID, &[], KINDS.of(kinds) | MEMBERS.of(members));
                continue;
            }
            _ => append(Op::V_XOR_B32, Type::vgprs(1), &[a, b], 0),
        });
    }
    append(Op::RET, Type::VOID, &[], 0);
    f
}
