//! VOPD: two instructions in one. Each has the operands that it would have in VOP2, in other places.

use super::decode::{first_word, read};
use super::encode::Plan;
use super::gfx9::VOP2;
use super::layout::Bits;
use super::{Encoded, InstError, check};
use crate::Opcode::{self, *};
use crate::field::DUAL;
use crate::{Feature, File, Form, Inst, Operand, Target};

/// Two instructions in [`Form::Short`](crate::Form::Short) that both read their operands before either writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dual(pub [Inst; 2]);

const FORMAT: Bits = Bits(26, 6);
const FIXED: u128 = 0xc800_0000;
const BYTES: u8 = 8;
/// Where VOP2 has its two sources, and its result.
const SOURCES: Bits = Bits(0, 17);
const RESULT: Bits = Bits(17, 8);

/// The places of each half: its number, its sources and its result. The second's result lacks its lowest bit, which is
/// the opposite of the first's.
const PLACES: [[Bits; 3]; 2] = [[Bits(22, 4), Bits(0, 17), Bits(56, 8)], [Bits(17, 5), Bits(32, 17), Bits(49, 7)]];

/// The halves may not share a bank of the register file at any port. Results and addends see two banks, sources four.
const RESULT_BANKS: u8 = 2;
const SOURCE_BANKS: u8 = 4;
/// The SGPRs and literals that the halves may read between them.
const CONSTANT_BUS: usize = 2;

#[rustfmt::skip]
const NUMBERS: [(Opcode, u128); 16] = [
    (VFmacF32, 0), (VFmaakF32, 1), (VFmamkF32, 2), (VMulF32, 3), (VAddF32, 4), (VSubF32, 5), (VSubrevF32, 6),
    (VMulLegacyF32, 7), (VMovB32, 8), (VCndmaskB32, 9), (VMaxF32, 10), (VMinF32, 11), (VDot2cF32F16, 12),
    (VAddU32, 16), (VLshlrevB32, 17), (VAndB32, 18),
];

impl Dual {
    /// Whether `inst` may be half of some pair.
    #[inline]
    pub fn can_hold(inst: &Inst) -> bool {
        inst.form == Form::Short && inst.mods == 0 && number(inst.opcode).is_some()
    }

    /// The two as a pair, if the hardware can run them so and the second needs nothing of the first.
    #[inline]
    pub fn new([first, second]: [&Inst; 2], target: &Target) -> Option<Self> {
        let clash = |first: Operand, second: Operand, banks: u8| match (first, second) {
            (Operand::Reg(first), Operand::Reg(second)) => {
                first.file == File::Vector
                    && second.file == File::Vector
                    && (first.index ^ second.index) & (banks - 1) == 0
            }
            _ => false,
        };
        let second_source = |inst: &Inst| inst.uses[1 + usize::from(inst.opcode == VFmamkF32)];
        if number(first.opcode)? >> PLACES[0][0].1 != 0
            || clash(first.defs[0], second.defs[0], RESULT_BANKS)
            || clash(first.uses[0], second.uses[0], SOURCE_BANKS)
            || clash(second_source(first), second_source(second), SOURCE_BANKS)
            || clash(first.uses[2], second.uses[2], RESULT_BANKS)
            || second.uses.contains(&first.defs[0])
        {
            return None;
        }
        let halves = [*first, *second];
        let literals = usize::from(Self(halves).encode(target).ok()?.bytes > BYTES);
        let sgprs =
            || halves.iter().flat_map(|inst| inst.uses).filter_map(Operand::reg).filter(|reg| reg.file == File::Scalar);
        let distinct = sgprs().enumerate().filter(|&(index, reg)| !sgprs().take(index).any(|earlier| earlier == reg));
        (distinct.count() + literals <= CONSTANT_BUS).then_some(Self(halves))
    }

    /// Splits finished code into what issues at once: an instruction, or one marked `:dual` and the next.
    #[inline]
    pub fn issues(code: &[Inst]) -> impl Iterator<Item = &[Inst]> {
        code.chunk_by(|inst, _| Self::opens(inst))
    }

    /// Whether `inst` is marked as the first half of a pair.
    #[inline]
    pub fn opens(inst: &Inst) -> bool {
        inst.mods == DUAL.mask() && inst.form == Form::Short
    }

    /// The pair that one of [`Self::issues`] stands for.
    #[inline]
    pub fn of(issue: &[Inst]) -> Option<Self> {
        let &[first, second] = issue else { return None };
        Some(Self([Inst { mods: 0, ..first }, second]))
    }

    /// The pair at the start of `code` and its length in bytes, or nothing if that is in another format.
    pub fn decode(code: &[u8], target: &Target) -> Option<Result<(Self, usize), InstError>> {
        let word = first_word(code);
        let half = |places: [Bits; 3]| {
            let [number, sources, result] = places.map(|bits| (word & bits.mask()) >> bits.0);
            let result = if places[2].1 == RESULT.1 { result } else { result << 1 | !word >> PLACES[0][2].0 & 1 };
            let opcode = NUMBERS.iter().find(|own| own.1 == number).ok_or(InstError::Unknown)?.0;
            let (inst, bytes) = read(sources | result << RESULT.0 | word >> 64 << 32, opcode, &VOP2, target)?;
            check::operands(&inst, target).map(|()| (inst, bytes + 4))
        };
        (word & FORMAT.mask() == FIXED && is_on(target)).then(|| {
            let (first, second) = (half(PLACES[0])?, half(PLACES[1])?);
            match first.1.max(second.1) {
                bytes if bytes > code.len() => Err(InstError::Truncated),
                bytes => Ok((Self([first.0, second.0]), bytes)),
            }
        })
    }

    /// Its bits. The limits that no bits show are for [`Self::new`] to check.
    pub fn encode(&self, target: &Target) -> Result<Encoded, InstError> {
        let (mut word, mut literal) = (FIXED, None);
        for (inst, [place, sources, result]) in self.0.iter().zip(PLACES) {
            let own = number(inst.opcode).filter(|own| own >> place.1 == 0 && is_on(target));
            word |= own.ok_or(InstError::Unknown)? << place.0;
            let (bits, own) = Plan::unnumbered(inst.opcode, &VOP2, target).write(inst, target)?;
            word |= (bits & SOURCES.mask()) << sources.0 | bits >> (RESULT.0 + RESULT.1 - result.1) << result.0;
            if own.is_some_and(|own| *literal.get_or_insert(own) != own) {
                return Err(InstError::Literal);
            }
        }
        match self.0.map(|inst| inst.defs[0]) {
            [Operand::Reg(first), Operand::Reg(second)] if (first.index ^ second.index) & 1 != 0 => {
                Ok(Encoded { word, bytes: BYTES }.with(literal))
            }
            _ => Err(InstError::Register),
        }
    }
}

#[inline]
fn number(opcode: Opcode) -> Option<u128> {
    const BY_OPCODE: &[Option<u8>; Opcode::ALL.len()] = &{
        let (mut table, mut rest) = ([None; _], NUMBERS.as_slice());
        while let [(opcode, number), later @ ..] = rest {
            (table[*opcode as usize], rest) = (Some(*number as u8), later);
        }
        table
    };
    BY_OPCODE[opcode as usize].map(u128::from)
}

fn is_on(target: &Target) -> bool {
    target.has(Feature::HasDualIssue) && target.has(Feature::Wavefrontsize32)
}
