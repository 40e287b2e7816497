//! The state of a program being written, its steps, and the operands and results that all of them share.

use std::fmt::{Arguments, Write};

use super::control::Scope;
use super::memory::{AREA_BYTES, Area};
use super::types::{BF16, F16, F32, I32, I64, Type};
use super::{Machine, Program};
use crate::Random;

/// Writes an instruction, and gives the name of its result.
macro_rules! define {
    ($writer:expr, $($text:tt)*) => { $writer.define(format_args!($($text)*)) };
}

/// Writes an instruction that has no result.
macro_rules! perform {
    ($writer:expr, $($text:tt)*) => { $writer.perform(format_args!($($text)*)) };
}
pub(super) use {define, perform};

/// What every function takes first.
pub const PARAMETERS: &str = "ptr addrspace(1) %out, ptr addrspace(1) %in, i32 %a, i64 %b";

type Step = fn(&mut Writer);

/// Each kind of step, and how common it is.
const STEPS: [(Step, usize); 19] = [
    (Writer::compute, 14),
    (Writer::assign, 5),
    (Writer::open_branch, 2),
    (Writer::open_loop, 2),
    (Writer::open_call, 1),
    (Writer::next_part, 7),
    (Writer::jump, 2),
    (Writer::accesses, 4),
    (Writer::atomic, 1),
    (Writer::copy, 1),
    (Writer::exchange, 1),
    (Writer::across_lanes, 2),
    (Writer::product, 1),
    (Writer::lane_by_lane, 3),
    (Writer::dot_product, 1),
    (Writer::sweep, 1),
    (Writer::recipe, 4),
    (Writer::buffer_access, 2),
    (Writer::recur, 1),
];

/// Grids, and the sizes of their workgroups.
const SHAPES: [([u32; 3], [u32; 3]); 10] = [
    ([1; 3], [64, 1, 1]),
    ([1; 3], [64, 1, 1]),
    ([1; 3], [64, 1, 1]),
    ([1; 3], [128, 1, 1]),
    ([1; 3], [70, 1, 1]),
    ([1; 3], [10, 7, 1]),
    ([1; 3], [4, 8, 4]),
    ([2, 1, 1], [64, 1, 1]),
    ([1, 2, 1], [32, 2, 1]),
    ([1, 2, 2], [5, 1, 7]),
];

#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub name: String,
    /// Whether it is the same in all work-items, wherever they are all active.
    pub uniform: bool,
    /// What operands choose it by. It does not depend on other steps.
    key: u64,
    /// Whether it must still be stored as a result when it goes out of reach.
    pending: bool,
}

/// What a variable is assigned.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Holds {
    /// Uniform values, by all work-items together.
    Uniform,
    /// Uniform values, by some work-items.
    Patchy,
    Anything,
}

/// A function that is being written.
#[derive(Default)]
pub struct Body {
    pub prologue: String,
    pub text: String,
    /// The values that dominate the current point.
    pub values: Vec<Value>,
    /// What the current step has computed in the current block, and whether that is uniform.
    pub recent: Vec<(Type, String, bool)>,
    /// Stack slots, which the compiler turns into phis, so that jumps need not know of them.
    pub variables: Vec<(Type, String)>,
    pub scopes: Vec<Scope>,
    pub areas: Vec<Area>,
    /// Whether some work-items may not have come here, whatever the scopes are.
    pub is_partial: bool,
    /// What it returns, unless it is the kernel.
    pub returns: Option<Type>,
    /// Whether it may call itself as often as `%depth` says, and has not yet.
    pub may_recur: bool,
    /// Whether it is a function that has a `%depth`.
    pub has_depth: bool,
}

