//! Functions that are no kernels, and calls to them. Arguments and results are cut into the dwords of the calling
//! convention here, where their types and attributes are known.

use std::mem;

use wavelift_ir::{AddressSpace, Kind, Op, Type, Value, field};
use wavelift_isa::convention::{Convention, GRAPHICS_RESULT_VGPRS, RESULT_VGPRS, STACK_ALIGN};

use crate::aggregate::Leaves;
use crate::attributes::Promises;
use crate::cursor::Cursor;
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::stack::LIST;
use crate::token::Token;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

pub const STACK: Type = Type::pointer(AddressSpace::PRIVATE);
/// The most bytes of arguments on the stack.
const STACK_ARGUMENTS_LIMIT: u64 = 1 << 16;
pub const DWORD_ALIGN: u32 = 2;

/// How the function being read gives its result.
#[derive(Clone, Copy, Default)]
pub struct Returns {
    pub shape: Option<Shape>,
    pub extension: Option<Op>,
    /// Where a result goes that is too large for registers.
    pub address: Option<Value>,
    /// Where the arguments lie that a variadic function does not name.
    pub unnamed_arguments: Option<Value>,
}

/// An argument of a call.
pub struct Actual {
    pub shape: Shape,
    pub promises: Promises,
    pub leaves: Leaves,
}

impl Actual {
    fn plain(ty: Type, value: Value) -> Self {
        Self { shape: Shape::Value(ty), promises: Promises::default(), leaves: Leaves::from_slice(&[value]) }
    }
}

/// Where a dword of the arguments lies.
enum Place {
    Sgpr(u8),
    Vgpr(u8),
    Stack(u64),
}

/// Where a dword of the arguments goes while there is room.
#[derive(Clone, Copy, PartialEq)]
enum Wish {
    Sgpr,
    Vgpr,
    Stack,
}

/// Where a `byval` argument lies among those on the stack.
struct Copy {
    offset: u64,
    size: u64,
    align: u64,
}

/// How much of each kind of place the arguments so far have taken.
#[derive(Default)]
struct Places {
    convention: Convention,
    /// A bit for each SGPR.
    sgprs: u32,
    vgprs: u8,
    stack: u64,
}

/// The arguments of a call that go in registers.
#[derive(Default)]
struct Outgoing {
    places: Places,
    scalars: Leaves,
    vectors: Leaves,
}

impl<'a> Parser<'a> {
    /// Reads from the linkage of a function into its body.
    pub fn function_header(&mut self) -> Result<()> {
        // The linker may replace it by a function that does something else.
        self.f.attributes.never_inline = matches!(self.at.text(), "weak" | "linkonce");
        while self.eat_linkage() {}
        let result @ Promises { extension, convention, .. } = self.value_attributes()?;
        let shape = if self.at.eat_word("void") { None } else { Some(self.shape()?) };
        self.begin_function()?;
        self.f.attributes.is_callable = true;
        self.f.attributes.graphics_convention = convention == Convention::Graphics;
        let (mut places, mut is_first) = (Places { convention, ..Places::default() }, true);
        self.returns = Returns { shape, extension, ..Returns::default() };
        if self.is_returned_in_memory(shape, &result)? {
            let dword = self.receive(&mut places, Wish::Vgpr)?;
            self.returns.address = Some(self.slice(dword, STACK, 0));
        }
        while self.at.list_goes_on(mem::take(&mut is_first), b')')? {
            self.loc = self.at.loc();
            if self.eat_ellipsis() {
                let list = self.join(Shape::Value(LIST), |this| this.receive(&mut places, Wish::Vgpr))?;
                self.returns.unnamed_arguments = Some(list[0]);
                self.at.expect(b')')?;
                break;
            }
            let (shape, promises) = (self.shape()?, self.value_attributes()?);
            let leaves = match self.place_copy(&mut places, shape, &promises)? {
                Some(copy) => Leaves::from_slice(&[self.receive_copy(copy)?]),
                None => {
                    let wish = self.wish(convention, shape, &promises)?;
                    self.join(shape, |this| this.receive(&mut places, wish))?
                }
            };
            let (name, definition) = (self.local_name(), self.definition(shape, &leaves));
            self.define(name, definition, self.loc)?;
        }
        self.f.attributes.stack_argument_bytes = places.stack as u32;
        self.kernel_attributes()
    }

