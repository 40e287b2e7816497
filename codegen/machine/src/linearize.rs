//! Turns divergent control flow into masks, by partial linearisation (Moll and Hack, PLDI 2018).
//!
//! It needs machine IR on the canonical graph, with divergence marked. It leaves the graph that the wave takes in
//! `edges` and `params`, and the original one in `lane_edges` and `lane_params`. It departs from the paper in that a
//! block with an empty mask skips its whole dominance region, so that only the masks themselves need new parameters.

mod masks;
mod plan;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::ssa::{Ssa, Variable};
use wavelift_ir::{Block, BlockData, Edge, Function, Kind, Op, Result, Stage, Value, ValueList};

use masks::{Condition, MaskCode};
use plan::{Mask, Plan};

/// The linearize stage.
#[derive(Default)]
pub struct Linearizer {
    tidier: crate::graphics::Tidier,
    plan: Plan,
    ssa: Ssa,
    /// The blocks as they were. Blocks are named by their numbers here, unless they come from the plan's layout.
    original: PrimaryMap<Block, BlockData>,
    /// EXEC as it was at the end of a block, before any branch narrowed it.
    saved: SecondaryMap<Block, Option<Value>>,
    /// The condition on which a divergent branch goes to its later target.
    to_later: SecondaryMap<Block, Option<Condition>>,
    /// The variable that gathers a block's lanes.
    gathered: SecondaryMap<Block, Option<Variable>>,
    /// The variable that gathers each `mask` parameter of a pending block.
    merged: SecondaryMap<Value, Option<Variable>>,
    has_variables: bool,
}

impl Linearizer {
    /// Linearizes `f`, whose graph is `cfg`. That is then out of date.
    pub fn run(&mut self, f: &mut Function, cfg: &mut Cfg) -> Result<()> {
        if f.attributes.shader.is_some() {
            self.tidier.run(f);
        }
        if f.blocks.len() > 1 {
            let count = self.plan.compute(f, cfg)?;
            self.original.clear();
            std::mem::swap(&mut self.original, &mut f.blocks);
            (0..count).for_each(|_| _ = f.add_block());
            self.gathered.clear();
            self.merged.clear();
            self.has_variables = false;
            for block in self.original.keys() {
                self.open(f, block);
                self.close(f, cfg, block);
            }
            if self.has_variables {
                cfg.compute(f);
                self.ssa.finish(f, cfg);
            }
        }
        f.stage = Stage::Linearize;
        Ok(())
    }

    /// Gives `block` its mask, its parameters and all its instructions but the terminator.
    fn open(&mut self, f: &mut Function, block: Block) {
        let (layout, mask) = (self.plan.layout(block), self.plan.mask(block));
        let data = &self.original[block];
        let mut code = MaskCode::new(f, layout.entry);
        let saved = |anchor: Block| self.saved[anchor].expect("an anchor comes before its block");
        match mask {
            Mask::Inherited => {}
            Mask::Saved(anchor) => code.set_exec(saved(anchor)),
            Mask::OtherSide(branch) => code.set_exec_where(saved(branch), self.to_later[branch].expect("it diverges")),
            Mask::Gathered => {
                let lanes = self.ssa.read(code.f, self.gathered[block].expect("its anchor made it"), layout.entry);
                code.set_exec(lanes);
            }
        }
        if let Some(skip) = self.plan.skip(block).filter(|_| mask != Mask::Inherited) {
            code.skip_if_no_lanes(skip, Edge { target: layout.body, args: ValueList::new() });
        }

        let mut body = std::mem::take(&mut f.blocks[layout.body]);
        body.heads_divergent_loop = data.heads_divergent_loop;
        for index in 0..f.list(data.params).len() {
            let param = f.list(data.params)[index];
            if let Some(variable) = self.merged[param] {
                let value = self.ssa.read(f, variable, layout.body);
                self.ssa.substitution.replace(param, value);
            } else {
                let list = if is_per_lane(f, param) { &mut body.lane_params } else { &mut body.params };
                list.push(param, &mut f.lists);
            }
        }
        let first = f.list(body.insts).first().copied();
        body.insts = data.insts;
        if let Some(first) = first {
            body.insts.insert(0, first, &mut f.lists);
        }
        f.blocks[layout.body] = body;
    }

    /// Gives `block` the mask code that its edges need, a terminator and both kinds of edges.
    fn close(&mut self, f: &mut Function, cfg: &Cfg, block: Block) {
        let body = self.plan.layout(block).body;
        let (diverges, terminator) = (f.branch_diverges(body), f.terminator(body));
        let last = f.insts(body).len() - 1;
        f.blocks[body].insts.truncate(last);
        let edges = self.original[block].edges.clone();
        for edge in &edges {
            let args = self.arguments(f, *edge, true);
            f.blocks[body].lane_edges.push(Edge { target: self.plan.layout(edge.target).body, args });
        }
        self.start_variables(f, block);
        if diverges {
            return self.close_divergent(f, cfg, block, f.args(terminator)[0], [edges[0], edges[1]]);
        }
        self.saved[block] = self.plan.saves(block).then(|| MaskCode::new(f, body).copy_exec());
        for &edge in &edges {
            let mut wave_edge = self.wave_edge(f, block, edge);
            match self.plan.layout(block).detour {
                Some((exit, detour)) if exit == edge.target => {
                    self.hand_over(f, detour, edge, is_first(cfg, block, edge), None);
                    MaskCode::new(f, detour).jump(wave_edge);
                    wave_edge = Edge { target: detour, args: ValueList::new() };
                }
                _ => self.hand_over(f, body, edge, is_first(cfg, block, edge), None),
            }
            f.blocks[body].edges.push(wave_edge);
        }
        f.blocks[body].insts.push(terminator, &mut f.lists);
    }

