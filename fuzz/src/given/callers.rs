//! Kernels that call the functions of a module, as LLVM IR text, so that LLVM can compile them too.
//!
//! Each lane loads its own arguments, gets its own part of what a pointer points to, and stores its own result.

use std::fmt::Write;

/// Words of a signature that promise or mean more than a made-up argument can live up to.
const DEMANDING: [&str; 10] =
    ["amdgpu_", "...", "byval", "byref", "sret", "range(", "nofpclass", "dereferenceable", "align ", "@\""];
const GRAPHICS: [&str; 8] = ["ps", "vs", "gs", "hs", "es", "ls", "cs", "gfx"];
/// The words before a result's type that a call repeats.
const REPEATED: [&str; 5] = ["fastcc", "coldcc", "zeroext", "signext", "inreg"];
/// How far apart the arguments of two lanes lie.
const LANE_BYTES: usize = 256;

/// `module` as one for HSA, in which each shader is a function, with a kernel `NAME.caller` for each function whose
/// first line is plain enough.
pub fn added_to(module: &str) -> String {
    let lines = module.lines().map(|line| if line.starts_with("target triple") { "" } else { line });
    let module = lines.fold("target triple = \"amdgcn-amd-amdhsa\"\n".to_owned(), |text, line| text + line + "\n");
    let module = GRAPHICS.iter().fold(module, |text, stage| text.replace(&format!(" amdgpu_{stage} "), " "));
    module.lines().filter_map(caller).fold(module.clone(), |text, kernel| text + &kernel)
}

/// `module` without the function that holds or uses this line, counted from 1, and without its caller.
pub fn without(module: &str, line: usize) -> Option<String> {
    let mut lines: Vec<_> = module.lines().collect();
    let mut inside = line.checked_sub(1)?;
    if lines.get(inside)?.starts_with("declare ") {
        let callee = format!("@{}(", name_in(lines[inside])?);
        inside = lines.iter().position(|line| line.contains(&callee) && line.starts_with(char::is_whitespace))?;
    }
    let start = lines[..=inside].iter().rposition(|line| line.starts_with("define "))?;
    let its_caller = format!("define amdgpu_kernel void @{}.caller(", name_in(lines[start])?);
    for start in lines.iter().position(|line| line.starts_with(&its_caller)).into_iter().chain([start]) {
        let end = start + lines[start..].iter().position(|line| line.starts_with('}'))?;
        if end < inside {
            return None;
        }
        lines.drain(start..=end);
    }
    Some(lines.join("\n"))
}

fn name_in(signature: &str) -> Option<&str> {
    Some(signature.split_once('@')?.1.split_once('(')?.0)
}

fn caller(line: &str) -> Option<String> {
    let line = line.strip_prefix("define ").filter(|line| !DEMANDING.iter().any(|word| line.contains(word)))?;
    let (head, rest) = line.split_once('@')?;
    let (name, rest) = rest.split_once('(')?;
    let (parameters, attributes) = rest.split_at(rest.rfind(')')?);
    let words: Vec<_> = head.split_whitespace().collect();
    let (prefix, result) = words.split_at(words.iter().position(|word| starts_type(word))?);
    let prefix: Vec<_> = prefix.iter().copied().filter(|word| REPEATED.contains(word)).collect();
    let (prefix, result) = (prefix.join(" "), result.join(" "));

    let (mut body, mut after) = (String::from("  %id = call i32 @llvm.amdgcn.workitem.id.x()\n"), String::new());
    let (mut own, mut arguments) = (String::from("ptr addrspace(1) %out, ptr addrspace(1) %in"), Vec::new());
    for (index, parameter) in parameters.split(',').map(str::trim).filter(|it| !it.is_empty()).enumerate() {
        let parameter = parameter.rsplit_once(" %").map_or(parameter, |(unnamed, _)| unnamed);
        let (ty, lane) = (type_of(parameter)?, if parameter.contains("inreg") { "0" } else { "%id" });
        if ty == "ptr addrspace(5)" {
            write!(own, ", ptr addrspace(1) %base{index}").ok()?;
            let (array, home) = (format!("{ty} %x{index}"), format!("ptr addrspace(1) %at{index}"));
            writeln!(body, "  %x{index} = alloca [{LANE_BYTES} x i8], align 16, addrspace(5)").ok()?;
            writeln!(body, "  %at{index} = getelementptr [{LANE_BYTES} x i8], ptr addrspace(1) %base{index}, i32 %id")
                .ok()?;
            writeln!(body, "  call void @llvm.memcpy.p5.p1.i32({array}, {home}, i32 {LANE_BYTES}, i1 0)").ok()?;
            writeln!(after, "  call void @llvm.memcpy.p1.p5.i32({home}, {array}, i32 {LANE_BYTES}, i1 0)").ok()?;
        } else if ty.starts_with("ptr") {
            write!(own, ", {ty} %base{index}").ok()?;
            writeln!(body, "  %x{index} = getelementptr [{LANE_BYTES} x i8], {ty} %base{index}, i32 {lane}").ok()?;
        } else {
            let place = format!("[{LANE_BYTES} x i8], ptr addrspace(1) %in, i32 {lane}, i32 {}", 48 * index);
            writeln!(body, "  %at{index} = getelementptr {place}").ok()?;
            body += &match ty {
                "i1" => format!(
                    "  %byte{index} = load i8, ptr addrspace(1) %at{index}\n  %x{index} = trunc i8 %byte{index} to i1\n"
                ),
                _ => format!("  %x{index} = load {ty}, ptr addrspace(1) %at{index}, align 16\n"),
            };
        }
        arguments.push(format!("{parameter} %x{index}"));
    }
    let call = format!("call {prefix} {result} @{name}({})", arguments.join(", "));
    body += &match &*result {
        "void" => format!("  {call}\n"),
        _ => format!(
            "  %result = {call}\n  %own = getelementptr {result}, ptr addrspace(1) %out, i32 %id\n  \
             store {result} %result, ptr addrspace(1) %own\n"
        ),
    };
    // A function relies on the float modes of its caller.
    let attributes: Vec<_> = attributes.split_whitespace().filter(|word| word.starts_with(['#', '"'])).collect();
    Some(format!(
        "\ndefine amdgpu_kernel void @{name}.caller({own}) {} {{\n{body}{after}  ret void\n}}\n",
        attributes.join(" ")
    ))
}

fn starts_type(word: &str) -> bool {
    let is_integer = word.strip_prefix('i').is_some_and(|bits| bits.parse::<u32>().is_ok());
    is_integer
        || word.starts_with(['<', '{', '[', '%'])
        || ["void", "half", "bfloat", "float", "double", "ptr"].contains(&word)
}

/// The type that a parameter starts with, unless that is an aggregate.
fn type_of(parameter: &str) -> Option<&str> {
    let end = match parameter {
        _ if parameter.contains(['{', '}', '[', '%']) => return None,
        _ if parameter.starts_with('<') => parameter.find('>')? + 1,
        _ if parameter.starts_with("ptr addrspace(") => parameter.find(')')? + 1,
        _ => parameter.find(' ').unwrap_or(parameter.len()),
    };
    Some(&parameter[..end])
}
