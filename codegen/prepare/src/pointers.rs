//! Finds what each pointer is based on and which address space it is in, and lists the instructions that matter to the
//! passes on memory.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{AddressSpace, Block, Function, Kind, Op, Traits, Value};

use crate::edit::Place;

#[derive(Default)]
pub struct Pointers {
    /// The instructions that make or use a pointer or have an effect, a block at a time, in reverse postorder.
    pub places: Vec<Place>,
    /// Whether any of them is an `alloca`.
    pub has_slots: bool,
    /// Whether any of them is an `atomic`.
    pub has_atomics: bool,
    /// Nothing is known of an undefined pointer, which may be taken to be any.
    origins: SecondaryMap<Value, Option<Origin>>,
    escaped: EntitySet<Value>,
}

/// Where a pointer points.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// Flat only if nothing better is known.
    pub space: AddressSpace,
    /// The argument, stack slot or global variable that it is always based on.
    pub base: Option<Value>,
    /// Its constant distance from the base.
    pub offset: Option<i64>,
}

impl Origin {
    fn somewhere_in(space: AddressSpace) -> Self {
        Self { space, base: None, offset: None }
    }

    fn meet(self, other: Self) -> Self {
        let space = match (self.space, other.space) {
            (a, b) if a == b => a,
            (AddressSpace::GLOBAL | AddressSpace::CONSTANT, AddressSpace::GLOBAL | AddressSpace::CONSTANT) => {
                AddressSpace::GLOBAL
            }
            _ => AddressSpace::FLAT,
        };
        Self { space, base: self.base.filter(|_| self.base == other.base), offset: None }
    }
}

impl Pointers {
    pub fn analyse(&mut self, f: &Function, cfg: &Cfg) {
        self.list_places(f, cfg);
        self.origins.clear();
        self.origins.resize(f.nodes.len());
        for &param in f.params(Block::ENTRY).iter().filter(|&&param| is_pointer(f, param)) {
            // The host has only global memory to hand to a kernel.
            let space = declared_space(f, param).unwrap_or(AddressSpace::GLOBAL);
            self.origins[param] = Some(Origin { space, base: Some(param), offset: Some(0) });
        }
        while self.propagate(f, cfg) {}
        self.find_escapes(f);
    }

    /// Where `value` points, if it is a pointer and not undefined.
    pub fn origin(&self, f: &Function, value: Value) -> Option<Origin> {
        let node = &f.nodes[value];
        if node.op == Op::CONST && is_pointer(f, value) {
            // A flat null is never followed, and has the bits of a global one.
            let guess = if node.imm == 0 { AddressSpace::GLOBAL } else { AddressSpace::FLAT };
            return Some(Origin::somewhere_in(declared_space(f, value).unwrap_or(guess)));
        }
        self.origins[value]
    }

    /// What `value` is always based on.
    pub fn base(&self, value: Value) -> Option<Value> {
        self.origins[value]?.base
    }

    /// Whether memory based on `base` may be reached by a pointer that is not known to be.
    pub fn escapes(&self, base: Value) -> bool {
        self.escaped.contains(base)
    }

    fn list_places(&mut self, f: &Function, cfg: &Cfg) {
        self.places.clear();
        (self.has_slots, self.has_atomics) = (false, false);
        for &block in cfg.reverse_postorder() {
            for &inst in f.insts(block) {
                let node = &f.nodes[inst];
                if node.ty.kind() == Kind::Pointer
                    || node.op.is(Traits::EFFECT)
                    || f.list(node.args).iter().any(|&arg| is_pointer(f, arg))
                {
                    self.places.push(Place { block, inst });
                    self.has_slots |= node.op == Op::ALLOCA;
                    self.has_atomics |= node.op == Op::ATOMIC;
                }
            }
        }
    }

    /// Sweeps the function once, and tells whether a parameter changed after it was read.
    fn propagate(&mut self, f: &Function, cfg: &Cfg) -> bool {
        let mut again = false;
        for &Place { block, inst } in &self.places {
            if is_pointer(f, inst) {
                self.origins[inst] = self.derive(f, inst);
            }
            for (target, param, arg) in pointer_arguments(f, Place { block, inst }) {
                let met = meet(self.origins[param], self.origin(f, arg));
                let goes_back = cfg.dominates(target, block);
                again |= std::mem::replace(&mut self.origins[param], met) != met && goes_back;
            }
        }
        again
    }

