//! LLVM's types and their layout in memory.

use std::ops::Range;

use smallvec::SmallVec;
use wavelift_ir::{AddressSpace, Loc, Type};

use crate::kernel::Parser;
use crate::token::Token;
use crate::{Result, invalid, unsupported};

/// The most bytes in one array or struct.
const AGGREGATE_BYTES_LIMIT: u64 = 1 << 48;

/// What a type is made of. An aggregate is an index into [`Aggregates::layouts`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Value(Type),
    Aggregate(u32),
}

/// A type's size in an array, and its alignment, in bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
    /// How many scalars and vectors it holds.
    pub leaves: u64,
}

/// The text of a vector type after its `<`.
#[derive(Clone, Copy, Default)]
pub struct Spelling {
    text: u128,
    mask: u128,
    length: usize,
    ty: Type,
}

/// What an aggregate holds.
#[derive(Clone)]
pub enum Parts {
    /// An element, and how many there are.
    Elements(Shape, u64),
    /// A range of [`Aggregates::members`].
    Members(Range<usize>),
}

/// The arrays and structs of a module.
#[derive(Default)]
pub struct Aggregates {
    pub layouts: Vec<(Layout, Parts)>,
    /// The members of all structs, each with its offset.
    pub members: Vec<(u64, Shape)>,
}

impl Aggregates {
    #[inline]
    pub fn layout(&self, shape: Shape) -> Layout {
        match shape {
            Shape::Value(ty) => Layout { size: ty.stride().into(), align: ty.alignment().into(), leaves: 1 },
            Shape::Aggregate(index) => self.layouts[index as usize].0,
        }
    }

    /// The offset and the type of a struct's member or an array's element.
    pub fn member(&self, shape: Shape, index: u64) -> Option<(u64, Shape)> {
        let Shape::Aggregate(aggregate) = shape else { return None };
        match &self.layouts[aggregate as usize].1 {
            Parts::Elements(element, count) => (index < *count).then(|| (index * self.layout(*element).size, *element)),
            Parts::Members(members) => self.members[members.clone()].get(index as usize).copied(),
        }
    }

    fn add(&mut self, layout: Layout, parts: Parts, loc: Loc) -> Result<Shape> {
        if layout.size > AGGREGATE_BYTES_LIMIT {
            return invalid(loc, "the type is over the limit of 2^48 bytes");
        }
        self.layouts.push((layout, parts));
        Ok(Shape::Aggregate(self.layouts.len() as u32 - 1))
    }
}

