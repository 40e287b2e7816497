//! Code that runs in inactive lanes too: what `whole_wave` is computed from, `set_inactive`, and parameter loads.
//!
//! The allocator takes a VGPR to be free if no active lane needs it, so such code may not write the allocator's VGPRs.
//! Its values get *wave registers*, which lie among the carriers of spilled SGPRs and are handed out by a linear scan.
//! Each run of its instructions is put between `widen_exec` and `restore_exec`. Ordinary values are copied in before a run
//! and out after it, so that the allocator has no vector operand within one, and no reason to move anything there.

mod registers;

use cranelift_entity::{EntitySet, SecondaryMap, packed_option::PackedOption};
use wavelift_ir::{Block, Function, Kind, Op, Result, Traits, Type, Value, ValueList, field};
use wavelift_isa::{Format, Unit};

use super::describe::place;

pub use registers::WaveRegisters;

/// The lanes in which an instruction runs.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Lanes {
    #[default]
    Active,
    /// Every lane of a quad that has an active one.
    Quads,
    All,
}

/// The pass.
#[derive(Default)]
pub struct WholeWave {
    lanes: SecondaryMap<Value, Lanes>,
    /// The values in wave registers.
    whole: EntitySet<Value>,
    /// For a value that is needed on the other side too, its copy there.
    copies: SecondaryMap<Value, PackedOption<Value>>,
    /// For each SCC, the position of its last reader in its block.
    last_readers: SecondaryMap<Value, usize>,
    work: Vec<(Value, Lanes)>,
    insts: Vec<Value>,
}

/// Whether `op` writes or reads inactive lanes of its own accord.
fn is_root(op: Op) -> bool {
    matches!(op, Op::WHOLE_WAVE | Op::SET_INACTIVE | Op::INTO_WAVE | Op::LDS_PARAM_LOAD | Op::LDS_DIRECT_LOAD)
}

impl WholeWave {
    /// Needs scheduled machine IR.
    pub fn run(&mut self, f: &mut Function, registers: &mut WaveRegisters) -> Result<()> {
        registers.clear();
        if !f.nodes.values().any(|node| is_root(node.op)) {
            return Ok(());
        }
        self.mark(f)?;
        self.copies.clear();
        self.last_readers.clear();
        for block in f.blocks.keys() {
            self.copy_operands(f, block);
        }
        f.blocks.keys().for_each(|block| self.bracket(f, block));
        registers.assign(f, &self.whole)
    }

    /// Finds the lanes of each instruction, from the roots back through their operands.
    fn mark(&mut self, f: &Function) -> Result<()> {
        self.lanes.clear();
        self.whole.clear();
        let insts = || f.blocks.keys().flat_map(|block| f.insts(block)).copied();
        for inst in insts() {
            let node = &f.nodes[inst];
            match node.op {
                Op::WHOLE_WAVE if field::QUADS.is_set(node.imm) => self.work.push((f.args(inst)[0], Lanes::Quads)),
                Op::WHOLE_WAVE => self.work.push((f.args(inst)[0], Lanes::All)),
                Op::SET_INACTIVE => self.work.push((inst, Lanes::All)),
                Op::LDS_PARAM_LOAD | Op::LDS_DIRECT_LOAD => self.work.push((inst, Lanes::Quads)),
                _ => {}
            }
        }
        while let Some((value, lanes)) = self.work.pop() {
            let node = &f.nodes[value];
            if node.op == Op::PARAM && matches!(node.ty.kind(), Kind::Vgpr | Kind::Mask) {
                self.work.clear();
                return Err(place(f, value).error(
                    "code for the whole wave reads this value, which lanes bring from different blocks; that is not supported without `set.inactive` in between",
                ));
            }
            let is_source =
                node.op.is_input() || matches!(node.op, Op::PARAM | Op::INTO_WAVE) || node.op.is(Traits::FLOATING);
            let acts = node.op.is(Traits::EFFECT) && !node.op.is(Traits::REMOVABLE) || node.op.is_assembly();
            if !is_source && !acts && self.lanes[value] < lanes {
                self.lanes[value] = lanes;
                self.work.extend(f.args(value).iter().map(|&arg| (arg, lanes)));
            }
        }
        for inst in insts() {
            let is_part = matches!(f.nodes[inst].op, Op::SPLIT | Op::SECOND) && self.whole.contains(f.args(inst)[0]);
            let is_whole = self.lanes[inst] != Lanes::Active || f.nodes[inst].op == Op::INTO_WAVE || is_part;
            if is_whole && f.nodes[inst].ty.kind() == Kind::Vgpr {
                self.whole.insert(inst);
            }
        }
        Ok(())
    }

