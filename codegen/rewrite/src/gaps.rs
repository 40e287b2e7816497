//! Finds the operations that the rules cannot compile, by asking the engine.
//!
//! Each probe is a kernel that loads operands, applies one generic operation and stores the result. Probes cover every
//! operation over a grid of types, fields and float modes, uniform and divergent. A refusal must be one that a rule of
//! `unsupported` declares, and such a rule must match only what is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::resume_unwind;
use std::thread;

use wavelift_ir::{
    AddressSpace, Block, Error, Function, Loc, Op, Stage, Traits, Type, TypeClass, Value, cfg::Cfg, field,
};
use wavelift_isa::{Feature, Field, FloatMode, Target};
use wavelift_isle::{Expr, RuleId};

use crate::egraph::EGraph;
use crate::{OptLevel, Options, Rewriter, Rules, rules, vet};

const TYPES: &str =
    "i1 i8 i16 i24 i32 i48 i64 i128 f16 bf16 f32 f64 i1x2 i8x4 i16x2 i32x2 i64x2 f16x2 bf16x2 f32x2 f64x2 f16x3 i32x8";

/// The bytes between the operands of a probe.
const STRIDE: u64 = 64;

/// A disagreement between what the rules compile and what `unsupported` declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// A probe is refused, and no rule of `unsupported` says why.
    Undeclared {
        /// The processor.
        processor: &'static str,
        /// The probe's operation, as a pattern.
        probe: String,
        /// The refusal, which may be of a node that the operation is rewritten to.
        refusal: String,
    },
    /// A rule of `unsupported` matches a node that has a `lower` rule.
    Closed {
        /// The processor.
        processor: &'static str,
        /// The rule of `unsupported`.
        rule: RuleId,
        /// The node, as a pattern.
        node: String,
    },
    /// A rule of `unsupported` explains no refusal on any processor.
    Unused(RuleId),
}

/// One generic node on opaque operands.
#[derive(Clone)]
struct Probe {
    op: Op,
    ty: Type,
    operands: Vec<Type>,
    imm: u64,
}

/// What the probes have shown.
#[derive(Default)]
struct Findings {
    /// By refusal.
    undeclared: BTreeMap<String, Gap>,
    closed: BTreeMap<RuleId, Gap>,
    /// The rules of `unsupported` that have matched.
    used: BTreeSet<RuleId>,
}

impl Rules {
    /// The gaps on all processors. Each is given once, with the first processor and probe that meet it.
    /// Each processor is probed on a thread of its own.
    pub fn gaps(&self) -> Vec<Gap> {
        let (targets, kernels) = (self.distinct_targets(), &kernels().collect::<Vec<_>>());
        let mut all = Findings::default();
        thread::scope(|scope| {
            let threads: Vec<_> =
                targets.iter().map(|target| scope.spawn(move || self.probe(target, kernels))).collect();
            // What an earlier processor has found replaces what a later one has.
            for thread in threads.into_iter().rev() {
                let own = thread.join().unwrap_or_else(|panic| resume_unwind(panic));
                all.undeclared.extend(own.undeclared);
                all.closed.extend(own.closed);
                all.used.extend(own.used);
            }
        });
        let unused = self.all().filter(|rule| self.program()[*rule].reason.is_some() && !all.used.contains(rule));
        all.undeclared.into_values().chain(all.closed.into_values()).chain(unused.map(Gap::Unused)).collect()
    }

