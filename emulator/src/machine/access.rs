//! Loads, stores and atomics: where each lane's address leads, and what moves.

mod bulk;
mod scalar;

use std::ops::Range;

use wavelift_ir::{Type, field::RMW};
use wavelift_isa::{
    AccessKind, Family, Feature, FloatMode, Format, Inst, Operand, Part, Reg, Setting, Slot, Target, field,
};
use wavelift_semantics::matrix::{Transposition, Tuple};

use super::counters::Ticket;
use super::lds::Lds;
use super::race::Accessor;
use super::registers::{Registers, lanes};
use super::scratch::Scratch;
use super::site::{operand, unmodelled};
use crate::error::{Check, Fault};
use crate::expect::little_endian;
use crate::memory::{Memory, Place, garbage};
use crate::resource::Resource;
use crate::texel::Components;

pub(super) use self::scalar::scalar_load;

const DWORD: usize = 4;

/// An instruction, and the LDS bytes that it writes.
pub(super) type LdsWrite<'a> = (Ticket<'a>, Vec<Range<usize>>);

/// The memories that a wave reaches.
pub(super) struct Spaces<'a> {
    pub global: &'a mut Memory,
    pub lds: &'a mut Lds,
    pub scratch: &'a mut Scratch,
    /// Takes the LDS bytes that the instruction writes.
    pub lds_writes: Vec<Range<usize>>,
    /// The loads of the same wave that may still write to LDS.
    pub lds_fills: &'a [LdsWrite<'a>],
    pub by: Accessor,
    pub mode: FloatMode,
}

/// A vector memory or LDS instruction, with its operands by role.
#[derive(Debug)]
pub(super) struct Access {
    format: Format,
    target: Target,
    shape: wavelift_isa::Access,
    update: Option<(Update, Type)>,
    transposition: Option<Transposition>,
    result: Option<Reg>,
    address: Operand,
    base: Operand,
    scalar_offset: Operand,
    /// A pair has two of each. Anything else uses the first offset only.
    data: [Operand; 2],
    offsets: [u64; 2],
    indexed: bool,
    offset_in_vgpr: bool,
    /// The format of a typed access.
    typed: Option<u64>,
}

/// What an atomic instruction leaves in memory.
#[derive(Clone, Copy, Debug)]
enum Update {
    /// The IR's operation with this value of the `:rmw` field.
    Rmw(u64),
    ReverseSubtract,
    /// The operand at the other place, if the one at this place is the old value. The places are 0 and 1.
    CompareSwap(usize),
}

impl Access {
    pub(super) fn new(inst: &Inst, shape: wavelift_isa::Access, target: &Target) -> Result<Self, Fault> {
        let info = inst.opcode.info();
        let atomic = || update(info.name, shape.bytes).ok_or_else(|| unmodelled("this atomic operation"));
        // A buffer atomic takes its operand from the registers that it returns the old value in.
        let is_tied_update = shape.kind == AccessKind::Atomic && info.uses.iter().any(|operand| operand.tied);
        let transposition = (shape.transposes != 0)
            .then(|| Transposition::new(info.format == Format::Ds, shape.transposes, shape.bytes.into(), target))
            .flatten();
        Ok(Self {
            format: info.format,
            target: *target,
            shape: wavelift_isa::Access { bytes: transposition.map_or(shape.bytes, |it| it.bytes as u8), ..shape },
            transposition,
            update: (shape.kind == AccessKind::Atomic).then(atomic).transpose()?,
            result: if let Operand::Reg(reg) = inst.defs[0] { Some(reg) } else { None },
            address: operand(inst, Slot::Address),
            base: operand(inst, Slot::Base),
            scalar_offset: operand(inst, Slot::Offset),
            data: [if is_tied_update { Slot::Dst } else { Slot::Data }, Slot::SecondData]
                .map(|slot| operand(inst, slot)),
            offsets: match u64::from(shape.stride) {
                0 => [field::OFFSET.get(inst.mods), 0],
                stride => [field::OFFSET0, field::OFFSET1].map(|field| field.get(inst.mods) * stride),
            },
            indexed: field::IDXEN.is_set(inst.mods),
            offset_in_vgpr: field::OFFEN.is_set(inst.mods),
            typed: info.takes(field::FORMAT).then(|| field::FORMAT.get(inst.mods)),
        })
    }

    pub(super) fn is_atomic(&self) -> bool {
        self.update.is_some()
    }

    /// Whether it is an update that may rightly give other results if the waves come in another order.
    fn shows_order(&self) -> bool {
        const COMMUTING: [&str; 9] = ["add", "sub", "and", "or", "xor", "smax", "smin", "umax", "umin"];
        let commutes = |update| matches!(update, Update::Rmw(rmw) if COMMUTING.contains(&RMW.values[rmw as usize]));
        self.update.is_some_and(|(update, _)| self.result.is_some() || !commutes(update))
    }