pub struct Writer {
    pub machine: Machine,
    /// The choices of the current step.
    pub random: Random,
    /// Whether the current step may use only uniform values.
    pub uniform: bool,
    pub body: Body,
    /// The functions that wait for this one, each with its call and the callee's first line.
    pub callers: Vec<(Body, String, String)>,
    pub functions: String,
    grid: [u32; 3],
    block: [u32; 3],
    /// The size of a workgroup.
    pub workitems: usize,
    /// Whether it must also be valid as a shader.
    pub is_shader: bool,
    pub flushes_f32: bool,
    pub has_many_operands: bool,
    /// The types that this program favours.
    palette: [Type; 3],
    /// Whether values stay live to the end of their scope.
    hoards: bool,
    results: Vec<(usize, Type)>,
    record_bytes: usize,
    names: usize,
}

/// Writes the program that `style` and `steps` stand for.
pub fn write(machine: Machine, style: u64, steps: &[u64]) -> Program {
    let mut random = Random::new(style);
    // Leaving kinds of steps out makes the others meet more often.
    let enabled = STEPS.iter().filter(|(_, weight)| *weight > 4 || !random.one_in(3));
    let kinds: Vec<_> = enabled.flat_map(|&(step, weight)| std::iter::repeat_n(step, weight)).collect();
    let scalars = (random.bits() as u32 >> random.pick(&[0, 0, 16, 28]), random.bits() >> random.pick(&[0, 0, 32, 50]));
    let (ieee, clamps_nan) = (!random.one_in(4), !random.one_in(4));
    let is_shader = random.one_in(10);
    let (grid, block) = if is_shader { ([1; 3], [machine.wave_size as u32, 1, 1]) } else { random.pick(&SHAPES) };
    let mut writer = Writer {
        machine,
        grid,
        block,
        workitems: block.iter().product::<u32>() as usize,
        is_shader,
        flushes_f32: random.one_in(6),
        palette: [(); 3].map(|()| Type::random(&mut random)),
        hoards: random.one_in(2),
        random,
        uniform: false,
        has_many_operands: false,
        body: Body::default(),
        callers: Vec::new(),
        functions: String::new(),
        results: Vec::new(),
        record_bytes: AREA_BYTES,
        names: 0,
    };
    writer.start_function();
    for &step in steps {
        writer.random = Random::new(step);
        writer.body.recent.clear();
        writer.uniform = writer.random.one_in(3);
        writer.random.pick(&kinds)(&mut writer);
    }
    writer.random = Random::new(!style);
    while !writer.body.scopes.is_empty() || !writer.callers.is_empty() {
        writer.next_part();
    }
    let kernel = writer.finish_function();
    let Writer { workitems, record_bytes, results, functions, flushes_f32, has_many_operands, .. } = writer;
    let denormals = if flushes_f32 { "preserve-sign" } else { "ieee" };
    let module = |triple, convention, parameters: String| {
        format!(
            "target triple = \"{triple}\"\n%record = type [{record_bytes} x i8]\n\
             @lds = internal addrspace(3) global [{workitems} x [{AREA_BYTES} x i8]] poison, align 16\n\
             @rows = internal addrspace(3) global [128 x i32] poison, align 16\n\n{functions}\
             define {convention} void @random({parameters}) #0 {{\n{kernel}}}\n\n\
             attributes #0 = {{ convergent \"amdgpu-flat-work-group-size\"=\"1,128\" \
             \"denormal-fp-math-f32\"=\"{denormals},{denormals}\" \"amdgpu-ieee\"=\"{ieee}\" \"amdgpu-dx10-clamp\"=\"{clamps_nan}\" }}\n"
        )
    };
    let parameters = PARAMETERS.replace("%in", "noalias readonly align 16 %in");
    let shader = is_shader.then(|| module("amdgcn-mesa-mesa3d", "amdgpu_cs", parameters.replace('%', "inreg %")));
    let text = module("amdgcn-amd-amdhsa", "amdgpu_kernel", parameters);
    Program { text, shader, grid, block, record_bytes, scalars, has_many_operands, results }
}

