//! Checks the prepare stage and the linearizer with nothing between them.
//!
//! Values get banks by the divergence marks and keep their generic operations. A model of a wave then runs the result
//! with one copy of each scalar and garbage in the inactive bits of each condition, and every lane must store what it
//! stores when it runs the original kernel alone.

use std::collections::HashMap;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use wavelift_fuzz::kernels::random_kernel;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Edge, Function, Kind, Loc, Op, Type, Value, field, verify};
use wavelift_isa::Target;
use wavelift_machine::Linearizer;
use wavelift_prepare::Prepare;

const LANES: usize = 64;
const GARBAGE: u64 = 0x9e37_79b9_7f4a_7c15;
const MOST_BLOCKS_RUN: usize = 1 << 20;

/// The addresses and values that a lane stores, in order.
type Trace = Vec<(u64, u64)>;

#[test]
fn each_lane_of_a_wave_does_what_it_does_alone() {
    let target = Target::parse("gfx942").unwrap();
    let (mut prepare, mut linearizer, mut cfg) = (Prepare::default(), Linearizer::default(), Cfg::default());
    for seed in 0..crate::cases(1000) {
        println!("seed {seed}");
        let original = random_kernel(seed, 2 + seed as usize % 24);
        let mut prepared = original.clone();
        prepare.run(&mut prepared, &mut cfg, &PrimaryMap::new(), &target, true).unwrap();
        verify(&prepared, &PrimaryMap::new()).unwrap();
        copy_conditions(&mut prepared);
        let mut linear = prepared.clone();
        assign_banks(&mut linear);
        linearizer.run(&mut linear, &mut cfg).unwrap();
        check_scalars_dominate_their_uses(&linear);
        for (input, exec) in [(seed, u64::MAX), (seed + 77, 0x0100_0000_0010_0006)] {
            let traces = Wave::run(&prepared, &linear, input, exec);
            for lane in lanes(exec) {
                assert_eq!(traces[lane], run_alone(&original, input, lane), "lane {lane}");
            }
        }
    }
}

fn lanes(mask: u64) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| mask >> lane & 1 != 0)
}

/// The result of an instruction with no effect, before it is cut to its width. The results' address is 0.
fn evaluate(f: &Function, inst: Value, input: u64, lane: usize, value: impl Fn(Value) -> u64) -> u64 {
    let (node, arg) = (&f.nodes[inst], |index: usize| value(f.args(inst)[index]));
    match node.op {
        Op::WORKITEM_ID => lane as u64,
        Op::KERNARG_SEGMENT => 0,
        // A load of arguments stands for its address, and its slices pick the arguments.
        Op::LOAD => arg(0),
        Op::SLICE => [0, input][(arg(0) * 8 + field::AT.get(node.imm)) as usize / 64],
        Op::ZEXT | Op::FREEZE => arg(0),
        Op::IADD | Op::PTRADD => arg(0).wrapping_add(arg(1)),
        Op::ISUB => arg(0).wrapping_sub(arg(1)),
        Op::IMUL => arg(0).wrapping_mul(arg(1)),
        Op::AND => arg(0) & arg(1),
        Op::XOR => arg(0) ^ arg(1),
        Op::LSHR => arg(0) >> arg(1),
        Op::SELECT => arg(if arg(0) != 0 { 1 } else { 2 }),
        Op::EQ => u64::from(arg(0) == arg(1)),
        Op::ULT => u64::from(arg(0) < arg(1)),
        Op::ULE => u64::from(arg(0) <= arg(1)),
        op => panic!("the model has no {op:?}"),
    }
}

fn run_alone(f: &Function, input: u64, lane: usize) -> Trace {
    let (mut values, mut trace) = (SecondaryMap::<Value, u64>::new(), Trace::new());
    values[f.params(Block::ENTRY)[1]] = input;
    let mut block = Block::ENTRY;
    loop {
        let mut edge = 0;
        for &inst in f.insts(block) {
            let (args, get) = (f.args(inst), |value| f.as_constant(value).unwrap_or(values[value]));
            match f.nodes[inst].op {
                Op::RET => return trace,
                Op::JUMP | Op::ALLOCA => {}
                Op::BRIF => edge = usize::from(get(args[0]) == 0),
                Op::SWITCH => edge = (1..args.len()).find(|&case| get(args[case]) == get(args[0])).unwrap_or(0),
                Op::STORE if f.nodes[args[1]].op == Op::ALLOCA => values[args[1]] = get(args[0]),
                Op::STORE => trace.push((get(args[1]), get(args[0]))),
                _ => values[inst] = evaluate(f, inst, input, lane, get) & f.nodes[inst].ty.ones(),
            }
        }
        block = f.blocks[block].edges[edge].target;
    }
}

/// Gives each branch an operand of its own, which outlives both the branch and any parameter that fed it.
fn copy_conditions(f: &mut Function) {
    for block in f.blocks.keys() {
        let terminator = f.terminator(block);
        if let [condition] = *f.args(terminator) {
            let copy = before_terminator(f, block, Op::FREEZE, Type::I1, condition);
            f.nodes[terminator].args.as_mut_slice(&mut f.lists)[0] = copy;
        }
    }
}

