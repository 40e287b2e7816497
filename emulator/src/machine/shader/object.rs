//! Loading a relocatable object as a graphics driver does: its sections, its relocations and `.AMDGPU.config`.

use std::ops::Range;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use wavelift_isa::{Setting, Target};

use crate::error::{Error, Result};
use crate::launch::Scalar;
use crate::machine::image::{IMAGE_LIMIT, Image, damaged, refuse, target_of};
use crate::machine::scratch;
use crate::resource::Resource;

const ELFOSABI_AMDGPU_MESA3D: u8 = 66;
const EF_AMDGPU_MACH: u32 = 0xff;
const EF_AMDGPU_FEATURE_XNACK_V3: u32 = 0x100;
const R_AMDGPU_ABS32_LO: u32 = 1;
const R_AMDGPU_ABS32_HI: u32 = 2;
const R_AMDGPU_REL32_LO: u32 = 10;
const R_AMDGPU_REL32_HI: u32 = 11;
/// The last pair of each function's settings counts its spilled VGPRs.
const SPILLED_VGPRS: u32 = 8;
const SECTION_ALIGN: usize = 256;

#[derive(Debug)]
pub struct Object {
    pub image: Image,
    pub target: Target,
    pub is_mesa: bool,
    entries: Vec<Entry>,
}

/// A shader.
#[derive(Debug)]
pub struct Entry {
    name: String,
    pub code: Range<usize>,
    /// Its registers and their values. The first is the `RSRC1` of its stage.
    pub config: Vec<[u32; 2]>,
}

impl Entry {
    pub fn setting(&self, register: u32) -> Option<u32> {
        self.config.iter().find(|pair| pair[0] == register).map(|pair| pair[1])
    }
}

impl Object {
    pub fn read(file: &[u8]) -> Result<Self> {
        let header = FileHeader64::<Le>::parse(file).map_err(|_| refuse("not an object: it is no 64-bit ELF file"))?;
        let sections = header.sections(Le, file).map_err(damaged)?;
        let config = sections.section_by_name(Le, b".AMDGPU.config").filter(|_| header.e_machine(Le) == elf::EM_AMDGPU);
        let (_, config) = config.ok_or_else(|| refuse("the object has no shaders: it has no `.AMDGPU.config`"))?;
        let mut target = target_of(header.e_flags(Le) & EF_AMDGPU_MACH)?;
        if header.e_flags(Le) & EF_AMDGPU_FEATURE_XNACK_V3 == 0 {
            target.xnack = Setting::Off;
        }

        let (mut image, mut addresses) = (Image::default(), Vec::new());
        for section in sections.iter() {
            let (start, flags) = (image.bytes.len().next_multiple_of(SECTION_ALIGN), section.sh_flags(Le) as u32);
            addresses.push(start);
            if flags & elf::SHF_ALLOC != 0 {
                let end = section.sh_size(Le).saturating_add(start as u64);
                if end > IMAGE_LIMIT {
                    return Err(refuse(format!("the object is past the limit of {IMAGE_LIMIT} bytes")));
                }
                image.add_segment(
                    start..end as usize,
                    section.data(Le, file).map_err(damaged)?,
                    flags & elf::SHF_EXECINSTR != 0,
                    flags & elf::SHF_WRITE != 0,
                )?;
            }
        }
        let symbols = sections.symbols(Le, file, elf::SHT_SYMTAB).map_err(damaged)?;
        let name = |symbol| symbols.symbol_name(Le, symbol).map(String::from_utf8_lossy).map_err(damaged);
        let address = |symbol: &elf::Sym64<Le>| {
            let start = addresses.get(usize::from(symbol.st_shndx(Le))).filter(|_| !symbol.is_undefined(Le))?;
            Some(start.wrapping_add(symbol.st_value(Le) as usize))
        };
        for section in sections.iter() {
            let Some((entries, _)) = section.rel(Le, file).map_err(damaged)? else { continue };
            let start = addresses.get(section.sh_info(Le) as usize).ok_or_else(|| damaged("a section is missing"))?;
            for entry in entries {
                let symbol =
                    symbols.iter().nth(entry.r_sym(Le) as usize).ok_or_else(|| damaged("a symbol is missing"))?;
                let place = start.wrapping_add(entry.r_offset.get(Le) as usize);
                let bytes = image.bytes.get_mut(place..).and_then(<[u8]>::first_chunk_mut);
                let bytes = bytes.ok_or_else(|| damaged("a relocation is outside every section"))?;
                let addend = i32::from_le_bytes(*bytes).into();
                match (entry.r_type(Le), address(symbol).map(|to| (to as u64).wrapping_add_signed(addend))) {
                    (R_AMDGPU_ABS32_LO, Some(target)) => image.relocate(place, target, 0..4),
                    (R_AMDGPU_ABS32_HI, Some(target)) => image.relocate(place, target, 4..8),
                    (kind, target) => {
                        let distance = target.map(|target| target.wrapping_sub(place as u64) as i64);
                        *bytes = relocated(kind, &name(symbol)?, distance)?.to_le_bytes();
                    }
                }
            }
        }

        // The settings name no function, and come in the order of the code.
        let mut functions: Vec<_> = symbols
            .iter()
            .filter(|symbol| symbol.st_type() == elf::STT_FUNC)
            .filter_map(|symbol| Some((address(symbol)?, symbol)))
            .collect();
        functions.sort_by_key(|(start, _)| *start);
        let words = u32::from_bytes(config.data(Le, file).map_err(damaged)?);
        let settings = words.as_chunks().0.split_inclusive(|pair: &[u32; 2]| pair[0] == SPILLED_VGPRS);
        let entries = functions.into_iter().zip(settings).map(|((start, symbol), config)| {
            Ok(Entry {
                name: name(symbol)?.into(),
                code: start..start.wrapping_add(symbol.st_size(Le) as usize),
                config: config.into(),
            })
        });
        let is_mesa = header.e_ident().os_abi == ELFOSABI_AMDGPU_MESA3D;
        Ok(Self { entries: entries.collect::<Result<_>>()?, image, target, is_mesa })
    }

    pub fn entry(&self, name: &str) -> Result<&Entry> {
        self.entries.iter().find(|entry| entry.name == name).ok_or_else(|| {
            let names: Vec<_> = self.entries.iter().map(|entry| format!("`{}`", entry.name)).collect();
            Error::Launch(format!("there is no shader `{name}`; the object has {}", names.join(", ")))
        })
    }
}

/// What a relocation puts in its place, if its symbol lies at this `distance` from there.
fn relocated(kind: u32, symbol: &str, distance: Option<i64>) -> Result<u32> {
    let resource = Resource::private_segment(scratch::BACKING);
    match (kind, symbol, distance) {
        (R_AMDGPU_ABS32_LO, "SCRATCH_RSRC_DWORD0", None) => Ok(resource as u32),
        (R_AMDGPU_ABS32_LO, "SCRATCH_RSRC_DWORD1", None) => Ok((resource >> 32) as u32),
        (R_AMDGPU_REL32_LO, _, Some(distance)) => Ok(distance as u32),
        (R_AMDGPU_REL32_HI, _, Some(distance)) => Ok((distance >> 32) as u32),
        (_, _, None) => Err(refuse(format!("`{symbol}` is undefined"))),
        _ => Err(refuse(format!("relocations of type {kind} are not supported in a shader"))),
    }
}
