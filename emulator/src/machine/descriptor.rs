//! The kernel descriptor, and the registers that the hardware sets from it before a wave starts.
//!
//! It is read here and not through the compiler's tables, so that a wrong bit there is not wrong here too.

use wavelift_isa::{File, FloatMode, Reg};

use super::image::{damaged, refuse};
use super::registers::{Registers, lanes};
use super::site::SGPR_LIMIT;
use crate::dispatch::Dispatch;
use crate::error::Result;
use crate::expect::little_endian;
use crate::launch::Launch;
use crate::shuffle::LANES;

const DESCRIPTOR_BYTES: usize = 64;
const ENTRY_ALIGN: usize = 256;
/// Firmware that preloads arguments skips this much code, which loads them for older firmware.
const PRELOAD_PROLOGUE_BYTES: usize = 256;
const REGISTER_GRANULE: u16 = 8;
const ACCUM_OFFSET_GRANULE: u16 = 4;
const VGPR_LIMIT: u16 = 256;
/// VCC, FLAT_SCRATCH and XNACK_MASK come out of the descriptor's count.
const RESERVED_SGPRS: u16 = 6;
const USER_SGPR_LIMIT: usize = 16;
const WORKITEM_ID_BITS: usize = 10;

/// A field of the descriptor, as its byte offset, lowest bit and width.
#[derive(Clone, Copy)]
struct Bits(usize, u32, u32);

const GROUP_SEGMENT_FIXED_SIZE: Bits = Bits(0, 0, 32);
const PRIVATE_SEGMENT_FIXED_SIZE: Bits = Bits(4, 0, 32);
const KERNEL_CODE_ENTRY_BYTE_OFFSET: Bits = Bits(16, 0, 64);
const ACCUM_OFFSET: Bits = Bits(44, 0, 6);
const GRANULATED_WORKITEM_VGPR_COUNT: Bits = Bits(48, 0, 6);
const GRANULATED_WAVEFRONT_SGPR_COUNT: Bits = Bits(48, 6, 4);
const FLOAT_DENORM_MODE_32: Bits = Bits(48, 16, 2);
const FLOAT_DENORM_MODE_16_64: Bits = Bits(48, 18, 2);
const ENABLE_DX10_CLAMP: Bits = Bits(48, 21, 1);
const ENABLE_IEEE_MODE: Bits = Bits(48, 23, 1);
const ENABLE_PRIVATE_SEGMENT: Bits = Bits(52, 0, 1);
const USER_SGPR_COUNT: Bits = Bits(52, 1, 5);
const ENABLE_SGPR_WORKGROUP_ID: Bits = Bits(52, 7, 3);
const ENABLE_VGPR_WORKITEM_ID: Bits = Bits(52, 11, 2);
const ENABLE_SGPR_DISPATCH_PTR: Bits = Bits(56, 1, 1);
const ENABLE_SGPR_QUEUE_PTR: Bits = Bits(56, 2, 1);
const ENABLE_SGPR_KERNARG_SEGMENT_PTR: Bits = Bits(56, 3, 1);
const ENABLE_SGPR_DISPATCH_ID: Bits = Bits(56, 4, 1);
const ENABLE_SGPR_PRIVATE_SEGMENT_SIZE: Bits = Bits(56, 6, 1);
const KERNARG_PRELOAD_SPEC_LENGTH: Bits = Bits(58, 0, 7);
const KERNARG_PRELOAD_SPEC_OFFSET: Bits = Bits(58, 7, 9);

/// Fields that must be 0.
const UNMODELLED: [(Bits, &str); 7] = [
    (Bits(48, 12, 4), "a rounding mode other than to nearest"),
    (Bits(48, 26, 1), "clamping of f16 overflow"),
    (Bits(52, 10, 1), "the workgroup info SGPR"),
    (Bits(52, 24, 7), "arithmetic exceptions"),
    (Bits(56, 0, 1), "a private segment buffer"),
    (Bits(56, 5, 1), "flat scratch set-up"),
    (Bits(56, 10, 1), "waves of 32 lanes"),
];

#[derive(Debug)]
pub(super) struct Descriptor {
    bytes: [u8; DESCRIPTOR_BYTES],
    /// The address of the first instruction to run.
    pub entry: usize,
    /// By [`File`], how many registers a wave has.
    pub registers: [u16; 3],
    pub mode: FloatMode,
}

impl Bits {
    fn of(self, descriptor: &[u8]) -> u64 {
        let Self(offset, shift, width) = self;
        little_endian(&descriptor[offset..][..(shift + width).div_ceil(8) as usize]) >> shift & u64::MAX >> (64 - width)
    }
}

