//! Writes each block's instructions on their registers, with the allocator's moves between them.
//!
//! The allocator has placed vector moves where EXEC is the block's own mask. The moves of a critical wave edge get a block
//! of their own.

mod lanes;

use cranelift_entity::EntityRef;
use wavelift_ir::{Block, Function, Op, Result, Type, Value};
use wavelift_isa::{Form, Inst, Opcode, Operand, Reg, Target};
use wavelift_regalloc::{self as regalloc, Allocation, Move};

use super::branches::{Exit, Label, Layout};
use super::describe::{Description, Placed, Step, place};
use super::frame::{Frame, has_code};
use super::moves::{MoveWriter, registers};
use super::{Bank, PerBank};

struct Writer<'a> {
    f: &'a Function,
    description: &'a Description,
    frame: &'a Frame,
    allocations: &'a PerBank<Allocation>,
    moves: &'a mut MoveWriter,
    layout: &'a mut Layout,
    target: &'a Target,
    exec: Operand,
    /// That of the piece being written.
    label: Label,
    /// That of the piece that ends a wave which has lost all its lanes.
    early_end: Option<Label>,
    /// The allocator's next instruction in each bank.
    next: PerBank<regalloc::Inst>,
}

pub fn write(
    f: &Function,
    target: &Target,
    description: &Description,
    frame: &Frame,
    allocations: &PerBank<Allocation>,
    moves: &mut MoveWriter,
    layout: &mut Layout,
) -> Result<()> {
    layout.start(f.blocks.len());
    layout.code.extend(&description.launch.graphics.code);
    layout.code.extend(frame.prologue.iter().chain(&description.launch.prologue));
    let exec = Operand::Reg(target.exec());
    let mut writer = Writer {
        f,
        description,
        frame,
        allocations,
        moves,
        layout,
        target,
        exec,
        label: Block::ENTRY.into(),
        early_end: None,
        next: PerBank::default(),
    };
    f.blocks.keys().try_for_each(|block| writer.block(block))
}

