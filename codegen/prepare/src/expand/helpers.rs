//! Helper lanes, `kill` and `demote`, as ordinary control flow.
//!
//! It needs a canonical graph in layout order, and leaves any graph. A shader that takes derivatives starts with whole
//! quads active, and a variable tells each lane whether it is alive. What writes memory or exports is branched around by
//! the helpers, until they are no longer needed and leave. So later passes see nothing but lanes that diverge.
//!
//! Lanes leave in one of two ways. On the *spine*, the blocks that every lane passes once, no mask is saved anywhere and
//! `keep_lanes` simply narrows EXEC. Elsewhere they branch to a new last block, and that ends the spine.

use wavelift_ir::{AddressSpace, Block, Function, Node, Op, Traits, Type, Value, ValueList, field, ssa::Variable};
use wavelift_isa::image::Image;
use wavelift_isa::shader::Shader;
use wavelift_isa::{AccessKind, Format};

use super::Expansion;
use crate::edit::{Editor, edge_to};
use crate::link::nodes;

/// Whether the pass has anything to do in a shader.
pub fn is_wanted(f: &Function) -> bool {
    let is_own = |node: &Node| matches!(node.op, Op::KILL | Op::DEMOTE | Op::IS_LIVE | Op::WHOLE_QUAD);
    f.nodes.values().any(|node| is_own(node) || needs_helpers(f, node))
}

/// Whether an operation reads the other lanes of its quad to find a level of detail.
pub fn takes_derivatives(op: Op) -> bool {
    op.intrinsic().and_then(Image::of).is_some_and(|image| image.takes_derivatives)
}

fn needs_helpers(f: &Function, node: &Node) -> bool {
    match node.op {
        Op::WHOLE_QUAD => !field::SOFT.is_set(node.imm),
        Op::WHOLE_WAVE => field::QUADS.is_set(node.imm),
        op => f.attributes.shader == Some(Shader::Pixel) && takes_derivatives(op),
    }
}

/// Whether it would show outside the shader if a helper did this.
fn is_visible(node: &Node) -> bool {
    let is_own =
        || matches!(AddressSpace(field::SPACE.get(node.imm) as u8), AddressSpace::PRIVATE | AddressSpace::LOCAL);
    match node.op.intrinsic() {
        Some(info) => info.format == Format::Exp || info.access.is_some_and(|access| access.kind != AccessKind::Load),
        None if matches!(node.op, Op::STORE | Op::ATOMIC | Op::CMPXCHG) => !is_own(),
        None => node.op.is_buffer_access() && !node.op.is(Traits::REMOVABLE),
    }
}

struct Lanes<'a> {
    code: Expansion<'a>,
    editor: &'a mut Editor,
    /// Whether a lane is alive, for as long as helpers may be active.
    live: Option<Variable>,
    /// The last instruction that needs helpers, until it has been passed.
    last_need: Option<Value>,
    /// The block at which lanes gather that leave off the spine.
    end: Option<Block>,
    is_on_spine: bool,
    has_kills: bool,
    /// The operands of the shader's `ret`.
    results: usize,
}

pub fn run(f: &mut Function, editor: &mut Editor) {
    let last = f.blocks.last().expect("a function has a block").0;
    // A soft `whole_quad` turns no helpers on, but keeps those that something else has.
    let has_helpers = nodes(f).any(|inst| needs_helpers(f, &f.nodes[inst]));
    let keeps_helpers = |node: &Node| needs_helpers(f, node) || node.op == Op::WHOLE_QUAD;
    let last_need = nodes(f).rfind(|&inst| has_helpers && keeps_helpers(&f.nodes[inst]));
    let has_kills = nodes(f).any(|inst| matches!(f.nodes[inst].op, Op::KILL | Op::DEMOTE));
    f.interface.whole_quads = last_need.is_some();
    let live = last_need.map(|_| {
        let (live, launched) = (editor.ssa.variable(Type::I1), f.make(Op::LAUNCHED_LIVE, Type::I1, &[], 0, f.loc));
        f.blocks[Block::ENTRY].insts.insert(0, launched, &mut f.lists);
        editor.ssa.write(live, Block::ENTRY, launched);
        live
    });
    let (blocks, results) = (f.blocks.keys(), f.args(f.terminator(last)).len());
    let code = Expansion { block: Block::ENTRY, loc: f.loc, f, divisions: Default::default() };
    let mut lanes = Lanes { code, editor, live, last_need, end: None, is_on_spine: true, has_kills, results };
    for block in blocks {
        let cfg = &lanes.editor.cfg;
        lanes.is_on_spine = cfg.dominates(block, last) && cfg.loop_of(block).is_none();
        lanes.block(block);
    }
    editor.cfg.compute(f);
    editor.commit(f);
}

