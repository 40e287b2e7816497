//! An instruction in the code, with all that running and checking it needs worked out once.

use std::cell::OnceCell;
use std::fmt;
use std::ops::Range;

use smallvec::SmallVec;
use wavelift_isa::{
    AccessKind, Dual, Family, Feature, File, Form, Format, Info, Inst, Opcode, Operand, Reg, Slot, Target, Unit, field,
};

use super::action::{Action, Condition};
use super::alu::Calls;
use super::counters::Queue;
use super::cycles::Cost;
use super::hazard::Exposure;
use super::matrix::Matrix;
use super::registers::{self, Sketch, Span};
use super::wave::is_peculiar;
use crate::error::{Check, Fault};

const SDWA_DWORD: u64 = 6;
/// The bit of `op_sel` that sends a 16-bit result to the high half.
pub(super) const OP_SEL_RESULT: usize = 3;
/// The place of the result among the operands that an index moves.
const INDEXED_RESULT: u8 = 1 << 3;

/// What every step reads comes first, so that it fills few cache lines.
#[derive(Debug)]
#[repr(C)]
pub(super) struct Site {
    /// The address of the instruction behind it.
    pub next: usize,
    pub unit: Unit,
    pub kind: Kind,
    /// As [`is_peculiar`] says.
    pub is_peculiar: bool,
    /// Whether it shifts its result into a part of its VGPR.
    pub writes_part: bool,
    /// The registers that a store goes on reading after it has issued.
    pub wide_store_data: Span,
    /// By [`File`], one more than the highest register that it names.
    pub extent: [u16; 3],
    pub cost: Cost,
    /// The queues that it joins.
    pub queues: &'static [Queue],
    pub info: &'static Info,
    /// `reads` and `writes` together.
    pub touched: Sketch,
    pub exposure: Exposure,
    pub action: Action,
    pub calls: OnceCell<Calls>,
    /// The [`Span::sgpr_bits`] of `reads`, and those of `writes`.
    pub sgpr_bits: [u128; 2],
    pub inst: Inst,
    /// Its address in the code object.
    pub address: usize,
    /// The second half of a VOPD pair.
    pub partner: Option<Inst>,
    pub target: Target,
    /// The registers of `inst.uses`, then those of the partner, or any that it reads without naming them.
    pub reads: SmallVec<[Span; 12]>,
    /// The registers of `inst.defs`, then that of the partner, or any that it writes without naming them.
    pub writes: SmallVec<[Span; 4]>,
    /// The same place with other registers, in a list of all that an index has made of it.
    indexed: OnceCell<Box<Site>>,
}

/// Instructions with hazards of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Plain,
    SingleLane,
    Permlane,
    DivFmas,
    Dot,
    /// A move whose source or result M0 chooses.
    Relative,
    /// GFX9's, which finds its primitive by M0.
    Interpolation,
}

