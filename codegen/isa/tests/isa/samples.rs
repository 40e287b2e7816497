//! Every instruction in every form, with each operand and each modifier varied in turn.

use wavelift_isa::field::*;
use wavelift_isa::{
    Accepts, Encoded, Family, File, Form, Format, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Target,
};

pub fn all(target: &Target) -> Vec<Inst> {
    let mut samples = Vec::new();
    // The bytes of a row that is always DPP belong to its plain twin.
    for &opcode in
        Opcode::ALL.iter().filter(|opcode| !matches!(opcode.info().format, Format::Dpp | Format::Mimg | Format::Exp))
    {
        let Some(encoding) = target.encoding(opcode) else { continue };
        let has = |&form: &Form| target.has_form(opcode, form) && !(encoding.short_only && form == Form::Full);
        for form in [Form::Full, Form::Short, Form::Sdwa, Form::Dpp].into_iter().filter(has) {
            let plain = plain(opcode, form, target);
            assert_eq!(Encoded::new(&plain, target).err(), None, "{target}: {plain}");
            samples.push(plain);
            let variants = operand_variants(plain, *target).chain(modifier_variants(plain, target));
            // GFX11 drops this modifier, for which it has no bit.
            let is_dropped = |inst: &Inst| {
                target.family() == Family::Gfx11 && encoding.format == Format::Ldsdir && WAIT_VM_VSRC.is_set(inst.mods)
            };
            samples.extend(variants.filter(|inst| Encoded::new(inst, target).is_ok() && !is_dropped(inst)));
        }
    }
    samples.extend(super::graphics::samples(target));
    samples
}

fn plain(opcode: Opcode, form: Form, target: &Target) -> Inst {
    let info = opcode.info();
    let mods = if info.takes(OFFEN) { OFFEN.mask() } else { 0 };
    let mut inst = Inst { form, mods, ..Inst::new(opcode, &[], &[]) };
    for row in info.defs.iter().chain(info.uses.iter().rev()) {
        let reg = |file, step| register(file, step * (row.slot as u8 + 1), inst.dwords(row, target));
        let operand = match row.accepts {
            _ if inst.dwords(row, target) == 0 => Operand::None,
            _ if opcode == Opcode::SWaitcntVscnt => Operand::Reg(Reg::NULL),
            _ if opcode == Opcode::SBarrierSignal => Operand::Const(u32::MAX.into()),
            Accepts::Scc => continue,
            Accepts::Mask | Accepts::Vcc => Operand::Reg(target.vcc()),
            Accepts::Label => Operand::Relative(-3),
            Accepts::Literal => Operand::Const(0x1234),
            Accepts::SgprOrInline if row.slot == Slot::Src1 => Operand::Const(7),
            Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline => reg(File::Scalar, 8),
            Accepts::Agpr => reg(File::Accumulator, 22),
            _ if row.accepts == Accepts::Vgpr && info.format == Format::ScaledMatrix => reg(File::Vector, 2),
            _ if matches!(info.format, Format::Matrix | Format::ScaledMatrix) => reg(File::Vector, 34),
            _ => reg(File::Vector, 22),
        };
        inst = with(inst, row.slot, operand);
    }
    inst
}

pub fn register(file: File, index: u8, dwords: u8) -> Operand {
    Operand::Reg(Reg { file, index, dwords })
}

fn with(mut inst: Inst, slot: Slot, operand: Operand) -> Inst {
    let info = inst.opcode.info();
    let all = inst.defs.iter_mut().zip(info.defs).chain(inst.uses.iter_mut().zip(info.uses));
    all.filter(|(_, row)| row.slot == slot).for_each(|(own, _)| *own = operand);
    inst
}

