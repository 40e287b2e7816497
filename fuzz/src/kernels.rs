//! Random kernels whose interest is their control flow.
//!
//! The graph is a random acyclic one with edges back to dominators, which can give any reducible shape. Variables live
//! in stack slots, some fed only by uniform values, and each loop has a counter that ends it.

use wavelift_ir::cfg::Cfg;
use wavelift_ir::{AddressSpace, Argument, Block, Function, Loc, Op, Type, Value, field};

use crate::Random;

/// The i32 results of each work-item, which lie together in the kernel's first argument.
pub const RESULTS: usize = 16;

/// Of the integer variables, and of the booleans, the first half are never computed from the work-item id.
const INTEGERS: usize = 4;
const BOOLEANS: usize = 2;
const MOST_ITERATIONS: u64 = 3;

/// A kernel named `random` of about `size` blocks. It takes a global pointer to its results, and any i32.
pub fn random_kernel(seed: u64, size: usize) -> Function {
    let random = Random::new(seed);
    let mut f = Function { name: "random".into(), ..Function::default() };
    let blocks: Vec<_> = (0..size + 2).map(|_| f.add_block()).collect();
    let [results, input] = [(Type::pointer(AddressSpace::GLOBAL), 0), (Type::I32, 8)].map(|(ty, offset)| {
        f.arguments.push(Argument { ty, offset, ..Argument::default() });
        f.add_param(Block::ENTRY, ty, Loc::NONE)
    });
    let id = f.append(Block::ENTRY, Op::WORKITEM_ID, Type::I32, &[], 0, Loc::NONE);
    let mut generator = Generator { random, f, block: Block::ENTRY, results, input, id, variables: Vec::new() };
    generator.start();
    generator.add_forward_edges(&blocks);
    generator.fill(&blocks);
    generator.f
}

struct Generator {
    random: Random,
    f: Function,
    block: Block,
    results: Value,
    input: Value,
    id: Value,
    /// The slots of the integers, then of the booleans.
    variables: Vec<Value>,
}

impl Generator {
    fn start(&mut self) {
        let offset = self.with_constant(Op::IMUL, self.id, 4 * RESULTS as u64);
        let offset = self.emit(Op::ZEXT, Type::I64, &[offset]);
        self.results = self.emit(Op::PTRADD, self.f.nodes[self.results].ty, &[self.results, offset]);
        for index in 0..INTEGERS + BOOLEANS {
            let (slot, value) = (self.slot(), self.f.constant(type_of(index), index as u64));
            self.store(value, slot);
            self.variables.push(slot);
        }
    }

    fn add_forward_edges(&mut self, blocks: &[Block]) {
        self.f.add_edge(blocks[0], blocks[1], &[]);
        for index in 1..blocks.len() - 1 {
            for _ in 0..[1, 1, 1, 2, 2, 2, 2, 2, 2, 5][self.random.below(10)] {
                let reach = [2, 3, 4, blocks.len()][self.random.below(4)];
                let target = blocks[(index + 1 + self.random.below(reach)).min(blocks.len() - 1)];
                self.f.add_edge(blocks[index], target, &[]);
            }
        }
    }

    fn fill(&mut self, blocks: &[Block]) {
        let mut cfg = Cfg::default();
        cfg.compute(&self.f);
        // Each loop is a latch, a header and a counter.
        let mut loops: Vec<(Block, Block, Value)> = Vec::new();
        for &latch in &cfg.reverse_postorder()[1..] {
            let dominators: Vec<_> = std::iter::successors(Some(latch), |&block| cfg.idom(block)).collect();
            if self.f.blocks[latch].edges.len() == 1 && self.random.below(3) != 0 {
                loops.push((latch, dominators[self.random.below(dominators.len() - 1)], self.slot()));
            }
        }
        for &block in blocks {
            self.block = block;
            for &(_, header, counter) in &loops {
                if cfg.idom(header) == Some(block) {
                    let zero = self.f.constant(Type::I32, 0);
                    self.store(zero, counter);
                } else if header == block {
                    let count = self.load(Type::I32, counter);
                    let count = self.with_constant(Op::IADD, count, 1);
                    self.store(count, counter);
                }
            }
            (0..self.random.below(4)).for_each(|_| self.statement());
            match loops.iter().find(|(latch, ..)| *latch == block) {
                Some(&(_, header, counter)) => self.close_loop(header, counter),
                None => self.terminate(),
            }
        }
    }

    fn statement(&mut self) {
        let index = self.random.below(INTEGERS + BOOLEANS + 1);
        if index == INTEGERS + BOOLEANS {
            let (value, result) = (self.integer(true), index + self.random.below(RESULTS - index));
            return self.store_result(result, value);
        }
        let value = match index.checked_sub(INTEGERS) {
            None => self.integer(index >= INTEGERS / 2),
            Some(_) if self.random.below(3) == 0 => self.f.constant(Type::I1, self.random.bits()),
            Some(boolean) => self.condition(boolean >= BOOLEANS / 2),
        };
        self.store(value, self.variables[index]);
    }