fn before_terminator(f: &mut Function, block: Block, op: Op, ty: Type, operand: Value) -> Value {
    let (inst, last) = (f.make(op, ty, &[operand], 0, Loc::NONE), f.insts(block).len() - 1);
    f.blocks[block].insts.insert(last, inst, &mut f.lists);
    inst
}

/// Trusts the marks: whatever is computed from unmarked parameters alone goes into SGPRs.
fn assign_banks(f: &mut Function) {
    for block in f.blocks.keys() {
        for value in [f.params(block), f.insts(block)].concat() {
            let node = f.nodes[value];
            let divergent = match node.op {
                Op::PARAM => field::DIVERGENT.is_set(node.imm),
                op => op == Op::WORKITEM_ID || f.args(value).iter().any(|&arg| is_divergent(f, arg)),
            };
            assert!(node.op != Op::BRIF || divergent == f.branch_diverges(block), "{block} is wrongly marked");
            f.nodes[value].ty = match node.ty {
                Type::VOID => Type::VOID,
                Type::I1 if divergent => Type::MASK,
                _ if divergent => Type::vgprs(1),
                _ => Type::sgprs(1),
            };
        }
    }
    for block in f.blocks.keys() {
        f.blocks[block].edges.clone().into_iter().for_each(|edge| move_to_masks(f, block, edge));
    }
}

/// Turns each uniform argument of a `mask` parameter into a mask.
fn move_to_masks(f: &mut Function, block: Block, edge: Edge) {
    for (index, param) in f.params(edge.target).to_vec().into_iter().enumerate() {
        let arg = f.list(edge.args)[index];
        if f.nodes[param].ty == Type::MASK && f.nodes[arg].ty != Type::MASK && f.nodes[arg].op != Op::UNDEF {
            let constant = f.as_constant(arg).map(|bit| f.constant(Type::I64, bit.wrapping_neg()));
            let op = if constant.is_some() { Op::S_MOV_B64 } else { Op::FREEZE };
            let mask = before_terminator(f, block, op, Type::MASK, constant.unwrap_or(arg));
            edge.args.as_mut_slice(&mut f.lists)[index] = mask;
        }
    }
}

fn is_divergent(f: &Function, value: Value) -> bool {
    matches!(f.nodes[value].ty.kind(), Kind::Vgpr | Kind::Mask)
}

fn check_scalars_dominate_their_uses(f: &Function) {
    let mut cfg = Cfg::default();
    cfg.compute(f);
    let made = |block| f.params(block).iter().chain(f.insts(block)).map(move |&value| (value, block));
    let homes: HashMap<_, _> = f.blocks.keys().flat_map(made).collect();
    for (block, data) in &f.blocks {
        let operands = f.insts(block).iter().flat_map(|&inst| f.args(inst));
        for value in operands.chain(data.edges.iter().flat_map(|edge| f.list(edge.args))) {
            let node = &f.nodes[*value];
            if matches!(node.ty.kind(), Kind::Sgpr | Kind::Mask) && !matches!(node.op, Op::EXEC | Op::UNDEF) {
                assert!(cfg.dominates(homes[value], block), "{value} does not reach {block}");
            }
        }
    }
}

struct Wave<'a> {
    /// The kernel before banks were assigned, whose instructions have the types to compute with.
    prepared: &'a Function,
    f: &'a Function,
    input: u64,
    exec: u64,
    scalars: SecondaryMap<Value, u64>,
    vectors: Vec<SecondaryMap<Value, u64>>,
    /// The block that each lane runs next.
    waiting: [Option<Block>; LANES],
    traces: Vec<Trace>,
}

impl<'a> Wave<'a> {
    fn run(prepared: &'a Function, f: &'a Function, input: u64, exec: u64) -> Vec<Trace> {
        let registers = SecondaryMap::with_default(GARBAGE);
        let waiting = std::array::from_fn(|lane| (exec >> lane & 1 != 0).then_some(Block::ENTRY));
        let (vectors, traces) = (vec![registers.clone(); LANES], vec![Trace::new(); LANES]);
        let mut wave = Wave { prepared, f, input, exec, scalars: registers, vectors, waiting, traces };
        let has_lanes = |block: &Block| !f.blocks[*block].lane_edges.is_empty() || f.blocks[*block].edges.is_empty();
        let bodies: Vec<_> = f.blocks.keys().filter(has_lanes).collect();
        let mut block = Block::ENTRY;
        for _ in 0..MOST_BLOCKS_RUN {
            let Some(edge) = wave.run_block(block, bodies.binary_search(&block).ok().map(Block::new)) else {
                assert_eq!(wave.exec, exec, "some lanes never end");
                return wave.traces;
            };
            let values: Vec<_> = f.list(edge.args).iter().map(|&arg| wave.scalar(arg)).collect();
            assert_eq!(values.len(), f.params(edge.target).len());
            f.params(edge.target).iter().zip(values).for_each(|(&param, value)| wave.scalars[param] = value);
            block = edge.target;
        }
        panic!("the wave does not end");
    }

