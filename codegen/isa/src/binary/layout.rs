//! How a bit layout is described. An instruction's dwords are taken as one little-endian word.

use super::{gfx9, gfx11, gfx12};
use crate::field::*;
use crate::{Encoding, Family, Feature, Form, Format, Info, Slot, Target};

/// The operand code that stands for the literal.
pub const LITERAL: u16 = 255;
/// The operand code of the first VGPR.
pub const FIRST_VGPR: u16 = 256;
/// The operand code of `null`, where there is one. It has changed places with M0.
pub const NULL: u8 = 124;

/// Some bits of the word: the lowest, and how many.
#[derive(Clone, Copy)]
pub struct Bits(pub u8, pub u8);

impl Bits {
    #[inline]
    pub const fn mask(self) -> u128 {
        !u128::MAX.unbounded_shl(self.1 as u32) << self.0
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
    /// An SGPR's number, or this one for `off`.
    OrOff(u8),
    /// An SGPR's number, or [`NULL`] for the constant 0.
    OrZero,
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
    pub accumulator: Option<u8>,
}

/// Some bits of the modifier word, and where they go.
#[derive(Clone, Copy)]
pub struct Piece {
    pub from: Bits,
    pub mask: u64,
    pub to: u8,
}

/// The number that VOP3 gives the first instruction of VOP2.
pub const FIRST_VOP2: u16 = 0x100;

/// One way of encoding instructions.
pub struct Layout {
    /// The format of the instructions that it encodes; VOP3 also encodes those of VOP1, VOP2 and VOPC.
    pub format: Format,
    pub form: Form,
    /// Its length without a literal.
    pub bytes: u8,
    /// The bits that are always set.
    pub fixed: u128,
    pub opcode: Bits,
    /// By [`Slot`].
    pub places: [Option<Place>; Slot::Implicit as usize],
    pub pieces: &'static [Piece],
    /// The width of `:offset`, if it is sign-extended.
    pub signed_offset: u8,
    /// Whether a literal may follow.
    pub has_literal: bool,
    /// The number that VOP3 gives the first instruction of VOP1.
    pub first_vop1: u16,
    /// Where it names the VGPRs of an image's address after the first.
    pub further_addresses: &'static [u8],
}

/// The layouts of a family.
pub struct Layouts {
    /// In the order in which the decoder tries them. The encoder takes the first for a format and a form.
    pub all: &'static [&'static Layout],
    by_format: [[Option<&'static Layout>; Form::Dpp as usize + 1]; Format::Mubuf as usize + 1],
}

impl Layouts {
    pub const fn new(all: &'static [&'static Layout]) -> Self {
        let (mut by_format, mut rest) = ([[None; _]; _], all);
        while let [earlier @ .., layout] = rest {
            (by_format[layout.format as usize][layout.form as usize], rest) = (Some(*layout), earlier);
        }
        Self { all, by_format }
    }

    #[inline]
    pub fn of(target: &Target) -> &'static Self {
        match target.family() {
            Family::Gfx9 if target.has(Feature::HasArchitectedFlatScratch) => &gfx9::WITH_ARCHITECTED_SCRATCH,
            Family::Gfx9 => &gfx9::LAYOUTS,
            Family::Gfx11 => &gfx11::LAYOUTS,
            Family::Gfx12 => &gfx12::LAYOUTS,
        }
    }

    /// The layout of an instruction in a form that it has.
    #[inline]
    pub fn get(&self, encoding: &Encoding, form: Form) -> Option<&'static Layout> {
        let (format, form) = match (encoding.format, form) {
            (Format::Dpp, _) => (Format::Vop1, Form::Dpp),
            (format, Form::Full) if encoding.short_only => (format, Form::Short),
            (format, Form::Full) if format.is_short() => (Format::Vop3, form),
            other => other,
        };
        self.by_format[format as usize][form as usize]
    }
}

pub const fn layout(format: Format, bytes: u8, fixed: u128, opcode: Bits, pieces: &'static [Piece]) -> Layout {
    let (form, places, has_literal) = (Form::Full, [None; _], bytes == 4);
    Layout {
        format,
        form,
        bytes,
        fixed,
        opcode,
        places,
        pieces,
        signed_offset: 0,
        has_literal,
        first_vop1: 0,
        further_addresses: &[],
    }
}

pub const fn whole(field: Field, to: u8) -> Piece {
    part(field, 0, field.width as u8, to)
}

pub const fn part(field: Field, first: u8, count: u8, to: u8) -> Piece {
    let from = Bits(field.shift as u8 + first, count);
    Piece { from, mask: from.mask() as u64, to }
}

impl Layout {
    /// Whether `word` has the bits that are always set, and no others in the part that names the format.
    pub fn may_hold(&self, word: u128) -> bool {
        const FORMAT: Bits = Bits(26, 6);
        word & (self.fixed | FORMAT.mask() & !self.opcode.mask()) == self.fixed
    }

    /// The number that it gives an instruction, if it can encode it.
    #[inline]
    pub fn number(&self, encoding: &Encoding) -> Option<u16> {
        let first = match (self.format, encoding.format) {
            (Format::Vop3, _) if encoding.short_only => None,
            (Format::Vop3, Format::Vop2) => Some(FIRST_VOP2),
            (Format::Vop3, Format::Vop1) => Some(self.first_vop1),
            (Format::Vop3, Format::Vopc) | (Format::Vop1, Format::Dpp) => Some(0),
            (own, format) => (own == format).then_some(0),
        };
        Some(first? + encoding.opcode)
    }

    /// The bits that are always set for this instruction: a place for which it has no operand may name a register.
    #[inline]
    pub fn fixed_for(&self, info: &Info) -> u128 {
        const EXEC: u128 = 126;
        const HAS_OFFSET: u128 = 1 << 17;
        match self.format {
            Format::Vop3 if info.writes_exec && info.defs.is_empty() => self.fixed | EXEC,
            Format::Smem if info.uses.is_empty() => self.fixed & !HAS_OFFSET,
            Format::Global if info.uses.is_empty() => self.fixed | u128::from(NULL),
            _ => self.fixed,
        }
    }

    /// The bits that hold a modifier word.
    #[inline]
    pub fn pack_mods(&self, mods: u64) -> u128 {
        let piece = |piece: &Piece| u128::from((mods & piece.mask) >> piece.from.0) << piece.to;
        self.pieces.iter().filter(|piece| mods & piece.mask != 0).fold(0, |word, next| word | piece(next))
    }

    /// The modifiers among `allowed` that `word` holds.
    #[inline]
    pub fn unpack_mods(&self, word: u128, allowed: u64) -> u64 {
        let piece = |piece: &Piece| ((word >> piece.to) as u64) << piece.from.0 & piece.mask;
        let mods = self.pieces.iter().fold(0, |mods, next| mods | piece(next)) & allowed;
        match self.signed_offset {
            0 => mods,
            width => OFFSET.set(mods, Field { width: width.into(), ..OFFSET }.get(mods)),
        }
    }

    pub const fn with(mut self, slot: Slot, at: u8, width: u8, coding: Coding) -> Self {
        assert!(at % 64 + width <= 64, "the encoder writes an operand to one half of the word");
        self.places[slot as usize] = Some(Place { bits: Bits(at, width), coding, accumulator: None });
        self
    }

    pub const fn accumulator(mut self, mut slots: &[Slot], bit: u8) -> Self {
        while let [slot, rest @ ..] = slots {
            self.places[*slot as usize].as_mut().expect("the slot has a place").accumulator = Some(bit);
            slots = rest;
        }
        self
    }
}
