//! Settles what stands for each live class in the output: its cheapest member, or the instructions that `bank` and
//! `lower` give for it.
//!
//! Classes are taken in the order that they were made, so operands are settled before their users and the machine
//! nodes come out in source order. Selection maps a generic class to a machine node and never unites the two.

use cranelift_entity::{EntityRef, SecondaryMap, packed_option::PackedOption};
use smallvec::SmallVec;
use wavelift_ir::{Block, Function, Kind, Op, Traits, Type, Value, cfg::Cfg, field};

use crate::egraph::{EGraph, Node, with_operands};
use crate::facts::VGPR;
use crate::graph::Graph;
use crate::import::Importer;
use crate::merge::Merger;
use crate::rules;

#[derive(Default)]
pub struct Selector {
    /// The number of nodes before selection. The output is made of later ones, and of constants.
    pub first_output: usize,
    /// Each block's terminator, whose operands end with the arguments of all its edges.
    pub terminators: SecondaryMap<Block, PackedOption<Value>>,
    /// Each block's live parameters, as a range of `params`.
    param_ranges: SecondaryMap<Block, (usize, usize)>,
    params: Vec<Value>,
    work: Vec<Value>,
    merger: Merger,
}

impl Selector {
    /// Chooses generic forms, or with `lower` machine ones.
    pub fn run(&mut self, graph: &mut EGraph, f: &Function, cfg: &Cfg, classes: &Importer, lower: bool) {
        self.count_uses(graph, f, cfg, classes);
        self.first_output = graph.nodes.len();
        graph.sets.selecting = true;
        self.merger.plan(graph, lower && graph.sets.simplify);
        for value in (0..self.first_output).map(Value::new) {
            let Node { op, uses, home, loc, .. } = graph.nodes[value];
            // A parameter is settled by the first edge to its block, and a poison or undef by its first user.
            if uses == 0 || op == Op::PARAM || op == Op::CONST || graph.error.is_some() {
                continue;
            }
            graph.here = (home.into(), loc);
            match op {
                _ if op.is(Traits::TERMINATOR) => self.terminate(graph, f, cfg, classes, value, lower),
                Op::LOAD | Op::STORE if self.merger.select(graph, value) => {}
                _ if lower => _ = graph.select(value),
                _ => _ = graph.copy_cheapest(value),
            }
        }
        self.params.clear();
        for block in f.blocks.keys() {
            let first = self.params.len();
            self.params
                .extend(f.params(block).iter().filter_map(|&param| graph.nodes[classes.class(param)].chosen.expand()));
            self.param_ranges[block] = (first, self.params.len());
        }
    }

    /// The parameters that a block keeps.
    pub fn params(&self, block: Block) -> &[Value] {
        let (first, end) = self.param_ranges[block];
        &self.params[first..end]
    }

    /// Marks what the effects need, users before their operands. A parameter that only feeds itself stays dead.
    fn count_uses(&mut self, graph: &mut EGraph, f: &Function, cfg: &Cfg, classes: &Importer) {
        for turn in graph.nodes.keys().rev() {
            let node = &mut graph.nodes[turn];
            node.uses += u32::from(node.pinned && !may_go(node));
            let mut next = (node.uses > 0).then_some(turn);
            while let Some(value) = next {
                let op = graph.op(value);
                let mut used = |graph: &mut EGraph, arg: Value| {
                    let node = &mut graph.nodes[arg];
                    (node.uses, node.is_sign_extended) = (node.uses + 1, node.is_sign_extended | (op == Op::SEXT));
                    // A back edge may bring to life what has had its turn.
                    if arg > turn && node.uses == 1 {
                        self.work.push(arg);
                    }
                };
                if op == Op::PARAM {
                    let block = graph.nodes[value].home;
                    let position = value.index() - classes.class(f.params(block)[0]).index();
                    for &(pred, edge) in cfg.preds(block) {
                        used(graph, classes.class(f.list(f.blocks[pred].edges[edge].args)[position]));
                    }
                } else if op != Op::CONST {
                    with_operands!(graph.args(value), |args| {
                        for index in (0..args.len()).filter(|&index| index == 0 || args[index] != args[index - 1]) {
                            used(graph, args[index]);
                        }
                    });
                }
                next = self.work.pop();
            }
        }
    }

