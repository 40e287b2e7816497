//! Values of array and struct types. Each is a list of its *leaves*: the scalars and vectors in it, in memory order.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use wavelift_ir::{Op, Type, Value, ValueList, field};

use crate::cursor::COMMA;
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::token::Token;
use crate::types::{Parts, Shape};
use crate::{Result, invalid};

/// The most leaves in a value.
const LEAVES_LIMIT: u64 = 1 << 12;

/// Something for each leaf of a value. A scalar or a vector is its own one leaf.
pub type Leaves<T = Value> = SmallVec<[T; 8]>;

impl Parser<'_> {
    /// The offset in bytes and the type of each leaf of `shape`.
    pub fn leaf_types(&self, shape: Shape) -> Result<Leaves<(u64, Type)>> {
        if let Shape::Value(ty) = shape {
            return Ok(Leaves::from_slice(&[(0, ty)]));
        }
        if self.aggregates.layout(shape).leaves > LEAVES_LIMIT {
            return invalid(self.loc, format!("the value is over the limit of {LEAVES_LIMIT} scalars and vectors"));
        }
        let (mut leaves, mut stack): (_, Leaves<_>) = (Leaves::new(), smallvec![(0, shape)]);
        while let Some((start, shape)) = stack.pop() {
            match shape {
                Shape::Value(ty) => leaves.push((start, ty)),
                _ if self.aggregates.layout(shape).leaves == 0 => {}
                _ => {
                    let first = stack.len();
                    let members = (0..).map_while(|index| self.aggregates.member(shape, index));
                    stack.extend(members.map(|(offset, member)| (start + offset, member)));
                    stack[first..].reverse();
                }
            }
        }
        Ok(leaves)
    }

    /// Reads a value of any type.
    pub fn leaves(&mut self, shape: Shape) -> Result<Leaves> {
        match (shape, self.at.token) {
            (Shape::Value(ty), _) => Ok(smallvec![self.value(ty)?]),
            (_, Token::Named | Token::Numbered(_)) => self.named_leaves(shape),
            _ => self.constant_leaves(shape),
        }
    }

    /// Reads any type and a value.
    pub fn typed_leaves(&mut self) -> Result<(Shape, Leaves)> {
        let shape = self.shape()?;
        Ok((shape, self.leaves(shape)?))
    }

    /// The result of an instruction whose value has these leaves.
    pub fn definition(&mut self, shape: Shape, leaves: &[Value]) -> Definition {
        match shape {
            Shape::Value(_) => Definition::Value(leaves[0]),
            Shape::Aggregate(_) => self.aggregate(leaves),
        }
    }

    pub fn aggregate(&mut self, leaves: &[Value]) -> Definition {
        self.locals.aggregates.push(ValueList::from_slice(leaves, &mut self.f.lists));
        Definition::Aggregate(self.locals.aggregates.len() as u32 - 1)
    }

    /// Reads a constant of any type.
    pub fn constant_leaves(&mut self, shape: Shape) -> Result<Leaves> {
        if let Shape::Value(ty) = shape {
            return Ok(smallvec![self.constant(ty)?]);
        }
        let (start, types) = (self.at, self.leaf_types(shape)?);
        let mut leaves = Leaves::new();
        if matches!(start.bytes(), b"poison" | b"undef" | b"zeroinitializer") {
            for &(_, ty) in &types {
                self.at = start;
                leaves.push(self.constant(ty)?);
            }
            self.at = start;
            self.at.advance();
        } else if self.at.eat_word("c") {
            let bytes = wavelift_ir::unescape_bytes(self.at.string()?);
            leaves.extend(bytes.into_iter().map(|byte| self.f.constant(Type::I8, byte.into())));
        } else {
            self.nested(|this| this.listed_constants(&mut leaves))?;
        }
        if leaves.iter().map(|leaf| self.type_of(*leaf)).eq(types.iter().map(|(_, ty)| *ty)) {
            Ok(leaves)
        } else {
            invalid(start.loc(), "the constant does not have its aggregate's type")
        }
    }

    fn listed_constants(&mut self, leaves: &mut Leaves) -> Result<()> {
        let packed = self.at.eat_mark(b'<');
        let close = if self.at.eat_mark(b'[') { b']' } else { self.at.expect(b'{').map(|()| b'}')? };
        let mut is_first = true;
        while leaves.len() as u64 <= LEAVES_LIMIT && self.at.list_goes_on(std::mem::take(&mut is_first), close)? {
            let member = self.shape()?;
            leaves.extend(self.constant_leaves(member)?);
        }
        if packed { self.at.expect(b'>') } else { Ok(()) }
    }

    pub fn extract_value(&mut self) -> Result<Definition> {
        let (shape, leaves) = self.typed_leaves()?;
        let (member, range) = self.member_path(shape)?;
        Ok(self.definition(member, &leaves[range]))
    }

    pub fn insert_value(&mut self) -> Result<Definition> {
        let (shape, mut leaves) = self.typed_leaves()?;
        self.at.expect(b',')?;
        let ((_, new), (_, range)) = (self.typed_leaves()?, self.member_path(shape)?);
        self.expect_alike(&leaves[range.clone()], &new)?;
        leaves[range].copy_from_slice(&new);
        Ok(self.aggregate(&leaves))
    }

    /// Reads indices into `shape`, and gives the member that they reach and which leaves are its.
    fn member_path(&mut self, mut shape: Shape) -> Result<(Shape, Range<usize>)> {
        let mut first = 0;
        self.at.expect(b',')?;
        loop {
            let (loc, index) = (self.at.loc(), self.at.integer()?);
            let (Shape::Aggregate(aggregate), Some((_, member))) = (shape, self.aggregates.member(shape, index)) else {
                return invalid(loc, "the type has no such member");
            };
            let leaves = |shape| self.aggregates.layout(shape).leaves as usize;
            first += match &self.aggregates.layouts[aggregate as usize].1 {
                Parts::Elements(..) => index as usize * leaves(member),
                Parts::Members(all) => {
                    self.aggregates.members[all.start..][..index as usize].iter().map(|(_, shape)| leaves(*shape)).sum()
                }
            };
            shape = member;
            if !self.at.eat(COMMA) || self.at.token == Token::Metadata {
                return Ok((shape, first..first + leaves(shape)));
            }
        }
    }

    fn expect_alike(&self, a: &[Value], b: &[Value]) -> Result<()> {
        let type_of = |value: &Value| self.type_of(*value);
        if a.iter().map(type_of).eq(b.iter().map(type_of)) {
            Ok(())
        } else {
            invalid(self.loc, "wrong types: the operands do not agree")
        }
    }

    /// Reads the rest of a `select` between aggregates.
    pub fn select_aggregate(&mut self, condition: Value, shape: Shape) -> Result<Definition> {
        let mut leaves = self.leaves(shape)?;
        self.at.expect(b',')?;
        let (_, others) = self.typed_leaves()?;
        self.expect_alike(&leaves, &others)?;
        for (leaf, other) in leaves.iter_mut().zip(others) {
            *leaf = self.emit_checked(Op::SELECT, self.type_of(other), &[condition, *leaf, other], 0)?;
        }
        Ok(self.aggregate(&leaves))
    }

    pub fn freeze_aggregate(&mut self, shape: Shape) -> Result<Definition> {
        let mut leaves = self.leaves(shape)?;
        leaves.iter_mut().for_each(|leaf| *leaf = self.emit(Op::FREEZE, self.type_of(*leaf), &[*leaf], 0));
        Ok(self.aggregate(&leaves))
    }

    /// Loads each leaf of the `shape` at `address`. `imm` is that of an access to the whole.
    pub fn load_leaves(&mut self, shape: Shape, address: Value, imm: u64) -> Result<Leaves> {
        let types = self.leaf_types(shape)?;
        let load = |(offset, ty)| {
            let (address, imm) = self.access_at(address, offset, imm);
            self.emit_checked(Op::LOAD, ty, &[address], imm)
        };
        types.into_iter().map(load).collect()
    }

    pub fn store_leaves(&mut self, shape: Shape, leaves: &[Value], address: Value, imm: u64) -> Result<()> {
        for (&leaf, (offset, _)) in leaves.iter().zip(self.leaf_types(shape)?) {
            let (address, imm) = self.access_at(address, offset, imm);
            self.emit_checked(Op::STORE, Type::VOID, &[leaf, address], imm)?;
        }
        Ok(())
    }

    /// The address and the immediate word for a part of an access.
    pub fn access_at(&mut self, address: Value, offset: u64, imm: u64) -> (Value, u64) {
        if offset == 0 {
            return (address, imm);
        }
        let (ty, align) = (self.type_of(address), field::ALIGN.get(imm).min(offset.trailing_zeros().into()));
        let offset = self.f.constant(Type::int(ty.space().offset_bits()), offset);
        let within = field::NUW.mask() | field::INBOUNDS.mask();
        (self.emit(Op::PTRADD, ty, &[address, offset], within), field::ALIGN.set(imm, align))
    }
}