impl Writer {
    /// Defines `%id` within the workgroup, `%item` within the grid, and the address `%own` of the work-item's record.
    pub fn start_function(&mut self) {
        self.body.text += "entry:\n";
        let (id, group) = if self.is_shader {
            let low = define!(self, "call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)");
            (define!(self, "call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 {low})"), "0".into())
        } else {
            (self.position("workitem", self.block), self.position("workgroup", self.grid))
        };
        let workitems = self.workitems;
        perform!(self, "%id = add i32 {id}, 0\n  %first = mul i32 {group}, {workitems}\n  %item = add i32 %first, %id");
        perform!(self, "%own = getelementptr %record, ptr addrspace(1) %out, i32 %item");
        self.body.prologue = std::mem::take(&mut self.body.text);
        for (ty, name, uniform) in [(I32, "%a", true), (I64, "%b", true), (I32, "%item", false)] {
            self.offer(ty, name.into(), uniform);
        }
    }

    /// The number of a work-item or a workgroup, with x changing fastest.
    fn position(&mut self, kind: &str, sizes: [u32; 3]) -> String {
        let axes = ["x", "y", "z"].into_iter().zip(sizes).filter(|&(_, size)| size > 1);
        axes.rfold("0".into(), |outer, (axis, size)| {
            let own = define!(self, "call i32 @llvm.amdgcn.{kind}.id.{axis}()");
            let start = define!(self, "mul i32 {outer}, {size}");
            define!(self, "add i32 {start}, {own}")
        })
    }

    /// The work-items of the whole grid.
    pub fn items(&self) -> usize {
        self.workitems * self.grid.iter().product::<u32>() as usize
    }

    /// Stores all that the function has computed, and gives its blocks.
    pub fn finish_function(&mut self) -> String {
        for (ty, slot) in self.body.variables.clone() {
            let value = define!(self, "load {ty}, ptr addrspace(5) {slot}");
            self.store_result(ty, &value);
        }
        self.save_areas();
        self.store_pending(0);
        self.leave();
        format!("{}{}", self.body.prologue, self.body.text)
    }

    fn compute(&mut self) {
        let (ty, depth) = (self.any_type(), 1 + self.random.below(3));
        let value = self.expression(ty, depth);
        self.keep(ty, value, self.uniform);
    }

    fn assign(&mut self) {
        let (ty, depth) = (self.portable_type(), self.random.below(3));
        let holds = match self.uniform {
            true if self.is_converged() => Holds::Uniform,
            true => Holds::Patchy,
            false => Holds::Anything,
        };
        let (slot, mut value) = (self.variable(ty, holds), self.expression(ty, depth));
        if self.random.one_in(2) {
            let old = define!(self, "load {ty}, ptr addrspace(5) {slot}");
            let op = if ty.is_int() { self.random.pick(&["add", "xor", "sub"]) } else { "fadd" };
            value = define!(self, "{op} {ty} {old}, {value}");
        }
        perform!(self, "store {ty} {value}, ptr addrspace(5) {slot}");
    }

    fn variable(&mut self, ty: Type, holds: Holds) -> String {
        let slot = format!("%{holds:?}.{}.{}", ty.suffix(), self.random.below(2));
        let first = ty.constant(&mut self.random);
        if !self.body.variables.iter().any(|(_, other)| *other == slot) {
            self.body.prologue +=
                &format!("  {slot} = alloca {ty}, addrspace(5)\n  store {ty} {first}, ptr addrspace(5) {slot}\n");
            self.body.variables.push((ty, slot.clone()));
        }
        slot
    }

    pub fn any_type(&mut self) -> Type {
        let ty = if self.random.one_in(4) { Type::random(&mut self.random) } else { self.random.pick(&self.palette) };
        self.within_mode(ty)
    }

    /// Whether the mode of f32 applies to bf16 is left open, so a program that flushes has none.
    pub fn within_mode(&self, ty: Type) -> Type {
        if self.flushes_f32 && ty.element() == BF16 { F16.times(ty.lanes) } else { ty }
    }

    pub fn portable_type(&mut self) -> Type {
        let ty = self.any_type();
        if ty.is_portable() { ty } else { ty.element() }
    }

