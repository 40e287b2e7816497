//! The fuzzer catches faults that are planted in built-in rules.

use wavelift::Rules;
use wavelift_fuzz::rules::{Checker, Options, Verdict};
use wavelift_isle::{ClauseKind, Constant, Expr, OperationId, Program, Rule, RuleId};

use self::Fault::*;

#[derive(Clone, Copy, Debug)]
enum Fault {
    /// Exchanges the first two operands of this operation.
    Swap(&'static str),
    /// Puts the second number in the place of the first.
    Change(u64, u64),
    /// Leaves out the guard with this number.
    DropGuard(usize),
    /// Builds the second operation in the place of the first.
    Replace(&'static str, &'static str),
    /// Leaves out the field of this name.
    DropField(&'static str),
}

const FAULTS: [(&str, Fault); 32] = [
    ("funnel-left", Swap("fshr")),
    ("negate-comparison", Swap("ule")),
    ("select-lanes", Swap("v_cndmask_b32")),
    ("concat-halves", Swap("v_perm_b32")),
    ("global-compare-exchange", Swap("collect")),
    ("move-across-lanes", Swap("v_mov_b32_dpp")),
    ("permute-lanes", Swap("ds_bpermute_b32")),
    ("round-to-bf16", Change(0x7fff, 0x8000)),
    ("swap-bytes", Change(0x0001_0203, 0x0001_0302)),
    ("count-zeros", Change(32, 31)),
    ("multiply-24-bits", Change(24, 25)),
    ("narrow-comparison", Change(32, 33)),
    ("packed-workitem-id", Change(10, 9)),
    ("exp", Change(0x32a5_705f, 0)),
    ("fence", Change(0xc07f, 0xc17f)),
    ("shift-of-non-negative", DropGuard(0)),
    ("float-multiply-by-one", DropGuard(1)),
    ("divide-by-constant", DropGuard(1)),
    ("widen-aligned-scalar-subword-load", DropGuard(2)),
    ("constant-buffer-offset", DropGuard(1)),
    ("uniform-in-sgprs", DropGuard(0)),
    ("clamp", DropGuard(1)),
    ("widen-comparison", Replace("sext", "zext")),
    ("widen-binary", Replace("zext", "anyext")),
    ("absolute-source", Replace("src_abs", "src_neg")),
    ("fuse-into-first", Replace("v_xad_u32", "v_add3_u32")),
    ("local-atomic", Replace("ds_max_i32", "ds_max_u32")),
    ("branch-on-mask", Replace("s_and_b64", "s_or_b64")),
    ("saturating", DropField("clamp")),
    ("global-load", DropField("sc1")),
    ("local-store", DropField("offset")),
    ("fold-clamp", DropField("omod")),
];

impl Fault {
    fn plant(self, program: &Program, rule: &mut Rule) {
        let named = |name| OperationId(program.operations.iter().position(|own| own.name == name).expect(name));
        let mut change = |expression: &mut Expr| match (self, expression) {
            (Swap(name), Expr::Node(node)) if node.operation == named(name) => node.operands.swap(0, 1),
            (Change(from, to), Expr::Constant(Constant::Int(number))) if *number == from => *number = to,
            (Replace(from, to), Expr::Node(node)) if node.operation == named(from) => node.operation = named(to),
            (DropField(name), Expr::Node(node)) => {
                let field = program[node.operation].fields.iter().find(|field| field.name == name);
                node.fields.retain(|(bits, _)| field.is_none_or(|field| field.mask() != bits.mask()));
            }
            _ => {}
        };
        rule.result.rewrite(&mut change);
        for clause in &mut rule.clauses {
            let (ClauseKind::If(expression) | ClauseKind::IfLet(_, expression) | ClauseKind::Let(_, expression)) =
                &mut clause.kind;
            expression.rewrite(&mut change);
        }
        if let DropGuard(number) = self {
            let mut guards = rule.clauses.iter_mut().filter(|clause| matches!(clause.kind, ClauseKind::If(_)));
            guards.nth(number).expect("the rule has this guard").kind = ClauseKind::If(Expr::TRUE);
        }
    }
}

#[test]
fn the_fuzzer_catches_each_planted_fault() {
    let (rules, mut missed) = (Rules::built_in(), Vec::new());
    for (name, fault) in FAULTS {
        let (instances, mut program): (Vec<RuleId>, _) = (rules.named(name), rules.program().clone());
        assert!(!instances.is_empty(), "there is no rule `{name}`");
        instances.iter().for_each(|id| fault.plant(rules.program(), &mut program.rules[id.0]));
        let report = Checker::new(&program, rules.sources()).fuzz(instances, &Options::default()).remove(0);
        if !matches!(report.verdict, Verdict::Refuted(_)) {
            missed.push(format!("{fault:?} in {report}"));
        }
    }
    assert!(missed.is_empty(), "{}", missed.join("\n"));
}
