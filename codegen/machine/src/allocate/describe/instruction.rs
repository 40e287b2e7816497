//! Describes a hardware instruction, by its row in the tables.

use wavelift_ir::{Function, Result, Type, Value};
use wavelift_isa::{Accepts, Format, Info, MOST_USES, Opcode, OperandInfo, Unit};
use wavelift_regalloc::{Class, Hint, Operand, Tie, Tuple};

use super::{Bank, Description, Placed, Step, halves, place};
use crate::allocate::constraints::{accepts, bank_of, home_bank, is_repeatable, needs_registers};

/// What an operand asks for.
type Read = (Bank, Tuple, Class);

impl Description {
    #[inline(never)]
    pub(super) fn instruction(&mut self, f: &Function, insts: &[Value], index: usize, opcode: Opcode) -> Result<()> {
        // A step is filled in where it lies, since it is slow to move just after.
        let mut steps = std::mem::take(&mut self.steps);
        let outcome = self.fill_in(steps.push_mut(Step::new(insts[index], self.ends())), f, insts, index, opcode);
        self.steps = steps;
        outcome
    }

    #[inline(always)]
    fn fill_in(&mut self, step: &mut Step, f: &Function, insts: &[Value], index: usize, opcode: Opcode) -> Result<()> {
        let (node, starts) = (step.node, step.ends);
        let (info, args) = (opcode.info(), f.args(node));
        if args.len() != info.uses.len() {
            return Err(place(f, node).error(format!("`{}` takes {} operands", info.name, info.uses.len())));
        }
        let form = self.constraints.form(f, opcode, args);
        self.multiplies_matrices |= info.unit == Unit::Matrix;
        step.form = form;
        let mut tuples = [Tuple::default(); MOST_USES];
        let may_tie_any = info.unit == Unit::Matrix || info.defs.len() > 1;
        // Where tuples are aligned, so is the address of an image even if it is one dword.
        let least_width = if info.format == Format::Mimg { 2 } else { 1 };
        for (position, (&arg, row)) in args.iter().zip(info.uses).enumerate().take(MOST_USES) {
            let Some((bank, tuple)) = self.operand(f, node, info, arg, row)? else { continue };
            let class = self.constraints.class(bank, accepts(row, form), tuple.width().max(least_width));
            self.begin_once(bank, starts);
            if (row.tied || may_tie_any) && self.tie(step, info, position, (bank, tuple, class)) {
                continue;
            }
            // A value that is read twice must be in one place, since the constant bus counts registers.
            let twin =
                tuples[..position].contains(&tuple).then(|| self.twin(step, info, &tuples, (bank, tuple, class)));
            let operand = twin.flatten().unwrap_or_else(
                #[inline(always)]
                || self.banks[bank].read(tuple, class),
            );
            (step.uses[position], tuples[position]) =
                (Some(Placed { bank, dwords: tuple.width() as u8, operand }), tuple);
        }

        for (position, row) in info.defs.iter().enumerate().take(step.defs.len()) {
            if step.defs[position].is_some() || position == 0 && f.nodes[node].ty == Type::EXEC {
                continue;
            }
            let own = info.sized(row, f.nodes[node].imm).filter(|_| self.wave_registers.of(node, position).is_none());
            let Some(width) = own.map(|own| self.constraints.own_width(&own)) else { continue };
            let bank = home_bank(row.accepts);
            let class = self.constraints.class(bank, accepts(row, form), width);
            let hint = if self.gives_hints {
                self.constraints.hint(f, insts, index, info, row, &step.uses[2])
            } else {
                Hint::None
            };
            self.begin_once(bank, starts);
            let (operand, tuple) = match row.early_clobber || self.constraints.overlap_is_faulty(opcode) {
                true => self.banks[bank].write_early(width, class, hint),
                false => self.banks[bank].write(width, class, hint),
            };
            (step.defs[position], self.tuples[node][position]) =
                (Some(Placed { bank, dwords: width as u8, operand }), tuple);
        }

        if info.access.is_some() || info.format == Format::Ds {
            self.share_data_file(info, step);
        } else if matches!(opcode, Opcode::SMovB32 | Opcode::SMovB64 | Opcode::VMovB32 | Opcode::VMovB64)
            && let (Some(bits), Some(result), 0) = (f.as_constant(args[0]), step.defs[0], f.nodes[node].imm)
        {
            self.banks[result.bank].set_constant(self.tuples[node][0], &halves(bits));
            step.is_constant = true;
        } else if self.gives_hints && is_repeatable(opcode, f.nodes[node].imm) && step.defs[0].is_some() {
            let mut variable = (0..args.len()).filter(|&position| f.as_constant(args[position]).is_none());
            if let (Some(base), None) = (variable.next(), variable.next())
                && step.uses[base].is_some_and(|placed| placed.bank == Bank::Vector)
            {
                self.banks[Bank::Vector].set_recipe(self.tuples[node][0], tuples[base]);
            }
        }
        if info.writes_exec || f.nodes[node].ty == Type::EXEC {
            self.begin_once(Bank::Vector, starts);
            self.exec_writes = [Some(starts[Bank::Vector]), self.exec_writes[0]];
        }
        step.ends = self.ends();
        Ok(())
    }

