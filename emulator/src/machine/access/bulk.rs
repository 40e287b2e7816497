//! Plain loads and stores of a whole wave at once.
//!
//! If the lowest and the highest address lie in one memory, so do all, and one check serves for them. Anything else,
//! and so every fault, is left to the way that goes lane by lane.

use std::mem::discriminant;

use multiversion::multiversion;
use smallvec::SmallVec;
use wavelift_isa::{AccessKind, Format, Part, Reg};
use wavelift_semantics::each;

use super::{Access, DWORD, Spaces, extend};
use crate::machine::registers::{Registers, Row, lanes};
use crate::memory::Place;
use crate::resource::Resource;
use crate::shuffle::LANES;

/// The lanes that move data, and where each starts.
struct Starts<const N: usize> {
    lanes: u64,
    /// Those of the other lanes are among them too.
    addresses: [u64; N],
    /// The place of one of them.
    space: Place,
}

/// Carries out `access`, or else does nothing.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub(super) fn execute(
    access: &Access,
    registers: &mut Registers,
    spaces: &mut Spaces<'_>,
    resource: Option<Resource>,
) -> Option<()> {
    match registers.lanes {
        LANES => access.in_bulk::<LANES>(registers, spaces, resource),
        _ => access.in_bulk::<{ LANES / 2 }>(registers, spaces, resource),
    }
}

impl Access {
    #[inline(always)]
    fn in_bulk<const N: usize>(
        &self,
        registers: &mut Registers,
        spaces: &mut Spaces<'_>,
        resource: Option<Resource>,
    ) -> Option<()> {
        if self.update.is_some() || self.shape.components != 0 || self.shape.to_lds {
            return None;
        }
        // A pair's halves lie this far from the start, and anything else has one part, at the start.
        let (size, least) = (usize::from(self.shape.bytes), self.offsets[0].min(self.offsets[1]));
        let (offset, parts) = match self.shape.stride {
            0 => (self.offsets[0], &[0][..]),
            _ => (least, &self.offsets.map(|offset| (offset - least) as usize)[..]),
        };
        let reach = parts.iter().max()? + size;
        let Starts { lanes: moving, addresses, space } = self.starts::<N>(registers, spaces, resource, offset)?;
        let (mut lowest, mut highest) = (u64::MAX, 0);
        for &address in &addresses {
            (lowest, highest) = (lowest.min(address), highest.max(address));
        }
        let (end, is_load) = (highest.checked_add(reach as u64)?, self.shape.kind == AccessKind::Load);
        let (origin, per_lane) = match space {
            Place::Global(_) => (lowest, 0),
            Place::Lds(_) => (0, 0),
            Place::Scratch(_) => (0, spaces.scratch.whole().1),
        };
        let starts: [_; N] = each(|lane| ((addresses[lane] - origin) as usize).wrapping_add(lane * per_lane));

        let memory = match space {
            Place::Global(_) => {
                let length = usize::try_from(end - lowest).ok()?;
                if is_load {
                    self.load(spaces.global.read(lowest, length).ok()?, &starts, parts, moving, registers);
                    return Some(());
                }
                spaces.global.write(lowest, length).ok()?
            }
            Place::Lds(_) => {
                let is_plain = |(memory, _): &(&mut [u8], _)| end <= memory.len() as u64 && spaces.lds_fills.is_empty();
                let (memory, watch) = spaces.lds.settled().filter(is_plain).filter(|(_, watch)| !watch.is_exact())?;
                for part in parts {
                    watch.note_roughly(spaces.by, &starts, *part..part + size, !is_load);
                    if !is_load {
                        spaces.lds_writes.extend(starts.iter().map(|start| start + part..start + part + size));
                    }
                }
                memory
            }
            Place::Scratch(_) => (end <= per_lane as u64).then_some(spaces.scratch.whole().0)?,
        };
        if is_load {
            self.load(memory, &starts, parts, moving, registers);
        } else {
            self.store(memory, &starts, parts, moving, registers);
        }
        Some(())
    }

