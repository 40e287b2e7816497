//! Hoists loads, with their address arithmetic, above the work that does not feed them, so that they form clauses.
//!
//! It needs linearized machine IR. Each block is cut into windows, at whatever a load may not pass and where the
//! registers that hoisting keeps busy reach a budget. Within a window loads go in rounds: first those that need no other
//! load of the window, then those that need only the first round, and so on. Everything else follows in its old order.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Block, Function, Kind, Op, Result, Stage, Traits, Value};
use wavelift_isa::{AccessKind, Format, Target, field};

/// The most bundles in a window.
const WINDOW: usize = 256;
/// The SGPRs that the loads of one window may fill.
const SCALAR_BUDGET: u32 = 32;
/// The VGPRs that the loads of one window and their addresses may fill, in a workgroup of [`SMALL_WORKGROUP`].
const VECTOR_BUDGET: u32 = 64;
/// A larger workgroup puts several waves on a SIMD. They share its registers, and so get half the budget.
const SMALL_WORKGROUP: u32 = 256;

/// The schedule stage.
#[derive(Default)]
pub struct Scheduler {
    /// Those of the block in hand.
    bundles: Vec<Bundle>,
    insts: Vec<Value>,
    /// The block of each instruction seen so far, and its bundle there.
    homes: SecondaryMap<Value, Option<(Block, u32)>>,
}

/// Instructions that move as one: an instruction with its projections, or all from a definition of SCC to its last use.
#[derive(Clone, Copy)]
struct Bundle {
    start: u32,
    end: u32,
    role: Role,
    /// How many loads of its window it waits for, one after another.
    round: u16,
    /// What its window is sorted by: twice the round for address arithmetic, and one more for a load.
    rank: u16,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Compute,
    Load(Memory),
    Store(Memory),
    /// Nothing passes it.
    Fixed,
}

/// What an access can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Memory {
    Global,
    Lds,
    Scratch,
    Any,
    /// Scalar loads read only what has not been written.
    Invariant,
}

impl Scheduler {
    /// Schedules `f`.
    pub fn run(&mut self, f: &mut Function, _target: &Target) -> Result<()> {
        let budget = if f.attributes.max_workgroup_size <= SMALL_WORKGROUP { VECTOR_BUDGET } else { VECTOR_BUDGET / 2 };
        self.homes.clear();
        for block in f.blocks.keys() {
            if !f.insts(block).iter().any(|&inst| matches!(role(f, inst), Role::Load(_))) {
                continue;
            }
            self.bundle(f, block);
            let mut start = 0;
            while start < self.bundles.len() {
                let end = self.window_end(f, start, budget);
                self.sort_window(f, block, start, end);
                start = end;
            }
            let order = self.bundles.iter().flat_map(|bundle| bundle.insts(&self.insts));
            for (slot, &inst) in f.blocks[block].insts.as_mut_slice(&mut f.lists).iter_mut().zip(order) {
                *slot = inst;
            }
        }
        f.stage = Stage::Schedule;
        Ok(())
    }

    fn bundle(&mut self, f: &Function, block: Block) {
        self.insts.clear();
        self.insts.extend_from_slice(f.insts(block));
        self.bundles.clear();
        let (mut awaited_scc, mut joins_previous) = (None, false);
        for (index, &inst) in self.insts.iter().enumerate().rev() {
            let (start, own) = (index as u32, role(f, inst));
            match self.bundles.last_mut().filter(|_| joins_previous) {
                Some(bundle) => {
                    let computes = (bundle.role, own) == (Role::Compute, Role::Compute);
                    (bundle.start, bundle.role) = (start, if computes { Role::Compute } else { Role::Fixed });
                }
                None => self.bundles.push(Bundle { start, end: start + 1, role: own, round: 0, rank: u16::MAX }),
            }
            let read_scc = f.args(inst).iter().copied().find(|&arg| f.nodes[arg].ty.kind() == Kind::Scc);
            awaited_scc = read_scc.or(awaited_scc.filter(|&scc| scc != inst));
            joins_previous = awaited_scc.is_some() || matches!(f.nodes[inst].op, Op::SECOND | Op::SCC);
        }
        self.bundles.reverse();
        for (index, bundle) in self.bundles.iter().enumerate() {
            bundle.insts(&self.insts).iter().for_each(|&inst| self.homes[inst] = Some((block, index as u32)));
        }
    }

