//! Describes machine IR to the allocator.

mod assembly;
mod instruction;
mod lanes;
mod linkage;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::{Block, Edge, Function, Loc, Op, Result, Value, ValueList, field};
use wavelift_isa::{Accepts, File, Form, MOST_USES, Reg, Target};
use wavelift_regalloc::{self as regalloc, Class, Effort, Hint, Inst, Operand, Tuple};

use super::assembly::Allocatable;
use super::constraints::{Constraints, bank_of};
use super::frame::has_code;
use super::launch::Launch;
use super::whole_wave::WaveRegisters;
use super::{Bank, PerBank};

type Parts = SmallVec<[Tuple; 8]>;

/// An operand or result that the allocator places.
#[derive(Clone, Copy)]
pub struct Placed {
    pub bank: Bank,
    pub dwords: u8,
    pub operand: Operand,
}

/// A node that has code or moves.
#[derive(Clone, Copy)]
pub struct Step {
    pub node: Value,
    pub form: Form,
    /// Whether it only makes a constant, so that it may go if that is made anew wherever it is needed.
    pub is_constant: bool,
    pub defs: [Option<Placed>; 2],
    pub uses: [Option<Placed>; MOST_USES],
    /// Where its instructions end in each bank. They start where those of the step or the block head before it end.
    pub ends: PerBank<Inst>,
}

impl Step {
    #[inline]
    fn new(node: Value, ends: PerBank<Inst>) -> Self {
        Self { node, form: Form::Full, is_constant: false, defs: [None; _], uses: [None; _], ends }
    }
}

#[derive(Clone, Copy)]
pub struct BlockStart {
    pub heads: PerBank<Inst>,
    pub first_step: usize,
}

/// A function as the allocator sees it, and the way back.
#[derive(Default)]
pub struct Description {
    pub banks: PerBank<regalloc::Function>,
    pub steps: Vec<Step>,
    pub blocks: PrimaryMap<Block, BlockStart>,
    pub launch: Launch,
    pub wave_registers: WaveRegisters,
    pub needs_agprs: bool,
    pub multiplies_matrices: bool,
    /// The last two writes of EXEC in the block in hand, the later first, as instructions of the vector bank.
    exec_writes: [Option<Inst>; 2],
    pub statements: assembly::Statements,
    /// The registers of each value, and of each instruction's second result.
    tuples: SecondaryMap<Value, [Tuple; 2]>,
    constraints: Constraints,
    /// Whether the allocator has any use for hints and recipes.
    gives_hints: bool,
}

impl Description {
    pub fn build(&mut self, f: &Function, target: &Target, has_scratch: bool, effort: Effort) -> Result<()> {
        self.gives_hints = effort != Effort::Fast;
        self.launch.plan(f, target, has_scratch);
        self.banks.0.iter_mut().for_each(regalloc::Function::clear);
        self.steps.clear();
        self.exec_writes = [None; 2];
        self.statements.start(Allocatable::new(f, target));
        self.blocks.clear();
        self.tuples.clear();
        self.tuples.resize(f.nodes.len());
        (self.constraints, self.needs_agprs, self.multiplies_matrices) = (Constraints::new(target), false, false);

        for (block, data) in &f.blocks {
            let heads = PerBank(self.banks.0.each_mut().map(regalloc::Function::begin_block));
            self.blocks.push(BlockStart { heads, first_step: self.steps.len() });
            for bank in Bank::ALL {
                for &param in f.list(graph(f, block, bank).0) {
                    self.parameter(f, bank, param)?;
                }
            }
            let insts = f.list(data.insts);
            if block == Block::ENTRY {
                self.launch_registers(f, insts)?;
            }
            for index in 0..insts.len() {
                self.node(f, insts, index)?;
            }
            self.bound_lanes(f, block);
            for bank in Bank::ALL {
                graph(f, block, bank).1.iter().try_for_each(|edge| self.edge(f, bank, edge))?;
            }
        }
        self.needs_agprs |= self.banks[Bank::Vector].needs_second_file();
        Ok(())
    }

    /// The steps of a block.
    pub fn steps_of(&self, block: Block) -> &[Step] {
        let end = self.blocks.get(Block::new(block.index() + 1)).map_or(self.steps.len(), |next| next.first_step);
        &self.steps[self.blocks[block].first_step..end]
    }

    /// The place in the source of one of the allocator's instructions.
    pub fn place(&self, f: &Function, bank: Bank, inst: Inst) -> Loc {
        self.step_of(bank, inst).map_or(f.loc, |step| place(f, step.node))
    }

    /// The step that one of the allocator's instructions belongs to or comes before.
    pub fn step_of(&self, bank: Bank, inst: Inst) -> Option<&Step> {
        self.steps.get(self.steps.partition_point(|step| step.ends[bank] <= inst))
    }

