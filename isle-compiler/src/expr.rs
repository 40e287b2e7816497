//! Checked expressions, and what their operators mean.

use std::fmt;

use crate::{Bits, Effect, FunctionId, IrType, OperationId, Program, Sort, Variable};

/// Something known without looking at a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Constant {
    /// An `Int`.
    Int(u64),
    /// A `Bool`.
    Bool(bool),
    /// A `Type`.
    Type(IrType),
}

impl Constant {
    /// Its sort.
    pub fn sort(self) -> Sort {
        match self {
            Self::Int(_) => Sort::Int,
            Self::Bool(_) => Sort::Bool,
            Self::Type(_) => Sort::Type,
        }
    }
}

impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(small @ 0..=1024) => write!(f, "{small}"),
            Self::Int(large) => write!(f, "{large:#x}"),
            Self::Bool(truth) => write!(f, "{truth}"),
            Self::Type(ty) => write!(f, "{ty}"),
        }
    }
}

/// A checked expression. Arithmetic on constants is folded, and a number that stands for an operand is a `const` node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Expr {
    /// A constant.
    Constant(Constant),
    /// A variable of the rule, a parameter of the definition, or in a decision tree a slot.
    Variable(usize),
    /// What an enclosing [`Let`](Self::Let) or [`Operand::Each`] binds to this number.
    Local(usize),
    /// An operator on `Int`s. One that takes a single operand is given 0 as its second.
    Operator(Operator, Box<[Expr; 2]>),
    /// Whether two things of one sort are the same.
    Equal(Box<[Expr; 2]>),
    /// The opposite of a `Bool`.
    Not(Box<Expr>),
    /// A condition and two branches of this sort, of which one is evaluated. `&&` and `||` are written this way too.
    If(Sort, Box<[Expr; 3]>),
    /// Evaluates the first, which has this sort, binds it to this local, and gives the second.
    Let(usize, Sort, Box<[Expr; 2]>),
    /// A call of a term, a definition or a fact.
    Call(FunctionId, Vec<Expr>),
    /// A new node.
    Node(Box<NodeExpr>),
}

/// A new node. Its parts are evaluated in the order of these fields.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeExpr {
    /// Its operation.
    pub operation: OperationId,
    /// Its type, unless it is a machine node.
    pub ty: Option<Expr>,
    /// Its operands.
    pub operands: Vec<Operand>,
    /// The fields that are written, in order, over a word of zeros.
    pub fields: Vec<(Bits, Expr)>,
}

/// Some of the operands of a new node.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Operand {
    /// One `Value`.
    One(Expr),
    /// All of a `List`.
    List(Expr),
    /// A local, a count, and a `Value` for each number below the count that the local takes.
    Each(usize, Expr, Expr),
}

/// Lists the parts of an expression, by shared or by unique reference.
macro_rules! parts {
    ($expr:expr, $iter:ident $(, $mut:tt)?) => {
        match $expr {
            Expr::Constant(_) | Expr::Variable(_) | Expr::Local(_) => Vec::new(),
            Expr::Operator(_, parts) | Expr::Equal(parts) | Expr::Let(_, _, parts) => parts.$iter().collect(),
            Expr::Not(part) => vec![&$($mut)? **part],
            Expr::If(_, parts) => parts.$iter().collect(),
            Expr::Call(_, parts) => parts.$iter().collect(),
            Expr::Node(node) => {
                let operands = node.operands.$iter().flat_map(|operand| match operand {
                    Operand::One(part) | Operand::List(part) => vec![part],
                    Operand::Each(_, count, body) => vec![count, body],
                });
                node.ty.$iter().chain(operands).chain(node.fields.$iter().map(|(_, part)| part)).collect()
            }
        }
    };
}

impl Expr {
    /// `true`.
    pub const TRUE: Self = Self::Constant(Constant::Bool(true));
    /// `false`.
    pub const FALSE: Self = Self::Constant(Constant::Bool(false));

    /// A number.
    pub fn int(value: u64) -> Self {
        Self::Constant(Constant::Int(value))
    }

    /// An operator, folded if its operands are constants.
    pub(crate) fn operator(operator: Operator, left: Self, right: Self) -> Self {
        match [left, right] {
            [Self::Constant(Constant::Int(a)), Self::Constant(Constant::Int(b))] => {
                Self::Constant(operator.apply(a, b))
            }
            pair => Self::Operator(operator, Box::new(pair)),
        }
    }

    pub(crate) fn equal(left: Self, right: Self) -> Self {
        match [left, right] {
            [Self::Constant(a), Self::Constant(b)] => Self::Constant(Constant::Bool(a == b)),
            pair => Self::Equal(Box::new(pair)),
        }
    }

    pub(crate) fn negation(truth: Self) -> Self {
        match truth {
            Self::Constant(Constant::Bool(truth)) => Self::Constant(Constant::Bool(!truth)),
            Self::Not(inner) => *inner,
            _ => Self::Not(Box::new(truth)),
        }
    }

    pub(crate) fn choice(sort: Sort, condition: Self, then: Self, otherwise: Self) -> Self {
        match [condition, then, otherwise] {
            [Self::Constant(Constant::Bool(true)), then, _] => then,
            [Self::Constant(_), _, otherwise] => otherwise,
            [condition, then, otherwise] if then == Self::TRUE && otherwise == Self::FALSE => condition,
            parts => Self::If(sort, Box::new(parts)),
        }
    }

    /// The expressions directly in it.
    pub fn parts(&self) -> Vec<&Expr> {
        parts!(self, iter)
    }