    /// The lanes for the earlier target go on, and the others wait for the later one.
    fn close_divergent(&mut self, f: &mut Function, cfg: &Cfg, block: Block, mask: Value, edges: [Edge; 2]) {
        let body = self.plan.layout(block).body;
        let earlier = usize::from(edges[1].target < edges[0].target);
        let to_earlier = Condition { mask, holds: earlier == 0 };
        self.to_later[block] = Some(to_earlier.inverse());
        self.hand_over(
            f,
            body,
            edges[1 - earlier],
            is_first(cfg, block, edges[1 - earlier]),
            Some(to_earlier.inverse()),
        );
        let onward = self.wave_edge(f, block, edges[earlier]);
        let mut code = MaskCode::new(f, body);
        self.saved[block] = code.narrow_exec(to_earlier, self.plan.saves(block));
        match self.plan.skip(edges[earlier].target) {
            Some(skip) => code.skip_if_no_lanes(skip, onward),
            None => code.jump(onward),
        }
    }

    /// Starts the variables of the pending blocks that are anchored at `anchor`. This leaves SCC alone.
    fn start_variables(&mut self, f: &mut Function, anchor: Block) {
        let body = self.plan.layout(anchor).body;
        for block in self.plan.anchored_at(anchor) {
            let mut code = MaskCode::new(f, body);
            let mut start = |value| {
                let variable = self.ssa.variable(wavelift_ir::Type::MASK);
                self.ssa.write(variable, body, value);
                self.has_variables = true;
                Some(variable)
            };
            if self.plan.mask(block) == Mask::Gathered {
                self.gathered[block] = start(code.no_lanes());
            }
            let params = self.original[block].params;
            for index in 0..code.f.list(params).len() {
                let param = code.f.list(params)[index];
                if !is_per_lane(code.f, param) {
                    self.merged[param] = start(code.undefined());
                }
            }
        }
    }

    /// Adds the lanes that take `edge` to its target's variables, with code at the end of `at`.
    fn hand_over(&mut self, f: &mut Function, at: Block, edge: Edge, is_first: bool, taken: Option<Condition>) {
        let mut code = MaskCode::new(f, at);
        if let Some(variable) = self.gathered[edge.target] {
            let lanes = if is_first {
                code.copy_exec()
            } else {
                let old = self.ssa.read(code.f, variable, at);
                code.add_active_lanes(old, taken)
            };
            self.ssa.write(variable, at, lanes);
        }
        for index in 0..code.f.list(edge.args).len() {
            let (param, new) = (code.f.list(self.original[edge.target].params)[index], code.f.list(edge.args)[index]);
            let Some(variable) = self.merged[param].filter(|_| code.f.nodes[new].op != Op::UNDEF) else { continue };
            // Lanes that stay in a loop are written too, which is harmless: they are written again as they leave.
            let value = if is_first {
                new
            } else {
                let old = self.ssa.read(code.f, variable, at);
                code.set_active_lanes(old, new)
            };
            self.ssa.write(variable, at, value);
        }
    }

    /// The edge that the wave takes when its active lanes take `edge`.
    fn wave_edge(&self, f: &mut Function, block: Block, edge: Edge) -> Edge {
        let target = self.plan.layout(self.plan.pending.wave_target(block, edge.target)).entry;
        let waits = self.plan.pending.is_pending(edge.target);
        Edge { target, args: if waits { ValueList::new() } else { self.arguments(f, edge, false) } }
    }

    /// Those arguments of `edge` that go to parameters in VGPRs, or the others.
    fn arguments(&self, f: &mut Function, edge: Edge, per_lane: bool) -> ValueList {
        let mut args = ValueList::new();
        for index in 0..f.list(edge.args).len() {
            if is_per_lane(f, f.list(self.original[edge.target].params)[index]) == per_lane {
                args.push(f.list(edge.args)[index], &mut f.lists);
            }
        }
        args
    }
}

/// Whether no lanes have come to the target of `edge` before those from `source`. Only a loop's exit has one edge in, and
/// that edge is taken many times.
fn is_first(cfg: &Cfg, source: Block, edge: Edge) -> bool {
    matches!(cfg.preds(edge.target), [(first, _), _, ..] if *first == source)
}

fn is_per_lane(f: &Function, param: Value) -> bool {
    f.nodes[param].ty.kind() == Kind::Vgpr
}
