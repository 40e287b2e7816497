//! Waits for loads before a loop that only stores, where one counter counts both.
//!
//! The wait for such a load would otherwise stand in the loop, and there wait for the stores of the iteration before.

use cranelift_entity::EntityRef;
use wavelift_ir::{Block, Function, Loc, Op, Type};
use wavelift_isa::{Wait, field::SIMM};

use super::role::{Memory, Role};

/// It looks only at innermost loops. The finish stage drops a wait for which nothing is in flight.
pub fn run(f: &mut Function) {
    let mut last_latch = Block::ENTRY;
    for latch in f.blocks.keys() {
        let Some(header) = f.blocks[latch].edges.iter().map(|edge| edge.target).find(|&to| to <= latch) else {
            continue;
        };
        if header > std::mem::replace(&mut last_latch, latch) && only_stores(f, header, latch) {
            let preheader = Block::new(header.index() - 1);
            if matches!(f.blocks[preheader].edges[..], [edge] if edge.target == header) {
                let wait =
                    f.make(Op::S_WAITCNT, Type::VOID, &[], SIMM.of(Wait { vm: 0, ..Wait::NONE }.pack()), Loc::NONE);
                let end = f.insts(preheader).len() - 1;
                f.blocks[preheader].insts.insert(end, wait, &mut f.lists);
            }
        }
    }
}

fn only_stores(f: &Function, header: Block, latch: Block) -> bool {
    let insts = (header.index()..=latch.index()).flat_map(|block| f.insts(Block::new(block)));
    let mut stores = false;
    for role in insts.map(|&inst| Role::of(&f.nodes[inst])) {
        match role {
            Role::Load(Memory::Lds | Memory::Invariant) | Role::Store(Memory::Lds) => {}
            Role::Load(_) => return false,
            Role::Store(_) => stores = true,
            _ => {}
        }
    }
    stores
}
