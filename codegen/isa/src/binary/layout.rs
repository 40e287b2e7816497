//! The bit layout of each GFX9 format. An instruction's first two dwords are taken as one little-endian word.

use crate::field::*;
use crate::{Form, Format, Info, Slot};

/// The operand code that stands for the literal.
pub const LITERAL: u16 = 255;
/// The operand code of the first VGPR.
pub const FIRST_VGPR: u16 = 256;
/// The SGPR number that stands for `off`.
pub const OFF: u64 = 0x7f;

/// Some bits of the word: the lowest, and how many.
#[derive(Clone, Copy)]
pub struct Bits(pub u8, pub u8);

impl Bits {
    #[inline]
    pub const fn mask(self) -> u64 {
        ((1 << self.1) - 1) << self.0
    }
}

/// How an operand turns into bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Coding {
    /// An operand code: an SGPR, a constant, or in nine bits a VGPR.
    Source,
    /// A register's number, in the file that the operand accepts.
    Register,
    /// An SGPR's number, without this many low bits.
    Aligned(u8),
    /// An SGPR's number, or [`OFF`].
    OrOff,
    /// A register's number, with this bit set; or nothing for `off`.
    Enabled(u8),
    /// An SGPR's number, with this bit set; or nothing for VCC.
    OrVcc(u8),
    /// A VGPR's number, or a scalar operand code with this bit set.
    OrScalar(u8),
    /// Nothing: it must be VCC.
    Vcc,
    /// A signed distance in dwords.
    Relative,
}

/// Where an operand goes.
#[derive(Clone, Copy)]
pub struct Place {
    pub bits: Bits,
    pub coding: Coding,
    /// The bit that chooses AGPRs, for an operand that may be in either file.
    pub accumulator: u8,
}

/// Some bits of the modifier word, and where they go.
#[derive(Clone, Copy)]
pub struct Piece {
    pub from: Bits,
    pub to: u8,
}

/// One way of encoding instructions.
pub struct Layout {
    /// The format of the instructions that it encodes; VOP3 also encodes those of VOP1, VOP2 and VOPC.
    pub format: Format,
    pub form: Form,
    /// Its length without a literal.
    pub bytes: u8,
    /// The bits that are always set.
    pub fixed: u64,
    pub opcode: Bits,
    /// By [`Slot`].
    pub places: [Option<Place>; Slot::Implicit as usize],
    pub pieces: &'static [Piece],
    /// The width of `:offset`, if it is sign-extended.
    pub signed_offset: u8,
}

const fn layout(format: Format, bytes: u8, fixed: u64, opcode: Bits, pieces: &'static [Piece]) -> Layout {
    Layout { format, form: Form::Full, bytes, fixed, opcode, places: [None; _], pieces, signed_offset: 0 }
}

const fn whole(field: Field, to: u8) -> Piece {
    part(field, 0, field.width as u8, to)
}

const fn part(field: Field, first: u8, count: u8, to: u8) -> Piece {
    Piece { from: Bits(field.shift as u8 + first, count), to }
}

use Coding::{Aligned, Enabled, OrOff, OrScalar, OrVcc, Register, Relative, Source, Vcc};
use Slot::{Address, Base, Carry, Data, Dst, Label, Offset, SecondData, Src0, Src1, Src2};

const SOP1: Layout =
    layout(Format::Sop1, 4, 0xbe80_0000, Bits(8, 8), &[]).with(Dst, 16, 7, Register).with(Src0, 0, 8, Source);
const SOPC: Layout =
    layout(Format::Sopc, 4, 0xbf00_0000, Bits(16, 7), &[]).with(Src0, 0, 8, Source).with(Src1, 8, 8, Source);
const SOP2: Layout =
    Layout { format: Format::Sop2, fixed: 0x8000_0000, opcode: Bits(23, 7), ..SOPC }.with(Dst, 16, 7, Register);
const SOPK: Layout = layout(Format::Sopk, 4, 0xb000_0000, Bits(23, 5), &[whole(SIMM, 0)])
    .with(Dst, 16, 7, Register)
    .with(Src0, 16, 7, Register);
const SOPP: Layout = layout(Format::Sopp, 4, 0xbf80_0000, Bits(16, 7), &[whole(SIMM, 0)]).with(Label, 0, 16, Relative);

/// With only an SGPR for an offset. The encoder has no need of it.
const SMEM_REGISTER: Layout = layout(Format::Smem, 8, 0xc000_0000, Bits(18, 8), &[whole(SC0, 16)])
    .with(Dst, 6, 7, Register)
    .with(Base, 0, 6, Aligned(1))
    .with(Offset, 32, 7, Register);
const SMEM: Layout = Layout {
    fixed: 0xc002_0000,
    pieces: &[whole(SC0, 16), part(OFFSET, 0, 21, 32)],
    signed_offset: 21,
    ..SMEM_REGISTER
}
.with(Offset, 57, 7, Enabled(14));

const VOP1: Layout = Layout { form: Form::Short, ..layout(Format::Vop1, 4, 0x7e00_0000, Bits(9, 8), &[]) }
    .with(Dst, 17, 8, Register)
    .with(Src0, 0, 9, Source);
