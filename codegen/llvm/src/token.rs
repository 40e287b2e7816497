//! The tokens of LLVM IR. Words that most lines hold are tokens of their own; the rest are compared as text.

use std::mem::discriminant;

use logos::{Lexer, Logos};
use wavelift_ir::{Op, Type, field};

/// A token. [`Cursor`](crate::cursor::Cursor) skips what lies between tokens.
#[derive(Logos, Clone, Copy, Debug)]
#[logos(utf8 = false)]
pub enum Token {
    #[token("add", |_| Op::IADD)]
    #[token("sub", |_| Op::ISUB)]
    #[token("mul", |_| Op::IMUL)]
    #[token("udiv", |_| Op::UDIV)]
    #[token("sdiv", |_| Op::SDIV)]
    #[token("urem", |_| Op::UREM)]
    #[token("srem", |_| Op::SREM)]
    #[token("and", |_| Op::AND)]
    #[token("or", |_| Op::OR)]
    #[token("xor", |_| Op::XOR)]
    #[token("shl", |_| Op::SHL)]
    #[token("lshr", |_| Op::LSHR)]
    #[token("ashr", |_| Op::ASHR)]
    #[token("fadd", |_| Op::FADD)]
    #[token("fsub", |_| Op::FSUB)]
    #[token("fmul", |_| Op::FMUL)]
    #[token("fdiv", |_| Op::FDIV)]
    #[token("frem", |_| Op::FREM)]
    Binary(Op),

    #[token("fneg", |_| Op::FNEG)]
    #[token("freeze", |_| Op::FREEZE)]
    Unary(Op),

    #[token("trunc", |_| Op::TRUNC)]
    #[token("zext", |_| Op::ZEXT)]
    #[token("sext", |_| Op::SEXT)]
    #[token("fptrunc", |_| Op::FPTRUNC)]
    #[token("fpext", |_| Op::FPEXT)]
    #[token("fptosi", |_| Op::FPTOSI)]
    #[token("fptoui", |_| Op::FPTOUI)]
    #[token("sitofp", |_| Op::SITOFP)]
    #[token("uitofp", |_| Op::UITOFP)]
    #[token("addrspacecast", |_| Op::SPACE_CAST)]
    #[token("bitcast", |_| Op::SLICE)]
    Cast(Op),

    /// A flag, as its bit of the immediate word.
    #[token("nuw", |_| field::NUW.shift)]
    #[token("nsw", |_| field::NSW.shift)]
    #[token("nusw", |_| field::NSW.shift)]
    #[token("exact", |_| field::EXACT.shift)]
    #[token("disjoint", |_| field::DISJOINT.shift)]
    #[token("nneg", |_| field::NNEG.shift)]
    #[token("inbounds", |_| field::INBOUNDS.shift)]
    #[token("nnan", |_| field::NNAN.shift)]
    #[token("ninf", |_| field::NINF.shift)]
    #[token("nsz", |_| field::NSZ.shift)]
    #[token("arcp", |_| field::ARCP.shift)]
    #[token("contract", |_| field::CONTRACT.shift)]
    #[token("afn", |_| field::AFN.shift)]
    #[token("reassoc", |_| field::REASSOC.shift)]
    Flag(u32),

    #[token("i1", |_| Type::I1)]
    #[token("i8", |_| Type::I8)]
    #[token("i16", |_| Type::I16)]
    #[token("i32", |_| Type::I32)]
    #[token("i64", |_| Type::I64)]
    #[token("half", |_| Type::F16)]
    #[token("bfloat", |_| Type::BF16)]
    #[token("float", |_| Type::F32)]
    #[token("double", |_| Type::F64)]
    Scalar(Type),

