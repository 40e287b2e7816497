//! Tidies the control flow and writes the branches.
//!
//! Every critical edge has been split, and once parameters are coalesced most such blocks are empty. One backward walk
//! drops the writes of EXEC that nothing reads, and leads every jump past the blocks that this leaves empty.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use wavelift_ir::{Block, BlockData, Function};
use wavelift_isa::{Inst, Opcode, Operand, Reg};

/// The most constants that are set on both sides of a branch to save a jump.
const MOST_PRESET: usize = 4;

/// Names a [`Piece`]. The first labels are those of the blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Label(u32);
entity_impl!(Label);

impl From<Block> for Label {
    fn from(block: Block) -> Self {
        Self::new(block.index())
    }
}

/// How a piece ends.
#[derive(Clone, Copy, Default)]
pub enum Exit {
    #[default]
    End,
    /// Its code has returned to the caller, or it is the last and runs on into a shader's epilogue.
    Return,
    Jump(Label),
    Branch {
        opcode: Opcode,
        taken: Label,
        other: Label,
    },
}

/// Straight code.
#[derive(Clone, Default)]
struct Piece {
    code: Range<usize>,
    exit: Exit,
    /// Where jumps to it go instead, if it is empty.
    bypass: Option<Label>,
    is_target: bool,
    /// Whether EXEC is known to be written before it is read, from its start on.
    ignores_exec: bool,
    /// Its number among the pieces that stay.
    block: u32,
}

/// A function's code, without its branches.
#[derive(Default)]
pub struct Layout {
    pub code: Vec<Inst>,
    pieces: PrimaryMap<Label, Piece>,
    order: Vec<Label>,
}

impl Layout {
    pub fn start(&mut self, blocks: usize) {
        self.code.clear();
        self.order.clear();
        self.pieces.clear();
        (0..blocks).for_each(|_| _ = self.add_label());
    }

    pub fn add_label(&mut self) -> Label {
        self.pieces.push(Piece::default())
    }

    /// Makes the next piece of the code since the last.
    pub fn close(&mut self, label: Label, exit: Exit) {
        let start = self.order.last().map_or(0, |last| self.pieces[*last].code.end);
        self.pieces[label] = Piece { code: start..self.code.len(), exit, ..Piece::default() };
        self.order.push(label);
    }

    /// Replaces the code and the blocks of `f`.
    pub fn finish(&mut self, f: &mut Function) {
        if self.order.len() > 1 {
            self.pieces[Label::from(Block::ENTRY)].is_target = true;
            (0..self.order.len()).for_each(|index| self.preset_constants(self.order[index]));
            (0..self.order.len()).rev().for_each(|index| self.tidy(self.order[index]));
            self.order.retain(|label| self.pieces[*label].bypass.is_none());
        }
        for (block, label) in (0..).zip(&self.order) {
            self.pieces[*label].block = block;
        }
        (1..self.order.len()).for_each(|index| self.put_latch_first(index));

        f.code.clear();
        f.code.reserve(self.code.len() + 2 * self.order.len());
        f.blocks.clear();
        for (index, label) in self.order.iter().enumerate() {
            let (piece, next, start) = (&self.pieces[*label], self.order.get(index + 1).copied(), f.code.len() as u32);
            let branch = |opcode, target: Label| Inst::new(opcode, &[], &[Operand::Label(self.pieces[target].block)]);
            let jump = |target| (Some(target) != next).then(|| branch(Opcode::SBranch, target));
            f.code.extend_from_slice(&self.code[piece.code.clone()]);
            match piece.exit {
                Exit::End => f.code.push(Inst::new(Opcode::SEndpgm, &[], &[])),
                Exit::Return => {}
                Exit::Jump(target) => f.code.extend(jump(target)),
                // Of two branches the conditional one takes a back edge, which is the likelier.
                Exit::Branch { opcode, taken, other }
                    if Some(taken) == next || self.pieces[other].block <= piece.block =>
                {
                    f.code.push(branch(inverse(opcode), other));
                    f.code.extend(jump(taken));
                }
                Exit::Branch { opcode, taken, other } => {
                    f.code.push(branch(opcode, taken));
                    f.code.extend(jump(other));
                }
            }
            f.blocks.push(BlockData { code: start..f.code.len() as u32, ..BlockData::default() });
        }
    }

