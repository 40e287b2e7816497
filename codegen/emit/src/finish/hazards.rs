//! Pairs of instructions that GFX9 does not interlock, and that need wait states between them.
//!
//! Each register that an instruction touches gets a set of roles. A row of [`HAZARDS`] names a role in an earlier
//! instruction, a role of the same register in a later one, and how far apart they must be. After a matrix
//! instruction that distance is for [`matrix`] to say.

mod roles;

use wavelift_isa::field::SIMM;
use wavelift_isa::{Feature, Inst, Opcode, Reg, Target, Unit};

pub use self::roles::Cast;
use self::roles::*;
use super::matrix::{self, Access};

struct Hazard {
    earlier: Roles,
    later: Roles,
    wait_states: u8,
    /// What marks the processors that have it, if not all do.
    feature: Option<Feature>,
}

const fn hazard(earlier: Roles, later: Roles, wait_states: u8) -> Hazard {
    Hazard { earlier, later, wait_states, feature: None }
}

impl Hazard {
    const fn with(self, feature: Feature) -> Self {
        Self { feature: Some(feature), ..self }
    }

    const fn forwarding(self) -> Self {
        self.with(Feature::HasForwardingHazards)
    }
}

const VALU_SGPR_TO_VMEM: Hazard = hazard(VALU_WRITES_SGPR, VMEM_READS, 5);
const VALU_EXEC_TO_DPP: Hazard = hazard(VALU_WRITES_SGPR, DPP_READS, 5);
const VALU_SGPR_TO_LANE_SELECT: Hazard = hazard(VALU_WRITES_SGPR, SELECTS_LANE, 4);
const VALU_VCC_TO_DIV_FMAS: Hazard = hazard(VALU_WRITES_SGPR, DIV_FMAS_READS_VCC, 4);
const VALU_SGPR_TO_VALU: Hazard = hazard(VALU_WRITES_SGPR, VALU_READS, 2).forwarding();
const DOT_FORWARDING: Hazard = hazard(DOT_WRITES, UNCHAINED_ACCESS, 3);
const VGPR_TO_DPP: Hazard = hazard(WRITES_VGPR, DPP_READS, 2);
const WIDE_STORE_OVERWRITE: Hazard = hazard(WIDE_STORE_READS, VALU_WRITES_VGPR, 1);
const WIDE_STORE_EARLY_OVERWRITE: Hazard = hazard(WIDE_STORE_READS, VALU_WRITES_VGPR, 2).forwarding();
const VALU_VGPR_TO_READLANE: Hazard = hazard(VALU_WRITES_VGPR, LANE_READS, 1).forwarding();
const TRANSCENDENTAL_FORWARDING: Hazard = hazard(TRANSCENDENTAL_WRITES, PLAIN_VALU_READS, 1).forwarding();
const DST_SEL_FORWARDING: Hazard = hazard(WRITES_PART, VALU_READS | VALU_WRITES_VGPR, 1).forwarding();
const SALU_M0_TO_MESSAGE: Hazard = hazard(SALU_WRITES_M0, MESSAGE_READS, 1);
const VALU_EXEC_TO_LANE: Hazard = hazard(VALU_WRITES_SGPR, LANE_READS_EXEC, 4).forwarding();
const VALU_VGPR_TO_LANE_SWAP: Hazard = hazard(VALU_WRITES_VGPR, LANE_SWAP_READS, 2).with(Feature::HasPermlaneSwaps);
const VALU_EXEC_TO_MATRIX: Hazard = hazard(VALU_WRITES_SGPR, MATRIX_READS_FACTOR, 4);
const VALU_VGPR_TO_MATRIX: Hazard = hazard(PLAIN_VALU_WRITES, MATRIX_READS_FACTOR | MATRIX_READS_ACCUMULATOR, 2);
const SETREG_TO_HARDWARE_REGISTER: Hazard = hazard(SETREG, SETREG_OR_GETREG, 2);
const DGEMM_TO_FMA_F64: Hazard = hazard(DGEMM, FMA_F64, 2);
/// The sequencer forgets the two wait states between a VALU write and a memory read when a DGEMM is the first of them.
const DGEMM_BEFORE_MEMORY: Hazard = hazard(DGEMM, MEMORY, 1).with(Feature::HasDgemmIssueBug);

