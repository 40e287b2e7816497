//! The meaning of an instruction, recorded once as steps on whole registers and then run many times.
//!
//! [`wave`](crate::wave) works out widths, modifiers and modes anew at each call. A [`Routine`] has only what is left of
//! that: a few operations on rows of dwords, each a loop that the host runs on several lanes at once.

mod record;
mod run;

use wavelift_isa::{FloatMode, Inst};

use crate::machine::{Dialect, Inputs, Instruction, operand_width};
use crate::matrix::Row;
use crate::wave::LANES;
use crate::{Binary, FloatOp, Format, Sign, Unary};

use self::record::Recorder;

/// The place of [`Inputs::state`] among a routine's sources. The operands come before it.
pub const STATE: usize = 4;

/// An ALU instruction with its modifiers, in one float mode.
#[derive(Debug)]
pub struct Routine {
    steps: Vec<Step>,
    /// The lanes that it computes: those of the wave, or one for a scalar instruction.
    lanes: usize,
    value: Option<Value>,
    flag: Option<Value>,
    exec: Option<Value>,
}

/// What an operand holds.
#[derive(Clone, Copy, Debug)]
pub enum Source<'a> {
    /// A row for each of its dwords.
    Rows(&'a [Row]),
    /// The same bits in every lane, or a lane mask.
    Uniform(u64),
}

/// Where routines compute. One serves any number of them.
#[derive(Debug, Default)]
pub struct Workspace(Vec<AlignedRow>);

/// What a routine has computed, as if every lane were active.
#[derive(Clone, Copy, Debug)]
pub struct Outputs<'a> {
    /// The dwords of its result, or 0 if it has none.
    pub value: [&'a Row; 2],
    /// SCC, or the mask that it writes.
    pub flag: Option<u64>,
    /// The new EXEC.
    pub exec: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct AlignedRow(Row);

/// The number of a step, and of the row that takes its result.
type Slot = u16;

/// Where a word lies, zero-extended. One of at most 32 bits names its only row twice.
#[derive(Clone, Copy, Debug)]
struct Value {
    dwords: [Slot; 2],
    width: u32,
}

/// An operation on earlier rows. One with a result of 64 bits also fills the row of the next step, a [`Step::High`].
#[derive(Clone, Copy, Debug)]
enum Step {
    /// One dword of a source.
    Source(u8, u8),
    /// Each lane's bit of a source.
    Mask(u8),
    Lane,
    Constant(u32),
    /// Shifts right by the first number, masks with the second, and shifts left by the third.
    Field(Slot, u8, u32, u8),
    /// Extends the sign of a word of this width.
    SignExtend(Slot, u8),
    /// An operation on 32 bits that is no division.
    Narrow(Binary, [Slot; 2]),
    /// The same on 64 bits.
    Wide(Binary, [[Slot; 2]; 2]),
    /// The condition, the row if it is set, and the row if not.
    Select([Slot; 3]),
    /// An operation on f32 that the host has too.
    Single(FloatOp, [Slot; 3]),
    /// The same on f64.
    Double(FloatOp, [[Slot; 2]; 3]),
    /// Anything else, which [`Bits`](crate::Bits) computes from operands of this width.
    Other(Primitive, u8, [[Slot; 2]; 3]),
    High,
    /// Whether a row is this constant.
    Is(Slot, u32),
    /// Goes on at `end` unless `test` is set in some lane. What it skips only matters where that is set.
    Skip {
        test: Slot,
        end: Slot,
    },
}

#[derive(Clone, Copy, Debug)]
enum Primitive {
    Unary(Unary),
    Divide(Sign),
    Remainder(Sign),
    Float(FloatOp, Format),
}

impl Routine {
    /// The routine of `inst` for a wave of `lanes`, if it has a meaning. Its registers and constants do not matter.
    pub fn new(inst: &Inst, dialect: impl Into<Dialect>, mode: FloatMode, lanes: usize) -> Option<Self> {
        let recorder = Recorder::default();
        let meaning = Instruction::new(inst.opcode)?.on(dialect);
        let (lanes, state_width) = if meaning.is_scalar() { (1, 64) } else { (lanes, 32) };
        let operands = (0..).zip(inst.opcode.info().uses);
        let uses: Vec<_> = operands.map(|(index, operand)| recorder.source(index, operand_width(operand))).collect();
        let state = &recorder.source(STATE as u8, state_width);
        let results = meaning.run(&&recorder, &Inputs { uses: &uses, state, form: inst.form, mods: inst.mods, mode });
        let mut results = [results.value, results.flag, results.exec].map(|word| word.map(|word| word.to_value()));
        let steps = recorder.finish(&mut results);
        let [value, flag, exec] = results;
        Some(Self { steps, lanes, value, flag, exec })
    }

    /// Whether it runs once for the wave.
    pub fn is_scalar(&self) -> bool {
        self.lanes == 1
    }

    /// Whether the source at [`STATE`] matters.
    pub fn reads_state(&self) -> bool {
        self.steps.iter().any(|step| matches!(*step, Step::Source(source, _) if usize::from(source) == STATE))
    }

    /// Runs it on the values of `inst.uses`, after any DPP move, and on the state. SCC is 0 or 1.
    #[inline(always)]
    pub fn run<'a>(&self, sources: &[Source<'_>; STATE + 1], workspace: &'a mut Workspace) -> Outputs<'a> {
        const ZERO: &Row = &[0; LANES];
        if workspace.0.len() < self.steps.len() {
            workspace.0.resize(self.steps.len(), AlignedRow(*ZERO));
        }
        let flag = run::run(self, sources, &mut workspace.0);
        let rows = &workspace.0;
        let dwords = |Value { dwords: [low, high], width }| {
            [&rows[usize::from(low)].0, if width > 32 { &rows[usize::from(high)].0 } else { ZERO }]
        };
        let exec = self.exec.map(dwords).map(|[low, high]| u64::from(low[0]) | u64::from(high[0]) << 32);
        Outputs { value: if let Some(value) = self.value { dwords(value) } else { [ZERO; 2] }, flag, exec }
    }
}

impl Step {
    /// The rows that it reads.
    fn operands(&mut self) -> &mut [Slot] {
        match self {
            Self::Source(..) | Self::Mask(_) | Self::Lane | Self::Constant(_) | Self::High => &mut [],
            Self::Field(slot, ..) | Self::SignExtend(slot, _) | Self::Is(slot, _) | Self::Skip { test: slot, .. } => {
                std::slice::from_mut(slot)
            }
            Self::Narrow(_, slots) => slots,
            Self::Select(slots) | Self::Single(_, slots) => slots,
            Self::Wide(_, slots) => slots.as_flattened_mut(),
            Self::Double(_, slots) | Self::Other(.., slots) => slots.as_flattened_mut(),
        }
    }
}
