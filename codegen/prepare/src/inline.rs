//! Replaces calls by the bodies of their callees, and drops the internal functions that this leaves unused.
//!
//! It needs a whole module of the translate stage. Callees are finished before their callers, and a body is copied
//! as it then is, so each call is looked at once. All copies come out of one allowance, which keeps the time linear.

mod rejoin;
mod splice;
mod unused;

use std::mem;

use wavelift_ir::call_graph::CallGraph;
use wavelift_ir::{Block, Function, Linkage, Module, Op, Type, Value, ValueList, field};
use wavelift_isa::Target;

use crate::link::{callee, calls, nodes};

/// A function of at most this many instructions is inlined wherever it is called.
const SMALL: usize = 64;
/// All copies together may have this many nodes,
const ALLOWANCE: usize = 1 << 14;
/// and this many more for each that the module came with.
const GROWTH: usize = 8;
/// Frames of successive calls share their bytes and inlined slots do not, so a function takes over only so many.
const SLOT_BYTES_LIMIT: u64 = 2048;
/// The denormal modes of a function that is right in any.
const ANY_DENORMAL_MODES: Option<[u32; 2]> = Some([3; 2]);

/// What is known of a finished function that is worth inlining.
#[derive(Clone, Copy)]
struct Candidate {
    /// A bit for each SGPR that it reads an argument from.
    sgprs: u64,
    /// How many VGPRs it reads arguments from.
    vgprs: u64,
    /// The dwords of its result, if it returns.
    results: Option<u32>,
    /// The bytes of its slots, and of its arguments on the stack.
    slot_bytes: u64,
}

struct Inliner<'a> {
    module: &'a mut Module,
    graph: &'a CallGraph,
    candidates: Vec<Option<Candidate>>,
    /// How many more nodes may be copied.
    allowance: usize,
}

/// Inlines the functions that ask for it or are small, and the internal ones that have one call.
pub fn run(module: &mut Module, target: &Target) {
    module.functions.iter_mut().for_each(|f| f.resources.calls = f.nodes.values().any(|node| node.op == Op::CALL));
    let (graph, count) = (CallGraph::new(module), module.functions.len());
    let mut recurses = graph.recurses.clone();
    graph.propagate(&mut recurses, false, |own, below| own || below);
    let (mut call_counts, mut linkages) = (vec![0_usize; count], vec![Linkage::Imported; count]);
    for f in &module.functions {
        calls(f).filter_map(|call| body(&graph, f, call)).for_each(|body| call_counts[body] += 1);
    }
    for (global, data) in &module.globals {
        graph.bodies[global].inspect(|&body| linkages[body] = data.linkage);
    }

    let allowance = ALLOWANCE + GROWTH * module.functions.iter().map(|f| f.nodes.len()).sum::<usize>();
    let mut inliner = Inliner { module, graph: &graph, candidates: vec![None; count], allowance };
    for &index in graph.callees_first() {
        inliner.inline_into(index);
        let f = &inliner.module.functions[index];
        let is_small = || nodes(f).filter(|&inst| !rejoin::is_packing(f.nodes[inst].op)).count() <= SMALL;
        let is_wanted = match linkages[index] {
            _ if f.attributes.always_inline => true,
            Linkage::Internal => call_counts[index] == 1 || is_small(),
            Linkage::Exported => is_small(),
            Linkage::Weak | Linkage::Imported => false,
        };
        if is_wanted && !f.attributes.never_inline && !recurses[index] {
            inliner.candidates[index] = Candidate::of(f, target);
        }
    }
    if inliner.allowance < allowance {
        unused::drop_functions(module, &graph);
    }
}

/// The function that `call` runs, if it is direct and the module has that.
fn body(graph: &CallGraph, f: &Function, call: Value) -> Option<usize> {
    graph.bodies[callee(f, f.args(call)[0])?]
}