    /// The registers that `node` reads `arg` from, if it reads any.
    #[inline(always)]
    fn operand(
        &mut self,
        f: &Function,
        node: Value,
        info: &Info,
        arg: Value,
        row: &OperandInfo,
    ) -> Result<Option<(Bank, Tuple)>> {
        let tuple = self.tuples[arg][0];
        match bank_of(f.nodes[arg].ty) {
            _ if self.wave_registers.of(arg, 0).is_some() => Ok(None),
            Some(bank) if (1..=Tuple::MAX_WIDTH).contains(&tuple.width()) => Ok(Some((bank, tuple))),
            _ if !needs_registers(f.nodes[arg].op, row.accepts) => Ok(None),
            _ => self.floating_operand(f, node, info, arg, row),
        }
    }

    #[inline(never)]
    fn floating_operand(
        &mut self,
        f: &Function,
        node: Value,
        info: &Info,
        arg: Value,
        row: &OperandInfo,
    ) -> Result<Option<(Bank, Tuple)>> {
        let Some(row) = info.sized(row, f.nodes[node].imm) else { return Ok(None) };
        let (bank, width) = self.constraints.registers_read(&f.nodes[arg], &row);
        Ok(Some((bank, self.floating_tuple(f, node, arg, bank, width.min(Tuple::MAX_WIDTH))?)))
    }

    /// Adds an operand together with the result that takes its registers, or would like to. Says whether there is one.
    #[inline(never)]
    fn tie(&mut self, step: &mut Step, info: &Info, position: usize, (bank, tuple, class): Read) -> bool {
        let (row, placed) =
            (&info.uses[position], |operand| Some(Placed { bank, dwords: tuple.width() as u8, operand }));
        let tied = info.tied_result(row);
        if info.unit == Unit::Matrix && (tied.is_some() || row.accepts == Accepts::VgprOrAgprOrInline) {
            let tie = if tied.is_some() { Tie::Needed } else { Tie::Wished };
            let (read, write, result) = self.banks[bank].accumulate(tuple, class, tie);
            (step.uses[position], step.defs[0], self.tuples[step.node][0]) = (placed(read), placed(write), result);
        } else if let Some(def) = tied {
            let (operand, result) = self.banks[bank].modify(tuple, class);
            (step.uses[position], step.defs[def], self.tuples[step.node][def]) =
                (placed(operand), placed(operand), result);
        }
        step.uses[position].is_some()
    }

    /// An earlier operand that asks for the same, given the `tuples` of all those.
    #[inline(never)]
    fn twin(&self, step: &Step, info: &Info, tuples: &[Tuple], (bank, tuple, class): Read) -> Option<Operand> {
        let mut earlier = step.uses.iter().zip(tuples).zip(info.uses);
        earlier.find_map(|((placed, &own), row)| {
            let is_same = own == tuple && self.constraints.class(bank, accepts(row, step.form), tuple.width()) == class;
            placed.filter(|placed| is_same && placed.bank == bank).map(|placed| placed.operand)
        })
    }

    /// One bit of an access or a permute says whether its data and its result are all VGPRs or all AGPRs.
    #[inline(never)]
    fn share_data_file(&mut self, info: &Info, step: &Step) {
        let operands = info.defs.iter().zip(step.defs).chain(info.uses.iter().zip(step.uses));
        let data =
            operands.filter(|(operand, _)| operand.accepts == Accepts::VgprOrAgpr).filter_map(|(_, placed)| placed);
        if data.clone().count() > 1 {
            data.for_each(|placed| self.banks[placed.bank].share_file(placed.operand));
        }
    }
}
