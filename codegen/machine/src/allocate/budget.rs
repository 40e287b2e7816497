//! How many registers a function may have.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use wavelift_ir::Function;
use wavelift_isa::abi::ACCUMULATOR_ALIGN;
use wavelift_isa::shader::Runtime;
use wavelift_isa::{Feature, Opcode, Reg, Target};
use wavelift_regalloc::{FILE_SIZE, Machine, Pool, Preference, Register, RegisterSet};

use super::describe::Description;
use super::frame::Role;
use super::{AllocateOptions, Bank, PreferAgpr, SgprSpills};

/// VCC, as the allocator numbers it.
pub const VCC: Register = Reg::VCC.index as Register;

/// A tuple that started any higher could run on into VCC.
pub const MOST_SGPRS: u16 = VCC - 2;

/// VGPRs that calls preserve and VGPRs that they overwrite take turns, this many at a time.
pub const PRESERVED_STRIPE: u16 = 8;

/// How many instructions ahead a reload looks where slots are quick to read, or few.
const SHORT_RELOAD_WINDOW: u32 = 8;

/// Whether the budget follows those attributes of a function that are only wishes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wishes {
    Granted,
    Ignored,
}

/// The registers that a function may have.
pub struct Budget {
    /// The numbered SGPRs that it may have, and VCC.
    pub sgprs: RegisterSet,
    /// Those of `sgprs` that are kept from the allocator for spill code.
    pub withheld: RegisterSet,
    /// VGPRs and AGPRs together.
    pub vector: u16,
    pub vgprs: u16,
    pub agprs: u16,
    /// Whether values may lie in AGPRs, apart from being spilled there.
    allocates_agprs: bool,
    /// Whether a VGPR is kept for values to pass through on their way to an AGPR or to scratch.
    pub has_staging: bool,
    /// How many VGPRs are kept for values of the whole wave, and what the first is a multiple of.
    pub wave_registers: u16,
    pub wave_align: u16,
    pub sgpr_spills: SgprSpills,
    preference: Preference,
    /// The counts past which a wave of occupancy is lost.
    scalar_tiers: SmallVec<[u16; 4]>,
    vector_tiers: SmallVec<[u16; 16]>,
    pub role: Role,
    pub target: Target,
}

/// How many waves a function is to leave room for, and the most VGPRs and AGPRs that it may have together.
pub fn occupancy(
    f: &Function,
    target: &Target,
    options: &AllocateOptions,
    wishes: Wishes,
) -> (RangeInclusive<u32>, u16) {
    let waves = f.wished_waves(target).filter(|_| wishes == Wishes::Granted);
    let waves = waves.unwrap_or(target.least_waves(f.attributes.max_workgroup_size)..=target.max_waves());
    let least_waves = super::assembly::most_waves(f, target, *waves.start());
    // A count of VGPRs alone allows as many AGPRs again.
    let wished = f.attributes.most_vgprs.filter(|_| wishes == Wishes::Granted).map_or(u16::MAX, saturate);
    let wished = wished.saturating_mul(1 + u16::from(target.has(Feature::HasMatrixCores)));
    (least_waves..=*waves.end(), target.max_vgprs(least_waves).min(wished).min(options.max_vgprs.unwrap_or(u16::MAX)))
}

