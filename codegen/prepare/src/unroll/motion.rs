//! How the integers of a loop change from one iteration to the next.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Function, Node, Op, Traits, Type, Value, field};

use super::counted::{Loop, small_constant};
use crate::pointers::address_operand;

/// The motions of the values of the loop in hand. Those from outside it stand still.
#[derive(Default)]
pub struct Motions(SecondaryMap<Value, Motion>);

#[derive(Clone, Copy, Default)]
enum Motion {
    #[default]
    Still,
    Steady {
        step: i64,
        /// Whether that holds of it as a signed number too, unless it is poison.
        is_exact: bool,
        /// Its greatest value, if it is known and it is never negative.
        most: Option<i64>,
    },
    Erratic,
}

impl Motions {
    pub fn analyse(&mut self, f: &Function, own: &Loop) {
        let counted = Motion::Steady { step: own.step, is_exact: true, most: Some(own.bound) };
        for &block in own.blocks {
            for &param in f.params(block) {
                self.0[param] = if param == own.counter { counted } else { Motion::Erratic };
            }
            f.insts(block).iter().for_each(|&inst| self.0[inst] = self.motion(f, inst));
        }
    }

    /// Makes `value` one from outside.
    pub fn forget(&mut self, value: Value) {
        self.0[value] = Motion::Still;
    }

    fn motion(&self, f: &Function, inst: Value) -> Motion {
        let (node, args) = (&f.nodes[inst], f.args(inst));
        if node.op.is(Traits::EFFECT) || node.op == Op::FREEZE {
            return Motion::Erratic;
        }
        if args.iter().all(|&arg| matches!(self.0[arg], Motion::Still)) {
            return Motion::Still;
        }
        self.steady_motion(f, node, args)
            .filter(|_| node.ty == Type::I32 || node.ty == Type::I64)
            .unwrap_or(Motion::Erratic)
    }

    fn steady_motion(&self, f: &Function, node: &Node, args: &[Value]) -> Option<Motion> {
        let of = |value: Value| match self.0[value] {
            Motion::Still => Some((0, true, small_constant(f, value))),
            Motion::Steady { step, is_exact, most } => Some((step, is_exact, most)),
            Motion::Erratic => None,
        };
        let (step, is_exact, most) = of(*args.first()?)?;
        let scaled =
            |factor: i64| Some((step.checked_mul(factor)?, is_exact, most.and_then(|most| most.checked_mul(factor))));
        let (step, is_exact, most) = match (node.op, args) {
            (Op::SEXT, _) if is_exact => return Some(Motion::Steady { step, is_exact, most }),
            (Op::ZEXT, _) if most.is_some() => return Some(Motion::Steady { step, is_exact, most }),
            (Op::IADD, &[_, other]) => {
                let other = of(other)?;
                (step.checked_add(other.0)?, is_exact && other.1, most.zip(other.2).map(|(a, b)| a + b))
            }
            (Op::IMUL, &[_, factor]) => scaled(small_constant(f, factor)?)?,
            (Op::SHL, &[_, amount]) => scaled(1 << small_constant(f, amount).filter(|&amount| amount < 31)?)?,
            _ => return None,
        };
        let most = most.filter(|&most| most <= i32::MAX.into());
        Some(Motion::Steady { step, is_exact: is_exact && (most.is_some() || field::NSW.is_set(node.imm)), most })
    }

    /// Which operand of `inst` is an address that moves steadily, and its step.
    pub fn steady_address(&self, f: &Function, inst: Value) -> Option<(usize, i64)> {
        let index = address_operand(f.nodes[inst].op)?;
        if let Motion::Steady { step, .. } = self.0[f.args(inst)[index]] { Some((index, step)) } else { None }
    }
}