    fn terminate(
        &mut self,
        graph: &mut EGraph,
        f: &Function,
        cfg: &Cfg,
        classes: &Importer,
        terminator: Value,
        lower: bool,
    ) {
        let Node { op, imm, home, .. } = graph.nodes[terminator];
        let mut args = SmallVec::<[Value; 8]>::from_slice(graph.args(terminator));
        if op == Op::RET && lower {
            graph.bank_operands(&mut args, f.scalar_results());
        }
        for condition in args.iter_mut().filter(|_| op != Op::RET || !lower) {
            *condition = match lower {
                false => graph.copy_cheapest(*condition),
                true if field::DIVERGENT.is_set(imm) => graph.in_bank(*condition, Kind::Mask),
                true => {
                    let selected = graph.select(*condition);
                    if graph.ty(selected) == Type::SCC { selected } else { rules::branch_condition(graph, selected) }
                }
            };
        }
        // The side of a divergent branch that only passes constants on then needs no code, and so no mask.
        let branch = cfg.idom(home).filter(|&idom| lower && f.insts(home).len() == 1 && f.branch_diverges(idom));
        let branch = branch.filter(|&idom| matches!(cfg.preds(home), [_]) && cfg.loop_of(idom) == cfg.loop_of(home));
        for edge in &f.blocks[home].edges {
            for (&param, &arg) in f.params(edge.target).iter().zip(f.list(edge.args)) {
                let (param, arg) = (classes.class(param), classes.class(arg));
                if graph.nodes[param].uses > 0 {
                    let chosen = if lower { graph.select(arg) } else { graph.copy_cheapest(arg) };
                    let bank = graph.settle_param(param, chosen, lower).kind();
                    args.push(match branch {
                        Some(branch) if bank == Kind::Vgpr && graph.op(chosen) == Op::CONST => {
                            graph.set_in(chosen, branch)
                        }
                        _ if lower => graph.in_bank(chosen, bank),
                        _ => chosen,
                    });
                }
            }
        }
        self.terminators[home] = graph.push(op, Type::VOID, &args, imm, true).into();
    }
}

/// Whether an access with this immediate word is neither volatile nor atomic.
pub fn is_plain(access: u64) -> bool {
    access & (field::VOLATILE.mask() | field::ORDER.mask()) == 0
}

/// Whether a pinned node is there only for its result.
pub fn may_go(node: &Node) -> bool {
    match node.op {
        Op::LOAD | Op::BUFFER_LOAD => is_plain(node.imm),
        op if op.is(Traits::REMOVABLE) => op.opcode().is_none() || !wavelift_isa::field::ORDERED.is_set(node.imm),
        op => !op.is(Traits::EFFECT),
    }
}

/// Whether the engine selects an operation, and `lower` never sees it.
#[inline]
fn has_own_selection(op: Op) -> bool {
    matches!(op, Op::EITHER | Op::POISON | Op::UNDEF | Op::SCHED_BARRIER | Op::SCHED_GROUP)
        || op.is_assembly()
        || op.is_lane_control()
        || op.is_linkage()
        || op.opcode().is_some()
        || op.is(Traits::PSEUDO)
}

impl EGraph {
    /// The machine node or constant for a class.
    #[inline]
    pub fn select(&mut self, class: Value) -> Value {
        self.nodes[class].chosen.expand().unwrap_or_else(|| self.select_anew(class))
    }

    fn select_anew(&mut self, class: Value) -> Value {
        let Node { op, uses, .. } = self.nodes[class];
        let first_new = self.nodes.next_key();
        with_operands!(self.args(class), |args| args.iter().for_each(|&arg| _ = self.select(arg)));
        let selected = if has_own_selection(op) { self.select_without_rules(class) } else { self.lower(op, class) };
        // A node that stood for an operand already had this class counted among its uses.
        self.nodes[selected].uses += uses.saturating_sub((selected < first_new).into());
        // An effect that a `lower` rule built in generic form must not reach the output as well.
        let node = &mut self.nodes[class];
        (node.chosen, node.pinned) = (selected.into(), false);
        selected
    }

    #[inline(always)]
    fn lower(&mut self, op: Op, class: Value) -> Value {
        self.nested(
            op,
            #[inline(always)]
            |graph| {
                let bank = rules::bank(graph, class);
                let lowered = rules::lower(graph, bank, class).unwrap_or_else(|| graph.refuse_operation(class));
                if graph.error.is_some() {
                    graph.unlowered.get_or_insert(class);
                }
                graph.select(lowered)
            },
        )
    }

