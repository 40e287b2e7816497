//! Lowers each `switch` to a balanced tree of `brif`, so that few masks are held at once if it diverges.

use wavelift_ir::{Block, Edge, Function, Loc, Op, Result, Type, Value};

use crate::edit::{append_jump, edge_to, same_edge};

/// Up to this many cases are tested one after another.
const LONGEST_CHAIN: usize = 3;

#[derive(Default)]
pub struct Switches {
    cases: Vec<Case>,
}

/// A run of consecutive constants that take one edge.
#[derive(Clone, Copy)]
struct Case {
    first: u64,
    last: u64,
    edge: Edge,
}

struct Switch {
    selector: Value,
    default: Edge,
    loc: Loc,
}

impl Switches {
    pub fn lower(&mut self, f: &mut Function) -> Result<()> {
        for block in f.blocks.keys() {
            let inst = f.terminator(block);
            if f.nodes[inst].op != Op::SWITCH {
                continue;
            }
            let edges = std::mem::take(&mut f.blocks[block].edges);
            let switch = Switch { selector: f.args(inst)[0], default: edges[0], loc: f.nodes[inst].loc };
            self.cases.clear();
            for (&constant, &edge) in f.args(inst)[1..].iter().zip(&edges[1..]) {
                let too_wide = || switch.loc.error("a `switch` selector is past the limit of 64 bits");
                let bits = f.as_constant(constant).ok_or_else(too_wide)?;
                self.cases.push(Case { first: bits, last: bits, edge });
            }
            self.cases.sort_by_key(|case| case.first);
            self.cases.dedup_by(|next, run| {
                let repeats = next.first == run.last;
                let extends = !repeats && next.first - 1 == run.last && same_edge(f, run.edge, next.edge);
                run.last += u64::from(extends);
                repeats || extends
            });
            if let Some(bits) = f.as_constant(switch.selector) {
                self.cases.retain(|case| (case.first..=case.last).contains(&bits));
            }
            f.blocks[block].insts = f.retain(f.blocks[block].insts, |other| other != inst);
            switch.dispatch(f, block, &self.cases);
        }
        Ok(())
    }
}

impl Switch {
    /// Ends `block` with the tests of `cases`. The depth of the recursion is logarithmic.
    fn dispatch(&self, f: &mut Function, block: Block, cases: &[Case]) {
        match cases {
            [] => {
                let args = self.default.args.deep_clone(&mut f.lists);
                append_jump(f, block, Edge { args, ..self.default });
            }
            [case] if f.as_constant(self.selector).is_some() => append_jump(f, block, case.edge),
            [case, rest @ ..] if cases.len() <= LONGEST_CHAIN => {
                let condition = if case.first == case.last {
                    self.with_constant(f, block, Op::EQ, self.selector, case.first)
                } else {
                    let offset = self.with_constant(f, block, Op::ISUB, self.selector, case.first);
                    self.with_constant(f, block, Op::ULE, offset, case.last - case.first)
                };
                let otherwise = self.subtree(f, rest);
                self.branch(f, block, condition, [case.edge, otherwise]);
            }
            _ => {
                // Whole chains need the fewest tests in all, and a divergent switch may run them all.
                let step = if cases.len() > 2 * LONGEST_CHAIN { LONGEST_CHAIN } else { 1 };
                let (low, high) = cases.split_at((cases.len() + step - 1) / (2 * step) * step);
                let condition = self.with_constant(f, block, Op::ULT, self.selector, high[0].first);
                let edges = [self.subtree(f, low), self.subtree(f, high)];
                self.branch(f, block, condition, edges);
            }
        }
    }

    fn with_constant(&self, f: &mut Function, block: Block, op: Op, operand: Value, bits: u64) -> Value {
        let ty = f.nodes[operand].ty;
        let constant = f.constant(ty, bits);
        f.append(block, op, if op == Op::ISUB { ty } else { Type::I1 }, &[operand, constant], 0, self.loc)
    }

    fn subtree(&self, f: &mut Function, cases: &[Case]) -> Edge {
        let block = f.add_block();
        self.dispatch(f, block, cases);
        edge_to(block)
    }

    fn branch(&self, f: &mut Function, block: Block, condition: Value, edges: [Edge; 2]) {
        f.append(block, Op::BRIF, Type::VOID, &[condition], 0, self.loc);
        f.blocks[block].edges.extend(edges);
    }
}