const HAZARDS: [Hazard; 20] = [
    VALU_SGPR_TO_VMEM,
    VALU_EXEC_TO_DPP,
    VALU_SGPR_TO_LANE_SELECT,
    VALU_VCC_TO_DIV_FMAS,
    VALU_SGPR_TO_VALU,
    DOT_FORWARDING,
    VGPR_TO_DPP,
    WIDE_STORE_OVERWRITE,
    VALU_VGPR_TO_READLANE,
    TRANSCENDENTAL_FORWARDING,
    DST_SEL_FORWARDING,
    SALU_M0_TO_MESSAGE,
    WIDE_STORE_EARLY_OVERWRITE,
    VALU_EXEC_TO_LANE,
    VALU_VGPR_TO_LANE_SWAP,
    VALU_EXEC_TO_MATRIX,
    VALU_VGPR_TO_MATRIX,
    SETREG_TO_HARDWARE_REGISTER,
    DGEMM_TO_FMA_F64,
    DGEMM_BEFORE_MEMORY,
];

/// How far apart two touches of one register must be.
#[inline(never)]
fn distance(earlier: Touch, later: Touch, target: &Target) -> u8 {
    let is_chained = later.roles & CHAINS != 0 && earlier.opcode == later.opcode;
    let roles = later.roles | when(!is_chained, UNCHAINED_ACCESS);
    let applies = |hazard: &&Hazard| hazard.earlier & earlier.roles != 0 && hazard.later & roles != 0;
    let rows = HAZARDS.iter().filter(applies).filter(|hazard| hazard.feature.is_none_or(|feature| target.has(feature)));
    let mut distance = rows.map(|hazard| hazard.wait_states).max().unwrap_or(0);
    if earlier.roles & MATRIX_WRITES != 0 {
        let accesses = [
            (MATRIX_READS_FACTOR, Access::Factor),
            (MATRIX_READS_ACCUMULATOR, Access::Accumulator { by: later.opcode, is_exact: earlier.reg == later.reg }),
            (OUTSIDE_MATRIX_READS, Access::ValuRead),
            (MEMORY_READS, Access::MemoryRead),
            (OUTSIDE_MATRIX_WRITES, Access::Write),
        ];
        for (_, access) in accesses.into_iter().filter(|access| access.0 & roles != 0) {
            distance = distance.max(matrix::after_result(earlier.opcode, earlier.passes, access, target));
        }
    } else if earlier.roles & MATRIX_READS_ACCUMULATOR != 0 && roles & OUTSIDE_MATRIX_WRITES != 0 {
        distance = distance.max(matrix::after_accumulator(earlier.opcode, earlier.passes, target));
    }
    distance
}

/// For how long a touch can matter on any processor, and to which roles.
#[inline(always)]
fn reach(roles: Roles) -> (u8, Roles) {
    const BY_ROLE: [(u8, Roles); Roles::BITS as usize] = {
        let (mut table, mut rows) = ([(0, 0); _], HAZARDS.as_slice());
        while let [Hazard { earlier, later, wait_states, .. }, rest @ ..] = rows {
            let (lifetime, roles) = &mut table[earlier.ilog2() as usize];
            *lifetime = if *wait_states > *lifetime { *wait_states } else { *lifetime };
            *roles |= if *later & UNCHAINED_ACCESS != 0 { Roles::MAX } else { *later };
            rows = rest;
        }
        table[MATRIX_WRITES.ilog2() as usize] = (matrix::LIFETIME, Roles::MAX);
        table[MATRIX_READS_ACCUMULATOR.ilog2() as usize] = (matrix::LIFETIME, OUTSIDE_MATRIX_WRITES);
        table
    };
    let (mut left, mut all) = (roles & EARLIER, (0, 0));
    while left != 0 {
        let row = BY_ROLE[left.trailing_zeros() as usize];
        (left, all) = (left & (left - 1), (row.0.max(all.0), row.1 | all.1));
    }
    all
}

