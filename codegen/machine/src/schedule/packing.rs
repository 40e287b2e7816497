//! Joins two f32 operations into a packed one, where they read the two halves of one register pair.
//!
//! Their results are then such a pair too, so packing spreads from wide loads down whatever treats their lanes alike.
//! The other operands must cost no move: halves of one pair, one value for both, or values that nothing else uses.

use cranelift_entity::SecondaryMap;
use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use wavelift_ir::{Function, Kind, Node, Op, Type, Value, ValueList, field::COUNT, field::FIRST};
use wavelift_isa::field::{NEG, NEG_HI, OP_SEL, OP_SEL_HI};

use super::edit::{Uses, make_part};
use super::role::Role;

/// Each operation, its packed form, and the sources that this negates.
const PACKED: [(Op, Op, u64); 4] = [
    (Op::V_ADD_F32, Op::V_PK_ADD_F32, 0),
    (Op::V_SUB_F32, Op::V_PK_ADD_F32, 0b10),
    (Op::V_MUL_F32, Op::V_PK_MUL_F32, 0),
    (Op::V_FMA_F32, Op::V_PK_FMA_F32, 0),
];
/// How far an operation may move to its partner.
const REACH: u32 = 256;

/// What two operands must have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    /// They lie in the pair that starts at this dword of a tuple.
    Pair(Value, u32),
    Same(Value),
    /// Nothing else uses either, so they can be made side by side.
    Free,
}

type Key = (Op, u64, [Source; 3]);

#[derive(Default)]
pub struct Packing {
    /// The block's instructions, each after the position at which it goes.
    insts: Vec<(u32, Value)>,
    /// Where each value is made. Positions count through the whole function.
    positions: SecondaryMap<Value, u32>,
    /// The operations that wait for a partner.
    waiting: HashMap<Key, SmallVec<[Value; 2]>, FxBuildHasher>,
    /// The latest user of each value. One that has a user cannot move down.
    users: SecondaryMap<Value, Option<Value>>,
    uses: Uses,
}

impl Packing {
    pub fn run(&mut self, f: &mut Function) {
        self.uses.clear();
        self.users.clear();
        self.positions.clear();
        let mut here = 0;
        for block in f.blocks.keys() {
            self.insts.clear();
            for index in 0..f.insts(block).len() {
                here += 1;
                self.visit(f, f.insts(block)[index], here);
            }
            // What has moved has left an entry behind.
            self.insts.retain(|&(position, inst)| self.positions[inst] == position);
            // The halves, which are older nodes than their pair, go after it.
            self.insts
                .sort_by_key(|&(position, inst)| (position, f.nodes[inst].op == Op::SPLIT && f.args(inst)[0] > inst));
            f.blocks[block].insts = ValueList::from_iter(self.insts.iter().map(|entry| entry.1), &mut f.lists);
        }
    }

    fn visit(&mut self, f: &mut Function, inst: Value, here: u32) {
        f.args(inst).iter().for_each(|&arg| self.users[arg] = Some(inst));
        self.put(inst, here);
        if Role::of(&f.nodes[inst]) == Role::Fixed {
            return self.waiting.clear();
        }
        let Some(key) = self.key(f, inst) else { return };
        let made = |&arg: &Value| self.positions[place(f, arg).map_or(arg, |(tuple, _)| tuple)];
        let ready = f.args(inst).iter().map(made).max().unwrap_or(0);
        // The pair goes in the place of the first if the second can, and else in that of the second.
        let position = |other: Value| {
            Some(self.positions[other]).filter(|&own| own > ready).or(self.users[other].is_none().then_some(here))
        };
        let waiting = self.waiting.entry(key).or_default();
        waiting.retain(|other| self.positions[*other] + REACH > here && f.nodes[*other].op != Op::SPLIT);
        match waiting
            .iter()
            .enumerate()
            .find_map(|(index, &other)| Some((index, lanes(f, other, inst)?, position(other)?)))
        {
            Some((index, lanes, position)) => {
                let first = waiting.remove(index);
                self.pack(f, key, lanes, position);
                // What uses the first now reads half of a pair, and so waits for another partner than it did.
                if let Some((user, key)) = self.users[first].and_then(|user| Some((user, self.key(f, user)?))) {
                    self.waiting.entry(key).or_default().push(user);
                }
            }
            None => waiting.push(inst),
        }
    }

