//! Whatever a caller does with the builder ends in a code object or in an error.

use wavelift::Emit;
use wavelift::ir::{Access, AddressSpace, Axis, Builder, Module, Op, Order, Scope, Type, Update, Value, Variable};

use crate::{GLOBAL, compiler};

#[test]
fn each_mistake_is_named_with_its_line() {
    type Misuse = fn(&mut Builder, Value, Value);
    let cases: [(Misuse, &str); 17] = [
        (|b, _, _| _ = b.ctpop(Builder::new(&mut Module::default(), "k").u32(1)), "a value is another kernel's"),
        (|b, _, _| b.break_loop(), "not in the body of a loop"),
        (|b, _, x| _ = b.load(Type::I32, x), "must be a pointer"),
        (|b, p, _| _ = b.load_element(p, Type::I32, p), "an index must be one integer"),
        (|b, p, _| _ = b.load(Type::int(4096 + 32), p), "limit"),
        (|b, p, _| _ = b.load(Type::F32.with_element_bits(8), p), "no value has this type"),
        (|b, p, _| _ = b.load_with(Type::I32, p, Access::aligned(3)), "a power of two"),
        (|b, p, _| _ = b.load_with(Type::I32, p, Access::atomic(Order::Release, Scope::Wave)), "this ordering"),
        (|b, p, x| _ = b.atomic(Update::FAdd, x, p, Order::Relaxed, Scope::Device), "wrong types"),
        (|b, _, x| _ = b.extract(x, 1), "no such lane"),
        (|b, p, _| _ = b.bitcast(Type::I32, p), "keeps the size"),
        (|b, _, _| _ = b.lds_array("huge", Type::I64, u32::MAX), "limit"),
        (|b, _, x| _ = b.matrix_product(Op::V_MFMA_F32_16X16X4_F32, x, x, x), "types that the instruction names"),
        (
            |b, _, x| {
                let table = b.argument("table", Type::pointer(AddressSpace::CONSTANT));
                b.store(x, table);
            },
            "constant address space",
        ),
        (
            |b, _, x| {
                let (holds, mut inner) = (b.eq(x, x), None);
                b.if_then(holds, |b| inner = Some(b.variable(x)));
                b.get(inner.unwrap());
            },
            "outside the branch or the loop",
        ),
        (
            |b, _, x| {
                let (variable, mut inner) = (b.variable(x), x);
                b.for_range(x, x, x, |b, _| inner = b.get(variable));
                b.ctpop(inner);
            },
            "outside the branch or the loop",
        ),
        (
            |b, _, x| {
                let variable = b.variable(x);
                b.for_range(x, x, x, |b, index| _ = [b.break_loop(), b.set(variable, index)]);
            },
            "already ended",
        ),
    ];
    for (misuse, cause) in cases {
        let mut module = Module::default();
        let mut b = Builder::new(&mut module, "k");
        let (pointer, integer) = (b.argument("p", GLOBAL), b.argument("x", Type::I32));
        misuse(&mut b, pointer, integer);
        let error = b.finish().unwrap_err().message;
        assert!(error.starts_with(file!()) && error.contains(cause), "`{error}` lacks `{cause}`");
        assert!(compiler("gfx942").compile_module(module, Emit::CodeObject).unwrap().kernels().next().is_none());
    }
}

/// A caller that does anything at all.
struct Monkey {
    state: u64,
    values: Vec<Value>,
    variables: Vec<Variable>,
}