fn operand_variants(inst: Inst, target: Target) -> impl Iterator<Item = Inst> {
    let vary = move |(_, row): (_, &'static OperandInfo)| {
        let files = [(File::Scalar, 4), (File::Vector, 4), (File::Vector, 200), (File::Accumulator, 4)];
        let specials = [Reg::M0, Reg::NULL, Reg::ttmp(4)].map(|reg| (reg.file, reg.index));
        let is_plain = matches!(row.accepts, Accepts::Source | Accepts::SgprOrConstant) || row.slot == Slot::Carry;
        let places = files.into_iter().chain(specials.into_iter().filter(move |_| is_plain && inst.form != Form::Sdwa));
        let registers = places.map(move |(file, index)| register(file, index, inst.dwords(row, &target)));
        let minus_two = u64::MAX >> (64 - row.constant_width()) & !1;
        let constants = [64, minus_two, 0x3118, 0x4080_0000, 0x4059 << 48, 0xbff0 << 48].map(Operand::Const);
        // The assembler takes this for an inline f16 here, though the operand need not be one.
        let is_misread = ["mix", "class_f16", "ldexp_f16"].iter().any(|part| inst.opcode.info().name.contains(part));
        // And for bf16 it wants another rounding of the same number.
        let is_misread = is_misread || inst.opcode.info().name.starts_with("v_wmma_bf16");
        let constants = constants.into_iter().filter(move |&bits| !is_misread || bits != Operand::Const(0x3118));
        let choices = registers.chain(constants).chain([Operand::None]);
        choices.map(move |operand| match with(inst, row.slot, operand) {
            inst if inst.opcode.info().format == Format::Global && operand == Operand::None => {
                with(inst, Slot::Address, register(File::Vector, 2, 2))
            }
            inst if operand == Operand::None => Inst { mods: OFFEN.set(inst.mods, 0), ..inst },
            inst => inst,
        })
    };
    let is_fixed = matches!(inst.opcode, Opcode::SWaitcntVscnt | Opcode::SBarrierSignal);
    let operands: Vec<_> = inst.operands().filter(|(_, row)| row.slot != Slot::Implicit && !is_fixed).collect();
    operands.into_iter().flat_map(vary)
}

fn modifier_variants(inst: Inst, target: &Target) -> impl Iterator<Item = Inst> + use<> {
    let patterns = [0x101, 0x11f, 0x128, 0x130, 0x134, 0x138, 0x13c, 0x140, 0x141, 0x142, 0x143, 0x153, 0x165];
    let meaningless = match inst.form {
        Form::Dpp => DPP_CTRL.of(0x100),
        _ if inst.opcode == Opcode::SWaitcnt => NATIVE.mask() | MARK.mask() | NTH_MARK.mask(),
        // The assembler has no spelling for these here.
        _ if inst.opcode.info().name.contains("atomic") => TH.of(5),
        _ => 0,
    };
    // These bits are set in the encoding whatever the instruction says.
    let info = inst.opcode.info();
    let sources = info.uses.iter().filter_map(OperandInfo::source).count();
    let implied = OP_SEL_HI.of(if info.takes(OP_SEL_HI) { 7 << sources } else { 7 })
        | SC0.mask() & !info.field_mask
        | ORDERED.mask()
        | if info.loads_to_lds() { LDS.mask() | DEFERRED.mask() } else { 0 }
        | if info.widens_bytes() { DST_SEL.mask() | DST_UNUSED.mask() } else { 0 };
    let halves = if target.family() == Family::Gfx12 && !info.takes(OP_SEL) { OP_SEL.mask() } else { 0 };
    let (meaningless, is_signed) = (meaningless | halves, !info.name.starts_with("s_buffer"));
    let single_bits = (0..64).map(|bit| 1 << bit).filter(move |bit| bit & (meaningless | implied) == 0);
    let others =
        patterns.into_iter().filter(move |_| inst.form == Form::Dpp).chain(is_signed.then_some(OFFSET.of(!15)));
    single_bits.chain(others).map(move |bits| Inst { mods: inst.mods | bits, ..inst })
}
