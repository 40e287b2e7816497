//! Gives each access the address space that its pointer is known to be in, and removes casts between spaces.
//!
//! Flat, global and constant pointers have the same bits. A flat pointer that is known to be local or private is
//! *narrowed* to the 32 bits of that space, and *widened* again for each use that needs its flat bits.

use wavelift_ir::{AddressSpace, Function, Loc, Op, Result, Type, Value, field};

use crate::edit::{Editor, Place};
use crate::pointers::{Pointers, address_operand, is_comparison, is_pointer};

/// The null pointer of the local and private spaces, in which address 0 is valid.
const NARROW_NULL: u64 = u32::MAX as u64;

/// Leaves its edits in `editor`.
pub fn run(f: &mut Function, pointers: &Pointers, editor: &mut Editor) -> Result<()> {
    let mut pass = Pass { f, pointers, editor };
    pointers.places.iter().try_for_each(|&place| pass.visit(place))
}

struct Pass<'a> {
    f: &'a mut Function,
    pointers: &'a Pointers,
    editor: &'a mut Editor,
}

impl Pass<'_> {
    fn visit(&mut self, place: Place) -> Result<()> {
        let (inst, node) = (place.inst, self.f.nodes[place.inst]);
        let address = address_operand(node.op);
        if let Some(index) = address {
            let space = match self.space(self.f.args(inst)[index]) {
                AddressSpace::CONSTANT if node.op != Op::LOAD => AddressSpace::GLOBAL,
                space => space,
            };
            self.f.nodes[inst].imm = field::SPACE.set(node.imm, space.0.into());
        }
        match (node.op, self.narrowed(inst)) {
            (Op::SPACE_CAST, _) => return self.cast(place),
            (Op::JUMP | Op::BRIF, _) => self.edges(place),
            (_, Some(ty)) => self.narrow(place, ty),
            (op, None) if is_comparison(op) && self.compare_narrowed(inst) => {}
            (_, None) => {
                for index in (0..self.f.args(inst).len()).filter(|index| Some(*index) != address) {
                    let (args, arg) = (node.args, self.f.args(inst)[index]);
                    if self.narrowed(arg).is_some() {
                        args.as_mut_slice(&mut self.f.lists)[index] = self.widen(place, arg);
                    }
                }
            }
        }
        Ok(())
    }

    /// The flat bits of a pointer to LDS or the stack.
    fn widen(&mut self, place: Place, pointer: Value) -> Value {
        let (flat, space) = (Type::pointer(AddressSpace::FLAT), field::SPACE.of(self.space(pointer).0.into()));
        let aperture = self.editor.insert(self.f, place, Op::APERTURE, Type::I32, &[], space);
        let address = self.editor.insert(self.f, place, Op::CONCAT, flat, &[pointer, aperture], 0);
        let (null, zero) = (self.f.constant(Type::I32, NARROW_NULL), self.f.constant(flat, 0));
        let is_null = self.editor.insert(self.f, place, Op::EQ, Type::I1, &[pointer, null], 0);
        self.editor.insert(self.f, place, Op::SELECT, flat, &[is_null, zero, address], 0)
    }

    fn space(&self, pointer: Value) -> AddressSpace {
        self.pointers.origin(self.f, pointer).map_or(self.f.nodes[pointer].ty.space(), |origin| origin.space)
    }

    /// The type that `value` gets, if it is narrowed. It stays a flat pointer, of 32 bits, until pointers are erased.
    fn narrowed(&self, value: Value) -> Option<Type> {
        let ty = self.f.nodes[value].ty;
        let flat = is_pointer(self.f, value) && ty.space() == AddressSpace::FLAT;
        (flat && self.space(value).bits() == 32).then(|| ty.with_element_bits(32))
    }

    fn cast(&mut self, place: Place) -> Result<()> {
        let (inst, source) = (place.inst, self.f.args(place.inst)[0]);
        let (from, to) = (self.space(source), self.space(inst));
        let (ty, loc) = (self.narrowed(inst).unwrap_or(self.f.nodes[inst].ty), self.f.nodes[inst].loc);
        let value = if self.pointers.origin(self.f, source).is_none() {
            self.f.make(Op::UNDEF, ty, &[], 0, Loc::NONE)
        } else if from == to || has_flat_bits(from) && has_flat_bits(to) {
            source
        } else if ![from, to].into_iter().all(has_flat_address) {
            return Err(loc.error(format!("a cast from address space {} to {} is not supported", from.0, to.0)));
        } else {
            let flat = if has_flat_bits(from) { source } else { self.widen(place, source) };
            if has_flat_bits(to) { flat } else { self.cut(place, flat, ty) }
        };
        self.f.nodes[inst].ty = ty;
        self.editor.replace(inst, value);
        Ok(())
    }

    fn cut(&mut self, place: Place, flat: Value, ty: Type) -> Value {
        let (zero, null) = (self.f.constant(Type::I64, 0), self.f.constant(ty, NARROW_NULL));
        let is_null = self.editor.insert(self.f, place, Op::EQ, Type::I1, &[flat, zero], 0);
        let low = self.editor.insert(self.f, place, Op::TRUNC, ty, &[flat], 0);
        self.editor.insert(self.f, place, Op::SELECT, ty, &[is_null, null, low], 0)
    }

    fn edges(&mut self, place @ Place { block, .. }: Place) {
        for edge in 0..self.f.blocks[block].edges.len() {
            let edge = self.f.blocks[block].edges[edge];
            for index in 0..self.f.list(edge.args).len() {
                let (param, arg) = (self.f.params(edge.target)[index], self.f.list(edge.args)[index]);
                if let Some(ty) = self.narrowed(param) {
                    self.f.nodes[param].ty = ty;
                    edge.args.as_mut_slice(&mut self.f.lists)[index] = self.operand(arg, ty);
                } else if self.narrowed(arg).is_some() {
                    edge.args.as_mut_slice(&mut self.f.lists)[index] = self.widen(place, arg);
                }
            }
        }
    }

    /// Narrows an instruction that makes a pointer, of other pointers or of none.
    fn narrow(&mut self, place: Place, ty: Type) {
        let mut node = self.f.nodes[place.inst];
        for index in 0..self.f.list(node.args).len() {
            let arg = self.f.list(node.args)[index];
            node.args.as_mut_slice(&mut self.f.lists)[index] = if is_pointer(self.f, arg) {
                self.operand(arg, ty)
            } else if node.op == Op::PTRADD {
                self.editor.insert(self.f, place, Op::TRUNC, Type::I32.with_lanes(ty.lanes()), &[arg], 0)
            } else {
                arg
            };
        }
        if node.op == Op::PTRADD && !field::INBOUNDS.is_set(node.imm) {
            node.imm = 0;
        }
        self.f.nodes[place.inst] = wavelift_ir::Node { ty, ..node };
    }

    /// Keeps a comparison narrow if it is of two pointers into one space, or for equality with null.
    fn compare_narrowed(&mut self, inst: Value) -> bool {
        let node = self.f.nodes[inst];
        let &[a, b] = self.f.args(inst) else { unreachable!("a comparison has two operands") };
        let Some(ty) = self.narrowed(a).or(self.narrowed(b)) else { return true };
        let null = [a, b].iter().position(|&arg| self.f.as_constant(arg) == Some(0));
        if let Some(null) = null.filter(|_| matches!(node.op, Op::EQ | Op::NE)) {
            node.args.as_mut_slice(&mut self.f.lists)[null] = self.f.constant(ty, NARROW_NULL);
            return true;
        }
        self.space(a) == self.space(b)
    }

    /// An operand of a narrowed value, which is itself narrowed unless it is undefined.
    fn operand(&mut self, value: Value, ty: Type) -> Value {
        if self.narrowed(value).is_some() { value } else { self.f.make(Op::UNDEF, ty, &[], 0, Loc::NONE) }
    }
}

fn has_flat_address(space: AddressSpace) -> bool {
    has_flat_bits(space) || matches!(space, AddressSpace::LOCAL | AddressSpace::PRIVATE)
}

fn has_flat_bits(space: AddressSpace) -> bool {
    matches!(space, AddressSpace::FLAT | AddressSpace::GLOBAL | AddressSpace::CONSTANT)
}
