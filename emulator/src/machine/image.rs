//! Loading a linked code object: its segments, relocations, metadata and kernel descriptors.

use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use serde::Deserialize;
use wavelift_isa::Target;

use crate::dispatch::{Signature, Slot};
use crate::error::{Error, Result};
use crate::memory::Memory;

pub(super) const IMAGE_LIMIT: u64 = 1 << 30;
/// A launch takes two more bytes for each byte of code, run or not.
const CODE_LIMIT: usize = 1 << 26;
const PAGE_BYTES: usize = 4096;
const ELFOSABI_AMDGPU_HSA: u8 = 64;
const NT_AMDGPU_METADATA: u32 = 32;
const R_AMDGPU_NONE: u32 = 0;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_ABS64: u32 = 3;
const R_AMDGPU_RELATIVE64: u32 = 13;

/// The loadable part of an ELF file, at the addresses that it was linked for.
#[derive(Debug, Default)]
pub(super) struct Image {
    pub bytes: Vec<u8>,
    /// `e_flags`: the processor and its settings.
    pub flags: u32,
    pub executable: Range<usize>,
    pub kernels: Vec<Kernel>,
    writable: Range<usize>,
    relocations: Vec<Relocation>,
}

/// A kernel, as the metadata describes it.
#[derive(Debug)]
pub(super) struct Kernel {
    pub name: String,
    /// The address of its descriptor.
    pub descriptor: usize,
    pub signature: Signature,
}

/// A place that takes some bytes of an address once the image has one.
#[derive(Debug)]
struct Relocation {
    place: usize,
    target: u64,
    bytes: Range<usize>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.kernels")]
    kernels: Vec<KernelMetadata>,
}

#[derive(Deserialize)]
struct KernelMetadata {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".args", default)]
    args: Vec<ArgMetadata>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_bytes: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_workgroup_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required_workgroup_size: Option<[u32; 3]>,
}

#[derive(Deserialize)]
struct ArgMetadata {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// A defined or undefined dynamic symbol.
struct Symbol<'a> {
    name: &'a [u8],
    address: Option<u64>,
}

impl Image {
    pub(super) fn read(file: &[u8]) -> Result<Self> {
        let header =
            FileHeader64::<Le>::parse(file).map_err(|_| refuse("not a code object: it is no 64-bit ELF file"))?;
        if header.e_machine(Le) != elf::EM_AMDGPU || header.e_ident().os_abi != ELFOSABI_AMDGPU_HSA {
            return Err(refuse("not a code object: the ELF file is not for amdgcn-amd-amdhsa"));
        }
        if header.e_type(Le) != elf::ET_DYN {
            return Err(refuse("the code object is not linked; link it with `ld.lld -shared`"));
        }
        let mut image = Self { flags: header.e_flags(Le), ..Self::default() };
        let metadata = image.read_segments(header, file)?;
        let symbols = image.read_symbols(header, file)?;
        image.kernels = metadata.kernels.into_iter().map(|kernel| kernel.resolve(&symbols)).collect::<Result<_>>()?;
        Ok(image)
    }

    /// Puts a relocated copy in `memory` and returns its address.
    pub(super) fn map(&self, memory: &mut Memory) -> u64 {
        let base = memory.map("the code object".into(), self.bytes.clone(), PAGE_BYTES, self.writable.clone());
        let copy = memory.region_mut(base);
        for Relocation { place, target, bytes } in &self.relocations {
            copy[*place..][..bytes.len()].copy_from_slice(&base.wrapping_add(*target).to_le_bytes()[bytes.clone()]);
        }
        base
    }

    /// Its code as it lies at `base`, for where relocations reach into instructions.
    pub(super) fn mapped_code(&self, memory: &mut Memory, base: u64) -> Self {
        Self { bytes: memory.region_mut(base).to_vec(), executable: self.executable.clone(), ..Self::default() }
    }

    /// Has `place` take these `bytes` of the address of `target`, once the image is mapped.
    pub(super) fn relocate(&mut self, place: usize, target: u64, bytes: Range<usize>) {
        self.relocations.push(Relocation { place, target, bytes });
    }

    /// Adds the bytes of `place`, which start with `data`.
    pub(super) fn add_segment(
        &mut self,
        place: Range<usize>,
        data: &[u8],
        is_executable: bool,
        is_writable: bool,
    ) -> Result<()> {
        let Range { start, end } = place;
        for (is_part, range) in [(is_executable, &mut self.executable), (is_writable, &mut self.writable)] {
            if is_part {
                *range = if range.end == 0 { start..end } else { range.start.min(start)..range.end.max(end) };
            }
        }
        if self.executable.len() > CODE_LIMIT {
            return Err(refuse(format!("the code is past the limit of {CODE_LIMIT} bytes")));
        }
        self.bytes.resize(self.bytes.len().max(end), 0);
        self.bytes[start..][..data.len()].copy_from_slice(data);
        Ok(())
    }

