//! The builder makes SSA of variables, and turns misuse into an error that names the caller.

use wavelift_ir::{AddressSpace, Block, Builder, Module, Type, Value};

fn build(body: impl FnOnce(&mut Builder)) -> Result<String, String> {
    let mut module = Module::default();
    let mut b = Builder::new(&mut module, "k");
    body(&mut b);
    b.finish().map(|()| module.to_string()).map_err(|error| error.message)
}

#[test]
fn a_variable_that_one_arm_sets_becomes_a_parameter() {
    let text = build(|b| {
        let (flag, out) = (b.argument("flag", Type::I1), b.argument("out", Type::pointer(AddressSpace::GLOBAL)));
        let (one, two) = (b.i32(1), b.i32(2));
        let variable = b.variable(one);
        b.if_then(flag, |b| b.set(variable, two));
        let value = b.get(variable);
        b.store(value, out);
    });
    let text = text.unwrap();
    for line in
        ["argument \"out\" p1 :offset 8", "-> block3(i32 2)", "-> block3(i32 1)", "block3(%2: i32):", "store %2, %1"]
    {
        assert!(text.contains(line), "no `{line}` in\n{text}");
    }
}

#[test]
fn the_first_mistake_is_named_with_its_line() {
    let mut line = 0;
    let error = build(|b| {
        let (integer, float) = (b.i32(1), b.f32(1.0));
        line = line!() + 1;
        let sum = b.iadd(integer, float);
        b.fneg(integer);
        b.store(sum, sum);
    });
    let error = error.unwrap_err();
    assert!(error.starts_with(&format!("{}:{line}:", file!())) && error.contains("`iadd`"), "{error}");
}

#[test]
fn misuse_is_an_error_and_never_a_panic() {
    type Misuse = fn(&mut Builder);
    let cases: [(Misuse, &str); 7] = [
        (|b| _ = b.ctpop(Value::from_u32(99)), "another kernel's"),
        (|b| b.switch_to(Block::from_u32(99)), "another kernel's"),
        (|b| b.jump(Block::ENTRY), "entry block"),
        (|b| _ = b.block(), "block1 does not end"),
        (|b| _ = [b.ret(), b.synchronize()], "already ended"),
        (
            |b| {
                let (integer, float) = (b.i32(1), b.f32(1.0));
                let variable = b.variable(integer);
                b.set(variable, float);
            },
            "another type",
        ),
        (
            |b| {
                let (flag, mut inner) = (b.argument("flag", Type::I1), b.i32(1));
                b.if_then(flag, |b| inner = b.ctpop(inner));
                b.ctpop(inner);
            },
            "does not dominate",
        ),
    ];
    for (misuse, message) in cases {
        let error = build(misuse).unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
