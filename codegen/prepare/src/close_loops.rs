//! Makes each value that leaves a divergent loop pass through a divergent parameter of an exit block.
//!
//! Each lane must see the value of the iteration in which it left, even if the value is uniform within every iteration.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::pending::Pending;
use wavelift_ir::ssa::Variable;
use wavelift_ir::{Block, Function, Value, ValueList, field};

use crate::edit::Editor;

#[derive(Default)]
pub struct Closer {
    /// For a header: that of the innermost divergent loop that holds it.
    divergent_loop: SecondaryMap<Block, Option<Block>>,
    made: SecondaryMap<Value, Option<Made>>,
    variables: SecondaryMap<Value, Option<Variable>>,
}

/// Where in a divergent loop a value is made.
#[derive(Clone, Copy)]
struct Made {
    block: Block,
    /// The first block after the innermost such loop.
    loop_end: Block,
}

impl Closer {
    pub fn run(&mut self, f: &mut Function, pending: &Pending, editor: &mut Editor) {
        let Some(first) = f.blocks.keys().find(|&block| f.blocks[block].heads_divergent_loop) else { return };
        let first_new = f.nodes.len();
        self.divergent_loop.clear();
        self.made.clear();
        self.variables.clear();
        for block in f.blocks.keys().skip(first.index()) {
            self.note_values(f, block, editor);
            for index in 0..f.insts(block).len() {
                self.reroute(f, block, f.nodes[f.insts(block)[index]].args, pending, editor);
            }
            for index in 0..f.blocks[block].edges.len() {
                self.reroute(f, block, f.blocks[block].edges[index].args, pending, editor);
            }
        }
        editor.commit(f);
        for node in f.nodes.values_mut().skip(first_new).filter(|node| node.op == wavelift_ir::Op::PARAM) {
            node.imm |= field::DIVERGENT.mask();
        }
    }

    fn note_values(&mut self, f: &Function, block: Block, Editor { cfg, .. }: &Editor) {
        if cfg.is_header(block) {
            let outer = cfg.outer_loop(block).and_then(|outer| self.divergent_loop[outer]);
            self.divergent_loop[block] = f.blocks[block].heads_divergent_loop.then_some(block).or(outer);
        }
        if let Some(header) = cfg.loop_of(block).and_then(|header| self.divergent_loop[header]) {
            let loop_end = Block::new(header.index() + cfg.loop_size(header));
            for &value in f.params(block).iter().chain(f.insts(block)) {
                self.made[value] = Some(Made { block, loop_end });
            }
        }
    }

    /// Turns each of `uses` in `block` that comes from a divergent loop left behind into a read of a variable.
    fn reroute(&mut self, f: &mut Function, block: Block, uses: ValueList, pending: &Pending, editor: &mut Editor) {
        let Editor { cfg, ssa, .. } = editor;
        for index in 0..f.list(uses).len() {
            let value = f.list(uses)[index];
            let Some(made) = self.made[value].filter(|made| block >= made.loop_end) else { continue };
            let variable = *self.variables[value].get_or_insert_with(|| {
                let variable = ssa.variable(f.nodes[value].ty);
                ssa.write(variable, made.block, value);
                let loops = cfg.loops_around(made.block).filter(|&header| f.blocks[header].heads_divergent_loop);
                let exits = loops.flat_map(|header| pending.exits(header));
                exits.filter(|&exit| cfg.dominates(made.block, exit)).for_each(|exit| ssa.pin(variable, exit));
                variable
            });
            uses.as_mut_slice(&mut f.lists)[index] = ssa.read(f, variable, block);
        }
    }
}
