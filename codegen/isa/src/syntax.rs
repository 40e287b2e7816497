//! Instructions as `llvm-mc` writes them. This file holds the spellings that the printer and the parser share.
//!
//! With no target, as in IR text, an instruction goes by the name of its row and may have any processor's modifiers.

mod expression;
mod graphics;
mod immediate;
mod listing;
mod names;
mod parse;
mod print;

pub use expression::fold_expressions;
pub use immediate::depctr;
pub use listing::Listing;
pub use parse::SyntaxError;

use crate::field::*;
use crate::{AccessKind, Family, Feature, File, Form, Format, Info, OperandInfo, Reg, Slot, Target, Unit, ValueKind};

/// The scalar registers past the numbered ones: name, number and width, which is 0 if it may be 1 or 2.
const SPECIAL_REGISTERS: [(&str, u8, u8); 18] = [
    ("flat_scratch", 102, 2),
    ("flat_scratch_lo", 102, 1),
    ("flat_scratch_hi", 103, 1),
    ("vcc", 106, 2),
    ("vcc_lo", 106, 1),
    ("vcc_hi", 107, 1),
    ("m0", 124, 1),
    ("null", 125, 0),
    ("exec", 126, 2),
    ("exec_lo", 126, 1),
    ("exec_hi", 127, 1),
    ("src_shared_base", 235, 0),
    ("src_shared_limit", 236, 0),
    ("src_private_base", 237, 0),
    ("src_private_limit", 238, 0),
    ("src_vccz", 251, 1),
    ("src_execz", 252, 1),
    ("src_scc", 253, 1),
];
const TTMPS: std::ops::Range<u8> = Reg::ttmp(0).index..Reg::ttmp(16).index;

const FILE_LETTERS: [(File, &str); 3] = [(File::Scalar, "s"), (File::Vector, "v"), (File::Accumulator, "a")];
const SUFFIXES: [(Form, &str); 4] =
    [(Form::Full, "_e64"), (Form::Short, "_e32"), (Form::Sdwa, "_sdwa"), (Form::Dpp, "_dpp")];
const OUTPUT_MODIFIERS: [&str; 4] = ["mul:1", "mul:2", "mul:4", "div:2"];

/// GFX12's names for parts of `:op_sel`. The bits of the first are reversed.
const READ_BYTE: Field = Field { name: "byte_sel", width: 2, values: &["0", "2", "1", "3"], ..OP_SEL };
const WRITTEN_BYTE: Field = Field { name: "byte_sel", shift: OP_SEL.shift + 2, width: 2, ..OP_SEL };

/// The least and the greatest argument of a pattern that takes one.
type Arguments = Option<(u64, u64)>;

/// The DPP patterns past `quad_perm`: name, first code, and the arguments that this and the following codes stand for.
const DPP_PATTERNS: [(&str, u64, Arguments); 14] = [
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
    ("row_share", 0x150, Some((0, 15))),
    ("row_xmask", 0x160, Some((0, 15))),
];

/// The pattern that a code past those of `quad_perm` stands for, and its argument.
fn dpp_pattern(code: u64, target: Option<&Target>) -> Option<(&'static str, Option<u64>)> {
    let other_name = if has(target, Feature::HasDppRowXmask) { "row_newbcast" } else { "row_share" };
    match DPP_PATTERNS.into_iter().rfind(|pattern| pattern.1 <= code && pattern.0 != other_name)? {
        (name, first, None) => (code == first).then_some((name, None)),
        (name, first, Some((least, most))) => {
            (code - first <= most - least).then_some((name, Some(code - first + least)))
        }
    }
}

impl Target {
    /// Whether it has this value of `:dpp_ctrl`.
    pub fn has_dpp_pattern(&self, code: u64) -> bool {
        match dpp_pattern(code, Some(self)) {
            None => code < 0x100,
            Some(("wave_shl" | "wave_rol" | "wave_shr" | "wave_ror" | "row_bcast", _)) => self.has(Feature::HasWaveDpp),
            Some(("row_newbcast" | "row_share", _)) => self.has(Feature::HasDppRowShare),
            Some(("row_xmask", _)) => self.has(Feature::HasDppRowXmask),
            Some(_) => true,
        }
    }
}

/// The values of `:th` for each kind of access. At the scope of the system, the fourth is `BYPASS` but for an atomic.
fn temporal_hints(kind: AccessKind) -> (&'static str, [&'static str; 8]) {
    match kind {
        AccessKind::Load => ("TH_LOAD_", ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "7"]),
        AccessKind::Store => ("TH_STORE_", ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"]),
        AccessKind::Atomic => ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "5", "CASCADE_NT", "7"]),
    }
}
const BYPASS: u64 = 3;

fn has(target: Option<&Target>, feature: Feature) -> bool {
    target.is_some_and(|target| target.has(feature))
}