    fn window_end(&self, f: &Function, start: usize, vector_budget: u32) -> usize {
        let mut last_stores = [None; Memory::STORED.len()];
        let (mut sgprs, mut vgprs) = (0, 0);
        let limit = self.bundles.len().min(start + WINDOW);
        for index in start..limit {
            match self.bundles[index].role {
                Role::Compute => {}
                Role::Fixed => return index.max(start + 1),
                Role::Store(memory) => last_stores[memory as usize] = Some(index),
                Role::Load(memory) => {
                    let stores = Memory::STORED.into_iter().zip(last_stores).filter(|(other, _)| memory.meets(*other));
                    if let Some(store) = stores.filter_map(|(_, store)| store).max() {
                        return store + 1;
                    }
                    let load = self.insts[self.bundles[index].start as usize];
                    let dwords = f.nodes[load].ty.dwords();
                    if memory == Memory::Invariant {
                        sgprs += dwords;
                    } else {
                        // A result can take the place of an address.
                        let types = f.args(load).iter().map(|&arg| f.nodes[arg].ty);
                        vgprs +=
                            types.filter(|ty| ty.kind() == Kind::Vgpr).fold(dwords, |most, ty| most.max(ty.dwords()));
                    }
                    if sgprs > SCALAR_BUDGET || vgprs > vector_budget {
                        return index.max(start + 1);
                    }
                }
            }
        }
        limit
    }

    fn sort_window(&mut self, f: &Function, block: Block, start: usize, end: usize) {
        let is_load = |bundle: &Bundle| matches!(bundle.role, Role::Load(_));
        let Some(last_load) = self.bundles[start..end].iter().rposition(is_load) else { return };
        let (window, insts, homes) = (&mut self.bundles[start..=start + last_load], &self.insts, &self.homes);
        let producers = |bundle: Bundle| {
            let args = bundle.insts(insts).iter().flat_map(|&inst| f.args(inst));
            args.filter_map(|&arg| (homes[arg].filter(|home| home.0 == block)?.1 as usize).checked_sub(start))
        };
        for index in 0..window.len() {
            let rounds = producers(window[index]).map(|other| window[other].round + u16::from(is_load(&window[other])));
            window[index].round = rounds.max().unwrap_or(0);
        }
        for index in (0..window.len()).rev() {
            if is_load(&window[index]) {
                window[index].rank = 2 * window[index].round + 1;
            }
            let user = window[index];
            if user.rank != u16::MAX {
                producers(user).for_each(|other| window[other].rank = window[other].rank.min(user.rank & !1));
            }
        }
        window.sort_unstable_by_key(|bundle| (bundle.rank, bundle.start));
    }
}

impl Bundle {
    fn insts<'a>(&self, all: &'a [Value]) -> &'a [Value] {
        &all[self.start as usize..self.end as usize]
    }
}

impl Memory {
    /// What stores can reach, in the order of the discriminants.
    const STORED: [Self; 4] = [Self::Global, Self::Lds, Self::Scratch, Self::Any];

    fn meets(self, stored: Self) -> bool {
        self != Self::Invariant && (self == stored || self == Self::Any || stored == Self::Any)
    }
}

fn role(f: &Function, inst: Value) -> Role {
    let node = &f.nodes[inst];
    let Some(info) = node.op.opcode().map(|opcode| opcode.info()) else {
        return if node.op.is_input() || node.op.is(Traits::EFFECT) { Role::Fixed } else { Role::Compute };
    };
    let Some(access) = info.access else {
        // EXEC is the same throughout a window, so what only looks across lanes may move within it.
        let changes_state = info.effect && !info.removable || info.writes_exec || node.ty.kind() == Kind::Exec;
        return if changes_state || info.reads_m0 { Role::Fixed } else { Role::Compute };
    };
    let memory = match info.format {
        Format::Smem => Memory::Invariant,
        Format::Ds => Memory::Lds,
        Format::Global | Format::Mubuf => Memory::Global,
        Format::Scratch => Memory::Scratch,
        _ => Memory::Any,
    };
    match access.kind {
        _ if field::ORDERED.is_set(node.imm) || info.reads_m0 => Role::Fixed,
        AccessKind::Load => Role::Load(memory),
        AccessKind::Store if memory != Memory::Invariant => Role::Store(memory),
        AccessKind::Store | AccessKind::Atomic => Role::Fixed,
    }
}
