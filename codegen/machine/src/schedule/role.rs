//! What an instruction may pass, and how long its result takes.

use wavelift_ir::{Kind, Node, Op, Traits};
use wavelift_isa::{AccessKind, Family, Feature, Form, Format, Target, Unit, field};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Compute,
    /// It computes in the matrix pipe.
    Matrix,
    Load(Memory),
    Store(Memory),
    /// It has no code, and asks for an order.
    Hint,
    /// Nothing passes it.
    Fixed,
}

/// What an access can reach.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Memory {
    Global,
    Lds,
    Scratch,
    Any,
    /// Scalar loads read only what has not been written yet.
    Invariant,
}

/// Times, in turns to issue: four cycles on GFX9, and one from GFX11 on.
#[derive(Clone, Copy, Default)]
pub struct Timing {
    /// From its issue to that of a user.
    pub latency: u16,
    /// For how long it keeps the matrix pipe busy.
    pub passes: u8,
    /// The least time from the issue of whatever it uses to its own.
    pub lead: u8,
}

impl Memory {
    /// What stores can reach, in the order of the discriminants.
    pub const STORED: [Self; 4] = [Self::Global, Self::Lds, Self::Scratch, Self::Any];

    /// Whether a load of this memory must stay after a store to that.
    pub fn meets(self, stored: Self) -> bool {
        self != Self::Invariant && (self == stored || self == Self::Any || stored == Self::Any)
    }
}

impl Role {
    #[inline]
    pub fn of(node: &Node) -> Self {
        let Some(info) = node.op.info() else {
            return match node.op {
                Op::SCHED_GROUP => Self::Hint,
                op if op.is_input() || op.is(Traits::EFFECT) => Self::Fixed,
                _ => Self::Compute,
            };
        };
        let Some(access) = info.access else {
            // EXEC is the same throughout a region, so what only looks across lanes may move within it.
            let changes_state = info.effect && !info.removable || info.writes_exec || node.ty.kind() == Kind::Exec;
            return match () {
                () if changes_state || info.reads_m0 => Self::Fixed,
                () if info.unit == Unit::Matrix => Self::Matrix,
                () => Self::Compute,
            };
        };
        let memory = match info.format {
            Format::Smem => Memory::Invariant,
            Format::Ds => Memory::Lds,
            Format::Global | Format::Mubuf | Format::Mimg => Memory::Global,
            Format::Scratch => Memory::Scratch,
            _ => Memory::Any,
        };
        match access.kind {
            _ if field::ORDERED.is_set(node.imm) || info.reads_m0 => Self::Fixed,
            AccessKind::Load => Self::Load(memory),
            AccessKind::Store if memory != Memory::Invariant => Self::Store(memory),
            AccessKind::Store | AccessKind::Atomic => Self::Fixed,
        }
    }
}

impl Timing {
    /// These only steer the order. The finish stage adds whatever wait the hardware needs.
    #[inline(always)]
    pub fn of(node: &Node, target: &Target) -> Self {
        let Some(opcode) = node.op.opcode() else { return Self::default() };
        let (info, forwards) = (opcode.info(), target.has(Feature::HasForwardingHazards));
        let turns_per_pass = if target.family() == Family::Gfx9 { 1 } else { 4 };
        let passes = if info.unit == Unit::Matrix { target.passes(opcode, node.imm) * turns_per_pass } else { 0 };
        let latency = match info.unit {
            Unit::Vmem => 80 * u16::from(turns_per_pass),
            Unit::Lds | Unit::Smem => 8 * u16::from(turns_per_pass),
            Unit::Matrix => u16::from(passes) + 3,
            Unit::Transcendental if target.has(Feature::HasInterlocks) => 10,
            Unit::Valu if target.has(Feature::HasInterlocks) => 5,
            Unit::Salu if target.has(Feature::HasInterlocks) => 2,
            Unit::Valu if forwards && (node.ty.kind() != Kind::Vgpr || info.defs.len() > 1) => 3,
            Unit::Valu if forwards && field::OP_SEL_HI.is_set(node.imm) => 2,
            Unit::Transcendental if forwards => 2,
            _ => 1,
        };
        let is_dpp = node.op == Op::V_MOV_B32_DPP || info.form_of(node.imm).0 == Form::Dpp;
        Self { latency, passes, lead: if is_dpp || passes > 0 { 3 } else { 0 } }
    }
}