impl Descriptor {
    pub(super) fn read(image: &[u8], address: usize) -> Result<Self> {
        let bytes =
            image.get(address..).and_then(<[u8]>::first_chunk).filter(|_| address.is_multiple_of(DESCRIPTOR_BYTES));
        let bytes = *bytes.ok_or_else(|| damaged("a kernel descriptor is misaligned or outside every segment"))?;
        let get = |bits: Bits| bits.of(&bytes);
        let unmodelled =
            |what| refuse(format!("the kernel descriptor asks for {what}, which the emulator does not model"));
        if let Some((_, what)) = UNMODELLED.iter().find(|(bits, _)| get(*bits) != 0) {
            return Err(unmodelled(*what));
        }
        let denormals = |bits| match get(bits) {
            0 => Ok(false),
            3 => Ok(true),
            _ => Err(unmodelled("flushing of only operands or only results")),
        };
        let mode = FloatMode {
            ieee: get(ENABLE_IEEE_MODE) != 0,
            dx10_clamp: get(ENABLE_DX10_CLAMP) != 0,
            denormals32: denormals(FLOAT_DENORM_MODE_32)?,
            denormals16_64: denormals(FLOAT_DENORM_MODE_16_64)?,
        };

        let count = |bits, granule| (get(bits) as u16 + 1) * granule;
        let sgprs = count(GRANULATED_WAVEFRONT_SGPR_COUNT, REGISTER_GRANULE) - RESERVED_SGPRS;
        let vgprs = count(ACCUM_OFFSET, ACCUM_OFFSET_GRANULE);
        let agprs = count(GRANULATED_WORKITEM_VGPR_COUNT, REGISTER_GRANULE).checked_sub(vgprs);
        let agprs = agprs.ok_or_else(|| damaged("a kernel's first AGPR lies past its VGPR count"))?;

        let entry = address.wrapping_add(get(KERNEL_CODE_ENTRY_BYTE_OFFSET) as usize);
        if !entry.is_multiple_of(ENTRY_ALIGN) || entry >= image.len() {
            return Err(damaged("a kernel's entry is misaligned or outside every segment"));
        }
        let entry = entry + if get(KERNARG_PRELOAD_SPEC_LENGTH) != 0 { PRELOAD_PROLOGUE_BYTES } else { 0 };
        Ok(Self { bytes, entry, registers: [sgprs.min(SGPR_LIMIT), vgprs, agprs.min(VGPR_LIMIT)], mode })
    }

    pub(super) fn lds_bytes(&self) -> u32 {
        self.get(GROUP_SEGMENT_FIXED_SIZE) as u32
    }

    /// The fixed scratch per work-item, or nothing if the wave gets no scratch at all.
    pub(super) fn scratch_bytes(&self) -> Option<u32> {
        (self.get(ENABLE_PRIVATE_SEGMENT) != 0).then(|| self.get(PRIVATE_SEGMENT_FIXED_SIZE) as u32)
    }

    /// The first SGPRs, which are the same in every wave of a launch.
    pub(super) fn user_sgprs(&self, dispatch: &Dispatch) -> Result<Vec<u32>> {
        let mut sgprs = Vec::new();
        for (enable, value, dwords) in [
            (ENABLE_SGPR_DISPATCH_PTR, dispatch.packet, 2),
            (ENABLE_SGPR_QUEUE_PTR, 0, 2),
            (ENABLE_SGPR_KERNARG_SEGMENT_PTR, dispatch.kernarg, 2),
            (ENABLE_SGPR_DISPATCH_ID, 0, 2),
            (ENABLE_SGPR_PRIVATE_SEGMENT_SIZE, dispatch.scratch_bytes.next_multiple_of(4).into(), 1),
        ] {
            sgprs.extend([value as u32, (value >> 32) as u32].into_iter().take(dwords * self.get(enable) as usize));
        }
        let first = self.get(KERNARG_PRELOAD_SPEC_OFFSET);
        for dword in first..first + self.get(KERNARG_PRELOAD_SPEC_LENGTH) {
            let value = dispatch.memory.read_dword(dispatch.kernarg + 4 * dword, false);
            sgprs.push(value.map_err(|_| damaged("a kernel preloads more than its arguments"))?);
        }
        let count = self.get(USER_SGPR_COUNT) as usize;
        if !(sgprs.len()..=USER_SGPR_LIMIT).contains(&count) {
            return Err(damaged(format!("a kernel enables {} user SGPRs and counts {count}", sgprs.len())));
        }
        Ok(sgprs)
    }

    /// The registers that wave number `wave` of `workgroup` starts with.
    pub(super) fn start(&self, launch: &Launch, user_sgprs: &[u32], workgroup: [u32; 3], wave: u32) -> Registers {
        let [_, vgprs, agprs] = self.registers;
        let mut registers = Registers::new(vgprs, agprs, u64::from(workgroup[0] % 256 * 16 + wave));
        let ids = (0..3).filter(|axis| self.get(ENABLE_SGPR_WORKGROUP_ID) >> axis & 1 != 0).map(|axis| workgroup[axis]);
        let system = (self.get(USER_SGPR_COUNT) as u8..).zip(ids);
        for (index, value) in (0..).zip(user_sgprs.iter().copied()).chain(system) {
            registers.set_scalar(Reg { file: File::Scalar, index, dwords: 1 }, value.into());
        }

        let first = wave * LANES as u32;
        let exec = u64::MAX >> (LANES as u32).saturating_sub(launch.workgroup_size() - first);
        registers.set_scalar(Reg::EXEC, exec);
        let axes = self.get(ENABLE_VGPR_WORKITEM_ID) as usize + 1;
        let packed = &mut registers.rows_mut(Reg { file: File::Vector, index: 0, dwords: 1 })[0];
        for lane in lanes(exec) {
            let id = launch.workitem(first + lane as u32);
            packed[lane] = id.iter().take(axes).rfold(0, |packed, id| packed << WORKITEM_ID_BITS | id);
        }
        registers
    }

    fn get(&self, bits: Bits) -> u64 {
        bits.of(&self.bytes)
    }
}