    /// If one side of a uniform branch only sets constants that the other overwrites, they are set before the branch.
    /// That side is then empty, and the other needs no jump over it.
    fn preset_constants(&mut self, label: Label) {
        let Exit::Branch { opcode: Opcode::SCbranchScc1, taken, other } = self.pieces[label].exit else { return };
        for (short, long) in [(taken, other), (other, taken)] {
            let [settings, rest] = [short, long].map(|side| &self.code[self.pieces[side].code.clone()]);
            let is_preset = |inst: &Inst| match (inst.opcode, inst.defs[0], inst.uses[0]) {
                (Opcode::VMovB32, Operand::Reg(reg), Operand::Const(_)) if inst.mods == 0 => overwrites(rest, reg),
                _ => false,
            };
            let meet =
                matches!([short, long].map(|side| self.pieces[side].exit), [Exit::Jump(a), Exit::Jump(b)] if a == b);
            if meet && (1..=MOST_PRESET).contains(&settings.len()) && settings.iter().all(is_preset) {
                let start = self.code.len();
                self.code.extend_from_within(self.pieces[label].code.clone());
                self.code.extend_from_within(std::mem::take(&mut self.pieces[short].code));
                self.pieces[label].code = start..self.code.len();
                return;
            }
        }
    }

    /// Exchanges a loop's latch with code for its exit that lies just before it, so that an iteration takes one branch.
    fn put_latch_first(&mut self, index: usize) {
        let (before, latch) = (self.order[index - 1], self.order[index]);
        let target = |label: Label| {
            if let Exit::Jump(to) = self.pieces[label].exit { Some(self.pieces[to].block as usize) } else { None }
        };
        if target(before).is_some_and(|exit| exit > index) && target(latch).is_some_and(|header| header < index - 1) {
            self.order.swap(index - 1, index);
            (self.pieces[latch].block, self.pieces[before].block) = (index as u32 - 1, index as u32);
        }
    }

    /// Pieces that come later are tidy already. An earlier one counts as needing EXEC, and stays once it is a target.
    fn tidy(&mut self, label: Label) {
        let exit = match self.pieces[label].exit {
            exit @ (Exit::End | Exit::Return) => exit,
            Exit::Jump(target) => Exit::Jump(self.follow(target)),
            Exit::Branch { opcode, taken, other } => match (self.follow(taken), self.follow(other)) {
                (taken, other) if taken == other => Exit::Jump(taken),
                (taken, other) => Exit::Branch { opcode, taken, other },
            },
        };
        let mut ignores_exec = match exit {
            Exit::End => true,
            Exit::Return => false,
            Exit::Jump(target) => self.pieces[target].ignores_exec,
            Exit::Branch { opcode, taken, other } => {
                !opcode.info().reads_exec && self.pieces[taken].ignores_exec && self.pieces[other].ignores_exec
            }
        };

        let piece = &mut self.pieces[label];
        let is_exec = |operand: &Operand| matches!(operand, Operand::Reg(reg) if reg.overlaps(Reg::EXEC));
        for index in piece.code.clone().rev() {
            let inst = &self.code[index];
            let writes = is_exec(&inst.defs[0]);
            if writes && ignores_exec {
                self.code.copy_within(index + 1..piece.code.end, index);
                piece.code.end -= 1;
            } else if writes || ignores_exec {
                ignores_exec = !inst.opcode.info().reads_exec
                    && inst.opcode != Opcode::SSwappcB64
                    && !inst.uses.iter().any(is_exec);
            }
        }
        (piece.exit, piece.ignores_exec) = (exit, ignores_exec);
        if let (Exit::Jump(target), true, false) = (exit, piece.code.is_empty(), piece.is_target) {
            piece.bypass = Some(target);
        }
    }

    fn follow(&mut self, target: Label) -> Label {
        let target = self.pieces[target].bypass.unwrap_or(target);
        self.pieces[target].is_target = true;
        target
    }
}

/// Whether `code` writes `reg` in all the lanes that it starts with, before anything may read it.
fn overwrites(code: &[Inst], reg: Reg) -> bool {
    let names =
        |operands: &[Operand], reg| operands.iter().any(|it| matches!(it, Operand::Reg(own) if own.overlaps(reg)));
    let is_opaque = |inst: &Inst| {
        inst.opcode.info().writes_exec || names(&inst.defs, Reg::EXEC) || inst.opcode == Opcode::SSwappcB64
    };
    let first = code.iter().find(|inst| is_opaque(inst) || names(&inst.uses, reg) || names(&inst.defs, reg));
    first.is_some_and(|inst| !is_opaque(inst) && !names(&inst.uses, reg))
}

fn inverse(branch: Opcode) -> Opcode {
    if branch == Opcode::SCbranchExecz { Opcode::SCbranchExecnz } else { Opcode::SCbranchScc0 }
}
