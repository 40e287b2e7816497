//! The differences between floats that are no fault.

use std::collections::HashMap;

use wavelift::emulator::{bf16, f16};
use wavelift::ir::{Function, Global, Module, Op, Type, field};

/// Each type, and the error, relative to a number above 1, that a few approximate or fused operations may leave in it.
const TYPES: [(Type, f64); 4] = [(Type::F16, 1e-2), (Type::BF16, 2e-2), (Type::F32, 1e-5), (Type::F64, 1e-12)];

/// What the code of a kernel allows. Memory has no types, so it holds for all bytes.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    /// Which of [`TYPES`] it computes in.
    uses: [bool; 4],
    pub is_approximate: bool,
    ignores_sign_of_zero: bool,
}

/// The functions of a module by name.
pub struct Floats<'a>(&'a Module, HashMap<&'a str, &'a Function>);

impl<'a> Floats<'a> {
    pub fn of(module: &'a Module) -> Self {
        Self(module, module.functions.iter().map(|f| (&*f.name, f)).collect())
    }

    /// The tolerance of a kernel and the functions that it names.
    pub fn reached_from(&self, kernel: &Function) -> Tolerance {
        let named = kernel.nodes.values().filter(|node| node.op == Op::GLOBAL);
        let names = named.map(|node| &self.0.globals[Global::from_u32(field::INDEX.get(node.imm) as u32)].name);
        let functions = names.filter_map(|name| self.1.get(name.as_str()).copied()).chain([kernel]);
        let mut tolerance = Tolerance::default();
        for node in functions.flat_map(|f| f.nodes.values()).filter(|node| node.ty.is_float()) {
            let has =
                |flag: &field::Field| node.op.fields().iter().any(|own| own.name == flag.name) && flag.is_set(node.imm);
            tolerance.is_approximate |=
                [field::ARCP, field::CONTRACT, field::AFN, field::REASSOC, field::ULPS].iter().any(has)
                    || matches!(node.op, Op::FEXP | Op::FEXP2 | Op::FLOG | Op::FLOG2);
            tolerance.ignores_sign_of_zero |= has(&field::NSZ);
            TYPES.iter().zip(&mut tolerance.uses).for_each(|((ty, _), uses)| *uses |= node.ty.element() == *ty);
        }
        tolerance
    }
}

impl Tolerance {
    /// Whether byte `at` is part of two floats that are as good as equal.
    pub fn excuses(&self, expected: &[u8], found: &[u8], at: usize) -> bool {
        TYPES.into_iter().zip(self.uses).filter(|&(_, uses)| uses).any(|((ty, error), _)| {
            let size = ty.bytes() as usize;
            let [x, y] = [expected, found].map(|bytes| number(ty, bits(&bytes[at - at % size..][..size])));
            x.is_nan() && y.is_nan()
                || x == y && self.ignores_sign_of_zero
                || self.is_approximate && (x - y).abs() <= error * x.abs().min(y.abs()).max(1.0)
        })
    }
}

/// The number with these bytes, lowest first.
pub fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte))
}

fn number(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).into(),
        Type::BF16 => bf16::from_bits(bits as u16).into(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}
