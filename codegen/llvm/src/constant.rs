//! Constants, and the global variables that they name.

use std::mem;

use cranelift_entity::EntityRef;
use half::{bf16, f16};
use smallvec::SmallVec;
use wavelift_ir::{Kind, Op, Type, Value, field};

use crate::cursor::COMMA;
use crate::instruction::flags_for;
use crate::kernel::Parser;
use crate::token::Token;
use crate::{Result, invalid, unsupported};

const F64_FRACTION_BITS: u32 = f64::MANTISSA_DIGITS - 1;

impl Parser<'_> {
    /// Reads a constant of type `ty`.
    #[inline(never)]
    pub fn constant(&mut self, ty: Type) -> Result<Value> {
        if self.at.token.is_integer() && ty.kind() == Kind::Int && ty.lanes() == 1 && ty.bits() <= 64 {
            let value: i128 = self.at.integer()?;
            return Ok(self.f.constant(ty, value as u64));
        }
        mem::swap(self.insts, self.constants);
        let value = self.any_constant(ty);
        mem::swap(self.insts, self.constants);
        value
    }

    /// Reads a type and a constant, within another constant.
    pub fn typed_constant(&mut self) -> Result<Value> {
        let ty = self.ty()?;
        self.nested(|this| this.any_constant(ty))
    }

    #[inline(never)]
    fn any_constant(&mut self, ty: Type) -> Result<Value> {
        let (loc, is_scalar) = (self.at.loc(), ty.lanes() == 1);
        let value = match (self.at.token, self.at.bytes()) {
            (Token::Poison, _) => self.floating(Op::POISON, ty),
            (Token::Word, b"undef") => self.floating(Op::UNDEF, ty),
            (Token::Word, b"zeroinitializer") => self.uniform(ty, 0),
            (Token::Word, b"null") if is_scalar && ty.kind() == Kind::Pointer => self.uniform(ty, 0),
            (Token::Word, word @ (b"true" | b"false")) if ty == Type::I1 => self.uniform(ty, (word == b"true").into()),
            (Token::Float, _) if is_scalar && ty.is_float() => match float_bits(self.at.text(), ty) {
                Some(bits) => self.f.constant(ty, bits),
                None => return invalid(loc, format!("`{}` is not a value of type {ty}", self.at.text())),
            },
            (Token::Integer | Token::Natural(_), _) if is_scalar && ty.kind() == Kind::Int => {
                let Ok(value) = self.at.integer() else { return self.long_integer(ty) };
                return Ok(self.uniform(ty, value));
            }
            _ => {
                let value = self.compound_constant(ty)?;
                let found = self.type_of(value);
                return if found == ty {
                    Ok(value)
                } else {
                    invalid(loc, format!("the constant has type {found}, not {ty}"))
                };
            }
        };
        self.at.advance();
        Ok(value)
    }

    fn compound_constant(&mut self, ty: Type) -> Result<Value> {
        let start = self.at;
        self.at.advance();
        let value = match start.token {
            Token::Global => {
                self.check_alias_use(start)?;
                let global = self.global(start)?;
                let ty = Type::pointer(self.module.globals[global].space);
                return Ok(self.emit(Op::GLOBAL, ty, &[], field::INDEX.of(global.index() as u64)));
            }
            Token::Mark(b'<') => {
                let mut lanes = SmallVec::<[Value; 16]>::new();
                while self.at.list_goes_on(lanes.is_empty(), b'>')? {
                    lanes.push(self.typed_constant()?);
                }
                if lanes.len() != ty.lanes() as usize || lanes.iter().any(|lane| self.type_of(*lane) != ty.element()) {
                    return invalid(start.loc(), format!("the constant does not have type {ty}"));
                }
                return Ok(self.concat(ty, &lanes));
            }
            Token::Word if start.text() == "splat" => {
                self.at.expect(b'(')?;
                let lane = self.typed_constant()?;
                if self.type_of(lane) == ty.element() {
                    self.splat(ty, lane)
                } else {
                    return start.expected(&format!("a constant of type {ty}"));
                }
            }
            Token::GetElementPtr => {
                let flags = self.flags();
                self.at.expect(b'(')?;
                self.element_pointer(flags, Self::typed_constant)?
            }
            Token::Cast(_) | Token::PtrToInt | Token::IntToPtr => {
                self.at.expect(b'(')?;
                let operand = self.typed_constant()?;
                self.cast(start.token, operand, 0)?
            }
            Token::Binary(op) => {
                let (flags, ()) = (self.flags(), self.at.expect(b'(')?);
                let (left, ()) = (self.typed_constant()?, self.at.expect(b',')?);
                let right = self.typed_constant()?;
                self.emit_checked(op, ty, &[left, right], flags_for(op, flags))?
            }
            Token::ExtractElement | Token::InsertElement | Token::ShuffleVector => {
                return unsupported(start.loc(), format_args!("the constant expression `{}`", start.text()));
            }
            Token::Word if matches!(start.text(), "blockaddress" | "dso_local_equivalent" | "no_cfi") => {
                return unsupported(start.loc(), format_args!("the constant `{}`", start.text()));
            }
            _ => return start.expected(&format!("a value of type {ty}")),
        };
        self.at.expect(b')').map(|()| value)
    }

    /// Reads a decimal literal that does not fit in 128 signed bits.
    fn long_integer(&mut self, ty: Type) -> Result<Value> {
        let (digits, mut words) =
            (self.at.text().trim_start_matches('-'), vec![0_u64; ty.bits().div_ceil(64) as usize]);
        if digits.starts_with('u') || digits.len() > ty.bits() as usize || ty.bits() > Type::LIMIT - 63 {
            return invalid(self.at.loc(), "this number is past the limit of its place");
        }
        let sign = if self.at.text().starts_with('-') { -1 } else { 1 };
        for digit in digits.bytes() {
            let mut carry = sign * i128::from(digit - b'0');
            for word in &mut words {
                carry += 10 * i128::from(*word);
                (*word, carry) = (carry as u64, carry >> 64);
            }
        }
        self.at.advance();
        let words: Vec<_> = words.into_iter().map(|word| self.f.constant(Type::I64, word)).collect();
        let whole = self.concat(Type::int(64 * words.len() as u32), &words);
        Ok(self.slice(whole, ty, 0))
    }

    pub fn floating(&mut self, op: Op, ty: Type) -> Value {
        self.f.make(op, ty, &[], 0, self.loc)
    }

    /// The constant whose every lane has the bits of `value`, sign-extended or cut to fit.
    pub fn uniform(&mut self, ty: Type, value: i128) -> Value {
        let element = ty.element();
        let lane = if element.bits() <= 64 {
            self.f.constant(element, value as u64)
        } else {
            let halves = [value, value >> 64].map(|half| self.f.constant(Type::I64, half as u64));
            let whole = self.emit(Op::CONCAT, Type::int(128), &halves, 0);
            let resized = self.resize(whole, element.bits(), Op::SEXT);
            self.slice(resized, element, 0)
        };
        self.splat(ty, lane)
    }

    /// Reads the definition of a variable in LDS, and gives its size and alignment.
    pub fn lds_variable(&mut self, name: &str) -> Result<(u32, u32)> {
        let (loc, is_external) = (self.at.loc(), matches!(self.at.text(), "external" | "extern_weak"));
        while self.eat_linkage() {}
        self.address_space()?;
        self.at.eat_word("externally_initialized");
        if !self.at.eat_word("constant") {
            self.at.expect_word("global")?;
        }
        let shape = self.shape()?;
        let mut layout = self.aggregates.layout(shape);
        if !is_external && !self.at.eat_word("undef") && !self.at.eat(Token::Poison) {
            return unsupported(self.at.loc(), format_args!("the initialiser of the LDS variable `{name}`"));
        }
        while self.at.eat(COMMA) {
            match self.at.text() {
                "align" => layout.align = 1 << self.keyword(|this| this.at.alignment())?,
                "comdat" => self.skip_attribute()?,
                "!dbg" => self.keyword(Self::skip_node)?,
                word => return unsupported(self.at.loc(), format_args!("`{word}` on the LDS variable `{name}`")),
            }
        }
        // Nothing can tell where an empty variable lies, so it may share the place of dynamic LDS.
        match (u32::try_from(layout.size), u32::try_from(layout.align)) {
            (Ok(size), Ok(align)) => Ok((size, align)),
            _ => invalid(loc, format!("the LDS variable `{name}` is over the limit of 4 GiB")),
        }
    }
}

