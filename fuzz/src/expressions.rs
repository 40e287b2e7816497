//! Random kernels of mixed arithmetic, as LLVM IR text.
//!
//! Rules are checked one by one elsewhere. These kernels reach what lies between them: banks, copies, operand limits,
//! SCC and placement. So values of every type are a mix of constant, uniform and divergent, and pass through branches,
//! loops and memory. No result is poison, or depends on the payload of a NaN or on the sign of a zero from `minnum`.

use std::fmt::{Arguments, Write};

use crate::random::Random;

/// The bytes that each work-item may write.
pub const BYTES_PER_WORKITEM: usize = SLOTS * SLOT_BYTES;
const SLOTS: usize = 24;
const SLOT_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
struct Type {
    name: &'static str,
    /// Its suffix in the name of an intrinsic.
    suffix: &'static str,
    element: &'static str,
    lanes: usize,
    bits: usize,
}

const fn ty(name: &'static str, suffix: &'static str, element: &'static str, lanes: usize, bits: usize) -> Type {
    Type { name, suffix, element, lanes, bits }
}

const I1: Type = ty("i1", "i1", "i1", 1, 1);
const I32: Type = ty("i32", "i32", "i32", 1, 32);
const I64: Type = ty("i64", "i64", "i64", 1, 64);
const TYPES: [Type; 17] = [
    I1,
    I32,
    I32,
    I32,
    I64,
    I64,
    ty("i8", "i8", "i8", 1, 8),
    ty("i16", "i16", "i16", 1, 16),
    ty("half", "f16", "half", 1, 16),
    ty("float", "f32", "float", 1, 32),
    ty("float", "f32", "float", 1, 32),
    ty("double", "f64", "double", 1, 64),
    ty("<4 x i8>", "v4i8", "i8", 4, 8),
    ty("<2 x i16>", "v2i16", "i16", 2, 16),
    ty("<3 x i32>", "v3i32", "i32", 3, 32),
    ty("<3 x half>", "v3f16", "half", 3, 16),
    ty("<2 x float>", "v2f32", "float", 2, 32),
];

impl Type {
    fn is_int(self) -> bool {
        self.element.starts_with('i')
    }

    fn scalar(self) -> Self {
        TYPES.into_iter().find(|other| other.name == self.element).expect("every element is a type")
    }
}

/// A kernel `@random(ptr %out, i32 %a, i64 %b)` of about `steps` operations.
pub fn random_expressions(seed: u64, steps: usize) -> String {
    let values = vec![(I32, "%a".into()), (I64, "%b".into()), (I32, "%id".into())];
    let mut writer =
        Writer { random: Random::new(seed), text: String::new(), values, names: 0, block: "%entry".into() };
    (0..steps).for_each(|_| writer.step(2));
    for (slot, (ty, value)) in writer.values.clone().into_iter().rev().take(SLOTS).enumerate() {
        let value = if ty.is_int() { value } else { writer.without_nan(ty, &value) };
        let at = writer.define(format_args!("getelementptr i8, ptr addrspace(1) %own, i32 {}", slot * SLOT_BYTES));
        writer.line(format_args!("store {} {value}, ptr addrspace(1) {at}", ty.name));
    }
    format!(
        "define amdgpu_kernel void @random(ptr addrspace(1) %out, i32 %a, i64 %b) {{\nentry:\n  \
         %id = call i32 @llvm.amdgcn.workitem.id.x()\n  \
         %own = getelementptr [{BYTES_PER_WORKITEM} x i8], ptr addrspace(1) %out, i32 %id\n{}  ret void\n}}\n",
        writer.text
    )
}

struct Writer {
    random: Random,
    text: String,
    /// The values that dominate the current point.
    values: Vec<(Type, String)>,
    names: usize,
    block: String,
}

impl Writer {
    /// Makes one more value, within at most `depth` more branches and loops.
    fn step(&mut self, depth: usize) {
        let ty = self.pick(&TYPES);
        let value = match self.random.below(24) {
            0 | 1 if depth > 0 => self.branch(ty, depth - 1),
            2 if depth > 0 => self.repeat(ty, depth - 1),
            3 if ty != I1 => self.through_memory(ty),
            4..=6 => {
                let (condition, x, y) = (self.condition(), self.operand(ty), self.operand(ty));
                self.define(format_args!("select i1 {condition}, {0} {x}, {0} {y}", ty.name))
            }
            7..=10 => self.convert(ty),
            _ if ty.is_int() => self.integer(ty),
            _ => self.float(ty),
        };
        self.values.push((ty, value));
    }

