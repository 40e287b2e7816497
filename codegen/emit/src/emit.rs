//! Needs finished kernels. Gives a code object, a relocatable object, or a listing that assembles to the same bytes.

mod config;
mod elf;
mod image;
mod link;
mod listing;
mod metadata;

use std::ops::Range;

use wavelift_ir::{AddressSpace, Content, Function, Linkage, Loc, Module, Reference, Result, Stage};
use wavelift_isa::abi::{KernelDescriptor, hidden_argument_bytes};
use wavelift_isa::shader::{Runtime, SCRATCH_SYMBOLS};
use wavelift_isa::{Dual, Encoder, Feature, Inst, Opcode, Operand, Target};

use self::image::{Fixup, Image};
use self::link::Linker;

/// The alignment of a kernel's first instruction.
const KERNEL_ALIGN: usize = 256;
const FUNCTION_ALIGN: usize = 4;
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
            false if target.has(Feature::HasMatrixCores) => {
                Self { cache_line: 64, prefetch_bytes: 16 * 64, word: S_NOP }
            }
            // LLVM leaves no room on these.
            false => Self { cache_line: 64, prefetch_bytes: 0, word: S_NOP },
        }
    }
}

/// The emit stage.
#[derive(Default)]
pub struct Emitter {
    encoder: Encoder,
    text: Vec<u8>,
    /// Each function's part of `text`.
    functions: Vec<Range<usize>>,
    fixups: Vec<Fixup>,
    /// The offset of each literal that stands for one of the [`SCRATCH_SYMBOLS`], and which.
    scratch_fixups: Vec<(usize, usize)>,
    block_offsets: Vec<usize>,
    /// Where each instruction of the function in hand ends in `text`.
    ends: Vec<usize>,
    /// The offset of each branch in `text`, and the block that it leads to.
    branches: Vec<(usize, u32)>,
    note: Vec<u8>,
}

impl Emitter {
    /// What the module's loader takes: for ROCm a linked code object, and for any other an [`object`](Self::object).
    pub fn code_object(&mut self, module: &Module, target: &Target) -> Result<Vec<u8>> {
        self.elf(
            module,
            target,
            if module.runtime == Runtime::Hsa { elf::Kind::Linked } else { elf::Kind::Relocatable },
        )
    }

    /// A relocatable object, for a linker.
    pub fn object(&mut self, module: &Module, target: &Target) -> Result<Vec<u8>> {
        self.elf(module, target, elf::Kind::Relocatable)
    }

    /// A whole assembly file, which `llvm-mc` turns into the code and descriptors of [`object`](Self::object).
    pub fn assembly(&mut self, module: &Module, target: &Target) -> Result<String> {
        // What has no encoding is refused here too.
        self.encode_module(module, target)?;
        listing::write(module, target, &Image::new(module, &self.functions)?, &self.fixups)
    }

    fn elf(&mut self, module: &Module, target: &Target, kind: elf::Kind) -> Result<Vec<u8>> {
        self.encode_module(module, target)?;
        match module.runtime {
            Runtime::Hsa => metadata::write_note(module, target, &mut self.note),
            runtime => config::write_note(runtime, target, &mut self.note),
        }
        let image = Image::new(module, &self.functions)?;
        let linker =
            Linker { module, target, image: &image, fixups: &self.fixups, scratch_fixups: &self.scratch_fixups };
        let used =
            self.fixups.iter().map(|fixup| fixup.reference.global).chain(linker.pointers().map(|pointer| pointer.1));
        let missing = used
            .map(|global| &module.globals[global])
            .find(|data| data.linkage == Linkage::Imported && !data.is_optional);
        if let Some(data) = missing.filter(|_| kind == elf::Kind::Linked) {
            let (what, name) = (if data.content == Content::Code { "function" } else { "variable" }, &data.name);
            return Err(data.loc.error(format!("the {what} `{name}` is not defined, which is not supported in a code object; emit an object and link it")));
        }
        let contents = elf::Contents { linker, text: &mut self.text, note: &self.note };
        contents.write(kind).map_err(|error| Loc::NONE.error(format!("cannot write the ELF file: {error}")))
    }