/// The bits of a float literal of type `ty`, in any of LLVM's notations.
fn float_bits(text: &str, ty: Type) -> Option<u64> {
    let hexadecimal = |digits| u64::from_str_radix(digits, 16).ok();
    let raw = [("f0x", ty), ("0xH", Type::F16), ("0xR", Type::BF16)];
    if let Some((digits, own)) = raw.iter().find_map(|(prefix, own)| Some((text.strip_prefix(prefix)?, *own))) {
        return hexadecimal(digits).filter(|bits| own == ty && *bits <= ty.ones());
    }
    let fraction_bits = match ty {
        Type::F16 => f16::MANTISSA_DIGITS,
        Type::BF16 => bf16::MANTISSA_DIGITS,
        Type::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    } - 1;
    let (sign, quiet) = (1 << (ty.bits() - 1), 1 << (fraction_bits - 1));
    let special = |negative, fraction| if negative { sign } else { 0 } | (sign - 2 * quiet) | fraction;
    if let Some(digits) = text.strip_prefix("0x") {
        // These are the bits of a double, which must be exact in the narrower type.
        let bits = hexadecimal(digits)?;
        let (double, dropped) = (f64::from_bits(bits), F64_FRACTION_BITS - fraction_bits);
        if double.is_nan() {
            return (bits.trailing_zeros() >= dropped)
                .then(|| special(double.is_sign_negative(), bits >> dropped & (2 * quiet - 1)));
        }
        let (bits, rounded) = round(double, ty);
        return (rounded == double).then_some(bits);
    }
    let payload =
        |digits: &str| u64::from_str_radix(digits.strip_suffix(')')?, 16).ok().filter(|payload| *payload < quiet);
    let fraction = match text[1..].split_once("(0x") {
        Some(("nan", digits)) => quiet | payload(digits)?,
        Some((_, digits)) => payload(digits).filter(|payload| *payload != 0)?,
        None if text.ends_with("qnan") => quiet,
        None if ty == Type::F32 => return Some(text.parse::<f32>().ok()?.to_bits().into()),
        None => return Some(round(text.parse().ok()?, ty).0),
    };
    Some(special(text.starts_with('-'), fraction))
}

/// The bits and the value of the float of type `ty` that is nearest to `double`.
pub fn round(double: f64, ty: Type) -> (u64, f64) {
    match ty {
        Type::F16 => (f16::from_f64(double).to_bits().into(), f16::from_f64(double).into()),
        Type::BF16 => (bf16::from_f64(double).to_bits().into(), bf16::from_f64(double).into()),
        Type::F32 => ((double as f32).to_bits().into(), (double as f32).into()),
        _ => (double.to_bits(), double),
    }
}