    #[inline(never)]
    fn select_without_rules(&mut self, class: Value) -> Value {
        let Node { op, ty, imm, .. } = self.nodes[class];
        match op {
            Op::EITHER => self.cheapest_member(class),
            Op::POISON | Op::UNDEF if ty == Type::I1 => self.constant(ty, 0),
            Op::POISON | Op::UNDEF => self.machine_node(Op::UNDEF, Type::sgprs(ty.dwords()), [], 0),
            Op::SCHED_BARRIER | Op::SCHED_GROUP => self.pinned_node(op, ty, &[], imm),
            _ if op.is_assembly() => self.select_assembly(class),
            _ if op.is_lane_control() => self.select_lane_control(class),
            _ if op.is_linkage() => self.select_linkage(class),
            _ if op.opcode().is_some() && !ty.is_machine() && ty != Type::VOID => self.select_intrinsic(class),
            _ => self.refold(class),
        }
    }

    /// The generic node for a class, with no `either` beneath it.
    fn copy_cheapest(&mut self, class: Value) -> Value {
        let Node { op, ty, imm, pinned, uses, chosen, .. } = self.nodes[class];
        if let Some(chosen) = chosen.expand() {
            return chosen;
        }
        let args: SmallVec<[Value; 8]> =
            (0..self.args(class).len()).map(|index| self.copy_cheapest(self.args(class)[index])).collect();
        let copy = if op == Op::EITHER { self.cheapest_member(class) } else { self.push(op, ty, &args, imm, pinned) };
        let node = &mut self.nodes[copy];
        (node.uses, node.cost) = (uses, node.cost.saturating_add((op != Op::EITHER).into()));
        self.nodes[class].chosen = copy.into();
        copy
    }

    fn cheapest_member(&self, class: Value) -> Value {
        let chosen = self.args(class).iter().filter_map(|&member| self.nodes[member].chosen.expand());
        chosen.min_by_key(|&value| self.nodes[value].cost).expect("members are settled before their class")
    }

    /// A constant in VGPRs of its own, which `block` sets.
    fn set_in(&mut self, constant: Value, block: Block) -> Value {
        let (here, count) = (std::mem::replace(&mut self.here.0, block.into()), self.ty(constant).dwords());
        let dword = |index| {
            let bits = self.constant(Type::I32, self.imm(constant) >> (32 * index));
            self.pinned_node(Op::V_MOV_B32, Type::vgprs(1), &[bits], wavelift_isa::field::KEPT.mask())
        };
        let dwords: SmallVec<[Value; 2]> = (0..count).map(dword).collect();
        let own = self.add_machine(Op::COLLECT, &dwords, 0);
        self.here.0 = here;
        own
    }

    /// The type of a parameter in the output, which its first argument helps to choose.
    fn settle_param(&mut self, param: Value, first_arg: Value, lower: bool) -> Type {
        let Node { ty, imm, home, loc, uses, chosen, .. } = self.nodes[param];
        if let Some(chosen) = chosen.expand() {
            return self.ty(chosen);
        }
        let ty = match lower && !ty.is_machine() {
            false => ty,
            true if rules::parameter_bank(self, param, first_arg) != VGPR => Type::sgprs(ty.dwords()),
            true if ty == Type::I1 => Type::MASK,
            true => Type::vgprs(ty.dwords()),
        };
        let here = std::mem::replace(&mut self.here, (home.into(), loc));
        let settled = self.push(Op::PARAM, ty, &[], imm, true);
        self.here = here;
        (self.nodes[settled].uses, self.nodes[settled].chosen) = (uses, settled.into());
        self.nodes[param].chosen = settled.into();
        ty
    }

    #[cold]
    fn refuse_operation(&mut self, value: Value) -> Value {
        let Node { op, ty, imm, .. } = self.nodes[value];
        let operand = |&arg: &Value| {
            let node = &self.nodes[arg];
            format!("{}{}", if node.known.divergent { "divergent " } else { "" }, node.ty)
        };
        let operands: Vec<_> = self.args(value).iter().take(4).map(operand).collect();
        let named =
            |field: &field::Field| Some(format!(" :{} {}", field.name, field.values.get(field.get(imm) as usize)?));
        let fields: String = op.fields().iter().filter_map(named).collect();
        let widest = 1 << Type::LIMIT.ilog2();
        let is_too_wide = self.args(value).iter().chain([&value]).any(|&it| self.ty(it).element_bits() > widest);
        let reason = match rules::unsupported(self, value).and_then(rules::reason) {
            _ if is_too_wide => &format!("it passes the limit of {widest} bits"),
            reason => reason.unwrap_or("no rule lowers it"),
        };
        let message = format!("`{} {ty}{fields}` of ({}) is not supported: {reason}", op.name(), operands.join(", "));
        self.refuse(message, Type::vgprs(ty.dwords().max(1)))
    }
}
