//! Loads, stores and atomics: where each lane's address leads, and what moves.

use std::ops::Range;

use wavelift_ir::{Type, field::RMW};
use wavelift_isa::{AccessKind, FloatMode, Format, Inst, Operand, Part, Reg, Slot, field};

use super::lds::Lds;
use super::registers::{Registers, lanes};
use super::site::{operand, unmodelled};
use crate::error::{Check, Fault};
use crate::expect::little_endian;
use crate::memory::{Memory, Place, garbage, within};
use crate::resource::Resource;
use crate::shuffle::LANES;

const DWORD: usize = 4;

/// The memories that a wave reaches.
pub(super) struct Spaces<'a> {
    pub global: &'a mut Memory,
    pub lds: &'a mut Lds,
    /// Each lane's scratch, one after the other.
    pub scratch: &'a mut [u8],
    /// Takes the LDS bytes that the instruction writes.
    pub lds_writes: &'a mut dyn FnMut(Range<usize>),
    /// The wave's number in its workgroup.
    pub wave: u32,
    pub mode: FloatMode,
    /// Whether a 16-bit load keeps the other half of its register, which it does only without ECC.
    pub keeps_other_half: bool,
}

/// A vector memory or LDS instruction, with its operands by role.
#[derive(Debug)]
pub(super) struct Access {
    format: Format,
    shape: wavelift_isa::Access,
    update: Option<(Update, Type)>,
    result: Option<Reg>,
    address: Operand,
    base: Operand,
    scalar_offset: Operand,
    /// A pair has two of each. Anything else uses the first offset only.
    data: [Operand; 2],
    offsets: [u64; 2],
    indexed: bool,
    offset_in_vgpr: bool,
}

/// What an atomic instruction leaves in memory.
#[derive(Clone, Copy, Debug)]
enum Update {
    /// The IR's operation with this value of the `:rmw` field.
    Rmw(u64),
    ReverseSubtract,
    CompareSwap,
    /// The operand if it compares this way with the old value, as floats. A NaN on either side changes nothing.
    Choose(std::cmp::Ordering),
}

impl Access {
    pub(super) fn new(inst: &Inst, shape: wavelift_isa::Access) -> Result<Self, Fault> {
        let info = inst.opcode.info();
        let atomic = || update(info.name, shape.bytes).ok_or_else(|| unmodelled("this atomic operation"));
        Ok(Self {
            format: info.format,
            shape,
            update: (shape.kind == AccessKind::Atomic).then(atomic).transpose()?,
            result: if let Operand::Reg(reg) = inst.defs[0] { Some(reg) } else { None },
            address: operand(inst, Slot::Address),
            base: operand(inst, Slot::Base),
            scalar_offset: operand(inst, Slot::Offset),
            data: [Slot::Data, Slot::SecondData].map(|slot| operand(inst, slot)),
            offsets: match u64::from(shape.stride) {
                0 => [field::OFFSET.get(inst.mods), 0],
                stride => [field::OFFSET0, field::OFFSET1].map(|field| field.get(inst.mods) * stride),
            },
            indexed: field::IDXEN.is_set(inst.mods),
            offset_in_vgpr: field::OFFEN.is_set(inst.mods),
        })
    }

    pub(super) fn is_flat(&self) -> bool {
        self.format == Format::Flat
    }

    /// Carries it out for each active lane, lowest first.
    pub(super) fn execute(&self, registers: &mut Registers, spaces: &mut Spaces<'_>) -> Result<(), Fault> {
        let exec = registers.exec();
        let resource =
            (self.format == Format::Mubuf && exec != 0).then(|| resource(registers, self.base)).transpose()?;
        for lane in lanes(exec) {
            let in_lane = |fault: Fault| fault.check.fault(format!("lane {lane} {}", fault.cause));
            let loaded = self.transfer(registers, spaces, resource, lane).map_err(in_lane)?;
            let Some(result) = self.result else { continue };
            for (row, value) in registers.rows_mut(result).iter_mut().zip(loaded) {
                let other = || if spaces.keeps_other_half { row[lane] } else { garbage(lane as u64) };
                row[lane] = match self.shape.part {
                    Part::Whole => value,
                    Part::Low => other() & 0xffff_0000 | value & 0xffff,
                    Part::High => other() & 0xffff | value << 16,
                };
            }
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
            let Some(place) = self.place(registers, resource, lane, self.offsets[0], bytes) else { return Ok([0; 4]) };
            let old = self.atomic(update, registers, spaces, place, lane)?;
            return Ok([old as u32, (old >> 32) as u32, 0, 0]);
        }
        let (size, dwords, mut loaded) = (bytes.min(DWORD), bytes.div_ceil(DWORD), [0; 4]);
        for half in 0..if self.shape.stride == 0 { 1 } else { 2 } {
            for dword in 0..dwords {
                let offset = self.offsets[half].wrapping_add((dword * DWORD) as u64);
                let Some(place) = self.place(registers, resource, lane, offset, size) else { continue };
                if self.shape.kind == AccessKind::Load {
                    let (value, unused) = (little_endian(spaces.read(place, lane, size)?) as u32, 8 * (DWORD - size));
                    loaded[half * dwords + dword] =
                        if self.shape.signed { ((value << unused) as i32 >> unused) as u32 } else { value };
                } else {
                    let shift = if self.shape.part == Part::High { 16 } else { 0 };
                    let value = registers.dword(self.data[half], dword, lane) >> shift;
                    spaces.write(place, lane, size)?.copy_from_slice(&value.to_le_bytes()[..size]);
                }
            }
        }
        Ok(loaded)
    }