    fn read_segments(&mut self, header: &FileHeader64<Le>, file: &[u8]) -> Result<Metadata> {
        let mut metadata = None;
        for segment in header.program_headers(Le, file).map_err(damaged)? {
            if segment.p_type(Le) == elf::PT_LOAD {
                let data = segment.data(Le, file).map_err(|()| damaged("a segment is outside the file"))?;
                let end = segment.p_vaddr(Le).saturating_add(segment.p_memsz(Le).max(data.len() as u64));
                if end > IMAGE_LIMIT {
                    return Err(refuse(format!("the code object is past the limit of {IMAGE_LIMIT} bytes")));
                }
                let has = |flag| segment.p_flags(Le) & flag != 0;
                self.add_segment(segment.p_vaddr(Le) as usize..end as usize, data, has(elf::PF_X), has(elf::PF_W))?;
            }
            let Some(mut notes) = segment.notes(Le, file).map_err(damaged)? else { continue };
            while let Some(note) = notes.next().map_err(damaged)? {
                if note.name() == b"AMDGPU" && note.n_type(Le) == NT_AMDGPU_METADATA {
                    let unreadable = |error| damaged(format!("in its metadata, {error}"));
                    let more: Metadata = rmp_serde::from_slice(note.desc()).map_err(unreadable)?;
                    metadata.get_or_insert(Metadata { kernels: Vec::new() }).kernels.extend(more.kernels);
                }
            }
        }
        metadata.ok_or_else(|| refuse("the code object has no metadata note"))
    }

    /// Reads the dynamic symbols, and the relocations that refer to them.
    fn read_symbols<'a>(&mut self, header: &FileHeader64<Le>, file: &'a [u8]) -> Result<Vec<Symbol<'a>>> {
        let sections = header.sections(Le, file).map_err(damaged)?;
        let table = sections.symbols(Le, file, elf::SHT_DYNSYM).map_err(damaged)?;
        let mut symbols = Vec::new();
        for symbol in table.iter() {
            let name = table.symbol_name(Le, symbol).map_err(damaged)?;
            symbols.push(Symbol { name, address: (!symbol.is_undefined(Le)).then(|| symbol.st_value(Le)) });
        }
        for section in sections.iter().filter(|section| section.sh_flags(Le) & u64::from(elf::SHF_ALLOC) != 0) {
            let Some((entries, _)) = section.rela(Le, file).map_err(damaged)? else { continue };
            for entry in entries {
                let symbol = || {
                    let symbol =
                        symbols.get(entry.r_sym(Le, false) as usize).ok_or_else(|| damaged("a symbol is missing"))?;
                    symbol
                        .address
                        .ok_or_else(|| refuse(format!("`{}` is undefined", String::from_utf8_lossy(symbol.name))))
                };
                let (origin, bytes) = match entry.r_type(Le, false) {
                    R_AMDGPU_NONE => continue,
                    R_AMDGPU_RELATIVE64 => (0, 0..8),
                    R_AMDGPU_ABS64 => (symbol()?, 0..8),
                    R_AMDGPU_ABS32_LO => (symbol()?, 0..4),
                    R_AMDGPU_ABS32_HI => (symbol()?, 4..8),
                    kind => return Err(refuse(format!("dynamic relocations of type {kind} are not supported"))),
                };
                let place = entry.r_offset.get(Le) as usize;
                if place.saturating_add(bytes.len()) > self.bytes.len() {
                    return Err(damaged("a relocation is outside every segment"));
                }
                self.relocate(place, origin.wrapping_add_signed(entry.r_addend.get(Le)), bytes);
            }
        }
        Ok(symbols)
    }
}

impl KernelMetadata {
    fn resolve(self, symbols: &[Symbol<'_>]) -> Result<Kernel> {
        let symbol = symbols.iter().find(|symbol| symbol.name == self.symbol.as_bytes());
        let missing = || refuse(format!("the code object does not define `{}`", self.symbol));
        let descriptor = symbol.and_then(|symbol| symbol.address).ok_or_else(missing)? as usize;
        let slots = self.args.into_iter().map(|arg| (arg.kind, Slot { offset: arg.offset, size: arg.size }));
        let (hidden, explicit): (Vec<_>, Vec<_>) = slots.partition(|(kind, _)| kind.starts_with("hidden_"));
        let signature = Signature {
            explicit: explicit.into_iter().map(|(_, slot)| slot).collect(),
            hidden,
            kernarg_bytes: self.kernarg_bytes,
            lds_bytes: self.lds_bytes,
            scratch_bytes: self.scratch_bytes,
            dynamic_stack: self.dynamic_stack,
            max_workgroup_size: self.max_workgroup_size,
            required_workgroup_size: self.required_workgroup_size,
        };
        Ok(Kernel { name: self.name, descriptor, signature })
    }
}

/// The processor that the flags of an ELF header name.
pub(super) fn target_of(flags: u32) -> Result<Target> {
    Target::from_elf_flags(flags).ok_or_else(|| {
        let (machine, known) = (flags as u8, Target::processors().collect::<Vec<_>>().join(", "));
        refuse(format!("the code object is for an unsupported processor ({machine:#x}); the emulator runs {known}"))
    })
}

pub(super) fn refuse(cause: impl Into<String>) -> Error {
    Error::CodeObject(cause.into())
}

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    refuse(format!("the code object is damaged: {cause}"))
}