    fn eat_ellipsis(&mut self) -> bool {
        let is_next = self.at.text().starts_with('.');
        while self.at.text().starts_with('.') {
            self.at.advance();
        }
        is_next
    }

    /// How many parameters come before the `...` of a signature, if it has one.
    fn named_parameters(&mut self, signature: Cursor<'a>) -> Result<Option<usize>> {
        let (back, mut count, mut named) = (mem::replace(&mut self.at, signature), 0, None);
        if self.at.eat_mark(b'(') {
            while self.at.list_goes_on(count == 0, b')')? {
                if self.eat_ellipsis() {
                    named = Some(count)
                } else {
                    _ = self.shape()?
                }
                count += 1;
            }
        }
        self.at = back;
        Ok(named)
    }

    /// The address of a `byval` argument. One that asks for more alignment than the stack has is copied once more.
    fn receive_copy(&mut self, Copy { offset, size, align }: Copy) -> Result<Value> {
        let (passed, _) = self.on_stack(false, Op::LOAD, offset)?;
        if align <= STACK_ALIGN.into() {
            return Ok(passed);
        }
        let (slot, size) = (self.static_slot(size, align), self.f.constant(Type::I32, size));
        self.copy(Op::MEMMOVE, field::APART.mask(), [slot, passed, size], &[DWORD_ALIGN; 2]).map(|()| slot)
    }

    fn receive(&mut self, places: &mut Places, wish: Wish) -> Result<Value> {
        let (op, register) = match self.place_dword(places, wish)? {
            Place::Sgpr(sgpr) => (Op::SGPR_ARGUMENT, sgpr),
            Place::Vgpr(vgpr) => (Op::VGPR_ARGUMENT, vgpr),
            Place::Stack(offset) => {
                let (address, imm) = self.on_stack(false, Op::LOAD, offset)?;
                return Ok(self.emit(Op::LOAD, Type::I32, &[address], imm));
            }
        };
        Ok(self.emit(op, Type::I32, &[], field::REGISTER.of(register.into())))
    }

    /// Reads the rest of a `ret`.
    pub fn ret(&mut self) -> Result<()> {
        let mut dwords = Leaves::new();
        if let Returns { shape: Some(shape), extension, address, .. } = self.returns {
            let (_, leaves) = self.typed_leaves()?;
            if !leaves.iter().map(|leaf| self.type_of(*leaf)).eq(self.leaf_types(shape)?.iter().map(|leaf| leaf.1)) {
                return invalid(self.loc, "wrong types: this is not what the function returns");
            }
            match address {
                Some(address) => {
                    self.store_leaves(shape, &leaves, address, self.result_fields(Op::STORE, address, shape)?)?
                }
                None if self.f.attributes.shader.is_some() => dwords = self.shader_results(&leaves, extension)?,
                None => dwords = self.cut(&leaves, extension)?,
            }
        } else {
            self.at.expect_word("void")?;
        }
        self.emit(Op::RET, Type::VOID, &dwords, 0);
        Ok(())
    }

    /// Whether what is called next is a function, and neither an intrinsic nor assembly.
    pub fn at_function(&self) -> bool {
        if self.at.token == Token::Global { !self.at.name().starts_with("llvm.") } else { self.at.text() != "asm" }
    }