impl Site {
    pub(super) fn new(place: Range<usize>, inst: Inst, partner: Option<Inst>, target: &Target) -> Result<Self, Fault> {
        let info = inst.opcode.info();
        let action = Action::new(&inst, target)?;
        let stem = info.name.get(2..).unwrap_or_default();
        let kind = match action {
            Action::ReadFirstLane | Action::ReadLane | Action::WriteLane => Kind::SingleLane,
            _ if info.name.starts_with("v_permlane") => Kind::Permlane,
            _ if info.name.starts_with("v_div_fmas") => Kind::DivFmas,
            _ if info.name.starts_with("v_dot") => Kind::Dot,
            _ if info.format == Format::Vintrp => Kind::Interpolation,
            _ if stem.starts_with("movrel") => Kind::Relative,
            _ => Kind::Plain,
        };
        partner.map_or(Ok(()), |partner| check_banks([inst, partner], target.family()))?;
        // The address of an image may lie in any registers, of which the operand only names the first.
        let (mut named, mut address) = (inst, Vec::new());
        if let Some(position) =
            info.uses.iter().position(|row| row.slot == Slot::Address && info.format == Format::Mimg)
        {
            address.extend(inst.image_address(target).map(|index| Reg { file: File::Vector, index, dwords: 1 }));
            named.uses[position] = Operand::None;
        }
        let both = || [named].into_iter().chain(partner);
        let (mut reads, mut writes) = (SmallVec::new(), SmallVec::new());
        for inst in both() {
            reads.extend_from_slice(&inst.uses.map(Span::of_operand));
            writes.extend_from_slice(&inst.defs.map(Span::of_operand));
        }
        reads.extend(
            matches!(action, Action::Branch { condition: Condition::AnyVcc(_), .. }).then(|| Span::of(target.vcc())),
        );
        reads.extend(address.iter().copied().map(Span::of));
        reads.extend(info.reads_m0.then_some(Span::M0));
        writes.extend(info.writes_exec.then(|| Span::of(target.exec())));

        let writes_part = match inst.form {
            Form::Sdwa if info.widens_bytes() => false,
            Form::Sdwa => info.format != Format::Vopc && field::DST_SEL.get(inst.mods) != SDWA_DWORD,
            _ if info.writes_byte() => field::OP_SEL.is_set(inst.mods),
            _ => info.format == Format::Vop3 && field::OP_SEL.get(inst.mods) >> OP_SEL_RESULT != 0,
        };
        let data = operand(&inst, Slot::Data);
        let wide = matches!(data, Operand::Reg(reg) if reg.dwords > 2)
            && info.unit == Unit::Vmem
            && info.format != Format::Mimg;
        let lingers = wide && !matches!(operand(&inst, Slot::Offset), Operand::Reg(_));
        let mut extent = [0, address.iter().map(|vgpr| u16::from(vgpr.index) + 1).max().unwrap_or(0), 0];
        both().try_for_each(|inst| extend(&mut extent, &inst, target))?;
        let sgpr_bits = |spans: &[Span]| spans.iter().fold(0, |bits, span| bits | span.sgpr_bits());
        let mut site = Self {
            address: place.start,
            next: place.end,
            inst,
            partner,
            info,
            target: *target,
            cost: Cost::of(info, &action, target),
            action,
            unit: info.unit,
            kind,
            queues: Queue::of(&inst, target.family()),
            touched: Sketch::of(reads.iter().chain(&writes)),
            sgpr_bits: [sgpr_bits(&reads), sgpr_bits(&writes)],
            exposure: Exposure::default(),
            is_peculiar: false,
            calls: OnceCell::new(),
            reads,
            writes,
            writes_part,
            wide_store_data: if lingers { Span::of_operand(data) } else { Span::default() },
            extent,
            indexed: OnceCell::new(),
        };
        (site.exposure, site.is_peculiar) = (Exposure::of(&site), is_peculiar(&site));
        Ok(site)
    }

    /// The instruction that runs in its place if an index moves its registers. `indexing` has a bit for each VGPR source
    /// and the result of any vector instruction that `s_set_gpr_idx_on` has chosen.
    #[inline]
    pub(super) fn resolve(&self, indexing: u8, m0: u32) -> Result<&Self, Fault> {
        if indexing == 0 && self.kind != Kind::Relative { Ok(self) } else { self.apply_index(indexing, m0) }
    }

    #[cold]
    fn apply_index(&self, indexing: u8, m0: u32) -> Result<&Self, Fault> {
        let (operands, index) = match self.inst.opcode {
            Opcode::SMovrelsB32 | Opcode::SMovrelsB64 | Opcode::VMovrelsB32 => (1, m0),
            _ if self.kind == Kind::Relative => (INDEXED_RESULT, m0),
            _ if indexing != 0 && self.unit.is_vector_alu() => (indexing, m0 & 0xff),
            _ => return Ok(self),
        };
        let mut inst = self.inst;
        let file = if self.unit == Unit::Salu { File::Scalar } else { File::Vector };
        for (bit, operand) in inst.uses[..3].iter_mut().chain(&mut inst.defs[..1]).enumerate() {
            if let Operand::Reg(reg) = operand
                && reg.file == file
                && operands >> bit & 1 != 0
            {
                let moved = u8::try_from(u64::from(reg.index) + u64::from(index)).ok();
                reg.index =
                    moved.ok_or_else(|| Check::Register.fault(format!("index {index} is past every register")))?;
            }
        }
        let mut site = self;
        while site.inst != inst {
            site = match site.indexed.get() {
                Some(next) => next,
                None => {
                    let moved = Box::new(Self::new(self.address..self.next, inst, None, &self.target)?);
                    site.indexed.get_or_init(|| moved)
                }
            };
        }
        Ok(site)
    }

    #[inline]
    pub(super) fn reads_any(&self, span: Span) -> bool {
        self.reads.iter().any(|own| own.overlaps(span))
    }

    #[inline]
    pub(super) fn writes_any(&self, span: Span) -> bool {
        self.writes.iter().any(|own| own.overlaps(span))
    }