    /// Leads each operand that lies on the wrong side for its user to a copy.
    fn copy_operands(&mut self, f: &mut Function, block: Block) {
        for index in 0..f.insts(block).len() {
            let inst = f.insts(block)[index];
            let (node, is_wide) = (f.nodes[inst], self.lanes[inst] != Lanes::Active);
            for position in 0..f.args(inst).len() {
                let is_whole = self.whole.contains(f.args(inst)[position]);
                if node.op != Op::SECOND
                    && if is_whole { !is_wide && !reads_in_place(f, inst, position) } else { is_wide }
                {
                    self.use_copy(f, node.args, position);
                }
            }
            // What is not copied out by it is passed on as it is.
            if node.op == Op::WHOLE_WAVE && (is_wide || !self.whole.contains(f.args(inst)[0])) {
                f.nodes[inst].op = Op::COLLECT;
            }
        }
        for index in 0..f.blocks[block].lane_edges.len() {
            let args = f.blocks[block].lane_edges[index].args;
            for position in 0..args.len() {
                if self.whole.contains(f.list(args)[position]) {
                    self.use_copy(f, args, position);
                }
            }
        }
    }

    fn use_copy(&mut self, f: &mut Function, list: ValueList, position: usize) {
        let value = f.list(list)[position];
        let (node, is_whole) = (f.nodes[value], self.whole.contains(value));
        if node.ty.kind() != Kind::Vgpr {
            return;
        }
        let copy = self.copies[value].expand().unwrap_or_else(|| match node.op {
            Op::UNDEF => f.make(node.op, node.ty, &[], 0, node.loc),
            _ => f.make(if is_whole { Op::WHOLE_WAVE } else { Op::INTO_WAVE }, node.ty, &[value], 0, node.loc),
        });
        if !is_whole {
            self.whole.insert(copy);
        }
        self.copies[value] = copy.into();
        list.as_mut_slice(&mut f.lists)[position] = copy;
    }

    /// Writes a block again, with its copies and its changes of EXEC.
    fn bracket(&mut self, f: &mut Function, block: Block) {
        let (old, mut run) = (f.blocks[block].insts, Run::default());
        self.insts.clear();
        for (index, &inst) in f.list(old).iter().enumerate() {
            f.args(inst)
                .iter()
                .filter(|arg| f.nodes[**arg].ty == Type::SCC)
                .for_each(|&scc| self.last_readers[scc] = index);
        }
        for index in 0..old.len() {
            let inst = f.list(old)[index];
            if depends_on_exec(f, inst) && self.lanes[inst] != run.lanes {
                run.close(f, &mut self.insts);
                if self.lanes[inst] != Lanes::Active {
                    let scc = run.scc.filter(|scc| self.last_readers[*scc] >= index);
                    run.open(f, self.lanes[inst], scc, &mut self.insts);
                }
            }
            run.add(f, inst, &mut self.insts);
            run.copies.extend(self.copies[inst].expand());
            if run.lanes == Lanes::Active && !f.list(old).get(index + 1).is_some_and(|next| clings(f.nodes[*next].op)) {
                self.insts.append(&mut run.copies);
            }
        }
        f.blocks[block].insts = ValueList::from_slice(&self.insts, &mut f.lists);
    }
}

