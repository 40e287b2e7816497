//! What the engine takes for granted of the nodes that rules build and the results that they give.
//!
//! The rule compiler's types say `Value`, not which IR type or bank, so these are checked as interpreted rules run.

use wavelift_ir::{Function, Kind, Loc, Op, Stage, Traits, Type, Value, check_types, field};
use wavelift_isle::{Relation, RuleId, interpret::Objection};

use crate::Rules;
use crate::egraph::EGraph;
use crate::facts::{SGPR, VGPR};
use crate::graph::Graph;
use crate::rules::Datum;

/// Whether a term takes generic IR to generic IR.
pub fn is_generic_term(name: &str) -> bool {
    name == "simplify" || name == "legalize"
}

/// Checks a generic node. `replaced` is the node that `simplify` or `legalize` builds it for.
pub fn generic_node(
    graph: &EGraph,
    replaced: Option<Value>,
    op: Op,
    ty: Type,
    args: &[Value],
    imm: u64,
) -> Objection<()> {
    require(op != Op::PARAM && !op.is(Traits::TERMINATOR), || format!("builds `{op:?}`, which only a block can have"))?;
    let may_have_effect = replaced.is_none_or(|node| graph.op(node).is(Traits::EFFECT));
    require(may_have_effect || !op.is(Traits::EFFECT), || format!("builds the effect `{op:?}` for a pure node"))?;
    let types: Vec<_> = args.iter().map(|&arg| graph.ty(arg)).collect();
    let imm = if op == Op::CONST { imm & ty.ones() } else { imm };
    require(is_well_typed(op, ty, &types, imm), || format!("builds an ill-typed `{op:?} {ty}` of {types:?}"))
}

/// Whether prepared generic IR may hold such a node.
pub fn is_well_typed(op: Op, ty: Type, operands: &[Type], imm: u64) -> bool {
    let is_generic = |ty: Type| !ty.is_machine() && ty.kind() != Kind::Pointer && (ty.bits() > 0 || ty == Type::VOID);
    let mut f = Function { stage: Stage::Prepare, ..Function::default() };
    let args: Vec<_> = operands.iter().map(|&ty| f.make(Op::UNDEF, ty, &[], 0, Loc::NONE)).collect();
    let node = f.make(op, ty, &args, imm, Loc::NONE);
    is_generic(ty) && operands.iter().copied().all(is_generic) && check_types(&f, node).is_ok()
}

/// Checks an instruction or a pseudo operation. The verifier checks the sizes of an instruction's operands later.
pub fn machine_node(graph: &EGraph, replaced: Option<Value>, op: Op, args: &[Value], imm: u64) -> Objection<()> {
    require(replaced.is_none(), || format!("builds `{op:?}` before selection"))?;
    require(op != Op::EITHER && !op.is(Traits::TERMINATOR), || format!("builds `{op:?}`, which is the engine's own"))?;
    let first = || graph.op(args[0]).info();
    let has_value = |&arg: &Value| graph.ty(arg) != Type::VOID || op.opcode().is_some() && graph.op(arg) == Op::OFF;
    let fits = match op {
        Op::SPLIT => {
            let (first, count) = (field::FIRST.get(imm), field::COUNT.get(imm));
            count > 0 && first + count <= graph.ty(args[0]).dwords().into()
        }
        Op::COLLECT => {
            let dwords: u64 = args.iter().map(|&part| u64::from(graph.ty(part).dwords())).sum();
            (1..=Type::LIMIT.into()).contains(&dwords)
        }
        Op::INPUT => field::INPUT.get(imm) < field::INPUT.values.len() as u64,
        Op::PIN => first().is_some(),
        Op::SECOND => first().is_some_and(|info| info.defs.len() > 1),
        Op::SCC => first().is_some_and(|info| info.writes_scc),
        _ => true,
    };
    let operands = || args.iter().map(|&arg| graph.show(arg, 0)).collect::<Vec<_>>().join(" ");
    require(fits && args.iter().all(has_value), || format!("builds a malformed `{op:?}` of {}", operands()))
}

/// Checks the result of a rule of one of the terms that the engine calls.
pub fn result(graph: &EGraph, rules: &Rules, rule: RuleId, arguments: &[Datum], result: Datum) -> Objection<()> {
    let rule = &rules.program()[rule];
    let term = rules.program()[rule.term].name.as_str();
    let value = |datum: &Datum| if let Datum::Value(value) = *datum { Some(value) } else { None };
    let Some(from) = arguments.iter().find_map(value) else { return Ok(()) };
    let to = match result {
        Datum::Value(to) => to,
        Datum::Int(bank) if term == "bank" || term == "parameter-bank" => {
            let fits = bank == VGPR || bank == SGPR && !graph.nodes[from].known.divergent;
            return require(fits, || "must give `vgpr`, or `sgpr` for a uniform value".into());
        }
        _ => return Ok(()),
    };
    let (old, new) = (graph.ty(from), graph.ty(to));
    let (is_constant, is_machine) = (graph.op(to) == Op::CONST, new.is_machine());
    let fits = match term {
        _ if is_generic_term(term) || term == "fold" && !is_constant => new == old,
        "lower" if old == Type::VOID => true,
        "lower" if old == Type::I1 => new == Type::MASK || new.dwords() == 1 && new != Type::SCC,
        "lower" if is_machine || is_constant => new.dwords() == old.dwords() && new != Type::MASK && new != Type::SCC,
        "lower" => new.dwords() == old.dwords() && new != Type::I1,
        "fold" => new.dwords() == old.dwords() && old != Type::SCC,
        "copy-to-sgpr" => new == Type::sgprs(old.dwords()),
        "copy-to-vgpr" => new == Type::vgprs(if old == Type::MASK { 1 } else { old.dwords() }),
        "copy-to-mask" => new == Type::MASK,
        "copy-to-scc" | "branch-condition" => new == Type::SCC,
        _ => return Ok(()),
    };
    let generic = if is_generic_term(term) || is_machine || new == Type::VOID { "" } else { "a generic " };
    require(fits, || format!("gives {generic}{new} for {}", graph.show(from, 0)))?;
    if term == "fold" {
        let extras = |node| {
            let info = graph.op(node).info();
            info.map_or([false; 3], |info| [info.writes_scc, info.defs.len() > 1, info.effect])
        };
        let keeps = extras(from).into_iter().zip(extras(to)).all(|(had, has)| has || !had);
        require(keeps, || format!("drops the SCC, second result or effect of `{:?}`", graph.op(from)))?;
    }
    let replaces = matches!(rule.relation, Relation::Refines | Relation::Equal) && !graph.sets.saturating;
    require(from != to || !replaces, || "is part of a cycle: it gives back the node that it starts from".into())
}

fn require(holds: bool, objection: impl FnOnce() -> String) -> Objection<()> {
    if holds { Ok(()) } else { Err(objection()) }
}