    /// Where `lane` goes at `offset`, or nothing if that is out of a buffer resource's range.
    #[inline]
    fn place(
        &self,
        registers: &Registers,
        resource: Option<Resource>,
        lane: usize,
        offset: u64,
        size: usize,
    ) -> Option<Place> {
        let address = registers.read(self.address, lane);
        if let Some(resource) = resource {
            let index = self.indexed.then_some(address as u32);
            let own = if self.offset_in_vgpr { registers.dword(self.address, self.indexed.into(), lane) } else { 0 };
            let scalar_offset = registers.dword(self.scalar_offset, 0, 0);
            return resource.address(index, u64::from(own) + offset, scalar_offset, size).map(Place::Global);
        }
        let sum = |address: u64| address.wrapping_add(registers.read(self.base, 0)).wrapping_add(offset);
        Some(match self.format {
            Format::Ds => Place::Lds(u64::from(sum(address) as u32)),
            Format::Scratch => Place::Scratch(sum(address)),
            // The aperture is chosen before the offset is added.
            Format::Flat => match Place::of_flat(address) {
                Place::Global(address) => Place::Global(sum(address)),
                Place::Lds(address) => Place::Lds(sum(address)),
                Place::Scratch(address) => Place::Scratch(sum(address)),
            },
            _ => Place::Global(sum(address)),
        })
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
        let memory = spaces.write(place, lane, size)?;
        let old = little_endian(memory);
        let element = |data: Operand, n: usize| {
            let dwords = n * size / DWORD..(n + 1) * size / DWORD;
            dwords.rfold(0, |value, dword| value << 32 | u64::from(registers.dword(data, dword, lane)))
        };
        let given = element(self.data[0], 0);
        let float = |bits: u64| if size == DWORD { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) };
        let new = match update {
            Update::Rmw(rmw) => wavelift_semantics::atomic_update(rmw, ty, old, given, mode),
            Update::ReverseSubtract => Some(given.wrapping_sub(old)),
            Update::CompareSwap if self.format == Format::Ds => {
                Some(if old == given { element(self.data[1], 0) } else { old })
            }
            Update::CompareSwap => Some(if old == element(self.data[0], 1) { given } else { old }),
            Update::Choose(order) => {
                Some(if float(given).partial_cmp(&float(old)) == Some(order) { given } else { old })
            }
        };
        memory.copy_from_slice(&new.ok_or_else(|| unmodelled("this atomic operation"))?.to_le_bytes()[..size]);
        Ok(old)
    }
}

impl Spaces<'_> {
    #[inline]
    fn read(&self, place: Place, lane: usize, size: usize) -> Result<&[u8], Fault> {
        match place {
            Place::Global(address) => self.global.read(address, size),
            Place::Lds(offset) => self.lds.read(self.wave, offset, size),
            Place::Scratch(offset) => Ok(&self.scratch[self.scratch_range(lane, offset, size)?]),
        }
    }

    #[inline]
    fn write(&mut self, place: Place, lane: usize, size: usize) -> Result<&mut [u8], Fault> {
        match place {
            Place::Global(address) => self.global.write(address, size),
            Place::Lds(offset) => {
                let bytes = self.lds.write(offset, size)?;
                (self.lds_writes)(offset as usize..offset as usize + size);
                Ok(bytes)
            }
            Place::Scratch(offset) => {
                let range = self.scratch_range(lane, offset, size)?;
                Ok(&mut self.scratch[range])
            }
        }
    }

    fn scratch_range(&self, lane: usize, offset: u64, size: usize) -> Result<Range<usize>, Fault> {
        let per_lane = self.scratch.len() / LANES;
        within("scratch", per_lane, offset, size)
            .map(|range| lane * per_lane + range.start..lane * per_lane + range.end)
    }
}

/// Carries out `s_load` or `s_buffer_load` into `result`.
pub(super) fn scalar_load(inst: &Inst, result: Reg, registers: &mut Registers, memory: &Memory) -> Result<(), Fault> {
    let [base, scalar_offset, ..] = inst.uses;
    let offset = field::OFFSET.get(inst.mods).wrapping_add(registers.read(scalar_offset, 0));
    let is_buffer = matches!(base, Operand::Reg(reg) if reg.dwords > 2);
    let (resource, base) = (is_buffer.then(|| resource(registers, base)).transpose()?, registers.read(base, 0));
    for (value, step) in registers.scalars_mut(result).iter_mut().zip((0..).step_by(DWORD)) {
        let offset = offset.wrapping_add(step);
        let in_buffer = |resource: Resource| resource.address(None, (offset as u32).into(), 0, 1);
        *value = match resource.map_or(Some(base.wrapping_add(offset)), in_buffer) {
            Some(address) if !address.is_multiple_of(DWORD as u64) => {
                return Err(
                    Check::Access.fault(format!("loads from address {address:#x}, which is not aligned to {DWORD}"))
                );
            }
            Some(address) => memory.read_dword(address, field::SC0.is_set(inst.mods))?,
            None => 0,
        };
    }
    Ok(())
}

fn resource(registers: &Registers, operand: Operand) -> Result<Resource, Fault> {
    Resource::new((0..4).rfold(0, |bits, dword| bits << 32 | u128::from(registers.dword(operand, dword, 0))))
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
        "cmpswap" | "cmpst" => Some(Update::CompareSwap),
        "rsub" => Some(Update::ReverseSubtract),
        "min" if float.is_some() => Some(Update::Choose(std::cmp::Ordering::Less)),
        "max" if float.is_some() => Some(Update::Choose(std::cmp::Ordering::Greater)),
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
