//! The dispatch on an instruction's first word, with arithmetic, comparisons, casts and control flow.

use smallvec::{SmallVec, smallvec};
use wavelift_ir::{Block, Kind, Loc, Op, Traits, Type, TypeClass, Value, field};

use crate::aggregate::Leaves;
use crate::cursor::COMMA;
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::token::Token;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

/// One instruction on a long vector or a large aggregate becomes thousands, so short text could fill all memory.
const EXPANSION_LIMIT: u32 = 1 << 20;

const FAST: u64 = field::NNAN.mask()
    | field::NINF.mask()
    | field::NSZ.mask()
    | field::ARCP.mask()
    | field::CONTRACT.mask()
    | field::AFN.mask()
    | field::REASSOC.mask();

/// Instructions that are valid LLVM IR and have no translation.
const UNSUPPORTED: [&str; 11] = [
    "musttail",
    "indirectbr",
    "invoke",
    "callbr",
    "resume",
    "landingpad",
    "catchswitch",
    "catchpad",
    "catchret",
    "cleanuppad",
    "cleanupret",
];

/// `flags` without those that `op` has no field for. All flags are promises, which may be dropped.
#[inline]
pub fn flags_for(op: Op, flags: u64) -> u64 {
    flags & op.promises()
}

/// The operation for a predicate of `icmp` or `fcmp`, and whether it takes the operands the other way round.
#[inline]
pub fn relation(token: Token, predicate: &[u8]) -> Option<(Op, bool)> {
    Some(match (token, predicate) {
        (Token::Icmp, b"eq") => (Op::EQ, false),
        (Token::Icmp, b"ne") => (Op::NE, false),
        (Token::Icmp, [b'u', way @ (b'l' | b'g'), b't']) => (Op::ULT, *way == b'g'),
        (Token::Icmp, [b'u', way @ (b'l' | b'g'), b'e']) => (Op::ULE, *way == b'g'),
        (Token::Icmp, [b's', way @ (b'l' | b'g'), b't']) => (Op::SLT, *way == b'g'),
        (Token::Icmp, [b's', way @ (b'l' | b'g'), b'e']) => (Op::SLE, *way == b'g'),
        (Token::Fcmp, b"oeq") => (Op::FOEQ, false),
        (Token::Fcmp, b"one") => (Op::FONE, false),
        (Token::Fcmp, b"ueq") => (Op::FUEQ, false),
        (Token::Fcmp, b"une") => (Op::FUNE, false),
        (Token::Fcmp, b"ord" | b"true" | b"false") => (Op::FORD, false),
        (Token::Fcmp, b"uno") => (Op::FUNO, false),
        (Token::Fcmp, [b'o', way @ (b'l' | b'g'), b't']) => (Op::FOLT, *way == b'g'),
        (Token::Fcmp, [b'o', way @ (b'l' | b'g'), b'e']) => (Op::FOLE, *way == b'g'),
        (Token::Fcmp, [b'u', way @ (b'l' | b'g'), b't']) => (Op::FULT, *way == b'g'),
        (Token::Fcmp, [b'u', way @ (b'l' | b'g'), b'e']) => (Op::FULE, *way == b'g'),
        _ => return None,
    })
}