    /// Reads a call from its callee on. Its `signature`, if it has one, starts with the list of parameters.
    pub fn call_function(
        &mut self,
        shape: Option<Shape>,
        result: &Promises,
        signature: Cursor<'a>,
    ) -> Result<Definition> {
        let named = self.named_parameters(signature)?;
        let callee = self.value(Type::pointer(AddressSpace::FLAT))?;
        let (mut outgoing, mut arguments) = (Outgoing::default(), Vec::new());
        outgoing.places.convention = result.convention;
        let is_in_memory = self.is_returned_in_memory(shape, result)?;
        let slot = shape
            .filter(|_| is_in_memory)
            .map(|shape| (shape, self.aggregates.layout(shape)))
            .map(|(shape, layout)| (shape, self.static_slot(layout.size, layout.align)));
        if let Some((_, slot)) = slot {
            arguments.push(Actual::plain(STACK, slot));
        }
        self.at.expect(b'(')?;
        while self.at.list_goes_on(arguments.len() == slot.iter().len(), b')')? {
            let (shape, promises) = (self.shape()?, self.value_attributes()?);
            arguments.push(Actual { shape, promises, leaves: self.leaves(shape)? });
        }
        let is_kept = self.is_call_kept()?;
        self.call_attributes(false)?;
        if let Some(named) = named {
            let unnamed = arguments.split_off(arguments.len().min(named + slot.iter().len()));
            arguments.push(Actual::plain(LIST, self.pack_unnamed(&unnamed)?));
        }
        for Actual { shape, promises, leaves } in &arguments {
            self.send(&mut outgoing, *shape, promises, leaves)?;
        }

        let Outgoing { places, scalars, vectors } = outgoing;
        let count = if slot.is_some() { 0 } else { self.dword_count(shape)? };
        let ty = if count == 0 { Type::VOID } else { Type::I32.with_lanes(count) };
        let operands: Leaves = [callee].into_iter().chain(scalars).chain(vectors).collect();
        let result = self.emit(
            Op::CALL,
            ty,
            &operands,
            field::SCALARS.of(places.sgprs.into())
                | field::VECTORS.of(places.vgprs.into())
                | field::NOINLINE.of(is_kept.into())
                | field::GRAPHICS.of((places.convention == Convention::Graphics).into()),
        );
        let (Some(shape), mut lanes) = (shape, 0..) else { return Ok(Definition::Missing) };
        let leaves = match slot {
            Some((_, slot)) => self.load_leaves(shape, slot, self.result_fields(Op::LOAD, slot, shape)?)?,
            None => self.join(shape, |this| Ok(this.lane(result, lanes.next().unwrap_or_default())))?,
        };
        Ok(self.definition(shape, &leaves))
    }

    fn send(&mut self, outgoing: &mut Outgoing, shape: Shape, promises: &Promises, leaves: &[Value]) -> Result<()> {
        if let Some(Copy { offset, size, .. }) = self.place_copy(&mut outgoing.places, shape, promises)? {
            let ((copy, _), size) = (self.on_stack(true, Op::STORE, offset)?, self.f.constant(Type::I32, size));
            return self.copy(Op::MEMMOVE, 0, [copy, leaves[0], size], &[DWORD_ALIGN, promises.align]);
        }
        let wish = self.wish(outgoing.places.convention, shape, promises)?;
        for dword in self.cut(leaves, promises.extension)? {
            match self.place_dword(&mut outgoing.places, wish)? {
                Place::Sgpr(_) => outgoing.scalars.push(dword),
                Place::Vgpr(_) => outgoing.vectors.push(dword),
                Place::Stack(offset) => {
                    let (address, imm) = self.on_stack(true, Op::STORE, offset)?;
                    self.emit(Op::STORE, Type::VOID, &[dword, address], imm);
                }
            }
        }
        Ok(())
    }

