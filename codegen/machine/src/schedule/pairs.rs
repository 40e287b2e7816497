//! Joins two accesses by what the instruction tables offer: one that reaches two places in LDS, or loads of the two
//! halves of a register in place of two loads and a permute.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use wavelift_ir::{Block, Function, Node, Op, Type, Value, ValueList};
use wavelift_isa::field::{OFFSET, OFFSET0, OFFSET1};
use wavelift_isa::{Access, AccessKind, Target};

use super::edit::{Uses, make_part};
use super::role::{Memory, Role};

/// Each LDS access, and those that make two of it.
const PAIRED: [(Op, [Op; 2]); 4] = [
    (Op::DS_READ_B32, [Op::DS_READ2_B32, Op::DS_READ2ST64_B32]),
    (Op::DS_READ_B64, [Op::DS_READ2_B64, Op::DS_READ2ST64_B64]),
    (Op::DS_WRITE_B32, [Op::DS_WRITE2_B32, Op::DS_WRITE2ST64_B32]),
    (Op::DS_WRITE_B64, [Op::DS_WRITE2_B64, Op::DS_WRITE2ST64_B64]),
];
/// Each load of 16 bits, and those into the low and the high half.
const HALVED: [(Op, [Op; 2]); 3] = [
    (Op::DS_READ_U16, [Op::DS_READ_U16_D16, Op::DS_READ_U16_D16_HI]),
    (Op::GLOBAL_LOAD_USHORT, [Op::GLOBAL_LOAD_SHORT_D16, Op::GLOBAL_LOAD_SHORT_D16_HI]),
    (Op::BUFFER_LOAD_USHORT, [Op::BUFFER_LOAD_SHORT_D16, Op::BUFFER_LOAD_SHORT_D16_HI]),
];
/// The selector with which `v_perm_b32` joins two low halves.
const LOW_HALVES: u64 = 0x0504_0100;
/// How many accesses of LDS may wait for a partner.
const WAITING: usize = 8;

#[derive(Default)]
pub struct Pairs {
    /// The block's new instructions. One that has moved down leaves a gap, and a waiting one has a gap before it.
    insts: Vec<Option<Value>>,
    /// The accesses of LDS that may still be joined, by their place in `insts`: loads, or one store.
    waiting: SmallVec<[usize; WAITING]>,
    /// For each load of 16 bits, its place in `insts`.
    places: SecondaryMap<Value, Option<usize>>,
    /// The place from which on loads may move down to the end.
    movable_from: usize,
    uses: Uses,
}

impl Pairs {
    pub fn run(&mut self, f: &mut Function, target: &Target) {
        let is_possible = |row: &(Op, _)| row.0.info().is_some_and(|info| target.loads_halves(info.format));
        let halved = &HALVED.into_iter().filter(is_possible).collect::<SmallVec<[_; HALVED.len()]>>();
        let is_wanted = |op: Op| PAIRED.iter().any(|row| row.0 == op) || halved.iter().any(|row| row.0 == op);
        self.uses.clear();
        for block in f.blocks.keys() {
            if f.insts(block).iter().filter(|&&inst| is_wanted(f.nodes[inst].op)).nth(1).is_some() {
                self.join_in(f, block, halved);
            }
        }
    }

    fn join_in(&mut self, f: &mut Function, block: Block, halved: &[(Op, [Op; 2])]) {
        self.insts.clear();
        self.waiting.clear();
        self.movable_from = 0;
        for index in 0..f.insts(block).len() {
            let inst = f.insts(block)[index];
            let role = Role::of(&f.nodes[inst]);
            match role {
                Role::Load(Memory::Lds) | Role::Store(Memory::Lds) if self.join_lds(f, inst) => {}
                Role::Load(Memory::Lds) | Role::Store(Memory::Lds) => self.wait(f, inst),
                Role::Load(Memory::Any) | Role::Store(Memory::Any) | Role::Fixed => self.waiting.clear(),
                Role::Compute if f.nodes[inst].op == Op::V_PERM_B32 => _ = self.join_halves(f, inst, halved),
                _ => {}
            }
            match role {
                Role::Store(_) | Role::Fixed => self.movable_from = self.insts.len(),
                Role::Load(_) if halved.iter().any(|row| row.0 == f.nodes[inst].op) => {
                    self.places[inst] = Some(self.insts.len())
                }
                _ => {}
            }
            self.insts.push(Some(inst));
        }
        f.blocks[block].insts = ValueList::from_iter(self.insts.iter().flatten().copied(), &mut f.lists);
    }