impl Writer<'_> {
    fn block(&mut self, block: Block) -> Result<()> {
        let (f, heads, steps) = (self.f, self.description.blocks[block].heads, self.description.steps_of(block));
        self.next = PerBank(heads.0.map(regalloc::Inst::next));
        self.label = block.into();
        self.moves.forget();
        Bank::ALL.into_iter().for_each(|bank| self.emit(bank, self.allocations[bank].after(heads[bank])));
        steps.iter().for_each(|step| self.step(step));

        let (vector, edge) = (&self.allocations[Bank::Vector], self.next[Bank::Vector]);
        match f.blocks[block].lane_edges.as_slice() {
            [_] => self.emit(Bank::Vector, vector.before(edge)),
            edges => {
                let mut numbered = edges.iter().zip((edge.index()..).map(regalloc::Inst::new));
                if let Some((out, _)) = numbered.find(|(_, edge)| !vector.before(*edge).is_empty()) {
                    return Err(f.loc.error(format!("the lane edge from {block} to {} is critical", out.target)));
                }
            }
        }
        self.terminator(block)
    }

    #[inline]
    fn step(&mut self, step: &Step) {
        let (starts, node) = (std::mem::replace(&mut self.next, step.ends), &self.f.nodes[step.node]);
        let allocations = self.allocations;
        let Some(opcode) = node.op.opcode() else {
            let own = step.defs[0].filter(|_| has_code(node));
            let is_wide = || self.description.wave_registers.of(step.node, 0).is_some();
            let controls_lanes =
                node.op.is_lane_control() && !node.op.is_input() || node.op == Op::COLLECT && is_wide();
            if own.is_some() || node.op == Op::ASM || controls_lanes {
                let banks = Bank::ALL.into_iter().filter(|bank| starts[*bank] != step.ends[*bank]);
                banks.clone().for_each(|bank| self.emit(bank, allocations[bank].before(starts[bank])));
                match own {
                    Some(own) => self.frame.write(node, self.placed(own), &mut self.layout.code),
                    None if controls_lanes => self.lane_control(step),
                    None => self.layout.code.push(super::assembly::PLACEHOLDER),
                }
                self.moves.forget();
                return banks.for_each(|bank| self.emit(bank, allocations[bank].after(starts[bank])));
            }
            for bank in Bank::ALL {
                for inst in (starts[bank].index()..step.ends[bank].index()).map(regalloc::Inst::new) {
                    self.add(allocations[bank].before(inst));
                    self.add(allocations[bank].after(inst));
                }
                self.moves.flush(bank, &mut self.layout.code);
            }
            return;
        };

        let banks = Bank::ALL.into_iter().filter(|bank| starts[*bank] != step.ends[*bank]);
        banks.clone().for_each(|bank| self.emit(bank, allocations[bank].before(starts[bank])));
        if step.is_constant && step.defs[0].is_some_and(|result| allocations[result.bank].is_unused(result.operand)) {
            return banks.for_each(|bank| self.emit(bank, allocations[bank].after(starts[bank])));
        }
        self.instruction(step, opcode);
        if self.description.wave_registers.of(step.node, 0).is_some() {
            let mut inst = self.layout.code.pop().expect("it has just been written");
            self.tie_in_wave(&mut inst);
            self.layout.code.push(inst);
        }
        banks.for_each(|bank| self.emit(bank, allocations[bank].after(starts[bank])));
    }

    /// Appends an instruction. It is filled in where it lies, since it is large to move.
    #[inline(always)]
    fn instruction(&mut self, step: &Step, opcode: Opcode) -> &mut Inst {
        let (node, info) = (&self.f.nodes[step.node], opcode.info());
        let (form, mods) = info.form_of(node.imm);
        let form = if form == Form::Full { step.form } else { form };
        let index = self.layout.code.len();
        self.layout.code.push(Inst { opcode, form, mods, defs: [Operand::None; _], uses: [Operand::None; _] });
        for (position, def) in step.defs.iter().enumerate().take(info.defs.len()) {
            match *def {
                Some(own) => self.layout.code[index].defs[position] = self.placed(own),
                None => self.layout.code[index].defs[position] = self.in_wave(step.node, position).unwrap_or(self.exec),
            }
        }
        for (position, (own, &arg)) in step.uses.iter().zip(self.f.list(node.args)).enumerate() {
            match *own {
                Some(own) => self.layout.code[index].uses[position] = self.placed(own),
                None => self.layout.code[index].uses[position] = self.unplaced(arg),
            }
        }
        &mut self.layout.code[index]
    }

    #[inline]
    fn placed(&self, Placed { bank, dwords, operand }: Placed) -> Operand {
        registers(bank, self.allocations[bank].register(operand), dwords)
    }

    #[inline]
    fn unplaced(&self, arg: Value) -> Operand {
        let node = &self.f.nodes[arg];
        match node.op {
            Op::CONST => Operand::Const(node.imm),
            _ if let Some(own) = self.in_wave(arg, 0) => own,
            Op::UNDEF => Operand::Const(0),
            Op::SHARED_BASE => Operand::Reg(Reg::SHARED_BASE),
            Op::PRIVATE_BASE => Operand::Reg(Reg::PRIVATE_BASE),
            Op::EXEC => self.exec,
            _ => Operand::None,
        }
    }

    fn terminator(&mut self, block: Block) -> Result<()> {
        let (f, scalar, edge) = (self.f, &self.allocations[Bank::Scalar], self.next[Bank::Scalar]);
        let terminator = f.terminator(block);
        let on_scc = f.args(terminator).iter().all(|condition| f.nodes[*condition].ty == Type::SCC);
        let (opcode, edges) = match (f.nodes[terminator].op, f.blocks[block].edges.as_slice()) {
            (Op::RET, []) => {
                self.end(if f.args(terminator).is_empty() { Exit::End } else { Exit::Return });
                return Ok(());
            }
            (Op::JUMP, [out]) => {
                self.emit(Bank::Scalar, scalar.before(edge));
                self.layout.close(self.label, Exit::Jump(out.target.into()));
                return Ok(());
            }
            (Op::BRIF, [taken, other]) if on_scc => (Opcode::SCbranchScc1, [taken, other]),
            (Op::BRANCH_IF_NO_LANES, [taken, other]) => (Opcode::SCbranchExecz, [taken, other]),
            _ => return Err(place(f, terminator).error("a branch is neither on SCC nor on EXEC")),
        };

        let mut ways = [(edges[0].target, scalar.before(edge)), (edges[1].target, scalar.before(edge.next()))].map(
            |(target, moves)| (if moves.is_empty() { target.into() } else { self.layout.add_label() }, target, moves),
        );
        self.layout.close(self.label, Exit::Branch { opcode, taken: ways[0].0, other: ways[1].0 });
        // The way to the next block comes last, so that it falls through.
        ways.sort_by_key(|(_, target, _)| target.index() == block.index() + 1);
        for (label, target, moves) in ways.into_iter().filter(|(_, _, moves)| !moves.is_empty()) {
            self.moves.forget();
            self.emit(Bank::Scalar, moves);
            self.layout.close(label, Exit::Jump(Label::from(target)));
        }
        Ok(())
    }

    #[inline]
    fn emit(&mut self, bank: Bank, moves: &[Move]) {
        if !moves.is_empty() {
            self.add(moves);
            self.moves.flush(bank, &mut self.layout.code);
        }
    }

    /// Hands moves to their writer, but for those that run an instruction again. Only vector registers have any.
    fn add(&mut self, moves: &[Move]) {
        for &own in moves {
            let Move::Redo { inst, to, from } = own else {
                self.moves.add(own);
                continue;
            };
            self.moves.flush(Bank::Vector, &mut self.layout.code);
            let step = self.description.step_of(Bank::Vector, inst).expect("a recipe has a step");
            let again = self.instruction(step, self.f.nodes[step.node].op.opcode().expect("and an instruction"));
            again.defs[0] = registers(Bank::Vector, to, 1);
            for (operand, _) in again.uses.iter_mut().zip(&step.uses).filter(|(_, placed)| placed.is_some()) {
                *operand = registers(Bank::Vector, from, 1);
            }
        }
    }
}
