//! Encodes many instructions quickly.
//!
//! Most operands are a plain register or a small integer, whose number goes to a place that depends only on the opcode.
//! The general encoder is asked once what it does with the first of each kind, and the others are counted from there.

use super::InstError;
use super::encode::{Encoded, Plan, Writer};
use super::layout::Coding;
use crate::constant::LARGEST;
use crate::{ByOpcode, File, Form, Inst, MOST_USES, Opcode, Operand, OperandInfo, Reg, Target};

/// The kinds of operand that have shortcuts: SGPRs, VGPRs and small integers.
const KINDS: [Option<File>; 3] = [Some(File::Scalar), Some(File::Vector), None];

/// Gives what [`Encoded::new`] does, and remembers how.
#[derive(Default)]
pub struct Encoder {
    rows: ByOpcode<Result<Row, InstError>>,
}

struct Row {
    plan: Plan,
    defs: [Shortcuts; 2],
    uses: [Shortcuts; MOST_USES],
}

type Shortcuts = [Shortcut; KINDS.len()];

/// Where the operands of one kind go. By default it takes none.
#[derive(Clone, Copy, Default)]
struct Shortcut {
    /// The bits of the word's low half that each settles.
    mask: u64,
    /// The code of the first, and where codes go.
    first: u16,
    at: u8,
    /// It takes the numbers below this one that have none of the `odd` bits.
    end: u8,
    odd: u8,
    dwords: u8,
}

impl Encoder {
    /// Encodes each instruction that it is given, or refuses an illegal one.
    #[inline]
    pub fn on<'a>(&'a mut self, target: &'a Target) -> impl FnMut(&Inst) -> Result<Encoded, InstError> + 'a {
        self.rows.set_target(target);
        move |inst| self.encode(inst, target)
    }

    #[inline]
    fn encode(&mut self, inst: &Inst, target: &Target) -> Result<Encoded, InstError> {
        let row = self.rows.get(inst.opcode, inst.form, || Row::new(inst.opcode, inst.form, target));
        let (row, info) = (row.as_ref().map_err(|error| *error)?, inst.opcode.info());
        let mut writer = Writer::new(inst, &row.plan, target);
        for ((operand, own), shortcuts) in inst.defs.iter().zip(info.defs).zip(&row.defs) {
            write(&mut writer, operand, own, shortcuts)?;
        }
        for ((operand, own), shortcuts) in inst.uses.iter().zip(info.uses).zip(&row.uses) {
            write(&mut writer, operand, own, shortcuts)?;
        }
        row.plan.complete(writer.finish()?)
    }
}

#[inline(always)]
fn write(writer: &mut Writer, operand: &Operand, row: &OperandInfo, shortcuts: &Shortcuts) -> Result<(), InstError> {
    let (shortcut, number, dwords) = match *operand {
        Operand::Reg(reg) if reg.file != File::Accumulator => (&shortcuts[reg.file as usize], reg.index, reg.dwords),
        Operand::Const(bits @ ..0x100) => (&shortcuts[KINDS.len() - 1], bits as u8, 0),
        _ => return writer.operand(*operand, row),
    };
    if number < shortcut.end && number & shortcut.odd == 0 && dwords == shortcut.dwords {
        writer.settle(0, shortcut.mask, (u64::from(shortcut.first) + u64::from(number)) << shortcut.at)
    } else {
        writer.operand(*operand, row)
    }
}

impl Row {
    fn new(opcode: Opcode, form: Form, target: &Target) -> Result<Self, InstError> {
        let (plan, inst) = (Plan::new(opcode, form, target)?, Inst { form, ..Inst::new(opcode, &[], &[]) });
        let shortcuts = |row: Option<&OperandInfo>| {
            KINDS.map(|file| row.and_then(|row| Shortcut::new(&inst, &plan, row, file, target)).unwrap_or_default())
        };
        let defs = std::array::from_fn(|index| shortcuts(opcode.info().defs.get(index)));
        let uses = std::array::from_fn(|index| shortcuts(opcode.info().uses.get(index)));
        Ok(Self { plan, defs, uses })
    }
}

impl Shortcut {
    /// For the registers of `file`, or else for small integers.
    fn new(inst: &Inst, plan: &Plan, row: &OperandInfo, file: Option<File>, target: &Target) -> Option<Self> {
        let place = plan.layout.places.get(row.slot as usize)?.as_ref()?;
        let is_counted = place.coding == Coding::Source || place.coding == Coding::Register && file.is_some();
        if !is_counted || place.bits.0 >= 64 || plan.numbers_halves && row.is_half() || !inst.has_fixed_width(row) {
            return None;
        }
        let dwords = if file.is_some() { row.dwords } else { 0 };
        let probe = |index: u8| {
            let operand = file.map_or(Operand::Const(index.into()), |file| Operand::Reg(Reg { file, index, dwords }));
            let mut writer = Writer::new(inst, plan, target);
            writer.operand(operand, row).ok().and_then(|()| writer.low_half())
        };
        let ((mask, word), at) = (probe(0)?, place.bits.0);
        let step = [1, 2, 4].into_iter().find(|&step| probe(step).is_some())?;
        let end = match file {
            Some(File::Scalar) => target.max_sgprs() as u8 + 1 - dwords,
            Some(_) => u8::MAX - dwords,
            None => LARGEST as u8 + 1,
        };
        Some(Self { mask, first: (word >> at) as u16, at, end, odd: step - 1, dwords })
    }
}