    /// A constant, a variable, an input or an earlier value.
    pub fn operand(&mut self, ty: Type) -> String {
        let (choice, salt) = (self.random.below(12), self.random.bits() | 1);
        let mut fitting = self.body.values.iter().filter(|value| value.ty == ty && (value.uniform || !self.uniform));
        // Removing a step while shrinking changes only the operands that were its values.
        let earlier = match choice {
            0..4 => fitting.next_back(),
            _ => fitting.max_by_key(|value| value.key.wrapping_mul(salt)),
        };
        match (choice, earlier) {
            (0..8, Some(value)) => value.name.clone(),
            (8, _) => ty.constant(&mut self.random),
            (9 | 10, _) if ty.is_portable() => {
                let any = self.random.pick(&[Holds::Uniform, Holds::Patchy, Holds::Anything, Holds::Anything]);
                let slot = self.variable(ty, if self.uniform { Holds::Uniform } else { any });
                define!(self, "load {ty}, ptr addrspace(5) {slot}")
            }
            _ => self.input(ty),
        }
    }

    /// Makes a value an operand of later steps.
    pub fn offer(&mut self, ty: Type, name: String, uniform: bool) {
        self.body.values.push(Value { ty, name, uniform, key: self.random.bits(), pending: false });
    }

    /// Makes a value an operand of later steps, and a result.
    pub fn keep(&mut self, ty: Type, name: String, uniform: bool) {
        let pending = self.hoards || self.random.one_in(4);
        if !pending {
            self.store_result(ty, &name);
        }
        self.body.values.push(Value { ty, name, uniform, key: self.random.bits(), pending });
    }

    /// Stores the values from this one on, which are about to go out of reach.
    pub fn store_pending(&mut self, first: usize) {
        for value in self.body.values[first..].to_vec().iter().filter(|value| value.pending) {
            self.store_result(value.ty, &value.name);
        }
    }

    pub fn store_result(&mut self, ty: Type, value: &str) {
        let (stored, value) = (ty.stored(), self.resize(ty, value, ty.stored(), "zext"));
        let offset = self.record_bytes;
        self.record_bytes += stored.bytes().next_multiple_of(16);
        self.results.push((offset, stored));
        perform!(self, "%result.{offset} = getelementptr i8, ptr addrspace(1) %own, i32 {offset}");
        perform!(self, "store {stored} {value}, ptr addrspace(1) %result.{offset}, align 16");
    }

    /// A value whose bits may be looked at: the sign and payload of a NaN are open, so it becomes 0.
    pub fn without_nan(&mut self, ty: Type, x: &str) -> String {
        if ty.is_int() {
            return x.into();
        }
        let is_nan = define!(self, "fcmp uno {ty} {x}, {x}");
        define!(self, "select {} {is_nan}, {ty} zeroinitializer, {ty} {x}", ty.truth())
    }

    /// Makes arbitrary bits fit to compute with. Whether an operation quiets a NaN or flushes a denormal is open.
    pub fn tamed(&mut self, ty: Type, x: String, may_signal: bool) -> String {
        const SIGNALLING: u32 = 0x1;
        const DENORMAL: u32 = 0x90;
        let flushes = self.flushes_f32 && ty.element() == F32;
        let classes = if may_signal { SIGNALLING } else { 0 } | if flushes { DENORMAL } else { 0 };
        if ty.is_int() || classes == 0 {
            return x;
        }
        let truth = ty.truth();
        let is_open = define!(self, "call {truth} @llvm.is.fpclass.{}({ty} {x}, i32 {classes})", ty.suffix());
        define!(self, "select {truth} {is_open}, {ty} {}, {ty} {x}", ty.splat("1.0"))
    }

    pub fn name(&mut self) -> String {
        self.names += 1;
        format!("%v{}", self.names)
    }

    pub fn define(&mut self, instruction: Arguments) -> String {
        let name = self.name();
        perform!(self, "{name} = {instruction}");
        name
    }

    pub fn perform(&mut self, instruction: Arguments) {
        let _ = writeln!(self.body.text, "  {instruction}");
    }
}