    fn integer(&mut self, ty: Type) -> String {
        let (Type { name, suffix, bits, .. }, x, mut y) = (ty, self.operand(ty), self.operand(ty));
        let logic = ["and", "or", "xor"];
        let op = match self.random.below(if ty == I1 { 1 } else { 8 }) {
            0 | 1 => self.pick(&logic),
            2 => {
                y = self.define(format_args!("and {name} {y}, {}", splat(ty, bits - 1)));
                self.pick(&["shl", "lshr", "ashr"])
            }
            3 => {
                let op = self.pick(&["smin", "smax", "umin", "umax"]);
                return self.define(format_args!("call {name} @llvm.{op}.{suffix}({name} {x}, {name} {y})"));
            }
            4 if bits < 64 => {
                let small = self.define(format_args!("lshr {name} {y}, {}", splat(ty, 2)));
                y = self.define(format_args!("add {name} {small}, {}", splat(ty, 1)));
                self.pick(&["udiv", "sdiv", "urem", "srem"])
            }
            _ => self.pick(&["add", "add", "sub", "mul"]),
        };
        self.define(format_args!("{op} {name} {x}, {y}"))
    }

    fn float(&mut self, ty: Type) -> String {
        let (Type { name, suffix, .. }, x, y, z) = (ty, self.operand(ty), self.operand(ty), self.operand(ty));
        match self.pick(&["fadd", "fsub", "fmul", "fdiv", "fneg", "fabs", "floor", "sqrt", "fma", "minnum", "maxnum"]) {
            "fneg" => self.define(format_args!("fneg {name} {x}")),
            "fma" => self.define(format_args!("call {name} @llvm.fma.{suffix}({name} {x}, {name} {y}, {name} {z})")),
            op @ ("fabs" | "floor" | "sqrt") => {
                self.define(format_args!("call {name} @llvm.{op}.{suffix}({name} {x})"))
            }
            op @ ("minnum" | "maxnum") => {
                let either = self.define(format_args!("call {name} @llvm.{op}.{suffix}({name} {x}, {name} {y})"));
                self.define(format_args!("fadd {name} {either}, zeroinitializer"))
            }
            op => self.define(format_args!("{op} {name} {x}, {y}")),
        }
    }

    /// Makes a value of type `to` from one of another type.
    fn convert(&mut self, to: Type) -> String {
        if to.lanes > 1 {
            let (whole, part, lane) = (self.operand(to), self.operand(to.scalar()), self.random.below(to.lanes));
            return self.define(format_args!("insertelement {} {whole}, {} {part}, i32 {lane}", to.name, to.element));
        }
        let index = self.random.below(self.values.len());
        let (mut from, mut x) = self.values[index].clone();
        if from.is_int() && to.is_int() && from.lanes > 1 && from.lanes * from.bits == to.bits {
            return self.define(format_args!("bitcast {} {x} to {}", from.name, to.name));
        }
        if from.lanes > 1 {
            let lane = self.random.below(from.lanes);
            (x, from) = (self.define(format_args!("extractelement {} {x}, i32 {lane}", from.name)), from.scalar());
        }
        let op = match (from.is_int(), to.is_int()) {
            _ if from == to => return x,
            (true, true) if from.bits > to.bits => "trunc",
            (true, true) => self.pick(&["zext", "sext"]),
            (true, false) => self.pick(&["uitofp", "sitofp"]),
            (false, false) if from.bits < to.bits => "fpext",
            (false, false) if from.bits == 2 * to.bits => "fptrunc",
            (false, _) => {
                x = self.compare(from);
                from = I1;
                if to == I1 {
                    "bitcast"
                } else if to.is_int() {
                    "sext"
                } else {
                    "uitofp"
                }
            }
        };
        self.define(format_args!("{op} {} {x} to {}", from.name, to.name))
    }

    /// Stores a value at any offset, and loads a float from there or an integer from nearby.
    fn through_memory(&mut self, ty: Type) -> String {
        let (x, offsets) = (self.operand(ty), [self.random.below(8), self.random.below(8)]);
        let [to, from] =
            offsets.map(|offset| self.define(format_args!("getelementptr i8, ptr addrspace(1) %own, i32 {offset}")));
        let x = if ty.is_int() { x } else { self.without_nan(ty, &x) };
        self.line(format_args!("store {} {x}, ptr addrspace(1) {to}, align 1", ty.name));
        self.define(format_args!("load {}, ptr addrspace(1) {}, align 1", ty.name, if ty.is_int() { from } else { to }))
    }