/// The roles that start a hazard.
const EARLIER: Roles = {
    let (mut roles, mut rows) = (MATRIX_WRITES | MATRIX_READS_ACCUMULATOR, HAZARDS.as_slice());
    while let [row, rest @ ..] = rows {
        assert!(row.earlier.is_power_of_two());
        (roles, rows) = (roles | row.earlier, rest);
    }
    roles
};

#[derive(Clone, Copy, PartialEq, Eq)]
struct Touch {
    reg: Reg,
    roles: Roles,
    opcode: Opcode,
    /// Those that a matrix instruction takes.
    passes: u8,
}

#[derive(Clone, Copy)]
struct Recent {
    touch: Touch,
    /// The fewest wait states that have passed since.
    age: u8,
    lifetime: u8,
    /// The roles that it can matter to.
    later: Roles,
}

#[derive(Default)]
pub struct Hazards {
    recent: Vec<Recent>,
    /// The union of their `later` roles, which lets most operands skip the list.
    awaited: Roles,
}

impl Hazards {
    pub fn clear(&mut self) {
        self.recent.clear();
        self.awaited = 0;
    }

    pub fn join(&mut self, other: &Self) -> bool {
        let mut grew = false;
        self.awaited |= other.awaited;
        for &entry in &other.recent {
            match self.recent.iter_mut().find(|known| known.touch == entry.touch) {
                Some(known) if known.age <= entry.age => continue,
                Some(known) => *known = entry,
                None => self.recent.push(entry),
            }
            grew = true;
        }
        grew
    }

    /// The wait states after which any instruction may follow.
    pub fn remaining(&self) -> u8 {
        self.recent.iter().map(|entry| entry.lifetime - entry.age).max().unwrap_or(0)
    }

    #[inline]
    pub fn advance(&mut self, wait_states: u8) {
        self.age(self.recent.len(), wait_states);
    }

    /// Gives the wait states that must go before `inst`, and moves past both.
    #[inline(never)]
    pub fn step(&mut self, inst: &Inst, cast: &Cast, target: &Target) -> u8 {
        let (mut needed, old, opcode) = (0, self.recent.len(), inst.opcode);
        let passes = if opcode.info().unit == Unit::Matrix { target.passes(opcode, inst.mods) } else { 0 };
        cast.touches(
            inst,
            self.awaited | EARLIER,
            #[inline(always)]
            |reg, roles| {
                if roles & self.awaited != 0 {
                    needed = needed.max(self.needed(old, Touch { reg, roles, opcode, passes }, target));
                }
                if roles & EARLIER != 0 {
                    self.add(Touch { reg, roles, opcode, passes });
                }
            },
        );
        let own = if opcode == Opcode::SNop { 1 + (SIMM.get(inst.mods) & 7) as u8 } else { 1 };
        self.age(old, needed + own);
        needed
    }

    /// The wait states that `touch` needs after the first `count` entries.
    fn needed(&self, count: usize, touch: Touch, target: &Target) -> u8 {
        let meets = |earlier: &&Recent| earlier.later & touch.roles != 0 && earlier.touch.reg.overlaps(touch.reg);
        let left = |earlier: &Recent| distance(earlier.touch, touch, target).saturating_sub(earlier.age);
        self.recent[..count].iter().filter(meets).map(left).max().unwrap_or(0)
    }

    fn add(&mut self, touch: Touch) {
        let (lifetime, later) = reach(touch.roles);
        self.recent.push(Recent { touch, age: 0, lifetime, later });
    }

    /// Lets time pass for the first `count` entries.
    #[inline]
    fn age(&mut self, count: usize, wait_states: u8) {
        let (mut kept, mut awaited, recent) = (0, 0, &mut self.recent[..]);
        for index in 0..recent.len() {
            let age = recent[index].age + if index < count { wait_states } else { 0 };
            if age < recent[index].lifetime {
                recent[kept] = Recent { age, ..recent[index] };
                (kept, awaited) = (kept + 1, awaited | recent[kept].later);
            }
        }
        self.recent.truncate(kept);
        self.awaited = awaited;
    }
}
