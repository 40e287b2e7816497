//! Promotes stack slots to SSA values.
//!
//! A slot qualifies if its address is only used for plain loads and stores at constant offsets within it. It is cut
//! wherever an access starts or ends, and each piece becomes a variable.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavelift_ir::ssa::Variable;
use wavelift_ir::{Function, Loc, Op, Type, Value, field};

use crate::edit::{Editor, Place};
use crate::pointers::{Pointers, address_operand, is_pointer, pointer_arguments};

#[derive(Default)]
pub struct Promoter {
    kept: EntitySet<Value>,
    accesses: Vec<Access>,
    first_accesses: SecondaryMap<Value, Option<Access>>,
    /// Each slot, paired with each offset at which it is cut, in order.
    cuts: Vec<(Value, u32)>,
    /// The piece that starts at each cut, once it is used.
    pieces: Vec<Option<(Variable, Type)>>,
}

#[derive(Clone, Copy)]
struct Access {
    place: Place,
    slot: Value,
    offset: u32,
    ty: Type,
}

impl Promoter {
    /// Tells whether it promoted any slot.
    pub fn run(&mut self, f: &mut Function, pointers: &Pointers, editor: &mut Editor) -> bool {
        if !pointers.has_slots {
            return false;
        }
        self.find_accesses(f, pointers);
        let mut promoted = false;
        for &Place { inst, .. } in &pointers.places {
            if slot_of(f, pointers, inst).is_some_and(|slot| !self.kept.contains(slot)) {
                let poison = f.make(Op::POISON, f.nodes[inst].ty, &[], 0, Loc::NONE);
                editor.replace(inst, poison);
                promoted = true;
            }
        }
        self.cut();
        for index in 0..self.accesses.len() {
            let access = self.accesses[index];
            if f.nodes[access.place.inst].op == Op::LOAD {
                self.load(f, access, editor);
            } else {
                self.store(f, access, editor);
            }
        }
        editor.commit(f);
        promoted
    }

    fn find_accesses(&mut self, f: &Function, pointers: &Pointers) {
        self.kept.clear();
        self.accesses.clear();
        self.first_accesses.clear();
        for &place in &pointers.places {
            let op = f.nodes[place.inst].op;
            if op == Op::ALLOCA && pointers.escapes(place.inst) {
                self.kept.insert(place.inst);
            }
            self.kept.extend(pointer_arguments(f, place).filter_map(|(_, _, arg)| slot_of(f, pointers, arg)));
            let Some(address) = address_operand(op).map(|index| f.args(place.inst)[index]) else { continue };
            let Some(slot) = slot_of(f, pointers, address) else { continue };
            let access = Access::new(f, place, slot, pointers.origin(f, address).and_then(|origin| origin.offset));
            match access.filter(|&access| self.first_accesses[slot].get_or_insert(access).mixes_with(access)) {
                Some(access) => self.accesses.push(access),
                None => _ = self.kept.insert(slot),
            }
        }
        self.accesses.retain(|access| !self.kept.contains(access.slot));
    }

    fn cut(&mut self) {
        self.cuts.clear();
        for access in &self.accesses {
            self.cuts.extend([(access.slot, access.offset), (access.slot, access.offset + access.ty.bytes())]);
        }
        self.cuts.sort_unstable();
        self.cuts.dedup();
        self.pieces.clear();
        self.pieces.resize(self.cuts.len(), None);
    }

