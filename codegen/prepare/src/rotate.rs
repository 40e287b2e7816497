//! Turns a loop that is tested at the top, as unoptimised front ends write it, into one that is tested at the bottom.
//!
//! The header keeps its values and loses its branch. A copy of it then decides before the loop, and another at the end
//! of each iteration. A third gives the values that are used after the loop. Only a short, pure header is copied.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::ssa::Variable;
use wavelift_ir::{Block, Function, Traits, Value, ValueList};

use crate::edit::{Copier, Editor, append_jump, replace_with_jump};
use crate::tidy;

/// The most instructions in a header that is copied.
const LONGEST_HEADER: usize = 12;

#[derive(Default)]
pub struct Rotator {
    /// The parameters of the loops that have been rotated.
    pub params: EntitySet<Value>,
    /// Each header, and which of its edges stays in the loop.
    loops: Vec<(Block, usize)>,
    headers: SecondaryMap<Value, Option<Block>>,
    variables: SecondaryMap<Value, Option<Variable>>,
    copier: Copier,
}

impl Rotator {
    /// Tells whether it rotated any loop.
    pub fn run(&mut self, f: &mut Function, editor: &mut Editor) -> bool {
        self.loops.clear();
        self.loops.extend(f.blocks.keys().filter_map(|block| Some((block, staying_edge(f, &editor.cfg, block)?))));
        if self.loops.is_empty() {
            return false;
        }
        self.read_variables(f, editor);
        self.copier.clear();
        self.params.clear();
        for index in 0..self.loops.len() {
            self.rotate(f, self.loops[index], editor);
        }
        editor.cfg.compute(f);
        editor.commit(f);
        // The first round gives the first test its constants, and the second folds it.
        tidy::run(f, editor);
        tidy::run(f, editor);
        true
    }

    /// Turns each use of a header's value outside its loop into a read of a variable.
    fn read_variables(&mut self, f: &mut Function, editor: &mut Editor) {
        self.headers.clear();
        self.variables.clear();
        for &(header, _) in &self.loops {
            f.params(header).iter().chain(f.insts(header)).for_each(|&value| self.headers[value] = Some(header));
        }
        for block in f.blocks.keys() {
            let mut reroute = |f: &mut Function, uses: ValueList| {
                for index in 0..f.list(uses).len() {
                    let value = f.list(uses)[index];
                    if self.headers[value].is_some_and(|header| !editor.cfg.in_loop(block, header)) {
                        let variable =
                            *self.variables[value].get_or_insert_with(|| editor.ssa.variable(f.nodes[value].ty));
                        uses.as_mut_slice(&mut f.lists)[index] = editor.ssa.read(f, variable, block);
                    }
                }
            };
            (0..f.insts(block).len()).for_each(|index| reroute(f, f.nodes[f.insts(block)[index]].args));
            (0..f.blocks[block].edges.len()).for_each(|index| reroute(f, f.blocks[block].edges[index].args));
        }
    }

    fn rotate(&mut self, f: &mut Function, (header, staying): (Block, usize), editor: &mut Editor) {
        let (branch, edges) = (f.terminator(header), f.blocks[header].edges.clone());
        self.params.extend(f.params(header).iter().copied());

        let exit = self.copy_body(f, header);
        for &value in f.params(header).iter().chain(f.insts(header)) {
            if let Some(variable) = self.variables[value] {
                editor.ssa.write(variable, header, value);
                editor.ssa.write(variable, exit, self.copier.get(value));
            }
        }
        let mut leaving = edges[1 - staying];
        leaving.args = ValueList::from_slice(&self.copier.all(f.list(leaving.args)), &mut f.lists);
        append_jump(f, exit, leaving);

        let tests = [(); 2].map(|()| {
            let test = self.copy_body(f, header);
            self.copier.append(f, test, branch);
            let state = SmallVec::<[Value; 8]>::from_slice(f.params(test));
            (0..2).for_each(|index| f.add_edge(test, if index == staying { header } else { exit }, &state));
            test
        });
        for &(pred, index) in editor.cfg.preds(header) {
            f.blocks[pred].edges[index].target = tests[usize::from(editor.cfg.in_loop(pred, header))];
        }
        f.params(header).iter().chain(f.insts(header)).for_each(|&value| self.copier.set(value, value));
        replace_with_jump(f, header, edges[staying]);
    }

    /// A new, open block with the parameters and the instructions of `header`.
    fn copy_body(&mut self, f: &mut Function, header: Block) -> Block {
        let block = f.add_block();
        for index in 0..f.params(header).len() {
            let param = f.params(header)[index];
            self.copier.set(param, f.add_param(block, f.nodes[param].ty, f.nodes[param].loc));
        }
        (0..f.insts(header).len() - 1).for_each(|index| self.copier.append(f, block, f.insts(header)[index]));
        block
    }
}

/// Which edge of `block` stays in its loop, if it is a header to rotate.
fn staying_edge(f: &Function, cfg: &Cfg, block: Block) -> Option<usize> {
    let [first, second] = f.blocks[block].edges[..] else { return None };
    let (_, body) = f.insts(block).split_last().filter(|_| cfg.is_header(block))?;
    let stays = [first, second].map(|edge| cfg.in_loop(edge.target, block));
    let is_copyable = body.len() <= LONGEST_HEADER && body.iter().all(|&inst| !f.nodes[inst].op.is(Traits::EFFECT));
    // Rotating another header would move the edges that the graph lists.
    let jumps_back = |&(pred, _): &(Block, usize)| match cfg.in_loop(pred, block) {
        true => f.blocks[pred].edges.len() == 1,
        false => !cfg.is_header(pred) || f.blocks[pred].edges.len() == 1,
    };
    (stays[0] != stays[1] && is_copyable && cfg.preds(block).iter().all(jumps_back)).then_some(usize::from(stays[1]))
}