    /// Says where EXEC is the mask of `block`: up to its last write if the block ends in a divergent branch, and from
    /// the write before that.
    fn bound_lanes(&mut self, f: &Function, block: Block) {
        let [last, second_last] = std::mem::take(&mut self.exec_writes);
        let diverges = f.blocks[block].lane_edges.len() > 1 && f.nodes[f.terminator(block)].op != Op::BRIF;
        let (opening, closing) = if diverges { (second_last, last) } else { (last, None) };
        let vector = &mut self.banks[Bank::Vector];
        opening.into_iter().filter(|_| f.blocks.len() > 1).for_each(|inst| vector.activate_at(inst));
        closing.into_iter().for_each(|inst| vector.deactivate_at(inst));
    }

    fn parameter(&mut self, f: &Function, bank: Bank, param: Value) -> Result<()> {
        let write = |(_, width)| {
            self.banks[bank].write(width, self.constraints.class(bank, Accepts::VgprOrAgpr, width), Hint::None).1
        };
        let parts: Parts = operands(width_in(f, param, bank)?).map(write).collect();
        self.tuples[param][0] = if let [whole] = parts[..] { whole } else { self.banks[bank].collect(&parts) };
        Ok(())
    }

    /// One instruction in each bank writes them all, so that no move comes between them.
    fn launch_registers(&mut self, f: &Function, insts: &[Value]) -> Result<()> {
        let nodes = || insts.iter().copied().filter(|node| f.nodes[*node].op == Op::INPUT);
        let index = |node: Value| field::INPUT.get(f.nodes[node].imm) as usize;
        let starts = self.ends();
        let tuples = self.launch.registers.map(|register| {
            let Some(Reg { file, index, dwords }) = register else { return Tuple::default() };
            let (bank, first) = (if file == File::Scalar { Bank::Scalar } else { Bank::Vector }, u16::from(index));
            self.begin_once(bank, starts);
            self.banks[bank].write(dwords.into(), Class::within(first..first + u16::from(dwords)), Hint::None).1
        });
        for node in nodes() {
            let tuple = tuples.get(index(node)).ok_or_else(|| place(f, node).error("no such launch register"))?;
            self.tuples[node][0] = *tuple;
        }
        let argument = if f.attributes.is_callable || f.attributes.shader.is_some() || f.resources.preloaded != 0 {
            self.arguments(f, insts, starts)
        } else {
            None
        };
        if let Some(first) = nodes().next().or(argument) {
            self.add_moves(first);
        }
        Ok(())
    }

    #[inline]
    fn node(&mut self, f: &Function, insts: &[Value], index: usize) -> Result<()> {
        let value = insts[index];
        let node = &f.nodes[value];
        if let Some(opcode) = node.op.opcode() {
            return self.instruction(f, insts, index, opcode);
        }
        let (args, bank) = (f.args(value), bank_of(node.ty));
        match (node.op, bank, args) {
            (Op::LAUNCHED_LIVE, ..) => {}
            (Op::SPLIT | Op::SECOND, ..) if self.wave_registers.of(value, 0).is_some() => {}
            (op, ..) if op.is_lane_control() || self.wave_registers.of(value, 0).is_some() => {
                self.lane_control(f, value)?
            }
            (Op::COLLECT, Some(bank), _) => {
                let parts = args.iter().map(|&part| self.tuple(f, value, part, bank, f.nodes[part].ty.dwords() as u16));
                let parts = parts.collect::<Result<Parts>>()?;
                if parts.iter().map(|part| u32::from(part.width())).sum::<u32>() != width_in(f, value, bank)?.into() {
                    return Err(place(f, value).error("the parts of `collect` do not add up to its type"));
                }
                let start = self.banks[bank].next_inst();
                self.tuples[value][0] = self.banks[bank].collect(&parts);
                if self.banks[bank].next_inst() != start {
                    self.add_moves(value);
                }
            }
            (Op::SPLIT, Some(bank), &[whole]) => {
                let whole = self.tuple(f, value, whole, bank, f.nodes[whole].ty.dwords() as u16)?;
                let (first, width) = (field::FIRST.get(node.imm) as u16, width_in(f, value, bank)?);
                if first + width > whole.width() {
                    return Err(place(f, value).error("`split` reaches past its operand"));
                }
                self.tuples[value][0] = whole.split(first, width);
            }
            (Op::SECOND, Some(_), &[inst]) => self.tuples[value][0] = self.tuples[inst][1],
            (op, ..) if op.is_assembly() => self.assembly(f, value)?,
            (Op::RET, _, [_, ..]) if f.attributes.shader.is_some() => self.shader_results(f, value)?,
            _ if has_code(node) => self.linkage(f, value)?,
            (Op::SGPR_ARGUMENT | Op::VGPR_ARGUMENT | Op::PRELOADED, ..) => {}
            (
                Op::INPUT
                | Op::SCC
                | Op::SCHED_BARRIER
                | Op::SCHED_GROUP
                | Op::JUMP
                | Op::BRIF
                | Op::BRANCH_IF_NO_LANES
                | Op::RET,
                ..,
            ) => {}
            (op, ..) => {
                return Err(place(f, value).error(format!("`{}` is not an instruction of this processor", op.name())));
            }
        }
        Ok(())
    }

