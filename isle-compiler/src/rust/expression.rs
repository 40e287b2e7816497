//! Writes expressions. What builds nodes borrows the graph uniquely, so it gets a statement of its own.

use std::fmt;

use super::{Writer, identifier, role, rust_type};
use crate::ops::constant_name;
use crate::tree::Source;
use crate::*;

/// The types that `Type` has a constant for.
const NAMED_TYPES: [&str; 13] =
    ["void", "i1", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64", "mask", "scc", "exec"];

/// A Rust expression. It displays as an operand: in parentheses if it needs them.
pub struct Code {
    pub text: String,
    compound: bool,
}

impl Code {
    pub fn atom(text: impl Into<String>) -> Self {
        Self { text: text.into(), compound: false }
    }

    pub fn compound(text: String) -> Self {
        Self { text, compound: true }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.compound { write!(f, "({})", self.text) } else { f.write_str(&self.text) }
    }
}

impl Writer<'_> {
    /// Writes the statements that an expression needs, and gives the rest, which is to be used at once.
    pub(super) fn expression(&mut self, expr: &Expr) -> Code {
        match expr {
            Expr::Constant(constant) => Code::atom(self.constant(*constant)),
            Expr::Variable(variable) => Code::atom(&self.variables[variable]),
            Expr::Local(local) => Code::atom(&self.locals[local]),
            Expr::Operator(operator, pair) => {
                operator_code(*operator, self.argument(&pair[0]), self.argument(&pair[1]))
            }
            Expr::Equal(pair) => Code::compound(format!("{} == {}", self.argument(&pair[0]), self.argument(&pair[1]))),
            Expr::Not(truth) => Code::compound(format!("!{}", self.expression(truth))),
            Expr::If(sort, parts) => self.branch(*sort, parts),
            Expr::Let(local, sort, parts) => {
                let (value, name) = (self.expression(&parts[0]).text, self.fresh_name("local"));
                self.line(format!("let {name}: {} = {value};", rust_type(*sort)));
                self.locals.insert(*local, name);
                self.expression(&parts[1])
            }
            Expr::Call(id, arguments) => {
                let function = &self.program[*id];
                let is_fact = matches!(function.body, Body::Engine);
                let graph = (!is_fact && function.effect > Effect::Computes).then(|| "g".to_string());
                let arguments = graph.into_iter().chain(arguments.iter().map(|argument| self.argument(argument).text));
                let (receiver, arguments) = (if is_fact { "g." } else { "" }, arguments.collect::<Vec<_>>().join(", "));
                Code::atom(format!("{receiver}{}({arguments})", identifier(&function.name)))
            }
            Expr::Node(node) => self.node(node),
        }
    }

    /// An expression that may stand among the arguments of a call on the graph.
    fn argument(&mut self, expr: &Expr) -> Code {
        let code = self.expression(expr);
        if expr.effect(self.program) < Effect::Builds || matches!(expr, Expr::If(..)) {
            return code;
        }
        let role = role(self.program, &Source::Computed(expr.clone(), Sort::Value, 0));
        self.temporary(role, code.text)
    }

    pub(super) fn temporary(&mut self, role: &str, value: String) -> Code {
        let name = self.fresh_name(role);
        self.line(format!("let {name} = {value};"));
        Code::atom(name)
    }

    fn branch(&mut self, sort: Sort, [condition, then, otherwise]: &[Expr; 3]) -> Code {
        let condition = self.argument(condition);
        if *otherwise == Expr::FALSE && self.needs_no_statement(then) {
            return Code::compound(format!("{condition} && {}", self.expression(then)));
        }
        if *then == Expr::TRUE && self.needs_no_statement(otherwise) {
            return Code::compound(format!("{condition} || {}", self.expression(otherwise)));
        }
        if [then, otherwise] == [&Expr::int(1), &Expr::int(0)] {
            return Code::atom(format!("u64::from({})", condition.text));
        }
        let name = self.fresh_name("chosen");
        self.open(format!("let {name}: {} = if {}", rust_type(sort), condition.text));
        let then = self.expression(then).text;
        self.line(then);
        self.otherwise();
        let otherwise = self.expression(otherwise).text;
        self.line(otherwise);
        self.close_with("};");
        Code::atom(name)
    }

    fn needs_no_statement(&self, expr: &Expr) -> bool {
        let mut plain = expr.effect(self.program) < Effect::Builds;
        expr.walk(&mut |part| match part {
            Expr::Let(..) => plain = false,
            Expr::If(_, parts) => plain &= parts[1] == Expr::TRUE || parts[2] == Expr::FALSE,
            _ => {}
        });
        plain
    }

    fn node(&mut self, node: &NodeExpr) -> Code {
        let ty = node.ty.as_ref().map(|ty| self.argument(ty).text);
        let (operands, word) = (self.operands(&node.operands), self.word(&node.fields));
        let operation = constant_name(&self.program[node.operation].name);
        Code::atom(match ty {
            Some(ty) => format!("g.make(Op::{operation}, {ty}, &{operands}, {word})"),
            None => format!("g.make_machine(Op::{operation}, &{operands}, {word})"),
        })
    }

    fn operands(&mut self, operands: &[Operand]) -> String {
        let singles = operands.iter().map(|operand| if let Operand::One(one) = operand { Some(one) } else { None });
        if let Some(singles) = singles.collect::<Option<Vec<_>>>() {
            let values: Vec<_> = singles.into_iter().map(|one| self.argument(one).text).collect();
            return format!("[{}]", values.join(", "));
        }
        let list = self.fresh_name("operands");
        self.line(format!("let mut {list} = SmallVec::<[Value; 16]>::new();"));
        for operand in operands {
            match operand {
                Operand::One(one) => self.push(&list, one),
                Operand::List(node) => {
                    let node = self.argument(node).text;
                    self.line(format!("{list}.extend_from_slice(g.args({node}));"));
                }
                Operand::Each(local, count, body) => {
                    let (count, index) = (self.argument(count), self.fresh_name("index"));
                    self.open(format!("for {index} in 0_u64..{count}"));
                    self.locals.insert(*local, index);
                    self.push(&list, body);
                    self.close();
                }
            }
        }
        list
    }

    fn push(&mut self, list: &str, operand: &Expr) {
        let value = self.expression(operand).text;
        self.line(format!("{list}.push({value});"));
    }

    /// The immediate word, with all its constant fields in one number.
    fn word(&mut self, fields: &[(Bits, Expr)]) -> String {
        let (mut known, mut parts) = (0, Vec::new());
        for (position, (bits, value)) in fields.iter().enumerate() {
            let mask = fields[position + 1..].iter().fold(bits.mask(), |mask, (later, _)| mask & !later.mask());
            if let Expr::Constant(Constant::Int(number)) = value {
                known |= number << bits.shift & mask;
                continue;
            }
            let value = self.argument(value);
            parts.push(match (bits.shift, mask) {
                (0, u64::MAX) => value,
                (0, _) => Code::compound(format!("{value} & {mask:#x}")),
                (shift, _) => Code::compound(format!("{value} << {shift} & {mask:#x}")),
            });
        }
        if known != 0 || parts.is_empty() {
            parts.push(Code::atom(Constant::Int(known).to_string()));
        }
        match &parts[..] {
            [only] => only.text.clone(),
            _ => parts.iter().map(Code::to_string).collect::<Vec<_>>().join(" | "),
        }
    }

    pub(super) fn constant(&mut self, constant: Constant) -> String {
        let text = constant.to_string();
        match constant {
            Constant::Type(_) if NAMED_TYPES.contains(&text.as_str()) => format!("Type::{}", constant_name(&text)),
            Constant::Type(ty) => {
                self.types.insert(ty);
                constant_name(&text)
            }
            _ => text,
        }
    }
}