impl Reg {
    /// The name of a scalar register that has no number in assembly.
    fn special_name(self, target: Option<&Target>) -> Option<&'static str> {
        let is_own = |&&(_, index, dwords): &&(_, u8, u8)| {
            index == self.index && (dwords == self.dwords || dwords == 0 && self.dwords <= 2)
        };
        let is_numbered = u16::from(self.index) < target.map_or(Reg::VCC.index.into(), Target::max_sgprs);
        SPECIAL_REGISTERS.iter().find(is_own).filter(|_| self.file == File::Scalar && !is_numbered).map(|own| own.0)
    }

    fn is_ttmp(self) -> bool {
        self.file == File::Scalar && TTMPS.contains(&self.index) && self.dwords <= TTMPS.end - self.index
    }

    /// Whether it is a scalar register past the numbered ones that exists.
    pub(crate) fn is_special(self, target: Option<&Target>) -> bool {
        self.is_ttmp() || self.special_name(target).is_some()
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
    /// `name:SCOPE_SE`.
    Named,
    /// One of [`temporal_hints`].
    Hint(AccessKind),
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
fn modifiers(info: &'static Info, form: Form, target: Option<&Target>) -> impl Iterator<Item = Modifier> + use<> {
    const DWORD: u64 = 6;
    const PRESERVE: u64 = 2;
    let allowed = info.allowed_mods(form, target);
    let cached = allowed | info.implied_mods(form, target);
    let cache = |name, field: Field, style| {
        (!info.unit.is_vector_alu() && field.is_set(cached)).then_some(Modifier { name, field, style, default: 0 })
    };
    let has_scope_bits = target.is_none() || has(target, Feature::HasScopeBits);
    let own = move |field, style| info.takes(field).then_some(Modifier { name: field.name, field, style, default: 0 });
    let flag = |field: Field| Some(Modifier { name: field.name, field, style: Style::Flag, default: 0 });
    let renamed = |name, modifier: Option<Modifier>| modifier.map(|modifier| Modifier { name, ..modifier });
    let when = move |applies: bool, field: Field, style, default| {
        (applies && field.is_set(allowed)).then_some(Modifier { name: field.name, field, style, default })
    };
    let (is_sdwa, is_dpp) = (form == Form::Sdwa, form == Form::Dpp || info.format == Format::Dpp);
    let sources = (1 << info.sources()) - 1;
    let selects = match () {
        _ if matches!(info.format, Format::Vop3p | Format::ScaledMatrix) => sources,
        _ if info.permutes_lanes() => 3,
        _ if info.writes_byte() => 15,
        _ => sources | 8,
    };
    let is_f64 = info.uses.iter().any(|row| row.kind == ValueKind::Float64);
    let encoded = |field: Field, style| own(field, style).filter(|_| field.is_set(allowed));
    let is_gfx11 = target.is_some_and(|target| target.family() == Family::Gfx11);
    [
        encoded(DMASK, Style::Always),
        encoded(DIM, Style::Always),
        encoded(UNORM, Style::Flag),
        own(FORMAT, Style::Number).map(|format| Modifier { default: 1, ..format }),
        own(IDXEN, Style::Flag),
        own(OFFEN, Style::Flag),
        own(OFFSET, Style::Number),
        own(OFFSET0, Style::Number),
        own(OFFSET1, Style::Number),
        cache(if info.unit != Unit::Smem && has_scope_bits { "sc0" } else { "glc" }, SC0, Style::Flag),
        cache(if has_scope_bits { "nt" } else { "slc" }, NT, Style::Flag),
        cache("sc1", SC1, Style::Flag),
        cache("lds", LDS, Style::Flag).filter(|_| info.loads_to_lds()),
        cache("dlc", DLC, Style::Flag),
        info.access.and_then(|access| cache("th", TH, Style::Hint(access.kind))),
        cache("scope", CACHE_SCOPE, Style::Named),
        encoded(A16, Style::Flag),
        encoded(TFE, Style::Flag),
        encoded(LWE, Style::Flag),
        encoded(DA, Style::Flag),
        encoded(D16, Style::Flag),
        own(DONE, Style::Flag),
        own(COMPR, Style::Flag),
        encoded(VM, Style::Flag),
        flag(ROW_EN).filter(|_| info.format == Format::Exp && info.reads_m0),
        own(HIGH, Style::Flag),
        renamed(if is_gfx11 { "wait_vdst" } else { WAIT_VA_VDST.name }, own(WAIT_VA_VDST, Style::Number)),
        encoded(WAIT_VM_VSRC, Style::Number),
        own(NATIVE, Style::Flag).filter(|_| target.is_none()),
        own(MARK, Style::Flag).filter(|_| target.is_none()),
        own(NTH_MARK, Style::Number).filter(|_| target.is_none()),
        own(DEFERRED, Style::Flag).filter(|_| target.is_none()),
        flag(DUAL).filter(|_| target.is_none() && info.encodings.iter().any(|own| own.format.is_short())),
        own(BITOP3, Style::Number),
        own(INDEX_KEY, Style::Number),
        match own(OP_SEL, Style::Bits(selects)) {
            Some(_) if info.widens_bytes() => when(true, READ_BYTE, Style::Named, 0),
            Some(_) if info.writes_byte() && target.is_some_and(|target| target.family() == Family::Gfx12) => {
                when(true, WRITTEN_BYTE, Style::Number, 0)
            }
            list => list,
        },
        when(true, OP_SEL_HI, Style::Bits(sources), if lists_signs(info) { sources } else { 0 }),
        renamed("neg_lo", when(lists_signs(info), NEG, Style::Bits(sources), 0)),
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
        when(is_dpp || info.takes(BOUND_CTRL), BOUND_CTRL, Style::Number, 0),
        when(is_dpp || info.takes(FI), FI, Style::Number, 0),
        own(WAIT_EXP, Style::Number),
        own(CBSZ, Style::Number),
        own(ABID, Style::Number),
        if is_f64 && has_scope_bits { renamed("neg", own(BLGP, Style::Bits(7))) } else { own(BLGP, Style::Number) },
    ]
    .into_iter()
    .flatten()
}

/// Whether `:neg` follows the operands as a list, instead of marking each.
fn lists_signs(info: &Info) -> bool {
    info.format == Format::Vop3p && !info.takes(ABS)
}

/// Whether the assembler wants the low half of a register named too. LLVM does for GFX11 alone.
fn names_low_halves(target: Option<&Target>) -> bool {
    target.is_some_and(|target| target.family() == Family::Gfx11)
}

/// Whether the immediate goes before the operand.
fn leads_with_immediate(info: &Info) -> bool {
    info.name.starts_with("s_setreg")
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
