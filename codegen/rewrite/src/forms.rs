//! What saturation has found, and the choice of the cheapest form for each value.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl, packed_option::PackedOption};
use smallvec::SmallVec;
use wavelift_ir::{Function, Op, Type, Value};

use crate::egraph::EGraph;
use crate::import::Importer;

/// How far below a value of the function extraction looks for a new form.
const EXTRACTION_DEPTH: u32 = 8;

/// Forms that are equal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Class(u32);
entity_impl!(Class);

/// A pure node, or as a `param` whose immediate is its number, a value of the function that is taken as it is.
#[derive(Clone)]
pub struct Form {
    pub op: Op,
    pub ty: Type,
    pub imm: u64,
    pub args: SmallVec<[Class; 4]>,
}

#[derive(Clone, Default)]
struct Choice {
    members: Range<usize>,
    /// What one operation costs here.
    price: u64,
    /// How many instructions of the function use it.
    uses: u32,
    /// Whether a form that has been built uses it, so that another gets it for nothing.
    is_taken: bool,
    visiting: bool,
    /// Its cheapest member and that member's cost.
    best: Option<(usize, u64)>,
    /// Its class in the flat e-graph.
    built: Option<Value>,
}

/// A function's pure values with all the forms that the equalities find for them.
#[derive(Default)]
pub struct Forms {
    /// The class of each pure instruction.
    pub classes: SecondaryMap<Value, PackedOption<Class>>,
    choices: PrimaryMap<Class, Choice>,
    members: Vec<Form>,
}

impl Forms {
    pub fn next_class(&self) -> Class {
        self.choices.next_key()
    }

    /// Adds the next class, in which one operation costs `price`.
    pub fn add_class(&mut self, price: u64, members: impl Iterator<Item = Form>) {
        let first = self.members.len();
        self.members.extend(members);
        self.choices.push(Choice { members: first..self.members.len(), price, ..Choice::default() });
    }

    /// Must be called once all classes are there.
    pub fn count_uses(&mut self, f: &Function) {
        for (block, data) in f.blocks.iter() {
            let operands = f.insts(block).iter().flat_map(|&inst| f.args(inst));
            for &arg in operands.chain(data.edges.iter().flat_map(|edge| f.list(edge.args))) {
                if let Some(class) = self.classes[arg].expand() {
                    self.choices[class].uses += 1;
                }
            }
        }
    }

    /// Builds the cheapest form of a pure value in `graph`. Values must be asked for in layout order.
    pub fn extract(&mut self, value: Value, graph: &mut EGraph, imported: &Importer) -> Option<Value> {
        let class = self.classes[value].expand()?;
        self.cost(class, 0)?;
        Some(self.build(class, graph, imported))
    }

    /// The cost of the cheapest form that does not contain itself. A class that several instructions use is paid for once.
    fn cost(&mut self, class: Class, depth: u32) -> Option<u64> {
        let Choice { members, price, uses, is_taken, visiting, best, .. } = self.choices[class].clone();
        if let Some((_, cost)) = best {
            return Some(if (uses > 1 || is_taken) && depth > 0 { 0 } else { cost });
        }
        if visiting || depth > EXTRACTION_DEPTH {
            return None;
        }
        self.choices[class].visiting = true;
        let costed = members.filter_map(|member| {
            let Form { op, args, .. } = self.members[member].clone();
            let own = if args.is_empty() { 0 } else { price * weight(op) };
            Some((member, args.iter().try_fold(own, |sum, &arg| Some(sum.saturating_add(self.cost(arg, depth + 1)?)))?))
        });
        let best = costed.min_by_key(|&(_, total)| total);
        (self.choices[class].visiting, self.choices[class].best) = (false, best);
        best.and_then(|_| self.cost(class, depth))
    }

    fn build(&mut self, class: Class, graph: &mut EGraph, imported: &Importer) -> Value {
        let Choice { built, best, .. } = self.choices[class];
        let built = built.filter(|&built| graph.is_within_reach(built, 0)).unwrap_or_else(|| {
            let (member, _) = best.expect("a class is costed before it is built");
            let Form { op, ty, imm, args } = self.members[member].clone();
            if op == Op::PARAM {
                return imported.class(Value::new(imm as usize));
            }
            args.iter().for_each(|&arg| self.choices[arg].is_taken = true);
            let args: SmallVec<[Value; 4]> = args.iter().map(|&arg| self.build(arg, graph, imported)).collect();
            graph.add_generic(op, ty, &args, imm)
        });
        *self.choices[class].built.insert(built)
    }
}

/// The rough cost of a generic operation.
fn weight(op: Op) -> u64 {
    if [Op::IMUL, Op::UMULHI, Op::SMULHI].contains(&op) { 4 } else { 1 }
}
