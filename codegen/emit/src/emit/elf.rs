//! The ELF file. A linked one has the loadable segments of `ld.lld -shared`: read-only data, code, and `.dynamic`.

use std::ops::Range;

use object::elf::*;
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, Sym, Writer};
use object::{Endianness, write};
use wavelift_ir::Module;
use wavelift_isa::{Target, abi::KernelDescriptor};

use super::{KERNEL_ALIGN, descriptor, descriptor_symbol};

/// Each segment lies this much further from its place in the file than the one before, so that none share a page.
const PAGE: usize = 0x1000;
const SEGMENTS: usize = 6;
const DYNAMIC_ENTRIES: usize = 6;
const R_AMDGPU_REL64: u32 = 5;
const ELFOSABI_AMDGPU_HSA: u8 = 64;
/// Code object version 2 has ABI version 0.
const FIRST_VERSION: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Linked,
    Relocatable,
}

pub struct Contents<'a> {
    pub module: &'a Module,
    pub target: &'a Target,
    pub text: &'a [u8],
    pub kernels: &'a [Range<usize>],
    pub note: &'a [u8],
}

/// Offsets in the file. Those of the parts that only one kind has are 0 in the other.
#[derive(Default)]
struct Offsets {
    note: Range<usize>,
    dynsym: usize,
    hash: usize,
    dynstr: Range<usize>,
    rodata: Range<usize>,
    text: Range<usize>,
    dynamic: Range<usize>,
    relocations: usize,
}

impl Contents<'_> {
    /// The writer wants every part reserved, and then written, in the order of the file.
    pub fn write(&self, kind: Kind) -> write::Result<Vec<u8>> {
        let (is_linked, functions) = (kind == Kind::Linked, &self.module.functions);
        let descriptor_names: Vec<_> = functions.iter().map(descriptor_symbol).collect();
        // Each kernel's symbol, then its descriptor's.
        let names = functions.iter().zip(&descriptor_names).flat_map(|(f, descriptor)| [&f.name, descriptor]);
        let names: Vec<_> = names.map(String::as_bytes).collect();
        let mut out = Vec::new();
        let mut writer = Writer::new(Endianness::Little, true, &mut out);

        let section_names = [&b".note"[..], b".rodata", b".text"].map(|name| writer.add_section_name(name));
        let [_, rodata, text] = section_names.map(|_| writer.reserve_section_index());
        let symtab = writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_null_symbol_index();
        let static_names: Vec<_> = names.iter().map(|name| writer.add_string(name)).collect();
        names.iter().for_each(|_| _ = writer.reserve_symbol_index(None));
        let (mut dynamic_names, mut relocations_name) = (Vec::new(), None);
        if is_linked {
            writer.reserve_dynsym_section_index();
            writer.reserve_hash_section_index();
            writer.reserve_dynstr_section_index();
            writer.reserve_dynamic_section_index();
            writer.require_dynstr();
            writer.reserve_null_dynamic_symbol_index();
            dynamic_names.extend(names.iter().map(|name| writer.add_dynamic_string(name)));
            names.iter().for_each(|_| _ = writer.reserve_dynamic_symbol_index());
        } else {
            relocations_name = Some(writer.add_section_name(b".rela.rodata"));
            writer.reserve_section_index();
        }
        let at = self.reserve(&mut writer, kind);

        let address = |offset: usize| if is_linked { offset as u64 } else { 0 };
        let (rodata_address, text_address) = (address(at.rodata.start), address(at.text.start + PAGE));
        let symbol = |(index, &name): (usize, _)| {
            let (kernel, bytes) = (&self.kernels[index / 2], KernelDescriptor::BYTES);
            let (section, kind, st_value, size) = match index % 2 {
                0 => (text, STT_FUNC, text_address + kernel.start as u64, kernel.len()),
                _ => (rodata, STT_OBJECT, rodata_address + (index / 2 * bytes) as u64, bytes),
            };
            let (name, section, st_info) = (Some(name), Some(section), STB_GLOBAL << 4 | kind);
            Sym { name, section, st_info, st_other: STV_PROTECTED, st_shndx: 0, st_value, st_size: size as u64 }
        };

        writer.write_file_header(&FileHeader {
            os_abi: ELFOSABI_AMDGPU_HSA,
            abi_version: self.module.code_object_version - FIRST_VERSION,
            e_type: if is_linked { ET_DYN } else { ET_REL },
            e_machine: EM_AMDGPU,
            e_entry: 0,
            e_flags: self.target.elf_flags(),
        })?;
        if is_linked {
            write_segments(&mut writer, &at);
        }
        writer.write(self.note);
        if is_linked {
            writer.write_null_dynamic_symbol();
            dynamic_names.iter().enumerate().for_each(|name| writer.write_dynamic_symbol(&symbol(name)));
            let count = self.symbol_count();
            writer.write_hash(count, count, |index| Some(hash(names[(index as usize).checked_sub(1)?])));
            writer.write_dynstr();
        }
        writer.pad_until(at.rodata.start);
        for (index, (f, code)) in functions.iter().zip(self.kernels).enumerate() {
            let entry = address(at.text.start + PAGE + code.start - at.rodata.start - index * KernelDescriptor::BYTES);
            writer.write(&descriptor(f, self.target).to_bytes(entry, self.target));
        }
        writer.pad_until(at.text.start);
        writer.write(self.text);
        match kind {
            Kind::Linked => write_dynamic(&mut writer, &at),
            Kind::Relocatable => write_relocations(&mut writer, functions.len()),
        }
        writer.write_null_symbol();
        static_names.iter().enumerate().for_each(|name| writer.write_symbol(&symbol(name)));
        writer.write_strtab();
        writer.write_shstrtab();

        writer.write_null_section_header();
        let sections = [
            (SHT_NOTE, SHF_ALLOC, &at.note, address(at.note.start), 4),
            (SHT_PROGBITS, SHF_ALLOC, &at.rodata, rodata_address, KernelDescriptor::BYTES),
            (SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, &at.text, text_address, KERNEL_ALIGN),
        ];
        for (name, (sh_type, flags, place, sh_addr, align)) in section_names.into_iter().zip(sections) {
            writer.write_section_header(&SectionHeader {
                name: Some(name),
                sh_type,
                sh_flags: flags.into(),
                sh_addr,
                sh_offset: place.start as u64,
                sh_size: place.len() as u64,
                sh_link: 0,
                sh_info: 0,
                sh_addralign: align as u64,
                sh_entsize: 0,
            });
        }
        writer.write_symtab_section_header(1);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        if let Some(name) = relocations_name {
            writer.write_relocation_section_header(name, rodata, symtab, at.relocations, functions.len(), true);
        } else {
            writer.write_dynsym_section_header(at.dynsym as u64, 1);
            writer.write_hash_section_header(at.hash as u64);
            writer.write_dynstr_section_header(at.dynstr.start as u64);
            writer.write_dynamic_section_header((at.dynamic.start + 2 * PAGE) as u64);
        }
        Ok(out)
    }

    /// With the null symbol.
    fn symbol_count(&self) -> u32 {
        2 * self.kernels.len() as u32 + 1
    }

    fn reserve(&self, writer: &mut Writer, kind: Kind) -> Offsets {
        let mut at = Offsets::default();
        writer.reserve_file_header();
        if kind == Kind::Linked {
            writer.reserve_program_headers(SEGMENTS as u32);
        }
        at.note = writer.reserve(self.note.len(), 4)..writer.reserved_len();
        if kind == Kind::Linked {
            at.dynsym = writer.reserve_dynsym();
            at.hash = writer.reserve_hash(self.symbol_count(), self.symbol_count());
            at.dynstr = writer.reserve_dynstr()..writer.reserved_len();
        }
        let descriptors = self.kernels.len() * KernelDescriptor::BYTES;
        at.rodata = writer.reserve(descriptors, KernelDescriptor::BYTES)..writer.reserved_len();
        at.text = writer.reserve(self.text.len(), KERNEL_ALIGN)..writer.reserved_len();
        match kind {
            Kind::Linked => at.dynamic = writer.reserve_dynamic(DYNAMIC_ENTRIES)..writer.reserved_len(),
            Kind::Relocatable => at.relocations = writer.reserve_relocations(self.kernels.len(), true),
        }
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        at
    }
}

