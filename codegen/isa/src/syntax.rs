//! Instructions as `llvm-mc` writes them. This file holds the spellings that the printer and the parser share.

mod parse;
mod print;

pub use parse::SyntaxError;

use crate::field::*;
use crate::{File, Form, Format, Info, OperandInfo, Reg, Slot, Unit, ValueKind};

/// The scalar registers past the numbered ones: name, number and width.
const SPECIAL_REGISTERS: [(&str, u8, u8); 14] = [
    ("vcc", 106, 2),
    ("vcc_lo", 106, 1),
    ("vcc_hi", 107, 1),
    ("m0", 124, 1),
    ("exec", 126, 2),
    ("exec_lo", 126, 1),
    ("exec_hi", 127, 1),
    ("src_shared_base", 235, 2),
    ("src_shared_limit", 236, 2),
    ("src_private_base", 237, 2),
    ("src_private_limit", 238, 2),
    ("src_vccz", 251, 1),
    ("src_execz", 252, 1),
    ("src_scc", 253, 1),
];

const FILE_LETTERS: [(File, char); 3] = [(File::Scalar, 's'), (File::Vector, 'v'), (File::Accumulator, 'a')];
const SUFFIXES: [(Form, &str); 4] =
    [(Form::Full, "_e64"), (Form::Short, "_e32"), (Form::Sdwa, "_sdwa"), (Form::Dpp, "_dpp")];
const OUTPUT_MODIFIERS: [&str; 4] = ["mul:1", "mul:2", "mul:4", "div:2"];

/// The least and the greatest argument of a pattern that takes one.
type Arguments = Option<(u64, u64)>;

/// The DPP patterns past `quad_perm`: name, first code, and the arguments that this and the following codes stand for.
const DPP_PATTERNS: [(&str, u64, Arguments); 12] = [
    ("row_shl", 0x101, Some((1, 15))),
    ("row_shr", 0x111, Some((1, 15))),
    ("row_ror", 0x121, Some((1, 15))),
    ("wave_shl", 0x130, Some((1, 1))),
    ("wave_rol", 0x134, Some((1, 1))),
    ("wave_shr", 0x138, Some((1, 1))),
    ("wave_ror", 0x13c, Some((1, 1))),
    ("row_mirror", 0x140, None),
    ("row_half_mirror", 0x141, None),
    ("row_bcast", 0x142, Some((15, 15))),
    ("row_bcast", 0x143, Some((31, 31))),
    ("row_newbcast", 0x150, Some((0, 15))),
];

impl Reg {
    /// The name of a scalar register that has no number in assembly.
    pub fn special_name(self) -> Option<&'static str> {
        let is_own = |&&(_, index, dwords): &&_| self == Reg { file: File::Scalar, index, dwords };
        SPECIAL_REGISTERS.iter().find(is_own).map(|special| special.0)
    }
}

/// How a modifier is written after the operands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// `name`.
    Flag,
    /// `name:7`.
    Number,
    /// `name:0xf` or `name:WORD_1`, even when it has its default value.
    Always,
    /// `name:[1,0]`, for the bits of the field that this mask has.
    Bits(u64),
    /// One of [`OUTPUT_MODIFIERS`].
    Output,
    /// `quad_perm:[0,1,2,3]`, or one of [`DPP_PATTERNS`].
    Pattern,
}

struct Modifier {
    name: &'static str,
    field: Field,
    style: Style,
    /// Its value when it is not written.
    default: u64,
}

/// The modifiers that may follow an instruction's operands, in the order that the assembler wants.
fn modifiers(info: &'static Info, form: Form) -> impl Iterator<Item = Modifier> {
    const DWORD: u64 = 6;
    const PRESERVE: u64 = 2;
    let allowed = info.allowed_mods(form);
    let own = move |field, style| info.takes(field).then_some(Modifier { name: field.name, field, style, default: 0 });
    let renamed = |name, modifier: Option<Modifier>| modifier.map(|modifier| Modifier { name, ..modifier });
    let when = move |applies: bool, field: Field, style, default| {
        (applies && field.is_set(allowed)).then_some(Modifier { name: field.name, field, style, default })
    };
    let (is_sdwa, is_dpp) = (form == Form::Sdwa, form == Form::Dpp || info.format == Format::Dpp);
    let (is_packed, sources) = (info.takes(NEG_HI), (1 << info.sources()) - 1);
    let is_mixed = info.format == Format::Vop3p && info.takes(ABS);
    let is_f64 = info.uses.iter().any(|row| row.kind == ValueKind::Float64);
    [
        own(IDXEN, Style::Flag),
        own(OFFEN, Style::Flag),
        own(OFFSET, Style::Number),
        own(OFFSET0, Style::Number),
        own(OFFSET1, Style::Number),
        renamed(
            if info.unit == Unit::Smem { "glc" } else { "sc0" },
            SC0.is_set(allowed | info.implied_mods()).then_some(Modifier {
                name: "",
                field: SC0,
                style: Style::Flag,
                default: 0,
            }),
        ),
        own(NT, Style::Flag),
        own(SC1, Style::Flag),
        own(OP_SEL, Style::Bits(if info.format == Format::Vop3p { sources } else { sources | 8 })),
        when(true, OP_SEL_HI, Style::Bits(sources), if is_mixed { 0 } else { sources }),
        renamed("neg_lo", when(is_packed, NEG, Style::Bits(sources), 0)),
        own(NEG_HI, Style::Bits(sources)),
        when(true, CLAMP, Style::Flag, 0),
        own(OMOD, Style::Output),
        when(is_sdwa, DST_SEL, Style::Always, DWORD),
        when(is_sdwa, DST_UNUSED, Style::Always, PRESERVE),
        when(is_sdwa, SRC0_SEL, Style::Always, DWORD),
        when(is_sdwa, SRC1_SEL, Style::Always, DWORD),
        when(is_dpp, DPP_CTRL, Style::Pattern, 0),
        when(is_dpp, ROW_MASK, Style::Always, 15),
        when(is_dpp, BANK_MASK, Style::Always, 15),
        when(is_dpp, BOUND_CTRL, Style::Number, 0),
        own(CBSZ, Style::Number),
        own(ABID, Style::Number),
        if is_f64 { renamed("neg", own(BLGP, Style::Bits(7))) } else { own(BLGP, Style::Number) },
    ]
    .into_iter()
    .flatten()
}

/// The operands that are written out: results first, and each slot once.
fn written(info: &'static Info) -> impl Iterator<Item = &'static OperandInfo> {
    let is_new = |row: &&OperandInfo| row.slot != Slot::Implicit && info.defs.iter().all(|def| def.slot != row.slot);
    info.defs.iter().chain(info.uses.iter().filter(is_new))
}

/// The bits that are set in `mask`, lowest first.
fn bits_of(mask: u64) -> impl Iterator<Item = u32> {
    (0..u64::BITS - mask.leading_zeros()).filter(move |bit| mask >> bit & 1 != 0)
}