    fn add_moves(&mut self, node: Value) {
        self.steps.push(Step::new(node, self.ends()));
    }

    #[inline]
    fn ends(&self) -> PerBank<Inst> {
        PerBank(self.banks.0.each_ref().map(regalloc::Function::next_inst))
    }

    /// Begins an instruction in `bank`, unless one has been begun since `starts`.
    #[inline]
    fn begin_once(&mut self, bank: Bank, starts: PerBank<Inst>) {
        if self.banks[bank].next_inst() == starts[bank] {
            self.banks[bank].begin_inst();
        }
    }

    fn edge(&mut self, f: &Function, bank: Bank, edge: &Edge) -> Result<()> {
        let (params, args) = (f.list(graph(f, edge.target, bank).0), f.list(edge.args));
        if params.len() != args.len() {
            return Err(f.loc.error(format!("an edge to {} has the wrong number of arguments", edge.target)));
        }
        self.banks[bank].begin_edge(regalloc::Block::new(edge.target.index()));
        for (&param, &arg) in params.iter().zip(args) {
            let tuple = self.tuple(f, param, arg, bank, width_in(f, param, bank)?)?;
            for (first, width) in operands(tuple.width()) {
                self.banks[bank].read(tuple.split(first, width), Class::ANY);
            }
        }
        Ok(())
    }

    /// The dwords of `value`, which `user` needs in `width` registers of `bank`.
    #[inline(always)]
    fn tuple(&mut self, f: &Function, user: Value, value: Value, bank: Bank, width: u16) -> Result<Tuple> {
        let tuple = self.tuples[value][0];
        let is_there = width != 0 && tuple.width() == width && bank_of(f.nodes[value].ty) == Some(bank);
        if is_there { Ok(tuple) } else { self.floating_tuple(f, user, value, bank, width) }
    }

    fn floating_tuple(&mut self, f: &Function, user: Value, value: Value, bank: Bank, width: u16) -> Result<Tuple> {
        let node = &f.nodes[value];
        match (node.op, width) {
            (Op::UNDEF, 1..=Tuple::MAX_WIDTH) => Ok(Tuple::undefined(width)),
            (Op::UNDEF, 1..) => {
                Ok(self.banks[bank]
                    .collect(&operands(width).map(|(_, width)| Tuple::undefined(width)).collect::<Parts>()))
            }
            (Op::CONST, 1..=2) => Ok(self.banks[bank].constant(&halves(node.imm)[..width.into()])),
            (op, _) => {
                let (user_name, bank) = (f.nodes[user].op.name(), bank.name());
                Err(place(f, user)
                    .error(format!("`{user_name}` needs {width} {bank}, which `{}` does not give", op.name())))
            }
        }
    }
}

/// A block's parameters and edges in the graph that `bank` lives on.
#[inline]
pub fn graph(f: &Function, block: Block, bank: Bank) -> (ValueList, &[Edge]) {
    let data = &f.blocks[block];
    match bank {
        Bank::Scalar => (data.params, &data.edges),
        Bank::Vector => (data.lane_params, &data.lane_edges),
    }
}

/// The source of a node, or of its function if it has none.
pub fn place(f: &Function, node: Value) -> Loc {
    Some(f.nodes[node].loc).filter(|loc| *loc != Loc::NONE).unwrap_or(f.loc)
}

fn width_in(f: &Function, value: Value, bank: Bank) -> Result<u16> {
    let ty = f.nodes[value].ty;
    if bank_of(ty) != Some(bank) {
        return Err(place(f, value).error(format!("`{ty}` does not lie in {}", bank.name())));
    }
    Ok(ty.dwords() as u16)
}

/// The first dword and the width of each operand that a parameter or an argument of `width` dwords takes.
fn operands(width: u16) -> impl Iterator<Item = (u16, u16)> {
    (0..width).step_by(Tuple::MAX_WIDTH.into()).map(move |first| (first, Tuple::MAX_WIDTH.min(width - first)))
}

fn halves(bits: u64) -> [u32; 2] {
    [bits as u32, (bits >> 32) as u32]
}