fn write_segments(writer: &mut Writer, at: &Offsets) {
    let segments: [_; SEGMENTS] = [
        (PT_PHDR, PF_R, &(writer.len()..at.note.start), 0, 8),
        (PT_LOAD, PF_R, &(0..at.rodata.end), 0, PAGE),
        (PT_LOAD, PF_R | PF_X, &at.text, PAGE, PAGE),
        (PT_LOAD, PF_R | PF_W, &at.dynamic, 2 * PAGE, PAGE),
        (PT_DYNAMIC, PF_R | PF_W, &at.dynamic, 2 * PAGE, 8),
        (PT_NOTE, PF_R, &at.note, 0, 4),
    ];
    for (p_type, p_flags, place, shift, align) in segments {
        let (address, size) = ((place.start + shift) as u64, place.len() as u64);
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset: place.start as u64,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: size,
            p_memsz: size,
            p_align: align as u64,
        });
    }
}

fn write_dynamic(writer: &mut Writer, at: &Offsets) {
    let entries: [_; DYNAMIC_ENTRIES] = [
        (DT_SYMTAB, at.dynsym),
        (DT_SYMENT, size_of::<Sym64<Endianness>>()),
        (DT_STRTAB, at.dynstr.start),
        (DT_STRSZ, at.dynstr.len()),
        (DT_HASH, at.hash),
        (DT_NULL, 0),
    ];
    writer.write_align_dynamic();
    entries.into_iter().for_each(|(tag, value)| writer.write_dynamic(tag, value as u64));
}

/// A descriptor's distance to its code counts from its start, not from the field that holds it.
fn write_relocations(writer: &mut Writer, kernels: usize) {
    writer.write_align_relocation();
    for index in 0..kernels {
        let field = KernelDescriptor::ENTRY_OFFSET;
        let (r_offset, r_sym) = ((index * KernelDescriptor::BYTES + field) as u64, 2 * index as u32 + 1);
        writer.write_relocation(true, &Rel { r_offset, r_sym, r_type: R_AMDGPU_REL64, r_addend: field as i64 });
    }
}
