//! Global variables and functions as symbols, and initial values. Each is read when it is first named, or if it is exported.

use wavelift_ir::{AddressSpace, Content, Global, GlobalData, Linkage, Loc, Op, Pointer, Value, Visibility, field};

use crate::cursor::{COMMA, Cursor};
use crate::kernel::Parser;
use crate::token::Token;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

/// The most bytes of all initial values together, each up to its last that is not 0.
const INITIALISER_LIMIT: u64 = 1 << 28;

/// What is still to be read of a global that has been named.
#[derive(Clone, Copy)]
pub enum Rest {
    /// A definition of this length, from its `define` on.
    Body(Loc, usize),
    /// A variable, from its type on.
    Value(Loc, Global),
}

impl<'a> Parser<'a> {
    /// Names each variable that the host or another module may use, and each such function.
    pub fn exports(&mut self) -> Result<()> {
        for &loc in &self.outline.exports {
            self.global(self.at.at(loc))?;
        }
        Ok(())
    }

    /// The variable or function whose name is at `name`.
    pub fn global(&mut self, name: Cursor<'a>) -> Result<Global> {
        if let Some(global) = self.globals.get(name.name()) {
            return Ok(*global);
        }
        let Some(&loc) = self.outline.globals.get(name.name()) else {
            return invalid(
                name.loc(),
                format!("`{}` is not a variable or a function that the module declares", name.text()),
            );
        };
        let mut data = GlobalData::variable(name.symbol()?, AddressSpace::FLAT, 0, 1, loc);
        if self.outline.aliases.contains_key(name.name()) {
            let target = self.visit(loc, |this| this.alias(data))?;
            return Ok(*self.globals.entry(name.name()).or_insert(target));
        }
        if let Some(&(start, length)) = self.outline.functions.get(name.name()) {
            let back = std::mem::replace(&mut self.at, name.at(start));
            self.at.advance();
            while self.at.eat(Token::Metadata) {
                self.skip_node()?;
            }
            self.binding(&mut data)?;
            (self.at, data.content) = (back, Content::Code);
            if length == 0 {
                data.linkage = Linkage::Imported;
            } else if data.linkage != Linkage::Imported {
                self.unread.push_back(Rest::Body(start, length));
            }
        } else if name.at(loc).rest().trim_ascii_start().starts_with(b"=") {
            self.visit(loc, |this| this.variable(&mut data, name.text()))?;
        } else {
            return unsupported(name.loc(), format_args!("taking the address of the kernel `{}`", name.text()));
        }
        let global = self.module.globals.push(data);
        Ok(*self.globals.entry(name.name()).or_insert(global))
    }

    /// Reads the words of linkage and visibility.
    pub fn binding(&mut self, data: &mut GlobalData) -> Result<()> {
        data.linkage = Linkage::Exported;
        loop {
            match self.at.text() {
                "private" | "internal" => data.linkage = Linkage::Internal,
                "linkonce" | "linkonce_odr" | "weak" | "weak_odr" | "common" => data.linkage = Linkage::Weak,
                "external" | "available_externally" => data.linkage = Linkage::Imported,
                "hidden" => data.visibility = Visibility::Hidden,
                "protected" => data.visibility = Visibility::Protected,
                "dso_local" | "dso_preemptable" | "default" | "unnamed_addr" | "local_unnamed_addr" => {}
                "extern_weak" => (data.linkage, data.is_optional) = (Linkage::Imported, true),
                word @ ("appending" | "thread_local" | "dllimport" | "dllexport" | "ifunc") => {
                    return unsupported(self.at.loc(), format_args!("`{word}` on `@{}`", data.name));
                }
                _ => return Ok(()),
            }
            self.at.advance();
        }
    }

    /// Reads a variable up to its type, or all of one in LDS.
    fn variable(&mut self, data: &mut GlobalData, name: &str) -> Result<()> {
        let start = self.at;
        while self.eat_linkage() {}
        let is_lds = self.address_space()? == Some(AddressSpace::LOCAL);
        self.at = start;
        if is_lds {
            data.space = AddressSpace::LOCAL;
            return self.lds_variable(name).map(|layout| (data.size, data.align) = layout);
        }
        self.binding(data)?;
        data.space = self.address_space()?.unwrap_or(AddressSpace::FLAT);
        if data.space.bits() != 64 {
            return unsupported(start.loc(), format_args!("the global `{name}` in `addrspace({})`", data.space.0));
        }
        let is_written_by_host = self.at.eat_word("externally_initialized");
        if !self.at.eat_word("constant") {
            self.at.expect_word("global")?;
        } else if !is_written_by_host {
            data.content = Content::Constant;
        }
        self.unread.push_back(Rest::Value(self.at.loc(), self.module.globals.next_key()));
        Ok(())
    }

    /// Reads the rest of a variable. Constants are built as nodes, of a function that is then thrown away.
    pub fn variable_value(&mut self, global: Global) -> Result<()> {
        self.loc = self.module.globals[global].loc;
        let shape = self.shape()?;
        let mut layout = self.aggregates.layout(shape);
        let is_imported = self.module.globals[global].linkage == Linkage::Imported;
        if layout.size > u32::MAX.into() {
            return invalid(self.loc, "the variable is over the limit of 4 GiB");
        }
        if !is_imported {
            self.initial_value(global, shape, 0)?;
        }
        while !is_imported && self.at.eat(COMMA) {
            match self.at.text() {
                "align" => layout.align = 1 << self.keyword(|this| this.at.alignment())?,
                "section" => self.section()?,
                "comdat" | "no_sanitize_address" => self.skip_attribute()?,
                _ if self.at.token == Token::Metadata => self.keyword(Self::skip_node)?,
                word => return unsupported(self.at.loc(), format_args!("`{word}` on a variable")),
            }
        }
        let data = &mut self.module.globals[global];
        (data.size, data.align) = (layout.size as u32, layout.align.min(1 << 31) as u32);
        Ok(())
    }