impl Parser<'_> {
    /// Reads an instruction, and says whether it ends its block.
    pub fn instruction(&mut self) -> Result<bool> {
        while self.at.eat(Token::DebugRecord) {
            self.at.skip_group(b'(', b')')?;
        }
        self.loc = self.at.loc();
        let (name, first_node) = (self.name_here(), self.f.nodes.next_key());
        if first_node.as_u32().saturating_sub(self.loc.0) > EXPANSION_LIMIT {
            return invalid(
                self.loc,
                "the function expands past the limit of 2^20 operations more than its text has bytes",
            );
        }
        if name.is_some() {
            self.at.advance_past(b'=')?;
        }
        let (token, word) = (self.at.token, self.at.loc());
        self.at.advance();
        let mut result = self.operation(token, word)?;
        // A comma here may be gone: a list that ends the instruction takes it before it sees what follows.
        while self.at.eat(COMMA) || self.at.token == Token::Metadata {
            self.attachment(first_node, &mut result)?;
        }
        if !matches!(result, Definition::Missing) {
            return self.define(name, result, self.loc).map(|()| false);
        }
        if name.is_some() {
            return invalid(self.loc, format!("this `{}` has no result to name", self.at.at(word).text()));
        }
        Ok(self.insts.last().is_some_and(|last| self.f.nodes[*last].op.is(Traits::TERMINATOR)))
    }

    #[inline]
    fn operation(&mut self, token: Token, word: Loc) -> Result<Definition> {
        let nothing = |result: Result<()>| result.map(|()| Definition::Missing);
        let value = match token {
            Token::Binary(op) => {
                let (flags, operands) = (self.flags(), self.two_operands()?);
                self.binary(op, operands, flags_for(op, flags))
            }
            Token::Unary(op) => {
                let (flags, ty) = match (self.flags(), self.shape()?) {
                    (flags, Shape::Value(ty)) => (flags, ty),
                    (_, shape) if op == Op::FREEZE => return self.freeze_aggregate(shape),
                    _ => return invalid(self.loc, "wrong types: `fneg` takes floats"),
                };
                let operand = self.value(ty)?;
                self.emit_checked(op, ty, &[operand], flags_for(op, flags))
            }
            Token::Cast(_) | Token::PtrToInt | Token::IntToPtr => {
                let (flags, operand) = (self.flags(), self.typed_value()?);
                self.cast(token, operand, flags)
            }
            Token::Icmp | Token::Fcmp => self.compare(token),
            Token::Select => return self.select(),
            Token::Phi => return self.phi(),
            Token::GetElementPtr => {
                let flags = self.flags();
                self.element_pointer(flags, Self::typed_value)
            }
            Token::ExtractElement => self.extract_element(),
            Token::InsertElement => self.insert_element(),
            Token::ShuffleVector => self.shuffle_vector(),
            Token::Load => return self.load(),
            Token::Store => return nothing(self.store()),
            Token::Br => return nothing(self.branch()),
            Token::Call => return self.call(),
            _ => match self.at.at(word).text() {
                "tail" | "notail" => return self.at.expect_word("call").and_then(|()| self.call()),
                "alloca" => self.alloca(),
                "va_arg" => return self.next_unnamed(),
                "atomicrmw" => self.atomic_update(),
                "cmpxchg" => return self.compare_exchange(),
                "extractvalue" => return self.extract_value(),
                "insertvalue" => return self.insert_value(),
                "fence" => return nothing(self.fence()),
                "switch" => return nothing(self.switch()),
                "ret" => return nothing(self.ret()),
                "unreachable" => return nothing(self.terminate(Op::UNREACHABLE, &[])),
                name if UNSUPPORTED.contains(&name) => unsupported(word, format_args!("the instruction `{name}`")),
                _ if matches!(token, Token::Label | Token::Mark(b'}')) => {
                    self.at.at(word).expected("the block's terminator")
                }
                _ => self.at.at(word).expected("an instruction"),
            },
        };
        value.map(Definition::Value)
    }

    /// The operands have one type, so all that can be wrong is its kind.
    #[inline]
    fn binary(&mut self, op: Op, operands: [Value; 2], imm: u64) -> Result<Value> {
        let ty = self.type_of(operands[0]);
        match op.generic().map(|info| info.result) {
            Some(TypeClass::Int) if ty.kind() == Kind::Int => Ok(self.emit(op, ty, &operands, imm)),
            Some(TypeClass::Float) if ty.is_float() => Ok(self.emit(op, ty, &operands, imm)),
            _ => self.emit_checked(op, ty, &operands, imm),
        }
    }

    /// Reads any flags, as bits of an immediate word.
    #[inline]
    pub fn flags(&mut self) -> u64 {
        let mut flags = 0;
        loop {
            flags |= match self.at.token {
                Token::Flag(shift) => 1 << shift,
                Token::Fast => FAST,
                _ => return flags,
            };
            self.at.advance();
        }
    }

    /// Reads a type and two values.
    #[inline]
    fn two_operands(&mut self) -> Result<[Value; 2]> {
        let ty = self.ty()?;
        let first = self.value(ty)?;
        self.at.expect(b',')?;
        Ok([first, self.value(ty)?])
    }

    /// Reads values that each have their type, with commas between them.
    #[inline]
    pub fn typed_values<const N: usize>(&mut self) -> Result<[Value; N]> {
        let mut values = [self.typed_value()?; N];
        for value in &mut values[1..] {
            self.at.expect(b',')?;
            *value = self.typed_value()?;
        }
        Ok(values)
    }

    /// Reads the `to` and the type that end a cast.
    pub fn cast(&mut self, token: Token, operand: Value, flags: u64) -> Result<Value> {
        self.at.expect_word("to")?;
        let (from, to) = (self.type_of(operand), self.ty()?);
        let (kinds, same_lanes) = ((from.kind(), to.kind()), from.lanes() == to.lanes());
        let has_pointers = kinds.0 == Kind::Pointer || kinds.1 == Kind::Pointer;
        let as_integers = |ty: Type| Type::int(ty.element_bits()).with_lanes(ty.lanes());
        match token {
            Token::Cast(Op::SLICE) if from == to || from.bits() == to.bits() && !has_pointers => {
                Ok(self.slice(operand, to, 0))
            }
            Token::Cast(Op::SPACE_CAST) if from.lanes() > 1 && same_lanes => {
                let cast = |lane| {
                    let pointer = self.lane(operand, lane);
                    self.emit_checked(Op::SPACE_CAST, to.element(), &[pointer], 0)
                };
                let lanes = (0..from.lanes()).map(cast).collect::<Result<Leaves>>()?;
                Ok(self.concat(to, &lanes))
            }
            Token::Cast(op) if op != Op::SLICE => self.emit_checked(op, to, &[operand], flags_for(op, flags)),
            Token::PtrToInt if same_lanes && kinds == (Kind::Pointer, Kind::Int) => {
                let bits = self.slice(operand, as_integers(from), 0);
                Ok(self.resize(bits, to.element_bits(), Op::ZEXT))
            }
            Token::IntToPtr if same_lanes && kinds == (Kind::Int, Kind::Pointer) => {
                let bits = self.resize(operand, to.element_bits(), Op::ZEXT);
                Ok(self.slice(bits, to, 0))
            }
            _ => invalid(self.loc, format!("wrong types: this cast cannot make {to} of {from}")),
        }
    }

    /// The integers of `value`, cut or extended to `bits` each.
    #[inline]
    pub fn resize(&mut self, value: Value, bits: u32, extend: Op) -> Value {
        let from = self.type_of(value);
        let op = if bits < from.element_bits() { Op::TRUNC } else { extend };
        if bits == from.element_bits() {
            value
        } else {
            self.emit(op, Type::int(bits).with_lanes(from.lanes()), &[value], 0)
        }
    }

    fn compare(&mut self, token: Token) -> Result<Value> {
        let flags = self.flags();
        self.at.eat_word("samesign");
        let predicate = self.at;
        let Some(relation) = relation(token, predicate.bytes()) else { return predicate.expected("a predicate") };
        self.at.advance();
        let operands = self.two_operands()?;
        let value = self.comparison(relation, operands, flags)?;
        // The two constant predicates get their types checked as `ord`, which nothing then uses.
        Ok(match predicate.bytes() {
            b"true" => self.uniform(self.type_of(value), 1),
            b"false" => self.uniform(self.type_of(value), 0),
            _ => value,
        })
    }

    #[inline]
    pub fn comparison(&mut self, (op, swap): (Op, bool), [left, right]: [Value; 2], flags: u64) -> Result<Value> {
        let ty = Type::I1.with_lanes(self.type_of(left).lanes());
        self.emit_checked(op, ty, &if swap { [right, left] } else { [left, right] }, flags_for(op, flags))
    }

    fn select(&mut self) -> Result<Definition> {
        self.flags();
        let condition = self.typed_value()?;
        self.at.expect(b',')?;
        let shape = self.shape()?;
        let Shape::Value(ty) = shape else { return self.select_aggregate(condition, shape) };
        let then = self.value(ty)?;
        self.at.expect(b',')?;
        let otherwise = self.typed_value()?;
        self.emit_checked(Op::SELECT, ty, &[condition, then, otherwise], 0).map(Definition::Value)
    }

    fn phi(&mut self) -> Result<Definition> {
        if !self.insts.is_empty() || self.block == Block::ENTRY {
            return invalid(self.loc, "a phi must be at the top of a block other than the entry");
        }
        self.flags();
        let shape = self.shape()?;
        let params: Leaves =
            self.leaf_types(shape)?.iter().map(|&(_, ty)| self.f.add_param(self.block, ty, self.loc)).collect();
        self.incoming(shape, &params)?;
        while self.at.eat(COMMA) && self.at.token != Token::Metadata {
            self.incoming(shape, &params)?;
        }
        Ok(self.definition(shape, &params))
    }

    fn branch(&mut self) -> Result<()> {
        if self.at.bytes() == b"label" {
            return self.edge().and_then(|()| self.terminate(Op::JUMP, &[]));
        }
        let condition = self.typed_value()?;
        for _ in 0..2 {
            self.at.expect(b',')?;
            self.edge()?;
        }
        self.terminate(Op::BRIF, &[condition])
    }

    fn switch(&mut self) -> Result<()> {
        let mut operands: SmallVec<[Value; 16]> = smallvec![self.typed_value()?];
        if self.type_of(operands[0]).bits() > 64 {
            return unsupported(self.loc, "`switch` on more than 64 bits");
        }
        self.at.expect(b',')?;
        self.edge()?;
        self.at.expect(b'[')?;
        while !self.at.eat_mark(b']') {
            let ty = self.ty()?;
            operands.push(self.constant(ty)?);
            self.at.expect(b',')?;
            self.edge()?;
        }
        self.terminate(Op::SWITCH, &operands)?;
        let mut cases: SmallVec<[u64; 16]> = operands[1..].iter().map(|case| self.f.nodes[*case].imm).collect();
        cases.sort_unstable();
        if cases.is_sorted_by(|a, b| a < b) {
            Ok(())
        } else {
            invalid(self.loc, "the `switch` has the same case twice")
        }
    }

    fn terminate(&mut self, op: Op, operands: &[Value]) -> Result<()> {
        self.emit_checked(op, Type::VOID, operands, 0).map(drop)
    }
}
