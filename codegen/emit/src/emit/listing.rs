//! A module as a file for `llvm-mc`.

use std::fmt::{self, Write};

use wavelift_ir::{Function, Module, Result};
use wavelift_isa::{Dual, Operand, Target, abi::KernelDescriptor};

use super::{KERNEL_ALIGN, Padding, descriptor, metadata, target_id};

pub fn write(module: &Module, target: &Target) -> Result<String> {
    // The assembler has no escape for a line break in a symbol, and drops the symbols that start like its own labels.
    if let Some(f) = module.functions.iter().find(|f| f.name.contains(char::is_control) || f.name.starts_with(".L")) {
        return Err(f.loc.error("assembly cannot spell this kernel's name"));
    }
    Ok(fmt::from_fn(|out| file(out, module, target)).to_string())
}

fn file(out: &mut fmt::Formatter, module: &Module, target: &Target) -> fmt::Result {
    writeln!(out, "\t.amdgcn_target \"{}\"", target_id(target))?;
    writeln!(out, "\t.amdhsa_code_object_version {}", module.code_object_version)?;
    for (index, f) in module.functions.iter().enumerate() {
        kernel(out, f, index, target)?;
    }
    let Padding { cache_line, prefetch_bytes, word } = Padding::of(target);
    writeln!(out, "\n\t.text\n\t.balignl {cache_line}, {word:#x}\n\t.fill {}, 4, {word:#x}", prefetch_bytes / 4)?;
    writeln!(out, "\n\t.amdgpu_metadata\n---\n{}...\n\t.end_amdgpu_metadata", metadata::yaml(module, target))
}

fn kernel(out: &mut fmt::Formatter, f: &Function, index: usize, target: &Target) -> fmt::Result {
    let (name, prefix) = (symbol(&f.name), format!(".LBB{index}_"));
    writeln!(out, "\n\t.text\n\t.protected {name}\n\t.globl {name}\n\t.balign {KERNEL_ALIGN}")?;
    writeln!(out, "\t.type {name},@function\n{name}:")?;
    let mut is_target = vec![false; f.blocks.len()];
    for inst in &f.code {
        if let Operand::Label(block) = inst.uses[0] {
            is_target[block as usize] = true;
        }
    }
    for (block, data) in f.blocks.values().enumerate() {
        if is_target[block] {
            writeln!(out, "{prefix}{block}:")?;
        }
        for issue in Dual::issues(&f.code[data.code.start as usize..data.code.end as usize]) {
            match Dual::of(issue) {
                Some(pair) => writeln!(out, "\t{}", pair.on(target))?,
                None => writeln!(out, "\t{}", issue[0].with_labels(&prefix, target))?,
            }
        }
    }
    writeln!(out, "\t.size {name}, .-{name}")?;
    writeln!(out, "\n\t.rodata\n\t.balign {}\n\t.amdhsa_kernel {name}", KernelDescriptor::BYTES)?;
    for directive in descriptor(f, target).directives(target) {
        writeln!(out, "\t\t.amdhsa_{} {}", directive.name, directive.value)?;
    }
    writeln!(out, "\t.end_amdhsa_kernel")
}

fn symbol(name: &str) -> impl fmt::Display {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && !name.starts_with(|first: char| first.is_ascii_digit());
    fmt::from_fn(move |out| {
        if is_plain {
            return out.write_str(name);
        }
        out.write_char('"')?;
        out.write_str(&name.replace('\\', "\\\\").replace('"', "\\\""))?;
        out.write_char('"')
    })
}
