//! What is inlined, what stays a call, and which functions are left.

use std::fmt::Write;

use wavelift::emulator::{Arg, CodeObject, Launch};
use wavelift::{Compiled, Compiler, Emit, OptLevel, Options, Target};

fn compile(text: &str, level: OptLevel, emit: Emit) -> Compiled {
    let options = Options { level, verify: true, ..Options::new(Target::parse("gfx942").unwrap()) };
    Compiler::new(options).compile(text, emit).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// A kernel that stores the `%r` of `body`.
fn kernel(body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %out) {{\n{body}\nstore i32 %r, ptr addrspace(1) %out\nret void\n}}\n"
    )
}

/// The result, how many calls are left, and the names of the functions.
fn outcome(text: &str, level: OptLevel) -> (u32, usize, Vec<String>) {
    let code = compile(text, level, Emit::CodeObject);
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::zeros(4));
    let result = CodeObject::load(&code.bytes).unwrap().run(&launch).unwrap().buffer::<u32>(0).unwrap()[0];
    let listing = String::from_utf8(compile(text, level, Emit::Assembly).bytes).unwrap();
    let names = code.module.functions.into_iter().filter(|f| f.attributes.is_callable).map(|f| f.name);
    (result, listing.matches("s_swappc_b64").count(), names.collect())
}

#[test]
fn linkage_attributes_and_bodies_decide_what_is_inlined() {
    let long = "store volatile i32 0, ptr addrspace(3) null\n".repeat(70).replace("null", "@lds");
    let cases = [
        // Linkage, attributes, more of the body, attributes of the first of two calls; calls left, and whether `f` is.
        ("internal", "", "", "", 0, false),
        ("internal", "", &long, "", 2, true),
        ("internal", "alwaysinline", &long, "", 0, false),
        ("hidden", "", "", "", 0, true),
        ("hidden", "", &long, "", 2, true),
        ("weak_odr hidden", "", "", "", 2, true),
        ("hidden", "alwaysinline", &long, "", 0, true),
        ("weak_odr hidden", "alwaysinline", "", "", 0, true),
        ("weak hidden", "alwaysinline", "", "", 2, true),
        ("internal", "noinline", "", "", 2, true),
        ("internal", "", "", "noinline", 1, true),
        ("internal", "", "", "#1", 1, true),
        ("internal", "\"denormal-fp-math\"=\"preserve-sign\"", "", "", 2, true),
        ("internal", "\"denormal-fp-math\"=\"dynamic\"", "", "", 0, false),
        ("internal", "", "%slot = alloca i32, i32 %x, addrspace(5)", "", 2, true),
        ("internal", "", "%slot = alloca [1500 x i8], addrspace(5)", "", 1, true),
        ("internal", "", "%back = call ptr @llvm.returnaddress(i32 0)", "", 2, true),
        ("internal", "", "call void asm sideeffect \"s_nop 0\", \"\"()", "", 2, true),
    ];
    for (linkage, attributes, more, on_call, calls, is_left) in cases {
        let text = format!(
            "@lds = addrspace(3) global i32 poison\nattributes #1 = {{ nounwind noinline }}\n\
             define {linkage} i32 @f(i32 %x) {attributes} {{\n{more}\n%y = mul i32 %x, 3\nret i32 %y\n}}\n"
        ) + &kernel(&format!("%a = call i32 @f(i32 5) {on_call}\n%r = call i32 @f(i32 %a)"));
        let (result, left, names) = outcome(&text, OptLevel::O1);
        assert_eq!((result, left, !names.is_empty()), (45, calls, is_left), "{text}");
        assert_eq!(outcome(&text, OptLevel::O0).1, 2);
    }
}