    fn load(&mut self, f: &mut Function, access: Access, editor: &mut Editor) {
        let (place, cuts) = (access.place, self.cuts_of(access));
        let mut parts = smallvec::SmallVec::<[Value; 16]>::new();
        for cut in cuts.clone() {
            let (variable, _) = self.piece(cut, access, editor);
            parts.push(editor.ssa.read(f, variable, place.block));
        }
        let value = if let [whole] = parts[..] {
            part_of(f, place, whole, 0, access.ty, editor)
        } else if parts.iter().all(|&part| f.nodes[part].ty.bits() * parts.len() as u32 == access.ty.bits()) {
            editor.insert(f, place, Op::CONCAT, access.ty, &parts, 0)
        } else {
            let mut value = f.make(Op::UNDEF, access.ty, &[], 0, Loc::NONE);
            for (cut, part) in cuts.zip(parts) {
                let at = field::AT.of(self.bit_offset(cut, access));
                value = editor.insert(f, place, Op::INSERT, access.ty, &[value, part], at);
            }
            value
        };
        editor.replace(place.inst, value);
    }

    fn store(&mut self, f: &mut Function, access: Access, editor: &mut Editor) {
        let place = access.place;
        let value = f.args(place.inst)[0];
        for cut in self.cuts_of(access) {
            let (variable, ty) = self.piece(cut, access, editor);
            let part = part_of(f, place, value, self.bit_offset(cut, access), ty, editor);
            editor.ssa.write(variable, place.block, part);
        }
        // Nothing uses a store, so any replacement removes it.
        editor.replace(place.inst, value);
    }

    /// The cuts at which the pieces of an access start.
    fn cuts_of(&self, access: Access) -> std::ops::Range<usize> {
        let find = |offset| self.cuts.partition_point(|&cut| cut < (access.slot, offset));
        find(access.offset)..find(access.offset + access.ty.bytes())
    }

    fn bit_offset(&self, cut: usize, access: Access) -> u64 {
        u64::from(self.cuts[cut].1 - access.offset) * 8
    }

    /// The piece that starts at `cut`. It has the elements of its first access, if they fit.
    fn piece(&mut self, cut: usize, access: Access, editor: &mut Editor) -> (Variable, Type) {
        let bytes = self.cuts[cut + 1].1 - self.cuts[cut].1;
        *self.pieces[cut].get_or_insert_with(|| {
            let element = access.ty.element();
            let ty = match bytes {
                _ if bytes == access.ty.bytes() => access.ty,
                _ if fills_bytes(element) && bytes.is_multiple_of(element.bytes()) => {
                    element.with_lanes(bytes / element.bytes())
                }
                ..=8 => Type::int(bytes * 8),
                _ => Type::I8.with_lanes(bytes),
            };
            (editor.ssa.variable(ty), ty)
        })
    }
}

impl Access {
    /// The access at `place`, if it lets its slot be promoted.
    fn new(f: &Function, place: Place, slot: Value, offset: Option<i64>) -> Option<Self> {
        let node = &f.nodes[place.inst];
        let ty = if node.op == Op::STORE { f.nodes[f.args(place.inst)[0]].ty } else { node.ty };
        let offset = u32::try_from(offset?).ok()?;
        let plain = matches!(node.op, Op::LOAD | Op::STORE) && !field::VOLATILE.is_set(node.imm);
        let inside = u64::from(offset) + u64::from(ty.bytes()) <= field::SIZE.get(f.nodes[slot].imm);
        (plain && inside && ty.bytes() <= Type::LIMIT).then_some(Self { place, slot, offset, ty })
    }

    /// A type that does not fill its bytes, such as i1, cannot be cut, so it must be all that its slot holds.
    fn mixes_with(self, other: Self) -> bool {
        fills_bytes(self.ty) && fills_bytes(other.ty) || (self.offset, self.ty) == (other.offset, other.ty)
    }
}

fn slot_of(f: &Function, pointers: &Pointers, value: Value) -> Option<Value> {
    pointers.base(value).filter(|&base| is_pointer(f, value) && f.nodes[base].op == Op::ALLOCA)
}

fn fills_bytes(ty: Type) -> bool {
    ty.bits().is_multiple_of(8)
}

fn part_of(f: &mut Function, place: Place, value: Value, at: u64, ty: Type, editor: &mut Editor) -> Value {
    if f.nodes[value].ty == ty { value } else { editor.insert(f, place, Op::SLICE, ty, &[value], field::AT.of(at)) }
}