    fn derive(&self, f: &Function, inst: Value) -> Option<Origin> {
        let (node, args) = (&f.nodes[inst], f.args(inst));
        let own = |space| Some(Origin { space, base: Some(inst), offset: Some(0) });
        match node.op {
            Op::ALLOCA => own(AddressSpace::PRIVATE),
            Op::GLOBAL => own(node.ty.space()),
            Op::PTRADD => self.origin(f, args[0]).map(|origin| {
                let unused = 64u32.saturating_sub(f.nodes[args[1]].ty.bits());
                let step = f.as_constant(args[1]).map(|bits| (bits << unused) as i64 >> unused);
                Origin { offset: origin.offset.zip(step).and_then(|(offset, step)| offset.checked_add(step)), ..origin }
            }),
            Op::SPACE_CAST => self.origin(f, args[0]).map(|origin| {
                // Having passed through a constant pointer does not make memory constant.
                let began_constant = origin.base.is_some_and(|base| f.nodes[base].ty.space() == AddressSpace::CONSTANT);
                let is_global = origin.space == AddressSpace::CONSTANT && !began_constant;
                let inferred = if is_global { AddressSpace::GLOBAL } else { origin.space };
                Origin { space: declared_space(f, inst).unwrap_or(inferred), ..origin }
            }),
            Op::FREEZE | Op::ASSUME_ZEROS => self.origin(f, args[0]),
            Op::SELECT => meet(self.origin(f, args[1]), self.origin(f, args[2])),
            _ => Some(Origin::somewhere_in(node.ty.space())),
        }
    }

    fn find_escapes(&mut self, f: &Function) {
        self.escaped.clear();
        for &place in &self.places {
            let (inst, op) = (place.inst, f.nodes[place.inst].op);
            for (index, &arg) in f.args(inst).iter().enumerate() {
                let Some(base) = self.base(arg) else { continue };
                let followed = address_operand(op) == Some(index) || self.base(inst) == Some(base);
                // Comparing addresses reaches no memory, but a slot must have an address for it.
                if !(followed || is_comparison(op) && f.nodes[base].op != Op::ALLOCA) {
                    self.escaped.insert(base);
                }
            }
            for (_, param, arg) in pointer_arguments(f, place) {
                if let Some(base) = self.base(arg).filter(|&base| self.base(param) != Some(base)) {
                    self.escaped.insert(base);
                }
            }
        }
    }
}

/// The origin of a pointer that is one of two. Its offset is never taken as known.
fn meet(a: Option<Origin>, b: Option<Origin>) -> Option<Origin> {
    let first = a.or(b)?;
    Some(first.meet(b.unwrap_or(first)))
}

/// If `place` is a terminator: each pointer that its edges pass, after the block and the parameter that take it.
pub fn pointer_arguments(f: &Function, place: Place) -> impl Iterator<Item = (Block, Value, Value)> {
    let ends_block = matches!(f.nodes[place.inst].op, Op::JUMP | Op::BRIF);
    let edges = if ends_block { &f.blocks[place.block].edges[..] } else { &[] };
    edges.iter().flat_map(move |edge| {
        let pairs = f.params(edge.target).iter().zip(f.list(edge.args));
        pairs.filter(move |(param, _)| is_pointer(f, **param)).map(|(&param, &arg)| (edge.target, param, arg))
    })
}

/// Which operand is the address, if `op` is an access with a `:space`.
pub fn address_operand(op: Op) -> Option<usize> {
    match op {
        Op::LOAD | Op::ATOMIC | Op::CMPXCHG => Some(0),
        Op::STORE => Some(1),
        _ => None,
    }
}

/// Whether `op` compares addresses in a way that does not depend on where their space lies among the flat ones.
pub fn is_comparison(op: Op) -> bool {
    matches!(op, Op::EQ | Op::NE | Op::ULT | Op::ULE)
}

pub fn is_pointer(f: &Function, value: Value) -> bool {
    f.nodes[value].ty.kind() == Kind::Pointer
}

fn declared_space(f: &Function, pointer: Value) -> Option<AddressSpace> {
    Some(f.nodes[pointer].ty.space()).filter(|&space| space != AddressSpace::FLAT)
}