    fn probe(&self, target: &Target, kernels: &[(Probe, Function, OptLevel)]) -> Findings {
        let (mut rewriter, mut found, processor) = (Rewriter::default(), Findings::default(), target.name());
        rewriter.set_rules(Some(self));
        for (probe, f, level) in kernels {
            let options = Options { until: Stage::Fold, level: *level, contract_everywhere: false };
            let (outcome, graph) = (rewriter.run(&mut f.clone(), &Cfg::of(f), target, &options), &mut rewriter.graph);
            match (outcome, graph.unlowered.take().and_then(|node| declaration(graph, node))) {
                (Err(_), Some(rule)) => drop(found.used.insert(rule)),
                (Err(Error { message, .. }), None) => {
                    let gap = found.undeclared.entry(message.replace("divergent ", ""));
                    gap.or_insert_with(|| Gap::Undeclared { processor, probe: probe.to_string(), refusal: message });
                }
                (Ok(()), _) => {
                    for node in graph.nodes.keys() {
                        if let Some(rule) = graph.nodes[node].chosen.expand().and_then(|_| declaration(graph, node)) {
                            found.used.insert(rule);
                            let closed = || Gap::Closed { processor, rule, node: graph.show(node, 0) };
                            found.closed.entry(rule).or_insert_with(closed);
                        }
                    }
                }
            }
        }
        found
    }

    /// One of each group of processors that the rules cannot tell apart, and each family's newest with waves of 64 too.
    fn distinct_targets(&self) -> Vec<Target> {
        let (program, mut features) = (self.program(), BTreeSet::new());
        for rule in &program.rules {
            features.extend(rule.features.iter().map(|test| test.feature));
            rule.result.walk(&mut |part| {
                if let Expr::Node(node) = part {
                    features.extend(program[node.operation].needs);
                }
            });
        }
        let traits = |target: &Target| {
            let has: Vec<_> = features.iter().map(|feature| target.has(Feature::ALL[feature.0])).collect();
            (target.family() as usize, has)
        };
        let mut seen = BTreeSet::new();
        let targets = Target::processors().filter_map(|name| Target::parse(name).ok());
        let mut targets: Vec<_> = targets.filter(|target| seen.insert(traits(target))).collect();
        let newest = targets.chunk_by(|a, b| a.family() == b.family()).filter_map(<[_]>::last);
        let wide = newest.filter_map(|target| target.with_features("+wavefrontsize64").ok());
        let wide: Vec<_> = wide.filter(|target| seen.insert(traits(target))).collect();
        targets.extend(wide);
        targets
    }
}

/// The rule of `unsupported` that matches a node.
fn declaration(graph: &mut EGraph, node: Value) -> Option<RuleId> {
    rules::unsupported(graph, node).map(|number| RuleId(number as usize))
}

/// Each probe as kernels, with the level to compile them at.
fn kernels() -> impl Iterator<Item = (Probe, Function, OptLevel)> {
    let types: Vec<_> = TYPES.split(' ').filter_map(Type::named).chain([Type::VOID]).collect();
    let is_computation = |op: &Op| {
        *op != Op::PARAM
            && !op.is_linkage()
            && !op.is_lane_control()
            && !op.is_assembly()
            && !op.is(Traits::TERMINATOR)
            && !op.is(Traits::FLOATING)
    };
    let ops = Op::all().filter(|op| op.generic().is_some() && !op.is(Traits::PSEUDO)).filter(is_computation);
    ops.flat_map(move |op| probes(op, &types)).flat_map(|probe| {
        let loose = FloatMode { ieee: false, denormals32: false, ..FloatMode::default() };
        let mut kernels = Vec::new();
        for mode in [FloatMode::default()].into_iter().chain(probe.is_float().then_some(loose)) {
            for (divergent, level) in [false, true].into_iter().flat_map(|it| [(it, OptLevel::O0), (it, OptLevel::O1)])
            {
                kernels.push((probe.clone(), probe.kernel(divergent, mode), level));
            }
        }
        kernels
    })
}