fn operator_code(operator: Operator, a: Code, b: Code) -> Code {
    let call = |function: &str| Code::atom(format!("{function}({}, {})", a.text, b.text));
    let infix = |symbol: &str| Code::compound(format!("{a} {symbol} {b}"));
    let count = |method: &str| Code::atom(format!("u64::from(u64::{method}({}))", a.text));
    let signed =
        |symbol: &str| Code::compound(format!("u64::cast_signed({}) {symbol} u64::cast_signed({})", a.text, b.text));
    match operator {
        Operator::Add => call("u64::wrapping_add"),
        Operator::Subtract => call("u64::wrapping_sub"),
        Operator::Multiply => call("u64::wrapping_mul"),
        Operator::Divide => call("int::divide"),
        Operator::Remainder => call("int::remainder"),
        Operator::And => infix("&"),
        Operator::Or => infix("|"),
        Operator::Xor => infix("^"),
        Operator::ShiftLeft => call("int::shift_left"),
        Operator::ShiftRight => call("int::shift_right"),
        Operator::Complement => Code::compound(format!("!{a}")),
        Operator::Min => call("u64::min"),
        Operator::Max => call("u64::max"),
        Operator::Popcount => count("count_ones"),
        Operator::TrailingZeros => count("trailing_zeros"),
        Operator::LeadingZeros => count("leading_zeros"),
        Operator::SignExtend => call("int::sign_extend"),
        Operator::Less => infix("<"),
        Operator::LessOrEqual => infix("<="),
        Operator::Greater => infix(">"),
        Operator::GreaterOrEqual => infix(">="),
        Operator::SignedLess => signed("<"),
        Operator::SignedLessOrEqual => signed("<="),
    }
}
