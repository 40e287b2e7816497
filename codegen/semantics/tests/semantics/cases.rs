//! Operations and operands to try.

use std::process::Command;

use wavelift_ir::{Op, Traits, Type, TypeClass};
use wavelift_isa::FloatMode;
use wavelift_semantics::generic::{Lane, Operation};
use wavelift_semantics::{Concrete, Format, Scalar, Word};

pub const KEEP: FloatMode = FloatMode { ieee: true, dx10_clamp: true, denormals32: true, denormals16_64: true };
pub const FLUSH: FloatMode = FloatMode { denormals32: false, denormals16_64: false, ..KEEP };
pub const GRAPHICS: FloatMode = FloatMode { ieee: false, ..FLUSH };

/// A seeded source of operands, most of them at the edges of their types.
pub struct Operands(pub u64);

impl Operands {
    /// SplitMix64.
    pub fn random(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.random() as usize % items.len()]
    }

    /// The bits of a scalar.
    pub fn of(&mut self, ty: Type) -> u128 {
        let (width, random) = (ty.bits(), u128::from(self.random()) << 64 | u128::from(self.random()));
        let ones = u128::MAX >> (128 - width);
        let Some(format) = Format::of(ty) else {
            let (sign, small) = (1 << (width - 1), random % u128::from(width + 2));
            let edges = [0, 1, 2, ones, ones - 1, sign, sign - 1, sign + 1, small, small, small.wrapping_neg()];
            let typical = self.pick(&[random, random >> (128 - width) >> small.min(127), 1 << small.min(127)]);
            let edge = self.pick(&edges);
            return self.pick(&[edge, typical]) & ones;
        };
        let (fraction_width, bias) = (format.fraction_width(), format.bias() as u64);
        let (top, unit) = (2 * bias + 1, 1 << fraction_width);
        let (near_one, any) = ((bias - 3 + self.random() % 70).min(top), self.random() % top);
        let exponent = self.pick(&[0, 0, 1, 2, bias - 1, bias, bias + 1, top - 1, top, near_one, near_one, any, any]);
        let fraction = self.pick(&[0, 0, 1, unit / 2, unit / 2 + 1, unit - 1, random as u64, random as u64]) % unit;
        (self.random() & format.sign_mask() | exponent << fraction_width | fraction).into()
    }

    /// Some of the fields of `op` that `names` lists, set to 1.
    pub fn flags(&mut self, op: Op, names: &[&str]) -> u64 {
        let fields = op.fields().iter().filter(|field| names.contains(&field.name));
        fields.map(|field| field.of(u64::from(self.random().is_multiple_of(3)))).sum()
    }
}

/// Each lanewise operation, with its result and operand types, over scalars of many widths.
pub fn signatures() -> Vec<(Op, Type, Vec<Type>)> {
    let integers = [1, 8, 16, 24, 32, 64, 128].map(Type::int);
    let floats = [Type::F16, Type::BF16, Type::F32, Type::F64];
    let types = |class: Option<&TypeClass>| match class {
        None => &[Type::VOID][..],
        Some(TypeClass::Float | TypeClass::Float2) => &floats,
        Some(TypeClass::Bool) => &[Type::I1],
        Some(_) => &integers,
    };
    let mut signatures = Vec::new();
    for (op, info) in Op::all().filter(|op| op.is(Traits::LANEWISE)).filter_map(|op| Some((op, op.generic()?))) {
        let is_second = |class: &&TypeClass| matches!(class, TypeClass::Int2 | TypeClass::Float2 | TypeClass::Any2);
        for &ty in types(Some(&info.result)) {
            for &second in types(info.operands.iter().find(is_second)) {
                let is_valid = match op {
                    Op::TRUNC | Op::FPTRUNC => ty.bits() < second.bits(),
                    Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::FPEXT => ty.bits() > second.bits(),
                    Op::BSWAP => ty.bits().is_multiple_of(16),
                    Op::UMULHI | Op::SMULHI => ty.bits() <= 64,
                    Op::FLDEXP => second == Type::I32,
                    Op::FEXPONENT => ty == Type::I32,
                    _ => true,
                };
                let operand = |class: &TypeClass| match class {
                    TypeClass::Same => ty,
                    TypeClass::Cond => Type::I1,
                    _ => second,
                };
                signatures.extend(is_valid.then(|| (op, ty, info.operands.iter().map(operand).collect())));
            }
        }
    }
    signatures
}

/// The result of an operation on scalars that are not poison, or nothing if it is poison.
pub fn evaluate(operation: Operation, operands: &[(Type, u128)]) -> Option<u128> {
    let lanes: Vec<_> = operands.iter().map(|&(ty, bits)| [Lane::defined(Scalar::splat(ty.bits(), bits))]).collect();
    let operands: Vec<_> = operands.iter().zip(&lanes).map(|(operand, lanes)| (operand.0, &lanes[..])).collect();
    let mut results = Vec::new();
    let done = operation.evaluate(&Concrete::default(), &operands, |lane| results.push(lane));
    assert_eq!((done, results.len()), (Some(()), 1), "{operation:?}");
    assert_eq!(results[0].bits.width(), operation.ty.bits(), "{operation:?}");
    results[0].poison.is_known_zero().then(|| results[0].bits.value())
}

/// What a command prints when it is given a file that holds `input`.
pub fn run_tool(command: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let (program, options) = command.split_once(' ').unwrap();
    let output = Command::new(program).args(options.split(' ')).arg(file.path()).output().expect(program);
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{program} fails: {stderr}{stdout:.2000}");
    output.stdout
}

/// [`run_tool`], for a command that prints text.
pub fn ask_tool(command: &str, input: &str) -> String {
    String::from_utf8(run_tool(command, input)).unwrap()
}