const VOP2: Layout = Layout { format: Format::Vop2, fixed: 0, opcode: Bits(25, 6), ..VOP1 }
    .with(Src1, 9, 8, Register)
    .with(Src2, 0, 0, Vcc)
    .with(Carry, 0, 0, Vcc);
const VOPC: Layout =
    Layout { format: Format::Vopc, fixed: 0x7c00_0000, opcode: Bits(17, 8), ..VOP2 }.with(Dst, 0, 0, Vcc);

const DPP_PIECES: &[Piece] = &[
    whole(DPP_CTRL, 40),
    whole(BOUND_CTRL, 51),
    part(NEG, 0, 1, 52),
    part(ABS, 0, 1, 53),
    part(NEG, 1, 1, 54),
    part(ABS, 1, 1, 55),
    whole(BANK_MASK, 56),
    whole(ROW_MASK, 60),
];
const VOP1_DPP: Layout = VOP1.dpp();
const VOP2_DPP: Layout = VOP2.dpp();

/// The first four concern a result in a VGPR.
const SDWA_PIECES: &[Piece] = &[
    whole(DST_SEL, 40),
    whole(DST_UNUSED, 43),
    whole(CLAMP, 45),
    whole(OMOD, 46),
    whole(SRC0_SEL, 48),
    part(SEXT, 0, 1, 51),
    part(NEG, 0, 1, 52),
    part(ABS, 0, 1, 53),
    whole(SRC1_SEL, 56),
    part(SEXT, 1, 1, 59),
    part(NEG, 1, 1, 60),
    part(ABS, 1, 1, 61),
];
const VOP1_SDWA: Layout = VOP1.sdwa();
const VOP2_SDWA: Layout = VOP2.sdwa();
const VOPC_SDWA: Layout = Layout { pieces: SDWA_PIECES.split_at(4).1, ..VOPC.sdwa() }.with(Dst, 40, 7, OrVcc(47));

/// A second result takes the place of `abs` and `op_sel`.
const VOP3: Layout = layout(
    Format::Vop3,
    8,
    0xd000_0000,
    Bits(16, 10),
    &[whole(ABS, 8), whole(OP_SEL, 11), whole(CLAMP, 15), whole(OMOD, 59), whole(NEG, 61)],
)
.with(Dst, 0, 8, Register)
.with(Carry, 8, 7, Register)
.with(Src0, 32, 9, Source)
.with(Src1, 41, 9, Source)
.with(Src2, 50, 9, Source);
/// The mixed-precision instructions keep `abs` where the others keep `neg_hi`.
const VOP3P: Layout = Layout {
    format: Format::Vop3p,
    fixed: 0xd380_0000,
    opcode: Bits(16, 7),
    pieces: &[
        whole(NEG_HI, 8),
        whole(ABS, 8),
        part(OP_SEL, 0, 3, 11),
        part(OP_SEL_HI, 2, 1, 14),
        whole(CLAMP, 15),
        part(OP_SEL_HI, 0, 2, 59),
        whole(NEG, 61),
    ],
    ..VOP3
};
const MATRIX: Layout =
    Layout { format: Format::Matrix, pieces: &[whole(CBSZ, 8), whole(ABID, 11), whole(BLGP, 61)], ..VOP3P }
        .accumulator(&[Dst, Src2], 15)
        .accumulator(&[Src0], 59)
        .accumulator(&[Src1], 60);

const DS: Layout = layout(Format::Ds, 8, 0xd800_0000, Bits(17, 8), &[part(OFFSET, 0, 16, 0)])
    .with(Address, 32, 8, Register)
    .with(Data, 40, 8, Register)
    .with(SecondData, 48, 8, Register)
    .with(Dst, 56, 8, Register)
    .accumulator(&[Dst, Data, SecondData], 25);

const FLAT_PIECES: &[Piece] = &[part(OFFSET, 0, 12, 0), whole(SC0, 16), whole(NT, 17), whole(SC1, 25)];
const FLAT: Layout = layout(Format::Flat, 8, 0xdc00_0000, Bits(18, 7), FLAT_PIECES)
    .with(Address, 32, 8, Register)
    .with(Data, 40, 8, Register)
    .with(Dst, 56, 8, Register)
    .accumulator(&[Dst, Data], 55);
const GLOBAL: Layout = Layout {
    format: Format::Global,
    fixed: 0xdc00_8000,
    pieces: &[part(OFFSET, 0, 13, 0), whole(SC0, 16), whole(NT, 17), whole(SC1, 25)],
    signed_offset: 13,
    ..FLAT
}
.with(Base, 48, 7, OrOff);
const SCRATCH: Layout =
    Layout { format: Format::Scratch, fixed: 0xdc00_4000, ..GLOBAL }.with(Address, 32, 8, Enabled(13));

const MUBUF: Layout = layout(
    Format::Mubuf,
    8,
    0xe000_0000,
    Bits(18, 7),
    &[part(OFFSET, 0, 12, 0), whole(OFFEN, 12), whole(IDXEN, 13), whole(SC0, 14), whole(SC1, 15), whole(NT, 17)],
)
.with(Address, 32, 8, Register)
.with(Data, 40, 8, Register)
.with(Dst, 40, 8, Register)
.with(Base, 48, 5, Aligned(2))
.with(Offset, 56, 8, Source)
.accumulator(&[Dst, Data], 55);

