//! Needs finished kernels. Gives a code object, a relocatable object, or a listing that assembles to the same bytes.

mod elf;
mod listing;
mod metadata;

use std::ops::Range;

use wavelift_ir::{Function, Loc, Module, Result, Stage};
use wavelift_isa::abi::{HIDDEN_ARGUMENT_BYTES, KernelDescriptor};
use wavelift_isa::{Dual, Feature, Inst, Operand, Target, encode};

/// The alignment of a kernel's first instruction.
const KERNEL_ALIGN: usize = 256;
const S_NOP: u32 = 0xbf80_0000;
const S_CODE_END: u32 = 0xbf9f_0000;

/// What follows the last kernel, since the hardware fetches whole lines of code, and some lines ahead.
struct Padding {
    cache_line: usize,
    prefetch_bytes: usize,
    word: u32,
}

impl Padding {
    fn of(target: &Target) -> Self {
        match target.has(Feature::HasWave32) {
            true => Self { cache_line: 128, prefetch_bytes: 3 * 128, word: S_CODE_END },
            false => Self { cache_line: 64, prefetch_bytes: 16 * 64, word: S_NOP },
        }
    }
}

/// The emit stage.
#[derive(Default)]
pub struct Emitter {
    text: Vec<u8>,
    /// Each kernel's part of `text`.
    kernels: Vec<Range<usize>>,
    block_offsets: Vec<usize>,
    /// The offset of each branch in `text`, and the block that it leads to.
    branches: Vec<(usize, u32)>,
    note: Vec<u8>,
}

impl Emitter {
    /// A linked code object, as the ROCm loader takes it.
    pub fn code_object(&mut self, module: &Module, target: &Target) -> Result<Vec<u8>> {
        self.elf(module, target, elf::Kind::Linked)
    }

    /// A relocatable object, for a linker.
    pub fn object(&mut self, module: &Module, target: &Target) -> Result<Vec<u8>> {
        self.elf(module, target, elf::Kind::Relocatable)
    }

    /// A whole assembly file, which `llvm-mc` turns into the code and descriptors of [`object`](Self::object).
    pub fn assembly(&mut self, module: &Module, target: &Target) -> Result<String> {
        // What has no encoding is refused here too.
        self.encode_module(module, target)?;
        listing::write(module, target)
    }

    fn elf(&mut self, module: &Module, target: &Target, kind: elf::Kind) -> Result<Vec<u8>> {
        self.encode_module(module, target)?;
        metadata::write_note(module, target, &mut self.note);
        let contents = elf::Contents { module, target, text: &self.text, kernels: &self.kernels, note: &self.note };
        contents.write(kind).map_err(|error| Loc::NONE.error(format!("cannot write the ELF file: {error}")))
    }

    fn encode_module(&mut self, module: &Module, target: &Target) -> Result<()> {
        if !matches!(module.code_object_version, 5 | 6) {
            return Err(Loc::NONE.error("only code object versions 5 and 6 are supported"));
        }
        self.text.clear();
        self.kernels.clear();
        for f in &module.functions {
            let start = self.text.len().next_multiple_of(KERNEL_ALIGN);
            self.pad_to(start, S_NOP);
            self.encode_kernel(f, target)?;
            self.kernels.push(start..self.text.len());
        }
        let Padding { cache_line, prefetch_bytes, word } = Padding::of(target);
        self.pad_to(self.text.len().next_multiple_of(cache_line) + prefetch_bytes, word);
        Ok(())
    }

    fn encode_kernel(&mut self, f: &Function, target: &Target) -> Result<()> {
        if f.stage != Stage::Finish {
            return Err(f.loc.error("only a kernel at the finish stage can be emitted"));
        }
        if f.name.is_empty() || f.name.contains('\0') {
            return Err(f.loc.error("a kernel's name must not be empty or hold a NUL"));
        }
        self.block_offsets.clear();
        self.branches.clear();
        for block in f.blocks.values() {
            self.block_offsets.push(self.text.len());
            for issue in Dual::issues(&f.code[block.code.start as usize..block.code.end as usize]) {
                let inst = &issue[0];
                if let Some(pair) = Dual::of(issue) {
                    pair.encode(target).map_err(|error| illegal(f, inst, error))?.append_to(&mut self.text);
                    continue;
                }
                let mut unresolved = *inst;
                if let Operand::Label(block) = inst.uses[0] {
                    self.branches.push((self.text.len(), block));
                    unresolved.uses[0] = Operand::Relative(0);
                }
                encode(&unresolved, target, &mut self.text).map_err(|error| illegal(f, inst, error))?;
            }
        }
        for &(at, block) in &self.branches {
            let to =
                *self.block_offsets.get(block as usize).ok_or_else(|| f.loc.error("a branch leads to no block"))?;
            let distance = i16::try_from((to as i64 - at as i64) / 4 - 1);
            let distance = distance.map_err(|_| f.loc.error("a branch in this kernel is past the limit of 128 KiB"))?;
            self.text[at..at + 2].copy_from_slice(&distance.to_le_bytes());
        }
        Ok(())
    }

    fn pad_to(&mut self, end: usize, word: u32) {
        let start = self.text.len();
        self.text.resize(end, 0);
        self.text[start..].as_chunks_mut().0.fill(word.to_le_bytes());
    }
}

#[cold]
fn illegal(f: &Function, inst: &Inst, error: wavelift_isa::InstError) -> wavelift_ir::Error {
    f.loc.error(format!("cannot encode `{inst}`: {error}"))
}

fn descriptor(f: &Function, target: &Target) -> KernelDescriptor {
    let resources = &f.resources;
    KernelDescriptor {
        lds_bytes: resources.lds_bytes,
        scratch_bytes: resources.scratch_bytes,
        kernarg_bytes: match resources.implicit_args {
            true => f.hidden_arguments_offset() + HIDDEN_ARGUMENT_BYTES,
            false => f.argument_bytes().next_multiple_of(4),
        },
        inputs: resources.inputs,
        last_workitem_axis: resources.last_workitem_axis,
        sgprs: resources.sgprs,
        // The work-item ids arrive whether or not they are read.
        vgprs: resources
            .vgprs
            .max(1 + if target.has(Feature::HasPackedWorkitemIds) { 0 } else { resources.last_workitem_axis.into() }),
        agprs: resources.agprs,
        float_mode: f.attributes.float_mode,
    }
}

fn descriptor_symbol(f: &Function) -> String {
    [&f.name, ".kd"].concat()
}

fn target_id(target: &Target) -> String {
    format!("amdgcn-amd-amdhsa--{target}")
}