impl Monkey {
    fn below(&mut self, count: usize) -> usize {
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % count
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn act(&mut self, b: &mut Builder, depth: u32) {
        let ([x, y, z], variable) =
            ([(); 3].map(|()| self.pick(&self.values.clone())), self.pick(&self.variables.clone()));
        let odd =
            [Type::VOID, Type::MASK, Type::int(0), Type::int(77), Type::I1.with_lanes(3), Type::F64.with_lanes(4095)];
        let (odd, count) = (self.pick(&odd), self.pick(&[0, 1, 2, 4, 33, u32::MAX]));
        let ty = self.pick(&[b.type_of(x), b.type_of(x), b.type_of(y), odd]);
        let order = self.pick(&[Order::Relaxed, Order::Acquire, Order::Release, Order::SeqCst]);
        let update =
            self.pick(&[Update::Exchange, Update::Add, Update::Nand, Update::UMin, Update::FAdd, Update::FMax]);
        let (op, condition) = (Op::from_index(self.below(Op::EITHER.index() + 20)), self.values[0]);
        let made = match self.below(if depth < 2 { 24 } else { 21 }) {
            0..=3 => b.op(op, ty, &[x, y, z][..self.below(4)], self.pick(&[0, 0, 1, 3, u64::MAX])),
            4 => b.load_with(ty, x, self.pick(&[Access::aligned(count), Access::atomic(order, Scope::Device)])),
            5 => b.load_element(x, ty, y),
            6 => b.atomic(update, x, y, order, Scope::System),
            7 => b.compare_exchange(x, x, y, order, Scope::Workgroup),
            8 => b.lds_array("array", ty, count),
            9 => b.private_array(ty, count),
            10 => b.shuffle(x, y),
            11 => b.wave_reduce(update, x),
            12 => b.zero(ty),
            13 => b.float(ty, 0.5),
            14 => b.splat(x, count),
            15 => b.insert(x, count, y),
            16 => b.not(x),
            17 => b.get(variable),
            18 => return b.set(variable, x),
            19 => return b.store(x, y),
            20 => return self.pick(&[Builder::break_loop, Builder::continue_loop, Builder::ret])(b),
            21 => return b.if_then(condition, |b| self.act(b, depth + 1)),
            22 => return b.for_range(x, x, x, |b, _| self.act(b, depth + 1)),
            _ => return b.while_loop(|_| condition, |b| self.act(b, depth + 1)),
        };
        self.values.push(made);
        if b.type_of(made) != Type::VOID && self.below(4) > 0 {
            b.store(made, self.values[1]);
        }
    }
}

#[test]
fn no_use_panics() {
    let (mut compilers, mut compiled) = (["gfx942", "gfx1200"].map(compiler), 0);
    let spaces = [0, 3, 4, 5, 7].map(|space| Type::pointer(AddressSpace(space)));
    let types = [Type::I1, GLOBAL, Type::I32, Type::I8, Type::I64, Type::F32, Type::F16.with_lanes(2)];
    for seed in 0..4000 {
        let mut module = Module::default();
        let mut b = Builder::new(&mut module, "k");
        let mut values: Vec<_> = types.iter().chain(&spaces).map(|ty| b.argument("", *ty)).collect();
        values.push(b.workitem_id(Axis::X));
        let mut monkey = Monkey { state: seed, variables: vec![b.variable(values[2])], values };
        (0..1 + seed % 3).for_each(|_| monkey.act(&mut b, 0));
        let text = b.finish().map(|()| module.to_string());
        match (text, compilers[seed as usize % 2].compile_module(module, Emit::CodeObject)) {
            (Ok(_), Ok(_)) => compiled += 1,
            (Ok(text), Err(error)) => assert!(!error.message.contains("internal"), "{seed}: {error}\n{text}"),
            (Err(_), rest) => assert!(rest.is_ok(), "{seed}: a faulty kernel has harmed its module"),
        }
    }
    assert!(compiled > 300, "only {compiled} kernels reach the compiler");
}

#[test]
fn a_rule_that_recurs_for_ever_meets_its_limit_on_a_small_stack() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %x) {
          %y = mul i32 %x, %x
          store i32 %y, ptr addrspace(1) %p
          ret void
        }";
    let start = "(term again (Value) Value partial) (term ever (Value) Value) (rule once (ever x) x)";
    for endless in [
        "(rule base (again x) (if-let y (again x)) y) (rule top (simplify (imul i32 x _)) (if-let y (again x)) y)",
        "(rule round (ever x) (prefer) (freeze i32 (ever x))) (rule top (simplify (imul i32 x _)) (ever x))",
        "(rule top (legalize (imul i32 x y)) (imul i32 (imul i32 x (freeze i32 y)) (imul i32 (freeze i32 x) y)))",
    ] {
        let rules = wavelift::Rules::load([("endless.isle", &*format!("{start} {endless}"))]).unwrap();
        let options = wavelift::Options { rules: Some(rules), ..wavelift::Options::new("gfx942".parse().unwrap()) };
        let compile = move || wavelift::Compiler::new(options).compile(text, wavelift::Emit::Object).map(drop);
        let error =
            std::thread::Builder::new().stack_size(3 << 19).spawn(compile).unwrap().join().unwrap().expect_err(endless);
        assert!(error.message.contains("limit"), "{error}");
    }
}