impl Lanes<'_> {
    fn block(&mut self, block: Block) {
        let data = &mut self.code.f.blocks[block];
        let (insts, edges) = (std::mem::take(&mut data.insts), std::mem::take(&mut data.edges));
        self.code.block = block;
        for index in 0..self.code.f.list(insts).len() {
            let inst = self.code.f.list(insts)[index];
            self.code.loc = self.code.f.nodes[inst].loc;
            self.instruction(inst);
            self.last_need.take_if(|last| *last == inst);
        }
        self.code.f.blocks[self.code.block].edges = edges;
    }

    fn instruction(&mut self, inst: Value) {
        let node = self.code.f.nodes[inst];
        let sheds_helpers = self.is_on_spine && self.last_need.is_none();
        match (node.op, self.live) {
            (Op::KILL | Op::DEMOTE, live) => {
                let mut stays = self.code.operand(node, 0);
                if let Some(variable) = live.filter(|_| sheds_helpers || node.op == Op::DEMOTE) {
                    let was_live = self.is_live();
                    stays = self.code.apply(Op::AND, [was_live, stays]);
                    if sheds_helpers {
                        self.live = None;
                    } else {
                        // A quad leaves once it is known to hold nothing but helpers.
                        self.editor.ssa.write(variable, self.code.block, stays);
                        stays = self.code.node(Op::ANY_IN_QUAD, Type::I1, &[stays], field::OR_INACTIVE.mask());
                    }
                }
                self.keep(stays);
            }
            (Op::IS_LIVE, _) => {
                let is_live = self.is_live();
                self.editor.replace(inst, is_live);
            }
            (Op::WHOLE_QUAD, _) => self.editor.replace(inst, self.code.operand(node, 0)),
            (Op::RET, _) => self.ret(inst),
            (_, Some(_)) if is_visible(&node) && !sheds_helpers => self.without_helpers(inst),
            _ => {
                if is_visible(&node) {
                    self.shed_helpers();
                }
                self.append(inst);
            }
        }
    }

    fn is_live(&mut self) -> Value {
        match self.live {
            Some(variable) => self.editor.ssa.read(self.code.f, variable, self.code.block),
            None => self.code.f.constant(Type::I1, 1),
        }
    }

    fn shed_helpers(&mut self) {
        if self.live.is_some() {
            let is_live = self.is_live();
            self.keep(is_live);
            self.live = None;
        }
    }

    /// Goes on with only the lanes in which `stays` holds.
    fn keep(&mut self, stays: Value) {
        if self.code.f.as_constant(stays) == Some(1) {
            return;
        }
        if self.is_on_spine && self.end.is_none() {
            self.code.node(Op::KEEP_LANES, Type::VOID, &[stays], field::MAY_END.of(self.has_kills.into()));
            return;
        }
        let f = &mut *self.code.f;
        let (end, next) = (*self.end.get_or_insert_with(|| f.add_block()), f.add_block());
        let mut args = vec![f.make(Op::UNDEF, Type::I32, &[], 0, self.code.loc); self.results];
        args.push(f.constant(Type::I1, 0));
        f.append(self.code.block, Op::BRIF, Type::VOID, &[stays], 0, self.code.loc);
        f.blocks[self.code.block].edges.push(edge_to(next));
        f.add_edge(self.code.block, end, &args);
        self.code.block = next;
    }

    fn without_helpers(&mut self, inst: Value) {
        let (node, is_live) = (self.code.f.nodes[inst], self.is_live());
        let args = self.code.f.args(inst).to_vec();
        if let Some(result) = self.code.guarded(is_live, node, &args) {
            self.editor.replace(inst, result);
        }
    }

    /// An epilogue gets only the lanes that are alive, and a wave with none ends in a way of its own.
    fn ret(&mut self, ret: Value) {
        let matters = self.results > 0 || self.has_kills && self.code.f.attributes.shader == Some(Shader::Pixel);
        if let Some(end) = self.end {
            let mut args = self.code.f.args(ret).to_vec();
            args.push(self.is_live());
            self.code.jump(end, &args);
            let f = &mut *self.code.f;
            let results: Vec<_> = (0..self.results).map(|_| f.add_param(end, Type::I32, self.code.loc)).collect();
            let is_live = f.add_param(end, Type::I1, self.code.loc);
            f.nodes[ret].args = ValueList::from_slice(&results, &mut f.lists);
            (self.code.block, self.end) = (end, None);
            if matters {
                self.keep(is_live);
            }
        } else if matters {
            self.shed_helpers();
        }
        self.append(ret);
    }

    fn append(&mut self, inst: Value) {
        self.code.f.blocks[self.code.block].insts.push(inst, &mut self.code.f.lists);
    }
}
