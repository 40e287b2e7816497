//! Reserves each part of the ELF file.

use std::ops::Range;

use object::write::StringId;
use object::write::elf::{Rel, SectionIndex, Writer};
use wavelift_ir::{Global, Linkage, Visibility};

use super::{Contents, PAGE, SEGMENTS, dynamic_entries};
use crate::emit::config;
use crate::emit::image::Section;
use crate::emit::link::Addresses;

/// Without addends, and with them.
const RELOCATION_SECTIONS: [[&str; 3]; 2] =
    [[".rel.rodata", ".rel.text", ".rel.data"], [".rela.rodata", ".rela.text", ".rela.data"]];

/// Offsets in the file. Those of the parts that only one kind has are 0 in the other.
#[derive(Default)]
pub struct Offsets {
    pub note: Range<usize>,
    pub dynsym: usize,
    pub hash: usize,
    pub dynstr: Range<usize>,
    /// The relocations of the loader.
    pub rela: Range<usize>,
    pub dynamic: Range<usize>,
    /// That of the zeroed variables is where they would lie.
    pub sections: [Range<usize>; 4],
}

/// A symbol of the image, and its name in a table of strings.
pub type Named = (usize, StringId);

/// The relocations of a section of a relocatable file.
pub struct Relocations {
    pub name: StringId,
    pub section: SectionIndex,
    pub entries: Vec<Rel>,
    pub offset: usize,
}

/// What has been reserved in the file.
pub struct Plan {
    pub is_linked: bool,
    /// The entries of the global offset table.
    pub table: Vec<Global>,
    pub sizes: [usize; 4],
    pub at: Offsets,
    pub addresses: Addresses,
    pub note_name: StringId,
    pub sections: [Option<(StringId, SectionIndex)>; 4],
    /// The registers that a graphics driver sets, and where they lie.
    pub settings: Option<(StringId, Vec<u8>, Range<usize>)>,
    pub symtab: SectionIndex,
    pub dynsym: SectionIndex,
    pub statics: Vec<Named>,
    pub dynamics: Vec<Named>,
    pub relocations: Vec<Relocations>,
    pub loader_name: Option<StringId>,
}

impl<'a> Contents<'a> {
    pub(super) fn plan(&self, writer: &mut Writer<'a>, is_linked: bool) -> Plan {
        let (linker, image, is_hsa) = (&self.linker, self.linker.image, self.is_hsa());
        let table = if is_linked { linker.table() } else { Vec::new() };
        let mut sizes = image.sizes;
        sizes[Section::Text as usize] = self.text.len();
        if !table.is_empty() {
            sizes[Section::Data as usize] = linker.entry_offset(table.len());
        }
        let is_needed = |&section: &Section| {
            matches!(section, Section::Rodata | Section::Text)
                || sizes[section as usize] > 0
                || image.symbols.iter().any(|symbol| symbol.section == Some(section))
        };

        let note_name = add_section(writer, ".note").0;
        let sections = Section::ALL.map(|section| is_needed(&section).then(|| add_section(writer, section.name())));
        let settings_name = (!is_hsa).then(|| add_section(writer, config::SECTION).0);
        let symtab = writer.reserve_symtab_section_index();
        writer.reserve_strtab_section_index();
        writer.reserve_shstrtab_section_index();
        writer.reserve_null_symbol_index();
        // Nothing in a code object refers to a symbol that it does not define.
        let kept = || image.symbols.iter().enumerate().filter(|(_, symbol)| !is_linked || symbol.section.is_some());
        let statics: Vec<_> =
            kept().map(|(index, symbol)| (index, writer.add_string(symbol.name.as_bytes()))).collect();
        statics.iter().for_each(|_| _ = writer.reserve_symbol_index(None));

        let (mut dynamics, mut dynsym, mut relocations) = (Vec::new(), symtab, Vec::new());
        let loader_count = if is_linked { linker.loaded_addresses(&table).count() } else { 0 };
        if is_linked {
            dynsym = writer.reserve_dynsym_section_index();
            writer.reserve_hash_section_index();
            writer.reserve_dynstr_section_index();
            writer.reserve_dynamic_section_index();
            writer.require_dynstr();
            writer.reserve_null_dynamic_symbol_index();
            let visible = kept()
                .filter(|(_, symbol)| symbol.linkage != Linkage::Internal && symbol.visibility != Visibility::Hidden);
            dynamics.extend(visible.map(|(index, symbol)| (index, writer.add_dynamic_string(symbol.name.as_bytes()))));
            dynamics.iter().for_each(|_| _ = writer.reserve_dynamic_symbol_index());
        } else {
            for (section, name) in Section::ALL.into_iter().zip(RELOCATION_SECTIONS[usize::from(is_hsa)]) {
                let entries = linker.relocations(section);
                if let Some((_, section)) = sections[section as usize].filter(|_| !entries.is_empty()) {
                    relocations.push(Relocations { name: add_section(writer, name).0, section, entries, offset: 0 });
                }
            }
        }
        let loader_name = (loader_count > 0).then(|| add_section(writer, ".rela.dyn").0);

        let at = self.reserve(writer, is_linked.then_some((dynamics.len() as u32 + 1, loader_count)), sizes);
        let settings = settings_name.map(|name| {
            let bytes = config::section(linker.module, linker.target);
            let place = writer.reserve(bytes.len(), 1)..writer.reserved_len();
            (name, bytes, place)
        });
        relocations.iter_mut().for_each(|own| own.offset = writer.reserve_relocations(own.entries.len(), is_hsa));
        writer.reserve_symtab();
        writer.reserve_strtab();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        let address = |section: usize| (at.sections[section].start + section.min(2) * PAGE) as u64;
        let addresses = if is_linked { std::array::from_fn(address) } else { Addresses::default() };
        Plan {
            is_linked,
            table,
            sizes,
            at,
            addresses,
            note_name,
            sections,
            settings,
            symtab,
            dynsym,
            statics,
            dynamics,
            relocations,
            loader_name,
        }
    }

    /// `dynamic` is how many symbols and relocations the loader has, if the file is for one.
    fn reserve(&self, writer: &mut Writer, dynamic: Option<(u32, usize)>, sizes: [usize; 4]) -> Offsets {
        let (mut at, aligns) = (Offsets::default(), self.linker.image.aligns);
        writer.reserve_file_header();
        if dynamic.is_some() {
            writer.reserve_program_headers(SEGMENTS as u32);
        }
        at.note = writer.reserve(self.note.len(), 4)..writer.reserved_len();
        if let Some((symbols, relocations)) = dynamic {
            at.dynsym = writer.reserve_dynsym();
            at.hash = writer.reserve_hash(symbols, symbols);
            at.dynstr = writer.reserve_dynstr()..writer.reserved_len();
            if relocations > 0 {
                at.rela = writer.reserve_relocations(relocations, true)..writer.reserved_len();
            }
        }
        for index in 0..Section::Bss as usize {
            if index == Section::Data as usize && dynamic.is_some() {
                at.dynamic = writer.reserve_dynamic(dynamic_entries(&at).count())..writer.reserved_len();
            }
            at.sections[index] = writer.reserve(sizes[index], aligns[index])..writer.reserved_len();
        }
        let zeroed = writer.reserved_len().next_multiple_of(aligns[Section::Bss as usize]);
        at.sections[Section::Bss as usize] = zeroed..zeroed + sizes[Section::Bss as usize];
        at
    }
}

fn add_section(writer: &mut Writer, name: &'static str) -> (StringId, SectionIndex) {
    (writer.add_section_name(name.as_bytes()), writer.reserve_section_index())
}