/// Every layout.
#[rustfmt::skip]
pub static ALL: [&Layout; 23] = [
    &SOP1, &SOP2, &SOPC, &SOPK, &SOPP, &SMEM, &SMEM_REGISTER, &VOP1_DPP, &VOP2_DPP, &VOP1_SDWA, &VOP2_SDWA, &VOPC_SDWA,
    &VOP1, &VOP2, &VOPC, &VOP3, &VOP3P, &MATRIX, &DS, &FLAT, &GLOBAL, &SCRATCH, &MUBUF,
];

impl Layout {
    /// The layout of an instruction in a form that it has.
    #[inline]
    pub fn of(info: &Info, form: Form) -> &'static Self {
        match (info.format, if info.short_only { Form::Short } else { form }) {
            (Format::Sop1, _) => &SOP1,
            (Format::Sop2, _) => &SOP2,
            (Format::Sopc, _) => &SOPC,
            (Format::Sopk, _) => &SOPK,
            (Format::Sopp, _) => &SOPP,
            (Format::Smem, _) => &SMEM,
            (Format::Vop1 | Format::Vop2 | Format::Vopc, Form::Full) | (Format::Vop3, _) => &VOP3,
            (Format::Vop1, Form::Short) => &VOP1,
            (Format::Vop1, Form::Sdwa) => &VOP1_SDWA,
            (Format::Vop1, Form::Dpp) | (Format::Dpp, _) => &VOP1_DPP,
            (Format::Vop2, Form::Short) => &VOP2,
            (Format::Vop2, Form::Sdwa) => &VOP2_SDWA,
            (Format::Vop2, Form::Dpp) => &VOP2_DPP,
            (Format::Vopc, Form::Sdwa) => &VOPC_SDWA,
            (Format::Vopc, _) => &VOPC,
            (Format::Vop3p, _) => &VOP3P,
            (Format::Matrix, _) => &MATRIX,
            (Format::Ds, _) => &DS,
            (Format::Flat, _) => &FLAT,
            (Format::Global, _) => &GLOBAL,
            (Format::Scratch, _) => &SCRATCH,
            (Format::Mubuf, _) => &MUBUF,
        }
    }

    /// Whether `word` has the bits that are always set, and no others in the part that names the format.
    pub fn may_hold(&self, word: u64) -> bool {
        const FORMAT: Bits = Bits(26, 6);
        word & (self.fixed | FORMAT.mask() & !self.opcode.mask()) == self.fixed
    }

    /// What it adds to the opcode of an instruction, if it can encode it.
    #[inline]
    pub fn first_opcode(&self, info: &Info) -> Option<u16> {
        match (self.format, info.format) {
            (Format::Vop3, _) if info.short_only => None,
            (Format::Vop3, Format::Vop2) => Some(0x100),
            (Format::Vop3, Format::Vop1) => Some(0x140),
            (Format::Vop3, Format::Vopc) | (Format::Vop1, Format::Dpp) => Some(0),
            (own, format) => (own == format).then_some(0),
        }
    }

    /// The bits that hold a modifier word.
    #[inline]
    pub fn pack_mods(&self, mods: u64) -> u64 {
        self.pieces.iter().fold(0, |word, piece| word | (mods & piece.from.mask()) >> piece.from.0 << piece.to)
    }

    /// The modifiers among `allowed` that `word` holds.
    #[inline]
    pub fn unpack_mods(&self, word: u64, allowed: u64) -> u64 {
        let piece = |piece: &Piece| word >> piece.to << piece.from.0 & piece.from.mask();
        let mods = self.pieces.iter().fold(0, |mods, next| mods | piece(next)) & allowed;
        match self.signed_offset {
            0 => mods,
            width => OFFSET.set(mods, Field { width: width.into(), ..OFFSET }.get(mods)),
        }
    }

    const fn with(mut self, slot: Slot, at: u8, width: u8, coding: Coding) -> Self {
        self.places[slot as usize] = Some(Place { bits: Bits(at, width), coding, accumulator: 0 });
        self
    }

    const fn accumulator(mut self, mut slots: &[Slot], bit: u8) -> Self {
        while let [slot, rest @ ..] = slots {
            self.places[*slot as usize].as_mut().expect("the slot has a place").accumulator = bit;
            slots = rest;
        }
        self
    }

    const fn dpp(self) -> Self {
        Self { form: Form::Dpp, bytes: 8, fixed: self.fixed | 0xfa, pieces: DPP_PIECES, ..self }
            .with(Src0, 32, 8, Register)
    }

    const fn sdwa(self) -> Self {
        Self { form: Form::Sdwa, bytes: 8, fixed: self.fixed | 0xf9, pieces: SDWA_PIECES, ..self }
            .with(Src0, 32, 8, OrScalar(55))
            .with(Src1, 9, 8, OrScalar(63))
    }
}