#[test]
fn a_function_stays_while_something_names_it() {
    let function =
        |name, step| format!("define internal i32 @{name}(i32 %x) {{\n%y = add i32 %x, {step}\nret i32 %y\n}}\n");
    let text = [("gone", 1), ("listed", 10), ("aliased", 100), ("stored", 1000)]
        .map(|(name, step)| function(name, step))
        .concat()
        + "@table = internal addrspace(1) global ptr @listed\n@other = alias i32 (i32), ptr @aliased\n"
        + &kernel(
            "%slot = alloca ptr, addrspace(5)\n%a = call i32 @gone(i32 0)\n%b = call i32 @listed(i32 %a)\n\
             %c = call i32 @aliased(i32 %b)\n%d = call i32 @stored(i32 %c)\nstore volatile ptr @stored, ptr addrspace(5) %slot\n\
             %p = load volatile ptr, ptr addrspace(5) %slot\n%e = call i32 %p(i32 %d)\n\
             %q = load ptr, ptr addrspace(1) @table\n%r = call i32 %q(i32 %e)",
        );
    assert_eq!(outcome(&text, OptLevel::O1), (2121, 2, ["listed", "aliased", "stored"].map(String::from).into()));
}

#[test]
fn slots_whose_addresses_are_passed_still_become_registers() {
    let text = "define internal ptr @bump(ptr %p, ptr addrspace(5) byval([2 x i32]) %pair, i1 %twice) {\nentry:\n\
        %step = load i32, ptr addrspace(5) %pair\nstore i32 0, ptr addrspace(5) %pair\n%old = load i32, ptr %p\n\
        %new = add i32 %old, %step\nstore i32 %new, ptr %p\nbr i1 %twice, label %never, label %end\n\
        never:\nstore volatile i32 0, ptr %p\nbr label %end\nend:\nret ptr %p\n}\n"
        .to_owned()
        + &kernel(
            "%slot = alloca i32, addrspace(5)\n%pair = alloca [2 x i32], addrspace(5)\nstore i32 7, ptr addrspace(5) %pair\n\
             %p = addrspacecast ptr addrspace(5) %slot to ptr\nstore i32 1, ptr %p\n\
             %q = call ptr @bump(ptr %p, ptr addrspace(5) byval([2 x i32]) %pair, i1 false)\n\
             %s = call ptr @bump(ptr %q, ptr addrspace(5) byval([2 x i32]) %pair, i1 false)\n%r = load i32, ptr %s",
        );
    assert_eq!(outcome(&text, OptLevel::O1), (15, 0, Vec::new()));
    assert_eq!(compile(&text, OptLevel::O1, Emit::CodeObject).module.functions[0].resources.scratch_bytes, 0);
}

#[test]
fn growth_is_bounded_and_recursion_stays() {
    let mut text = "define internal i32 @f0(i32 %x) alwaysinline {\n%y = add i32 %x, 1\nret i32 %y\n}\n".to_owned();
    for level in 1..=40 {
        let below = level - 1;
        let _ =
            writeln!(text, "define internal i32 @f{level}(i32 %x) alwaysinline {{\n%y = call i32 @f{below}(i32 %x)");
        let _ = writeln!(text, "%z = call i32 @f{below}(i32 %y)\nret i32 %z\n}}");
    }
    let deep = compile(&(text.clone() + &kernel("%r = call i32 @f40(i32 0)")), OptLevel::O1, Emit::CodeObject);
    assert!(deep.bytes.len() < 1 << 16);
    assert_eq!(outcome(&(text + &kernel("%r = call i32 @f6(i32 0)")), OptLevel::O1), (64, 0, Vec::new()));

    let text = "define internal i32 @sum(i32 %n) alwaysinline {\nentry:\n%done = icmp eq i32 %n, 0\n\
        br i1 %done, label %end, label %more\nend:\nret i32 0\nmore:\n%m = sub i32 %n, 1\n%s = call i32 @sum(i32 %m)\n\
        %t = add i32 %s, %n\nret i32 %t\n}\n";
    assert_eq!(
        outcome(&(text.to_owned() + &kernel("%r = call i32 @sum(i32 4)")), OptLevel::O1),
        (10, 2, vec!["sum".into()])
    );
}
