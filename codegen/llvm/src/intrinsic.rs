//! Calls to intrinsics.

mod assembly;
mod copy;
mod environment;
mod formula;
mod graphics;
mod hardware;
mod image;
mod lanes;
mod memory;
mod named;
mod special;
mod table;
mod template;

use wavelift_ir::field::{self, Field};
use wavelift_ir::{Op, Type, Value, check_types};

use self::formula::Formula;
use self::table::{Meaning, meaning};
use crate::aggregate::Leaves;
use crate::cursor::Cursor;
use crate::instruction::{flags_for, relation};
use crate::kernel::Parser;
use crate::locals::Definition;
use crate::token::Token;
use crate::types::Shape;
use crate::{Result, invalid, unsupported};

const HALVES: Type = Type::F16.with_lanes(2);

fn intrinsic_name<'a>(callee: &Cursor<'a>) -> &'a str {
    callee.name().strip_prefix("llvm.").unwrap_or_default()
}

/// `name` without its type suffixes: LLVM's `.v2f32` and `.p1`, or tinygrad's `.float`. The call gives the types.
fn without_suffixes(mut name: &str) -> &str {
    while let Some(shorter) = without_suffix(name) {
        name = shorter;
    }
    name
}

fn without_suffix(name: &str) -> Option<&str> {
    let dot = name.bytes().rposition(|byte| byte == b'.')?;
    let is_type = matches!(
        &name.as_bytes()[dot + 1..],
        [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..] | b"bf16" | b"half" | b"bfloat" | b"float" | b"double"
    );
    is_type.then(|| &name[..dot])
}

/// A call that has been read.
struct Call<'c, 'a> {
    callee: &'c Cursor<'a>,
    /// The intrinsic, without `llvm.` and type suffixes.
    name: &'a str,
    ty: Type,
    args: &'c [Value],
    /// The logarithm of each argument's `align`.
    aligns: &'c [u32],
    /// The arguments that are metadata.
    words: &'c [&'a str],
}

impl Call<'_, '_> {
    fn types(&self) -> &[Type] {
        &std::slice::from_ref(&self.ty)[..usize::from(self.ty != Type::VOID)]
    }
}

