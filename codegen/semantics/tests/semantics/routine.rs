//! A recorded routine gives what its meaning does when it is run directly.

use std::array;

use wavelift_ir::Type;
use wavelift_isa::{Family, Form, Inst, Opcode, OperandInfo, ValueKind, field};
use wavelift_semantics::machine::operand_width;
use wavelift_semantics::routine::{Routine, STATE, Source, Workspace};
use wavelift_semantics::wave::{self, LANES, Lanes};

use crate::cases::{FLUSH, GRAPHICS, KEEP, Operands};

const TRIALS: usize = 12;

/// Two dwords that are mostly at the edges of some type that the operand may hold.
fn bits(operands: &mut Operands, row: Option<&OperandInfo>) -> u64 {
    let ty = match row.map(|row| (row.kind, row.dwords)) {
        Some((ValueKind::Float16 | ValueKind::PackedFloat16, _)) => Type::F16,
        Some((ValueKind::Int16 | ValueKind::PackedInt16, _)) => Type::I16,
        Some((ValueKind::Float32 | ValueKind::PackedFloat32, _)) => Type::F32,
        Some((ValueKind::Float64, _)) => Type::F64,
        Some((_, 2)) => Type::I64,
        _ => operands.pick(&[Type::I32, Type::I32, Type::F32, Type::F16, Type::I8]),
    };
    (0..64).step_by(ty.bits() as usize).map(|at| (operands.of(ty) as u64) << at).sum()
}

/// The instruction with some of its modifiers set.
fn modified(opcode: Opcode, operands: &mut Operands) -> Inst {
    let (info, mut inst) = (opcode.info(), Inst::new(opcode, &[], &[]));
    if info.sdwa && operands.random().is_multiple_of(3) {
        inst.form = Form::Sdwa;
        inst.mods = [field::SRC0_SEL, field::SRC1_SEL, field::DST_SEL, field::DST_UNUSED]
            .map(|field| field.of(operands.random() % field.values.len() as u64))
            .iter()
            .sum();
    } else {
        for field in info.fields {
            inst.mods |= if operands.random().is_multiple_of(2) { operands.random() & field.mask() } else { 0 };
        }
    }
    inst
}

#[test]
fn every_routine_agrees_with_its_meaning() {
    let (mut operands, mut workspace, mut count) = (Operands(1), Workspace::default(), 0);
    let has_meaning = |opcode: &Opcode| wave::is_scalar(*opcode) || wave::is_vector(*opcode);
    for (opcode, trial) in
        Opcode::ALL.iter().copied().filter(has_meaning).flat_map(|it| (0..TRIALS).map(move |n| (it, n)))
    {
        let inst = if trial < 3 { Inst::new(opcode, &[], &[]) } else { modified(opcode, &mut operands) };
        let (family, mode) =
            (operands.pick(&[Family::Gfx9, Family::Gfx11, Family::Gfx12]), [KEEP, FLUSH, GRAPHICS][trial % 3]);
        let (rows, lanes) = (opcode.info().uses, operands.pick(&[32, LANES]));
        let routine = Routine::new(&inst, family, mode, lanes).unwrap();

        // Where all lanes agree, the rare cases of a meaning are often skipped.
        let is_uniform = routine.is_scalar() || trial % 4 == 1;
        let uses: [Lanes; STATE + 1] = array::from_fn(|index| {
            let first = bits(&mut operands, rows.get(index));
            array::from_fn(|_| if is_uniform { first } else { bits(&mut operands, rows.get(index)) })
        });
        let dwords = uses.map(|lanes| [0, 32].map(|shift| lanes.map(|bits| (bits >> shift) as u32)));
        let sources = array::from_fn(|index| match is_uniform || rows.get(index).map(operand_width) == Some(1) {
            true => Source::Uniform(uses[index][0]),
            false => Source::Rows(&dwords[index]),
        });
        let outputs = routine.run(&sources, &mut workspace);
        let value: Lanes =
            array::from_fn(|lane| u64::from(outputs.value[0][lane]) | u64::from(outputs.value[1][lane]) << 32);

        if routine.is_scalar() {
            let direct =
                wave::scalar(&inst, family, mode, array::from_fn(|index| uses[index][0]), uses[STATE][0]).unwrap();
            let found = (value[0], outputs.flag.map(|scc| scc != 0), outputs.exec);
            assert_eq!(found, (direct.value, direct.scc, direct.exec), "{inst:?} {sources:x?}");
        } else {
            let direct = wave::vector(&inst, family, mode, &uses, &dwords[STATE][0]).unwrap();
            let expected = (&direct.value[..lanes], direct.mask & u64::MAX >> (LANES - lanes));
            assert_eq!((&value[..lanes], outputs.flag.unwrap_or(0)), expected, "{inst:?} {mode:?} {family:?}");
        }
        count += 1;
    }
    assert!(count > 500 * TRIALS, "{count}");
}
