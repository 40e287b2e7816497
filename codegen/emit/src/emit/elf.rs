//! The ELF file. A linked one has the loadable segments of `ld.lld -shared`: read-only data, code, and what is written.

mod plan;

use std::ops::Range;

use object::elf::*;
use object::write::elf::{FileHeader, ProgramHeader, Rel, SectionHeader, SectionIndex, Sym, Writer};
use object::{Endianness, write, write::StringId};
use wavelift_ir::{Linkage, Visibility};
use wavelift_isa::shader::Runtime;

use self::plan::{Named, Offsets, Plan, Relocations};
use super::image::{Section, Symbol};
use super::link::Linker;

/// Each segment lies this much further from its place in the file than the one before, so that none share a page.
const PAGE: usize = 0x1000;
const SEGMENTS: usize = 6;
/// Code object version 2 has ABI version 0.
const FIRST_VERSION: u8 = 2;
const RELOCATION_BYTES: usize = size_of::<Rela64<Endianness>>();

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Linked,
    Relocatable,
}

pub struct Contents<'a> {
    pub linker: Linker<'a>,
    pub text: &'a mut [u8],
    pub note: &'a [u8],
}

impl Contents<'_> {
    /// The writer wants every part reserved, and then written, in the order of the file.
    pub fn write(mut self, kind: Kind) -> write::Result<Vec<u8>> {
        let (mut out, linker) = (Vec::new(), &self.linker);
        let mut writer = Writer::new(Endianness::Little, true, &mut out);
        let plan = self.plan(&mut writer, kind == Kind::Linked);
        writer.write_file_header(&FileHeader {
            os_abi: linker.module.runtime.os_abi(),
            abi_version: if self.is_hsa() { linker.module.code_object_version - FIRST_VERSION } else { 0 },
            e_type: if plan.is_linked { ET_DYN } else { ET_REL },
            e_machine: EM_AMDGPU,
            e_entry: 0,
            e_flags: if self.is_hsa() { linker.target.elf_flags() } else { linker.target.graphics_elf_flags() },
        })?;
        self.write_sections(&mut writer, &plan);
        self.write_section_headers(&mut writer, &plan);
        Ok(out)
    }

    fn is_hsa(&self) -> bool {
        self.linker.module.runtime == Runtime::Hsa
    }

    fn write_sections(&mut self, writer: &mut Writer, plan: &Plan) {
        let (is_hsa, linker, image) = (self.is_hsa(), &self.linker, self.linker.image);
        let &Plan { is_linked, ref table, ref at, ref addresses, ref dynamics, .. } = plan;
        let symbol = |&(index, name): &Named| {
            let symbol = &image.symbols[index];
            let described = describe(symbol, symbol.section.and_then(|own| Some(plan.sections[own as usize]?.1)));
            Sym {
                name: Some(name),
                st_value: linker.address(index, addresses),
                st_info: if image.starts.contains(&Some(index)) { STT_SECTION } else { described.st_info },
                ..described
            }
        };
        if is_linked {
            write_segments(writer, at);
        }
        writer.write(self.note);
        if is_linked {
            writer.write_null_dynamic_symbol();
            dynamics.iter().for_each(|entry| writer.write_dynamic_symbol(&symbol(entry)));
            let name = |index: u32| Some(image.symbols[dynamics[(index as usize).checked_sub(1)?].0].name.as_bytes());
            let count = dynamics.len() as u32 + 1;
            writer.write_hash(count, count, |index| name(index).map(hash));
            writer.write_dynstr();
            write_relocations(writer, &linker.dynamic_relocations(table, addresses), true);
            linker.resolve(self.text, table, addresses);
        } else if !is_hsa {
            linker.leave_addends(Section::Text, self.text);
        }
        let bytes = |section| linker.bytes(section, plan.sizes[section as usize], is_linked.then_some(addresses));
        writer.pad_until(at.sections[Section::Rodata as usize].start);
        writer.write(&bytes(Section::Rodata));
        writer.pad_until(at.sections[Section::Text as usize].start);
        writer.write(self.text);
        if is_linked {
            write_dynamic(writer, at);
        }
        writer.pad_until(at.sections[Section::Data as usize].start);
        writer.write(&bytes(Section::Data));
        plan.settings.iter().for_each(|(_, settings, _)| writer.write(settings));
        plan.relocations.iter().for_each(|own| write_relocations(writer, &own.entries, is_hsa));
        writer.write_null_symbol();
        plan.statics.iter().for_each(|entry| writer.write_symbol(&symbol(entry)));
        writer.write_strtab();
        writer.write_shstrtab();
    }

    fn write_section_headers(&self, writer: &mut Writer, plan: &Plan) {
        let (image, at) = (self.linker.image, &plan.at);
        let note_address = if plan.is_linked { at.note.start as u64 } else { 0 };
        writer.write_null_section_header();
        writer.write_section_header(&header(plan.note_name, SHT_NOTE, 0, &at.note, note_address, 4));
        let kinds =
            [(SHT_PROGBITS, 0), (SHT_PROGBITS, SHF_EXECINSTR), (SHT_PROGBITS, SHF_WRITE), (SHT_NOBITS, SHF_WRITE)];
        for (index, (section, (sh_type, flags))) in plan.sections.into_iter().zip(kinds).enumerate() {
            if let Some((name, _)) = section {
                let (place, address) = (&at.sections[index], plan.addresses[index]);
                writer.write_section_header(&header(name, sh_type, flags, place, address, image.aligns[index]));
            }
        }
        if let Some((name, _, place)) = &plan.settings {
            writer.write_section_header(&SectionHeader { sh_flags: 0, ..header(*name, SHT_PROGBITS, 0, place, 0, 1) });
        }
        let locals = plan.statics.iter().filter(|(index, _)| image.symbols[*index].linkage == Linkage::Internal);
        writer.write_symtab_section_header(1 + locals.count() as u32);
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
        for &Relocations { name, section, ref entries, offset } in &plan.relocations {
            writer.write_relocation_section_header(name, section, plan.symtab, offset, entries.len(), self.is_hsa());
        }
        if plan.is_linked {
            writer.write_dynsym_section_header(at.dynsym as u64, 1);
            writer.write_hash_section_header(at.hash as u64);
            writer.write_dynstr_section_header(at.dynstr.start as u64);
            writer.write_dynamic_section_header((at.dynamic.start + 2 * PAGE) as u64);
        }
        if let Some(name) = plan.loader_name {
            let plain = header(name, SHT_RELA, 0, &at.rela, at.rela.start as u64, 8);
            let (sh_link, sh_entsize) = (plan.dynsym.0, RELOCATION_BYTES as u64);
            writer.write_section_header(&SectionHeader { sh_link, sh_entsize, ..plain });
        }
    }
}