    /// The graphics convention has no register for a bit.
    fn wish(&self, convention: Convention, shape: Shape, promises: &Promises) -> Result<Wish> {
        if convention == Convention::Graphics && self.leaf_types(shape)?.iter().any(|leaf| leaf.1 == Type::I1) {
            let is_alone = shape == Shape::Value(Type::I1);
            return if is_alone {
                Ok(Wish::Stack)
            } else {
                unsupported(self.loc, "an aggregate with an i1 under `amdgpu_gfx`")
            };
        }
        Ok(if promises.in_sgprs { Wish::Sgpr } else { Wish::Vgpr })
    }

    fn place_dword(&self, places: &mut Places, wish: Wish) -> Result<Place> {
        let convention = places.convention;
        if wish == Wish::Sgpr
            && let Some(sgpr) = convention.inreg_sgprs(self.target.as_ref()).nth(places.sgprs.count_ones() as usize)
        {
            places.sgprs |= 1 << sgpr;
            return Ok(Place::Sgpr(sgpr));
        }
        if places.vgprs == convention.argument_vgprs() || convention == Convention::Graphics && wish != Wish::Vgpr {
            return self.place_bytes(places, 4, 4).map(Place::Stack);
        }
        places.vgprs += 1;
        Ok(Place::Vgpr(places.vgprs - 1))
    }

    /// The place of the copy, if the argument is `byval`.
    fn place_copy(&self, places: &mut Places, shape: Shape, promises: &Promises) -> Result<Option<Copy>> {
        let Some(layout) = promises.by_value.map(|pointee| self.aggregates.layout(pointee)) else { return Ok(None) };
        let align = if promises.has_align { 1 << promises.align } else { layout.align };
        if shape != Shape::Value(STACK) {
            return unsupported(self.loc, "a `byval` argument outside `addrspace(5)`");
        }
        self.check_slot(layout.size, align)?;
        let offset = self.place_bytes(places, layout.size.max(4).next_multiple_of(4), align.max(4))?;
        Ok(Some(Copy { offset, size: layout.size, align }))
    }

    fn place_bytes(&self, places: &mut Places, size: u64, align: u64) -> Result<u64> {
        let offset = places.stack.next_multiple_of(align);
        places.stack = offset + size;
        if places.stack > STACK_ARGUMENTS_LIMIT {
            invalid(self.loc, "the arguments are over the limit of 64 KiB")
        } else {
            Ok(offset)
        }
    }

    /// The address of an argument on the stack, of the next call or of this function, and the fields to access it.
    fn on_stack(&mut self, is_outgoing: bool, op: Op, offset: u64) -> Result<(Value, u64)> {
        let base = self.emit(Op::STACK_POINTER, STACK, &[], field::TOP.of(is_outgoing.into()));
        let imm = self.place_fields(op, base, DWORD_ALIGN)?;
        Ok(self.access_at(base, offset, imm))
    }

    fn is_returned_in_memory(&self, shape: Option<Shape>, result: &Promises) -> Result<bool> {
        let dwords = self.dword_count(shape)?;
        let is_large = dwords > RESULT_VGPRS.into();
        if result.convention == Convention::Graphics
            && (result.in_sgprs || is_large && dwords <= GRAPHICS_RESULT_VGPRS.into())
        {
            return unsupported(self.at.loc(), "under `amdgpu_gfx`, a result that is `inreg` or of 33 to 136 dwords");
        }
        Ok(is_large)
    }

    fn result_fields(&self, op: Op, address: Value, shape: Shape) -> Result<u64> {
        self.place_fields(op, address, self.aggregates.layout(shape).align.ilog2().min(DWORD_ALIGN))
    }

    pub fn dword_count(&self, shape: Option<Shape>) -> Result<u32> {
        let leaves = shape.map_or(Ok(Leaves::new()), |shape| self.leaf_types(shape))?;
        leaves.iter().map(|&(_, ty)| Ok(ty.bits() / self.unit(ty)?.bits() * self.unit(ty)?.dwords())).sum()
    }