impl Parser<'_> {
    pub fn call(&mut self) -> Result<Definition> {
        let (flags, promises) = (self.flags(), self.value_attributes()?);
        let shape = if self.at.eat_word("void") { None } else { Some(self.shape()?) };
        let signature = self.at;
        if self.at.token == Token::Mark(b'(') {
            self.at.skip_group(b'(', b')')?;
        }
        if self.at.bytes() == b"asm" {
            return self.assembly(shape);
        }
        if self.at_function() {
            return self.call_function(shape, &promises, signature);
        }
        let (callee, meaning) = (self.at, self.callee()?);
        let ty = match shape {
            None => Type::VOID,
            Some(Shape::Value(ty)) => ty,
            Some(Shape::Aggregate(_))
                if matches!(
                    meaning,
                    Meaning::Image(_) | Meaning::Lanes(_) | Meaning::Whole(_) | Meaning::Instruction(_)
                ) =>
            {
                Type::VOID
            }
            Some(Shape::Aggregate(_)) => return mistyped(&callee),
        };
        let (mut args, mut aligns, mut words) = (Leaves::new(), Leaves::new(), Vec::new());
        if let Meaning::Nothing | Meaning::Always = meaning {
            self.at.skip_group(b'(', b')')?;
        } else {
            self.at.expect(b'(')?;
            while self.at.list_goes_on(args.is_empty() && words.is_empty(), b')')? {
                if matches!(meaning, Meaning::Custom(_)) && self.at.eat_word("metadata") {
                    words.push(self.metadata_text()?);
                    continue;
                }
                let ty = self.ty()?;
                aligns.push(self.value_attributes()?.align);
                args.push(self.value(ty)?);
            }
        }
        self.call_attributes(matches!(meaning, Meaning::Nothing))?;
        let value = match (meaning, &args[..]) {
            (Meaning::Nothing, _) if ty == Type::VOID => return Ok(Definition::Missing),
            (Meaning::Always, _) if ty == Type::I1 => self.uniform(ty, 1),
            (Meaning::Node(op, fields), _) if args.len() >= fields.len() => {
                let (operands, constants) = args.split_at(args.len() - fields.len());
                let imm = self.immediates(op, fields, constants, &callee)?;
                self.emit_checked(op, ty, operands, imm | flags_for(op, flags))?
            }
            (Meaning::Memory(intrinsic), _) => self.memory_intrinsic(intrinsic, ty, &args, &callee)?,
            (Meaning::Vote(token, first, predicates), &[left, right, code]) => {
                let index = self.f.as_constant(code).and_then(|code| code.checked_sub(first));
                let predicate = index.and_then(|index| predicates.split(' ').nth(index as usize));
                let holds =
                    match (predicate.and_then(|name| relation(token, name.as_bytes())), self.f.as_constant(code)) {
                        (Some(relation), _) => self.comparison(relation, [left, right], 0)?,
                        (None, Some(always @ (0 | 15))) if token == Token::Fcmp => {
                            self.uniform(Type::I1, always.into())
                        }
                        (None, Some(_)) => self.floating(Op::POISON, Type::I1),
                        (None, None) => return mistyped(&callee),
                    };
                self.emit_checked(Op::BALLOT, ty, &[holds], 0)?
            }
            (Meaning::Axis(op, axis), _) => self.emit_checked(op, ty, &args, field::AXIS.of(axis))?,
            (Meaning::Reduce(op), &[ref start @ .., vector])
                if self.type_of(vector).element() == ty
                    && start.len() == usize::from(op == Op::FADD || op == Op::FMUL) =>
            {
                self.reduce(op, start, vector, flags)?
            }
            (Meaning::Lanes(_) | Meaning::Whole(_), _) if let Some(shape) = shape => {
                let types: Leaves<Type> = self.leaf_types(shape)?.iter().map(|(_, ty)| *ty).collect();
                let leaves = self.by_formula(meaning, &types, &args, &callee)?;
                return Ok(self.definition(shape, &leaves));
            }
            (Meaning::Assembly(text, constraints), _) => {
                let results = self.statement(text, constraints, &[ty][..usize::from(ty != Type::VOID)], &args)?;
                return Ok(results.first().map_or(Definition::Missing, |result| Definition::Value(*result)));
            }
            (Meaning::Custom(read), _) => {
                let name = without_suffixes(intrinsic_name(&callee));
                match read(self, &Call { callee: &callee, name, ty, args: &args, aligns: &aligns, words: &words })? {
                    Some(value) if self.type_of(value) == ty => value,
                    None if ty == Type::VOID => return Ok(Definition::Missing),
                    _ => return mistyped(&callee),
                }
            }
            (Meaning::Instruction(rows), _) => return self.hardware_instruction(rows, shape, &args, &callee),
            (Meaning::Transpose(grain), &[address]) => {
                let place = self.place_fields(Op::LOAD, address, 0)?;
                self.emit_checked(
                    Op::LOAD_TRANSPOSED,
                    ty,
                    &args,
                    place | field::GRAIN.named(grain).unwrap_or_default(),
                )?
            }
            (Meaning::Copy(op, imm), &[target, source, count, volatile]) if ty == Type::VOID => {
                let imm = imm | self.immediates(op, &[field::VOLATILE], &[volatile], &callee)?;
                return self.copy(op, imm, [target, source, count], &aligns).map(|()| Definition::Missing);
            }
            (Meaning::Dot(part, is_signed), &[x, y, sum, saturate]) => {
                let signs = field::SIGNED_FIRST.of(is_signed.into()) | field::SIGNED_SECOND.of(is_signed.into());
                let imm = self.immediates(Op::HW_DOT, &[field::SATURATE], &[saturate], &callee)? | signs;
                let words =
                    [x, y, sum].map(|it| if self.type_of(it).bits() == 32 { self.slice(it, Type::I32, 0) } else { it });
                self.emit_checked(Op::HW_DOT, ty, &words, imm | field::PART.named(part).unwrap_or_default())?
            }
            (Meaning::PackTowardZero, _) if ty == HALVES => {
                let word = self.emit_checked(Op::HW_PACK_TOWARD_ZERO, Type::I32, &args, 0)?;
                self.slice(word, ty, 0)
            }
            (Meaning::Stack(intrinsic), _) => {
                self.stack_intrinsic(intrinsic, ty, &args)?.map_or_else(|| mistyped(&callee), Ok)?
            }
            (Meaning::Image(row), _) => return self.image(row, shape, &args, &callee),
            (Meaning::Graphics(intrinsic), _) if ty == Type::VOID => return self.graphics(intrinsic, &args, &callee),
            (Meaning::Fixed(op, imm), _) => self.emit_checked(op, ty, &args, imm)?,
            (Meaning::Identity, &[value, ..]) if self.type_of(value) == ty => value,
            _ => return mistyped(&callee),
        };
        Ok(if ty == Type::VOID {
            Definition::Missing
        } else {
            Definition::Value(self.assume_zeros(value, promises.zeros))
        })
    }

    fn callee(&mut self) -> Result<Meaning> {
        let (loc, text) = (self.at.loc(), self.at.text());
        let name = intrinsic_name(&self.at);
        let meaning = meaning(without_suffixes(name))
            .or_else(|| hardware::rows(name).map(Meaning::Instruction))
            .or_else(|| image::row(name).map(Meaning::Image))
            .map_or_else(|| unsupported(loc, format_args!("the intrinsic `{text}`")), Ok);
        self.at.advance();
        meaning
    }

    fn immediates(&self, op: Op, fields: &[Field], constants: &[Value], callee: &Cursor) -> Result<u64> {
        fields.iter().zip(constants).try_fold(0, |imm, (field, constant)| match self.f.as_constant(*constant) {
            // As in LLVM, the masks of DPP keep their low bits.
            Some(value) if field.get(field.of(value)) == value || [field::ROWS, field::BANKS].contains(field) => {
                Ok(if field.promise { imm | flags_for(op, field.of(value)) } else { imm | field.of(value) })
            }
            _ => invalid(
                callee.loc(),
                format!("`{}` needs a constant of {} bits for its {}", callee.text(), field.width, field.name),
            ),
        })
    }

    /// The results, of these `types`, of a meaning that is a formula.
    fn by_formula(&mut self, meaning: Meaning, types: &[Type], args: &[Value], callee: &Cursor) -> Result<Leaves> {
        let (Some(&first), Some(last), first_inst) = (types.first(), types.last(), self.insts.len()) else {
            return mistyped(callee);
        };
        let (formula, ty, lanes) = match meaning {
            Meaning::Lanes(formula) => (formula, first.element(), first.lanes()),
            Meaning::Whole(formula) => (formula, first, 1),
            _ => return mistyped(callee),
        };
        let mut rows = Leaves::<Leaves>::new();
        for lane in 0..lanes {
            let is_whole = matches!(meaning, Meaning::Whole(_));
            let operands = if is_whole { Leaves::from_slice(args) } else { self.lane_of_each(args, lane, lanes)? };
            let row = formula(&mut Formula { parser: self, ty }, &operands, *last);
            let joined = |it: &Value| if is_whole { self.type_of(*it) } else { self.type_of(*it).with_lanes(lanes) };
            match row {
                Some(row) if row.iter().map(joined).eq(types.iter().copied()) => rows.push(row),
                _ => return mistyped(callee),
            }
        }
        if self.insts[first_inst..].iter().any(|inst| check_types(&self.f, *inst).is_err()) {
            return mistyped(callee);
        }
        let column = |(index, ty)| self.concat(ty, &rows.iter().map(|row| row[index]).collect::<Leaves>());
        Ok(types.iter().copied().enumerate().map(column).collect())
    }

    fn reduce(&mut self, op: Op, start: &[Value], vector: Value, flags: u64) -> Result<Value> {
        let ty = self.type_of(vector);
        let first = start.first().copied().unwrap_or_else(|| self.lane(vector, 0));
        (u32::from(start.is_empty())..ty.lanes()).try_fold(first, |so_far, lane| {
            let lane = self.lane(vector, lane);
            self.emit_checked(op, ty.element(), &[so_far, lane], flags_for(op, flags))
        })
    }
}

fn mistyped<T>(callee: &Cursor) -> Result<T> {
    invalid(callee.loc(), format!("wrong types in the call to `{}`", callee.text()))
}