    /// Carries it out for each active lane, lowest first.
    pub(super) fn execute(&self, registers: &mut Registers, spaces: &mut Spaces<'_>) -> Result<(), Fault> {
        let exec = registers.exec();
        if let Some(transposition) = self.transposition {
            return self.load_transposed(transposition, registers, spaces);
        }
        let resource = (self.format == Format::Mubuf && exec != 0)
            .then(|| resource(registers, self.base, &self.target))
            .transpose()?;
        if exec == 0 || bulk::execute(self, registers, spaces, resource).is_some() {
            return Ok(());
        }
        for lane in lanes(exec) {
            let loaded = self.transfer(registers, spaces, resource, lane).map_err(in_lane(lane))?;
            if self.shape.to_lds {
                let (row, size) =
                    (u64::from(registers.m0()).wrapping_add(self.offsets[0]), usize::from(self.shape.bytes).max(DWORD));
                let place = Place::Lds(row.wrapping_add(lane as u64 * u64::from(self.shape.lds_stride())));
                let bytes = loaded.map(u32::to_le_bytes);
                spaces.write(place, lane, size).map_err(in_lane(lane))?.copy_from_slice(&bytes.as_flattened()[..size]);
            }
            let Some(result) = self.result else { continue };
            for (row, value) in registers.rows_mut(result).iter_mut().zip(loaded) {
                row[lane] = self.merge(row[lane], value, lane);
            }
        }
        Ok(())
    }

    /// What a register holds after a load of `value`. With ECC it is written whole.
    #[inline]
    fn merge(&self, old: u32, value: u32, lane: usize) -> u32 {
        let other = || if self.target.sramecc == Setting::Off { old } else { garbage(lane as u64) };
        match self.shape.part {
            Part::Whole => value,
            Part::Low => other() & 0xffff_0000 | value & 0xffff,
            Part::High => other() & 0xffff | value << 16,
        }
    }

    fn load_transposed(
        &self,
        transposition: Transposition,
        registers: &mut Registers,
        spaces: &mut Spaces<'_>,
    ) -> Result<(), Fault> {
        if registers.exec().count_ones() != self.target.wave_size() {
            return Err(Check::Access.fault("a transposing load needs every lane active"));
        }
        let mut read = Tuple::new(vec![[0; _]; transposition.bytes / DWORD]);
        for lane in 0..transposition.readers {
            let loaded = self.transfer(registers, spaces, None, lane).map_err(in_lane(lane))?;
            read.bits.iter_mut().zip(loaded).for_each(|(row, dword)| row[lane] = dword);
        }
        if let Some(result) = self.result {
            registers.rows_mut(result).copy_from_slice(&transposition.apply(&read).bits);
        }
        Ok(())
    }

    /// Moves one lane's data and returns what it loads. A buffer checks its range dword by dword, so all go that way.
    fn transfer(
        &self,
        registers: &Registers,
        spaces: &mut Spaces<'_>,
        resource: Option<Resource>,
        lane: usize,
    ) -> Result<[u32; 4], Fault> {
        let bytes = usize::from(self.shape.bytes);
        if let Some(update) = self.update {
            let Some(place) = self.place(registers, spaces, resource, lane, self.offsets[0], bytes)? else {
                return Ok([0; 4]);
            };
            let old = self.atomic(update, registers, spaces, place, lane)?;
            return Ok([old as u32, (old >> 32) as u32, 0, 0]);
        }
        if let Some(resource) = resource.filter(|_| self.shape.components != 0) {
            return self.convert(registers, spaces, resource, lane);
        }
        let (size, dwords, mut loaded) = (bytes.min(DWORD), bytes.div_ceil(DWORD), [0; 4]);
        for half in 0..if self.shape.stride == 0 { 1 } else { 2 } {
            for dword in 0..dwords {
                let offset = self.offsets[half].wrapping_add((dword * DWORD) as u64);
                let Some(place) = self.place(registers, spaces, resource, lane, offset, size)? else { continue };
                if self.shape.kind == AccessKind::Load {
                    let value = little_endian(spaces.read(place, lane, size)?) as u32;
                    loaded[half * dwords + dword] = extend(value, size, self.shape.signed);
                } else {
                    let shift = if self.shape.part == Part::High { 16 } else { 0 };
                    let value = registers.dword(self.data[half], dword, lane) >> shift;
                    spaces.write(place, lane, size)?.copy_from_slice(&value.to_le_bytes()[..size]);
                }
            }
        }
        Ok(loaded)
    }