/// The well-typed nodes of one operation.
fn probes(op: Op, types: &[Type]) -> Vec<Probe> {
    let classes = op.generic().map_or(&[][..], |info| info.operands);
    let is_free =
        |class: &TypeClass| matches!(class, TypeClass::Int2 | TypeClass::Float2 | TypeClass::Any2 | TypeClass::Bits);
    let seconds = if classes.iter().any(is_free) { types } else { &types[..1] };
    let mut probes = Vec::new();
    for (&ty, &second) in types.iter().flat_map(|ty| seconds.iter().map(move |second| (ty, second))) {
        let words = op.fields().iter().fold(vec![0], |words: Vec<u64>, field| {
            let values = samples(field, ty.bits().min(second.bits()));
            words.iter().flat_map(|word| values.iter().map(move |&value| word | field.of(value))).collect()
        });
        for imm in words {
            let space = if op.fields().contains(&field::SPACE) {
                AddressSpace(field::SPACE.get(imm) as u8)
            } else {
                AddressSpace::BUFFER
            };
            let operand = |class: &TypeClass| match class {
                _ if is_free(class) => second,
                TypeClass::Address => Type::int(space.bits()),
                TypeClass::Cond => Type::I1.with_lanes(ty.lanes()),
                TypeClass::I1 => Type::I1,
                TypeClass::I32 | TypeClass::Position => Type::I32,
                _ => ty,
            };
            let repeats = if op.is(Traits::VARIADIC) { ty.bits().checked_div(second.bits()).unwrap_or(0) } else { 1 };
            let operands = classes.iter().map(operand).collect::<Vec<_>>().repeat(repeats as usize);
            if vet::is_well_typed(op, ty, &operands, imm) {
                probes.push(Probe { op, ty, operands, imm });
            }
        }
    }
    probes
}

/// The values of a field that are tried. `part` is the width of what a `slice` or an `insert` moves.
fn samples(field: &Field, part: u32) -> Vec<u64> {
    let named =
        |names: &[&str]| (0..).zip(field.values).filter(|(_, name)| names.contains(name)).map(|(n, _)| n).collect();
    match field.name {
        "at" => vec![0, part.into()],
        "space" => named(&["flat", "global", "local", "constant", "private", "buffer"]),
        "signed-first" | "whole-wave" => vec![0, 1],
        "order" => named(&["plain", "seq_cst"]),
        "scope" => named(&["system", "workgroup"]),
        _ if field.values.is_empty() => vec![0],
        _ => (0..).zip(field.values).filter(|(_, name)| **name != "_").map(|(number, _)| number).collect(),
    }
}

impl Probe {
    fn is_float(&self) -> bool {
        self.op.is(Traits::LANEWISE) && self.operands.iter().chain([&self.ty]).any(|ty| ty.is_float())
    }

    fn kernel(&self, divergent: bool, mode: FloatMode) -> Function {
        let mut f = Function { stage: Stage::Prepare, ..Function::default() };
        f.attributes.float_mode = mode;
        f.add_block();
        let append =
            |f: &mut Function, op, ty, args: &[Value], imm| f.append(Block::ENTRY, op, ty, args, imm, Loc::NONE);
        let access = |space: AddressSpace| field::SPACE.of(space.0.into()) | field::ALIGN.of(STRIDE.ilog2().into());
        // What is loaded from a flat address is divergent.
        let space = if divergent { AddressSpace::FLAT } else { AddressSpace::CONSTANT };
        let base = append(&mut f, Op::KERNARG_SEGMENT, Type::I64, &[], 0);
        let mut args = Vec::new();
        for (index, &ty) in (1..).zip(&self.operands) {
            let offset = f.constant(Type::I64, index * STRIDE);
            let address = append(&mut f, Op::IADD, Type::I64, &[base, offset], 0);
            args.push(append(&mut f, Op::LOAD, ty, &[address], access(space)));
        }
        let result = append(&mut f, self.op, self.ty, &args, self.imm);
        if self.ty != Type::VOID {
            append(&mut f, Op::STORE, Type::VOID, &[result, base], access(AddressSpace::GLOBAL));
        }
        append(&mut f, Op::RET, Type::VOID, &[], 0);
        f
    }
}

impl std::fmt::Display for Probe {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "`{:?} {}` of {:?}", self.op, self.ty, self.operands)
    }
}