    #[token("ptrtoint")]
    #[token("ptrtoaddr")]
    PtrToInt,
    #[token("inttoptr")]
    IntToPtr,
    #[token("icmp")]
    Icmp,
    #[token("fcmp")]
    Fcmp,
    #[token("select")]
    Select,
    #[token("phi")]
    Phi,
    #[token("getelementptr")]
    GetElementPtr,
    #[token("extractelement")]
    ExtractElement,
    #[token("insertelement")]
    InsertElement,
    #[token("shufflevector")]
    ShuffleVector,
    #[token("load")]
    Load,
    #[token("store")]
    Store,
    #[token("br")]
    Br,
    #[token("call")]
    #[token("tail call")]
    Call,
    #[token("ptr")]
    Ptr,
    #[token("addrspace")]
    AddrSpace,
    #[token("fast")]
    Fast,
    #[token("poison")]
    Poison,
    #[regex("[a-zA-Z_][a-zA-Z0-9_]*", priority = 1)]
    Word,

    /// `%7`
    #[regex("%[0-9]+", |lexer| number(&lexer.slice()[1..]))]
    Numbered(u32),
    /// `%name`
    #[regex("%[-a-zA-Z$._][-a-zA-Z$._0-9]*")]
    #[token("%\"", close_quote)]
    Named,
    /// `@name`
    #[regex("@[-a-zA-Z$._0-9]+")]
    #[token("@\"", close_quote)]
    Global,
    /// `$name`
    #[regex("\\$[-a-zA-Z$._0-9]+")]
    #[token("$\"", close_quote)]
    Comdat,
    /// `name:`
    #[regex("[-a-zA-Z$._0-9]+:")]
    Label,
    /// `#7`
    #[regex("#[0-9]+", |lexer| number(&lexer.slice()[1..]))]
    Group(u32),
    /// `#dbg_value`
    #[regex("#dbg_[a-z_]+")]
    DebugRecord,
    /// `!7`
    #[regex("![0-9]+", |lexer| number(&lexer.slice()[1..]))]
    Node(u32),
    /// `!name`
    #[regex(r"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")]
    Metadata,
    #[token("\"", close_quote)]
    Text,
    #[regex("-?[0-9]+|u0x[0-9a-fA-F]+")]
    Integer,
    /// An integer of a few digits and no sign, as the cursor finds most of those by itself.
    Natural(u32),
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    #[regex("(0x[HRKLM]?|f0x)[0-9a-fA-F]+")]
    #[regex(r"[-+](inf|qnan|s?nan\(0x[0-9a-fA-F]+\))")]
    Float,

    /// One of `,=*()[]{}<>!:|^`, or any other byte that starts no token.
    Mark(u8),
    End,
}

/// A derived comparison would not be inlined, although one side is nearly always a constant.
impl PartialEq for Token {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        use Token::*;
        match *other {
            Mark(mark) => matches!(*self, Mark(own) if own == mark),
            Binary(_) | Unary(_) | Cast(_) | Flag(_) | Scalar(_) | Numbered(_) | Group(_) | Node(_) | Natural(_) => {
                discriminant(self) == discriminant(other) && self.payload() == other.payload()
            }
            _ => discriminant(self) == discriminant(other),
        }
    }
}

impl Token {
    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self, Self::Integer | Self::Natural(_))
    }

    fn payload(self) -> u32 {
        match self {
            Self::Binary(op) | Self::Unary(op) | Self::Cast(op) => op.index() as u32,
            Self::Scalar(ty) => ty.to_bits(),
            Self::Flag(word) | Self::Numbered(word) | Self::Group(word) | Self::Node(word) | Self::Natural(word) => {
                word
            }
            _ => 0,
        }
    }
}

/// The value of decimal digits, if there are at most nine.
#[inline]
pub fn number(digits: &[u8]) -> Option<u32> {
    leading_number(digits).map(|(number, _)| number)
}

/// The value and the length of the one to nine digits with which `text` starts.
#[inline(always)]
pub fn leading_number(text: &[u8]) -> Option<(u32, usize)> {
    let (mut number, mut length) = (0_u32, 0);
    while let Some(digit @ 0..=9) = text.get(length).map(|byte| byte.wrapping_sub(b'0')) {
        (number, length) = (number.wrapping_mul(10).wrapping_add(digit.into()), length + 1);
    }
    (1..10).contains(&length).then_some((number, length))
}

fn close_quote(lexer: &mut Lexer<Token>) -> bool {
    memchr::memchr(b'"', lexer.remainder()).map(|length| lexer.bump(length + 1)).is_some()
}