    /// Moves one lane's element through a format. Its range is checked as a whole.
    fn convert(
        &self,
        registers: &Registers,
        spaces: &mut Spaces<'_>,
        resource: Resource,
        lane: usize,
    ) -> Result<[u32; 4], Fault> {
        let (format, count) = (resource.format(self.typed, self.target.family())?, usize::from(self.shape.components));
        let (components, size) =
            (Components { count, bits: 8 * usize::from(self.shape.bytes) / count }, format.bytes());
        let place = self.place(registers, spaces, Some(resource), lane, self.offsets[0], size)?;
        if self.shape.kind == AccessKind::Load {
            let packed = format.load(place.map_or(Ok(&[][..]), |place| spaces.read(place, lane, size))?, components)?;
            // The half that an odd number of halves leaves over may be anything.
            let spare = u128::from(garbage(lane as u64)).unbounded_shl(8 * u32::from(self.shape.bytes));
            return Ok([0, 32, 64, 96].map(|shift| ((packed | spare) >> shift) as u32));
        }
        let dwords = 0..usize::from(self.shape.bytes).div_ceil(DWORD);
        let packed = dwords.rfold(0, |high, dword| high << 32 | u128::from(registers.dword(self.data[0], dword, lane)));
        if let Some(place) = place {
            spaces.write(place, lane, size)?.copy_from_slice(&format.store(packed, components)?[..size]);
        }
        Ok([0; 4])
    }

    /// Where `lane` goes at `offset`, or nothing if that is out of a buffer resource's range.
    #[inline]
    fn place(
        &self,
        registers: &Registers,
        spaces: &Spaces<'_>,
        resource: Option<Resource>,
        lane: usize,
        offset: u64,
        size: usize,
    ) -> Result<Option<Place>, Fault> {
        let address = registers.read(self.address, lane);
        if let Some(resource) = resource {
            let index = self.indexed.then_some(address as u32);
            let own = if self.offset_in_vgpr { registers.dword(self.address, self.indexed.into(), lane) } else { 0 };
            let scalar_offset = registers.dword(self.scalar_offset, 0, 0);
            if !resource.per_lane {
                return Ok(resource.address(index, u64::from(own) + offset, scalar_offset, size).map(Place::Global));
            }
            if self.indexed {
                return Err(unmodelled("an index into the private segment buffer"));
            }
            let origin = spaces.scratch.origin(&resource, scalar_offset)?;
            return Ok(Some(Place::Scratch(origin.wrapping_add(own).wrapping_add(offset as u32).into())));
        }
        let base = registers.read(self.base, 0);
        let sum = |address: u64| address.wrapping_add(base).wrapping_add(offset);
        let place = match (self.format, self.target.family()) {
            (Format::Ds, _) => Place::Lds(u64::from(sum(address) as u32)),
            // Only GFX12 takes the parts of a scratch address as signed.
            (Format::Scratch, Family::Gfx12) => Place::Scratch(u64::from(sum(address) as u32)),
            (Format::Scratch, Family::Gfx11)
                if self.base != Operand::None && address % 4 + base.wrapping_add(offset) % 4 >= 4 =>
            {
                return Err(
                    Check::Hazard.fault("meets FlatScratchSVSSwizzleBug: the low two bits of its address carry")
                );
            }
            (Format::Scratch, _) => Place::Scratch(sum(address)),
            // The aperture is chosen before the offset is added.
            (Format::Flat, _) => match Place::of_flat(address) {
                Place::Global(address) => Place::Global(sum(address)),
                Place::Lds(address) => Place::Lds(sum(address)),
                Place::Scratch(address) => Place::Scratch(sum(address)),
            },
            _ => Place::Global(sum(address)),
        };
        if matches!(place, Place::Scratch(_)) && !self.target.has(Feature::HasArchitectedFlatScratch) {
            spaces.scratch.check_flat_scratch(registers.read(Operand::Reg(Reg::FLAT_SCRATCH), 0))?;
        }
        Ok(Some(place))
    }

    /// Returns the old value.
    fn atomic(
        &self,
        (update, ty): (Update, Type),
        registers: &Registers,
        spaces: &mut Spaces<'_>,
        place: Place,
        lane: usize,
    ) -> Result<u64, Fault> {
        let (size, mode) = (usize::from(self.shape.bytes), spaces.mode);
        match place {
            Place::Scratch(_) => return Err(Check::Access.fault("updates scratch, which has no atomic operations")),
            Place::Global(address) | Place::Lds(address) if !address.is_multiple_of(size as u64) => {
                return Err(
                    Check::Access.fault(format!("updates address {address:#x}, which is not aligned to {size}"))
                );
            }
            _ => {}
        }
        spaces.lds.watch.note_update(spaces.by, place, size, self.shows_order());
        let memory = spaces.write(place, lane, size)?;
        let old = little_endian(memory);
        let element = |data: Operand, n: usize| {
            let dwords = n * size / DWORD..(n + 1) * size / DWORD;
            dwords.rfold(0, |value, dword| value << 32 | u64::from(registers.dword(data, dword, lane)))
        };
        let given = element(self.data[0], 0);
        let new = match update {
            Update::Rmw(rmw) => wavelift_semantics::atomic_update(rmw, ty, old, given, mode),
            Update::ReverseSubtract => Some(given.wrapping_sub(old)),
            Update::CompareSwap(expected) => {
                let pair = [
                    given,
                    if self.format == Format::Ds { element(self.data[1], 0) } else { element(self.data[0], 1) },
                ];
                Some(if old == pair[expected] { pair[1 - expected] } else { old })
            }
        };
        memory.copy_from_slice(&new.ok_or_else(|| unmodelled("this atomic operation"))?.to_le_bytes()[..size]);
        Ok(old)
    }
}