    /// Gives nothing if the lanes reach several memories, or none, or a buffer's range cuts through the data of one.
    #[inline(always)]
    fn starts<const N: usize>(
        &self,
        registers: &Registers,
        spaces: &Spaces<'_>,
        resource: Option<Resource>,
        offset: u64,
    ) -> Option<Starts<N>> {
        let (exec, bytes) = (registers.exec(), usize::from(self.shape.bytes));
        let place = |lane, offset| self.place(registers, spaces, resource, lane, offset, bytes.min(DWORD)).ok();
        let (low, high) = (registers.row(self.address, 0), registers.row(self.address, 1));
        let own = |lane: usize| u64::from(low[lane]) | u64::from(high[lane]) << 32;
        let (mut addresses, mut moving) = ([0; N], exec);

        let (first, space) = if let Some(resource) = resource.filter(|resource| !resource.per_lane) {
            let scalar_offset = registers.dword(self.scalar_offset, 0, 0);
            for lane in lanes(exec) {
                let (index, own) = if self.indexed { (Some(low[lane]), high[lane]) } else { (None, low[lane]) };
                let offset = offset + if self.offset_in_vgpr { own.into() } else { 0 };
                match resource.address(index, offset, scalar_offset, bytes) {
                    Some(address) => addresses[lane] = address,
                    None if resource.address(index, offset, scalar_offset, 1).is_none() => moving &= !(1 << lane),
                    None => return None,
                }
            }
            let first = addresses[lanes(moving).next()?];
            (first, Place::Global(first))
        } else {
            let leader = lanes(exec).next()?;
            let space = place(leader, offset)??;
            let (Place::Global(first) | Place::Lds(first) | Place::Scratch(first)) = space;
            // The others lie as far from the leader as their own addresses say. Where that wraps and should not, or
            // should and does not, it ends far outside the leader's memory.
            addresses = each(|lane| own(lane).wrapping_sub(own(leader)).wrapping_add(first));
            // FlatScratchSVSSwizzleBug goes by the low bits of each address, and an aperture by its high half.
            let is_apart = |lane: usize| (low[lane] ^ low[leader]) % 4 != 0 || high[lane] != high[leader];
            let is_alike =
                |lane| place(lane, offset).flatten().is_some_and(|it| discriminant(&it) == discriminant(&space));
            if matches!(self.format, Format::Scratch | Format::Flat)
                && !lanes(exec).filter(|&it| is_apart(it)).all(is_alike)
            {
                return None;
            }
            (first, space)
        };
        lanes(!moving & u64::MAX >> (LANES - N)).for_each(|lane| addresses[lane] = first);
        Some(Starts { lanes: moving, addresses, space })
    }

    /// An active lane that is not `moving` is out of a buffer's range, and gets 0.
    #[inline(always)]
    fn load(&self, memory: &[u8], starts: &[usize], parts: &[usize], moving: u64, registers: &mut Registers) {
        let Some(result) = self.result else { return };
        let (bytes, exec) = (usize::from(self.shape.bytes), registers.exec());
        let offsets = parts.iter().flat_map(|&part| (part..part + bytes).step_by(DWORD));
        for (index, offset) in (result.index..=u8::MAX).zip(offsets) {
            let (reg, memory) = (Reg { index, dwords: 1, ..result }, &memory[offset..]);
            let mut values = match bytes {
                1 => gather::<1>(memory, starts),
                2 => gather::<2>(memory, starts),
                _ => gather::<DWORD>(memory, starts),
            };
            lanes(exec & !moving).for_each(|lane| values[lane] = 0);
            if bytes < DWORD {
                let old = &registers.rows(reg)[0];
                values = each(|lane| self.merge(old[lane], extend(values[lane], bytes, self.shape.signed), lane));
            }
            registers.set_lanes(reg, exec, &[&values]);
        }
    }

    /// Where lanes overlap, the highest wins.
    fn store(&self, memory: &mut [u8], starts: &[usize], parts: &[usize], moving: u64, registers: &Registers) {
        let bytes = usize::from(self.shape.bytes);
        let (dwords, shift) = (bytes.div_ceil(DWORD), if self.shape.part == Part::High { 16 } else { 0 });
        let mut data = SmallVec::<[(usize, &Row); 4]>::new();
        for (part, operand) in parts.iter().zip(self.data) {
            let rows = operand.reg().map_or(&[][..], |reg| registers.rows(reg));
            data.extend((*part..).step_by(DWORD).zip(rows).take(dwords));
        }
        match bytes {
            1 => scatter::<1>(memory, starts, moving, &data, shift),
            2 => scatter::<2>(memory, starts, moving, &data, shift),
            _ => scatter::<DWORD>(memory, starts, moving, &data, shift),
        }
    }
}

#[inline(always)]
fn gather<const BYTES: usize>(memory: &[u8], starts: &[usize]) -> Row {
    let mut values = [0; LANES];
    for (value, &start) in values.iter_mut().zip(starts) {
        let mut bytes = [0; DWORD];
        bytes[..BYTES].copy_from_slice(&memory[start..start + BYTES]);
        *value = u32::from_le_bytes(bytes);
    }
    values
}

/// `data` has each row with its distance from a lane's start.
fn scatter<const BYTES: usize>(memory: &mut [u8], starts: &[usize], moving: u64, data: &[(usize, &Row)], shift: u32) {
    for lane in lanes(moving) {
        for (offset, row) in data {
            let start = starts[lane] + offset;
            memory[start..start + BYTES].copy_from_slice(&(row[lane] >> shift).to_le_bytes()[..BYTES]);
        }
    }
}