impl Parser<'_> {
    /// Reads the type of a value.
    #[inline]
    pub fn ty(&mut self) -> Result<Type> {
        let loc = self.at.loc();
        match self.shape()? {
            Shape::Value(ty) => Ok(ty),
            Shape::Aggregate(_) => invalid(loc, "wrong types: an array or a struct cannot stand here"),
        }
    }

    /// Reads any type that has a size.
    #[inline]
    pub fn shape(&mut self) -> Result<Shape> {
        let shape = match self.at.token {
            Token::Scalar(ty) => {
                self.at.advance();
                Shape::Value(ty)
            }
            _ => self.compound_shape()?,
        };
        if self.at_star() { self.typed_pointer().map(Shape::Value) } else { Ok(shape) }
    }

    #[inline(never)]
    fn compound_shape(&mut self) -> Result<Shape> {
        let token = self.at.token;
        match token {
            Token::Ptr => self.pointer_type().map(Shape::Value),
            Token::Mark(b'<') if let Some(ty) = self.recent_vector_type() => Ok(Shape::Value(ty)),
            Token::Mark(b'<') if !self.at.rest().trim_ascii_start().starts_with(b"{") => {
                self.nested(Self::vector_type).map(Shape::Value)
            }
            Token::Mark(b'<' | b'{') => self.nested(Self::struct_type),
            Token::Mark(b'[') => self.nested(Self::array_type),
            Token::Named | Token::Numbered(_) => self.nested(Self::named_type),
            _ => self.odd_integer_type().map(Shape::Value),
        }
    }

    #[inline]
    fn pointer_type(&mut self) -> Result<Type> {
        const OPENING: &[u8] = b" addrspace(";
        if let Some(&[digit @ b'0'..=b'9', b')', ..]) = self.at.rest().strip_prefix(OPENING) {
            self.at.skip(OPENING.len() + "0)".len());
            return Ok(Type::pointer(AddressSpace(digit - b'0')));
        }
        self.at.advance();
        Ok(Type::pointer(self.address_space()?.unwrap_or(AddressSpace::FLAT)))
    }

    /// Takes a vector type that is spelt as one of the latest was. It would be five tokens.
    #[inline]
    fn recent_vector_type(&mut self) -> Option<Type> {
        let ahead = u128::from_le_bytes(*self.at.rest().first_chunk()?);
        let spelt = *self.vector_types.iter().find(|spelt| spelt.length > 0 && ahead & spelt.mask == spelt.text)?;
        self.at.skip(spelt.length);
        Some(spelt.ty)
    }

    #[inline]
    fn at_star(&self) -> bool {
        matches!(self.at.token, Token::Mark(b'*') | Token::AddrSpace)
    }

    /// Reads the stars of `float addrspace(3)*`, as LLVM wrote pointers before version 15.
    fn typed_pointer(&mut self) -> Result<Type> {
        loop {
            let space = self.address_space()?.unwrap_or(AddressSpace::FLAT);
            self.at.expect(b'*')?;
            if !self.at_star() {
                return Ok(Type::pointer(space));
            }
        }
    }

    /// Reads `addrspace(N)`, if it is next.
    #[inline]
    pub fn address_space(&mut self) -> Result<Option<AddressSpace>> {
        if self.at.token != Token::AddrSpace {
            return Ok(None);
        }
        self.at.advance();
        self.at.expect(b'(')?;
        let (loc, number) = (self.at.loc(), self.at.integer()?);
        self.at.expect(b')').and_then(|()| known_space(number, loc))
    }

    #[inline(never)]
    fn odd_integer_type(&mut self) -> Result<Type> {
        let (loc, word) = (self.at.loc(), self.at.text());
        match word.strip_prefix('i').and_then(|digits| digits.parse::<u64>().ok()) {
            Some(bits @ 1..) if bits <= Type::LIMIT.into() => {
                self.at.advance();
                Ok(Type::int(bits as u32))
            }
            Some(1..) => invalid(loc, format!("`{word}` is over the limit of {} bits", Type::LIMIT)),
            // Only the convergence intrinsics make one here, and it carries nothing.
            _ if word == "token" => self.keyword(|_| Ok(Type::I1)),
            _ if matches!(word, "fp128" | "x86_fp80" | "ppc_fp128" | "metadata" | "target" | "opaque") => {
                unsupported(loc, format_args!("the type `{word}`"))
            }
            _ => self.at.expected("a type"),
        }
    }

    #[inline(never)]
    fn vector_type(&mut self) -> Result<Type> {
        let (loc, text) = (self.at.loc(), self.at.rest());
        self.at.advance();
        if self.at.bytes() == b"vscale" {
            return unsupported(loc, "a scalable vector");
        }
        let lanes: u32 = self.at.integer()?;
        self.at.expect_word("x")?;
        let (element, length) = (self.ty()?, text.len() - self.at.rest().len());
        self.at.expect(b'>')?;
        if lanes == 0 || element.lanes() != 1 {
            return invalid(loc, "a vector must hold one or more scalars");
        }
        if lanes == 1 && element.alignment() < element.bytes() {
            return unsupported(loc, format_args!("`<1 x {element}>`, which is not laid out as its element is,"));
        }
        let ty = vector_of(element, lanes, loc)?;
        if let Some(&ahead) = text.first_chunk().filter(|ahead| length < ahead.len()) {
            let mask = (1 << (8 * length)) - 1;
            self.vector_types.rotate_right(1);
            self.vector_types[0] = Spelling { text: u128::from_le_bytes(ahead) & mask, mask, length, ty };
        }
        Ok(ty)
    }

    #[inline(never)]
    fn array_type(&mut self) -> Result<Shape> {
        let loc = self.at.loc();
        self.at.advance();
        let count: u64 = self.at.integer()?;
        self.at.expect_word("x")?;
        let element = self.shape()?;
        self.at.expect(b']')?;
        let Layout { size, align, leaves } = self.aggregates.layout(element);
        let layout = Layout { size: size.saturating_mul(count), align, leaves: leaves.saturating_mul(count) };
        self.aggregates.add(layout, Parts::Elements(element, count), loc)
    }

    #[inline(never)]
    fn struct_type(&mut self) -> Result<Shape> {
        let (loc, packed) = (self.at.loc(), self.at.eat_mark(b'<'));
        let (mut members, mut whole) = (SmallVec::<[_; 8]>::new(), Layout { size: 0, align: 1, leaves: 0 });
        self.at.expect(b'{')?;
        while whole.size <= AGGREGATE_BYTES_LIMIT && self.at.list_goes_on(members.is_empty(), b'}')? {
            let member = self.shape()?;
            let Layout { size, align, leaves } = self.aggregates.layout(member);
            let align = if packed { 1 } else { align };
            let offset = whole.size.next_multiple_of(align);
            members.push((offset, member));
            whole = Layout { size: offset + size, align: whole.align.max(align), leaves: whole.leaves + leaves };
        }
        whole.size = whole.size.next_multiple_of(whole.align);
        let first = self.aggregates.members.len();
        self.aggregates.members.extend(members);
        let shape = self.aggregates.add(whole, Parts::Members(first..self.aggregates.members.len()), loc)?;
        if packed {
            self.at.expect(b'>')?;
        }
        Ok(shape)
    }

    #[inline(never)]
    fn named_type(&mut self) -> Result<Shape> {
        let name = self.at.name();
        let shape = match (self.named_types.get(name), self.outline.types.get(name)) {
            (Some(shape), _) => *shape,
            (None, Some(&loc)) => {
                let shape = self.visit(loc, |this| this.at.expect_word("type").and_then(|()| this.shape()))?;
                *self.named_types.entry(name).or_insert(shape)
            }
            (None, None) => return invalid(self.at.loc(), format!("the type `{}` is not defined", self.at.text())),
        };
        self.at.advance();
        Ok(shape)
    }
}

/// The vector of `lanes` of `element`, if it is within the limits.
#[inline]
pub fn vector_of(element: Type, lanes: u32, loc: Loc) -> Result<Type> {
    if lanes > Type::LIMIT || lanes * element.bits() > Type::BITS_LIMIT {
        return invalid(
            loc,
            format!("the vector is over the limit of {} lanes or {} bits", Type::LIMIT, Type::BITS_LIMIT),
        );
    }
    Ok(element.with_lanes(lanes))
}

fn known_space(number: u32, loc: Loc) -> Result<Option<AddressSpace>> {
    match u8::try_from(number).map(AddressSpace) {
        Ok(space) if space.is_known() => Ok(Some(space)),
        _ => unsupported(loc, format_args!("`addrspace({number})`")),
    }
}