impl Spaces<'_> {
    #[inline]
    fn read(&mut self, place: Place, lane: usize, size: usize) -> Result<&[u8], Fault> {
        match place {
            Place::Global(address) => self.global.read(address, size),
            Place::Lds(offset) => {
                let bytes = self.lds.read(self.by, offset, size)?;
                check_fills(self.lds_fills, offset as usize..offset as usize + size).map(|()| bytes)
            }
            Place::Scratch(offset) => self.scratch.read(lane, offset, size),
        }
    }

    #[inline]
    fn write(&mut self, place: Place, lane: usize, size: usize) -> Result<&mut [u8], Fault> {
        match place {
            Place::Global(address) => self.global.write(address, size),
            Place::Lds(offset) => {
                let bytes = self.lds.write(self.by, offset, size)?;
                check_fills(self.lds_fills, offset as usize..offset as usize + size)?;
                self.lds_writes.push(offset as usize..offset as usize + size);
                Ok(bytes)
            }
            Place::Scratch(offset) => self.scratch.write(lane, offset, size),
        }
    }
}

/// Fails if one of `fills` may still write some of these LDS bytes.
fn check_fills(fills: &[LdsWrite<'_>], bytes: Range<usize>) -> Result<(), Fault> {
    let overlaps = |own: &Range<usize>| own.start < bytes.end && bytes.start < own.end;
    let Some((fill, _)) = fills.iter().find(|(_, ranges)| ranges.iter().any(overlaps)) else { return Ok(()) };
    let (offset, fill) = (bytes.start, fill.site);
    Err(Check::MissingWait
        .fault(format!("reaches LDS offset {offset} while {fill} may still write it: `vmcnt` is not waited for")))
}

/// The number in the low `size` bytes of `value`.
fn extend(value: u32, size: usize, signed: bool) -> u32 {
    let unused = 8 * (DWORD - size);
    if signed { ((value << unused) as i32 >> unused) as u32 } else { value << unused >> unused }
}

fn resource(registers: &Registers, operand: Operand, target: &Target) -> Result<Resource, Fault> {
    let bits = (0..4).rfold(0, |bits, dword| bits << 32 | u128::from(registers.dword(operand, dword, 0)));
    Resource::new(bits, target.family())
}

/// Reads an atomic instruction's operation and type from its name.
fn update(name: &str, bytes: u8) -> Option<(Update, Type)> {
    let has = |word: &str| name.split('_').any(|part| part == word);
    let floats =
        [("f16", Type::F16.with_lanes(2)), ("bf16", Type::BF16.with_lanes(2)), ("f32", Type::F32), ("f64", Type::F64)];
    let float = floats.into_iter().find(|(word, _)| has(word)).map(|(_, ty)| ty);
    let signed = has("i32") || has("i64");
    let rmw = |name: &str| RMW.values.iter().position(|value| *value == name).map(|rmw| Update::Rmw(rmw as u64));
    let update = name.split('_').find_map(|word| match word {
        "cmpst" => Some(Update::CompareSwap(0)),
        "cmpswap" | "cmpstore" => Some(Update::CompareSwap(1)),
        "rsub" => Some(Update::ReverseSubtract),
        "min" if float.is_some() => rmw("fmin"),
        "max" if float.is_some() => rmw("fmax"),
        "cond" => rmw("usub_cond"),
        "sub" if has("clamp") => rmw("usub_sat"),
        "add" if float.is_some() => rmw("fadd"),
        "min" => rmw(if signed { "smin" } else { "umin" }),
        "max" => rmw(if signed { "smax" } else { "umax" }),
        "swap" | "wrxchg" => rmw("xchg"),
        "inc" => rmw("inc_wrap"),
        "dec" => rmw("dec_wrap"),
        word => rmw(word),
    })?;
    Some((update, float.unwrap_or(Type::int(8 * u32::from(bytes)))))
}

fn in_lane(lane: usize) -> impl Fn(Fault) -> Fault {
    move |fault| fault.check.fault(format!("lane {lane} {}", fault.cause))
}