    /// Runs `block`, which stands for `original` unless only the wave runs it. Gives the edge that the wave takes.
    fn run_block(&mut self, block: Block, original: Option<Block>) -> Option<Edge> {
        let f = self.f;
        let (&terminator, body) = f.insts(block).split_last().unwrap();
        let waiting = (0..LANES).filter(|&lane| self.waiting[lane] == Some(block)).map(|lane| 1 << lane).sum();
        let mut scc_clobbered = false;
        let mut exec_was_right = self.exec == waiting;
        for (index, &inst) in body.iter().enumerate() {
            if let Some(opcode) = f.nodes[inst].op.opcode() {
                self.run_mask_code(inst);
                let sets_mask = index == 0 && f.nodes[inst].ty == Type::EXEC && self.exec == waiting;
                exec_was_right |= sets_mask;
                scc_clobbered |= opcode.info().writes_scc && !sets_mask;
            } else {
                assert_eq!(self.exec, waiting, "{block} runs with the wrong lanes");
                self.run_generic(inst);
            }
        }
        if let Some(original) = original {
            assert!(exec_was_right, "{block} starts with the wrong lanes");
            assert!(waiting != 0 || f.blocks[block].edges.len() == 1 && f.blocks[block].edges[0].target > block);
            lanes(waiting).for_each(|lane| self.move_lane(lane, block, original));
        }
        let taken = match f.nodes[terminator].op {
            Op::RET => return None,
            Op::JUMP => true,
            Op::BRANCH_IF_NO_LANES => self.exec == 0,
            _ => {
                assert!(!scc_clobbered && !f.branch_diverges(block));
                self.scalar(f.args(terminator)[0]) != 0
            }
        };
        Some(f.blocks[block].edges[usize::from(!taken)])
    }

    fn run_mask_code(&mut self, inst: Value) {
        let (node, arg) = (self.f.nodes[inst], |index: usize| self.scalar(self.f.args(inst)[index]));
        let (result, exec) = match node.op {
            Op::S_MOV_B64 => (arg(0), self.exec),
            Op::S_AND_B64 => (arg(0) & arg(1), self.exec),
            Op::S_ANDN2_B64 => (arg(0) & !arg(1), self.exec),
            Op::S_OR_B64 => (arg(0) | arg(1), self.exec),
            Op::S_AND_SAVEEXEC_B64 => (self.exec, self.exec & arg(0)),
            Op::S_ANDN1_SAVEEXEC_B64 => (self.exec, self.exec & !arg(0)),
            op => panic!("the model has no {op:?}"),
        };
        (self.scalars[inst], self.exec) = (result, if node.ty == Type::EXEC { result } else { exec });
    }

    fn run_generic(&mut self, inst: Value) {
        let (node, args) = (self.f.nodes[inst], self.f.args(inst));
        let ones = self.prepared.nodes.get(inst).map_or(1, |node| node.ty.ones());
        let result = |wave: &Self, lane| evaluate(wave.f, inst, wave.input, lane, |value| wave.get(value, lane)) & ones;
        match node.ty.kind() {
            Kind::Sgpr => self.scalars[inst] = result(self, 0),
            Kind::Vgpr => lanes(self.exec).for_each(|lane| self.vectors[lane][inst] = result(self, lane)),
            Kind::Mask => {
                let garbage = GARBAGE.rotate_left(inst.as_u32()) & !self.exec;
                self.scalars[inst] = lanes(self.exec).fold(garbage, |mask, lane| mask | result(self, lane) << lane);
            }
            _ => {
                assert_ne!(self.exec, 0, "an effect runs with no lanes");
                for lane in lanes(self.exec) {
                    let store = (self.get(args[1], lane), self.get(args[0], lane));
                    self.traces[lane].push(store);
                }
            }
        }
    }

    fn move_lane(&mut self, lane: usize, block: Block, original: Block) {
        let condition = self.prepared.args(self.prepared.terminator(original)).first();
        let index = condition.map_or(0, |&condition| usize::from(self.get(condition, lane) == 0));
        let Some(edge) = self.f.blocks[block].lane_edges.get(index) else { return };
        let values: Vec<_> = self.f.list(edge.args).iter().map(|&arg| self.get(arg, lane)).collect();
        for (&param, value) in self.f.list(self.f.blocks[edge.target].lane_params).iter().zip(values) {
            self.vectors[lane][param] = value;
        }
        self.waiting[lane] = Some(edge.target);
    }

    fn scalar(&self, value: Value) -> u64 {
        if self.f.nodes[value].op == Op::EXEC {
            self.exec
        } else {
            self.f.as_constant(value).unwrap_or(self.scalars[value])
        }
    }

    fn get(&self, value: Value, lane: usize) -> u64 {
        match self.f.nodes[value].ty.kind() {
            Kind::Vgpr => self.vectors[lane][value],
            Kind::Mask => self.scalar(value) >> lane & 1,
            _ => self.scalar(value),
        }
    }
}