    fn put(&mut self, inst: Value, position: u32) {
        if std::mem::replace(&mut self.positions[inst], position) != position {
            self.insts.push((position, inst));
        }
    }

    fn key(&mut self, f: &Function, inst: Value) -> Option<Key> {
        let Node { op, imm, .. } = f.nodes[inst];
        let row = PACKED.iter().find(|row| row.0 == op && imm & !NEG.mask() == 0)?;
        let mut sources = [Source::Free; 3];
        for ((source, &arg), operand) in sources.iter_mut().zip(f.args(inst)).zip(row.1.info()?.uses) {
            *source = match (place(f, arg), f.as_constant(arg)) {
                (Some((tuple, dword)), _) => Source::Pair(tuple, dword & !1),
                (_, Some(bits)) if !operand.is_inline(bits) => return None,
                _ if f.nodes[arg].ty.kind() == Kind::Vgpr && self.uses.count(f, arg) == 1 => Source::Free,
                _ => Source::Same(arg),
            };
        }
        Some((row.1, NEG.get(imm) ^ row.2, sources))
    }

    /// Adds the packed instruction, and makes the two operations its halves.
    fn pack(&mut self, f: &mut Function, (op, negated, sources): Key, lanes: [Value; 2], position: u32) {
        let (loc, mut imm) = (f.nodes[lanes[0]].loc, NEG.of(negated) | NEG_HI.of(negated));
        let mut append = |f: &mut Function, op, ty, args: &[Value], imm| {
            let value = f.make(op, ty, args, imm, loc);
            self.put(value, position);
            value
        };
        let mut args = SmallVec::<[Value; 3]>::new();
        for (index, source) in sources.into_iter().enumerate().take(f.args(lanes[0]).len()) {
            let operands = lanes.map(|lane| f.args(lane)[index]);
            let ty = f.nodes[operands[0]].ty;
            let (arg, halves) = match source {
                Source::Pair(tuple, first) => {
                    let halves = operands.map(|operand| place(f, operand).map_or(0, |(_, dword)| dword & 1));
                    (append(f, Op::SPLIT, ty.with_lanes(2), &[tuple], FIRST.of(first.into()) | COUNT.of(2)), halves)
                }
                Source::Same(value) if !ty.is_machine() => (value, [0, 0]),
                // Two pairs of one SGPR would each take the constant bus.
                Source::Same(_) if let Some(twin) = sources[..index].iter().position(|other| *other == source) => {
                    (args[twin], [0, 0])
                }
                Source::Same(value) => {
                    let unset = f.make(Op::UNDEF, ty, &[], 0, loc);
                    (append(f, Op::COLLECT, ty.with_lanes(2), &[value, unset], 0), [0, 0])
                }
                Source::Free => (append(f, Op::COLLECT, Type::vgprs(2), &operands, 0), [0, 1]),
            };
            imm |= OP_SEL.of(u64::from(halves[0]) << index) | OP_SEL_HI.of(u64::from(halves[1]) << index);
            args.push(arg);
        }
        let both = append(f, op, Type::vgprs(2), &args, imm);
        for (half, lane) in (0..).zip(lanes) {
            make_part(f, lane, both, half);
            self.put(lane, position);
        }
    }
}

/// The tuple that a dword is part of and its place there, if that lies within a whole pair.
fn place(f: &Function, mut value: Value) -> Option<(Value, u32)> {
    let mut dword = None;
    while f.nodes[value].op == Op::SPLIT {
        dword = Some(dword.unwrap_or(0) + FIRST.get(f.nodes[value].imm) as u32);
        value = f.args(value)[0];
    }
    Some((value, dword.filter(|dword| dword | 1 < f.nodes[value].ty.dwords())?))
}

/// Two operations of one key as the low and the high lane, if some operand has them read different halves.
fn lanes(f: &Function, a: Value, b: Value) -> Option<[Value; 2]> {
    let mut places = f.args(a).iter().zip(f.args(b)).rev().filter_map(|(&a, &b)| place(f, a).zip(place(f, b)));
    places.find(|(a, b)| a != b).map(|(own, other)| if own.1 < other.1 { [a, b] } else { [b, a] })
}