    fn close_loop(&mut self, header: Block, counter: Value) {
        let (count, divergent) = (self.load(Type::I32, counter), self.random.below(2) == 0);
        let limit = self.integer(divergent);
        let limit = match self.random.below(3) {
            0 => self.f.constant(Type::I32, MOST_ITERATIONS),
            _ => self.with_constant(Op::AND, limit, MOST_ITERATIONS),
        };
        self.f.add_edge(self.block, header, &[]);
        let mut condition = self.emit(Op::ULE, Type::I1, &[limit, count]);
        if self.random.below(2) == 0 {
            condition = self.with_constant(Op::XOR, condition, 1);
            self.f.blocks[self.block].edges.swap(0, 1);
        }
        self.emit(Op::BRIF, Type::VOID, &[condition]);
    }

    fn terminate(&mut self) {
        let divergent = self.random.below(2) == 0;
        let (op, args) = match self.f.blocks[self.block].edges.len() {
            0 => {
                for index in 0..INTEGERS + BOOLEANS {
                    let value = self.load(type_of(index), self.variables[index]);
                    let value = if index < INTEGERS { value } else { self.emit(Op::ZEXT, Type::I32, &[value]) };
                    self.store_result(index, value);
                }
                (Op::RET, vec![])
            }
            1 => (Op::JUMP, vec![]),
            2 => (Op::BRIF, vec![self.condition(divergent)]),
            edges => {
                let selector = self.integer(divergent);
                let mut args = vec![self.with_constant(Op::AND, selector, 7)];
                args.extend((1..edges as u64).map(|case| self.f.constant(Type::I32, case * 3 % 7)));
                (Op::SWITCH, args)
            }
        };
        self.emit(op, Type::VOID, &args);
    }

    fn condition(&mut self, divergent: bool) -> Value {
        if self.random.below(4) == 0 {
            let index = INTEGERS + self.random.below(if divergent { BOOLEANS } else { BOOLEANS / 2 });
            return self.load(Type::I1, self.variables[index]);
        }
        // A lopsided condition often leaves one side with no lanes.
        let (value, bound) = (self.integer(divergent), [1, 32, 32, 32, 63][self.random.below(5)]);
        let (value, bound) = (self.with_constant(Op::AND, value, 63), self.f.constant(Type::I32, bound));
        self.emit(Op::ULT, Type::I1, &[value, bound])
    }

    fn integer(&mut self, divergent: bool) -> Value {
        let mut value = if divergent { self.id } else { self.input };
        if self.random.below(3) != 0 {
            let index = self.random.below(if divergent { INTEGERS } else { INTEGERS / 2 });
            let other = self.load(Type::I32, self.variables[index]);
            value = self.emit(Op::IADD, Type::I32, &[value, other]);
        }
        let factor = self.random.bits() | 1;
        let product = self.with_constant(Op::IMUL, value, factor);
        self.with_constant(Op::LSHR, product, 11)
    }

    fn store_result(&mut self, index: usize, value: Value) {
        let offset = self.f.constant(Type::I64, 4 * index as u64);
        let address = self.emit(Op::PTRADD, self.f.nodes[self.results].ty, &[self.results, offset]);
        self.store(value, address);
    }

    fn slot(&mut self) -> Value {
        let imm = field::SIZE.of(4) | field::SLOT_ALIGN.of(2);
        self.f.append(Block::ENTRY, Op::ALLOCA, Type::pointer(AddressSpace::PRIVATE), &[], imm, Loc::NONE)
    }

    fn load(&mut self, ty: Type, address: Value) -> Value {
        self.f.append(self.block, Op::LOAD, ty, &[address], self.access(address), Loc::NONE)
    }

    fn store(&mut self, value: Value, address: Value) {
        self.f.append(self.block, Op::STORE, Type::VOID, &[value, address], self.access(address), Loc::NONE);
    }

    fn access(&self, address: Value) -> u64 {
        field::SPACE.of(self.f.nodes[address].ty.space().0.into()) | field::ALIGN.of(2)
    }

    fn with_constant(&mut self, op: Op, value: Value, bits: u64) -> Value {
        let ty = self.f.nodes[value].ty;
        let constant = self.f.constant(ty, bits);
        self.emit(op, ty, &[value, constant])
    }

    fn emit(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.f.append(self.block, op, ty, args, 0, Loc::NONE)
    }
}

fn type_of(variable: usize) -> Type {
    if variable < INTEGERS { Type::I32 } else { Type::I1 }
}