    /// Reads `section "name"`. A linker merges the parts of the usual sections, so their names change nothing.
    pub fn section(&mut self) -> Result<()> {
        let (loc, name) = (self.at.loc(), self.keyword(|this| this.at.string())?);
        match name.split('.').take(2).collect::<Vec<_>>()[..] {
            ["", "text" | "data" | "rodata" | "bss"] => Ok(()),
            _ => unsupported(loc, format_args!("the section `{name}`")),
        }
    }

    /// Reads a constant into the variable, `offset` bytes from its start.
    fn initial_value(&mut self, global: Global, shape: Shape, offset: u64) -> Result<()> {
        let loc = self.at.loc();
        if self.at.eat(Token::Poison) || self.at.eat_word("undef") || self.at.eat_word("zeroinitializer") {
            return Ok(());
        }
        if let Shape::Value(ty) = shape {
            let value = self.constant(ty)?;
            self.lay_out(global, value, 8 * offset, loc)?;
            self.constants.clear();
            self.f.clear_body();
            return Ok(());
        }
        let size = self.aggregates.layout(shape).size;
        if self.at.eat_word("c") {
            let bytes = wavelift_ir::unescape_bytes(self.at.string()?);
            if bytes.len() as u64 != size {
                return invalid(loc, "the string does not have its array's length");
            }
            return (offset..).zip(bytes).try_for_each(|(at, byte)| self.set_bits(global, 8 * at, byte.into()));
        }
        let packed = self.at.eat_mark(b'<');
        let close = if self.at.eat_mark(b'[') { b']' } else { self.at.expect(b'{').map(|()| b'}')? };
        let mut count = 0;
        while self.at.list_goes_on(count == 0, close)? {
            let (written, size_of) = (self.shape()?, |shape| self.aggregates.layout(shape).size);
            match self.aggregates.member(shape, count) {
                Some((start, member)) if size_of(member) == size_of(written) => {
                    self.nested(|this| this.initial_value(global, written, offset + start))?;
                }
                _ => return invalid(loc, "the constant does not have its aggregate's type"),
            }
            count += 1;
        }
        if self.aggregates.member(shape, count).is_some() {
            return invalid(loc, "the constant lacks a member of its aggregate's type");
        }
        if packed { self.at.expect(b'>') } else { Ok(()) }
    }

    /// Puts the bits of a constant from bit `at` on. The nesting limit bounds its depth.
    fn lay_out(&mut self, global: Global, value: Value, at: u64, loc: Loc) -> Result<()> {
        let (node, args) = (self.f.nodes[value], self.f.args(value).to_vec());
        let part_bits = args.first().map_or(0, |&part| self.type_of(part).bits());
        match node.op {
            Op::UNDEF | Op::POISON => Ok(()),
            Op::CONST => self.set_bits(global, at, node.imm),
            Op::CONCAT => (at..)
                .step_by(part_bits as usize)
                .zip(args)
                .try_for_each(|(at, part)| self.lay_out(global, part, at, loc)),
            Op::SLICE | Op::SPACE_CAST if part_bits == node.ty.bits() && (node.op == Op::SLICE || part_bits == 64) => {
                self.lay_out(global, args[0], at, loc)
            }
            // In the spaces of 32 bits, null has every bit set.
            Op::SPACE_CAST if part_bits == 64 && node.ty.bits() == 32 && self.f.as_constant(args[0]) == Some(0) => {
                self.set_bits(global, at, u32::MAX.into())
            }
            _ => {
                let pointer = self.based_on(value).filter(|_| at.is_multiple_of(8));
                let Some((target, addend)) = pointer else {
                    return unsupported(loc, "this expression in an initial value");
                };
                self.module.globals[global].pointers.push(Pointer { place: (at / 8) as u32, target, addend });
                Ok(())
            }
        }
    }

    /// The global that a constant address of 64 bits is based on, and its distance from it.
    pub fn based_on(&self, mut value: Value) -> Option<(Global, i32)> {
        let mut distance = 0_i64;
        loop {
            let (node, args) = (&self.f.nodes[value], self.f.args(value));
            match node.op {
                _ if node.ty.bits() != 64 => return None,
                Op::GLOBAL => {
                    return Some((Global::from_u32(field::INDEX.get(node.imm) as u32), distance.try_into().ok()?));
                }
                Op::PTRADD | Op::IADD => distance = distance.wrapping_add(self.f.as_constant(args[1])? as i64),
                Op::SLICE | Op::SPACE_CAST => {}
                _ => return None,
            }
            value = args[0];
        }
    }

    fn set_bits(&mut self, global: Global, at: u64, bits: u64) -> Result<()> {
        let (shifted, bytes) = (u128::from(bits) << (at % 8), &mut self.module.globals[global].bytes);
        for (place, byte) in (at / 8..).zip(shifted.to_le_bytes()).filter(|(_, byte)| *byte != 0) {
            self.initial_bytes += (place + 1).saturating_sub(bytes.len() as u64);
            if self.initial_bytes > INITIALISER_LIMIT {
                return invalid(self.loc, "the initial values are over the limit of 256 MiB");
            }
            bytes.resize(bytes.len().max(place as usize + 1), 0);
            bytes[place as usize] |= byte;
        }
        Ok(())
    }
}