    pub(super) fn is_dpp(&self) -> bool {
        self.inst.form == Form::Dpp
    }

    pub(super) fn stores(&self) -> bool {
        self.info.access.is_some_and(|access| access.kind != AccessKind::Load)
    }

    pub(super) fn matrix(&self) -> Option<&Matrix> {
        if let Action::Matrix(matrix) = &self.action { Some(matrix) } else { None }
    }

    pub(super) fn wait_states(&self) -> u8 {
        if let Action::Idle(states) = self.action { states } else { 1 }
    }

    /// Whether a load touches entry `index` of `reads` and `writes` together only when its data returns.
    pub(super) fn writes_on_return(&self, index: usize) -> bool {
        let merges = self.info.uses.get(index).is_some_and(|operand| operand.tied) && !self.stores();
        index >= self.reads.len() || merges
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {:#x}", text(&self.inst, self.partner.as_ref(), &self.target), self.address)
    }
}

/// An instruction, or a VOPD pair, as `target` spells it.
pub(super) fn text(inst: &Inst, partner: Option<&Inst>, target: &Target) -> String {
    partner.map_or_else(|| inst.on(target).to_string(), |&partner| Dual([*inst, partner]).on(target).to_string())
}

/// The operand that has this role, if any.
pub(super) fn operand(inst: &Inst, slot: Slot) -> Operand {
    inst.opcode.info().uses.iter().position(|info| info.slot == slot).map_or(Operand::None, |index| inst.uses[index])
}

pub(super) fn unmodelled(what: &str) -> Fault {
    Check::Unsupported.fault(format!("the emulator does not model {what}"))
}

/// The halves of a VOPD pair fetch each source at once, so from different banks of the register file. The third source
/// has two banks, and the others four. GFX12 can share a register, and fetches a second move's
/// source as a third.
fn check_banks(pair: [Inst; 2], family: Family) -> Result<(), Fault> {
    let is_gfx12 = family == Family::Gfx12;
    if is_gfx12 && pair.iter().all(|inst| inst.opcode == Opcode::VMovB32) {
        return Ok(());
    }
    let sources = pair.map(|inst| match (inst.opcode, inst.uses) {
        (Opcode::VFmamkF32, [first, _, addend, ..]) => [first, Operand::None, addend],
        (_, [first, second, third, ..]) => [first, second, third],
    });
    for ((first, second), banks) in sources[0].into_iter().zip(sources[1]).zip([4, 4, 2]) {
        if let (Operand::Reg(first), Operand::Reg(second)) = (first, second)
            && [first.file, second.file] == [File::Vector; 2]
            && first.index % banks == second.index % banks
            && !(is_gfx12 && first == second)
        {
            return Err(
                Check::Register.fault(format!("reads v{} and v{} at once from one bank", first.index, second.index))
            );
        }
    }
    Ok(())
}

/// Checks the special registers that `inst` names, and raises `extent` past the others.
fn extend(extent: &mut [u16; 3], inst: &Inst, target: &Target) -> Result<(), Fault> {
    for (index, operand) in inst.defs.iter().chain(&inst.uses).enumerate() {
        let &Operand::Reg(reg) = operand else { continue };
        let (first, end) = (u16::from(reg.index), u16::from(reg.index) + u16::from(reg.dwords));
        if reg.file != File::Scalar || first < registers::sgpr_limit(target.family()) {
            extent[reg.file as usize] = end.max(extent[reg.file as usize]);
            continue;
        }
        let (is_read, family) = (index >= inst.defs.len(), target.family());
        let special = [
            (Reg::VCC, true),
            (Reg::EXEC, true),
            (Reg::M0, true),
            (Reg::FLAT_SCRATCH, !target.has(Feature::HasArchitectedFlatScratch)),
            (registers::WAVE_IDS, is_read && family == Family::Gfx12),
            (Reg::SHARED_BASE, is_read && reg.index == Reg::SHARED_BASE.index),
            (Reg::PRIVATE_BASE, is_read && reg.index == Reg::PRIVATE_BASE.index),
        ];
        let holds = |whole: Reg| whole.index <= reg.index && end <= u16::from(whole.index + whole.dwords);
        if !registers::is_null(reg) && !special.into_iter().any(|(whole, usable)| usable && holds(whole)) {
            return Err(unmodelled(&format!("the special register with operand code {first}")));
        }
    }
    Ok(())
}