impl Budget {
    pub fn new(
        f: &Function,
        target: &Target,
        options: &AllocateOptions,
        description: &Description,
        wishes: Wishes,
    ) -> Self {
        let (role, attributes) = (Role::of(f), &f.attributes);
        let wish = |count: Option<u32>| count.filter(|_| wishes == Wishes::Granted).map_or(u16::MAX, saturate);
        let (waves, vector) = occupancy(f, target, options, wishes);
        let least_waves = *waves.start();

        let most_sgprs = options.max_sgprs.unwrap_or(u16::MAX).min(wish(attributes.most_sgprs));
        let numbered =
            |total: u16| total.saturating_sub(target.reserved_sgprs()).min(target.max_sgprs()).min(MOST_SGPRS);
        let sgprs = RegisterSet::of(0..numbered(most_sgprs.min(target.sgpr_share(least_waves))));
        let vcc = RegisterSet::of(VCC..VCC + u16::from(target.mask_dwords()));

        // Only an HSA descriptor says where the AGPRs start, so other code has them only if its assembly asks for them.
        let has_agprs =
            target.has(Feature::HasMatrixCores) && (attributes.runtime == Runtime::Hsa || description.needs_agprs);
        let least_agprs = if has_agprs && wishes == Wishes::Granted { saturate(attributes.least_agprs) } else { 0 };
        let least_agprs = least_agprs.min(FILE_SIZE).next_multiple_of(ACCUMULATOR_ALIGN);
        // A kernel's AGPRs start after the VGPRs of all its callees, which no one function knows.
        let allocates_agprs = has_agprs && (description.needs_agprs || !role.is_bound());

        let mut scalar_tiers: SmallVec<_> =
            waves.clone().rev().map(|waves| numbered(target.sgpr_share(waves))).collect();
        let mut vector_tiers: SmallVec<_> = waves.rev().map(|waves| target.max_vgprs(waves)).collect();
        scalar_tiers.dedup();
        vector_tiers.dedup();
        Self {
            sgprs: (sgprs | vcc) - role.reserved_sgprs(target),
            withheld: RegisterSet::default(),
            vector,
            vgprs: vector.saturating_sub(least_agprs).min(FILE_SIZE),
            agprs: if has_agprs { wish(attributes.most_agprs).max(least_agprs).min(FILE_SIZE) } else { 0 },
            allocates_agprs,
            has_staging: false,
            wave_registers: description.wave_registers.count,
            wave_align: description.wave_registers.align,
            sgpr_spills: options.spill_sgprs_to,
            preference: match options.prefer_agpr {
                PreferAgpr::Never => Preference::Never,
                PreferAgpr::Auto if description.multiplies_matrices => Preference::WhenFree,
                PreferAgpr::Auto => Preference::WhenFull,
                PreferAgpr::Always => Preference::Always,
            },
            scalar_tiers,
            vector_tiers,
            role,
            target: *target,
        }
    }

    /// SGPRs are not swappable, since that takes `s_xor`, which writes SCC.
    pub fn scalar_machine(&self) -> Machine<'_> {
        Machine {
            usable: self.sgprs - self.withheld,
            clobbered: self.role.clobbered(Bank::Scalar),
            tiers: &self.scalar_tiers,
            reload_window: if self.sgpr_spills == SgprSpills::Memory { SHORT_RELOAD_WINDOW } else { 0 },
            ..Machine::default()
        }
    }

    /// The vector registers that are left beside `carriers`, the VGPRs that spill code has to itself.
    pub fn vector_machine(&self, carriers: u16) -> Machine<'_> {
        // Around calls, carriers lie in the stripes that those preserve.
        let reserved = carriers + if self.role.calls { carriers.next_multiple_of(PRESERVED_STRIPE) } else { 0 };
        let vgprs = RegisterSet::of(0..self.vgprs.saturating_sub(reserved));
        let agprs = if self.allocates_agprs { self.agprs } else { 0 };
        let spills_to_agprs = self.vector > self.vgprs && self.agprs > 0 && !self.role.is_bound();
        Machine {
            usable: vgprs | RegisterSet::of(FILE_SIZE..FILE_SIZE + agprs),
            swappable: vgprs,
            clobbered: self.role.clobbered(Bank::Vector),
            tiers: &self.vector_tiers,
            // Up to a quarter of the file waits for its readers.
            reload_window: if spills_to_agprs { SHORT_RELOAD_WINDOW } else { u32::from(self.vgprs / 4) },
            spills_tuples_whole: !spills_to_agprs,
            pool: Pool {
                size: self.vector,
                granule: ACCUMULATOR_ALIGN,
                reserved: reserved.min(self.vector),
                preference: self.preference,
                takes_constant: agpr_takes,
            },
        }
    }
}

/// Whether one instruction can put these bits in an AGPR.
pub fn agpr_takes(bits: u32) -> bool {
    Opcode::VAccvgprWriteB32.info().uses[0].is_inline(bits.into())
}

fn saturate(count: u32) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}
