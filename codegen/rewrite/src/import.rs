//! Feeds a function to the e-graph, in layout order.

use cranelift_entity::{SecondaryMap, packed_option::PackedOption};
use wavelift_ir::{Function, Node, Op, Stage, Traits, Value, field};

use crate::egraph::{EGraph, with_operands};
use crate::forms::Forms;

#[derive(Default)]
pub struct Importer {
    classes: SecondaryMap<Value, PackedOption<Value>>,
}

impl Importer {
    /// With `forms`, each pure value enters in the cheapest of its own.
    pub fn run(&mut self, graph: &mut EGraph, f: &Function, mut forms: Option<&mut Forms>) {
        self.classes.clear();
        self.classes.resize(f.nodes.len());
        for (block, data) in f.blocks.iter() {
            for &param in f.params(block) {
                let Node { ty, imm, loc, .. } = f.nodes[param];
                graph.here = (block.into(), loc);
                let class = graph.push(Op::PARAM, ty, &[], imm, true);
                graph.nodes[class].known = graph.facts(Op::PARAM, ty, &[], imm);
                self.classes[param] = class.into();
            }
            for &value in f.insts(block) {
                let Node { op, ty, mut imm, loc, .. } = f.nodes[value];
                graph.here = (block.into(), loc);
                if let Some(class) = forms.as_mut().and_then(|forms| forms.extract(value, graph, self)) {
                    self.classes[value] = class.into();
                    continue;
                }
                if graph.sets.contract_everywhere && op.fields().contains(&field::CONTRACT) {
                    imm |= field::CONTRACT.mask();
                }
                self.classes[value] = with_operands!(f.args(value), |mut args| {
                    args.iter_mut().for_each(|arg| *arg = self.operand(graph, f, *arg));
                    match () {
                        () if op.is(Traits::TERMINATOR) => graph.push(op, ty, &args, imm, true),
                        () if f.stage >= Stage::Select => graph.import_machine(op, ty, &mut args, imm),
                        () => graph.add_generic(op, ty, &args, imm),
                    }
                })
                .into();
            }
            for &arg in data.edges.iter().flat_map(|edge| f.list(edge.args)) {
                self.operand(graph, f, arg);
            }
        }
    }

    /// The class of one of the function's values.
    #[inline]
    pub fn class(&self, value: Value) -> Value {
        self.classes[value].expect("definitions come before uses")
    }

    /// The class of an operand, which enters now if it is floating.
    #[inline(always)]
    fn operand(&mut self, graph: &mut EGraph, f: &Function, value: Value) -> Value {
        self.classes[value].expand().unwrap_or_else(|| self.floating(graph, f, value))
    }

    #[inline(never)]
    fn floating(&mut self, graph: &mut EGraph, f: &Function, value: Value) -> Value {
        let Node { op, ty, imm, .. } = f.nodes[value];
        let machine = op != Op::CONST && f.stage >= Stage::Select;
        let class = if machine { graph.machine_node(op, ty, [], imm) } else { graph.add_generic(op, ty, &[], imm) };
        self.classes[value] = class.into();
        class
    }
}