/// Whether nothing may come between this and the instruction before it.
fn clings(op: Op) -> bool {
    op.is_input() || matches!(op, Op::SECOND | Op::SCC) || op.is_assembly() && op != Op::ASM
}

/// Whether ordinary code can read this operand straight from wave registers.
fn reads_in_place(f: &Function, user: Value, position: usize) -> bool {
    let op = f.nodes[user].op;
    op.opcode().map_or(matches!(op, Op::SPLIT | Op::WHOLE_WAVE | Op::INTO_WAVE), |opcode| {
        let info = opcode.info();
        let is_plain =
            matches!(info.unit, Unit::Valu | Unit::Transcendental | Unit::Export) || info.format == Format::Mimg;
        is_plain && info.tied_result(&info.uses[position]).is_none()
    })
}

/// Whether it matters to `inst`, or to the moves that the allocator may put around it, what EXEC holds.
fn depends_on_exec(f: &Function, inst: Value) -> bool {
    let node = &f.nodes[inst];
    let Some(info) = node.op.info() else {
        return match node.op {
            Op::COLLECT => node.ty.kind() == Kind::Vgpr,
            op => !matches!(op, Op::SPLIT | Op::SECOND | Op::SCC | Op::SET_M0) && !op.is_input(),
        };
    };
    let is_exec = |value: &Value| f.nodes[*value].op == Op::EXEC;
    let is_scalar = matches!(info.unit, Unit::Salu | Unit::Smem) && !info.reads_exec && !info.writes_exec;
    !is_scalar || node.ty == Type::EXEC || f.args(inst).iter().any(is_exec)
}

/// The instructions in hand that run in the same lanes.
#[derive(Default)]
struct Run {
    lanes: Lanes,
    /// The active lanes, while more are on.
    saved: Option<Value>,
    /// The copies that wait for its end.
    copies: Vec<Value>,
    /// The last SCC of the block.
    scc: Option<Value>,
}

impl Run {
    /// Widening EXEC overwrites SCC, so an `scc` that is still to be read passes through an SGPR.
    fn open(&mut self, f: &mut Function, lanes: Lanes, scc: Option<Value>, insts: &mut Vec<Value>) {
        let [one, zero] = [1, 0].map(|bits| f.constant(Type::I32, bits));
        let mut append = |op, ty, args: &[Value], imm| {
            insts.push(f.make(op, ty, args, imm, f.loc));
            insts[insts.len() - 1]
        };
        let held = scc.map(|scc| append(Op::S_CSELECT_B32, Type::sgprs(1), &[one, zero, scc], 0));
        self.saved = Some(append(Op::WIDEN_EXEC, Type::MASK, &[], field::QUADS.of((lanes == Lanes::Quads).into())));
        // No operand of SCC takes a register, so its readers need not be told.
        held.map(|held| append(Op::S_CMP_LG_U32, Type::SCC, &[held, zero], 0));
        self.lanes = lanes;
    }

    fn add(&mut self, f: &mut Function, inst: Value, insts: &mut Vec<Value>) {
        let node = f.nodes[inst];
        if let (Op::SET_INACTIVE, Some(active)) = (node.op, self.saved) {
            let args = ValueList::from_slice(&[f.args(inst)[1], f.args(inst)[0], active], &mut f.lists);
            (f.nodes[inst].op, f.nodes[inst].args) = (Op::V_CNDMASK_B32, args);
        }
        self.scc = (node.ty == Type::SCC).then_some(inst).or(self.scc);
        insts.push(inst);
    }

    fn close(&mut self, f: &mut Function, insts: &mut Vec<Value>) {
        if let Some(saved) = self.saved.take() {
            insts.push(f.make(Op::RESTORE_EXEC, Type::VOID, &[saved], 0, f.loc));
        }
        insts.append(&mut self.copies);
        self.lanes = Lanes::Active;
    }
}
