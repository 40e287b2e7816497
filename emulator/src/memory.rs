//! Global memory, as regions far apart with nothing between them, and the bounds of LDS and scratch.

use std::ops::Range;

use multiversion::multiversion;

use crate::error::{Check, Fault};

/// Flat addresses with this high half reach LDS.
pub(crate) const SHARED_APERTURE: u64 = 1 << 48;
/// Flat addresses with this high half reach scratch.
pub(crate) const PRIVATE_APERTURE: u64 = 2 << 48;
/// The most bytes in one region.
pub(crate) const REGION_LIMIT: usize = 1 << 31;
/// Region `n` lies around `FIRST_REGION + (n << REGION_SHIFT)`, so an address finds its region with no search.
const REGION_SHIFT: u32 = 34;
const FIRST_REGION: u64 = 0x4000_0000_0000;

/// Where a flat address leads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Global(u64),
    Lds(u64),
    Scratch(u64),
}

impl Place {
    pub(crate) fn of_flat(address: u64) -> Self {
        let offset = address & u64::from(u32::MAX);
        match address - offset {
            SHARED_APERTURE => Self::Lds(offset),
            PRIVATE_APERTURE => Self::Scratch(offset),
            _ => Self::Global(address),
        }
    }
}

/// Everything that a global address can reach.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    regions: Vec<Region>,
    /// About how far each region lies below its usual place.
    skew: usize,
}

#[derive(Debug)]
struct Region {
    name: String,
    base: u64,
    bytes: Vec<u8>,
    /// The bytes at the launch, once they differ.
    original: Option<Vec<u8>>,
    writable: Range<usize>,
}

impl Memory {
    /// An empty memory in which each `variation` gives other addresses, in every byte that alignment leaves free.
    pub(crate) fn skewed(variation: u8) -> Self {
        let mut memory = Self { regions: Vec::new(), skew: usize::from(variation) * 0x0083_4567 };
        (0..variation).for_each(|_| _ = memory.map("no buffer".into(), Vec::new(), 1, 0..0));
        memory
    }

    /// Adds a region and returns its address. The region straddles a multiple of 4 GiB if its alignment lets it, so
    /// that code which drops the carry of an address faults.
    pub(crate) fn map(&mut self, name: String, bytes: Vec<u8>, align: usize, writable: Range<usize>) -> u64 {
        let middle = FIRST_REGION + ((self.regions.len() as u64) << REGION_SHIFT) + (1 << (REGION_SHIFT - 1));
        let base = middle - ((bytes.len() / 2 + self.skew) / align * align) as u64;
        self.regions.push(Region { name, base, bytes, original: None, writable });
        base
    }

    /// The whole region that `map` put at `base`, writable or not.
    pub(crate) fn region_mut(&mut self, base: u64) -> &mut Vec<u8> {
        &mut self.regions[region_index(base)].bytes
    }

    /// The `size` bytes at `address`.
    #[inline]
    pub(crate) fn read(&self, address: u64, size: usize) -> Result<&[u8], Fault> {
        let (index, range) = self.locate(address, size)?;
        Ok(&self.regions[index].bytes[range])
    }

    /// The `size` bytes at `address`, to be written.
    #[inline]
    pub(crate) fn write(&mut self, address: u64, size: usize) -> Result<&mut [u8], Fault> {
        let (index, range) = self.locate(address, size)?;
        let region = &mut self.regions[index];
        if range.start < region.writable.start || range.end > region.writable.end {
            return Err(
                Check::Access.fault(format!("writes offset {} of {}, which is read-only", range.start, region.name))
            );
        }
        region.original.get_or_insert_with(|| region.bytes.clone());
        Ok(&mut region.bytes[range])
    }

    /// The aligned dword at `address`, as it was at the launch unless it is to be `coherent`: the scalar cache does not
    /// see stores. Only its first byte has to exist; what lies past a region's end is garbage.
    pub(crate) fn read_dword(&self, address: u64, coherent: bool) -> Result<u32, Fault> {
        let (index, range) = self.locate(address, 1)?;
        let mut dword = garbage(address).to_le_bytes();
        let region = &self.regions[index];
        let bytes = region.original.as_ref().filter(|_| !coherent).unwrap_or(&region.bytes);
        dword.iter_mut().zip(&bytes[range.start..]).for_each(|(to, from)| *to = *from);
        Ok(u32::from_le_bytes(dword))
    }

    #[inline]
    fn locate(&self, address: u64, size: usize) -> Result<(usize, Range<usize>), Fault> {
        let index = region_index(address);
        let Some(region) = self.regions.get(index) else {
            return Err(Check::Access.fault(format!("accesses address {address:#x}, which is outside every buffer")));
        };
        Ok((index, within(&region.name, region.bytes.len(), address.wrapping_sub(region.base), size)?))
    }
}

fn region_index(address: u64) -> usize {
    (address.wrapping_sub(FIRST_REGION) >> REGION_SHIFT) as usize
}

/// The range of `size` bytes at `offset`, if it lies inside `name`, which has `length` bytes.
#[inline]
pub(crate) fn within(name: &str, length: usize, offset: u64, size: usize) -> Result<Range<usize>, Fault> {
    match offset.checked_add(size as u64) {
        Some(end) if end <= length as u64 => Ok(offset as usize..end as usize),
        _ => Err(Check::Access
            .fault(format!("accesses {size} bytes at offset {} of {name}, which has {length} bytes", offset as i64))),
    }
}

/// What an unwritten dword holds: the same in every run, different from place to place, and never a small number.
#[inline]
pub(crate) fn garbage(place: u64) -> u32 {
    (place.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 | 0x4000_0000
}

/// Gives `dwords` the garbage of the places from `first` on.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
pub(crate) fn fill_with_garbage(dwords: &mut [u32], first: u64) {
    for (index, dword) in dwords.iter_mut().enumerate() {
        *dword = garbage(first + index as u64);
    }
}

/// `length` unwritten bytes.
pub(crate) fn garbage_bytes(length: usize) -> Vec<u8> {
    let dwords: Vec<_> = (0..length.div_ceil(4) as u64).map(|dword| garbage(dword).to_le_bytes()).collect();
    let mut bytes = dwords.into_flattened();
    bytes.truncate(length);
    bytes
}