    fn encode_module(&mut self, module: &Module, target: &Target) -> Result<()> {
        if !matches!(module.code_object_version, 4..=6) {
            return Err(Loc::NONE.error("only code object versions 4, 5 and 6 are supported"));
        }
        if let Some(f) = module.functions.iter().find(|f| f.resources.dynamic_stack && module.code_object_version == 4)
        {
            return Err(f.loc.error("a stack of unknown size needs code object version 5"));
        }
        self.text.clear();
        self.functions.clear();
        self.fixups.clear();
        self.scratch_fixups.clear();
        for f in &module.functions {
            let start = self.text.len().next_multiple_of(alignment(f));
            self.pad_to(start, S_NOP);
            self.encode_kernel(f, target)?;
            if !module.globals.is_empty() {
                self.find_fixups(f, module)?;
            }
            for symbol in (0..SCRATCH_SYMBOLS.len()).filter_map(|index| config::scratch_symbol(f, index)) {
                let end = self.ends[symbol];
                self.text[end - 4..end].fill(0);
                self.scratch_fixups.push((end - 4, symbol));
            }
            self.functions.push(start..self.text.len());
        }
        // A driver joins the parts of a shader, and pads the whole.
        if module.runtime != Runtime::Hsa {
            return Ok(());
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
        self.ends.clear();
        let mut encode = self.encoder.on(target);
        for block in f.blocks.values() {
            self.block_offsets.push(self.text.len());
            for issue in Dual::issues(&f.code[block.code.start as usize..block.code.end as usize]) {
                let inst = &issue[0];
                if let Some(pair) = Dual::of(issue) {
                    pair.encode(target).map_err(|error| illegal(f, inst, error))?.append_to(&mut self.text);
                    self.ends.extend([self.text.len(); 2]);
                    continue;
                }
                let mut unresolved;
                let mut own = inst;
                if let Operand::Label(block) = inst.uses[0] {
                    self.branches.push((self.text.len(), block));
                    unresolved = *inst;
                    unresolved.uses[0] = Operand::Relative(0);
                    own = &unresolved;
                }
                encode(own).map_err(|error| illegal(f, inst, error))?.append_to(&mut self.text);
                self.ends.push(self.text.len());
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

    /// Notes the literals that stand for addresses in `f`, which has just been encoded, and clears them.
    fn find_fixups(&mut self, f: &Function, module: &Module) -> Result<()> {
        let ends = &self.ends;
        for (index, origin, reference) in Reference::all_in(&f.code) {
            if module.globals.get(reference.global).is_none_or(|data| data.space == AddressSpace::LOCAL) {
                return Err(f.loc.error(format!("`{}` names no symbol", f.code[index])));
            }
            let (place, is_high) = (ends[index] - 4, f.code[index].opcode == Opcode::SAddcU32);
            self.text[place..ends[index]].fill(0);
            self.fixups.push(Fixup { place, reference, is_high, addend: place - ends[origin] });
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

fn alignment(f: &Function) -> usize {
    if f.attributes.is_callable { FUNCTION_ALIGN.max(1 << f.attributes.code_align) } else { KERNEL_ALIGN }
}

pub(crate) fn descriptor(f: &Function, module: &Module, target: &Target) -> KernelDescriptor {
    let resources = &f.resources;
    KernelDescriptor {
        lds_bytes: resources.lds_bytes,
        scratch_bytes: resources.scratch_bytes + resources.callee_scratch_bytes,
        dynamic_stack: resources.dynamic_stack,
        kernarg_bytes: match resources.implicit_args {
            true => f.hidden_arguments_offset() + hidden_argument_bytes(module.code_object_version),
            false => f.argument_bytes().next_multiple_of(4),
        },
        inputs: resources.inputs,
        preloaded: resources.preloaded,
        last_workitem_axis: resources.last_workitem_axis,
        sgprs: resources.sgprs,
        // The work-item ids arrive whether or not they are read.
        vgprs: resources
            .vgprs
            .max(1 + if target.has(Feature::HasPackedWorkitemIds) { 0 } else { resources.last_workitem_axis.into() }),
        agprs: resources.agprs,
        least_vgprs: f.wished_waves(target).map_or(0, |waves| target.least_vgprs(*waves.end())),
        float_mode: f.attributes.float_mode,
        denormal_modes: f.attributes.denormal_modes,
    }
}

fn descriptor_symbol(f: &Function) -> String {
    [&f.name, ".kd"].concat()
}

fn target_id(runtime: Runtime, target: &Target) -> String {
    format!("{}--{target}", runtime.triple())
}