/// A symbol but for its name and address.
fn describe(symbol: &Symbol, section: Option<SectionIndex>) -> Sym {
    let kind =
        symbol.section.map_or(STT_NOTYPE, |section| if section == Section::Text { STT_FUNC } else { STT_OBJECT });
    let binding = match symbol.linkage {
        Linkage::Internal => STB_LOCAL,
        Linkage::Weak => STB_WEAK,
        Linkage::Exported | Linkage::Imported => STB_GLOBAL,
    };
    let st_other = match symbol.visibility {
        Visibility::Preemptible => STV_DEFAULT,
        Visibility::Protected => STV_PROTECTED,
        Visibility::Hidden => STV_HIDDEN,
    };
    Sym {
        name: None,
        section,
        st_info: binding << 4 | kind,
        st_other,
        st_shndx: 0,
        st_value: 0,
        st_size: symbol.bytes.len() as u64,
    }
}

/// The header of a section that is loaded.
fn header(name: StringId, sh_type: u32, flags: u32, place: &Range<usize>, sh_addr: u64, align: usize) -> SectionHeader {
    SectionHeader {
        name: Some(name),
        sh_type,
        sh_flags: (SHF_ALLOC | flags).into(),
        sh_addr,
        sh_offset: place.start as u64,
        sh_size: place.len() as u64,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: align as u64,
        sh_entsize: 0,
    }
}

fn write_segments(writer: &mut Writer, at: &Offsets) {
    let [rodata, text, data, bss] = &at.sections;
    let segments: [_; SEGMENTS] = [
        (PT_PHDR, PF_R, &(writer.len()..at.note.start), 0, 0, 8),
        (PT_LOAD, PF_R, &(0..rodata.end), 0, 0, PAGE),
        (PT_LOAD, PF_R | PF_X, text, 0, PAGE, PAGE),
        (PT_LOAD, PF_R | PF_W, &(at.dynamic.start..data.end), bss.end - data.end, 2 * PAGE, PAGE),
        (PT_DYNAMIC, PF_R | PF_W, &at.dynamic, 0, 2 * PAGE, 8),
        (PT_NOTE, PF_R, &at.note, 0, 0, 4),
    ];
    for (p_type, p_flags, place, zeroed, shift, align) in segments {
        let address = (place.start + shift) as u64;
        writer.write_program_header(&ProgramHeader {
            p_type,
            p_flags,
            p_offset: place.start as u64,
            p_vaddr: address,
            p_paddr: address,
            p_filesz: place.len() as u64,
            p_memsz: (place.len() + zeroed) as u64,
            p_align: align as u64,
        });
    }
}

fn dynamic_entries(at: &Offsets) -> impl Iterator<Item = (u32, usize)> {
    let relocations = [(DT_RELA, at.rela.start), (DT_RELASZ, at.rela.len()), (DT_RELAENT, RELOCATION_BYTES)];
    let symbols = [
        (DT_SYMTAB, at.dynsym),
        (DT_SYMENT, size_of::<Sym64<Endianness>>()),
        (DT_STRTAB, at.dynstr.start),
        (DT_STRSZ, at.dynstr.len()),
        (DT_HASH, at.hash),
        (DT_NULL, 0),
    ];
    relocations.into_iter().filter(|_| !at.rela.is_empty()).chain(symbols)
}

fn write_dynamic(writer: &mut Writer, at: &Offsets) {
    writer.write_align_dynamic();
    dynamic_entries(at).for_each(|(tag, value)| writer.write_dynamic(tag, value as u64));
}

fn write_relocations(writer: &mut Writer, relocations: &[Rel], has_addends: bool) {
    if !relocations.is_empty() {
        writer.write_align_relocation();
    }
    relocations.iter().for_each(|relocation| writer.write_relocation(has_addends, relocation));
}