    fn wait(&mut self, f: &Function, inst: Value) {
        let is_store = |inst: Value| access(f.nodes[inst].op).kind == AccessKind::Store;
        if is_store(inst) || self.waiting.first().and_then(|&place| self.insts[place]).is_some_and(is_store) {
            self.waiting.clear();
        } else if self.waiting.len() == WAITING {
            self.waiting.remove(0);
        }
        self.insts.push(None);
        self.waiting.push(self.insts.len());
    }

    /// Joins `second` with a waiting access: loads in the place of the first, and stores in that of the second.
    fn join_lds(&mut self, f: &mut Function, second: Value) -> bool {
        let Node { op, ty, imm, loc, .. } = f.nodes[second];
        let Some((_, doubles)) = PAIRED.iter().find(|row| row.0 == op) else { return false };
        let partner = |(index, &place): (usize, &usize)| {
            let first =
                self.insts[place].filter(|&first| f.nodes[first].op == op && f.args(first)[0] == f.args(second)[0])?;
            let offsets = [f.nodes[first].imm, imm].map(|imm| OFFSET.get(imm));
            let fits = |double: &&Op| {
                let stride = u64::from(access(**double).stride);
                offsets[0] != offsets[1]
                    && offsets.iter().all(|offset| offset % stride == 0 && offset / stride <= u8::MAX.into())
            };
            let double = *doubles.iter().find(fits)?;
            let [low, high] = offsets.map(|offset| offset / u64::from(access(double).stride));
            Some((index, first, double, OFFSET0.of(low) | OFFSET1.of(high)))
        };
        let Some((index, first, double, imm)) = self.waiting.iter().enumerate().rev().find_map(partner) else {
            return false;
        };
        let (place, address) = (self.waiting.remove(index), f.args(second)[0]);
        if ty == Type::VOID {
            let args = ValueList::from_slice(&[address, f.args(first)[1], f.args(second)[1]], &mut f.lists);
            (f.nodes[second], self.insts[place]) = (Node { op: double, ty, args, loc, imm }, None);
            return true;
        }
        let both = f.make(double, Type::vgprs(2 * ty.dwords()), &[address], imm, loc);
        make_part(f, first, both, 0);
        make_part(f, second, both, ty.dwords());
        self.insts[place - 1] = Some(both);
        true
    }

    /// Replaces a permute of two loads that nothing else uses by loads of the halves.
    fn join_halves(&mut self, f: &mut Function, permute: Value, halved: &[(Op, [Op; 2])]) -> Option<()> {
        let &[high, low, selector] = f.args(permute) else { return None };
        let (_, ops) = halved.iter().find(|row| row.0 == f.nodes[low].op && row.0 == f.nodes[high].op)?;
        let place = |load: Value| {
            self.places[load].filter(|&place| place >= self.movable_from && self.insts.get(place) == Some(&Some(load)))
        };
        let places = [place(low)?, place(high)?];
        if f.as_constant(selector) != Some(LOW_HALVES) || [low, high].iter().any(|&load| self.uses.count(f, load) != 1)
        {
            return None;
        }
        let mut register = f.make(Op::UNDEF, Type::vgprs(1), &[], 0, f.nodes[permute].loc);
        for ((load, op), place) in [low, high].into_iter().zip(*ops).zip(places) {
            f.nodes[load].op = op;
            f.nodes[load].args.push(std::mem::replace(&mut register, load), &mut f.lists);
            self.insts[place] = None;
            self.insts.push(Some(load));
        }
        make_part(f, permute, high, 0);
        Some(())
    }
}

fn access(op: Op) -> Access {
    op.info().and_then(|info| info.access).expect("it is an access")
}