impl Inliner<'_> {
    fn inline_into(&mut self, caller: usize) {
        let f = &self.module.functions[caller];
        if !f.resources.calls || f.attributes.is_graphics() {
            return;
        }
        let (mut f, allowance) = (mem::take(&mut self.module.functions[caller]), self.allowance);
        let (mut slots, mut slot_bytes, mut outgoing) = (Vec::new(), 0, Vec::new());
        for mut block in f.blocks.keys() {
            let (insts, edges) = (mem::take(&mut f.blocks[block].insts), mem::take(&mut f.blocks[block].edges));
            outgoing.clear();
            for index in 0..f.list(insts).len() {
                let inst = f.list(insts)[index];
                let node = f.nodes[inst];
                if node.op == Op::STACK_POINTER && field::TOP.is_set(node.imm) {
                    outgoing.push(inst);
                } else if node.op == Op::CALL {
                    if let Some(callee) = self.choose(&f, inst, !outgoing.is_empty(), &mut slot_bytes) {
                        block = splice::run(&mut f, block, inst, callee, &outgoing, &mut slots);
                    }
                    outgoing.clear();
                }
                f.blocks[block].insts.push(inst, &mut f.lists);
            }
            f.blocks[block].edges = edges;
        }
        if self.allowance < allowance {
            slots.extend(f.insts(Block::ENTRY));
            f.blocks[Block::ENTRY].insts = ValueList::from_slice(&slots, &mut f.lists);
            rejoin::run(&mut f);
        }
        self.module.functions[caller] = f;
    }

    /// The callee of `call`, if it is to be inlined. Its size is then taken from what is left.
    fn choose(&mut self, f: &Function, call: Value, passes_stack: bool, slot_bytes: &mut u64) -> Option<&Function> {
        let index = body(self.graph, f, call)?;
        let (candidate, callee, node) = (self.candidates[index]?, &self.module.functions[index], &f.nodes[call]);
        // A call of the wrong type has no meaning, but it may stand where no lane comes.
        let is_matched = candidate.sgprs & !field::SCALARS.get(node.imm) == 0
            && candidate.vgprs <= field::VECTORS.get(node.imm)
            && (node.ty == Type::VOID || candidate.results.is_none_or(|dwords| dwords == node.ty.dwords()))
            && passes_stack == (callee.attributes.stack_argument_bytes > 0)
            && !field::GRAPHICS.is_set(node.imm);
        let fits = callee.nodes.len() <= self.allowance && *slot_bytes + candidate.slot_bytes <= SLOT_BYTES_LIMIT;
        if !is_matched || !fits || field::NOINLINE.is_set(node.imm) || !computes_alike(f, callee) {
            return None;
        }
        self.allowance -= callee.nodes.len();
        *slot_bytes += candidate.slot_bytes;
        Some(callee)
    }
}

/// Whether the code of `callee` keeps its meaning under the attributes of `caller`.
fn computes_alike(caller: &Function, callee: &Function) -> bool {
    let [outer, inner] = [caller, callee].map(|f| &f.attributes);
    let has_modes = (outer.float_mode, outer.denormal_modes) == (inner.float_mode, inner.denormal_modes);
    let [outer_rest, inner_rest] =
        [outer, inner].map(|it| (it.float_mode.ieee, it.float_mode.dx10_clamp, it.high_address_bits));
    (has_modes || inner.denormal_modes == ANY_DENORMAL_MODES) && outer_rest == inner_rest
}

impl Candidate {
    /// Nothing, if `f` needs a frame of its own or may depend on being called, as assembly may.
    fn of(f: &Function, target: &Target) -> Option<Self> {
        let is_for_target = [0, target.wave_size()].contains(&f.attributes.wave_size);
        if !f.attributes.is_callable || f.attributes.is_graphics() || !f.assembly.is_empty() || !is_for_target {
            return None;
        }
        let stack_bytes = u64::from(f.attributes.stack_argument_bytes);
        let mut this = Self { sgprs: 0, vgprs: 0, results: None, slot_bytes: stack_bytes };
        for (block, inst) in f.blocks.keys().flat_map(|block| f.insts(block).iter().map(move |&inst| (block, inst))) {
            let node = &f.nodes[inst];
            match node.op {
                // No call passes the return address, so a function that reads it matches none.
                Op::SGPR_ARGUMENT => this.sgprs |= 1 << field::REGISTER.get(node.imm),
                Op::VGPR_ARGUMENT => this.vgprs = this.vgprs.max(field::REGISTER.get(node.imm) + 1),
                Op::RET => this.results = Some(f.args(inst).len() as u32),
                Op::ALLOCA if block == Block::ENTRY => {
                    this.slot_bytes += field::SIZE.get(node.imm).next_multiple_of(1 << field::SLOT_ALIGN.get(node.imm));
                }
                Op::STACK_POINTER if stack_bytes > 0 || field::TOP.is_set(node.imm) => {}
                Op::ALLOCA | Op::STACK_POINTER | Op::STACK_TOP | Op::SET_STACK_TOP | Op::SET_STACK_POINTER => {
                    return None;
                }
                _ => {}
            }
        }
        Some(this)
    }
}
