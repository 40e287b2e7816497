//! What the loader and a kernel agree on.

/// The numbered SGPRs that a wave can have.
pub const MAX_SGPRS: u16 = 102;
/// The SGPRs that every wave is given beyond its numbered ones: VCC, XNACK_MASK and FLAT_SCRATCH.
pub const RESERVED_SGPRS: u16 = 6;
/// SGPRs and VGPRs are handed out in blocks of this many.
pub const REGISTER_BLOCK: u16 = 8;
/// The first AGPR lies at a multiple of this in the file that it shares with the VGPRs.
pub const ACCUMULATOR_ALIGN: u16 = 4;

/// A value that the hardware can put in registers at launch. Those that are enabled lie in this order from s0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Input {
    DispatchPacket,
    KernargSegment,
    WorkgroupX,
    WorkgroupY,
    WorkgroupZ,
}

/// The bytes of hidden arguments that follow the explicit ones.
pub const HIDDEN_ARGUMENT_BYTES: u32 = 256;

/// The hidden arguments that need no service from the runtime: their kind in the metadata, offset and size.
pub const HIDDEN_ARGUMENTS: [(&str, u32, u32); 14] = [
    ("hidden_block_count_x", 0, 4),
    ("hidden_block_count_y", 4, 4),
    ("hidden_block_count_z", 8, 4),
    ("hidden_group_size_x", 12, 2),
    ("hidden_group_size_y", 14, 2),
    ("hidden_group_size_z", 16, 2),
    ("hidden_remainder_x", 18, 2),
    ("hidden_remainder_y", 20, 2),
    ("hidden_remainder_z", 22, 2),
    ("hidden_global_offset_x", 40, 8),
    ("hidden_global_offset_y", 48, 8),
    ("hidden_global_offset_z", 56, 8),
    ("hidden_grid_dims", 64, 2),
    ("hidden_dynamic_lds_size", 120, 4),
];

/// What the hardware needs to know to launch a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelDescriptor {
    /// Bytes of static LDS.
    pub lds_bytes: u32,
    /// Bytes of scratch per work-item.
    pub scratch_bytes: u32,
    /// Bytes of arguments, the hidden ones included.
    pub kernarg_bytes: u32,
    /// A bit for each [`Input`] that is enabled.
    pub inputs: u16,
    /// The last dimension whose work-item id is supplied.
    pub last_workitem_axis: u8,
    /// Numbered SGPRs.
    pub sgprs: u16,
    /// VGPRs, at least one.
    pub vgprs: u16,
    /// AGPRs.
    pub agprs: u16,
    /// How floats are computed.
    pub float_mode: crate::FloatMode,
}

/// A part of a descriptor.
#[derive(Clone, Copy, Debug)]
pub struct Directive {
    /// Its name in assembly, after `.amdhsa_`.
    pub name: &'static str,
    /// Its value in assembly.
    pub value: u32,
    /// The offset in bytes of the dword that holds it.
    at: usize,
    /// Its share of that dword.
    bits: u32,
}

impl KernelDescriptor {
    /// Its size, and its alignment.
    pub const BYTES: usize = 64;
    /// Where it holds the 64-bit distance from itself to the code.
    pub const ENTRY_OFFSET: usize = 16;

    /// The SGPRs that a wave occupies.
    pub fn total_sgprs(&self) -> u16 {
        self.sgprs + RESERVED_SGPRS
    }

    /// The registers that a wave occupies in the vector file.
    pub fn total_vgprs(&self) -> u16 {
        if self.agprs == 0 { self.vgprs } else { self.vgprs.next_multiple_of(ACCUMULATOR_ALIGN) + self.agprs }
    }

    /// Its parts. Whatever they leave out is 0, in its bytes and by the assembler's default.
    pub fn directives(&self) -> [Directive; 18] {
        const RSRC3: usize = 44;
        const RSRC1: usize = 48;
        const RSRC2: usize = 52;
        const PROPERTIES: usize = 56;
        let plain = |name, value: u32, at, shift: u32| Directive { name, value, at, bits: value << shift };
        let blocks = |count: u16, block: u16| u32::from(count.div_ceil(block).saturating_sub(1));
        let counted = |name, count: u16, at, bits| Directive { name, value: count.into(), at, bits };
        let has = |input: Input| u32::from(self.inputs >> input as u16 & 1);
        let denormals = |are_kept| if are_kept { 3 } else { 0 };
        let (mode, first_agpr) = (self.float_mode, self.vgprs.next_multiple_of(ACCUMULATOR_ALIGN));
        [
            plain("group_segment_fixed_size", self.lds_bytes, 0, 0),
            plain("private_segment_fixed_size", self.scratch_bytes, 4, 0),
            plain("kernarg_size", self.kernarg_bytes, 8, 0),
            plain("user_sgpr_count", 2 * (has(Input::DispatchPacket) + has(Input::KernargSegment)), RSRC2, 1),
            plain("user_sgpr_dispatch_ptr", has(Input::DispatchPacket), PROPERTIES, 1),
            plain("user_sgpr_kernarg_segment_ptr", has(Input::KernargSegment), PROPERTIES, 3),
            plain("enable_private_segment", (self.scratch_bytes != 0).into(), RSRC2, 0),
            plain("system_sgpr_workgroup_id_x", has(Input::WorkgroupX), RSRC2, 7),
            plain("system_sgpr_workgroup_id_y", has(Input::WorkgroupY), RSRC2, 8),
            plain("system_sgpr_workgroup_id_z", has(Input::WorkgroupZ), RSRC2, 9),
            plain("system_vgpr_workitem_id", self.last_workitem_axis.into(), RSRC2, 11),
            counted("next_free_vgpr", self.total_vgprs(), RSRC1, blocks(self.total_vgprs(), REGISTER_BLOCK)),
            counted("next_free_sgpr", self.sgprs, RSRC1, blocks(self.total_sgprs(), REGISTER_BLOCK) << 6),
            counted("accum_offset", first_agpr, RSRC3, blocks(first_agpr, ACCUMULATOR_ALIGN)),
            plain("float_denorm_mode_32", denormals(mode.denormals32), RSRC1, 16),
            plain("float_denorm_mode_16_64", denormals(mode.denormals16_64), RSRC1, 18),
            plain("dx10_clamp", mode.dx10_clamp.into(), RSRC1, 21),
            plain("ieee_mode", mode.ieee.into(), RSRC1, 23),
        ]
    }

    /// Its bytes, for code that starts `entry` bytes after them.
    pub fn to_bytes(&self, entry: u64) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[Self::ENTRY_OFFSET..][..8].copy_from_slice(&entry.to_le_bytes());
        for Directive { at, bits, .. } in self.directives() {
            bytes[at..].iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, part)| *byte |= part);
        }
        bytes
    }
}