    fn branch(&mut self, ty: Type, depth: usize) -> String {
        let (condition, [left, right, join]) = (self.condition(), [(); 3].map(|()| self.name()));
        self.line(format_args!("br i1 {condition}, label {left}, label {right}"));
        let [left, right] = [left, right].map(|side| {
            self.begin(&side);
            let value = self.body(ty, depth);
            self.line(format_args!("br label {join}"));
            format!("[ {value}, {} ]", self.block)
        });
        self.begin(&join);
        self.define(format_args!("phi {} {left}, {right}", ty.name))
    }

    /// A loop of up to four rounds, which carries a value.
    fn repeat(&mut self, ty: Type, depth: usize) -> String {
        let (first, rounds, before) = (self.operand(ty), self.operand(I32), self.block.clone());
        let [header, latch, exit, next, count] = [(); 5].map(|()| self.name());
        let last = self.define(format_args!("and i32 {rounds}, 3"));
        self.line(format_args!("br label {header}"));
        self.begin(&header);
        let round = self.define(format_args!("phi i32 [ 0, {before} ], [ {count}, {latch} ]"));
        let carried = self.define(format_args!("phi {} [ {first}, {before} ], [ {next}, {latch} ]", ty.name));
        self.values.extend([(I32, round.clone()), (ty, carried)]);
        self.step(depth);
        let value = self.body(ty, depth);
        self.line(format_args!("br label {latch}"));
        self.begin(&latch);
        self.line(format_args!("{next} = bitcast {0} {value} to {0}\n  {count} = add i32 {round}, 1", ty.name));
        let more = self.define(format_args!("icmp ult i32 {round}, {last}"));
        self.line(format_args!("br i1 {more}, label {header}, label {exit}"));
        self.begin(&exit);
        next
    }

    /// A few steps whose values go out of reach, and one result.
    fn body(&mut self, ty: Type, depth: usize) -> String {
        let reach = self.values.len();
        (0..self.random.below(5)).for_each(|_| self.step(depth));
        let value = if self.random.below(2) == 0 { self.operand(ty) } else { self.convert(ty) };
        self.values.truncate(reach);
        value
    }

    fn condition(&mut self) -> String {
        let ty = self.pick(&TYPES).scalar();
        if ty == I1 { self.operand(I1) } else { self.compare(ty) }
    }

    fn compare(&mut self, ty: Type) -> String {
        let (x, y) = (self.operand(ty), self.operand(ty));
        let op = match ty.is_int() {
            true => self.pick(&["icmp eq", "icmp ne", "icmp ult", "icmp uge", "icmp sgt", "icmp sle"]),
            false => self.pick(&["fcmp oeq", "fcmp une", "fcmp olt", "fcmp uge", "fcmp ogt", "fcmp uno"]),
        };
        self.define(format_args!("{op} {} {x}, {y}", ty.name))
    }

    fn without_nan(&mut self, ty: Type, x: &str) -> String {
        let is_nan = self.define(format_args!("fcmp uno {} {x}, {x}", ty.name));
        let condition = if ty.lanes == 1 { "i1".into() } else { format!("<{} x i1>", ty.lanes) };
        self.define(format_args!("select {condition} {is_nan}, {0} zeroinitializer, {0} {x}", ty.name))
    }

    /// Mostly a recent value, and sometimes a constant.
    fn operand(&mut self, ty: Type) -> String {
        let recent: Vec<_> = self.values.iter().rev().filter(|(other, _)| *other == ty).take(6).collect();
        match recent.get(self.random.below(8)) {
            Some((_, name)) => name.clone(),
            None if self.random.below(2) == 0 => self.convert(ty),
            None if ty.is_int() => {
                let bits = self.pick(&[0, 1, 2, 9, 64, 65, 255, -1, -16, -17, 0x1234_5678, 1 << 31, 0x1_2345_6789_i64]);
                splat(ty, bits << (64 - ty.bits) >> (64 - ty.bits))
            }
            None => splat(ty, self.pick(&["0.0", "1.0", "-2.0", "0.5", "3.25", "-1000.0"])),
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.below(choices.len())]
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    fn define(&mut self, instruction: Arguments) -> String {
        let name = self.name();
        self.line(format_args!("{name} = {instruction}"));
        name
    }

    fn begin(&mut self, block: &str) {
        self.text += &format!("{}:\n", &block[1..]);
        self.block = block.into();
    }

    fn line(&mut self, line: Arguments) {
        let _ = writeln!(self.text, "  {line}");
    }
}

fn splat(ty: Type, value: impl std::fmt::Display) -> String {
    if ty.lanes == 1 { value.to_string() } else { format!("splat ({} {value})", ty.element) }
}