    /// Calls `visit` on every expression in it, each before its parts.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        visit(self);
        self.parts().into_iter().for_each(|part| part.walk(visit));
    }

    /// Calls `change` on every expression in it, each after its parts.
    pub fn rewrite(&mut self, change: &mut impl FnMut(&mut Expr)) {
        let parts: Vec<&mut Expr> = parts!(self, iter_mut, mut);
        parts.into_iter().for_each(|part| part.rewrite(change));
        change(self);
    }

    /// The variables that it reads, with repeats.
    pub fn variables(&self) -> Vec<usize> {
        let mut variables = Vec::new();
        self.walk(&mut |expr| {
            if let Self::Variable(variable) = expr {
                variables.push(*variable);
            }
        });
        variables
    }

    /// The functions that it calls, with repeats.
    pub fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        self.walk(&mut |expr| {
            if let Self::Call(function, _) = expr {
                callees.push(*function);
            }
        });
        callees
    }

    /// What it gives, with these variables.
    pub fn sort(&self, program: &Program, variables: &[Variable]) -> Sort {
        let (mut expr, mut locals) = (self, Vec::new());
        loop {
            return match expr {
                Self::Let(local, sort, parts) => {
                    locals.push((*local, *sort));
                    expr = &parts[1];
                    continue;
                }
                Self::Constant(constant) => constant.sort(),
                Self::Variable(variable) => variables[*variable].sort,
                // One that no `let` here binds is the index of an `each`.
                Self::Local(local) => locals.iter().rfind(|(own, _)| own == local).map_or(Sort::Int, |&(_, sort)| sort),
                Self::Operator(operator, _) => operator.sort(),
                Self::Equal(_) | Self::Not(_) => Sort::Bool,
                Self::If(sort, _) => *sort,
                Self::Call(function, _) => program[*function].result,
                Self::Node(_) => Sort::Value,
            };
        }
    }

    /// The most that evaluating it does.
    pub fn effect(&self, program: &Program) -> Effect {
        let own = match self {
            Self::Node(_) => return Effect::Builds,
            Self::Call(function, _) => program[*function].effect,
            _ => Effect::Computes,
        };
        self.parts().into_iter().map(|part| part.effect(program)).fold(own, Effect::max)
    }
}

/// An operator on `Int`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Complement,
    Min,
    Max,
    Popcount,
    TrailingZeros,
    LeadingZeros,
    SignExtend,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    SignedLess,
    SignedLessOrEqual,
}

impl Operator {
    /// Every operator, with its name in rules.
    pub const ALL: [(&str, Self); 23] = [
        ("+", Self::Add),
        ("-", Self::Subtract),
        ("*", Self::Multiply),
        ("/", Self::Divide),
        ("%", Self::Remainder),
        ("&", Self::And),
        ("|", Self::Or),
        ("^", Self::Xor),
        ("<<", Self::ShiftLeft),
        (">>", Self::ShiftRight),
        ("~", Self::Complement),
        ("min", Self::Min),
        ("max", Self::Max),
        ("popcount", Self::Popcount),
        ("trailing-zeros", Self::TrailingZeros),
        ("leading-zeros", Self::LeadingZeros),
        ("sign-extend", Self::SignExtend),
        ("<", Self::Less),
        ("<=", Self::LessOrEqual),
        (">", Self::Greater),
        (">=", Self::GreaterOrEqual),
        ("<s", Self::SignedLess),
        ("<=s", Self::SignedLessOrEqual),
    ];

    /// The operator written `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|(known, _)| *known == name).map(|&(_, operator)| operator)
    }

    /// Whether it takes one operand.
    pub fn is_unary(self) -> bool {
        matches!(self, Self::Complement | Self::Popcount | Self::TrailingZeros | Self::LeadingZeros)
    }

    /// Whether it takes two operands or more.
    pub fn is_associative(self) -> bool {
        matches!(self, Self::Add | Self::Multiply | Self::And | Self::Or | Self::Xor | Self::Min | Self::Max)
    }

    /// What it gives.
    pub fn sort(self) -> Sort {
        self.apply(0, 0).sort()
    }

    /// Its result on two numbers.
    pub fn apply(self, a: u64, b: u64) -> Constant {
        use crate::rust::arithmetic::*;
        use Constant::{Bool, Int};
        match self {
            Self::Add => Int(a.wrapping_add(b)),
            Self::Subtract => Int(a.wrapping_sub(b)),
            Self::Multiply => Int(a.wrapping_mul(b)),
            Self::Divide => Int(divide(a, b)),
            Self::Remainder => Int(remainder(a, b)),
            Self::And => Int(a & b),
            Self::Or => Int(a | b),
            Self::Xor => Int(a ^ b),
            Self::ShiftLeft => Int(shift_left(a, b)),
            Self::ShiftRight => Int(shift_right(a, b)),
            Self::Complement => Int(!a),
            Self::Min => Int(a.min(b)),
            Self::Max => Int(a.max(b)),
            Self::Popcount => Int(a.count_ones().into()),
            Self::TrailingZeros => Int(a.trailing_zeros().into()),
            Self::LeadingZeros => Int(a.leading_zeros().into()),
            Self::SignExtend => Int(sign_extend(a, b)),
            Self::Less => Bool(a < b),
            Self::LessOrEqual => Bool(a <= b),
            Self::Greater => Bool(a > b),
            Self::GreaterOrEqual => Bool(a >= b),
            Self::SignedLess => Bool(a.cast_signed() < b.cast_signed()),
            Self::SignedLessOrEqual => Bool(a.cast_signed() <= b.cast_signed()),
        }
    }
}