    /// The integer that each part of a leaf is, which starts a dword of its own. Elements of 16 bits stay packed.
    fn unit(&self, ty: Type) -> Result<Type> {
        match ty.element_bits() {
            bits if (if bits < 32 { ty.bits() } else { bits }) > Type::LIMIT - 31 => {
                invalid(self.loc, format!("in whole dwords, {ty} is over the limit of {} bits", Type::LIMIT))
            }
            16 => Ok(Type::int(ty.bits())),
            bits => Ok(Type::int(bits)),
        }
    }

    /// The dwords that carry `leaves`.
    pub fn cut(&mut self, leaves: &[Value], extension: Option<Op>) -> Result<Leaves> {
        let mut dwords = Leaves::new();
        for &leaf in leaves {
            let ty = self.type_of(leaf);
            let (unit, first) = (self.unit(ty)?, dwords.len());
            // Lanes that share a dword must not poison each other.
            let is_packed = ty.lanes() > 1 && ty.element_bits() == 16;
            let leaf = if is_packed { self.emit(Op::FREEZE, ty, &[leaf], 0) } else { leaf };
            let extension = extension.filter(|_| ty.kind() == Kind::Int && !is_packed);
            for at in (0..ty.bits()).step_by(unit.bits() as usize) {
                let part = self.slice(leaf, unit, at);
                let whole = self.resize(
                    part,
                    32 * unit.dwords(),
                    extension.unwrap_or(if unit == Type::I1 { Op::ZEXT } else { Op::ANYEXT }),
                );
                dwords.extend((0..unit.dwords()).map(|dword| self.slice(whole, Type::I32, 32 * dword)));
            }
            let passed = Leaves::from_slice(&dwords[first..]);
            for (place, dword) in (first..).zip(passing_order(ty, passed.len())) {
                dwords[place] = passed[dword];
            }
        }
        Ok(dwords)
    }

    /// The leaves of a `shape` whose dwords `next` gives.
    pub fn join(&mut self, shape: Shape, mut next: impl FnMut(&mut Self) -> Result<Value>) -> Result<Leaves> {
        let mut leaves = Leaves::new();
        for (_, ty) in self.leaf_types(shape)? {
            let (unit, mut parts) = (self.unit(ty)?, Leaves::new());
            let count = (ty.bits() / unit.bits() * unit.dwords()) as usize;
            let passed: Leaves = (0..count).map(|_| next(self)).collect::<Result<_>>()?;
            let mut in_order = passed.clone();
            passing_order(ty, count).zip(passed).for_each(|(dword, value)| in_order[dword] = value);
            for dwords in in_order.chunks(unit.dwords() as usize) {
                let whole = self.concat(Type::int(32 * unit.dwords()), dwords);
                let part = self.resize(whole, unit.bits(), Op::ZEXT);
                parts.push(self.slice(part, if unit.bits() == ty.bits() { ty } else { ty.element() }, 0));
            }
            leaves.push(self.concat(ty, &parts));
        }
        Ok(leaves)
    }

    /// Reads a name and the parenthesis that follows it, and opens the entry block.
    pub fn begin_function(&mut self) -> Result<()> {
        if self.at.token != Token::Global || self.at.name().is_empty() {
            return self.at.expected("the function's name");
        }
        (self.f.loc, self.loc, self.f.name) = (self.at.loc(), self.at.loc(), self.at.symbol()?);
        self.at.advance();
        self.block = self.f.add_block();
        self.at.expect(b'(')
    }
}

/// The numbers of the `count` dwords of a leaf, in the order in which they are passed. Fat pointers go as all their
/// resources, and then all their offsets.
fn passing_order(ty: Type, count: usize) -> impl Iterator<Item = usize> {
    let each = if ty.element() == Type::pointer(AddressSpace::FAT) { ty.element().dwords() as usize } else { 1 };
    (0..count).filter(move |dword| dword % each != 0).chain((0..count).step_by(each))
}
